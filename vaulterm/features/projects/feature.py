"""Opening a project, so that nothing in it runs twice."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.base.text import clean
from vaulterm.config.models import ConfigError, Host
from vaulterm.config.projects import LOCAL, Project, ProjectNode, read_project, target_of_entry
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.workspace.app import Feature
from vaulterm.workspace.commands.popups import shell_argv
from vaulterm.workspace.commands.tabs import NAME_LIMIT
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.saved import SavedPane
from vaulterm.workspace.layout.splits import Axis, Split, SplitNode
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window


def _memberships(pane: Pane | SavedPane) -> dict[str, str]:
    """The pane's `_member_id` in each project that it belongs to, by the project's name."""
    saved = pane.feature_data.get("projects")
    return saved if isinstance(saved, dict) else {}


def _member_id(node: ProjectNode) -> str:
    """A pane's id within its project: a hash, to keep the command out of the layout."""
    return hashlib.sha256(ascii((node.host, node.folder, node.run)).encode()).hexdigest()[:16]


class _PaneOpener(Struct):
    """Opens a project's nodes as tabs and panes of one window."""

    window: Window
    project: str
    hosts: dict[str | None, Host | None]  # by the entry that names each
    kept: list[SavedPane] = []  # sessions of an earlier run; each leaves the list once rejoined

    def require_can_open(self, nodes: list[ProjectNode]) -> None:
        """Raise before any is opened. A split too, since it would join an outdated connection."""
        self.window.workspace.require_room(len(nodes))
        for node in nodes:
            self.window.require_can_open(self.hosts[node.host])

    def open_tab(self, root: ProjectNode) -> None:
        window = self.window
        panes = [window.create_pane(self.hosts[n.host], self._start(n)) for n in root.leaves()]
        tab = window.workspace.create_tab(*panes, root=_split_tree(root, iter(panes)))
        tab.name = clean(root.name or "", NAME_LIMIT) or None
        window.add_tab(tab, show=False)

    def add_pane(self, node: ProjectNode, sibling: Pane, axis: Axis, outdated: list[Pane]) -> None:
        """Open a pane in the sibling's tab, in place of any unused shell of a mistaken entry."""
        tiled = self.window.workspace.tab_of(sibling).tiled
        beside = next((pane for pane in tiled if pane in outdated), tiled[-1])
        self.window.split(beside, axis, self.hosts[node.host], self._start(node))
        start = beside.start
        has_run = start.command or start.kept_id or beside.state.resumed or beside.busy
        if beside in outdated and beside.is_untouched and not has_run:
            self.window.workspace.close_pane(beside)

    def _start(self, node: ProjectNode) -> PaneStart:
        start = PaneStart(
            node.folder or ("~" if node.host in (None, LOCAL) else None),
            shell_argv(node.run or ()),
            feature_data={"projects": {self.project: _member_id(node)}},
            unattended=True,
            folder_optional=node.folder_optional,
        )
        for saved in self.kept:
            if _memberships(saved).get(self.project) == _member_id(node):
                self.kept.remove(saved)
                data = saved.feature_data
                return replace(start, kept_id=saved.kept, memory=saved.memory, feature_data=data)
        return start


