"""The rows of tmux's history that a pane has missed, gathered while that history grows.

tmux addresses rows only from the newest, and drops the oldest a tenth at a time without saying
how many. So a *position*, which counts rows from the session's start, is a lower bound, and the
text decides where two stretches meet.

A row is text with escape sequences. It ends with CR LF unless its line wraps onto the next row.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex

OVERLAP_ROWS = 8  # by which two stretches are joined
LANDMARK_ROWS = 24  # of the pane's scrollback, which are looked for in tmux's history
MISCOUNT_ROWS = 2  # tmux and we may disagree on the width of a character
MAX_STRETCHES = 4

NEWLINE = b"\r\n"
RESET_STYLE = b"\x1b[m\x0f"  # tmux marks line-drawing characters with SO and SI

_SEQUENCE = r"\x1b\[[0-9;:]*m|\x1b\]8;[^\x1b]*\x1b\\|[\x0e\x0f]"
SEQUENCES = regex(_SEQUENCE.encode())
_PIECE = regex(f"({_SEQUENCE})|([ -~]+)|(.)", re.DOTALL)
_TAB_STOP = 8


class HistoryExtent(NamedTuple):
    """How much tmux holds of a pane."""

    columns: int
    height: int
    history: int
    limit: int
    cursor_row: int

    @property
    def trim_step(self) -> int:
        return max(self.limit // 10, 1)

    @property
    def is_full(self) -> bool:
        return self.history >= self.limit - self.trim_step


class HistoryRange(NamedTuple):
    """Rows of history, from `far` rows above the screen to `near` rows above it."""

    far: int
    near: int = 1


class _Stretch(NamedTuple):
    """Consecutive rows, and the positions at which they start and end."""

    rows: list[bytes]
    start: int
    end: int


class MissedRows(NamedTuple):
    rows: list[bytes]
    lost: bool  # tmux has dropped some that came before these


class HistoryBacklog:
    """Tracks how much of the history a pane has, and in a gap collects the rest, newest first."""

    def __init__(self) -> None:
        self.growth = 0  # rows that the history grew by between the last two snapshots
        self.is_contiguous = False  # the newest rows joined those of the snapshot before
        self._extent = HistoryExtent(0, 0, 0, 0, 0)
        self._oldest = 0  # the position of the first row that tmux still has
        self._seen: int | None = None  # the position up to which the pane has the rows
        self._newlines = 0  # in the output since `_seen`, less those that did not scroll
        self._stretches: list[_Stretch] = []

    @property
    def _end(self) -> int:
        return self._oldest + self._extent.history

    def mark_all_seen(self, extent: HistoryExtent) -> None:
        self._update_extent(extent)
        self._seen = self._end
        self._newlines = extent.cursor_row + 1 - extent.height
        self._stretches = []

    def count_newlines(self, output: bytes) -> None:
        self._newlines += output.count(b"\n")

    def add_newest(self, extent: HistoryExtent, span: HistoryRange, lines: list[bytes]) -> None:
        self._update_extent(extent)
        is_first = not self._stretches
        newest = self._make_stretch(span, lines)
        previous_end = self._stretches[-1].end if self._stretches else 0
        self.is_contiguous = self._merge(newest) or is_first or newest.start == self._oldest
        self.growth = 0 if is_first else self._end - previous_end

    def add_older(self, span: HistoryRange, lines: list[bytes]) -> None:
        """Add rows that were captured at the same moment as the last `add_newest`."""
        older, last = self._make_stretch(span, lines), self._stretches[-1]
        if older.start < last.start < older.end:
            self._stretches.pop()
            shared = _shared_rows(older, last) or older.end - last.start
            self._merge(_Stretch(older.rows[:-shared] + last.rows, older.start, last.end))

    def next_older(self, rows: int) -> HistoryRange:
        held = self._end - self._stretches[-1].start
        return HistoryRange(held + self.growth + rows, max(held - OVERLAP_ROWS, 0) + 1)

    def missed_rows(self, scrollback: Sequence[str], screen: Sequence[bytes]) -> MissedRows | None:
        """The rows that follow the pane's `scrollback`, or None until enough are held."""
        rows, start, _ = self._stretches[-1]
        has_all = start <= self._oldest
        seen = self._end if self._seen is None else self._seen + max(self._newlines, 0)
        expected = len(rows) - max(self._end - seen, 0)
        if expected < min(LANDMARK_ROWS, len(scrollback)) and not has_all:
            return None
        local = [row.encode(errors="replace") for row in scrollback]
        # After a resize, the pane's scrollback may end on what tmux takes for the screen.
        end = _find_end(local[-LANDMARK_ROWS:], [*rows, *screen], expected) if local else None
        # Terminals differ in what they keep of a screen that is cleared, so a near match counts.
        can_count = end is None and self._seen is not None
        if can_count and _mostly_among(rows[: max(expected, 0)], local):
            end = expected
        if end is None and not has_all:
            return None
        if end is None and _bare_text(local[-3:]).strip(b"\0"):
            end = _find_end(local[-3:], [*rows, *screen], expected)
        if end is None:
            return MissedRows(rows, self._extent.is_full)
        style = b"".join(SEQUENCES.findall(b"".join(rows[max(end - LANDMARK_ROWS, 0) : end])))
        return MissedRows([style + rows[end], *rows[end + 1 :]] if rows[end:] else [], False)

    def _update_extent(self, extent: HistoryExtent) -> None:
        before, self._extent = self._extent, extent
        shrunk, step = before.history - extent.history, extent.trim_step
        if extent[:2] != before[:2]:
            self._stretches = []
            self._seen = self._seen if extent.columns == before.columns else None
        elif shrunk > 0 and extent.is_full:
            self._oldest += math.ceil(shrunk / step) * step
        elif shrunk > 0:  # cleared
            self._oldest += before.history
            self._stretches = []

    def _make_stretch(self, span: HistoryRange, lines: list[bytes]) -> _Stretch:
        start = max(self._end - span.far, self._oldest)
        end = max(self._end - span.near + 1, start)
        # Asked for a history that it does not have, tmux gives some other row.
        rows = _cut_rows(lines, self._extent.columns, end - start) if end > start else []
        return _Stretch(rows, start, end)

    def _merge(self, new: _Stretch) -> bool:
        """Add a stretch, and drop those that it contradicts. True if it joined or covered one."""
        matched = False
        while self._stretches and (held := self._stretches[-1]).end > new.start:
            self._stretches.pop()
            if shared := _shared_rows(held, new):
                matched = True
                if held.start < new.start:
                    new = _Stretch(held.rows[:-shared] + new.rows, held.start, new.end)
                    break
        if len(self._stretches) >= MAX_STRETCHES:
            self._stretches.remove(min(self._stretches, key=lambda each: len(each.rows)))
        self._stretches.append(new)
        return matched


