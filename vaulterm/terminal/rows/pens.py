"""How both engines spell styles and links in a Row."""

import functools
import re
from typing import NamedTuple, TypeAlias
from urllib.parse import quote_from_bytes

from vaulterm.terminal.emulator import Rgb, Row
from vaulterm.terminal.rows.cells import clip, row_width

MAX_LINK_BYTES = 2000
MAX_CLUSTER = 32  # code points shown in one cell

_URI = re.compile(rb"[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x1f\x7f]*")
_PRINTABLE = bytes(range(0x21, 0x7F))
_FLAG_CODES = ("1", "2", "3", "5", "7", "8", "9", "53")

Ink: TypeAlias = int | Rgb | None  # a palette index, a true colour, or the default


class Pen(NamedTuple):
    bold: bool = False
    faint: bool = False
    italic: bool = False
    blink: bool = False
    inverse: bool = False
    invisible: bool = False
    strikethrough: bool = False
    overline: bool = False
    underline: int = 0  # 1 to 5: single, double, curly, dotted, dashed
    foreground: Ink = None
    background: Ink = None
    underline_colour: Ink = None


def pen_sgr(pen: Pen) -> str:
    """The sequence that selects this pen, whichever was in use."""
    codes = ["0", *(code for code, on in zip(_FLAG_CODES, pen, strict=False) if on)]
    if pen.underline:
        codes.append("4" if pen.underline == 1 else f"4:{pen.underline}")
    for base, ink in ((30, pen.foreground), (40, pen.background), (50, pen.underline_colour)):
        if isinstance(ink, tuple):
            codes.append(f"{base + 8};2;{ink[0]};{ink[1]};{ink[2]}")
        elif ink is None:
            continue
        elif ink >= 16 or base == 50:
            codes.append(f"{base + 8};5;{ink}")
        else:
            codes.append(str(base + ink if ink < 8 else base + 52 + ink))
    return f"\x1b[{';'.join(codes)}m"


def open_link(uri: bytes) -> str:
    """The sequence that starts a link, or "" for an address that is not fit to pass on."""
    return _open_link(uri) if len(uri) <= MAX_LINK_BYTES else ""


@functools.lru_cache(maxsize=256)
def _open_link(uri: bytes) -> str:
    return f"\x1b]8;;{quote_from_bytes(uri, _PRINTABLE)}\x1b\\" if _URI.fullmatch(uri) else ""


def fit_row(row: Row, columns: int) -> Row:
    """A cluster never takes more than two cells here, but may be measured as more when painted."""
    return clip(row, 0, columns) if row_width(row) > columns else row
