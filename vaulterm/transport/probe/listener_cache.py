"""The ports on which each process listens, cached because the kernel's table is slow to read."""

import time
from typing import NamedTuple

from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.probe.sources.via_script import ProcessSource

# A process's ports are read again when the host's count of sockets has changed. On a busy host it
# changes all the time, so the older the process, the longer the pause between two readings.
SOONEST_SECONDS = 0.9
SETTLED_SECONDS = 10.0
SHARE_OF_AGE = 0.5
LATEST_SECONDS = 60.0  # one socket closing while another opens leaves the count as it was


class _CachedListeners(NamedTuple):
    listeners: list[ListeningSocket]
    socket_count: str
    read_at: float
    first_read_at: float

    def is_stale(self, socket_count: str, now: float) -> bool:
        age = self.read_at - self.first_read_at
        if socket_count and socket_count == self.socket_count:
            return now - self.read_at > min(SOONEST_SECONDS + 4 * age, LATEST_SECONDS)
        return now - self.read_at > min(max(SOONEST_SECONDS, age * SHARE_OF_AGE), SETTLED_SECONDS)


class ListenerCache:
    """Remembers each process's listening ports, and reads them again when they may differ."""

    def __init__(self, source: ProcessSource) -> None:
        self._source = source
        self._cache: dict[int, _CachedListeners] = {}
        self._socket_count = ""

    async def read(self, pids: set[int]) -> dict[int, list[ListeningSocket]]:
        now = time.monotonic()
        socket_count = self._source.socket_count
        cached = {pid: self._cache[pid] for pid in pids if pid in self._cache}
        # The table is read once for all, so all are brought up to date together.
        stale = any(reading.is_stale(socket_count, now) for reading in cached.values())
        if socket_count and socket_count == self._socket_count:
            # No socket has opened, so a new process is read only if it is still there later.
            cached = dict.fromkeys(pids, _CachedListeners([], socket_count, now, now)) | cached
        self._socket_count = socket_count
        if to_read := pids if stale else pids - cached.keys():
            for pid in to_read:
                first_read_at = cached[pid].first_read_at if pid in cached else now
                cached[pid] = _CachedListeners([], socket_count, now, first_read_at)
            for pid, listener in await self._source.listeners_of(to_read):
                if pid in to_read:
                    cached[pid].listeners.append(listener)
        self._cache = cached
        return {pid: reading.listeners for pid, reading in cached.items()}
