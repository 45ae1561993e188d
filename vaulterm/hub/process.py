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
    asyncio.get_running_loop().set_exception_handler(_log_unhandled)
    if (received := await first.receive()) is None:
        return
    waiting = [first]
    try:
        request = LaunchRequest.read(received)
        waiting, problem = await _load_and_serve(first, request, lock)
    except ImportError as error:
        problem = f"The installation is incomplete ({error}). Install Vaulterm again."
    except Exception as error:
        problem = explain_error(error)
    for launch in waiting:
        launch.send("closed", problem=problem)
    # Exit without joining threads, which a dead server or a locked keyring may hold for long.
    # The exit closes the sockets, so a launch that returns has no hub left behind it.
    os._exit(0)


async def _load_and_serve(
    first: LaunchConnection, request: LaunchRequest, lock: int | None
) -> tuple[list[LaunchConnection], str | None]:
    if request.opening == "demo":
        from vaulterm.demo.setup import demo_setup
        from vaulterm.hub.serving import serve

        async with demo_setup() as demo:
            start_log(demo.paths.log_file)
            return await serve(demo.load_stores(), first, request, lock)
    paths = Paths.from_environment()
    secrets = Secrets()
    start_log(paths.log_file)
    hosts = HostStore(paths)
    # Resolve the host before the screen is taken, so that a bad name is a plain error.
    early = await EarlyLogin.begin(request, hosts, secrets)
    await import_in_thread("vaulterm.hub.serving")

    from vaulterm.hub.serving import serve
    from vaulterm.workspace.stores import Stores

    stores = await asyncio.to_thread(Stores.load, paths, secrets, hosts)
    return await serve(stores, first, request, lock, early)


def _log_unhandled(_loop: object, context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        explain_error(error)
