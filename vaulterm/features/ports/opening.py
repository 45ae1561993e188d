"""Opening a pane's address button, port pill or link in this computer's browser."""

import asyncio
import contextlib
import re
import string
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import TypeVar
from urllib.parse import quote
from weakref import WeakKeyDictionary

from vaulterm.features.ports.destinations import (
    FIRST_USER_PORT,
    address_of,
    dev_addresses,
    far_end,
    is_rejoining,
    is_served,
    plain_address,
    reaches,
)
from vaulterm.features.ports.entries import TunnelEntry
from vaulterm.features.ports.forwarding import Forwarding
from vaulterm.features.ports.host_ports import panes_on
from vaulterm.features.ports.origins import AddressOrigin, Confirm, OriginTracker, relayed_address
from vaulterm.features.ports.ownership import LOGIN, ExpectedServer, OtherAccount
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.scan.urls import as_sign_in, is_loopback, local_url, parse_url
from vaulterm.smart.status import Address
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import EXPECTED, CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.windows.manager import WindowManager
from vaulterm.workspace.workspace import Workspace

MAX_COMPANIONS = 8
PROBE_LAG_SECONDS = 2.5  # by then the probe has seen whose a new port is
T = TypeVar("T")

_USER_INFO = re.compile(r"(?<=://)[^/?#]*@")


class CompanionServers:
    """A pane's other dev servers, which are forwarded with a page so that it finds its API.

    They are found at the press. Those that start later are forwarded while the page is served.
    """

    def __init__(
        self, workspace: Workspace, forward: Callable[[Pane, int, list[Address]], Awaitable[object]]
    ) -> None:
        self._workspace = workspace
        self._forward = forward
        # The page's port, then its companions. Each is forwarded once, so a stopped one stays so.
        self._groups: WeakKeyDictionary[Pane, list[int]] = WeakKeyDictionary()
        self._changed_at: WeakKeyDictionary[Pane, float] = WeakKeyDictionary()
        self._updated = asyncio.Event()
        workspace.pane_events.ports_changed.connect(self._ports_changed)

    async def find(self, pane: Pane, page: int, in_container: bool) -> list[Address]:
        """The servers to forward along with that port. A container's are those that it printed."""
        if in_container:
            printed = (each for each in pane.status.addresses if not each.callback)
            return [each for each in printed if each.port != page][:MAX_COMPANIONS]
        self._groups.pop(pane, None)
        await self._let_probe_catch_up(pane)
        self._groups[pane] = group = [page]
        return await _add_new_servers(pane, group)

    def _ports_changed(self, pane: Pane) -> None:
        if is_rejoining(pane):
            return
        self._changed_at[pane] = monotonic()
        self._updated.set()
        if group := self._groups.get(pane):
            if group[0] in (*pane_ports(pane), *(each.port for each in pane.status.addresses)):
                self._workspace.background.start(self._forward_new(pane, group))
            else:
                del self._groups[pane]

    async def _forward_new(self, pane: Pane, group: list[int]) -> None:
        if late := await _add_new_servers(pane, group):
            await self._forward(pane, group[0], late)

    async def _let_probe_catch_up(self, pane: Pane) -> None:
        """Just after a banner, wait for the probe to see which panes own the machine's ports."""
        changed_at = self._changed_at.get(pane, 0.0)
        if (left := changed_at + PROBE_LAG_SECONDS - monotonic()) <= 0:
            return
        pane.session.refresh()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(left):
                ports = dev_server_ports(await pane.machine.inspector.listeners(), None)
                unowned = {port for port in ports if port >= FIRST_USER_PORT}
                while unowned.difference(*map(pane_ports, self._workspace.panes())):
                    self._updated.clear()
                    await self._updated.wait()


async def _add_new_servers(pane: Pane, group: list[int]) -> list[Address]:
    new = [each for each in await _servers_of(pane) if each.port not in group]
    del new[MAX_COMPANIONS + 1 - len(group) :]
    group += [each.port for each in new]
    return new


async def _servers_of(pane: Pane) -> list[Address]:
    """The pane's dev servers. Under sudo its listeners are hidden, so go by what it printed."""
    printed = [each for each in pane.status.addresses if not each.callback]
    if pane.status.listeners or len(printed) < 2:
        return dev_addresses(pane)
    listeners = await pane.machine.inspector.listeners()
    return [each for each in printed if is_served(far_end(each), listeners)]


