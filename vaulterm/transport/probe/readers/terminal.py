"""When a terminal is worth examining. That costs processes, so a busy one has to earn it."""

import math
import re
from collections.abc import Mapping
from enum import Enum

from vaulterm.smart.events import Process, TtyReading
from vaulterm.transport.probe.readers.findings import IN_POLL, IN_READ
from vaulterm.transport.probe.trees import Tree

FULL_CREDIT = 4  # examinations at the first sign of change, after a line is entered
SECONDS_PER_CREDIT = 20.0
# A thread may begin to read with no sign at all, so there is a look now and then regardless.
FIRST_PAUSE_SECONDS = 0.9
LAST_PAUSE_SECONDS = 60.0
MAX_FOLLOWED = 8  # processes whose place of sleep is read at every look

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()].|.)")
_ASKING = re.compile(r"(?:[:?：？>›»]\s*|[\])] |/\w+[\])]\s*)$|[❯○◯◻└]")


class Sign(Enum):
    """A sign that a program may have begun to wait, as the seconds of rest that must follow it."""

    STRONG = 0.3
    WEAK = 1.6
    FAINT = math.inf


def sign_of(output: bytes) -> Sign:
    text = _ESCAPES.sub("", output.decode(errors="replace"))
    if _ASKING.search(text):
        return Sign.STRONG
    return Sign.FAINT if output.endswith(b"\r\n") and b"\x1b[?25l" not in output else Sign.WEAK


class Terminal:
    """A terminal's last examination, and what has happened on it since."""

    def __init__(self) -> None:
        self.reading: TtyReading | None = None
        self.followed: tuple[int, ...] = ()
        self._programs: tuple[Process, ...] | None = None
        self._places: dict[int, str] = {}
        self._credit: float = FULL_CREDIT
        self._pause = FIRST_PAUSE_SECONDS
        self._sign: Sign | None = None
        self._sign_at = -math.inf
        self._demanded = False

    def demand(self) -> None:
        """A line was entered, or a reply is about to be sent."""
        self._demanded, self._credit, self._pause = True, FULL_CREDIT, FIRST_PAUSE_SECONDS

    def note(self, sign: Sign, at: float) -> None:
        if self._programs or sign is Sign.STRONG or self._holds_a_line:
            # A shell's prompt, and the echo of what is typed at it, are not worth a look.
            if self._sign is None or sign is not Sign.FAINT:
                self._sign = sign
            self._sign_at = max(at, self._sign_at)

    def tree_seen(self, tree: Tree, places: Mapping[int, str], now: float) -> None:
        if tree.programs != self._programs:
            self._programs = tree.programs
            parents = {process.parent for process in tree.programs}
            leaves = [process.pid for process in tree.programs if process.pid not in parents]
            self.followed = tuple(leaves[-MAX_FOLLOWED:]) or (tree.shell.pid,)
            self.note(Sign.WEAK if tree.programs else Sign.STRONG, now)
        # A process that is caught running has not moved yet.
        asleep = {pid: place for pid in self.followed if (place := places.get(pid, "0")) != "0"}
        for pid, place in asleep.items():
            if place == self._places.get(pid, place):
                continue
            if IN_READ.search(place) or IN_POLL.search(place):
                self.note(Sign.STRONG, now)
            elif self.reading and self.reading.reader != "none":
                self.note(Sign.WEAK, now)
        self._places = {pid: self._places[pid] for pid in self.followed if pid in self._places}
        self._places |= asleep

    def is_due(self, now: float) -> bool:
        if self._demanded or self.reading is None:
            return True
        age = now - self.reading.at
        if self._sign and (self._holds_a_line or self._credit + age / SECONDS_PER_CREDIT >= 1):
            return True
        if self._sign and now >= self._sign_at + self._sign.value:
            return True
        return bool(self._programs) and age >= self._pause

    def examined(self, reading: TtyReading) -> None:
        age = reading.at - self.reading.at if self.reading else 0
        credit = min(FULL_CREDIT, self._credit + age / SECONDS_PER_CREDIT)
        self._credit = max(0, credit - 1) if self._sign else credit
        if age >= self._pause:
            self._pause = min(2 * self._pause, LAST_PAUSE_SECONDS)
        self.reading, self._sign, self._demanded = reading, None, False

    @property
    def _holds_a_line(self) -> bool:
        """It was waiting for a line, so any change may be the end of a question."""
        reading = self.reading
        return bool(reading and reading.reader == "blocked" and reading.in_line_mode)
