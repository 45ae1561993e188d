"""A screen's lines with their scrollback, and reflowing them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.pyte.line import PLAIN, TAIL, CellLine, CellStyle
from vaulterm.terminal.engines.shared import max_rows_per_line


class LineAnchor:
    """An Anchor that holds the line itself, so that scrolling need not update it."""

    def __init__(self, grid: "Grid", line: CellLine, column: int) -> None:
        self._grid = grid
        self.line = line
        self.column = column
        grid.anchors.add(self)

    @property
    def point(self) -> Point | None:
        grid = self._grid
        if grid.in_use and self in grid.anchors:
            with suppress(ValueError):
                return Point(len(grid.history) + grid.lines.index(self.line), self.column)
            index = self.line.number - grid.history[0].number if grid.history else -1
            if 0 <= index < len(grid.history) and grid.history[index] is self.line:
                return Point(index, self.column)
        return None

    def release(self) -> None:
        self._grid.anchors.discard(self)


class Grid:
    """A screen's rows, under a scrollback that holds `scrollback` lines however they wrap."""

    def __init__(self, columns: int, rows: int, scrollback: int) -> None:
        self.lines = [CellLine() for _ in range(rows)]
        self.history: list[CellLine] = []
        self.anchors: set[LineAnchor] = set()
        self.in_use = True
        self._scrollback = scrollback
        self._widest = self._rows_pushed = self._line_ends = 0
        self._set_limits(columns)

    def push_history(self, line: CellLine) -> None:
        """Add a row to the scrollback. Old rows are dropped in batches, as that moves the rest."""
        line.number = self._rows_pushed = self._rows_pushed + 1
        self.history.append(line)
        self._line_ends += not line.wrapped
        if self._line_ends > self._max_lines or len(self.history) > self._max_rows:
            count = max(len(self.history) - self._max_rows * 49 // 50, 0)
            surplus = self._line_ends - self._scrollback
            surplus -= sum(not row.wrapped for row in self.history[:count])
            while surplus > 0:
                surplus -= not self.history[count].wrapped
                count += 1
            self.drop_oldest(count)

    def drop_oldest(self, rows: int) -> None:
        self._line_ends -= sum(not line.wrapped for line in self.history[:rows])
        del self.history[:rows]

    def _set_limits(self, columns: int) -> None:
        lines, self._widest = self._scrollback, max(self._widest, columns)
        self._max_lines = lines + lines // 50
        self._max_rows = int(self._max_lines * max_rows_per_line(lines, columns, self._widest))

    def line(self, number: int) -> CellLine:
        history = self.history
        return history[number] if number < len(history) else self.lines[number - len(history)]

    def trim_history(self, style_bytes: int) -> None:
        """Keep only the newest lines whose distinct styles fit in this many bytes."""
        seen: set[CellStyle] = set()
        for kept, line in enumerate(reversed(self.history)):
            new_styles = set(line.styles) - seen
            seen |= new_styles
            style_bytes -= sum(style.size_in_bytes for style in new_styles)
            if style_bytes < 0:
                self.drop_oldest(len(self.history) - kept)
                return

    def crop(self, columns: int, rows: int, y: int) -> int:
        """Resize without reflow, keeping row y in view. Returns where that row is now."""
        hidden = max(0, y + 1 - rows)
        self.lines[:] = self.lines[hidden : hidden + rows]
        self.lines += [CellLine() for _ in range(rows - len(self.lines))]
        for line in self.lines:
            line.truncate(columns)
        for anchor in self.anchors:
            anchor.column = min(anchor.column, columns - 1)
        return y - hidden

    def reflow(self, columns: int, rows: int, x: int, y: int) -> tuple[int, int]:
        """Resize, wrapping lines afresh. Returns where the cursor is now."""
        cursor = LineAnchor(self, self.lines[y], x)
        used = max([y, *(n for n, line in enumerate(self.lines) if line.text)]) + 1
        blank_rows = max(0, min(len(self.lines) - used, rows))
        growth = max(0, rows - len(self.lines)) if blank_rows else 0
        lines: list[CellLine] = []
        for logical_line in _logical_lines([*self.history, *self.lines[:used]]):
            if len(logical_line) == 1 and len(logical_line[0].text) <= columns:
                logical_line[0].truncate(columns)
                lines += logical_line
            else:
                lines += _rewrap(logical_line, columns, self.anchors)
        cursor_line = lines.index(cursor.line)
        # A screen with room below keeps its top, so that `clear` is not undone.
        # A full screen takes rows back from the scrollback.
        top = len(lines) - min(rows, used + growth) if blank_rows else 0
        top = min(max(len(lines) - rows, min(top, len(self.history)), 0), cursor_line)
        self.history, self._line_ends = [], 0
        self._set_limits(columns)
        for line in lines[:top]:
            self.push_history(line)
        self.lines[:] = lines[top:]
        x = min(cursor.column, columns if cursor.column == len(cursor.line.text) else columns - 1)
        cursor.release()
        return x, self.crop(columns, rows, cursor_line - top)


def _logical_lines(lines: Sequence[CellLine]) -> Iterator[Sequence[CellLine]]:
    start = 0
    for stop, line in enumerate(lines, 1):
        if not line.wrapped or stop == len(lines):
            yield lines[start:stop]
            start = stop


def _rewrap(
    logical_line: Sequence[CellLine], columns: int, anchors: set[LineAnchor]
) -> list[CellLine]:
    styles: list[CellStyle] = []
    offsets: dict[CellLine, int] = {}
    length = 0
    for line in logical_line:
        offsets[line] = length
        if line.styles:
            styles += [PLAIN] * (length - len(styles)) + line.styles
        length += len(line.text)
    moving = [(each, offsets[each.line] + each.column) for each in anchors if each.line in offsets]
    text = "".join(line.text for line in logical_line)
    # Blanks at the end get no line of their own, unless the cursor is among them.
    needed = max([len(text.rstrip(" ")), *(min(offset, length) for _, offset in moving)])
    lines: list[CellLine] = []
    start = 0
    while start < needed or not lines:
        stop = start + columns
        if text[stop : stop + 1] == TAIL:
            stop += -1 if columns > 1 else 1
        line = CellLine(text[start:stop], styles[start:stop])
        line.truncate(columns)
        line.wrapped = stop < needed
        for anchor, offset in moving:
            if offset >= start:
                anchor.line, anchor.column = line, offset - start
        lines.append(line)
        start = stop
    lines[0].is_prompt = any(line.is_prompt for line in logical_line)
    return lines
