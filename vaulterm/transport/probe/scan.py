"""A scan: one round of questions about a machine's shells, which ends in a report for each."""

import asyncio
import time
from collections.abc import Callable, Mapping

from msgspec import Struct

from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.transport.probe.listener_cache import ListenerCache
from vaulterm.transport.probe.multiplexers import find_client, multiplexer_of
from vaulterm.transport.probe.multiplexers.base import NotAnswering
from vaulterm.transport.probe.probed_shell import ProbedShell
from vaulterm.transport.probe.process_trees import ProcessTree, ProcessTreeReader
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.probe.tty_readers.schedule import TtySchedule, examine

CONFIRMATION_SECONDS = 0.5  # until a second scan of a window that may be asking

# Reports go on for this long after any change, because a pane's status waits for some of them.
SETTLING_SECONDS = 5.0
FULL_SCAN_SECONDS = 30.0  # at the latest, since only the main thread of a process is followed
_NOT_COUNTED = ("", "0 0 0")  # the process is gone, or the kernel keeps no such counters


class _AtPrompt(Struct):
    shell: ProbedShell
    tree: ProcessTree
    pids: tuple[int, ...]  # the shell and all its descendants
    changed_at: float
    full_scan_at: float
    run_times: list[str] | None = None  # as they were just before a full scan


class IdleShells:
    """Reads only the run times of idle shells: a process that has not run cannot have changed."""

    def __init__(self, source: ProcessSource) -> None:
        self._source = source
        self._at_prompt: dict[int, _AtPrompt] = {}
        self._settled: list[_AtPrompt] = []  # those that have been calm for SETTLING_SECONDS

    def select(self, shells: Mapping[int, ProbedShell], now: float) -> set[int]:
        """Begin a scan. Returns the shells that it may leave out."""
        self._at_prompt = {
            pid: each for pid, each in self._at_prompt.items() if shells.get(pid) is each.shell
        }
        self._settled, idle, calm_since = [], set(), now - SETTLING_SECONDS
        for pid, each in self._at_prompt.items():
            if each.changed_at > calm_since or not each.shell.is_untouched_since(calm_since):
                each.run_times = None
                continue
            self._settled.append(each)
            # By the clock, so that all idle shells share one full scan.
            if each.run_times and each.full_scan_at >= now - now % FULL_SCAN_SECONDS:
                idle.add(pid)
        return idle

    async def any_has_run(self, now: float) -> bool:
        """Whether an idle shell ran; if so it gets a full scan next. Call it first in a scan."""
        times = await self._source.run_times([pid for each in self._settled for pid in each.pids])
        start, has_run = 0, False
        for each in self._settled:
            own = times[start : start + len(each.pids)]
            start += len(each.pids)
            if each.run_times is None:
                counted = len(own) == len(each.pids) and own[0].strip() not in _NOT_COUNTED
                each.run_times = own if counted else None
            elif own != each.run_times:
                each.run_times, each.changed_at, has_run = None, now, True
        return has_run

    def record_full_scan(
        self, pid: int, shell: ProbedShell, tree: ProcessTree | None, now: float
    ) -> None:
        known = self._at_prompt.get(pid)
        if not tree or tree.programs or shell.multiplexer or shell.tty_schedule.is_due(now):
            self._at_prompt.pop(pid, None)
        elif known and known.tree == tree:
            known.full_scan_at = now
        else:
            self._at_prompt[pid] = _AtPrompt(shell, tree, (pid, *tree.background), now, now)


