"""Shares one connection among many streams, so that keystrokes and echoes do not queue.

SSH lets every channel fill its own window: 200 busy streams would put 400 MB ahead of a key.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from vaulterm.transport.ssh.adapter import asyncssh, on_congestion

BYTES_PER_TURN = 256 * 1024
FULL_WINDOW = 2 * 1024 * 1024
ALL_WINDOWS = 4 * 1024 * 1024
MIN_WINDOW_BYTES = 32 * 1024
BUSY_SECONDS = 0.5


class ConnectionScheduler:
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
    return max(MIN_WINDOW_BYTES, min(FULL_WINDOW, ALL_WINDOWS // max(streams, 1)))


class Downlink:
    """Divides the receive windows among the streams that are busy. Idle ones do not count."""

    def __init__(self) -> None:
        self._busy: set[int] = set()
        self._busy_before = 0
        self._period_start = 0.0

    def window_for(self, stream: object) -> int:
        if (age := time.monotonic() - self._period_start) > BUSY_SECONDS:
            self._busy_before = len(self._busy) if age < 2 * BUSY_SECONDS else 0
            self._busy.clear()
            self._period_start += age
        self._busy.add(id(stream))
        return window_among(max(len(self._busy), self._busy_before))


class Uplink:
    """Lets the streams send one after another, and only while the transport has room."""

    def __init__(self) -> None:
        self._congested = False
        self._bytes_this_turn = 0
        self._waiting: deque[Callable[[], None]] = deque()

    @property
    def is_free(self) -> bool:
        return self._has_room and not self._waiting

    def count_sent(self, size: int) -> None:
        if not self._bytes_this_turn:
            asyncio.get_running_loop().call_soon(self._start_turn)
        self._bytes_this_turn += size

    def queue(self, send: Callable[[], None]) -> None:
        self._waiting.append(send)

    @property
    def _has_room(self) -> bool:
        return not self._congested and self._bytes_this_turn < BYTES_PER_TURN

    def _start_turn(self) -> None:
        """Reset the turn's byte count, and wake waiting senders while there is room."""
        self._bytes_this_turn = 0
        while self._waiting and self._has_room:
            self._waiting.popleft()()

    def pause(self) -> None:
        self._congested = True

    def resume(self) -> None:
        self._congested = False
        if not self._bytes_this_turn:
            self.count_sent(1)  # starts a turn, outside the transport's callback
