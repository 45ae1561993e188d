"""Which programs and accounts listen on which ports. The kernel's socket table is slow to read."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.events import Listener
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.process_sources import ProcessSource
from vaulterm.transport.probe.script import Record

# On a busy host the count of sockets changes all the time, so the older a process, the less often a
# change in it leads to a new look.
SOONEST_SECONDS = 0.9
SETTLED_SECONDS = 10.0
SHARE_OF_AGE = 0.5
LATEST_SECONDS = 60.0  # one socket closing while another opens leaves the count as it was

MAX_SOCKETS = 4096  # a longer table counts as unreadable: the part left out could hide a listener
MAX_NAME_CHARACTERS = 64
_LISTENING = "0A"
_ROW = regex(
    r" *[0-9]+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) \S+ ([0-9A-F]{2})(?: +\S+){3}"
    r" +([0-9]{1,10}) +\S+ +([0-9]{1,18})\b"
)


class OwnedSocket(NamedTuple):
    address: str
    port: int
    uid: int


class PortTable(NamedTuple):
    """Without /proc, it has only the sockets that lsof shows to the login's account."""

    hostname: str
    uid: int  # the login's
    sockets: tuple[OwnedSocket, ...]  # the listening ones
    accepted: tuple[OwnedSocket, ...] = ()  # connections to the port that was asked about

    def listeners(self, uid: int) -> list[Listener]:
        return [Listener(each.address, each.port) for each in self.sockets if each.uid == uid]

    def owners(self, address: str, port: int) -> set[int]:
        """Whose server gets a connection to it. The kernel prefers the closest address."""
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


def parse_port_table(hostname: str, records: list[Record]) -> PortTable | None:
    uid = parsing.to_number("".join(parsing.texts(records, "uid")))
    rows, lsof_rows = parsing.lines(records, "listening"), parsing.lines(records, "lsof")
    if uid is None or not (rows or lsof_rows) or len(rows) + len(lsof_rows) > MAX_SOCKETS:
        return None
    sockets = (*_proc_sockets(rows, listening=True), *_lsof_sockets(lsof_rows))
    accepted = _proc_sockets(parsing.lines(records, "sockets")[:MAX_SOCKETS], listening=False)
    return PortTable(clean(hostname, MAX_NAME_CHARACTERS), uid, sockets, tuple(accepted))


def _proc_sockets(rows: Iterable[str], *, listening: bool) -> Iterator[OwnedSocket]:
    for match in filter(None, map(_ROW.match, rows)):
        # A socket with no inode is held by no process, and its uid means nothing.
        if (match[3] == _LISTENING) == listening and int(match[5]):
            yield OwnedSocket(parsing.proc_address(match[1]), int(match[2], 16), int(match[4]))


def _lsof_sockets(rows: Iterable[str]) -> Iterator[OwnedSocket]:
    uid = None
    for row in rows:
        if row.startswith(("p", "u")):
            uid = parsing.to_number(row[1:]) if row[0] == "u" else None
        elif uid is not None and (name := re.fullmatch(r"n\[?([*0-9a-f:.]+)\]?:([0-9]{1,5})", row)):
            # lsof writes either family's wildcard as `*`, and `::` stands for both.
            yield OwnedSocket(name[1].replace("*", "::"), int(name[2]), uid)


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


class Ports:
    """Remembers each process's listening ports, and reads them again when they may differ."""

    def __init__(self, source: ProcessSource) -> None:
        self._source = source
        self._readings: dict[int, _CachedListeners] = {}
        self._socket_count = ""

    async def read(self, pids: set[int], socket_count: str) -> dict[int, list[Listener]]:
        now = time.monotonic()
        known = {pid: self._readings[pid] for pid in pids if pid in self._readings}
        # The table is read once for all, so all are brought up to date together.
        stale = any(reading.is_stale(socket_count, now) for reading in known.values())
        if socket_count and socket_count == self._socket_count:
            # No socket has opened, so a newcomer is looked at only if it lasts.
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
