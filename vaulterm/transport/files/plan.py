"""What a transfer will write where, settled before it writes anything."""

import asyncio
import contextlib
import posixpath
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from vaulterm.base.patterns import regex
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.contents import is_recent, read_checksum
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    Checksum,
    Disk,
    FileInfo,
    TransferError,
    WrongPath,
    find,
    is_plain_name,
    shown,
)

AT_ONCE = 64  # files in flight, so that a round trip is paid once for all of them
MAX_DEPTH = 100
MAX_COMPARED = 16 * 1024 * 1024  # a larger file is not read just to compare its versions
# `..` after another name could climb out through a link.
_SIMPLE_LINK = regex(r"(?:\.\./)*(?:\.\.|(?!/)(?!(?:.*/)?\.\.(?:/|\Z))[^\0]+)?", re.DOTALL)

T = TypeVar("T")


async def each_at_once(
    work: Callable[[T], Awaitable[object]], items: Iterable[T], most: int = AT_ONCE
) -> None:
    """Do `work` for each item, `most` at a time. The first failure stops the rest and is raised."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    async def run_workers() -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(most):
                workers.create_task(worker())

    try:
        # Python 3.11 leaves a failed group's task marked as cancelling, so that a later
        # timeout in it would pass for a cancellation. Hence a task of its own.
        await asyncio.create_task(run_workers())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class TransferStep(NamedTuple):
    """One file, folder or link to make."""

    source: str
    entry: FileInfo
    target: str
    old: FileInfo | None  # what is at `target` now
    root: str | None = None  # the top of the folder that it is part of, at the target
    link: str = ""
    old_contents: Checksum | None = None  # where the size and date of `old` are not proof enough
    permissions: int | None = None  # for a new file, if not those of the source


class TransferPlan:
    """The steps of a transfer. What comes from a server stays inside the folder asked for."""

    def __init__(self, source: Disk, target: Disk) -> None:
        self.source = source
        self.target = target
        self.results: list[str] = []  # where each thing that was asked for will be
        self.levels: list[list[TransferStep]] = []  # folders, parents first
        self.files: list[TransferStep] = []
        self.links: list[TransferStep] = []
        self.problems: list[str] = []
        self.begun_at = time.monotonic()
        self._count = 0

    @classmethod
    async def make(
        cls, source: Disk, paths: Sequence[str], target: Disk, folder: str
    ) -> "TransferPlan":
        """Plan to copy each of `paths`, under its own name, into `folder`."""
        plan, found = cls(source, target), await find(target, folder)
        if not (found and (entry := await target.look(found)) and entry.is_folder):
            raise WrongPath(f"{shown(folder)} is not a folder on {target.name}.")
        folder, named = await target.resolve(found), dict[str, str]()
        for path in paths:
            name = posixpath.basename(posixpath.normpath(path))
            if not is_plain_name(name):
                raise WrongPath(f"{shown(path)} does not name a file or a folder to copy.")
            if named.setdefault(name, path) != path:
                raise TransferError(f"More than one of them is called {shown(name)}.")
        places = [(path, posixpath.join(folder, name)) for name, path in named.items()]
        plan.results = [place for _, place in places]
        plan.levels.append([])
        await each_at_once(
            lambda pair: plan._note_failure_of(pair[0], plan._add_top(*pair)), places
        )
        while parents := plan.levels[-1]:
            if len(plan.levels) > MAX_DEPTH:
                raise TransferError(f"The folders are nested more than {MAX_DEPTH} deep.")
            plan.levels.append([])
            await each_at_once(
                lambda step: plan._note_failure_of(step.source, plan._enter(step)), parents
            )
        await plan._merge_shared_targets()
        await plan._fingerprint_clashes()
        return plan

    @property
    def clashes(self) -> list[str]:
        """The older files that it would replace."""
        return sorted(step.target for step in (*self.files, *self.links) if step.old)

    def note_problem(self, path: str, error: OSError) -> None:
        self.problems.append(f"{shown(path)}: {plain_reason(error)}")

    async def _note_failure_of(self, path: str, work: Awaitable[None]) -> None:
        try:
            await work
        except OSError as error:
            self.note_problem(path, error)

    async def _merge_shared_targets(self) -> None:
        """Write once to targets that links make one file, and not at all if sources differ."""
        groups: dict[object, list[TransferStep]] = {}
        for step in self.files:
            groups.setdefault(step.old if step.old and step.old.stamp else step.target, []).append(
                step
            )
        self.files = [steps[0] for steps in groups.values() if len(steps) == 1]

        async def merge(steps: list[TransferStep]) -> None:
            sums = {
                await read_checksum(self.source, each.source, each.entry.size) for each in steps
            }
            if len(sums) > 1:
                names = " and ".join(sorted(shown(each.source) for each in steps))
                raise OSError(f"Links make it the place of {names}, which differ")
            self.files.append(steps[0])

        shared = (steps for steps in groups.values() if len(steps) > 1)
        await each_at_once(
            lambda steps: self._note_failure_of(steps[0].target, merge(steps)), shared
        )

    async def _fingerprint_clashes(self) -> None:
        """Tie the user's yes to these versions of the files, however long the question stands."""
        old = {step.target: step.old for step in (*self.files, *self.links) if step.old}
        found = await self.target.fingerprints(old)
        for steps in (self.files, self.links):
            for index, step in enumerate(steps):
                if step.old:
                    seen = step.old._replace(fingerprint=found.get(step.target))
                    steps[index] = step._replace(old=seen)

    async def _add_top(self, path: str, place: str) -> None:
        entry, old = await self.source.look(path), await self.target.look(place, follow=False)
        if entry is None:
            raise OSError("No such file or directory")
        await self._add(TransferStep(path, entry, place, old, place if entry.is_folder else None))

    async def _enter(self, parent: TransferStep) -> None:
        entries = await self.source.entries(parent.source)
        older = await self.target.entries(parent.target) if parent.old else {}
        self._count += len(entries)
        if self._count > MAX_ENTRIES:
            raise TransferError(f"That is more than {MAX_ENTRIES:,} files. Pack them first.")

        async def add(name: str) -> None:
            path, place = posixpath.join(parent.source, name), posixpath.join(parent.target, name)
            if is_plain_name(name):
                step = TransferStep(path, entries[name], place, older.get(name), parent.root)
                await self._note_failure_of(path, self._add(step))
            else:
                self.note_problem(
                    parent.source, OSError(f"The name {shown(name)!r} is not allowed")
                )

        await each_at_once(add, entries, min(AT_ONCE, len(entries)))

    async def _add(self, step: TransferStep) -> None:
        if step.entry.is_link:
            text = await self.source.read_link(step.source)
            meant = posixpath.normpath(posixpath.join(posixpath.dirname(step.target), text))
            if _SIMPLE_LINK.fullmatch(text) and _is_inside(meant, step.root):
                await self._add_link(step._replace(link=text))
                return
            entry = await self.source.look(step.source)
            if not (entry and entry.is_file):
                raise OSError("The link leads out of the folder")
            step = step._replace(entry=entry)  # its contents, as with scp
        if step.old and step.old.is_link:
            real = await self.target.resolve(step.target)
            if not (self.source.trusted or _is_inside(real, step.root)):
                raise OSError(f"{shown(step.target)} is a link that leads out of the folder")
            step = step._replace(target=real, old=await self.target.look(real, follow=False))
        entry, old = step.entry, step.old
        if entry.is_folder and (old is None or old.is_folder):
            self.levels[-1].append(step)
        elif entry.is_file and (old is None or old.is_file):
            self.files.append(step._replace(old_contents=await self._contents_if_recent(step)))
        elif entry.is_folder or entry.is_file:
            kind = "folder" if entry.is_folder else "file"
            raise OSError(f"{shown(step.target)} exists and is not a {kind}")
        else:
            raise OSError("It is not an ordinary file")

    async def _contents_if_recent(self, step: TransferStep) -> Checksum | None:
        old, age = step.old, time.monotonic() - self.begun_at
        if old and old.size <= MAX_COMPARED and is_recent(self.target, old, age):
            with contextlib.suppress(PermissionError):
                return await read_checksum(self.target, step.target, old.size)
        return None

    async def _add_link(self, step: TransferStep) -> None:
        if step.old and not step.old.is_link:
            raise OSError(f"{shown(step.target)} exists and is not a link")
        if not step.old or await self.target.read_link(step.target) != step.link:
            self.links.append(step)


def _is_inside(path: str, root: str | None) -> bool:
    return root is None or f"{path}/".startswith(f"{root}/")
