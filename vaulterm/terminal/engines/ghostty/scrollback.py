"""Keeping a number of lines by way of libghostty-vt's limit on bytes.

At its limit on lines the library gives each old page back to the system and faults a new one in.
At its limit on bytes it reuses the page, which parses plain floods six times faster.
"""

MAX_GROWTH = 4.0  # times the memory of plain lines, for those rich in colours and links

_BYTES_A_CELL = 9.2  # with a share of the page's tables
_PAGE_BYTES = 400_000


class ScrollbackBudget:
    def __init__(self, lines: int) -> None:
        self._lines = lines
        self._growth = 1.0
        self._history_size = 0

    def in_bytes(self, columns: int, rows: int) -> int:
        """Old lines go a page at a time, so there are pages to spare."""
        plain = (self._lines + rows) * (columns + 1) * _BYTES_A_CELL + 2 * _PAGE_BYTES
        return int(plain * self._growth) if self._lines else 0

    def adapt(self, history_size: int) -> bool:
        """Grow if lines were dropped too soon, shrink if too many are kept. True if it changed."""
        before, growth, self._history_size = self._history_size, self._growth, history_size
        if self._lines / MAX_GROWTH < history_size < min(before, self._lines):
            self._growth = min(growth * 1.05 * self._lines / history_size, MAX_GROWTH)
        elif growth > 1 and history_size > self._lines * 1.25:
            self._growth = max(growth * 0.95, 1.0)
        return self._growth != growth
