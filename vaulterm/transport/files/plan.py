"""Deciding what a transfer will write where, before it writes anything."""

import contextlib
import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import run_for_each
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.contents import MAX_COMPARED, is_recent, read_checksum
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    Disk,
    FileInfo,
    TransferError,
    UnusablePath,
    check_depth,
    display_path,
    is_plain_name,
)
from vaulterm.transport.files.lookup import find_path

# `..` after another name could climb out through a link.
_SIMPLE_LINK = regex(r"(?:\.\./)*(?:\.\.|(?!/)(?!(?:.*/)?\.\.(?:/|\Z))[^\0]+)?", re.DOTALL)


class TransferStep(NamedTuple):
    """One file, folder or link to make."""

    source: str
    entry: FileInfo
    target: str
    old: FileInfo | None  # what is at `target` now
    root: str | None = None  # at the target, the top folder of the tree that holds this step
    link: str = ""
    permissions: int | None = None  # for a new file, if not those of the source


class TransferPlan:
    """The steps of a transfer. What comes from a server stays inside the folder asked for."""

    def __init__(self, source: Disk, target: Disk) -> None:
        self.source = source
        self.target = target
        self.results: list[str] = []  # where each thing that was asked for will be
        self.levels: list[list[TransferStep]] = []  # the folders at each depth
        self.files: list[TransferStep] = []
        self.links: list[TransferStep] = []
        self.problems: list[str] = []
        self._started_at = time.monotonic()
        self._entry_count = 0

    @classmethod
    async def make(
        cls, source: Disk, paths: Sequence[str], target: Disk, folder: str
    ) -> "TransferPlan":
        """Plan to copy each of `paths`, under its own name, into `folder`."""
        plan = cls(source, target)
        found = await find_path(target, folder)
        if not (found and (entry := await target.stat(found)) and entry.is_folder):
            raise UnusablePath(f"{display_path(folder)} is not a folder on {target.name}.")
        folder = await target.resolve(found)
        sources: dict[str, str] = {}  # by target
        for path in paths:
            name = posixpath.basename(posixpath.normpath(path))
            if not is_plain_name(name):
                raise UnusablePath(
                    f"{display_path(path)} does not name a file or a folder to copy."
                )
            if sources.setdefault(posixpath.join(folder, name), path) != path:
                raise TransferError(f"More than one of them is called {display_path(name)}.")
        plan.results = list(sources)
        plan.levels.append([])
        await run_for_each(lambda place: plan._add_top(sources[place], place), sources)
        while parents := plan.levels[-1]:
            check_depth(len(plan.levels))
            plan.levels.append([])
            await run_for_each(plan._add_children, parents)
        await plan._merge_shared_targets()
        await plan._fingerprint_clashes()
        return plan

    @property
    def clashes(self) -> list[str]:
        """The existing files that the transfer would replace."""
        return sorted(step.target for step in (*self.files, *self.links) if step.old)

    def add_problem(self, path: str, error: OSError) -> None:
        self.problems.append(f"{display_path(path)}: {plain_reason(error)}")

    @contextlib.contextmanager
    def _collect_error(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.add_problem(path, error)

    async def _merge_shared_targets(self) -> None:
        """Write once to targets that links make one file, and not at all if sources differ."""
        groups: dict[object, list[TransferStep]] = {}
        for step in self.files:
            identity = step.old if step.old and step.old.stamp else step.target
            groups.setdefault(identity, []).append(step)
        self.files = [steps[0] for steps in groups.values() if len(steps) == 1]
        await run_for_each(self._add_shared, [each for each in groups.values() if len(each) > 1])

    async def _add_shared(self, steps: list[TransferStep]) -> None:
        with self._collect_error(steps[0].target):
            sums = {await read_checksum(self.source, s.source, s.entry.size) for s in steps}
            if len(sums) > 1:
                names = " and ".join(sorted(display_path(each.source) for each in steps))
                raise OSError(f"Links make it the place of {names}, which differ")
            self.files.append(steps[0])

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
        with self._collect_error(path):
            entry, old = await self.source.stat(path), await self.target.stat(place, follow=False)
            if entry is None:
                raise OSError("No such file or directory")
            root = place if entry.is_folder else None
            await self._add(TransferStep(path, entry, place, old, root))

    async def _add_children(self, parent: TransferStep) -> None:
        try:
            entries = await self.source.entries(parent.source)
            old = await self.target.entries(parent.target) if parent.old else {}
        except OSError as error:
            self.add_problem(parent.source, error)
            return
        self._entry_count += len(entries)
        if self._entry_count > MAX_ENTRIES:
            raise TransferError(f"That is more than {MAX_ENTRIES:,} files. Pack them first.")

        async def add(name: str) -> None:
            path, place = posixpath.join(parent.source, name), posixpath.join(parent.target, name)
            with self._collect_error(path if is_plain_name(name) else parent.source):
                if not is_plain_name(name):
                    raise OSError(f"The name {display_path(name)!r} is not allowed")
                step = TransferStep(path, entries[name], place, old.get(name), parent.root)
                await self._add(step)

        await run_for_each(add, entries)

    async def _add(self, step: TransferStep) -> None:
        if step.entry.is_link:
            text = await self.source.read_link(step.source)
            destination = posixpath.normpath(posixpath.join(posixpath.dirname(step.target), text))
            if _SIMPLE_LINK.fullmatch(text) and _is_inside(destination, step.root):
                await self._add_link(step._replace(link=text))
                return
            entry = await self.source.stat(step.source)
            if not (entry and entry.is_file):
                raise OSError("The link leads out of the folder")
            step = step._replace(entry=entry)  # copy the file's contents, as scp does
        if step.old and step.old.is_link:
            real = await self.target.resolve(step.target)
            if not (self.source.trusted or _is_inside(real, step.root)):
                raise OSError(f"{display_path(step.target)} is a link that leads out of the folder")
            step = step._replace(target=real, old=await self.target.stat(real, follow=False))
        entry, old = step.entry, step.old
        if entry.is_folder and (old is None or old.is_folder):
            self.levels[-1].append(step)
        elif entry.is_file and (old is None or old.is_file):
            seen = await self._with_checksum(step.target, old) if old else None
            self.files.append(step._replace(old=seen))
        elif entry.is_folder or entry.is_file:
            kind = "folder" if entry.is_folder else "file"
            raise OSError(f"{display_path(step.target)} exists and is not a {kind}")
        else:
            raise OSError("It is not an ordinary file")

    async def _with_checksum(self, path: str, old: FileInfo) -> FileInfo:
        """Add a checksum to a target so recent that its date may not show another change."""
        age = time.monotonic() - self._started_at
        if old.size <= MAX_COMPARED and is_recent(self.target, old, age):
            with contextlib.suppress(PermissionError):
                return old._replace(checksum=await read_checksum(self.target, path, old.size))
        return old

    async def _add_link(self, step: TransferStep) -> None:
        if step.old and not step.old.is_link:
            raise OSError(f"{display_path(step.target)} exists and is not a link")
        if not step.old or await self.target.read_link(step.target) != step.link:
            self.links.append(step)


def _is_inside(path: str, root: str | None) -> bool:
    return root is None or f"{path}/".startswith(f"{root}/")
