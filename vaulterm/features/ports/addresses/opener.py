"""Opening a pane's address button, port pill or link in this computer's browser."""

import string
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import quote
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.features.ports import endpoints
from vaulterm.features.ports.addresses.companions import CompanionServers
from vaulterm.features.ports.addresses.resolver import (
    AddressResolver,
    ClientLinks,
    ConfirmOrRaise,
    ResolvedAddress,
    relayed_address,
)
from vaulterm.features.ports.endpoints import address_endpoint, address_of, is_served, leads_to
from vaulterm.features.ports.tunnels.entry import TunnelEntry
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.features.ports.tunnels.owner_check import LOGIN, ExpectedServer, OtherAccountError
from vaulterm.smart.scan.urls import as_sign_in, is_loopback, local_url, parse_url
from vaulterm.smart.status import Address
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import EXPECTED, CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.windows.manager import WindowManager

T = TypeVar("T")

_USER_INFO = regex(r"(?<=://)[^/?#]*@")


def button_label(pane: Pane, address: Address, width: int = 80) -> str:
    if address.callback:
        # The end of a name says whose it is, so only its start is cut.
        room = max(1, width - len("Sign in at  :65535"))
        host = address.host if len(address.host) <= room else f"…{address.host[-room:][1:]}"
        return f"Sign in at {host} :{address.port}"
    if pane.machine.is_local:
        return f"Open :{address.port}"
    saved = pane.host and pane.host.can_forward
    return f"Forward and open :{address.port}" if saved else "Save the host to forward its ports"


def address_in_pane(pane: Pane, url: str) -> Address | None:
    """What a link means on the pane's machine: a server or a sign-in there. Else None."""
    address = parse_url(
        quote(_USER_INFO.sub("", url, 1), safe=string.punctuation.replace("\\", ""))
    )
    if address is None:
        return None
    if sign_in := as_sign_in(address):
        return sign_in
    printed = ((each.host, each.port) for each in endpoints.printed_pages(pane))
    if not is_loopback(address.host) and (address.host, address.port) not in printed:
        return None
    return _as_served(pane, address._replace(url=url))


def _as_served(pane: Pane, address: Address) -> Address:
    """The address with the host at which the pane listens on its port."""
    served_at = address_endpoint(address_of(pane, address.port)).address
    as_printed = served_at == "localhost" and is_loopback(address.host)
    return address if as_printed else address._replace(host=served_at)


class _PanePresses(Struct):
    """What has been opened or forwarded from one pane."""

    urls: set[str] = field(default_factory=set)  # whose buttons have shrunk into pills
    last_port: int | None = None
    # By printed port: the host and actual address, if a container or ssh relays the port.
    relayed: dict[int, tuple[str, Address]] = field(default_factory=dict)


