"""Sending and fetching as a person sees it: the question, the progress, and what arrived."""

import asyncio
import contextlib
import posixpath
import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from vaulterm.base.text import clean
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.disk import ConnectionLost, Disk, TransferError, WrongPath
from vaulterm.transport.files.names import expand, shown
from vaulterm.transport.files.plan import Plan
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files.host_files import HostFiles
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

T = TypeVar("T")
MOST_NAMED = 5
RECONNECTION_SECONDS = 600.0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], separator: str = ", ") -> str:
    more = len(names) - MOST_NAMED
    return separator.join([*names[:MOST_NAMED], *([f"and {more:,} more"] if more > 0 else [])])


def name_of(paths: Sequence[str]) -> str:
    if len(paths) == 1:
        return clean(shown(posixpath.basename(paths[0].rstrip("/"))), 60)
    return counted(len(paths), "item")


async def paths_meant(disk: Disk, typed: str, base: str | None) -> list[str]:
    """One path or pattern as it stands, or several quoted as a terminal quotes dropped files."""
    for reading in dict.fromkeys((typed, typed.strip())):
        if reading.strip() and (paths := await expand(disk, reading, base)):
            return paths
    with contextlib.suppress(ValueError):
        found = [await expand(disk, word, base) for word in shlex.split(typed) if word]
        if found and all(found):
            return [path for paths in found for path in paths]
    raise WrongPath(f"There is no such file on {disk.name}: {shown(disk.absolute(typed, base))}")


class Transfer:
    """One transfer for a pane. Its notice shows the progress, and Quit waits for its cleanup."""

    def __init__(self, workspace: Workspace, pane: Pane, doing: str) -> None:
        """`doing` is lower case: "sending notes.txt"."""
        self.remote = HostFiles(workspace, pane)
        self._workspace = workspace
        self._pane = pane
        self._doing = doing
        self._title = doing[0].upper() + doing[1:]
        self._notice = Notice(self._title, button="Cancel", action=self.cancel, progress=0.0)
        self._copier: Copier | None = None
        self._task: asyncio.Task[None] | None = None

    def cancel(self) -> None:
        if self._task and not self._task.cancelling():
            self._task.cancel()  # only once, or the cleanup would be cancelled too

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def attempt() -> None:
            try:
                outcome.set_result(await work())
            except Exception as error:
                outcome.set_exception(error)

        with contextlib.ExitStack() as held:
            held.enter_context(
                self._workspace.transfers.running(self._doing, self._pane, self.cancel)
            )
            self._workspace.announced.emit(self._notice)
            self._task = self._workspace.background.start(attempt())
            self._task.add_done_callback(self._finished)
            held.callback(self.cancel)
            await asyncio.wait([self._task])
        if not outcome.done():
            raise CommandError(f"The transfer was cancelled.{self._arrivals()}")
        try:
            return outcome.result()
        except TransferError as error:
            arrivals = self._arrivals(cut=isinstance(error, ConnectionLost))
            raise CommandError(f"{error}{arrivals}") from error
        except OSError as error:
            raise CommandError(f"{self._title} failed: {plain_reason(error)}.") from error

    async def carry_out(self, plan: Plan) -> None:
        """For `work` to call. It fails if anything was left out."""
        self._copier = Copier(plan, self._show_progress)
        await self._copier.run()
        if plan.problems:
            raise TransferError(f"Could not copy {listed(plan.problems, '; ')}.")

    def _show_progress(self) -> None:
        assert self._copier
        notice, total = self._notice, len(self._copier.plan.files)
        if (share := round(self._copier.share, 2)) != notice.progress:
            count = f" · {self._copier.files_done:,} of {total:,} files" if total > 1 else ""
            notice.text, notice.progress = self._title + count, share
            self._workspace.announced.emit(notice)

    def _finished(self, _task: object) -> None:
        self.remote.close()
        self._notice.text, self._notice.progress = "", None
        self._workspace.announced.emit(self._notice)

    def _arrivals(self, *, cut: bool = False) -> str:
        copier = self._copier
        if copier is None or not copier.plan.files:
            return ""
        done, total = copier.files_done, len(copier.plan.files)
        sending = not copier.plan.target.trusted
        caution = "At least " * (cut and sending)  # the last answers may be what was lost
        words = (
            f" {caution}{done:,} of {counted(total, 'file')} arrived."
            if done
            else " No file arrived."
        )
        if copier.drafts_left and sending:
            self._workspace.background.start(self._remove_later(copier.drafts_left))
            words += " Unfinished .part files are removed if the host is back within ten minutes."
        return words

    async def _remove_later(self, drafts: list[str]) -> None:
        remote = HostFiles(self._workspace, self._pane)
        with contextlib.suppress(TimeoutError, TransferError), contextlib.closing(remote):
            async with asyncio.timeout(RECONNECTION_SECONDS):
                await (await remote.disk()).discard(drafts)
