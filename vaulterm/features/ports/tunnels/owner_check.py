"""Whose server a following forward is made for, and the check of each connection against that."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import TunnelSpec
from vaulterm.features.ports.endpoints import is_served, tunnel_endpoint
from vaulterm.features.ports.tunnels.host_ports import PortReport
from vaulterm.smart.events import ListeningSocket
from vaulterm.system.tcp import LOOPBACK
from vaulterm.transport.probe.queries.port_table import PortTable
from vaulterm.transport.tunnels.local_ports import ForwardRefused
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.errors import CommandError

ROOT = 0
LOGIN = -1  # stands for the login's uid, which only the host knows


class ExpectedServer(NamedTuple):
    """Whose server a new forward may lead to."""

    seen: Sequence[ListeningSocket] = ()  # where the pane listened when the user pressed
    accounts: Sequence[int] | None = None  # best first, and then the login's; None is any
    pressed: bool = True  # False if the forward starts by itself


ANY_ACCOUNT = ExpectedServer()
AUTOMATIC = ExpectedServer(accounts=(), pressed=False)


class OtherAccountError(CommandError):
    """The port's server is not one that the forward may lead to."""

    def __init__(self, endpoint: ListeningSocket, uid: int) -> None:
        super().__init__(f"Port {endpoint.port} belongs to another account (uid {uid}).")
        self.endpoint = endpoint
        self.uid = uid


def bind_to_server(
    spec: TunnelSpec, report: PortReport | None, expected: ExpectedServer
) -> TunnelSpec:
    """The forward, with the account and machine of the server that is there now."""
    endpoint = tunnel_endpoint(spec)
    if not spec.follow or endpoint is None:
        return spec
    if report is None:
        return replace(spec, owner=None, machine=None) if expected.pressed else spec
    table = report.table
    if not expected.pressed and (spec.machine or spec.owner is not None):
        if not server_listens(spec, report):
            raise CommandError(f"{spec.name} was made for another server. Press its button.")
        return replace(spec, owner=_expected_owner(spec, table), machine=report.machine)
    previous_owner = spec.owner if spec.machine in (None, report.machine) else None
    owners = table.owners(*endpoint)
    acceptable = _acceptable_owners(endpoint, table, expected, previous_owner)
    owner = next((uid for uid in acceptable if uid in owners), None)
    if owners and owner is None:
        raise OtherAccountError(endpoint, min(owners))
    if endpoint.address == "localhost" and is_served(endpoint, expected.seen):
        spec = replace(spec, to=_exact_loopback(spec, endpoint.port, table, expected.seen))
    return replace(spec, owner=owner if owners else previous_owner, machine=report.machine)


def _acceptable_owners(
    endpoint: ListeningSocket,
    table: PortTable,
    expected: ExpectedServer,
    previous_owner: int | None,
) -> Sequence[int | None]:
    """The accounts that a forward may be bound to, best first."""
    owners = table.owners(*endpoint)
    if is_served(endpoint, expected.seen):
        # Only root sees the sockets of another account's processes.
        seen = {each.uid for each in table.sockets if each[:2] in expected.seen} & owners
        return sorted(seen) if table.uid == ROOT and seen else [table.uid]
    if expected.accounts is None:
        return [previous_owner, table.uid, *sorted(owners)]
    accounts = [table.uid if uid == LOGIN else uid for uid in expected.accounts]
    return [*accounts, table.uid, previous_owner]


def _exact_loopback(
    spec: TunnelSpec, port: int, table: PortTable, seen: Sequence[ListeningSocket]
) -> str | None:
    """Name the pane's own loopback address if another program has the port on the other family."""
    pane_table = table._replace(sockets=tuple(each for each in table.sockets if each[:2] in seen))
    served = [each for each in LOOPBACK if pane_table.owners(each, port)]
    if len(served) == 1 and len({frozenset(table.owners(each, port)) for each in LOOPBACK}) == 1:
        return join_port(served[0], port)
    usable = not served or spec.to in [join_port(each, port) for each in served]
    return spec.to if usable else join_port("localhost", port)


def _expected_owner(spec: TunnelSpec, table: PortTable) -> int:
    """The uid that the forward was made for: the login's if it records none."""
    return table.uid if spec.owner is None else spec.owner


def server_listens(spec: TunnelSpec, report: PortReport) -> bool:
    """Whether the server that the forward was made for listens."""
    endpoint = tunnel_endpoint(spec)
    if endpoint is None or spec.machine not in (None, report.machine):
        return False
    only_owner = {_expected_owner(spec, report.table)}
    addresses = LOOPBACK if endpoint.address == "localhost" else (endpoint.address,)
    return any(report.table.owners(each, endpoint.port) == only_owner for each in addresses)


def refusal_reason(spec: TunnelSpec, report: PortReport) -> str | None:
    """Why the forward may not lead to the server that is there now, if it may not."""
    if spec.machine not in (None, report.machine):
        return f"It was made for {spec.machine}, and the host is now {report.machine}."
    endpoint = tunnel_endpoint(spec)
    if endpoint is None or server_listens(spec, report):
        return None
    others = report.table.owners(*endpoint) - {_expected_owner(spec, report.table)}
    return f"Another account (uid {min(others)}) has port {endpoint.port} now." if others else None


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

    async def permitted_addresses(self, candidates: list[str]) -> list[str]:
        if not (endpoint := self._guarded_endpoint()):
            return candidates
        report = self._latest()
        if report is None or not server_listens(self._tunnel.spec, report):
            report = await self._read(None)
        spec = self._tunnel.spec
        if report is None:
            if spec.owner is None:
                return candidates
            raise ForwardRefused(
                f"It cannot be told whose server has port {endpoint.port} now. "
                "Start it again on the Tunnels page to use it all the same."
            )
        if reason := refusal_reason(spec, report):
            raise ForwardRefused(reason)
        only_owner = {_expected_owner(spec, report.table)}
        owners = {each: report.table.owners(each, endpoint.port) for each in candidates}
        # The server may take `localhost` for either address, so an exact one is tried first.
        if not (allowed := [each for each in candidates if owners[each] <= only_owner]):
            raise ForwardRefused(f"Another account has {spec.to} now.")
        return sorted(allowed, key=lambda each: (not owners[each], each == "localhost"))

    async def confirm_connection(self, address: str) -> bool:
        if not (endpoint := self._guarded_endpoint()):
            return True
        port = endpoint.port
        report = await self._read(None)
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
        return owners == {_expected_owner(spec, report.table)} if owners else spec.owner is None

    def _guarded_endpoint(self) -> ListeningSocket | None:
        return tunnel_endpoint(self._tunnel.spec) if self._tunnel.spec.follow else None
