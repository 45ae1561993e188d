"""The Inbox's excerpt of a pane: its rows, wrapped and in their own colours."""

from collections.abc import Sequence
from functools import partial

from prompt_toolkit.layout import UIContent, Window

from vaulterm.base.text import counted
from vaulterm.base.width import text_width
from vaulterm.smart.agents.screen import has_text
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import clip, plain
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.spans import (
    Line,
    Span,
    fit,
    fold_line,
    join_spans,
    justify,
    spans_of,
    width_of,
)
from vaulterm.ui.render.strings import printable
from vaulterm.ui.widgets.text import Scrollable

END_LINES = 3
WRAP_MARK = Span("↪", "dim")


class ExcerptView(Scrollable):
    """Shows rows from where a question's subject starts, and counts the lines out of view."""

    def __init__(self) -> None:
        super().__init__()
        self.height = 0
        self.keeps_end = False  # pins the last lines, which often sum up a command's question
        self._source: object = None
        self._lines: list[Line] = []
        self._start: int | None = None  # the subject's first line, as an index of `_lines`
        self._scrolled = 0  # lines, relative to where it opens
        self.window = Window(self, height=lambda: self.height, ignore_content_width=True)

    @property
    def wanted_height(self) -> int:
        """The rows needed for the whole subject, and for the count of the lines before it."""
        return len(self._lines) - self._start + 1 if self._start else len(self._lines)

    @property
    def fits(self) -> bool:
        """Whether there is nothing to scroll to."""
        return len(self._lines) <= self.height

    def fill(self, rows: Sequence[Row], start: int | None, width: int, *, tight: bool) -> None:
        """Set the rows. With no `start`, open at the end. `tight` omits blank and ruled lines."""
        if (rows, start, width, tight) != self._source:
            self._source = rows, start, width, tight
            wrapped = [
                _wrap_row(row, max(2, width - 1)) if not tight or has_text(plain(row)) else []
                for row in rows
            ]
            self._lines = [line for lines in wrapped for line in lines]
            self._start = None if start is None else sum(map(len, wrapped[:start]))

    def rewind(self) -> None:
        self._scrolled = 0

    def scroll(self, lines: int) -> None:
        self._scrolled += lines
        self._scrolled = self._top_line() - self._initial_top()

    def actions(self) -> Sequence[Action]:
        page, everything = self._page_height(), len(self._lines)
        steps = {"k": -1, "j": 1, "shift+up": -1, "shift+down": 1, "b": -page, "space": page}
        steps |= {"page_up": -page, "page_down": page, "end": everything}
        return [*step_actions(steps, self.scroll), Action("home", "", self.rewind)]

    def create_content(self, width: int, height: int) -> UIContent:
        top, page, end = self._top_line(), self._page_height(), self._end_lines()
        below = len(self._lines) - top - page - end
        lines = [*self._lines[top : top + page], *[[]] * page][:page]
        shown = [fit(line, width, "terminal") for line in lines]
        last = [fit(line, width, "terminal") for line in self._lines[len(self._lines) - end :]]
        count = self._overflow_line(top, below, width)
        if self.height == 1 and below > 0:
            more = Span(f" ↓ {below} more ", "yellow", partial(self.scroll, 1))
            shown = [justify(fit(lines[0], width - len(more.text), "terminal"), [more], width)]
        shown += [count, *last] if below > 0 else [*last, count]
        return self.content_of(shown.__getitem__, min(len(shown), height), width, height)

    def _end_lines(self) -> int:
        kept = self.keeps_end and self.wanted_height > self.height
        return max(0, min(END_LINES, (self.height - 1) // 3)) if kept else 0

    def _page_height(self) -> int:
        whole = self.fits and not self._start
        return max(1, self.height if whole else self.height - 1 - self._end_lines())

    def _initial_top(self) -> int:
        last_page = max(0, len(self._lines) - self._page_height())
        return last_page if self._start is None else self._start

    def _top_line(self) -> int:
        last_page = len(self._lines) - self._page_height() - self._end_lines()
        lowest = max(self._initial_top(), last_page)
        return max(0, min(self._initial_top() + self._scrolled, lowest))

    def _overflow_line(self, above: int, below: int, width: int) -> Line:
        page = self._page_height()
        earlier = self._start is None or above <= self._start
        passed = above if earlier else above - (self._start or 0)
        down = f"↓ {counted(below, 'more line')}" if below > 0 else ""
        up = f"↑ {passed} {'earlier' if earlier else 'above'}" if passed > 0 else ""
        for keys in ((" (Space)", " (b)"), (" (Space)", ""), ("", "")):
            more = Span(down and down + keys[0], "yellow", partial(self.scroll, page))
            back = Span(up and up + keys[1], "dim", partial(self.scroll, -page))
            line = join_spans([more, back])
            if width_of(line) < width:
                break
        return [Span(" "), *line]


def _wrap_row(row: Row, width: int) -> list[Line]:
    """Wrap a row, marking each continuation. A ruled line is cut instead."""
    text = plain(row).rstrip()
    if width_of([Span(text)]) <= width or not has_text(text):
        return [[Span(" "), *spans_of(clip(row, 0, width))]]
    # An emoji sequence is drawn as its separate parts, so it is measured that way too.
    spans = spans_of(clip(row, 0, text_width(text)))
    first, *rest = fold_line([Span(printable(span.text), span.style) for span in spans], width)
    return [[Span(" "), *first], *([WRAP_MARK, *line] for line in rest)]
