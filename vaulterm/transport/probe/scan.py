"""A scan: one round of questions about a machine's shells, which ends in a report for each."""

import asyncio
import time
from collections.abc import Callable, Mapping
from itertools import islice

from msgspec import Struct

from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.transport.probe.listener_cache import ListenerCache
from vaulterm.transport.probe.multiplexers import find_client, multiplexer_of
from vaulterm.transport.probe.multiplexers.base import NotAnswering
from vaulterm.transport.probe.probed_shell import ProbedShell
from vaulterm.transport.probe.process_trees import ProcessTree, ProcessTreeReader
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.probe.tty_readers.schedule import TtySchedule, examine_due_terminals

CONFIRMATION_SECONDS = 0.5  # until a second scan of a multiplexer's pane that may be asking

# Reports go on for this long after any change, because a pane's status waits for some of them.
SETTLING_SECONDS = 5.0
FULL_SCAN_SECONDS = 30.0  # at the latest, since run times cover only a process's main thread
_NO_RUN_TIME = ("", "0 0 0")  # the process is gone, or the kernel keeps no such counters


class _ShellAtPrompt(Struct):
    shell: ProbedShell
    tree: ProcessTree
    changed_at: float
    full_scan_at: float
    run_times: list[str] | None = None  # of `pids`, just before a full scan

    @property
    def pids(self) -> tuple[int, ...]:
        return self.tree.shell.pid, *self.tree.background


class IdleShells:
    """Reads only the run times of idle shells: a process that has not run cannot have changed."""

    def __init__(self, source: ProcessSource) -> None:
        self._source = source
        self._at_prompt: dict[int, _ShellAtPrompt] = {}
        self._settled: list[_ShellAtPrompt] = []  # unchanged for SETTLING_SECONDS

    def select(self, shells: Mapping[int, ProbedShell], now: float) -> set[int]:
        """Begin a scan. Returns the shells that the scan may leave out."""
        self._at_prompt = {
            pid: each for pid, each in self._at_prompt.items() if shells.get(pid) is each.shell
        }
        self._settled = []
        since = now - SETTLING_SECONDS
        for entry in self._at_prompt.values():
            if entry.changed_at <= since and entry.shell.is_inactive_since(since):
                self._settled.append(entry)
            else:
                entry.run_times = None
        # Full scans fall on multiples of their period, so that all idle shells share one.
        period_start = now - now % FULL_SCAN_SECONDS
        return {
            entry.tree.shell.pid
            for entry in self._settled
            if entry.run_times and entry.full_scan_at >= period_start
        }

    async def any_has_run(self, now: float) -> bool:
        """Whether an idle shell ran; if so it gets a full scan next. Call it first in a scan."""
        pids = [pid for entry in self._settled for pid in entry.pids]
        answers, has_run = iter(await self._source.run_times(pids)), False
        for entry in self._settled:
            times = list(islice(answers, len(entry.pids)))
            if entry.run_times is None:
                if len(times) == len(entry.pids) and times[0].strip() not in _NO_RUN_TIME:
                    entry.run_times = times
            elif times != entry.run_times:
                entry.run_times = None
                entry.changed_at = now
                has_run = True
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
            self._at_prompt[pid] = _ShellAtPrompt(shell, tree, now, now)


