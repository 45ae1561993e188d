"""Address buttons, links and tunnels."""

from functools import partial
from typing import Annotated, TypeAlias

from vaulterm.base.text import clean
from vaulterm.features.hosts.commands import save_quick_host
from vaulterm.features.ports.addresses.opener import AddressOpener, address_in_pane
from vaulterm.features.ports.addresses.screen_links import WebLink, is_web_address, newest_links
from vaulterm.features.ports.endpoints import address_of, plain_address
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.smart.events import AddressesDismissed
from vaulterm.smart.status import Address
from vaulterm.workspace.commands.arguments import HostName, NumberRange
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, McpTool, never
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.windows.window import Window

command = CommandSection("Ports")
MAX_LINK_TEXT_CHARACTERS = 40
Port: TypeAlias = Annotated[int, NumberRange(1, 65535)]


def _focused_has_ports(window: Window) -> bool:
    pane = window.focused
    return pane is not None and bool(pane.status.addresses or pane.status.listeners)


def _require_ports(ctx: Context, pane: Pane) -> list[int]:
    if ports := ctx.app[AddressOpener].ports(pane):
        return ports
    raise CommandError("This pane has printed no local address and listens on no port.")


async def ensure_saved(ctx: Context, pane: Pane) -> bool:
    """Offer to save the host of a quick connection. False if the person declines."""
    if pane.host and not pane.host.saved:
        if not ctx.interactive:
            raise CommandError("Save the host to forward its ports: vaulterm do host.save NAME")
        label, proposed = "Name for this host", pane.host.container or pane.host.address
        name = await ctx.window.ask_text("Save the host", label, proposed)
        if name is None:
            return False
        await save_quick_host(ctx, name, pane)
    return True


async def _can_forward(ctx: Context, pane: Pane) -> bool:
    return bool(pane.host and pane.host.can_forward) or await ensure_saved(ctx, pane)


async def _confirm_port(ctx: Context, named: bool, problem: CommandError) -> None:
    """Ask whether to go on, or raise the problem. A script goes on only if it `named` the port."""
    if ctx.interactive:
        named = await ctx.window.confirm("Use this port all the same?", str(problem))
    if not named:
        raise problem


async def _press_button(
    ctx: Context, pane: Pane, address: Address, *, named: bool = False, link: bool = False
) -> str | None:
    if not (address.callback or await _can_forward(ctx, pane)):
        return None
    confirm = partial(_confirm_port, ctx, named)
    return await ctx.app[AddressOpener].press(pane, address, confirm, link=link)


@command("address.open", "Open Address", key="o", when=_focused_has_ports)
async def open_address(ctx: Context, port: Port | None = None, *, pane: Pane) -> str | None:
    """Press the newest address button, or PORT's. Gives the address that was opened."""
    chosen = _require_ports(ctx, pane)[0] if port is None else port
    return await _press_button(ctx, pane, address_of(pane, chosen), named=port is not None)


@command("address.dismiss", "Dismiss Addresses", key="O", when=_focused_has_ports)
async def dismiss(ctx: Context, pane: Pane) -> None:
    """Hide the buttons until an address is printed again."""
    pane.handle_event(AddressesDismissed())


@command("link.open", "Open Link", key="L")
async def open_link(ctx: Context, url: str | None = None, *, pane: Pane) -> str | None:
    """List the pane's links and open one, or open URL. A loopback one is forwarded first."""
    if url is None:
        links = {_link_label(link): link for link in newest_links(pane.emulator)}
        if not links:
            raise CommandError("This pane shows no web address.")
        chosen = await ctx.window.choose("Links, newest first", list(links))
        if chosen is None:
            return None
        if links[chosen].has_user_name:  # the list may have cut off its real host
            return await follow_link(ctx, pane, links[chosen])
        url = links[chosen].url
    if not is_web_address(url):
        raise UsageError("Only http and https addresses can be opened.")
    address = address_in_pane(pane, url)
    if address is None:
        return await ctx.app[AddressOpener].browse(url)
    return await _press_button(ctx, pane, address, link=True)


