"""Telling which process on a server is which pane's shell."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from vaulterm.transport.probe.machines import Machine

MAX_CANDIDATES = 256
# Shells born in one clock tick are told apart by process id, if ids are seen to count upwards.
MAX_PID_STEP = 500
_SERVER_NAMES = ("sshd", "dropbear")


class Candidate(NamedTuple):
    started: int
    pid: int
    marker: str | None


async def find_candidates(machine: Machine, taken: Collection[int]) -> list[Candidate]:
    """The unclaimed terminal sessions that were started by whatever started the probe."""
    ours = {ancestor.pid for ancestor in machine.ancestors}
    for ancestor in machine.ancestors:
        children = (await machine.children(ancestor.pid))[:MAX_CANDIDATES]
        unclaimed = [pid for pid in children if pid not in taken and pid not in ours]
        described = await machine.describe(unclaimed) if unclaimed else {}
        leaders = [found for found in described.values() if found.tty and found.group == found.pid]
        if leaders:
            variables = await machine.variables([leader.pid for leader in leaders])
            return [
                Candidate(leader.started, leader.pid, own.get("LC_VAULTERM_PANE"))
                for leader in leaders
                if _same_connection(own := variables.get(leader.pid, {}), machine.ssh_connection)
            ]
        serves_us = ancestor.name.startswith(_SERVER_NAMES) or not set(children).isdisjoint(taken)
        if serves_us or ancestor.tty:
            break
    return []


def _same_connection(variables: Mapping[str, str], connection: str) -> bool:
    """Some servers start every connection's shells from one process. ps cuts values short."""
    return not connection or connection.startswith(variables.get("SSH_CONNECTION", ""))


def match_shells(
    markers: Sequence[str], candidates: Sequence[Candidate], *, settled: bool
) -> dict[str, int]:
    """Pair panes, given in the order in which the server started them, with processes.

    Without a marker the order decides, but only if nothing opened or closed during the search
    (`settled`) and there is exactly one process for each pane.
    """
    matched = {}
    for marker in markers:
        carriers = [candidate.pid for candidate in candidates if candidate.marker == marker]
        if len(carriers) == 1:
            matched[marker] = carriers[0]
    panes = [marker for marker in markers if marker not in matched]
    rest = sorted(
        (candidate for candidate in candidates if candidate.pid not in matched.values()),
        key=lambda candidate: (candidate.started, candidate.pid),
    )
    order_is_clear = all(
        earlier.started < later.started or later.pid - earlier.pid <= MAX_PID_STEP
        for earlier, later in itertools.pairwise(rest)
    )
    if settled and order_is_clear and len(panes) == len(rest):
        matched |= {marker: shell.pid for marker, shell in zip(panes, rest, strict=True)}
    return matched
