"""Makes the Hub and its servers, runs them, and closes them."""

import asyncio
import os
import signal

from vaulterm.config.paths import Paths
from vaulterm.hub.hub import Hub, TabOpener, tab_opener
from vaulterm.hub.launch import EarlyLogin, LaunchConnection, LaunchRequest
from vaulterm.hub.loading import end_loading, import_in_thread
from vaulterm.hub.upgrade_guard import guard_against_upgrade
from vaulterm.system.stderr import DivertedStderr
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

EXIT_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
# Imported while the first shell starts.
INTERFACE_MODULES = ("vaulterm.hub.socket_keeper", "vaulterm.ui.commands")


async def serve(
    stores: Stores,
    first: LaunchConnection,
    request: LaunchRequest,
    lock: int | None,
    *,
    early: EarlyLogin | None = None,
    opener: TabOpener | None = None,
) -> tuple[list[LaunchConnection], str | None]:
    """Run until the hub ends. Returns the launches still waiting, and what was not saved."""
    if lock is not None and not stores.settings.current.background:
        os.close(lock)
        lock = None
    host, links = (early.host, early.links) if early else (None, None)
    hub = Hub(stores, request.environment, shared=lock is not None, links=links)
    if early:
        early.hand_to(hub)
    stderr = DivertedStderr()
    for number in EXIT_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, hub.end)
    opener = opener or tab_opener(request, host)
    if host is not None and first.terminal is not None:
        await _open_first_tab(hub, opener, first.terminal)
        opener = _open_nothing
    await import_in_thread(*INTERFACE_MODULES)
    end_loading()

    from vaulterm.api.server import ControlServer
    from vaulterm.hub.attach_server import AttachServer
    from vaulterm.hub.commands import all_sections
    from vaulterm.hub.socket_keeper import SocketKeeper
    from vaulterm.workspace.commands.registry import Registry

    # The demo's socket is in the usual place too, so that `vaulterm panes` finds it.
    runtime_dir, registry = Paths.from_environment().runtime_dir, Registry(hub, all_sections())
    server, attach_server = (
        ControlServer(registry, runtime_dir),
        AttachServer(registry, runtime_dir, lock),
    )
    state_dir = None if request.opening == "demo" else stores.paths.state_dir
    keeper = SocketKeeper(server, attach_server, state_dir)
    with hub.windows.acting_for(hub.windows.unattended):
        if problem := await keeper.listen():
            if request.opening == "start":
                raise problem
            hub.workspace.report(problem)
        maintaining = hub.workspace.background.start(keeper.maintain())
        hub.workspace.background.start(
            guard_against_upgrade(hub.workspace, window_due=request.opening != "start")
        )
        attach_server.serve(first, (request, opener))
    await hub.ending.wait()
    maintaining.cancel()
    waiting = await attach_server.close()
    unsaved = await hub.close()
    await server.close()
    stderr.close()
    return waiting, unsaved


async def _open_first_tab(hub: Hub, opener: TabOpener, terminal: int) -> None:
    """Open it before the window, so that its shell starts while the interface loads."""
    columns, rows = os.get_terminal_size(terminal)
    window = hub.windows.unattended
    if columns and rows:
        window.area = Rect(0, 1, columns, max(2, rows - 2))  # a guess, which attaching corrects
    with hub.windows.acting_for(window):
        await opener(hub, window)


async def _open_nothing(hub: Hub, window: Window) -> None:
    """The first window's tab is open already."""
