"""One window's place in the Inbox: the entry that it shows, and what that entry is about."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic, thread_time

from vaulterm.smart.status import Choice
from vaulterm.transport.session import SessionError
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.inbox import answers
from vaulterm.workspace.inbox.entries import Entry, list_entries
from vaulterm.workspace.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.workspace.inbox.selection import Selection
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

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
        self.selection = Selection()
        self.excerpt: Excerpt | None = None  # None until it has been read
        self.closed = False
        self._workspace = workspace
        self._stretched: Pane | None = None
        self._answered: tuple[object, float] = (None, 0.0)
        self._sending = asyncio.Lock()
        self._read: tuple[Entry | None, object] = (None, None)  # and its screen
        self._read_due = 0.0

    @property
    def entries(self) -> list[Entry]:
        return self.selection.entries

    @property
    def entry(self) -> Entry | None:
        return self.selection.entry

    def select(self, index: int) -> None:
        before = self.entry
        self.selection.choose(index)
        self._leave(before)

    def refresh(self, *, stay: bool = False) -> None:
        """With `stay`, the entry is kept even if it is gone, as while a reply to it is written."""
        before = self.entry
        if not stay:
            self.selection.update(list_entries(self._workspace.panes()), monotonic())
        self._leave(before)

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
        if not self.closed and self.entry and self.entry.key == entry.key:
            self.excerpt = excerpt
            self._make_room(entry, excerpt)

    def pick(self, entry: Entry, choice: Choice, text: str = "") -> Awaitable[bool]:
        """False if it was answered a moment ago. CommandError says why else nothing was sent."""
        chosen = self.entry is not None and self.entry.key == entry.key
        shown = self.excerpt if chosen and self.selection.takes_key(monotonic()) else None

        async def send() -> None:
            if shown is None:
                raise CommandError("This question has only just come up. Nothing was sent.")
            self.selection.answering(entry, monotonic(), typed=choice.takes_text)
            await answers.pick(entry, shown, choice.label, text)

        return self._answer(entry, send, final=choice.ticked is None)

    def reply(self, entry: Entry, text: str) -> Awaitable[bool]:
        self.selection.answering(entry, monotonic(), typed=True)
        return self._answer(entry, partial(answers.reply, entry, text), final=True)

    def close(self) -> None:
        self.closed = True
        self._release()

    def _leave(self, before: Entry | None) -> None:
        """Let go of what belonged to the entry that was chosen before."""
        entry = self.entry
        if not (entry and before and entry.key == before.key):
            self.excerpt = None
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

    async def _answer(
        self, entry: Entry, send: Callable[[], Awaitable[None]], *, final: bool
    ) -> bool:
        async with self._sending:  # ticks that come quickly take their turns
            asked, (answered, at) = (entry.key, entry.text), self._answered
            if answered == asked and monotonic() < at + ANSWERED_SECONDS:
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
