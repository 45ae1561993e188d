"""pyte's screen, drawing on our lines. Cursor movement and tab stops remain pyte's.

As in pyte, a cursor one past the last column means that the next character wraps.
"""

import pyte
from pyte import charsets, modes
from pyte.screens import Margins

from vaulterm.terminal.engines.pyte.grid import Grid
from vaulterm.terminal.engines.pyte.line import (
    CELLS,
    JOINER,
    PLAIN,
    TAIL,
    CellLine,
    blank_of,
    cell_style,
    cells_of,
    extends_cluster,
    style_after_sgr,
)
from vaulterm.terminal.engines.shared import MAX_REPEAT
from vaulterm.terminal.rows.cells import MAX_CLUSTER

# pyte's table is the Linux console's, which also replaces + , - . and 0.
LINE_DRAWING = {point: charsets.VT100_MAP[point] for point in range(0x60, 0x7F)}


class Canvas(pyte.Screen):
    """Printing, scrolling and erasing. pyte's tables call many of these methods by name."""

    grid: Grid

    def reset(self) -> None:
        super().reset()
        self.style = PLAIN
        self.translation: dict[int, str] | None = None
        self._last_printed = ""

    @property
    def region(self) -> Margins:
        return self.margins or Margins(0, self.lines - 1)

    def change_style(self, parameters: str) -> None:
        self.style = style_after_sgr(self.style, parameters)

    def draw(self, data: str) -> None:
        self._last_printed = data
        if self.translation:
            data = data.translate(self.translation)
        if not data.isascii():
            cells = data.translate(CELLS)
            if JOINER in cells or self._previous_cluster()[1][1:]:
                self._draw_clusters(data)
                return
            data = cells
        cursor = self.cursor
        stop = cursor.x + len(data)
        if stop <= self.columns and modes.IRM not in self.mode:
            self.grid.lines[cursor.y].put(cursor.x, data, self.style)
            cursor.x = stop
        else:
            self._draw_cells(data)

    def _draw_cells(self, cells: str) -> None:
        cursor, columns, start = self.cursor, self.columns, 0
        if columns == 1:
            cells = _without_wide(cells)
        while start < len(cells):
            stop = min(start + columns - cursor.x, len(cells))
            if cells[stop : stop + 1] == TAIL:
                stop -= 1
            line = self.grid.lines[cursor.y]
            if stop > start:
                if modes.IRM in self.mode:
                    line.insert(cursor.x, stop - start, PLAIN, columns)
                line.put(cursor.x, cells[start:stop], self.style)
                cursor.x += stop - start
                start = stop
            elif modes.DECAWM in self.mode:
                line.truncate(cursor.x)
                line.wrapped = True
                self.next_line()
            else:  # each character replaces the last column, where a wide one cannot go
                narrow = _without_wide(cells[start:], blank="")
                if narrow:
                    line.put(columns - 1, narrow[-1], self.style)
                    cursor.x = columns
                return

    def _previous_cluster(self) -> tuple[int, str]:
        line = self.grid.lines[self.cursor.y]
        if not 0 < self.cursor.x <= len(line.text):
            return 0, ""
        x = line.start_of(self.cursor.x - 1)
        return x, line.text[x] + line.style_at(x).marks

    def _draw_clusters(self, text: str) -> None:
        for character in text:
            x, cluster = (0, "") if character.isascii() else self._previous_cluster()
            may_join = len(cluster) > 1 or (cluster and CELLS[ord(character)] == JOINER)
            if not (may_join and extends_cluster(cluster, character)):
                self._draw_cells(cells_of(character))
            elif len(cluster) < MAX_CLUSTER:
                self._extend_cluster(x, cluster + character)

    def _extend_cluster(self, x: int, cluster: str) -> None:
        """Draw a cluster again, since a variation selector can change its width."""
        line, current_style = self.grid.lines[self.cursor.y], self.style
        style, cells = line.style_at(x), cells_of(cluster) or cluster[0]
        if modes.IRM in self.mode:
            line.delete(x, self.cursor.x - x, PLAIN, self.columns)
        self.style = cell_style(style.pen, style.link, cluster[1:])
        self.cursor.x = x
        self._draw_cells(cells)
        self.style = current_style

    def repeat(self, count: int = 0) -> None:
        character = self._last_printed[-1:]
        if character and CELLS[ord(character)] != JOINER:
            self.draw(character * min(count or 1, MAX_REPEAT))

    def next_line(self) -> None:
        self.cursor.x = 0
        self.index()

    def index(self) -> None:
        cursor, last = self.cursor, self.lines - 1
        if cursor.x == self.columns:
            cursor.x -= 1
        if self.margins is None and cursor.y == last and self.style is PLAIN:  # as in any flood
            grid = self.grid
            grid.push_history(grid.lines.pop(0))
            grid.lines.append(CellLine())
        elif cursor.y == (self.margins.bottom if self.margins else last):
            self.scroll_up()
        elif cursor.y < last:
            cursor.y += 1

    def reverse_index(self) -> None:
        if self.cursor.y == self.region.top:
            self.scroll_down()
        else:
            self.cursor_up()

    def scroll_up(self, count: int = 0) -> None:
        top = self.region.top
        removed = self._delete_rows(top, count or 1)
        if top == 0:
            for line in removed:
                self.grid.push_history(line)

    def scroll_down(self, count: int = 0) -> None:
        self._insert_rows(self.region.top, count or 1)

    def insert_lines(self, count: int | None = None) -> None:
        if self._cursor_in_region():
            self._insert_rows(self.cursor.y, count or 1)
            self.carriage_return()

    def delete_lines(self, count: int | None = None) -> None:
        if self._cursor_in_region():
            self._delete_rows(self.cursor.y, count or 1)
            self.carriage_return()

    def _cursor_in_region(self) -> bool:
        return self.region.top <= self.cursor.y <= self.region.bottom

    def _delete_rows(self, top: int, count: int) -> list[CellLine]:
        lines, stop = self.grid.lines, self.region.bottom + 1
        removed = lines[top : min(top + count, stop)]
        lines[top:stop] = lines[top + len(removed) : stop] + self._blank_lines(len(removed))
        return removed

    def _insert_rows(self, top: int, count: int) -> None:
        lines, stop = self.grid.lines, self.region.bottom + 1
        count = min(count, stop - top)
        lines[top:stop] = self._blank_lines(count) + lines[top : stop - count]

    def _blank_lines(self, count: int) -> list[CellLine]:
        style = blank_of(self.style)
        width = 0 if style is PLAIN else self.columns
        return [CellLine(" " * width, [style] * width) for _ in range(count)]

    def _line_to_edit(self) -> CellLine:
        self.ensure_hbounds()
        return self.grid.lines[self.cursor.y]

    def insert_characters(self, count: int | None = None) -> None:
        self._line_to_edit().insert(self.cursor.x, count or 1, blank_of(self.style), self.columns)

    def delete_characters(self, count: int | None = None) -> None:
        self._line_to_edit().delete(self.cursor.x, count or 1, blank_of(self.style), self.columns)

    def shift_left(self, count: int = 0, x: int = 0) -> None:
        if self._cursor_in_region():
            for line in self.grid.lines[self.region.top : self.region.bottom + 1]:
                line.delete(x, count or 1, blank_of(self.style), self.columns)

    def shift_right(self, count: int = 0, x: int = 0) -> None:
        if self._cursor_in_region():
            for line in self.grid.lines[self.region.top : self.region.bottom + 1]:
                line.insert(x, count or 1, blank_of(self.style), self.columns)

    def insert_columns(self, count: int = 0) -> None:
        self.shift_right(count, min(self.cursor.x, self.columns - 1))

    def delete_columns(self, count: int = 0) -> None:
        self.shift_left(count, min(self.cursor.x, self.columns - 1))

    def erase_characters(self, count: int | None = None) -> None:
        line, x = self._line_to_edit(), self.cursor.x
        line.erase(x, min(x + (count or 1), self.columns), blank_of(self.style))

    def erase_line(self, how: int = 0) -> None:
        """Erase from the cursor (0), up to it (1), or the whole line (2)."""
        line, x = self._line_to_edit(), self.cursor.x
        if how <= 2:
            start, stop = ((x, self.columns), (0, x + 1), (0, self.columns))[how]
            line.erase(start, stop, blank_of(self.style))
            line.wrapped &= how == 1

    def erase_display(self, how: int = 0) -> None:
        lines, y, style = self.grid.lines, self.cursor.y, blank_of(self.style)
        if how == 3:
            self.grid.drop_oldest(len(self.grid.history))
        elif how <= 2:
            self.erase_line(how)
            for line in (lines[y + 1 :], lines[:y], lines)[how]:
                if line.text or style is not PLAIN:
                    line.erase(0, self.columns, style)
                line.wrapped = line.is_prompt = False

    def alignment_display(self) -> None:
        self.margins = None
        self.cursor_position()
        self.grid.lines[:] = [CellLine("E" * self.columns) for _ in range(self.lines)]

    def cursor_up(self, count: int | None = None) -> None:
        top = self.region.top
        self.cursor.y = max(self.cursor.y - (count or 1), top if self.cursor.y >= top else 0)
        self.ensure_hbounds()

    def cursor_down(self, count: int | None = None) -> None:
        y, bottom = self.cursor.y, self.region.bottom
        self.cursor.y = min(y + (count or 1), bottom if y <= bottom else self.lines - 1)
        self.ensure_hbounds()

    def cursor_position(self, line: int | None = None, column: int | None = None) -> None:
        y, last = (line or 1) - 1, self.lines - 1
        if self.margins and modes.DECOM in self.mode:
            y, last = y + self.margins.top, self.margins.bottom
        self.cursor.x = min(column or 1, self.columns) - 1
        self.cursor.y = min(y, last)

    def cursor_to_line(self, line: int | None = None) -> None:
        self.cursor_position(line, self.cursor.x + 1)

    def line_forward(self, count: int = 0) -> None:
        """Move the cursor down, past the bottom margin too, unlike cursor_down."""
        self.cursor.y += count or 1
        self.ensure_hbounds()
        self.ensure_vbounds()

    def tab(self) -> None:
        if self.cursor.x < self.columns:
            super().tab()
            self.ensure_hbounds()

    def tab_forward(self, count: int = 0) -> None:
        for _ in range(min(count or 1, len(self.tabstops) + 1)):
            self.tab()

    def tab_back(self, count: int = 0) -> None:
        self.ensure_hbounds()
        stops = [0, *sorted(stop for stop in self.tabstops if stop < self.cursor.x)]
        self.cursor.x = stops[-min(count or 1, len(stops))]

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        top, bottom = top or 1, min(bottom or self.lines, self.lines)
        if top < bottom:
            self.margins = None if bottom - top + 1 == self.lines else Margins(top - 1, bottom - 1)
            self.cursor_position()


def _without_wide(cells: str, blank: str = " ") -> str:
    """The cells with each wide character replaced."""
    *before_tails, rest = cells.split(TAIL)
    return "".join(part[:-1] + blank for part in before_tails) + rest
