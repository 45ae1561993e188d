"""One shell's subscription to the probe."""

import asyncio
import logging
import time
from collections.abc import Callable

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.smart.events import Process, ProcessesUnknown, ProcessReport, TtyMode
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.process_trees import IsAgent
from vaulterm.transport.probe.tty_readers.schedule import TtySchedule, WaitHint

log = logging.getLogger(__name__)

# A program may print its question first and turn off echo after.
_MODE_READS_AFTER_OUTPUT = 2
_TAIL_BYTES = 256
_PID_POLLS = 100  # a tenth of a second apart, for a new pane's shell to be found
SILENCE_SECONDS = 2.5  # long enough for a scan to have followed the last output
_ENDS_LIKE_QUESTION = regex(rb"[:?\])>](?:\s|\x1b\[[0-9;?]*[a-zA-Z])*$")
_ENDS_WITH_SPACE = regex(rb"\S (?:\x1b\[[0-9;?]*[a-zA-Z])*$")  # unlike a progress bar


class ProbedShell(Struct, eq=False):
    """What the probe knows of one pane's shell, and where its reports go."""

    marker: str
    is_agent: IsAgent
    on_report: Callable[[ProcessReport | ProcessesUnknown], None]
    enabled: bool  # smart panes are on
    pid: int | None = None
    search_count: int = 0  # how often `pid` has been searched for
    read_tty_mode: Callable[[], TtyMode | None] | None = None  # for a local pty, at no cost
    awaits_prompt: bool = False  # the session waits for a prompt, so each scan reads the tty's mode
    report_requested: bool = False  # since the last scan, as after Enter
    last_input_at: float = 0.0  # of a key, or of a request for a report
    problem: str | None = None  # why its processes are unknown, as last reported
    shell_cwd: str | None = None
    multiplexer: Multiplexer | None = None  # while the client of one is in the foreground
    tty_mode: TtyMode | None = None
    tty_schedule: TtySchedule = field(default_factory=TtySchedule)
    _has_new_output: bool = False  # since the last scan
    _last_output_at: float = 0.0
    _programs: tuple[Process, ...] = ()
    _agent_cache: tuple[tuple[Process, ...], bool] = ((), False)
    _tail: bytes = b""
    _mode_reads_left: int = 0

    def output_received(self, data: bytes) -> None:
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self._has_new_output = True
        self._last_output_at = time.monotonic()
        self._mode_reads_left = _MODE_READS_AFTER_OUTPUT

    async def wait_for_pid(self) -> int:
        for _ in range(_PID_POLLS):
            if self.pid:
                return self.pid
            if self.problem or not self.enabled:
                break
            await asyncio.sleep(0.1)
        raise MachineError(self.problem or "The pane's shell was not found.")

    def is_inactive_since(self, moment: float) -> bool:
        """Whether the shell has had no key or output since then, and nobody awaits a report."""
        was_active = max(self._last_output_at, self.last_input_at) > moment
        return not (was_active or self.report_requested or self.awaits_prompt)

    def is_silent(self, now: float) -> bool:
        return not self.report_requested and now > self._last_output_at + SILENCE_SECONDS

    def take_new_output(self, programs: tuple[Process, ...]) -> bool:
        """Whether there was output since the last call. If so, the tty's schedule gets a hint."""
        if not self._has_new_output:
            return False
        self._has_new_output = False
        # A shell's screen is not read, so its own questions must be told from its prompt here.
        shell_asks = not programs and _ENDS_LIKE_QUESTION.search(self._tail)
        hint = WaitHint.STRONG if shell_asks else WaitHint.WEAK
        self.tty_schedule.add_hint(hint, self._last_output_at)
        return True

    def has_agent(self, programs: tuple[Process, ...]) -> bool:
        if programs != self._agent_cache[0]:
            self._agent_cache = programs, self.is_agent(programs)
        return self._agent_cache[1]

    def needs_tty_mode(self, programs: tuple[Process, ...]) -> bool:
        """Whether a question could be open. Only then is the mode read, as that costs a process."""
        if programs != self._programs:
            self._programs = programs
            self.tty_mode = None
            self._mode_reads_left = _MODE_READS_AFTER_OUTPUT
        if self.awaits_prompt:
            return True
        if not self._mode_reads_left:
            return False
        self._mode_reads_left -= 1
        if self._tail.endswith((b"\n", b"\r")):
            self.tty_mode = None
            return False
        if not (programs and self.tty_mode) or _ENDS_LIKE_QUESTION.search(self._tail):
            return True
        return self.tty_mode.canonical and bool(_ENDS_WITH_SPACE.search(self._tail))

    def report(self, report: ProcessReport) -> None:
        """Send the pane a report. Its errors must not end the probe that other panes share."""
        self.problem = None
        try:
            self.on_report(report)
        except Exception:
            log.exception("A pane could not take its process report")

    def report_unknown(self, reason: str) -> None:
        if reason != self.problem:
            self.problem = reason
            self.on_report(ProcessesUnknown(reason))
