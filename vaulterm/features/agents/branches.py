"""Keeps the git branch of each agent's pane current, and the names of tabs that follow it."""

import asyncio

from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import last_known_location
from vaulterm.workspace.workspace import Workspace

DEBOUNCE_SECONDS = 0.3
POLL_SECONDS = 10.0  # for a switch in the middle of a turn, or from outside
MAX_BRANCH = 120


class BranchFollower:
    """Reads branches when a pane on the same machine starts or ends something, and by polling."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._last_facts: dict[Pane, object] = {}
        self._stale: set[Machine] = set()
        self._reads: dict[tuple[Machine, str], asyncio.Task[None]] = {}
        self._debounce, self._poll = Timer(self._read_stale), Timer(self._read_all)
        workspace.pane_events.status_changed.connect(self._mark_stale)
        workspace.pane_events.closed.connect(lambda pane: self._last_facts.pop(pane, None))

    def close(self) -> None:
        self._debounce.cancel()
        self._poll.cancel()

    def _mark_stale(self, pane: Pane) -> None:
        status = pane.status
        facts = status.cwd, status.agent, status.state, status.settled
        if facts != self._last_facts.get(pane) and not pane.closed:
            self._last_facts[pane] = facts
            self._stale.add(pane.machine)
            self._debounce.schedule(DEBOUNCE_SECONDS)

    def _read_all(self) -> None:
        self._stale.update(pane.machine for pane in self._workspace.panes())
        self._read_stale()

    def _read_stale(self) -> None:
        stale, self._stale = self._stale, set()
        self._reads = {key: task for key, task in self._reads.items() if not task.done()}
        for tab in self._workspace.tabs:
            for pane in tab:
                if not _needs_branch(tab, pane):
                    pane.branch = None
                    continue
                self._poll.schedule(POLL_SECONDS)
                if pane.machine not in stale or not pane.connected:
                    continue
                location = last_known_location(pane)
                key = pane.machine, location.folder or ""
                if location.obstacle == "elsewhere":
                    pane.branch = None
                elif location.folder and key not in self._reads:
                    self._reads[key] = self._workspace.background.start(self._read(*key))

    async def _read(self, machine: Machine, folder: str) -> None:
        if (found := await machine.inspector.branch(folder)) is None:
            return
        branch = clean(found, MAX_BRANCH) or None
        changed = False
        for tab in self._workspace.tabs:
            for pane in tab:
                in_folder = pane.machine is machine and last_known_location(pane).folder == folder
                if in_folder and _needs_branch(tab, pane):
                    name = branch if _gives_tab_name(tab, pane) else tab.name
                    changed |= (pane.branch, tab.name) != (branch, name)
                    pane.branch, tab.name = branch, name
        if changed:
            self._workspace.rearrange()


def _gives_tab_name(tab: Tab, pane: Pane) -> bool:
    return tab.follows_branch and pane is min(tab.tiled, key=lambda each: not each.status.agent)


def _needs_branch(tab: Tab, pane: Pane) -> bool:
    named_alike = pane.branch is not None and pane.branch == tab.name
    return bool(pane.status.agent) or _gives_tab_name(tab, pane) or named_alike
