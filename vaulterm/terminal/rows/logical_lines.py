"""A stretch of scrollback as one string, with wrapped lines joined, and the cells behind it."""

from bisect import bisect_right
from itertools import accumulate

from wcwidth import iter_graphemes

from vaulterm.terminal.emulator import Emulator, Point
from vaulterm.terminal.rows.cells import text_width


class LogicalLines:
    """Maps between cells and places in `text`."""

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
