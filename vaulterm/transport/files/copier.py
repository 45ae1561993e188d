"""Carries a plan out. A file takes its name only once it is whole."""

import asyncio
import contextlib
import posixpath
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial

from vaulterm.transport.files.disk import File
from vaulterm.transport.files.pacing import Pacer
from vaulterm.transport.files.plan import Plan, Step, each_at_once

MAX_GROWTH = 64 * 1024 * 1024  # past a file's stated size, while it is copied
NAMING_SECONDS = 2.0
TAIL_CHUNK = 64 * 1024
# For the progress bar, a file counts as this many bytes more than it has.
FILE_WEIGHT = 4096


class Copier:
    """Its counts stay true after a failure or a cancellation, to say what arrived."""

    def __init__(self, plan: Plan, on_progress: Callable[[], None] = lambda: None) -> None:
        self.plan = plan
        self.files_done = 0
        self.bytes_done = 0
        self.bytes_in_all = sum(step.entry.size for step in plan.files)
        self.drafts_left: list[str] = []  # unfinished files that could not be removed
        self._on_progress = on_progress
        self._pacer = Pacer()
        self._drafts: set[str] = set()
        self._naming: set[asyncio.Task[None]] = set()
        self._unmade: set[str] = set()

    @property
    def share(self) -> float:
        total = self.bytes_in_all + FILE_WEIGHT * len(self.plan.files)
        return min(1.0, (self.bytes_done + FILE_WEIGHT * self.files_done) / total) if total else 1.0

    async def run(self) -> None:
        """Trouble with one file joins the plan's problems, and the rest go on."""
        try:
            for level in self.plan.levels:
                await each_at_once(partial(self._take, self._make_folder), level)
            await each_at_once(partial(self._take, self._copy_file), self.plan.files)
            # Last, so that nothing is written through one of them.
            await each_at_once(partial(self._take, self._make_link), self.plan.links)
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(NAMING_SECONDS):
                    await asyncio.gather(*self._naming, return_exceptions=True)
            if self._drafts:
                self.drafts_left = await self.plan.target.discard(list(self._drafts))

    async def _take(self, make: Callable[[Step], Awaitable[None]], step: Step) -> None:
        if posixpath.dirname(step.target) in self._unmade:
            self._unmade.add(step.target)
            return
        try:
            await make(step)
        except OSError as error:
            self._unmade.add(step.target)
            self.plan.note(error.filename if error.filename == step.source else step.target, error)

    async def _make_folder(self, step: Step) -> None:
        if step.old is None:
            await self.plan.target.make_folder(step.target, step.entry.permissions | 0o700)

    async def _make_link(self, step: Step) -> None:
        if step.old:
            await self.plan.target.remove(step.target)
        await self.plan.target.make_link(step.target, step.link)

    async def _copy_file(self, step: Step) -> None:
        target, draft = self.plan.target, None
        try:
            async with contextlib.AsyncExitStack() as opened:
                try:
                    source = await opened.enter_async_context(self.plan.source.open(step.source))
                except OSError as error:
                    error.filename = step.source
                    raise
                draft, sink = await self._begin_draft(step, opened)
                await self._copy_contents(source, sink, step.entry.size)
            naming = asyncio.create_task(self._give_name(draft, step))
            self._naming.add(naming)
            await asyncio.shield(naming)
            self._naming.discard(naming)
        except OSError:
            if draft and not await target.discard([draft]):  # at once: the disk may be full
                self._drafts.discard(draft)
            raise
        self._on_progress()

    async def _give_name(self, draft: str, step: Step) -> None:
        """A cancellation waits for this, so that the count of files is exact."""
        if step.old:
            await self.plan.target.replace(draft, step.target, step.old)
        else:
            await self.plan.target.rename(draft, step.target)
        self._drafts.discard(draft)
        self.files_done += 1

    async def _begin_draft(self, step: Step, opened: contextlib.AsyncExitStack) -> tuple[str, File]:
        target = self.plan.target

        async def create_in(folder: str) -> tuple[str, File]:
            draft = posixpath.join(folder, f".vaulterm-{secrets.token_hex(6)}.part")
            self._drafts.add(draft)
            permissions = 0o600 if step.old else step.entry.permissions
            try:
                return draft, await opened.enter_async_context(target.create(draft, permissions))
            except OSError:
                self._drafts.discard(draft)
                raise

        try:
            return await create_in(posixpath.dirname(step.target))
        except PermissionError:
            if step.old is None:
                raise
            return await create_in(target.absolute("~"))  # the file itself may be writable

    async def _copy_contents(self, source: File, sink: File, size: int) -> None:
        async def copy(offset: int, length: int) -> int:
            data = await source.read(offset, length)
            if data:
                await sink.write(offset, data)
                self.bytes_done += len(data)
                self._on_progress()
            return len(data)

        async def copy_chunk(offset: int, length: int) -> None:
            if await copy(offset, length) < length and offset + length < size:
                raise OSError("It shrank while it was copied")

        def release(length: int, sent_at: float, _task: object) -> None:
            self._pacer.release(length, sent_at)

        offset = 0
        try:
            async with asyncio.TaskGroup() as chunks:
                while offset < size:
                    length = await self._pacer.reserve(size - offset)
                    chunk = chunks.create_task(copy_chunk(offset, length))
                    chunk.add_done_callback(partial(release, length, time.monotonic()))
                    offset += length
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        # A log goes on growing, and the files of /proc state no size.
        while more := await copy(offset, TAIL_CHUNK):
            if (offset := offset + more) > size + MAX_GROWTH:
                raise OSError("It kept growing far past its stated size")
