"""Reading the TCP sockets that /proc/net/tcp and lsof list. Anything malformed is skipped."""

import ipaddress
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.probe.script_client import ProbeRecords
from vaulterm.transport.probe.sources.parsing import to_number

MAX_LISTENERS = 1024

_LISTENING = "0A"
_PROC_ROW = regex(
    r" *[0-9]+: (?P<address>[0-9A-F]{8}|[0-9A-F]{32}):(?P<port>[0-9A-F]{4}) \S+ (?P<state>\w\w)"
    r"(?: +\S+){3} +(?P<uid>[0-9]{1,10}) +\S+ +(?P<inode>[0-9]{1,18})\b.*"
)
_DESCRIPTOR_INODE = regex(r" *([0-9]{1,18}) /proc/([0-9]{1,18})/fd/[0-9]+")
_LSOF_ADDRESS = regex(r"n\[?(\*|[0-9a-f:.]{2,45})\]?:([0-9]{1,5})")


class OwnedSocket(NamedTuple):
    address: str
    port: int
    uid: int


def proc_address(digits: str) -> str:
    """Decode an address from /proc/net/tcp or tcp6 on a little-endian machine."""
    raw = bytes.fromhex(digits)
    address = ipaddress.ip_address(b"".join(raw[at : at + 4][::-1] for at in range(0, len(raw), 4)))
    return str(getattr(address, "ipv4_mapped", None) or address)


def proc_sockets(records: ProbeRecords, kind: str) -> Iterator[tuple[int, OwnedSocket]]:
    """Yield (inode, socket) from /proc. `kind` is "listening", or "sockets" for connected ones."""
    for row in records.matches(kind, _PROC_ROW):
        # A socket with no inode is held by no process, and its uid means nothing.
        if (row["state"] == _LISTENING) == (kind == "listening") and int(row["inode"]):
            address, port = proc_address(row["address"]), int(row["port"], 16)
            yield int(row["inode"]), OwnedSocket(address, port, int(row["uid"]))


def lsof_sockets(records: ProbeRecords, wildcard: str) -> Iterator[tuple[int, OwnedSocket]]:
    """Yield (pid, socket) from lsof. Its `*`, for either address family, becomes `wildcard`."""
    pid = uid = None
    for row in records.lines("lsof"):
        if row.startswith("p"):
            pid, uid = to_number(row[1:]), None
        elif row.startswith("u"):
            uid = to_number(row[1:])
        elif pid and uid is not None and (name := _LSOF_ADDRESS.fullmatch(row)):
            address, port = name[1].replace("*", wildcard), int(name[2])
            if 0 < port < 65536:
                yield pid, OwnedSocket(address, port, uid)


def as_listeners(sockets: Iterator[tuple[int, OwnedSocket]]) -> list[tuple[int, ListeningSocket]]:
    return [(key, ListeningSocket(*socket[:2])) for key, socket in islice(sockets, MAX_LISTENERS)]


def proc_listeners(records: ProbeRecords) -> list[tuple[int, ListeningSocket]]:
    """The listening sockets in /proc, each with the id of a process that has it open."""
    by_inode = dict(as_listeners(proc_sockets(records, "listening")))
    rows = records.matches("inodes", _DESCRIPTOR_INODE)
    return [(int(row[2]), by_inode[int(row[1])]) for row in rows if int(row[1]) in by_inode]
