"""The commands that open something on the screen."""

from typing import Annotated

from vaulterm.ui.desk import DeskContext
from vaulterm.ui.dialogs import menus
from vaulterm.ui.dialogs.host_editor import HostEditor
from vaulterm.ui.dialogs.inbox import Inbox
from vaulterm.ui.dialogs.info import TabInfo
from vaulterm.ui.dialogs.picker import SEPARATOR, Item, Picker
from vaulterm.ui.dialogs.small_editors import SnippetEditor, TunnelEditor
from vaulterm.ui.dialogs.tour import Tour
from vaulterm.ui.pages.help import HelpPage
from vaulterm.ui.pages.hosts import HostsPage
from vaulterm.ui.pages.overview import Overview
from vaulterm.ui.pages.peek import Peek
from vaulterm.ui.pages.settings import SettingsPage
from vaulterm.ui.pages.tunnels import TunnelsPage
from vaulterm.workspace.commands.agents import is_smart
from vaulterm.workspace.commands.arguments import Ask, HostName
from vaulterm.workspace.commands.hosts import GroupName, SnippetName, require_saved, require_snippet
from vaulterm.workspace.commands.ports import ensure_saved
from vaulterm.workspace.commands.registry import Section, never
from vaulterm.workspace.commands.sections import SECTIONS
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

page, scroll, editor = Section("Pages"), Section("Scrollback"), Section("Editors")
ALL_SECTIONS = (page, *SECTIONS, scroll, editor)


def _require_smart(ctx: DeskContext) -> None:
    if not ctx.workspace.smart:
        raise CommandError(
            "Smart panes are off. Type “smart” in the Command Center to turn them on."
        )


@page("command-center", "Command Center", key="space", when=never)
async def command_center(ctx: DeskContext) -> None:
    """Find any command, host or snippet by name."""
    ctx.desk.overlays.open(menus.command_center(ctx.desk))


@page("page.hosts", "Hosts", key="h")
async def hosts_page(ctx: DeskContext) -> None:
    """Search the saved hosts, or connect to an address."""
    ctx.desk.overlays.open(HostsPage(ctx.desk))


@page("page.tunnels", "Tunnels", key="t")
async def tunnels_page(ctx: DeskContext) -> None:
    """List, start, stop and edit tunnels."""
    ctx.desk.overlays.open(TunnelsPage(ctx.desk))


@page("agent.inbox", "Agent Inbox", key="i", when=is_smart)
async def inbox(ctx: DeskContext) -> None:
    """Answer the open questions of every pane."""
    _require_smart(ctx)
    ctx.desk.overlays.open(Inbox(ctx.desk))


@page("page.overview", "Agent Overview", key="a", when=is_smart)
async def overview(ctx: DeskContext) -> None:
    """See every tab as a card, with its git and agent details."""
    _require_smart(ctx)
    ctx.desk.overlays.open(Overview(ctx.desk))


@page("page.peek", "Tab Peek", key="w")
async def peek(ctx: DeskContext) -> None:
    """See a live miniature of every tab."""
    ctx.desk.overlays.open(Peek(ctx.desk))


@page("news.list", "List Panes with News", key="J", when=is_smart)
async def news(ctx: DeskContext) -> None:
    """List what is waiting, has failed or is done."""
    ctx.desk.overlays.open(menus.news_list(ctx.desk))


@page("tab.menu", "Tab Menu", key="m")
async def tab_menu(ctx: DeskContext, tab: Tab) -> None:
    """Open the tab's menu."""
    ctx.desk.overlays.open(menus.tab_menu(ctx.desk, tab, (2, 1)))


@page("pane.menu", "Pane Menu", key="M")
async def pane_menu(ctx: DeskContext, pane: Pane) -> None:
    """Open the pane's menu."""
    rect = ctx.workspace.tab_of(pane).arrangement.panes.get(pane.id, ctx.workspace.area)
    ctx.desk.overlays.open(menus.pane_menu(ctx.desk, pane, (rect.x + 2, rect.y + 1)))


@page("tab.info", "Show Info")
async def info(ctx: DeskContext, tab: Tab) -> None:
    """Show the tab's checkout, disk usage, processes and ports."""
    _require_smart(ctx)
    ctx.desk.overlays.open(TabInfo(ctx.desk, tab))


@page("page.settings", "Settings", key="s")
async def settings(ctx: DeskContext) -> None:
    """Change settings and keys."""
    ctx.desk.overlays.open(SettingsPage(ctx.desk))


@page("page.help", "Help", key="?")
async def help_page(ctx: DeskContext) -> None:
    """List the keys."""
    ctx.desk.overlays.open(HelpPage(ctx.desk))


