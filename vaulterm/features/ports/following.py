"""The ports that a host listens on, the tunnels that follow their servers, and `auto_forward`."""

import asyncio
import contextlib
import re
import socket
from time import monotonic
from typing import Protocol
from weakref import WeakKeyDictionary

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.base.signals import Signal, connect_all
from vaulterm.base.text import clean
from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.features.ports.destinations import (
    FIRST_USER_PORT,
    destination,
    dev_addresses,
    far_end,
    is_rejoining,
    is_served,
    plain_address,
)
from vaulterm.features.ports.ownership import (
    PortReport,
    container_report,
    obstacle,
    report_of,
    serves,
)
from vaulterm.smart.events import Listener
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.status import Address
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.probe.ports import PortTable
from vaulterm.transport.scripts import script_argv
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

READS_AT_ONCE = 4  # a burst of connections shares its readings past this
MAX_ANSWER_BYTES = 256 * 1024
_PORT_AND_NAME = regex(r"^([0-9A-F]{1,4}) (.+)$", re.MULTILINE)
LOOK_SECONDS = 1.8
SOONEST_SECONDS = 0.2  # however often a pane prints an address
GRACE_SECONDS = 3.0  # a server that merely restarts keeps its tunnel
RELEASE_CHECK_SECONDS = 5.0
MAX_AUTOMATIC = 20  # running on one host; past it, `auto_forward` starts no more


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

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own = LinkPorts()
        self._slots = asyncio.Semaphore(READS_AT_ONCE)
        self._latest_asked_at = 0.0
        self.latest: PortReport | None = None

    async def read(self, host_name: str, accepted_on: int | None = None) -> PortReport | None:
        """A table no older than this call, or None if none can be read. It never logs in."""
        wanted_at = monotonic()
        async with self._slots:
            if self._latest_asked_at > wanted_at and not accepted_on:
                return self.latest
            asked_at, machine = monotonic(), self._workspace.machines.find(host_name)
            report = None
            if machine and machine.host.container:
                report = container_report(machine.host, await machine.inspector.port_table())
            elif machine and (link := machine.link) and link.login:
                report = await report_of(link, self._read_table(link, host_name, accepted_on))
            if asked_at > self._latest_asked_at:
                self.latest, self._latest_asked_at = report, asked_at
            return report

    async def is_this_computer(self, host_name: str, report: PortReport) -> bool:
        """Names repeat, so the proof is that a port opened here shows in the host's table."""
        if report.table.hostname != socket.gethostname():
            return False
        with socket.create_server(("127.0.0.1", 0)) as marker:
            fresh = await self.read(host_name)
            return bool(fresh and marker.getsockname() in (s[:2] for s in fresh.table.sockets))

    async def _read_table(self, link: Link, name: str, accepted_on: int | None) -> PortTable | None:
        if not self._workspace.smart:
            self.close()
            return None
        if panes := panes_on(self._workspace, name):
            table = await panes[0].machine.inspector.port_table(accepted_on)
            if table or panes[0] in panes_on(self._workspace, name):
                self.close()
                return table
        return await self._own.read(link, accepted_on)

    def close(self) -> None:
        self._own.close()


class Lease(Struct):
    """Decides how long a following tunnel keeps its local port."""

    # Some ports never show in a host's table, such as those that a firewall rule redirects. Then
    # it lasts as long as the program that printed the address, or with none until it is stopped.
    printed_by: Pane | None = None
    ends_at: float | None = None  # a sign-in's, which also ends with its program
    seen: bool = False  # its server has shown in the host's table
    closed_at: float | None = None  # since when it has been unwanted

    def holds(self, served: bool | None) -> bool:
        self.seen |= bool(served)
        if self.ends_at is not None and (monotonic() > self.ends_at or not self._program_runs()):
            return False
        return served if served is not None and self.seen else self._program_runs()

    def _program_runs(self) -> bool:
        pane = self.printed_by
        if pane is None or pane.closed or pane.ended:
            return pane is None
        unknown = not (pane.connected and pane.sensor) or is_rejoining(pane)
        return unknown or pane.busy or bool(pane.status.addresses)


