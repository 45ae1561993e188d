"""One shell's subscription to the probe."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vaulterm.smart.events import Process, ProcessesUnknown, ProcessReport, TtyMode
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.readers.terminal import Sign, Terminal

# A program may print its question first and turn off echo after.
_MODE_READS_AFTER_OUTPUT = 2
_TAIL_BYTES = 256
SILENCE_SECONDS = 2.5  # long enough for a look to have followed the last output
_ASKING = re.compile(rb"[:?\])>](?:\s|\x1b\[[0-9;?]*[a-zA-Z])*$")
_SPACED = re.compile(
    rb"\S (?:\x1b\[[0-9;?]*[a-zA-Z])*$"
)  # as a prompt ends, and a progress bar not


@dataclass(eq=False, slots=True)
class Watch:
    """What the probe knows of one pane's shell, and where its reports go."""

    marker: str
    is_agent: Callable[[Sequence[Process]], bool]
    on_report: Callable[[ProcessReport | ProcessesUnknown], None]
    wanted: bool  # smart panes are on
    pid: int | None = None
    read_tty_mode: Callable[[], TtyMode | None] | None = None  # where that is free
    awaits_prompt: bool = False  # so the tty's mode is read at every look
    stirred: bool = False  # it has had input, or a fresh report was asked for
    searches: int = 0
    unknown: ProcessesUnknown | None = None
    shell_cwd: str | None = None
    tmux: Multiplexer | None = None
    tty_mode: TtyMode | None = None
    terminal: Terminal = field(default_factory=Terminal)
    _printed_at: float | None = None  # since the last look
    _last_output_at: float = 0.0
    _programs: tuple[Process, ...] = ()
    _agent_verdict: tuple[tuple[Process, ...], bool] = ((), False)
    _tail: bytes = b""
    _mode_reads_left: int = 0

    def output_received(self, data: bytes) -> None:
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self._printed_at = self._last_output_at = time.monotonic()
        self._mode_reads_left = _MODE_READS_AFTER_OUTPUT

    def is_silent(self, now: float) -> bool:
        return not self.stirred and now > self._last_output_at + SILENCE_SECONDS

    def take_output(self, programs: tuple[Process, ...]) -> bool:
        """Tell the terminal's schedule of any output since the last call, and say if there was."""
        at, self._printed_at = self._printed_at, None
        if at is not None:
            # A shell's screen is not read, so its own questions must be told from its prompt here.
            shell_asks = not programs and _ASKING.search(self._tail)
            self.terminal.note(Sign.STRONG if shell_asks else Sign.WEAK, at)
        return at is not None

    def has_agent(self, programs: tuple[Process, ...]) -> bool:
        if programs != self._agent_verdict[0]:
            self._agent_verdict = programs, self.is_agent(programs)
        return self._agent_verdict[1]

    def needs_tty_mode(self, programs: tuple[Process, ...]) -> bool:
        """Reading the mode costs a process, so it is read only where a question could be."""
        if programs != self._programs:
            self._programs, self.tty_mode = programs, None
            self._mode_reads_left = _MODE_READS_AFTER_OUTPUT
        if self.awaits_prompt:
            return True
        if not self._mode_reads_left:
            return False
        self._mode_reads_left -= 1
        if self._tail.endswith((b"\n", b"\r")):
            self.tty_mode = None
            return False
        if not (programs and self.tty_mode) or _ASKING.search(self._tail):
            return True
        return self.tty_mode.canonical and bool(_SPACED.search(self._tail))

    def report_unknown(self, reason: str) -> None:
        if self.unknown != (unknown := ProcessesUnknown(reason)):
            self.unknown = unknown
            self.on_report(unknown)
