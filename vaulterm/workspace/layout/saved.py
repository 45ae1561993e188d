"""The saved tabs of every instance, in the one file that they share.

Each tab names the instance that owns it, which holds a lock for as long as it runs. An instance
replaces only its own tabs. Of ended instances' tabs, it drops the old ones that hold no work.
"""

import asyncio
import contextlib
import os
from typing import Annotated, Any, TypeAlias

import msgspec

from vaulterm.system.locks import take_lock, try_lock
from vaulterm.workspace.layout.splits import Axis
from vaulterm.workspace.stores import Stores

StoredTab: TypeAlias = dict[str, Any]  # raw JSON, so that others' tabs are written back unchanged
# Plain tabs that were never reopened are kept for only this many runs, or someone who always starts
# with `connect` would one day get months of them. Tabs that the user arranged are kept for good.
EARLIER_RUNS_KEPT = 3
_MINOR_FEATURE_DATA = {"ran", "projects"}  # no reason to keep a tab for good


class SavedPane(msgspec.Struct, tag="pane"):
    host: str | None
    saved: bool = False  # the host was a saved one
    cwd: str | None = None
    focused: bool = False
    kept: str | None = None
    unattended: bool = False
    memory: dict[str, Any] = {}
    feature_data: dict[str, Any] = {}

    def panes(self) -> list["SavedPane"]:
        return [self]


class SavedSplit(msgspec.Struct, tag="split"):
    split: Axis
    share: Annotated[float, msgspec.Meta(ge=0, le=1)]
    first: "SavedNode"
    second: "SavedNode"

    def panes(self) -> list[SavedPane]:
        return self.first.panes() + self.second.panes()


SavedNode: TypeAlias = SavedPane | SavedSplit


class SavedTab(msgspec.Struct):
    """A tab as the layout file stores it."""

    root: SavedNode
    name: str | None = None
    follows_branch: bool = False
    colour: str | None = None
    scheme: str | None = None
    island: str | None = None
    collapsed: bool = False
    pinned: bool = False
    zoomed: bool = False
    active: bool = False

    @property
    def holds_work(self) -> bool:
        """Whether the tab has a kept session, or something that a feature could resume."""
        panes = self.root.panes()
        return any(pane.kept or pane.feature_data.keys() - _MINOR_FEATURE_DATA for pane in panes)

    @property
    def is_arranged(self) -> bool:
        """Whether the tab is more than the plain one that `connect` opens."""
        customised = self.name or self.pinned or self.island or self.colour or self.scheme
        return bool(isinstance(self.root, SavedSplit) or customised)


def read_tab(stored: object) -> SavedTab | None:
    """Parse a stored tab. None if it is damaged."""
    try:
        return msgspec.convert(stored, SavedTab)
    except (msgspec.ValidationError, RecursionError):
        return None


def _migrate(node: Any) -> Any:
    """Convert a node that an earlier release stored. No other code reads that form.

    The old form had no `type`, and a pane's feature data stood beside the pane's own keys.
    """
    if not isinstance(node, dict) or "type" in node:
        return node
    if "split" in node:
        sides = {side: _migrate(node.get(side)) for side in ("first", "second")}
        return node | sides | {"type": "split"}
    fields = {key: node[key] for key in node.keys() & SavedPane.__struct_fields__}
    data = {key: value for key, value in node.items() if key not in fields and value is not None}
    return fields | {"type": "pane", "feature_data": data}


class LayoutFile:
    """Reads the layout file, and writes one instance's tabs to it."""

    def __init__(self, stores: Stores, instance: str) -> None:
        self.taken: list[StoredTab] = []  # reopened by this instance, which now replaces them
        self.postponed: list[StoredTab] = []  # could not be reopened this time
        self._state = stores.state
        self._instance = instance
        self._owners = stores.paths.state_dir / "owners"
        self._lock: int | None = None

    async def unclaimed(self) -> list[StoredTab]:
        """The tabs whose owner has ended, and which this instance has not taken."""
        tabs = await asyncio.to_thread(lambda: self._ownerless(_tabs_of(self._state.layout.read())))
        return [tab for tab in tabs if tab not in self.taken]

    async def replace_own(self, tabs: list[SavedTab]) -> None:
        own = [msgspec.to_builtins(tab) | {"owner": self._instance} for tab in tabs]
        await self._state.layout.update(lambda old: {"tabs": self._other_tabs(_tabs_of(old)) + own})

    def release(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                (self._owners / self._instance).unlink()
            os.close(self._lock)

    def _ownerless(self, tabs: list[StoredTab]) -> list[StoredTab]:
        return [tab for tab in tabs if not self._is_running(tab.get("owner"))]

    def _other_tabs(self, stored: list[StoredTab]) -> list[StoredTab]:
        """The stored tabs that stay in the file beside this instance's own."""
        if self._lock is None:
            self._owners.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = take_lock(self._owners / self._instance)
        others = (tab for tab in stored if tab.get("owner") != self._instance)
        tabs = [tab for tab in others if tab not in self.taken]
        runs: dict[str, list[StoredTab]] = {}
        for tab in self._ownerless(tabs):
            runs.setdefault(str(tab.get("owner")), []).append(tab)
        arranged = [owner for owner, run in runs.items() if _is_arranged(run)]
        forgotten = runs.keys() - arranged[-EARLIER_RUNS_KEPT:]
        return [
            tab
            for tab in tabs
            if str(tab.get("owner")) not in forgotten
            or tab in self.postponed
            or ((saved := read_tab(tab)) and (saved.holds_work or saved.is_arranged))
        ]

    def _is_running(self, owner: object) -> bool:
        if not isinstance(owner, str) or not owner.isalnum():
            return False
        with contextlib.suppress(OSError), (self._owners / owner).open("rb") as file:
            if not try_lock(file.fileno()):
                return True
            (self._owners / owner).unlink()
        return False


def _tabs_of(layout: dict[str, Any] | None) -> list[StoredTab]:
    tabs = (layout or {}).get("tabs")
    found = [tab for tab in tabs if isinstance(tab, dict)] if isinstance(tabs, list) else []
    for tab in found:
        with contextlib.suppress(RecursionError):  # `read_tab` will find it damaged
            tab["root"] = _migrate(tab.get("root"))
    return found


def _is_arranged(run: list[StoredTab]) -> bool:
    """Whether one run left more than the single plain tab that `connect` opens."""
    return len(run) > 1 or bool((saved := read_tab(run[0])) and saved.is_arranged)
