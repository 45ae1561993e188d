"""This computer's end of a transfer. Every call runs in a thread, since a disk may be slow."""

import asyncio
import contextlib
import errno
import io
import itertools
import os
import shutil
import stat
from collections.abc import AsyncIterator, Callable
from typing import ParamSpec, TypeVar

from vaulterm.system import environment
from vaulterm.transport.files.disk import MAX_ENTRIES, Entry, File

P = ParamSpec("P")
T = TypeVar("T")


async def _to_the_end(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A thread cannot be cancelled, so cleaning up must wait until it has finished."""
    running = asyncio.ensure_future(asyncio.to_thread(work, *args, **kwargs))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(asyncio.shield(running), return_exceptions=True)
        raise


def _entry(details: os.stat_result) -> Entry:
    owner = details.st_uid, details.st_gid
    return Entry(details.st_mode, details.st_size, details.st_mtime, owner)


class _LocalFile:
    def __init__(self, file: io.FileIO) -> None:
        self._file = file

    async def read(self, offset: int, size: int) -> bytes:
        return await _to_the_end(lambda: os.pread(self._file.fileno(), size, offset))

    async def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            done += await _to_the_end(os.pwrite, self._file.fileno(), data[done:], offset + done)


class LocalDisk:
    """The files of this computer."""

    name = "this computer"
    trusted = True

    def absolute(self, path: str, base: str | None = None) -> str:
        return os.path.join(base or environment.folder(), os.path.expanduser(path))

    async def look(self, path: str, *, follow: bool = True) -> Entry | None:
        try:
            return _entry(await asyncio.to_thread(os.stat, path, follow_symlinks=follow))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    async def entries(self, folder: str) -> dict[str, Entry]:
        return await asyncio.to_thread(_read_folder, folder)

    async def resolve(self, path: str) -> str:
        return await asyncio.to_thread(os.path.realpath, path)

    async def read_link(self, path: str) -> str:
        return await asyncio.to_thread(os.readlink, path)

    async def make_link(self, path: str, text: str) -> None:
        await asyncio.to_thread(os.symlink, text, path)

    async def make_folder(self, path: str, permissions: int) -> None:
        await asyncio.to_thread(os.mkdir, path, permissions & 0o755)

    async def remove(self, path: str) -> None:
        await asyncio.to_thread(os.unlink, path)

    async def remove_folder(self, path: str) -> None:
        await asyncio.to_thread(os.rmdir, path)

    async def rename(self, path: str, new_path: str) -> None:
        await _to_the_end(_rename, path, new_path)

    async def replace(self, draft: str, path: str, old: Entry) -> None:
        await _to_the_end(_replace, draft, path)

    async def discard(self, drafts: list[str]) -> list[str]:
        await asyncio.gather(*map(self.remove, drafts), return_exceptions=True)
        return await asyncio.to_thread(lambda: list(filter(os.path.lexists, drafts)))

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[File]:
        return _opened(lambda: io.FileIO(path))

    def create(self, path: str, permissions: int) -> contextlib.AbstractAsyncContextManager[File]:
        def opener(name: str, flags: int) -> int:
            return os.open(name, flags, permissions & 0o755 | 0o600)

        return _opened(lambda: io.FileIO(path, "x", opener=opener))


@contextlib.asynccontextmanager
async def _opened(open_file: Callable[[], io.FileIO]) -> AsyncIterator[File]:
    with contextlib.ExitStack() as opened:
        yield _LocalFile(await _to_the_end(lambda: opened.enter_context(open_file())))


def _read_folder(folder: str) -> dict[str, Entry]:
    entries = {}
    with os.scandir(folder) as listing:
        for each in itertools.islice(listing, MAX_ENTRIES + 1):
            with contextlib.suppress(FileNotFoundError):
                entries[each.name] = _entry(each.stat(follow_symlinks=False))
    if len(entries) > MAX_ENTRIES:
        raise OSError(f"It has more than {MAX_ENTRIES:,} entries")
    return entries


def _rename(path: str, new_path: str) -> None:
    if os.path.lexists(new_path):
        raise FileExistsError(errno.EEXIST, "", new_path)
    os.rename(path, new_path)


def _replace(draft: str, path: str) -> None:
    """In one step where that changes nothing but the contents, else by writing into the file."""
    old = os.stat(path)
    if old.st_nlink == 1:
        with contextlib.suppress(OSError):
            os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, stat.S_IMODE(old.st_mode) & 0o777)
            os.replace(draft, path)
            return
    shutil.copyfile(draft, path)
    os.unlink(draft)