class ProjectsFeature(Feature):
    def start(self) -> None:
        self._opening = asyncio.Lock()
        self._started: dict[str, Counter[str]] = {}  # each project's panes, closed ones too

    def set_members(self, name: str, nodes: dict[Pane, ProjectNode]) -> None:
        """Make these panes the members of the project that was just saved from them."""
        for pane, node in nodes.items():
            pane.set_feature_data("projects", _memberships(pane) | {name: _member_id(node)})
        self._started[name] = Counter(map(_member_id, nodes.values()))

    async def open(self, window: Window, name: str) -> tuple[Pane, list[str]]:
        """Go to the project, opening what is new in it. Returns a pane of it, and any mistakes."""
        async with self._opening:
            try:
                project = await asyncio.to_thread(self._read, name)
                entries = {node.host for node in project.panes}
                hosts = {entry: await self._resolve(entry) for entry in entries}
                opener, mistakes = _PaneOpener(window, name, hosts), project.mistakes
                if not self._members(name):
                    await self._open_all(project, opener)
                elif not mistakes:
                    mistakes = self._open_added(project, opener)
            except (ConfigError, CommandError) as error:
                if not self._members(name):
                    raise
                mistakes = [str(error)]
            panes = list(self._members(name))
            tab = self.app.workspace.tab_of(window.focused if window.focused in panes else panes[0])
            window.go_to_tab(tab)
            return window.view_of(tab).focused, mistakes

    def _read(self, name: str) -> Project:
        self.app.stores.reload_changed()
        hosts = self.app.stores.hosts
        saved = None if hosts.error else {each.name for each in hosts.summaries()}
        return read_project(self.app.stores.paths, name, saved)

    async def _resolve(self, entry: str | None) -> Host | None:
        hosts = self.app.stores.hosts
        if entry is None or (entry == LOCAL and not hosts.is_saved(entry)):
            return None
        return await hosts.resolve(target_of_entry(entry))

    def _members(self, name: str) -> dict[Pane, str]:
        """The project's open panes, each with its `_member_id`."""
        panes = self.app.workspace.panes()
        return {pane: found for pane in panes if (found := _memberships(pane).get(name))}

    async def _open_all(self, project: Project, opener: _PaneOpener) -> None:
        workspace, name = self.app.workspace, project.name
        opener.require_can_open(list(project.panes))
        earlier = await self.app.layout.take(lambda pane: name in _memberships(pane))
        if self._members(name):  # another launch has restored the layout meanwhile
            return
        opener.kept = [
            pane for pane in earlier if pane.kept and not workspace.find_kept_pane(pane.kept)
        ]
        for tab in project.tabs:
            opener.open_tab(tab)
        self._started[name] = Counter(map(_member_id, project.panes))
        await self.app.layout.reopen_alone(opener.kept)  # added by hand, or edited in the file

    def _open_added(self, project: Project, opener: _PaneOpener) -> list[str]:
        """Open the panes that the file has gained. Returns the reasons why any had to wait."""
        members = self._members(project.name)
        started = self._started.setdefault(project.name, Counter(members.values()))
        wanted = Counter(map(_member_id, project.panes))
        nodes = {_member_id(node): node for node in project.panes}
        opener.require_can_open([nodes[each] for each in (wanted - started).elements()])
        outdated = [pane for pane in members if members[pane] not in wanted]
        unmatched, reasons = started.copy(), []
        for tab in project.tabs:
            leaves, added = list(tab.leaves()), []
            for node in leaves:
                if unmatched[_member_id(node)]:
                    unmatched[_member_id(node)] -= 1
                elif old := self._pane_with_program(outdated, node):
                    reasons.append(f"Pane {old.id} still runs its earlier command. Stop it first.")
                else:
                    added.append(node)
            ids_in_tab = set(map(_member_id, leaves))
            if sibling := next((pane for pane in members if members[pane] in ids_in_tab), None):
                for node in added:
                    opener.add_pane(node, sibling, tab.split or "right", outdated)
                    started[_member_id(node)] += 1
            elif added:
                opener.open_tab(tab if added == leaves else replace(tab, panes=tuple(added)))
                started.update(map(_member_id, added))
        return reasons

    def _pane_with_program(self, panes: list[Pane], node: ProjectNode) -> Pane | None:
        """A pane that runs the node's program, so that the node is probably its edited entry."""
        for pane in panes:
            ran = self.app[RerunsFeature].command_of(pane) if pane.busy else None
            if ran and node.run and ran.line.split()[:1] == node.run.split()[:1]:
                return pane
        return None


def _split_tree(node: ProjectNode, panes: Iterator[Pane]) -> SplitNode:
    if not node.panes:
        return next(panes).id
    # Children that name no size share the percentage that is left.
    spare = max(1, 100 - sum(child.size or 0 for child in node.panes))
    unsized = [child for child in node.panes if not child.size]
    sizes = [child.size or spare / len(unsized) for child in node.panes]
    trees = [_split_tree(child, panes) for child in node.panes]
    tree, total = trees.pop(), sizes.pop()
    while trees:
        total += (size := sizes.pop())
        tree = Split(node.split or "right", trees.pop(), tree, size / total)
    return tree
