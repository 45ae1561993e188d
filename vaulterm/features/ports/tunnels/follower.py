"""Tunnels with `follow`, which start and stop with their servers, and `auto_forward`."""

import asyncio
import contextlib
from time import monotonic
from weakref import WeakKeyDictionary

from msgspec import Struct

from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.features.ports import endpoints
from vaulterm.features.ports.endpoints import address_endpoint, is_served, tunnel_endpoint
from vaulterm.features.ports.tunnels.host_ports import HostPorts, PortReport
from vaulterm.features.ports.tunnels.owner_check import AUTOMATIC, refusal_reason, server_listens
from vaulterm.features.ports.tunnels.starter import ForwardStarter
from vaulterm.smart.events import ListeningSocket
from vaulterm.smart.status import Address
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

POLL_SECONDS = 1.8
MIN_POLL_SECONDS = 0.2  # between polls, however often a pane prints an address
GRACE_SECONDS = 3.0  # a server that merely restarts keeps its tunnel
RELEASE_CHECK_SECONDS = 5.0
MAX_AUTOMATIC = 20  # running on one host; past it, `auto_forward` starts no more


class PortLease(Struct):
    """Decides how long a following tunnel keeps its local port."""

    # Some ports never show in a host's table, such as those that a firewall rule redirects. Their
    # tunnel lasts as long as the program that printed the address, or else until it is stopped.
    pane: Pane | None = None  # that printed the address
    ends_at: float | None = None  # for a sign-in, which also ends with its program
    server_seen: bool = False  # its server has shown in the host's table
    unwanted_since: float | None = None

    def renew(self, served: bool | None) -> bool:
        """Whether the tunnel is still wanted. `served` is None if the table cannot be read."""
        self.server_seen |= bool(served)
        if self.ends_at is not None and (monotonic() > self.ends_at or not self._program_runs()):
            return False
        return served if served is not None and self.server_seen else self._program_runs()

    def _program_runs(self) -> bool:
        if (pane := self.pane) is None:
            return True
        if pane.closed or pane.ended:
            return False
        unknown = not (pane.connected and pane.sensor) or endpoints.is_rejoining(pane)
        return unknown or pane.busy or bool(pane.status.addresses)


