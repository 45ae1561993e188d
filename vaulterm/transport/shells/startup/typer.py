"""Typing the integration line and the startup snippet into a new shell, at its prompt only."""

import asyncio
import re
import time
from collections.abc import Callable

from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.probe.script_client import NOT_RUN
from vaulterm.transport.scripts import to_bytes
from vaulterm.transport.session import SessionListener, ShellPlan
from vaulterm.transport.shells.startup.commands import LINE_FINISHED, integration_line
from vaulterm.transport.shells.startup.prompt import (
    HOOKED_SHELLS,
    OutputTail,
    rows_above_cursor,
    waiting_shell,
)

PROMPT_SECONDS = 20.0  # counted from the last key that was let through
PROBE_SECONDS = 3.0  # the wait for the probe, after which output alone decides
LINE_SECONDS = 5.0  # the wait for a prompt after the integration line
STARTUP_SECONDS = 1.0  # the wait for a prompt after the startup snippet
HOLD_SECONDS = 5.0  # of silence, after which a hidden reader may need the held input
QUIET_SECONDS = 0.03  # of silence, before a prompt is taken to be whole
UNPROBED_QUIET_SECONDS = 0.25
GIVE_UP_SECONDS = 1.0  # of silence at a prompt that may not be a shell's
POLL_SECONDS = 0.02
AFTER_PROGRAM_POLL_SECONDS = 1.0
MAX_HIDDEN_BYTES = 256 << 10


