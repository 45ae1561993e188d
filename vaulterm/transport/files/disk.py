"""What a transfer needs of either end, and the paths that a typed name or pattern means there."""

import asyncio
import contextlib
import fnmatch
import glob
import posixpath
import secrets
import stat
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from vaulterm.base.patterns import regex
from vaulterm.base.text import UNSAFE

CLEANUP_SECONDS = 5.0
MAX_ENTRIES = 200_000  # in one folder, and in one transfer
_UNKNOWN = regex("\ufffd+")  # decoders differ in how many they give for a run of bad bytes


class TransferError(Exception):
    """A transfer cannot go on. The message is one plain sentence."""


class ConnectionLost(TransferError):
    pass


class WrongPath(TransferError):
    """What was typed names nothing that will do, so nothing has been done."""


class Changed(OSError):
    """A file is no longer the version that was seen."""

    def __init__(self, reason: str = "Someone changed it meanwhile") -> None:
        super().__init__(reason)


class Checksum(NamedTuple):
    size: int
    crc: int

    @classmethod
    def of(cls, data: bytes) -> "Checksum":
        return cls(len(data), zlib.crc32(data))


class Fingerprint(NamedTuple):
    """What tells a host's file from another of the same size and date."""

    contents: str  # the inode and the exact modification time, or else a checksum
    changed_at: str = ""  # the inode's change time, which a rename also sets


class FileInfo(NamedTuple):
    """The type, size, date and owner of a file, a folder or a link."""

    mode: int
    size: int = 0
    modified: float = 0.0
    owner: tuple[int, int] | None = None
    stamp: tuple[int, ...] = ()  # the inode and its change time, for a file on this computer
    fingerprint: Fingerprint | None = None  # for a host's file, if it was asked for

    def same_type(self, other: "FileInfo | None") -> bool:
        return other is not None and stat.S_IFMT(self.mode) == stat.S_IFMT(other.mode)

    def same_version(self, other: "FileInfo | None") -> bool:
        return other is not None and self.same_type(other) and self._version == other._version

    @property
    def _version(self) -> object:
        return self.size, self.modified, self.stamp

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def permissions(self) -> int:
        """The permission bits, without set-user-id and its like."""
        return self.mode & 0o777


def temporary_name(folder: str, suffix: str = "part") -> str:
    return posixpath.join(folder, f".vaulterm-{secrets.token_hex(6)}.{suffix}")


@dataclass(eq=False)
class Replacement:
    """A whole draft that is to become the contents of one version of a file."""

    draft: str
    path: str
    old: FileInfo
    old_contents: Checksum | None  # where the size and date are not proof enough
    new_contents: Checksum
    # The disk keeps these true at every moment, for whoever has to clean up after a cut.
    warning: str = ""  # while set, the temporary files must stay, and this says why
    conflict: bool = False  # someone else's change was met
    temporary_files: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.backup = temporary_name(posixpath.dirname(self.draft), "old")
        self.temporary_files.add(self.draft)

    def warn_incomplete(self) -> None:
        path, draft = shown(self.path), shown(self.draft)
        self.warning = f"{path} may be incomplete. The new contents are whole in {draft}."


class File(Protocol):
    async def read(self, offset: int, size: int) -> bytes:
        """Less than `size` only at the end."""

    async def write(self, offset: int, data: bytes) -> None: ...


