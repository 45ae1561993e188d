"""Giving a host's file new contents over SFTP, which has no way to say "only if unchanged".

A check is a round trip old by the time the write arrives. So the write is sent together with
requests that set the old contents aside and describe them. If those turn out not to be the
version that was seen, they are put back.
"""

import asyncio
import contextlib
import errno
import os
import posixpath
from collections.abc import Awaitable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from vaulterm.transport.files.contents import has_contents, is_unchanged
from vaulterm.transport.files.disk import Disk, FileChanged, FileInfo, Replacement, display_path
from vaulterm.transport.ssh.adapter import asyncssh

T = TypeVar("T")
_File: TypeAlias = asyncssh.SFTPClientFile

CHUNK = 1024 * 1024
READ_ONLY = 1  # among the flags of statvfs@openssh.com
REFUSALS = (
    asyncssh.SFTPPermissionDenied,
    asyncssh.SFTPFailure,
    asyncssh.SFTPOpUnsupported,
    asyncssh.SFTPBadMessage,
    asyncssh.SFTPNoSuchFile,
)


class _Overwritten(NamedTuple):
    """What a write replaced."""

    entry: FileInfo | None  # what had the name at the last moment
    backed_up: bool

    @classmethod
    def of(cls, stat_result: object, backed_up: bool) -> "_Overwritten":
        return cls(stat_result if isinstance(stat_result, FileInfo) else None, backed_up)


async def _pipeline(*requests: Awaitable[Any]) -> list[Any]:
    """Send requests in order without waiting. A refusal is a result; a lost link is raised."""
    results = await asyncio.gather(*requests, return_exceptions=True)
    for result in results:
        refused = isinstance(result, (*REFUSALS, OSError))
        if isinstance(result, ConnectionError) or (_any_failed(result) and not refused):
            raise result
    return results


async def unless_refused(request: Awaitable[T]) -> T | None:
    with contextlib.suppress(*REFUSALS):
        return await request
    return None


def _any_failed(*results: object) -> bool:
    return any(isinstance(each, BaseException) for each in results)


