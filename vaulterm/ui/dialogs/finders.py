"""The Command Center, the pane switcher and the list of news."""

from collections.abc import Sequence
from time import monotonic

from vaulterm.smart import wording
from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.chrome import signs
from vaulterm.ui.chrome.tab_labels import short_names
from vaulterm.ui.dialogs.picker import Item, Picker
from vaulterm.ui.kit.text import Span, age_text, column, elide, short_folder
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import never
from vaulterm.workspace.pane.pane import Pane

WIDE_COLUMNS = 70
LONGEST_NAME = 32


def _sign(pane: Pane) -> list[Span]:
    return [signs.wide(signs.sign(pane)), Span(" ")]


def pane_items(window: TerminalWindow) -> list[Item]:
    """In tab order. Each is found by its tab's name, its host, its program and its folder."""
    columns, tabs = window.screen_area.width, window.workspace.tabs
    places = [(number, tab, pane) for number, tab in enumerate(tabs, 1) for pane in tab]
    hosts = {pane.host_label: pane.host_label for _, _, pane in places}
    if max(map(len, hosts), default=0) > columns // 3:
        hosts = short_names(frozenset(hosts))
    names = [" · ".join(filter(None, (tab.name, hosts[p.host_label]))) for _, tab, p in places]
    width, items = min(columns // 3, LONGEST_NAME, max(map(text_width, names), default=0)), []
    for (number, tab, pane), name in zip(places, names, strict=True):
        host, folder, state = pane.host_label, pane.status.cwd or "", signs.state_word(pane)
        program = pane.status.program or ""
        where = Span(short_folder(folder, 20), "dim")
        right = [where, state._replace(text=f" {state.text:>10}")] * (columns >= WIDE_COLUMNS)
        items.append(
            Item(
                " · ".join(filter(None, (tab.name, host, program))),
                window.does("pane.focus", pane.id),
                right,
                [Span(f"{number:>2} ", "dim"), *_sign(pane)],
                f"{folder} {tab.island or ''} {state.text} {pane.id}",
                columns=[Span(column(elide(name, width), width + 2), "strong"), Span(program)],
                key=pane.id,
            )
        )
    return items


def pane_switcher(window: TerminalWindow) -> Picker:
    search = "Host, program, folder or name"
    picker = Picker("Go to a Pane", lambda: pane_items(window), search=search, width=96)
    picker.height = 40
    picker.refresh()
    if pane := window.view_of(window.previous).focused if window.previous else window.focused:
        picker.list.select(Item("", key=pane.id))
    return picker


class CommandCenter(Picker):
    """Open panes come before all else that a search finds, but for a command named in full."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        hosts = window.hub.stores.hosts
        connections = [
            Item(f"Connect to {name}", window.does("tab.new", name), keywords=" ".join(tags))
            for name, tags in ((host.name, host.tags) for host in hosts.summaries())
        ]
        snippets = [
            Item(f"Run snippet: {name}", window.does("snippet.run", name))
            for name in (hosts.snippets() if window.focused else ())
        ]
        commands = [
            Item(
                command.label(window),
                window.does(command.name),
                [Span(window.keymap.keys_of(command.name), "dim")],
                keywords=f"{command.name} {command.description}",
                unlikely=not command.is_offered(window),
            )
            for command in window.registry
            if command.when is not never
        ]
        items = sorted(commands + snippets + connections, key=lambda item: item.unlikely)
        search = "Command, pane, host or snippet"
        super().__init__("Command Center", lambda: items, search=search, width=80)
        self._found: tuple[str | None, Sequence[Item]] = None, ()

    def found(self, query: str) -> Sequence[Item]:
        if query != self._found[0]:
            self._found = query, super().found(query)
        others, words = self._found[1], query.casefold().split()
        panes = self._panes(words) if words else []
        if not panes:
            return others
        others = [item for item in others if _holds(f"{item.label} {item.keywords}", words)]
        named = [item for item in others[:1] if item.label.casefold().split() == words]
        return [*named, *panes, *others[len(named) :]]

    def _panes(self, words: list[str]) -> list[Item]:
        """Not by their folder, or /home/smart would outbid "Smart panes"."""
        found = [item for item in pane_items(self._window) if _holds(item.label, words)]
        return sorted(found, key=lambda item: words[0] not in item.label.casefold().split())


def _holds(text: str, words: list[str]) -> bool:
    return all(word in text.casefold() for word in words)


def news_list(window: TerminalWindow) -> Picker:
    def items() -> list[Item]:
        rows, workspace = [], window.workspace
        short = short_names(frozenset(tab.label for tab in workspace.tabs))
        width = min(window.screen_area.width // 5, max(map(len, short.values()), default=0))
        for pane, _, since in window.hub.attention.news():
            status, tab = pane.status, elide(short[workspace.tab_of(pane).label], width)
            text = " · ".join(filter(None, (status.program, signs.note(pane).text)))
            text = wording.summary(status.news) if status.news else text
            left = [*_sign(pane), Span(column(tab, width + 2), "strong")]
            age = [Span(age_text(monotonic() - since), "dim")]
            rows.append(Item(text, window.does("pane.focus", pane.id), age, left, key=pane.id))
        return rows

    corner = window.screen_area.width, 1
    picker = Picker("News", items, empty="Nothing needs you.", width=80, at=corner)
    picker.refresh_seconds = 1.0
    return picker
