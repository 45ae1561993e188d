"""Examining who reads each terminal, and how often. It costs processes, so it is rationed."""

import math
import time
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from vaulterm.smart.events import Process, TtyReading
from vaulterm.transport.probe.process_sources import ProcessSource
from vaulterm.transport.probe.readers.findings import FOR_CHILD, IN_POLL, IN_READ, Findings
from vaulterm.transport.probe.script import ScriptCall
from vaulterm.transport.probe.trees import ProcessTree, is_interactive_shell

FULL_CREDIT = 4  # prompt examinations that a terminal is allowed after a line is entered
SECONDS_PER_CREDIT = 30.0
STRONG_REST_SECONDS = 0.3  # that must follow a sign when there is no credit
WEAK_REST_SECONDS = 0.7  # doubled whenever such a rest turns out to be only a pause
# A thread may begin to read with no sign at all, so there is a look now and then regardless.
FIRST_PAUSE_SECONDS = 0.9
PAUSE_GROWTH = 3
LAST_PAUSE_SECONDS = 60.0
MAX_FOLLOWED = 8  # processes whose place of sleep is read at every look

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
        self._places: dict[int, str] = {}
        self._credit: float = FULL_CREDIT
        self._pause = FIRST_PAUSE_SECONDS
        self._weak_rest = WEAK_REST_SECONDS
        self._hint: WaitHint | None = None
        self._hint_at = -math.inf
        self._demanded = False
        self._moved = False  # into a read, which is always worth a look
        self._shell_moved = False  # into the front, or out of its read

    @property
    def may_have_outside_reader(self) -> bool:
        """A process that is not in front, such as gpg's agent, may be the one that reads."""
        last = self.reading
        had_outside_reader = last and last.mode and last.reader == "none" and not last.in_line_mode
        return bool(self._programs and (self._demanded or had_outside_reader or self._awaited_line))

    def demand(self) -> None:
        """A line was entered, the screen seems to ask, or a reply is about to be sent."""
        self._demanded, self._credit = True, FULL_CREDIT
        self._pause, self._weak_rest = FIRST_PAUSE_SECONDS, WEAK_REST_SECONDS

    def note(self, hint: WaitHint, at: float) -> None:
        # The echo of what is typed at a shell's prompt is not worth a look.
        if self._programs or hint is WaitHint.STRONG or self._awaited_line:
            self._hint = hint
            self._hint_at = max(at, self._hint_at)

    def tree_seen(self, tree: ProcessTree, now: float) -> None:
        if tree.programs != self._programs:
            self._programs = tree.programs
            self._shell_moved = self._shell_in_front
            self.followed = tuple(each.pid for each in tree.programs[-MAX_FOLLOWED:])
            self.followed = self.followed or (tree.shell.pid,)
            self._places = {pid: self._places[pid] for pid in self.followed if pid in self._places}
            if not self._hint:
                self.note(WaitHint.WEAK if tree.programs else WaitHint.STRONG, now)

    def places_seen(self, places: Mapping[int, str], now: float) -> None:
        for pid in self.followed:
            old, place = self._places.get(pid), places.get(pid, "0")
            if old and place != old and self._shell_in_front:
                self._shell_moved = True
            if place in ("0", old):  # one that is caught running has not moved yet
                continue
            self._places[pid] = place
            if IN_READ.search(place) or (old and IN_POLL.search(place)):
                self._moved |= bool(IN_READ.search(place))
                self.note(WaitHint.STRONG, now)
            elif old and self.reading and self.reading.reader != "none":
                self.note(WaitHint.WEAK, now)
        # One that waits for its child will not move before the tree changes.
        moving = [pid for pid in self.followed if not FOR_CHILD.search(self._places.get(pid, ""))]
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
        rested = self._moved or self._has_rested(now)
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
        self.reading, self._demanded, self._moved = reading, False, False
        self._shell_moved = False

    def _has_rested(self, now: float) -> bool:
        rest = STRONG_REST_SECONDS if self._hint is WaitHint.STRONG else self._weak_rest
        return self._hint is not None and now >= self._hint_at + rest

    @property
    def _shell_in_front(self) -> bool:
        return not self._programs or is_interactive_shell(self._programs[-1])

    @property
    def _awaited_line(self) -> bool:
        """It was waiting for a line, so any change may be the end of a question."""
        return self.reading is not None and self.reading.awaits_line


async def examine(
    source: ProcessSource, trees: Mapping[TtySchedule, ProcessTree], places: Mapping[int, str]
) -> set[TtySchedule]:
    """Examine the terminals that are due, all in one question, and return them."""
    if not source.shows_readers:
        return set()
    now = time.monotonic()
    for terminal, tree in trees.items():
        terminal.tree_seen(tree, now)
    followed = (pid for each in trees if not each.is_due(now) for pid in each.followed)
    places = {**places, **await source.places([pid for pid in followed if pid not in places])}
    for terminal in trees:
        terminal.places_seen(places, now)
    due = {each: _chain(tree) for each, tree in trees.items() if tree.tty and each.is_due(now)}
    if not due:
        return set()
    questions: list[ScriptCall] = [
        (
            "examine",
            tty,
            "yes" * terminal.may_have_outside_reader,
            *(process.pid for process in processes),
        )
        for terminal, chain in due.items()
        for tty, processes in chain.items()
    ]
    findings = Findings(await source.script.ask(*questions, ("examine_closely",)), now)
    for terminal, chain in due.items():
        terminal.examined(_innermost([findings.reading(*link) for link in chain.items()]))
    return set(due)


def _chain(tree: ProcessTree) -> dict[str, list[Process]]:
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


def _innermost(readings: Sequence[TtyReading]) -> TtyReading:
    """A relay makes its terminal raw and reads it. A program that drives another does neither."""
    for reading in readings[:-1]:
        if reading.in_line_mode or reading.reader == "none":
            return reading
    return readings[-1]