class TunnelStarter(Protocol):
    """What the followers need of `Forwarding`, which owns them."""

    tunnels: Tunnels
    changed: Signal[[]]

    async def resume(self, host_name: str, spec: TunnelSpec, report: PortReport) -> None: ...

    async def forward_unsaved(
        self, host_name: str, address: Address, report: PortReport
    ) -> None: ...


class PortFollower:
    """Starts and stops one host's following tunnels as their servers come and go."""

    def __init__(self, workspace: Workspace, host_name: str, forwarding: TunnelStarter) -> None:
        self.host_name = host_name
        self.leases: WeakKeyDictionary[Tunnel, Lease] = WeakKeyDictionary()
        self.declined: set[Listener | None] = set()  # the user stopped the tunnel to these
        self._workspace = workspace
        self._forwarding = forwarding
        self._tunnels = forwarding.tunnels
        self.ports = HostPorts(workspace)
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._initial_ports: set[int] | None = None

    def watch(self) -> None:
        if (self._task is None or self._task.done()) and self._has_work():
            self._task = self._workspace.background.start(self._watch())

    def wake(self) -> None:
        """Check the host's ports now instead of at the next poll."""
        self._woken.set()
        self.watch()

    async def read(self, accepted_on: int | None = None) -> PortReport | None:
        return await self.ports.read(self.host_name, accepted_on)

    async def release_if_dead(self, tunnel: Tunnel) -> None:
        """Stop it at once if its server is gone, since another tunnel wants its local port."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RELEASE_CHECK_SECONDS):
                report = await self.read()
            if not self._is_wanted(tunnel, report and serves(tunnel.spec, report)):
                await self._tunnels.stop(self.host_name, tunnel.spec.name)

    async def _watch(self) -> None:
        with contextlib.closing(self.ports):
            while self._has_work():
                self._woken.clear()
                try:
                    await self._look()
                except (ConfigError, ConnectError) as error:
                    self._workspace.report(error)
                    return
                await asyncio.sleep(SOONEST_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_SECONDS):
                        await self._woken.wait()

    def _has_work(self) -> bool:
        return bool(self._running() or self._waiting() or self._is_automatic())

    def _panes(self) -> list[Pane]:
        return panes_on(self._workspace, self.host_name)

    def _host_tunnels(self) -> list[Tunnel]:
        return [each for each in self._tunnels.active() if each.host_name == self.host_name]

    def _running(self) -> list[Tunnel]:
        return [each for each in self._host_tunnels() if each.spec.follow]

    def _waiting(self) -> list[TunnelSpec]:
        saved = self._workspace.stores.hosts.tunnels(self.host_name) if self._panes() else ()
        return [
            spec
            for spec in saved
            if spec.follow
            and destination(spec) not in self.declined
            and not self._tunnels.get(self.host_name, spec.name)
        ]

    def _is_automatic(self) -> bool:
        hosts = (pane.host for pane in self._panes() if pane.sensor)
        return any(host and host.auto_forward for host in hosts)

    async def _look(self) -> None:
        in_panes = [each for pane in self._panes() for each in pane.status.listeners]
        running = {tunnel: tunnel.spec for tunnel in self._running()}
        accounted_for = all(is_served(destination(spec), in_panes) for spec in running.values())
        if accounted_for and not (self._waiting() or self._is_automatic()):
            for tunnel in running:
                await self._release_when_due(tunnel, True)
            return
        report = await self.read()
        listening = self._tunnel_ports()  # the table still shows those that are stopped below
        for tunnel, spec in running.items():
            if tunnel.spec is not spec or tunnel not in self._running():
                continue  # pressed or stopped since the table was asked for
            if report and obstacle(spec, report) and not tunnel.connections:
                await self._tunnels.stop(self.host_name, spec.name)
            else:
                await self._release_when_due(tunnel, report and serves(spec, report))
        if report is None:
            return  # whose server is there cannot be told, so only a press forwards it
        for spec in self._waiting():
            if serves(spec, report):
                await self._forwarding.resume(self.host_name, spec, report)
        if self._is_automatic():
            own = report.table.listeners(report.table.uid)
            for address in self._new_servers(own, listening | self._tunnel_ports()):
                if len(self._running()) < MAX_AUTOMATIC:
                    await self._forwarding.forward_unsaved(self.host_name, address, report)

    def _is_wanted(self, tunnel: Tunnel, served: bool | None) -> bool:
        return self.leases.setdefault(tunnel, Lease()).holds(served) or tunnel.connections > 0

    async def _release_when_due(self, tunnel: Tunnel, served: bool | None) -> None:
        wanted, lease = self._is_wanted(tunnel, served), self.leases[tunnel]
        lease.closed_at = None if wanted else lease.closed_at or monotonic()
        if lease.closed_at and monotonic() >= lease.closed_at + GRACE_SECONDS:
            await self._tunnels.stop(self.host_name, tunnel.spec.name)

    def _tunnel_ports(self) -> set[int]:
        return {each.spec.listen for each in self._tunnels.active()}

    def _new_servers(self, listeners: list[Listener], tunnel_ports: set[int]) -> list[Address]:
        """The panes' dev servers, and those that have appeared since the first look."""
        panes = self._panes()
        found = {each.port: each for pane in panes for each in dev_addresses(pane)}
        ports = {each.port for each in listeners}
        self._initial_ports = ports & (
            ports if self._initial_ports is None else self._initial_ports
        )
        # A tunnel's own listener shows there too, if it is remote or the host is this computer.
        ignored = self._initial_ports | tunnel_ports
        ignored |= {each.port for pane in panes for each in pane.status.listeners}
        new = set(dev_server_ports(listeners, None)) - ignored
        others = (each for each in listeners if each.port in new and each.port >= FIRST_USER_PORT)
        found |= {each.port: plain_address(*each) for each in others}
        covered = self.declined | {destination(each.spec) for each in self._host_tunnels()}
        return [
            each
            for each in found.values()
            if far_end(each) not in covered and is_served(far_end(each), listeners)
        ]


