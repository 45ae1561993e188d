"""The saved tabs of every instance, in the one file that they share.

Each tab names its owner, who holds a lock for as long as it runs. An instance replaces its own
tabs, and leaves those that someone would miss.
"""

import asyncio
import contextlib
import os
from typing import Any, TypeAlias

import msgspec

from vaulterm.system.locks import take_lock, try_lock
from vaulterm.workspace.layout.saved_tab import SavedTab, read_tab
from vaulterm.workspace.stores import Stores

Entry: TypeAlias = dict[str, Any]  # a tab as stored, so that another's is written back whole
# Of earlier runs whose tabs were arranged but never reopened. Someone who always starts with
# `connect` must not find months of tabs on the day that they do not.
EARLIER_RUNS_KEPT = 3


class LayoutFile:
    """One instance's share of the file."""

    def __init__(self, stores: Stores, instance: str) -> None:
        self.taken: list[Entry] = []  # reopened here, so now ours to replace
        self.postponed: list[Entry] = []  # could not be reopened this time
        self._state = stores.state
        self._instance = instance
        self._owners = stores.paths.state_dir / "owners"
        self._lock: int | None = None

    async def ownerless(self) -> list[Entry]:
        return await asyncio.to_thread(self._ownerless, await asyncio.to_thread(self._read))

    async def replace_own(self, tabs: list[SavedTab]) -> None:
        others = await asyncio.to_thread(self._others)
        own = [msgspec.to_builtins(tab) | {"owner": self._instance} for tab in tabs]
        await self._state.save_layout({"tabs": others + own})

    def release(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                (self._owners / self._instance).unlink()
            os.close(self._lock)

    def _read(self) -> list[Entry]:
        tabs = (self._state.load_layout() or {}).get("tabs")
        return [tab for tab in tabs if isinstance(tab, dict)] if isinstance(tabs, list) else []

    def _ownerless(self, tabs: list[Entry]) -> list[Entry]:
        return [tab for tab in tabs if not self._is_running(tab.get("owner"))]

    def _others(self) -> list[Entry]:
        if self._lock is None:
            self._owners.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = take_lock(self._owners / self._instance)
        tabs = [t for t in self._read() if t.get("owner") != self._instance and t not in self.taken]
        runs: dict[str, list[Entry]] = {}
        for tab in self._ownerless(tabs):
            runs.setdefault(str(tab.get("owner")), []).append(tab)
        arranged = [owner for owner, run in runs.items() if _is_arranged(run)]
        forgotten = runs.keys() - arranged[-EARLIER_RUNS_KEPT:]
        return [
            tab
            for tab in tabs
            if str(tab.get("owner")) not in forgotten
            or tab in self.postponed
            or ((saved := read_tab(tab)) and saved.kept_hosts)
        ]

    def _is_running(self, owner: object) -> bool:
        if not isinstance(owner, str) or not owner.isalnum():
            return False
        with contextlib.suppress(OSError), (self._owners / owner).open("rb") as file:
            if not try_lock(file.fileno()):
                return True
            (self._owners / owner).unlink()
        return False


def _is_arranged(run: list[Entry]) -> bool:
    return len(run) > 1 or bool((saved := read_tab(run[0])) and saved.is_arranged)