class Disk(Protocol):
    """A machine's files. Trouble with one path is an OSError; a lost link is a TransferError."""

    name: str
    trusted: bool  # its names and links are the user's own choice

    def absolute(self, path: str, base: str | None = None) -> str:
        """The full path for what a person typed: with `~`, or from `base` or the usual folder."""

    def now(self) -> float:
        """The time on the clock that dates its files."""

    async def look(self, path: str, *, follow: bool = True) -> FileInfo | None:
        """Describe a path, as `stat` does. None if it does not exist."""

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
        """A folder's listing. Ask for `fingerprints` if the user may delete what it shows."""

    async def fingerprints(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        """By path. A disk whose FileInfo already tells all versions apart gives none."""

    async def check_fingerprint(self, path: str, seen: FileInfo, *, renamed: bool = False) -> None:
        """Raise Changed if the file no longer has the fingerprint that was seen."""

    async def resolve(self, path: str) -> str:
        """The path with every link followed. Its last part need not exist."""

    async def read_link(self, path: str) -> str: ...

    async def make_link(self, path: str, text: str) -> None: ...

    async def make_folder(self, path: str, permissions: int) -> None: ...

    async def remove(self, path: str) -> None: ...

    async def remove_folder(self, path: str) -> None: ...

    async def rename(self, path: str, new_path: str) -> None:
        """Fails if `new_path` exists."""

    async def replace(self, job: Replacement) -> None:
        """Put a draft's contents in place, keeping mode, owner and links. Raises Changed."""

    async def clean_up(self, work: "Callable[[Disk], Awaitable[None]]") -> None:
        """Give `work` a few seconds, on a new connection if this one is lost."""

    def open(self, path: str) -> AbstractAsyncContextManager[File]: ...

    def create(self, path: str, permissions: int) -> AbstractAsyncContextManager[File]:
        """Fails if `path` exists."""


class ClosableDisk(Disk, Protocol):
    def close(self) -> None: ...


async def clean_up_remotely(
    disk: Disk,
    reconnect: Callable[[], Awaitable[ClosableDisk]],
    work: Callable[[Disk], Awaitable[None]],
) -> None:
    """`Disk.clean_up` for a disk whose connection can be lost."""
    with contextlib.suppress(TimeoutError, TransferError):
        async with asyncio.timeout(CLEANUP_SECONDS):
            try:
                await work(disk)
            except ConnectionLost:
                with contextlib.closing(await reconnect()) as again:
                    await work(again)


def shown(path: str) -> str:
    """A path that is safe to show and to type. `find` takes it back to the real one."""
    return _UNKNOWN.sub("\ufffd", UNSAFE.sub("\ufffd", path))


def is_plain_name(name: str) -> bool:
    """Whether it can only mean one entry of the folder that it was found in."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


async def find(disk: Disk, path: str) -> str | None:
    """The real path, also where a name in it is not UTF-8 and was only seen as `shown`."""
    if await disk.look(path, follow=False):
        return path
    parent, name = posixpath.split(path.rstrip("/"))
    if "\ufffd" not in path or not (folder := await find(disk, parent)):
        return None
    names = filter(is_plain_name, await disk.entries(folder))
    alike = [each for each in names if shown(each) == shown(name)]
    return posixpath.join(folder, alike[0]) if len(alike) == 1 else None


async def expand(disk: Disk, typed: str, base: str | None = None) -> list[str]:
    """What a path or a shell pattern names. A name that exists is never taken as a pattern."""
    path = disk.absolute(typed, base)
    if found := await find(disk, path):
        return [found]
    if not glob.has_magic(typed):
        return []
    parent, pattern = posixpath.split(typed.rstrip("/"))
    matches: list[str] = []
    for folder in await expand(disk, parent or ".", base):
        names = _matching(await _entries_if_any(disk, folder), pattern)
        matches += (posixpath.join(folder, name) for name in names)
        if len(matches) > MAX_ENTRIES:
            raise TransferError(f"{shown(typed)} matches more than {MAX_ENTRIES:,} names.")
    return matches


async def complete(
    disk: Disk, typed: str, base: str | None = None, *, folders_only: bool = False
) -> list[str]:
    """What a path could become by finishing its last part. A folder's ends in a slash."""
    if typed == "~":
        return ["~/"]
    parent, slash, start = typed.rpartition("/")
    with contextlib.suppress(OSError):
        if folder := await find(disk, disk.absolute(parent + slash, base)):
            entries = await disk.entries(folder)
            return [
                parent + slash + shown(name) + "/" * entries[name].is_folder
                for name in _matching(entries, glob.escape(start) + "*")
                if not (folders_only and entries[name].is_file)
            ]
    return []


async def _entries_if_any(disk: Disk, folder: str) -> dict[str, FileInfo]:
    entry = await disk.look(folder)
    return await disk.entries(folder) if entry and entry.is_folder else {}


def _matching(entries: dict[str, FileInfo], pattern: str) -> list[str]:
    """As in a shell, only a pattern that begins with a dot matches a hidden name."""
    return sorted(
        name
        for name in filter(is_plain_name, entries)
        if fnmatch.fnmatchcase(shown(name), pattern)
        and (pattern.startswith(".") or not name.startswith("."))
    )
