"""Carries bytes between a socket and an SSH channel, with half-close and back-pressure."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vaulterm.transport.ssh.adapter.packets import send_in_bulk
from vaulterm.transport.ssh.adapter.window import ReceiveWindow
from vaulterm.transport.tunnels.sharing import Downlink, Sharing, Uplink

# A message this small is probably interactive, and does not wait behind bulk data.
SMALL_MESSAGE = 2048


@dataclass(slots=True)
class Traffic:
    """What has passed through a tunnel, and what is passing now."""

    sent: int = 0  # towards the server
    received: int = 0
    relays: set["Relay"] = field(default_factory=set)


class Relay:
    """`socket` and `channel` are the protocols for the two ends; either may connect first."""

    def __init__(self, traffic: Traffic, sharing: Sharing) -> None:
        self.socket = _SocketEnd(traffic, self._end_lost, sharing.up)
        self.channel = _ChannelEnd(traffic, self._end_lost, sharing.down)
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


class _End(asyncio.Protocol):
    """Reads from its own transport and writes to its peer's."""

    peer: "_End"

    def __init__(self, traffic: Traffic, on_lost: Callable[[Exception | None], None]) -> None:
        self.transport: Any = None  # an asyncio transport or an asyncssh channel
        self.lost = False
        self.full = False
        self.finished = False  # its end of file has been passed on
        self._traffic = traffic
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
        self._settle()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._on_lost(exc)
        self._settle()

    def pause_writing(self) -> None:
        self.full = True
        self.peer.pace()

    def resume_writing(self) -> None:
        self.full = False
        # Not from inside the transport's own callback, where closing it is unsafe.
        asyncio.get_running_loop().call_soon(self.peer.pace)

    def abort(self) -> None:
        self._aborted, self._backlog = True, b""
        if self.transport and not self.lost:
            self.transport.abort()

    def flush(self) -> None:
        data, self._backlog = self._backlog, b""
        if data:
            self._forward(data)
        self._settle()
        self.pace()

    def pace(self) -> None:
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
        self.pace()

    def _settle(self) -> None:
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


class _SocketEnd(_End):
    def __init__(
        self, traffic: Traffic, on_lost: Callable[[Exception | None], None], uplink: Uplink
    ) -> None:
        super().__init__(traffic, on_lost)
        self._uplink = uplink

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


class _ChannelEnd(_End):
    def __init__(
        self, traffic: Traffic, on_lost: Callable[[Exception | None], None], downlink: Downlink
    ) -> None:
        super().__init__(traffic, on_lost)
        self._downlink = downlink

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
