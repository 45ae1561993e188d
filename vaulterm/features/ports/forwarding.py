"""Starting and stopping a host's tunnels, and making one for an address."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Collection
from time import monotonic

from msgspec.structs import replace

from vaulterm.base.signals import Signal, connect_all
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import ConfigError, Host, TunnelSpec
from vaulterm.features.ports.destinations import (
    destination,
    far_end,
    program_behind,
    reaches,
)
from vaulterm.features.ports.entries import TunnelEntry
from vaulterm.features.ports.following import Lease, PortFollowers, panes_on
from vaulterm.features.ports.ownership import (
    ExpectedServer,
    OwnerGuard,
    PortReport,
    bind_to_server,
    obstacle,
)
from vaulterm.smart.status import Address
from vaulterm.system.sockets import port_owner
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.workspace import Workspace

_DISPUTED = "disputed"
START_SECONDS = 20
SIGN_IN_SECONDS = 600
ANY_ACCOUNT = ExpectedServer()
UNASKED = ExpectedServer(accounts=(), pressed=False)


class Autostart:
    """Starts each once in a run, so that one which the user stops stays stopped.

    Those of `connect -L`, or of a pane that has no shell, end with the host's last pane, as ssh's
    would.
    """

    def __init__(self, workspace: Workspace, tunnels: Tunnels, changed: Signal[[]]) -> None:
        self.started: dict[tuple[str, str], TunnelSpec] = {}
        self._workspace = workspace
        self._tunnels = tunnels
        self._unwatched: set[tuple[str, str]] = set()
        events = workspace.pane_events
        connect_all(self._start_or_stop, events.connection_changed, events.host_changed)
        workspace.pane_events.closed.connect(self._pane_left)
        workspace.host_renamed.connect(self._host_renamed)
        changed.connect(self._tunnels_changed)

    def _start_or_stop(self, pane: Pane) -> None:
        if pane.ended:
            self._pane_left(pane)
        if not pane.host or not pane.connected:
            return
        for spec in pane.host.tunnels:
            key = pane.host.name, spec.name
            if spec.autostart and key not in self.started:
                self.started[key] = spec
                self._unwatched.add(key)
                self._tunnels.start(pane.host, spec)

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

    def _tunnels_changed(self) -> None:
        # Nobody awaits a tunnel that started by itself, so its failure is told here.
        for key in list(self._unwatched):
            tunnel = self._tunnels.get(*key)
            if tunnel and tunnel.state != "starting":
                self._unwatched.discard(key)
                if tunnel.state == "failed":
                    self._workspace.report(CommandError(f"Tunnel {key[1]}: {tunnel.problem}"))


class LocalPorts:
    """Keeps each port for the forward that last had it, unless the user asks for it."""

    def __init__(self, stores: Stores) -> None:
        self._hosts = stores.hosts
        self._state = stores.state

    def last_had(self, host: Host, spec: TunnelSpec) -> int | None:
        """The local port that an unsaved forward had last."""
        ports = (port for port, user in self._state.port_users.items() if user == _key(host, spec))
        return max(ports, default=None)

    async def choose(
        self, host: Host, spec: TunnelSpec, remote: int, avoid: Collection[int], *, pressed: bool
    ) -> int:
        """`spec.listen` if it may have that, else the remote port's number, else one nearby."""
        first, key, users = spec.listen, _key(host, spec), self._state.port_users
        others = {port for port, user in users.items() if user != key} | {
            other.listen
            for summary in self._hosts.summaries()
            for other in self._hosts.tunnels(summary.name)
            if other.type != "remote"
            and (summary.name, other.name) != (host.name, spec.name)
            and users.get(other.listen) != key
        }
        if (pressed or first not in others) and free_local_port(first) == first:
            return first
        saved_there = any((each.name, each.listen) == (spec.name, first) for each in host.tunnels)
        if saved_there and first in others and first not in users:
            # Two saved forwards name it, and nothing tells whose pages are open on it.
            await self._state.note_port_user(first, _DISPUTED)
        return free_local_port(remote if spec.follow else first, {*others, *avoid, first})

    def other_than(self, port: int, avoid: Collection[int]) -> int:
        """A free one nearby that no forward last had."""
        return free_local_port(port, {port, *avoid, *self._state.port_users})

    async def remember(self, host: Host, spec: TunnelSpec) -> None:
        await self._state.note_port_user(spec.listen, _key(host, spec))


def _key(host: Host, spec: TunnelSpec) -> str:
    return f"{spec.to} on {route_name(host)}"


