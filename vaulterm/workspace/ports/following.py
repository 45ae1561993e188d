"""Tunnels that listen only while their server does, and `auto_forward`."""

import asyncio
import contextlib
from dataclasses import dataclass
from time import monotonic
from typing import Protocol
from weakref import WeakKeyDictionary

from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.smart.events import Listener
from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.smart.status import Address
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.ports.destinations import (
    FIRST_USER_PORT,
    destination,
    dev_addresses,
    far_end,
    is_served,
    plain_address,
    reaches,
)
from vaulterm.workspace.ports.host_ports import HostPorts, panes_on
from vaulterm.workspace.workspace import Workspace

LOOK_SECONDS = 1.8
SOONEST_SECONDS = 0.2  # however often a pane prints an address
GRACE_SECONDS = 3.0  # a server that merely restarts keeps its tunnel
YIELDING_SECONDS = 5.0
MOST_AUTOMATIC = 20  # running on one host; past it, `auto_forward` starts no more


class Starter(Protocol):
    async def resume(self, host_name: str, spec: TunnelSpec) -> Tunnel | None: ...

    async def forward_unsaved(self, host_name: str, address: Address) -> None: ...


@dataclass
class Lease:
    """Why a running tunnel may keep its local port."""

    # Some ports never show in a host's table, such as those that a firewall rule redirects. Then
    # it lasts as long as the program that printed the address, or with none until it is stopped.
    printed_by: Pane | None = None
    ends_at: float | None = None  # a sign-in's, which also ends with its program
    seen: bool = False
    closed_at: float | None = None

    def holds(self, served: bool | None) -> bool:
        self.seen |= bool(served)
        if self.ends_at is not None and (monotonic() > self.ends_at or not self._program_runs()):
            return False
        return served if served is not None and self.seen else self._program_runs()

    def _program_runs(self) -> bool:
        pane = self.printed_by
        if pane is None or pane.closed or pane.ended:
            return pane is None
        return not (pane.connected and pane.sensor) or pane.busy or bool(pane.status.addresses)


