"""The containers and published ports of a docker or podman command that was typed in a pane."""

import asyncio
import contextlib
import re
from typing import NamedTuple

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import CONTAINER_NAME, container_target
from vaulterm.config.models import ContainerRuntime
from vaulterm.smart.programs.container_lines import (
    ENGINES,
    LOCAL_ENGINE,
    ContainerLine,
    PublishedPort,
    read_container_line,
    read_port_rows,
)
from vaulterm.smart.programs.families import ClientProcess
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

MAX_CONTAINERS = 24  # of one compose project
_RUNTIMES: dict[str, ContainerRuntime] = {"docker": "docker", "podman": "podman"}
_CONTAINER_ID = regex(r"\w[\w.-]{0,127}")


class NotPublished(CommandError):
    """A port is open only inside its container."""


class ForegroundContainer(NamedTuple):
    """A container behind a command that the user typed."""

    name: str
    target: str  # its name as a host
    exposed: frozenset[int]


async def foreground_containers(pane: Pane) -> list[ForegroundContainer]:
    """The containers of a foreground docker or podman command, from a fresh scan."""
    with contextlib.suppress(MachineError):
        place = await pane.session.locate()
        for client in place.clients:
            if command := ContainerCommand.of(pane, place, client):
                return await command.containers()
    return []


class ContainerCommand(Struct):
    """A foreground docker or podman command, and what its engine says of its containers."""

    pane: Pane
    place: ProgramPlace
    client: ClientProcess
    line: ContainerLine

    @classmethod
    def of(
        cls, pane: Pane, place: ProgramPlace, client: ClientProcess
    ) -> "ContainerCommand | None":
        line = client.name in ENGINES and read_container_line(client.name, client.process.argv)
        return cls(pane, place, client, line) if line else None

    async def published_port(self, port: int) -> PublishedPort | None:
        """Where the port is published, or None on the host's own network. Raises CommandError."""
        line = self.line
        await self._require_engine_here()
        if line.host_network:
            return None
        if found := next((each for each in line.published if each.inner == port), None):
            return found
        names = await self._container_names(line)
        answers = await asyncio.gather(
            *(self._ask_engine(*line.engine, "port", name) for name in names)
        )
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
            if set(await self._ask_engine(*line.engine, *question)) == {"host"}:
                return None
        raise NotPublished(
            f"Port {port} is inside a container that does not publish it. Start the container "
            f"with -p {port}:{port}, or open it from the Containers page."
        )

    async def select_service(self, label: str) -> None:
        """Of a compose project's containers, keep the one whose lines have that label."""
        names = [each.name for each in await self.containers()] if label else []
        found = [name for name in names if re.fullmatch(rf"(?:.*[-_])?{re.escape(label)}", name)]
        if found:  # `api-1` ends `shop-web-api-1` too
            self.line = self.line._replace(container=min(found, key=len), listing=())

    async def containers(self) -> list[ForegroundContainer]:
        """The command's running containers, if Vaulterm can open them. None is entered."""
        from vaulterm.transport.containers.runtimes import find_container

        line, host = self.line, self.pane.host
        runtime = _RUNTIMES.get(self.client.name.partition("-")[0])
        if not runtime or (host and host.container):
            return []
        with contextlib.suppress(CommandError, MachineError):
            names = await self._container_names(line.started or line)
            ids = (
                await self._ask_engine(*line.engine, "inspect", "-f", "{{.Id}}", *names)
                if names
                else []
            )
            # By id, since the pane's variables and options may choose another engine than ours.
            found = []
            for container_id in filter(CONTAINER_NAME.fullmatch, ids[:MAX_CONTAINERS]):
                info = await find_container(self.pane.machine, container_id, runtime, log_in=False)
                target = container_target(info.name, runtime, host.name if host else None)
                if info.running:
                    found.append(ForegroundContainer(info.name, target, info.exposed))
            return found
        return []

    async def _require_engine_here(self) -> None:
        line, name = self.line, self.client.name
        endpoint = line.endpoint or (line.context if self.place.account else "")
        if not (endpoint or self.place.account):
            docker = line.engine[0] if name.startswith("docker") else ""
            endpoint = "".join(
                await self._ask_engine(docker, line.context, function="engine_endpoint")
            )
        if not LOCAL_ENGINE.fullmatch(endpoint):
            raise CommandError(
                f"That container runs on another machine ({clean(endpoint, 60)}). "
                "Open that machine in a tab of its own to forward its ports."
            )

    async def _container_names(self, line: ContainerLine) -> list[str]:
        if line.container or not line.listing:
            return [name for name in [line.container or ""] if _CONTAINER_ID.fullmatch(name)]
        rows = await self._ask_engine(*line.listing)
        if not rows and (image := line.listing[-1].partition("ancestor=")[2]):
            # podman's filter knows an image only by its full name, or its id.
            known = await self._ask_engine(*line.engine, "image", "inspect", "-f", "{{.Id}}", image)
            rows = await self._ask_engine(*line.listing[:-1], f"ancestor={''.join(known)}")
        names = list(filter(_CONTAINER_ID.fullmatch, rows))
        if len(names) > (1 if line.needs_single_match else MAX_CONTAINERS):
            raise CommandError(
                f"{len(names)} containers could have printed that address. "
                "Choose its published port on the Tunnels page."
            )
        return names

    async def _ask_engine(self, *arguments: str, function: str = "engine_says") -> list[str]:
        place, client = self.place, self.client
        rows = None
        # Under sudo the engine may differ from the login's, with containers of the same names.
        if not place.account:
            pid, folder = client.process.pid, place.cwd or "/"
            rows = await self.pane.machine.inspector.ask_engine(function, pid, folder, arguments)
        if rows is None:
            reason = "runs under another account" if place.account else "did not answer"
            raise CommandError(
                f"That address is inside a container, and {client.name} {reason}, so its "
                "published port is unknown. Choose it on the Tunnels page."
            )
        return rows
