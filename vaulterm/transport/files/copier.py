"""Runs a TransferPlan. Each file is written as a temporary draft, and renamed once it is whole."""

import asyncio
import contextlib
import errno
import posixpath
from collections.abc import Awaitable, Callable
from functools import partial

from vaulterm.base.tasks import TaskOwner, run_for_each
from vaulterm.transport.files.contents import (
    MIN_WINDOW_BYTES,
    TransferWindow,
    copy_contents,
    has_contents,
    is_recent,
    is_unchanged,
)
from vaulterm.transport.files.disk import (
    Checksum,
    Disk,
    File,
    FileChanged,
    FileInfo,
    Replacement,
    display_path,
    temporary_name,
)
from vaulterm.transport.files.plan import TransferPlan, TransferStep
from vaulterm.transport.files.removal import remove_if_unchanged

ATTEMPTS = 3  # to copy a source that changes while it is copied
RENAME_SECONDS = 2.0  # for the last renames to finish after a cancellation
# For the progress bar, a file counts as this many bytes more than it has.
FILE_WEIGHT = 4096


class TemporaryFiles:
    """A transfer's temporary files. A draft is removed only if it is not the only whole copy."""

    def __init__(self) -> None:
        self.drafts: set[str] = set()  # temporary files that nothing depends on
        self.incomplete: set[str] = set()  # unfinished files that have their real name
        self.replacements: list[Replacement] = []  # running, or ended without a clear outcome
        self.renames: dict[str, str] = {}  # drafts whose renaming got no answer, and to what
        self.arrived = 0  # files that are known to have taken their name
        self._warnings: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.drafts or self.incomplete or self.replacements)

    @property
    def warnings(self) -> list[str]:
        """A sentence for each file that is not known to be whole, with where a whole one is."""
        unknown = [job.warning for job in self.replacements if job.warning]
        incomplete = [f"{display_path(path)} is incomplete." for path in sorted(self.incomplete)]
        return [*self._warnings, *unknown, *incomplete]

    async def clear(self, disk: Disk) -> None:
        """Find out what became of unanswered requests, and remove the needless files."""

        async def count_rename(draft: str) -> None:
            with contextlib.suppress(OSError):
                left, named = await asyncio.gather(disk.stat(draft), disk.stat(self.renames[draft]))
                if named and not left:
                    self.arrived += 1
                del self.renames[draft]

        await run_for_each(count_rename, self.renames)
        await run_for_each(partial(self._check_outcome, disk), self.replacements)
        await run_for_each(partial(self.remove, disk), [*self.drafts, *self.incomplete])

    async def clear_replacement(self, disk: Disk, job: Replacement) -> None:
        """Clean up after a replacement that has ended, since the next file may need the room."""
        if not job.warning:
            await self._check_outcome(disk, job)
            await run_for_each(partial(self.remove, disk), job.temporary_files)

    async def remove(self, disk: Disk, path: str) -> None:
        with contextlib.suppress(OSError):
            with contextlib.suppress(FileNotFoundError):
                await disk.remove(path)
            self.drafts.discard(path)
            self.incomplete.discard(path)

    async def _check_outcome(self, disk: Disk, job: Replacement) -> None:
        """Find out what became of a replacement whose last answers never came."""
        with contextlib.suppress(OSError):  # the warning then stands
            if job.warning and not job.conflict:
                if await is_unchanged(disk, job.path, job.old):
                    job.warning = ""
                elif await has_contents(disk, job.path, job.new_contents):
                    job.warning = await _check_backup(disk, job)
                    self.arrived += 1
        self.replacements.remove(job)
        if job.warning:
            self._warnings.append(job.warning)
        else:
            self.drafts |= job.temporary_files


async def _check_backup(disk: Disk, job: Replacement) -> str:
    """A warning, if what was replaced is not what the person agreed to replace."""
    seen = job.old.checksum
    if (backup := await disk.stat(job.backup)) is None:
        return ""
    if backup.size == job.old.size and (not seen or await has_contents(disk, job.backup, seen)):
        return ""
    return job.conflict_warning(job.backup)


