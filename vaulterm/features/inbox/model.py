"""The state of one Inbox page: the selected entry, which keys go to, and its excerpt."""

import math
from collections.abc import Awaitable, Sequence
from time import monotonic, thread_time
from typing import Literal, NamedTuple, TypeAlias

from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.inbox.entries import InboxEntry, list_entries
from vaulterm.features.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.smart.status import Choice
from vaulterm.transport.errors import MachineError
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

AnswerKey: TypeAlias = Literal["choice", "enter", "box"]  # the last opens the box for a reply

SETTLE_SECONDS = 0.5  # an entry that came up by itself takes no answer for this long
REPLACED_SECONDS = 5.0  # a key may be meant for an entry for this long after it has gone
AFTER_PICK_SECONDS = 3.0  # the selection waits this long for an answered program's next question
# A typed answer is often asked for twice, and may be typed again without a look at the screen.
AFTER_REPLY_SECONDS = 30.0
TMUX_READ_SECONDS = 1.0
READING_SHARE = 0.05  # of the hub's time that rereading a changing excerpt may take
TURN_ROWS = 60  # for the last reply of an agent that keeps no scrollback
DIALOG_ROWS = 300
MAX_ROWS = 1000  # what the engines allow


class _RecentAnswer(NamedTuple):
    entry: InboxEntry
    typed: bool
    until: float


