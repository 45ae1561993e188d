"""When a terminal is worth examining. That costs processes, so a busy one has to earn it."""

import math
from collections.abc import Mapping
from enum import Enum, auto

from vaulterm.smart.events import Process, TtyReading
from vaulterm.transport.probe.readers.findings import FOR_CHILD, IN_POLL, IN_READ
from vaulterm.transport.probe.trees import Tree

FULL_CREDIT = 4  # examinations at the first sign of change, after a line is entered
SECONDS_PER_CREDIT = 30.0
STRONG_REST_SECONDS = 0.3  # that must follow a sign when there is no credit
WEAK_REST_SECONDS = 0.7  # doubled whenever such a rest turns out to be only a pause
# A thread may begin to read with no sign at all, so there is a look now and then regardless.
FIRST_PAUSE_SECONDS = 0.9
PAUSE_GROWTH = 3
LAST_PAUSE_SECONDS = 60.0
MAX_FOLLOWED = 8  # processes whose place of sleep is read at every look


class Sign(Enum):
    """A sign that a program may have begun to wait."""

    STRONG = auto()
    WEAK = auto()


class Terminal:
    """A terminal's last examination, and what has happened on it since."""

    def __init__(self) -> None:
        self.reading: TtyReading | None = None
        self.followed: tuple[int, ...] = ()
        self._programs: tuple[Process, ...] | None = None
        self._places: dict[int, str] = {}
        self._credit: float = FULL_CREDIT
        self._pause = FIRST_PAUSE_SECONDS
        self._weak_rest = WEAK_REST_SECONDS
        self._sign: Sign | None = None
        self._sign_at = -math.inf
        self._demanded = False
        self._moved = False  # into a read, which is always worth a look

    @property
    def may_be_lent(self) -> bool:
        """A process that is not in front, such as gpg's agent, may be the one that reads."""
        last = self.reading
        was_lent = last and last.mode and last.reader == "none" and not last.in_line_mode
        return bool(self._programs and (self._demanded or was_lent or self._holds_a_line))

    def demand(self) -> None:
        """A line was entered, the screen seems to ask, or a reply is about to be sent."""
        self._demanded, self._credit = True, FULL_CREDIT
        self._pause, self._weak_rest = FIRST_PAUSE_SECONDS, WEAK_REST_SECONDS

    def note(self, sign: Sign, at: float) -> None:
        # The echo of what is typed at a shell's prompt is not worth a look.
        if self._programs or sign is Sign.STRONG or self._holds_a_line:
            self._sign = sign
            self._sign_at = max(at, self._sign_at)

    def tree_seen(self, tree: Tree, now: float) -> None:
        if tree.programs != self._programs:
            self._programs = tree.programs
            self.followed = tuple(each.pid for each in tree.programs[-MAX_FOLLOWED:])
            self.followed = self.followed or (tree.shell.pid,)
            self._places = {pid: self._places[pid] for pid in self.followed if pid in self._places}
            if not self._sign:
                self.note(Sign.WEAK if tree.programs else Sign.STRONG, now)

    def places_seen(self, places: Mapping[int, str], now: float) -> None:
        for pid in self.followed:
            old, place = self._places.get(pid), places.get(pid, "0")
            if place in ("0", old):  # one that is caught running has not moved yet
                continue
            self._places[pid] = place
            if IN_READ.search(place) or (old and IN_POLL.search(place)):
                self._moved |= bool(IN_READ.search(place))
                self.note(Sign.STRONG, now)
            elif old and self.reading and self.reading.reader != "none":
                self.note(Sign.WEAK, now)
        # One that waits for its child will not move before the tree changes.
        moving = [pid for pid in self.followed if not FOR_CHILD.search(self._places.get(pid, ""))]
        self.followed = tuple(moving) or self.followed[-1:]

    def is_due(self, now: float) -> bool:
        if self._demanded or self.reading is None:
            return True
        age = now - self.reading.at
        if self._sign and (self._holds_a_line or self._credit + age / SECONDS_PER_CREDIT >= 1):
            return True
        rested = self._moved or self._has_rested(now)
        return rested or (bool(self._programs) and age >= self._pause)

    def examined(self, reading: TtyReading) -> None:
        age = reading.at - self.reading.at if self.reading else 0
        credit = min(FULL_CREDIT, self._credit + age / SECONDS_PER_CREDIT)
        self._credit = credit - 1 if self._sign and credit >= 1 else credit
        if age >= self._pause:
            self._pause = min(PAUSE_GROWTH * self._pause, LAST_PAUSE_SECONDS)
        if self._sign is Sign.WEAK and credit < 1 and self._has_rested(reading.at):
            self._weak_rest = min(2 * self._weak_rest, LAST_PAUSE_SECONDS)
        # A program that was caught at work just after it printed may be on its way to a read.
        if not reading.at_work or self._has_rested(reading.at):
            self._sign = None
        self.reading, self._demanded, self._moved = reading, False, False

    def _has_rested(self, now: float) -> bool:
        rest = STRONG_REST_SECONDS if self._sign is Sign.STRONG else self._weak_rest
        return self._sign is not None and now >= self._sign_at + rest

    @property
    def _holds_a_line(self) -> bool:
        """It was waiting for a line, so any change may be the end of a question."""
        return self.reading is not None and self.reading.awaits_line
