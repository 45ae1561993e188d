"""Which entry keys go to. It must never change under the hands of someone who is answering."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.workspace.inbox.entries import Entry

SETTLE_SECONDS = 0.5  # before an entry that came up by itself takes an answer
AFTER_PICK_SECONDS = 3.0
# A typed answer is often asked for twice, and may be typed again without a look at the screen.
AFTER_REPLY_SECONDS = 30.0


class _Answered(NamedTuple):
    entry: Entry
    typed: bool
    until: float


class Selection:
    """Stays with a program that was just answered, for as long as it may ask again."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.entry: Entry | None = None
        self.index = 0  # of `entry`, or of the one that Tab would choose
        self._answered: _Answered | None = None
        self._queued: tuple[object, float] = (None, 0.0)  # a follow-up keeps its question's turn
        self._settles_at: float | None = None  # None until the first update

    @property
    def awaited(self) -> Entry | None:
        """What was answered, while no entry is chosen because its program may ask again."""
        return self._answered.entry if self._answered and self.entry is None else None

    def choose(self, index: int) -> None:
        if self.entries:
            self.index = index % len(self.entries)
            self.entry, self._answered, self._settles_at = self.entries[self.index], None, -math.inf

    def answering(self, entry: Entry, now: float, *, typed: bool) -> None:
        typed &= entry.question is not None
        seconds = AFTER_REPLY_SECONDS if typed else AFTER_PICK_SECONDS
        self._answered = _Answered(entry, typed, now + seconds)
        if self._queued[0] != entry.place:
            self._queued = entry.place, entry.since

    def takes_key(self, now: float) -> bool:
        """A key that comes too soon puts the moment off, so that a held key answers nothing."""
        if self._settles_at is not None and now >= self._settles_at:
            return True
        self._settles_at = now + SETTLE_SECONDS
        return False

    def update(self, entries: Sequence[Entry], now: float) -> None:
        before, self.entries = self.entry, sorted(entries, key=self._turn_of)
        self.entry = entry = self._successor(now)
        if entry:
            self.index = self.entries.index(entry)
        if self._settles_at is None:
            self._settles_at = now
        elif entry and not (before and before.key == entry.key):
            self._answered, self._settles_at = None, now + SETTLE_SECONDS
            if entry.place != self._queued[0]:
                self._queued = None, 0.0

    def _turn_of(self, entry: Entry) -> float:
        place, since = self._queued
        return math.inf if not entry.question else since if entry.place == place else entry.since

    def _successor(self, now: float) -> Entry | None:
        """The same entry; else the same program's next question; else what took its place."""
        answered, last = self._answered, self.entry or self.awaited
        own = [entry for entry in self.entries if last and entry.place == last.place]
        same = (entry for entry in own if last and entry.key == last.key)
        if found := next(same, None) or next((entry for entry in own if entry.question), None):
            return found
        if answered and now < answered.until:
            if answered.typed:
                return own[0] if own else None
            if not own and answered.entry.pane.busy:
                return None
        self._answered = None
        return self.entries[min(self.index, len(self.entries) - 1)] if self.entries else None
