"""Which port of a pane's machine a printed address means, if it means one at all."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeAlias
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from vaulterm.features.ports.containers import ContainerCommand, NotPublished
from vaulterm.features.ports.destinations import destination_host, far_end, is_served
from vaulterm.features.ports.links import command_above, compose_label, newest_links
from vaulterm.features.ports.ownership import LOGIN, ROOT, ExpectedServer
from vaulterm.smart.events import Listener, Process
from vaulterm.smart.programs.container_lines import ENGINES
from vaulterm.smart.programs.families import Client, as_client
from vaulterm.smart.status import Address
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

# Asks the user whether to go on in spite of a problem, and raises it if not.
Confirm: TypeAlias = Callable[[CommandError], Awaitable[None]]
# An address on the pane's own machine, and whose server may answer there.
Resolved: TypeAlias = tuple[Address, ExpectedServer]

_SSH_FORWARD = re.compile(
    r"(?:^| )-[46AaCfGgKkMNnqsTtVvXxYy]*L ?(?:\S+?:)?([0-9]{1,5}):(\[\S+?\]|[^\s:]+):([0-9]{1,5})\b"
)


class UncertainOrigin(CommandError):
    """An address may be on another machine. The user can say that it is not."""


class AddressOrigin(Struct):
    """Where a pane's program ran when the user pressed."""

    pane: Pane
    seen: tuple[Listener, ...]  # where the pane listened
    by_link: bool  # a link was pressed, and not a button
    place: ProgramPlace | None = None
    unknown_because: str | None = None  # why there is no place
    printed_behind: dict[str, str] = field(default_factory=dict)  # ssh or docker, by URL
    uid: int = LOGIN  # of the program's account

    @property
    def in_container(self) -> bool:
        return bool(self.place and any(each.name in ENGINES for each in self.place.clients))

    async def resolve_or_ask(self, address: Address, confirm: Confirm) -> Resolved:
        printed = any(each.port == address.port for each in self.pane.status.addresses)
        try:
            return await self.resolve(address, printed=printed or self.by_link)
        except UncertainOrigin as doubt:
            await confirm(doubt)
            return address, ExpectedServer(accounts=(self.uid, ROOT))

    async def resolve(self, address: Address, *, printed: bool = True) -> Resolved:
        listens = is_served(far_end(address), self.seen)
        here = address, ExpectedServer(self.seen, (self.uid, ROOT))
        if listens and not printed:
            return here
        if self.place is None:
            if (status := self.pane.status).kind in ("remote", "container"):
                raise _other_machine_error(status.program or "another program")
        elif self.place.clients:
            return await self._resolve_behind_clients(self.place, address, listens) or here
        elif not (self.place.same_network or listens):
            raise CommandError(
                "That address is in another network namespace, which cannot be reached from here."
            )
        if not listens and (client := self.printed_behind.get(address.url)):
            raise UncertainOrigin(f"That address may have been printed behind {client}.")
        if not listens and self.unknown_because:
            raise UncertainOrigin(f"That address may be on another machine. {self.unknown_because}")
        return here

    async def _resolve_behind_clients(
        self, place: ProgramPlace, address: Address, listens: bool
    ) -> Resolved | None:
        """Go through the ssh or engine in front. None if the pane itself serves the address."""
        refusals = []
        for client in place.clients:
            try:
                return await self._resolve_through(place, client, address)
            except CommandError as refusal:
                refusals.append(refusal)
        # What ssh or an engine itself listens on leads wherever it was told to.
        relays = [c.process for c in place.clients if c.kind == "remote" or c.name in ENGINES]
        if not listens or (place.program in relays and not _runs_beside(self.pane, relays)):
            raise refusals[0]
        return None

    async def _resolve_through(
        self, place: ProgramPlace, client: Client, address: Address
    ) -> Resolved:
        if command := ContainerCommand.of(self.pane, place, client):
            return await self._resolve_in_container(command, address)
        if client.name in ("ssh", "autossh"):
            for local, host, port in _SSH_FORWARD.findall(" ".join(client.process.argv)):
                loopback = host in ("localhost", "127.0.0.1", "[::1]")
                if loopback and int(port) == address.port:
                    moved = relayed_address(address, "localhost", int(local))
                    if is_served(far_end(moved), self.seen):
                        return moved, ExpectedServer(self.seen, ())
        status = self.pane.status
        raise _other_machine_error(status.program if status.kind == client.kind else client.name)

    async def _resolve_in_container(self, command: ContainerCommand, address: Address) -> Resolved:
        """The port that the container publishes, or else the port inside it."""
        if command.line.listing and not command.line.only_one:
            await command.narrow(compose_label(self.pane.emulator, address.port))
        try:
            published = await command.published(address.port)
        except NotPublished:
            inside = await command.containers()
            if len(inside) > 1:
                inside = [each for each in inside if address.port in each.exposed]
            if len(inside) != 1 or address.callback:
                raise
            return address._replace(host="localhost"), ExpectedServer(container=inside[0].target)
        if published:
            address = relayed_address(address, published.address, published.port)
        return address, ExpectedServer((), (ROOT, self.uid))


