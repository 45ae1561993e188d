"""Makes the Hub and its servers, runs them, and closes them."""

import asyncio
import os
import signal

from vaulterm.config.paths import Paths
from vaulterm.hub.hub import Hub, open_tabs
from vaulterm.hub.launch import EarlyLogin, LaunchConnection, LaunchRequest
from vaulterm.hub.loading import end_loading, import_in_thread
from vaulterm.hub.upgrade_guard import guard_against_upgrade
from vaulterm.system.stderr import DivertedStderr
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.stores import Stores

EXIT_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
# Imported while the first shell starts.
INTERFACE_MODULES = ("vaulterm.hub.socket_keeper", "vaulterm.ui.commands")


async def serve(
    stores: Stores,
    first: LaunchConnection,
    request: LaunchRequest,
    lock: int | None,
    early: EarlyLogin | None = None,
) -> tuple[list[LaunchConnection], str | None]:
    """Run until the hub ends. Returns the launches still waiting, and what was not saved."""
    if lock is not None and not stores.settings.current.background:
        os.close(lock)
        lock = None
    links = early.links if early else None
    hub = Hub(stores, request.environment, shared=lock is not None, links=links)
    if early:
        early.hand_to(hub)
        request = request._replace(host=early.host)
    stderr = DivertedStderr()
    for number in EXIT_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, hub.end)
    if early and first.terminal is not None:
        # The tab opens before the window, so that its shell starts while the interface loads.
        columns, rows = os.get_terminal_size(first.terminal)
        if columns and rows:  # a guess at the pane's area, which attaching corrects
            hub.windows.unattended.area = Rect(0, 1, columns, max(2, rows - 2))
        await open_tabs(hub, hub.windows.unattended, request)
        request = request._replace(tab_is_open=True)
    await import_in_thread(*INTERFACE_MODULES)
    end_loading()

    from vaulterm.api.server import ControlServer
    from vaulterm.hub.attach_server import AttachServer
    from vaulterm.hub.commands import all_sections
    from vaulterm.hub.socket_keeper import SocketKeeper
    from vaulterm.workspace.commands.registry import Registry

    # The demo's socket is in the usual place too, so that `vaulterm panes` finds it.
    runtime_dir = Paths.from_environment().runtime_dir
    registry = Registry(hub, all_sections())
    server = ControlServer(registry, runtime_dir)
    attach_server = AttachServer(registry, runtime_dir, lock)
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
        attach_server.serve(first, request)
    await hub.ending.wait()
    maintaining.cancel()
    waiting = await attach_server.close()
    unsaved = await hub.close()
    await server.close()
    stderr.close()
    return waiting, unsaved
