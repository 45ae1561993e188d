"""The commands that open something on the screen.

Each imports its view when it runs, since views bring in prompt_toolkit.
"""

from typing import Annotated

from vaulterm.features.agents.commands import is_smart
from vaulterm.features.containers.commands import host_of_containers
from vaulterm.features.files.commands import (
    focused_is_remote,
    folder_to_browse,
    location_for_dialog,
)
from vaulterm.features.hosts.commands import GroupName, SnippetName, require_saved, require_snippet
from vaulterm.features.ports.commands import ensure_saved
from vaulterm.ui.chrome.sidebar import NARROWEST_WINDOW
from vaulterm.ui.window import TerminalContext, TerminalWindow
from vaulterm.workspace.commands.arguments import ArgumentPrompt, HostName
from vaulterm.workspace.commands.registry import CommandSection, never
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import locate_program
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice

page = CommandSection("Pages", needs_window=True)
scroll = CommandSection("Scrollback", needs_window=True)
editor = CommandSection("Editors", needs_window=True)


def _require_smart(ctx: TerminalContext) -> None:
    if not ctx.workspace.smart:
        raise CommandError(
            "Smart panes are off. Type “smart” in the Command Center to turn them on."
        )


def _sidebar_state(window: Window) -> str:
    return "On" if window.workspace.settings.sidebar else "Off"


@page("command-center", "Command Center", key="space", when=never)
async def command_center(ctx: TerminalContext) -> None:
    """Find any command, pane, host or snippet by name."""
    from vaulterm.ui.dialogs.menus import CommandCenter

    ctx.window.overlays.open(CommandCenter(ctx.window))


@page("pane.switch", "Go to a Pane", key="g", when=lambda window: window.workspace.tabs)
async def switch(ctx: TerminalContext) -> None:
    """Find a pane by host, program, folder or name."""
    from vaulterm.ui.dialogs.menus import pane_switcher

    ctx.window.overlays.open(pane_switcher(ctx.window))


@page("sidebar.toggle", "Sidebar", key="S", state=_sidebar_state)
async def toggle_sidebar(ctx: TerminalContext, on: bool | None = None) -> None:
    """Show or hide a column that lists every pane by host, with its state."""
    on = not ctx.workspace.settings.sidebar if on is None else on
    await ctx.app.configuration.set(("sidebar",), on)
    if on and ctx.window.screen_area.width < NARROWEST_WINDOW:
        ctx.window.tell(f"The sidebar shows in windows of {NARROWEST_WINDOW} columns or more.")


@page("page.hosts", "Hosts", key="h")
async def hosts_page(ctx: TerminalContext) -> None:
    """Search the saved hosts, or connect to an address."""
    from vaulterm.ui.pages.hosts import HostsPage

    ctx.window.overlays.open(HostsPage(ctx.window))


@page("page.tunnels", "Tunnels", key="t")
async def tunnels_page(ctx: TerminalContext) -> None:
    """List, start, stop and edit tunnels."""
    from vaulterm.ui.pages.tunnels import TunnelsPage

    ctx.window.overlays.open(TunnelsPage(ctx.window))


@page("page.files", "Files", key="e", when=focused_is_remote)
async def files_page(ctx: TerminalContext, pane: Pane) -> None:
    """Browse the pane's folder on its host, to send, fetch, edit, rename and delete."""
    from vaulterm.ui.pages.files import FilesPage

    location = await location_for_dialog(ctx, pane)
    if pane.host and location.folder:
        ctx.window.overlays.open(opened := FilesPage(ctx.window, pane, location.folder))
        assumed, location = location.folder, await locate_program(pane)
        is_confirmed = not location.obstacle and location.folder in (None, assumed)
        if is_confirmed or ctx.window.overlays.page is not opened:
            return
        ctx.window.overlays.close(opened)
    if folder := await folder_to_browse(ctx, pane, location):
        ctx.window.overlays.open(FilesPage(ctx.window, pane, folder))


@page("page.sessions", "Kept Sessions", key="k")
async def sessions_page(ctx: TerminalContext, host: HostName | None = None) -> None:
    """List the kept sessions of the connected hosts and of HOST, to attach or end one."""
    from vaulterm.ui.pages.sessions import SessionsPage

    named = await ctx.stores.hosts.resolve(host) if host else None
    ctx.window.overlays.open(SessionsPage(ctx.window, named))


@page("page.containers", "Containers", key="C")
async def containers_page(ctx: TerminalContext, host: HostName | None = None) -> None:
    """List the running containers of HOST, or of the pane's host, to open or save one."""
    from vaulterm.ui.pages.containers import ContainersPage

    with ctx.window.holding_keys():
        place = await host_of_containers(ctx, host)
    ctx.window.overlays.open(ContainersPage(ctx.window, place))


