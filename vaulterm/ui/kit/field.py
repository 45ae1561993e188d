"""A text field: prompt_toolkit's buffer, and the window that scrolls it."""

from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.layout import BufferControl, Window
from prompt_toolkit.layout.processors import (
    AfterInput,
    ConditionalProcessor,
    PasswordProcessor,
    Processor,
)

LONGEST_TEXT = 16384
MOST_LINES = 5


class Field:
    def __init__(
        self,
        text: str = "",
        *,
        placeholder: str = "",
        secret: bool = False,
        multiline: bool = False,
        on_change: Callable[[], object] | None = None,
    ) -> None:
        self.placeholder = placeholder
        self.multiline = multiline
        self.buffer = Buffer(
            document=Document(text),
            multiline=multiline,
            on_text_changed=(lambda _: _call(on_change)),
        )
        hint = AfterInput(lambda: self.placeholder, style="class:dim")
        processors: list[Processor] = [PasswordProcessor("•")] if secret else []
        processors.append(ConditionalProcessor(hint, Condition(lambda: not self.text)))
        self.window = Window(BufferControl(self.buffer, processors), style="class:field")

    @property
    def text(self) -> str:
        return self.buffer.text

    @property
    def height(self) -> int:
        return min(MOST_LINES, self.buffer.document.line_count)

    def insert(self, text: str) -> None:
        lines = text[: max(0, LONGEST_TEXT - len(self.text))].splitlines(keepends=self.multiline)
        joined = "".join(lines) if self.multiline else " ".join(lines)
        self.buffer.insert_text(joined.replace("\r\n", "\n").replace("\r", "\n"))


def _call(callback: Callable[[], object] | None) -> None:
    if callback:
        callback()
