"""The event stream: each pane and started tunnel as it is, then every change."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from vaulterm.base.signals import connect_all
from vaulterm.features.ports.tunnels.entry import TunnelEntry
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.smart.status import News
from vaulterm.transport.tunnels.tunnel import Tunnel
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import news_record, pane_record

MAX_QUEUED_EVENTS = 2000


class EventStream:
    """The events that one caller may see. It listens only while it is being read."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workspace = context.workspace
        self._tunnels = context.app[TunnelManager].tunnels
        self._queue: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._overflowed = False
        # One change can fire several signals, so a record that repeats the last one is dropped.
        self._last_records: dict[str, dict[str, Any]] = {}

    async def read(self) -> AsyncGenerator[object, None]:
        workspace, events = self._workspace, self._workspace.pane_events
        changes = events.connection_changed, events.host_changed, events.scheme_changed
        disconnects = [
            connect_all(self._send_pane, events.opened, events.status_changed, *changes),
            events.closed.connect(self._send_closed),
            events.news_raised.connect(self._send_news),
            # A record also has the pane's tab and its name, and the settings decide who sees it.
            connect_all(self._send_panes, workspace.rearranged, workspace.config_changed),
            self._tunnels.changed.connect(self._send_tunnel),
            workspace.host_renamed.connect(self._send_renamed_tunnels),
        ]
        try:
            self._send_panes()
            for tunnel in self._tunnels.started():
                self._send_tunnel(tunnel)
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
            if record != self._last_records.get(pane.id):
                self._last_records[pane.id] = record
                self._add("pane", pane=record)

    def _send_closed(self, pane: Pane) -> None:
        if self._last_records.pop(pane.id, None):
            self._add("pane_closed", id=pane.id)

    def _send_news(self, pane: Pane, news: News) -> None:
        if self._context.sees_pane(pane):
            self._add(**news_record(pane, news))

    def _send_tunnel(self, tunnel: Tunnel, **overrides: object) -> None:
        if self._context.sees_host(tunnel.host_name):
            record = TunnelEntry(tunnel.host_name, tunnel.spec, tunnel).record()
            self._add("tunnel", tunnel=record | overrides)

    def _send_renamed_tunnels(self, old_name: str, name: str) -> None:
        """Clients know a tunnel by its host's name, so the old one stops and a new one appears."""
        for tunnel in self._tunnels.started(name):
            self._send_tunnel(tunnel)
            self._send_tunnel(tunnel, host=old_name, state="stopped", connections=0)
