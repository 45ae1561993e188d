"""Which port of a pane's machine a printed address means, if it means one at all."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import CONTAINER_NAME, container_target
from vaulterm.config.models import Host, Runtime
from vaulterm.features.ports.destinations import destination_host, far_end, is_served
from vaulterm.features.ports.links import command_above, compose_label, newest_links
from vaulterm.features.ports.ownership import LOGIN, ROOT, ExpectedServer
from vaulterm.smart.events import Listener, Process
from vaulterm.smart.programs.container_lines import (
    ENGINES,
    LOCAL_ENGINE,
    ContainerLine,
    Published,
    read_container_line,
    read_port_rows,
)
from vaulterm.smart.programs.families import Client, as_client
from vaulterm.smart.status import Address
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.probe.locating import Place
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

# Asks the user whether to go on in spite of a problem, and raises it if not.
Confirm: TypeAlias = Callable[[CommandError], Awaitable[None]]

MAX_CONTAINERS = 24  # of one compose project
_RUNTIMES: dict[str, Runtime] = {"docker": "docker", "podman": "podman"}
_CONTAINER_ID = re.compile(r"\w[\w.-]{0,127}")
_SSH_FORWARD = re.compile(
    r"(?:^| )-[46AaCfGgKkMNnqsTtVvXxYy]*L ?(?:\S+?:)?([0-9]{1,5}):(\[\S+?\]|[^\s:]+):([0-9]{1,5})\b"
)


class UncertainOrigin(CommandError):
    """An address may be on another machine. The user can say that it is not."""


class _NotPublished(CommandError):
    pass


class TypedContainer(NamedTuple):
    """A container behind a command that the user typed."""

    name: str
    target: str  # its name as a host
    exposed: frozenset[int]


async def containers_in_front(pane: Pane) -> list[TypedContainer]:
    """Those of a docker or podman command in front, from a fresh look."""
    with contextlib.suppress(MachineError):
        place = await pane.session.locate()
        for client in place.clients:
            if client.name in ENGINES and (
                line := read_container_line(client.name, client.process.argv)
            ):
                command = _ContainerCommand(pane.machine, place, client, line)
                return await command.containers(pane.host)
    return []


class Origin(Struct):
    """Where a pane's program ran when the user pressed."""

    pane: Pane
    seen: tuple[Listener, ...]  # where the pane listened
    by_link: bool  # a link was pressed, and not a button
    place: Place | None = None
    unknown_because: str | None = None
    printed_behind: dict[str, str] = field(default_factory=dict)  # the client's name, by URL
    uid: int = LOGIN

    @property
    def in_container(self) -> bool:
        return bool(self.place and any(each.name in ENGINES for each in self.place.clients))

    async def resolve_or_ask(
        self, address: Address, confirm: Confirm
    ) -> tuple[Address, ExpectedServer]:
        printed = any(each.port == address.port for each in self.pane.status.addresses)
        try:
            return await self.resolve(address, printed=printed or self.by_link)
        except UncertainOrigin as doubt:
            await confirm(doubt)
            return address, ExpectedServer(accounts=(self.uid, ROOT))

    async def resolve(
        self, address: Address, *, printed: bool = True
    ) -> tuple[Address, ExpectedServer]:
        """The address on the pane's own machine, and whose server may answer there."""
        listens = is_served(far_end(address), self.seen)
        here = address, ExpectedServer(self.seen, (self.uid, ROOT))
        if listens and not printed:
            return here
        if self.place is None:
            if (status := self.pane.status).kind in ("remote", "container"):
                raise _elsewhere(status.program or "another program")
        elif self.place.clients:
            return await self._behind(self.place, address, listens) or here
        elif not (self.place.same_network or listens):
            raise CommandError(
                "That address is in another network namespace, which cannot be reached from here."
            )
        if not listens and (client := self.printed_behind.get(address.url)):
            raise UncertainOrigin(f"That address may have been printed behind {client}.")
        if not listens and self.unknown_because:
            raise UncertainOrigin(f"That address may be on another machine. {self.unknown_because}")
        return here

    async def _behind(
        self, place: Place, address: Address, listens: bool
    ) -> tuple[Address, ExpectedServer] | None:
        """Resolve it through a client in front. None if the pane serves it beside that client."""
        refusals = []
        for client in place.clients:
            try:
                return await self._through(place, client, address)
            except CommandError as refusal:
                refusals.append(refusal)
        # What ssh or an engine itself listens on leads wherever it was told to.
        relays = [c.process for c in place.clients if c.kind == "remote" or c.name in ENGINES]
        if not listens or (place.program in relays and not _runs_beside(self.pane, relays)):
            raise refusals[0]
        return None

    async def _through(
        self, place: Place, client: Client, address: Address
    ) -> tuple[Address, ExpectedServer]:
        argv = client.process.argv
        if client.name in ENGINES and (line := read_container_line(client.name, argv)):
            command = _ContainerCommand(self.pane.machine, place, client, line)
            if line.listing and not line.only_one:
                await command.narrow(
                    self.pane.host, compose_label(self.pane.emulator, address.port)
                )
            try:
                published = await command.published(address.port)
            except _NotPublished:
                inside = await command.containers(self.pane.host)
                if len(inside) > 1:
                    inside = [each for each in inside if address.port in each.exposed]
                if len(inside) != 1 or address.callback:
                    raise
                expected = ExpectedServer(container=inside[0].target)
                return address._replace(host="localhost"), expected
            if published:
                address = passed_on(address, published.address, published.port)
            return address, ExpectedServer((), (ROOT, self.uid))
        if client.name in ("ssh", "autossh"):
            for local, host, port in _SSH_FORWARD.findall(" ".join(argv)):
                loopback = host in ("localhost", "127.0.0.1", "[::1]")
                if loopback and int(port) == address.port:
                    moved = passed_on(address, "localhost", int(local))
                    if is_served(far_end(moved), self.seen):
                        return moved, ExpectedServer(self.seen, ())
        status = self.pane.status
        raise _elsewhere(status.program if status.kind == client.kind else client.name)


