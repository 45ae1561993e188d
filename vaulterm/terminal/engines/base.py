"""The part of the Emulator protocol that follows from the rest, and so is the same for both."""

import functools
from abc import abstractmethod

from vaulterm.terminal.emulator import Emulator, Modes, Point
from vaulterm.terminal.engines.last_output import LastOutput
from vaulterm.terminal.engines.requests import (
    CANCEL_SEQUENCE,
    FORGET_MODES,
    LEAVE_ALTERNATE_SCREEN,
    soft_reset,
)

MAX_COLUMNS = 2000
MAX_ROWS = 1000
# The scrollback counts lines as they were printed, unless they average more cells than this,
LONG_LINE_CELLS = 400
# or than would make this many in all.
SCROLLBACK_CELLS = 50_000_000

# Modes are read at every key, and looking one up is several times quicker than making it.
modes_of = functools.lru_cache(maxsize=64)(Modes)


def fit_size(columns: int, rows: int) -> tuple[int, int]:
    return max(1, min(columns, MAX_COLUMNS)), max(1, min(rows, MAX_ROWS))


def most_rows_a_line(lines: int, columns: int, widest: int) -> float:
    """The bound on a scrollback's memory. It leaves room for all that fitted at the widest."""
    return 1 + max(min(LONG_LINE_CELLS, SCROLLBACK_CELLS / max(lines, 1)), widest) / columns


class BaseEmulator(Emulator):
    """What an engine inherits: text between cells, the last output and resetting modes."""

    def __init__(self) -> None:
        self._last_output = LastOutput()

    @abstractmethod
    def _joined_text(self, start: Point, end: Point) -> str:
        """The text between two cells that exist and are in order."""

    def screen_text(self) -> list[str]:
        return [row.rstrip(" ") for row in self.text_at(self.history_size, self.size[1])]

    def text_between(self, start: Point, end: Point) -> str:
        text = self._joined_text(*sorted((self._nearest(start), self._nearest(end))))
        return "\n".join(line.rstrip(" ") for line in text.split("\n")).rstrip("\n")

    def last_output(self) -> str | None:
        return self._last_output.text(self, self._cursor_point())

    def reset_modes(self) -> None:
        self.feed(CANCEL_SEQUENCE)
        if self.modes.alternate_screen:
            self.feed(LEAVE_ALTERNATE_SCREEN)
        self.feed(FORGET_MODES + self._soft_reset_sequence())

    def _soft_reset_sequence(self) -> bytes:
        return soft_reset(self.cursor.x, self.cursor.y)

    def _note_mark(self, kind: str) -> None:
        if not self.modes.alternate_screen:
            self._last_output.mark(kind, self, self._cursor_point())

    def _cursor_point(self) -> Point:
        return Point(self.history_size + self.cursor.y, self.cursor.x)

    def _existing(self, first_line: int, count: int) -> range:
        return range(max(first_line, 0), min(first_line + count, self.history_size + self.size[1]))

    def _nearest(self, point: Point) -> Point:
        columns, rows = self.size
        line = max(0, min(point.line, self.history_size + rows - 1))
        return Point(line, max(0, min(point.column, columns - 1)))
