"""A connection over a master of the user's, which must survive whatever happens to us."""

import asyncio
import contextlib
import io
import logging
import os
import socket
import struct
import sys
from collections.abc import Callable
from typing import IO, Any

from asyncssh.constants import (
    MSG_CHANNEL_CLOSE,
    MSG_CHANNEL_OPEN,
    MSG_CHANNEL_OPEN_CONFIRMATION,
    MSG_CHANNEL_OPEN_FAILURE,
)

from vaulterm.config.models import TunnelSpec
from vaulterm.system.processes.programs import ChildProcess
from vaulterm.system.processes.spawn import spawn
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.proxy_mode import HEADER, MAX_PACKET_BYTES, proxy_message
from vaulterm.transport.ssh.openssh import mux
from vaulterm.transport.ssh.openssh.connection import MasterConnection
from vaulterm.transport.ssh.openssh.mux import Endpoint, MuxClient, MuxError

log = logging.getLogger(__name__)

_REQUEST = struct.Struct("=cI")  # what to do, and with which socket
HELD, ACCEPTED, DROPPED = b"h", b"a", b"d"
# The guard's input brings requests until we are gone. The guard forks so that nobody must reap it.
GUARD_SCRIPT = """
import os, select, socket
if not os.fork():
    requests, held = socket.socket(fileno=0), {}
    accepted = set()
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 5, 1)
        if not request:
            break
        verb, key = request[:1], request[1:]
        if descriptors:
            held[key] = socket.socket(fileno=descriptors[0])
        elif verb == b"a" and key in held:
            accepted.add(key)
        elif key in held:
            accepted.discard(key)
            held.pop(key).close()
    for key in accepted:
        try:
            held[key].shutdown(socket.SHUT_WR)
        except OSError:
            pass
    left = list(held.values())
    while left:
        for proxy in select.select(left, [], [])[0]:
            try:
                if not proxy.recv(1 << 16):
                    left.remove(proxy)
            except BlockingIOError:
                pass
            except OSError:
                left.remove(proxy)
"""
SETTLE_SECONDS = 2.0
POLL_SECONDS = 0.02


class MasterSocketGuard:
    """A small process that takes over our sockets to a master when we are gone.

    OpenSSH crashes if it cannot write to a proxy client that still has a channel. So the guard
    closes only the sending half, and reads on until the master hangs up. OpenSSH (up to 10.5 at
    least) also exits when a client leaves behind a channel that the server has not accepted, so
    such a socket stays open for as long as the master lives.
    """

    def __init__(self) -> None:
        self._requests, theirs = socket.socketpair()
        self._requests.setblocking(False)
        self._count = 0
        self._starting = asyncio.create_task(self._start(theirs))

    async def hold(self, proxy: socket.socket) -> int:
        """Give the guard a copy of a socket. The result is its number for `send`."""
        await asyncio.shield(self._starting)
        self._count += 1
        with contextlib.suppress(OSError):
            socket.send_fds(self._requests, [_REQUEST.pack(HELD, self._count)], [proxy.fileno()])
        return self._count

    def send(self, verb: bytes, number: int) -> None:
        """Report that a socket's channel was ACCEPTED, or that the socket can be DROPPED."""
        with contextlib.suppress(OSError):
            self._requests.send(_REQUEST.pack(verb, number))

    async def hand_over(self) -> None:
        self._requests.close()
        await asyncio.shield(self._starting)

    async def _start(self, requests: socket.socket) -> None:
        with requests:
            try:
                argv = (sys.executable, "-IS", "-c", GUARD_SCRIPT)
                streams = (requests.fileno(), None, None)
                await ChildProcess(spawn(argv, os.environ, streams, folder="/")).wait()
            except OSError as error:
                log.warning("Could not guard the master's sockets: %s", error)


