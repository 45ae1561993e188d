"""Which account listens on which of a machine's ports."""

from itertools import islice
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.probe.script_client import ProbeRecords
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.sockets import OwnedSocket, lsof_sockets, proc_sockets
from vaulterm.transport.probe.sources.via_script import ProcessSource

MAX_SOCKETS = 4096  # a longer table counts as unreadable: the part left out could hide a listener
MAX_NAME_CHARACTERS = 64


class PortTable(NamedTuple):
    """A host's sockets. Without /proc, only those that lsof shows to the login's account."""

    hostname: str
    uid: int  # the login's
    sockets: tuple[OwnedSocket, ...]  # the listening ones
    accepted: tuple[OwnedSocket, ...] = ()  # connections to the port that was asked about

    def listeners(self, uid: int) -> list[ListeningSocket]:
        return [
            ListeningSocket(each.address, each.port) for each in self.sockets if each.uid == uid
        ]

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


def parse_port_table(hostname: str, records: ProbeRecords) -> PortTable | None:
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
