"""The hub's process from start to exit. It imports late, so that a login can begin early."""

import asyncio
import os
import socket
from typing import Any

from vaulterm.base.log import start_log
from vaulterm.cli.hub.early_login import EarlyLogin
from vaulterm.cli.hub.hello import Hello
from vaulterm.cli.hub.launch_link import LaunchLink
from vaulterm.cli.hub.loading import load
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.workspace.errors import explain


def run(first: socket.socket, lock: int | None) -> None:
    raise_open_file_limit()
    asyncio.run(_run(LaunchLink(first), lock))


async def _run(first: LaunchLink, lock: int | None) -> None:
    asyncio.get_running_loop().set_exception_handler(lambda _, context: _log_stray(context))
    if (said := await first.receive()) is None:
        return
    waiting = [first]
    try:
        hello = Hello.read(said)
        serve = _serve_demo if hello.opening == "demo" else _serve
        waiting, problem = await serve(first, hello, lock)
    except ImportError as error:
        problem = f"The installation is incomplete ({error}). Install Vaulterm again."
    except Exception as error:
        problem = explain(error)
    for link in waiting:
        link.send("closed", problem=problem)
    # Now, and not after threads that a dead server or a locked keyring may hold for long. It also
    # closes the sockets, so that a launch which returns has no hub left behind it.
    os._exit(0)


async def _serve(
    first: LaunchLink, hello: Hello, lock: int | None
) -> tuple[list[LaunchLink], str | None]:
    paths, secrets = Paths.from_environment(), Secrets()
    start_log(paths.log_file)
    hosts = HostStore(paths)
    hosts.load()
    # Before the screen is taken, so that a bad name is an error on the command line.
    early = await EarlyLogin.begin(hello, hosts, secrets)
    await load("vaulterm.cli.hub.serving")

    from vaulterm.cli.hub.serving import serve
    from vaulterm.workspace.stores import Stores

    stores = await asyncio.to_thread(Stores.load, paths, secrets, hosts)
    return await serve(stores, first, hello, lock, early=early)


async def _serve_demo(
    first: LaunchLink, hello: Hello, lock: int | None
) -> tuple[list[LaunchLink], str | None]:
    from vaulterm.cli.hub.serving import serve
    from vaulterm.demo.run import demo

    async with demo() as (stores, opener):
        return await serve(stores, first, hello, lock, opener=opener)


def _log_stray(context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        explain(error)