async def follow_link(ctx: Context, pane: Pane, link: WebLink) -> str | None:
    """Open a link that was clicked, after showing where it leads if the screen does not."""
    if link.hides_target and not await ctx.confirm(f"Open this link to {link.host}?", link.url):
        return None
    return await open_link(ctx, link.url, pane=pane)


def _link_label(link: WebLink) -> str:
    text = clean(link.text, MAX_LINK_TEXT_CHARACTERS)
    return link.url if link.text.strip() == link.url else f"{link.url}  “{text}”"


@command("ports.forward", "Forward All Ports", key="f", when=_focused_has_ports)
async def forward(ctx: Context, port: Port | None = None, *, pane: Pane) -> dict[str, int] | None:
    """Forward all the pane's ports, or PORT, without a browser. Gives the local port of each."""
    ports = _require_ports(ctx, pane) if port is None else [port]
    addresses = [address for each in ports if not (address := address_of(pane, each)).callback]
    if not addresses:
        raise CommandError("That port belongs to a sign-in. Press its “Sign in” button.")
    if not await _can_forward(ctx, pane):
        return None
    if pane.machine.is_local:
        raise CommandError("This pane is on this computer, so its ports need no tunnel.")
    confirm = partial(_confirm_port, ctx, port is not None)
    local = await ctx.app[AddressOpener].forward(pane, addresses, confirm)
    routes = ", ".join(f"{remote} on local port {listen}" for remote, listen in local.items())
    ctx.workspace.tell(f"Forwarding {routes}.")
    return {str(remote): listen for remote, listen in local.items()}


@command("tunnel.start", "Start Tunnel", when=never)
async def start_tunnel(ctx: Context, host: HostName, name: str) -> int:
    """Start a saved tunnel. Gives its port once it listens."""
    return (await ctx.app[TunnelManager].start(host, name)).spec.listen


@command("tunnel.stop", "Stop Tunnel", when=never)
async def stop_tunnel(ctx: Context, host: HostName, name: str) -> None:
    """Stop a tunnel and cut its connections."""
    await ctx.app[TunnelManager].stop(host, name)


@command("tunnel.delete", "Delete Tunnel", when=never)
async def delete_tunnel(ctx: Context, host: HostName, name: str) -> None:
    """Stop a tunnel and remove it from hosts.yaml."""
    if await ctx.confirm(f"Delete {name}?", f"This removes it from {host} in hosts.yaml."):
        await ctx.stores.hosts.delete_tunnel(host, name)
        await ctx.app[TunnelManager].tunnels.stop(host, name)
        ctx.workspace.redraw_needed.emit()


@command(route="GET /api/tunnels", for_mcp=True)
async def list_tunnels(ctx: Context) -> object:
    """List the tunnels, saved and running."""
    await ctx.app.configuration.apply_file_changes()  # a script may have just edited hosts.yaml
    return [each.record() for each in ctx.app[TunnelManager].entries() if ctx.sees_host(each.host)]


@command(route="POST /api/forward", blocks=True, tool=McpTool("forward_port", "adds"))
async def forward_host_port(ctx: Context, host: str, port: Port) -> object:
    """Make a saved host's port reachable on this computer, at localhost on the port `listen`.

    The user may be asked for permission first.
    """
    store = ctx.stores.hosts
    await ctx.app.configuration.apply_file_changes()
    if not (store.is_saved(host) and ctx.sees_host(host)):
        raise NotFound(f"There is no saved host {host[:100]!r}.")
    await ctx.require_write(await store.resolve(host), f"forward port {port}")
    on_host = (pane for pane in ctx.panes() if pane.host and pane.host.name == host)
    serving = next((pane for pane in on_host if port in pane_ports(pane)), None)
    address = address_of(serving, port) if serving else plain_address("localhost", port)
    tunnel = await ctx.app[TunnelManager].forward(host, address)
    return {"host": host, "name": tunnel.spec.name, "port": port, "listen": tunnel.spec.listen}
