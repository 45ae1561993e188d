"""Opening, ordering, naming and closing tabs."""

from collections.abc import Iterable
from typing import Annotated

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.terminal.schemes.catalog import find_scheme
from vaulterm.workspace.app import describe_what_ends
from vaulterm.workspace.commands.arguments import ArgumentPrompt, HostName
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.completion import complete_from
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.layout.tabs import Tab, TabColour
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.pane.place import agent_list
from vaulterm.workspace.windows.window import Window

command = CommandSection("Tabs")
NAME_LIMIT = 60
INHERIT = "Use tab / default"
TAB_INHERIT = "Use host / default"


def _tab_name(ctx: Context) -> str | None:
    return ctx.window.active.name if ctx.window.active else None


SchemeName = Annotated[str, ArgumentPrompt("Scheme", lambda ctx: [INHERIT, *ctx.stores.schemes])]
TabScheme = Annotated[str, ArgumentPrompt("Scheme", lambda ctx: [TAB_INHERIT, *ctx.stores.schemes])]
IslandName = Annotated[
    str,
    ArgumentPrompt(
        "Name of the island. Tabs in one island stand together, and can be folded away.",
        complete=lambda ctx: complete_from(lambda: ctx.workspace.tabs.islands),
    ),
]


def scheme_named(ctx: Context, name: str) -> str | None:
    if name in (INHERIT, TAB_INHERIT, "none"):
        return None
    if scheme := find_scheme(ctx.stores.schemes, name):
        return scheme.name
    raise NotFound(f"There is no color scheme called {name!r}.")


async def place_for_new_pane(
    ctx: Context, host: str | None, like: Pane | None
) -> tuple[Host | None, PaneStart]:
    """The named host, else the host and folder of the pane `like`, else this computer."""
    if host == "local" and not ctx.stores.hosts.is_saved(host):
        return None, PaneStart()
    if host:
        return await ctx.stores.hosts.resolve(host), PaneStart()
    if like:
        return like.host, PaneStart(await ctx.folder_of(like))
    return None, PaneStart()


async def close_panes(ctx: Context, title: str, panes: Iterable[Pane]) -> None:
    """Close the panes, after a confirmation if that would end any work."""
    panes = list(panes)
    work = ctx.app.work_in(panes)
    warnings = [describe_what_ends(work)] if work else []
    for host in {pane.host_label for pane in panes if pane.session.kept_id and not pane.connected}:
        warnings.append(f"{host} is not connected, so the kept shell may stay running there.")
    text = " ".join(warnings) + agent_list(ctx.workspace.tabs, panes)
    if not warnings or await ctx.confirm(title, text):
        for pane in panes:
            ctx.workspace.close_pane(pane)


@command("tab.new", "New Tab", key="c")
async def new_tab(ctx: Context, host: HostName | None = None) -> str:
    """Open a tab on HOST (`local` for this computer), else on the same host. Gives its pane."""
    place = await place_for_new_pane(ctx, host, ctx.window.focused)
    return ctx.window.open_tab(*place).focused.id


@command("tab.local", "New Local Tab", key="l")
async def new_local_tab(ctx: Context) -> str:
    """Open a shell on this computer. Gives its pane."""
    return ctx.window.open_tab(None).focused.id


@command("tab.new-right", "New Tab to the Right")
async def new_tab_right(ctx: Context, tab: Tab) -> str:
    """Open a tab beside this one, on its host and in its folder. Gives its pane."""
    place = await place_for_new_pane(ctx, None, tab.focused)
    return ctx.window.open_tab(*place, after=tab).focused.id


def _declare_step(name: str, key: str, by: int) -> None:
    @command(
        f"tab.{name}",
        f"{name.title()} Tab",
        description=f"Go to the {name} tab.",
        key=key,
        when=lambda w: len(w.workspace.tabs) > 1,
        navigates=True,
    )
    async def step(ctx: Context) -> None:
        if tab := ctx.window.tab_after(by):
            ctx.window.go_to_tab(tab)


def _declare_number(number: int) -> None:
    @command(
        f"tab.{number}",
        f"Go to Tab {number}",
        description=f"Go to tab {number}.",
        key=str(number),
        when=lambda w: len(w.workspace.tabs) >= number,
        navigates=True,
    )
    async def go(ctx: Context) -> None:
        if number > len(ctx.workspace.tabs):
            raise NotFound(f"There is no tab {number}.")
        ctx.window.go_to_tab(ctx.workspace.tabs[number - 1])


def _declare_move(side: str, key: str, by: int) -> None:
    title, description = f"Move Tab {side.title()}", f"Move the tab one place {side}."

    @command(f"tab.move-{side}", title, description=description, key=key, repeats=True)
    async def move(ctx: Context, tab: Tab) -> None:
        ctx.workspace.tabs.move(tab, ctx.workspace.tabs.index(tab) + by)
        ctx.workspace.rearrange()


