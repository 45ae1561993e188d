"""The base class of pages and dialogs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from prompt_toolkit.application import get_app
from prompt_toolkit.data_structures import Size
from prompt_toolkit.layout import AnyContainer, DynamicContainer, HSplit, VSplit, Window, to_window
from prompt_toolkit.layout.layout import Layout, walk

from vaulterm.terminal.input.events import Key
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Line, Span, draw_box
from vaulterm.ui.widgets.keys import ActionBindings
from vaulterm.ui.widgets.text import Scrollable, TextControl


class View:
    """A page or a dialog. A subclass sets `body` to any prompt_toolkit container.

    The first thing in the body that can take the focus has it. Escape closes the view.
    """

    title = ""
    place: Literal["page", "centre", "top"] | tuple[int, int] = "centre"
    width = 64  # the maximum, in columns
    height: int | None = None  # the maximum, in rows
    transient = False  # closed by a click elsewhere, or by the key of any command
    hides_notices = False  # for a page that shows waiting questions itself
    word_endings: Mapping[str, str] = {}  # letters to swallow after a key: "es" after "y"
    refresh_seconds: float | None = None  # redraw this often, for changes that send no signal

    def __init__(self) -> None:
        self.body: AnyContainer = Window()
        self.scroller: Scrollable | None = None  # gets the arrow keys and the wheel
        self.capture: Callable[[Key], object] | None = None  # gets every key, the prefix too
        self.text_box: object = None  # a page's open box for a reply or a comment
        self.room = Size(rows=20, columns=60)  # for the body, as of the latest frame
        self.close: Callable[[], None] = lambda: None
        self.redraw: Callable[[], None] = lambda: None
        self._action_bindings = ActionBindings()
        self._focus_anchor = Window(height=0)  # holds the focus when nothing else can

    def actions(self) -> Sequence[Action]:
        """The keys that the view takes now. Called before each key, and for the hint line."""
        return ()

    def refresh(self) -> None:
        """Update from the model. Called on opening, and before each frame."""

    def on_open(self) -> None:
        """Called after the first `refresh`."""

    def on_close(self) -> None:
        """Called once the view has left the window, however it was closed."""

    def scroll(self, lines: int) -> None:
        """Called for the wheel, unless it is over a part that scrolls."""
        if self.scroller:
            self.scroller.scroll(lines)

    def focus(self, part: AnyContainer) -> None:
        if not self.has_focus(part):
            self.layout.current_window = to_window(part)

    def has_focus(self, part: AnyContainer) -> bool:
        return self.layout.current_window is to_window(part)

    def bind_keys(self) -> None:
        scrolling = self.scroller.actions() if self.scroller else ()
        closing = Action("escape", "", self.close, "ctrl+c")
        if field := self.layout.current_buffer:
            # A focused field needs the keys that type, and those that move within its text.
            needed = ("space", "home", "end") if field.text else ("space",)
            scrolling = [key for key in scrolling if len(key.chord) > 1 and key.chord not in needed]
        self._action_bindings.offer([*self.actions(), *scrolling, closing])

    def ensure_focus(self) -> None:
        """Move the focus to the first focusable part, unless a visible part has it."""
        visible = walk(self.layout.container, skip_hidden=True)
        windows = [each for each in visible if isinstance(each, Window)]
        if self.has_focus(self._focus_anchor) or self.layout.current_window not in windows:
            focusable = (each for each in windows if each.content.is_focusable())
            self.focus(next(focusable, self._focus_anchor))

    @cached_property
    def layout(self) -> Layout:
        """The body, its key bindings and a dialog's border. Cached, since it holds the focus."""
        body = DynamicContainer(lambda: self.body)
        parts: list[AnyContainer] = [body]
        if self.place != "page":
            left, right = (Window(width=1, char="│", style=self._border_style) for _ in range(2))
            inside = HSplit([body], width=lambda: self.room.columns)
            parts = [
                TextControl(lambda width: self._border_lines(width)[:1]),
                VSplit([left, Window(width=1), inside, Window(width=1), right]),
                TextControl(lambda width: self._border_lines(width)[1:]),
            ]
        return Layout(HSplit([self._focus_anchor, *parts], key_bindings=self._action_bindings))

    def _border_style(self) -> str:
        return "blue" if get_app().layout is self.layout else "line"

    def _border_lines(self, width: int) -> list[Line]:
        title = [Span(self.title, "strong")] if self.title else []
        return draw_box(title, [], width, self._border_style())