class ShellScanner:
    """Makes each shell's ProcessReport. Questions share a round trip wherever they can."""

    def __init__(self, source: ProcessSource, is_wanted: Callable[[ProbedShell], bool]) -> None:
        self._source = source
        self._is_wanted = is_wanted  # a pane may close, or turn detection off, during a scan
        self._trees = ProcessTreeReader(source)
        self._listeners = ListenerCache(source)
        self._idle = IdleShells(source)
        self._followed: list[int] = []  # the processes whose wait channels the next scan reads

    async def scan(self, shells: Mapping[int, ProbedShell]) -> float | None:
        """Report to each shell. Returns the seconds until an extra scan, if one is needed."""
        now = time.monotonic()
        idle = self._idle.select(shells, now)
        if len(idle) == len(shells):
            return 0.0 if await self._idle.any_has_run(now) else None
        active = {pid: probed for pid, probed in shells.items() if pid not in idle}
        has_run, confirm = await asyncio.gather(
            self._idle.any_has_run(now), self._scan_fully(active, idle)
        )
        if has_run:
            return 0.0
        return CONFIRMATION_SECONDS if confirm else None

    async def _scan_fully(self, shells: Mapping[int, ProbedShell], idle: set[int]) -> bool:
        """True if the screen of a multiplexer's window was read anew."""
        source, asked_at = self._source, time.monotonic()
        had_input = [pid for pid, probed in shells.items() if probed.report_requested]
        silent = [pid for pid, probed in shells.items() if probed.is_silent(asked_at)]
        for pid in had_input:
            shells[pid].report_requested, shells[pid].last_input_at = False, asked_at
        found, wait_channels = await asyncio.gather(
            self._trees.read(shells, had_input, silent), source.wait_channels(self._followed)
        )
        terminals: dict[TtySchedule, ProcessTree] = {}
        stuck: dict[int, NotAnswering] = {}
        for pid, tree in found.items():
            try:
                found[pid], own = await self._find_terminals(shells[pid], tree)
            except NotAnswering as error:
                stuck[pid] = error
                continue
            terminals |= own
            if pid in had_input:
                (shells[pid].multiplexer or shells[pid].tty_schedule).demand()
        self._trees.forget_absent(idle)
        programs = {pid: _port_owners(shells[pid], tree) for pid, tree in found.items()}
        examined, listening, _ = await asyncio.gather(
            examine(source, terminals, wait_channels),
            self._listeners.read(set().union(*programs.values())),
            self._read_tty_modes(shells, found),
        )
        self._followed = [pid for schedule in terminals for pid in schedule.followed]
        confirm = False
        for pid, probed in shells.items():
            panes: tuple[TmuxPane, ...] = ()
            if probed.multiplexer and pid in found and pid not in stuck:
                try:
                    panes = await probed.multiplexer.panes(examined)
                except NotAnswering as error:
                    stuck[pid] = error
            confirm |= any(p.screen and p.reading and p.reading.at >= asked_at for p in panes)
            self._idle.record_full_scan(pid, probed, found.get(pid), asked_at)
            if not self._is_wanted(probed):
                continue
            if pid in stuck:
                # After one miss the last report stands: the server was busy, or is gone by now.
                if probed.multiplexer and probed.multiplexer.misses > 1:
                    probed.report_unknown(str(stuck[pid]))
            elif pid not in found:
                probed.report_unknown("The pane's shell cannot be seen.")
            # Between fork and exec, a new shell is still a copy of the server.
            elif not (tree := found[pid]).shell.argv[0].startswith("sshd"):
                listeners = {each for owner in programs[pid] for each in listening[owner]}
                probed.shell_cwd = tree.shell_cwd
                report = ProcessReport(
                    asked_at=asked_at,
                    shell=tree.shell,
                    foreground=tree.foreground,
                    cwd=tree.cwd,
                    listeners=tuple(sorted(listeners)),
                    tty=tree.tty,
                    tty_mode=probed.tty_mode,
                    tmux=panes,
                    background=tree.background,
                    reading=probed.tty_schedule.reading
                    if probed.tty_schedule in terminals
                    else None,
                    guest=tree.guest,
                    jobs=tree.jobs,
                    machine_names=source.names,
                )
                probed.report(report)
        return confirm

    async def _find_terminals(
        self, probed: ProbedShell, tree: ProcessTree
    ) -> tuple[ProcessTree, dict[TtySchedule, ProcessTree]]:
        """The terminals behind a pane: its own, or those of the multiplexer that it shows."""
        printed = probed.take_output(tree.programs)
        if not (client := find_client(tree)):
            probed.multiplexer = None
            return tree, {} if probed.has_agent(tree.programs) else {probed.tty_schedule: tree}
        multiplexer = probed.multiplexer
        if not (multiplexer and (multiplexer.client, multiplexer.source) == (client, self._source)):
            multiplexer = probed.multiplexer = multiplexer_of(self._source, client, tree)
            printed = True
        await multiplexer.scan(self._trees, probed.is_agent, printed=printed)
        if not multiplexer.active_trees:
            return tree, {}
        # A screen server is its first client's child, and so are all of its windows.
        end = tree.foreground.index(client) + 1 if client in tree.foreground else 0
        return tree._replace(foreground=tree.foreground[:end], guest=None), multiplexer.terminals

    async def _read_tty_modes(
        self, shells: Mapping[int, ProbedShell], found: dict[int, ProcessTree]
    ) -> None:
        ttys = {}
        for pid, tree in found.items():
            probed = shells[pid]
            if probed.read_tty_mode:
                probed.tty_mode = probed.read_tty_mode()
            elif tree.tty and probed.needs_tty_mode(tree.programs):
                ttys[pid] = tree.tty
        if ttys:
            for pid, mode in (await self._source.tty_modes(ttys)).items():
                shells[pid].tty_mode = mode


def _port_owners(probed: ProbedShell, tree: ProcessTree) -> list[int]:
    """The processes whose ports are the pane's."""
    shown = [tree, *(probed.multiplexer.active_trees if probed.multiplexer else ())]
    return [process.pid for each in shown for process in each.programs]
