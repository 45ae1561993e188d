"""A container's end of a transfer, over one running container-files.sh."""

import asyncio
import contextlib
import errno
import os
import secrets
import string
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.transport.containers.exec import ExecMachine
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.files.contents import is_unchanged
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    ConnectionLost,
    File,
    FileChanged,
    FileInfo,
    HostDisk,
    Replacement,
    TransferError,
)
from vaulterm.transport.machines.command import Pipes
from vaulterm.transport.scripts import escaped_for_printf, remote_script, shell_join, to_bytes

MAX_ANSWER_BYTES = 64 << 20

# The mode; the size, date, owner and inode; the time of the last change of any kind; the name.
_RECORD = regex(r"(?s)([0-9a-f]{1,8})((?: -?[0-9]{1,20}){5}) ([^|]{1,40})\|(.*)\n")
_ERROR_NUMBERS = {os.strerror(number).lower(): number for number in errno.errorcode} | {
    # As the shells and musl word them.
    **dict.fromkeys(
        ("no such file", "nonexistent directory", "directory nonexistent"), errno.ENOENT
    ),
    "filename too long": errno.ENAMETOOLONG,
    "symbolic link loop": errno.ELOOP,
}


class _CallResult(NamedTuple):
    output: bytes
    error: OSError | None


class _FilesScript:
    """The script's PipeListener: sends requests, and matches the answers to them."""

    def __init__(self, closed: asyncio.Event) -> None:
        self._closed = closed
        self._token = secrets.token_hex(12).encode()
        self._waiting: deque[asyncio.Future[_CallResult | None]] = deque()
        self._received = bytearray()
        self._output: bytes | None = None
        self._pipes: Pipes | None = None

    async def ask(self, *words: str, data: bytes | None = None) -> _CallResult | None:
        """Call one of the script's functions. Returns None if the script has ended."""
        if not self._pipes:
            return None
        text = b"" if data is None else b" '" + escaped_for_printf(data, b"'") + b"'"
        self._pipes.write(b"call %s %s%s\n" % (self._token, to_bytes(shell_join(words)), text))
        answer: asyncio.Future[_CallResult | None] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        return await answer

    def close(self) -> None:
        pipes, self._pipes = self._pipes, None
        self._closed.set()
        while self._waiting:
            self._deliver_answer(None)
        if pipes:
            pipes.close()

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes
        pipes.write(remote_script("container-files.sh").encode())

    def stdout_received(self, data: bytes) -> None:
        start = max(len(self._received) - len(self._token), 0)
        self._received += data
        while self._waiting and (end := self._received.find(self._token, start)) >= 0:
            part = bytes(self._received[:end])
            start = 0
            del self._received[: end + len(self._token)]
            if self._output is None:
                self._output = part
            else:
                self._deliver_answer(_CallResult(self._output, _parse_error(part)))
                self._output = None
        if len(self._received) > MAX_ANSWER_BYTES:
            self._received.clear()
            self.close()

    def stderr_received(self, data: bytes) -> None:
        pass

    def pipes_closed(self, error: MachineError | None) -> None:
        self.close()

    def _deliver_answer(self, answer: _CallResult | None) -> None:
        if not (waiter := self._waiting.popleft()).done():
            waiter.set_result(answer)


def _parse_error(ending: bytes) -> OSError | None:
    """The cause that a tool gives after its last colon. dd adds its figures on further lines."""
    status, _, error_output = ending.decode(errors="replace").partition(" ")
    if status == "0":
        return None
    causes = [line.rpartition(": ")[2] for line in error_output.split("\n") if ": " in line]
    cause = causes[-1] if causes else "It failed, and did not say why"
    if number := _ERROR_NUMBERS.get(cause.lower()):
        return OSError(number, "")
    return FileChanged() if cause == "changed" else OSError(clean(cause))


class _ContainerFile(NamedTuple):
    disk: "ContainerDisk"
    path: str

    async def read(self, offset: int, size: int) -> bytes:
        return (await self.disk._call("get", self.path, str(offset), str(size)))[:size]

    async def write(self, offset: int, data: bytes) -> None:
        await self.disk._call("put", self.path, str(offset), data=data)