class Forwarding:
    """Makes, reuses and starts tunnels, and chooses their local ports."""

    def __init__(self, workspace: Workspace) -> None:
        self.changed: Signal[[]] = Signal()  # any tunnel
        self.changed.connect(workspace.redraw_needed.emit)
        self.tunnels = Tunnels(workspace.machines, self.changed.emit, self._guard)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._local_ports = LocalPorts(workspace.stores)
        self._creating = asyncio.Lock()
        workspace.host_renamed.connect(self.tunnels.rename_host)
        self._autostart = Autostart(workspace, self.tunnels, self.changed)
        self.followers = PortFollowers(workspace, self)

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

    def towards(self, host_name: str, address: Address, listen: int | None = None) -> Tunnel | None:
        """The running tunnel that reaches that address, from the local port `listen` if given."""
        found = (t for t in self.running() if t.host_name == host_name and reaches(t.spec, address))
        return next((each for each in found if listen in (None, each.spec.listen)), None)

    async def start(self, host_name: str, name: str) -> Tunnel:
        host = await self._hosts.resolve(host_name)
        spec = next((each for each in host.tunnels if each.name == name), None)
        if spec is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.followers.of(host.name).declined.discard(destination(spec))
        if not (spec.follow and destination(spec)):
            return await self._listening(self.tunnels.start(host, spec))
        async with self._inspected(host) as report, self._creating:
            tunnel = await self._start(host, spec, report, ANY_ACCOUNT)
        return await self._listening(tunnel)

    async def stop(self, host_name: str, name: str) -> None:
        """Stop a tunnel. A following one does not return with its server until it is started."""
        entry = next(
            (e for e in self.entries() if (e.host, e.spec.name) == (host_name, name)), None
        )
        if entry is None:
            raise NotFound(f"{host_name} has no tunnel called {name!r}.")
        self.followers.of(host_name).declined.add(destination(entry.spec))
        await self.tunnels.stop(host_name, name)
        self.changed.emit()

    async def save(self, host_name: str, spec: TunnelSpec, old: TunnelSpec | None) -> None:
        """Add a tunnel or change one. One that was running goes on in its new form."""
        if old and spec.follow and destination(spec) == destination(old):
            spec = replace(spec, owner=old.owner, machine=old.machine)
        await self._hosts.save_tunnel(host_name, spec, replacing=old.name if old else None)
        tunnel = self.tunnels.get(host_name, old.name) if old else None
        if tunnel:
            was_active = tunnel in self.running()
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
        async with self._inspected(host) as report, self._creating:
            host = await self._hosts.resolve(host_name)
            if host.container:
                await self._workspace.machines.container(host).ports.prepare(address.port)
            spec = self._spec_towards(host, address)
            tunnel = await self._start(host, spec, report, expected, avoid, save=host.saved)
        follower = self.followers.of(host.name)
        follower.declined.discard(destination(tunnel.spec))
        if pane:
            follower.leases.setdefault(tunnel, Lease()).printed_by = pane
        return await self._listening(tunnel)

    async def forward_unsaved(self, host_name: str, address: Address, report: PortReport) -> None:
        """Forward a server that `auto_forward` has found."""
        async with self._creating:
            host = await self._hosts.resolve(host_name)
            spec = self._spec_towards(host, address)
            with contextlib.suppress(CommandError):  # a saved one is for another server
                tunnel = await self._start(host, spec, report, UNASKED)
                self.followers.of(host_name).leases.setdefault(tunnel, Lease(seen=True))

    async def resume(self, host_name: str, spec: TunnelSpec, report: PortReport) -> None:
        """Start a saved, following tunnel, unless it has been changed or stopped meanwhile."""
        async with self._creating:
            host = await self._hosts.resolve(host_name)
            follower = self.followers.of(host_name)
            wanted = spec in host.tunnels and destination(spec) not in follower.declined
            if wanted and not self.tunnels.get(host_name, spec.name):
                follower.leases[await self._start(host, spec, report, UNASKED)] = Lease(seen=True)

    async def forward_sign_in(
        self, pane: Pane, address: Address, expected: ExpectedServer
    ) -> Tunnel:
        """Forward a port on its own number, unsaved, for as long as a sign-in lasts."""
        host, port, name = pane.host, address.port, f"Sign-in {address.port}"
        assert host is not None
        loopback = far_end(address).address
        async with self._inspected(host) as report, self._creating:
            if tunnel := self.towards(host.name, address, listen=port):
                tunnel.spec = bind_to_server(replace(tunnel.spec, owner=None), report, expected)
            else:
                bind = None if loopback == "localhost" else loopback
                spec = TunnelSpec(
                    name, "local", port, join_port(loopback, port), bind=bind, follow=True
                )
                spec = bind_to_server(spec, report, expected)
                await self._release_dead_holder(port)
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

    def _guard(self, tunnel: Tunnel) -> OwnerGuard:
        return OwnerGuard(
            tunnel,
            lambda: self.followers.of(tunnel.host_name).ports.latest,
            lambda accepted_on: self.followers.of(tunnel.host_name).read(accepted_on),
        )

    @contextlib.asynccontextmanager
    async def _inspected(self, host: Host) -> AsyncIterator[PortReport | None]:
        """Log in if need be, and read who listens there now."""
        machine, follower = self._workspace.machines.remote(host), self.followers.of(host.name)
        release = machine.hold()
        try:
            if machine.link:
                machine.link.retry_now()
            async with _in_time():
                await machine.log_in()
                report = await follower.read()
            yield report
        finally:
            release()
            follower.watch()

    def _entry(self, host_name: str, spec: TunnelSpec) -> TunnelEntry:
        place, follower = destination(spec), self.followers.of(host_name)
        declined = spec.follow and place in follower.declined
        panes, report = panes_on(self._workspace, host_name), follower.ports.latest
        program = program_behind(panes, place.port) if place else None
        reason = (
            obstacle(spec, report) if spec.follow and not declined and panes and report else None
        )
        return TunnelEntry(
            host_name, spec, self.tunnels.get(host_name, spec.name), declined, program, reason
        )

    def running(self) -> list[Tunnel]:
        return [each for each in self.tunnels.active() if each.state in ("starting", "listening")]

    def _holder(self, port: int) -> Tunnel | None:
        here = (each for each in self.running() if each.spec.type != "remote")
        return next((each for each in here if each.spec.listen == port), None)

    def _spec_towards(self, host: Host, address: Address) -> TunnelSpec:
        """The running or saved tunnel that reaches it, else a new one."""
        if running := self.towards(host.name, address):
            return running.spec
        if saved := next((spec for spec in host.tunnels if reaches(spec, address)), None):
            return saved
        port, used = address.port, {spec.name for spec in host.tunnels}
        used |= {each.spec.name for each in self.running() if each.host_name == host.name}
        names = (f"Port {port}" + (f" ({n})" if n > 1 else "") for n in itertools.count(1))
        name = next(name for name in names if name not in used)
        spec = TunnelSpec(name, "local", port, join_port(*far_end(address)), follow=True)
        return replace(spec, listen=self._local_ports.last_had(host, spec) or port)

    async def _start(
        self,
        host: Host,
        spec: TunnelSpec,
        report: PortReport | None,
        expected: ExpectedServer,
        avoid: Collection[int] = (),
        *,
        save: bool = False,
    ) -> Tunnel:
        """Bind it to its server, and run it. A saved one stays saved, in its new form."""
        place, spec = destination(spec), bind_to_server(spec, report, expected)
        assert place is not None
        tunnel = self.tunnels.get(host.name, spec.name)
        if tunnel in self.running() and tunnel and destination(tunnel.spec) == place:
            save = False
            spec = replace(spec, listen=tunnel.spec.listen)
        else:
            if pressed := expected.pressed:
                await self._release_dead_holder(spec.listen)
            listen = await self._local_ports.choose(host, spec, place.port, avoid, pressed=pressed)
            ports = self.followers.of(host.name).ports
            same_port = place == ("localhost", listen)
            if same_port and report and await ports.is_this_computer(host.name, report):
                listen = self._local_ports.other_than(listen, avoid)  # or it would lead to itself
            spec = replace(spec, listen=listen)
        tunnel = self.tunnels.start(host, spec)
        saved = next((each for each in host.tunnels if each.name == spec.name), None)
        if spec.follow and spec != saved and (saved or save):
            # A press that could not tell whose server it is leaves the record as it was.
            kept = replace(saved, listen=spec.listen) if saved and not report else spec
            await self._remember(host, kept, saved.name if saved else None)
        if spec.follow and tunnel.state != "failed":
            await self._local_ports.remember(host, spec)
        return tunnel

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
        async with _in_time():
            await tunnel.wait_listening()
        return tunnel


@contextlib.asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(START_SECONDS):
            yield
    except TimeoutError:
        raise CommandError("The tunnel took too long to start") from None
