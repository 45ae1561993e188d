"""Which port of a pane's machine a printed address means, if it means one at all."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.features.ports.addresses.container_lookup import ContainerCommand, NotPublished
from vaulterm.features.ports.addresses.screen_links import (
    command_above,
    compose_label,
    newest_links,
)
from vaulterm.features.ports.endpoints import address_endpoint, endpoint_host, is_served
from vaulterm.features.ports.tunnels.owner_check import ANY_ACCOUNT, LOGIN, ROOT, ExpectedServer
from vaulterm.smart.events import ListeningSocket, Process
from vaulterm.smart.programs.container_lines import ENGINES
from vaulterm.smart.programs.families import ClientProcess, as_client
from vaulterm.smart.status import Address
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane, PaneEvents

# Asks the user whether to go on in spite of a problem, and raises it if not.
ConfirmOrRaise: TypeAlias = Callable[[CommandError], Awaitable[None]]

_SSH_FORWARD = regex(
    r"(?:^| )-[46AaCfGgKkMNnqsTtVvXxYy]*L ?(?:\S+?:)?([0-9]{1,5}):(\[\S+?\]|[^\s:]+):([0-9]{1,5})\b"
)


class ResolvedAddress(NamedTuple):
    """Where a printed address is really served, and whose server may answer there."""

    printed: Address
    actual: Address  # differs if ssh or a container engine relays the port
    expected: ExpectedServer
    container: str | None = None  # as a host's name, if the server is in one below the pane


class _UncertainOrigin(CommandError):
    """An address may be on another machine. The user can say that it is not."""


class AddressResolver(Struct):
    """Resolves addresses by where the pane's program ran when the user pressed."""

    pane: Pane
    listeners: tuple[ListeningSocket, ...]  # of the pane, at the press
    by_link: bool  # a link was pressed, and not a button
    place: ProgramPlace | None = None
    locate_error: str | None = None  # why there is no place
    client_by_url: dict[str, str] = field(default_factory=dict)  # the ssh or docker that printed it
    uid: int = LOGIN  # of the program's account

    @property
    def in_container(self) -> bool:
        return bool(self.place and any(each.name in ENGINES for each in self.place.clients))

    async def resolve_or_ask(self, address: Address, confirm: ConfirmOrRaise) -> ResolvedAddress:
        printed = any(each.port == address.port for each in self.pane.status.addresses)
        if not (printed or self.by_link) and self._is_served(address):
            return self._on_this_machine(address)
        try:
            return await self.resolve(address)
        except _UncertainOrigin as doubt:
            await confirm(doubt)
            return self._on_this_machine(address)

    async def resolve(self, address: Address) -> ResolvedAddress:
        """Find where an address that the pane printed is really served.

        Raises CommandError if the address is, or may be, out of the machine's reach.
        """
        if self.place is None:
            if (status := self.pane.status).kind in ("remote", "container"):
                raise _other_machine_error(status.program or "another program")
        elif self.place.clients:
            return await self._resolve_behind_clients(self.place, address)
        if self._is_served(address):
            return self._on_this_machine(address)
        if self.place and not self.place.same_network:
            raise CommandError(
                "That address is in another network namespace, which cannot be reached from here."
            )
        if client := self.client_by_url.get(address.url):
            raise _UncertainOrigin(f"That address may have been printed behind {client}.")
        if self.locate_error:
            raise _UncertainOrigin(f"That address may be on another machine. {self.locate_error}")
        return self._on_this_machine(address)

    def _is_served(self, address: Address) -> bool:
        return is_served(address_endpoint(address), self.listeners)

    def _on_this_machine(self, address: Address) -> ResolvedAddress:
        return ResolvedAddress(address, address, ExpectedServer(self.listeners, (self.uid, ROOT)))

    async def _resolve_behind_clients(
        self, place: ProgramPlace, address: Address
    ) -> ResolvedAddress:
        """Go through the ssh or engine in front, unless the pane itself serves the address."""
        refusals = []
        for client in place.clients:
            try:
                return await self._resolve_through(place, client, address)
            except CommandError as refusal:
                refusals.append(refusal)
        # What ssh or an engine itself listens on leads wherever it was told to.
        relays = [c.process for c in place.clients if c.kind == "remote" or c.name in ENGINES]
        only_relays = place.program in relays and not _runs_beside(self.pane, relays)
        if only_relays or not self._is_served(address):
            raise refusals[0]
        return self._on_this_machine(address)

    async def _resolve_through(
        self, place: ProgramPlace, client: ClientProcess, address: Address
    ) -> ResolvedAddress:
        if command := ContainerCommand.of(self.pane, place, client):
            return await self._resolve_in_container(command, address)
        if client.name in ("ssh", "autossh"):
            for local, host, port in _SSH_FORWARD.findall(" ".join(client.process.argv)):
                if host in ("localhost", "127.0.0.1", "[::1]") and int(port) == address.port:
                    actual = relayed_address(address, "localhost", int(local))
                    if self._is_served(actual):
                        return ResolvedAddress(address, actual, ExpectedServer(self.listeners, ()))
        status = self.pane.status
        raise _other_machine_error(status.program if status.kind == client.kind else client.name)

    async def _resolve_in_container(
        self, command: ContainerCommand, address: Address
    ) -> ResolvedAddress:
        """The port that the container publishes, or else the port inside it."""
        if command.line.listing and not command.line.needs_single_match:
            await command.select_service(compose_label(self.pane.emulator, address.port))
        try:
            public = await command.published_port(address.port)
        except NotPublished:
            inside = await command.containers()
            if len(inside) > 1:
                inside = [each for each in inside if address.port in each.exposed]
            if len(inside) != 1 or address.callback:
                raise
            actual = address._replace(host="localhost")
            return ResolvedAddress(address, actual, ANY_ACCOUNT, inside[0].target)
        actual = relayed_address(address, public.address, public.port) if public else address
        return ResolvedAddress(address, actual, ExpectedServer((), (ROOT, self.uid)))


