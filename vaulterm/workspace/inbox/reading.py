"""One window's place in the Inbox: the entry that it shows, and what that entry is about."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic, thread_time

from vaulterm.smart.status import Choice
from vaulterm.transport.session import SessionError
from vaulterm.workspace.inbox import answers
from vaulterm.workspace.inbox.entries import Entry, list_entries
from vaulterm.workspace.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

# When one entry gives way to the next by itself, a key meant for the first must not answer it.
SETTLE_SECONDS = 0.5
# On a slow link a question stays up for a moment after its answer, and must not get a second.
ANSWERED_SECONDS = 3.0
TMUX_READ_SECONDS = 1.0
READING_SHARE = 0.05  # of the hub's time, for a long subject under a spinner
TURN_ROWS = 60  # for the last reply of an agent that keeps no scrollback
DIALOG_ROWS = 300
MOST_ROWS = 1000  # what the engines allow


class InboxReading:
    """Call `refresh` and then `read` as often as is wanted, and `close` at the end."""

    def __init__(self, workspace: Workspace) -> None:
        self.entries: list[Entry] = []
        self.entry: Entry | None = None
        self.excerpt: Excerpt | None = None  # None until it has been read
        self.closed = False
        self._workspace = workspace
        self._stretched: Pane | None = None
        self._ready_at = 0.0
        self._answered: tuple[object, float] = (None, 0.0)
        self._sending = asyncio.Lock()
        self._read: tuple[Entry | None, object] = (None, None)  # and its screen
        self._read_due = 0.0

    @property
    def index(self) -> int:
        return self.entries.index(self.entry) if self.entry else 0

    def select(self, index: int) -> None:
        if self.entries:
            self._show(self.entries[index % len(self.entries)])

    def refresh(self, *, stay: bool = False) -> None:
        """With `stay`, the entry is kept even if it is gone, as while a reply to it is written."""
        index, before = self.index, self.entry
        if stay:
            self._show(before)
            return
        self.entries = list_entries(self._workspace.panes())
        entry = self._successor(before, index) if before else next(iter(self.entries), None)
        if before and entry and entry.key != before.key:
            self._ready_at = monotonic() + SETTLE_SECONDS
        self._show(entry)

    async def read(self) -> None:
        """Bring `excerpt` up to date, if its pane may have changed."""
        entry = self.entry
        if entry is None or self._sending.locked() or entry.pane.closed:
            return
        # A window of tmux has to be asked for, and nothing tells when it changes.
        screen = None if entry.tmux_pane else tuple(entry.pane.emulator.screen_rows())
        unchanged = monotonic() < self._read_due or (screen and screen == self._read[1])
        if self.excerpt and entry == self._read[0] and unchanged:
            return
        began = thread_time()
        try:
            excerpt = await read_excerpt(entry)
        except SessionError:  # an answer would be refused for the same reason
            excerpt = Excerpt(cut=True)
        rest = (thread_time() - began) / READING_SHARE
        self._read = entry, screen
        self._read_due = monotonic() + (TMUX_READ_SECONDS if entry.tmux_pane else rest)
        if self.entry and self.entry.key == entry.key:
            self.excerpt = excerpt
            self._make_room(entry, excerpt)

    def pick(self, entry: Entry, choice: Choice, text: str = "") -> Awaitable[bool]:
        """False if the key came too soon to be meant for this entry."""
        shown = self.excerpt or Excerpt()
        send = partial(answers.pick, entry, shown, choice.label, text)
        return self._answer(entry, send, self._is_ready(entry), final=choice.ticked is None)

    def reply(self, entry: Entry, text: str) -> Awaitable[bool]:
        return self._answer(entry, partial(answers.reply, entry, text), True, final=True)

    def close(self) -> None:
        self.entry, self.closed = None, True
        self._release()

    def _successor(self, before: Entry, index: int) -> Entry | None:
        """The same entry; else the same program's next question; else what took its place."""
        same = (entry for entry in self.entries if entry.key == before.key)
        asks = (
            entry for entry in self.entries if entry.key[:2] == before.key[:2] and entry.question
        )
        in_place = self.entries[min(index, len(self.entries) - 1)] if self.entries else None
        return next(same, None) or next(asks, in_place)

    def _show(self, entry: Entry | None) -> None:
        if not (entry and self.entry and entry.key == self.entry.key):
            self.excerpt = None
        self.entry = entry
        pane = self._stretched
        if pane and not (entry and entry.turn and entry.pane is pane and not pane.display.visible):
            self._release()

    def _make_room(self, entry: Entry, excerpt: Excerpt) -> None:
        """An agent cuts what it draws to fit the screen, so a taller screen shows the rest."""
        pane = entry.pane
        if entry.turn is None or entry.tmux_pane or pane.closed or pane.display.visible:
            return
        if (rows := _rows_wanted(entry, excerpt)) > pane.emulator.size[1]:
            self._stretched = pane
            pane.stretch(rows)

    def _release(self) -> None:
        if self._stretched and not self._stretched.closed:
            self._stretched.stretch(0)
        self._stretched = None

    def _is_ready(self, entry: Entry) -> bool:
        seen = self.entry is not None and self.entry.key == entry.key and self.excerpt is not None
        return seen and monotonic() >= self._ready_at

    async def _answer(
        self, entry: Entry, send: Callable[[], Awaitable[None]], ready: bool, *, final: bool
    ) -> bool:
        async with self._sending:  # ticks that come quickly take their turns
            asked, (answered, at) = (entry.key, entry.text), self._answered
            if not ready or (answered == asked and monotonic() < at + ANSWERED_SECONDS):
                return False
            await send()
            if final:
                self._answered = (asked, monotonic())
            return True


def _rows_wanted(entry: Entry, excerpt: Excerpt) -> int:
    emulator = entry.pane.emulator
    height = emulator.size[1]
    if entry.question is None:
        return TURN_ROWS * emulator.modes.alternate_screen
    if height < DIALOG_ROWS and (excerpt.cut or not entry.choices):
        return min(max(DIALOG_ROWS, 2 * (height + excerpt.missing)), MOST_ROWS)
    # While few rows are filled, it has yet to draw itself at this height.
    return MOST_ROWS * (excerpt.cut and len(excerpt.rows) > height // 3)