class InboxSelection:
    """The chosen entry. After an answer, it stays with that program while it may ask again."""

    def __init__(self) -> None:
        self.entries: list[InboxEntry] = []
        self.entry: InboxEntry | None = None
        self.index = 0  # of `entry`, or of the one that Tab would choose
        self.touched = False  # the user chose `entry`, or pressed a key at it
        self._answered: _RecentAnswer | None = None
        self._replaced: InboxEntry | None = None  # the entry that left the view unanswered
        self._replaced_at = -math.inf
        # The terminal last answered, and its question's time: a follow-up keeps that position.
        self._queue_place: tuple[object, float] = (None, 0.0)
        self._was_updated = False
        self._shown_at = -math.inf  # when `entry` came up by itself
        self._settles_at = self._box_settles_at = -math.inf  # until then, keys are refused
        self._advanced_at = -math.inf  # when the selection last moved to another program by itself
        self._entry_vanished_at = (
            -math.inf
        )  # when the list last lost an entry that was not answered here
        self.done: set[str] = set()  # listed entries that were answered or dismissed here

    @property
    def awaited(self) -> InboxEntry | None:
        """What was answered, while no entry is chosen because its program may ask again."""
        return self._answered.entry if self._answered and self.entry is None else None

    def choose(self, index: int) -> None:
        if self.entries:
            self.index = index % len(self.entries)
            self.entry = self.entries[self.index]
            self.touched = True
            self._answered = self._replaced = None
            self._shown_at = self._advanced_at = -math.inf
            # If the list has just shifted, the user may have aimed at another entry.
            self._settles_at = self._box_settles_at = self._entry_vanished_at + SETTLE_SECONDS

    def next_index(self, now: float) -> int:
        """Where Tab leads. Just after the Inbox went on by itself, that is where it went."""
        is_settled = self.entry and now >= self._advanced_at + SETTLE_SECONDS
        return self.index + 1 if is_settled else self.index

    def return_to(self, entry: InboxEntry) -> None:
        """Choose an entry again because the reply to it was refused. It may have left the list."""
        others = [each for each in self.entries if each.id != entry.id]
        self.entries = sorted([*others, entry], key=self._queue_position)
        self.index, self.entry = self.entries.index(entry), entry
        self.touched = True
        self._answered = None

    def mark_answered(self, entry: InboxEntry, now: float, *, typed: bool) -> None:
        typed &= entry.question is not None
        seconds = AFTER_REPLY_SECONDS if typed else AFTER_PICK_SECONDS
        self._answered = _RecentAnswer(entry, typed, now + seconds)
        self.done.add(entry.id)
        if self._queue_place[0] != entry.place:
            self._queue_place = entry.place, entry.since

    def pause_answers(self, now: float) -> None:
        """Refuse answers for a moment, because what is shown has just changed."""
        self._settles_at = now + SETTLE_SECONDS

    def refusal_reason(self, now: float, key: AnswerKey) -> str | None:
        """Why a key cannot answer now. Each refused key restarts the wait, so a held one fails."""
        replaced = self._replaced if now < self._replaced_at + REPLACED_SECONDS else None
        self._replaced = None
        # A box shows what it is for, so it may open at once unless another's was just on offer.
        if now < (self._box_settles_at if key == "box" else self._settles_at):
            reason = "This has only just come up"
        elif replaced and (replaced.question or key == "enter"):
            reason = "This is not what was here a moment ago"
        else:
            return None
        self._settles_at = self._box_settles_at = now + SETTLE_SECONDS
        return reason

    def update(self, entries: Sequence[InboxEntry], now: float) -> None:
        listed = {each.id for each in entries}
        before, last = self.entry, self.entry or self.awaited
        if any(each.id not in listed and each.id not in self.done for each in self.entries):
            self._entry_vanished_at = now
        self.entries = sorted(entries, key=self._queue_position)
        self.entry = entry = self._next_entry(now)
        if entry:
            self.index = self.entries.index(entry)
        if self._was_updated and (entry and entry.id) != (before and before.id):
            if before and before.id not in self.done and now >= self._shown_at + SETTLE_SECONDS:
                self._replaced, self._replaced_at = before, now
            if before and (before.takes_reply or before.text_choice):
                self._box_settles_at = now + SETTLE_SECONDS
            if entry:
                self._on_new_entry(entry, last, now)
        self._was_updated = True
        self.done &= listed

    def _on_new_entry(self, entry: InboxEntry, last: InboxEntry | None, now: float) -> None:
        self._answered = None
        self.touched = False
        self._shown_at = now
        left = last and all(each.id != last.id for each in self.entries)
        self._advanced_at = now if last and left and last.place != entry.place else -math.inf
        self.pause_answers(now)
        if entry.place != self._queue_place[0]:
            self._queue_place = None, 0.0

    def _queue_position(self, entry: InboxEntry) -> float:
        place, since = self._queue_place
        if not entry.question:
            return math.inf
        return since if entry.place == place else entry.since

    def _next_entry(self, now: float) -> InboxEntry | None:
        """The same entry; else the same program's next question; else what took its place."""
        answered, last = self._answered, self.entry or self.awaited
        same_place = [entry for entry in self.entries if last and entry.place == last.place]
        question = next((entry for entry in (*same_place, *self.entries) if entry.question), None)
        if same := next((entry for entry in same_place if last and entry.id == last.id), None):
            return same if same.question or self.touched or answered else question or same
        if question in same_place:
            return question
        if answered and now < answered.until:
            if answered.typed:
                return same_place[0] if same_place else None
            if not same_place and answered.entry.pane.busy:
                return None
        self._answered = None
        following = self.entries[min(self.index, len(self.entries) - 1)] if self.entries else None
        return following if following and following.question else question or following


