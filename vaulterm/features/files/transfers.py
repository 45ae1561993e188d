"""A machine's disk, and a transfer to or from it: its progress, cancellation and cleanup."""

import asyncio
import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar, cast

from vaulterm.base.text import clean, counted
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.copier import Copier, TemporaryFiles
from vaulterm.transport.files.disk import Disk, HostDisk, TransferError, display_path
from vaulterm.transport.files.lookup import complete_path
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.app import RunningWork
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice, Workspace

T = TypeVar("T")
MAX_NAMED = 5
RECONNECTION_SECONDS = 600.0


class MachineFiles:
    """A machine's disk, opened when first needed and again after a lost link."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._disk: Disk | None = None
        self._opening = asyncio.Lock()
        self._closed = False

    async def disk(self) -> Disk:
        async with self._opening:
            if self._disk is None or self._disk.is_closed:
                disk = await self._machine.connect_disk()
                if self._disk:
                    self._disk.close()
                self._disk = disk
                if self._closed:
                    disk.close()
            return self._disk

    async def complete(
        self, typed: str, base: str | None, *, folders_only: bool = False
    ) -> list[str]:
        try:
            return await complete_path(await self.disk(), typed, base, folders_only=folders_only)
        except TransferError:
            return []  # the transfer itself will say why

    def close(self) -> None:
        self._closed = True
        if self._disk:
            self._disk.close()


class HostFiles(MachineFiles):
    """The far end of a transfer: a host or a container."""

    def __init__(self, machine: Machine) -> None:
        if machine.is_local:
            raise CommandError("This pane is on this computer, so there is nothing to transfer.")
        super().__init__(machine)

    async def disk(self) -> HostDisk:
        return cast(HostDisk, await super().disk())


def first_few(names: Sequence[str], separator: str = ", ") -> str:
    text, more = separator.join(names[:MAX_NAMED]), len(names) - MAX_NAMED
    return f"{text}{separator}and {more:,} more" if more > 0 else text


def describe_paths(paths: Sequence[str]) -> str:
    """The name of the only path, or else how many there are."""
    if len(paths) == 1:
        return clean(display_path(posixpath.basename(paths[0].rstrip("/"))), 60)
    return counted(len(paths), "item")


class Transfers:
    """The transfers in progress. Closing a pane cancels that pane's."""

    def __init__(self, workspace: Workspace) -> None:
        self._running: list[tuple[RunningWork, Callable[[], object]]] = []
        workspace.pane_events.closed.connect(self.cancel)

    @contextlib.contextmanager
    def running(
        self, description: str, pane: Pane | None, cancel: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        self._running.append(entry := (RunningWork(description, pane), cancel))
        try:
            yield
        finally:
            self._running.remove(entry)

    def work(self) -> list[RunningWork]:
        return [work for work, _ in self._running]

    def cancel(self, pane: Pane | None = None) -> None:
        """Cancel that pane's transfers, or all."""
        for work, cancel in list(self._running):
            if pane is None or work.pane is pane:
                cancel()


class Transfer:
    """One transfer. Its notice shows the progress, and Quit waits for its cleanup."""

    def __init__(self, workspace: Workspace, place: Pane | Machine, description: str) -> None:
        """`description` is like "sending a.txt". If `place` is a pane, closing it cancels this."""
        self._pane = place if isinstance(place, Pane) else None
        self._machine = place.machine if isinstance(place, Pane) else place
        self.remote = HostFiles(self._machine)
        self._workspace = workspace
        self._description = description
        self._title = description[0].upper() + description[1:]
        self._notice = Notice(self._title, button="Cancel", action=self.cancel, progress=0.0)
        self._copier: Copier | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def changed_nothing(self) -> bool:
        """Whether it is certain that the last plan left the target's files as they were."""
        left = self._copier.leftovers if self._copier else TemporaryFiles()
        return not (left.arrived or left.warnings or left.renames)

    @property
    def had_conflict(self) -> bool:
        """Whether the transfer stopped, harmlessly, because someone else changed the target."""
        return bool(self._copier and self._copier.conflicts) and self.changed_nothing

    def cancel(self) -> None:
        if self._task and not self._task.cancelling():
            self._task.cancel()  # only once, or the cleanup would be cancelled too

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` as a task that the user can cancel. Its failures become CommandErrors."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def attempt() -> None:
            try:
                outcome.set_result(await work())
            except Exception as error:
                outcome.set_exception(error)

        with self._workspace.feature_state[Transfers].running(
            self._description, self._pane, self.cancel
        ):
            self._workspace.notice_announced.emit(self._notice)
            self._task = self._workspace.background.start(attempt())
            self._task.add_done_callback(self._on_done)
            try:
                await asyncio.wait([self._task])
            finally:
                self.cancel()
        if not outcome.done():
            raise CommandError(f"The transfer was cancelled.{self._handle_leftovers()}")
        try:
            return outcome.result()
        except TransferError as error:
            raise CommandError(f"{error}{self._handle_leftovers()}") from error
        except OSError as error:
            raise CommandError(f"{self._title} failed: {plain_reason(error)}.") from error

    async def copy(self, plan: TransferPlan) -> None:
        """Copy the plan's files, from within `run`. Raises if any was left out."""
        self._copier = Copier(plan, self._show_progress)
        await self._copier.run()
        if plan.problems:
            raise TransferError(f"Could not copy {first_few(plan.problems, '; ')}.")
        if left := sorted(map(display_path, self._copier.leftovers.drafts)):
            self._workspace.tell(f"Could not remove the temporary {first_few(left)}.")

    def _show_progress(self) -> None:
        assert self._copier
        notice, total = self._notice, len(self._copier.plan.files)
        if (share := round(self._copier.progress, 2)) != notice.progress:
            count = f" · {self._copier.files_done:,} of {total:,} files" if total > 1 else ""
            notice.text, notice.progress = self._title + count, share
            self._workspace.notice_announced.emit(notice)

    def _on_done(self, _task: object) -> None:
        self.remote.close()
        self._notice.progress = None
        self._workspace.withdraw(self._notice)

    def _handle_leftovers(self) -> str:
        """After a failure, say what arrived, and schedule the cleanup that is still needed."""
        copier = self._copier
        if copier is None or not copier.plan.files:
            return ""
        done, total = copier.files_done, len(copier.plan.files)
        left = copier.leftovers
        unsure = bool(left.renames or left.warnings)
        text = "" if unsure else " No file arrived."
        if done:
            text = f" {'At least ' if unsure else ''}{done:,} of {counted(total, 'file')} arrived."
        if left.warnings:
            text += f" {first_few(left.warnings, ' ')}"
        if (left.drafts or left.replacements) and not copier.plan.target.trusted:
            left.incomplete.clear()  # by then, that name may be a whole file's
            self._workspace.background.start(self._clean_up_on_reconnection(left))
            text += " Needless .part files are removed if the host is back within ten minutes."
        return text

    async def _clean_up_on_reconnection(self, left: TemporaryFiles) -> None:
        in_doubt = left.warnings
        with contextlib.suppress(TimeoutError, TransferError):
            async with asyncio.timeout(RECONNECTION_SECONDS), self._machine.open_disk() as disk:
                await left.clear(disk)
                if left.warnings:
                    self._workspace.report(CommandError(first_few(left.warnings, " ")))
                elif in_doubt:
                    self._workspace.tell(f"{self._title} was cut short, but left every file whole.")
