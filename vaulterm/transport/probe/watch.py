"""One shell's subscription to the probe."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vaulterm.smart.events import Process, ProcessesUnknown, ProcessReport, TtyMode
from vaulterm.transport.probe.tmux import UserTmux

# A program may print its question first and turn off echo after.
_MODE_READS_AFTER_OUTPUT = 2
_TAIL_BYTES = 48
_ASKING = re.compile(rb"[:?\])>](?:\s|\x1b\[[0-9;?]*[a-zA-Z])*$")


@dataclass(eq=False, slots=True)
class Watch:
    marker: str
    is_agent: Callable[[Sequence[Process]], bool]
    on_report: Callable[[ProcessReport | ProcessesUnknown], None]
    wanted: bool  # smart panes are on
    pid: int | None = None
    read_tty_mode: Callable[[], TtyMode | None] | None = None  # where that is free
    awaits_prompt: bool = False  # so the tty's mode is read at every look
    stirred: bool = False
    searches: int = 0
    unknown: ProcessesUnknown | None = None
    shell_cwd: str | None = None
    tmux: UserTmux | None = None
    tty_mode: TtyMode | None = None
    _programs: tuple[Process, ...] = ()
    _tail: bytes = b""
    _mode_reads_left: int = 0

    def output_received(self, data: bytes) -> None:
        self._tail = data[-_TAIL_BYTES:]
        self._mode_reads_left = _MODE_READS_AFTER_OUTPUT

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
        full_screen = bool(programs and self.tty_mode and not self.tty_mode.canonical)
        return not full_screen or bool(_ASKING.search(self._tail))

    def report_unknown(self, reason: str) -> None:
        if self.unknown != (unknown := ProcessesUnknown(reason)):
            self.unknown = unknown
            self.on_report(unknown)
