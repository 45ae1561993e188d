"""Starting a forward to a server: choosing its name and local port, and saving it in hosts.yaml."""

import asyncio
import itertools
from collections.abc import Collection

from msgspec.structs import replace

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import ConfigError, Host, TunnelSpec
from vaulterm.features.ports.endpoints import address_endpoint, leads_to, tunnel_endpoint
from vaulterm.features.ports.tunnels.host_ports import HostPorts, PortReport
from vaulterm.features.ports.tunnels.owner_check import ExpectedServer, bind_to_server
from vaulterm.smart.status import Address
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.workspace import Workspace

_DISPUTED = "disputed"  # recorded as a local port's user, so that no forward takes it unasked


class ForwardStarter:
    """Starts forwards. A local port is kept for the forward that last had it, until a press."""

    def __init__(self, workspace: Workspace, tunnels: Tunnels) -> None:
        self.lock = asyncio.Lock()  # held from choosing a tunnel's name until it has started
        self.tunnels = tunnels
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._state = workspace.stores.state

    def spec_for(self, host: Host, address: Address) -> TunnelSpec:
        """The running or saved tunnel that leads to the address, else a new one."""
        known = [*(each.spec for each in self.tunnels.running(host.name)), *host.tunnels]
        if existing := next((spec for spec in known if leads_to(spec, address)), None):
            return existing
        port = address.port
        names = (f"Port {port}" if n == 1 else f"Port {port} ({n})" for n in itertools.count(1))
        name = next(name for name in names if all(spec.name != name for spec in known))
        spec = TunnelSpec(name, "local", port, join_port(*address_endpoint(address)), follow=True)
        key = _forward_key(host, spec)
        last_had = (local for local, user in self._state.port_users.items() if user == key)
        return replace(spec, listen=max(last_had, default=port))

    async def start(
        self,
        host: Host,
        spec: TunnelSpec,
        ports: HostPorts,
        report: PortReport | None,
        expected: ExpectedServer,
        avoid: Collection[int] = (),
        *,
        save: bool = False,
    ) -> Tunnel:
        """Bind a tunnel to its server, and run it. A saved one stays saved, in its new form."""
        endpoint = tunnel_endpoint(spec)
        assert endpoint is not None
        spec = bind_to_server(spec, report, expected)
        tunnel = self.tunnels.get(host.name, spec.name)
        if tunnel and tunnel.running and tunnel_endpoint(tunnel.spec) == endpoint:
            listen = tunnel.spec.listen
            save = False
        else:
            listen = await self._choose_port(host, spec, endpoint.port, avoid, expected.pressed)
            same_number = endpoint == ("localhost", listen)
            if same_number and report and await ports.is_this_computer(report):
                # On that port, the tunnel would lead to itself.
                listen = free_local_port(listen, {listen, *avoid, *self._state.port_users})
        spec = replace(spec, listen=listen)
        tunnel = self.tunnels.start(host, spec)
        if not spec.follow:
            return tunnel
        saved = next((each for each in host.tunnels if each.name == spec.name), None)
        if spec != saved and (saved or save):
            # A press that could not tell whose server it is leaves the record as it was.
            to_save = replace(saved, listen=listen) if saved and not report else spec
            replacing = saved.name if saved else None
            try:
                await self._hosts.save_tunnel(host.name, to_save, replacing=replacing)
            except ConfigError as error:
                self._workspace.report(CommandError(f"The tunnel works but was not saved. {error}"))
        if tunnel.state != "failed":
            await self._state.save_port_user(listen, _forward_key(host, spec))
        return tunnel

    async def _choose_port(
        self, host: Host, spec: TunnelSpec, remote: int, avoid: Collection[int], pressed: bool
    ) -> int:
        """Choose the local port: `spec.listen`, else the remote port's number, else one near."""
        wanted, users = spec.listen, self._state.port_users
        key = _forward_key(host, spec)
        reserved = {port for port, user in users.items() if user != key} | {
            other.listen
            for summary in self._hosts.summaries()
            for other in self._hosts.tunnels(summary.name)
            if other.type != "remote"
            and (summary.name, other.name) != (host.name, spec.name)
            and users.get(other.listen) != key
        }
        if (pressed or wanted not in reserved) and free_local_port(wanted) == wanted:
            return wanted
        is_saved = any((each.name, each.listen) == (spec.name, wanted) for each in host.tunnels)
        if is_saved and wanted in reserved and wanted not in users:
            # Two saved forwards name the port, and nothing tells whose pages are open on it.
            await self._state.save_port_user(wanted, _DISPUTED)
        return free_local_port(remote if spec.follow else wanted, {*reserved, *avoid, wanted})


def _forward_key(host: Host, spec: TunnelSpec) -> str:
    """A forward's name in the record of which one last had each local port."""
    return f"{spec.to} on {route_name(host)}"
