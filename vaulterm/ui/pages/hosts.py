"""The Hosts page: search saved hosts, or connect to any address. Shown while no tab is open."""

from collections.abc import Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from vaulterm.base.text import counted
from vaulterm.config.hosts.targets import join_port, parse_container_target, parse_target
from vaulterm.config.models import ConfigError, HostSummary
from vaulterm.features.hosts.opening import HostLayout, open_hosts
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Callback, Line, Span, button, justify, selection_bar, width_of
from vaulterm.ui.render.strings import checkbox, pad_column
from vaulterm.ui.widgets.lists import ListView, fuzzy_filter
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import EXPECTED

CACHED_ROWS = 256
NO_HOSTS = (
    "No saved hosts yet. Type user@address above to connect at once, or press Ctrl-N to save a "
    "host. Aliases in ~/.ssh/config show here by themselves."
)


class UnsavedRow(NamedTuple):
    """A row that is not a saved host: the local shell, or a typed address."""

    name: str
    about: str
    run: Callback


HostRow: TypeAlias = HostSummary | UnsavedRow


def _as_target(text: str) -> str:
    """Turn a typed `ssh -p 2222 me@box` into `me@box:2222`."""
    match text.split():
        case ["ssh", "-p", port, target] | ["ssh", target, "-p", port] | [target, "-p", port]:
            return f"{target}:{port}"
        case ["ssh", target]:
            return target
    return text


def _saved_name(row: HostRow) -> str:
    return row.name if isinstance(row, HostSummary) else ""


def _address_label(host: HostSummary) -> str:
    if host.port is None:
        return host.address
    return f"{host.user}@{host.address if host.port == 22 else join_port(host.address, host.port)}"


def _tag_spans(host: HostSummary) -> Line:
    labels = [Span(f" {host.group}", "purple")] if host.group else []
    labels += [Span(f" #{tag}", "cyan") for tag in host.tags[:3]]
    return [*labels, Span(" ssh config", "dim")] if host.source == "ssh_config" else labels


