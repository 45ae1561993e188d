"""The chrome's colours. Every piece sets both of its own, so it is legible on any terminal."""

from functools import lru_cache

from prompt_toolkit.styles import Style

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
PLAIN = {
    "selected": "reverse",
    "button": "reverse",
    "field": "underline",
    "key": "bold",
    "strong": "bold",
    **{f"on-{tint}": "reverse bold" for tint in TINTS},
}


def _rules(palette: dict[str, str]) -> dict[str, str]:
    text = palette["text"]
    return {
        "bar": f"bg:{palette['bar']} {text}",
        "surface": f"bg:{palette['surface']} {text}",
        "selected": f"bg:{palette['raised']} {text}",
        "button": f"bg:{palette['raised']} {text}",
        "field": f"bg:{palette['bar']} {text}",
        "key": f"bold {palette['blue']}",
        "strong": "bold",
        **{name: palette[name] for name in ("dim", "line", *TINTS)},
        **{f"on-{tint}": f"bold bg:{palette[tint]} {palette['on-tint']}" for tint in TINTS},
    }


def hex_colour(colour: Rgb) -> str:
    return "#" + bytes(colour).hex()


def toolkit_style(names: str) -> str:
    """Our style names, and `bg:#…` or `fg:#…` colours, as prompt_toolkit spells them."""
    return " ".join(name if ":" in name else f"class:{name}" for name in names.split())


class Theme:
    def __init__(self, outer: Colours | None, *, colour: bool) -> None:
        light = outer is not None and sum(outer.background) > sum(outer.foreground)
        self._colour = colour
        self._style = Style.from_dict(_rules(LIGHT if light else DARK) if colour else PLAIN)
        self.sgr = lru_cache(2048)(self._sgr)

    def _sgr(self, style: str) -> str:
        attributes = self._style.get_attrs_for_style_str(style)
        switches = {"1": attributes.bold, "4": attributes.underline, "7": attributes.reverse}
        codes = ["0", *(code for code, on in switches.items() if on)]
        for ground, colour in (("38", attributes.color), ("48", attributes.bgcolor)):
            if colour and self._colour:
                codes += [ground, "2", *map(str, bytes.fromhex(colour))]
        return f"\x1b[{';'.join(codes)}m"
