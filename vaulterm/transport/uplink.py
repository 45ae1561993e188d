"""Takes turns among the tunnels that send on one connection, so that keystrokes do not queue.

asyncssh sends whatever the channels' windows allow and ignores a full socket: 200 uploads would
put 400 MB ahead of the next key.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

BYTES_PER_TURN = 256 * 1024


class Uplink:
    def __init__(self) -> None:
        self._congested = False
        self._spent = 0
        self._waiting: deque[Callable[[], None]] = deque()

    @staticmethod
    def of(connection: "SSHClientConnection") -> "Uplink":
        """The connection's own, which hears from its transport when that is full."""
        uplink: Uplink | None = connection.get_extra_info("uplink")
        if uplink is None:
            uplink = Uplink()
            connection.set_extra_info(uplink=uplink)
            vars(connection).update(pause_writing=uplink._pause, resume_writing=uplink._resume)
        return uplink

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

    def _pause(self) -> None:
        self._congested = True

    def _resume(self) -> None:
        self._congested = False
        if not self._spent:
            self.spend(1)  # starts a turn, outside the transport's callback
