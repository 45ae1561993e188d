"""Scrollback as text with wrapped lines joined: as one string, or in pieces of bounded size."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import CellRange, Emulator, Point

PIECE_CELLS = 40_000
MAX_PIECE_ROWS = 300


class LogicalLines:
    """A range of rows as one `text`, with conversions between its indexes and cells."""

    def __init__(self, emulator: Emulator, first_line: int, stop_line: int) -> None:
        self._first = max(first_line, 0)
        self._rows = emulator.text_at(self._first, stop_line - self._first)
        shortest_full_row = emulator.size[0] // 2  # asking the engine about every row is slow
        pieces = [
            row if len(row) >= shortest_full_row and emulator.is_wrapped(line) else row + "\n"
            for line, row in enumerate(self._rows, self._first)
        ]
        self._starts = list(accumulate(map(len, pieces[:-1]), initial=0))
        self.text = "".join(pieces)

    def start_of(self, line: int) -> int:
        """Where a row starts; for one past the last, where the text ends."""
        number = line - self._first
        return self._starts[number] if number < len(self._rows) else len(self.text)

    def index_of(self, point: Point) -> int:
        """Where the character in a cell starts; for a cell past a row's text, where that ends."""
        number = point.line - self._first
        index, column = self._starts[number], 0
        for cluster in iter_graphemes(self._rows[number]):
            column += text_width(cluster)
            if column > point.column:
                break
            index += len(cluster)
        return index

    def point_of(self, index: int) -> Point:
        """The first cell of the character at an index."""
        number = bisect_right(self._starts, index) - 1
        wanted, length, column = index - self._starts[number], 0, 0
        row = self._rows[number]
        if row.isascii():
            return Point(self._first + number, wanted)
        for cluster in iter_graphemes(row):
            length += len(cluster)
            if length > wanted:
                break
            column += text_width(cluster)
        return Point(self._first + number, column)


def block_backwards(emulator: Emulator, corners: CellRange) -> Iterator[str]:
    """Yield the text of a rectangle, a row at a time from the last."""
    start, end = corners
    for line in range(end.line, start.line - 1, -1):
        text = emulator.text_between(Point(line, start.column), Point(line, end.column))
        yield text if line == end.line else text + "\n"


def pieces_backwards(
    emulator: Emulator, span: CellRange, lines: int | None = None
) -> Iterator[str]:
    """Yield the text of `span`, or its last `lines`, from the newest piece to the oldest."""
    start, end = span
    rows = max(1, min(PIECE_CELLS // emulator.size[0], MAX_PIECE_ROWS))
    following = ""  # the first character of the newer pieces
    for last in range(end.line, start.line - 1, -rows):
        first = max(start, Point(last - rows + 1, 0))
        if last == end.line:
            text = emulator.text_between(first, end)
        else:
            text = _text_to_end_of_row(emulator, first, last)
        if following in ("", "\n"):
            text = text.rstrip(" " if following else " \n")
        following = text[:1] or following
        if lines is not None:
            if (breaks := text.count("\n")) >= lines:
                yield text.split("\n", breaks - lines + 1)[-1]
                return
            lines -= breaks
        yield text


def _text_to_end_of_row(emulator: Emulator, first: Point, last: int) -> str:
    """Like `text_between`, but keeps the final line ends, and a wrapped last row's spaces."""
    rows = emulator.text_at(last, 1)
    if rows[0].strip(" ") and not emulator.is_wrapped(last) and first.line < last:
        return emulator.text_between(first, Point(last, emulator.size[0] - 1)) + "\n"
    # The engines drop trailing blanks, so join the rows after the last line with text here.
    rows = emulator.text_at(first.line, last - first.line + 1)
    tail: list[str] = []
    for line, row in reversed(list(enumerate(rows, first.line))):
        wrapped = emulator.is_wrapped(line)
        if row.strip(" ") and not wrapped and line > first.line:
            tail.append(_text_to_end_of_row(emulator, first, line))
            break
        start = max(first, Point(line, 0))
        if start.column:
            row = row[LogicalLines(emulator, line, line + 1).index_of(start) :]
        tail.append(_padded_to_edge(emulator, start, row) if wrapped else row + "\n")
    *whole, rest = "".join(reversed(tail)).split("\n")
    return "\n".join([*(line.rstrip(" ") for line in whole), rest])


def _padded_to_edge(emulator: Emulator, start: Point, row: str) -> str:
    """A wrapped row, with the cells at its end that a tab skipped."""
    missing, below = emulator.size[0] - start.column - text_width(row), Point(start.line + 1, 0)
    if missing > 0 and (next_character := emulator.text_between(below, below)):
        return emulator.text_between(start, below).removesuffix(next_character)
    return row + " " * missing
