"""What a transfer needs of either end, so that one copier serves both directions."""

import stat
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

MAX_ENTRIES = 200_000  # in one folder, and in one transfer


class TransferError(Exception):
    """Nothing more can be done. The message is one plain sentence."""


class ConnectionLost(TransferError):
    pass


class WrongPath(TransferError):
    """What was typed names nothing that will do, so nothing has been done."""


class Entry(NamedTuple):
    """A name in a folder."""

    mode: int
    size: int = 0
    modified: float = 0.0
    owner: tuple[int, int] | None = None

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
        """Never set-user-id and its like."""
        return self.mode & 0o777


class File(Protocol):
    async def read(self, offset: int, size: int) -> bytes:
        """Less than `size` only at the end."""

    async def write(self, offset: int, data: bytes) -> None: ...


class Disk(Protocol):
    """A machine's files. Trouble with one path is an OSError; a lost link is a TransferError."""

    name: str
    trusted: bool  # its names and links are the user's own choice

    def absolute(self, path: str, base: str | None = None) -> str:
        """A path as a person types it: with `~`, or from `base` or the usual folder."""

    async def look(self, path: str, *, follow: bool = True) -> Entry | None:
        """None if there is no such thing."""

    async def entries(self, folder: str) -> dict[str, Entry]: ...

    async def resolve(self, path: str) -> str:
        """With every link followed. Its last part need not exist."""

    async def read_link(self, path: str) -> str: ...

    async def make_link(self, path: str, text: str) -> None: ...

    async def make_folder(self, path: str, permissions: int) -> None: ...

    async def remove(self, path: str) -> None: ...

    async def remove_folder(self, path: str) -> None: ...

    async def rename(self, path: str, new_path: str) -> None:
        """Fails if `new_path` exists."""

    async def replace(self, draft: str, path: str, old: Entry) -> None:
        """Give a file the draft's contents and use the draft up. Mode, owner and links stay."""

    async def discard(self, drafts: list[str]) -> list[str]:
        """Remove unfinished files within a few seconds. Gives those that had to be left."""

    def open(self, path: str) -> AbstractAsyncContextManager[File]: ...

    def create(self, path: str, permissions: int) -> AbstractAsyncContextManager[File]:
        """Fails if `path` exists."""
