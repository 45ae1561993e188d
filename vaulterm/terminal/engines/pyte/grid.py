"""A screen's lines with their scrollback, and reflowing them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.base import most_rows_a_line
from vaulterm.terminal.engines.pyte.glyphs import TAIL
from vaulterm.terminal.engines.pyte.line import Line
from vaulterm.terminal.engines.pyte.looks import PLAIN, Look


class Pin:
    """An Anchor: it holds the line itself, so scrolling costs it nothing."""

    def __init__(self, grid: "Grid", line: Line, column: int) -> None:
        self._grid = grid
        self.line = line
        self.column = column
        grid.pins.add(self)

    @property
    def point(self) -> Point | None:
        grid = self._grid
        if grid.in_use and self in grid.pins:
            with suppress(ValueError):
                return Point(len(grid.history) + grid.lines.index(self.line), self.column)
            place = self.line.number - grid.history[0].number if grid.history else -1
            if 0 <= place < len(grid.history) and grid.history[place] is self.line:
                return Point(place, self.column)
        return None

    def release(self) -> None:
        self._grid.pins.discard(self)


class Grid:
    """A screen's rows, under a scrollback that holds so many lines however they wrap."""

    def __init__(self, columns: int, rows: int, scrollback: int) -> None:
        self.lines = [Line() for _ in range(rows)]
        self.history: list[Line] = []
        self.pins: set[Pin] = set()
        self.in_use = True
        self._scrollback = scrollback
        self._widest = self._retired = self._line_ends = 0
        self._fit_to(columns)

    def retire(self, line: Line) -> None:
        """Add a row to the scrollback. Old ones go in batches, since that moves all the rest."""
        line.number = self._retired = self._retired + 1
        self.history.append(line)
        self._line_ends += not line.wrapped
        if self._line_ends > self._most_lines or len(self.history) > self._most_rows:
            count = max(len(self.history) - self._most_rows * 49 // 50, 0)
            surplus = self._line_ends - self._scrollback
            surplus -= sum(not each.wrapped for each in self.history[:count])
            while surplus > 0:
                surplus -= not self.history[count].wrapped
                count += 1
            self.forget(count)

    def forget(self, rows: int) -> None:
        self._line_ends -= sum(not line.wrapped for line in self.history[:rows])
        del self.history[:rows]

    def _fit_to(self, columns: int) -> None:
        lines, self._widest = self._scrollback, max(self._widest, columns)
        self._most_lines = lines + lines // 50
        self._most_rows = int(self._most_lines * most_rows_a_line(lines, columns, self._widest))

    def line(self, number: int) -> Line:
        history = self.history
        return history[number] if number < len(history) else self.lines[number - len(history)]

    def trim_history(self, look_bytes: int) -> None:
        """Keep only the newest lines whose distinct looks fit in this many bytes."""
        seen: set[Look] = set()
        for kept, line in enumerate(reversed(self.history)):
            fresh = set(line.looks) - seen
            seen |= fresh
            look_bytes -= sum(look.weight for look in fresh)
            if look_bytes < 0:
                self.forget(len(self.history) - kept)
                return

    def crop(self, columns: int, rows: int, y: int) -> int:
        """Resize without reflow, keeping row y in view. Returns where that row is now."""
        hidden = max(0, y + 1 - rows)
        self.lines[:] = self.lines[hidden : hidden + rows]
        self.lines += [Line() for _ in range(rows - len(self.lines))]
        for line in self.lines:
            line.cut(columns)
        for pin in self.pins:
            pin.column = min(pin.column, columns - 1)
        return y - hidden

    def reflow(self, columns: int, rows: int, x: int, y: int) -> tuple[int, int]:
        """Resize, wrapping lines afresh. Returns where the cursor is now."""
        cursor = Pin(self, self.lines[y], x)
        used = max([y, *(n for n, line in enumerate(self.lines) if line.text)]) + 1
        blank_rows = max(0, min(len(self.lines) - used, rows))
        growth = max(0, rows - len(self.lines)) if blank_rows else 0
        lines: list[Line] = []
        for paragraph in _paragraphs([*self.history, *self.lines[:used]]):
            if len(paragraph) == 1 and len(paragraph[0].text) <= columns:
                paragraph[0].cut(columns)
                lines += paragraph
            else:
                lines += _rewrap(paragraph, columns, self.pins)
        cursor_line = lines.index(cursor.line)
        # A screen with room below keeps its top, so that `clear` is not undone; a full one pulls.
        top = len(lines) - min(rows, used + growth) if blank_rows else 0
        top = min(max(len(lines) - rows, min(top, len(self.history)), 0), cursor_line)
        self.history, self._line_ends = [], 0
        self._fit_to(columns)
        for line in lines[:top]:
            self.retire(line)
        self.lines[:] = lines[top:]
        x = min(cursor.column, columns if cursor.column == len(cursor.line.text) else columns - 1)
        cursor.release()
        return x, self.crop(columns, rows, cursor_line - top)


def _paragraphs(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    start = 0
    for stop, line in enumerate(lines, 1):
        if not line.wrapped or stop == len(lines):
            yield lines[start:stop]
            start = stop


def _rewrap(paragraph: Sequence[Line], columns: int, pins: set[Pin]) -> list[Line]:
    looks: list[Look] = []
    offsets: dict[Line, int] = {}
    length = 0
    for line in paragraph:
        offsets[line] = length
        if line.looks:
            looks += [PLAIN] * (length - len(looks)) + line.looks
        length += len(line.text)
    moving = [(pin, offsets[pin.line] + pin.column) for pin in pins if pin.line in offsets]
    text = "".join(line.text for line in paragraph)
    # Blanks at the end do not earn a line of their own, unless the cursor is among them.
    needed = max([len(text.rstrip(" ")), *(min(offset, length) for _, offset in moving)])
    lines: list[Line] = []
    start = 0
    while start < needed or not lines:
        stop = start + columns
        if text[stop : stop + 1] == TAIL:
            stop += -1 if columns > 1 else 1
        line = Line(text[start:stop], looks[start:stop])
        line.cut(columns)
        line.wrapped = stop < needed
        for pin, offset in moving:
            if offset >= start:
                pin.line, pin.column = line, offset - start
        lines.append(line)
        start = stop
    lines[0].prompt = any(line.prompt for line in paragraph)
    return lines
