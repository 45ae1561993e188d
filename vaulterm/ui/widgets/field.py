"""A text field, with Tab completion."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, Container, Dimension, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor

from vaulterm.base.text import clean_lines
from vaulterm.ui.render.spans import Callback
from vaulterm.ui.render.strings import printable
from vaulterm.ui.widgets.keys import is_whole_key
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.errors import EXPECTED

MAX_TEXT_LENGTH = 16384
MAX_LINES = 5
MAX_COMPLETIONS = 1000


class FieldCompleter(Completer):
    """Offers what a `CompleteText` function finds. `idle` is set while none is running."""

    def __init__(self, complete: CompleteText, on_no_completion: Callback) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        self._complete = complete
        self._on_no_completion = on_no_completion

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        raise NotImplementedError("A buffer only asks asynchronously.")

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed = document.text_before_cursor
        try:
            try:
                found = (await self._complete(typed))[:MAX_COMPLETIONS]
            except (*EXPECTED, OSError):
                found = []  # the same error is raised, and shown, when the text is used
            if typed in found or not found:
                self._on_no_completion()
                return
            for text in found:
                name = text[text.rfind("/", 0, -1) + 1 :]
                yield Completion(text, -len(typed), display=printable(name))
        finally:
            self.idle.set()


class Field:
    """An editable text. On Tab, `complete` is given the text before the cursor.

    Tab fills in as much as is certain, and then steps through a menu of the rest. Where there is
    nothing to complete, it calls `on_tab`.
    """

    def __init__(
        self,
        text: str = "",
        *,
        placeholder: str = "",
        prompt: str = "",
        secret: bool = False,
        multiline: bool = False,
        complete: CompleteText | None = None,
        on_change: Callback | None = None,
    ) -> None:
        self.placeholder = placeholder
        self.multiline = multiline
        self.on_tab: Callback | None = None
        self._on_change = on_change
        self._edited = False
        self._completer = FieldCompleter(complete, self._pass_on_tab) if complete else None
        self.buffer = Buffer(
            document=Document(text),
            multiline=multiline,
            completer=self._completer,
            on_text_changed=lambda _: self._on_edit(),
            on_completions_changed=lambda _: get_app().invalidate(),
        )
        hint = AfterInput(lambda: printable(self.placeholder), style="placeholder")
        hint_if_empty = ConditionalProcessor(hint, Condition(lambda: not self.text))
        mask = ConditionalProcessor(PasswordProcessor("•"), secret)
        control = BufferControl(
            self.buffer, [mask, hint_if_empty], focus_on_click=True, key_bindings=self._bindings()
        )
        self.window = Window(control, height=self._height, style="field")
        if prompt:
            self.window.get_line_prefix = lambda line, wraps: [("key", prompt)]

    def __pt_container__(self) -> Container:
        return self.window

    @property
    def text(self) -> str:
        return self.buffer.text

    @text.setter
    def text(self, text: str) -> None:
        self.buffer.document = Document(text)

    @property
    def shown_lines(self) -> int:
        return min(MAX_LINES, self.buffer.document.line_count)

    def insert(self, text: str) -> None:
        lines = text[: max(0, MAX_TEXT_LENGTH - len(self.text))].splitlines(keepends=self.multiline)
        joined = "".join(lines) if self.multiline else " ".join(lines)
        joined = joined.replace("\r\n", "\n").replace("\r", "\n")
        self.buffer.insert_text("\t".join(map(clean_lines, joined.split("\t"))))

    @property
    def can_complete(self) -> bool:
        """Whether Tab completes. In a form's unedited field it moves to the next one instead."""
        return bool(self._completer and (not self.on_tab or (self._edited and self.text)))

    def complete(self) -> None:
        if self._completer and self._completer.idle.is_set():
            self._completer.idle.clear()
            self.buffer.start_completion(insert_common_part=True)

    def _height(self) -> Dimension:
        return Dimension(min=1, preferred=self.shown_lines, max=self.shown_lines)

    def _on_edit(self) -> None:
        self._edited = True
        if self._on_change:
            self._on_change()

    def _pass_on_tab(self) -> None:
        self._edited = False
        if self.on_tab:
            self.on_tab()

    def _bindings(self) -> KeyBindings:
        buffer, bindings = self.buffer, KeyBindings()

        def bind(keys: Iterable[str], when: Callback, run: Callable[[], None]) -> None:
            applies = Condition(lambda: bool(when()))
            for key in keys:
                bindings.add(key, filter=applies, eager=is_whole_key)(lambda event: run())

        def has_menu() -> object:
            return buffer.complete_state and buffer.complete_state.completions

        def has_choice() -> object:
            return buffer.complete_state and buffer.complete_state.current_completion

        def close_menu() -> None:
            buffer.complete_state = None

        bind(["tab"], lambda: self.can_complete, self.complete)
        bind(["tab", "down"], has_menu, buffer.complete_next)
        bind(["s-tab", "up"], has_menu, buffer.complete_previous)
        bind(["enter"], has_choice, close_menu)
        bind(["escape"], has_menu, buffer.cancel_completion)
        bind(["c-j"], lambda: self.multiline, lambda: self.insert("\n"))
        bind(["up"], lambda: not buffer.document.on_first_line, buffer.cursor_up)
        bind(["down"], lambda: not buffer.document.on_last_line, buffer.cursor_down)
        bindings.add(Keys.BracketedPaste)(lambda event: self.insert(event.data))
        return bindings