class HostsPage(Page):
    title = "Hosts"
    width = 104

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._hosts = window.app.stores.hosts
        self._list: ListView[HostRow] = ListView(
            self._draw, identity=attrgetter("name"), on_click=self._on_click, height=1
        )
        hint = "Search, or type user@address:port"
        self._search = self._list.search_field(hint, self._filter, _saved_name)
        self._local = UnsavedRow("Local shell", "on this computer", window.runner("tab.local"))
        self._saved: list[HostSummary] | None = None
        self._ticked: set[str] = set()
        self._keywords: dict[str, str] = {}
        self._name_width = self._rest_width = 0
        self._bad_target = ""
        self._cached_lines = lru_cache(CACHED_ROWS)(self._row_lines)
        self.lay_out(
            self._list, search=self._search, error=lambda: self._hosts.error, advice=self._advice
        )

    def summary(self) -> str:
        count = counted(len(self._keywords), "saved host")
        return f"{len(self._ticked)} of {count} ticked" if self._ticked else count

    def refresh(self) -> None:
        saved = self._hosts.summaries()
        if saved != self._saved:
            self._saved = saved
            self._cached_lines.cache_clear()
            self._keywords = {
                host.name: f"{host.user}@{host.address} {host.group or ''} {' '.join(host.tags)}"
                for host in saved
            }
            self._ticked.intersection_update(self._keywords)
            self._name_width = max(map(len, self._keywords), default=0) + 3
            # A row is no wider than its contents, which keeps Edit near the name and frames fast.
            self._rest_width = max((len(_address_label(host)) for host in saved), default=0) + 2
            labels = {(host.group, host.tags, host.source): host for host in saved}.values()
            self._rest_width += max((width_of(_tag_spans(host)) for host in labels), default=0)
            self._filter()

    def select(self, name: str) -> None:
        """Put the selection on that host, so that Enter connects to it."""
        self.refresh()
        if not any(row.name == name for row in self._list.items):
            self._search.text = ""
        self._list.select(name)

    def actions(self) -> Sequence[Action]:
        window, row = self.window, self._list.selected
        if self._ticked:
            return [
                Action("enter", "Open as tabs", partial(self._open_ticked, "tabs")),
                Action("ctrl+s", "As one split", partial(self._open_ticked, "split")),
                *self._tick_actions(),
                Action("escape", "Untick", self._ticked.clear),
            ]
        actions = [Action("enter", "Connect", partial(self._connect, row))] if row else []
        actions.append(Action("ctrl+n", "New", window.runner("host.new")))
        if not window.workspace.tabs:
            actions.append(Action("ctrl+c", "Quit", window.runner("app.quit")))
            actions.append(Action("escape", "", partial(setattr, self._search, "text", "")))
        if isinstance(row, HostSummary):
            actions.append(Action("ctrl+e", "Edit", window.runner("host.edit", row.name)))
            actions.append(Action("ctrl+x", "Delete", window.runner("host.delete", row.name)))
        tick, tick_all = self._tick_actions()
        actions.insert(1, tick if len(self._keywords) > 1 else tick._replace(label=""))
        groups = Action("ctrl+g", "Groups", window.runner("group.list"))
        return [*actions, groups, tick_all._replace(label="")]

    def _tick_actions(self) -> list[Action]:
        def tick_selected() -> None:
            self._toggle_ticks([self._list.selected or self._local])
            self._list.move(1)

        key = "ctrl+t" if self._search.text else "space"  # a search needs its spaces
        tick_all = Action("ctrl+a", "All", lambda: self._toggle_ticks(self._list.items))
        return [Action(key, "Tick", tick_selected, "ctrl+t"), tick_all]

    def _toggle_ticks(self, rows: Sequence[HostRow]) -> None:
        names = {row.name for row in rows if isinstance(row, HostSummary)}
        if names <= self._ticked:
            self._ticked -= names
        else:
            self._ticked |= names

    def _open_ticked(self, layout: HostLayout) -> None:
        names = [name for name in self._keywords if name in self._ticked]
        self._ticked.clear()  # so that a second Enter does not open them again

        async def open_or_tick_again() -> None:
            try:
                with self.window.holding_keys():
                    await open_hosts(self.window, names, layout)
            except EXPECTED:
                self._ticked.update(names)
                raise

        self.window.start(open_or_tick_again())

    def buttons(self) -> Line:
        window = self.window
        if self._ticked:
            return [
                button("Open as tabs", partial(self._open_ticked, "tabs"), "on-blue"),
                button("Open as one split", partial(self._open_ticked, "split")),
            ]
        tour = button("Take the tour", window.runner("tour"), "on-blue")
        commands = {"New host": "host.new", "Groups": "group.list", "Settings": "page.settings"}
        buttons = [button(label, window.runner(name)) for label, name in commands.items()]
        return [tour, *buttons] if window.offering_tour else buttons

    def _advice(self) -> str | None:
        if not self._list.items:
            return f"No saved host matches. {self._bad_target}"
        return None if self._saved or self._search.text or self._hosts.error else f"{NO_HOSTS}\n\n"

    def _filter(self) -> None:
        query, keywords = _as_target(self._search.text.strip()), self._keywords
        rows: list[HostRow] = [*(self._saved or ()), self._local]
        if query:
            rows = fuzzy_filter(query, rows, lambda row: (row.name, keywords.get(row.name, "")))
        if query and not self._hosts.is_saved(query):
            try:
                _ = parse_container_target(query) or parse_target(query)
            except ConfigError as error:
                self._bad_target = str(error)
            else:
                connect = self.window.runner("tab.new", query)
                quick = UnsavedRow(f"Connect to {query}", "without saving", connect)
                # What is plainly an address must not lose to a host that merely resembles it.
                is_address = set(query) & set("@:.") and not (rows and query in rows[0].name)
                rows.insert(0 if is_address else len(rows), quick)
        self._list.fill(rows)

    def _draw(self, row: HostRow, selected: bool, width: int) -> list[Line]:
        workspace = self.window.workspace
        connected = bool((machine := workspace.machines.find(row.name)) and machine.connected)
        if connected and machine and machine.host.container:
            connected = any(pane.machine is machine for pane in workspace.panes() if pane.connected)
        ticked = row.name in self._ticked if self._ticked else None
        return self._cached_lines(row, selected, width, connected, ticked)

    def _row_lines(
        self, row: HostRow, selected: bool, width: int, connected: bool, ticked: bool | None
    ) -> list[Line]:
        """Draw a row. `ticked` is None while no host is ticked, which hides the checkboxes."""
        box = checkbox(ticked)
        name_width = max(14, min(self._name_width, width * 2 // 5 if width >= 60 else width - 3))
        marker = selection_bar(selected)
        if isinstance(row, UnsavedRow):
            indent, name = Span(" " * (2 + len(box))), row.name.ljust(name_width - 2) + "  "
            return [[marker, indent, Span(name, "blue"), Span(row.about, "dim")]]
        tick = partial(self._toggle_ticks, [row])
        live = Span("● " if connected else "  ", "green", tick)
        left = [marker, live, Span(box, "green" if ticked else "dim", tick)]
        left.append(Span(pad_column(row.name, name_width), "strong"))
        left.append(Span(_address_label(row), "dim"))
        if width < 60:
            return [left]
        edit = self.window.runner("host.edit", row.name)
        right = [*_tag_spans(row), Span(" "), button("Edit", edit, "blue" if selected else "dim")]
        width = min(width, name_width + self._rest_width + len(f"▌● {box}  Edit "))
        return [justify(left, right, width)]

    def _on_click(self, row: HostRow) -> None:
        if self._ticked and isinstance(row, HostSummary):
            self._toggle_ticks([row])
        else:
            self._connect(row)

    def _connect(self, row: HostRow) -> None:
        if isinstance(row, UnsavedRow):
            row.run()
        else:
            self.window.run("tab.new", row.name)
