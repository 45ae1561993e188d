"""The event stream: each pane and running tunnel as it is, then every change."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from typing import Any

from vaulterm.features.ports.entries import TunnelEntry
from vaulterm.features.ports.forwarding import Forwarding
from vaulterm.smart.status import Notify
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import news_record, pane_record

MAX_QUEUED_EVENTS = 2000


class EventStream:
    """The events that one caller may see. It listens only while it is being read."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workspace = context.workspace
        self._forwarding = context.app[Forwarding]
        self._queue: deque[dict[str, Any]] = deque()
        self._arrived = asyncio.Event()
        self._overflowed = False
        self._sent_panes: dict[str, dict[str, Any]] = {}
        self._sent_tunnels: dict[tuple[str, str], dict[str, Any]] = {}

    async def read(self) -> AsyncGenerator[object, None]:
        workspace = self._workspace
        disconnects = [
            workspace.pane_events.connect_summary(self._send_pane),
            workspace.pane_events.closed.connect(self._pane_closed),
            workspace.pane_events.notified.connect(self._send_news),
            self._forwarding.changed.connect(self._check_tunnels),
        ]
        try:
            for pane in workspace.panes():
                self._send_pane(pane)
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

    def _send_pane(self, pane: Pane) -> None:
        if not pane.closed and self._context.sees_pane(pane):
            record = pane_record(pane, self._workspace.tab_of(pane))
            if record != self._sent_panes.get(pane.id):
                self._sent_panes[pane.id] = record
                self._add("pane", pane=record)

    def _pane_closed(self, pane: Pane) -> None:
        if self._sent_panes.pop(pane.id, None):
            self._add("pane_closed", id=pane.id)

    def _send_news(self, pane: Pane, news: Notify) -> None:
        if self._context.sees_pane(pane):
            self._add(**news_record(pane, news))

    def _check_tunnels(self) -> None:
        before = self._sent_tunnels
        self._sent_tunnels = {
            (each.host_name, each.spec.name): TunnelEntry(each.host_name, each.spec, each).record()
            for each in self._forwarding.tunnels.active()
            if self._context.sees_host(each.host_name)
        }
        for key, record in self._sent_tunnels.items():
            if any(
                record[field] != before.get(key, {}).get(field) for field in ("state", "problem")
            ):
                self._add("tunnel", tunnel=record)
        for key, record in before.items():
            if key not in self._sent_tunnels and record["state"] != "stopped":
                self._add("tunnel", tunnel=record | {"state": "stopped", "connections": 0})
