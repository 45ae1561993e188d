"""Serves each launch (a run of `vaulterm`): shows its window, opens its tab, or only starts."""

import asyncio
import os
import socket
from pathlib import Path

from vaulterm import __version__
from vaulterm.base.attach_protocol import LOCK_NAME, RUNNING_BUILD, SOCKET_NAME
from vaulterm.base.tasks import TaskOwner
from vaulterm.hub.hub import Hub, open_tabs
from vaulterm.hub.launch import LaunchConnection, LaunchRequest
from vaulterm.system.ipc import (
    is_own_user,
    listen_for_instance,
    make_private_folder,
    remove_instance_socket,
)
from vaulterm.system.locks import take_lock
from vaulterm.ui.window import TerminalWindow
from vaulterm.ui.window_driver import WindowDriver
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError, explain_error
from vaulterm.workspace.workspace import Notice

REQUEST_SECONDS = 10.0
HAND_BACK_SECONDS = 3.0
ACCEPT_RETRY_SECONDS = 0.5
TOUR_FLAG = "tour offered"
STILL_RUNNING = "Vaulterm goes on running. `vaulterm` brings it back, and `vaulterm stop` ends it."


class AttachServer:
    """Listens on the attach socket, and answers every launch with a window or an error."""

    def __init__(self, registry: Registry, runtime_dir: Path, lock: int | None) -> None:
        self._registry = registry
        self._hub = registry.app[Hub]
        self.path = runtime_dir / SOCKET_NAME
        self.is_shared = lock is not None
        self._lock = lock
        self._listening: asyncio.Task[None] | None = None
        self._tasks = TaskOwner(self._hub.workspace.report)
        self._awaiting_exit: list[LaunchConnection] = []  # each then prints what was not saved

    async def listen(self) -> None:
        """Listen on the socket, and make it again if its folder was emptied."""
        if self._lock is None or (self._listening and self.path.exists()):
            return
        if listener := await asyncio.to_thread(self._bind_socket, self._lock):
            if self._listening:
                self._listening.cancel()
            self._listening = self._tasks.start(self._accept_launches(listener))

    def serve(self, launch: LaunchConnection, first_request: LaunchRequest | None = None) -> None:
        """Handle a launch. The one that started the hub has sent its request already."""
        self._tasks.start(self._serve_launch(launch, first_request))

    async def close(self) -> list[LaunchConnection]:
        """Stop listening, and return the launches that wait for the hub to exit."""
        if self._listening:
            self._listening.cancel()
            remove_instance_socket(self.path)
        await self._tasks.close(grace=HAND_BACK_SECONDS)
        return self._awaiting_exit

    def _bind_socket(self, lock: int) -> socket.socket | None:
        make_private_folder(self.path.parent)
        lock_file = self.path.with_name(LOCK_NAME)
        if not (lock_file.exists() and os.path.samestat(lock_file.stat(), os.fstat(lock))):
            if (again := take_lock(lock_file)) is None:
                return None  # another hub has started meanwhile
            os.close(lock)
            self._lock = again
        remove_instance_socket(self.path)
        return listen_for_instance(self.path)

    async def _accept_launches(self, listener: socket.socket) -> None:
        with listener:
            listener.setblocking(False)
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # out of descriptors, for now
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                else:
                    self.serve(LaunchConnection(connection))

    async def _serve_launch(
        self, launch: LaunchConnection, first_request: LaunchRequest | None
    ) -> None:
        hub = self._hub
        try:
            if request := first_request or await self._receive_request(launch):
                text = await self._carry_out_request(launch, request)
                if hub.ending.is_set():
                    self._awaiting_exit.append(launch)
                else:
                    launch.send("closed", text=text)
        except Exception as error:
            launch.send("closed", problem=explain_error(error))
            if first_request and not hub.windows:
                hub.end()
        finally:
            if launch not in self._awaiting_exit:
                launch.close()

    async def _receive_request(self, launch: LaunchConnection) -> LaunchRequest | None:
        hub = self._hub
        if (received := await launch.receive(REQUEST_SECONDS)) is None:
            return None
        if not is_own_user(launch.connection):
            raise CommandError("This hub belongs to another user.")
        request = LaunchRequest.read(received)
        await hub.configuration.apply_file_changes()
        # A hub with no window still takes the launch, or its work would be out of reach.
        if hub.windows and not hub.outlives_windows:
            launch.send("not_shared")
            return None
        host = await request.resolve_host(hub.stores.hosts)
        # A launch that gets no answer tries again, and starts the next hub.
        return None if hub.ending.is_set() else request._replace(host=host)

    async def _carry_out_request(
        self, launch: LaunchConnection, request: LaunchRequest
    ) -> str | None:
        """Do what the launch asks, and return what it should print."""
        hub = self._hub
        marker = request.environment.variables.get("LC_VAULTERM_PANE")
        if request.opening == "start":
            if not hub.outlives_windows:
                raise CommandError(
                    f"{hub.stores.paths.settings_file} says `background: false`, so Vaulterm does "
                    "not run without a window."
                )
            await open_tabs(hub, hub.windows.latest, request)
            return None
        if all(pane.marker != marker for pane in hub.workspace.panes()):
            await _show_window(self._registry, launch, request)
            return STILL_RUNNING
        # A window inside one of its own panes would show itself without end.
        if request.opening == "restore":
            raise CommandError(
                "This shell is in a pane of Vaulterm already. If it is not, as in a terminal that "
                "was started from one, run `env -u LC_VAULTERM_PANE vaulterm`."
            )
        await open_tabs(hub, hub.windows.latest, request)
        return "Opened in a new tab, since this shell is in a pane of Vaulterm already."


async def _show_window(
    registry: Registry, launch: LaunchConnection, request: LaunchRequest
) -> None:
    """Run a window on the launch's terminal, until it closes and the hub knows if it stays."""
    if launch.terminal is None:
        raise CommandError("The launch did not pass its terminal on to the hub.")
    hub = registry.app[Hub]
    lost = asyncio.Event()
    driver = WindowDriver(registry, request.environment, launch.terminal, lost.set)
    window = driver.window
    exit_check = None
    with hub.windows.acting_for(window):
        tasks = TaskOwner(on_error=None)
        endings = (_forward_resizes(launch, driver), lost.wait(), window.gone.wait())
        waits = [tasks.start(ending) for ending in endings]
        try:
            async with driver.holding_terminal():
                try:
                    launch.send("attached")
                    hub.windows.add(window)
                    await open_tabs(hub, window, request)
                    _show_startup_notices(window, request)
                    driver.show()
                    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    exit_check = hub.window_lost(window)
        finally:
            await tasks.close()
            launch.close_terminal()
            if exit_check:
                await asyncio.wait([exit_check])


async def _forward_resizes(launch: LaunchConnection, driver: WindowDriver) -> None:
    while (received := await launch.receive()) and received.get("kind") != "hangup":
        if received.get("kind") == "resize":
            driver.outer.resized()


def _show_startup_notices(window: TerminalWindow, request: LaunchRequest) -> None:
    state = window.app.stores.state
    if not state.has_seen(TOUR_FLAG):
        window.offering_tour = True
        window.start(state.mark_seen(TOUR_FLAG))
    if request.build != RUNNING_BUILD:
        installed = request.build.partition(" ")[0]
        change = "was installed again" if installed == __version__ else f"{installed} is installed"
        text = f"Vaulterm {change}, and the earlier {__version__} still runs your panes."
        window.announce(Notice(f"{text} A restart will upgrade: quit when it suits you."))
