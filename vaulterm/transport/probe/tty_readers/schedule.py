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
# refills. Without credit, the terminal must first rest (give no new hint) for a time.
FULL_CREDIT = 4
SECONDS_PER_CREDIT = 30.0
STRONG_REST_SECONDS = 0.3
WEAK_REST_SECONDS = 0.7  # doubled each time that it has led to an examination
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
        self._weak_rest = WEAK_REST_SECONDS
        self._hint: WaitHint | None = None
        self._hint_at = -math.inf
        self._demanded = False
        self._began_reading = False
        self._shell_moved = False  # it has come to the front, or its wait channel has changed

    @property
    def may_have_outside_reader(self) -> bool:
        """A process that is not in front, such as gpg's agent, may be the one that reads."""
        last = self.reading
        had_outside_reader = last and last.mode and last.reader == "none" and not last.in_line_mode
        return bool(self._programs and (self._demanded or had_outside_reader or self._awaited_line))

    def demand(self) -> None:
        """Examine soon: a line was entered, the screen seems to ask, or a reply is to be sent."""
        self._demanded, self._credit = True, FULL_CREDIT
        self._pause, self._weak_rest = FIRST_PAUSE_SECONDS, WEAK_REST_SECONDS

    def note(self, hint: WaitHint, at: float) -> None:
        # The echo of what is typed at a shell's prompt is not worth a scan.
        if self._programs or hint is WaitHint.STRONG or self._awaited_line:
            self._hint = hint
            self._hint_at = max(at, self._hint_at)

    def tree_seen(self, tree: ProcessTree, now: float) -> None:
        if tree.programs != self._programs:
            self._programs = tree.programs
            self._shell_moved = self._shell_in_front
            self.followed = tuple(each.pid for each in tree.programs[-MAX_FOLLOWED:])
            self.followed = self.followed or (tree.shell.pid,)
            self._wchans = {pid: self._wchans[pid] for pid in self.followed if pid in self._wchans}
            if not self._hint:
                self.note(WaitHint.WEAK if tree.programs else WaitHint.STRONG, now)

    def wait_channels_seen(self, wait_channels: Mapping[int, str], now: float) -> None:
        for pid in self.followed:
            old, wchan = self._wchans.get(pid), wait_channels.get(pid, "0")
            if old and wchan != old and self._shell_in_front:
                self._shell_moved = True
            if wchan in ("0", old):  # one that is caught running has not moved yet
                continue
            self._wchans[pid] = wchan
            if IN_READ.search(wchan) or (old and IN_POLL.search(wchan)):
                self._began_reading |= bool(IN_READ.search(wchan))
                self.note(WaitHint.STRONG, now)
            elif old and self.reading and self.reading.reader != "none":
                self.note(WaitHint.WEAK, now)
        # One that waits for its child will not move before the tree changes.
        moving = [pid for pid in self.followed if not FOR_CHILD.search(self._wchans.get(pid, ""))]
        self.followed = tuple(moving) or self.followed[-1:]

    def is_due(self, now: float) -> bool:
        if self._demanded or self.reading is None:
            return True
        # Only an examination tells a shell in the middle of a loop from one at its prompt.
        if self._shell_in_front and (self._shell_moved or self.reading.unread):
            return True
        age = now - self.reading.at
        if self._hint and (self._awaited_line or self._credit + age / SECONDS_PER_CREDIT >= 1):
            return True
        rested = self._began_reading or self._has_rested(now)
        return rested or (bool(self._programs) and age >= self._pause)

    def examined(self, reading: TtyReading) -> None:
        age = reading.at - self.reading.at if self.reading else 0
        credit = min(FULL_CREDIT, self._credit + age / SECONDS_PER_CREDIT)
        self._credit = credit - 1 if self._hint and credit >= 1 else credit
        if age >= self._pause:
            self._pause = min(PAUSE_GROWTH * self._pause, LAST_PAUSE_SECONDS)
        if self._hint is WaitHint.WEAK and credit < 1 and self._has_rested(reading.at):
            self._weak_rest = min(2 * self._weak_rest, LAST_PAUSE_SECONDS)
        # A program that was caught at work just after it printed may be on its way to a read.
        if not reading.at_work or self._has_rested(reading.at):
            self._hint = None
        self.reading, self._demanded, self._began_reading = reading, False, False
        self._shell_moved = False

    def _has_rested(self, now: float) -> bool:
        rest = STRONG_REST_SECONDS if self._hint is WaitHint.STRONG else self._weak_rest
        return self._hint is not None and now >= self._hint_at + rest

    @property
    def _shell_in_front(self) -> bool:
        return not self._programs or is_interactive_shell(self._programs[-1])

    @property
    def _awaited_line(self) -> bool:
        """Whether the program was waiting for a line, so that any change may end a question."""
        return self.reading is not None and self.reading.awaits_line


async def examine(
    source: ProcessSource, trees: Mapping[TtySchedule, ProcessTree], known: dict[int, str]
) -> set[TtySchedule]:
    """Examine the terminals that are due, all at once, and return them. `known`: wait channels."""
    if not source.shows_readers:
        return set()
    now = time.monotonic()
    for schedule, tree in trees.items():
        schedule.tree_seen(tree, now)
    followed = (pid for each in trees if not each.is_due(now) for pid in each.followed)
    known = known | await source.wait_channels([pid for pid in followed if pid not in known])
    for schedule in trees:
        schedule.wait_channels_seen(known, now)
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
        schedule.examined(_deciding_reading([evidence.reading(*link) for link in chain.items()]))
    return set(due)


def _tty_chain(tree: ProcessTree) -> dict[str, list[Process]]:
    """The pane's terminal, then each that a program such as sudo or script puts behind it."""
    assert tree.tty
    on: dict[str, list[Process]] = {tree.tty: []}
    tty_of: dict[int, str] = {}
    behind: dict[str, list[str]] = {}
    for process in tree.programs or (tree.shell,):
        outer = tty_of.get(process.parent, tree.tty)
        tty = tty_of[process.pid] = tree.ttys.get(process.pid) or outer
        if tty not in on:
            behind.setdefault(outer, []).append(tty)
        on.setdefault(tty, []).append(process)
    chain = [tree.tty]
    # A program with several terminals of its own relays the keys to none of them for sure.
    while len(behind.get(chain[-1], ())) == 1 and len(chain) < MAX_RELAYS:
        chain += behind[chain[-1]]
    return {tty: on[tty][-MAX_PROCESSES:] or [tree.shell] for tty in chain}


def _deciding_reading(readings: Sequence[TtyReading]) -> TtyReading:
    """The innermost that gets the keys. sudo and its like make a terminal raw and read it."""
    for reading in readings[:-1]:
        if reading.in_line_mode or reading.reader == "none":
            return reading
    return readings[-1]
