"""Saves tabs, splits, names and folders, and brings them back. Never a command."""

import asyncio
import contextlib
import fcntl
import os
from typing import Any, TypeAlias

from vaulterm.config.models import ConfigError, Host
from vaulterm.smart.text import clean
from vaulterm.workspace import splits
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane import Pane, Start
from vaulterm.workspace.signals import Timer
from vaulterm.workspace.splits import Node, Split
from vaulterm.workspace.tabs import Tab
from vaulterm.workspace.workspace import Workspace

Saved: TypeAlias = dict[str, Any]
SAVE_DELAY_SECONDS = 1.0
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, RecursionError)


class LayoutKeeper:
    """Instances share one file. Each tab names its owner, who holds a lock for as long as it runs.

    A save replaces this instance's tabs. It leaves those of running instances, and those with a
    kept session that nobody has joined again, which would otherwise be lost from sight.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._state = workspace.stores.state
        self._owners = workspace.stores.paths.state_dir / "owners"
        self._lock: int | None = None
        self._saved: list[Saved] = []
        self._taken: list[Saved] = []
        self._postponed: list[Saved] = []
        self._failing = False
        self._writing = asyncio.Lock()
        self._due = Timer(lambda: workspace.background.start(self.save()))
        self._stop_watching = workspace.changed.connect(
            lambda: self._due.within(SAVE_DELAY_SECONDS)
        )

    async def restore(self, kept_on: str | None = None) -> bool:
        """Reopen the saved tabs, or with `kept_on` only the kept sessions of that host."""
        tabs = await asyncio.to_thread(self._ownerless)
        if kept_on is not None:
            tabs = [tab for tab in tabs if kept_on in _kept_hosts(tab.get("root"))]
        active = None
        for saved in tabs:
            try:
                tab = await self._reopen(saved)
            except (ConfigError, CommandError) as error:
                self._postponed.append(saved)
                self._workspace.report(CommandError(f"A tab could not be reopened. {error}"))
                continue
            except DAMAGE:
                self._workspace.report(CommandError("A saved tab was damaged, and is left out."))
                tab = None
            self._taken.append(saved)
            if tab and (saved.get("active") or active is None):
                active = tab
        if active:
            self._workspace.go_to(active.focused)
        return active is not None

    async def save(self) -> None:
        async with self._writing:
            mine = [self._describe(tab) for tab in self._workspace.tabs]
            if mine == self._saved:
                return
            try:
                others = await asyncio.to_thread(self._tabs_to_leave)
                await self._state.save_layout({"tabs": others + mine})
            except (ConfigError, OSError) as error:
                if not self._failing:
                    self._workspace.report(CommandError(f"The layout is not being saved. {error}"))
                self._failing = True
            else:
                self._saved, self._failing = mine, False

    async def close(self) -> None:
        self._stop_watching()
        self._due.cancel()
        await self.save()
        if self._lock is not None:
            with contextlib.suppress(OSError):
                (self._owners / self._workspace.instance).unlink()
            os.close(self._lock)

    def _on_disk(self) -> list[Saved]:
        tabs = (self._state.load_layout() or {}).get("tabs")
        return [tab for tab in tabs if isinstance(tab, dict)] if isinstance(tabs, list) else []

    def _ownerless(self) -> list[Saved]:
        return [tab for tab in self._on_disk() if not self._is_running(tab.get("owner"))]

    def _tabs_to_leave(self) -> list[Saved]:
        if self._lock is None:
            self._owners.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self._owners / self._workspace.instance, os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        return [
            tab
            for tab in self._on_disk()
            if tab.get("owner") != self._workspace.instance and tab not in self._taken
            if tab in self._postponed
            or _kept_hosts(tab.get("root"))
            or self._is_running(tab.get("owner"))
        ]

    def _is_running(self, owner: object) -> bool:
        if not isinstance(owner, str) or not owner.isalnum():
            return False
        try:
            with (self._owners / owner).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            (self._owners / owner).unlink()
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _describe(self, tab: Tab) -> Saved:
        row = self._workspace.tabs
        return {
            "owner": self._workspace.instance,
            "root": _describe_node(tab.root, tab),
            "name": tab.name,
            "colour": tab.colour,
            "scheme": tab.scheme,
            "island": tab.island,
            "collapsed": tab.island in row.collapsed,
            "pinned": tab.pinned,
            "zoomed": tab.zoomed,
            "active": tab is row.active,
        }

    async def _reopen(self, saved: Saved) -> Tab | None:
        workspace = self._workspace
        leaves = _saved_panes(saved["root"])
        # All that can fail comes first, so that no pane is made and then left without a tab.
        plans = [(await self._host_of(leaf), _start_of(leaf)) for leaf in leaves]
        root = _rebuild(saved["root"], {id(leaf): str(n) for n, leaf in enumerate(leaves)})
        gone = [n for n, leaf in enumerate(leaves) if leaf["host"] and plans[n][0] is None]
        for n in gone:
            workspace.tell(
                f"{clean(leaves[n]['host'])} is no longer saved, so it was not reopened."
            )
        if len(gone) == len(leaves):
            return None
        for n in gone:
            root = splits.remove(root, str(n)) or root
        panes = {leaf: workspace.create_pane(*plans[int(leaf)]) for leaf in splits.leaves(root)}
        focused = [pane for leaf, pane in panes.items() if leaves[int(leaf)].get("focused")]
        tab = workspace.create_tab(next(iter(focused or panes.values())))
        tab.root, tab.panes = _name_leaves(root, panes), {pane.id: pane for pane in panes.values()}
        tab.name, tab.island = _text(saved, "name"), _text(saved, "island")
        tab.colour, tab.scheme = _text(saved, "colour"), _text(saved, "scheme")
        tab.pinned, tab.zoomed = bool(saved.get("pinned")), bool(saved.get("zoomed"))
        workspace.add_tab(tab, show=False)
        if tab.island and saved.get("collapsed"):
            workspace.tabs.collapsed.add(tab.island)
        return tab

    async def _host_of(self, leaf: Saved) -> Host | None:
        hosts, name = self._workspace.stores.hosts, leaf["host"]
        if name is None:
            return None
        if leaf.get("saved") and not hosts.is_saved(name):
            if hosts.error:
                raise hosts.error
            return None
        return await hosts.resolve(name)


def _describe_node(node: Node, tab: Tab) -> Saved:
    if isinstance(node, Split):
        first, second = _describe_node(node.first, tab), _describe_node(node.second, tab)
        return {"split": node.axis, "share": node.share, "first": first, "second": second}
    pane = tab.panes[node]
    kept = pane.session.kept_id
    return {
        "host": pane.host.name if pane.host else None,
        "saved": bool(pane.host and pane.host.saved),
        "cwd": pane.cwd,
        "focused": pane is tab.focused,
        "kept": kept,
        "memory": pane.sensor.watcher.snapshot() if kept and pane.sensor else {},
    }


def _saved_panes(node: Saved) -> list[Saved]:
    return _saved_panes(node["first"]) + _saved_panes(node["second"]) if "split" in node else [node]


def _kept_hosts(root: Any) -> list[str]:
    try:
        return [leaf["host"] for leaf in _saved_panes(root) if leaf.get("kept")]
    except DAMAGE:
        return []


def _start_of(leaf: Saved) -> Start:
    cwd, kept = leaf.get("cwd"), _text(leaf, "kept")
    return Start(cwd if isinstance(cwd, str) else None, (), kept, dict(leaf.get("memory") or {}))


def _rebuild(node: Saved, names: dict[int, str]) -> Node:
    if "split" not in node:
        return names[id(node)]
    first, second = _rebuild(node["first"], names), _rebuild(node["second"], names)
    share = min(1.0, max(0.0, float(node["share"])))
    return Split("down" if node["split"] == "down" else "right", first, second, share)


def _name_leaves(node: Node, panes: dict[str, Pane]) -> Node:
    if isinstance(node, str):
        return panes[node].id
    node.first, node.second = _name_leaves(node.first, panes), _name_leaves(node.second, panes)
    return node


def _text(saved: Saved, key: str) -> str | None:
    value = saved.get(key)
    return clean(value) if isinstance(value, str) else None