def _runs_beside(pane: Pane, relays: list[Process]) -> bool:
    """Whether a foreground process is not one of the relays, nor a parent or descendant of one."""
    processes = pane.report.visible_processes if pane.report else []
    related = {each.pid for each in relays}
    for process in processes:  # parents come first
        if process.parent in related:
            related.add(process.pid)
    parents = {each.parent for each in processes}
    return any(each.pid not in related | parents for each in processes)


def relayed_address(address: Address, bound: str, port: int) -> Address:
    """The same page, at the address and port to which ssh or a container relays it."""
    host = endpoint_host(bound)
    if address.callback:
        if (host, port) != address_endpoint(address):
            raise CommandError(f"The sign-in needs its port passed on as {address.port} itself.")
        return address
    keeps_name = address.host == "127.0.0.1" or address.host.endswith(".localhost")
    if bound in ("127.0.0.1", "::1"):
        host = bound  # another program may have this port on the other family
    elif host == "localhost" and keeps_name:
        host = address.host
    return address._replace(host=host, port=port)


def _other_machine_error(program: str | None) -> CommandError:
    return CommandError(
        f"That address is on the machine behind {program}. "
        "Open that machine in a tab of its own to forward its ports."
    )


class ClientLinks:
    """Remembers the links that ssh or docker left in a pane, and makes resolvers that know them."""

    def __init__(self, events: PaneEvents) -> None:
        self._client_by_url: WeakKeyDictionary[Pane, dict[str, str]] = WeakKeyDictionary()
        events.client_ended.connect(self._record_links)

    async def make_resolver(self, pane: Pane, link: str | None = None) -> AddressResolver:
        """Locate the pane's program, for a press on a button or on `link`."""
        status, client = pane.status, pane.client
        resolver = AddressResolver(pane, status.listeners, link is not None)
        try:
            resolver.place = await pane.session.locate()
        except MachineError as error:
            # The shell's own reports name the program, and with smart panes off nothing is asked.
            if pane.sensor and status.source != "shell":
                resolver.locate_error = str(error)
        if client and resolver.place and not resolver.place.clients:
            self._record_links(pane, client)  # the client has ended since the last report
        resolver.client_by_url = dict(self._client_by_url.get(pane, {}))
        if link and (client := _client_typed_above(pane, link)):
            resolver.client_by_url[link] = client
        if resolver.place and resolver.place.account:
            uid = await pane.machine.inspector.uid_of(resolver.place.account)
            resolver.uid = LOGIN if uid is None else uid
        return resolver

    def _record_links(self, pane: Pane, client: str) -> None:
        earlier = self._client_by_url.get(pane, {})
        urls = [link.url for link in newest_links(pane.emulator)] if not pane.closed else []
        urls += [each.url for each in pane.status.addresses]
        self._client_by_url[pane] = {url: earlier.get(url, client) for url in urls}


def _client_typed_above(pane: Pane, url: str) -> str | None:
    """The client in the command above a link. `docker logs` ends before any report sees it."""
    link = next((each for each in newest_links(pane.emulator) if each.url == url), None)
    words = command_above(pane.emulator, link).split() if link else []
    clients = (as_client(Process(0, 0, (word,)), ()) for word in words[:2])  # as after `sudo`
    return next((client.name for client in clients if client), None)
