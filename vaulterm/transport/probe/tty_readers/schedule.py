"""Examining who reads each terminal. That starts processes, so it is done as seldom as can be."""

import math
import time
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from vaulterm.smart.events import Process, TtyReading
from vaulterm.transport.probe.process_trees import ProcessTree, is_interactive_shell
from vaulterm.transport.probe.script_client import ScriptCall
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.probe.tty_readers.evidence import (
    FOR_CHILD,
    IN_POLL,
    IN_READ,
    ReaderEvidence,
)

# A hint leads to an examination at once while the terminal has credit, which entering a line
# refills. Without credit, the examination waits for a quiet time with no new hint.
FULL_CREDIT = 4
SECONDS_PER_CREDIT = 30.0
STRONG_QUIET_SECONDS = 0.3
WEAK_QUIET_SECONDS = 0.7  # doubled each time that it has led to an examination
# A thread may begin to read with no hint at all, so a program is also examined now and then.
FIRST_PAUSE_SECONDS = 0.9
PAUSE_GROWTH = 3
LAST_PAUSE_SECONDS = 60.0
MAX_FOLLOWED = 8  # processes whose wait channel is read at every scan

MAX_RELAYS = 3  # terminals behind one another
MAX_PROCESSES = 32  # on one terminal; the deepest are kept


class WaitHint(Enum):
    """A sign that a program may have begun to wait."""

    STRONG = auto()
    WEAK = auto()


class TtySchedule:
    """Decides when a terminal is next examined, from what has happened since the last time."""

    def __init__(self) -> None:
        self.reading: TtyReading | None = None
        self.followed: tuple[int, ...] = ()
        self._programs: tuple[Process, ...] | None = None
        self._wchans: dict[int, str] = {}
        self._credit: float = FULL_CREDIT
        self._pause = FIRST_PAUSE_SECONDS
        self._weak_quiet = WEAK_QUIET_SECONDS
        self._hint: WaitHint | None = None
        self._hint_at = -math.inf
        self._requested = False
        self._began_reading = False
        self._shell_changed = False  # the shell came to the front, or changed its wait channel

    @property
    def may_have_outside_reader(self) -> bool:
        """Whether the reader may be a process outside the foreground, such as gpg's agent."""
        last = self.reading
        raw_and_unread = last and last.mode and last.reader == "none" and not last.in_line_mode
        return bool(self._programs and (self._requested or raw_and_unread or self._awaited_line))

    def request_examination(self) -> None:
        """Examine soon: a line was entered, the screen seems to ask, or a reply is to be sent."""
        self._requested = True
        self._credit = FULL_CREDIT
        self._pause = FIRST_PAUSE_SECONDS
        self._weak_quiet = WEAK_QUIET_SECONDS

    def add_hint(self, hint: WaitHint, at: float) -> None:
        # The echo of what is typed at a shell's prompt is not worth a scan.
        if self._programs or hint is WaitHint.STRONG or self._awaited_line:
            self._hint = hint
            self._hint_at = max(at, self._hint_at)

    def update_tree(self, tree: ProcessTree, now: float) -> None:
        if tree.programs != self._programs:
            self._programs = tree.programs
            self._shell_changed = self._shell_in_front
            self.followed = tuple(each.pid for each in tree.programs[-MAX_FOLLOWED:])
            self.followed = self.followed or (tree.shell.pid,)
            self._wchans = {pid: self._wchans[pid] for pid in self.followed if pid in self._wchans}
            if not self._hint:
                self.add_hint(WaitHint.WEAK if tree.programs else WaitHint.STRONG, now)

    def update_wait_channels(self, wait_channels: Mapping[int, str], now: float) -> None:
        for pid in self.followed:
            old, wchan = self._wchans.get(pid), wait_channels.get(pid, "0")
            if old and wchan != old and self._shell_in_front:
                self._shell_changed = True
            if wchan in ("0", old):  # "0": running, so its next wait channel is not known yet
                continue
            self._wchans[pid] = wchan
            if IN_READ.search(wchan) or (old and IN_POLL.search(wchan)):
                self._began_reading |= bool(IN_READ.search(wchan))
                self.add_hint(WaitHint.STRONG, now)
            elif old and self.reading and self.reading.reader != "none":
                self.add_hint(WaitHint.WEAK, now)
        # A process that waits for its child keeps that wait channel until the tree changes.
        rest = [pid for pid in self.followed if not FOR_CHILD.search(self._wchans.get(pid, ""))]
        self.followed = tuple(rest) or self.followed[-1:]

    def is_due(self, now: float) -> bool:
        if self._requested or self.reading is None:
            return True
        # Only an examination tells a shell in the middle of a loop from one at its prompt.
        if self._shell_in_front and (self._shell_changed or self.reading.unread):
            return True
        age = now - self.reading.at
        if self._hint and (self._awaited_line or self._credit + age / SECONDS_PER_CREDIT >= 1):
            return True
        is_ready = self._began_reading or self._is_quiet(now)
        return is_ready or (bool(self._programs) and age >= self._pause)

    def record_reading(self, reading: TtyReading) -> None:
        age = reading.at - self.reading.at if self.reading else 0
        credit = min(FULL_CREDIT, self._credit + age / SECONDS_PER_CREDIT)
        self._credit = credit - 1 if self._hint and credit >= 1 else credit
        if age >= self._pause:
            self._pause = min(PAUSE_GROWTH * self._pause, LAST_PAUSE_SECONDS)
        if self._hint is WaitHint.WEAK and credit < 1 and self._is_quiet(reading.at):
            self._weak_quiet = min(2 * self._weak_quiet, LAST_PAUSE_SECONDS)
        # A program that was caught at work just after it printed may be on its way to a read.
        if not reading.computing or self._is_quiet(reading.at):
            self._hint = None
        self.reading = reading
        self._requested = self._began_reading = self._shell_changed = False

    def _is_quiet(self, now: float) -> bool:
        quiet = STRONG_QUIET_SECONDS if self._hint is WaitHint.STRONG else self._weak_quiet
        return self._hint is not None and now >= self._hint_at + quiet

    @property
    def _shell_in_front(self) -> bool:
        return not self._programs or is_interactive_shell(self._programs[-1])

    @property
    def _awaited_line(self) -> bool:
        """Whether the program was waiting for a line, so that any change may end a question."""
        return self.reading is not None and self.reading.awaits_line