class ChannelSocket:
    """One channel's socket. It is closed by hanging up, which has the master close the channel.

    Given a close to pass on, OpenSSH 9.2 can book it on one of the user's sessions instead. It
    then repeats it when the client leaves, and the server ends the whole connection.
    """

    def __init__(self, opening: bytes, deliver: Callable[[bytes], None]) -> None:
        self._opening = opening
        self._deliver = deliver
        self._writer: asyncio.StreamWriter | None = None
        self._hung_up = False

    def send(self, kind: int, message: bytes) -> None:
        """Send a message of the channel. Call it only once the server has accepted the channel."""
        if self._hung_up or not self._writer or self._writer.is_closing():
            return
        if kind == MSG_CHANNEL_CLOSE:
            self._hung_up = True
            with contextlib.suppress(OSError):
                self._writer.write_eof()
        else:
            self._writer.write(message)

    async def run(self, control_path: str, guard: MasterSocketGuard) -> None:
        """Relay until the channel is closed or refused. Raises MuxError if the master ends."""
        with contextlib.closing(await MuxClient.connect(control_path)) as control:
            await control.request(mux.PROXY)
            reader, self._writer = await asyncio.open_unix_connection(sock=control.socket)
            try:
                number = await guard.hold(control.socket)
                self._writer.write(self._opening)
                await self._relay(reader, guard, number)
            finally:
                self._writer.transport.abort()

    async def _relay(
        self, reader: asyncio.StreamReader, guard: MasterSocketGuard, number: int
    ) -> None:
        close = b""  # made up for asyncssh, if the master hangs up without sending one
        while message := await _read_message(reader):
            _, kind = HEADER.unpack_from(message)
            if kind == MSG_CHANNEL_OPEN_CONFIRMATION:
                guard.send(ACCEPTED, number)
                close = proxy_message(MSG_CHANNEL_CLOSE, message[HEADER.size : HEADER.size + 4])
            elif kind == MSG_CHANNEL_CLOSE:
                close = b""
            self._deliver(message)
            if kind == MSG_CHANNEL_OPEN_FAILURE:
                return
        guard.send(DROPPED, number)
        if not self._hung_up:
            raise MuxError("it closed the connection")
        if close:
            self._deliver(close)


async def _read_message(reader: asyncio.StreamReader) -> bytes | None:
    with contextlib.suppress(asyncio.IncompleteReadError, OSError):
        size = await reader.readexactly(4)
        if 2 <= (length := int.from_bytes(size)) <= MAX_PACKET_BYTES:
            return size + await reader.readexactly(length)
    return None