_declare_step("next", "n", 1)
_declare_step("previous", "p", -1)
for _number in range(1, 10):
    _declare_number(_number)
_declare_move("left", "<", -1)
_declare_move("right", ">", 1)


@command("tab.last", "Last Tab Used", key="tab", when=lambda w: w.previous, navigates=True)
async def last_tab(ctx: Context) -> None:
    """Go to the tab that you were on before."""
    if ctx.window.previous is None:
        raise CommandError("You have not been on another tab yet, or it has been closed.")
    ctx.window.go_to_tab(ctx.window.previous)


@command("tab.rename", "Rename Tab", key=",")
async def rename(
    ctx: Context, name: Annotated[str, ArgumentPrompt("Name", initial=_tab_name)], tab: Tab
) -> None:
    """Give the tab a name of its own."""
    tab.name = clean(name, NAME_LIMIT).strip() or None
    tab.follows_branch = False
    ctx.workspace.rearrange()


@command("tab.reset-name", "Reset Name")
async def reset_name(ctx: Context, tab: Tab) -> None:
    """Name the tab after its host again."""
    await rename(ctx, "", tab)


def _tab_is_pinned(window: Window) -> bool:
    return window.active is not None and window.active.pinned


@command("tab.pin", "Pin", when=lambda window: not _tab_is_pinned(window))
async def pin(ctx: Context, tab: Tab) -> None:
    """Keep the tab first, and out of Close Other Tabs."""
    tab.pinned = True
    ctx.workspace.tabs.regroup()
    ctx.workspace.rearrange()


@command("tab.unpin", "Unpin", when=_tab_is_pinned)
async def unpin(ctx: Context, tab: Tab) -> None:
    """Make a pinned tab an ordinary one."""
    tab.pinned = False
    ctx.workspace.tabs.regroup()
    ctx.workspace.rearrange()


@command("tab.color", "Color")
async def set_colour(ctx: Context, color: TabColour, tab: Tab) -> None:
    """Tint the tab red, orange, yellow, green, cyan, blue, purple, pink or grey, or `None`."""
    tab.colour = None if color == "None" else color
    ctx.workspace.rearrange()


@command("tab.scheme", "Tab Color Scheme")
async def set_scheme(ctx: Context, scheme: TabScheme, tab: Tab) -> None:
    """Recolour the tab's panes; `none` goes back to the host's scheme."""
    tab.scheme = scheme_named(ctx, scheme)
    ctx.workspace.scheme_changed.emit()
    ctx.workspace.rearrange()


@command("island.join", "Add to Island")
async def join_island(ctx: Context, name: IslandName, tab: Tab) -> None:
    """Put the tab in a named group, which is made if it is new."""
    if tab.pinned:
        raise CommandError("A pinned tab cannot join an island. Unpin it first.")
    ctx.workspace.tabs.join(tab, clean(name, NAME_LIMIT).strip() or None)
    ctx.workspace.rearrange()


@command("island.leave", "Leave Island", when=lambda w: w.workspace.tabs.islands)
async def leave_island(ctx: Context, tab: Tab) -> None:
    """Take the tab out of its group."""
    ctx.workspace.tabs.join(tab, None)
    ctx.workspace.rearrange()


@command("island.toggle", "Collapse or Expand Island", when=lambda w: w.workspace.tabs.islands)
async def toggle_island(ctx: Context, tab: Tab) -> None:
    """Fold the tab's group away, or open it out."""
    if tab.island is None:
        raise CommandError("This tab is not in an island.")
    ctx.workspace.tabs.collapsed ^= {tab.island}
    ctx.workspace.rearrange()


@command("tab.close", "Close Tab", key="X")
async def close_tab(ctx: Context, tab: Tab) -> None:
    """Close the tab and all its panes."""
    await close_panes(ctx, "Close the tab?", tab)


@command("tab.close-others", "Close Other Tabs")
async def close_others(ctx: Context, tab: Tab) -> None:
    """Close every other tab that is not pinned."""
    others = [each for each in ctx.workspace.tabs if each is not tab and not each.pinned]
    await close_panes(ctx, "Close the other tabs?", (pane for each in others for pane in each))


@command("tab.close-right", "Close Tabs to the Right")
async def close_right(ctx: Context, tab: Tab) -> None:
    """Close the tabs after this one that are not pinned."""
    later = ctx.workspace.tabs[ctx.workspace.tabs.index(tab) + 1 :]
    panes = (pane for each in later if not each.pinned for pane in each)
    await close_panes(ctx, "Close the tabs to the right?", panes)
