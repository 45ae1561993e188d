"""Saves tabs, splits, names and folders, and brings them back. It never runs a command."""

import asyncio
import itertools
from collections.abc import Callable, Iterable, Iterator

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import ConfigError, Host
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.saved import (
    LayoutFile,
    SavedNode,
    SavedPane,
    SavedSplit,
    SavedTab,
    read_tab,
)
from vaulterm.workspace.layout.splits import Split, SplitNode
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.manager import WindowManager
from vaulterm.workspace.workspace import Workspace

SAVE_DELAY_SECONDS = 1.0
PROMPT_SAVE_SECONDS = 0.1  # for tabs and splits, so that a killed hub loses none


class LayoutSaver:
    """Writes the layout soon after each change, as the window last used shows it."""

    def __init__(self, workspace: Workspace, windows: WindowManager) -> None:
        self._windows = windows
        self._workspace = workspace
        self._file = LayoutFile(workspace.stores, workspace.instance)
        self._saved: list[SavedTab] = []
        self._kept: set[str | None] = {None}  # the sessions that the file names
        self._failing = False
        self._writing = asyncio.Lock()
        self._due = Timer(lambda: workspace.background.start(self.save()))
        self._restoring = asyncio.Lock()
        events = workspace.pane_events
        self._disconnects = [
            workspace.rearranged.connect(lambda: self._due.within(PROMPT_SAVE_SECONDS)),
            connect_all(
                self._schedule_save,
                events.opened,
                events.connection_changed,
                events.host_changed,
                events.status_changed,
                events.feature_data_changed,
            ),
        ]

    async def restore(self, kept_on: str | None = None) -> bool:
        """Reopen the saved tabs, or with `kept_on` only the kept sessions of that host."""
        async with self._restoring:  # two launches at once must not both reopen a tab
            return await self._restore(kept_on)

    async def _restore(self, kept_on: str | None) -> bool:
        active = None
        ownerless = await self._file.ownerless()
        for entry in [each for each in ownerless if each not in self._file.taken]:
            saved = read_tab(entry)
            if kept_on is not None and not (saved and kept_on in saved.kept_hosts):
                continue
            try:
                tab = saved and await self._reopen(saved)
            except (ConfigError, CommandError) as error:
                self._file.postponed.append(entry)
                self._workspace.report(CommandError(f"A tab could not be reopened. {error}"))
                continue
            self._file.taken.append(entry)
            if saved is None:
                self._workspace.report(CommandError("A saved tab was damaged, and is left out."))
            elif tab and (saved.active or active is None):
                active = tab
        if active:
            self._windows.current.go_to(active.focused)
        return active is not None

    async def take(self, wanted: Callable[[SavedPane], bool]) -> list[SavedPane]:
        """The panes of each saved tab that has a wanted one. The caller replaces those tabs."""
        taken: list[SavedPane] = []
        async with self._restoring:
            for entry in await self._file.ownerless():
                saved = None if entry in self._file.taken else read_tab(entry)
                if saved and any(map(wanted, saved.root.panes())):
                    self._file.taken.append(entry)
                    taken += saved.root.panes()
        return taken

    async def reopen_alone(self, panes: Iterable[SavedPane]) -> None:
        """Give each of these, which `take` gave, a tab of its own."""
        for pane in panes:
            try:
                await self._reopen(SavedTab(pane))
            except (ConfigError, CommandError) as error:
                self._workspace.report(CommandError(f"A tab could not be reopened. {error}"))

    async def save(self) -> str | None:
        """Gives the reason if it could not."""
        async with self._writing:
            mine = [self._describe(tab) for tab in self._workspace.tabs]
            if mine == self._saved:
                return None
            try:
                await self._file.replace_own(mine)
            except (ConfigError, OSError) as error:
                if not self._failing:
                    self._workspace.report(CommandError(f"The layout is not being saved. {error}"))
                self._failing = True
                return f"The layout of tabs and splits was not saved. {error}"
            self._saved, self._failing = mine, False
            self._kept = {None, *(pane.kept for tab in mine for pane in tab.root.panes())}
            return None

    async def close(self) -> str | None:
        for disconnect in self._disconnects:
            disconnect()
        self._due.cancel()
        unsaved = await self.save()
        self._file.release()
        return unsaved

    def _schedule_save(self, pane: Pane) -> None:
        """A kept session's name is chosen just before it starts, and must not be lost."""
        is_named = self._failing or pane.session.kept_id in self._kept
        self._due.within(SAVE_DELAY_SECONDS if is_named else 0)

    def _describe(self, tab: Tab) -> SavedTab:
        row, window = self._workspace.tabs, self._windows.latest
        return SavedTab(
            _describe_node(tab.root, tab),
            name=tab.name,
            follows_branch=tab.follows_branch,
            colour=tab.colour,
            scheme=tab.scheme,
            island=tab.island,
            collapsed=tab.island in row.collapsed,
            pinned=tab.pinned,
            zoomed=window.view_of(tab).zoomed,
            active=tab is window.active,
        )

    async def _reopen(self, saved: SavedTab) -> Tab | None:
        workspace, window = self._workspace, self._windows.current
        leaves = saved.root.panes()
        # All that can fail comes first, so that no pane is made and then left without a tab.
        plans = [(await self._host_of(leaf), _start_of(leaf)) for leaf in leaves]
        root = _rebuild(saved.root, itertools.count())
        gone = {n: leaf.host for n, leaf in enumerate(leaves) if leaf.host and not plans[n][0]}
        for host in gone.values():
            workspace.tell(f"{clean(host)} is no longer saved, so it was not reopened.")
        # One that was attached by hand in a later run is saved in that run's tab too.
        shown = [n for n, each in enumerate(leaves) if workspace.pane_keeping(each.kept or "")]
        if len(left_out := {*gone, *shown}) == len(leaves):
            return None
        for n in left_out:
            root = splits.remove(root, str(n)) or root
        panes = {leaf: window.create_pane(*plans[int(leaf)]) for leaf in splits.leaves(root)}
        focused = [pane for leaf, pane in panes.items() if leaves[int(leaf)].focused]
        tab = workspace.create_tab(next(iter(focused or panes.values())))
        tab.root, tab.panes = _name_leaves(root, panes), {pane.id: pane for pane in panes.values()}
        tab.name, tab.island = _text(saved.name), _text(saved.island)
        tab.colour, tab.scheme = _text(saved.colour), _text(saved.scheme)
        tab.pinned, tab.follows_branch = saved.pinned, saved.follows_branch
        window.add_tab(tab, show=False)
        window.zoom(tab.focused, saved.zoomed)
        if tab.island and saved.collapsed:
            workspace.tabs.collapsed.add(tab.island)
        return tab

    async def _host_of(self, leaf: SavedPane) -> Host | None:
        hosts = self._workspace.stores.hosts
        if leaf.host is None:
            return None
        if leaf.saved and not hosts.is_saved(leaf.host):
            if hosts.error:
                raise hosts.error
            return None
        return await hosts.resolve(leaf.host)


