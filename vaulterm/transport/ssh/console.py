"""The output and questions of a program that logs in for us, such as ssh or a ProxyCommand.

The program's output goes to the panes that wait for the login, and their keys go to it. With
no such pane, as for a tunnel, its questions go to the Prompter.
"""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vaulterm.base.text import clean, without_sequences
from vaulterm.system import environment
from vaulterm.system.tty.pty import Pty
from vaulterm.transport.ssh.prompts import Prompter, SecretQuestion

# Output is held this long, so that the last output of a failed attempt stays out of the pane.
HOLD_SECONDS = 0.15
# A whole line counts as a question if nothing follows it for this long. That is how ssh says
# "Confirm user presence for key".
WAITING_SECONDS = 2.0
MAX_KEPT_BYTES = 16 * 1024
TERMINAL_SIZE = (80, 24)
CTRL_C = b"\x03"


class ConsoleListener(NamedTuple):
    on_output: Callable[[bytes], None]
    on_question: Callable[[str | None], None]  # the open question, or None once it is answered


class LoginConsole:
    """One link's listeners, and the programs that are running for its logins."""

    def __init__(self, prompter: Prompter) -> None:
        self.prompter = prompter
        self.listeners: list[ConsoleListener] = []
        self.programs: list[LoginProgram] = []

    def watch(self, listener: ConsoleListener) -> Callable[[], None]:
        """Pass on ssh's output and questions until the returned function is called."""
        self.listeners.append(listener)
        for program in self.programs:
            program.on_listener_added(listener)

        def stop() -> None:
            self.listeners = [each for each in self.listeners if each is not listener]
            for program in self.programs:
                program.on_listener_removed(listener)

        return stop

    def write(self, data: bytes) -> bool:
        """Send keys to the program that is asking. False if none is."""
        for program in self.programs:
            if program.question is not None:
                program.write(data)
                return True
        return False


class LoginProgram:
    """A program that logs in, on a terminal of its own. `stream` replaces its stdin and stdout."""

    def __init__(
        self, console: LoginConsole, host_name: str, argv: Sequence[str], stream: int | None = None
    ) -> None:
        self.question: str | None = None
        self.answered = False
        self._console = console
        self._host_name = host_name
        self._transcript = b""
        self._delayed = b""
        self._unanswered = b""  # shown since the last answer
        self._typing = False  # an answer has been begun, so its echo is shown at once
        self._logged_in = False
        self._listening = True
        self._timer: asyncio.TimerHandle | None = None
        self._dialog: asyncio.Task[None] | None = None
        variables = environment.variables()
        folder = environment.folder() if os.path.isdir(environment.folder()) else "/"
        self.terminal = Pty(
            argv, variables, folder, TERMINAL_SIZE, self._on_output, helper=True, stream=stream
        )
        self.terminal.set_reading(True)
        console.programs.append(self)

    @property
    def lines(self) -> list[str]:
        """The last lines of the program's output."""
        return [line for line in _plain_lines(self._transcript) if line]

    def write(self, data: bytes) -> None:
        self.terminal.write(data)
        self.answered = True
        self._typing = not re.search(rb"[\r\n\x03]", data)
        if not self._typing:
            self._unanswered = b""
            self._set_question(None)

    def finish(self, *, keep_listening: bool = False) -> None:
        """Mark the login as done. Later output is dropped, unless `keep_listening`."""
        self._logged_in = True
        self._listening = keep_listening
        self._show_delayed()
        self._set_question(None)
        self._report_output()

    async def close(self) -> None:
        self._listening = False
        if self.answered:
            self._show_delayed()
        self._set_question(None)
        self._console.programs.remove(self)
        await self.terminal.close()

    def on_listener_added(self, listener: ConsoleListener) -> None:
        self._withdraw_dialog()
        if self.question is not None:
            listener.on_question(self.question)
        if self._unanswered:
            listener.on_output(self._unanswered)

    def on_listener_removed(self, listener: ConsoleListener) -> None:
        if self.question is not None:
            listener.on_question(None)
            if not self._console.listeners:
                self._detect_question()

    def _on_output(self, data: bytes) -> None:
        self._transcript = (self._transcript + data)[-MAX_KEPT_BYTES:]
        if not self._listening:
            return
        if not self._delayed:
            self._set_timer(HOLD_SECONDS, self._detect_question)
        self._delayed = (self._delayed + data)[-MAX_KEPT_BYTES:]
        if self._typing:
            self._show_delayed()

    def _detect_question(self) -> None:
        """Decide whether the program is asking. A question is announced before it is shown."""
        *earlier, last = _plain_lines(self._unanswered + self._delayed)
        if last:
            self._set_question(last)
        self._show_delayed()
        if last and not self._console.listeners:
            self._dialog = asyncio.create_task(self._ask_in_dialog(earlier, last))
        elif not last and self._logged_in:
            self._report_output()
        elif not last and (line := next(filter(None, reversed(earlier)), None)):
            self._set_timer(WAITING_SECONDS, lambda: self._ask_or_report(line))

    def _ask_or_report(self, line: str) -> None:
        if self._console.listeners:
            self._set_question(line)
        else:
            self._report_output()

    def _show_delayed(self) -> None:
        self._set_timer(0, None)
        data, self._delayed = self._delayed, b""
        self._unanswered = (self._unanswered + data)[-MAX_KEPT_BYTES:]
        if data:
            for listener in self._console.listeners:
                listener.on_output(data)

    def _set_question(self, question: str | None) -> None:
        self._withdraw_dialog()
        if question is None:
            self._set_timer(0, None)
        if question != self.question:
            self.question = question
            for listener in self._console.listeners:
                listener.on_question(question)

    def _report_output(self) -> None:
        text = "\n".join(_plain_lines(self._unanswered)).strip()
        self._unanswered = b""
        if text and not self._console.listeners:
            self._console.prompter.tell(self._host_name, text)

    async def _ask_in_dialog(self, earlier: list[str], prompt: str) -> None:
        # After an answer, the first line is its echo.
        instructions = "\n".join(earlier[1:] if self.answered else earlier).strip()
        echo = (self.terminal.line_mode_and_echo() or (True, False))[1]
        question = SecretQuestion(self._host_name, prompt, instructions, echo)
        answer = await self._console.prompter.ask_secret(question)
        self._dialog = None
        self.write(CTRL_C if answer is None else answer.text.encode() + b"\r")

    def _withdraw_dialog(self) -> None:
        if self._dialog:
            self._dialog.cancel()
            self._dialog = None

    def _set_timer(self, seconds: float, action: Callable[[], None] | None) -> None:
        """Schedule `action` in place of whatever was due."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, action) if action else None


def _plain_lines(output: bytes) -> list[str]:
    text = without_sequences(output.decode(errors="replace"))
    return [clean(line.rstrip("\r").rpartition("\r")[2], 500) for line in text.split("\n")]
