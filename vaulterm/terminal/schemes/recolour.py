"""Rewriting a row's sequences for a colour scheme, and for what the outer terminal can show."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import dist
from typing import NamedTuple
from urllib.parse import quote

from vaulterm.base.patterns import regex
from vaulterm.terminal.emulator import Colours, Rgb
from vaulterm.terminal.rows.cells import LINK, LINK_END, RESET
from vaulterm.terminal.rows.pens import COLOUR_FIELDS, read_colour, read_sgr
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS

TRUE_COLOUR = 1 << 24
CACHED_SEQUENCES = 8192
MAX_SGR_LENGTH = 256
MAX_LINK_LENGTH = 2083

_FOREGROUND, _BACKGROUND, _UNDERLINE = 38, 48, 58
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)
_NEAREST_LEVEL = [min(range(6), key=lambda n: abs(_CUBE_LEVELS[n] - value)) for value in range(256)]
_ONLY_TRUE_COLOUR = regex(r"\x1b\[0(?:;[34]8;2;\d+;\d+;\d+){1,2}m")
# Other kinds of address can start a program on this computer.
_SAFE_LINK = regex(r"(?:https?|ftp|file)://|mailto:", re.IGNORECASE)
_LINK_ID = regex(r"id=[\w.-]{1,100}", re.ASCII)
_PRINTABLE_ASCII = "".join(map(chr, range(33, 127)))
_MODERN_TERMINALS = regex(r"kitty|ghostty|wezterm|foot|alacritty|contour|iterm|vscode|tmux")


class ColourSupport(NamedTuple):
    """What the outer terminal can show."""

    colours: int = TRUE_COLOUR  # or 256, or 16
    styled_underlines: bool = True
    erases_in_colour: bool = True


def detect_colour_support(environ: Mapping[str, str]) -> ColourSupport:
    term = environ.get("TERM", "")
    indexed = 256 if "256" in term else 16
    # tmux reduces colours for its own terminal. The others inherit variables that are not theirs.
    if term.startswith("screen") and "TMUX" in environ and "STY" not in environ:
        return ColourSupport()
    if term.startswith(("screen", "linux", "vt1", "vt2")):
        return ColourSupport(
            indexed, styled_underlines=False, erases_in_colour=term.startswith("linux")
        )
    names = " ".join(environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL"))
    if _MODERN_TERMINALS.search(names.lower()) or environ.keys() & {"VTE_VERSION", "WT_SESSION"}:
        return ColourSupport()
    direct = environ.get("COLORTERM") in ("truecolor", "24bit") or term.endswith("direct")
    return ColourSupport(TRUE_COLOUR if direct else indexed, styled_underlines=False)


class Recolouring(dict[str, str]):
    """Maps each SGR or link sequence to the one to send. A dict, so that a hit runs no Python."""

    def __init__(self, support: ColourSupport, colours: Colours | None) -> None:
        super().__init__()
        self._support = support
        self._colours = colours
        self.reset = self[RESET]

    def blank(self, cells: int) -> str:
        """Output that fills cells with the default background, and may move the cursor."""
        if cells <= 0:
            return ""
        if self._colours and not self._support.erases_in_colour:
            return self.reset + " " * cells
        return f"{self.reset}\x1b[{cells}X"

    def __missing__(self, sequence: str) -> str:
        if len(sequence) > (MAX_LINK_LENGTH if sequence[1] == "]" else MAX_SGR_LENGTH):
            return LINK_END if sequence.startswith(LINK) else ""
        if self._support.colours == TRUE_COLOUR and _ONLY_TRUE_COLOUR.fullmatch(sequence):
            result = self.reset[:-1] + sequence[3:]  # pictures bring thousands of these a frame
        elif sequence.startswith(LINK):
            result = _safe_link(sequence)
        else:
            parameters = ";".join(filter(None, self._rewrite(sequence[2:-1])))
            result = f"\x1b[{parameters}m" if parameters else ""
        if len(self) >= CACHED_SEQUENCES:
            self.clear()
        self[sequence] = result
        return result

    def _rewrite(self, parameters: str) -> Iterator[str]:
        for code, details in read_sgr(parameters):
            if code in COLOUR_FIELDS:
                colour = read_colour(details)
                if colour is not None and max(details) <= 255:
                    yield self._colour_parameters(code, colour)
            elif 30 <= code <= 37 or 90 <= code <= 97:
                yield self._named_colour(_FOREGROUND, code)
            elif 40 <= code <= 47 or 100 <= code <= 107:
                yield self._named_colour(_BACKGROUND, code)
            elif code == 0:
                yield "0"
                if self._colours:
                    yield from self._rewrite("39;49")
            elif code == 39 and self._colours:
                yield self._colour_parameters(_FOREGROUND, self._colours.foreground)
            elif code == 49 and self._colours:
                yield self._colour_parameters(_BACKGROUND, self._colours.background)
            elif code in (4, 21, 59) and not self._support.styled_underlines:
                if code != 59:
                    yield "24" if details == [0] else "4"
            else:
                yield ":".join(map(str, (code, *details)))

    def _named_colour(self, target: int, code: int) -> str:
        index = code % 10 + (8 if code >= 90 else 0)
        return self._colour_parameters(target, index) if self._colours else str(code)

    def _colour_parameters(self, target: int, colour: int | Rgb) -> str:
        colours_underlines = self._support.styled_underlines and self._support.colours != 16
        if target == _UNDERLINE and not colours_underlines:
            return ""
        if isinstance(colour, int) and colour < 16 and self._colours:
            colour = self._colours.ansi[colour]
        if self._support.colours == 16:
            index = _nearest_of_16(colour if isinstance(colour, int) else _nearest_of_256(colour))
            return str(target - 8 + index % 8 + (60 if index >= 8 else 0))
        if not isinstance(colour, int) and self._support.colours == 256:
            colour = _nearest_of_256(colour)
        numbers = (5, colour) if isinstance(colour, int) else (2, *colour)
        if target == _UNDERLINE:  # with colons, a terminal that lacks it skips it whole
            return ":".join(map(str, (target, *numbers))).replace("58:2:", "58:2::", 1)
        return ";".join(map(str, (target, *numbers)))


def palette_colour(index: int, colours: Colours = DEFAULT_COLOURS) -> Rgb:
    """One of the 256 indexed colours: the 16 of `colours`, then the standard cube and greys."""
    if index < 16:
        return colours.ansi[index]
    if index >= 232:
        grey = 8 + 10 * (index - 232)
        return grey, grey, grey
    index -= 16
    return _CUBE_LEVELS[index // 36], _CUBE_LEVELS[index // 6 % 6], _CUBE_LEVELS[index % 6]


def _nearest_of_256(colour: Rgb) -> int:
    red, green, blue = colour
    cube = 16 + 36 * _NEAREST_LEVEL[red] + 6 * _NEAREST_LEVEL[green] + _NEAREST_LEVEL[blue]
    grey = 232 + min(max((sum(colour) // 3 - 3) // 10, 0), 23)
    closer = dist(colour, palette_colour(cube)) <= dist(colour, palette_colour(grey))
    return cube if closer else grey


@lru_cache(256)
def _nearest_of_16(index: int) -> int:
    if index < 16:
        return index
    colour = palette_colour(index)
    low, high = min(colour), max(colour)
    if high - low < 48:
        return min((0, 8, 7, 15), key=lambda grey: dist(colour, palette_colour(grey)))
    # By hue: by distance, most pastel colours would come out grey.
    hue = sum(1 << bit for bit, value in enumerate(colour) if value > (low + high) / 2)
    return hue + 8 if high > 230 else hue


def _safe_link(sequence: str) -> str:
    body = sequence.removeprefix(LINK).removesuffix("\x07").removesuffix("\x1b\\")
    parameters, _, address = body.partition(";")
    if not _SAFE_LINK.match(address):
        return LINK_END
    identifier = parameters if _LINK_ID.fullmatch(parameters) else ""
    return f"{LINK}{identifier};{quote(address, _PRINTABLE_ASCII, errors='replace')}\x1b\\"