@page("agent.inbox", "Agent Inbox", key="i", when=is_smart)
async def inbox(ctx: TerminalContext) -> None:
    """Answer the open questions of every pane."""
    from vaulterm.ui.pages.inbox import InboxPage

    _require_smart(ctx)
    ctx.window.overlays.open(InboxPage(ctx.window))


@page("page.overview", "Agent Overview", key="a", when=is_smart)
async def overview(ctx: TerminalContext) -> None:
    """See every tab as a card, with its git and agent details."""
    from vaulterm.ui.pages.tab_cards import OverviewPage

    _require_smart(ctx)
    ctx.window.overlays.open(OverviewPage(ctx.window))


@page("page.review", "Review Changes", key="V", when=is_smart)
async def review(ctx: TerminalContext, pane: Pane) -> None:
    """Read what changed in the checkout that the pane's program works in, and comment on it."""
    from vaulterm.ui.pages.review import ReviewPage

    _require_smart(ctx)
    ctx.window.overlays.open(ReviewPage(ctx.window, pane))


@page("page.tasks", "Tasks", key="E", when=is_smart)
async def tasks_page(ctx: TerminalContext, pane: Pane) -> None:
    """List the tasks of the pane's repository, to open, merge or discard one."""
    from vaulterm.ui.pages.tasks import TasksPage

    _require_smart(ctx)
    ctx.window.overlays.open(TasksPage(ctx.window, pane))


@page("page.peek", "Tab Peek", key="w")
async def peek(ctx: TerminalContext) -> None:
    """See a live miniature of every tab."""
    from vaulterm.ui.pages.tab_cards import PeekPage

    ctx.window.overlays.open(PeekPage(ctx.window))


@page("news.list", "List Panes with News", key="J", when=is_smart)
async def news(ctx: TerminalContext) -> None:
    """List what is waiting, has failed or is done."""
    from vaulterm.ui.dialogs.menus import news_list

    ctx.window.overlays.open(news_list(ctx.window))


@page("tab.menu", "Tab Menu", key="m")
async def open_tab_menu(ctx: TerminalContext, tab: Tab) -> None:
    """Open the tab's menu."""
    from vaulterm.ui.dialogs.menus import tab_menu

    ctx.window.overlays.open(tab_menu(ctx.window, tab, (2, 1)))


@page("pane.menu", "Pane Menu", key="M")
async def open_pane_menu(ctx: TerminalContext, pane: Pane) -> None:
    """Open the pane's menu."""
    from vaulterm.ui.dialogs.menus import pane_menu

    places = ctx.window.view_of(ctx.workspace.tab_of(pane)).arrangement.panes
    rect = places.get(pane.id, ctx.window.area)
    ctx.window.overlays.open(pane_menu(ctx.window, pane, (rect.x + 2, rect.y + 1)))


@page("tab.info", "Show Info")
async def info(ctx: TerminalContext, tab: Tab) -> None:
    """Show the tab's checkout, disk usage, processes and ports."""
    from vaulterm.ui.dialogs.info import TabInfoView

    _require_smart(ctx)
    ctx.window.overlays.open(TabInfoView(ctx.window, tab))


@page("page.settings", "Settings", key="s")
async def settings(ctx: TerminalContext) -> None:
    """Change settings and keys."""
    from vaulterm.ui.pages.settings import SettingsPage

    ctx.window.overlays.open(SettingsPage(ctx.window))


@page("page.help", "Help", key="?")
async def help_page(ctx: TerminalContext) -> None:
    """List the keys."""
    from vaulterm.ui.pages.help import HelpPage

    ctx.window.overlays.open(HelpPage(ctx.window))


@page("tour", "Take the tour", key="T")
async def tour(ctx: TerminalContext) -> None:
    """Four short stops: hosts, smart panes, forwarding and the Inbox."""
    from vaulterm.ui.dialogs.tour import Tour

    ctx.window.offering_tour = False
    ctx.window.overlays.open(Tour(ctx.window))


def _current_offer(ctx: TerminalContext) -> Notice:
    # An offer changes a host's settings, which is for the user to decide.
    if not ctx.interactive:
        raise CommandError("Only a person at the keyboard can answer a message in the corner.")
    if ctx.window.notices.actionable is None:
        raise CommandError("No message in the corner is offering anything.")
    return ctx.window.notices.actionable


def _has_offer(window: Window) -> bool:
    return isinstance(window, TerminalWindow) and window.notices.actionable is not None


@page("notice.accept", "Accept the Offer", key="y", when=_has_offer)
async def accept(ctx: TerminalContext) -> None:
    """Do what the message in the corner offers, such as “Turn on” or “Go there”."""
    notice = _current_offer(ctx)
    ctx.window.notices.press(notice, notice.action)