class Follower:
    """Looks after one host's following tunnels, for as long as there is something to watch."""

    def __init__(
        self, workspace: Workspace, host_name: str, tunnels: Tunnels, starter: Starter
    ) -> None:
        self.host_name = host_name
        self.leases: WeakKeyDictionary[Tunnel, Lease] = WeakKeyDictionary()
        self.declined: set[Listener | None] = set()  # the user stopped the tunnel to these
        self._workspace = workspace
        self._tunnels = tunnels
        self._starter = starter
        self._ports = HostPorts(workspace)
        self._looking = asyncio.Lock()
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._there_before: set[int] | None = None

    def watch(self) -> None:
        if (self._task is None or self._task.done()) and self._has_work():
            self._task = self._workspace.background.start(self._watch())

    def wake(self) -> None:
        """Look now."""
        self._woken.set()
        self.watch()

    async def release_if_dead(self, tunnel: Tunnel) -> None:
        """Without the grace, since another tunnel wants its port."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(YIELDING_SECONDS):
                listeners = await self._read()
            if not self._is_wanted(tunnel, listeners):
                await self._tunnels.stop(self.host_name, tunnel.spec.name)

    async def _watch(self) -> None:
        with contextlib.closing(self._ports):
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

    def _mine(self) -> list[Tunnel]:
        return [each for each in self._tunnels.active() if each.host_name == self.host_name]

    def _running(self) -> list[Tunnel]:
        return [each for each in self._mine() if each.spec.follow]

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

    async def _read(self) -> list[Listener] | None:
        async with self._looking:
            return await self._ports.read(self.host_name)

    async def _look(self) -> None:
        in_panes = [each for pane in self._panes() for each in pane.status.listeners]
        accounted_for = all(is_served(destination(each.spec), in_panes) for each in self._running())
        needs_table = not accounted_for or self._waiting() or self._is_automatic()
        listeners = await self._read() if needs_table else in_panes
        listening = self._tunnel_ports()  # the table still shows those that are stopped below
        for tunnel in self._running():
            await self._release_when_due(tunnel, listeners)
        for spec in self._waiting():
            # Where the host's table cannot be read, a printed address stands in for it.
            printer = self._printer_of(spec) if listeners is None else None
            served = is_served(destination(spec), listeners or ())
            if (served or printer) and (
                resumed := await self._starter.resume(self.host_name, spec)
            ):
                self.leases[resumed] = Lease(printer, seen=served)
        if self._is_automatic():
            for address in self._newcomers(listeners, listening | self._tunnel_ports()):
                if len(self._running()) < MOST_AUTOMATIC:
                    await self._starter.forward_unsaved(self.host_name, address)

    def _printer_of(self, spec: TunnelSpec) -> Pane | None:
        for pane in self._panes():
            if any(reaches(spec, each) and not each.callback for each in pane.status.addresses):
                return pane
        return None

    def _is_wanted(self, tunnel: Tunnel, listeners: list[Listener] | None) -> bool:
        served = None if listeners is None else is_served(destination(tunnel.spec), listeners)
        return self.leases.setdefault(tunnel, Lease()).holds(served) or tunnel.connections > 0

    async def _release_when_due(self, tunnel: Tunnel, listeners: list[Listener] | None) -> None:
        wanted, lease = self._is_wanted(tunnel, listeners), self.leases[tunnel]
        lease.closed_at = None if wanted else lease.closed_at or monotonic()
        if lease.closed_at and monotonic() >= lease.closed_at + GRACE_SECONDS:
            await self._tunnels.stop(self.host_name, tunnel.spec.name)

    def _tunnel_ports(self) -> set[int]:
        return {each.spec.listen for each in self._tunnels.active()}

    def _newcomers(self, listeners: list[Listener] | None, tunnel_ports: set[int]) -> list[Address]:
        """The panes' dev servers, and those that have appeared since the first look."""
        panes = self._panes()
        found = {each.port: each for pane in panes for each in dev_addresses(pane)}
        if listeners is not None:
            ports = {each.port for each in listeners}
            self._there_before = ports & (
                ports if self._there_before is None else self._there_before
            )
            # A tunnel's own listener shows there too, if it is remote or the host is this computer.
            passed_over = self._there_before | tunnel_ports
            passed_over |= {each.port for pane in panes for each in pane.status.listeners}
            new = set(dev_server_ports(listeners, None)) - passed_over
            others = (
                each for each in listeners if each.port in new and each.port >= FIRST_USER_PORT
            )
            found |= {each.port: plain_address(*each) for each in others}
        covered = self.declined | {destination(each.spec) for each in self._mine()}
        return [
            each
            for each in found.values()
            if far_end(each) not in covered
            and (listeners is None or is_served(far_end(each), listeners))
        ]


class Followers:
    """A Follower for each host, woken by whatever may concern it."""

    def __init__(self, workspace: Workspace, tunnels: Tunnels, starter: Starter) -> None:
        self._starter = starter
        self._workspace = workspace
        self._tunnels = tunnels
        self._by_host: dict[str, Follower] = {}
        self._serving: WeakKeyDictionary[Pane, object] = WeakKeyDictionary()
        workspace.pane_updated.connect(self._pane_updated)
        workspace.tunnels_changed.connect(self._tunnels_changed)
        workspace.configured.connect(self._configured)
        workspace.host_renamed.connect(self._host_renamed)

    def of(self, host_name: str) -> Follower:
        if host_name not in self._by_host:
            self._by_host[host_name] = Follower(
                self._workspace, host_name, self._tunnels, self._starter
            )
        return self._by_host[host_name]

    def _pane_updated(self, pane: Pane) -> None:
        serving = pane.connected, pane.status.listeners, pane.status.addresses
        if pane.host and serving != self._serving.get(pane):
            self._serving[pane] = serving
            self.of(pane.host.name).wake()

    def _tunnels_changed(self) -> None:
        for name in {each.host_name for each in self._tunnels.active() if each.spec.follow}:
            self.of(name).watch()

    def _configured(self) -> None:
        for name in {pane.host.name for pane in self._workspace.panes() if pane.host}:
            self.of(name).watch()

    def _host_renamed(self, old_name: str, name: str) -> None:
        if follower := self._by_host.pop(old_name, None):
            follower.host_name = name
            self._by_host[name] = follower