class ContainerDisk(HostDisk):
    """The files of a container. The names that it gives are untrusted."""

    def __init__(self, machine: ExecMachine) -> None:
        super().__init__(machine.host.label, machine.host, lambda: self.connect(machine))
        self._machine = machine
        self._script = _FilesScript(self.closed)
        self._mark = secrets.token_hex(8)  # a name may hold a line break, but not this
        self._tasks = TaskOwner()
        self._why_lost: asyncio.Task[MachineError | None] | None = None

    @classmethod
    async def connect(cls, machine: ExecMachine) -> "ContainerDisk":
        disk = cls(machine)
        async with contextlib.AsyncExitStack() as session:
            try:
                await session.enter_async_context(machine.start_process("exec sh", disk._script))
                seconds, _, home = _to_text(await disk._call("hello")).partition(" ")
            except MachineUnreachable as error:
                raise ConnectionLost(str(error)) from error
            except MachineError as error:
                raise TransferError(str(error)) from error
            except OSError as program:
                sentence = f"{machine.label} has no {program}, which files need."
                raise TransferError(sentence) from None
            disk._tasks.start(disk._keep_until_closed(session.pop_all()))
        disk.home = home if home.startswith("/") else "/"
        disk._clock_offset = int(seconds[:12]) - time.time() if seconds.isdecimal() else 0.0
        return disk

    def close(self) -> None:
        self._script.close()

    async def wait_closed(self) -> None:
        await self._tasks.wait()

    async def _keep_until_closed(self, session: contextlib.AsyncExitStack) -> None:
        async with session:
            await self.closed.wait()

    async def stat(self, path: str, *, follow: bool = True) -> FileInfo | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            options = ["-L"] if follow else []
            output = await self._call("describe", self._mark, *options, "--", path)
            return next(iter(self._parse_infos(output).values()), None)
        return None

    async def entries(self, folder: str, *, fingerprints: bool = False) -> dict[str, FileInfo]:
        entries = self._parse_infos(await self._call("entries", self._mark, folder))
        if len(entries) > MAX_ENTRIES:
            raise OSError(f"It has more than {MAX_ENTRIES:,} entries")
        return entries

    async def resolve(self, path: str) -> str:
        return _to_text(await self._call("resolve", path)).removesuffix("\n")

    async def read_link(self, path: str) -> str:
        return _to_text(await self._call("readlink", path)).removesuffix("\n")

    async def make_link(self, path: str, text: str) -> None:
        await self._call("make_link", path, text)

    async def make_folder(self, path: str, permissions: int) -> None:
        await self._call("mkdir", "-m", f"{permissions & 0o755:o}", path)

    async def remove(self, path: str) -> None:
        await self._call("rm", path)

    async def remove_folder(self, path: str) -> None:
        await self._call("rmdir", path)

    async def rename(self, path: str, new_path: str) -> None:
        await self._call("rename", path, new_path)

    async def replace(self, job: Replacement) -> None:
        """Rename the draft over the file if only the contents would change, else write into it."""
        if not await is_unchanged(self, job.path, job.old):
            raise FileChanged
        files = job.draft, job.path, "".join(map(str, job.old.stamp))
        if await self._call("rename_over", *files, f"{job.old.permissions:o}"):
            return
        job.warn_incomplete()
        opened, error = await self._ask("write_into", *files)
        if not (opened and error):
            job.warning = ""
        if error:
            raise error

    @contextlib.asynccontextmanager
    async def open(self, path: str) -> AsyncIterator[File]:
        yield _ContainerFile(self, path)

    @contextlib.asynccontextmanager
    async def create(self, path: str, permissions: int) -> AsyncIterator[File]:
        await self._call("create", path, f"{permissions & 0o755 | 0o600:o}")
        yield _ContainerFile(self, path)

    async def _call(self, *words: str, data: bytes | None = None) -> bytes:
        output, error = await self._ask(*words, data=data)
        if error:
            raise error
        return output

    async def _ask(self, *words: str, data: bytes | None = None) -> _CallResult:
        try:
            answer = await self._script.ask(*words, data=data)
        except MachineError:  # no path can hold that character
            raise OSError(errno.ENOENT, "") from None
        if answer:
            return answer
        self._why_lost = self._why_lost or self._tasks.start(self._machine.why_ended())
        if cause := await asyncio.shield(self._why_lost):
            raise TransferError(str(cause))
        raise ConnectionLost(f"The connection to {self.name} was lost.")

    def _parse_infos(self, output: bytes) -> dict[str, FileInfo]:
        found = {}
        for record in filter(None, map(_RECORD.fullmatch, _to_text(output).split(self._mark))):
            size, modified, uid, gid, inode = map(int, record[2].split())
            stamp = inode, int("".join(filter(string.digits.__contains__, record[3])) or 0)
            found[record[4]] = FileInfo(int(record[1], 16), size, modified, (uid, gid), stamp)
        return found


def _to_text(output: bytes) -> str:
    return output.decode(errors="surrogateescape")
