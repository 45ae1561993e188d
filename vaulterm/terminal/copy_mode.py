"""Copy mode: the view of the scrollback, the copy cursor and the selection."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import Literal, TypeAlias

from vaulterm.terminal.emulator import CellRange, Cursor, Emulator, Point, Row
from vaulterm.terminal.rows.cells import restyle
from vaulterm.terminal.rows.logical_lines import LogicalLines, block_backwards
from vaulterm.terminal.search import SearchText, find_prompt, find_text

MAX_HIGHLIGHTS = 500  # matches marked in one screenful

SELECTION_STYLE = "7"
MATCH_STYLE = "27;30;43"
CURRENT_MATCH_STYLE = "27;1;4;30;103"

SelectionUnit: TypeAlias = Literal["character", "word", "line", "block"]
# A search yields between slices, and may be dropped. It returns whether it moved the cursor.
SearchSteps: TypeAlias = Generator[None, None, bool]

# A path or an address is one word.
_WORD = re.compile(r"""[^\s"'`()\[\]{}<>|,;│]+""")
_NEARBY_LINES = 100  # how far a word, or a match that wraps, is followed


class _TrackedPoint:
    """A point that follows its text, or else is the oldest line or the other screen's cursor."""

    def __init__(self, emulator: Emulator, point: Point) -> None:
        self._emulator = emulator
        self._anchor = emulator.anchor(point)
        self._alternate = emulator.modes.alternate_screen

    @property
    def point(self) -> Point:
        switched = self._alternate != self._emulator.modes.alternate_screen
        return self._anchor.point or (self._emulator.cursor_point if switched else Point(0, 0))

    @property
    def lost(self) -> bool:
        return self._anchor.point is None

    def move_to(self, point: Point) -> None:
        self.release()
        self._anchor = self._emulator.anchor(point)
        self._alternate = self._emulator.modes.alternate_screen

    def release(self) -> None:
        self._anchor.release()


