"""The menus of a tab and of a pane, and the list of groups."""

from functools import partial

from vaulterm.terminal.emulator import Point
from vaulterm.ui.dialogs.picker import SEPARATOR, Item, Picker
from vaulterm.ui.dialogs.swatches import scheme_items
from vaulterm.ui.input.links_and_drops import link_actions
from vaulterm.ui.kit.text import Span
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.agents import NO_AGENT
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane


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


def pane_menu(
    window: TerminalWindow, pane: Pane, at: tuple[int, int], point: Point | None = None
) -> Picker:
    """`point` is the place in the pane's text that was clicked."""
    links = [Item(*each) for each in link_actions(window, pane, point)]
    pane.session.refresh()
    of_pane = partial(_command, window, pane=pane.id)

    def items() -> list[Item]:
        colours = [Item(NO_AGENT)]
        if agent := pane.status.agent:
            current = window.workspace.settings.agent_schemes.get(agent)
            choose = partial(window.run, "agent.scheme", agent=agent)
            colours = [Item(f'Color scheme for "{agent}"')]
            colours += scheme_items(window.hub.stores.schemes, current, choose, inherit=True)
        tabs = window.workspace.tabs
        split = any(pane.id in tab.panes and len(tab.panes) > 1 for tab in tabs)
        useful = {
            "split.right": True,
            "split.down": True,
            **dict.fromkeys(("pane.zoom", "pane.swap", "split.even"), split),
            "pane.move": split or len(tabs) > 1,
            "link.open": True,
            "pane.paste": pane.connected,
            "page.files": pane.host,
            "pane.copy-output": not agent,
            "pane.save": True,
            "pane.close": True,
        }
        commands = [of_pane(name) for name in useful if useful[name]]
        return [*links, *[SEPARATOR] * bool(links), *commands, SEPARATOR, *colours]

    return Picker("", items, width=48, at=at)


def group_list(window: TerminalWindow) -> Picker:
    names = window.hub.stores.hosts.groups()
    items = [Item(name, window.does("group.edit", name)) for name in names]
    items += [SEPARATOR] if names else [Item("Hosts in a group share its settings.")]
    items.append(Item("New Group", window.does("group.new")))
    items.append(Item("Delete Group", window.does("group.delete") if names else None))
    return Picker("Groups", lambda: items, width=44)