def _runs_beside(pane: Pane, relays: list[Process]) -> bool:
    """Whether something in front is neither one of these, nor above or below one."""
    processes = _in_front(pane)
    related = {each.pid for each in relays}
    for each in processes:  # parents come first
        if each.parent in related:
            related.add(each.pid)
    parents = {each.parent for each in processes}
    return any(each.pid not in related | parents for each in processes)


def passed_on(address: Address, bound: str, port: int) -> Address:
    """The same page, at the address and port to which a client passes it on."""
    host = destination_host(bound)
    if address.callback:
        if (host, port) != far_end(address):
            raise CommandError(f"The sign-in needs its port passed on as {address.port} itself.")
        return address
    if bound in ("127.0.0.1", "::1"):
        host = bound  # another program may have this port on the other family
    elif host == "localhost" and (
        address.host == "127.0.0.1" or address.host.endswith(".localhost")
    ):
        host = address.host
    return address._replace(host=host, port=port)


def _elsewhere(program: str | None) -> CommandError:
    return CommandError(
        f"That address is on the machine behind {program}. "
        "Open that machine in a tab of its own to forward its ports."
    )


class Origins:
    """Looks at a pane when it is pressed, and remembers what its clients left on the screen."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._clients: WeakKeyDictionary[Pane, str] = WeakKeyDictionary()
        self._printed_behind: WeakKeyDictionary[Pane, dict[str, str]] = WeakKeyDictionary()
        workspace.pane_events.status_changed.connect(self._track_client)

    def has_client(self, pane: Pane) -> bool:
        return pane in self._clients

    async def of(self, pane: Pane, link: str | None = None) -> Origin:
        status, client = pane.status, self._clients.get(pane)
        origin = Origin(pane, status.listeners, link is not None)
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


def _in_front(pane: Pane) -> list[Process]:
    if (report := pane.report) is None:
        return []
    return [
        *report.foreground,
        *(p for each in report.tmux if each.active for p in each.foreground),
    ]


def _client_in(pane: Pane) -> str | None:
    """The ssh or container client in front. An agent's tools do not print to the pane."""
    status = pane.status
    if status.kind in ("remote", "container"):
        return status.program
    shown = [] if status.agent else _in_front(pane)
    return next((client.name for each in shown if (client := as_client(each, shown))), None)


def _client_typed_above(pane: Pane, url: str) -> str | None:
    """The client in the command above a link. `docker logs` ends before any report sees it."""
    link = next((each for each in newest_links(pane.emulator) if each.url == url), None)
    words = command_above(pane.emulator, link).split() if link else []
    clients = (as_client(Process(0, 0, (word,)), ()) for word in words[:2])  # as after `sudo`
    return next((client.name for client in clients if client), None)


