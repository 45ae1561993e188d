"""Listening on the server through a master, which answers such requests only for itself."""

import asyncio
import contextlib
import hashlib
import inspect
import os
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from vaulterm.system.sockets import listen_on_path
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.openssh.mux import Control, MuxError, Place

CANCEL_SECONDS = 1.0
ACCEPT_PAUSE = 0.05

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class RemoteListener:
    """The master listens on the server, and brings each connection to a socket of ours.

    That socket's name follows from the request. So a forward that a killed hub left on a user's
    master is found again, and does not keep its port busy.
    """

    def __init__(
        self, control_path: str, listen: Place, factory: Callable[[], Any], spawn: Spawn
    ) -> None:
        name = hashlib.sha256(ascii((control_path, *listen)).encode()).hexdigest()[:10]
        self._control_path = control_path
        self._listen = listen
        self._to = Place(os.path.join(os.path.dirname(control_path), f"vt-{name}"))
        self._factory = factory
        self._spawn = spawn

    async def open(self) -> None:
        with contextlib.ExitStack() as on_failure:
            try:
                listener = on_failure.enter_context(listen_on_path(self._to.address))
                on_failure.callback(self._remove_socket)
                with contextlib.closing(await Control.connect(self._control_path)) as control:
                    await control.open_forward("remote", self._listen, self._to)
            except (MuxError, OSError) as error:
                raise asyncssh.ChannelListenError(str(error)) from None
            on_failure.pop_all()
        self._serving = self._spawn(self._serve(listener))
        await asyncio.sleep(0)  # a task cancelled before its first step would not clean up

    @property
    def closing(self) -> bool:
        return bool(self._serving.cancelling())

    def close(self) -> None:
        if not self.closing:
            self._serving.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait([self._serving])

    async def _serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        try:
            while True:
                try:
                    client, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # out of descriptors
                    await asyncio.sleep(ACCEPT_PAUSE)
                else:
                    self._spawn(self._carry(client))
        finally:
            listener.close()
            self._remove_socket()
            with contextlib.suppress(MuxError, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    with contextlib.closing(await Control.connect(self._control_path)) as control:
                        await control.close_forward("remote", self._listen, self._to)

    async def _carry(self, client: socket.socket) -> None:
        with client, contextlib.suppress(asyncssh.ChannelOpenError):
            session = self._factory()
            if inspect.isawaitable(session):
                session = await session
            owned = socket.socket(fileno=client.detach())
            await asyncio.get_running_loop().connect_accepted_socket(lambda: session, owned)

    def _remove_socket(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._to.address)