class _RenameRefused(Exception):
    """The target takes files but does not rename them."""


class Copier:
    """Copies a plan's files. Its counts stay true after a failure or a cancellation."""

    def __init__(self, plan: TransferPlan, on_progress: Callable[[], None] = lambda: None) -> None:
        self.plan = plan
        self.bytes_done = 0
        self._total_weight = sum(step.entry.size + FILE_WEIGHT for step in plan.files)
        self.leftovers = TemporaryFiles()
        self.conflicts: list[str] = []  # targets that someone else changed or made meanwhile
        self._can_rename = True
        self._on_progress = on_progress
        self._window = TransferWindow()
        self._renaming = TaskOwner(on_error=None)
        self._failed_targets: set[str] = set()

    @property
    def files_done(self) -> int:
        return self.leftovers.arrived

    @property
    def progress(self) -> float:
        done = self.bytes_done + FILE_WEIGHT * self.files_done
        return min(1.0, done / self._total_weight) if self._total_weight else 1.0

    async def run(self) -> None:
        """Copy everything. A file that fails joins the plan's problems, and the rest go on."""
        try:
            for level in self.plan.levels:
                await run_for_each(partial(self._run_step, self._make_folder), level)
            await run_for_each(partial(self._run_step, self._copy_file), self.plan.files)
            # Last, so that nothing is written through one of them.
            await run_for_each(partial(self._run_step, self._make_link), self.plan.links)
        finally:
            await self._renaming.close(grace=RENAME_SECONDS)
            if self.leftovers:
                await self.plan.target.clean_up(self.leftovers.clear)

    async def _run_step(
        self, make: Callable[[TransferStep], Awaitable[None]], step: TransferStep
    ) -> None:
        if posixpath.dirname(step.target) in self._failed_targets:
            self._failed_targets.add(step.target)
            return
        try:
            await make(step)
        except OSError as error:
            self._failed_targets.add(step.target)
            path = step.source if error.filename == step.source else step.target
            self.plan.add_problem(path, error)

    async def _make_folder(self, step: TransferStep) -> None:
        if step.old is None:
            await self.plan.target.make_folder(step.target, step.entry.permissions | 0o700)

    async def _make_link(self, step: TransferStep) -> None:
        target = self.plan.target
        if step.old:
            await remove_if_unchanged(target, step.target, step.old)
        await target.make_link(step.target, step.link)

    async def _copy_file(self, step: TransferStep) -> None:
        try:
            await self._copy_one_version(step, direct=not (step.old or self._can_rename))
        except _RenameRefused:
            await self._copy_one_version(step, direct=True)
        self._on_progress()

    async def _copy_one_version(self, step: TransferStep, *, direct: bool) -> None:
        """Copy a file to a draft and rename that, or with `direct` write under its real name."""
        entry: FileInfo | None = step.entry
        for _ in range(ATTEMPTS):
            if not (entry and entry.is_file):
                break
            try:
                draft, contents = await self._write_draft(step._replace(entry=entry), direct)
            except FileChanged:
                entry = await self.plan.source.stat(step.source)
                continue
            renaming = self._renaming.start(self._put_in_place(draft, contents, step))
            await asyncio.wait([renaming])  # unlike `await`, a cancellation leaves it running
            return renaming.result()
        raise OSError(None, "It changed while it was copied", step.source)

    async def _write_draft(self, step: TransferStep, direct: bool) -> tuple[str, Checksum]:
        """Copy the source's bytes. Raises FileChanged unless they are all of one version."""
        draft = None
        counted = 0

        def count(size: int) -> None:
            nonlocal counted
            counted += size
            self.bytes_done += size
            self._on_progress()

        recent = is_recent(self.plan.source, step.entry)
        try:
            async with contextlib.AsyncExitStack() as opened:
                try:
                    source = await opened.enter_async_context(self.plan.source.open(step.source))
                except OSError as error:
                    error.filename = step.source
                    raise
                draft, sink = await self._create_draft(step, opened, direct)
                contents = await copy_contents(source, sink, step.entry.size, self._window, count)
                # The stat goes with the closing of the files, which saves a round trip.
                after, closed = await asyncio.gather(
                    self.plan.source.stat(step.source), opened.aclose(), return_exceptions=True
                )
            if isinstance(closed, BaseException):
                raise closed
            if isinstance(after, BaseException):
                raise after
            if not await self._is_one_version(step, after, contents, recent):
                raise FileChanged
        except OSError:
            self.bytes_done -= counted
            if draft:
                await self.leftovers.remove(self.plan.target, draft)  # the disk may be full
            raise
        return draft, contents

    async def _is_one_version(
        self, step: TransferStep, after: FileInfo | None, copied: Checksum, recent: bool
    ) -> bool:
        """Whether the file stayed the same. If size and date leave a doubt, read it again."""
        before, source = step.entry, self.plan.source
        if after is None:
            return False
        if before.size == after.size == 0:  # /proc makes its files up at each reading
            return True
        if before.same_version(after):
            in_one_read = copied.size <= MIN_WINDOW_BYTES // 4
            return in_one_read or not recent or await has_contents(source, step.source, copied)
        grew = before.size <= copied.size <= after.size  # as a log does
        return grew and await has_contents(source, step.source, copied, and_more=True)

    async def _put_in_place(self, draft: str, contents: Checksum, step: TransferStep) -> None:
        """Give a draft its name. A cancellation waits for this, so that the count is exact."""
        try:
            if step.old:
                await self._replace(Replacement(draft, step.target, step.old, contents))
                return
            if draft != step.target:
                await self._rename(draft, step.target)
        except (FileChanged, FileExistsError):
            self.conflicts.append(step.target)
            raise
        self.leftovers.drafts.discard(draft)
        self.leftovers.incomplete.discard(draft)
        self.leftovers.arrived += 1

    async def _rename(self, draft: str, path: str) -> None:
        self.leftovers.renames[draft] = path  # stays there if the answer never comes
        try:
            await self.plan.target.rename(draft, path)
        except OSError as error:
            del self.leftovers.renames[draft]
            await self.leftovers.remove(self.plan.target, draft)
            if isinstance(error, FileExistsError):
                raise
            if error.errno in (errno.EACCES, errno.ENOTSUP):
                self._can_rename = False
            raise _RenameRefused from error
        del self.leftovers.renames[draft]

    async def _replace(self, job: Replacement) -> None:
        target, leftovers = self.plan.target, self.leftovers
        leftovers.drafts.discard(job.draft)
        leftovers.replacements.append(job)
        try:
            try:
                await target.replace(job)
            except FileChanged:
                # Another hard link to the file may have been given the same contents just now.
                now = await target.stat(job.path, follow=False)
                size = now.size if now and now.is_file else None
                may_be_ours = size == job.new_contents.size and not job.warning
                if not (may_be_ours and await has_contents(target, job.path, job.new_contents)):
                    raise
        except OSError:
            await leftovers.clear_replacement(target, job)
            raise
        leftovers.arrived += 1
        await leftovers.clear_replacement(target, job)

    async def _create_draft(
        self, step: TransferStep, opened: contextlib.AsyncExitStack, direct: bool
    ) -> tuple[str, File]:
        target, drafts = self.plan.target, self.leftovers.drafts
        permissions = 0o600 if step.old else step.permissions or step.entry.permissions

        async def create_in(folder: str) -> tuple[str, File]:
            drafts.add(draft := temporary_name(folder))
            try:
                return draft, await opened.enter_async_context(target.create(draft, permissions))
            except OSError:
                drafts.discard(draft)
                raise

        if direct:
            sink = await opened.enter_async_context(target.create(step.target, permissions))
            self.leftovers.incomplete.add(step.target)  # only now is that name surely ours
            return step.target, sink
        try:
            return await create_in(posixpath.dirname(step.target))
        except PermissionError:
            if step.old is None:
                raise
            return await create_in(target.absolute("~"))  # the file itself may be writable
