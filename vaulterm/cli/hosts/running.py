"""`vaulterm sessions` and `containers`: what runs on a host, read over a login of their own."""

import asyncio
import sys
import time
from argparse import Namespace

from vaulterm.base.text import clean_lines
from vaulterm.cli.login import logged_in
from vaulterm.cli.output import print_records
from vaulterm.client.instances import ClientError
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.transport.containers.runtimes import ContainerListing, list_containers
from vaulterm.transport.shells.kept.sessions import KeptSession, list_sessions
from vaulterm.workspace.stores import Stores


def sessions(arguments: Namespace) -> None:
    found = asyncio.run(_kept_sessions(arguments.host))
    records = list(map(KeptSession._asdict if arguments.json else _session_row, found))
    advice = f"{arguments.host} has no kept sessions. `keep_session: true` on a host makes them."
    print_records(records, "id program cwd age attached", as_json=arguments.json, if_empty=advice)


async def _kept_sessions(name: str) -> list[KeptSession]:
    host = await load_hosts().resolve(name)
    if host.container and not host.via:
        raise ClientError(f"{host.label} is on this computer, and only SSH hosts keep sessions.")
    namer = Stores.load(Paths.from_environment(), Secrets()).catalog.namer
    async with logged_in(host) as machine:
        return await list_sessions(machine, namer)


def _session_row(session: KeptSession) -> dict[str, object]:
    return session._asdict() | {
        "program": session.program or "(ended)",
        "age": session.age(time.time()),
        "attached": "yes" if session.attached else "no",
    }


def containers(arguments: Namespace) -> None:
    found, problems = asyncio.run(_running_containers(arguments.host))
    for problem in problems:
        print(clean_lines(problem), file=sys.stderr)
    records = [container._asdict() for container in found]
    advice = f"No container is running on {arguments.host or 'this computer'}."
    print_records(records, "name image runtime status", as_json=arguments.json, if_empty=advice)


async def _running_containers(name: str | None) -> ContainerListing:
    hosts = load_hosts()
    is_local = name is None or (name == "local" and not hosts.is_saved(name))
    async with logged_in(None if is_local else await hosts.resolve(name or "")) as machine:
        return await list_containers(machine)
