"""The hub's process from start to exit. This is where the Hub is made."""

import asyncio
import contextlib
import gc
import importlib
import os
import signal
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vaulterm.base.log import start_log
from vaulterm.cli.hub.hello import Hello, Opener, opener_for
from vaulterm.cli.hub.launch_link import LaunchLink
from vaulterm.cli.hub.preload import preload
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.system.stderr import DivertedStderr
from vaulterm.transport.errors import plain_reason
from vaulterm.workspace.errors import CommandError, explain
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

if TYPE_CHECKING:
    from vaulterm.api.server import ControlServer
    from vaulterm.cli.hub.reception import Reception

ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
SOCKET_CHECK_SECONDS = 2.0
# Imported while the first login waits for its server.
INTERFACE = ("vaulterm.cli.hub.reception", "vaulterm.ui.commands", "vaulterm.api.server")


def run(first: socket.socket, lock: int | None) -> None:
    raise_open_file_limit()
    asyncio.run(_run(LaunchLink(first), lock))


async def _run(first: LaunchLink, lock: int | None) -> None:
    asyncio.get_running_loop().set_exception_handler(lambda _, context: _log_stray(context))
    if (said := await first.receive()) is None:
        return
    waiting, problem = [first], None
    try:
        hello = Hello.read(said)
        async with _stores_for(hello) as (stores, opener):
            if lock is not None and not stores.settings.current.background:
                os.close(lock)
                lock = None
            waiting, problem = await _serve(stores, first, hello, opener, lock)
    except Exception as error:
        problem = explain(error)
    for link in waiting:
        link.send("closed", problem=problem)
    # Now, and not after threads that a dead server or a locked keyring may hold for long. It also
    # closes the sockets, so that a launch which returns has no hub left behind it.
    os._exit(0)


@contextlib.asynccontextmanager
async def _stores_for(hello: Hello) -> AsyncIterator[tuple[Stores, Opener | None]]:
    if hello.opening == "demo":
        from vaulterm.demo.run import demo

        async with demo() as staged:
            yield staged
    else:
        paths = Paths.from_environment()
        start_log(paths.log_file)
        yield Stores.load(paths, Secrets()), None


async def _serve(
    stores: Stores, first: LaunchLink, hello: Hello, opener: Opener | None, lock: int | None
) -> tuple[list[LaunchLink], str | None]:
    """Gives the launches that saw the hub end, and what it could not save."""
    # Before the screen is taken, so that a bad name is an error on the command line.
    host = await hello.resolve_host(stores)
    hub, stderr = Hub(stores, hello.environment, shared=lock is not None), DivertedStderr()
    for ending in ENDINGS:
        asyncio.get_running_loop().add_signal_handler(ending, hub.end)
    opener = opener or opener_for(hello, host)
    if host is not None and first.terminal is not None:
        await _open_ahead(hub, opener, first.terminal)
        opener = _open_nothing
    await _load_interface()

    from vaulterm.api.server import ControlServer
    from vaulterm.cli.hub.reception import Reception
    from vaulterm.ui.commands import ALL_SECTIONS
    from vaulterm.workspace.commands.registry import Registry

    # The demo's socket is in the usual place too, so that `vaulterm panes` finds it.
    runtime_dir, registry = Paths.from_environment().runtime_dir, Registry(hub, ALL_SECTIONS)
    server, reception = ControlServer(registry, runtime_dir), Reception(registry, runtime_dir, lock)
    with hub.windows.acting_for(hub.windows.unattended):
        if problem := await _listen(server, reception, runtime_dir):
            if hello.opening == "start":
                raise problem
            hub.workspace.report(problem)
        hub.workspace.background.start(_stay_reachable(server, reception, runtime_dir))
        hub.workspace.background.start(preload(hub.workspace))
        reception.serve(first, (hello, opener))
    await hub.ending.wait()
    waiting = await reception.close()
    unsaved = await hub.close()
    await server.close()
    stderr.close()
    return waiting, unsaved


async def _open_ahead(hub: Hub, opener: Opener, terminal: int) -> None:
    """So that the login's round trips pass while the interface loads."""
    columns, rows = os.get_terminal_size(terminal)
    window = hub.windows.unattended
    if columns and rows:
        window.area = Rect(0, 1, columns, max(2, rows - 2))  # a guess, which attaching corrects
    with hub.windows.acting_for(window):
        await opener(hub, window)


async def _open_nothing(hub: Hub, window: Window) -> None:
    """The first window's tab is open already."""


async def _load_interface() -> None:
    for name in INTERFACE:
        await asyncio.to_thread(importlib.import_module, name)
    gc.freeze()
    gc.enable()


async def _listen(
    server: "ControlServer", reception: "Reception", runtime_dir: Path
) -> CommandError | None:
    try:
        await server.start()
        await reception.listen()
    except OSError as error:
        cause = f"{runtime_dir}: {plain_reason(error)}"
        return CommandError(f"Scripts and other windows cannot reach Vaulterm. {cause}.")
    return None


async def _stay_reachable(
    server: "ControlServer", reception: "Reception", runtime_dir: Path
) -> None:
    """The system removes the runtime folder at logout, and a hub outlives that."""
    while True:
        await asyncio.sleep(SOCKET_CHECK_SECONDS)
        await _listen(server, reception, runtime_dir)


def _log_stray(context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        explain(error)
