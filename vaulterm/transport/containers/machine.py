"""A container as a Machine, on top of the machine that runs it."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import ContainerInfo
from vaulterm.transport.containers.exec import ExecMachine
from vaulterm.transport.containers.ports import ContainerPorts
from vaulterm.transport.containers.runtimes import exec_argv
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.machines.command import run_script
from vaulterm.transport.machines.machine import TERM, Machine, Terminal
from vaulterm.transport.probe.script_client import ProbeScript
from vaulterm.transport.probe.shell_search import ShellCandidate
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.via_script import ProcessSource, open_process_source
from vaulterm.transport.probe.supervisor import PROBE_OFF, ProbeSupervisor
from vaulterm.transport.scripts import code_lines, sh_command, shell_join

if TYPE_CHECKING:
    from vaulterm.transport.containers.disk import ContainerDisk


class ContainerMachine(ExecMachine):
    """Adds terminals, ports, files and the probe, each of which is a script run inside."""

    def __init__(self, host: Host, outside: Machine) -> None:
        super().__init__(host, outside)
        self.supervisor = ProbeSupervisor(self._run_probe, _find_marked_shells)
        self.ports = ContainerPorts(self)

    def take_host(self, host: Host) -> bool:
        """Apply an edit of the host. False if it names another container or user while in use."""
        if (host.address, host.user) != (self.host.address, self.host.user):
            if self._holders:
                return False
            self._found = None
        before, self.host = self.host, host
        if before.probe != host.probe:
            self.supervisor.restart()
        return True

    def hold(self) -> Callable[[], None]:
        """Keep to one container, and keep its relay running, until the release is called."""
        release_outside = self.outside.hold()
        if not self._holders:
            self._found = None
        self._holders.add(holder := object())

        def release() -> None:
            self._holders.discard(holder)
            if not self._holders:
                self.ports.stop()
            release_outside()

        return release

    def shell_argv(
        self,
        container: ContainerInfo,
        mark: str,
        size: tuple[int, ...],
        folder: str | None,
        variables: Mapping[str, str],
        arguments: Sequence[str],
    ) -> list[str]:
        """The argv, run on the host, of a shell in the container. The probe finds it by `mark`."""
        user = self.host.user
        folder = folder or container.folder
        assignments = [f"{name}={value}" for name, value in {"TERM": TERM, **variables}.items()]
        hang_up = [*exec_argv(container, user), *_sh_argv("container-marks.sh"), "hang_up", mark]
        return [
            *(*_sh_argv("container-terminal.sh"), shell_join(hang_up)),
            *(*exec_argv(container, user, terminal=True), *_sh_argv("container-shell.sh")),
            *(mark, *map(str, size[:2]), folder, container.shell, *assignments, "--", *arguments),
        ]

    @contextlib.asynccontextmanager
    async def open_terminal(
        self,
        argv: Sequence[str],
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Terminal]:
        arguments = ["-c", sh_command(run_script(argv, folder, variables))]
        container = await self.find_running()
        words = self.shell_argv(container, secrets.token_hex(8), size, None, {}, arguments)
        async with self.outside.open_terminal(words, size, on_output) as terminal:
            yield terminal

    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, **channel_options: int
    ) -> None:
        if not self.connected:
            raise MachineUnreachable(f"{self.outside.name} is not connected.")
        await self.ports.connect(factory, address, port, channel_options)

    async def published_address(self, port: int) -> tuple[str, int] | None:
        return await self.ports.published(port) if self.outside.is_local else None

    async def connect_disk(self) -> "ContainerDisk":
        from vaulterm.transport.containers.disk import ContainerDisk

        return await ContainerDisk.connect(self)

    @contextlib.asynccontextmanager
    async def open_disk(self) -> AsyncIterator["ContainerDisk"]:
        disk = await self.connect_disk()
        try:
            yield disk
        finally:
            disk.close()
            await disk.wait_closed()

    async def probe(self) -> ProcessSource:
        return await self.supervisor.wait_for_source()

    async def close(self) -> None:
        await asyncio.gather(self.supervisor.close(), self.ports.close())

    @contextlib.asynccontextmanager
    async def _run_probe(self) -> AsyncIterator[ProcessSource]:
        if not self.host.probe:
            raise MachineError(PROBE_OFF)
        script = ProbeScript()
        script.shares_login = True  # so shells are found by their marks alone
        async with self.start_process("exec sh", script, log_in=False):
            yield await open_process_source(script)


async def _find_marked_shells(
    source: ProcessSource, taken: Collection[int]
) -> list[ShellCandidate]:
    source.script.load("container-marks.sh")
    records = await source.script.ask(("say_output", "marks", "marked_shells"))
    rows = (row.rpartition(":") for row in records.lines("marks"))
    found = ((mark, parsing.to_number(pid)) for mark, _, pid in rows)
    return [ShellCandidate(0, pid, mark) for mark, pid in found if pid and pid not in taken]


def _sh_argv(script_name: str) -> list[str]:
    """The argv that runs a script. Arguments follow as separate words, so need no quoting."""
    return ["sh", "-c", "\n".join(code_lines(script_name)), "sh"]
