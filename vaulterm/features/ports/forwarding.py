"""Starting and stopping a host's tunnels, for the user and at login."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from time import monotonic

from msgspec.structs import replace

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.features.ports.destinations import destination, far_end, program_behind
from vaulterm.features.ports.entries import TunnelEntry
from vaulterm.features.ports.following import PortFollowers, PortLease
from vaulterm.features.ports.ownership import (
    ANY_ACCOUNT,
    ExpectedServer,
    OwnerGuard,
    PortReport,
    bind_to_server,
    refusal_reason,
)
from vaulterm.features.ports.tunnels import ServerTunnels
from vaulterm.smart.status import Address
from vaulterm.system.tcp import port_owner
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

START_SECONDS = 20
SIGN_IN_SECONDS = 600


class Autostart:
    """Starts each `autostart` tunnel once in a run, so that one which the user stops stays so.

    Those of `connect -L` or of a host without a shell end with its last pane, as ssh's would.
    """

    def __init__(self, workspace: Workspace, tunnels: ServerTunnels) -> None:
        self.started: dict[tuple[str, str], TunnelSpec] = {}
        self._workspace = workspace
        self._tunnels = tunnels
        events = workspace.pane_events
        connect_all(self._start_or_stop, events.connection_changed, events.host_changed)
        events.closed.connect(self._pane_left)
        workspace.host_renamed.connect(self._host_renamed)

    def _start_or_stop(self, pane: Pane) -> None:
        if pane.ended:
            self._pane_left(pane)
        if not pane.host or not pane.connected:
            return
        for spec in pane.host.tunnels:
            key = pane.host.name, spec.name
            if spec.autostart and key not in self.started:
                self.started[key] = spec
                tunnel = self._tunnels.start(pane.host, spec)
                self._workspace.background.start(_report_failure(tunnel))

    def _pane_left(self, pane: Pane) -> None:
        if not (host := pane.host) or (host.saved and not host.ssh.no_session):
            return
        others = (each for each in self._workspace.panes() if each is not pane and not each.ended)
        if any(each.host and each.host.name == host.name for each in others):
            return
        for key in [key for key in self.started if key[0] == host.name]:
            del self.started[key]
            self._workspace.background.start(self._tunnels.stop(*key))

    def _host_renamed(self, old_name: str, name: str) -> None:
        self.started = {
            (name if host == old_name else host, tunnel): spec
            for (host, tunnel), spec in self.started.items()
        }


async def _report_failure(tunnel: Tunnel) -> None:
    """Report it if an autostart tunnel fails to listen, since nobody else awaits it."""
    with contextlib.suppress(ConnectError):
        await tunnel.wait_listening()
    if tunnel.state == "failed":
        raise CommandError(f"Tunnel {tunnel.spec.name}: {tunnel.problem}")


class Forwarding:
    """What commands and pages do with tunnels: list, start, stop, save, and forward an address."""

    def __init__(self, workspace: Workspace) -> None:
        self.tunnels = ServerTunnels(workspace, self._make_guard, self._release_dead_holder)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._autostart = Autostart(workspace, self.tunnels)
        self.followers = PortFollowers(workspace, self.tunnels)

    def entries(self) -> list[TunnelEntry]:
        specs = {
            (summary.name, spec.name): spec
            for summary in self._hosts.summaries()
            for spec in self._hosts.tunnels(summary.name)
        }
        for key, spec in self._autostart.started.items():
            if spec.from_ssh_config:
                specs.setdefault(key, spec)
        for tunnel in self.tunnels.active():
            specs.setdefault((tunnel.host_name, tunnel.spec.name), tunnel.spec)
        return [self._make_entry(host, spec) for (host, _), spec in specs.items()]

    async def start(self, host_name: str, name: str) -> Tunnel:
        host = await self._hosts.resolve(host_name)
        spec = next((each for each in host.tunnels if each.name == name), None)
        if spec is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        follower = self.followers.of(host.name)
        follower.declined.discard(destination(spec))
        if not (spec.follow and destination(spec)):
            return await _wait_listening(self.tunnels.start(host, spec))
        async with self._ready_to_bind(host) as report:
            tunnel = await self.tunnels.bind_and_start(host, spec, follower.ports, report)
        return await _wait_listening(tunnel)

    async def stop(self, host_name: str, name: str) -> None:
        """Stop a tunnel. A following one does not return with its server until it is started."""
        of_host = (each for each in self.entries() if each.host == host_name)
        entry = next((each for each in of_host if each.spec.name == name), None)
        if entry is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.followers.of(host_name).declined.add(destination(entry.spec))
        await self.tunnels.stop(host_name, name)
        self.tunnels.changed.emit()

    async def save(self, host_name: str, spec: TunnelSpec, old: TunnelSpec | None) -> None:
        """Add a tunnel or change one. One that was running goes on in its new form."""
        if old and spec.follow and destination(spec) == destination(old):
            spec = replace(spec, owner=old.owner, machine=old.machine)
        await self._hosts.save_tunnel(host_name, spec, replacing=old.name if old else None)
        tunnel = self.tunnels.get(host_name, old.name) if old else None
        if tunnel:
            was_active = tunnel in self.tunnels.running()
            await self.tunnels.stop(host_name, tunnel.spec.name)
            if was_active:
                self.tunnels.start(await self._hosts.resolve(host_name), spec)
        self.followers.of(host_name).wake()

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
        follower = self.followers.of(host.name)
        async with self._ready_to_bind(host) as report:
            host = await self._hosts.resolve(host_name)
            if host.container:
                await self._workspace.machines.container(host).ports.prepare(address.port)
            spec = self.tunnels.spec_towards(host, address)
            tunnel = await self.tunnels.bind_and_start(
                host, spec, follower.ports, report, expected, avoid, save=host.saved
            )
        follower.declined.discard(destination(tunnel.spec))
        if pane:
            follower.leases.setdefault(tunnel, PortLease()).printed_by = pane
        return await _wait_listening(tunnel)

    async def forward_sign_in(
        self, pane: Pane, address: Address, expected: ExpectedServer
    ) -> Tunnel:
        """Forward a port on its own number, unsaved, for as long as a sign-in lasts."""
        host, port, name = pane.host, address.port, f"Sign-in {address.port}"
        assert host is not None
        loopback = far_end(address).address
        async with self._ready_to_bind(host) as report:
            if tunnel := self.tunnels.towards(host.name, address, listen=port):
                tunnel.spec = bind_to_server(replace(tunnel.spec, owner=None), report, expected)
            else:
                bind = None if loopback == "localhost" else loopback
                to = join_port(loopback, port)
                spec = TunnelSpec(name, "local", port, to, bind=bind, follow=True)
                spec = bind_to_server(spec, report, expected)
                await self._release_dead_holder(port)
                tunnel = self.tunnels.start(host, spec)
                if tunnel.state == "failed":
                    user = await self._describe_holder(port)
                    problem = f"It is busy: {user} is using it." if user else tunnel.problem
                    await self.tunnels.stop(host.name, name)
                    raise CommandError(f"The sign-in needs port {port} here. {problem}")
        if tunnel.spec.name == name:
            lease = PortLease(pane, ends_at=monotonic() + SIGN_IN_SECONDS)
            self.followers.of(host.name).leases[tunnel] = lease
        return await _wait_listening(tunnel)

    def _make_guard(self, tunnel: Tunnel) -> OwnerGuard:
        ports = self.followers.of(tunnel.host_name).ports
        return OwnerGuard(tunnel, lambda: ports.latest, ports.read)

    @contextlib.asynccontextmanager
    async def _ready_to_bind(self, host: Host) -> AsyncIterator[PortReport | None]:
        """Log in if need be, read who listens there now, and take the lock for making a tunnel."""
        machine, follower = self._workspace.machines.remote(host), self.followers.of(host.name)
        release = machine.hold()
        try:
            if machine.link:
                machine.link.retry_now()
            async with _time_limit():
                await machine.log_in()
                report = await follower.ports.read()
            async with self.tunnels.creating:
                yield report
        finally:
            release()
            follower.watch()

    def _make_entry(self, host_name: str, spec: TunnelSpec) -> TunnelEntry:
        place, follower = destination(spec), self.followers.of(host_name)
        declined = spec.follow and place in follower.declined
        panes, report, reason = follower.ports.panes(), follower.ports.latest, None
        if spec.follow and not declined and panes and report:
            reason = refusal_reason(spec, report)
        program = program_behind(panes, place.port) if place else None
        tunnel = self.tunnels.get(host_name, spec.name)
        return TunnelEntry(host_name, spec, tunnel, declined, program, reason)

    async def _release_dead_holder(self, port: int) -> None:
        if (holder := self.tunnels.holder_of(port)) and holder.spec.follow:
            await self.followers.of(holder.host_name).release_if_dead(holder)

    async def _describe_holder(self, port: int) -> str | None:
        if holder := self.tunnels.holder_of(port):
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
