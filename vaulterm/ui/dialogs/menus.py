"""The Command Center, the tab and pane menus, and the list of news."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from vaulterm.terminal.schemes.catalog import Scheme, find_scheme
from vaulterm.ui.chrome import signs
from vaulterm.ui.dialogs.picker import SEPARATOR, Item, Picker
from vaulterm.ui.kit.text import Span, age_text, column
from vaulterm.ui.kit.theme import hex_colour
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.agents import NO_AGENT
from vaulterm.workspace.commands.registry import never
from vaulterm.workspace.commands.tabs import INHERIT
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane


def command_center(window: TerminalWindow) -> Picker:
    hosts = window.hub.stores.hosts
    connections = [
        Item(
            f"Connect to {host.name}",
            window.does("tab.new", host.name),
            keywords=" ".join(host.tags),
        )
        for host in hosts.summaries()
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
    return Picker("Command Center", lambda: items, search="Type a command, a host or a snippet")


def _command(window: TerminalWindow, name: str, *, usable: object = True, **target: str) -> Item:
    run = window.does(name, **target) if usable else None
    return Item(window.registry[name].title, run, [Span(window.keymap.key_of(name), "dim")])


def tab_menu(window: TerminalWindow, tab: Tab, at: tuple[int, int]) -> Picker:
    of_tab = partial(_command, window, tab=tab.id)
    of_pane = partial(_command, window, pane=tab.focused.id)
    tabs = window.workspace.tabs
    islands = [
        Item(f"Add to “{name}”", window.does("island.join", name, tab=tab.id))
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


def swatch(scheme: Scheme) -> list[Span]:
    if scheme.colours is None:
        return [Span("terminal's own", "dim")]
    ground = f"bg:{hex_colour(scheme.colours.background)}"
    inks = (scheme.colours.foreground, *scheme.colours.ansi[1:7])
    return [Span(" ", ground), *(Span("■ ", f"{ground} fg:{hex_colour(ink)}") for ink in inks)]


def scheme_items(
    window: TerminalWindow, current: str | None, choose: Callable[[str], object], *, inherit: bool
) -> list[Item]:
    schemes = window.hub.stores.schemes
    chosen = find_scheme(schemes, current) if current else None

    def item(name: str, scheme: Scheme | None) -> Item:
        tick = Span("✓ " if scheme is chosen else "  ", "green")
        return Item(name, partial(choose, name), swatch(scheme) if scheme else (), [tick])

    return [item(INHERIT, None)] * inherit + [item(*each) for each in schemes.items()]


def pane_menu(window: TerminalWindow, pane: Pane, at: tuple[int, int]) -> Picker:
    pane.session.refresh()
    of_pane = partial(_command, window, pane=pane.id)

    def items() -> list[Item]:
        colours = [Item(NO_AGENT)]
        if agent := pane.status.agent:
            current = window.workspace.settings.agent_schemes.get(agent)
            choose = partial(window.run, "agent.scheme", agent=agent)
            colours = [Item(f'Color scheme for "{agent}"')]
            colours += scheme_items(window, current, choose, inherit=True)
        names = ("split.right", "split.down", "pane.zoom", "pane.move", "pane.copy-output")
        return [*map(of_pane, names), of_pane("pane.close"), SEPARATOR, *colours]

    return Picker("", items, width=48, at=at)


def news_list(window: TerminalWindow) -> Picker:
    def items() -> list[Item]:
        rows = []
        for pane, _, since in window.hub.attention.news():
            sign = signs.sign(pane)
            left = [sign._replace(text=sign.text.center(3)), Span(" ")]
            left.append(Span(column(window.workspace.tab_of(pane).label, 12), "strong"))
            what = pane.headline or pane.status.program
            text = " · ".join(filter(None, (what, pane.status.note))) or signs.note(pane).text
            age = [Span(age_text(monotonic() - since), "dim")]
            rows.append(Item(text, window.does("pane.focus", pane.id), age, left, pane.id))
        return rows

    corner = window.area.width, 1
    picker = Picker("News", items, empty="Nothing needs you.", width=72, at=corner)
    picker.refresh_seconds = 1.0
    return picker
