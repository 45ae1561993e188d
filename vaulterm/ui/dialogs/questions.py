"""Dialogs that ask one thing and give the answer."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from prompt_toolkit.layout import HSplit

from vaulterm.terminal.input.events import Key
from vaulterm.transport.ssh.prompts import SecretAnswer
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, button, wrap
from vaulterm.ui.overlays import Overlays
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import Reader, button_row, gap, paragraph
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.completion import Complete

T = TypeVar("T")
STEPS = {"left": -1, "right": 1, "shift+tab": -1, "tab": 1}


class Question(View, Generic[T]):
    """A dialog that a coroutine can wait for."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self._answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    async def ask(self, overlays: Overlays) -> T | None:
        """None when it is closed without an answer."""
        overlays.open(self)
        try:
            return await self._answer
        finally:
            self.close()

    def answer(self, value: T | None) -> None:
        if not self._answer.done():
            self._answer.set_result(value)
        self.close()

    def on_close(self) -> None:
        self.answer(None)


class Decide(Question[str]):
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
        self.scroller = reader = Reader(partial(wrap, text))
        self.body = HSplit([gap(), reader, gap(), button_row(self._buttons)])

    def actions(self) -> Sequence[Action]:
        keys = [Action(key, text, partial(self.answer, key)) for key, text in self._answers.items()]
        keys += [Action(each.chord.upper(), "", each.run) for each in keys]
        if self._picked:
            keys.append(Action("enter", "", partial(self.answer, self._picked)))
        return [*keys, *(Action(key, "", partial(self._step, by)) for key, by in STEPS.items())]

    def _step(self, by: int) -> None:
        keys = list(self._answers)
        self._picked = keys[(keys.index(self._picked) + by) % len(keys) if self._picked else -1]

    def _buttons(self) -> Line:
        styles = {next(iter(self._answers)): "button key", self._picked: "on-blue"}
        return [
            button(f"{text} ({key})", partial(self.answer, key), styles.get(key, "button"))
            for key, text in self._answers.items()
        ]


class AskText(Question[SecretAnswer]):
    """One line to type."""

    def __init__(
        self,
        title: str,
        label: str,
        initial: str = "",
        *,
        secret: bool = False,
        can_remember: bool = False,
        complete: Complete | None = None,
    ) -> None:
        super().__init__(title)
        self._field = Field(initial, secret=secret, complete=complete)
        self._can_remember = can_remember
        self._remember = False
        self.scroller = reader = Reader(partial(wrap, label))
        buttons = [button("OK", self._submit, "on-blue"), button("Cancel", lambda: self.close())]
        self.body = HSplit([gap(), reader, self._field, gap(), button_row(buttons.copy, self._box)])

    def actions(self) -> Sequence[Action]:
        actions = [Action("enter", "OK", self._submit)]
        if self._can_remember:
            actions.append(Action("tab", "Remember", self._toggle))
        elif self._field.can_complete:
            actions.append(Action("tab", "Complete", self._field.complete))
        return actions

    def on_close(self) -> None:
        super().on_close()
        self._field.buffer.reset()  # prompt_toolkit's caches outlive the dialog

    def _box(self) -> Line:
        box = f"[{'x' if self._remember else ' '}] Remember in the keyring"
        return [Span(box, click=self._toggle)] if self._can_remember else []

    def _toggle(self) -> None:
        self._remember = not self._remember

    def _submit(self) -> None:
        self.answer(SecretAnswer(self._field.text, self._remember))


class AskKey(Question[str]):
    """Gives the chord of the next key."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.capture = self._pressed
        self.body = HSplit(
            [gap(), paragraph("Press the new key. Escape keeps the old one."), gap()]
        )

    def _pressed(self, key: Key) -> None:
        self.answer(None if key.chord in ("escape", "ctrl+c", "unknown") else key.chord)
