"""Where a pane's program runs: its account, files and network. Read anew before each use."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from vaulterm.smart.events import Process
from vaulterm.smart.programs.families import ClientProcess, as_client, process_name
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.multiplexers import is_multiplexer, multiplexer_of
from vaulterm.transport.probe.process_trees import (
    SHELL_NAMES,
    IsAgent,
    ProcessTree,
    ProcessTreeReader,
    is_interactive_shell,
)
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.via_script import ProcessSource, PsSource, join_pids

MAX_ATTEMPTS = 3
MAX_MULTIPLEXERS = 3  # one inside the other
_WRAPPERS = SHELL_NAMES | {"sudo", "doas", "su", "runuser", "script", "time", "timeout", "bwrap"}
# These run programs under a server that the probe cannot query.
_OPAQUE_MULTIPLEXERS = frozenset(
    {"zellij", "dtach", "abduco", "shpool", "tmate", "run0", "systemd-run"}
)


class ProgramPlace(NamedTuple):
    """Where the foreground program runs, compared with the login. In tmux, the active pane's."""

    program: Process  # the one that gets the keys: the shell itself at its prompt
    pids: tuple[int, ...]  # the shell and all in front of it, but for an agent's tools
    clients: tuple[ClientProcess, ...] = ()  # with any, what the pane shows may run somewhere else
    account: str | None = None  # None for the login's own; untrusted
    same_files: bool = True  # not in a chroot, or a mount namespace with other mounts
    same_network: bool = True
    cwd: str | None = None  # on the login's machine


class _ProcessContext(NamedTuple):
    """How one process differs from the probe."""

    account: str | None = None  # None for the probe's own
    same_files: bool = True
    same_network: bool = True
    executable: str = ""
    stdin: str = ""  # its path; empty if that may not be read


class _ForegroundUnlisted(MachineError):
    """The list of processes lacks the foreground one, which has just begun or is hidden."""


async def locate(source: ProcessSource, shell: int, is_agent: IsAgent) -> ProgramPlace:
    for _ in range(MAX_ATTEMPTS - 1):
        with contextlib.suppress(_ForegroundUnlisted):
            return await _locate_once(source, shell, is_agent)
    return await _locate_once(source, shell, is_agent)


async def _locate_once(source: ProcessSource, shell: int, is_agent: IsAgent) -> ProgramPlace:
    trees = ProcessTreeReader(source, max_described=parsing.MAX_DESCENDANTS + 1)
    tree = (await trees.read([shell], had_input=[shell])).get(shell)
    for _ in range(MAX_MULTIPLEXERS + 1):
        if not tree:
            break
        if len(tree.foreground) + len(tree.background) >= parsing.MAX_DESCENDANTS:
            raise MachineError(f"It has {parsing.MAX_DESCENDANTS} processes or more.")
        pids = [each.pid for each in (tree.shell, *tree.foreground)]
        contexts, fronts = await asyncio.gather(
            _read_context(source, pids), source.script.ask(("fronts", tree.shell.pid))
        )
        front = parsing.to_number(fronts.by_pid("front").get(tree.shell.pid, "")) or 0
        shell_alone = contexts.keys() <= {tree.shell.pid} and is_interactive_shell(tree.shell)
        if shell_alone and front > 0 and front != tree.shell.pid:
            raise _ForegroundUnlisted("The program in front is hidden from your account.")
        processes = _without_agent_tools(tree, contexts, is_agent)
        # A screen server is its first client's child, and so are all of its windows.
        client = next(filter(is_multiplexer, processes), None)
        processes = processes[: processes.index(client) + 1] if client else processes
        place = _build_place(tree, processes, contexts, is_agent)
        if place.clients or not place.same_files:
            return place
        if opaque := _OPAQUE_MULTIPLEXERS.intersection(map(process_name, processes)):
            raise MachineError(f"What runs inside {min(opaque)} cannot be seen.")
        if not client:
            return place
        if place.account:
            name = process_name(client)
            raise MachineError(f"What runs inside another account's {name} is hidden.")
        multiplexer = multiplexer_of(source, client, tree)
        await multiplexer.scan(trees, is_agent, printed=True)
        tree = next(iter(multiplexer.active_trees), None)
    raise MachineError("The program in front cannot be seen.")


def _without_agent_tools(
    tree: ProcessTree, contexts: Mapping[int, _ProcessContext], is_agent: IsAgent
) -> list[Process]:
    """Leave out an agent's tools and MCP servers, which may run anywhere and get no keys."""
    kept: list[Process] = []
    under_agent: set[int] = set()
    tools: set[int] = set()
    for process in (tree.shell, *tree.foreground):
        if (context := contexts.get(process.pid)) is None:
            continue  # the process has just ended
        reads_tty = context.stdin.startswith(("/dev/pts/", "/dev/tty"))
        has_keys = reads_tty if context.stdin else bool(tree.ttys.get(process.pid))
        if process.parent in tools or (process.parent in under_agent and not has_keys):
            tools.add(process.pid)
            continue
        if is_agent([process]) or process.parent in under_agent:
            under_agent.add(process.pid)
        kept.append(process)
    if not kept:
        raise MachineError("The pane's shell cannot be seen.")
    return kept


def _build_place(
    tree: ProcessTree,
    processes: list[Process],
    contexts: Mapping[int, _ProcessContext],
    is_agent: IsAgent,
) -> ProgramPlace:
    relevant = [contexts[process.pid] for process in processes]
    clients = (as_client(each, processes, contexts[each.pid].executable) for each in processes)
    # sudo itself is root's, whatever account it leads to.
    accounts = [each.account for each in relevant if each.account]
    return ProgramPlace(
        program=_program_with_keys(processes, is_agent),
        pids=tuple(process.pid for process in processes),
        clients=tuple(filter(None, clients)),
        account=max(reversed(accounts), key=lambda name: name != "root", default=None),
        same_files=all(each.same_files for each in relevant),
        same_network=all(each.same_network for each in relevant),
        cwd=tree.cwd,
    )


def _program_with_keys(processes: list[Process], is_agent: IsAgent) -> Process:
    """The agent, or else what the innermost shell runs, or else that shell."""
    if agent := next((each for each in reversed(processes) if is_agent([each])), None):
        return agent
    shells = [index for index, each in enumerate(processes) if is_interactive_shell(each)]
    inner = processes[max(shells, default=0) :]
    return next((each for each in inner if process_name(each) not in _WRAPPERS), inner[-1])


async def _read_context(source: ProcessSource, pids: list[int]) -> dict[int, _ProcessContext]:
    source.script.load("inspect.sh")
    if isinstance(source, PsSource):
        users, records = await asyncio.gather(
            source.users(pids), source.script.ask(("ps_inputs", join_pids(pids)))
        )
        inputs = dict(parsing.lsof_names(records.lines("inputs")))
        return {
            pid: _ProcessContext(None if user == source.user else user, stdin=inputs.get(pid, ""))
            for pid, user in users.items()
            if user
        }
    records = await source.script.ask(("surroundings", *pids))
    # Each row of `ls -l` ends with "/proc/PID/NAME -> TARGET".
    rows = (row.partition(" /proc/")[2] for row in records.lines("links"))
    links = dict(row.partition(" -> ")[::2] for row in rows)
    files, networks = records.by_pid("other_files"), records.by_pid("other_network")
    return {
        pid: _ProcessContext(
            account or None,
            pid not in files,
            pid not in networks,
            links.get(f"{pid}/exe", "").removesuffix(" (deleted)"),
            links.get(f"{pid}/fd/0", ""),
        )
        for pid, account in records.by_pid("account").items()
    }
