"""Typing the integration line and the startup snippet into a new shell, at its prompt only."""

import asyncio
import re
import time
from collections.abc import Callable

from msgspec import Struct

from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.probe.script_client import NOT_RUN
from vaulterm.transport.scripts import to_bytes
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
STARTUP_SECONDS = 1.0  # and after the startup snippet
HOLD_SECONDS = 5.0  # of silence; then something unseen may be waiting for the held input
QUIET_SECONDS = 0.03  # of silence, before a prompt is taken to be whole
UNPROBED_QUIET_SECONDS = 0.25
GIVE_UP_SECONDS = 1.0  # of silence at a prompt that may not be a shell's
POLL_SECONDS = 0.02
PATIENT_POLL_SECONDS = 1.0
MAX_HIDDEN_BYTES = 256 << 10


class StartupCallbacks(Struct, frozen=True):
    """What a StartupTyper needs from its session."""

    send: Callable[[bytes], None]
    show: Callable[[bytes], None]
    note: Callable[[str], None]
    request_report: Callable[[], None]
    columns: Callable[[], int]
    wants_integration: Callable[[], bool]
    finished: Callable[[str | None], None]  # is told the obstacle, if nothing could be typed


class StartupTyper:
    """Types the integration line and the startup snippet, and hides the line's echo.

    Input is held meanwhile, so that it neither mixes with the line nor runs before the hooks
    exist, unless it may be the answer to a question. When a program runs before the shell
    (`after_program`), input flows, and the wait for a prompt has no limit.
    """

    def __init__(
        self, callbacks: StartupCallbacks, startup: str | None, *, probed: bool, after_program: bool
    ) -> None:
        self._callbacks = callbacks
        self._startup = startup
        self._after_program = after_program
        self._tail = OutputTail()
        self._held = bytearray()
        self._unsubmitted = b""  # the end of the input since the last Enter
        self._hidden: bytearray | None = None  # output, while the line's echo is being hidden
        self._is_typing = False
        self._report: ProcessReport | None = None
        self._unknown: ProcessesUnknown | None = None
        self._output_at = self._input_at = time.monotonic()
        self._probe_due = self._output_at + PROBE_SECONDS * probed
        self._task = asyncio.create_task(self._run())

    @property
    def holding(self) -> bool:
        return self._is_typing or not self._after_program

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    def cancel(self) -> None:
        self._task.cancel()
        self._show_hidden()

    def output_received(self, data: bytes) -> None:
        self._tail.add(data)
        self._output_at = time.monotonic()
        if self._hidden is None:
            self._callbacks.show(data)
            return
        self._hidden += data
        if len(self._hidden) > MAX_HIDDEN_BYTES:
            self._show_hidden()

    def process_report_received(self, report: ProcessReport | ProcessesUnknown) -> None:
        self._report = report if isinstance(report, ProcessReport) else None
        self._unknown = report if isinstance(report, ProcessesUnknown) else None
        self._probe_due = 0.0

    def write(self, data: bytes) -> None:
        if not self._is_typing and (self._after_program or data == b"\x03" or self._is_asking()):
            self._pass_input(data)
        else:
            self._held += data

    def _pass_input(self, data: bytes) -> None:
        self._input_at = time.monotonic()
        self._unsubmitted = re.split(rb"[\r\n\x03\x04]", (self._unsubmitted + data)[-80:])[-1]
        self._callbacks.send(data)

    def _quiet_for(self, seconds: float) -> bool:
        return time.monotonic() - self._output_at >= seconds

    def _is_asking(self) -> bool:
        """Whether something other than the shell's prompt may be waiting for input."""
        if self._tail.seems_prompt:
            # At a prompt, only if the user has begun a line there, or it is not a shell's.
            report = self._report
            current = report and report.asked_at >= self._output_at
            other = report and current and not waiting_shell(report)
            return bool(self._unsubmitted or other or self._may_not_be_shell())
        return self._tail.seems_question or self._quiet_for(HOLD_SECONDS)

    def _may_not_be_shell(self) -> bool:
        """The line is wanted, but neither the probe nor the prompt's look shows a shell."""
        awaits_probe = time.monotonic() < self._probe_due
        if self._report or awaits_probe or not self._callbacks.wants_integration():
            return False
        maybe_forced = not self._unknown or self._unknown.reason.startswith(NOT_RUN)
        return not self._tail.seems_shell_prompt(maybe_forced=maybe_forced)

    async def _run(self) -> None:
        obstacle = await self._wait_for_prompt()
        self._is_typing = True
        if not obstacle:
            shell = waiting_shell(self._report) if self._report else None
            if self._callbacks.wants_integration() and shell in (None, *HOOKED_SHELLS):
                await self._type_line(shell)
            if self._startup:
                await self._type_startup(self._startup)
        self._callbacks.finished(obstacle)
        if self._held:
            self._callbacks.send(bytes(self._held))

    async def _wait_for_prompt(self) -> str | None:
        """What stood in the way, if the prompt did not come."""
        while not self._at_prompt():
            if self._after_program:
                await asyncio.sleep(PATIENT_POLL_SECONDS)
                continue
            if self._tail.full_screen:
                return "a full-screen program started in place of a prompt"
            waits = self._tail.seems_prompt or self._tail.seems_menu
            unproven = waits and self._unknown and self._may_not_be_shell()
            if unproven and self._quiet_for(GIVE_UP_SECONDS):
                return "what waits for input is not known to be a shell"
            if time.monotonic() - self._input_at > PROMPT_SECONDS:
                return f"no shell prompt came within {PROMPT_SECONDS:g} seconds"
            if self._held and self._quiet_for(HOLD_SECONDS) and not self._tail.seems_question:
                self._pass_input(bytes(self._held))
                self._held.clear()
            await asyncio.sleep(POLL_SECONDS)
        typed = self._unsubmitted.decode(errors="ignore").strip()
        line = self._tail.line.strip()
        if typed and (not typed.isprintable() or line.endswith(typed[-1])):
            return "you had begun to type"
        return None

    def _at_prompt(self) -> bool:
        if not self._quiet_for(QUIET_SECONDS) or not self._tail.seems_prompt:
            return False
        if self._may_not_be_shell():
            return False
        if not self._report:
            now = time.monotonic()
            output_decides = now > self._probe_due and not self._after_program
            quiet = self._quiet_for(UNPROBED_QUIET_SECONDS) and now - self._input_at > QUIET_SECONDS
            return output_decides and quiet
        if self._report.asked_at < max(self._output_at, self._input_at):
            if not self._after_program:
                self._callbacks.request_report()
            return False
        return waiting_shell(self._report) is not None

    async def _type_line(self, shell: str | None) -> None:
        hidden = self._hidden = bytearray()
        self._tail = OutputTail()
        self._callbacks.send(integration_line(shell).encode() + b"\r")

        def prompted_again() -> bool:
            after = OutputTail(bytes(hidden.partition(LINE_FINISHED)[2]))
            return self._hidden is None or (after.seems_prompt and self._quiet_for(QUIET_SECONDS))

        await _wait_for(prompted_again, LINE_SECONDS)
        _, finished, prompt = bytes(hidden).partition(LINE_FINISHED)
        if finished and self._hidden is not None:
            # The second prompt is drawn over the first, which is taken to be as tall.
            rows = rows_above_cursor(prompt, self._callbacks.columns())
            self._hidden = bytearray(b"\r" + b"\x1b[A" * rows + b"\x1b[J" + prompt)
        else:
            self._callbacks.note("The shell did not confirm the shell-integration line.")
        self._show_hidden()

    async def _type_startup(self, startup: str) -> None:
        self._tail = OutputTail()
        self._callbacks.send(to_bytes("".join(f"{line}\r" for line in startup.splitlines())))
        # A quick snippet ends first, so that its exit code is not taken for the next command's.
        await _wait_for(
            lambda: self._tail.seems_prompt and self._quiet_for(QUIET_SECONDS), STARTUP_SECONDS
        )

    def _show_hidden(self) -> None:
        hidden, self._hidden = self._hidden, None
        if hidden:
            self._callbacks.show(bytes(hidden))


async def _wait_for(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:  # noqa: ASYNC110 (quiet has no event)
        await asyncio.sleep(POLL_SECONDS)
