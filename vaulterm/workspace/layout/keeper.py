"""Saves tabs, splits, names and folders, and brings them back. Never a command."""

import asyncio

from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import ConfigError, Host
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.saved_tabs import DAMAGE, LayoutFile, Saved, kept_hosts, saved_panes
from vaulterm.workspace.layout.splits import Node, Split
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace

SAVE_DELAY_SECONDS = 1.0
PROMPT_SAVE_SECONDS = 0.1  # for tabs and splits, so that a killed hub loses none


class LayoutKeeper:
    """Writes the layout soon after each change, as the window last used shows it."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._windows = windows
        self._workspace = workspace
        self._file = LayoutFile(workspace.stores, workspace.instance)
        self._saved: list[Saved] = []
        self._failing = False
        self._writing = asyncio.Lock()
        self._due = Timer(lambda: workspace.background.start(self.save()))
        self._restoring = asyncio.Lock()
        self._disconnects = [
            workspace.rearranged.connect(lambda: self._due.within(PROMPT_SAVE_SECONDS)),
            workspace.pane_updated.connect(lambda _: self._due.within(SAVE_DELAY_SECONDS)),
        ]

    async def restore(self, kept_on: str | None = None) -> bool:
        """Reopen the saved tabs, or with `kept_on` only the kept sessions of that host."""
        async with self._restoring:  # two launches at once must not both reopen a tab
            return await self._restore(kept_on)

    async def _restore(self, kept_on: str | None) -> bool:
        tabs = [tab for tab in await self._file.ownerless() if tab not in self._file.taken]
        if kept_on is not None:
            tabs = [tab for tab in tabs if kept_on in kept_hosts(tab)]
        active = None
        for saved in tabs:
            try:
                tab = await self._reopen(saved)
            except (ConfigError, CommandError) as error:
                self._file.postponed.append(saved)
                self._workspace.report(CommandError(f"A tab could not be reopened. {error}"))
                continue
            except DAMAGE:
                self._workspace.report(CommandError("A saved tab was damaged, and is left out."))
                tab = None
            self._file.taken.append(saved)
            if tab and (saved.get("active") or active is None):
                active = tab
        if active:
            self._windows.current.go_to(active.focused)
        return active is not None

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
            return None

    async def close(self) -> str | None:
        for disconnect in self._disconnects:
            disconnect()
        self._due.cancel()
        unsaved = await self.save()
        self._file.release()
        return unsaved

    def _describe(self, tab: Tab) -> Saved:
        row, window = self._workspace.tabs, self._windows.latest
        return {
            "root": _describe_node(tab.root, tab),
            "name": tab.name,
            "colour": tab.colour,
            "scheme": tab.scheme,
            "island": tab.island,
            "collapsed": tab.island in row.collapsed,
            "pinned": tab.pinned,
            "zoomed": window.view_of(tab).zoomed,
            "active": tab is window.active,
        }

    async def _reopen(self, saved: Saved) -> Tab | None:
        workspace, window = self._workspace, self._windows.current
        leaves = saved_panes(saved["root"])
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
        panes = {leaf: window.create_pane(*plans[int(leaf)]) for leaf in splits.leaves(root)}
        focused = [pane for leaf, pane in panes.items() if leaves[int(leaf)].get("focused")]
        tab = workspace.create_tab(next(iter(focused or panes.values())))
        tab.root, tab.panes = _name_leaves(root, panes), {pane.id: pane for pane in panes.values()}
        tab.name, tab.island = _text(saved, "name"), _text(saved, "island")
        tab.colour, tab.scheme = _text(saved, "colour"), _text(saved, "scheme")
        tab.pinned = bool(saved.get("pinned"))
        window.add_tab(tab, show=False)
        window.zoom(tab.focused, bool(saved.get("zoomed")))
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
        "conversation": pane.conversation,
        "memory": pane.sensor.watcher.snapshot() if kept and pane.sensor else {},
    }


def _start_of(leaf: Saved) -> Start:
    cwd, kept = leaf.get("cwd"), _text(leaf, "kept")
    memory, conversation = dict(leaf.get("memory") or {}), leaf.get("conversation")
    conversation = conversation if isinstance(conversation, dict) else None
    return Start(cwd if isinstance(cwd, str) else None, (), kept, memory, None, conversation)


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