def button_label(pane: Pane, address: Address, width: int = 80) -> str:
    if address.callback:
        # The end of a name says whose it is, so that is never the part to be cut.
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
    printed = ((each.host, each.port) for each in pane.status.addresses if not each.callback)
    if not is_loopback(address.host) and (address.host, address.port) not in printed:
        return None
    return _as_served(pane, address._replace(url=url))


def _as_served(pane: Pane, address: Address) -> Address:
    """The address with the host at which the pane listens on its port."""
    served_at = far_end(address_of(pane, address.port)).address
    as_printed = served_at == "localhost" and is_loopback(address.host)
    return address if as_printed else address._replace(host=served_at)


class AddressOpener:
    """Forwards what an address needs, opens it, and knows which buttons have been pressed."""

    def __init__(self, forwarding: Forwarding, windows: WindowManager) -> None:
        self._forwarding = forwarding
        self._windows = windows
        self._workspace = windows.workspace
        self.warns_of_moved_ports = True
        self._pressed: WeakKeyDictionary[Pane, set[str]] = WeakKeyDictionary()
        self._last_opened: WeakKeyDictionary[Pane, int] = WeakKeyDictionary()
        # The host and address of a pane's port, if a container or ssh relays it.
        self._relayed: WeakKeyDictionary[Pane, dict[int, tuple[str, Address]]] = WeakKeyDictionary()
        self._origins = OriginTracker(self._workspace)
        self._companions = CompanionServers(self._workspace, self._forward_late)
        self._workspace.pane_events.status_changed.connect(self._forget_stale_presses)

    def buttons(self, pane: Pane) -> list[Address]:
        """The addresses that have not shrunk into a pill."""
        pressed, remote = self._pressed.get(pane, ()), not pane.machine.is_local
        return [
            each
            for each in pane.status.addresses
            if each.url not in pressed or (remote and self.local_port(pane, each.port) is None)
        ]

    def ports(self, pane: Pane) -> list[int]:
        """The pane's ports, best first: those with buttons, the one last opened, then the rest."""
        ports = [*(each.port for each in pane.status.addresses), *pane_ports(pane)]
        again = [port for port in ports if port == self._last_opened.get(pane)]
        return list(dict.fromkeys([*(each.port for each in self.buttons(pane)), *again, *ports]))

    def local_port(self, pane: Pane, port: int) -> int | None:
        """Where that port of the pane is forwarded to, if it is."""
        tunnel = self._tunnel_of(pane, port)
        return tunnel.spec.listen if tunnel else None

    async def press(
        self, pane: Pane, address: Address, confirm: Confirm, *, link: bool = False
    ) -> str:
        """Forward what the address needs, and open it. Returns the URL that was opened."""
        origin = await self._origins.of(pane, address.url if link else None)
        there, expected = await origin.resolve_or_ask(address, confirm)
        ports = [address.port]
        if here := await self._on_this_computer(pane, there, expected):
            url = here.url if here.callback else local_url(here, here.port)
        elif address.callback:
            await _with_consent(partial(self._forward_sign_in, pane, there), expected, confirm)
            url = there.url
        else:
            others = await self._companions.find(pane, address.port, origin.in_container)
            late = set(pane.status.listeners).difference(origin.seen)
            if there is address and any(each.port == address.port for each in late):
                address = there = _as_served(pane, address)  # the probe has only now seen where
            ports += [each.port for each in others]
            forward = partial(self._forward_one, pane, address, there, ports)
            url = local_url(there, await _with_consent(forward, expected, confirm), forwarded=True)
            await self._forward_companions(origin, address.port, others, pressed=True)
        if not address.callback and (user := _USER_INFO.search(address.url.partition("?")[0])):
            url = url.replace("://", f"://{user[0]}", 1)
        shrunk = (each.url for each in pane.status.addresses if each.port in ports)
        self._pressed.setdefault(pane, set()).update(shrunk)
        self._last_opened[pane] = address.port
        self._workspace.redraw_needed.emit()
        return await self.browse(url)

    async def forward(
        self, pane: Pane, addresses: list[Address], confirm: Confirm
    ) -> dict[int, int]:
        """Forward the addresses without a browser. Returns the local port of each."""
        origin, ports = await self._origins.of(pane), [each.port for each in addresses]
        local = {}
        for address in addresses:
            there, expected = await origin.resolve_or_ask(address, confirm)
            forward = partial(self._forward_one, pane, address, there, ports)
            local[address.port] = await _with_consent(forward, expected, confirm)
        return local

    async def open_port(self, host_name: str, address: Address) -> str:
        """Forward and open a port that no pane listens on, such as a detached container's."""
        port = (await self._forwarding.forward(host_name, address)).spec.listen
        self._warn_if_moved(host_name, address.port, port)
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
            window.tell(f"No browser here to open {url}")
            window.copy(url, "Copied the address.")
        return url

    async def _on_this_computer(
        self, pane: Pane, address: Address, expected: ExpectedServer
    ) -> Address | None:
        """Where the browser reaches the address with no tunnel, if it does."""
        if not address.callback and (
            published := await pane.machine.published_address(address.port)
        ):
            return relayed_address(address, *published)
        return address if pane.machine.is_local and not expected.container else None

    def _tunnel_of(self, pane: Pane, port: int) -> Tunnel | None:
        if elsewhere := self._relayed.get(pane, {}).get(port):
            return self._forwarding.tunnels.towards(*elsewhere)
        behind_client = self._origins.has_client(pane) and port not in pane_ports(pane)
        if pane.machine.is_local or behind_client:
            return None
        return self._forwarding.tunnels.towards(pane.machine.name, address_of(pane, port))

    async def _forward_one(
        self,
        pane: Pane,
        address: Address,
        there: Address,
        avoid: list[int],
        expected: ExpectedServer,
    ) -> int:
        """Forward the printed `address`, which is really at `there`. Returns the local port."""
        host = expected.container or pane.machine.name
        tunnel = await self._forwarding.forward(host, there, pane, avoid, expected)
        if there is not address or expected.container:
            self._relayed.setdefault(pane, {})[address.port] = host, there
        self._warn_if_moved(pane.host_label, there.port, tunnel.spec.listen)
        return tunnel.spec.listen

    async def _forward_companions(
        self, origin: AddressOrigin, page: int, addresses: list[Address], *, pressed: bool
    ) -> None:
        """Forward the servers of the page's account or the login's. A failure is only reported."""
        pane, ports = origin.pane, [each.port for each in addresses]
        tunnel = self._tunnel_of(pane, page)
        owner = LOGIN if tunnel is None or tunnel.spec.owner is None else tunnel.spec.owner
        for address in addresses:
            try:
                there, expected = await origin.resolve(address)
            except CommandError:
                continue  # it is not on this machine
            if pane.machine.is_local and not expected.container:
                continue
            expected = expected._replace(accounts=(owner,), pressed=pressed)
            try:
                await self._forward_one(pane, address, there, ports, expected)
            except EXPECTED as error:
                if not isinstance(error, OtherAccount):
                    self._workspace.report(error)

    async def _forward_late(self, pane: Pane, page: int, addresses: list[Address]) -> None:
        await self._forward_companions(await self._origins.of(pane), page, addresses, pressed=False)

    async def _forward_sign_in(
        self, pane: Pane, sign_in: Address, expected: ExpectedServer
    ) -> None:
        await self._forwarding.forward_sign_in(pane, sign_in, expected)
        provider = parse_url(sign_in.url)
        seen_here = pane.sensor and not self._origins.has_client(pane)
        if provider and is_loopback(provider.host) and seen_here:
            # A provider under development runs beside the program. Its port is part of its name.
            served = is_served(far_end(provider), await pane.machine.inspector.listeners())
            if served and free_local_port(provider.port) == provider.port:
                await self._forwarding.forward_sign_in(pane, provider, expected)

    def _warn_if_moved(self, host_name: str, port: int, listen: int) -> None:
        if port != listen and self.warns_of_moved_ports:
            self._workspace.tell(
                f"Port {port} is taken here, so {host_name}'s is on local port {listen}. "
                f"A page that calls localhost:{port} will not reach it."
            )

    def _forget_stale_presses(self, pane: Pane) -> None:
        if is_rejoining(pane):
            return
        if pressed := self._pressed.get(pane):
            pressed &= {each.url for each in pane.status.addresses}
        if not self._origins.has_client(pane):
            self._relayed.pop(pane, None)


async def _with_consent(
    forward: Callable[[ExpectedServer], Awaitable[T]], expected: ExpectedServer, confirm: Confirm
) -> T:
    """Forward, asking first if another account has the port. A yes is for that account only."""
    try:
        return await forward(expected)
    except OtherAccount as other:
        if is_served(other.place, expected.seen):
            raise  # the server that the user saw has been replaced
        await confirm(other)
        return await forward(ExpectedServer(accounts=(other.uid,)))
