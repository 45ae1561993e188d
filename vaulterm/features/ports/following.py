"""Tunnels with `follow`, which start and stop with their servers, and `auto_forward`."""

import asyncio
import contextlib
from time import monotonic
from weakref import WeakKeyDictionary

from msgspec import Struct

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
from vaulterm.features.ports.host_ports import HostPorts
from vaulterm.features.ports.ownership import UNASKED, PortReport, refusal_reason, server_listens
from vaulterm.features.ports.tunnels import ServerTunnels
from vaulterm.smart.events import Listener
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.status import Address
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

POLL_SECONDS = 1.8
SOONEST_SECONDS = 0.2  # between polls, however often a pane prints an address
GRACE_SECONDS = 3.0  # a server that merely restarts keeps its tunnel
RELEASE_CHECK_SECONDS = 5.0
MAX_AUTOMATIC = 20  # running on one host; past it, `auto_forward` starts no more


class PortLease(Struct):
    """Decides how long a following tunnel keeps its local port."""

    # Some ports never show in a host's table, such as those that a firewall rule redirects. Their
    # tunnel lasts as long as the program that printed the address, or else until it is stopped.
    printed_by: Pane | None = None
    ends_at: float | None = None  # for a sign-in, which also ends with its program
    seen: bool = False  # its server has shown in the host's table
    unwanted_since: float | None = None

    def renew(self, served: bool | None) -> bool:
        """Whether the tunnel is still wanted. `served` is None if the table cannot be read."""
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


