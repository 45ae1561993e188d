"""Takes each launch that reaches the hub, the first one and later ones alike."""

import asyncio
import contextlib
import os
import socket
from pathlib import Path

from vaulterm.base.attach_protocol import LOCK_NAME, SOCKET_NAME
from vaulterm.base.background import Background
from vaulterm.cli.hub import attachment
from vaulterm.cli.hub.hello import Hello
from vaulterm.cli.hub.launch_link import LaunchLink
from vaulterm.cli.hub.openers import Opener, opener_for
from vaulterm.system import control_socket
from vaulterm.system.locks import take_lock
from vaulterm.system.peers import is_own_user, make_private
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError, explain

HELLO_SECONDS = 10.0
HAND_BACK_SECONDS = 3.0
ACCEPT_RETRY_SECONDS = 0.5


class Reception:
    """Listens on the attach socket, and gives every launch a window or a reason."""

    def __init__(self, registry: Registry, runtime_dir: Path, lock: int | None) -> None:
        self._registry = registry
        self._hub = registry.hub
        self._path = runtime_dir / SOCKET_NAME
        self._lock = lock
        self._listening: asyncio.Task[None] | None = None
        self._visits: set[asyncio.Task[None]] = set()
        self._tasks = Background(self._hub.workspace.report)
        self._seeing_out: list[LaunchLink] = []  # they wait to hear how the hub's end went

    async def listen(self) -> None:
        """Also puts the socket back, if a logout or a cleaner has emptied its folder."""
        if self._lock is None or (self._listening and self._path.exists()):
            return
        if listener := await asyncio.to_thread(self._bind, self._lock):
            if self._listening:
                self._listening.cancel()
            self._listening = self._tasks.start(self._accept(listener))

    def serve(
        self, link: LaunchLink, first: tuple[Hello, Opener] | None = None
    ) -> asyncio.Task[None]:
        visit = self._tasks.start(self._visit(link, first))
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)
        return visit

    async def close(self) -> list[LaunchLink]:
        """Gives the launches that still wait for a last word."""
        if self._listening:
            self._listening.cancel()
            control_socket.remove(self._path)
        if self._visits:
            await asyncio.wait(self._visits, timeout=HAND_BACK_SECONDS)
        await self._tasks.cancel()
        return self._seeing_out

    def _bind(self, lock: int) -> socket.socket | None:
        make_private(self._path.parent)
        lock_file = self._path.with_name(LOCK_NAME)
        if not (lock_file.exists() and os.path.samestat(lock_file.stat(), os.fstat(lock))):
            if (again := take_lock(lock_file)) is None:
                return None  # another hub has started meanwhile
            os.close(lock)
            self._lock = again
        control_socket.remove(self._path)
        return control_socket.listen(self._path)

    async def _accept(self, listener: socket.socket) -> None:
        with listener:
            listener.setblocking(False)
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # out of descriptors, for now
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                else:
                    self.serve(LaunchLink(connection))

    async def _visit(self, link: LaunchLink, first: tuple[Hello, Opener] | None) -> None:
        hub = self._hub
        try:
            if request := first or await self._hear_request(link):
                text = await self._carry_out(link, *request)
                if hub.ending.is_set():
                    self._seeing_out.append(link)
                else:
                    link.send("closed", text=text)
        except Exception as error:
            link.send("closed", problem=explain(error))
            if first and not hub.windows:
                hub.end()
        finally:
            if link not in self._seeing_out:
                link.close()

    async def _hear_request(self, link: LaunchLink) -> tuple[Hello, Opener] | None:
        hub, said = self._hub, None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HELLO_SECONDS):
                said = await link.receive()
        if said is None:
            return None
        if not is_own_user(link.connection):
            raise CommandError("This hub belongs to another user.")
        hello = Hello.read(said)
        await hub.configuration.catch_up()
        # With no window it still attaches, or the work that it holds would be out of reach.
        if hub.windows and not hub.outlives_windows:
            link.send("not_shared")
            return None
        host = await hello.resolve_host(hub.stores.hosts)
        # A launch that hears nothing tries again, and starts the next hub.
        return None if hub.ending.is_set() else (hello, opener_for(hello, host))

    async def _carry_out(self, link: LaunchLink, hello: Hello, open_tabs: Opener) -> str | None:
        """Gives what the launch should print."""
        hub = self._hub
        if hello.opening == "start":
            await attachment.start_unattended(hub, hello)
            return None
        if attachment.comes_from_a_pane(hub, hello):
            return await attachment.open_from_a_pane(hub, hello, open_tabs)
        await attachment.show_window(self._registry, link, hello, open_tabs)
        return attachment.STILL_RUNNING
