"""An OpenSSH master's connection, with the same methods as an asyncssh connection."""

import asyncio
import contextlib
import hashlib
import inspect
import os
import re
import socket
from collections.abc import Callable
from typing import Any

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.system.ipc import listen_on_path
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.proxy_mode import ProxyModeConnection
from vaulterm.transport.ssh.openssh import mux
from vaulterm.transport.ssh.openssh.mux import Endpoint, MuxClient
from vaulterm.transport.tunnels.local_ports import Acceptor

CANCEL_SECONDS = 1.0
X11_SECONDS = 10.0
MAX_X11_ANSWER_BYTES = 64 * 1024
LIST_COOKIE = """exec sh -c 'xauth list "${DISPLAY:?}"'"""
COOKIE = regex(rb"(MIT-MAGIC-COOKIE-1) +((?:[0-9a-f]{2})+)$", re.MULTILINE)


class RemoteListener:
    """The master listens on the server, and brings each connection to a socket of ours.

    That socket's name follows from the request. So a forward that a killed hub left on a user's
    master is found again, and does not keep its port busy.
    """

    def __init__(
        self, control_path: str, listen: Endpoint, factory: Callable[[], Any], tasks: TaskOwner
    ) -> None:
        name = hashlib.sha256(ascii((control_path, *listen)).encode()).hexdigest()[:10]
        self._control_path = control_path
        self._listen = listen
        self._target = Endpoint(os.path.join(os.path.dirname(control_path), f"vt-{name}"))
        self._factory = factory
        self._tasks = tasks

    async def open(self) -> None:
        with contextlib.ExitStack() as on_failure:
            try:
                listener = on_failure.enter_context(listen_on_path(self._target.address))
                on_failure.callback(self._remove_socket)
                await self._request(mux.OPEN_FORWARD)
            except OSError as error:
                raise asyncssh.ChannelListenError(str(error)) from None
            on_failure.pop_all()
        self._serving = self._tasks.start(self._serve(listener))
        await asyncio.sleep(0)  # a task cancelled before its first step would not clean up

    @property
    def is_closing(self) -> bool:
        return bool(self._serving.cancelling())

    def close(self) -> None:
        if not self.is_closing:
            self._serving.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait([self._serving])

    async def _serve(self, listener: socket.socket) -> None:
        acceptor = Acceptor([listener], lambda client: self._tasks.start(self._forward(client)))
        try:
            await asyncio.Event().wait()
        finally:
            acceptor.close()
            self._remove_socket()
            with contextlib.suppress(OSError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self._request(mux.CLOSE_FORWARD)

    async def _request(self, request: int) -> None:
        await mux.request_forward(self._control_path, request, "remote", self._listen, self._target)

    async def _forward(self, client: socket.socket) -> None:
        with client, contextlib.suppress(asyncssh.ChannelOpenError):
            session = self._factory()
            if inspect.isawaitable(session):
                session = await session
            owned = socket.socket(fileno=client.detach())
            await asyncio.get_running_loop().connect_accepted_socket(lambda: session, owned)

    def _remove_socket(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._target.address)


class MasterConnection(ProxyModeConnection):
    """A connection over a master of our own. Sessions and outgoing streams are plain channels."""

    def __init__(self, options: asyncssh.SSHClientConnectionOptions, control_path: str) -> None:
        super().__init__(options)
        self._control_path = control_path
        self.tasks = TaskOwner()
        self._listeners: dict[Endpoint, RemoteListener] = {}
        self._cookie: tuple[bytes, bytes, int] | None = None

    async def create_server(  # type: ignore[override]
        self, factory: Callable[..., Any], address: str, port: int, **_: object
    ) -> RemoteListener:
        return await self._listen(Endpoint(address or "*", port), lambda: factory("", 0))

    async def create_unix_server(  # type: ignore[override]
        self, factory: Callable[[], Any], path: str, **_: object
    ) -> RemoteListener:
        return await self._listen(Endpoint(path), factory)

    async def attach_x11_listener(self, *_: Any) -> tuple[bytes, bytes, int]:
        """The X11 protocol, cookie and screen that the master accepts, read from a session."""
        if self._cookie is None:
            try:
                async with asyncio.timeout(X11_SECONDS):
                    found = COOKIE.search(await self._output_with_x11(LIST_COOKIE))
            except OSError:
                found = None
            if not found:
                raise ValueError("X11 is not forwarded")
            self._cookie = found[1], bytes.fromhex(found[2].decode()), 0
        return self._cookie

    async def release(self) -> None:
        """Close, and cancel the forwards that were asked of the master."""
        self.close()
        await self.tasks.close()

    async def _listen(self, place: Endpoint, factory: Callable[[], Any]) -> RemoteListener:
        if (earlier := self._listeners.get(place)) and earlier.is_closing:
            await earlier.wait_closed()
        listener = RemoteListener(self._control_path, place, factory, self.tasks)
        await listener.open()
        self._listeners[place] = listener
        return listener

    async def _output_with_x11(self, command: str) -> bytes:
        ours, theirs = socket.socketpair()
        with (
            ours,
            theirs,
            contextlib.closing(await MuxClient.connect(self._control_path)) as control,
        ):
            await control.run_with_x11(command, theirs.fileno())
            theirs.close()
            ours.setblocking(False)
            output = b""
            while data := await asyncio.get_running_loop().sock_recv(ours, MAX_X11_ANSWER_BYTES):
                output = (output + data)[-MAX_X11_ANSWER_BYTES:]
            return output
