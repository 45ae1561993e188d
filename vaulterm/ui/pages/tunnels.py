"""The Tunnels page: saved tunnels, and the other ports that connected hosts listen on."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from vaulterm.config.hosts.targets import join_port
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.features.ports.endpoints import (
    leads_to,
    plain_address,
    program_on_port,
    tunnel_endpoint,
)
from vaulterm.features.ports.tunnels.entry import TunnelEntry
from vaulterm.features.ports.tunnels.host_ports import port_programs
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.smart.status import Address
from vaulterm.ui.dialogs.editors import TunnelEditor
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Line, Span, justify, selection_bar, wrap
from vaulterm.ui.render.strings import pad_column, size_text
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow

MAX_PORTS = 100
NARROW_COLUMNS = 60  # with fewer, a row has only the state's sign, the host and the route
STATES = {
    "listening": Span("● listening", "green"),
    "starting": Span("◌ starting", "yellow"),
    "stopped": Span("○ stopped", "dim"),
    "failed": Span("✗ failed", "red"),
}
WAITING = Span("○ waiting", "cyan")  # a tunnel that starts when its server's port opens
EMPTY = (
    "No tunnels yet. Start a dev server in a pane and press its “Forward and open” button, or "
    "press n to add a local, remote or SOCKS tunnel."
)


class OpenPort(NamedTuple):
    host: str
    address: Address


TunnelRow: TypeAlias = TunnelEntry | OpenPort | str


def _row_key(row: TunnelRow) -> object:
    return (row.host, row.spec.name) if isinstance(row, TunnelEntry) else row


def _name_text(entry: TunnelEntry) -> str:
    return f"{entry.spec.name} (auto)" if entry.spec.autostart else entry.spec.name


def _route_text(entry: TunnelEntry | OpenPort) -> str:
    if isinstance(entry, OpenPort):
        return join_port(entry.address.host, entry.address.port).removeprefix("localhost")
    spec = entry.spec
    listen = spec.listen_path or f"{spec.bind or ''}:{entry.listen}"
    if spec.type == "dynamic":
        return f"{listen} SOCKS"
    if spec.type == "remote":
        return f"server{':' if spec.listen_path else ''}{listen} → {spec.to}"
    return f"{listen} → {(spec.to or '').removeprefix('localhost')}"


class TunnelsPage(Page):
    title = "Tunnels"
    refresh_seconds = 1.0

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._manager = window.app[TunnelManager]
        self._list: ListView[TunnelRow] = ListView(
            self._draw, identity=_row_key, selectable=lambda row: not isinstance(row, str)
        )
        self._ports: dict[str, list[Address]] = {}
        self._programs: dict[str, dict[int, str]] = {}
        self._widths = (0, 0, 0)  # of the longest host, name and route
        self._entries: list[TunnelEntry] = []
        self.lay_out(self._list, header=self._header_row)

    def actions(self) -> Sequence[Action]:
        new = Action("n", "New", self.window.runner("tunnel.new"), button="New tunnel")
        return [*self._actions_for(self._list.selected), new]

    def summary(self) -> str:
        listening = sum(entry.state == "listening" for entry in self._entries)
        return f"{listening} of {len(self._entries)} listening" if self._entries else ""

    def _header_row(self, width: int) -> list[Line]:
        if not self._entries:
            return wrap(EMPTY, width, "dim")
        titles = [Span(each, "dim") for each in ("State", "Host", "Name", "Route", "Program")]
        return [self._table_row(titles, "Conns", "Traffic", width - 1)]

    def refresh(self) -> None:
        self._entries = entries = self._manager.entries()
        unforwarded = [
            OpenPort(host, address)
            for host, addresses in self._ports.items()
            for address in addresses
            if not any(e.host == host and leads_to(e.spec, address) for e in entries)
        ]
        title = ["Other ports on connected hosts"] if unforwarded else []
        known = set(map(_row_key, self._list.items))
        self._list.fill([*entries, *title, *unforwarded])
        if known and (added := [key for key in map(_row_key, entries) if key not in known]):
            self._list.select(added[0])
        rows = [row for row in self._list.items if not isinstance(row, str)]
        self._widths = (
            max((len(row.host) for row in rows), default=0),
            max((len(_name_text(entry)) for entry in entries), default=0),
            max((len(_route_text(row)) for row in rows), default=0),
        )

    def _actions_for(self, row: TunnelRow | None) -> list[Action]:
        window, opener = self.window, self.window.app[AddressOpener]
        if isinstance(row, OpenPort):
            return [
                Action("enter", "Forward", window.background_callback(self._manager.forward, *row)),
                Action("o", "Forward and open", window.background_callback(opener.open_port, *row)),
            ]
        if not isinstance(row, TunnelEntry):
            return []
        verb = "stop" if row.running else "start"
        toggle = window.runner(f"tunnel.{verb}", row.host, row.spec.name)
        actions = [Action("enter", verb.title(), toggle)]
        if row.spec.type == "local" and not row.spec.listen_path:
            actions.append(Action("o", "Open", window.background_callback(opener.open_tunnel, row)))
        if any(spec.name == row.spec.name for spec in window.app.stores.hosts.tunnels(row.host)):
            edit = partial(TunnelEditor, window, row.host, row.spec)
            actions.append(Action("e", "Edit", lambda: window.overlays.open(edit())))
            delete = window.runner("tunnel.delete", row.host, row.spec.name)
            actions.append(Action("d", "Delete", delete, "x delete"))
        return actions

    def _draw(self, row: TunnelRow, selected: bool, width: int) -> list[Line]:
        if isinstance(row, str):
            return [[], [Span(row, "key")]]
        problem = None
        count = traffic = ""
        if isinstance(row, OpenPort):
            cells = [Span(""), Span(row.host), Span(f"Port {row.address.port}")]
            cells.append(Span(_route_text(row), "dim"))
            cells.append(self._program_span(row.host, row.address.port))
        else:
            name = Span(_name_text(row), "strong")
            state = WAITING if row.following and row.state == "stopped" else STATES[row.state]
            place = tunnel_endpoint(row.spec)
            program = self._program_span(row.host, place.port) if place else Span("")
            cells = [state, Span(row.host), name, Span(_route_text(row)), program]
            problem = row.problem
            if tunnel := row.tunnel:
                count = str(tunnel.connections)
                traffic = size_text(tunnel.bytes_sent + tunnel.bytes_received)
                if width >= 100:
                    traffic = f"↑{size_text(tunnel.bytes_sent)} ↓{size_text(tunnel.bytes_received)}"
        line = [selection_bar(selected), *self._table_row(cells, count, traffic, width)[1:]]
        return [line, *([Span("   "), *text] for text in wrap(problem or "", width - 4, "red"))]

    def _program_span(self, host: str, port: int) -> Span:
        in_pane = program_on_port(self.window.workspace.connected_panes(host), port)
        return Span(in_pane or self._programs.get(host, {}).get(port, ""), "dim")

    async def load(self) -> None:
        while True:
            panes = self.window.workspace.panes()
            by_host = {p.host.name: p for p in panes if p.host and p.host.saved and p.connected}
            inspectors = (pane.machine.inspector for pane in by_host.values())
            found = await asyncio.gather(*(inspector.listeners() for inspector in inspectors))
            for host, listeners in zip(by_host, found, strict=True):
                addresses = {each.port: plain_address(*each) for each in listeners}
                before = self._ports.get(host)
                self._ports[host] = [addresses[port] for port in sorted(addresses)][:MAX_PORTS]
                if self._ports[host] != before and listeners:
                    self.redraw()
                    self._programs[host] = await port_programs(self.window.workspace, host)
            self._ports = {host: self._ports[host] for host in by_host}
            await self.next_poll()

    def _table_row(self, cells: list[Span], count: str, traffic: str, width: int) -> Line:
        *first, program = cells
        hosts, names, routes = self._widths
        if width < NARROW_COLUMNS:
            state, host, _, route = first
            sign = state._replace(text=(state.text[0] if " " in state.text else " ") + " ")
            host = host._replace(text=pad_column(host.text, min(max(hosts, 4) + 2, width // 3)))
            return justify([Span(" "), sign, host, route], [], width)
        widths = 13, min(max(hosts, 4) + 2, width // 6), min(max(names, 10) + 2, width // 4)
        left = [
            cell._replace(text=pad_column(cell.text, w))
            for cell, w in zip(first, (*widths, max(routes, 12) + 2), strict=True)
        ]
        figures = f" {count:>5} {traffic:>{18 if width >= 100 else 8}} " if width >= 70 else ""
        return justify([Span(" "), *left, program], [Span(figures, "dim")], width)
