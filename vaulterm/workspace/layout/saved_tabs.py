"""The saved tabs of every instance, in the one file that they share.

Each tab names its owner, who holds a lock for as long as it runs. An instance replaces its own
tabs, and leaves those that someone would miss.
"""

import asyncio
import contextlib
import os
from typing import Any, TypeAlias

from vaulterm.system.locks import take_lock, try_lock
from vaulterm.workspace.stores import Stores

Saved: TypeAlias = dict[str, Any]
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, RecursionError)
# Of earlier runs whose tabs were arranged but never reopened. Someone who always starts with
# `connect` must not find months of tabs on the day that they do not.
EARLIER_RUNS_KEPT = 3


class LayoutFile:
    def __init__(self, stores: Stores, instance: str) -> None:
        self.taken: list[Saved] = []  # reopened here, so now ours to replace
        self.postponed: list[Saved] = []  # could not be reopened this time
        self._state = stores.state
        self._instance = instance
        self._owners = stores.paths.state_dir / "owners"
        self._lock: int | None = None

    async def ownerless(self) -> list[Saved]:
        return await asyncio.to_thread(self._ownerless, await asyncio.to_thread(self._read))

    async def replace_own(self, tabs: list[Saved]) -> None:
        others = await asyncio.to_thread(self._others)
        own = [tab | {"owner": self._instance} for tab in tabs]
        await self._state.save_layout({"tabs": others + own})

    def release(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                (self._owners / self._instance).unlink()
            os.close(self._lock)

    def _read(self) -> list[Saved]:
        tabs = (self._state.load_layout() or {}).get("tabs")
        return [tab for tab in tabs if isinstance(tab, dict)] if isinstance(tabs, list) else []

    def _ownerless(self, tabs: list[Saved]) -> list[Saved]:
        return [tab for tab in tabs if not self._is_running(tab.get("owner"))]

    def _others(self) -> list[Saved]:
        if self._lock is None:
            self._owners.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = take_lock(self._owners / self._instance)
        tabs = [t for t in self._read() if t.get("owner") != self._instance and t not in self.taken]
        runs: dict[str, list[Saved]] = {}
        for tab in self._ownerless(tabs):
            runs.setdefault(str(tab.get("owner")), []).append(tab)
        arranged = [owner for owner, run in runs.items() if _is_arranged(run)]
        forgotten = runs.keys() - arranged[-EARLIER_RUNS_KEPT:]
        return [
            tab
            for tab in tabs
            if str(tab.get("owner")) not in forgotten or tab in self.postponed or kept_hosts(tab)
        ]

    def _is_running(self, owner: object) -> bool:
        if not isinstance(owner, str) or not owner.isalnum():
            return False
        with contextlib.suppress(OSError), (self._owners / owner).open("rb") as file:
            if not try_lock(file.fileno()):
                return True
            (self._owners / owner).unlink()
        return False


def saved_panes(node: Saved) -> list[Saved]:
    return saved_panes(node["first"]) + saved_panes(node["second"]) if "split" in node else [node]


def kept_hosts(tab: Saved) -> list[str]:
    try:
        return [leaf["host"] for leaf in saved_panes(tab["root"]) if leaf.get("kept")]
    except DAMAGE:
        return []


def _is_arranged(run: list[Saved]) -> bool:
    """Whether it is more than the one plain tab that `connect` opens."""
    first = run[0]
    is_split = isinstance(first.get("root"), dict) and "split" in first["root"]
    return len(run) > 1 or is_split or any(first.get(key) for key in ("name", "pinned", "island"))
