"""Opening a project, so that nothing in it runs twice."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from msgspec.structs import replace

from vaulterm.base.text import clean
from vaulterm.config.models import ConfigError, Host
from vaulterm.config.projects import LOCAL, Project, ProjectNode, read_project, target_of_entry
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.workspace.app import Feature
from vaulterm.workspace.commands.popups import shell_argv
from vaulterm.workspace.commands.tabs import NAME_LIMIT
from vaulterm.workspace.layout.saved import SavedPane
from vaulterm.workspace.layout.splits import Axis, Split, SplitNode
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window

_Hosts: TypeAlias = dict[str | None, Host | None]  # by the entry that names each


def _memberships(feature_data: dict[str, Any]) -> dict[str, str]:
    """The pane's `_member_id` in each project that it belongs to, by the project's name."""
    saved = feature_data.get("projects")
    return saved if isinstance(saved, dict) else {}


def _member_id(part: ProjectNode) -> str:
    """A pane's id within its project. It is a hash, to keep the command out of the layout."""
    return hashlib.sha256(ascii((part.host, part.folder, part.run)).encode()).hexdigest()[:16]


class ProjectsFeature(Feature):
    def start(self) -> None:
        self._opening = asyncio.Lock()
        self._started: dict[str, Counter[str]] = {}  # each project's panes, closed ones too

    def set_members(self, name: str, parts: dict[Pane, ProjectNode]) -> None:
        """Make these panes the members of the project that was just saved from them."""
        for pane, part in parts.items():
            memberships = _memberships(pane.feature_data) | {name: _member_id(part)}
            pane.set_feature_data("projects", memberships)
        self._started[name] = Counter(map(_member_id, parts.values()))

    async def open(self, window: Window, name: str) -> tuple[Pane, list[str]]:
        """Go to the project, opening what is new in it. Returns a pane of it, and any mistakes."""
        async with self._opening:
            try:
                project = await asyncio.to_thread(self._read, name)
                mistakes = project.mistakes
                entries = {part.host for part in project.panes}
                hosts = {entry: await self._resolve(entry) for entry in entries}
                if not self._panes_of(name):
                    await self._open_tabs(window, project, hosts)
                elif not mistakes:
                    mistakes = self._open_changes(window, project, hosts)
            except ConfigError as error:
                if not self._panes_of(name):
                    raise
                mistakes = [str(error)]
            panes = self._panes_of(name)
            tab = self.app.workspace.tab_of(window.focused if window.focused in panes else panes[0])
            window.go_to_tab(tab)
            return window.view_of(tab).focused, mistakes

    def _read(self, name: str) -> Project:
        self.app.stores.reload_changed()
        hosts = self.app.stores.hosts
        saved = None if hosts.error else {each.name for each in hosts.summaries()}
        return read_project(self.app.stores.paths, name, saved)

    def _panes_of(self, name: str) -> list[Pane]:
        panes = self.app.workspace.panes()
        return [pane for pane in panes if name in _memberships(pane.feature_data)]

    async def _open_tabs(self, window: Window, project: Project, hosts: _Hosts) -> None:
        workspace, name = self.app.workspace, project.name
        workspace.require_room(len(project.panes))
        for host in hosts.values():
            window.require_can_open(host)
        earlier = await self.app.layout.take(lambda pane: name in _memberships(pane.feature_data))
        if self._panes_of(name):  # another launch has restored the layout meanwhile
            return
        kept = [each for each in earlier if each.kept and not workspace.find_kept_pane(each.kept)]
        for tab in project.tabs:
            _open_tab(window, tab, hosts, partial(_start_of, project=name, kept=kept))
        self._started[name] = Counter(map(_member_id, project.panes))
        await self.app.layout.reopen_alone(kept)  # added by hand, or changed in the file since

    def _open_changes(self, window: Window, project: Project, hosts: _Hosts) -> list[str]:
        """Open the panes that the file has gained. Returns the reasons why any had to wait."""
        name = project.name
        members = {pane: _memberships(pane.feature_data)[name] for pane in self._panes_of(name)}
        started = self._started.setdefault(name, Counter(members.values()))
        wanted = Counter(map(_member_id, project.panes))
        window.workspace.require_room((wanted - started).total())
        outdated = [pane for pane, identity in members.items() if identity not in wanted]
        start_of = partial(_start_of, project=name, kept=[])
        seen: Counter[str] = Counter()
        reasons = []
        for tab in project.tabs:
            parts, new = list(tab.leaves()), []
            for part in parts:
                seen[identity := _member_id(part)] += 1
                if seen[identity] <= started[identity]:
                    continue
                if old := next(
                    (pane for pane in outdated if self._has_program_of(pane, part)), None
                ):
                    reasons.append(f"Pane {old.id} still runs its earlier command. Stop it first.")
                else:
                    new.append(part)
            own = set(map(_member_id, parts))
            if sibling := next((pane for pane in members if members[pane] in own), None):
                for part in new:
                    start, host = start_of(part), hosts[part.host]
                    _add_pane(window, sibling, tab.split or "right", host, start, outdated)
                    started[_member_id(part)] += 1
            elif new:
                rest = tab if new == parts else replace(tab, panes=tuple(new))
                _open_tab(window, rest, hosts, start_of)
                started.update(map(_member_id, new))
        return reasons

    def _has_program_of(self, pane: Pane, part: ProjectNode) -> bool:
        """Whether the pane runs `part`'s program, so that `part` is probably its edited entry."""
        ran = self.app[RerunsFeature].command_of(pane) if pane.busy else None
        return bool(ran and part.run and ran.line.split()[:1] == part.run.split()[:1])

    async def _resolve(self, name: str | None) -> Host | None:
        hosts = self.app.stores.hosts
        if name is None or (name == LOCAL and not hosts.is_saved(name)):
            return None
        return await hosts.resolve(target_of_entry(name))