class Replacer:
    """Replaces a host's files. Where possible it writes into them, which keeps hard links.

    That is safe only if the server does the copying, which a lost connection cannot stop halfway.
    Otherwise the draft takes the file's mode, owner and name, unless that would break a hard link.
    """

    def __init__(self, disk: Disk, sftp: asyncssh.SFTPClient) -> None:
        self._disk = disk
        self._sftp = sftp
        self._linked_names: dict[str, asyncio.Task[set[str]]] = {}

    async def replace(self, job: Replacement) -> None:
        disk, path, old_contents = self._disk, job.path, job.old.checksum
        unchanged, usage, _ = await asyncio.gather(
            is_unchanged(disk, path, job.old),
            unless_refused(self._sftp.statvfs(path)),
            disk.check_fingerprint(path, job.old),
        )
        if not unchanged:
            raise FileChanged
        room = usage.bavail * usage.frsize if usage and usage.blocks else None
        replaced = await self._write(job, job.new_contents.size, room)
        backup_is_old = None  # if there is nothing to compare
        if old_contents and replaced.backed_up:
            backup_is_old = await has_contents(disk, job.backup, old_contents)
        job.conflict = backup_is_old is False or not job.old.same_version(replaced.entry)
        if backup_is_old or not job.conflict:
            in_place = await self._is_in_place(job)  # nobody's change was overwritten
            job.warning = ""
            if in_place:
                return
        elif replaced.backed_up:
            await self._restore_backup(job)
        else:
            name = display_path(path)
            job.warning = f"{name} changed as it was replaced, and that change may be lost."
        raise FileChanged

    async def _is_in_place(self, job: Replacement) -> bool:
        """Whether the write reached the path, and not a file that had just lost that name."""
        old = job.old
        if job.conflict or (old.checksum and old.size == job.new_contents.size):
            return await has_contents(self._disk, job.path, job.new_contents)
        if old.checksum:  # so another file may have come with the old size and date
            return not old.same_version(await self._disk.stat(job.path, follow=False))
        return True

    async def _restore_backup(self, job: Replacement) -> None:
        """Undo a write that replaced someone else's change, unless yet another has come."""
        disk, path = self._disk, job.path
        job.warning = job.conflict_warning(job.backup)
        theirs, ours = await asyncio.gather(disk.stat(job.backup), disk.stat(path, follow=False))
        if not (theirs and ours and await has_contents(disk, path, job.new_contents)):
            return
        undo = Replacement(job.backup, path, ours, job.new_contents)
        job.temporary_files.add(undo.backup)
        replaced = await self._write(undo, theirs.size, None)
        if replaced.backed_up:
            job.warning = job.conflict_warning(undo.backup)
            if not await has_contents(disk, undo.backup, job.new_contents):
                return
        job.warning = ""

    async def _write(self, job: Replacement, size: int, room: int | None) -> _Overwritten:
        def fits(more: int) -> bool:
            # The old file may be sparse or share its blocks, so its own size gives no room.
            return room is None or size + more <= room

        if self._sftp.supports_remote_copy and fits(job.old.size):
            replaced = await self._write_into(job, size, backed_up=True)
            replaced = replaced or await self._rename_over(job)
        else:
            replaced = None if await self._has_links(job.path) else await self._rename_over(job)
            if not (replaced or fits(0)):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            replaced = replaced or await self._write_into(job, size, backed_up=False)
        if not replaced:
            usage = await unless_refused(self._sftp.statvfs(job.path))
            read_only = usage and usage.flags & READ_ONLY
            raise OSError(errno.EROFS if read_only else errno.EACCES, "")
        return replaced

    async def _rename_over(self, job: Replacement) -> _Overwritten | None:
        """Give the draft the file's name. None, with nothing changed, if that is not allowed."""
        sftp = self._sftp
        draft, path, backup = job.draft, job.path, job.backup
        owner = [sftp.chown(draft, *job.old.owner)] if job.old.owner else []
        if _any_failed(*await _pipeline(*owner, sftp.chmod(draft, job.old.permissions))):
            return None
        job.temporary_files.add(backup)
        job.warning = f"{display_path(path)} is whole, but may or may not have been replaced."
        linked, entry, renamed = await _pipeline(
            sftp.link(path, backup),
            self._disk.stat(path, follow=False),
            sftp.posix_rename(draft, path),
        )
        if not _any_failed(renamed):
            return _Overwritten.of(entry, not _any_failed(linked))
        job.warning = ""
        if not _any_failed(linked):
            await _pipeline(sftp.remove(backup))
        job.warning = (
            f"If {display_path(path)} is missing, its old contents are in {display_path(backup)} "
            f"and the new ones in {display_path(draft)}."
        )
        entry, moved, renamed = await _pipeline(
            self._disk.stat(path, follow=False), sftp.rename(path, backup), sftp.rename(draft, path)
        )
        if not _any_failed(renamed):
            return _Overwritten.of(entry, not _any_failed(moved))
        if not _any_failed(moved):
            await sftp.rename(backup, path)
        job.warning = ""
        return None

    async def _write_into(
        self, job: Replacement, size: int, *, backed_up: bool
    ) -> _Overwritten | None:
        """Copy the draft into the file. None, with nothing changed, if that cannot be opened."""
        sftp = self._sftp
        requests = [sftp.open(job.path, asyncssh.FXF_WRITE, encoding=None)]
        requests.append(sftp.open(job.draft, "rb"))
        if backed_up:
            job.temporary_files.add(job.backup)
            private = asyncssh.SFTPAttrs(permissions=0o600)
            requests += [sftp.open(job.path, "rb"), sftp.open(job.backup, "x+b", private)]
        opened = await _pipeline(*requests)
        sink, source, *aside = opened
        files = [file for file in opened if not _any_failed(file)]
        if aside and _any_failed(*opened):
            await _pipeline(sftp.remove(job.backup))
            aside = []
        replaced = None
        try:
            if not _any_failed(sink, source):
                job.warn_incomplete()
                replaced = await self._overwrite(job, source, sink, size, aside)
        except REFUSALS:
            await _pipeline(*(file.close() for file in files))
            raise
        closed = await _pipeline(*(file.close() for file in files))
        if replaced and _any_failed(closed[0]):  # NFS reports a full disk only now
            raise closed[0]
        return replaced

    async def _overwrite(
        self, job: Replacement, source: _File, sink: _File, size: int, aside: list[_File]
    ) -> _Overwritten:
        """Copy `source` into `sink`. `aside` is the old file and its backup, or empty for none."""
        sftp = self._sftp
        if not sftp.supports_remote_copy:
            return await self._copy_via_client(job.path, source, sink, size)
        *saved, entry, copied, truncated = await _pipeline(
            *([sftp.remote_copy(aside[0], aside[1])] if aside else []),
            self._disk.stat(job.path, follow=False),
            sftp.remote_copy(source, sink),
            sink.truncate(size),
        )
        backed_up = bool(saved) and not _any_failed(*saved)
        if not _any_failed(copied, truncated):
            return _Overwritten.of(entry, backed_up)
        if backed_up and isinstance(entry, FileInfo):
            back = await _pipeline(sftp.remote_copy(aside[1], sink), sink.truncate(entry.size))
            if not _any_failed(*back):
                job.warning = ""
        raise copied if _any_failed(copied) else truncated

    async def _copy_via_client(
        self, path: str, source: _File, sink: _File, size: int
    ) -> _Overwritten:
        first = cast(bytes, await source.read(CHUNK, 0))
        entry, _ = await asyncio.gather(self._disk.stat(path, follow=False), sink.write(first, 0))
        for offset in range(CHUNK, size, CHUNK):
            await sink.write(cast(bytes, await source.read(CHUNK, offset)), offset)
        await sink.truncate(size)
        return _Overwritten(entry, backed_up=False)

    async def _has_links(self, path: str) -> bool:
        """Whether the file has other hard links. SFTP gives their count only in `ls -l` lines."""
        folder, name = posixpath.split(path)

        async def linked_names() -> set[str]:
            names = set()
            with contextlib.suppress(*REFUSALS):
                async for entry in self._sftp.scandir(folder):
                    count = "".join(str(entry.longname or "").split()[1:2])
                    if count.isdecimal() and count not in ("0", "1"):
                        names.add(str(entry.filename))
            return names

        if folder not in self._linked_names:
            self._linked_names[folder] = asyncio.create_task(linked_names())
        return name in await self._linked_names[folder]
