"""The event stream: each pane and running tunnel as it is, then every change."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import Any

from vaulterm.smart.status import Notify
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import news_record, pane_record
from vaulterm.workspace.ports.entries import TunnelEntry

MAX_QUEUED_EVENTS = 2000


class EventStream:
    """Listens to the workspace only while it is being read."""

    def __init__(
        self,
        hub: Hub,
        shows_pane: Callable[[Pane], bool],
        shows_host: Callable[[str], bool],
    ) -> None:
        self._workspace = hub.workspace
        self._tunnels = hub.forwarding.tunnels
        self._shows_pane = shows_pane
        self._shows_host = shows_host
        self._queue: deque[dict[str, Any]] = deque()
        self._arrived = asyncio.Event()
        self._overflowed = False
        self._panes_told: dict[str, dict[str, Any]] = {}
        self._tunnels_told: dict[tuple[str, str], dict[str, Any]] = {}

    async def read(self) -> AsyncGenerator[object, None]:
        workspace = self._workspace
        disconnects = [
            workspace.pane_updated.connect(self._pane_updated),
            workspace.pane_closed.connect(self._pane_closed),
            workspace.raised.connect(self._raised),
            workspace.tunnels_changed.connect(self._check_tunnels),
        ]
        try:
            for pane in workspace.panes():
                self._pane_updated(pane)
            self._check_tunnels()
            self._add("ready", instance=workspace.instance)
            while self._queue or not self._overflowed:
                await self._arrived.wait()
                self._arrived.clear()
                while self._queue:
                    yield self._queue.popleft()
            yield {"event": "overflow"}
        finally:
            for disconnect in disconnects:
                disconnect()

    def _add(self, event: str, **fields: object) -> None:
        self._overflowed |= len(self._queue) >= MAX_QUEUED_EVENTS
        if not self._overflowed:
            self._queue.append({"event": event, **fields})
        self._arrived.set()

    def _pane_updated(self, pane: Pane) -> None:
        if not pane.closed and self._shows_pane(pane):
            record = pane_record(pane, self._workspace.tab_of(pane))
            if record != self._panes_told.get(pane.id):
                self._panes_told[pane.id] = record
                self._add("pane", pane=record)

    def _pane_closed(self, pane: Pane) -> None:
        if self._panes_told.pop(pane.id, None):
            self._add("pane_closed", id=pane.id)

    def _raised(self, pane: Pane, effect: object) -> None:
        if isinstance(effect, Notify) and self._shows_pane(pane):
            self._add(**news_record(pane, effect))

    def _check_tunnels(self) -> None:
        before = self._tunnels_told
        self._tunnels_told = {
            (each.host_name, each.spec.name): TunnelEntry(each.host_name, each.spec, each).record()
            for each in self._tunnels.active()
            if self._shows_host(each.host_name)
        }
        for key, record in self._tunnels_told.items():
            if any(
                record[field] != before.get(key, {}).get(field) for field in ("state", "problem")
            ):
                self._add("tunnel", tunnel=record)
        for key, record in before.items():
            if key not in self._tunnels_told and record["state"] != "stopped":
                self._add("tunnel", tunnel=record | {"state": "stopped", "connections": 0})
