"""Making a tunnel for a server on a host: its name, its local port and its entry in hosts.yaml."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Collection

from msgspec.structs import replace

from vaulterm.base.signals import Signal
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import ConfigError, Host, TunnelSpec
from vaulterm.features.ports.destinations import destination, far_end, reaches
from vaulterm.features.ports.host_ports import HostPorts
from vaulterm.features.ports.ownership import (
    ANY_ACCOUNT,
    ExpectedServer,
    OwnerGuard,
    PortReport,
    bind_to_server,
)
from vaulterm.smart.status import Address
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.workspace import Workspace

_DISPUTED = "disputed"  # recorded as a local port's user, so that no forward takes it unasked


class ServerTunnels(Tunnels):
    """The hub's tunnels. A local port is kept for the forward that last had it, until a press."""

    def __init__(
        self,
        workspace: Workspace,
        guard_for: Callable[[Tunnel], OwnerGuard],
        release_dead_holder: Callable[[int], Awaitable[None]],
    ) -> None:
        self.changed: Signal[[]] = Signal()  # any tunnel
        self.creating = asyncio.Lock()  # held from choosing a tunnel's name until it has started
        super().__init__(workspace.machines, self.changed.emit, guard_for)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._state = workspace.stores.state
        self._release_dead_holder = release_dead_holder
        self.changed.connect(workspace.redraw_needed.emit)
        workspace.host_renamed.connect(self.rename_host)

    def running(self) -> list[Tunnel]:
        return [each for each in self.active() if each.state in ("starting", "listening")]

    def holder_of(self, port: int) -> Tunnel | None:
        here = (each for each in self.running() if each.spec.type != "remote")
        return next((each for each in here if each.spec.listen == port), None)

    def towards(self, host_name: str, address: Address, listen: int | None = None) -> Tunnel | None:
        """The running tunnel that reaches that address, from the local port `listen` if given."""
        found = (t for t in self.running() if t.host_name == host_name and reaches(t.spec, address))
        return next((each for each in found if listen in (None, each.spec.listen)), None)

    def spec_towards(self, host: Host, address: Address) -> TunnelSpec:
        """The running or saved tunnel that reaches the address, else a new one."""
        if running := self.towards(host.name, address):
            return running.spec
        if saved := next((spec for spec in host.tunnels if reaches(spec, address)), None):
            return saved
        port, used = address.port, {spec.name for spec in host.tunnels}
        used |= {each.spec.name for each in self.running() if each.host_name == host.name}
        names = (f"Port {port}" + (f" ({n})" if n > 1 else "") for n in itertools.count(1))
        name = next(name for name in names if name not in used)
        spec = TunnelSpec(name, "local", port, join_port(*far_end(address)), follow=True)
        key = _forward_key(host, spec)
        last_had = (local for local, user in self._state.port_users.items() if user == key)
        return replace(spec, listen=max(last_had, default=0) or port)

    async def bind_and_start(
        self,
        host: Host,
        spec: TunnelSpec,
        ports: HostPorts,
        report: PortReport | None,
        expected: ExpectedServer = ANY_ACCOUNT,
        avoid: Collection[int] = (),
        *,
        save: bool = False,
    ) -> Tunnel:
        """Bind a tunnel to its server, and run it. A saved one stays saved, in its new form."""
        place, spec = destination(spec), bind_to_server(spec, report, expected)
        assert place is not None
        tunnel = self.get(host.name, spec.name)
        if tunnel and tunnel in self.running() and destination(tunnel.spec) == place:
            save, listen = False, tunnel.spec.listen
        else:
            if expected.pressed:
                await self._release_dead_holder(spec.listen)
            listen = await self._choose_port(host, spec, place.port, avoid, expected.pressed)
            if place == ("localhost", listen) and report and await ports.is_this_computer(report):
                # On that port, the tunnel would lead to itself.
                listen = free_local_port(listen, {listen, *avoid, *self._state.port_users})
        spec = replace(spec, listen=listen)
        tunnel = self.start(host, spec)
        saved = next((each for each in host.tunnels if each.name == spec.name), None)
        if spec.follow and spec != saved and (saved or save):
            # A press that could not tell whose server it is leaves the record as it was.
            kept = replace(saved, listen=listen) if saved and not report else spec
            replacing = saved.name if saved else None
            try:
                await self._hosts.save_tunnel(host.name, kept, replacing=replacing)
            except ConfigError as error:
                self._workspace.report(CommandError(f"The tunnel works but was not saved. {error}"))
        if spec.follow and tunnel.state != "failed":
            await self._state.save_port_user(listen, _forward_key(host, spec))
        return tunnel

    async def _choose_port(
        self, host: Host, spec: TunnelSpec, remote: int, avoid: Collection[int], pressed: bool
    ) -> int:
        """Choose the local port: `spec.listen`, else the remote port's number, else one near."""
        first, key, users = spec.listen, _forward_key(host, spec), self._state.port_users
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
            await self._state.save_port_user(first, _DISPUTED)
        return free_local_port(remote if spec.follow else first, {*others, *avoid, first})


def _forward_key(host: Host, spec: TunnelSpec) -> str:
    """Names a forward in the record of which one last had each local port."""
    return f"{spec.to} on {route_name(host)}"
