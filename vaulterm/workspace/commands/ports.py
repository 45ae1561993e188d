"""Address buttons and tunnels."""

from vaulterm.smart.events import AddressesDismissed
from vaulterm.workspace.commands.arguments import HostName
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.hosts import save_quick_host
from vaulterm.workspace.commands.registry import Section, never
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.ports.forwarding import address_of
from vaulterm.workspace.windows.window import Window

command = Section("Ports")


def _ports(pane: Pane) -> list[int]:
    """Newest button first, then the pills."""
    return list(dict.fromkeys([*(each.port for each in pane.status.addresses), *pane_ports(pane)]))


def _has_ports(window: Window) -> bool:
    return window.focused is not None and bool(_ports(window.focused))


def _require_ports(pane: Pane) -> list[int]:
    if ports := _ports(pane):
        return ports
    raise CommandError("This pane has printed no local address and listens on no port.")


def _check_port(port: int) -> int:
    if not 0 < port < 65536:
        raise UsageError(f"{port} is not a port. Ports run from 1 to 65535.")
    return port


async def ensure_saved(ctx: Context, pane: Pane) -> bool:
    if pane.host and not pane.host.saved:
        if not ctx.interactive:
            raise CommandError("Save the host to forward its ports: vaulterm do host.save NAME")
        label = "Name for this host"
        name = await ctx.window.ask_text("Save the host", label, pane.host.address)
        if name is None:
            return False
        await save_quick_host(ctx, name, pane)
    return True


@command("address.open", "Open Address", key="o", when=_has_ports)
async def open_address(ctx: Context, port: int | None = None, *, pane: Pane) -> str | None:
    """Press the newest address button, or PORT's. Gives the address that was opened."""
    address = address_of(pane, _require_ports(pane)[0] if port is None else _check_port(port))
    if not await ensure_saved(ctx, pane):
        return None
    return await ctx.hub.forwarding.open(pane.host.name if pane.host else None, address)


@command("address.dismiss", "Dismiss Addresses", key="O", when=_has_ports)
async def dismiss(ctx: Context, pane: Pane) -> None:
    """Hide the buttons until an address is printed again."""
    pane.tell(AddressesDismissed())


@command("ports.forward", "Forward All Ports", key="f", when=_has_ports)
async def forward(ctx: Context, port: int | None = None, *, pane: Pane) -> dict[str, int] | None:
    """Forward all the pane's ports, or PORT, without a browser. Gives the local port of each."""
    ports = _require_ports(pane) if port is None else [_check_port(port)]
    addresses = [address_of(pane, each) for each in ports]
    if not await ensure_saved(ctx, pane):
        return None
    if pane.host is None:
        raise CommandError("This pane is on this computer, so its ports need no tunnel.")
    local = {}
    for address in addresses:
        tunnel = await ctx.hub.forwarding.forward(pane.host.name, address)
        local[str(address.port)] = tunnel.spec.listen
    routes = ", ".join(f"{remote} on local port {listen}" for remote, listen in local.items())
    ctx.workspace.tell(f"Forwarding {routes}.")
    return local


@command("tunnel.start", "Start Tunnel", when=never)
async def start_tunnel(ctx: Context, host: HostName, name: str) -> int:
    """Start a saved tunnel. Gives its port once it listens."""
    return (await ctx.hub.forwarding.start(host, name)).spec.listen


@command("tunnel.stop", "Stop Tunnel", when=never)
async def stop_tunnel(ctx: Context, host: HostName, name: str) -> None:
    """Stop a tunnel and cut its connections."""
    if not any(
        (each.host, each.spec.name) == (host, name) for each in ctx.hub.forwarding.entries()
    ):
        raise NotFound(f"{host} has no tunnel called {name!r}.")
    await ctx.hub.forwarding.tunnels.stop(host, name)


@command("tunnel.delete", "Delete Tunnel", when=never)
async def delete_tunnel(ctx: Context, host: HostName, name: str) -> None:
    """Stop a tunnel and remove it from hosts.yaml."""
    if await ctx.confirm(f"Delete {name}?", f"The tunnel leaves {host}'s entry in hosts.yaml."):
        await ctx.stores.hosts.delete_tunnel(host, name)
        await ctx.hub.forwarding.tunnels.stop(host, name)
        ctx.workspace.tunnels_changed.emit()
