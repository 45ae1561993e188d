"""Dialogs that ask one thing and give the answer."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import monotonic
from typing import Generic, TypeVar

from prompt_toolkit.layout import AnyContainer, HSplit

from vaulterm.terminal.input.events import Key
from vaulterm.transport.ssh.prompts import SecretAnswer
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.spans import Line, Span, button, wrap
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import ScrollingText, TextControl, button_row, gap, paragraph
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.windows.window import PathField

T = TypeVar("T")
STEPS = {"left": -1, "right": 1, "shift+tab": -1, "tab": 1}
NO_LONGER_ASKED = "This is no longer being asked, so your answer is sent nowhere. Esc closes it."


class QuestionDialog(View, Generic[T]):
    """A dialog that a coroutine can wait for."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.closed = asyncio.Event()
        self.buttons_work_at = 0.0  # a ButtonDialog takes no answer before this time
        self._answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    async def ask(self, open_view: Callable[[View], None]) -> T | None:
        """Open the dialog and return its answer, which is None if it is closed without one.

        If the caller is cancelled, the dialog stays until the user closes it. Otherwise an answer
        typed without looking, such as a password, would go to the pane behind it.
        """
        open_view(self)
        try:
            return await self._answer
        except asyncio.CancelledError:
            self.body = HSplit([gap(), paragraph(NO_LONGER_ASKED, "yellow"), self.body])
            self.redraw()
            raise

    def answer(self, value: T | None) -> None:
        if not self._answer.done():
            self._answer.set_result(value)
        self.close()

    def on_close(self) -> None:
        self.answer(None)
        self.closed.set()


class ButtonDialog(QuestionDialog[str]):
    """Some text, and a button for each answer. Gives the answer's key.

    Enter does nothing until Tab or an arrow has picked a button. The first pick is the last
    button, which declines, so that keys meant for a shell agree to nothing.
    """

    def __init__(
        self, title: str, text: str, answers: Mapping[str, str], *, spelled_out: bool = False
    ) -> None:
        super().__init__(title)
        self._answers = answers
        self._picked: str | None = None
        if spelled_out:
            self.word_endings = {"y": "es", "n": "o"}
        self.scroller = reader = ScrollingText(partial(wrap, text))
        self.body = HSplit([gap(), reader, gap(), button_row(self._buttons)])

    def actions(self) -> Sequence[Action]:
        answers = self._answers.items()
        keys = [Action(key, text, partial(self.answer, key), key.upper()) for key, text in answers]
        if self._picked:
            keys.append(Action("enter", "", partial(self.answer, self._picked)))
        return [*keys, *step_actions(STEPS, self._step)]

    def answer(self, value: str | None) -> None:
        if value is None or monotonic() >= self.buttons_work_at:
            super().answer(value)

    def _step(self, by: int) -> None:
        keys = list(self._answers)
        self._picked = keys[(keys.index(self._picked) + by) % len(keys) if self._picked else -1]

    def _buttons(self) -> Line:
        styles = {next(iter(self._answers)): "button key", self._picked: "on-blue"}
        return [
            button(f"{text} ({key})", partial(self.answer, key), styles.get(key, "button"))
            for key, text in self._answers.items()
        ]


class TextDialog(QuestionDialog[SecretAnswer]):
    """Asks for one line of text, or for a secret."""

    def __init__(
        self,
        title: str,
        label: str,
        initial: str = "",
        *,
        secret: bool = False,
        can_remember: bool = False,
        complete: CompleteText | None = None,
    ) -> None:
        super().__init__(title)
        self._field = Field(initial, secret=secret, complete=complete)
        self._can_remember = can_remember
        self._remember = False
        self.scroller = reader = ScrollingText(partial(wrap, label))
        buttons = [button("OK", self._submit, "on-blue"), button("Cancel", lambda: self.close())]
        last_row = button_row(buttons.copy, self._remember_checkbox)
        self.body = HSplit([gap(), reader, self._field, gap(), last_row])

    def actions(self) -> Sequence[Action]:
        actions = [Action("enter", "OK", self._submit)]
        if self._can_remember:
            actions.append(Action("tab", "Remember", self._toggle_remember))
        elif self._field.can_complete:
            actions.append(Action("tab", "Complete", self._field.complete))
        return actions

    def on_close(self) -> None:
        super().on_close()
        self._field.buffer.reset()  # prompt_toolkit's caches outlive the dialog

    def _remember_checkbox(self) -> Line:
        box = f"[{'x' if self._remember else ' '}] Remember in the keyring"
        return [Span(box, click=self._toggle_remember)] if self._can_remember else []

    def _toggle_remember(self) -> None:
        self._remember = not self._remember

    def _submit(self) -> None:
        self.answer(SecretAnswer(self._field.text, self._remember))


class KeyDialog(QuestionDialog[str]):
    """Asks for a key press, and answers with its chord."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.capture = self._on_key
        advice = paragraph("Press the new key. Escape keeps the old one.")
        self.body = HSplit([gap(), advice, gap()])

    def _on_key(self, key: Key) -> None:
        self.answer(None if key.chord in ("escape", "ctrl+c", "unknown") else key.chord)


class PathsDialog(QuestionDialog[list[str]]):
    """Asks for paths, which Tab completes. The title is also the label of its button."""

    width = 76

    def __init__(self, title: str, note: str, fields: Sequence[PathField]) -> None:
        super().__init__(title)
        self._fields = [Field(each.initial, complete=each.complete) for each in fields]
        parts: list[AnyContainer] = [gap()]
        for field, (label, _, _) in zip(self._fields, fields, strict=True):
            parts += [TextControl(partial(self._label, label, field)), field, gap()]
        buttons = [button(title, self._submit, "on-blue"), button("Cancel", lambda: self.close())]
        parts += [paragraph(note and f"{note}\n\n", "dim"), button_row(buttons.copy)]
        self.body = HSplit(parts)

    def actions(self) -> Sequence[Action]:
        actions = [Action("enter", self.title, self._submit)]
        actions.append(Action("tab", "Complete", self._focused_field.complete))
        if len(self._fields) > 1:
            actions.append(Action("down", "Other path", self._switch_field, "up shift+tab"))
        return actions

    @property
    def _focused_field(self) -> Field:
        return next(filter(self.has_focus, self._fields), self._fields[0])

    def _label(self, label: str, field: Field, _width: int) -> list[Line]:
        style = "key" if self.has_focus(field) else "dim"
        return [[Span(label, style, partial(self.focus, field))]]

    def _switch_field(self) -> None:
        self.focus(self._fields[self._fields.index(self._focused_field) - 1])

    def _submit(self) -> None:
        if empty := [field for field in self._fields if not field.text.strip()]:
            self.focus(empty[0])
        else:
            self.answer([field.text for field in self._fields])