@page("notice.accept-all", "Accept for All Hosts", key="K", when=_has_offer)
async def accept_for_all_hosts(ctx: TerminalContext) -> None:
    """Press “All hosts” in the offer to keep sessions."""
    notice = _current_offer(ctx)
    if notice.all_hosts is None:
        raise CommandError("The message in the corner offers nothing for all hosts.")
    ctx.window.notices.press(notice, notice.all_hosts)


@page("notice.decline", "Decline the Offer", key="N", when=_has_offer)
async def decline(ctx: TerminalContext) -> None:
    """Close the message in the corner, by its “Never” button if it has one."""
    notice = _current_offer(ctx)
    ctx.window.notices.press(notice, notice.never)


@scroll("scroll.enter", "Scroll, Search and Copy", key="[")
async def enter_scrollback(ctx: TerminalContext, pane: Pane) -> None:
    """Move through the scrollback by keys."""
    ctx.window.go_to(pane)
    ctx.window.scrollback.enter(pane, keys=True)


@scroll("scroll.search", "Search Scrollback", key="/")
async def search(
    ctx: TerminalContext, text: Annotated[str, ArgumentPrompt("Find")], pane: Pane
) -> None:
    """Find text, newest first."""
    ctx.window.go_to(pane)
    ctx.window.scrollback.search(pane, text)


@scroll("scroll.previous-prompt", "Previous Prompt", key="{", repeats=True)
async def previous_prompt(ctx: TerminalContext, pane: Pane) -> None:
    """Scroll to the prompt before. Needs shell integration."""
    ctx.window.scrollback.jump_to_prompt(pane, -1)


@scroll("scroll.next-prompt", "Next Prompt", key="}", repeats=True)
async def next_prompt(ctx: TerminalContext, pane: Pane) -> None:
    """Scroll to the prompt after."""
    ctx.window.scrollback.jump_to_prompt(pane, 1)


@editor("host.new", "New Host")
async def new_host(ctx: TerminalContext) -> None:
    """Open the editor for a new host."""
    from vaulterm.ui.dialogs.editors import HostEditor

    ctx.window.overlays.open(HostEditor(ctx.window, "host", None))


@editor("host.edit", "Edit Host")
async def edit_host(ctx: TerminalContext, host: HostName) -> None:
    """Open a host's editor."""
    from vaulterm.ui.dialogs.editors import HostEditor

    require_saved(ctx, host)
    ctx.window.overlays.open(HostEditor(ctx.window, "host", host))


@editor("host.adopt", "Save and Edit This Host", when=never)
async def adopt_host(ctx: TerminalContext, pane: Pane) -> None:
    """Save a quick connection and open its editor, to give it a key or a jump."""
    if await ensure_saved(ctx, pane) and pane.host:
        await edit_host(ctx, pane.host.name)


@editor("group.list", "Groups")
async def groups(ctx: TerminalContext) -> None:
    """List the groups, to edit, add or delete one."""
    from vaulterm.ui.dialogs.menus import group_list

    ctx.window.overlays.open(group_list(ctx.window))


@editor("group.new", "New Group")
async def new_group(ctx: TerminalContext) -> None:
    """Open the editor for a new group."""
    from vaulterm.ui.dialogs.editors import HostEditor

    ctx.window.overlays.open(HostEditor(ctx.window, "group", None))


@editor("group.edit", "Edit Group", when=lambda w: w.workspace.stores.hosts.groups())
async def edit_group(ctx: TerminalContext, group: GroupName) -> None:
    """Open a group's editor."""
    from vaulterm.ui.dialogs.editors import HostEditor

    if group not in ctx.stores.hosts.groups():
        raise NotFound(f"There is no group called {group!r}.")
    ctx.window.overlays.open(HostEditor(ctx.window, "group", group))


@editor("tunnel.new", "New Tunnel")
async def new_tunnel(ctx: TerminalContext, host: HostName) -> None:
    """Open the editor for a new tunnel."""
    from vaulterm.ui.dialogs.editors import TunnelEditor

    require_saved(ctx, host)
    ctx.window.overlays.open(TunnelEditor(ctx.window, host, None))


@editor("snippet.new", "New Snippet")
async def new_snippet(ctx: TerminalContext) -> None:
    """Save commands to run from the Command Center."""
    from vaulterm.ui.dialogs.editors import SnippetEditor

    ctx.window.overlays.open(SnippetEditor(ctx.window, None))


@editor("snippet.edit", "Edit Snippet", when=lambda w: w.workspace.stores.hosts.snippets())
async def edit_snippet(ctx: TerminalContext, name: SnippetName) -> None:
    """Open a snippet's editor."""
    from vaulterm.ui.dialogs.editors import SnippetEditor

    require_snippet(ctx, name)
    ctx.window.overlays.open(SnippetEditor(ctx.window, name))