class InboxModel:
    """Keeps the selected entry's excerpt current. Call `refresh` and then `read` to update it."""

    def __init__(self, workspace: Workspace) -> None:
        self.selection = InboxSelection()
        self._excerpts: dict[str, Excerpt] = {}  # the last one read, by its entry's id
        self.closed = False
        self.tabs = workspace.tabs
        self._workspace = workspace
        self._stretched: Pane | None = None
        self._last_read: tuple[InboxEntry | None, object] = (None, None)  # with its screen
        self._read_due = 0.0

    @property
    def entries(self) -> list[InboxEntry]:
        return self.selection.entries

    @property
    def entry(self) -> InboxEntry | None:
        return self.selection.entry

    @property
    def excerpt(self) -> Excerpt | None:
        """The selected entry's excerpt, once it has been read."""
        return self._excerpts.get(self.entry.id) if self.entry else None

    def refresh(self, *, stay: bool = False) -> None:
        """List the entries again. `stay` keeps a vanished one, as while a reply is written."""
        if not stay:
            self.selection.update(list_entries(self._workspace.panes()), monotonic())
        if self.excerpt is None:
            self._excerpts.clear()
        # An agent that was just answered stays tall for its next question.
        pane, entry = self._stretched, self.entry or self.selection.awaited
        stays_tall = entry and entry.turn and entry.pane is pane
        if pane and (pane.display.visible or not stays_tall):
            self._restore_height()

    async def read(self) -> None:
        """Bring `excerpt` up to date, if its pane may have changed."""
        entry = self.entry
        if entry is None or entry.pane.closed:
            return
        if self.excerpt and entry.pane.question_log.history_of(entry.tmux_pane).sending.locked():
            return
        # A tmux window is polled, since nothing reports its changes.
        screen = None if entry.tmux_pane else tuple(entry.pane.emulator.screen_rows())
        unchanged = monotonic() < self._read_due or (screen and screen == self._last_read[1])
        if self.excerpt and entry == self._last_read[0] and unchanged:
            return
        began = thread_time()
        try:
            excerpt = await read_excerpt(entry)
        except MachineError:  # an answer would be refused for the same reason
            excerpt = Excerpt(cut=True)
        pause = (thread_time() - began) / READING_SHARE
        self._last_read = entry, screen
        self._read_due = monotonic() + (TMUX_READ_SECONDS if entry.tmux_pane else pause)
        if not self.closed and self.entry and self.entry.id == entry.id:
            old, self._excerpts = self.excerpt, {entry.id: excerpt}
            changed = old and not old.cut and old.words != excerpt.words
            if entry.turn and entry.choices and changed:
                self.selection.pause_answers(monotonic())  # the same question, about something else
            self._stretch_to_fit(entry, excerpt)

    def pick(self, entry: InboxEntry, choice: Choice, text: str = "") -> Awaitable[None]:
        """Begin to answer with a choice. A CommandError, now or when awaited, says why not."""
        if self.excerpt is None or self.entry is None or self.entry.id != entry.id:
            raise CommandError("This has only just come up. Nothing was sent.")
        sending = AnswerSender(entry).pick(self.excerpt, choice, text)
        if choice.ticked is None:
            self.selection.mark_answered(entry, monotonic(), typed=choice.takes_text)
        return sending

    def reply(self, entry: InboxEntry, text: str) -> Awaitable[None]:
        sending = AnswerSender(entry).reply(text)
        self.selection.mark_answered(entry, monotonic(), typed=True)
        return sending

    def close(self) -> None:
        self.closed = True
        self._restore_height()

    def _stretch_to_fit(self, entry: InboxEntry, excerpt: Excerpt) -> None:
        """Make a hidden agent's pane taller, so that it draws what it would cut to fit."""
        pane = entry.pane
        if entry.turn is None or entry.tmux_pane or pane.closed or pane.display.visible:
            return
        if (rows := _height_needed_to_read(entry, excerpt)) > pane.emulator.size[1]:
            self._stretched = pane
            pane.set_min_rows(rows)

    def _restore_height(self) -> None:
        if self._stretched and not self._stretched.closed:
            self._stretched.set_min_rows(0)
        self._stretched = None


def _height_needed_to_read(entry: InboxEntry, excerpt: Excerpt) -> int:
    emulator = entry.pane.emulator
    height = emulator.size[1]
    if entry.question is None:
        return TURN_ROWS if emulator.modes.alternate_screen else 0
    if height < DIALOG_ROWS and (excerpt.cut or not entry.choices):
        return min(max(DIALOG_ROWS, 2 * (height + excerpt.missing)), MAX_ROWS)
    # While few rows are filled, the agent has yet to draw itself at this height.
    return MAX_ROWS if excerpt.cut and len(excerpt.rows) > height // 3 else 0