async def examine_due_terminals(
    source: ProcessSource, trees: Mapping[TtySchedule, ProcessTree], wait_channels: dict[int, str]
) -> set[TtySchedule]:
    """Examine the terminals that are due, all at once, and return them."""
    if not source.shows_readers:
        return set()
    now = time.monotonic()
    for schedule, tree in trees.items():
        schedule.update_tree(tree, now)
    followed = (pid for each in trees if not each.is_due(now) for pid in each.followed)
    unread = [pid for pid in followed if pid not in wait_channels]
    wait_channels = wait_channels | await source.wait_channels(unread)
    for schedule in trees:
        schedule.update_wait_channels(wait_channels, now)
    due = {each: _tty_chain(tree) for each, tree in trees.items() if tree.tty and each.is_due(now)}
    if not due:
        return set()
    questions: list[ScriptCall] = []
    for schedule, chain in due.items():
        try_read = "yes" if schedule.may_have_outside_reader else ""
        for tty, processes in chain.items():
            questions.append(("examine", tty, try_read, *(process.pid for process in processes)))
    evidence = ReaderEvidence(await source.script.ask(*questions, ("finish_examining",)), now)
    for schedule, chain in due.items():
        readings = [evidence.reading(tty, processes) for tty, processes in chain.items()]
        schedule.record_reading(_deciding_reading(readings))
    return set(due)


def _tty_chain(tree: ProcessTree) -> dict[str, list[Process]]:
    """The pane's terminal, then each that a program such as sudo or script puts behind it."""
    assert tree.tty
    processes_on: dict[str, list[Process]] = {tree.tty: []}
    tty_of: dict[int, str] = {}
    inner_ttys: dict[str, list[str]] = {}
    for process in tree.programs or (tree.shell,):
        outer = tty_of.get(process.parent, tree.tty)
        tty = tty_of[process.pid] = tree.ttys.get(process.pid) or outer
        if tty not in processes_on:
            inner_ttys.setdefault(outer, []).append(tty)
        processes_on.setdefault(tty, []).append(process)
    chain = [tree.tty]
    # A program with several terminals of its own relays the keys to none of them for sure.
    while len(inner_ttys.get(chain[-1], ())) == 1 and len(chain) < MAX_RELAYS:
        chain += inner_ttys[chain[-1]]
    return {tty: processes_on[tty][-MAX_PROCESSES:] or [tree.shell] for tty in chain}


def _deciding_reading(readings: Sequence[TtyReading]) -> TtyReading:
    """The reading of the innermost tty that gets keys. sudo makes the outer raw, and reads it."""
    for reading in readings[:-1]:
        if reading.in_line_mode or reading.reader == "none":
            return reading
    return readings[-1]
