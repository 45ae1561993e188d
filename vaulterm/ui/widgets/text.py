"""Styled, clickable lines as prompt_toolkit controls."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from prompt_toolkit.application import get_app
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import AnyContainer, DynamicContainer, UIContent, UIControl, Window
from prompt_toolkit.mouse_events import MouseEvent, MouseEventType

from vaulterm.base.text import counted
from vaulterm.ui.input.keymap import Action, moving_actions
from vaulterm.ui.render.spans import Line, Span, fit, justify, width_of, wrap

LineSource: TypeAlias = Callable[[int], Sequence[Line]]  # given the width
TALL_ROWS = 14
WHEEL_LINES = {MouseEventType.SCROLL_UP: -3, MouseEventType.SCROLL_DOWN: 3}


def is_tall() -> bool:
    """Whether the window has rows to spare for blank lines. Call it only while drawing."""
    return get_app().output.get_size().rows >= TALL_ROWS


class LineControl(UIControl):
    """Shows `Line`s, and runs the `click` of the span that is clicked. Goes in any container."""

    window: Window

    def __init__(self) -> None:
        self._drawn_lines: dict[int, Line] = {}

    def __pt_container__(self) -> Window:
        return self.window

    def content_of(
        self, line_at: Callable[[int], Line], count: int, width: int, height: int
    ) -> UIContent:
        """Content of `count` lines. `line_at` is called only for those that come into view."""
        shown = self._drawn_lines = {}

        def fragments(number: int) -> StyleAndTextTuples:
            if number not in shown:
                line = fit(line_at(number) if number < count else [], width)
                # prompt_toolkit works cell by cell. One blank cell takes the clicks for the rest.
                if line and not (line[-1].style or line[-1].text.strip()):
                    line[-1] = line[-1]._replace(text=" ")
                shown[number] = line
            return [(span.style, span.text) for span in shown[number]]

        # Filled to the height, or a click below the last line would count as one on it.
        return UIContent(fragments, max(count, height), show_cursor=False)

    def mouse_handler(self, mouse_event: MouseEvent) -> None:
        if mouse_event.event_type != MouseEventType.MOUSE_DOWN:
            return
        column, number = mouse_event.position
        for span in self._drawn_lines.get(number, ()):
            column -= len(span.text)
            if column < 0:
                (span.click or partial(self.on_line_click, number))()
                break

    def on_line_click(self, number: int) -> None:
        """Called for a click that no span takes."""


class TextControl(LineControl):
    """Lines that are made afresh for each frame, and take no room while there are none."""

    def __init__(self, lines: LineSource, *, focusable: bool = False) -> None:
        super().__init__()
        self._make_lines = lines
        self._focusable = focusable
        self._lines: Sequence[Line] = ()
        self._lines_key: tuple[int, int] | None = None
        self.window = Window(self, dont_extend_height=True, ignore_content_width=True)

    def lines(self, width: int) -> Sequence[Line]:
        if (key := (get_app().render_counter, width)) != self._lines_key:
            self._lines, self._lines_key = self._make_lines(width), key
        return self._lines

    def is_focusable(self) -> bool:
        return self._focusable

    def preferred_height(self, width: int, max_available_height: int, *_: object) -> int:
        return len(self.lines(width))

    def create_content(self, width: int, height: int) -> UIContent:
        lines = self.lines(width)
        return self.content_of(lines.__getitem__, len(lines), width, height)


def paragraph(text: str | Callable[[], object], style: str = "") -> TextControl:
    """Wrapped text. A function is called at each frame, and may return None or an exception."""
    return TextControl(
        lambda width: wrap(str((text() if callable(text) else text) or ""), width, style)
    )


def gap() -> TextControl:
    """A blank line, left out in a short window."""
    return TextControl(lambda width: [[]] if is_tall() else [])


def optional(part: Callable[[], AnyContainer | None]) -> DynamicContainer:
    """Shows what `part` gives at each frame, and takes no room while that is None."""
    nothing = Window(height=0)
    return DynamicContainer(lambda: part() or nothing)


def button_row(
    buttons: Callable[[], Line], left: Callable[[], Line] = list, *, focusable: bool = False
) -> TextControl:
    """A dialog's buttons, at the right and wrapped if need be. `left` goes at the left."""

    def lines(width: int) -> list[Line]:
        rows: list[Line] = [[]]
        for button in buttons():
            if rows[-1] and width_of([*rows[-1], button]) + 2 > width:
                rows.append([])
            rows[-1] += [Span("  "), button] if rows[-1] else [button]
        if width_of([*left(), *rows[0]]) >= width and left():
            return [left(), *(justify([], row, width) for row in rows)]
        return [justify([] if n else left(), row, width) for n, row in enumerate(rows)]

    return TextControl(lines, focusable=focusable)


class Scrollable(LineControl):
    """A control that the wheel scrolls. As a view's `scroller`, its keys work at any focus."""

    def scroll(self, lines: int) -> None:
        raise NotImplementedError

    def actions(self) -> Sequence[Action]:
        raise NotImplementedError

    def mouse_handler(self, mouse_event: MouseEvent) -> None:
        if lines := WHEEL_LINES.get(mouse_event.event_type):
            self.scroll(lines)
        super().mouse_handler(mouse_event)


class ScrollingText(TextControl, Scrollable):
    """Text that scrolls when it is too long, and then says how much is out of view."""

    def __init__(self, lines: LineSource) -> None:
        super().__init__(lines)
        self.top = 0
        self._page = 1

    def scroll(self, lines: int) -> None:
        self.top = max(0, min(self.top + lines, len(self._lines) - self._page))

    def actions(self) -> Sequence[Action]:
        onward = Action("space", "", partial(self.scroll, self._page))
        return [*moving_actions(self.scroll, self.scroll, self._page), onward]

    def create_content(self, width: int, height: int) -> UIContent:
        lines = self.lines(width)
        self._page = max(1, height if len(lines) <= height else height - 1)
        self.top = max(0, min(self.top, len(lines) - self._page))
        shown = [*lines[self.top : self.top + self._page]]
        if len(lines) > height > 1:
            shown.append(self._overflow_line(len(lines) - self.top - len(shown)))
        return self.content_of(shown.__getitem__, len(shown), width, height)

    def _overflow_line(self, below: int) -> Line:
        down = Span(f"↓ {counted(below, 'more line')}  ", "dim", partial(self.scroll, self._page))
        up = Span(f"↑ {self.top} above", "dim", partial(self.scroll, -self._page))
        return [span for span, count in ((down, below), (up, self.top)) if count]
