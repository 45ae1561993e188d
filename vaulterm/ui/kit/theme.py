"""The chrome's colours. Where there are shades, each piece sets both its ink and its ground."""

from typing import TypeAlias

from vaulterm.terminal.emulator import Colours, Rgb

DARK = {
    "bar": "#161922",
    "surface": "#20242f",
    "raised": "#363d50",
    "text": "#dde2ec",
    "dim": "#a0a9bb",
    "line": "#515a70",
    "on-tint": "#14161d",
    "blue": "#82aeff",
    "green": "#84d491",
    "yellow": "#e8c872",
    "orange": "#f5a366",
    "red": "#ff8a8a",
    "pink": "#ff85cb",
    "cyan": "#6fd3e0",
    "purple": "#c0a0ff",
    "grey": "#a0a9bb",
}
LIGHT = {
    "bar": "#e0e3ea",
    "surface": "#f3f4f8",
    "raised": "#d0d8e8",
    "text": "#1d222e",
    "dim": "#505869",
    "line": "#a3abbd",
    "on-tint": "#ffffff",
    "blue": "#1a53bd",
    "green": "#13662b",
    "yellow": "#745200",
    "orange": "#974000",
    "red": "#b01c1c",
    "pink": "#ad1169",
    "cyan": "#00626f",
    "purple": "#6a3cc0",
    "grey": "#505869",
}
TINTS = ("blue", "green", "yellow", "orange", "red", "pink", "cyan", "purple", "grey")
Look: TypeAlias = dict[str, str]  # SGR parameters, by what they set
BOLD, ITALIC = {"bold": "1"}, {"italic": "3"}
UNDERLINE, REVERSE = {"underline": "4"}, {"reverse": "7"}
PLAIN: dict[str, Look] = {
    "selected": REVERSE,
    "button": REVERSE,
    "field": UNDERLINE,
    "key": BOLD,
    "strong": BOLD,
    "placeholder": ITALIC,
    "completion-menu.completion": UNDERLINE,
    "completion-menu.completion.current": BOLD | REVERSE,
    "scrollbar.button": REVERSE,
    **{f"on-{tint}": BOLD | REVERSE for tint in TINTS},
}
# Sixteen colours have no shades to tell grounds apart by, and each terminal sets its own.
ANSI = {"red": 31, "green": 32, "yellow": 33, "orange": 33, "pink": 35, "purple": 35}
ANSI |= {"blue": 36, "cyan": 36}  # their blue is often too dark to read
SIXTEEN: dict[str, Look] = {
    **PLAIN,
    "key": BOLD | {"ink": str(ANSI["blue"])},
    **{tint: {"ink": str(code)} for tint, code in ANSI.items()},
    **{f"on-{tint}": BOLD | REVERSE | {"fg": str(code)} for tint, code in ANSI.items()},
}
GROUNDS = {"fg": "38", "bg": "48"}
CACHED_STYLES = 2048


def _colour(ground: str, colour: str) -> Look:
    return {ground: ";".join([GROUNDS[ground], "2", *map(str, bytes.fromhex(colour[1:]))])}


def _rules(palette: dict[str, str]) -> dict[str, Look]:
    ink = {name: _colour("fg", colour) for name, colour in palette.items()}
    paper = {name: _colour("bg", colour) for name, colour in palette.items()}
    bar, surface, raised = (paper[each] | ink["text"] for each in ("bar", "surface", "raised"))
    tinted = {f"on-{tint}": BOLD | paper[tint] | ink["on-tint"] for tint in TINTS}
    return {
        "bar": bar,
        "surface": surface,
        "terminal": {"fg": "39", "bg": "49"},
        "selected": raised,
        "button": raised,
        "field": bar,
        "key": BOLD | ink["blue"],
        "strong": BOLD,
        "placeholder": ITALIC | ink["dim"],
        **{name: ink[name] for name in ("dim", "line", *TINTS)},
        **tinted,
        # The names that prompt_toolkit's own parts use.
        "completion-menu": raised,
        "completion-menu.completion.current": tinted["on-blue"],
        "scrollbar.button": paper["line"],
    }


def hex_colour(colour: Rgb) -> str:
    return "#" + bytes(colour).hex()


class Theme:
    """Turns a style into an SGR sequence.

    A style is words, of which later ones win: a name from above, `fg:#…`, `bg:#…`, or `sgr:` and
    the parameters of a pane's own text. It is no prompt_toolkit Style, because the chrome is drawn
    before that library is loaded.
    """

    def __init__(self, outer: Colours | None, *, colour: bool, shades: bool = True) -> None:
        self._colour = colour
        self._fixed_rules = PLAIN if not colour else None if shades else SIXTEEN
        self.follow(outer)

    def follow(self, outer: Colours | None) -> None:
        """Be light on a light terminal."""
        light = outer is not None and sum(outer.background) > sum(outer.foreground)
        self._rules = self._fixed_rules or _rules(LIGHT if light else DARK)
        self._known: dict[str, str] = {}

    def sgr(self, style: str) -> str:
        if style not in self._known:
            if len(self._known) >= CACHED_STYLES:
                self._known.clear()
            look: Look = {"reset": "0"}
            for word in style.replace("class:", "").replace(",", " ").split():
                kind, _, value = word.partition(":")
                if not (value and self._colour):
                    look |= self._rules.get(word, {})
                elif kind in GROUNDS:
                    look |= _colour(kind, value)
                else:
                    look = {"own": value}
            if "reverse" in look:
                look.pop("ink", None)  # it would become the ground
            self._known[style] = f"\x1b[{';'.join(look.values())}m"
        return self._known[style]
