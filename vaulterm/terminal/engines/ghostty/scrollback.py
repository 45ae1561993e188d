"""Keeping a number of printed lines by way of libghostty-vt's limit on bytes.

At its limit on rows the library gives each old page back to the system and faults a new one in.
At its limit on bytes it reuses the page, which parses plain floods six times faster.
"""

from collections.abc import Callable

from vaulterm.terminal.engines.shared import max_rows_per_line

MAX_FACTOR = 4.0  # times the memory of plain rows, for those rich in colours and links

_BYTES_PER_CELL = 9.2  # with a share of the page's tables
_PAGE_BYTES = 400_000
_SLACK_ROWS = 500  # about a page
_SAMPLES = 16
_SAMPLE_ROWS = 64
_SAMPLING_MARGIN = 1.05
# The output between two samplings doubles while they agree, so that a flood needs few.
_MIN_SAMPLING_BYTES = 128 << 10
_MAX_SAMPLING_BYTES = 4 << 20


class ScrollbackBudget:
    """Estimates the bytes that a number of lines take, from their wrapping and their styles."""

    def __init__(self, lines: int, columns: int, line_ends: Callable[[int, int], int]) -> None:
        """`line_ends` counts the rows of a range that do not wrap."""
        self._lines = lines
        self._count_line_ends = line_ends
        self._columns = self._fitted_columns = self._widest = columns
        self._resized = False
        self._rows_per_line = self._style_factor = 1.0
        self._history_size = self._sampled_size = self._unsampled_bytes = 0
        self._sampling_bytes = _MIN_SAMPLING_BYTES

    def byte_limit(self, height: int) -> int:
        return self._byte_limit(self._fitted_columns, height, self._rows_per_line)

    def byte_limit_for_reflow(self, columns: int, height: int) -> int:
        """A byte limit that keeps all that is held, however it wraps at that width."""
        rows_per_line = self._rows_per_line * (1 + self._fitted_columns / columns)
        return max(self._byte_limit(columns, height, rows_per_line), self.byte_limit(height))

    def record_resize(self, columns: int) -> None:
        self._columns, self._widest = columns, max(self._widest, columns)
        self._resized = True

    def reset_sampling(self) -> None:
        """Sample often again, since the next output may be of another kind."""
        self._sampling_bytes = _MIN_SAMPLING_BYTES

    def adapt(self, history_size: int, byte_count: int) -> bool:
        """Grow if lines would be dropped too soon, shrink if too many are kept. True if it did."""
        self._unsampled_bytes += byte_count
        if self._resized:
            self._adapt_to_reflow(history_size)
            return True
        if history_size == self._history_size:
            return False
        before = self._style_factor, self._rows_per_line
        self._adapt_to_styles(history_size)
        self._adapt_to_wrapping(history_size)
        self._history_size = history_size
        return (self._style_factor, self._rows_per_line) != before

    def _adapt_to_reflow(self, history_size: int) -> None:
        if self._history_size > self._lines / 2:  # the same lines take that many more rows
            self._set_rows_per_line(self._rows_per_line * history_size / self._history_size)
        else:
            self._set_rows_per_line(self._sample_rows_per_line(history_size))
        self._resized = False
        self._fitted_columns = self._columns
        self._history_size = self._sampled_size = history_size
        self.reset_sampling()

    def _adapt_to_styles(self, history_size: int) -> None:
        """Allow more bytes if rows were dropped too soon, and fewer if too many are kept."""
        rows = self._lines * self._rows_per_line
        if rows / MAX_FACTOR < history_size < min(self._history_size, rows):
            self._style_factor = min(self._style_factor * 1.05 * rows / history_size, MAX_FACTOR)
        elif self._style_factor > 1 and history_size > rows * 1.25:
            self._style_factor = max(self._style_factor * 0.95, 1.0)

    def _adapt_to_wrapping(self, history_size: int) -> None:
        before = self._rows_per_line
        grown = abs(history_size - self._sampled_size) > self._lines * before / 8 + _SLACK_ROWS
        due = grown or self._unsampled_bytes > self._sampling_bytes
        if due and history_size > self._lines / 2:
            self._sampled_size, self._unsampled_bytes = history_size, 0
            self._set_rows_per_line(max(self._sample_rows_per_line(history_size), before * 0.95))
            if abs(self._rows_per_line / before - 1) < 0.02:
                self._sampling_bytes = min(self._sampling_bytes * 2, _MAX_SAMPLING_BYTES)
            else:
                self.reset_sampling()

    def _byte_limit(self, columns: int, height: int, rows_per_line: float) -> int:
        """The byte limit, with pages to spare, since old rows are dropped a page at a time."""
        cells = (self._lines * rows_per_line + height) * (columns + 1)
        plain_bytes = cells * _BYTES_PER_CELL + 2 * _PAGE_BYTES
        return int(plain_bytes * self._style_factor) if self._lines else 0

    def _set_rows_per_line(self, rows: float) -> None:
        limit = max_rows_per_line(self._lines, self._columns, self._widest)
        self._rows_per_line = max(1.0, min(rows, limit))

    def _sample_rows_per_line(self, history_size: int) -> float:
        """Estimate the rows that a line takes, from a few stretches of the scrollback."""
        stride = max(history_size // _SAMPLES, _SAMPLE_ROWS)
        starts = range(history_size - _SAMPLE_ROWS, -1, -stride)
        rows = len(starts) * _SAMPLE_ROWS
        ends = sum(self._count_line_ends(start, _SAMPLE_ROWS) for start in starts)
        return _SAMPLING_MARGIN * rows / max(ends, 1) if ends < rows else 1.0
