"""The pickers that commands open: the Command Center, panes, news, groups and the menus."""

from collections.abc import Sequence
from functools import partial
from time import monotonic

from vaulterm.base.width import text_width
from vaulterm.features.agents.commands import NO_AGENT
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.features.paths.commands import open_first
from vaulterm.features.paths.printed import candidates_at
from vaulterm.features.ports.addresses.screen_links import link_at
from vaulterm.features.ports.commands import follow_link
from vaulterm.smart import wording
from vaulterm.terminal.emulator import Point
from vaulterm.ui.chrome import indicators
from vaulterm.ui.chrome.labels import place_labels, short_names
from vaulterm.ui.dialogs.picker import SEPARATOR, Picker, PickerItem, scheme_items
from vaulterm.ui.render.spans import Span
from vaulterm.ui.render.strings import age_text, pad_column, short_folder, shorten_middle
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import never
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.place import place_of

WIDE_COLUMNS = 70
MAX_NAME_WIDTH = 32
NEWS_COLUMNS = 110


def _badge_spans(pane: Pane) -> list[Span]:
    return [indicators.wide_badge(indicators.badge(pane)), Span(" ")]


def _pane_items(window: TerminalWindow) -> list[PickerItem]:
    """A picker item for each pane, in tab order, found by tab name, host, program or folder."""
    columns, tabs = window.screen_area.width, window.workspace.tabs
    places = [(number, tab, pane) for number, tab in enumerate(tabs, 1) for pane in tab]
    hosts = {pane.host_label: pane.host_label for _, _, pane in places}
    if max(map(len, hosts), default=0) > columns // 3:
        hosts = short_names(frozenset(hosts))
    names = [" · ".join(filter(None, (tab.name, hosts[p.host_label]))) for _, tab, p in places]
    width = min(columns // 3, MAX_NAME_WIDTH, max(map(text_width, names), default=0))
    items = []
    for (number, tab, pane), name in zip(places, names, strict=True):
        folder, program = pane.status.cwd or "", pane.status.program or ""
        where, state = Span(short_folder(folder, 20), "dim"), indicators.state_word(pane)
        right = [where, Span(f" {state.text:>10}", state.style)] if columns >= WIDE_COLUMNS else []
        label = " · ".join(filter(None, (tab.name, pane.host_label, program)))
        left = [Span(f"{number:>2} ", "dim"), *_badge_spans(pane)]
        words = f"{folder} {pane.branch or ''} {tab.island or ''} {state.text} {pane.id}"
        cells = [Span(pad_column(shorten_middle(name, width), width + 2), "strong"), Span(program)]
        focus = window.runner("pane.focus", pane.id)
        items.append(PickerItem(label, focus, right, left, words, columns=cells, key=pane.id))
    return items


def pane_switcher(window: TerminalWindow) -> Picker:
    search = "Host, program, folder or name"
    picker = Picker("Go to a Pane", lambda: _pane_items(window), search=search, width=96)
    picker.height = 40
    picker.refresh()
    if pane := window.view_of(window.previous).focused if window.previous else window.focused:
        picker.list.select(pane.id)
    return picker


class CommandCenter(Picker):
    """Searches commands, panes, hosts and snippets. Panes come first, after an exact match."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        hosts = window.app.stores.hosts
        connections = []
        for host in hosts.summaries():
            connect, tags = window.runner("tab.new", host.name), " ".join(host.tags)
            connections.append(PickerItem(f"Connect to {host.name}", connect, keywords=tags))
        snippets = [
            PickerItem(f"Run snippet: {name}", window.runner("snippet.run", name))
            for name in (hosts.snippets() if window.focused else ())
        ]
        commands = [
            PickerItem(
                command.label(window),
                window.runner(command.name),
                [Span(window.keymap.keys_of(command.name), "dim")],
                keywords=f"{command.name} {command.description}",
                search_only=not command.is_offered(window),
            )
            for command in window.registry
            if command.when is not never
        ]
        items = sorted(commands + snippets + connections, key=lambda item: item.search_only)
        search = "Command, pane, host or snippet"
        super().__init__("Command Center", lambda: items, search=search, width=80)
        self._last_search: tuple[str | None, Sequence[PickerItem]] = None, ()

    def matches(self, query: str) -> Sequence[PickerItem]:
        if query != self._last_search[0]:
            self._last_search = query, super().matches(query)
        others, words = self._last_search[1], query.casefold().split()
        panes = self._matching_panes(words) if words else []
        if not panes:
            return others
        others = [item for item in others if _has_words(f"{item.label} {item.keywords}", words)]
        named = [item for item in others[:1] if item.label.casefold().split() == words]
        return [*named, *panes, *others[len(named) :]]

    def _matching_panes(self, words: list[str]) -> list[PickerItem]:
        """The panes that match. Folders are left out, or /home/smart would beat "Smart panes"."""
        matches = [item for item in _pane_items(self._window) if _has_words(item.label, words)]
        return sorted(matches, key=lambda item: words[0] not in item.label.casefold().split())


def _has_words(text: str, words: list[str]) -> bool:
    return all(word in text.casefold() for word in words)


def news_list(window: TerminalWindow) -> Picker:
    def items() -> list[PickerItem]:
        rows, workspace = [], window.workspace
        news, room = window.app[InboxFeature].news(), min(NEWS_COLUMNS, window.screen_area.width)
        places = place_labels([place_of(workspace.tabs, each[0]) for each in news], room * 3 // 8)
        width = max(map(text_width, places), default=0)
        for (pane, _, since), place in zip(news, places, strict=True):
            status = pane.status
            text = " · ".join(filter(None, (status.program, indicators.note(pane).text)))
            text = wording.summary(status.news) if status.news else text
            left = [*_badge_spans(pane), Span(pad_column(place, width + 2), "strong")]
            age = [Span(age_text(monotonic() - since), "dim")]
            focus = window.runner("pane.focus", pane.id)
            rows.append(PickerItem(text, focus, age, left, key=pane.id))
        return rows

    corner = window.screen_area.width, 1
    picker = Picker("News", items, empty="Nothing needs you.", width=NEWS_COLUMNS, at=corner)
    picker.refresh_seconds = 1.0
    return picker


def _command_item(
    window: TerminalWindow, name: str, *, usable: object = True, **target: str
) -> PickerItem:
    run = window.runner(name, **target) if usable else None
    return PickerItem(window.registry[name].title, run, [Span(window.keymap.key_of(name), "dim")])


def tab_menu(window: TerminalWindow, tab: Tab, at: tuple[int, int]) -> Picker:
    of_tab = partial(_command_item, window, tab=tab.id)
    of_pane = partial(_command_item, window, pane=tab.focused.id)
    tabs = window.workspace.tabs
    islands = [
        PickerItem(f"Add to “{name}”", window.runner("island.join", name, tab=tab.id))
        for name in tabs.islands
        if name != tab.island and not tab.pinned
    ]
    items = [
        of_tab("tab.rename"),
        of_tab("tab.reset-name", usable=tab.name),
        of_tab("tab.info"),
        of_tab("tab.unpin" if tab.pinned else "tab.pin"),
        of_tab("tab.color"),
        of_tab("tab.scheme"),
        SEPARATOR,
        of_tab("tab.new-right"),
        of_tab("tab.close"),
        of_tab("tab.close-others", usable=len(tabs) > 1),
        of_tab("tab.close-right", usable=tab is not tabs[-1]),
        SEPARATOR,
        of_pane("pane.copy-cwd", usable=tab.focused.cwd),
        of_pane("pane.reveal", usable=tab.focused.host is None),
        SEPARATOR,
        *islands,
        of_tab("island.join", usable=not tab.pinned),
        *([of_tab("island.leave"), of_tab("island.toggle")] if tab.island else []),
    ]
    return Picker(tab.label, lambda: items, width=36, at=at)


def pane_menu(
    window: TerminalWindow, pane: Pane, at: tuple[int, int], point: Point | None = None
) -> Picker:
    """The menu of a pane. `point` is the cell that was clicked, which may hold a link."""
    links = _link_items(window, pane, point)
    pane.session.refresh()
    of_pane = partial(_command_item, window, pane=pane.id)

    def items() -> list[PickerItem]:
        colours = [PickerItem(NO_AGENT)]
        if agent := pane.status.agent:
            current = window.workspace.settings.agent_schemes.get(agent)
            choose = partial(window.run, "agent.scheme", agent=agent)
            colours = [PickerItem(f'Color scheme for "{agent}"')]
            colours += scheme_items(window.app.stores.schemes, current, choose, inherit=True)
        tabs = window.workspace.tabs
        split = any(pane.id in tab.panes and len(tab.panes) > 1 for tab in tabs)
        applies = {
            "split.right": True,
            "split.down": True,
            "split.right-on": True,
            **dict.fromkeys(("pane.zoom", "pane.swap", "split.even"), split),
            "pane.move": split or len(tabs) > 1,
            "link.open": True,
            "pane.paste": pane.connected,
            "page.files": pane.host,
            "pane.copy-output": not agent,
            "pane.save": True,
            "pane.close": True,
        }
        commands = [of_pane(name) for name in applies if applies[name]]
        return [*links, *commands, SEPARATOR, *colours]

    return Picker("", items, width=48, at=at)


def group_list(window: TerminalWindow) -> Picker:
    names = window.app.stores.hosts.groups()
    items = [PickerItem(name, window.runner("group.edit", name)) for name in names]
    items += [SEPARATOR] if names else [PickerItem("Hosts in a group share its settings.")]
    items.append(PickerItem("New Group", window.runner("group.new")))
    items.append(PickerItem("Delete Group", window.runner("group.delete") if names else None))
    return Picker("Groups", lambda: items, width=44)


def _link_items(window: TerminalWindow, pane: Pane, point: Point | None) -> list[PickerItem]:
    """The menu's section for the link or the path at that cell, if there is one."""
    if link := point and link_at(pane.emulator, point):
        visit = window.background_callback(follow_link, window.context, pane, link)
        copy = PickerItem("Copy Its Address", partial(window.copy, link.url, "Copied the address."))
        return [PickerItem("Open This Link", visit), copy, SEPARATOR]
    candidates = candidates_at(pane.emulator, point) if point else []
    open_path = window.background_callback(open_first, window.context, pane, candidates)
    is_path = candidates and candidates[-1].likely
    return [PickerItem("Open This Path", open_path), SEPARATOR] if is_path else []
