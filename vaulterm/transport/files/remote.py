"""A host's end of a transfer, over SFTP."""

import asyncio
import contextlib
import errno
import posixpath
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Mapping
from typing import Literal, NamedTuple, TypeAlias, TypeVar, cast

from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.transport.errors import ConnectError, MachineError, MachineUnreachable
from vaulterm.transport.files.contents import MAX_CHUNK_BYTES, MAX_WINDOW_BYTES
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    ConnectionLost,
    File,
    FileInfo,
    Fingerprint,
    HostDisk,
    Replacement,
    TransferError,
    check_entry_count,
)
from vaulterm.transport.files.fingerprints import Fingerprinter
from vaulterm.transport.files.replacing import READ_ONLY, Replacer, unless_refused
from vaulterm.transport.machines.machine import SftpMachine
from vaulterm.transport.scripts import to_bytes
from vaulterm.transport.ssh.adapter import asyncssh

T = TypeVar("T")
_Operation: TypeAlias = Literal["read", "write", "create", "remove"]

MAX_NAME_BYTES = 255
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError)
_VAGUE = (asyncssh.SFTPFailure, asyncssh.SFTPBadMessage)  # OpenSSH's answers for most causes
_ERROR_NUMBERS = {
    asyncssh.FX_NO_SUCH_FILE: errno.ENOENT,
    asyncssh.FX_PERMISSION_DENIED: errno.EACCES,
    asyncssh.FX_OP_UNSUPPORTED: errno.ENOTSUP,
}


async def _clock_offset(sftp: asyncssh.SFTPClient) -> float:
    """How far the host's clock is ahead. Linux dates a process's folder at its first use."""
    with contextlib.suppress(asyncssh.Error):
        if started := (await sftp.stat("/proc/self")).mtime:
            return started - time.time()
    return 0.0


def _file_info(details: asyncssh.SFTPAttrs) -> FileInfo:
    uid, gid = details.uid, details.gid
    owner = None if uid is None or gid is None else (uid, gid)
    mode = details.permissions or stat.S_IFREG | 0o600
    return FileInfo(mode, details.size or 0, details.mtime or 0, owner)


class _RemoteFile(NamedTuple):
    disk: "RemoteDisk"
    path: str
    file: asyncssh.SFTPClientFile

    async def read(self, offset: int, size: int) -> bytes:
        return cast(bytes, await self.disk._request(self.file.read(size, offset), self.path))[:size]

    async def write(self, offset: int, data: bytes) -> None:
        await self.disk._request(self.file.write(data, offset), self.path, "write")


