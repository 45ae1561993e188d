"""Moving and checking a file's bytes, with many requests in flight at once."""

import asyncio
import math
import time
import zlib
from collections.abc import Callable
from functools import partial

from vaulterm.base.tasks import run_group
from vaulterm.transport.files.disk import Checksum, Disk, File, FileChanged, FileInfo

MIN_WINDOW_BYTES = 64 * 1024
MAX_WINDOW_BYTES = 8 * 1024 * 1024
MAX_CHUNK_BYTES = 255 * 1024  # what OpenSSH takes in one request
TOLERATED_DELAY = 0.15  # seconds, beyond the quickest answer so far
MAX_GROWTH = 64 * 1024 * 1024  # past a file's stated size, while it is copied
TAIL_CHUNK = 64 * 1024
MAX_COMPARED = 16 * 1024 * 1024  # a larger file is not read just to compare its versions
# SFTP dates a file to the second, so a second change this soon may leave the date as it was.
RECENT_SECONDS = 1.5


class TransferWindow:
    """Limits the bytes in flight, to fill a link without a queue that would hold up typing.

    The limit grows while answers come promptly, and else shrinks.
    """

    def __init__(self) -> None:
        self._window = MIN_WINDOW_BYTES
        self._in_flight = 0
        self._quickest = math.inf
        self._reserving = asyncio.Lock()
        self._freed = asyncio.Event()

    async def reserve(self, wanted: int) -> int:
        """Wait for room. Returns how much of `wanted` may go now."""
        async with self._reserving:
            while self._in_flight >= self._window:
                self._freed.clear()
                await self._freed.wait()
            size = min(wanted, self._window // 4, MAX_CHUNK_BYTES)
            self._in_flight += size
            return size

    def release(self, size: int, sent_at: float, _task: object) -> None:
        """Free what was reserved. This is the done callback of the request's task."""
        taken = time.monotonic() - sent_at
        self._quickest = min(self._quickest, taken)
        change = size if taken < self._quickest + TOLERATED_DELAY else -size // 2
        self._window = max(MIN_WINDOW_BYTES, min(self._window + change, MAX_WINDOW_BYTES))
        self._in_flight -= size
        self._freed.set()


def is_recent(disk: Disk, entry: FileInfo, seconds_ago: float = 0.0) -> bool:
    """Whether, at that time, the file could still change without its date showing it."""
    return entry.modified > disk.now() - seconds_ago - RECENT_SECONDS


async def copy_contents(
    source: File,
    sink: File | None,
    size: int,
    window: TransferWindow,
    on_bytes: Callable[[int], None] = lambda _: None,
    *,
    to_the_end: bool = True,
) -> Checksum:
    """Copy the `size` bytes that the file stated, then with `to_the_end` any that follow."""
    total = crc = 0

    async def copy(offset: int, length: int, previous: asyncio.Task[int] | None = None) -> int:
        nonlocal total, crc
        data = await source.read(offset, length)
        if len(data) < length and offset + length < size:
            raise FileChanged("It shrank while it was copied")
        if data and sink:
            await sink.write(offset, data)
            on_bytes(len(data))
        if previous:
            await previous  # the checksum takes the chunks in order
        total, crc = total + len(data), zlib.crc32(data, crc)
        return len(data)

    async def start_chunks(group: asyncio.TaskGroup) -> None:
        offset, chunk = 0, None
        while offset < size:
            length = await window.reserve(size - offset)
            chunk = group.create_task(copy(offset, length, chunk))
            chunk.add_done_callback(partial(window.release, length, time.monotonic()))
            offset += length

    await run_group(start_chunks)
    # A log goes on growing, and the files of /proc state no size.
    while to_the_end and await copy(total, TAIL_CHUNK):
        if total > size + MAX_GROWTH:
            raise OSError("It kept growing far past its stated size")
    return Checksum(total, crc)


async def read_checksum(disk: Disk, path: str, size: int, *, to_the_end: bool = True) -> Checksum:
    async with disk.open(path) as file:
        return await copy_contents(file, None, size, TransferWindow(), to_the_end=to_the_end)


async def has_contents(
    disk: Disk, path: str, contents: Checksum, *, and_more: bool = False
) -> bool:
    """Whether the file has these contents, or with `and_more` begins with them."""
    try:
        return await read_checksum(disk, path, contents.size, to_the_end=not and_more) == contents
    except (FileChanged, FileNotFoundError):
        return False


async def is_unchanged(disk: Disk, path: str, seen: FileInfo) -> bool:
    if not seen.same_version(await disk.stat(path, follow=False)):
        return False
    return seen.checksum is None or await has_contents(disk, path, seen.checksum)
