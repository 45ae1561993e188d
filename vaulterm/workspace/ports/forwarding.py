"""From a port in a pane to a page in the browser, through the host's saved tunnels."""

import asyncio
import ipaddress
import itertools
from dataclasses import replace
from typing import Any, NamedTuple

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import ConfigError, Host, TunnelSpec
from vaulterm.smart.scan.addresses import local_url
from vaulterm.smart.status import Address
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace

START_SECONDS = 20


class TunnelEntry(NamedTuple):
    host: str
    spec: TunnelSpec
    running: Tunnel | None

    @property
    def state(self) -> str:
        return self.running.state if self.running else "stopped"

    @property
    def active(self) -> bool:
        return self.state in ("starting", "listening")

    @property
    def listen(self) -> int:
        """Its saved port, unless that was taken and it runs on another."""
        return self.running.spec.listen if self.running and self.active else self.spec.listen

    def record(self) -> dict[str, Any]:
        running = self.running
        return {
            "host": self.host,
            "name": self.spec.name,
            "type": self.spec.type,
            "listen": self.listen,
            "to": self.spec.to,
            "state": self.state,
            "problem": running.problem if running else None,
            "connections": running.connections if running else 0,
            "bytes_sent": running.bytes_sent if running else 0,
            "bytes_received": running.bytes_received if running else 0,
        }


def button_label(pane: Pane, port: int) -> str:
    if pane.host is None:
        return f"Open :{port}"
    return f"Forward and open :{port}" if pane.host.saved else "Save the host to forward its ports"


def address_of(pane: Pane, port: int) -> Address:
    """What the pane printed for that port, else a plain address for where it listens."""
    bound = [destination_host(each.address) for each in pane.status.listeners if each.port == port]
    host = bound[0] if bound and "localhost" not in bound else "localhost"
    for address in pane.status.addresses:
        if address.port == port:
            # Programs print `localhost` even when they listen on some other address only.
            return address if host == "localhost" else address._replace(host=host)
    return plain_address(host, port)


def plain_address(host: str, port: int) -> Address:
    host = destination_host(host)
    return Address(f"http://{join_port(host, port)}/", "http", host, port, "/")


