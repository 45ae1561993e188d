"""`Disk`: the file operations that a transfer needs of either end, with their values and errors."""

import asyncio
import contextlib
import posixpath
import secrets
import stat
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from vaulterm.base.patterns import regex
from vaulterm.base.text import UNSAFE
from vaulterm.config.models import Host

CLEANUP_SECONDS = 5.0
MAX_DEPTH = 100
MAX_ENTRIES = 200_000  # in one folder, and in one transfer
_UNKNOWN = regex("\ufffd+")  # decoders differ in how many they give for a run of bad bytes


class TransferError(Exception):
    """A transfer cannot go on. The message is one plain sentence."""


class ConnectionLost(TransferError):
    """The connection to the disk has ended. A request under way may have been carried out."""


class UnusablePath(TransferError):
    """A typed path is unusable. Nothing has been done, so the user may correct it."""


class FileChanged(OSError):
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
    stamp: tuple[int, ...] = ()  # the inode and its change time, except over SFTP
    fingerprint: Fingerprint | None = None  # for a host's file, if it was requested
    checksum: Checksum | None = None  # of a file to replace, if its date is not proof enough

    def same_type(self, other: "FileInfo | None") -> bool:
        return other is not None and stat.S_IFMT(self.mode) == stat.S_IFMT(other.mode)

    def same_version(self, other: "FileInfo | None") -> bool:
        if other is None or not self.same_type(other):
            return False
        return (self.size, self.modified, self.stamp) == (other.size, other.modified, other.stamp)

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
    """Replacing the version `old` of the file `path` with the complete temporary file `draft`."""

    draft: str
    path: str
    old: FileInfo
    new_contents: Checksum
    # The disk keeps these true at every moment, for the cleanup after a lost link.
    warning: str = ""  # while set, the temporary files must stay, and this says why
    conflict: bool = False  # someone else's change was found
    temporary_files: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.backup = temporary_name(posixpath.dirname(self.draft), "old")
        self.temporary_files.add(self.draft)

    def conflict_warning(self, saved_as: str) -> str:
        path, backup = display_path(self.path), display_path(saved_as)
        return f"{path} changed as it was replaced. That version is in {backup}."

    def warn_incomplete(self) -> None:
        path, draft = display_path(self.path), display_path(self.draft)
        self.warning = f"{path} may be incomplete. The new contents are whole in {draft}."


class File(Protocol):
    async def read(self, offset: int, size: int) -> bytes:
        """Read `size` bytes, or fewer only at the end of the file."""

    async def write(self, offset: int, data: bytes) -> None: ...


class Disk(Protocol):
    """A machine's files. Trouble with one path is an OSError; a lost link is a TransferError."""

    name: str
    trusted: bool  # whether the user chose its names and links, and not a server

    @property
    def is_closed(self) -> bool:
        return False

    def close(self) -> None:
        return

    def absolute(self, path: str, base: str | None = None) -> str:
        """The full path for what a person typed: with `~`, or from `base` or the usual folder."""

    def now(self) -> float:
        """The time on the clock that dates its files."""
        return time.time()

    async def stat(self, path: str, *, follow: bool = True) -> FileInfo | None:
        """Describe a path, as `stat` does. None if it does not exist."""

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
        """A folder's listing. Ask for `fingerprints` if the user may delete what it shows."""

    async def fingerprints(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        """The files' fingerprints, by path. None are needed where FileInfo has a `stamp`."""
        return {}

    async def check_fingerprint(self, path: str, seen: FileInfo, *, renamed: bool = False) -> None:
        """Raise FileChanged if the file no longer has the fingerprint that was seen."""
        return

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
        """Put a draft's contents in place, keeping mode, owner and links. Raises FileChanged."""

    async def clean_up(self, work: "Callable[[Disk], Awaitable[None]]") -> None:
        """Run the cleanup after a transfer, also one that failed or was cancelled."""
        await work(self)

    def open(self, path: str) -> AbstractAsyncContextManager[File]: ...

    def create(self, path: str, permissions: int) -> AbstractAsyncContextManager[File]:
        """Fails if `path` exists."""


class HostDisk(Disk):
    """The files of a host or a container, behind a connection that can be lost."""

    trusted = False

    def __init__(
        self, name: str, host: Host, reconnect: "Callable[[], Awaitable[HostDisk]]"
    ) -> None:
        self.name = name
        self.host = host
        self.home = "/"
        self.closed = asyncio.Event()  # by either side
        self._clock_offset = 0.0
        self._reconnect = reconnect

    @property
    def is_closed(self) -> bool:
        return self.closed.is_set()

    def close(self) -> None:
        self.closed.set()

    def absolute(self, path: str, base: str | None = None) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home.rstrip("/") + path[1:] or "/"
        return posixpath.join(self.absolute(base) if base else self.home, path)

    def now(self) -> float:
        """The time by the host's clock."""
        return time.time() + self._clock_offset

    async def clean_up(self, work: Callable[[Disk], Awaitable[None]]) -> None:
        """Give `work` a few seconds, on a new connection if this one is lost."""
        with contextlib.suppress(TimeoutError, TransferError):
            async with asyncio.timeout(CLEANUP_SECONDS):
                try:
                    await work(self)
                except ConnectionLost:
                    with contextlib.closing(await self._reconnect()) as disk:
                        await work(disk)


def display_path(path: str) -> str:
    """The path with U+FFFD for what is unsafe to show or type. `find_path` finds the real one."""
    return _UNKNOWN.sub("\ufffd", UNSAFE.sub("\ufffd", path))


def is_plain_name(name: str) -> bool:
    """Whether the name can only mean one entry of the folder that it was found in."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


def check_entry_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise OSError(f"It has more than {MAX_ENTRIES:,} entries")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TransferError(f"The folders are nested more than {MAX_DEPTH} deep.")
