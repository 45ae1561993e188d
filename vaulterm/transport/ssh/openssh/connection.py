"""An OpenSSH master's connection, behind the methods of asyncssh's that the rest of us call."""

import asyncio
import contextlib
import io
import os
import re
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from asyncssh.constants import MSG_CHANNEL_OPEN

from vaulterm.config.models import TunnelSpec
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.borrowed import ProxyModeConnection
from vaulterm.transport.ssh.openssh.channel_socket import ChannelSocket
from vaulterm.transport.ssh.openssh.forwards import RemoteListener
from vaulterm.transport.ssh.openssh.guard import Guard
from vaulterm.transport.ssh.openssh.mux import Control, MuxError, Place
from vaulterm.transport.ssh.openssh.pipes import PipePair

X11_SECONDS = 10.0
SETTLE_SECONDS = 2.0
POLL_SECONDS = 0.02
MAX_X11_ANSWER_BYTES = 64 * 1024
LIST_COOKIE = """exec sh -c 'xauth list "${DISPLAY:?}"'"""
COOKIE = re.compile(rb"(MIT-MAGIC-COOKIE-1) +((?:[0-9a-f]{2})+)$", re.MULTILINE)


class MasterConnection(ProxyModeConnection):
    """Over a master of our own. Sessions and outgoing streams are plain channels."""

    def __init__(self, options: asyncssh.SSHClientConnectionOptions, control_path: str) -> None:
        super().__init__(options)
        self._control_path = control_path
        self._errands: set[asyncio.Task[None]] = set()
        self._remote: dict[Place, RemoteListener] = {}
        self._cookie: tuple[bytes, bytes, int] | None = None

    async def create_server(  # type: ignore[override]
        self, factory: Callable[..., Any], address: str, port: int, **_: object
    ) -> RemoteListener:
        return await self._listen(Place(address or "*", port), lambda: factory("", 0))

    async def create_unix_server(  # type: ignore[override]
        self, factory: Callable[[], Any], path: str, **_: object
    ) -> RemoteListener:
        return await self._listen(Place(path), factory)

    async def x11_cookie(self) -> tuple[bytes, bytes, int]:
        """The master makes one up for the first session of its own, so we read it from one."""
        if self._cookie is None:
            try:
                async with asyncio.timeout(X11_SECONDS):
                    found = COOKIE.search(await self._output_with_x11(LIST_COOKIE))
            except (MuxError, TimeoutError):
                found = None
            if not found:
                raise ValueError("X11 is not forwarded")
            self._cookie = found[1], bytes.fromhex(found[2].decode()), 0
        return self._cookie

    async def release(self) -> None:
        """Take back all that was asked of the master, and close."""
        self.close()
        for task in self._errands:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._errands, return_exceptions=True)

    async def _listen(self, place: Place, factory: Callable[[], Any]) -> RemoteListener:
        if (earlier := self._remote.get(place)) and earlier.closing:
            await earlier.wait_closed()
        listener = RemoteListener(self._control_path, place, factory, self.run_errand)
        await listener.open()
        self._remote[place] = listener
        return listener

    async def _output_with_x11(self, command: str) -> bytes:
        ours, theirs = socket.socketpair()
        with ours, theirs, contextlib.closing(await Control.connect(self._control_path)) as control:
            await control.run_with_x11(command, theirs.fileno())
            theirs.close()
            ours.setblocking(False)
            output = b""
            while data := await asyncio.get_running_loop().sock_recv(ours, MAX_X11_ANSWER_BYTES):
                output = (output + data)[-MAX_X11_ANSWER_BYTES:]
            return output

    def run_errand(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)
        return task


class SharedConnection(MasterConnection):
    """Over a master of the user's, which must come to no harm.

    Each session has a socket of its own; the first socket only tells when the master ends. A
    refused channel costs a socket for as long as the master lives (see `Guard`). Streams, which
    are refused all day, are therefore opened as `ssh -W` does.
    """

    def __init__(self, options: asyncssh.SSHClientConnectionOptions, control_path: str) -> None:
        super().__init__(options, control_path)
        self._guard = Guard()
        self._channel_sockets: dict[object, ChannelSocket] = {}
        self.set_extra_info(shared_master=True)

    async def create_connection(  # type: ignore[override]
        self, factory: Callable[[], Any], address: str, port: int, *_: object, **__: object
    ) -> tuple[PipePair, Any]:
        return await self._open_stream(factory, Place(address, port))

    async def create_unix_connection(  # type: ignore[override]
        self, factory: Callable[[], Any], path: str, **_: object
    ) -> tuple[PipePair, Any]:
        return await self._open_stream(factory, Place(path))

    async def share_forward(self, spec: TunnelSpec) -> bool:
        """Have the master run a forward of the ssh config, as it probably does already."""
        address, _, port = (spec.to or "socks:0").rpartition(":")
        to = Place(spec.to_path) if spec.to_path else Place(address.strip("[]"), int(port))
        # The master compares requests as they were spelt.
        binds = {None: ("", "localhost"), "0.0.0.0": ("*", "0.0.0.0", "")}.get(spec.bind)
        for bind in binds or (spec.bind or "",):
            listen = Place(spec.listen_path) if spec.listen_path else Place(bind, spec.listen)
            with (
                contextlib.suppress(MuxError),
                contextlib.closing(await Control.connect(self._control_path)) as control,
            ):
                await control.open_forward(spec.type, listen, to)
                return True
        return False

    def send_message(self, kind: int, message: bytes, channel: object) -> None:
        if own := self._channel_sockets.get(channel):
            own.send(kind, message)
        elif kind == MSG_CHANNEL_OPEN:
            self._channel_sockets[channel] = ChannelSocket(message, self._deliver)
            self.run_errand(self._carry(channel))

    async def release(self) -> None:
        try:
            for _ in range(int(SETTLE_SECONDS / POLL_SECONDS)):
                if self.unanswered_opens and not self.is_closed():
                    await asyncio.sleep(POLL_SECONDS)
            await super().release()
        finally:
            await self._guard.hand_over()

    async def _carry(self, channel: object) -> None:
        try:
            await self._channel_sockets[channel].run(self._control_path, self._guard)
        except (MuxError, OSError):
            self.connection_lost()
        finally:
            del self._channel_sockets[channel]

    def _deliver(self, message: bytes) -> None:
        if not self.is_closed():
            self.data_received(message)

    async def _open_stream(self, factory: Callable[[], Any], to: Place) -> tuple[PipePair, Any]:
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as lent:
            try:
                control = await Control.connect(self._control_path)
                on_failure.callback(control.close)
                (incoming, writes), (reads, outgoing) = (_pipe(on_failure) for _ in range(2))
                await control.open_stream(
                    to, lent.enter_context(reads).fileno(), lent.enter_context(writes).fileno()
                )
            except (MuxError, OSError):
                reason = "nothing listens there, or the server prohibits it"  # it does not say
                raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, reason) from None
            following = self.run_errand(control.wait_closed())
            following.add_done_callback(lambda _: control.close())
            protocol = factory()
            pipes = PipePair(protocol, following.cancel)
            on_failure.pop_all()
        await asyncio.shield(pipes.connect(incoming, outgoing))
        return pipes, protocol


def _pipe(closing: contextlib.ExitStack) -> tuple[io.FileIO, io.FileIO]:
    reader, writer = os.pipe()
    return closing.enter_context(io.FileIO(reader)), closing.enter_context(io.FileIO(writer, "w"))
