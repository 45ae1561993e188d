"""Splitting, focusing, resizing and closing panes."""

import asyncio
import os
import re
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, get_args

from vaulterm.system import environment
from vaulterm.workspace.commands.arguments import ArgumentPrompt, HostName, saved_hosts
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, never
from vaulterm.workspace.commands.tabs import close_panes, place_for_new_pane
from vaulterm.workspace.completion import local_paths
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Axis, Direction
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.transcript import Transcript, read_lines, text_to_copy
from vaulterm.workspace.windows.window import Window

command = CommandSection("Panes")
ONE_PANE = "This tab has one pane. Split it first."
RESIZE_CELLS: dict[Direction, int] = {"left": 4, "right": 4, "up": 2, "down": 2}


def _tab_is_split(window: Window) -> bool:
    return window.active is not None and len(window.active.panes) > 1


def _host_choices(ctx: Context) -> list[str]:
    """The saved hosts, those that are open without being saved, and this computer."""
    return list(dict.fromkeys([*saved_hosts(ctx), *ctx.workspace.open_hosts(), "local"]))


def _declare_split(axis: Axis, key: str) -> None:
    @command(f"split.{axis}", f"Split {axis.title()}", key=key)
    async def split(ctx: Context, host: HostName | None = None, *, pane: Pane) -> str:
        """Open a pane on HOST, else on the same host and folder. Gives the new pane."""
        return ctx.window.split(pane, axis, *await place_for_new_pane(ctx, host, pane)).id

    @command(f"split.{axis}-on", f"Split {axis.title()} on Another Host")
    async def split_on(
        ctx: Context, host: Annotated[str, ArgumentPrompt("Host", _host_choices)], pane: Pane
    ) -> str:
        """Split, asking which host the new pane is on. Gives the new pane."""
        return await split(ctx, host, pane=pane)


def _declare_focus(direction: Direction) -> None:
    @command(
        f"focus.{direction}",
        f"Focus {direction.title()}",
        description=f"Move the focus {direction}.",
        key=direction,
        when=_tab_is_split,
        navigates=True,
    )
    async def focus(ctx: Context, tab: Tab) -> None:
        # The whole tree is arranged, to reach panes that a zoom or a tiny window hides.
        unzoomed = splits.arrange(tab.root, ctx.window.area)
        if found := splits.neighbour(unzoomed, ctx.window.view_of(tab).focused.id, direction):
            ctx.window.go_to(tab.panes[found])


def _declare_resize(direction: Direction) -> None:
    @command(
        f"resize.{direction}",
        f"Resize {direction.title()}",
        description=f"Move the nearest divider {direction}.",
        key=f"shift+{direction}",
        repeats=True,
        when=_tab_is_split,
    )
    async def resize(ctx: Context, tab: Tab) -> None:
        ctx.window.place(tab)
        view = ctx.window.view_of(tab)
        splits.nudge(view.arrangement, view.focused.id, direction, RESIZE_CELLS[direction])
        ctx.workspace.rearrange()


_declare_split("right", "|")
_declare_split("down", "-")
for _declare in (_declare_focus, _declare_resize):
    for _direction in get_args(Direction):
        _declare(_direction)


@command("pane.focus", "Go to Pane", when=never, navigates=True)
async def focus_pane(ctx: Context, pane: Pane) -> None:
    """Show a pane or a tab, by its id."""
    ctx.window.go_to(pane)


@command("pane.last", "Last Pane Used", key=";", when=lambda w: w.previous_pane, navigates=True)
async def last_pane(ctx: Context) -> None:
    """Go to the pane that you were in before, in any tab."""
    if (pane := ctx.window.previous_pane) is None:
        raise CommandError("You have not been in another pane yet, or it has been closed.")
    ctx.window.go_to(pane)


def _pane_after(ctx: Context, pane: Pane, by: int) -> Pane:
    """The pane that many places on, in reading order. After a pop-up comes the pane under it."""
    tab = ctx.workspace.tab_of(pane)
    if pane in tab.popups:
        return ctx.window.view_of(tab).focused
    if len(order := tab.tiled) == 1:
        raise CommandError(ONE_PANE)
    return order[(order.index(pane) + by) % len(order)]


