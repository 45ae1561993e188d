"""Telling which process on a server is which pane's shell."""

import asyncio
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from vaulterm.transport.probe.sources.parsing import ProcessDetails
from vaulterm.transport.probe.sources.via_script import ProcessSource

MAX_CANDIDATES = 256
# Shells started in one clock tick are ordered by process id, if their ids are this close.
MAX_PID_STEP = 500
_SERVER_NAMES = ("sshd", "dropbear", "tailscaled")
MAX_WRAPPERS = 5  # between a server and a shell


class ShellCandidate(NamedTuple):
    """A process that may be a pane's shell."""

    started: int
    pid: int
    marker: str | None
    wrapper: int | None = None  # the `login` or `su` above the shell, if the server started that

    @property
    def first_pid(self) -> int:
        return self.wrapper or self.pid


async def find_candidates(source: ProcessSource, taken: Collection[int]) -> list[ShellCandidate]:
    """The unclaimed terminal sessions that were started by whatever started the probe."""
    probe_ancestors = {ancestor.pid for ancestor in source.ancestors}
    for ancestor in source.ancestors:
        children = (await source.children(ancestor.pid))[:MAX_CANDIDATES]
        unclaimed = [pid for pid in children if pid not in taken and pid not in probe_ancestors]
        roots = await source.describe(unclaimed) if unclaimed else {}
        shells = {
            root: shell.pid
            for root, shell in (await _shells_below_wrappers(source, roots)).items()
            if shell.tty and shell.group == shell.pid and shell.pid not in taken
        }
        if shells:
            variables = await source.variables(list(shells.values()))
            return [
                ShellCandidate(roots[root].started, pid, env.get("LC_VAULTERM_PANE"), root)
                for root, pid in shells.items()
                if _is_same_connection(env := variables.get(pid, {}), source.ssh_connection)
            ]
        is_server = ancestor.name.startswith(_SERVER_NAMES) or not set(children).isdisjoint(taken)
        if is_server or ancestor.tty:
            break
    return []


async def _shells_below_wrappers(
    source: ProcessSource, roots: Mapping[int, ProcessDetails]
) -> dict[int, ProcessDetails]:
    """Each session's shell, below any `login`, `su` or `script` that wraps it.

    Tailscale SSH starts a shell under `login` and a command under `su`, which run as root. Our
    launch.sh then adds `script`. A session that has no process of ours yet is left out.
    """
    under_su = any(each.name in ("su", "login", "tailscaled") for each in source.ancestors[:2])
    shells, level = {}, dict(roots)
    for _ in range(MAX_WRAPPERS):
        users = await source.users([each.pid for each in level.values()]) if under_su else {}
        wrappers = {}
        for root, process in level.items():
            wraps_under_su = process.name == "script" or users.get(process.pid) != source.user
            if process.name == "login" or (under_su and wraps_under_su):
                wrappers[root] = process.pid
            else:
                shells[root] = process
        children = await asyncio.gather(*map(source.children, wrappers.values()))
        inner = {root: pids[0] for root, pids in zip(wrappers, children, strict=True) if pids}
        if not inner:
            break
        described = await source.describe(list(inner.values()))
        level = {root: described[pid] for root, pid in inner.items() if pid in described}
    return shells


def _is_same_connection(variables: Mapping[str, str], connection: str) -> bool:
    """Compare SSH_CONNECTION, which ps may cut: one process may start all connections' shells."""
    return not connection or connection.startswith(variables.get("SSH_CONNECTION", ""))


def match_shells(
    markers: Sequence[str], candidates: Sequence[ShellCandidate], *, settled: bool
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
    unmatched = [marker for marker in markers if marker not in matched]
    unclaimed = sorted(
        (candidate for candidate in candidates if candidate.pid not in matched.values()),
        key=lambda candidate: (candidate.started, candidate.first_pid),
    )
    order_is_clear = all(
        earlier.started < later.started or later.first_pid - earlier.first_pid <= MAX_PID_STEP
        for earlier, later in itertools.pairwise(unclaimed)
    )
    if settled and order_is_clear and len(unmatched) == len(unclaimed):
        matched |= {marker: shell.pid for marker, shell in zip(unmatched, unclaimed, strict=True)}
    return matched
