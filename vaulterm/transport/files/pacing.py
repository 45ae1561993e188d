"""Keeps a link full without a queue that would hold up typing on the same connection."""

import asyncio
import math
import time

SMALLEST_WINDOW = 64 * 1024
LARGEST_WINDOW = 8 * 1024 * 1024
LARGEST_CHUNK = 255 * 1024  # what OpenSSH takes in one request
TOLERATED_DELAY = 0.15  # seconds, beyond the quickest answer so far


class Pacer:
    """A window of bytes under way. It grows while answers come promptly, and else shrinks."""

    def __init__(self) -> None:
        self._window = SMALLEST_WINDOW
        self._under_way = 0
        self._quickest = math.inf
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    async def reserve(self, wanted: int) -> int:
        """Wait for room. Gives how much of `wanted` may go now."""
        async with self._turn:
            while self._under_way >= self._window:
                self._freed.clear()
                await self._freed.wait()
            size = min(wanted, self._window // 4, LARGEST_CHUNK)
            self._under_way += size
            return size

    def release(self, size: int, sent_at: float) -> None:
        taken = time.monotonic() - sent_at
        self._quickest = min(self._quickest, taken)
        change = size if taken < self._quickest + TOLERATED_DELAY else -size // 2
        self._window = max(SMALLEST_WINDOW, min(self._window + change, LARGEST_WINDOW))
        self._under_way -= size
        self._freed.set()