@command("pane.next", "Next Pane", when=_tab_is_split, navigates=True)
async def next_pane(ctx: Context, pane: Pane) -> None:
    """Go to the next pane of the tab."""
    ctx.window.go_to(_pane_after(ctx, pane, 1))


@command("pane.zoom", "Zoom Pane", key="z", when=_tab_is_split)
async def zoom(ctx: Context, pane: Pane) -> None:
    """Give the pane the whole tab, or give it back."""
    ctx.window.zoom(pane, not ctx.window.view_of(ctx.workspace.tab_of(pane)).zoomed)
    ctx.window.go_to(pane)


@command("pane.swap", "Swap Panes", key="r", repeats=True, when=_tab_is_split)
async def swap(ctx: Context, pane: Pane, other: Pane | None = None) -> None:
    """Trade places with OTHER in the same tab, else with the next pane."""
    tab = ctx.workspace.tab_of(pane)
    if pane in tab.popups or other in tab.popups:
        raise CommandError("A pop-up has no place to trade. Move Pane to Tab gives it one.")
    if len(tab.panes) == 1:
        raise CommandError(ONE_PANE)
    if other and other not in tab:
        raise CommandError(f"{pane.id} and {other.id} are in different tabs. Use pane.move.")
    other = other or _pane_after(ctx, pane, 1)
    tab.root = splits.swap(tab.root, pane.id, other.id)
    ctx.workspace.rearrange()


@command("pane.swap-back", "Swap with Previous Pane", repeats=True, when=_tab_is_split)
async def swap_back(ctx: Context, pane: Pane) -> None:
    """Trade places with the pane before it in the tab."""
    await swap(ctx, pane, _pane_after(ctx, pane, -1))


@command("split.even", "Even Out Splits", key="=", when=_tab_is_split)
async def even_out(ctx: Context, pane: Pane) -> None:
    """Give all the panes of the pane's tab equal shares."""
    splits.even_out(ctx.workspace.tab_of(pane).root)
    ctx.workspace.rearrange()


def _tab_choices(ctx: Context) -> list[str]:
    tabs = ctx.workspace.tabs
    others = [f"{n} {tab.label}" for n, tab in enumerate(tabs, 1) if tab is not ctx.window.active]
    return ["New tab", *others]


@command("pane.move", "Move Pane to Tab", key="!")
async def move(
    ctx: Context, to: Annotated[str, ArgumentPrompt("Tab", _tab_choices)], pane: Pane
) -> None:
    """Move the pane to a tab, by number or id, or with `new` to a tab of its own."""
    workspace, word = ctx.workspace, to.partition(" ")[0].lower()
    target = None
    if word.isdecimal() and 1 <= int(word) <= len(workspace.tabs):
        target = workspace.tabs[int(word) - 1]
    elif word != "new":
        target = workspace.tab_of(workspace.find_pane(word))
    ctx.window.move_pane(pane, target)
    ctx.workspace.scheme_changed.emit()


def _broadcast_state(window: Window) -> str:
    return "On" if window.active and window.active.broadcast else "Off"


@command(
    "tab.broadcast", "Type into All Panes", key="b", state=_broadcast_state, when=_tab_is_split
)
async def broadcast(ctx: Context, on: bool | None = None, *, tab: Tab) -> None:
    """Send what you type to every pane of the tab."""
    if len(tab.panes) == 1:
        raise CommandError(ONE_PANE)
    tab.broadcast = not tab.broadcast if on is None else on
    ctx.workspace.rearrange()


@command("pane.reconnect", "Reconnect", when=lambda w: w.focused and not w.focused.connected)
async def reconnect(ctx: Context, pane: Pane) -> None:
    """Start an ended pane again, or retry a lost link now."""
    if pane.connected:
        ctx.workspace.tell("This pane is connected already.")
        return
    if pane.host:
        await ctx.app.configuration.refresh(pane.host)
    ctx.workspace.tab_of(pane)  # raises if it was closed meanwhile
    pane.session.start()


