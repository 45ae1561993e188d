"""The event stream: each pane and running tunnel as it is, then every change."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from vaulterm.base.signals import connect_all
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
        self._queue: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._overflowed = False
        # The signals also fire for what a record leaves out, so each is compared with the last.
        self._sent_panes: dict[str, dict[str, Any]] = {}
        self._sent_tunnels: dict[tuple[str, str], dict[str, Any]] = {}

    async def read(self) -> AsyncGenerator[object, None]:
        workspace = self._workspace
        disconnects = [
            workspace.pane_events.connect_summary(self._send_pane),
            workspace.pane_events.closed.connect(self._pane_closed),
            workspace.pane_events.notified.connect(self._send_news),
            # A record also has the pane's tab, that tab's name and the scheme.
            connect_all(self._send_panes, workspace.rearranged, workspace.configured),
            self._forwarding.tunnels.changed.connect(self._send_tunnels),
        ]
        try:
            self._send_panes()
            self._send_tunnels()
            self._add("ready", instance=workspace.instance)
            while not (self._overflowed and self._queue.empty()):
                yield await self._queue.get()
            yield {"event": "overflow"}
        finally:
            for disconnect in disconnects:
                disconnect()

    def _add(self, event: str, **fields: object) -> None:
        self._overflowed |= self._queue.qsize() >= MAX_QUEUED_EVENTS
        if not self._overflowed:
            self._queue.put_nowait({"event": event, **fields})

    def _send_panes(self) -> None:
        for pane in self._workspace.panes():
            self._send_pane(pane)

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

    def _send_tunnels(self) -> None:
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