class StartupTyper:
    """Types the integration line and the startup snippet, and hides the line's echo.

    Input is held meanwhile, so that it neither mixes with the line nor runs before the hooks
    exist, unless it may be the answer to a question. When a command runs before the shell,
    input is not held, and the wait for a prompt has no limit.
    """

    def __init__(
        self,
        plan: ShellPlan,
        listener: SessionListener,
        startup: str | None,
        *,
        send: Callable[[bytes], None],
        request_report: Callable[[], None],
        wants_integration: Callable[[], bool],
        on_finished: Callable[[str | None], None],  # gets the obstacle, if nothing could be typed
    ) -> None:
        self._plan = plan
        self._listener = listener
        self._startup = startup
        self._send = send
        self._request_report = request_report
        self._wants_integration = wants_integration
        self._on_finished = on_finished
        self._after_program = bool(plan.command)
        self._tail = OutputTail()
        self._held_input = bytearray()
        self._unsubmitted = b""  # the end of the input since the last Enter
        self._hidden_output: bytearray | None = None  # while the line's echo is being hidden
        self._is_typing = False
        self._report: ProcessReport | None = None
        self._probe_failure: str | None = None
        self._output_at = self._input_at = time.monotonic()
        self._probe_deadline = self._output_at + (PROBE_SECONDS if plan.smart else 0)
        self._task = asyncio.create_task(self._run())

    @property
    def holds_input(self) -> bool:
        return self._is_typing or not self._after_program

    @property
    def held_bytes(self) -> int:
        return len(self._held_input)

    def cancel(self) -> None:
        self._task.cancel()
        self._show_hidden()

    def output_received(self, data: bytes) -> None:
        self._tail.add(data)
        self._output_at = time.monotonic()
        if self._hidden_output is None:
            self._listener.output_received(data)
            return
        self._hidden_output += data
        if len(self._hidden_output) > MAX_HIDDEN_BYTES:
            self._show_hidden()

    def process_report_received(self, report: ProcessReport | ProcessesUnknown) -> None:
        self._report = report if isinstance(report, ProcessReport) else None
        self._probe_failure = report.reason if isinstance(report, ProcessesUnknown) else None
        self._probe_deadline = 0.0

    def write(self, data: bytes) -> None:
        if self._is_typing:
            self._held_input += data
        elif self._after_program or data == b"\x03" or self._may_be_asking():
            self._pass_input(data)
        else:
            self._held_input += data

    def _pass_input(self, data: bytes) -> None:
        self._input_at = time.monotonic()
        self._unsubmitted = re.split(rb"[\r\n\x03\x04]", (self._unsubmitted + data)[-80:])[-1]
        self._send(data)

    def _quiet_for(self, seconds: float) -> bool:
        return time.monotonic() - self._output_at >= seconds

    def _ends_in_prompt(self, tail: OutputTail) -> bool:
        return self._quiet_for(QUIET_SECONDS) and tail.seems_prompt

    def _may_be_asking(self) -> bool:
        """Whether something other than the shell's prompt may be waiting for input."""
        if self._tail.seems_prompt:
            # At a prompt, only if the user has begun a line there, or the prompt is not a shell's.
            report = self._report
            if report and report.asked_at >= self._output_at and not waiting_shell(report):
                return True
            return bool(self._unsubmitted) or self._may_not_be_shell()
        return self._tail.seems_question or self._quiet_for(HOLD_SECONDS)

    def _may_not_be_shell(self) -> bool:
        """Whether integration is wanted, but neither the probe nor the prompt shows a shell."""
        awaits_probe = time.monotonic() < self._probe_deadline
        if self._report or awaits_probe or not self._wants_integration():
            return False
        maybe_forced = not self._probe_failure or self._probe_failure.startswith(NOT_RUN)
        return not self._tail.seems_shell_prompt(maybe_forced=maybe_forced)

    async def _run(self) -> None:
        obstacle = await self._wait_for_prompt()
        self._is_typing = True
        if not obstacle:
            shell = waiting_shell(self._report) if self._report else None
            if self._wants_integration() and shell in (None, *HOOKED_SHELLS):
                await self._type_integration_line(shell)
            if self._startup:
                await self._type_startup(self._startup)
        self._on_finished(obstacle)
        if self._held_input:
            self._send(bytes(self._held_input))

    async def _wait_for_prompt(self) -> str | None:
        """Wait until it is safe to type. Returns the obstacle, if that time never came."""
        while not self._at_prompt():
            if self._after_program:
                await asyncio.sleep(AFTER_PROGRAM_POLL_SECONDS)
                continue
            if self._tail.is_full_screen:
                return "a full-screen program started in place of a prompt"
            awaits_input = self._tail.seems_prompt or self._tail.seems_menu
            unproven = awaits_input and self._probe_failure and self._may_not_be_shell()
            if unproven and self._quiet_for(GIVE_UP_SECONDS):
                return "what waits for input is not known to be a shell"
            if time.monotonic() - self._input_at > PROMPT_SECONDS:
                return f"no shell prompt came within {PROMPT_SECONDS:g} seconds"
            if self._held_input and self._quiet_for(HOLD_SECONDS) and not self._tail.seems_question:
                self._pass_input(bytes(self._held_input))
                self._held_input.clear()
            await asyncio.sleep(POLL_SECONDS)
        typed = self._unsubmitted.decode(errors="ignore").strip()
        line = self._tail.line.strip()
        if typed and (not typed.isprintable() or line.endswith(typed[-1])):
            return "you had begun to type"
        return None

    def _at_prompt(self) -> bool:
        if not self._ends_in_prompt(self._tail) or self._may_not_be_shell():
            return False
        if not self._report:
            now = time.monotonic()
            output_decides = now > self._probe_deadline and not self._after_program
            quiet = self._quiet_for(UNPROBED_QUIET_SECONDS) and now - self._input_at > QUIET_SECONDS
            return output_decides and quiet
        if self._report.asked_at < max(self._output_at, self._input_at):
            if not self._after_program:
                self._request_report()
            return False
        return waiting_shell(self._report) is not None

    async def _type_integration_line(self, shell: str | None) -> None:
        hidden = self._hidden_output = bytearray()
        self._tail = OutputTail()
        self._send(integration_line(shell).encode() + b"\r")

        def prompted_again() -> bool:
            after = OutputTail(bytes(hidden.partition(LINE_FINISHED)[2]))
            return self._hidden_output is None or self._ends_in_prompt(after)

        await _wait_for(prompted_again, LINE_SECONDS)
        _, finished, prompt = bytes(hidden).partition(LINE_FINISHED)
        if finished and self._hidden_output is not None:
            # The second prompt is drawn over the first, which is taken to be as tall.
            rows = rows_above_cursor(prompt, self._plan.size[0])
            self._hidden_output = bytearray(b"\r" + b"\x1b[A" * rows + b"\x1b[J" + prompt)
        else:
            self._listener.show_notice("The shell did not confirm the shell-integration line.")
        self._show_hidden()

    async def _type_startup(self, startup: str) -> None:
        self._tail = OutputTail()
        self._send(to_bytes("".join(f"{line}\r" for line in startup.splitlines())))
        # A quick snippet ends first, so that its exit code is not taken for the next command's.
        await _wait_for(lambda: self._ends_in_prompt(self._tail), STARTUP_SECONDS)

    def _show_hidden(self) -> None:
        hidden, self._hidden_output = self._hidden_output, None
        if hidden:
            self._listener.output_received(bytes(hidden))


async def _wait_for(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:  # noqa: ASYNC110 (quiet has no event)
        await asyncio.sleep(POLL_SECONDS)