def _add_pane(
    window: Window,
    sibling: Pane,
    axis: Axis,
    host: Host | None,
    start: PaneStart,
    outdated: list[Pane],
) -> None:
    """Open a pane in the sibling's tab. It replaces an unused shell of a mistaken entry."""
    tiled = window.workspace.tab_of(sibling).tiled
    beside = next((pane for pane in tiled if pane in outdated), tiled[-1])
    window.split(beside, axis, host, start)
    if beside in outdated and _is_unused(beside):
        window.workspace.close_pane(beside)


def _is_unused(pane: Pane) -> bool:
    """A plain shell that has never had a key."""
    fresh = not (pane.start.command or pane.start.kept_id or pane.state.resumed or pane.busy)
    return fresh and pane.sensor is not None and pane.sensor.typed_at < 0


def _open_tab(
    window: Window, part: ProjectNode, hosts: _Hosts, start_of: Callable[[ProjectNode], PaneStart]
) -> None:
    panes = [window.create_pane(hosts[each.host], start_of(each)) for each in part.leaves()]
    tab = window.workspace.create_tab(*panes, root=_split_tree(part, iter(panes)))
    tab.name = clean(part.name or "", NAME_LIMIT) or None
    window.add_tab(tab, show=False)


def _start_of(part: ProjectNode, project: str, kept: list[SavedPane]) -> PaneStart:
    """How a pane starts. If `kept` has its session, it takes that entry out and rejoins it."""
    start = PaneStart(
        part.folder or (None if part.host not in (None, LOCAL) else "~"),
        shell_argv(part.run or ()),
        feature_data={"projects": {project: _member_id(part)}},
        unattended=True,
        folder_optional=part.folder_optional,
    )
    for saved in kept:
        if _memberships(saved.feature_data).get(project) == _member_id(part):
            kept.remove(saved)
            data = saved.feature_data
            return replace(start, kept_id=saved.kept, memory=saved.memory, feature_data=data)
    return start


def _split_tree(part: ProjectNode, panes: Iterator[Pane]) -> SplitNode:
    if not part.panes:
        return next(panes).id
    nodes, sizes = [_split_tree(each, panes) for each in part.panes], _percentages(part.panes)
    node, rest = nodes.pop(), sizes.pop()
    while nodes:
        rest += (size := sizes.pop())
        node = Split(part.split or "right", nodes.pop(), node, size / rest)
    return node


def _percentages(parts: Sequence[ProjectNode]) -> list[float]:
    """Each part's percentage. Those that name no size share what is left."""
    left = max(1, 100 - sum(part.size or 0 for part in parts))
    return [part.size or left / sum(not each.size for each in parts) for part in parts]
