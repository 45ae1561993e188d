"""Keeping a number of printed lines by way of libghostty-vt's limit on bytes.

At its limit on rows the library gives each old page back to the system and faults a new one in.
At its limit on bytes it reuses the page, which parses plain floods six times faster.
"""

from collections.abc import Callable

from vaulterm.terminal.engines.shared import max_rows_per_line

MAX_GROWTH = 4.0  # times the memory of plain rows, for those rich in colours and links

_BYTES_A_CELL = 9.2  # with a share of the page's tables
_PAGE_BYTES = 400_000
_SLACK_ROWS = 500  # about a page
_SAMPLES = 16
_SAMPLE_ROWS = 64
_SAMPLING_MARGIN = 1.05
# Output between two samplings. It doubles while they agree, so that a flood pays for few.
_FEWEST_BYTES = 128 << 10
_MOST_BYTES = 4 << 20


class ScrollbackBudget:
    """Estimates the bytes that a number of lines take, from their wrapping and their styles."""

    def __init__(self, lines: int, columns: int, line_ends: Callable[[int, int], int]) -> None:
        """`line_ends` counts the rows of a range that do not wrap."""
        self._lines = lines
        self._line_ends = line_ends
        self._columns = self._fitted_columns = self._widest = columns
        self._resized = False
        self._rows_per_line = self._growth = 1.0
        self._history_size = self._sampled_size = self._unsampled_bytes = 0
        self._sampling_bytes = _FEWEST_BYTES

    def in_bytes(self, height: int) -> int:
        return self._in_bytes(self._fitted_columns, height, self._rows_per_line)

    def for_reflow(self, columns: int, height: int) -> int:
        """A byte limit that keeps all that is held, however it wraps at that width."""
        rows_per_line = self._rows_per_line * (1 + self._fitted_columns / columns)
        return max(self._in_bytes(columns, height, rows_per_line), self.in_bytes(height))

    def resized(self, columns: int) -> None:
        self._columns, self._widest = columns, max(self._widest, columns)
        self._resized = True

    def reset_sampling(self) -> None:
        """Sample often again, since the next output may be of another kind."""
        self._sampling_bytes = _FEWEST_BYTES

    def adapt(self, history_size: int, fed: int) -> bool:
        """Grow if lines would be dropped too soon, shrink if too many are kept. True if it did."""
        self._unsampled_bytes += fed
        if history_size == self._history_size and not self._resized:
            return False
        before, was_resized = (self._growth, self._rows_per_line), self._resized
        if was_resized:
            self._follow_reflow(history_size)
        else:
            self._follow_style_cost(history_size)
            self._follow_wrapping(history_size)
        self._history_size = history_size
        return was_resized or (self._growth, self._rows_per_line) != before

    def _follow_reflow(self, history_size: int) -> None:
        if self._history_size > self._lines / 2:  # the same lines take that many more rows
            self._set_rows_per_line(self._rows_per_line * history_size / self._history_size)
        else:
            self._set_rows_per_line(self._sample_rows_per_line(history_size))
        self._resized, self._fitted_columns = False, self._columns
        self._sampled_size = history_size
        self.reset_sampling()

    def _follow_style_cost(self, history_size: int) -> None:
        """Allow more bytes if rows were dropped too soon, and fewer if too many are kept."""
        rows = self._lines * self._rows_per_line
        if rows / MAX_GROWTH < history_size < min(self._history_size, rows):
            self._growth = min(self._growth * 1.05 * rows / history_size, MAX_GROWTH)
        elif self._growth > 1 and history_size > rows * 1.25:
            self._growth = max(self._growth * 0.95, 1.0)

    def _follow_wrapping(self, history_size: int) -> None:
        before = self._rows_per_line
        grown = abs(history_size - self._sampled_size) > self._lines * before / 8 + _SLACK_ROWS
        due = grown or self._unsampled_bytes > self._sampling_bytes
        if due and history_size > self._lines / 2:
            self._sampled_size, self._unsampled_bytes = history_size, 0
            self._set_rows_per_line(max(self._sample_rows_per_line(history_size), before * 0.95))
            if abs(self._rows_per_line / before - 1) < 0.02:
                self._sampling_bytes = min(self._sampling_bytes * 2, _MOST_BYTES)
            else:
                self.reset_sampling()

    def _in_bytes(self, columns: int, height: int, rows_per_line: float) -> int:
        """The byte limit, with pages to spare, since old rows are dropped a page at a time."""
        cells = (self._lines * rows_per_line + height) * (columns + 1)
        return int((cells * _BYTES_A_CELL + 2 * _PAGE_BYTES) * self._growth) if self._lines else 0

    def _set_rows_per_line(self, rows: float) -> None:
        most = max_rows_per_line(self._lines, self._columns, self._widest)
        self._rows_per_line = max(1.0, min(rows, most))

    def _sample_rows_per_line(self, history_size: int) -> float:
        """Estimate the rows that a line takes, from a few stretches of the scrollback."""
        stride = max(history_size // _SAMPLES, _SAMPLE_ROWS)
        starts = range(history_size - _SAMPLE_ROWS, -1, -stride)
        rows = len(starts) * _SAMPLE_ROWS
        ends = sum(self._line_ends(start, _SAMPLE_ROWS) for start in starts)
        return _SAMPLING_MARGIN * rows / max(ends, 1) if ends < rows else 1.0
