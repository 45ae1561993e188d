"""Shares one connection among many tunnel streams, so that keystrokes and echoes do not queue.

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
SMALLEST_WINDOW = 32 * 1024
BUSY_SECONDS = 0.5


class Sharing:
    """One connection's arrangements for both directions."""

    def __init__(self) -> None:
        self.up = Uplink()
        self.down = Downlink()

    @staticmethod
    def of(connection: asyncssh.SSHClientConnection) -> "Sharing":
        sharing: Sharing | None = connection.get_extra_info("sharing")
        if sharing is None:
            sharing = Sharing()
            connection.set_extra_info(sharing=sharing)
            on_congestion(connection, sharing.up.pause, sharing.up.resume)
        return sharing


def window_among(streams: int) -> int:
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
