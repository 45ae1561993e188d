"""The probe on this computer: the same script, but each tick reads /proc directly."""

import asyncio
import os
from collections.abc import Collection

from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.machines import Glance, Machine, ProcMachine, Survey, meet_machine
from vaulterm.transport.probe.parsing import Member
from vaulterm.transport.probe.script import ProbeError, Script

_READ_BYTES = 16384
_EXIT_SECONDS = 2.0


def _read(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.fsdecode(os.read(descriptor, _READ_BYTES))
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def _folder(pid: int) -> str | None:
    try:
        return parsing.folder(os.readlink(f"/proc/{pid}/cwd").removesuffix(" (deleted)"))
    except OSError:
        return None


def _children(pid: int) -> list[Member]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    kids = " ".join(lists).split()[: parsing.MAX_FAMILY]
    return [Member(int(kid), pid, _read(f"/proc/{kid}/comm")[:-1]) for kid in kids]


def _glance(pid: int) -> Glance | None:
    name, _, fields = _read(f"/proc/{pid}/stat").partition(" (")[2].rpartition(") ")
    if not fields:
        return None
    family = _children(pid)
    for member in family:
        if len(family) >= parsing.MAX_FAMILY:
            break
        family += _children(member.pid)
    front = int(fields.split(" ", 6)[5]) if family else pid
    front_cwd = _folder(front) if front != pid else None
    return Glance(name, front, _folder(pid), front_cwd, tuple(family[: parsing.MAX_FAMILY]))


class _LocalMachine(ProcMachine):
    async def survey(self, shells: Collection[int], *, thorough: bool = False) -> Survey:
        glances = {pid: glance for pid in shells if (glance := _glance(pid))}
        tcp = _read("/proc/net/sockstat").partition("TCP:")[2].split()
        return Survey(glances, " ".join(tcp[1:2] + tcp[7:8]))

    async def places(self, pids: Collection[int]) -> dict[int, str]:
        return {pid: place for pid in pids if (place := _read(f"/proc/{pid}/wchan"))}


class _Shell(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.ended = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self.transport = transport
        self.script = Script(stdin.write, stdin.close)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.script.output_received(data)
        else:
            self.script.background_output_received(data)

    def process_exited(self) -> None:
        self.script.close()
        self.transport.close()
        self.ended.set()


class LocalProbe:
    def __init__(self) -> None:
        self._shells: list[_Shell] = []

    async def start(self) -> Machine:
        try:
            _, shell = await asyncio.get_running_loop().subprocess_exec(
                _Shell, "/bin/sh", start_new_session=True
            )
        except OSError as error:
            raise ProbeError(f"Could not start /bin/sh: {error.strerror}.") from None
        self._shells = [*(old for old in self._shells if not old.ended.is_set()), shell]
        return await meet_machine(shell.script, _LocalMachine)

    async def wait_closed(self) -> None:
        for shell in self._shells:
            try:
                async with asyncio.timeout(_EXIT_SECONDS):
                    await shell.ended.wait()
            except TimeoutError:
                shell.transport.close()
