"""Which programs and accounts listen on which ports. The kernel's socket table is slow to read."""

import time
from itertools import islice
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.events import Listener
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.process_sources import ProcessSource
from vaulterm.transport.probe.script import Records
from vaulterm.transport.probe.sockets import OwnedSocket, lsof_sockets, proc_sockets

# A process's ports are read again when the host's count of sockets has changed. On a busy host it
# changes all the time, so the older the process, the longer the pause between two readings.
SOONEST_SECONDS = 0.9
SETTLED_SECONDS = 10.0
SHARE_OF_AGE = 0.5
LATEST_SECONDS = 60.0  # one socket closing while another opens leaves the count as it was

MAX_SOCKETS = 4096  # a longer table counts as unreadable: the part left out could hide a listener
MAX_NAME_CHARACTERS = 64


class PortTable(NamedTuple):
    """A host's sockets. Without /proc, only those that lsof shows to the login's account."""

    hostname: str
    uid: int  # the login's
    sockets: tuple[OwnedSocket, ...]  # the listening ones
    accepted: tuple[OwnedSocket, ...] = ()  # connections to the port that was asked about

    def listeners(self, uid: int) -> list[Listener]:
        return [Listener(each.address, each.port) for each in self.sockets if each.uid == uid]

    def owners(self, address: str, port: int) -> set[int]:
        """The uids that would get a connection. The kernel prefers the most specific address."""
        if address == "localhost":
            return self.owners("127.0.0.1", port) | self.owners("::1", port)
        for bound in (address, "::") if ":" in address else (address, "0.0.0.0", "::"):
            if uids := {each.uid for each in self.sockets if each[:2] == (bound, port)}:
                return uids
        return set()


async def read_port_table(
    source: ProcessSource, accepted_on: int | None = None
) -> PortTable | None:
    source.script.load("ports.sh")
    more = [("port_sockets", f"{accepted_on:04X}")] if accepted_on else []
    records = await source.script.ask(("port_table",), *more)
    return parse_port_table(source.names[0] if source.names else "", records)


def parse_port_table(hostname: str, records: Records) -> PortTable | None:
    uid = parsing.to_number(records.text("uid"))
    rows = len(records.lines("listening")) + len(records.lines("lsof"))
    if uid is None or not 0 < rows <= MAX_SOCKETS:
        return None
    listening = (*proc_sockets(records, "listening"), *lsof_sockets(records, wildcard="::"))
    accepted = islice(proc_sockets(records, "sockets"), MAX_SOCKETS)
    return PortTable(
        clean(hostname, MAX_NAME_CHARACTERS),
        uid,
        tuple(socket for _, socket in listening),
        tuple(socket for _, socket in accepted),
    )


class _CachedListeners(NamedTuple):
    listeners: list[Listener]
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
        self._readings: dict[int, _CachedListeners] = {}
        self._socket_count = ""

    async def read(self, pids: set[int]) -> dict[int, list[Listener]]:
        now, socket_count = time.monotonic(), self._source.socket_count
        known = {pid: self._readings[pid] for pid in pids if pid in self._readings}
        # The table is read once for all, so all are brought up to date together.
        stale = any(reading.is_stale(socket_count, now) for reading in known.values())
        if socket_count and socket_count == self._socket_count:
            # No socket has opened, so a new process is read only if it is still there later.
            known = dict.fromkeys(pids, _CachedListeners([], socket_count, now, now)) | known
        self._socket_count = socket_count
        if wanted := pids if stale else pids - known.keys():
            for pid in wanted:
                first_read_at = known[pid].first_read_at if pid in known else now
                known[pid] = _CachedListeners([], socket_count, now, first_read_at)
            for pid, listener in await self._source.listeners_of(wanted):
                if pid in wanted:
                    known[pid].listeners.append(listener)
        self._readings = known
        return {pid: reading.listeners for pid, reading in known.items()}
