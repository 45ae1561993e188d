"""What the Review page shows: a pane's changes, read again for as long as the page is open."""

import asyncio
import contextlib
from collections.abc import Callable
from time import monotonic

from vaulterm.features.review.checkouts import git_of, likely_git_of
from vaulterm.features.review.comments import ReviewNotes, ReviewStore, checkout_key
from vaulterm.transport.git.changes import ChangedFile, ChangeReader, ChangeSet, DiffScope
from vaulterm.transport.git.runner import Git, NotARepository
from vaulterm.workspace.errors import EXPECTED
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import find_tmux_pane

REFRESH_SECONDS = 1.5
MAX_PAUSE_SECONDS = 10.0
PAUSE_FACTOR = 3  # a slow checkout is read for at most a quarter of the time


class ReviewModel:
    """The changes in one program's folder. In the user's tmux, it stays with its first pane."""

    def __init__(self, store: ReviewStore, pane: Pane, tmux_pane: str | None) -> None:
        active = find_tmux_pane(pane)
        self.store, self.pane = store, pane
        self.tmux_pane = tmux_pane or (active.id if active else None)
        self.scope: DiffScope = "uncommitted"
        self.changes: ChangeSet | None = None
        self.problem = ""  # why `changes` may be out of date
        self._reader = ChangeReader()

    @property
    def git(self) -> Git:
        return Git(self.pane.machine, self.changes.tree.root if self.changes else "")

    @property
    def key(self) -> str:
        return checkout_key(self.pane.machine, self.git.folder)

    @property
    def notes(self) -> ReviewNotes:
        return self.store[self.key]

    def files(self) -> list[ChangedFile]:
        """The changed files, then any others that still have comments."""
        files = self.changes.files if self.changes else []
        others = {each.path for each in self.notes.comments} - {file.path for file in files}
        return files + [ChangedFile(path, "unchanged", content="text") for path in sorted(others)]

    async def follow(self, on_change: Callable[[], object]) -> None:
        """Read until cancelled. The likely folder is read first, since confirming it is slow."""
        await self.store.load()
        folder_is_guess = self.changes is None
        if likely := self.git if self.changes else likely_git_of(self.pane, self.tmux_pane):
            with contextlib.suppress(*EXPECTED):
                await self._read(likely, on_change)
        is_first = True  # the user asked for the first read, so only that may log in
        while True:
            began = monotonic()
            try:
                git = await git_of(self.pane, self.tmux_pane, log_in=is_first)
                await self._read(git, on_change)
                folder_is_guess = False
            except EXPECTED as error:
                self.problem = str(error)
                if folder_is_guess or isinstance(error, NotARepository):
                    self.changes = None
                on_change()
            pause = 0 if is_first else PAUSE_FACTOR * (monotonic() - began)
            is_first = False
            await asyncio.sleep(min(max(REFRESH_SECONDS, pause), MAX_PAUSE_SECONDS))

    async def _read(self, git: Git, on_change: Callable[[], object]) -> None:
        def show(changes: ChangeSet) -> None:
            self.changes, self.problem = changes, ""
            on_change()

        # Old changes stay on the screen until all of the new ones have been read.
        is_blank = self.changes is None or self.changes.scope != self.scope
        changes = await self._reader.read(git, self.scope, show if is_blank else None)
        if (changes, "") != (self.changes, self.problem):
            show(changes)
