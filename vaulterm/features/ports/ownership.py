"""Whose server a following forward is made for, and the check of each connection against that."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.features.ports.destinations import destination, is_served
from vaulterm.smart.events import Listener
from vaulterm.system.tcp import LOOPBACK
from vaulterm.transport.probe.queries.port_table import PortTable
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.tunnels.local_ports import ForwardRefused
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import CommandError

ROOT = 0
LOGIN = -1  # stands for the login's uid, which only the host knows


class PortReport(NamedTuple):
    """A host's port table, and the login and machine that it came from."""

    machine: str
    table: PortTable


async def port_report(link: Link, reading: Awaitable[PortTable | None]) -> PortReport | None:
    """None if the link logged in anew during the reading, perhaps to another machine."""
    login, table = link.login, await reading
    if table is None or login is None or link.login is not login:
        return None
    return PortReport(f"{route_name(login.host)} ({table.hostname})", table)


def container_report(host: Host, table: PortTable | None) -> PortReport | None:
    """A container's PortReport. All accounts count as the login's; a remade one is the same."""
    if table is None:
        return None
    sockets = tuple(each._replace(uid=table.uid) for each in table.sockets)
    return PortReport(route_name(host), table._replace(sockets=sockets))


class ExpectedServer(NamedTuple):
    """Whose server a new forward may lead to."""

    seen: Sequence[Listener] = ()  # where the pane listened when the user pressed
    accounts: Sequence[int] | None = None  # best first, and then the login's; None is any
    pressed: bool = True  # False if it starts by itself
    container: str | None = None  # as a host's name, if the server is in one below the pane


ANY_ACCOUNT = ExpectedServer()
UNASKED = ExpectedServer(accounts=(), pressed=False)


class OtherAccount(CommandError):
    """The port's server is not one that the forward may lead to."""

    def __init__(self, place: Listener, uid: int) -> None:
        super().__init__(f"Port {place.port} belongs to another account (uid {uid}).")
        self.place, self.uid = place, uid


def bind_to_server(
    spec: TunnelSpec, report: PortReport | None, expected: ExpectedServer
) -> TunnelSpec:
    """The forward, with the account and machine of the server that is there now."""
    place = destination(spec)
    if not spec.follow or place is None:
        return spec
    if report is None:
        return replace(spec, owner=None, machine=None) if expected.pressed else spec
    table = report.table
    if not expected.pressed and (spec.machine or spec.owner is not None):
        if not server_listens(spec, report):
            raise CommandError(f"{spec.name} was made for another server. Press its button.")
        return replace(spec, owner=_owner_of(spec, table), machine=report.machine)
    before = spec.owner if spec.machine in (None, report.machine) else None
    owners = table.owners(*place)
    acceptable = _acceptable_owners(place, table, expected, before)
    owner = next((uid for uid in acceptable if uid in owners), None)
    if owners and owner is None:
        raise OtherAccount(place, min(owners))
    if place.address == "localhost" and is_served(place, expected.seen):
        spec = replace(spec, to=_exact_destination(spec, place.port, table, expected.seen))
    return replace(spec, owner=owner if owners else before, machine=report.machine)


def _acceptable_owners(
    place: Listener, table: PortTable, expected: ExpectedServer, before: int | None
) -> Sequence[int | None]:
    """The accounts that a forward may be bound to, best first. `before` is its present one."""
    owners = table.owners(*place)
    if is_served(place, expected.seen):
        # Only root sees the sockets of another account's processes.
        seen = {each.uid for each in table.sockets if each[:2] in expected.seen} & owners
        return sorted(seen) if table.uid == ROOT and seen else [table.uid]
    if expected.accounts is None:
        return [before, table.uid, *sorted(owners)]
    return [*(table.uid if uid == LOGIN else uid for uid in expected.accounts), table.uid, before]