def destination_host(host: str) -> str:
    """`localhost` lets the server try both families; only a particular address needs naming."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "localhost"
    return "localhost" if address.is_unspecified or host in ("127.0.0.1", "::1") else host


def reaches(spec: TunnelSpec, host: str, port: int) -> bool:
    spellings = ("localhost", "127.0.0.1", "::1") if host == "localhost" else (host,)
    return spec.type == "local" and spec.to in [join_port(each, port) for each in spellings]


class Forwarding:
    """Makes, reuses and starts tunnels for a pane's addresses, and opens them."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._windows = windows
        self.tunnels = Tunnels(workspace.links, self._tunnel_changed)
        self._workspace = workspace
        self._hosts = workspace.stores.hosts
        self._autostarted: dict[tuple[str, str], TunnelSpec] = {}
        self._unwatched: set[tuple[str, str]] = set()
        self._creating = asyncio.Lock()
        workspace.pane_updated.connect(self._autostart)
        workspace.host_renamed.connect(self._host_renamed)

    def entries(self) -> list[TunnelEntry]:
        specs = {
            (summary.name, spec.name): spec
            for summary in self._hosts.summaries()
            for spec in self._hosts.tunnels(summary.name)
        }
        for key, spec in self._autostarted.items():
            if spec.from_ssh_config:
                specs.setdefault(key, spec)
        for tunnel in self.tunnels.active():
            specs.setdefault((tunnel.host_name, tunnel.spec.name), tunnel.spec)
        return [TunnelEntry(key[0], spec, self.tunnels.get(*key)) for key, spec in specs.items()]

    async def start(self, host_name: str, name: str) -> Tunnel:
        host = await self._hosts.resolve(host_name)
        for spec in host.tunnels:
            if spec.name == name:
                return await self._listening(self.tunnels.start(host, spec))
        raise NotFound(f"{host_name} has no tunnel called {name!r}.")

    async def forward(self, host_name: str, address: Address) -> Tunnel:
        """The host's tunnel to that address, listening. One is made and saved if need be."""
        async with self._creating:
            host = await self._hosts.resolve(host_name)
            if not host.saved:
                raise CommandError("Save the host to forward its ports.")
            tunnel = await self._start_towards(host, destination_host(address.host), address.port)
        return await self._listening(tunnel)

    async def open(self, host_name: str | None, address: Address) -> str:
        """Show an address of that host, or of this computer, in the browser."""
        if host_name is None:
            return await self.browse(local_url(address, address.port))
        port = (await self.forward(host_name, address)).spec.listen
        if port != address.port:
            self._workspace.tell(
                f"Port {address.port} of {host_name} is on local port {port}. "
                f"Pages that call port {address.port} will notice."
            )
        return await self.browse(local_url(address, port, forwarded=True))

    async def open_tunnel(self, entry: TunnelEntry) -> str:
        """Show a local tunnel in the browser, as its program printed it if one did."""
        tunnel = entry.running if entry.active else None
        port = (tunnel or await self.start(entry.host, entry.spec.name)).spec.listen
        panes = (p for p in self._workspace.panes() if p.host and p.host.name == entry.host)
        printed = (address for pane in panes for address in pane.status.addresses)
        served = (each for each in printed if reaches(entry.spec, "localhost", each.port))
        address = next(served, None) or plain_address(entry.spec.bind or "localhost", port)
        return await self.browse(local_url(address, port, forwarded=not entry.spec.bind))

    async def save(self, host_name: str, spec: TunnelSpec, old: TunnelSpec | None) -> None:
        """Add a tunnel or change one. One that was running goes on in its new form."""
        await self._hosts.save_tunnel(host_name, spec, replacing=old.name if old else None)
        tunnel = self.tunnels.get(host_name, old.name) if old else None
        if tunnel:
            was_active = tunnel.state in ("starting", "listening")
            await self.tunnels.stop(host_name, tunnel.spec.name)
            if was_active:
                self.tunnels.start(await self._hosts.resolve(host_name), spec)

    async def browse(self, url: str) -> str:
        window = self._windows.current
        if not await window.open_url(url):
            window.copy(url)
            window.announce(Notice(f"No browser here, so the address is copied: {url}"))
        return url

    async def _start_towards(self, host: Host, destination: str, port: int) -> Tunnel:
        mine = [tunnel for tunnel in self.tunnels.active() if tunnel.host_name == host.name]
        for tunnel in mine:
            if tunnel.state in ("starting", "listening") and reaches(
                tunnel.spec, destination, port
            ):
                return tunnel
        saved = next((spec for spec in host.tunnels if reaches(spec, destination, port)), None)
        taken = [each.spec.listen for each in self.tunnels.active() if each.state == "starting"]
        listen = free_local_port(saved.listen if saved else port, taken)
        if saved:
            return self.tunnels.start(host, replace(saved, listen=listen))
        used = {spec.name for spec in host.tunnels}
        names = (f"Port {port}" + (f" ({n})" if n > 1 else "") for n in itertools.count(1))
        name = next(name for name in names if name not in used)
        spec = TunnelSpec(name, "local", listen, join_port(destination, port))
        try:
            await self._hosts.save_tunnel(host.name, spec)
        except ConfigError as error:
            self._workspace.report(CommandError(f"The tunnel works but was not saved. {error}"))
        return self.tunnels.start(host, spec)

    async def _listening(self, tunnel: Tunnel) -> Tunnel:
        try:
            await asyncio.wait_for(tunnel.wait_listening(), START_SECONDS)
        except TimeoutError:
            raise CommandError("The tunnel took too long to start") from None
        return tunnel

    def _autostart(self, pane: Pane) -> None:
        if not pane.host or not pane.connected:
            return
        for spec in pane.host.tunnels:
            key = pane.host.name, spec.name
            if spec.autostart and key not in self._autostarted:
                self._autostarted[key] = spec
                self._unwatched.add(key)
                self.tunnels.start(pane.host, spec)

    def _host_renamed(self, old_name: str, name: str) -> None:
        self.tunnels.rename_host(old_name, name)
        self._autostarted = {
            (name if host == old_name else host, tunnel): spec
            for (host, tunnel), spec in self._autostarted.items()
        }

    def _tunnel_changed(self) -> None:
        # Nobody awaits a tunnel that started by itself, so its failure is told here.
        for key in list(self._unwatched):
            tunnel = self.tunnels.get(*key)
            if tunnel and tunnel.state != "starting":
                self._unwatched.discard(key)
                if tunnel.state == "failed":
                    self._workspace.report(CommandError(f"Tunnel {key[1]}: {tunnel.problem}"))
        self._workspace.tunnels_changed.emit()
