"""Carries bytes between a socket and an SSH channel, with half-close and back-pressure."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from vaulterm.transport.ssh.adapter import asyncssh, on_congestion
from vaulterm.transport.ssh.adapter.packets import ReceiveWindow, send_in_bulk

BYTES_PER_TURN = 256 * 1024
FULL_WINDOW = 2 * 1024 * 1024
ALL_WINDOWS = 4 * 1024 * 1024
SMALLEST_WINDOW = 32 * 1024
BUSY_SECONDS = 0.5
# A message this small is probably interactive, and does not wait behind bulk data.
SMALL_MESSAGE = 2048


class ConnectionScheduler:
    """Shares one connection among many streams, so that keystrokes and echoes do not queue.

    SSH lets every channel fill its own window: 200 busy streams would put 400 MB ahead of a key.
    """

    def __init__(self) -> None:
        self.up = Uplink()
        self.down = Downlink()

    @staticmethod
    def of(connection: asyncssh.SSHClientConnection) -> "ConnectionScheduler":
        scheduler: ConnectionScheduler | None = connection.get_extra_info("scheduler")
        if scheduler is None:
            scheduler = ConnectionScheduler()
            connection.set_extra_info(scheduler=scheduler)
            on_congestion(connection, scheduler.up.pause, scheduler.up.resume)
        return scheduler


def window_among(streams: int) -> int:
    """The receive window for each of that many busy streams."""
    return max(SMALLEST_WINDOW, min(FULL_WINDOW, ALL_WINDOWS // max(streams, 1)))


class Downlink:
    """Divides the receive windows among the streams that are busy. Idle ones do not count."""

    def __init__(self) -> None:
        self._busy: set[int] = set()
        self._busy_before = 0
        self._since = 0.0

    def window_for(self, stream: object) -> int:
        if (age := time.monotonic() - self._since) > BUSY_SECONDS:
            self._busy_before = len(self._busy) if age < 2 * BUSY_SECONDS else 0
            self._busy.clear()
            self._since += age
        self._busy.add(id(stream))
        return window_among(max(len(self._busy), self._busy_before))


class Uplink:
    """Lets the streams send in turns, and only while the transport has room."""

    def __init__(self) -> None:
        self._congested = False
        self._spent = 0
        self._waiting: deque[Callable[[], None]] = deque()

    @property
    def free(self) -> bool:
        return self._has_room and not self._waiting

    def spend(self, size: int) -> None:
        if not self._spent:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._spent += size

    def queue(self, send: Callable[[], None]) -> None:
        self._waiting.append(send)

    @property
    def _has_room(self) -> bool:
        return not self._congested and self._spent < BYTES_PER_TURN

    def _next_turn(self) -> None:
        self._spent = 0
        while self._waiting and self._has_room:
            self._waiting.popleft()()

    def pause(self) -> None:
        self._congested = True

    def resume(self) -> None:
        self._congested = False
        if not self._spent:
            self.spend(1)  # starts a turn, outside the transport's callback


class Traffic(Struct):
    """What has passed through a tunnel, and what is passing now."""

    sent: int = 0  # towards the server
    received: int = 0
    relays: set["Relay"] = field(default_factory=set)


class Relay:
    """One forwarded connection. `socket` and `channel` are its ends; either may connect first."""

    def __init__(self, traffic: Traffic, scheduler: ConnectionScheduler) -> None:
        self.socket = _SocketEnd(traffic, scheduler, self._end_lost)
        self.channel = _ChannelEnd(traffic, scheduler, self._end_lost)
        self.socket.peer, self.channel.peer = self.channel, self.socket
        self._traffic = traffic
        traffic.relays.add(self)

    def abort(self) -> None:
        self._traffic.relays.discard(self)
        for end in (self.socket, self.channel):
            end.abort()

    def _end_lost(self, error: Exception | None) -> None:
        if error:
            self.abort()
        elif self.socket.lost and self.channel.lost:
            self._traffic.relays.discard(self)


class _RelayEnd(asyncio.Protocol):
    """Reads from its own transport and writes to its peer's."""

    peer: "_RelayEnd"

    def __init__(
        self, traffic: Traffic, scheduler: ConnectionScheduler, on_lost: Callable[..., None]
    ) -> None:
        self.transport: Any = None  # an asyncio transport or an asyncssh channel
        self.lost = False
        self.full = False  # its transport's write buffer is, so the peer must not read
        self.finished = False  # its end of file has been passed on
        self._traffic = traffic
        self._uplink, self._downlink = scheduler.up, scheduler.down
        self._on_lost = on_lost
        self._backlog = b""
        self._eof = False
        self._reading = True
        self._aborted = False

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        if self._aborted:
            transport.abort()
        else:
            self.peer.flush()

    def eof_received(self) -> bool:
        self._eof = True
        self._pass_on_end()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._on_lost(exc)
        self._pass_on_end()

    def pause_writing(self) -> None:
        self.full = True
        self.peer.update_reading()

    def resume_writing(self) -> None:
        self.full = False
        # Not from inside the transport's own callback, where closing it is unsafe.
        asyncio.get_running_loop().call_soon(self.peer.update_reading)

    def abort(self) -> None:
        self._aborted, self._backlog = True, b""
        if self.transport and not self.lost:
            self.transport.abort()

    def flush(self) -> None:
        data, self._backlog = self._backlog, b""
        if data:
            self._forward(data)
        self._pass_on_end()
        self.update_reading()

    def update_reading(self) -> None:
        wanted = not (self._backlog or self.peer.full)
        if wanted != self._reading and not (self.lost or self._eof or self._aborted):
            self._reading = wanted
            if wanted:
                self.transport.resume_reading()
            else:
                self.transport.pause_reading()

    def _forward(self, data: bytes) -> None:
        raise NotImplementedError

    def _hold_back(self, data: bytes) -> None:
        self._backlog += data
        self.update_reading()

    def _pass_on_end(self) -> None:
        """Pass on an end of file or a close, once all that came before it has gone."""
        sink = self.peer.transport
        if self._backlog or sink is None or self.peer.lost or self._aborted:
            return
        if self.lost:
            sink.close()
        elif self._eof and not self.finished:
            self.finished = True
            with contextlib.suppress(OSError):
                sink.write_eof()
            if self.peer.finished:
                sink.close()
                self.transport.close()


class _SocketEnd(_RelayEnd):
    def data_received(self, data: bytes) -> None:
        if self._backlog or self.peer.transport is None:
            self._hold_back(data)
        elif self._uplink.free or len(data) <= SMALL_MESSAGE:
            self._forward(data)
        else:
            self._hold_back(data)
            self._uplink.queue(self.flush)

    def _forward(self, data: bytes) -> None:
        if not self.peer.transport.is_closing():
            self._traffic.sent += len(data)
            self._uplink.spend(len(data))
            self.peer.transport.write(data)


class _ChannelEnd(_RelayEnd):
    def connection_made(self, transport: Any) -> None:
        self._window = ReceiveWindow(transport)
        send_in_bulk(transport)
        super().connection_made(transport)

    def session_started(self) -> None:
        """Called by asyncssh."""

    def data_received(self, data: bytes, datatype: int | None = None) -> None:
        self._window.consumed(len(data), self._downlink.window_for(self))
        if self.peer.transport is None:
            self._hold_back(data)
        else:
            self._forward(data)

    def _forward(self, data: bytes) -> None:
        if not self.peer.transport.is_closing():
            self._traffic.received += len(data)
            self.peer.transport.write(data)
