"""One look at every watched shell of a machine, from the questions to the reports."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.multiplexers.base import NotAnswering
from vaulterm.transport.probe.multiplexers.clients import find_client, multiplexer_of
from vaulterm.transport.probe.ports import Ports
from vaulterm.transport.probe.readers.examination import examine
from vaulterm.transport.probe.readers.terminal import Terminal
from vaulterm.transport.probe.trees import Tree, Trees
from vaulterm.transport.probe.watch import Watch

log = logging.getLogger(__name__)


class Surveyor:
    """Questions that do not depend on each other go out together, to share a round trip."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._trees = Trees(machine)
        self._ports = Ports(machine)
        self._followed: list[int] = []

    async def look(self, watches: Mapping[int, Watch], wanted: Callable[[Watch], bool]) -> bool:
        """Report to each watch that is still `wanted`. True if a window's screen was read anew."""
        machine, asked_at = self._machine, time.monotonic()
        stirred = [pid for pid, watch in watches.items() if watch.stirred]
        silent = [pid for pid, watch in watches.items() if watch.is_silent(asked_at)]
        for pid in stirred:
            watches[pid].stirred = False
        found, places = await asyncio.gather(
            self._trees.read(watches, stirred, silent), machine.places(self._followed)
        )
        terminals: dict[Terminal, Tree] = {}
        stuck: dict[int, NotAnswering] = {}
        for pid, tree in found.items():
            try:
                found[pid], own = await self._terminals(watches[pid], tree)
            except NotAnswering as error:
                stuck[pid] = error
                continue
            terminals |= own
            if pid in stirred:
                (watches[pid].tmux or watches[pid].terminal).demand()
        self._trees.forget_absent()
        programs = {pid: _in_front(watches[pid], tree) for pid, tree in found.items()}
        examined, listening, _ = await asyncio.gather(
            examine(machine, terminals, places),
            self._ports.read(set().union(*programs.values()), self._trees.socket_count),
            self._read_tty_modes(watches, found),
        )
        self._followed = [pid for terminal in terminals for pid in terminal.followed]
        confirm = False
        for pid, watch in watches.items():
            panes: tuple[TmuxPane, ...] = ()
            if watch.tmux and pid in found and pid not in stuck:
                try:
                    panes = await watch.tmux.panes(examined)
                except NotAnswering as error:
                    stuck[pid] = error
            confirm |= any(p.screen and p.reading and p.reading.at >= asked_at for p in panes)
            if not wanted(watch):
                continue
            if pid in stuck:
                # After one miss the last report stands: the server was busy, or is gone by now.
                if watch.tmux and watch.tmux.misses > 1:
                    watch.report_unknown(str(stuck[pid]))
            elif pid not in found:
                watch.report_unknown("The pane's shell cannot be seen.")
            # Between fork and exec, a new shell is still a copy of the server.
            elif not (tree := found[pid]).shell.argv[0].startswith("sshd"):
                listeners = {each for owner in programs[pid] for each in listening[owner]}
                watch.unknown, watch.shell_cwd = None, tree.shell_cwd
                report = ProcessReport(
                    asked_at=asked_at,
                    shell=tree.shell,
                    foreground=tree.foreground,
                    cwd=tree.cwd,
                    listeners=tuple(sorted(listeners)),
                    tty=tree.tty,
                    tty_mode=watch.tty_mode,
                    tmux=panes,
                    background=tree.background,
                    reading=watch.terminal.reading if watch.terminal in terminals else None,
                    guest=tree.guest,
                    jobs=tree.jobs,
                    machine_names=machine.names,
                )
                _deliver(watch, report)
        return confirm

    async def _terminals(self, watch: Watch, tree: Tree) -> tuple[Tree, dict[Terminal, Tree]]:
        """The terminals behind a pane: its own, or those of the multiplexer that it shows."""
        printed = watch.take_output(tree.programs)
        if not (client := find_client(tree)):
            watch.tmux = None
            return tree, {} if watch.has_agent(tree.programs) else {watch.terminal: tree}
        if not watch.tmux or watch.tmux.client != client or watch.tmux.machine is not self._machine:
            watch.tmux, printed = multiplexer_of(self._machine, client, tree), True
        multiplexer = watch.tmux
        await multiplexer.look(self._trees, watch.is_agent, printed=printed)
        if not multiplexer.active_trees:
            return tree, {}
        # A screen server is its first client's child, and so are all of its windows.
        end = tree.foreground.index(client) + 1 if client in tree.foreground else 0
        return tree._replace(foreground=tree.foreground[:end], guest=None), multiplexer.terminals

    async def _read_tty_modes(self, watches: Mapping[int, Watch], found: dict[int, Tree]) -> None:
        ttys = {}
        for pid, tree in found.items():
            watch = watches[pid]
            if watch.read_tty_mode:
                watch.tty_mode = watch.read_tty_mode()
            elif tree.tty and watch.needs_tty_mode(tree.programs):
                ttys[pid] = tree.tty
        if ttys:
            for pid, mode in (await self._machine.tty_modes(ttys)).items():
                watches[pid].tty_mode = mode


def _in_front(watch: Watch, tree: Tree) -> list[int]:
    """The processes whose ports are the pane's."""
    shown = [tree, *(watch.tmux.active_trees if watch.tmux else ())]
    return [process.pid for each in shown for process in each.programs]


def _deliver(watch: Watch, report: ProcessReport) -> None:
    try:
        watch.on_report(report)
    except Exception:
        log.exception("A pane could not take its process report")
