"""A screen's lines with their scrollback, and reflowing them."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from vaulterm.terminal.emulator import Point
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
            with suppress(ValueError):
                return Point(grid.history.index(self.line), self.column)
        return None

    def release(self) -> None:
        self._grid.pins.discard(self)


class Grid:
    def __init__(self, rows: int, scrollback: int) -> None:
        self.lines = [Line() for _ in range(rows)]
        self.history: deque[Line] = deque(maxlen=scrollback)
        self.pins: set[Pin] = set()
        self.in_use = True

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
                for _ in range(len(self.history) - kept):
                    self.history.popleft()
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
        self.history.clear()
        self.history.extend(lines[:top])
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
