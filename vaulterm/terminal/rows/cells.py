"""Styling, measuring and cutting rows. A cell holds one grapheme cluster, as in mode 2027."""

import functools
import re
from itertools import accumulate
from urllib.parse import quote_from_bytes

from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Row

RESET = "\x1b[0m"
LINK = "\x1b]8;"
LINK_END = "\x1b]8;;\x1b\\"
PLACEHOLDER = "\U0010eeee"  # stands for one cell of a picture

_SEQUENCE = re.compile(r"(\x1b(?:\[[0-9;:]*m|\]8;[^\x00-\x1f]*(?:\x1b\\|\x07)))")
_RESETS = (RESET, "\x1b[m", "\x1b[0;")
_LINK_ENDS = (";\x1b\\", ";\x07")

MAX_LINK_BYTES = 2000
MAX_CLUSTER = 32  # code points shown in one cell

_URI = re.compile(rb"[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x1f\x7f]*")
_PRINTABLE = bytes(range(0x21, 0x7F))


def split_row(row: Row) -> list[str]:
    """Split a row: text at the even places, SGR and link sequences at the odd ones."""
    return _SEQUENCE.split(row)


def plain(row: Row) -> str:
    return "".join(split_row(row)[::2]) if "\x1b" in row else row


def row_width(row: Row) -> int:
    return sum(map(text_width, split_row(row)[::2]))


def clip(row: Row, start: int, stop: int) -> Row:
    """The cells from `start` up to `stop`. Half a wide character becomes a space."""
    start = max(start, 0)
    if stop <= start:
        return ""
    pen: list[str] = []
    link = ""
    kept: list[str] = []
    column = 0
    for index, part in enumerate(split_row(row)):
        if index % 2 == 0:
            end = column + text_width(part)
            if part and end > start:
                if not kept:
                    kept = [*pen, link]
                whole = start <= column and end <= stop
                kept.append(part if whole else _clip_text(part, start - column, stop - column))
            column = end
            if column >= stop:
                break
            continue
        if kept:
            kept.append(part)
        if part.startswith(LINK):
            link = "" if _ends_link(part) else part
        elif part.startswith(_RESETS):
            pen = [] if part in _RESETS else [part]
        else:
            pen.append(part)
    return "".join(kept) + (LINK_END if kept and link else "")


def restyle(row: Row, start: int, stop: int, sgr: str) -> Row:
    """Apply SGR parameters, such as "7", to the cells from `start` up to `stop`.

    The row is padded to reach them. A wide character that is half inside is styled whole.
    """
    start = max(start, 0)
    if stop <= start:
        return row
    style = f"\x1b[{sgr}m"
    width = row_width(row)
    if width < stop:
        row += RESET + " " * (stop - width)
    if not row.isascii():
        texts = split_row(row)[::2]
        clusters = (cluster for text in texts for cluster in iter_graphemes(text))
        edges = list(accumulate(map(text_width, clusters), initial=0))
        start = max(edge for edge in edges if edge <= start)
        stop = min((edge for edge in edges if edge >= stop), default=stop)
    inside = split_row(clip(row, start, stop))
    inside[::2] = [style + text if text else "" for text in inside[::2]]
    return RESET.join((clip(row, 0, start), "".join(inside), clip(row, stop, width)))


def _ends_link(sequence: str) -> bool:
    return sequence.endswith(_LINK_ENDS) and sequence.count(";") == 2


def _clip_text(text: str, start: int, stop: int) -> str:
    if text.isascii():
        return text[max(start, 0) : stop]
    kept = []
    column = 0
    for cluster in iter_graphemes(text):
        end = column + text_width(cluster)
        if start <= column and end <= stop:
            kept.append(cluster)
        elif end > start:
            kept.append(" " * (min(end, stop) - max(column, start)))
        column = end
        if column >= stop:
            break
    return "".join(kept)


def open_link(uri: bytes) -> str:
    """The sequence that starts a link, or "" for an address that is too long or malformed."""
    return _open_link(uri) if len(uri) <= MAX_LINK_BYTES else ""


@functools.lru_cache(maxsize=256)
def _open_link(uri: bytes) -> str:
    return f"\x1b]8;;{quote_from_bytes(uri, _PRINTABLE)}\x1b\\" if _URI.fullmatch(uri) else ""


def fit_row(row: Row, columns: int) -> Row:
    """Clip a row to the screen, since a two-cell cluster may be measured as wider when painted."""
    return clip(row, 0, columns) if row_width(row) > columns else row
