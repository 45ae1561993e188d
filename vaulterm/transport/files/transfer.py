"""One file to or from a host over SFTP. It takes its name only once it is whole."""

import asyncio
import contextlib
import os
import posixpath
import secrets
import stat
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeAlias, cast

from vaulterm.base.text import clean
from vaulterm.transport.errors import ConnectError, plain_reason
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.link import Link

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

LARGEST_CHUNK = 4 * 1024 * 1024
FIRST_CHUNK = 64 * 1024
CHUNK_SECONDS = 0.5
MAX_GROWTH = 64 * 1024 * 1024  # past a remote file's stated size, while it is fetched
START_TIMEOUT = 30.0
CLEANUP_TIMEOUT = 5.0
PERMISSIONS = 0o777  # never set-user-id and its like
LOST = (
    asyncssh.SFTPConnectionLost,
    asyncssh.SFTPNoConnection,
    asyncssh.DisconnectError,
    ConnectionError,
)


class TransferError(Exception):
    """The message is one plain sentence."""


class AlreadyExists(Exception):
    def __init__(self, path: str | Path) -> None:
        super().__init__(f"{path} already exists.")
        self.path = path


async def send_file(
    link: Link, local: Path, remote_folder: str, *, overwrite: bool = False, progress: Progress
) -> str:
    """Returns the file's path on the server."""
    failure = f"Could not send {local.name} to {link.host.name}"
    async with _explained(failure):
        details = await asyncio.to_thread(local.stat)
        _require_file(details.st_mode, str(local))
        with await asyncio.to_thread(local.open, "rb") as source:
            async with open_sftp(link) as sftp:
                folder = _from_home(remote_folder)
                if not await sftp.isdir(folder):
                    raise TransferError(f"{failure}: {clean(folder)} is not a folder there.")
                target = posixpath.join(str(await sftp.realpath(folder)), local.name)
                async with _remote_draft(link, sftp, target, overwrite) as draft:
                    mode = asyncssh.SFTPAttrs(permissions=details.st_mode & PERMISSIONS)
                    sink = await sftp.open(draft, "xb", mode)
                    meter = _Meter(details.st_size, progress)
                    while data := await asyncio.to_thread(source.read, meter.chunk):
                        await sink.write(data)
                        meter.advance(len(data))
                    await sink.close()
                return target


async def fetch_file(
    link: Link, remote_path: str, local_folder: Path, *, overwrite: bool = False, progress: Progress
) -> Path:
    """The copy is named from `remote_path` alone, never from anything that the server answers."""
    name = posixpath.basename(remote_path)
    if name in ("", ".", "..") or not name.isprintable():
        raise TransferError(f"{clean(remote_path)} does not name a file that can be saved.")
    target = local_folder / name
    async with _explained(f"Could not fetch {name} from {link.host.name}"), open_sftp(link) as sftp:
        details = await sftp.stat(_from_home(remote_path))
        mode = details.permissions or stat.S_IFREG | 0o600
        _require_file(mode, clean(remote_path))
        source = await sftp.open(_from_home(remote_path), "rb", encoding=None)
        size = details.size or 0
        async with _local_draft(target, mode, overwrite) as write:
            meter = _Meter(size, progress)
            while data := cast(bytes, await source.read(meter.chunk)):
                if meter.done > size + MAX_GROWTH:
                    raise TransferError(f"{name} kept growing far past its stated size.")
                await asyncio.to_thread(write, data)
                meter.advance(len(data))
    return target


@contextlib.asynccontextmanager
async def open_sftp(link: Link) -> AsyncIterator[asyncssh.SFTPClient]:
    """On the shared connection, or on one of its own when the session limit is used up."""
    with contextlib.ExitStack() as held:
        held.callback(link.hold())
        connection = await link.connection()
        for last_try in (False, True):
            try:
                async with asyncio.timeout(START_TIMEOUT):
                    sftp = await connection.start_sftp_client(path_errors="surrogateescape")
                break
            except (asyncssh.Error, TimeoutError) as error:
                full = isinstance(error, asyncssh.ChannelOpenError) and (
                    error.code != asyncssh.OPEN_REQUEST_SESSION_FAILED
                )
                if last_try or not full:
                    raise TransferError(f"{link.host.name} does not offer SFTP.") from error
            connection = await link.extra_connection()
            held.callback(connection.close)
        held.callback(sftp.exit)
        yield sftp


