"""A host's end of a transfer, over SFTP."""

import asyncio
import contextlib
import errno
import posixpath
import stat
from collections.abc import AsyncIterator, Iterator
from typing import cast

from vaulterm.base.text import clean
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.files.disk import MAX_ENTRIES, ConnectionLost, Entry, File, TransferError
from vaulterm.transport.files.pacing import LARGEST_WINDOW
from vaulterm.transport.shells.startup.diversion import why_no_sftp
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.sftp import start_sftp
from vaulterm.transport.ssh.link import Link

START_TIMEOUT = 30.0
SLOW_START = 2.0
CLEANUP_TIMEOUT = 5.0
POUR_BYTES = 1024 * 1024
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError, OSError)
_ERROR_NUMBERS = {
    asyncssh.FX_NO_SUCH_FILE: errno.ENOENT,
    asyncssh.FX_PERMISSION_DENIED: errno.EACCES,
    asyncssh.FX_OP_UNSUPPORTED: errno.ENOTSUP,
}


async def _start_sftp(link: Link, held: contextlib.ExitStack) -> asyncssh.SFTPClient:
    """On the shared connection, or on one of its own when the session limit is used up."""
    connection, shared = await link.connection(), True
    while True:
        try:
            return await _start_unless_diverted(connection, link.host.name)
        except (asyncssh.Error, OSError) as error:
            if connection.is_closed():
                raise ConnectionLost(f"The connection to {link.host.name} was lost.") from None
            full = isinstance(error, asyncssh.ChannelOpenError) and (
                error.code != asyncssh.OPEN_REQUEST_SESSION_FAILED
            )
            if not (full and shared):
                await _refuse_if_diverted(connection, link.host.name)
                raise TransferError(f"{link.host.name} does not offer SFTP.") from error
        connection, shared = await link.extra_connection(), False
        held.callback(connection.close)


async def _start_unless_diverted(
    connection: asyncssh.SSHClientConnection, host_name: str
) -> asyncssh.SFTPClient:
    """A start-up file that starts another shell leaves the request hanging."""
    # With this window, it is the Pacer that sets the pace.
    starting = asyncio.ensure_future(start_sftp(connection, 2 * LARGEST_WINDOW))
    try:
        async with asyncio.timeout(START_TIMEOUT):
            await asyncio.wait([starting], timeout=SLOW_START)
            if not starting.done():
                await _refuse_if_diverted(connection, host_name)
            return await starting
    except BaseException:
        starting.cancel()
        if starting.done() and not starting.cancelled() and not starting.exception():
            starting.result().exit()
        raise


async def _refuse_if_diverted(connection: asyncssh.SSHClientConnection, host_name: str) -> None:
    if reason := await why_no_sftp(connection):
        raise TransferError(f"SFTP does not work on {host_name}: {reason}.")


@contextlib.contextmanager
def _as_os_errors(host_name: str) -> Iterator[None]:
    try:
        yield
    except _LOST:
        raise ConnectionLost(f"The connection to {host_name} was lost.") from None
    except asyncssh.Error as error:
        if number := _ERROR_NUMBERS.get(error.code):
            raise OSError(number, "") from error
        reason = clean(error.reason).rstrip(".")
        if reason.lower() == "failure":  # all that OpenSSH says of most things
            reason = "The server refused: its disk may be full, or the name taken"
        raise OSError(reason) from error


def _entry(details: asyncssh.SFTPAttrs) -> Entry:
    uid, gid = details.uid, details.gid
    owner = None if uid is None or gid is None else (uid, gid)
    mode = details.permissions or stat.S_IFREG | 0o600
    return Entry(mode, details.size or 0, details.mtime or 0, owner)


class _RemoteFile:
    def __init__(self, file: asyncssh.SFTPClientFile, host_name: str) -> None:
        self._file = file
        self._host_name = host_name

    async def read(self, offset: int, size: int) -> bytes:
        with _as_os_errors(self._host_name):
            return cast(bytes, await self._file.read(size, offset))[:size]

    async def write(self, offset: int, data: bytes) -> None:
        with _as_os_errors(self._host_name):
            await self._file.write(data, offset)


