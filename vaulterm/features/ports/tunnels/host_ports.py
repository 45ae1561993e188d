"""Reading which ports a host listens on, and whose they are."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable
from time import monotonic
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.probe.queries.port_table import PortTable
from vaulterm.transport.scripts import script_argv
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.transport.ssh.link import Link
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

READS_AT_ONCE = 4  # a burst of connections shares its readings past this
MAX_ANSWER_BYTES = 256 * 1024
_PORT_AND_NAME = regex(r"^([0-9A-F]{1,4}) (.+)$", re.MULTILINE)


class PortReport(NamedTuple):
    """A host's port table, and the login and machine that it came from."""

    machine: str
    table: PortTable


async def port_report(link: Link, reading: Awaitable[PortTable | None]) -> PortReport | None:
    """Await a table. None if the link logged in anew meanwhile, perhaps to another machine."""
    login = link.login
    table = await reading
    if table is None or login is None or link.login is not login:
        return None
    return PortReport(f"{route_name(login.host)} ({table.hostname})", table)


async def port_programs(workspace: Workspace, host_name: str) -> dict[int, str]:
    """The program on each port that the account may see. Slow: this reads every process."""
    rows = []
    if machine := workspace.machines.find(host_name):
        command = script_argv("port-programs.sh")
        with contextlib.suppress(MachineError):
            answer = await machine.run(command, max_bytes=MAX_ANSWER_BYTES, log_in=False)
            rows = _PORT_AND_NAME.findall(answer.stdout.decode(errors="replace"))
    return {int(port, 16): clean(name, 40) for port, name in rows}


class HostPorts:
    """Reads a host's port table through its panes' probe, or a separate one if it has no pane."""

    def __init__(self, workspace: Workspace, host_name: str) -> None:
        self.host_name = host_name
        self._workspace = workspace
        self._paneless_probe = LinkPorts()
        self._slots = asyncio.Semaphore(READS_AT_ONCE)
        self._latest_asked_at = 0.0
        self.latest: PortReport | None = None

    def panes(self) -> list[Pane]:
        return self._workspace.connected_panes(self.host_name)

    async def read(self, accepted_on: int | None = None) -> PortReport | None:
        """A report no older than this call, or None if none can be read. This never logs in."""
        wanted_at = monotonic()
        async with self._slots:
            if self._latest_asked_at > wanted_at and not accepted_on:
                return self.latest
            asked_at = monotonic()
            report = await self._read_report(accepted_on)
            if asked_at > self._latest_asked_at:
                self.latest = report
                self._latest_asked_at = asked_at
            return report

    async def is_this_computer(self, report: PortReport) -> bool:
        """Whether a port opened here shows in the host's table. Host names prove nothing."""
        if report.table.hostname != socket.gethostname():
            return False
        with socket.create_server(("127.0.0.1", 0)) as marker:
            fresh = await self.read()
            return bool(fresh and marker.getsockname() in (s[:2] for s in fresh.table.sockets))

    async def _read_report(self, accepted_on: int | None) -> PortReport | None:
        machine = self._workspace.machines.find(self.host_name)
        if machine and machine.host.container:
            if (table := await machine.inspector.port_table()) is None:
                return None
            # All its accounts count as the login's, and a remade container is the same machine.
            sockets = tuple(each._replace(uid=table.uid) for each in table.sockets)
            return PortReport(route_name(machine.host), table._replace(sockets=sockets))
        if machine and machine.link and machine.link.login:
            return await port_report(machine.link, self._read_table(machine.link, accepted_on))
        return None

    async def _read_table(self, link: Link, accepted_on: int | None) -> PortTable | None:
        if not self._workspace.smart:
            self.close()
            return None
        if panes := self.panes():
            table = await panes[0].machine.inspector.port_table(accepted_on)
            if table or panes[0] in self.panes():
                self.close()
                return table
        return await self._paneless_probe.read(link, accepted_on)

    def close(self) -> None:
        self._paneless_probe.close()