class _Meter:
    """Reports progress, and sizes chunks so that it moves on a slow link and a fast one is full."""

    def __init__(self, total: int, progress: Progress) -> None:
        self.chunk = FIRST_CHUNK
        self.done = 0
        self._total = total
        self._progress = progress
        self._clock = asyncio.get_running_loop().time
        self._last = self._clock()
        progress(0, total)

    def advance(self, size: int) -> None:
        before, self._last = self._last, self._clock()
        if self._last - before < CHUNK_SECONDS:
            self.chunk = min(self.chunk * 2, LARGEST_CHUNK)
        self.done += size
        self._progress(self.done, max(self.done, self._total))


@contextlib.asynccontextmanager
async def _explained(failure: str) -> AsyncIterator[None]:
    try:
        yield
    except ConnectError as error:
        raise TransferError(str(error)) from error
    except LOST:
        raise TransferError(f"{failure}: the connection was lost.") from None
    except asyncssh.Error as error:
        reason = clean(error.reason).lower().rstrip(".")
        if reason == "failure":  # all that OpenSSH says of a full disk, among other things
            reason = "the server reported a failure, such as a full disk"
        raise TransferError(f"{failure}: {reason}.") from error
    except OSError as error:
        raise TransferError(f"{failure}: {plain_reason(error)}.") from error


@contextlib.asynccontextmanager
async def _remote_draft(
    link: Link, sftp: asyncssh.SFTPClient, target: str, overwrite: bool
) -> AsyncIterator[str]:
    if await sftp.isdir(target):
        raise TransferError(f"{clean(target)} is a folder, and cannot be replaced by a file.")
    if not overwrite and await sftp.lexists(target):
        raise AlreadyExists(target)
    draft = posixpath.join(posixpath.dirname(target), _draft_name())
    try:
        yield draft
        if not await sftp.lexists(target):
            await sftp.rename(draft, target)
        elif not overwrite:
            raise AlreadyExists(target)
        else:
            await _replace_remote(sftp, draft, target)
    except BaseException:
        with contextlib.suppress(asyncssh.Error, OSError, ConnectError, TransferError):
            await _remove_draft(link, sftp, draft)
        raise


async def _remove_draft(link: Link, sftp: asyncssh.SFTPClient, draft: str) -> None:
    async with asyncio.timeout(CLEANUP_TIMEOUT):
        try:
            await sftp.remove(draft)
        except LOST:
            async with open_sftp(link) as reconnected:
                await reconnected.remove(draft)


async def _replace_remote(sftp: asyncssh.SFTPClient, draft: str, target: str) -> None:
    old = (await sftp.lstat(target)).permissions or 0
    if stat.S_ISREG(old):
        await sftp.chmod(draft, old & PERMISSIONS)
    try:
        await sftp.posix_rename(draft, target)
    except asyncssh.SFTPOpUnsupported:
        await sftp.rename(target, f"{draft}.old")
        await sftp.rename(draft, target)
        await sftp.remove(f"{draft}.old")


@contextlib.asynccontextmanager
async def _local_draft(
    target: Path, mode: int, overwrite: bool
) -> AsyncIterator[Callable[[bytes], object]]:
    def refuse_to_overwrite() -> None:
        if not overwrite and os.path.lexists(target):
            raise AlreadyExists(target)

    refuse_to_overwrite()
    draft = target.with_name(_draft_name())
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o755 | 0o600)
    except OSError as error:
        raise TransferError(f"Could not write in {target.parent}: {plain_reason(error)}.") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file.write
        refuse_to_overwrite()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _draft_name() -> str:
    return f".vaulterm-{secrets.token_hex(6)}.part"


def _from_home(path: str) -> str:
    """SFTP knows no `~`, but starts in the home folder."""
    return "." + path[1:] if path in ("", "~") or path.startswith("~/") else path


def _require_file(mode: int, name: str) -> None:
    if stat.S_ISDIR(mode):
        raise TransferError(f"{name} is a folder; only single files can be transferred.")
    if not stat.S_ISREG(mode):
        raise TransferError(f"{name} is not an ordinary file.")