@command("pane.copy-output", "Copy Last Command's Output", key="Y")
async def copy_output(ctx: Context, pane: Pane) -> str:
    """Copy what the last command printed, and give it. Needs shell integration."""
    if pane.emulator.modes.alternate_screen:
        raise CommandError("A full-screen program is in front. Select the text to copy it.")
    span = pane.emulator.last_output_span()
    if span is None:
        raise CommandError(
            "The shell has not reported a command here. That needs shell integration."
        )
    text = await text_to_copy(pane, span)
    ctx.window.copy(text, "Copied the last command's output.")
    return text


def _default_file_name(ctx: Context) -> str:
    host = re.sub(r"[^\w.@-]", "_", ctx.window.focused.host_label if ctx.window.focused else "pane")
    return f"~/{host}-{datetime.now():%Y%m%d-%H%M%S}.txt"


SavedFile = Annotated[
    str,
    ArgumentPrompt(
        "File on this computer", initial=_default_file_name, complete=lambda ctx: local_paths
    ),
]


@command("pane.save", "Save Scrollback to a File", key="W")
async def save(ctx: Context, path: SavedFile, pane: Pane) -> str | None:
    """Write the pane's scrollback and screen, as plain text, to a local file. Gives its path."""
    target = environment.local_path(path.strip())
    text = await read_lines(pane)
    try:
        if await asyncio.to_thread(target.is_dir):
            raise CommandError(f"{target} is a folder. Give the file a name.")
        try:
            await asyncio.to_thread(_write_private, target, text)
        except FileExistsError:
            if not ctx.interactive:
                raise CommandError(f"{target} exists already. Nothing was changed.") from None
            if not await ctx.confirm("Replace the file?", f"{target} exists already."):
                return None
            await asyncio.to_thread(_replace_private, target, text)
    except OSError as error:
        raise CommandError(f"{target} was not saved: {error.strerror}.") from None
    ctx.window.tell(f"Saved the scrollback as {target}")
    return str(target)


def _write_private(path: Path, text: Transcript) -> None:
    """Make a file with mode 0600, since a scrollback may hold secrets. A failure removes it."""
    with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
        try:
            file.writelines(text)
            print(file=file, flush=True)
        except OSError:
            path.unlink()
            raise


def _replace_private(path: Path, text: Transcript) -> None:
    target = path.resolve()
    if not target.is_file():
        raise CommandError(f"{path} is not a plain file. Nothing was changed.")
    temporary = target.with_name(f".vaulterm-{os.urandom(6).hex()}")
    _write_private(temporary, text)
    temporary.replace(target)


async def _require_folder(ctx: Context, pane: Pane) -> str:
    if (folder := await ctx.folder_of(pane)) is None:
        reason = "" if pane.sensor else ", because smart panes are off"
        raise CommandError(f"This pane's folder is not known{reason}.")
    return folder


@command("pane.copy-cwd", "Copy Working Directory")
async def copy_folder(ctx: Context, pane: Pane) -> str:
    """Copy the pane's folder, and give it."""
    folder = await _require_folder(ctx, pane)
    ctx.window.copy(folder, f"Copied {folder}")
    return folder


@command("pane.reveal", "Reveal in File Manager", when=lambda w: w.focused and not w.focused.host)
async def reveal(ctx: Context, pane: Pane) -> None:
    """Show a local pane's folder in the file manager."""
    if pane.host:
        raise CommandError(f"That folder is on {pane.host_label}, not on this computer.")
    if not await ctx.window.reveal(await _require_folder(ctx, pane)):
        raise CommandError("There is no file manager to show it in.")


@command("pane.close", "Close Pane", key="x")
async def close(ctx: Context, pane: Pane) -> None:
    """Close the pane and disconnect. Its shell ends, a kept one too."""
    await close_panes(ctx, "Close the pane?", [pane])
