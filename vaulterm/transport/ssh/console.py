"""Where a program that logs in for us, such as ssh, meets the user.

What it prints goes to the panes that wait for the login, and their keys go to it. With no such
pane, as for a tunnel, its questions go to the Prompter.
"""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.system import environment
from vaulterm.system.pty import Pty
from vaulterm.transport.ssh.prompts import Prompter, SecretQuestion

# Output is held this long, so that the last words of a failed attempt stay out of the pane.
HOLD_SECONDS = 0.15
# Whole lines are a banner, unless nothing follows them: "Confirm user presence for key".
WAITING_SECONDS = 2.0
KEPT_BYTES = 16 * 1024
TERMINAL_SIZE = (80, 24)
CTRL_C = b"\x03"

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


class Watcher(NamedTuple):
    show: Callable[[bytes], None]
    asked: Callable[[str | None], None]  # the question that stands, or None


class Console:
    """One link's watchers, and the programs that are running for its logins."""

    def __init__(self, prompter: Prompter) -> None:
        self.prompter = prompter
        self.watchers: list[Watcher] = []
        self.dialogues: list[Dialogue] = []

    def watch(self, watcher: Watcher) -> Callable[[], None]:
        self.watchers.append(watcher)
        for dialogue in self.dialogues:
            dialogue.joined(watcher)

        def stop() -> None:
            if any(each is watcher for each in self.watchers):
                self.watchers = [each for each in self.watchers if each is not watcher]
                for dialogue in self.dialogues:
                    dialogue.left(watcher)

        return stop

    def write(self, data: bytes) -> bool:
        """False if nothing here is asking."""
        asking = next((each for each in self.dialogues if each.question is not None), None)
        if asking:
            asking.write(data)
        return asking is not None


class Dialogue:
    """One such program, on a terminal of its own. `stream` replaces its input and output."""

    def __init__(
        self, console: Console, host_name: str, argv: Sequence[str], stream: int | None = None
    ) -> None:
        self.question: str | None = None
        self.answered = False
        self._console = console
        self._host_name = host_name
        self._transcript = b""
        self._held = b""
        self._unanswered = b""  # shown since the last answer
        self._typing = False
        self._logged_in = False
        self._listening = True
        self._timer: asyncio.TimerHandle | None = None
        self._dialog: asyncio.Task[None] | None = None
        self._closed = False
        variables, folder = environment.variables(), environment.folder()
        folder = folder if os.path.isdir(folder) else "/"
        self._terminal = Pty(
            argv, variables, folder, TERMINAL_SIZE, self._received, helper=True, stream=stream
        )
        self._terminal.set_reading(True)
        console.dialogues.append(self)

    @property
    def lines(self) -> list[str]:
        """The end of what it has printed."""
        return [line for line in _lines(self._transcript) if line]

    async def exit_code(self) -> int:
        return await self._terminal.exit_code()

    def write(self, data: bytes) -> None:
        self._terminal.write(data)
        self.answered = True
        self._typing = not re.search(rb"[\r\n\x03]", data)
        if not self._typing:
            self._unanswered = b""
            self._ask(None)

    def finish(self, *, keep_listening: bool = False) -> None:
        """It has done its part of the login. What it prints later is dropped, unless kept."""
        self._logged_in, self._listening = True, keep_listening
        self._show_held()
        self._ask(None)
        self._tell()

    async def close(self) -> None:
        if self._closed:
            return
        self._closed, self._listening = True, False
        if self.answered:
            self._show_held()
        self._ask(None)
        self._console.dialogues.remove(self)
        await self._terminal.close()

    def joined(self, watcher: Watcher) -> None:
        self._withdraw_dialog()
        if self.question is not None:
            watcher.asked(self.question)
        if self._unanswered:
            watcher.show(self._unanswered)

    def left(self, watcher: Watcher) -> None:
        if self.question is not None:
            watcher.asked(None)
            if not self._console.watchers:
                self._consider()

    def _received(self, data: bytes) -> None:
        self._transcript = (self._transcript + data)[-KEPT_BYTES:]
        if not self._listening:
            return
        if not self._held:
            self._after(HOLD_SECONDS, self._consider)
        self._held = (self._held + data)[-KEPT_BYTES:]
        if self._typing:
            self._show_held()

    def _consider(self) -> None:
        """Decide whether it is asking. The question is announced before it can be read."""
        *earlier, last = _lines(self._unanswered + self._held)
        if last:
            self._ask(last)
        self._show_held()
        if last and not self._console.watchers:
            self._dialog = asyncio.create_task(self._ask_in_dialog(earlier, last))
        elif not last and self._logged_in:
            self._tell()
        elif not last and (said := next(filter(None, reversed(earlier)), None)):
            self._after(WAITING_SECONDS, lambda: self._waits_after(said))

    def _waits_after(self, line: str) -> None:
        if self._console.watchers:
            self._ask(line)
        else:
            self._tell()

    def _show_held(self) -> None:
        self._after(0, None)
        data, self._held = self._held, b""
        self._unanswered = (self._unanswered + data)[-KEPT_BYTES:]
        for watcher in self._console.watchers if data else ():
            watcher.show(data)

    def _ask(self, question: str | None) -> None:
        self._withdraw_dialog()
        if question is None:
            self._after(0, None)
        if question != self.question:
            self.question = question
            for watcher in self._console.watchers:
                watcher.asked(question)

    def _tell(self) -> None:
        text, self._unanswered = "\n".join(_lines(self._unanswered)).strip(), b""
        if text and not self._console.watchers:
            self._console.prompter.tell(self._host_name, text)

    async def _ask_in_dialog(self, earlier: list[str], prompt: str) -> None:
        # After an answer, the first line is its echo.
        instructions = "\n".join(earlier[self.answered :]).strip()
        echo = (self._terminal.line_mode_and_echo() or (True, False))[1]
        question = SecretQuestion(self._host_name, prompt, instructions, echo)
        answer = await self._console.prompter.ask_secret(question)
        self._dialog = None
        self.write(CTRL_C if answer is None else answer.text.encode() + b"\r")

    def _withdraw_dialog(self) -> None:
        if self._dialog:
            self._dialog.cancel()
            self._dialog = None

    def _after(self, seconds: float, action: Callable[[], None] | None) -> None:
        """In place of whatever was due."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, action) if action else None


def _lines(output: bytes) -> list[str]:
    text = _ESCAPES.sub("", output.decode(errors="replace"))
    return [clean(line.rstrip("\r").rpartition("\r")[2], 500) for line in text.split("\n")]
