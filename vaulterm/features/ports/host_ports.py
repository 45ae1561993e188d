"""Reading which ports a host listens on, and whose they are."""

import asyncio
import contextlib
import re
import socket
from time import monotonic

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.features.ports.ownership import PortReport, container_report, port_report
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.probe.queries.port_table import PortTable
from vaulterm.transport.scripts import script_argv
from vaulterm.transport.ssh.link import Link
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

READS_AT_ONCE = 4  # a burst of connections shares its readings past this
MAX_ANSWER_BYTES = 256 * 1024
_PORT_AND_NAME = regex(r"^([0-9A-F]{1,4}) (.+)$", re.MULTILINE)


def panes_on(workspace: Workspace, host_name: str) -> list[Pane]:
    """The connected panes of that host."""
    machine = workspace.machines.find(host_name)
    return [pane for pane in workspace.panes() if pane.connected and pane.machine is machine]


async def port_programs(workspace: Workspace, host_name: str) -> dict[int, str]:
    """The name of each listener that the account may see. It reads every process, so ask seldom."""
    rows = []
    if machine := workspace.machines.find(host_name):
        command = script_argv("port-programs.sh")
        with contextlib.suppress(MachineError):
            answer = await machine.run(command, max_bytes=MAX_ANSWER_BYTES, log_in=False)
            rows = _PORT_AND_NAME.findall(answer.stdout.decode(errors="replace"))
    return {int(port, 16): clean(name, 40) for port, name in rows}


class HostPorts:
    """Reads a host's port table through its panes' probe, or with no pane through its own."""

    def __init__(self, workspace: Workspace, host_name: str) -> None:
        self.host_name = host_name
        self._workspace = workspace
        self._own_probe = LinkPorts()
        self._slots = asyncio.Semaphore(READS_AT_ONCE)
        self._latest_asked_at = 0.0
        self.latest: PortReport | None = None

    def panes(self) -> list[Pane]:
        return panes_on(self._workspace, self.host_name)

    async def read(self, accepted_on: int | None = None) -> PortReport | None:
        """A table no older than this call, or None if none can be read. It never logs in."""
        wanted_at = monotonic()
        async with self._slots:
            if self._latest_asked_at > wanted_at and not accepted_on:
                return self.latest
            asked_at, machine = monotonic(), self._workspace.machines.find(self.host_name)
            report = None
            if machine and machine.host.container:
                report = container_report(machine.host, await machine.inspector.port_table())
            elif machine and (link := machine.link) and link.login:
                report = await port_report(link, self._read_table(link, accepted_on))
            if asked_at > self._latest_asked_at:
                self.latest, self._latest_asked_at = report, asked_at
            return report

    async def is_this_computer(self, report: PortReport) -> bool:
        """Whether a port opened here shows in the host's table. Host names prove nothing."""
        if report.table.hostname != socket.gethostname():
            return False
        with socket.create_server(("127.0.0.1", 0)) as marker:
            fresh = await self.read()
            return bool(fresh and marker.getsockname() in (s[:2] for s in fresh.table.sockets))

    async def _read_table(self, link: Link, accepted_on: int | None) -> PortTable | None:
        if not self._workspace.smart:
            self.close()
            return None
        if panes := self.panes():
            table = await panes[0].machine.inspector.port_table(accepted_on)
            if table or panes[0] in self.panes():
                self.close()
                return table
        return await self._own_probe.read(link, accepted_on)

    def close(self) -> None:
        self._own_probe.close()