class CopyMode:
    """A view into a pane's scrollback, which stays on its text while output goes on."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._view = _TrackedPoint(emulator, Point(emulator.history_size, 0))
        self._cursor = _TrackedPoint(emulator, emulator.cursor_point)
        self._selection_start: _TrackedPoint | None = None
        self._unit: SelectionUnit = "character"
        self._needle: SearchText | None = None
        self._backwards = True

    @property
    def _height(self) -> int:
        return self._emulator.size[1]

    @property
    def _last_column(self) -> int:
        return self._emulator.size[0] - 1

    @property
    def _top_line(self) -> int:
        """The first line in view: where it was left, unless that would hide the cursor."""
        line = self._cursor.point.line
        top = max(self._view.point.line, line - self._height + 1)
        return min(top, line, self._emulator.history_size)

    @property
    def offset(self) -> int:
        """The rows by which the view is scrolled back."""
        return self._emulator.history_size - self._top_line

    @property
    def cursor(self) -> Cursor:
        line, column = self._cursor.point
        return Cursor(column, line - self._top_line)

    @property
    def selecting(self) -> bool:
        return self._selection_start is not None and not self.selection_lost

    @property
    def selection_lost(self) -> bool:
        """Whether all the selected text has left the scrollback, or is on the other screen."""
        start = self._selection_start
        return start is not None and start.lost and self._cursor.lost

    @property
    def unit(self) -> SelectionUnit | None:
        """What is being selected, if anything."""
        return self._unit if self.selecting else None

    def rows(self) -> Sequence[Row]:
        top = self._top_line
        rows = list(self._emulator.rows_at(top, self._height))
        for (start, end), style in self._highlights(top):
            for line in range(max(start.line, top), min(end.line + 1, top + len(rows))):
                first = start.column if line == start.line else 0
                last = min(end.column, self._last_column) if line == end.line else self._last_column
                rows[line - top] = restyle(rows[line - top], first, last + 1, style)
        return rows

    def _highlights(self, top: int) -> Iterator[tuple[CellRange, str]]:
        if self._needle:
            margin = self._needle.rows_spanned(self._last_column + 1)
            lines = LogicalLines(self._emulator, top - margin, top + self._height + margin)
            cursor, matches = self._cursor.point, self._needle.pattern.finditer(lines.text)
            for match in islice(matches, MAX_HIGHLIGHTS):
                span = lines.point_of(match.start()), lines.point_of(match.end() - 1)
                yield span, CURRENT_MATCH_STYLE if span[0] == cursor else MATCH_STYLE
        if (selection := self.selection()) and self._unit == "block":
            start, end = selection
            for line in range(max(start.line, top), min(end.line + 1, top + self._height)):
                yield (Point(line, start.column), Point(line, end.column)), SELECTION_STYLE
        elif selection:
            yield selection, SELECTION_STYLE

    def scroll(self, lines: int) -> None:
        """Move the view. The cursor stays on its text for as long as that is in view."""
        top = max(0, min(self._top_line + lines, self._emulator.history_size))
        line, column = self._cursor.point
        self._move_view(top, Point(max(top, min(line, top + self._height - 1)), column))

    def _move_view(self, top: int, cursor: Point) -> None:
        """Move the cursor, and put the view as near `top` as keeps the cursor in view."""
        if self.selection_lost:
            self.clear_selection()
        self._cursor.move_to(cursor)
        self._view.move_to(Point(top, 0))
        self._view.move_to(Point(self._top_line, 0))

    def point_at(self, x: int, y: int) -> None:
        top = self._top_line
        self._move_view(top, Point(top + y, x))

    def move(self, motion: str) -> None:
        top, (line, column) = self._top_line, self._cursor.point
        page, half = self._height, max(self._height // 2, 1)
        page_moves = {"page_up": -page, "page_down": page, "half_up": -half, "half_down": half}
        if motion in page_moves:
            self._move_view(top + page_moves[motion], Point(line + page_moves[motion], column))
        elif motion in ("up", "down"):
            self._move_view(top, Point(line + (1 if motion == "down" else -1), column))
        elif motion == "top":
            self._move_view(0, Point(0, 0))
        elif motion == "bottom":
            self._move_view(self._emulator.history_size, self._emulator.cursor_point)
        else:
            self._move_view(top, self._motion_target(motion, Point(line, column)))

    def _motion_target(self, motion: str, point: Point) -> Point:
        lines = self._lines_around(point)
        index = lines.index_of(point)
        match motion:
            case "left":
                return self._character_start(lines, Point(point.line, max(point.column - 1, 0)))
            case "right":
                after = Point(point.line, point.column + 1)
                if self._character_start(lines, after) == after:
                    return after
                fits = after.column != self._last_column  # past a wide character's second half
                return Point(point.line, after.column + 1) if fits else point
            case "line_start":
                return self._line_at(point)[0]
            case "line_end":
                last_line = self._line_at(point)[1].line
                last = LogicalLines(self._emulator, last_line, last_line + 1)
                return last.point_of(max(len(last.text.rstrip()) - 1, 0))
            case "word_next":
                starts = (word.start() for word in _WORD.finditer(lines.text))
                return next((lines.point_of(start) for start in starts if start > index), point)
            case "word_end":
                ends = (word.end() - 1 for word in _WORD.finditer(lines.text, index))
                return next((end for end in map(lines.point_of, ends) if end > point), point)
            case "word_previous":
                earlier = [word.start() for word in _WORD.finditer(lines.text, 0, index)]
                return lines.point_of(earlier[-1]) if earlier else point
        raise ValueError(f"There is no motion named {motion!r}.")

    @staticmethod
    def _character_start(lines: LogicalLines, point: Point) -> Point:
        """The cell itself, unless it is the second half of a wide character."""
        index = lines.index_of(point)
        start = lines.point_of(index)
        on_text = start.line == point.line and lines.text[index : index + 1] not in ("", "\n")
        return start if on_text else point

    def _lines_around(self, point: Point) -> LogicalLines:
        return LogicalLines(self._emulator, point.line - _NEARBY_LINES, point.line + _NEARBY_LINES)

    def select(self, unit: SelectionUnit) -> None:
        self._move_view(self._top_line, self._cursor.point)  # the cursor's text may have gone
        self.clear_selection()
        self._selection_start = _TrackedPoint(self._emulator, self._cursor.point)
        self._unit = unit

    def toggle_selection(self, unit: SelectionUnit) -> None:
        """Start a selection or end it. A selection of another unit changes its shape, as in vi."""
        if self.unit == unit:
            self.clear_selection()
        elif self.selecting:
            self._unit = unit
        else:
            self.select(unit)

    def clear_selection(self) -> None:
        if self._selection_start:
            self._selection_start.release()
        self._selection_start = None

    def selected_text(self) -> str:
        selection = self.selection()
        if selection and self._unit == "block":
            return "".join(reversed([*block_backwards(self._emulator, selection)]))
        return self._emulator.text_between(*selection) if selection else ""

    def selection(self) -> CellRange | None:
        if self._selection_start is None or self.selection_lost:
            return None
        start, end = sorted((self._selection_start.point, self._cursor.point))
        if self._unit == "character":
            return start, end
        if self._unit == "block":
            left, right = sorted((start.column, end.column))
            return Point(start.line, left), Point(end.line, right)
        widen = self._word_at if self._unit == "word" else self._line_at
        return widen(start)[0], widen(end)[1]

    def _word_at(self, point: Point) -> CellRange:
        lines = self._lines_around(point)
        index = lines.index_of(point)
        for word in _WORD.finditer(lines.text):
            if word.start() <= index < word.end():
                return lines.point_of(word.start()), lines.point_of(word.end() - 1)
        return point, point

    def _line_at(self, point: Point) -> CellRange:
        first = last = point.line
        while self._emulator.is_wrapped(first - 1):
            first -= 1
        while last < self._emulator.line_count - 1 and self._emulator.is_wrapped(last):
            last += 1
        return Point(first, 0), Point(last, self._last_column)

    def search(self, text: str, backwards: bool = True) -> SearchSteps:
        self._needle = SearchText(text) if text else None
        self._backwards = backwards
        return self.search_again()

    def search_again(self, reverse: bool = False) -> SearchSteps:
        if not self._needle:
            return False
        origin, backwards = self._cursor.point, self._backwards != reverse
        point = yield from find_text(self._emulator, self._needle, origin, backwards=backwards)
        if point:
            in_view = (top := self._top_line) <= point.line < top + self._height
            self._move_view(top if in_view else point.line - self._height // 2, point)
        return point is not None

    def jump_prompt(self, direction: Literal[-1, 1]) -> SearchSteps:
        point = yield from find_prompt(self._emulator, self._cursor.point, backwards=direction < 0)
        if point:
            self._move_view(point.line, point)
        return point is not None

    def close(self) -> None:
        self.clear_selection()
        self._view.release()
        self._cursor.release()
