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
from typing import NamedTuple, ParamSpec, TypeVar

from vaulterm.system import environment
from vaulterm.transport.files.contents import is_unchanged
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    Disk,
    File,
    FileChanged,
    FileInfo,
    Replacement,
    check_entry_count,
)

P = ParamSpec("P")
T = TypeVar("T")


async def _in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run in a thread. A cancellation waits for it, so that no cleanup starts too early."""
    running = asyncio.ensure_future(asyncio.to_thread(work, *args, **kwargs))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(asyncio.shield(running), return_exceptions=True)
        raise


def _file_info(details: os.stat_result) -> FileInfo:
    owner = details.st_uid, details.st_gid
    stamp = details.st_ino, details.st_ctime_ns
    return FileInfo(details.st_mode, details.st_size, details.st_mtime, owner, stamp)


class _LocalFile(NamedTuple):
    file: io.FileIO

    async def read(self, offset: int, size: int) -> bytes:
        return await _in_thread(lambda: os.pread(self.file.fileno(), size, offset))

    async def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            done += await _in_thread(os.pwrite, self.file.fileno(), data[done:], offset + done)


class LocalDisk(Disk):
    """The files of this computer."""

    name = "this computer"
    trusted = True

    def absolute(self, path: str, base: str | None = None) -> str:
        return os.path.join(base or environment.folder(), os.path.expanduser(path))

    async def stat(self, path: str, *, follow: bool = True) -> FileInfo | None:
        try:
            return _file_info(await asyncio.to_thread(os.stat, path, follow_symlinks=follow))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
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
        await _in_thread(_rename_if_free, path, new_path)

    async def replace(self, job: Replacement) -> None:
        if job.old.checksum and not await is_unchanged(self, job.path, job.old):
            raise FileChanged
        await _in_thread(_replace_file, job)

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[File]:
        return _open_in_thread(lambda: io.FileIO(path))

    def create(self, path: str, permissions: int) -> contextlib.AbstractAsyncContextManager[File]:
        def opener(name: str, flags: int) -> int:
            return os.open(name, flags, permissions & 0o755 | 0o600)

        return _open_in_thread(lambda: io.FileIO(path, "x", opener=opener))


@contextlib.asynccontextmanager
async def _open_in_thread(open_file: Callable[[], io.FileIO]) -> AsyncIterator[File]:
    with contextlib.ExitStack() as opened:
        yield _LocalFile(await _in_thread(lambda: opened.enter_context(open_file())))


def _read_folder(folder: str) -> dict[str, FileInfo]:
    with os.scandir(folder) as scan:
        listing = list(itertools.islice(scan, MAX_ENTRIES + 1))
    check_entry_count(len(listing))
    entries = {}
    for entry in listing:
        with contextlib.suppress(FileNotFoundError):
            entries[entry.name] = _file_info(entry.stat(follow_symlinks=False))
    return entries


def _rename_if_free(path: str, new_path: str) -> None:
    if os.path.lexists(new_path):
        raise FileExistsError(errno.EEXIST, "", new_path)
    os.rename(path, new_path)


def _replace_file(job: Replacement) -> None:
    """Rename the draft over the file, or write into it if that would lose its owner or links."""
    draft, path = job.draft, job.path
    old = os.lstat(path)
    if not job.old.same_version(_file_info(old)):
        raise FileChanged
    if old.st_nlink == 1:
        with contextlib.suppress(OSError):
            os.chown(draft, old.st_uid, old.st_gid)
            shutil.copystat(path, draft)  # for its access lists and other attributes
            os.chmod(draft, stat.S_IMODE(old.st_mode) & 0o777)
            os.utime(draft)
            os.replace(draft, path)
            return
    size = job.new_contents.size
    with open(draft, "rb") as source, open(os.open(path, os.O_WRONLY), "wb") as sink:
        # The old file may be sparse or share its blocks, so its own size gives no room.
        if (disk := shutil.disk_usage(path)).total and disk.free < size:
            raise OSError(errno.ENOSPC, "")
        job.warn_incomplete()
        shutil.copyfileobj(source, sink)
        sink.truncate()
    job.warning = ""