class RemoteDisk:
    """The files of a host. Every name that it gives is the server's choice."""

    trusted = False

    def __init__(
        self, link: Link, sftp: asyncssh.SFTPClient, home: str, held: contextlib.ExitStack
    ) -> None:
        self.name = link.host.name
        self.home = home
        self._link = link
        self._sftp = sftp
        self._held = held
        self._ended = asyncio.ensure_future(sftp.wait_closed())

    @classmethod
    async def connect(cls, link: Link) -> "RemoteDisk":
        """It holds the link until it is closed."""
        with contextlib.ExitStack() as held:
            held.callback(link.hold())
            try:
                sftp = await _start_sftp(link, held)
                held.callback(sftp.exit)
                with _as_os_errors(link.host.name):
                    home = str(await sftp.realpath("."))
            except (ConnectError, OSError) as error:
                raise TransferError(str(error)) from error
            return cls(link, sftp, home, held.pop_all())

    @property
    def lost(self) -> bool:
        return self._ended.done()

    def close(self) -> None:
        self._ended.cancel()
        self._held.close()

    def absolute(self, path: str, base: str | None = None) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        return posixpath.join(self.absolute(base) if base else self.home, path)

    async def look(self, path: str, *, follow: bool = True) -> Entry | None:
        with contextlib.suppress(FileNotFoundError), _as_os_errors(self.name):
            if "\0" not in path:  # OpenSSH's server would exit
                return _entry(await self._sftp.stat(path, follow_symlinks=follow))
        return None

    async def entries(self, folder: str) -> dict[str, Entry]:
        entries, count = {}, 0
        with _as_os_errors(self.name):
            async for each in self._sftp.scandir(folder):
                entries[str(each.filename)] = _entry(each.attrs)
                if (count := count + 1) > MAX_ENTRIES:
                    break
        if count > MAX_ENTRIES:
            raise OSError(f"It has more than {MAX_ENTRIES:,} entries")
        return {name: entry for name, entry in entries.items() if name not in (".", "..")}

    async def resolve(self, path: str) -> str:
        with _as_os_errors(self.name):
            return str(await self._sftp.realpath(path))

    async def read_link(self, path: str) -> str:
        with _as_os_errors(self.name):
            return str(await self._sftp.readlink(path))

    async def make_link(self, path: str, text: str) -> None:
        with _as_os_errors(self.name):
            await self._sftp.symlink(text, path)

    async def make_folder(self, path: str, permissions: int) -> None:
        with _as_os_errors(self.name):
            await self._sftp.mkdir(path, asyncssh.SFTPAttrs(permissions=permissions))

    async def remove(self, path: str) -> None:
        with _as_os_errors(self.name):
            await self._sftp.remove(path)

    async def remove_folder(self, path: str) -> None:
        with _as_os_errors(self.name):
            await self._sftp.rmdir(path)

    async def rename(self, path: str, new_path: str) -> None:
        try:
            with _as_os_errors(self.name):
                await self._sftp.rename(path, new_path)
        except OSError as error:
            if error.errno is None and await self.look(new_path, follow=False):
                raise FileExistsError(errno.EEXIST, "") from error
            raise

    async def replace(self, draft: str, path: str, old: Entry) -> None:
        """Writing into the file keeps all else about it, even its hard links.

        Only a server that copies by itself can do so safely, since a cut link cannot stop it
        halfway. Elsewhere, and for a read-only or running file, a look-alike takes its place.
        """
        with _as_os_errors(self.name):
            if self._sftp.supports_remote_copy:
                if not await self._write_into(draft, path):
                    await self._swap(draft, path, old)
                return
            try:
                await self._swap(draft, path, old)
            except asyncssh.SFTPPermissionDenied:
                if not await self._write_into(draft, path):
                    raise

    async def discard(self, drafts: list[str]) -> list[str]:
        left = set(drafts)

        async def remove(disk: RemoteDisk, draft: str) -> None:
            with contextlib.suppress(OSError, TransferError):
                with contextlib.suppress(FileNotFoundError):
                    await disk.remove(draft)
                left.discard(draft)

        with contextlib.suppress(TimeoutError, TransferError):
            async with asyncio.timeout(CLEANUP_TIMEOUT):
                await asyncio.gather(*(remove(self, each) for each in drafts))
                if left:
                    with contextlib.closing(await self.connect(self._link)) as again:
                        await asyncio.gather(*(remove(again, each) for each in list(left)))
        return list(left)

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[File]:
        return self._opened(path, "rb", asyncssh.SFTPAttrs())

    def create(self, path: str, permissions: int) -> contextlib.AbstractAsyncContextManager[File]:
        return self._opened(path, "xb", asyncssh.SFTPAttrs(permissions=permissions))

    @contextlib.asynccontextmanager
    async def _opened(self, path: str, how: str, new: asyncssh.SFTPAttrs) -> AsyncIterator[File]:
        """A cancelled transfer leaves its files to the channel's end, and waits for nothing."""
        with _as_os_errors(self.name):
            file = await self._sftp.open(path, how, new)
        try:
            yield _RemoteFile(file, self.name)
        except OSError:
            with contextlib.suppress(asyncssh.Error):
                await file.close()
            raise
        with _as_os_errors(self.name):
            await file.close()

    async def _swap(self, draft: str, path: str, old: Entry) -> None:
        if old.owner:
            await self._sftp.chown(draft, *old.owner)
        await self._sftp.chmod(draft, old.permissions)
        try:
            await self._sftp.posix_rename(draft, path)
        except asyncssh.SFTPOpUnsupported:
            await self._sftp.rename(path, f"{draft}.old")
            await self._sftp.rename(draft, path)
            await self._sftp.remove(f"{draft}.old")

    async def _write_into(self, draft: str, path: str) -> bool:
        """False, with nothing changed, if the file cannot be written or has no room to grow."""
        try:
            sink = await self._sftp.open(path, asyncssh.FXF_WRITE, encoding=None)
        except (asyncssh.SFTPPermissionDenied, asyncssh.SFTPFailure):
            return False
        source = await self._sftp.open(draft, "rb")
        size = (await source.stat()).size or 0
        if not await self._has_room(path, size):
            await asyncio.gather(source.close(), sink.close())
            return False
        # Sent together, so that the server carries out both or neither.
        await asyncio.shield(asyncio.gather(self._pour(source, sink, size), sink.truncate(size)))
        await asyncio.gather(source.close(), sink.close(), self._sftp.remove(draft))
        return True

    async def _has_room(self, path: str, size: int) -> bool:
        try:
            old, disk = await asyncio.gather(self._sftp.stat(path), self._sftp.statvfs(path))
        except asyncssh.SFTPOpUnsupported:
            return True
        return not disk.blocks or size - (old.size or 0) <= disk.bavail * disk.frsize

    async def _pour(
        self, source: asyncssh.SFTPClientFile, sink: asyncssh.SFTPClientFile, size: int
    ) -> None:
        if self._sftp.supports_remote_copy:
            await self._sftp.remote_copy(source, sink)
            return
        for offset in range(0, size, POUR_BYTES):
            await sink.write(cast(bytes, await source.read(POUR_BYTES, offset)), offset)