def _exact_destination(
    spec: TunnelSpec, port: int, table: PortTable, seen: Sequence[Listener]
) -> str | None:
    """Name the pane's own loopback address if another program has the port on the other family."""
    panes = table._replace(sockets=tuple(each for each in table.sockets if each[:2] in seen))
    own = [each for each in LOOPBACK if panes.owners(each, port)]
    if len(own) == 1 and len({frozenset(table.owners(each, port)) for each in LOOPBACK}) == 1:
        return join_port(own[0], port)
    usable = not own or spec.to in [join_port(each, port) for each in own]
    return spec.to if usable else join_port("localhost", port)


def _owner_of(spec: TunnelSpec, table: PortTable) -> int:
    """The uid that the forward was made for: the login's if it records none."""
    return table.uid if spec.owner is None else spec.owner


def server_listens(spec: TunnelSpec, report: PortReport) -> bool:
    """Whether the server that the forward was made for listens."""
    place, table = destination(spec), report.table
    if place is None or spec.machine not in (None, report.machine):
        return False
    only_owner = {_owner_of(spec, table)}
    addresses = LOOPBACK if place.address == "localhost" else (place.address,)
    return any(table.owners(address, place.port) == only_owner for address in addresses)


def refusal_reason(spec: TunnelSpec, report: PortReport) -> str | None:
    """Why the forward may not lead to the server that is there now, if it may not."""
    if spec.machine not in (None, report.machine):
        return f"It was made for {spec.machine}, and the host is now {report.machine}."
    place = destination(spec)
    if place is None or server_listens(spec, report):
        return None
    others = report.table.owners(*place) - {_owner_of(spec, report.table)}
    return f"Another account (uid {min(others)}) has port {place.port} now." if others else None


class OwnerGuard:
    """Lets a connection through only to the server that its tunnel was made for.

    The table that decides is read after the server has taken the connection and before any byte
    passes, so a swap between two polls cannot slip by.
    """

    def __init__(
        self,
        tunnel: Tunnel,
        latest: Callable[[], PortReport | None],
        read: Callable[[int | None], Awaitable[PortReport | None]],
    ) -> None:
        self._tunnel = tunnel
        self._latest = latest
        self._read = read

    async def permitted(self, candidates: list[str]) -> list[str]:
        if not (place := self._destination()):
            return candidates
        report = self._latest()
        if report is None or not server_listens(self._tunnel.spec, report):
            report = await self._read(None)
        spec = self._tunnel.spec
        if report is None:
            if spec.owner is None:
                return candidates
            raise ForwardRefused(
                f"It cannot be told whose server has port {place.port} now. "
                "Start it again on the Tunnels page to use it all the same."
            )
        if reason := refusal_reason(spec, report):
            raise ForwardRefused(reason)
        only_owner = {_owner_of(spec, report.table)}
        owners = {each: report.table.owners(each, place.port) for each in candidates}
        # The server may take `localhost` for either address, so an exact one is tried first.
        if not (allowed := [each for each in candidates if owners[each] <= only_owner]):
            raise ForwardRefused(f"Another account has {spec.to} now.")
        return sorted(allowed, key=lambda each: (not owners[each], each == "localhost"))

    async def confirms(self, address: str) -> bool:
        if not (place := self._destination()):
            return True
        report, port = await self._read(None), place.port
        if report and (address == "localhost" or not report.table.owners(address, port)):
            report = await self._read(port)  # its listener may have closed on accepting
        spec = self._tunnel.spec
        if report is None:
            return spec.owner is None
        owners = report.table.owners(address, port) | {
            each.uid for each in report.table.accepted if address in ("localhost", each.address)
        }
        if spec.machine not in (None, report.machine):
            return False
        # A port that a firewall rule redirects has no socket, so its forward has no owner.
        return owners == {_owner_of(spec, report.table)} or (not owners and spec.owner is None)

    def _destination(self) -> Listener | None:
        return destination(self._tunnel.spec) if self._tunnel.spec.follow else None
