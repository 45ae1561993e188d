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


class _Answered(NamedTuple):
    entry: InboxEntry
    typed: bool
    until: float


class _ReplacedEntry(NamedTuple):
    entry: InboxEntry
    until: float


class InboxSelection:
    """The chosen entry. It stays with a program that was answered, while that may ask again."""

    def __init__(self) -> None:
        self.entries: list[InboxEntry] = []
        self.entry: InboxEntry | None = None
        self.index = 0  # of `entry`, or of the one that Tab would choose
        self.touched = False  # the user chose `entry`, or pressed a key at it
        self._answered: _Answered | None = None
        self._replaced: _ReplacedEntry | None = None  # it was on view, and left unanswered
        # The terminal last answered, and its question's time: a follow-up keeps that position.
        self._queue_place: tuple[object, float] = (None, 0.0)
        self._was_updated = False
        self._shown_at = -math.inf  # when `entry` came up by itself
        self._settles_at = self._box_settles_at = -math.inf  # until then, keys are refused
        self._advanced_at = -math.inf  # when it last went on to another program by itself
        self._lost_at = -math.inf  # when the list last lost an entry that was not answered here
        self._done: set[str] = set()  # listed entries that were answered or dismissed here

    @property
    def awaited(self) -> InboxEntry | None:
        """What was answered, while no entry is chosen because its program may ask again."""
        return self._answered.entry if self._answered and self.entry is None else None

    def choose(self, index: int) -> None:
        if self.entries:
            self.index = index % len(self.entries)
            self.entry, self._answered, self._replaced = self.entries[self.index], None, None
            self.touched, self._shown_at, self._advanced_at = True, -math.inf, -math.inf
            # If the list has just shifted, the user may have aimed at another entry.
            self._settles_at = self._box_settles_at = self._lost_at + SETTLE_SECONDS

    def next_index(self, now: float) -> int:
        """Where Tab leads. Just after the Inbox went on by itself, that is where it went."""
        return self.index + bool(self.entry and now >= self._advanced_at + SETTLE_SECONDS)

    def return_to(self, entry: InboxEntry) -> None:
        """Choose an entry again because the reply to it was refused. It may have left the list."""
        others = [each for each in self.entries if each.id != entry.id]
        self.entries = sorted([*others, entry], key=self._queue_position)
        self.index = self.entries.index(entry)
        self.entry, self._answered, self.touched = entry, None, True

    def answering(self, entry: InboxEntry, now: float, *, typed: bool) -> None:
        typed &= entry.question is not None
        seconds = AFTER_REPLY_SECONDS if typed else AFTER_PICK_SECONDS
        self._answered = _Answered(entry, typed, now + seconds)
        self.mark_done(entry)
        if self._queue_place[0] != entry.place:
            self._queue_place = entry.place, entry.since

    def mark_done(self, entry: InboxEntry) -> None:
        self._done.add(entry.id)

    def unmark_done(self, entry: InboxEntry) -> None:
        self._done.discard(entry.id)

    def pause_answers(self, now: float) -> None:
        """Refuse answers for a moment, because what is shown has just changed."""
        self._settles_at = now + SETTLE_SECONDS

    def refusal_reason(self, now: float, key: AnswerKey) -> str | None:
        """Why a key cannot answer now. Each refused key restarts the wait, so a held one fails."""
        replaced, self._replaced = self._replaced, None
        # A box shows what it is for, so it may open at once unless another's was just on offer.
        if now < (self._box_settles_at if key == "box" else self._settles_at):
            reason = "This has only just come up"
        elif replaced and now < replaced.until and (replaced.entry.question or key == "enter"):
            reason = "This is not what was here a moment ago"
        else:
            return None
        self._settles_at = self._box_settles_at = now + SETTLE_SECONDS
        return reason

    def update(self, entries: Sequence[InboxEntry], now: float) -> None:
        listed, before, last = {each.id for each in entries}, self.entry, self.entry or self.awaited
        if any(each.id not in listed and each.id not in self._done for each in self.entries):
            self._lost_at = now
        self.entries = sorted(entries, key=self._queue_position)
        self.entry = entry = self._next_entry(now)
        if entry:
            self.index = self.entries.index(entry)
        if self._was_updated and (entry and entry.id) != (before and before.id):
            if before and before.id not in self._done and now >= self._shown_at + SETTLE_SECONDS:
                self._replaced = _ReplacedEntry(before, now + REPLACED_SECONDS)
            if before and (before.takes_reply or before.text_choice):
                self._box_settles_at = now + SETTLE_SECONDS
            if entry:
                self._note_new_entry(entry, last, now)
        self._was_updated = True
        self._done &= listed

    def _note_new_entry(self, entry: InboxEntry, last: InboxEntry | None, now: float) -> None:
        self._answered, self.touched, self._shown_at = None, False, now
        left = last and all(each.id != last.id for each in self.entries)
        self._advanced_at = now if last and left and last.place != entry.place else -math.inf
        self.pause_answers(now)
        if entry.place != self._queue_place[0]:
            self._queue_place = None, 0.0

    def _queue_position(self, entry: InboxEntry) -> float:
        place, since = self._queue_place
        return math.inf if not entry.question else since if entry.place == place else entry.since

    def _next_entry(self, now: float) -> InboxEntry | None:
        """The same entry; else the same program's next question; else what took its place."""
        answered, last = self._answered, self.entry or self.awaited
        own = [entry for entry in self.entries if last and entry.place == last.place]
        question = next((entry for entry in (*own, *self.entries) if entry.question), None)
        if same := next((entry for entry in own if last and entry.id == last.id), None):
            return same if same.question or self.touched or answered else question or same
        if question in own:
            return question
        if answered and now < answered.until:
            if answered.typed:
                return own[0] if own else None
            if not own and answered.entry.pane.busy:
                return None
        self._answered = None
        following = self.entries[min(self.index, len(self.entries) - 1)] if self.entries else None
        return following if following and following.question else question or following


