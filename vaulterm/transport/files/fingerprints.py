"""Telling versions of a host's file apart where SFTP cannot: it gives a size and whole seconds.

`stat` on the host gives the inode and the change time, which no program can set back. Where the
host runs no commands, a checksum of the contents stands in.
"""

import asyncio
import contextlib
import posixpath
import secrets
from collections.abc import Mapping

from vaulterm.base.tasks import TaskOwner, run_for_each
from vaulterm.transport.errors import MachineError, MachineUnreachable, NoFreeSession
from vaulterm.transport.files.contents import MAX_COMPARED, is_recent, read_checksum
from vaulterm.transport.files.disk import (
    ConnectionLost,
    Disk,
    FileChanged,
    FileInfo,
    Fingerprint,
    is_plain_name,
)
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.scripts import script_argv, to_bytes

MAX_OUTPUT_BYTES = 128 << 20


class Fingerprinter:
    """Takes and checks the fingerprints of one host's files."""

    def __init__(self, disk: Disk, machine: Machine) -> None:
        self._disk = disk
        self._machine = machine
        self._runs_commands = True
        self._tasks = TaskOwner(on_error=None)
        self._batch_lock = asyncio.Lock()
        self._next_batch: tuple[list[str], asyncio.Task[dict[str, Fingerprint]]] | None = None

    def close(self) -> None:
        self._tasks.cancel()

    async def of_files(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        found = await self._stat_if_possible(list(files)) if files else {}
        return found | await self._checksums({p: files[p] for p in files if p not in found})

    async def list_folder(self, folder: str) -> dict[str, FileInfo]:
        """A folder's entries, with fingerprints. Without `stat`, only recent files are read."""
        prefix = posixpath.join(folder, "")  # the slash makes `find` enter a link
        describing = self._tasks.start(self._stat_if_possible([], prefix))
        try:
            entries = await self._disk.entries(folder)
            described = await describing
        finally:
            describing.cancel()
        found = {prefix + posixpath.basename(path): each for path, each in described.items()}
        listed = {prefix + name: entry for name, entry in entries.items() if is_plain_name(name)}
        recent = [path for path in listed if is_recent(self._disk, listed[path])]
        found |= await self._checksums({path: listed[path] for path in recent if path not in found})
        return {n: e._replace(fingerprint=found.get(prefix + n)) for n, e in entries.items()}

    async def check(self, path: str, seen: FileInfo, *, renamed: bool) -> None:
        if (before := seen.fingerprint) is None:
            return
        if before.changed_at:  # only `stat` gives this
            now = await self._stat_in_batch(path)
        else:
            now = (await self._checksums({path: seen})).get(path)
        if now and renamed:  # a rename sets the change time
            now = now._replace(changed_at=before.changed_at)
        if now != before:
            raise FileChanged

    async def _stat_in_batch(self, path: str) -> Fingerprint | None:
        """The path's fingerprint. Paths asked for while one command runs share the next."""

        async def run(paths: list[str]) -> dict[str, Fingerprint]:
            async with self._batch_lock:
                self._next_batch = None
                return await self._stat(paths, log_in=True)

        if self._next_batch is None:
            batch: list[str] = []
            self._next_batch = batch, self._tasks.start(run(batch))
        paths, task = self._next_batch
        paths.append(path)
        try:
            return (await asyncio.shield(task)).get(path)
        except MachineUnreachable as error:
            raise ConnectionLost(str(error)) from error
        except MachineError as error:
            raise OSError(f"It could not be checked: {str(error).rstrip('.')}") from error

    async def _stat_if_possible(self, paths: list[str], folder: str = "") -> dict[str, Fingerprint]:
        try:
            return await self._stat(paths, folder, log_in=False) if self._runs_commands else {}
        except (MachineUnreachable, NoFreeSession):
            return {}
        except MachineError:
            self._runs_commands = False  # remembered, since the failure takes seconds
            return {}

    async def _stat(
        self, paths: list[str], folder: str = "", *, log_in: bool
    ) -> dict[str, Fingerprint]:
        mark = secrets.token_hex(8)  # a name may hold a line break, but not this
        result = await self._machine.run(
            script_argv("stat.sh", mark, folder),
            variables={"TZ": "UTC0", "LC_ALL": "C"},
            stdin=b"".join(to_bytes(path) + b"\0" for path in paths),
            max_bytes=MAX_OUTPUT_BYTES,
            log_in=log_in,
        )
        records = (each.removesuffix("\n").split("|", 2) for each in result.text.split(mark))
        return {fields[2]: Fingerprint(*fields[:2]) for fields in records if len(fields) == 3}

    async def _checksums(self, files: Mapping[str, FileInfo]) -> dict[str, Fingerprint]:
        found = {}

        async def read(path: str) -> None:
            with contextlib.suppress(OSError):
                checksum = await read_checksum(self._disk, path, files[path].size)
                found[path] = Fingerprint(str(checksum))

        small = [path for path, each in files.items() if each.is_file and each.size <= MAX_COMPARED]
        await run_for_each(read, small)
        return found
