"""Starting and stopping a host's tunnels, and making one for an address."""

import asyncio
import itertools
from collections.abc import Collection
from dataclasses import replace
from time import monotonic

from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import ConfigError, Host, TunnelSpec
from vaulterm.smart.status import Address
from vaulterm.system.port_owners import port_owner
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.ports.autostart import Autostart
from vaulterm.workspace.ports.destinations import (
    destination,
    far_end,
    program_behind,
    reaches,
)
from vaulterm.workspace.ports.entries import TunnelEntry
from vaulterm.workspace.ports.following import Followers, Lease
from vaulterm.workspace.ports.host_ports import panes_on
from vaulterm.workspace.workspace import Workspace

START_SECONDS = 20
SIGN_IN_SECONDS = 600


class Forwarding:
    """Makes, reuses and starts tunnels, and chooses their local ports."""

    def __init__(self, workspace: Workspace) -> None:
        self.tunnels = Tunnels(workspace.links, workspace.tunnels_changed.emit)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._creating = asyncio.Lock()
        workspace.host_renamed.connect(self.tunnels.rename_host)
        self._autostart = Autostart(workspace, self.tunnels)
        self.followers = Followers(workspace, self.tunnels, self)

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
        return [self._entry(host, spec) for (host, _), spec in specs.items()]

    def towards(self, host_name: str, address: Address) -> Tunnel | None:
        """The running tunnel that reaches it."""
        for tunnel in self._running():
            if tunnel.host_name == host_name and reaches(tunnel.spec, address):
                return tunnel
        return None

    async def start(self, host_name: str, name: str) -> Tunnel:
        host = await self._hosts.resolve(host_name)
        spec = next((each for each in host.tunnels if each.name == name), None)
        if spec is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.followers.of(host.name).declined.discard(destination(spec))
        tunnel = await self.resume(host.name, spec) if spec.follow else None
        return await self._listening(tunnel or self.tunnels.start(host, spec))

    async def stop(self, host_name: str, name: str) -> None:
        """For good: a following tunnel stays stopped too, until it is started again."""
        entry = next(
            (e for e in self.entries() if (e.host, e.spec.name) == (host_name, name)), None
        )
        if entry is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.followers.of(host_name).declined.add(destination(entry.spec))
        await self.tunnels.stop(host_name, name)
        self._workspace.tunnels_changed.emit()

    async def save(self, host_name: str, spec: TunnelSpec, old: TunnelSpec | None) -> None:
        """Add a tunnel or change one. One that was running goes on in its new form."""
        await self._hosts.save_tunnel(host_name, spec, replacing=old.name if old else None)
        tunnel = self.tunnels.get(host_name, old.name) if old else None
        if tunnel:
            was_active = tunnel in self._running()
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
    ) -> Tunnel:
        """The host's tunnel to that address, listening. One is made and saved if need be.

        `pane` printed the address. `avoid` has the local ports that its other servers will want.
        """
        async with self._creating:
            host = await self._hosts.resolve(host_name)
            if not host.saved:
                raise CommandError("Save the host to forward its ports.")
            tunnel = await self._start_towards(host, address, avoid, save=True)
        follower = self.followers.of(host.name)
        follower.declined.discard(destination(tunnel.spec))
        if pane:
            follower.leases.setdefault(tunnel, Lease()).printed_by = pane
        return await self._listening(tunnel)

    async def forward_unsaved(self, host_name: str, address: Address) -> None:
        async with self._creating:
            host = await self._hosts.resolve(host_name)
            tunnel = await self._start_towards(host, address, (), save=False)
        self.followers.of(host_name).leases.setdefault(tunnel, Lease(seen=True))

    async def resume(self, host_name: str, spec: TunnelSpec) -> Tunnel | None:
        """Start a saved, following tunnel on the best port that is free now."""
        if (place := destination(spec)) is None:
            return None
        async with self._creating:
            running = self.tunnels.get(host_name, spec.name)
            if running and running in self._running():
                return running
            host = await self._hosts.resolve(host_name)
            return await self._start_saved(host, spec, place.port, ())

    async def forward_exactly(self, pane: Pane, address: Address, name: str) -> Tunnel:
        """On the port's own number, unsaved and for a sign-in's time. Any connection will do."""
        host, port = pane.host, address.port
        assert host is not None
        loopback = far_end(address).address
        async with self._creating:
            same = (
                t for t in self._running() if t.host_name == host.name and t.spec.listen == port
            )
            tunnel = next((each for each in same if reaches(each.spec, address)), None)
            if tunnel is None:
                await self._release_dead_holder(port)
                bind = None if loopback == "localhost" else loopback
                spec = TunnelSpec(
                    name, "local", port, join_port(loopback, port), bind=bind, follow=True
                )
                tunnel = self.tunnels.start(host, spec)
                if tunnel.state == "failed":
                    user = await self._user_of(port)
                    problem = f"It is busy: {user} is using it." if user else tunnel.problem
                    await self.tunnels.stop(host.name, name)
                    raise CommandError(f"The sign-in needs port {port} here. {problem}")
        if tunnel.spec.name == name:
            lease = Lease(pane, ends_at=monotonic() + SIGN_IN_SECONDS)
            self.followers.of(host.name).leases[tunnel] = lease
        return await self._listening(tunnel)

    def _entry(self, host_name: str, spec: TunnelSpec) -> TunnelEntry:
        place = destination(spec)
        declined = spec.follow and place in self.followers.of(host_name).declined
        program = (
            program_behind(panes_on(self._workspace, host_name), place.port) if place else None
        )
        return TunnelEntry(
            host_name, spec, self.tunnels.get(host_name, spec.name), declined, program
        )

    def _running(self) -> list[Tunnel]:
        return [each for each in self.tunnels.active() if each.state in ("starting", "listening")]

    def _holder(self, port: int) -> Tunnel | None:
        here = (each for each in self._running() if each.spec.type != "remote")
        return next((each for each in here if each.spec.listen == port), None)

    async def _start_towards(
        self, host: Host, address: Address, avoid: Collection[int], *, save: bool
    ) -> Tunnel:
        port = address.port
        if running := self.towards(host.name, address):
            return running
        if saved := next((spec for spec in host.tunnels if reaches(spec, address)), None):
            return await self._start_saved(host, saved, port, avoid)
        used = {spec.name for spec in host.tunnels}
        used |= {each.spec.name for each in self._running() if each.host_name == host.name}
        names = (f"Port {port}" + (f" ({n})" if n > 1 else "") for n in itertools.count(1))
        name = next(name for name in names if name not in used)
        listen = await self._choose_port(port, port, avoid)
        to = join_port(*far_end(address))
        tunnel = self.tunnels.start(host, TunnelSpec(name, "local", listen, to, follow=True))
        if save:
            await self._remember(host, tunnel.spec)
        return tunnel

    async def _start_saved(
        self, host: Host, saved: TunnelSpec, port: int, avoid: Collection[int]
    ) -> Tunnel:
        listen = await self._choose_port(
            port if saved.follow else saved.listen, saved.listen, avoid
        )
        tunnel = self.tunnels.start(host, replace(saved, listen=listen))
        if saved.follow and listen != saved.listen:
            await self._remember(host, tunnel.spec, saved.name)
        return tunnel

    async def _choose_port(self, preferred: int, last_had: int, avoid: Collection[int]) -> int:
        await self._release_dead_holder(preferred)
        for port in (preferred, last_had):
            if (port == preferred or port not in avoid) and free_local_port(port) == port:
                return port
        return free_local_port(preferred, avoid)

    async def _release_dead_holder(self, port: int) -> None:
        if (holder := self._holder(port)) and holder.spec.follow:
            await self.followers.of(holder.host_name).release_if_dead(holder)

    async def _user_of(self, port: int) -> str | None:
        if holder := self._holder(port):
            return f"the tunnel {holder.spec.name} to {holder.host_name}"
        owner = await asyncio.to_thread(port_owner, port)
        return owner and clean(owner)

    async def _remember(self, host: Host, spec: TunnelSpec, replacing: str | None = None) -> None:
        try:
            await self._hosts.save_tunnel(host.name, spec, replacing=replacing)
        except ConfigError as error:
            self._workspace.report(CommandError(f"The tunnel works but was not saved. {error}"))

    async def _listening(self, tunnel: Tunnel) -> Tunnel:
        try:
            async with asyncio.timeout(START_SECONDS):
                await tunnel.wait_listening()
        except TimeoutError:
            raise CommandError("The tunnel took too long to start") from None
        return tunnel