class RemoteDisk(HostDisk):
    """The files of a host. Every name that it gives is the server's choice."""

    def __init__(
        self, machine: SftpMachine, sftp: asyncssh.SFTPClient, session: contextlib.AsyncExitStack
    ) -> None:
        host = (machine.link.login or machine.link).host  # as it was at the login
        super().__init__(machine.name, host, lambda: self.connect(machine))
        self._sftp = sftp
        self._release_link = machine.link.hold()
        self._replacer = Replacer(self, sftp)
        self._fingerprinter = Fingerprinter(self, machine)
        self._tasks = TaskOwner()
        self._tasks.start(self._keep_until_closed(session))

    @classmethod
    async def connect(cls, machine: SftpMachine) -> "RemoteDisk":
        """Start SFTP. The disk holds the machine's link until it is closed."""
        async with contextlib.AsyncExitStack() as session:
            release = machine.link.hold()
            try:
                # With this window, TransferWindow sets the pace.
                sftp = await session.enter_async_context(machine.open_sftp(2 * MAX_WINDOW_BYTES))
                disk = cls(machine, sftp, session.pop_all())
                session.callback(disk.close)
                queries = asyncio.gather(sftp.realpath("."), _clock_offset(sftp))
                home, disk._clock_offset = await disk._request(queries, ".")
            except MachineUnreachable as error:
                raise ConnectionLost(str(error)) from error
            except (ConnectError, MachineError, OSError) as error:
                raise TransferError(str(error)) from error
            finally:
                release()
            session.pop_all()
        disk.home = str(home)
        return disk

    def close(self) -> None:
        """End the SFTP session, and release the hold on the link."""
        super().close()
        self._fingerprinter.close()
        self._sftp.exit()
        self._release_link()

    async def _keep_until_closed(self, session: contextlib.AsyncExitStack) -> None:
        async with session:
            await self._sftp.wait_closed()
            self.closed.set()

    async def stat(self, path: str, *, follow: bool = True) -> FileInfo | None:
        if "\0" not in path:  # OpenSSH's server would exit
            with contextlib.suppress(FileNotFoundError):
                request = self._sftp.stat(path, follow_symlinks=follow)
                return _file_info(await self._request(request, path))
        return None

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
        if fingerprints:
            return await self._fingerprinter.list_folder(folder)
        listing = await self._request(self._list(folder), folder)
        check_entry_count(len(listing))
        return {name: entry for name, entry in listing if name not in (".", "..")}

    async def _list(self, folder: str) -> list[tuple[str, FileInfo]]:
        listing = []
        async for entry in self._sftp.scandir(folder):
            listing.append((str(entry.filename), _file_info(entry.attrs)))
            if len(listing) > MAX_ENTRIES:
                break
        return listing

    async def fingerprints(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        return await self._fingerprinter.of_files(files)

    async def check_fingerprint(self, path: str, seen: FileInfo, *, renamed: bool = False) -> None:
        await self._fingerprinter.check(path, seen, renamed=renamed)

    async def resolve(self, path: str) -> str:
        return str(await self._request(self._sftp.realpath(path), path))

    async def read_link(self, path: str) -> str:
        return str(await self._request(self._sftp.readlink(path), path))

    async def make_link(self, path: str, text: str) -> None:
        await self._request(self._sftp.symlink(text, path), path, "create")

    async def make_folder(self, path: str, permissions: int) -> None:
        attributes = asyncssh.SFTPAttrs(permissions=permissions)
        await self._request(self._sftp.mkdir(path, attributes), path, "create")

    async def remove(self, path: str) -> None:
        await self._request(self._sftp.remove(path), path, "remove")

    async def remove_folder(self, path: str) -> None:
        await self._request(self._sftp.rmdir(path), path, "remove")

    async def rename(self, path: str, new_path: str) -> None:
        try:
            await self._request(self._sftp.rename(path, new_path), path, "write")
        except OSError as error:
            if error.errno != errno.ENOENT and await self.stat(new_path, follow=False):
                raise FileExistsError(errno.EEXIST, "") from error
            raise

    async def replace(self, job: Replacement) -> None:
        try:
            await self._replacer.replace(job)
        except (ConnectionError, asyncssh.Error) as error:  # any other OSError is about the file
            raise await self._translate_error(error, job.path, "write") from None

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[File]:
        return self._open(path, "rb", asyncssh.SFTPAttrs())

    def create(self, path: str, permissions: int) -> contextlib.AbstractAsyncContextManager[File]:
        return self._open(path, "xb", asyncssh.SFTPAttrs(permissions=permissions))

    @contextlib.asynccontextmanager
    async def _open(
        self, path: str, mode: str, attributes: asyncssh.SFTPAttrs
    ) -> AsyncIterator[File]:
        """Open a file. If cancelled, it stays open until the channel ends, so nothing waits."""
        creates = "x" in mode
        opening = self._sftp.open(path, mode, attributes)
        file = await self._request(opening, path, "create" if creates else "read")
        try:
            yield _RemoteFile(self, path, file)
        except OSError:
            with contextlib.suppress(asyncssh.Error):
                await file.close()
            raise
        await self._request(file.close(), path, "write" if creates else "read")

    async def _request(self, request: Awaitable[T], path: str, action: _Operation = "read") -> T:
        try:
            return await request
        except (asyncssh.Error, OSError) as error:
            raise await self._translate_error(error, path, action) from None

    async def _translate_error(
        self, error: asyncssh.Error | OSError, path: str, action: _Operation
    ) -> Exception:
        """An OSError with the cause of asyncssh's error, or ConnectionLost."""
        if isinstance(error, (OSError, *_LOST)):  # here an OSError comes from the socket
            return ConnectionLost(f"The connection to {self.name} was lost.")
        number, reason = _ERROR_NUMBERS.get(error.code), clean(error.reason).rstrip(".")
        if isinstance(error, _VAGUE) and reason.lower() in ("failure", "bad message"):
            number = await self._request(self._find_cause(path, action), path)
            reason = "The server refused, and did not say why"
        return OSError(number, "") if number else OSError(reason)

    async def _find_cause(self, path: str, action: _Operation) -> int | None:
        """The errno behind a failure for which the server gave no reason, if it can be found."""
        folder, name = posixpath.split(path)
        if len(to_bytes(name)) > MAX_NAME_BYTES:
            return errno.ENAMETOOLONG
        if action == "read":
            return None
        entry = await unless_refused(self._sftp.lstat(path))
        if entry and action == "create":
            return errno.EEXIST
        info = _file_info(entry) if entry else None
        # A single file can be a mount of its own, and statvfs would follow a link.
        usage = await unless_refused(self._sftp.statvfs(path if info and info.is_file else folder))
        if usage and usage.flags & READ_ONLY:
            return errno.EROFS
        if action == "remove":
            is_folder = info and info.is_folder
            names = await unless_refused(self._sftp.listdir(path)) if is_folder else None
            return errno.ENOTEMPTY if set(names or ()) - {".", ".."} else None
        if usage and usage.blocks and usage.bavail * usage.frsize < MAX_CHUNK_BYTES:
            return errno.ENOSPC
        return errno.ENOSPC if usage and usage.files and not usage.favail else None
