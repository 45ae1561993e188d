"""Rows of tmux's history: cutting its lines into them, and finding one stretch in another.

A row is text with escape sequences. It ends with CR LF unless its line wraps onto the next row.
"""

import re
from collections.abc import Iterator, Sequence

from wcwidth import wcwidth

NEWLINE = b"\r\n"
PLAIN_PEN = b"\x1b[m\x0f"  # tmux marks line-drawing characters with SO and SI

_SEQUENCE = r"\x1b\[[0-9;:]*m|\x1b\]8;[^\x1b]*\x1b\\|[\x0e\x0f]"
SEQUENCES = re.compile(_SEQUENCE.encode())
_PIECE = re.compile(f"({_SEQUENCE})|([ -~]+)|(.)", re.DOTALL)
_TAB_STOP = 8


def cut_rows(lines: Sequence[bytes], columns: int, count: int) -> list[bytes]:
    """The rows of a capture that spanned `count` rows, with its wrapped lines joined."""
    rows: list[bytes] = []
    for line in lines:
        if len(lines) >= count or (len(line) <= columns and b"\t" not in line):
            rows.append(line + NEWLINE)
        else:
            rows += _wrap(line, max(columns, 2))
    return [PLAIN_PEN + rows[0], *rows[1:]] if rows else []


def _wrap(line: bytes, columns: int) -> Iterator[bytes]:
    text = line.decode(errors="surrogateescape")
    start = column = 0
    for piece in _PIECE.finditer(text):
        if piece[2]:
            column += len(piece[2])
            while column > columns:
                column -= columns
                yield text[start : piece.end() - column].encode(errors="surrogateescape")
                start = piece.end() - column
        elif piece[3] == "\t":
            column = max(column, min(column - column % _TAB_STOP + _TAB_STOP, columns - 1))
        elif piece[3]:
            column += (width := max(wcwidth(piece[3]), 0))
            if column > columns:
                yield text[start : piece.start()].encode(errors="surrogateescape")
                start, column = piece.start(), width
    yield text[start:].encode(errors="surrogateescape") + NEWLINE


def bare(rows: Sequence[bytes]) -> bytes:
    """Rows without all that two terminals may hold differently, each between NULs."""
    text = SEQUENCES.sub(b"", b"\0".join([b"", *rows, b""]))
    return text.translate(None, b" \t\r\n").replace("\ufffd".encode(), b"")


def find_end(wanted: Sequence[bytes], rows: Sequence[bytes], near: int) -> int | None:
    """How many of `rows` come up to the end of `wanted`. Of several answers, the nearest."""
    needle, before = bare(wanted), bare(rows[: max(near, 0)])
    text = before + bare(rows[max(near, 0) :])[1:]
    starts = (
        text.rfind(needle, 0, len(before)),
        text.find(needle, max(len(before) - len(needle), 0)),
    )
    ends = [text.count(b"\0", 0, start + len(needle)) - 1 for start in starts if start >= 0]
    return min(ends, key=lambda end: abs(end - near), default=None)
