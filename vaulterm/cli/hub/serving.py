"""The hub's life once its files are read. This is where the Hub is made."""

import asyncio
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING

from vaulterm.cli.hub.early_login import EarlyLogin
from vaulterm.cli.hub.hello import Hello
from vaulterm.cli.hub.launch_link import LaunchLink
from vaulterm.cli.hub.loading import end_loading, load
from vaulterm.cli.hub.openers import Opener, opener_for
from vaulterm.cli.hub.preload import preload
from vaulterm.config.paths import Paths
from vaulterm.system.stderr import DivertedStderr
from vaulterm.transport.errors import plain_reason
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

if TYPE_CHECKING:
    from vaulterm.api.server import ControlServer
    from vaulterm.cli.hub.reception import Reception

ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
SOCKET_CHECK_SECONDS = 2.0
# Imported while the first shell starts.
INTERFACE = ("vaulterm.cli.hub.reception", "vaulterm.ui.commands", "vaulterm.api.server")


async def serve(
    stores: Stores,
    first: LaunchLink,
    hello: Hello,
    lock: int | None,
    *,
    early: EarlyLogin | None = None,
    opener: Opener | None = None,
) -> tuple[list[LaunchLink], str | None]:
    """Gives the launches that saw the hub end, and what it could not save."""
    if lock is not None and not stores.settings.current.background:
        os.close(lock)
        lock = None
    host, links = (early.host, early.links) if early else (None, None)
    hub = Hub(stores, hello.environment, shared=lock is not None, links=links)
    if early:
        early.hand_to(hub)
    stderr = DivertedStderr()
    for ending in ENDINGS:
        asyncio.get_running_loop().add_signal_handler(ending, hub.end)
    opener = opener or opener_for(hello, host)
    if host is not None and first.terminal is not None:
        await _open_ahead(hub, opener, first.terminal)
        opener = _open_nothing
    await load(*INTERFACE)
    end_loading()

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
    """So that the shell's round trips pass while the interface loads."""
    columns, rows = os.get_terminal_size(terminal)
    window = hub.windows.unattended
    if columns and rows:
        window.area = Rect(0, 1, columns, max(2, rows - 2))  # a guess, which attaching corrects
    with hub.windows.acting_for(window):
        await opener(hub, window)


async def _open_nothing(hub: Hub, window: Window) -> None:
    """The first window's tab is open already."""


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
