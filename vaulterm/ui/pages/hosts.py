"""The Hosts page: search the saved hosts, or connect to any address."""

from collections.abc import Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from prompt_toolkit.layout import HSplit

from vaulterm.config.hosts.targets import join_port, parse_target
from vaulterm.config.models import ConfigError, HostSummary
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.search import fuzzy
from vaulterm.ui.kit.text import Click, Line, Span, button, column, plural, spread, width_of
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.search import SearchField
from vaulterm.ui.widgets.text import gap, paragraph
from vaulterm.ui.window import TerminalWindow

CACHED_ROWS = 256
NO_HOSTS = (
    "No saved hosts yet. Type user@address above to connect at once, or press Ctrl-N to save a "
    "host. Aliases in ~/.ssh/config show here by themselves."
)


class Shortcut(NamedTuple):
    name: str
    about: str
    run: Click


Row: TypeAlias = HostSummary | Shortcut


def as_target(text: str) -> str:
    """`ssh -p 2222 me@box`, as habit types it, is `me@box:2222`."""
    match text.split():
        case ["ssh", "-p", port, target] | ["ssh", target, "-p", port] | [target, "-p", port]:
            return f"{target}:{port}"
        case ["ssh", target]:
            return target
    return text


def _login(host: HostSummary) -> str:
    return f"{host.user}@{host.address if host.port == 22 else join_port(host.address, host.port)}"


def _labels(host: HostSummary) -> Line:
    labels = [Span(f" {host.group}", "purple")] if host.group else []
    labels += [Span(f" #{tag}", "cyan") for tag in host.tags[:3]]
    return labels + [Span(" ssh config", "dim")] * (host.source == "ssh_config")


class HostsPage(Page):
    """Also what a window shows when it has no tabs."""

    title = "Hosts"
    width = 104

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._hosts = window.hub.stores.hosts
        prompt = "Search, or type user@address:port"
        self._search = SearchField(prompt, partial(self._filter, restart=True))
        self._list: ListView[Row] = ListView(
            self._draw, identity=attrgetter("name"), on_click=self._connect, height=1
        )
        self._local = Shortcut("Local shell", "on this computer", window.does("tab.local"))
        self._saved: list[HostSummary] | None = None
        self._keywords: dict[str, str] = {}
        self._name_width = self._rest_width = 0
        self._bad_target = ""
        self._drawn = lru_cache(CACHED_ROWS)(self._lines)
        self.scroller = self._list
        self.body = HSplit(
            [
                self.heading(lambda: plural(len(self._keywords), "saved host"), self._buttons),
                self._search,
                gap(),
                paragraph(lambda: self._hosts.error, "red"),
                paragraph(self._advice, "dim"),
                self._list,
            ]
        )

    def refresh(self) -> None:
        saved = self._hosts.summaries()
        if saved != self._saved:
            self._saved = saved
            self._drawn.cache_clear()
            self._keywords = {
                host.name: f"{host.user}@{host.address} {host.group or ''} {' '.join(host.tags)}"
                for host in saved
            }
            self._name_width = max(map(len, self._keywords), default=0) + 3
            # As wide as what it holds: that keeps Edit near its name, and a frame cheap.
            self._rest_width = max((len(_login(host)) for host in saved), default=0) + 2
            labels = {(host.group, host.tags, host.source): host for host in saved}.values()
            self._rest_width += max((width_of(_labels(host)) for host in labels), default=0)
            self._filter()

    def select(self, name: str) -> None:
        """Put the selection on that host, so that Enter connects to it."""
        self.refresh()
        if not any(row.name == name for row in self._list.items):
            self._search.text = ""
        for row in self._list.items:
            if isinstance(row, HostSummary) and row.name == name:
                self._list.select(row)

    def actions(self) -> Sequence[Action]:
        window, row = self.window, self._list.selected
        actions = [Action("enter", "Connect", partial(self._connect, row))] if row else []
        actions.append(Action("ctrl+n", "New", window.does("host.new")))
        if not window.workspace.tabs:
            actions.append(Action("ctrl+c", "Quit", window.does("app.quit")))
            actions.append(Action("escape", "", partial(setattr, self._search, "text", "")))
        if isinstance(row, HostSummary):
            actions.append(Action("ctrl+e", "Edit", window.does("host.edit", row.name)))
            actions.append(Action("ctrl+x", "Delete", window.does("host.delete", row.name)))
        actions.append(Action("ctrl+g", "Groups", window.does("group.list")))
        return [*actions, self._search.tab(self._list, self._completion)]

    def _completion(self, row: Row) -> str:
        return row.name if isinstance(row, HostSummary) else ""

    def _buttons(self) -> Line:
        window = self.window
        return [
            *[button("Take the tour", window.does("tour"), "on-blue")] * window.offering_tour,
            button("New host", window.does("host.new")),
            button("Groups", window.does("group.list")),
            button("Settings", window.does("page.settings")),
        ]

    def _advice(self) -> str | None:
        if not self._list.items:
            return f"No saved host matches. {self._bad_target}"
        return None if self._saved or self._search.text or self._hosts.error else f"{NO_HOSTS}\n\n"

    def _filter(self, *, restart: bool = False) -> None:
        query, keywords = as_target(self._search.text.strip()), self._keywords
        rows: list[Row] = [*(self._saved or ()), self._local]
        if query:
            rows = fuzzy(query, rows, lambda row: (row.name, keywords.get(row.name, "")))
        if query and not self._hosts.is_saved(query):
            try:
                parse_target(query)
            except ConfigError as error:
                self._bad_target = str(error)
            else:
                connect = self.window.does("tab.new", query)
                quick = Shortcut(f"Connect to {query}", "without saving", connect)
                # What is plainly an address must not lose to a host that merely resembles it.
                plainly = set(query) & set("@:.") and not (rows and query in rows[0].name)
                rows.insert(0 if plainly else len(rows), quick)
        self._list.fill(rows, restart=restart)

    def _draw(self, row: Row, selected: bool, width: int) -> list[Line]:
        link = self.window.workspace.links.find(row.name)
        return self._drawn(row, selected, width, bool(link and link.state == "connected"))

    def _lines(self, row: Row, selected: bool, width: int, connected: bool) -> list[Line]:
        name_width = max(14, min(self._name_width, width * 2 // 5 if width >= 60 else width - 3))
        marker = Span("▌" if selected else " ", "blue")
        if isinstance(row, Shortcut):
            name = row.name.ljust(name_width - 2) + "  "
            return [[marker, Span("  "), Span(name, "blue"), Span(row.about, "dim")]]
        live = Span("● " if connected else "  ", "green")
        left = [marker, live, Span(column(row.name, name_width), "strong")]
        left.append(Span(_login(row), "dim"))
        if width < 60:
            return [left]
        edit = button(
            "Edit", self.window.does("host.edit", row.name), "blue" if selected else "dim"
        )
        width = min(width, name_width + self._rest_width + len("▌●   Edit "))
        return [spread(left, [*_labels(row), Span(" "), edit], width)]

    def _connect(self, row: Row) -> None:
        if isinstance(row, Shortcut):
            row.run()
        else:
            self.window.run("tab.new", row.name)