def _runs_beside(pane: Pane, relays: list[Process]) -> bool:
    """Whether a foreground process is not one of the relays, nor a parent or descendant of one."""
    processes = pane.report.on_view if pane.report else []
    related = {each.pid for each in relays}
    for each in processes:  # parents come first
        if each.parent in related:
            related.add(each.pid)
    parents = {each.parent for each in processes}
    return any(each.pid not in related | parents for each in processes)


def relayed_address(address: Address, bound: str, port: int) -> Address:
    """The same page, at the address and port to which ssh or a container relays it."""
    host = destination_host(bound)
    if address.callback:
        if (host, port) != far_end(address):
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


class OriginTracker:
    """Locates a pane's program at a press, and remembers the links printed by ssh or docker."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._clients: WeakKeyDictionary[Pane, str] = WeakKeyDictionary()
        self._printed_behind: WeakKeyDictionary[Pane, dict[str, str]] = WeakKeyDictionary()
        workspace.pane_events.status_changed.connect(self._track_client)

    def has_client(self, pane: Pane) -> bool:
        return pane in self._clients

    async def of(self, pane: Pane, link: str | None = None) -> AddressOrigin:
        status, client = pane.status, self._clients.get(pane)
        origin = AddressOrigin(pane, status.listeners, link is not None)
        try:
            origin.place = await pane.session.locate()
        except MachineError as error:
            # The shell's own reports name the program, and with smart panes off nothing is asked.
            if pane.sensor and status.source != "shell":
                origin.unknown_because = str(error)
        if client and origin.place and not origin.place.clients:
            self._note_links(pane, client)  # it has ended since the last report
        origin.printed_behind = dict(self._printed_behind.get(pane, {}))
        if link and (client := _client_typed_above(pane, link)):
            origin.printed_behind[link] = client
        if origin.place and origin.place.account:
            uid = await pane.machine.inspector.uid_of(origin.place.account)
            origin.uid = LOGIN if uid is None else uid
        return origin

    def _track_client(self, pane: Pane) -> None:
        before, now = self._clients.get(pane), _client_in(pane)
        if now:
            self._clients[pane] = now
        elif before:
            del self._clients[pane]
            self._note_links(pane, before)

    def _note_links(self, pane: Pane, client: str) -> None:
        earlier = self._printed_behind.get(pane, {})
        urls = [link.url for link in newest_links(pane.emulator)] if not pane.closed else []
        urls += [each.url for each in pane.status.addresses]
        self._printed_behind[pane] = {url: earlier.get(url, client) for url in urls}


def _client_in(pane: Pane) -> str | None:
    """The ssh or container client in the foreground. An agent's tools do not print to the pane."""
    status = pane.status
    if status.kind in ("remote", "container"):
        return status.program
    shown = pane.report.on_view if pane.report and not status.agent else []
    return next((client.name for each in shown if (client := as_client(each, shown))), None)


def _client_typed_above(pane: Pane, url: str) -> str | None:
    """The client in the command above a link. `docker logs` ends before any report sees it."""
    link = next((each for each in newest_links(pane.emulator) if each.url == url), None)
    words = command_above(pane.emulator, link).split() if link else []
    clients = (as_client(Process(0, 0, (word,)), ()) for word in words[:2])  # as after `sudo`
    return next((client.name for client in clients if client), None)
