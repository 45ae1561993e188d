"""Carries bytes between a socket and an SSH channel, with half-close and back-pressure."""

import asyncio
import contextlib
from typing import Any

from msgspec import Struct, field

from vaulterm.transport.ssh.adapter.packets import ReceiveWindow, send_in_bulk
from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

# A message this small is probably interactive, and does not wait behind bulk data.
SMALL_MESSAGE_BYTES = 2048


class Traffic(Struct):
    """What has passed through a tunnel, and what is passing now."""

    sent: int = 0  # towards the server
    received: int = 0
    relays: set["Relay"] = field(default_factory=set)


class Relay:
    """One forwarded connection. `socket` and `channel` are its ends; either may connect first."""

    def __init__(self, traffic: Traffic, scheduler: ConnectionScheduler) -> None:
        self.socket = _SocketEnd(self, scheduler)
        self.channel = _ChannelEnd(self, scheduler)
        self.socket.peer, self.channel.peer = self.channel, self.socket
        self.traffic = traffic
        traffic.relays.add(self)

    def abort(self) -> None:
        self.traffic.relays.discard(self)
        for end in (self.socket, self.channel):
            end.abort()

    def on_end_lost(self, error: Exception | None) -> None:
        if error:
            self.abort()
        elif self.socket.lost and self.channel.lost:
            self.traffic.relays.discard(self)


class _RelayEnd(asyncio.Protocol):
    """Reads from its own transport and writes to its peer's."""

    peer: "_RelayEnd"

    def __init__(self, relay: Relay, scheduler: ConnectionScheduler) -> None:
        self.transport: Any = None  # an asyncio transport or an asyncssh channel
        self.lost = False
        self.write_paused = False  # its write buffer is full, so the peer must not read
        self.eof_forwarded = False
        self._relay = relay
        self._scheduler = scheduler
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
        self._forward_eof_or_close()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._relay.on_end_lost(exc)
        self._forward_eof_or_close()

    def pause_writing(self) -> None:
        self.write_paused = True
        self.peer.update_reading()

    def resume_writing(self) -> None:
        self.write_paused = False
        # Not from inside the transport's own callback, where closing it is unsafe.
        asyncio.get_running_loop().call_soon(self.peer.update_reading)

    def abort(self) -> None:
        self._aborted = True
        self._backlog = b""
        if self.transport and not self.lost:
            self.transport.abort()

    def flush(self) -> None:
        data, self._backlog = self._backlog, b""
        if data:
            self._forward(data)
        self._forward_eof_or_close()
        self.update_reading()

    def update_reading(self) -> None:
        wanted = not (self._backlog or self.peer.write_paused)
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

    def _forward_eof_or_close(self) -> None:
        """Forward an end of file or a close, after all the data that came before it."""
        sink = self.peer.transport
        if self._backlog or sink is None or self.peer.lost or self._aborted:
            return
        if self.lost:
            sink.close()
        elif self._eof and not self.eof_forwarded:
            self.eof_forwarded = True
            with contextlib.suppress(OSError):
                sink.write_eof()
            if self.peer.eof_forwarded:
                sink.close()
                self.transport.close()


class _SocketEnd(_RelayEnd):
    """The end of a relay that is a socket on this computer."""

    def data_received(self, data: bytes) -> None:
        if self._backlog or self.peer.transport is None:
            self._hold_back(data)
        elif self._scheduler.up.is_free or len(data) <= SMALL_MESSAGE_BYTES:
            self._forward(data)
        else:
            self._hold_back(data)
            self._scheduler.up.queue(self.flush)

    def _forward(self, data: bytes) -> None:
        if not self.peer.transport.is_closing():
            self._relay.traffic.sent += len(data)
            self._scheduler.up.count_sent(len(data))
            self.peer.transport.write(data)


class _ChannelEnd(_RelayEnd):
    """The end of a relay that is an SSH channel."""

    def connection_made(self, transport: Any) -> None:
        self._window = ReceiveWindow(transport)
        send_in_bulk(transport)
        super().connection_made(transport)

    def session_started(self) -> None:
        """Called by asyncssh, which needs the method."""

    def data_received(self, data: bytes, datatype: int | None = None) -> None:
        self._window.consumed(len(data), self._scheduler.down.window_for(self))
        if self.peer.transport is None:
            self._hold_back(data)
        else:
            self._forward(data)

    def _forward(self, data: bytes) -> None:
        if not self.peer.transport.is_closing():
            self._relay.traffic.received += len(data)
            self.peer.transport.write(data)
