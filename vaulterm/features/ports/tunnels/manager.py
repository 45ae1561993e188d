"""The entry point to the tunnels, for commands, pages and address buttons."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from time import monotonic

from msgspec.structs import replace

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.features.ports import endpoints
from vaulterm.features.ports.endpoints import leads_to, tunnel_endpoint
from vaulterm.features.ports.tunnels.autostart import Autostart
from vaulterm.features.ports.tunnels.entry import TunnelEntry
from vaulterm.features.ports.tunnels.follower import PortFollower, PortLease
from vaulterm.features.ports.tunnels.host_ports import PortReport
from vaulterm.features.ports.tunnels.owner_check import (
    ANY_ACCOUNT,
    ExpectedServer,
    OwnerGuard,
    bind_to_server,
    refusal_reason,
)
from vaulterm.features.ports.tunnels.starter import ForwardStarter
from vaulterm.smart.status import Address
from vaulterm.system.tcp import port_owner
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

START_SECONDS = 20
SIGN_IN_SECONDS = 600


class TunnelManager:
    """What commands and pages do with tunnels: list, start, stop, save, and forward an address."""

    def __init__(self, workspace: Workspace) -> None:
        self.tunnels = Tunnels(workspace.machines, self._make_guard)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._starter = ForwardStarter(workspace, self.tunnels)
        self._autostart = Autostart(workspace, self.tunnels)
        self._followers: dict[str, PortFollower] = {}  # by host
        events = workspace.pane_events
        changes = events.ports_changed, events.connection_changed, events.host_changed
        connect_all(self._wake_follower, *changes)
        self.tunnels.changed.connect(self._on_tunnel_changed)
        workspace.config_changed.connect(self._on_configured)
        workspace.host_renamed.connect(self._on_host_renamed)

    def follower_of(self, host_name: str) -> PortFollower:
        if host_name not in self._followers:
            self._followers[host_name] = PortFollower(self._workspace, host_name, self._starter)
        return self._followers[host_name]

    def tunnels_to(self, host_name: str, address: Address) -> list[Tunnel]:
        """The host's running tunnels that lead to the address."""
        return [each for each in self.tunnels.running(host_name) if leads_to(each.spec, address)]

    def entries(self) -> list[TunnelEntry]:
        specs = {
            (summary.name, spec.name): spec
            for summary in self._hosts.summaries()
            for spec in self._hosts.tunnels(summary.name)
        }
        for host, started in self._autostart.started.items():
            for spec in started.values():
                if spec.from_ssh_config:
                    specs.setdefault((host, spec.name), spec)
        for tunnel in self.tunnels.started():
            specs.setdefault((tunnel.host_name, tunnel.spec.name), tunnel.spec)
        return [self._make_entry(host, spec) for (host, _), spec in specs.items()]

    async def start(self, host_name: str, name: str) -> Tunnel:
        host = await self._hosts.resolve(host_name)
        spec = next((each for each in host.tunnels if each.name == name), None)
        if spec is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        follower = self.follower_of(host.name)
        follower.stopped_by_user.discard(tunnel_endpoint(spec))
        if not (spec.follow and tunnel_endpoint(spec)):
            return await _wait_listening(self.tunnels.start(host, spec))
        async with self._lock_with_report(host) as report:
            await self._release_dead_holder(host, spec)
            tunnel = await self._starter.start(host, spec, follower.ports, report, ANY_ACCOUNT)
        return await _wait_listening(tunnel)

    async def stop(self, host_name: str, name: str) -> None:
        """Stop a tunnel. A following one does not return with its server until it is started."""
        specs = {each.spec.name: each.spec for each in self.entries() if each.host == host_name}
        if name not in specs:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.follower_of(host_name).stopped_by_user.add(tunnel_endpoint(specs[name]))
        await self.tunnels.stop(host_name, name)
        self._workspace.redraw_needed.emit()

    async def save(self, host_name: str, spec: TunnelSpec, old: TunnelSpec | None) -> None:
        """Add a tunnel or change one. One that was running goes on in its new form."""
        if old and spec.follow and tunnel_endpoint(spec) == tunnel_endpoint(old):
            spec = replace(spec, owner=old.owner, machine=old.machine)
        await self._hosts.save_tunnel(host_name, spec, replacing=old.name if old else None)
        if old and (tunnel := self.tunnels.get(host_name, old.name)):
            was_running = tunnel.running
            await self.tunnels.stop(host_name, tunnel.spec.name)
            if was_running:
                self.tunnels.start(await self._hosts.resolve(host_name), spec)
        self.follower_of(host_name).wake()

    async def forward(
        self,
        host_name: str,
        address: Address,
        pane: Pane | None = None,
        avoid: Collection[int] = (),
        expected: ExpectedServer = ANY_ACCOUNT,
    ) -> Tunnel:
        """The host's tunnel to that address, listening. One is made and saved if need be.

        `pane` printed the address. `avoid` has the local ports that its other servers will want.
        """
        host = await self._hosts.resolve(host_name)
        if not host.can_forward:
            raise CommandError("Save the host to forward its ports.")
        follower = self.follower_of(host.name)
        async with self._lock_with_report(host) as report:
            host = await self._hosts.resolve(host_name)
            if host.container:
                await self._workspace.machines.container(host).ports.prepare(address.port)
            spec = self._starter.spec_for(host, address)
            if expected.pressed:
                await self._release_dead_holder(host, spec)
            tunnel = await self._starter.start(
                host, spec, follower.ports, report, expected, avoid, save=host.saved
            )
        follower.stopped_by_user.discard(tunnel_endpoint(tunnel.spec))
        if pane:
            follower.leases.setdefault(tunnel, PortLease()).pane = pane
        return await _wait_listening(tunnel)

    async def forward_sign_in(self, pane: Pane, address: Address, expected: ExpectedServer) -> None:
        """Forward a port on its own number, unsaved, for as long as a sign-in lasts."""
        host, port = pane.host, address.port
        assert host is not None
        name = f"Sign-in {port}"
        loopback = endpoints.address_endpoint(address).address
        async with self._lock_with_report(host) as report:
            running = self.tunnels_to(host.name, address)
            if tunnel := next((each for each in running if each.spec.listen == port), None):
                tunnel.spec = bind_to_server(replace(tunnel.spec, owner=None), report, expected)
            else:
                bind = None if loopback == "localhost" else loopback
                to = join_port(loopback, port)
                spec = TunnelSpec(name, "local", port, to, bind=bind, follow=True)
                spec = bind_to_server(spec, report, expected)
                await self._release_dead_holder(host, spec)
                tunnel = self.tunnels.start(host, spec)
                if tunnel.state == "failed":
                    holder = await self._describe_holder(port)
                    problem = f"It is busy: {holder} is using it." if holder else tunnel.problem
                    await self.tunnels.stop(host.name, name)
                    raise CommandError(f"The sign-in needs port {port} here. {problem}")
        if tunnel.spec.name == name:
            lease = PortLease(pane, ends_at=monotonic() + SIGN_IN_SECONDS)
            self.follower_of(host.name).leases[tunnel] = lease
        await _wait_listening(tunnel)

    def _wake_follower(self, pane: Pane) -> None:
        if pane.host:
            self.follower_of(pane.host.name).wake()

    def _on_tunnel_changed(self, tunnel: Tunnel) -> None:
        self._workspace.redraw_needed.emit()
        self.follower_of(tunnel.host_name).start_polling()

    def _on_configured(self) -> None:
        for name in self._workspace.open_hosts():
            self.follower_of(name).start_polling()

    def _on_host_renamed(self, old_name: str, name: str) -> None:
        self.tunnels.rename_host(old_name, name)
        if follower := self._followers.pop(old_name, None):
            follower.ports.host_name = name
            self._followers[name] = follower

    def _make_guard(self, tunnel: Tunnel) -> OwnerGuard:
        ports = self.follower_of(tunnel.host_name).ports
        return OwnerGuard(tunnel, lambda: ports.latest, ports.read)

    @contextlib.asynccontextmanager
    async def _lock_with_report(self, host: Host) -> AsyncIterator[PortReport | None]:
        """Log in if need be, read who listens there now, and take the lock for making a tunnel."""
        machine = self._workspace.machines.remote(host)
        follower = self.follower_of(host.name)
        release = machine.hold()
        try:
            if machine.link:
                machine.link.retry_now()
            async with _time_limit():
                await machine.log_in()
                report = await follower.ports.read()
            async with self._starter.lock:
                yield report
        finally:
            release()
            follower.start_polling()

    def _make_entry(self, host_name: str, spec: TunnelSpec) -> TunnelEntry:
        endpoint = tunnel_endpoint(spec)
        follower = self.follower_of(host_name)
        panes, report = follower.ports.panes(), follower.ports.latest
        stopped = spec.follow and endpoint in follower.stopped_by_user
        is_waiting = spec.follow and not stopped and panes
        refusal = refusal_reason(spec, report) if is_waiting and report else None
        program = endpoints.program_on_port(panes, endpoint.port) if endpoint else None
        tunnel = self.tunnels.get(host_name, spec.name)
        return TunnelEntry(host_name, spec, tunnel, stopped, program, refusal)

    def _tunnel_on(self, port: int) -> Tunnel | None:
        """The running tunnel that listens on that port of this computer."""
        local = (each for each in self.tunnels.running() if each.spec.type != "remote")
        return next((each for each in local if each.spec.listen == port), None)

    async def _release_dead_holder(self, host: Host, spec: TunnelSpec) -> None:
        """Free the spec's local port, if another following tunnel has it and its server is gone."""
        holder = self._tunnel_on(spec.listen)
        is_itself = holder and holder.host_name == host.name and holder.spec.to == spec.to
        if holder and holder.spec.follow and not is_itself:
            await self.follower_of(holder.host_name).release_if_dead(holder)

    async def _describe_holder(self, port: int) -> str | None:
        if holder := self._tunnel_on(port):
            return f"the tunnel {holder.spec.name} to {holder.host_name}"
        owner = await asyncio.to_thread(port_owner, port)
        return owner and clean(owner)


async def _wait_listening(tunnel: Tunnel) -> Tunnel:
    async with _time_limit():
        await tunnel.wait_listening()
    return tunnel


@contextlib.asynccontextmanager
async def _time_limit() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(START_SECONDS):
            yield
    except TimeoutError:
        raise CommandError("The tunnel took too long to start") from None