def _describe_node(node: SplitNode, tab: Tab) -> SavedNode:
    if isinstance(node, Split):
        first, second = _describe_node(node.first, tab), _describe_node(node.second, tab)
        return SavedSplit(node.axis, node.share, first, second)
    pane = tab.panes[node]
    kept = pane.session.kept_id
    return SavedPane(
        pane.host.name if pane.host else None,
        saved=bool(pane.host and pane.host.saved),
        cwd=pane.cwd,
        focused=pane is tab.focused,
        kept=kept,
        unattended=pane.start.unattended,
        feature_data=pane.feature_data,
        memory=pane.sensor.snapshot() if kept and pane.sensor else {},
    )


def _start_of(leaf: SavedPane) -> PaneStart:
    return PaneStart(
        leaf.cwd,
        kept_id=_text(leaf.kept),
        memory=leaf.memory,
        feature_data=leaf.feature_data,
        unattended=leaf.unattended,
    )


def _rebuild(node: SavedNode, numbers: Iterator[int]) -> SplitNode:
    """Its leaves are numbered in the order of `panes`."""
    if not isinstance(node, SavedSplit):
        return str(next(numbers))
    first, second = _rebuild(node.first, numbers), _rebuild(node.second, numbers)
    return Split(node.split, first, second, node.share)


def _name_leaves(node: SplitNode, panes: dict[str, Pane]) -> SplitNode:
    if isinstance(node, str):
        return panes[node].id
    node.first, node.second = _name_leaves(node.first, panes), _name_leaves(node.second, panes)
    return node


def _text(saved: str | None) -> str | None:
    return saved and clean(saved)