class _ContainerCommand(Struct):
    """A docker or podman command in front, and what its engine says of its containers."""

    machine: Machine
    place: Place
    client: Client
    line: ContainerLine

    async def published(self, port: int) -> Published | None:
        """Where the port is published, or None on the host's own network. Raises CommandError."""
        line = self.line
        await self._require_engine_here()
        if line.host_network:
            return None
        if found := next((each for each in line.published if each.inner == port), None):
            return found
        names = await self._names(line)
        answers = await asyncio.gather(*(self._ask(*line.engine, "port", name) for name in names))
        tables = [list(line.published), *map(read_port_rows, answers)]
        # A program that is told its public address prints the port that is published.
        for side in ("inner", "port"):
            rows = ([each for each in table if getattr(each, side) == port] for table in tables)
            matches = {each[0].port: each[0] for each in rows if each}
            if len(matches) > 1:
                ports = " and ".join(map(str, sorted(matches)))
                raise CommandError(
                    f"Several containers have a port {port}, published on {ports}. "
                    "Choose one on the Tunnels page."
                )
            if matches:
                return matches.popitem()[1]
        if names:
            question = ("inspect", "-f", "{{.HostConfig.NetworkMode}}", *names)
            if set(await self._ask(*line.engine, *question)) == {"host"}:
                return None
        raise _NotPublished(
            f"Port {port} is inside a container that does not publish it. Start the container "
            f"with -p {port}:{port}, or open it from the Containers page."
        )

    async def narrow(self, host: Host | None, label: str) -> None:
        """Of a compose project's containers, keep the one whose lines have that label."""
        names = [each.name for each in await self.containers(host)] if label else []
        ours = [name for name in names if re.fullmatch(rf"(?:.*[-_])?{re.escape(label)}", name)]
        if ours:  # `api-1` ends `shop-web-api-1` too
            self.line = self.line._replace(container=min(ours, key=len), listing=())

    async def containers(self, host: Host | None) -> list[TypedContainer]:
        """Those that it shows, if Vaulterm can open them too. It enters none."""
        from vaulterm.transport.containers.runtimes import describe

        line, found = self.line, []
        runtime = _RUNTIMES.get(self.client.name.partition("-")[0])
        if not runtime or (host and host.container):
            return []
        with contextlib.suppress(CommandError, MachineError):
            names = await self._names(line.own or line)
            ids = await self._ask(*line.engine, "inspect", "-f", "{{.Id}}", *names) if names else []
            # By id, since the pane's variables and options may choose another engine than ours.
            for each in filter(CONTAINER_NAME.fullmatch, ids[:MAX_CONTAINERS]):
                seen = await describe(self.machine, each, runtime, log_in=False)
                target = container_target(seen.name, runtime, host.name if host else None)
                found += [TypedContainer(seen.name, target, seen.exposed)] if seen.running else []
            return found
        return []

    async def _require_engine_here(self) -> None:
        line, name = self.line, self.client.name
        endpoint = line.endpoint or (line.context if self.place.account else "")
        if not (endpoint or self.place.account):
            docker = line.engine[0] if name.startswith("docker") else ""
            endpoint = "".join(await self._ask(docker, line.context, function="engine_endpoint"))
        if not LOCAL_ENGINE.fullmatch(endpoint):
            raise CommandError(
                f"That container runs on another machine ({clean(endpoint, 60)}). "
                "Open that machine in a tab of its own to forward its ports."
            )

    async def _names(self, line: ContainerLine) -> list[str]:
        if line.container or not line.listing:
            return [name for name in [line.container or ""] if _CONTAINER_ID.fullmatch(name)]
        rows = await self._ask(*line.listing)
        if not rows and (image := line.listing[-1].partition("ancestor=")[2]):
            # podman's filter knows an image only by its full name, or its id.
            known = await self._ask(*line.engine, "image", "inspect", "-f", "{{.Id}}", image)
            rows = await self._ask(*line.listing[:-1], f"ancestor={''.join(known)}")
        names = list(filter(_CONTAINER_ID.fullmatch, rows))
        if len(names) > (1 if line.only_one else MAX_CONTAINERS):
            raise CommandError(
                f"{len(names)} containers could have printed that address. "
                "Choose its published port on the Tunnels page."
            )
        return names

    async def _ask(self, *arguments: str, function: str = "engine_says") -> list[str]:
        place, client, rows = self.place, self.client, None
        # Under sudo it may be another engine than the login's, with containers of the same names.
        if not place.account:
            pid, folder = client.process.pid, place.cwd or "/"
            rows = await self.machine.inspector.ask_engine(function, pid, folder, arguments)
        if rows is None:
            reason = "runs under another account" if place.account else "did not answer"
            raise CommandError(
                f"That address is inside a container, and {client.name} {reason}, so its "
                "published port is unknown. Choose it on the Tunnels page."
            )
        return rows