class AddressOpener:
    """Forwards what an address needs, opens it, and knows which buttons have been pressed."""

    def __init__(self, manager: TunnelManager, windows: WindowManager) -> None:
        self.warns_of_moved_ports = True
        self._manager = manager
        self._windows = windows
        self._workspace = windows.workspace
        self._presses: WeakKeyDictionary[Pane, _PanePresses] = WeakKeyDictionary()
        events = self._workspace.pane_events
        self._client_links = ClientLinks(events)
        self._companions = CompanionServers(self._workspace, self._forward_late_companions)
        events.ports_changed.connect(self._forget_stale_presses)
        events.client_ended.connect(lambda pane, _: self._forget_stale_presses(pane))

    def buttons(self, pane: Pane) -> list[Address]:
        """The addresses that have not shrunk into a pill."""
        pressed, remote = self._presses_of(pane).urls, not pane.machine.is_local
        return [
            each
            for each in pane.status.addresses
            if each.url not in pressed or (remote and self.local_port(pane, each.port) is None)
        ]

    def ports(self, pane: Pane) -> list[int]:
        """The pane's ports, best first: those with buttons, the one last opened, then the rest."""
        ports = [*(each.port for each in pane.status.addresses), *pane_ports(pane)]
        last = [port for port in ports if port == self._presses_of(pane).last_port]
        return list(dict.fromkeys([*(each.port for each in self.buttons(pane)), *last, *ports]))

    def local_port(self, pane: Pane, port: int) -> int | None:
        """The local port to which that port of the pane is forwarded, if it is."""
        tunnel = self._tunnel_of(pane, port)
        return tunnel.spec.listen if tunnel else None

    async def press(
        self, pane: Pane, address: Address, confirm: ConfirmOrRaise, *, link: bool = False
    ) -> str:
        """Forward what the address needs, and open it. Returns the URL that was opened."""
        resolver = await self._client_links.make_resolver(pane, address.url if link else None)
        target = await resolver.resolve_or_ask(address, confirm)
        ports = [address.port]
        if direct := await _address_without_tunnel(pane, target):
            url = direct.url if direct.callback else local_url(direct, direct.port)
        elif address.callback:
            await _with_consent(partial(self._forward_sign_in, pane), target, confirm)
            url = target.actual.url
        else:
            others = await self._companions.find(pane, address.port, resolver.in_container)
            ports += [each.port for each in others]
            new_ports = {each.port for each in set(pane.status.listeners) - set(resolver.listeners)}
            if target.actual is address and address.port in new_ports:
                served = _as_served(pane, address)  # the probe has only now seen where it listens
                target = target._replace(printed=served, actual=served)
            listen = await _with_consent(partial(self._forward_one, pane, ports), target, confirm)
            url = local_url(target.actual, listen, forwarded=True)
            await self._forward_companions(resolver, address.port, others, pressed=True)
        if not address.callback and (user := _USER_INFO.search(address.url.partition("?")[0])):
            url = url.replace("://", f"://{user[0]}", 1)
        presses = self._presses_of(pane)
        presses.urls.update(each.url for each in pane.status.addresses if each.port in ports)
        presses.last_port = address.port
        self._workspace.redraw_needed.emit()
        return await self.browse(url)

    async def forward(
        self, pane: Pane, addresses: list[Address], confirm: ConfirmOrRaise
    ) -> dict[int, int]:
        """Forward the addresses without a browser. Returns the local port of each."""
        resolver = await self._client_links.make_resolver(pane)
        forward = partial(self._forward_one, pane, [each.port for each in addresses])
        local = {}
        for address in addresses:
            target = await resolver.resolve_or_ask(address, confirm)
            local[address.port] = await _with_consent(forward, target, confirm)
        return local

    async def open_port(self, host_name: str, address: Address) -> str:
        """Forward and open a port that no pane listens on, such as a detached container's."""
        port = (await self._manager.forward(host_name, address)).spec.listen
        self._warn_if_moved(host_name, address.port, port)
        return await self.browse(local_url(address, port, forwarded=True))

    async def open_tunnel(self, entry: TunnelEntry) -> str:
        """Show a local tunnel in the browser, as its program printed it if one did."""
        tunnel = entry.tunnel if entry.running else None
        port = (tunnel or await self._manager.start(entry.host, entry.spec.name)).spec.listen
        panes = self._workspace.connected_panes(entry.host)
        printed = (address_of(pane, each.port) for pane in panes for each in pane.status.addresses)
        served = (each for each in printed if leads_to(entry.spec, each))
        address = next(served, None) or endpoints.plain_address(
            entry.spec.bind or "localhost", port
        )
        if address.callback:
            return await self.browse(address.url)
        return await self.browse(local_url(address, port, forwarded=not entry.spec.bind))

    async def browse(self, url: str) -> str:
        window = self._windows.current
        if not await window.open_url(url):
            window.tell(f"No browser here to open {url}")
            window.copy(url, "Copied the address.")
        return url

    def _presses_of(self, pane: Pane) -> _PanePresses:
        return self._presses.setdefault(pane, _PanePresses())

    def _tunnel_of(self, pane: Pane, port: int) -> Tunnel | None:
        if relayed := self._presses_of(pane).relayed.get(port):
            return next(iter(self._manager.tunnels_to(*relayed)), None)
        if pane.machine.is_local or (pane.client and port not in pane_ports(pane)):
            return None
        return next(iter(self._manager.tunnels_to(pane.machine.name, address_of(pane, port))), None)

    async def _forward_one(self, pane: Pane, avoid: list[int], target: ResolvedAddress) -> int:
        """Forward one address. Returns the local port."""
        host = target.container or pane.machine.name
        tunnel = await self._manager.forward(host, target.actual, pane, avoid, target.expected)
        if target.actual is not target.printed:
            self._presses_of(pane).relayed[target.printed.port] = host, target.actual
        self._warn_if_moved(pane.host_label, target.actual.port, tunnel.spec.listen)
        return tunnel.spec.listen

    async def _forward_companions(
        self, resolver: AddressResolver, page: int, addresses: list[Address], *, pressed: bool
    ) -> None:
        """Forward the servers of the page's account or the login's. A failure is only reported."""
        pane = resolver.pane
        ports = [each.port for each in addresses]
        tunnel = self._tunnel_of(pane, page)
        owner = LOGIN if tunnel is None or tunnel.spec.owner is None else tunnel.spec.owner
        for address in addresses:
            try:
                target = await resolver.resolve(address)
            except CommandError:
                continue  # the address is on another machine
            if pane.machine.is_local and not target.container:
                continue
            expected = target.expected._replace(accounts=(owner,), pressed=pressed)
            try:
                await self._forward_one(pane, ports, target._replace(expected=expected))
            except OtherAccountError:
                pass  # that server needs a press of its own
            except EXPECTED as error:
                self._workspace.report(error)

    async def _forward_late_companions(self, pane: Pane, page: int, late: list[Address]) -> None:
        resolver = await self._client_links.make_resolver(pane)
        await self._forward_companions(resolver, page, late, pressed=False)

    async def _forward_sign_in(self, pane: Pane, target: ResolvedAddress) -> None:
        await self._manager.forward_sign_in(pane, target.actual, target.expected)
        provider = parse_url(target.actual.url)
        runs_on_machine = pane.sensor and not pane.client
        if provider and is_loopback(provider.host) and runs_on_machine:
            # A provider under development runs beside the program. Its port is part of its name.
            served = is_served(address_endpoint(provider), await pane.machine.inspector.listeners())
            if served and free_local_port(provider.port) == provider.port:
                await self._manager.forward_sign_in(pane, provider, target.expected)

    def _warn_if_moved(self, host_name: str, port: int, listen: int) -> None:
        if port != listen and self.warns_of_moved_ports:
            self._workspace.tell(
                f"Port {port} is taken here, so {host_name}'s is on local port {listen}. "
                f"A page that calls localhost:{port} will not reach it."
            )

    def _forget_stale_presses(self, pane: Pane) -> None:
        if (presses := self._presses.get(pane)) and not endpoints.is_rejoining(pane):
            presses.urls &= {each.url for each in pane.status.addresses}
            if not pane.client:
                presses.relayed.clear()


async def _address_without_tunnel(pane: Pane, target: ResolvedAddress) -> Address | None:
    """Where the browser reaches the address with no tunnel, if it does."""
    address = target.actual
    if not address.callback and (published := await pane.machine.published_address(address.port)):
        return relayed_address(address, *published)
    return address if pane.machine.is_local and not target.container else None


async def _with_consent(
    forward: Callable[[ResolvedAddress], Awaitable[T]],
    target: ResolvedAddress,
    confirm: ConfirmOrRaise,
) -> T:
    """Forward, asking first if another account has the port. A yes is for that account only."""
    try:
        return await forward(target)
    except OtherAccountError as other:
        if is_served(other.endpoint, target.expected.seen):
            raise  # the server that the user saw has been replaced
        await confirm(other)
        return await forward(target._replace(expected=ExpectedServer(accounts=(other.uid,))))