class PortFollower:
    """Starts and stops one host's following tunnels as their servers come and go."""

    def __init__(self, workspace: Workspace, host_name: str, tunnels: ServerTunnels) -> None:
        self.ports = HostPorts(workspace, host_name)
        self.leases: WeakKeyDictionary[Tunnel, PortLease] = WeakKeyDictionary()
        self.declined: set[Listener | None] = set()  # the user stopped the tunnel to these
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._tunnels = tunnels
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._initial_ports: set[int] | None = None

    def watch(self) -> None:
        """Start polling, which lasts for as long as there is something to follow."""
        if (self._task is None or self._task.done()) and self._has_work():
            self._task = self._workspace.background.start(self._poll_while_needed())

    def wake(self) -> None:
        """Check the host's ports now instead of at the next poll."""
        self._woken.set()
        self.watch()

    async def release_if_dead(self, tunnel: Tunnel) -> None:
        """Stop a tunnel at once if its server is gone, since another wants its local port."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RELEASE_CHECK_SECONDS):
                report = await self.ports.read()
            if not self._is_wanted(tunnel, report and server_listens(tunnel.spec, report)):
                await self._tunnels.stop(tunnel.host_name, tunnel.spec.name)

    async def _poll_while_needed(self) -> None:
        with contextlib.closing(self.ports):
            while self._has_work():
                self._woken.clear()
                try:
                    await self._poll()
                except (ConfigError, ConnectError) as error:
                    self._workspace.report(error)
                    return
                await asyncio.sleep(SOONEST_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._woken.wait()

    def _has_work(self) -> bool:
        return bool(self._following_tunnels() or self._waiting_specs() or self._auto_forwards())

    def _host_tunnels(self) -> list[Tunnel]:
        return [each for each in self._tunnels.active() if each.host_name == self.ports.host_name]

    def _following_tunnels(self) -> list[Tunnel]:
        return [each for each in self._host_tunnels() if each.spec.follow]

    def _waiting_specs(self) -> list[TunnelSpec]:
        saved = self._hosts.tunnels(self.ports.host_name) if self.ports.panes() else ()
        return [
            spec
            for spec in saved
            if spec.follow
            and destination(spec) not in self.declined
            and not self._tunnels.get(self.ports.host_name, spec.name)
        ]

    def _auto_forwards(self) -> bool:
        hosts = (pane.host for pane in self.ports.panes() if pane.sensor)
        return any(host and host.auto_forward for host in hosts)

    async def _poll(self) -> None:
        in_panes = [each for pane in self.ports.panes() for each in pane.status.listeners]
        running = {tunnel: tunnel.spec for tunnel in self._following_tunnels()}
        all_in_panes = all(is_served(destination(spec), in_panes) for spec in running.values())
        if all_in_panes and not (self._waiting_specs() or self._auto_forwards()):
            for tunnel in running:
                await self._release_when_due(tunnel, True)
            return
        report = await self.ports.read()
        listening = self._tunnel_ports()  # the table still shows those that are stopped below
        for tunnel, spec in running.items():
            if tunnel.spec is not spec or tunnel not in self._following_tunnels():
                continue  # pressed or stopped since the table was asked for
            if report and refusal_reason(spec, report) and not tunnel.connections:
                await self._tunnels.stop(tunnel.host_name, tunnel.spec.name)
            else:
                await self._release_when_due(tunnel, report and server_listens(spec, report))
        if report is None:
            return  # whose server is there cannot be told, so only a press forwards it
        for spec in self._waiting_specs():
            if server_listens(spec, report):
                await self._resume(spec, report)
        if self._auto_forwards():
            own = report.table.listeners(report.table.uid)
            for address in self._new_servers(own, listening | self._tunnel_ports()):
                if len(self._following_tunnels()) < MAX_AUTOMATIC:
                    await self._auto_forward(address, report)

    async def _resume(self, spec: TunnelSpec, report: PortReport) -> None:
        """Start a saved tunnel, unless it has been changed or stopped meanwhile."""
        async with self._tunnels.creating:
            host = await self._hosts.resolve(self.ports.host_name)
            wanted = spec in host.tunnels and destination(spec) not in self.declined
            if wanted and not self._tunnels.get(host.name, spec.name):
                tunnel = await self._tunnels.bind_and_start(host, spec, self.ports, report, UNASKED)
                self.leases[tunnel] = PortLease(seen=True)

    async def _auto_forward(self, address: Address, report: PortReport) -> None:
        async with self._tunnels.creating:
            host = await self._hosts.resolve(self.ports.host_name)
            spec = self._tunnels.spec_towards(host, address)
            with contextlib.suppress(CommandError):  # a saved one is for another server
                tunnel = await self._tunnels.bind_and_start(host, spec, self.ports, report, UNASKED)
                self.leases.setdefault(tunnel, PortLease(seen=True))

    def _is_wanted(self, tunnel: Tunnel, served: bool | None) -> bool:
        return self.leases.setdefault(tunnel, PortLease()).renew(served) or tunnel.connections > 0

    async def _release_when_due(self, tunnel: Tunnel, served: bool | None) -> None:
        wanted, lease = self._is_wanted(tunnel, served), self.leases[tunnel]
        lease.unwanted_since = None if wanted else lease.unwanted_since or monotonic()
        if lease.unwanted_since and monotonic() >= lease.unwanted_since + GRACE_SECONDS:
            await self._tunnels.stop(tunnel.host_name, tunnel.spec.name)

    def _tunnel_ports(self) -> set[int]:
        return {each.spec.listen for each in self._tunnels.active()}

    def _new_servers(self, listeners: list[Listener], tunnel_ports: set[int]) -> list[Address]:
        """The panes' dev servers, and those that have appeared since the first poll."""
        panes = self.ports.panes()
        found = {each.port: each for pane in panes for each in dev_addresses(pane)}
        ports = {each.port for each in listeners}
        if self._initial_ports is None:
            self._initial_ports = ports
        self._initial_ports &= ports  # a port that closes counts as new when it returns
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

    def __init__(self, workspace: Workspace, tunnels: ServerTunnels) -> None:
        self._tunnels = tunnels
        self._workspace = workspace
        self._by_host: dict[str, PortFollower] = {}
        events = workspace.pane_events
        for signal in (events.ports_changed, events.connection_changed, events.host_changed):
            signal.connect(self._wake)
        tunnels.changed.connect(self._watch_all)
        workspace.configured.connect(self._watch_all)
        workspace.host_renamed.connect(self._host_renamed)

    def of(self, host_name: str) -> PortFollower:
        if host_name not in self._by_host:
            self._by_host[host_name] = PortFollower(self._workspace, host_name, self._tunnels)
        return self._by_host[host_name]

    def _wake(self, pane: Pane) -> None:
        if pane.host:
            self.of(pane.host.name).wake()

    def _watch_all(self) -> None:
        names = {each.host_name for each in self._tunnels.active() if each.spec.follow}
        for name in names | {pane.host.name for pane in self._workspace.panes() if pane.host}:
            self.of(name).watch()

    def _host_renamed(self, old_name: str, name: str) -> None:
        if follower := self._by_host.pop(old_name, None):
            follower.ports.host_name = name
            self._by_host[name] = follower