class PipePair(asyncio.Transport, asyncio.Protocol):
    """Two pipes as one transport. A master passes on an end of file only by closing one.

    It is also the protocol of both pipes, and passes their events on to `protocol`.
    """

    def __init__(self, protocol: asyncio.Protocol, on_abort: Callable[[], object]) -> None:
        super().__init__()
        self._protocol = protocol
        self._on_abort = on_abort
        self._open_halves = 2

    async def connect(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        loop = asyncio.get_running_loop()
        self._writer, _ = await loop.connect_write_pipe(lambda: self, outgoing)
        await loop.connect_read_pipe(lambda: self, incoming)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def write_eof(self) -> None:
        self._writer.write_eof()

    def get_write_buffer_size(self) -> int:
        return self._writer.get_write_buffer_size()

    def pause_reading(self) -> None:
        self._reader.pause_reading()

    def resume_reading(self) -> None:
        self._reader.resume_reading()

    def is_closing(self) -> bool:
        return self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()
        self._reader.close()

    def abort(self) -> None:
        if self._writer.get_write_buffer_size():
            self._writer.abort()
        self.close()
        self._on_abort()

    def connection_made(self, transport: Any) -> None:
        if not isinstance(transport, asyncio.WriteTransport):
            self._reader: asyncio.ReadTransport = transport
            self._protocol.connection_made(self)

    def data_received(self, data: bytes) -> None:
        self._protocol.data_received(data)

    def eof_received(self) -> None:
        if not self._protocol.eof_received():
            self.close()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_halves -= 1
        if not self._open_halves:
            self._protocol.connection_lost(None)


class UserMasterConnection(MasterConnection):
    """A connection over a master of the user's, which none of our requests may end.

    Each session has a socket of its own; the first socket only tells when the master ends. A
    refused channel costs a socket for as long as the master lives (see MasterSocketGuard).
    Streams, which are refused all day, are therefore opened as `ssh -W` does.
    """

    def __init__(self, options: asyncssh.SSHClientConnectionOptions, control_path: str) -> None:
        super().__init__(options, control_path)
        self._guard = MasterSocketGuard()
        self._channel_sockets: dict[object, ChannelSocket] = {}
        self.set_extra_info(shared_master=True)

    async def create_connection(  # type: ignore[override]
        self, factory: Callable[[], Any], address: str, port: int, *_: object, **__: object
    ) -> tuple[PipePair, Any]:
        return await self._open_stream(factory, Endpoint(address, port))

    async def create_unix_connection(  # type: ignore[override]
        self, factory: Callable[[], Any], path: str, **_: object
    ) -> tuple[PipePair, Any]:
        return await self._open_stream(factory, Endpoint(path))

    async def share_forward(self, spec: TunnelSpec) -> bool:
        """Have the master run a forward of the ssh config, as it probably does already."""
        address, _, port = (spec.to or "socks:0").rpartition(":")
        to = Endpoint(spec.to_path) if spec.to_path else Endpoint(address.strip("[]"), int(port))
        # The master compares requests as they were spelt.
        binds = {None: ("", "localhost"), "0.0.0.0": ("*", "0.0.0.0", "")}.get(spec.bind)
        for bind in binds or (spec.bind or "",):
            listen = Endpoint(spec.listen_path) if spec.listen_path else Endpoint(bind, spec.listen)
            with contextlib.suppress(OSError):
                await mux.request_forward(
                    self._control_path, mux.OPEN_FORWARD, spec.type, listen, to
                )
                return True
        return False

    def send_message(self, kind: int, message: bytes, channel: object) -> None:
        if channel_socket := self._channel_sockets.get(channel):
            channel_socket.send(kind, message)
        elif kind == MSG_CHANNEL_OPEN:
            self._channel_sockets[channel] = ChannelSocket(message, self._deliver)
            self.tasks.start(self._run_channel_socket(channel))

    async def release(self) -> None:
        try:
            for _ in range(int(SETTLE_SECONDS / POLL_SECONDS)):
                if self.unanswered_opens and not self.is_closed():
                    await asyncio.sleep(POLL_SECONDS)
            await super().release()
        finally:
            await self._guard.hand_over()

    async def _run_channel_socket(self, channel: object) -> None:
        try:
            await self._channel_sockets[channel].run(self._control_path, self._guard)
        except OSError:
            self.connection_lost()
        finally:
            del self._channel_sockets[channel]

    def _deliver(self, message: bytes) -> None:
        if not self.is_closed():
            self.data_received(message)

    async def _open_stream(self, factory: Callable[[], Any], to: Endpoint) -> tuple[PipePair, Any]:
        with contextlib.ExitStack() as on_failure:
            try:
                control = await MuxClient.connect(self._control_path)
                on_failure.callback(control.close)
                incoming, master_output = _open_pipe(on_failure)
                master_input, outgoing = _open_pipe(on_failure)
                with master_input, master_output:
                    descriptors = (master_input.fileno(), master_output.fileno())
                    await control.request(mux.NEW_STREAM, "", *to, descriptors=descriptors)
            except OSError:
                reason = "nothing listens there, or the server prohibits it"  # a master gives none
                raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, reason) from None
            waiting_for_end = self.tasks.start(control.wait_closed())
            waiting_for_end.add_done_callback(lambda _: control.close())
            protocol = factory()
            pipes = PipePair(protocol, waiting_for_end.cancel)
            on_failure.pop_all()
        await asyncio.shield(pipes.connect(incoming, outgoing))
        return pipes, protocol


def _open_pipe(closing: contextlib.ExitStack) -> tuple[io.FileIO, io.FileIO]:
    reader, writer = os.pipe()
    return closing.enter_context(io.FileIO(reader)), closing.enter_context(io.FileIO(writer, "w"))
