"""From a button, a pill or a link in a pane to a page in this computer's browser."""

import re
import string
from urllib.parse import quote
from weakref import WeakKeyDictionary

from vaulterm.smart.scan.urls import as_sign_in, is_loopback, local_url, parse_url
from vaulterm.smart.status import Address
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.workspace.errors import EXPECTED
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.ports.companions import Companions
from vaulterm.workspace.ports.destinations import (
    address_of,
    far_end,
    is_served,
    plain_address,
    reaches,
)
from vaulterm.workspace.ports.entries import TunnelEntry
from vaulterm.workspace.ports.forwarding import Forwarding
from vaulterm.workspace.ports.host_ports import panes_on
from vaulterm.workspace.windows.roster import WindowRoster

_USER = re.compile(r"(?<=://)[^/?#]*@")


def button_label(pane: Pane, address: Address, width: int = 80) -> str:
    if address.callback:
        # The end of a name says whose it is, so that is never the part to be cut.
        room = max(1, width - len("Sign in at  :65535"))
        host = address.host if len(address.host) <= room else f"…{address.host[-room:][1:]}"
        return f"Sign in at {host} :{address.port}"
    if pane.host is None:
        return f"Open :{address.port}"
    saved = pane.host.saved
    return f"Forward and open :{address.port}" if saved else "Save the host to forward its ports"


def address_in_pane(pane: Pane, url: str) -> Address | None:
    """What a link means on the pane's machine: a server or a sign-in there. Else None."""
    address = parse_url(quote(_USER.sub("", url, 1), safe=string.punctuation.replace("\\", "")))
    if address is None:
        return None
    if sign_in := as_sign_in(address):
        return sign_in
    printed = ((each.host, each.port) for each in pane.status.addresses if not each.callback)
    if not is_loopback(address.host) and (address.host, address.port) not in printed:
        return None
    served_at = far_end(address_of(pane, address.port)).address
    as_printed = served_at == "localhost" and is_loopback(address.host)
    return address._replace(url=url, host=address.host if as_printed else served_at)


class Opener:
    """Forwards what an address needs, opens it, and knows which buttons have been pressed."""

    def __init__(self, forwarding: Forwarding, windows: WindowRoster) -> None:
        self._forwarding = forwarding
        self._windows = windows
        self._workspace = windows.workspace
        self._pressed: WeakKeyDictionary[Pane, set[str]] = WeakKeyDictionary()
        self._last_opened: WeakKeyDictionary[Pane, int] = WeakKeyDictionary()
        self._companions = Companions(self._workspace, self._forward_late)
        self._workspace.pane_updated.connect(self._forget_departed)

    def buttons(self, pane: Pane) -> list[Address]:
        """The addresses that have not shrunk into a pill."""
        pressed = self._pressed.get(pane, ())
        return [
            each
            for each in pane.status.addresses
            if each.url not in pressed or (pane.host and self.local_port(pane, each.port) is None)
        ]

    def ports(self, pane: Pane) -> list[int]:
        """In the order that the key takes them: buttons, the one last opened, then the rest."""
        ports = [*(each.port for each in pane.status.addresses), *pane_ports(pane)]
        again = [port for port in ports if port == self._last_opened.get(pane)]
        return list(dict.fromkeys([*(each.port for each in self.buttons(pane)), *again, *ports]))

    def local_port(self, pane: Pane, port: int) -> int | None:
        """Where that port of the pane is forwarded to, if it is."""
        tunnel = pane.host and self._forwarding.towards(pane.host.name, address_of(pane, port))
        return tunnel.spec.listen if tunnel else None

    async def press(self, pane: Pane, address: Address) -> str:
        """Gives the address that was opened."""
        opened = [address]
        if address.callback:
            url = await self._prepare_sign_in(pane, address)
        elif pane.host is None:
            url = local_url(address, address.port)
        else:
            opened += await self._companions.gather(pane, address.port)
            local = await self.forward(pane, opened, optional=opened[1:])
            url = local_url(address, local[address.port], forwarded=True)
        if not address.callback and (user := _USER.search(address.url.partition("?")[0])):
            url = url.replace("://", f"://{user[0]}", 1)
        ports = {each.port for each in opened}
        shrunk = (each.url for each in pane.status.addresses if each.port in ports)
        self._pressed.setdefault(pane, set()).update(shrunk)
        self._last_opened[pane] = address.port
        if not pane.closed:
            self._workspace.pane_changed(pane)
        return await self.browse(url)

    async def forward(
        self, pane: Pane, addresses: list[Address], optional: list[Address] | None = None
    ) -> dict[int, int]:
        """Gives the local port of each. Failing to forward an `optional` one is only reported."""
        assert pane.host is not None
        local, wanted = {}, [each.port for each in addresses]
        for address in addresses:
            try:
                tunnel = await self._forwarding.forward(pane.host.name, address, pane, wanted)
            except EXPECTED as error:
                if address not in (optional or ()):
                    raise
                self._workspace.report(error)
            else:
                local[address.port] = tunnel.spec.listen
        self._tell_if_moved(pane.host_label, local)
        return local

    async def open_port(self, host_name: str, address: Address) -> str:
        """One that no pane listens on, such as a detached container's."""
        port = (await self._forwarding.forward(host_name, address)).spec.listen
        self._tell_if_moved(host_name, {address.port: port})
        return await self.browse(local_url(address, port, forwarded=True))

    async def open_tunnel(self, entry: TunnelEntry) -> str:
        """Show a local tunnel in the browser, as its program printed it if one did."""
        tunnel = entry.running if entry.active else None
        port = (tunnel or await self._forwarding.start(entry.host, entry.spec.name)).spec.listen
        panes = panes_on(self._workspace, entry.host)
        printed = (address_of(pane, each.port) for pane in panes for each in pane.status.addresses)
        served = (each for each in printed if reaches(entry.spec, each))
        address = next(served, None) or plain_address(entry.spec.bind or "localhost", port)
        if address.callback:
            return await self.browse(address.url)
        return await self.browse(local_url(address, port, forwarded=not entry.spec.bind))

    async def browse(self, url: str) -> str:
        window = self._windows.current
        if not await window.open_url(url):
            window.copy(url)
            window.tell(f"No browser here, so the address is copied: {url}")
        return url

    async def _forward_late(self, pane: Pane, addresses: list[Address]) -> None:
        await self.forward(pane, addresses, optional=addresses)

    async def _prepare_sign_in(self, pane: Pane, sign_in: Address) -> str:
        if pane.host is None:
            return sign_in.url
        await self._forwarding.forward_exactly(pane, sign_in, f"Sign-in {sign_in.port}")
        provider = parse_url(sign_in.url)
        if provider and is_loopback(provider.host) and pane.sensor:
            # A provider under development runs beside the program. Its port is part of its name.
            there = is_served(far_end(provider), await pane.session.inspector.listeners())
            if there and free_local_port(provider.port) == provider.port:
                await self._forwarding.forward_exactly(pane, provider, f"Sign-in {provider.port}")
        return sign_in.url

    def _tell_if_moved(self, host_name: str, local: dict[int, int]) -> None:
        for port, listen in local.items():
            if port != listen:
                self._workspace.tell(
                    f"Port {port} is busy here, so {host_name}'s is on local port {listen}. "
                    f"A page that calls localhost:{port} will not reach it."
                )

    def _forget_departed(self, pane: Pane) -> None:
        if pressed := self._pressed.get(pane):
            pressed &= {each.url for each in pane.status.addresses}