@page("tour", "Take the tour", key="T")
async def tour(ctx: DeskContext) -> None:
    """Four short stops: hosts, smart panes, forwarding and the Inbox."""
    ctx.desk.offering_tour = False
    ctx.desk.overlays.open(Tour(ctx.desk))


@page("notice.accept", "Press the Notice's Button", key="y")
async def accept(ctx: DeskContext) -> None:
    """Press the button of the newest notice."""
    # An offer changes a host's settings, which is for the user to decide.
    if not ctx.interactive:
        raise CommandError("Only a person at the keyboard can press a notice's button.")
    if ctx.desk.notices.actionable is None:
        raise CommandError("No notice has a button to press.")
    ctx.desk.notices.press(ctx.desk.notices.actionable)


@scroll("scroll.enter", "Scroll, Search and Copy", key="[")
async def enter_scrollback(ctx: DeskContext, pane: Pane) -> None:
    """Move through the scrollback by keys."""
    ctx.workspace.go_to(pane)
    ctx.desk.scrollback.enter(pane, keys=True)


@scroll("scroll.search", "Search Scrollback", key="/")
async def search(ctx: DeskContext, text: Annotated[str, Ask("Find")], pane: Pane) -> None:
    """Find text, newest first."""
    ctx.workspace.go_to(pane)
    ctx.desk.scrollback.search(pane, text)


@scroll("scroll.previous-prompt", "Previous Prompt", key="{", repeats=True)
async def previous_prompt(ctx: DeskContext, pane: Pane) -> None:
    """Scroll to the prompt before. Needs shell integration."""
    ctx.desk.scrollback.jump_to_prompt(pane, -1)


@scroll("scroll.next-prompt", "Next Prompt", key="}", repeats=True)
async def next_prompt(ctx: DeskContext, pane: Pane) -> None:
    """Scroll to the prompt after."""
    ctx.desk.scrollback.jump_to_prompt(pane, 1)


@editor("host.new", "New Host")
async def new_host(ctx: DeskContext) -> None:
    """Open the editor for a new host."""
    ctx.desk.overlays.open(HostEditor(ctx.desk, "host", None))


@editor("host.edit", "Edit Host")
async def edit_host(ctx: DeskContext, host: HostName) -> None:
    """Open a host's editor."""
    require_saved(ctx, host)
    ctx.desk.overlays.open(HostEditor(ctx.desk, "host", host))


@editor("host.adopt", "Save and Edit This Host", when=never)
async def adopt_host(ctx: DeskContext, pane: Pane) -> None:
    """Save a quick connection and open its editor, to give it a key or a jump."""
    if await ensure_saved(ctx, pane) and pane.host:
        await edit_host(ctx, pane.host.name)


@editor("group.list", "Groups")
async def groups(ctx: DeskContext) -> None:
    """List the groups, to edit, add or delete one."""
    desk, names = ctx.desk, ctx.stores.hosts.groups()
    items = [Item(name, desk.does("group.edit", name)) for name in names]
    items += [SEPARATOR] if names else [Item("Hosts in a group share its settings.")]
    items.append(Item("New Group", desk.does("group.new")))
    items.append(Item("Delete Group", desk.does("group.delete") if names else None))
    desk.overlays.open(Picker("Groups", lambda: items, width=44))


@editor("group.new", "New Group")
async def new_group(ctx: DeskContext) -> None:
    """Open the editor for a new group."""
    ctx.desk.overlays.open(HostEditor(ctx.desk, "group", None))


@editor("group.edit", "Edit Group", when=lambda w: w.stores.hosts.groups())
async def edit_group(ctx: DeskContext, group: GroupName) -> None:
    """Open a group's editor."""
    if group not in ctx.stores.hosts.groups():
        raise NotFound(f"There is no group called {group!r}.")
    ctx.desk.overlays.open(HostEditor(ctx.desk, "group", group))


@editor("tunnel.new", "New Tunnel")
async def new_tunnel(ctx: DeskContext, host: HostName) -> None:
    """Open the editor for a new tunnel."""
    require_saved(ctx, host)
    ctx.desk.overlays.open(TunnelEditor(ctx.desk, host, None))


@editor("snippet.new", "New Snippet")
async def new_snippet(ctx: DeskContext) -> None:
    """Save commands to run from the Command Center."""
    ctx.desk.overlays.open(SnippetEditor(ctx.desk, None))


@editor("snippet.edit", "Edit Snippet", when=lambda w: w.stores.hosts.snippets())
async def edit_snippet(ctx: DeskContext, name: SnippetName) -> None:
    """Open a snippet's editor."""
    require_snippet(ctx, name)
    ctx.desk.overlays.open(SnippetEditor(ctx.desk, name))
