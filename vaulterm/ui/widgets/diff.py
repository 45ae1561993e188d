"""One file's diff, with a cursor and the comments on it. Only what is in view is ever laid out."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple

from prompt_toolkit.layout import UIContent, Window

from vaulterm.features.review.comments import Comment
from vaulterm.features.review.patches import DiffLine, escape_hidden
from vaulterm.ui.input.keymap import Action, moving_actions
from vaulterm.ui.render.code import ColouredPatch
from vaulterm.ui.render.spans import Line, Span, fit, fold_line, selection_bar, wrap
from vaulterm.ui.widgets.text import Scrollable

SIDE_BY_SIDE_COLUMNS = 130
MARGIN_LINES = 2  # kept in view round the cursor
SIGN_STYLES = {"+": ("added", "green"), "-": ("removed", "red"), " ": ("", "")}


class DiffPosition(NamedTuple):
    line: int  # the index of the patch's line that a row begins with
    part: int = 0  # which of the row's lines on the screen


class DiffView(Scrollable):
    """Shows a patch in rows. A row is a line, or a pair side by side, wrapped, and its comments."""

    def __init__(self, on_click: Callable[[], object]) -> None:
        super().__init__()
        self.patch: ColouredPatch | None = None
        self.cursor = DiffPosition(0)
        self.range_start: int | None = None
        self.window = Window(self, ignore_content_width=True, ignore_content_height=True)
        self._on_click = on_click
        self._above = 0  # how many screen lines are above the cursor
        self._width, self._height = 80, 20
        self._comments: Sequence[Comment] = ()
        self._comments_under: dict[int, list[tuple[Comment, str]]] = {}
        self._drawn: list[DiffPosition] = []
        self._last_cursors: dict[str, DiffPosition] = {}  # by the path of each file that was shown
        self._row = lru_cache(512)(self._lay_out_row)

    def show(self, patch: ColouredPatch | None, comments: Sequence[Comment], width: int) -> None:
        """Show a patch. A file keeps its cursor when it returns, and when its version changes."""
        before = self.patch
        if (patch, comments, width) == (before, self._comments, self._width):
            return
        if before and before.file.content == "pending":
            before = None  # a pending file is only a placeholder
        if before:
            self._last_cursors[before.file.path] = self.cursor
        if not (patch and before and patch.file.path == before.file.path):
            self.range_start = None
            self._above = self._height // 2
            self.cursor = self._opening_cursor(patch) if patch else DiffPosition(0)
        elif patch is not before:
            self.cursor = DiffPosition(
                _same_line(before, patch, self.cursor.line), self.cursor.part
            )
            if self.range_start is not None:
                self.range_start = _same_line(before, patch, self.range_start)
        self.patch = patch
        self._comments, self._width = comments, width
        self._row.cache_clear()
        if patch:
            self._place_comments(patch)
            self.go_to(*self.cursor)

    def recolour(self) -> None:
        self._row.cache_clear()

    @property
    def side_by_side(self) -> bool:
        both_sides = self.patch and self.patch.old.texts and self.patch.new.texts
        return bool(both_sides) and self._width >= SIDE_BY_SIDE_COLUMNS

    @property
    def comment(self) -> Comment | None:
        """The comment under the cursor."""
        return self._row(self.cursor.line)[self.cursor.part][1] if self.patch else None

    @property
    def chosen_lines(self) -> list[DiffLine]:
        """The patch's lines in the selected range, or else in the cursor's row."""
        if not (patch := self.patch):
            return []
        rows, (first, last) = self._rows, self._selected_range()
        chosen = set(rows[bisect_left(rows, first) : bisect_right(rows, last)])
        if self.side_by_side:
            chosen |= {patch.partners[index] for index in chosen if index in patch.partners}
        return [patch.lines[index] for index in sorted(chosen)]

    @property
    def line_number(self) -> int:
        """The cursor's line in the new file, or for a removed line the nearest that remains."""
        if not (patch := self.patch):
            return 1
        at = max(self.cursor.line, patch.partners.get(self.cursor.line, 0))
        near = (*patch.lines[at : at + 1000], *reversed(patch.lines[:at]))
        return next((line.new for line in near if line.new), 1)

    def go_to(self, index: int, part: int = 0) -> None:
        if self.patch:
            index = self._row_of(min(index, len(self.patch.lines) - 1))
            self.cursor = DiffPosition(index, min(part, len(self._row(index)) - 1))

    def move(self, by: int) -> None:
        passed = list(islice(self._positions_from(self.cursor, by), abs(by) + 1))
        if passed:
            self.cursor = passed[-1]
            self._above += (len(passed) - 1) * (1 if by > 0 else -1)

    def scroll(self, lines: int) -> None:
        above = self._above
        self.move(lines)
        self._above = above

    def step_hunk(self, by: int) -> bool:
        """Go to the next or the previous hunk. False if there is none."""
        hunks, at = self.patch.hunks if self.patch else [], self.cursor.line
        wanted = bisect_right(hunks, at) if by > 0 else bisect_left(hunks, at) - 1
        if found := 0 <= wanted < len(hunks):
            self.cursor, self._above = DiffPosition(hunks[wanted]), 0
        return found

    def actions(self) -> Sequence[Action]:
        """Home and End jump, since moving there would lay out every line on the way."""
        page = max(1, self._height - 2)
        return [
            Action("home", "", lambda: self.go_to(0), "g"),
            Action("end", "", self._go_to_end, "G"),
            *moving_actions(self.move, self.scroll, page),
        ]

    def is_focusable(self) -> bool:
        return True

    def on_line_click(self, number: int) -> None:
        if self.patch and number < len(self._drawn):
            again = self.cursor == self._drawn[number]
            self.go_to(*self._drawn[number])
            self._above = number
            if again:
                self._on_click()

    def create_content(self, width: int, height: int) -> UIContent:
        self._height, margin = height, min(MARGIN_LINES, (height - 1) // 2)
        below = list(islice(self._positions_from(self.cursor, 1), height))
        wanted = max(min(max(self._above, margin), height - 1 - margin), height - len(below))
        above = list(islice(self._positions_from(self.cursor, -1), 1, wanted + 1))
        self._above, self._drawn = len(above), [*reversed(above), *below][:height]
        first, last = self._selected_range()

        def line_at(number: int) -> Line:
            index, part = position = self._drawn[number]
            line = self._row(index)[part][0]
            if position == self.cursor or (self.range_start is not None and first <= index <= last):
                gutter = line[0]._replace(style="on-blue")
                return [selection_bar(True), gutter, *line[1:]]
            return [selection_bar(False), *line]

        return self.content_of(line_at, len(self._drawn), width, height)

    @property
    def _rows(self) -> Sequence[int]:
        if not self.patch:
            return ()
        return self.patch.paired_rows if self.side_by_side else range(len(self.patch.lines))

    def _opening_cursor(self, patch: ColouredPatch) -> DiffPosition:
        changes = (n for n, line in enumerate(patch.lines[:20]) if line.sign in "+-")
        return self._last_cursors.get(patch.file.path, DiffPosition(next(changes, 0)))

    def _row_of(self, index: int) -> int:
        paired = self.patch and self.side_by_side and self.patch.partners.get(index)
        return min(index, paired or index)

    def _selected_range(self) -> list[int]:
        start = self.cursor.line if self.range_start is None else self._row_of(self.range_start)
        return sorted((start, self.cursor.line))

    def _go_to_end(self) -> None:
        if rows := self._rows:
            self.go_to(rows[-1], sys.maxsize)
            self._above = self._height

    def _positions_from(self, start: DiffPosition, direction: int) -> Iterator[DiffPosition]:
        """The lines of the screen from `start` on, downwards or upwards."""
        rows, step = self._rows, 1 if direction > 0 else -1
        at = bisect_left(rows, start.line)
        while 0 <= at < len(rows):
            parts = range(len(self._row(rows[at])))
            if rows[at] == start.line:
                parts = parts[start.part :] if step > 0 else parts[: start.part + 1]
            yield from (DiffPosition(rows[at], part) for part in parts[::step])
            at += step

    def _place_comments(self, patch: ColouredPatch) -> None:
        """Put each comment under its last line, or at the top if the diff lacks its code."""
        self._comments_under = {}
        for comment in self._comments:
            indexes, texts = patch.old if comment.removed else patch.new
            now = comment.relocate(texts)
            index = indexes.get(now.last, indexes.get(now.first)) if now else None
            numbers = (now or comment).place.rpartition(":")[2]
            label = "" if comment.first == comment.last else f"Lines {numbers}: "
            label = f"Line {numbers}, not in this diff: " if index is None else label
            self._comments_under.setdefault(self._row_of(index or 0), []).append((comment, label))

    def _lay_out_row(self, index: int) -> list[tuple[Line, Comment | None]]:
        """A row's screen lines, each with its comment. The first span of each is the gutter."""
        assert self.patch
        line, width = self.patch.lines[index], self._width - 1
        margin = Span(" " * (self.patch.digits + 1))
        room = width - len(margin.text)
        if line.sign == "@":
            heading = f" {escape_hidden(line.text[:200])} " if line.text else ""
            rule = Span("┄" * max(0, room - len(heading) - 2), "line")
            lines = [[margin, Span("┄┄", "line"), Span(heading, "dim"), rule]]
        elif line.sign == "\\":
            lines = [[margin, *part] for part in wrap(line.text, room, "yellow")]
        elif self.side_by_side:
            old = index if line.old else None
            new = index if line.new else self.patch.partners.get(index)
            half = (width - 1) // 2
            halves = self._code_lines(old, "old", half), self._code_lines(new, "new", half)
            sides = zip_longest(*halves)
            blank = [margin, Span(" " * (half - len(margin.text)))]
            lines = [[*(left or blank), Span("│", "line"), *(right or [])] for left, right in sides]
        else:
            lines = self._code_lines(index, "new" if line.new else "old", width)
        row: list[tuple[Line, Comment | None]] = [(each, None) for each in lines]
        for comment, label in self._comments_under.get(index, ()):
            for part in wrap(label + comment.text, room - 3):
                row.append(([margin, *fit([Span("┃ ", "pink"), *part], room, "selected")], comment))
        return row

    def _code_lines(self, index: int | None, side: str, width: int) -> list[Line]:
        if index is None or not self.patch:
            return []
        line, digits = self.patch.lines[index], self.patch.digits
        ground, tint = SIGN_STYLES[line.sign]
        room = width - digits - 3
        parts = fold_line(self.patch.spans(index, ground, f"{ground}-word"), room)
        number = line.old if side == "old" else line.new
        return [
            [
                Span(f"{'' if is_wrapped else number:>{digits}} ", f"{ground} dim"),
                Span("↪ " if is_wrapped else f"{line.sign} ", f"{ground} {tint or 'line'}"),
                *fit(part, room, ground),
            ]
            for is_wrapped, part in enumerate(parts)
        ]


def _same_line(before: ColouredPatch, after: ColouredPatch, index: int) -> int:
    """Where a line of one version of a patch is in the next, or else the nearest by number."""
    for distance, line in enumerate(before.lines[index : index + 5]):
        if place := Comment.from_lines("", [line]):
            if line.old and after.old.texts.get(line.old) == line.text:
                return max(0, after.old.indexes[line.old] - distance)  # the base has not moved
            indexes, texts = after.old if place.removed else after.new
            now = place.relocate(texts) or place
            nearest = min(indexes, key=lambda number: abs(number - now.first), default=0)
            return max(0, indexes.get(nearest, 0) - distance)
    return index