def _shared_rows(earlier: _Stretch, later: _Stretch) -> int | None:
    expected = earlier.end - later.start
    ending = earlier.rows[-min(expected, OVERLAP_ROWS) :]
    found = _find_end(ending, later.rows[: expected + MISCOUNT_ROWS], expected)
    return found if found and abs(found - expected) <= MISCOUNT_ROWS else None


def _mostly_among(rows: Sequence[bytes], others: Sequence[bytes]) -> bool:
    """Whether most of the last few rows that hold text are among the others."""
    last = [row for row in _bare_text(rows[-OVERLAP_ROWS:]).split(b"\0") if row]
    known = set(_bare_text(others).split(b"\0"))
    return bool(last) and sum(row in known for row in last) >= len(last) * 0.75


def _cut_rows(lines: Sequence[bytes], columns: int, count: int) -> list[bytes]:
    """The rows of a capture that spanned `count` rows, with its wrapped lines joined."""
    rows: list[bytes] = []
    for line in lines:
        if len(lines) >= count or (len(line) <= columns and b"\t" not in line):
            rows.append(line + NEWLINE)
        else:
            rows += _wrap_line(line, max(columns, 2))
    return [RESET_STYLE + rows[0], *rows[1:]] if rows else []


def _wrap_line(line: bytes, columns: int) -> Iterator[bytes]:
    from wcwidth import wcwidth  # slow to import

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


def _bare_text(rows: Sequence[bytes]) -> bytes:
    """Rows without all that two terminals may hold differently, each between NULs."""
    text = SEQUENCES.sub(b"", b"\0".join([b"", *rows, b""]))
    return text.translate(None, b" \t\r\n").replace("\ufffd".encode(), b"")


def _find_end(wanted: Sequence[bytes], rows: Sequence[bytes], near: int) -> int | None:
    """The index in `rows` at which `wanted` ends. Of several matches, the nearest to `near`."""
    needle, before = _bare_text(wanted), _bare_text(rows[: max(near, 0)])
    text = before + _bare_text(rows[max(near, 0) :])[1:]
    starts = (
        text.rfind(needle, 0, len(before)),
        text.find(needle, max(len(before) - len(needle), 0)),
    )
    ends = [text.count(b"\0", 0, start + len(needle)) - 1 for start in starts if start >= 0]
    return min(ends, key=lambda end: abs(end - near), default=None)
