"""Dialogs that ask one thing and give the answer."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from vaulterm.terminal.input.events import Key
from vaulterm.transport.ssh.prompts import SecretAnswer
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.text import Line, Span, button, spread, wrap
from vaulterm.ui.kit.view import Action, View
from vaulterm.ui.overlays import Overlays

T = TypeVar("T")


class Question(View, Generic[T]):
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


def with_controls(text: list[Line], controls: list[Line], height: int) -> list[Line]:
    """In a short window the blank lines go first, and then the text. The controls stay."""
    if len(text) + len(controls) > height:
        text, controls = [line for line in text if line], [line for line in controls if line]
    return text[: max(0, height - len(controls))] + controls


class Confirm(Question[str]):
    """`answers` has a label for each key, the usual answer first."""

    def __init__(
        self, title: str, text: str, answers: Mapping[str, str], *, spelled_out: bool = False
    ) -> None:
        super().__init__(title)
        self._text = text
        self._answers = answers
        if spelled_out:
            self.word_endings = {"y": "es", "n": "o"}

    def actions(self) -> Sequence[Action]:
        own = [
            Action(key, label, partial(self.answer, key)) for key, label in self._answers.items()
        ]
        return [*own, *(Action(each.chord.upper(), "", each.run) for each in own)]

    def lines(self, width: int, height: int) -> list[Line]:
        usual, *others = self.actions()[: len(self._answers)]
        buttons = [button(f"{usual.label} ({usual.chord})", usual.run, "on-blue")]
        for each in others:
            buttons += [Span("  "), button(f"{each.label} ({each.chord})", each.run)]
        return with_controls(
            [[], *wrap(self._text, width)], [[], spread([], buttons, width)], height
        )


class AskText(Question[SecretAnswer]):
    def __init__(
        self,
        title: str,
        label: str,
        initial: str = "",
        *,
        secret: bool = False,
        can_remember: bool = False,
    ) -> None:
        super().__init__(title)
        self._label = label
        self._field = Field(initial, secret=secret)
        self._can_remember = can_remember
        self._remember = False

    @property
    def field(self) -> Field:
        return self._field

    def actions(self) -> Sequence[Action]:
        remember = [Action("tab", "Remember", self._toggle)] if self._can_remember else []
        return Action("enter", "OK", self._submit), *remember

    def lines(self, width: int, height: int) -> list[Line]:
        box = f"[{'x' if self._remember else ' '}] Remember in the keyring"
        left = [Span(box, click=self._toggle)] if self._can_remember else []
        buttons = [button("OK", self._submit, "on-blue"), Span("  "), button("Cancel", self.close)]
        controls = [[Span(" " * width, field=self._field)], [], spread(left, buttons, width)]
        return with_controls([[], *wrap(self._label, width)], controls, height)

    def _toggle(self) -> None:
        self._remember = not self._remember

    def _submit(self) -> None:
        self.answer(SecretAnswer(self._field.text, self._remember))


class AskKey(Question[str]):
    takes_prefix = True

    def lines(self, width: int, height: int) -> list[Line]:
        return [[], *wrap("Press the new key. Escape leaves it as it is.", width), []]

    def on_key(self, key: Key) -> bool:
        self.answer(None if key.chord in ("escape", "ctrl+c", "unknown") else key.chord)
        return True


class Reading(View):
    """Text that scrolls."""

    def __init__(self, title: str, text: str = "") -> None:
        super().__init__()
        self.title = title
        self._text = text
        self._top = 0

    def content(self, width: int) -> list[Line]:
        return wrap(self._text, width)

    def lines(self, width: int, height: int) -> list[Line]:
        content = self.content(width)
        if len(content) <= height:
            return content
        self._top = max(0, min(self._top, len(content) - height + 1))
        shown = content[self._top : self._top + height - 1]
        below = len(content) - self._top - len(shown)
        more = Span(f"↓ {below} more lines", "dim", partial(self.on_wheel, len(shown)))
        return [*shown, [more] if below else []]

    def on_key(self, key: Key) -> bool:
        step = {"up": -1, "down": 1, "page_up": -15, "page_down": 15, "space": 15}.get(key.chord)
        self.on_wheel(step or 0)
        return bool(step)

    def on_wheel(self, lines: int) -> None:
        self._top += lines