class PortFollowers:
    """A PortFollower for each host, woken by whatever may concern it."""

    def __init__(self, workspace: Workspace, forwarding: TunnelStarter) -> None:
        self._forwarding = forwarding
        self._workspace = workspace
        self._by_host: dict[str, PortFollower] = {}
        events = workspace.pane_events
        connect_all(
            self._wake_follower,
            events.ports_changed,
            events.connection_changed,
            events.host_changed,
        )
        forwarding.changed.connect(self._tunnels_changed)
        workspace.configured.connect(self._configured)
        workspace.host_renamed.connect(self._host_renamed)

    def of(self, host_name: str) -> PortFollower:
        if host_name not in self._by_host:
            self._by_host[host_name] = PortFollower(self._workspace, host_name, self._forwarding)
        return self._by_host[host_name]

    def _wake_follower(self, pane: Pane) -> None:
        if pane.host:
            self.of(pane.host.name).wake()

    def _tunnels_changed(self) -> None:
        tunnels = self._forwarding.tunnels.active()
        for name in {each.host_name for each in tunnels if each.spec.follow}:
            self.of(name).watch()

    def _configured(self) -> None:
        for name in {pane.host.name for pane in self._workspace.panes() if pane.host}:
            self.of(name).watch()

    def _host_renamed(self, old_name: str, name: str) -> None:
        if follower := self._by_host.pop(old_name, None):
            follower.host_name = name
            self._by_host[name] = follower
