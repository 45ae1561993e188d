"""The Hosts page: search the saved hosts, or connect to any address."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from vaulterm.config.hosts.targets import join_port, parse_target
from vaulterm.config.models import ConfigError, HostSummary
from vaulterm.terminal.input.events import Key
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.listbox import ListBox, fuzzy
from vaulterm.ui.kit.text import Click, Line, Span, button, column, fit, plural, spread, wrap
from vaulterm.ui.kit.view import Action
from vaulterm.ui.pages.page import Page, heading
from vaulterm.ui.window import TerminalWindow

NO_HOSTS = (
    "No saved hosts yet. Type user@address above to connect at once, or press Ctrl-N to save a "
    "host. Aliases in ~/.ssh/config show here by themselves."
)


class Shortcut(NamedTuple):
    name: str
    about: str
    run: Click


def as_target(text: str) -> str:
    """`ssh -p 2222 me@box`, as habit types it, is `me@box:2222`."""
    match text.split():
        case ["ssh", "-p", port, target] | ["ssh", target, "-p", port] | [target, "-p", port]:
            return f"{target}:{port}"
        case ["ssh", target]:
            return target
    return text


def _searchable(host: HostSummary | Shortcut) -> tuple[str, str]:
    if isinstance(host, Shortcut):
        return host.name, ""
    return host.name, f"{host.user}@{host.address} {host.group or ''} {' '.join(host.tags)}"


class HostsPage(Page):
    title = "Hosts"

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._hosts = window.hub.stores.hosts
        prompt = "Search, or type user@address:port"
        self._search = Field(placeholder=prompt, on_change=partial(self._filter, restart=True))
        self._list: ListBox[HostSummary | Shortcut] = ListBox(lambda row: row.name)
        self._local = Shortcut("Local shell", "on this computer", window.does("tab.local"))
        self._saved: list[HostSummary] = []
        self._name_width = 0
        self._bad_target = ""

    @property
    def field(self) -> Field:
        return self._search

    def on_open(self) -> None:
        self._reload()

    def actions(self) -> Sequence[Action]:
        window, row = self.window, self._list.selected
        actions = [Action("enter", "Connect", partial(self._connect, row))] if row else []
        actions.append(Action("ctrl+n", "New", window.does("host.new")))
        if not window.workspace.tabs:
            actions.append(Action("ctrl+c", "Quit", window.does("app.quit")))
        if isinstance(row, HostSummary):
            actions.append(Action("ctrl+e", "Edit", window.does("host.edit", row.name)))
            actions.append(Action("ctrl+x", "Delete", window.does("host.delete", row.name)))
        actions.append(Action("ctrl+g", "Groups", window.does("group.list")))
        if not window.workspace.tabs:
            actions.append(Action("escape", "", self._search.buffer.reset))
        return actions

    def on_key(self, key: Key) -> bool:
        return self._list.on_key(key)

    def on_wheel(self, lines: int) -> None:
        self._list.move(lines)

    def lines(self, width: int, height: int) -> list[Line]:
        self._reload()
        window = self.window
        buttons = [
            button("New host", window.does("host.new")),
            button("Groups", window.does("group.list")),
            button("Settings", window.does("page.settings")),
        ]
        if window.offering_tour:
            buttons.insert(0, button("Take the tour", window.does("tour"), "on-blue"))
        lines = heading(self.title, plural(len(self._saved), "saved host"), width, height, *buttons)
        lines.append([Span(" › ", "field key"), Span(" " * (width - 3), field=self._search)])
        lines += [[]] * (height >= 10)
        if self._hosts.error:
            lines += [*wrap(str(self._hosts.error), width, "red"), []]
        lines += self._list.lines(height - len(lines), partial(self._row, width))
        if not self._list.items:
            lines += wrap(f"No saved host matches. {self._bad_target}", width, "dim")
        elif not self._saved and not self._search.text and not self._hosts.error:
            lines += [[], *wrap(NO_HOSTS, width, "dim")]
        return lines

    def _reload(self) -> None:
        saved = self._hosts.summaries()
        if saved != self._saved or not self._search.text:
            self._saved = saved
            self._name_width = max((len(host.name) for host in saved), default=0) + 3
            self._filter()

    def _filter(self, *, restart: bool = False) -> None:
        query = as_target(self._search.text.strip())
        rows: list[HostSummary | Shortcut] = [*self._saved, self._local]
        if query:
            rows = fuzzy(query, rows, _searchable)
        if query and not self._hosts.is_saved(query):
            try:
                parse_target(query)
            except ConfigError as error:
                self._bad_target = str(error)
            else:
                quick = Shortcut(
                    f"Connect to {query}", "without saving", self.window.does("tab.new", query)
                )
                # What is plainly an address must not lose to a host that merely resembles it.
                plainly = set(query) & set("@:.") and not (rows and query in rows[0].name)
                rows.insert(0 if plainly else len(rows), quick)
        self._list.fill(rows, restart=restart)

    def _row(self, width: int, row: HostSummary | Shortcut, selected: bool) -> list[Line]:
        name_width = max(14, min(self._name_width, width // 3))
        marker = Span("▌" if selected else " ", "blue")
        if isinstance(row, Shortcut):
            name = row.name.ljust(name_width - 2) + "  "
            line = [marker, Span("  "), Span(name, "blue"), Span(row.about, "dim")]
        else:
            link = self.window.workspace.links.find(row.name)
            live = Span("● " if link and link.state == "connected" else "  ", "green")
            where = row.address if row.port == 22 else join_port(row.address, row.port)
            left = [marker, live, Span(column(row.name, name_width), "strong")]
            left.append(Span(f"{row.user}@{where}", "dim"))
            right = [Span(f" {row.group}", "purple")] if row.group else []
            right += [Span(f" #{tag}", "cyan") for tag in row.tags[:3]]
            right += [Span(" ssh config", "dim")] * (row.source == "ssh_config")
            edit = button(
                "Edit", self.window.does("host.edit", row.name), "blue" if selected else "dim"
            )
            line = spread(left, [*right, Span(" "), edit] if width >= 60 else [], width)
        return [fit(line, width, "selected" * selected, partial(self._connect, row))]

    def _connect(self, row: HostSummary | Shortcut) -> None:
        if isinstance(row, Shortcut):
            row.run()
        else:
            self.window.run("tab.new", row.name)
