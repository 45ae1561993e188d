"""Listing a host's kept sessions, with a login of its own."""

import asyncio
import time
from argparse import Namespace

from vaulterm.cli.output import say_records
from vaulterm.cli.prompts import terminal_links
from vaulterm.cli.saved_hosts import load_hosts
from vaulterm.client.instances import ClientError
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.transport.session import SessionError
from vaulterm.transport.shells.kept.listing import KeptSession, list_sessions
from vaulterm.workspace.stores import Stores


def sessions(arguments: Namespace) -> None:
    found = asyncio.run(_list(arguments.host))
    records = [each._asdict() if arguments.json else _for_people(each) for each in found]
    advice = f"{arguments.host} has no kept sessions. `keep_session: true` on a host makes them."
    say_records(records, "id program cwd age attached", as_json=arguments.json, if_empty=advice)


async def _list(name: str) -> list[KeptSession]:
    host = await load_hosts().resolve(name)
    namer = Stores.load(Paths.from_environment(), Secrets()).catalog.namer
    async with terminal_links() as links:
        try:
            return await list_sessions(links.link(host), namer)
        except SessionError as error:
            raise ClientError(str(error)) from None


def _for_people(session: KeptSession) -> dict[str, object]:
    return session._asdict() | {
        "program": session.program or "(ended)",
        "age": session.age(time.time()),
        "attached": "yes" if session.attached else "no",
    }