class PortFollower:
    """Starts and stops one host's following tunnels as their servers come and go."""

    def __init__(self, workspace: Workspace, host_name: str, starter: ForwardStarter) -> None:
        self.ports = HostPorts(workspace, host_name)
        self.leases: WeakKeyDictionary[Tunnel, PortLease] = WeakKeyDictionary()
        self.stopped_by_user: set[ListeningSocket | None] = set()  # the endpoints of those tunnels
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._starter = starter
        self._tunnels = starter.tunnels
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._initial_ports: set[int] | None = None

    def start_polling(self) -> None:
        """Start polling, which lasts for as long as there is something to follow."""
        if (self._task is None or self._task.done()) and self._has_work():
            self._task = self._workspace.background.start(self._poll_while_needed())

    def wake(self) -> None:
        """Check the host's ports now instead of at the next poll."""
        self._woken.set()
        self.start_polling()

    async def release_if_dead(self, tunnel: Tunnel) -> None:
        """Stop a tunnel at once if its server is gone, since its local port is wanted."""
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
                await asyncio.sleep(MIN_POLL_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._woken.wait()

    def _has_work(self) -> bool:
        return bool(self._following_tunnels() or self._waiting_specs() or self._has_auto_forward())

    def _host_tunnels(self) -> list[Tunnel]:
        return self._tunnels.started(self.ports.host_name)

    def _following_tunnels(self) -> list[Tunnel]:
        return [each for each in self._host_tunnels() if each.spec.follow]

    def _waiting_specs(self) -> list[TunnelSpec]:
        """The saved tunnels that start when their server listens."""
        saved = self._hosts.tunnels(self.ports.host_name) if self.ports.panes() else ()
        return [
            spec
            for spec in saved
            if spec.follow
            and tunnel_endpoint(spec) not in self.stopped_by_user
            and not self._tunnels.get(self.ports.host_name, spec.name)
        ]

    def _has_auto_forward(self) -> bool:
        hosts = (pane.host for pane in self.ports.panes() if pane.sensor)
        return any(host and host.auto_forward for host in hosts)

    async def _poll(self) -> None:
        """Stop the tunnels whose servers have gone, then start those whose servers have come."""
        in_panes = [each for pane in self.ports.panes() for each in pane.status.listeners]
        running = {tunnel: tunnel.spec for tunnel in self._following_tunnels()}
        all_in_panes = all(is_served(tunnel_endpoint(spec), in_panes) for spec in running.values())
        if all_in_panes and not (self._waiting_specs() or self._has_auto_forward()):
            for tunnel in running:  # the panes' reports suffice, so the table is not read
                await self._release_when_due(tunnel, served=True)
            return
        report = await self.ports.read()
        listening = self._tunnel_ports()  # the table still shows those that are stopped below
        for tunnel, spec in running.items():
            if tunnel.spec is not spec or tunnel not in self._following_tunnels():
                continue  # it was pressed or stopped after the table was asked for
            if report and refusal_reason(spec, report) and not tunnel.connections:
                await self._tunnels.stop(tunnel.host_name, tunnel.spec.name)
            else:
                await self._release_when_due(tunnel, report and server_listens(spec, report))
        if report is None:
            return  # whose server is there cannot be told, so only a press forwards it
        for spec in self._waiting_specs():
            if server_listens(spec, report):
                await self._resume(spec, report)
        if self._has_auto_forward():
            of_login = report.table.listeners(report.table.uid)
            for address in self._new_servers(of_login, listening | self._tunnel_ports()):
                if len(self._following_tunnels()) < MAX_AUTOMATIC:
                    await self._auto_forward(address, report)

    async def _resume(self, spec: TunnelSpec, report: PortReport) -> None:
        """Start a saved tunnel, unless it has been changed or stopped meanwhile."""
        async with self._starter.lock:
            host = await self._hosts.resolve(self.ports.host_name)
            wanted = spec in host.tunnels and tunnel_endpoint(spec) not in self.stopped_by_user
            if wanted and not self._tunnels.get(host.name, spec.name):
                tunnel = await self._starter.start(host, spec, self.ports, report, AUTOMATIC)
                self.leases[tunnel] = PortLease(server_seen=True)

    async def _auto_forward(self, address: Address, report: PortReport) -> None:
        async with self._starter.lock:
            host = await self._hosts.resolve(self.ports.host_name)
            spec = self._starter.spec_for(host, address)
            with contextlib.suppress(CommandError):  # a saved one is for another server
                tunnel = await self._starter.start(host, spec, self.ports, report, AUTOMATIC)
                self.leases.setdefault(tunnel, PortLease(server_seen=True))

    def _is_wanted(self, tunnel: Tunnel, served: bool | None) -> bool:
        return self.leases.setdefault(tunnel, PortLease()).renew(served) or tunnel.connections > 0

    async def _release_when_due(self, tunnel: Tunnel, served: bool | None) -> None:
        wanted = self._is_wanted(tunnel, served)
        lease = self.leases[tunnel]
        lease.unwanted_since = None if wanted else lease.unwanted_since or monotonic()
        if lease.unwanted_since and monotonic() >= lease.unwanted_since + GRACE_SECONDS:
            await self._tunnels.stop(tunnel.host_name, tunnel.spec.name)

    def _tunnel_ports(self) -> set[int]:
        return {each.spec.listen for each in self._tunnels.started()}

    def _new_servers(
        self, listeners: list[ListeningSocket], tunnel_ports: set[int]
    ) -> list[Address]:
        """The panes' dev servers, and those that have appeared since the first poll."""
        panes = self.ports.panes()
        found = {each.port: each for pane in panes for each in endpoints.dev_addresses(pane)}
        ports = {each.port for each in listeners}
        if self._initial_ports is None:
            self._initial_ports = ports
        self._initial_ports &= ports  # a port that closes counts as new when it returns
        # A tunnel's own listener shows there too, if it is remote or the host is this computer.
        ignored = self._initial_ports | tunnel_ports
        ignored |= {each.port for pane in panes for each in pane.status.listeners}
        new = endpoints.user_server_ports(listeners) - ignored
        found |= {at.port: endpoints.plain_address(*at) for at in listeners if at.port in new}
        covered = {tunnel_endpoint(each.spec) for each in self._host_tunnels()}
        covered |= self.stopped_by_user
        uncovered = (each for each in found.values() if address_endpoint(each) not in covered)
        return [each for each in uncovered if is_served(address_endpoint(each), listeners)]