class ShellScanner:
    """Makes each shell's ProcessReport. Questions share a round trip wherever they can."""

    def __init__(self, source: ProcessSource, is_watched: Callable[[ProbedShell], bool]) -> None:
        self._source = source
        self._is_watched = is_watched  # a pane may close, or turn detection off, during a scan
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
        has_run, needs_confirmation = await asyncio.gather(
            self._idle.any_has_run(now), self._scan_fully(active, idle)
        )
        if has_run:
            return 0.0
        return CONFIRMATION_SECONDS if needs_confirmation else None

    async def _scan_fully(self, shells: Mapping[int, ProbedShell], idle: set[int]) -> bool:
        """Scan and report. True if the screen of a multiplexer's pane was read anew."""
        source, asked_at = self._source, time.monotonic()
        requested = [pid for pid, probed in shells.items() if probed.report_requested]
        silent = [pid for pid, probed in shells.items() if probed.is_silent(asked_at)]
        for pid in requested:
            shells[pid].report_requested = False
            shells[pid].last_input_at = asked_at
        trees, wait_channels = await asyncio.gather(
            self._trees.read(shells, requested, silent), source.wait_channels(self._followed)
        )
        terminals: dict[TtySchedule, ProcessTree] = {}
        unanswered: dict[int, NotAnswering] = {}  # by the shell whose multiplexer is stuck
        for pid, tree in trees.items():
            try:
                trees[pid] = await self._add_terminals(shells[pid], tree, terminals)
            except NotAnswering as error:
                unanswered[pid] = error
                continue
            if pid in requested:
                (shells[pid].multiplexer or shells[pid].tty_schedule).request_examination()
        self._trees.forget_absent(idle)
        port_owners = {pid: _port_owners(shells[pid], tree) for pid, tree in trees.items()}
        examined, listening, _ = await asyncio.gather(
            examine_due_terminals(source, terminals, wait_channels),
            self._listeners.read(set().union(*port_owners.values())),
            self._read_tty_modes(shells, trees),
        )
        self._followed = [pid for schedule in terminals for pid in schedule.followed]
        read_screen = False
        for pid, probed in shells.items():
            panes: tuple[TmuxPane, ...] = ()
            if probed.multiplexer and pid in trees and pid not in unanswered:
                try:
                    panes = await probed.multiplexer.report_panes(examined)
                except NotAnswering as error:
                    unanswered[pid] = error
            read_screen |= any(p.screen and p.reading and p.reading.at >= asked_at for p in panes)
            self._idle.record_full_scan(pid, probed, trees.get(pid), asked_at)
            if not self._is_watched(probed):
                continue
            if pid in unanswered:
                # After one miss the last report stands: the server was busy, or is gone by now.
                if probed.multiplexer and probed.multiplexer.misses > 1:
                    probed.report_unknown(str(unanswered[pid]))
            elif pid not in trees:
                probed.report_unknown("The pane's shell cannot be seen.")
            # Between fork and exec, a new shell is still a copy of the server.
            elif not (tree := trees[pid]).shell.argv[0].startswith("sshd"):
                listeners = {each for owner in port_owners[pid] for each in listening[owner]}
                probed.shell_cwd = tree.shell_cwd
                schedule = probed.tty_schedule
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
                    reading=schedule.reading if schedule in terminals else None,
                    other_user=tree.other_user,
                    jobs=tree.jobs,
                    machine_names=source.names,
                )
                probed.report(report)
        return read_screen

    async def _add_terminals(
        self, probed: ProbedShell, tree: ProcessTree, terminals: dict[TtySchedule, ProcessTree]
    ) -> ProcessTree:
        """Add the pane's terminal, or those of its multiplexer. Returns the tree to report."""
        has_output = probed.take_new_output(tree.programs)
        if not (client := find_client(tree)):
            probed.multiplexer = None
            if not probed.has_agent(tree.programs):  # an agent always reads its terminal
                terminals[probed.tty_schedule] = tree
            return tree
        multiplexer = probed.multiplexer
        if not (multiplexer and (multiplexer.client, multiplexer.source) == (client, self._source)):
            multiplexer = probed.multiplexer = multiplexer_of(self._source, client, tree)
            has_output = True
        await multiplexer.scan(self._trees, probed.is_agent, printed=has_output)
        if not multiplexer.active_trees:
            return tree
        terminals |= multiplexer.terminals
        # A screen server is its first client's child, and so are all of its windows.
        end = tree.foreground.index(client) + 1 if client in tree.foreground else 0
        return tree._replace(foreground=tree.foreground[:end], other_user=None)

    async def _read_tty_modes(
        self, shells: Mapping[int, ProbedShell], trees: dict[int, ProcessTree]
    ) -> None:
        ttys = {}
        for pid, tree in trees.items():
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
    visible = [tree, *(probed.multiplexer.active_trees if probed.multiplexer else ())]
    return [process.pid for each in visible for process in each.programs]
