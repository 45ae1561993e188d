"""Saves tabs, splits, names and folders, and brings them back. It never runs a command."""

import asyncio
from collections.abc import Callable, Iterable, Iterator

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import ConfigError, Host
from vaulterm.workspace.errors import CommandError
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
QUICK_SAVE_SECONDS = 0.1  # for tabs and splits, so that a killed hub loses none
NOT_REOPENED = "A tab could not be reopened."
DAMAGED = "A saved tab was damaged, and is left out."


class LayoutSaver:
    """Writes the layout soon after each change, as the window last used shows it."""

    def __init__(self, workspace: Workspace, windows: WindowManager) -> None:
        self._windows = windows
        self._workspace = workspace
        self._file = LayoutFile(workspace.stores, workspace.instance)
        self._saved: list[SavedTab] = []
        self._saved_kept_ids: set[str | None] = {None}  # None stands for a plain shell
        self._failing = False
        self._writing = asyncio.Lock()
        self._save_timer = Timer(lambda: workspace.background.start(self.save()))
        self._restoring = asyncio.Lock()
        events = workspace.pane_events
        self._disconnects = [
            workspace.rearranged.connect(lambda: self._save_timer.schedule(QUICK_SAVE_SECONDS)),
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
        """Reopen the saved tabs, or only those with a kept session on that host. True if any."""
        active = None
        async with self._restoring:  # two launches at once must not both reopen a tab
            for entry in await self._file.unclaimed():
                saved = read_tab(entry)
                panes = saved.root.panes() if saved else []
                if kept_on and not any(pane.kept and pane.host == kept_on for pane in panes):
                    continue
                try:
                    tab = saved and await self._reopen_tab(saved)
                except (ConfigError, CommandError) as error:
                    self._file.postponed.append(entry)
                    self._workspace.report(CommandError(f"{NOT_REOPENED} {error}"))
                    continue
                self._file.taken.append(entry)
                if saved is None:
                    self._workspace.report(CommandError(DAMAGED))
                elif tab and (saved.active or active is None):
                    active = tab
        if active:
            self._windows.current.go_to(active.focused)
        return active is not None

    async def take(self, wanted: Callable[[SavedPane], bool]) -> list[SavedPane]:
        """Claim each saved tab that has a wanted pane, and return all the panes of those tabs."""
        taken: list[SavedPane] = []
        async with self._restoring:
            for entry in await self._file.unclaimed():
                saved = read_tab(entry)
                if saved and any(map(wanted, saved.root.panes())):
                    self._file.taken.append(entry)
                    taken += saved.root.panes()
        return taken

    async def reopen_alone(self, panes: Iterable[SavedPane]) -> None:
        """Open a tab for each of these panes from `take`."""
        for pane in panes:
            try:
                await self._reopen_tab(SavedTab(pane))
            except (ConfigError, CommandError) as error:
                self._workspace.report(CommandError(f"{NOT_REOPENED} {error}"))

    async def save(self) -> str | None:
        """Write the layout if it has changed. Returns the reason if that fails."""
        async with self._writing:
            tabs = [self._describe_tab(tab) for tab in self._workspace.tabs]
            if tabs == self._saved:
                return None
            try:
                await self._file.replace_own(tabs)
            except (ConfigError, OSError) as error:
                if not self._failing:
                    self._workspace.report(CommandError(f"The layout is not being saved. {error}"))
                self._failing = True
                return f"The layout of tabs and splits was not saved. {error}"
            self._saved = tabs
            self._failing = False
            self._saved_kept_ids = {None, *(p.kept for tab in tabs for p in tab.root.panes())}
            return None

    async def close(self) -> str | None:
        """Save once more and release the file. Returns why the save failed, if it did."""
        for disconnect in self._disconnects:
            disconnect()
        self._save_timer.cancel()
        failure = await self.save()
        self._file.release()
        return failure

    def _schedule_save(self, pane: Pane) -> None:
        """Save a new kept session's name at once, or a killed hub would lose the session."""
        can_wait = self._failing or pane.session.kept_id in self._saved_kept_ids
        self._save_timer.schedule(SAVE_DELAY_SECONDS if can_wait else 0)

    def _describe_tab(self, tab: Tab) -> SavedTab:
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

    async def _reopen_tab(self, saved: SavedTab) -> Tab | None:
        workspace, window = self._workspace, self._windows.current
        leaves = saved.root.panes()
        # All that can fail comes first, so that no pane is made and then left without a tab.
        hosts = [await self._host_of(leaf) for leaf in leaves]
        panes = list(map(self._create_pane, leaves, hosts))
        if (root := _rebuild_splits(saved.root, iter(panes))) is None:
            return None
        tab = workspace.create_tab(*filter(None, panes), root=root)
        for leaf, pane in zip(leaves, panes, strict=True):
            if pane and leaf.focused:
                tab.focused = pane
        tab.name, tab.island = _clean_optional(saved.name), _clean_optional(saved.island)
        tab.colour, tab.scheme = _clean_optional(saved.colour), _clean_optional(saved.scheme)
        tab.pinned, tab.follows_branch = saved.pinned, saved.follows_branch
        window.add_tab(tab, show=False)
        window.zoom(tab.focused, saved.zoomed)
        if tab.island and saved.collapsed:
            workspace.tabs.collapsed.add(tab.island)
        return tab

    def _create_pane(self, leaf: SavedPane, host: Host | None) -> Pane | None:
        if leaf.host and not host:
            self._workspace.tell(f"{clean(leaf.host)} is no longer saved, so it was not reopened.")
            return None
        # A session that was attached by hand in a later run is saved in that run's tab too.
        if leaf.kept and self._workspace.find_kept_pane(leaf.kept):
            return None
        start = PaneStart(
            leaf.cwd,
            kept_id=_clean_optional(leaf.kept),
            memory=leaf.memory,
            feature_data=leaf.feature_data,
            unattended=leaf.unattended,
        )
        return self._windows.current.create_pane(host, start)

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


def _rebuild_splits(node: SavedNode, panes: Iterator[Pane | None]) -> SplitNode | None:
    """Rebuild the split tree from `panes`, one for each leaf. A leaf with None is left out."""
    if isinstance(node, SavedPane):
        pane = next(panes)
        return pane.id if pane else None
    first, second = _rebuild_splits(node.first, panes), _rebuild_splits(node.second, panes)
    return Split(node.split, first, second, node.share) if first and second else first or second


def _clean_optional(saved: str | None) -> str | None:
    return saved and clean(saved)
