"""A host's end of a transfer, over SFTP."""

import asyncio
import contextlib
import errno
import posixpath
import stat
import time
from collections.abc import AsyncIterator, Mapping
from typing import Literal, NamedTuple, TypeAlias, cast

from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.transport.errors import ConnectError, MachineError, MachineUnreachable
from vaulterm.transport.files.contents import LARGEST_CHUNK, LARGEST_WINDOW
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    ConnectionLost,
    File,
    FileInfo,
    Fingerprint,
    HostDisk,
    Replacement,
    TransferError,
)
from vaulterm.transport.files.fingerprints import Fingerprinter
from vaulterm.transport.files.replacing import READ_ONLY, Replacer, unless_refused
from vaulterm.transport.machines.machine import SftpMachine
from vaulterm.transport.scripts import to_bytes
from vaulterm.transport.ssh.adapter import asyncssh

_Operation: TypeAlias = Literal["read", "write", "create", "remove"]

MAX_NAME_BYTES = 255
_NO_REASON = "The server refused, and did not say why"
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError, OSError)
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
        async with self.disk._translate_errors(self.path):
            return cast(bytes, await self.file.read(size, offset))[:size]

    async def write(self, offset: int, data: bytes) -> None:
        async with self.disk._translate_errors(self.path, "write"):
            await self.file.write(data, offset)


class RemoteDisk(HostDisk):
    """The files of a host. Every name that it gives is the server's choice."""

    def __init__(
        self, machine: SftpMachine, sftp: asyncssh.SFTPClient, session: contextlib.AsyncExitStack
    ) -> None:
        host = (machine.link.login or machine.link).host  # as it was when it logged in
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
                # With this window, it is TransferWindow that sets the pace.
                sftp = await session.enter_async_context(machine.open_sftp(2 * LARGEST_WINDOW))
                disk = cls(machine, sftp, session.pop_all())
                session.callback(disk.close)
                async with disk._translate_errors("."):
                    home, offset = await asyncio.gather(sftp.realpath("."), _clock_offset(sftp))
            except MachineUnreachable as error:
                raise ConnectionLost(str(error)) from error
            except (ConnectError, MachineError, OSError) as error:
                raise TransferError(str(error)) from error
            finally:
                release()
            session.pop_all()
        disk.home, disk._clock_offset = str(home), offset
        return disk

    def close(self) -> None:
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
                async with self._translate_errors(path):
                    return _file_info(await self._sftp.stat(path, follow_symlinks=follow))
        return None

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
        if fingerprints:
            return await self._fingerprinter.list_folder(folder)
        entries, count = {}, 0
        async with self._translate_errors(folder):
            async for each in self._sftp.scandir(folder):
                entries[str(each.filename)] = _file_info(each.attrs)
                if (count := count + 1) > MAX_ENTRIES:
                    break
        if count > MAX_ENTRIES:
            raise OSError(f"It has more than {MAX_ENTRIES:,} entries")
        return {name: entry for name, entry in entries.items() if name not in (".", "..")}

    async def fingerprints(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        return await self._fingerprinter.of_files(files)

    async def check_fingerprint(self, path: str, seen: FileInfo, *, renamed: bool = False) -> None:
        await self._fingerprinter.check(path, seen, renamed=renamed)

    async def resolve(self, path: str) -> str:
        async with self._translate_errors(path):
            return str(await self._sftp.realpath(path))

    async def read_link(self, path: str) -> str:
        async with self._translate_errors(path):
            return str(await self._sftp.readlink(path))

    async def make_link(self, path: str, text: str) -> None:
        async with self._translate_errors(path, "create"):
            await self._sftp.symlink(text, path)

    async def make_folder(self, path: str, permissions: int) -> None:
        async with self._translate_errors(path, "create"):
            await self._sftp.mkdir(path, asyncssh.SFTPAttrs(permissions=permissions))

    async def remove(self, path: str) -> None:
        async with self._translate_errors(path, "remove"):
            await self._sftp.remove(path)

    async def remove_folder(self, path: str) -> None:
        async with self._translate_errors(path, "remove"):
            await self._sftp.rmdir(path)

    async def rename(self, path: str, new_path: str) -> None:
        try:
            async with self._translate_errors(path, "write"):
                await self._sftp.rename(path, new_path)
        except OSError as error:
            if error.errno != errno.ENOENT and await self.stat(new_path, follow=False):
                raise FileExistsError(errno.EEXIST, "") from error
            raise

    async def replace(self, job: Replacement) -> None:
        try:
            await self._replacer.replace(job)
        except (*_LOST, asyncssh.Error) as error:
            if isinstance(error, OSError) and not isinstance(error, ConnectionError):
                raise  # about the file, not the socket
            async with self._translate_errors(job.path, "write"):
                raise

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
        async with self._translate_errors(path, "create" if creates else "read"):
            file = await self._sftp.open(path, mode, attributes)
        try:
            yield _RemoteFile(self, path, file)
        except OSError:
            with contextlib.suppress(asyncssh.Error):
                await file.close()
            raise
        async with self._translate_errors(path, "write" if creates else "read"):
            await file.close()

    @contextlib.asynccontextmanager
    async def _translate_errors(
        self, path: str, action: _Operation = "read"
    ) -> AsyncIterator[None]:
        """Turn asyncssh's error into an OSError with its cause, or into ConnectionLost."""
        try:
            try:
                yield
            except (asyncssh.SFTPFailure, asyncssh.SFTPBadMessage) as error:
                # OpenSSH has only these two words for most causes.
                if error.reason.lower() not in ("failure", "bad message"):
                    raise
                number = await self._find_cause(path, action)
                failure = OSError(number, "") if number else OSError(_NO_REASON)
            else:
                return
        except _LOST:  # here an OSError comes from the socket
            raise ConnectionLost(f"The connection to {self.name} was lost.") from None
        except asyncssh.Error as error:
            number = _ERROR_NUMBERS.get(error.code)
            failure = OSError(number, "") if number else OSError(clean(error.reason).rstrip("."))
        raise failure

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
        if usage and usage.blocks and usage.bavail * usage.frsize < LARGEST_CHUNK:
            return errno.ENOSPC
        return errno.ENOSPC if usage and usage.files and not usage.favail else None
