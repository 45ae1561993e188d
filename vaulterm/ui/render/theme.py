"""The chrome's colours. With more than 16, each part sets both foreground and background."""

import math
from functools import lru_cache
from typing import TypeAlias

from vaulterm.terminal.emulator import Colours, Rgb
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS

PALETTE = {  # on a dark terminal, and on a light one
    "bar": ("#161922", "#e0e3ea"),
    "surface": ("#20242f", "#f3f4f8"),
    "raised": ("#363d50", "#d0d8e8"),
    "text": ("#dde2ec", "#1d222e"),
    "dim": ("#a0a9bb", "#505869"),
    "line": ("#515a70", "#a3abbd"),
    "on-tint": ("#14161d", "#ffffff"),
    "blue": ("#82aeff", "#1a53bd"),
    "green": ("#84d491", "#13662b"),
    "yellow": ("#e8c872", "#745200"),
    "orange": ("#f5a366", "#974000"),
    "red": ("#ff8a8a", "#b01c1c"),
    "pink": ("#ff85cb", "#ad1169"),
    "cyan": ("#6fd3e0", "#00626f"),
    "purple": ("#c0a0ff", "#6a3cc0"),
    "grey": ("#a0a9bb", "#505869"),
    "added": ("#1f382f", "#dcf3e1"),
    "added-word": ("#24563a", "#aee6bb"),
    "removed": ("#3f2733", "#fbe3e5"),
    "removed-word": ("#6b2d3a", "#f7bcc2"),
}
TINTS = ("blue", "green", "yellow", "orange", "red", "pink", "cyan", "purple", "grey")
ThemeStyle: TypeAlias = dict[str, str]  # SGR parameters, by what they set
BOLD, ITALIC = {"bold": "1"}, {"italic": "3"}
UNDERLINE, REVERSE = {"underline": "4"}, {"reverse": "7"}
TEXT_STYLES = {"strong": BOLD, "emphasis": ITALIC, "link": UNDERLINE, "struck": {"struck": "9"}}
NO_COLOUR_STYLES: dict[str, ThemeStyle] = {
    "selected": REVERSE,
    "button": REVERSE,
    "field": UNDERLINE,
    "key": BOLD,
    **TEXT_STYLES,
    "placeholder": ITALIC,
    "completion-menu.completion": UNDERLINE,
    "completion-menu.completion.current": BOLD | REVERSE,
    "scrollbar.button": REVERSE,
    "added-word": BOLD | UNDERLINE,
    "removed-word": BOLD | UNDERLINE,
    **{f"on-{tint}": BOLD | REVERSE for tint in TINTS},
}
# Sixteen colours have no shades to tell backgrounds apart by, and each terminal sets its own.
# The colour numbers that may stand for each tint, the best first:
ANSI_TINTS = {"red": [1], "green": [2], "yellow": [3], "orange": [3, 1]}
ANSI_TINTS |= {"pink": [5], "purple": [5], "blue": [6, 4], "cyan": [6, 4]}
MIN_CONTRAST = 3.5
COLOUR_TARGETS = {"fg": "38", "bg": "48"}
CACHED_STYLES = 2048


def _colour_style(target: str, colour: str) -> ThemeStyle:
    return {target: ";".join([COLOUR_TARGETS[target], "2", *map(str, bytes.fromhex(colour[1:]))])}


def _style_rules(light: bool) -> dict[str, ThemeStyle]:
    fg = {name: _colour_style("fg", pair[light]) for name, pair in PALETTE.items()}
    bg = {name: _colour_style("bg", pair[light]) for name, pair in PALETTE.items()}
    bar, surface, raised = (bg[each] | fg["text"] for each in ("bar", "surface", "raised"))
    tinted = {f"on-{tint}": BOLD | bg[tint] | fg["on-tint"] for tint in TINTS}
    return {
        "bar": bar,
        "surface": surface,
        "terminal": {"fg": "39", "bg": "49"},
        "selected": raised,
        "button": raised,
        "field": bar,
        "key": BOLD | fg["blue"],
        **TEXT_STYLES,
        "link": UNDERLINE | fg["blue"],
        "placeholder": ITALIC | fg["dim"],
        **{name: fg[name] for name in ("dim", "line", *TINTS)},
        **tinted,
        **{name: bg[name] for name in ("added", "added-word", "removed", "removed-word")},
        # The names that prompt_toolkit's own parts use.
        "completion-menu": raised,
        "completion-menu.completion.current": tinted["on-blue"],
        "scrollbar.button": bg["line"],
    }


def _contrast_ratio(*colours: Rgb) -> float:
    """The ratio that WCAG defines: 1 for two that are alike, and 21 for black and white."""

    def luminance(colour: Rgb) -> float:
        red, green, blue = (
            level / 3294.6 if level <= 10 else math.pow((level / 255 + 0.055) / 1.055, 2.4)
            for level in colour
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def _sixteen_colour_rules(outer: Colours | None) -> dict[str, ThemeStyle]:
    """Text gets a tint only where it can be read. An unknown background may be black or white."""
    palette = (outer or DEFAULT_COLOURS).ansi
    grounds = [outer.background] if outer else [palette[0], palette[15]]
    rules = dict(NO_COLOUR_STYLES)
    for tint, numbers in ANSI_TINTS.items():
        for number in reversed(numbers):
            if all(_contrast_ratio(palette[number], each) >= MIN_CONTRAST for each in grounds):
                rules[tint] = {"ink": str(30 + number)}
        ground = numbers[0]
        on_black, on_white = (_contrast_ratio(palette[n], palette[ground]) for n in (0, 15))
        rules[f"on-{tint}"] = {"tinted": f"{30 if on_black > on_white else 97};{40 + ground}"}
    return rules | {"key": BOLD | rules.get("blue", {})}


def hex_colour(colour: Rgb) -> str:
    return "#" + bytes(colour).hex()


class Theme:
    """Turns a style into an SGR sequence.

    A style is words, of which later ones win: a name from above, `fg:#…`, `bg:#…`, or `sgr:` and
    the parameters of a pane's own text. A prompt_toolkit Style cannot serve: the chrome is drawn
    before that library is loaded.
    """

    def __init__(self, outer: Colours | None, *, colour: bool, shades: bool = True) -> None:
        self._colour = colour
        self._shades = shades
        self.sgr = lru_cache(CACHED_STYLES)(self._sgr)
        self.follow(outer)

    def follow(self, outer: Colours | None) -> None:
        """Use the light palette on a light terminal, and the dark one otherwise."""
        light = outer is not None and sum(outer.background) > sum(outer.foreground)
        rules = _style_rules(light) if self._shades else _sixteen_colour_rules(outer)
        self._rules = rules if self._colour else NO_COLOUR_STYLES
        self.sgr.cache_clear()

    def _sgr(self, style: str) -> str:
        parameters: ThemeStyle = {"reset": "0"}
        for word in style.replace("class:", "").replace(",", " ").split():
            kind, _, value = word.partition(":")
            if not (value and self._colour):
                parameters |= self._rules.get(word, {})
            elif kind in COLOUR_TARGETS:
                parameters |= _colour_style(kind, value)
            else:
                parameters = {"pane": value}
        if "tinted" in parameters:  # bold would lighten black, and reverse swap the two
            parameters = {"reset": "0", "tinted": parameters["tinted"]}
        elif "reverse" in parameters:
            parameters.pop("ink", None)  # reversed, the tint would become the background
        return f"\x1b[{';'.join(parameters.values())}m"
