"""Which ports the programs in front listen on. The kernel's socket table is dear to read."""

import time
from typing import NamedTuple

from vaulterm.smart.events import Listener
from vaulterm.transport.probe.machines import Machine

# On a busy host the count of sockets never rests, so the older a process, the less often a
# change in it leads to a new look.
SOONEST_SECONDS = 0.9
SETTLED_SECONDS = 10.0
SHARE_OF_AGE = 0.5
LATEST_SECONDS = 60.0  # one socket closing while another opens leaves the count as it was


class _Reading(NamedTuple):
    listeners: list[Listener]
    socket_count: str
    read_at: float
    first_read_at: float

    def is_stale(self, socket_count: str, now: float) -> bool:
        age = self.read_at - self.first_read_at
        if socket_count and socket_count == self.socket_count:
            return now - self.read_at > min(SOONEST_SECONDS + 4 * age, LATEST_SECONDS)
        return now - self.read_at > min(max(SOONEST_SECONDS, age * SHARE_OF_AGE), SETTLED_SECONDS)


class Ports:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._readings: dict[int, _Reading] = {}
        self._socket_count = ""

    async def read(self, pids: set[int], socket_count: str) -> dict[int, list[Listener]]:
        now = time.monotonic()
        known = {pid: self._readings[pid] for pid in pids if pid in self._readings}
        # The table is read once for all, so all are brought up to date together.
        stale = any(reading.is_stale(socket_count, now) for reading in known.values())
        if socket_count and socket_count == self._socket_count:
            # No socket has opened, so a newcomer is looked at only if it lasts.
            known = dict.fromkeys(pids, _Reading([], socket_count, now, now)) | known
        self._socket_count = socket_count
        if wanted := pids if stale else pids - known.keys():
            for pid in wanted:
                first_read_at = known[pid].first_read_at if pid in known else now
                known[pid] = _Reading([], socket_count, now, first_read_at)
            for pid, listener in await self._machine.listeners_of(wanted):
                if pid in wanted:
                    known[pid].listeners.append(listener)
        self._readings = known
        return {pid: reading.listeners for pid, reading in known.items()}
