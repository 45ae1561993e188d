"""The hub's process from start to exit. It imports late, so that a login can begin early."""

import asyncio
import os
import socket
from typing import Any

from vaulterm.base.log import start_log
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.hub.launch import EarlyLogin, LaunchConnection, LaunchRequest
from vaulterm.hub.loading import import_in_thread
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.workspace.errors import explain_error


def run(first: socket.socket, lock: int | None) -> None:
    raise_open_file_limit()
    asyncio.run(_run(LaunchConnection(first), lock))


async def _run(first: LaunchConnection, lock: int | None) -> None:
    asyncio.get_running_loop().set_exception_handler(lambda _, context: _log_unhandled(context))
    if (received := await first.receive()) is None:
        return
    waiting = [first]
    try:
        request = LaunchRequest.read(received)
        serve = _serve_demo if request.opening == "demo" else _serve
        waiting, problem = await serve(first, request, lock)
    except ImportError as error:
        problem = f"The installation is incomplete ({error}). Install Vaulterm again."
    except Exception as error:
        problem = explain_error(error)
    for launch in waiting:
        launch.send("closed", problem=problem)
    # Now, and not after threads that a dead server or a locked keyring may hold for long. It also
    # closes the sockets, so that a launch which returns has no hub left behind it.
    os._exit(0)


async def _serve(
    first: LaunchConnection, request: LaunchRequest, lock: int | None
) -> tuple[list[LaunchConnection], str | None]:
    paths, secrets = Paths.from_environment(), Secrets()
    start_log(paths.log_file)
    hosts = HostStore(paths)
    hosts.load()
    # Before the screen is taken, so that a bad name is an error on the command line.
    early = await EarlyLogin.begin(request, hosts, secrets)
    await import_in_thread("vaulterm.hub.serving")

    from vaulterm.hub.serving import serve
    from vaulterm.workspace.stores import Stores

    stores = await asyncio.to_thread(Stores.load, paths, secrets, hosts)
    return await serve(stores, first, request, lock, early=early)


async def _serve_demo(
    first: LaunchConnection, request: LaunchRequest, lock: int | None
) -> tuple[list[LaunchConnection], str | None]:
    from vaulterm.demo.setup import demo
    from vaulterm.hub.serving import serve

    async with demo() as (stores, opener):
        return await serve(stores, first, request, lock, opener=opener)


def _log_unhandled(context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        explain_error(error)
