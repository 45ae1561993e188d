"""The probe on this computer: the same script, but processes are read without it where they can."""

import asyncio
from collections.abc import Collection

from vaulterm.smart.events import Listener
from vaulterm.system.processes import procfs
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.machines import (
    Glance,
    Hints,
    Machine,
    ProcMachine,
    PsMachine,
    Survey,
    meet_machine,
)
from vaulterm.transport.probe.parsing import MAX_ARGUMENTS, MAX_FAMILY, Details, Member
from vaulterm.transport.probe.script import ProbeError, Record, Script

_EXIT_SECONDS = 2.0


def _children(pid: int) -> list[Member]:
    return [Member(kid, pid, name) for kid, name in procfs.children(pid, MAX_FAMILY)]


def _glance(pid: int) -> Glance | None:
    if not (found := procfs.name_and_front(pid)):
        return None
    family = _children(pid)
    for member in family:
        if len(family) >= MAX_FAMILY:
            break
        family += _children(member.pid)
    name, front = found[0], found[1] if family else pid
    front_cwd = parsing.folder(procfs.folder(front)) if front != pid else None
    cwd = parsing.folder(procfs.folder(pid))
    return Glance(name, front, cwd, front_cwd, tuple(family[:MAX_FAMILY]))


class _ProcfsMachine(ProcMachine):
    """Linux, where a tick need not wake the script."""

    async def survey(self, shells: Collection[int], hints: Hints) -> Survey:
        glances = {pid: glance for pid in shells if (glance := _glance(pid))}
        return Survey(glances, procfs.socket_count())

    async def places(self, pids: Collection[int]) -> dict[int, str]:
        return {pid: place for pid in pids if (place := procfs.sleeping_place(pid))}


class _PsutilMachine(PsMachine):
    """No /proc. psutil does not tell which group is in front, so that is still asked of ps."""

    def __init__(self, script: Script, greeting: list[Record]) -> None:
        from vaulterm.system.processes import table  # psutil is slow to import

        super().__init__(script, greeting)
        self._table = table

    async def _read_table(self) -> list[Member]:
        return [Member(*row) for row in await asyncio.to_thread(self._table.all_processes)]

    async def _folders_of_interest(self) -> dict[int, str]:
        return await self.folders(self._of_interest)

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        return await asyncio.to_thread(self._table.folders, pids)

    async def describe(self, pids: Collection[int]) -> dict[int, Details]:
        described = await super().describe(pids)
        for pid, argv in (await asyncio.to_thread(self._table.arguments, list(described))).items():
            if argv and described[pid].argv:
                described[pid] = described[pid]._replace(argv=tuple(argv[:MAX_ARGUMENTS]))
        return described

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, Listener]]:
        found = await asyncio.to_thread(self._table.listening, pids or None)
        return [(pid, Listener(address, port)) for pid, address, port in found]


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
    """Starts the script under this computer's sh, and waits for it at the end."""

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
        return await meet_machine(shell.script, _ProcfsMachine, _PsutilMachine)

    async def wait_closed(self) -> None:
        for shell in self._shells:
            try:
                async with asyncio.timeout(_EXIT_SECONDS):
                    await shell.ended.wait()
            except TimeoutError:
                shell.transport.close()