class InboxReading:
    """Keeps the selected entry's excerpt current. Call `refresh` and then `read` to update it."""

    def __init__(self, workspace: Workspace) -> None:
        self.selection = InboxSelection()
        self.excerpt: Excerpt | None = None  # None until it has been read
        self._excerpt_id = ""  # of the entry that it belongs to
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

    def select(self, index: int) -> None:
        self.selection.choose(index)
        self._follow_selection()

    def return_to(self, entry: InboxEntry) -> None:
        self.selection.return_to(entry)
        self._follow_selection()

    def refresh(self, *, stay: bool = False) -> None:
        """List the entries again. `stay` keeps a vanished one, as while a reply is written."""
        if not stay:
            self.selection.update(list_entries(self._workspace.panes()), monotonic())
        self._follow_selection()

    async def read(self) -> None:
        """Bring `excerpt` up to date, if its pane may have changed."""
        entry = self.entry
        if entry is None or entry.pane.closed:
            return
        if self.excerpt and entry.pane.question_log.at(entry.tmux_pane).sending.locked():
            return
        # A window of tmux has to be asked for, and nothing tells when it changes.
        screen = None if entry.tmux_pane else tuple(entry.pane.emulator.screen_rows())
        unchanged = monotonic() < self._read_due or (screen and screen == self._last_read[1])
        if self.excerpt and entry == self._last_read[0] and unchanged:
            return
        began = thread_time()
        try:
            excerpt = await read_excerpt(entry)
        except MachineError:  # an answer would be refused for the same reason
            excerpt = Excerpt(cut=True)
        rest = (thread_time() - began) / READING_SHARE
        self._last_read = entry, screen
        self._read_due = monotonic() + (TMUX_READ_SECONDS if entry.tmux_pane else rest)
        if not self.closed and self.entry and self.entry.id == entry.id:
            old, self.excerpt, self._excerpt_id = self.excerpt, excerpt, entry.id
            if entry.turn and entry.choices and old and not old.cut and old.words != excerpt.words:
                self.selection.pause_answers(monotonic())  # the same question, about something else
            self._stretch_to_fit(entry, excerpt)

    def pick(self, entry: InboxEntry, choice: Choice, text: str = "") -> Awaitable[None]:
        """Begin to answer with a choice. A CommandError, now or when awaited, says why not."""
        if self.excerpt is None or self.entry is None or self.entry.id != entry.id:
            raise CommandError("This has only just come up. Nothing was sent.")
        sending = AnswerSender(entry).pick(self.excerpt, choice, text)
        if choice.ticked is None:
            self.selection.answering(entry, monotonic(), typed=choice.takes_text)
        return sending

    def reply(self, entry: InboxEntry, text: str) -> Awaitable[None]:
        sending = AnswerSender(entry).reply(text)
        self.selection.answering(entry, monotonic(), typed=True)
        return sending

    def close(self) -> None:
        self.closed = True
        self._restore_height()

    def _follow_selection(self) -> None:
        """Drop the excerpt and undo the stretch that belonged to an earlier entry."""
        entry = self.entry
        if not (entry and entry.id == self._excerpt_id):
            self.excerpt = None
        # An agent that was just answered stays tall for its next question.
        pane, entry = self._stretched, entry or self.selection.awaited
        if pane and not (entry and entry.turn and entry.pane is pane and not pane.display.visible):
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
        return TURN_ROWS * emulator.modes.alternate_screen
    if height < DIALOG_ROWS and (excerpt.cut or not entry.choices):
        return min(max(DIALOG_ROWS, 2 * (height + excerpt.missing)), MAX_ROWS)
    # While few rows are filled, it has yet to draw itself at this height.
    return MAX_ROWS * (excerpt.cut and len(excerpt.rows) > height // 3)
