"""Commands about Vaulterm itself, and the list of all commands."""

from importlib import import_module
from importlib.util import find_spec

from vaulterm.hub.hub import FEATURES, Hub
from vaulterm.workspace.app import describe_what_ends, programs_in
from vaulterm.workspace.commands import panes, popups, tabs
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.place import agent_list

command = CommandSection("Vaulterm")


@command("smart.toggle", "Smart panes", state=lambda w: "On" if w.workspace.smart else "Off")
async def toggle_smart(ctx: Context, on: bool | None = None) -> None:
    """Turn detection of running programs, and all that follows from it, on or off."""
    on = not ctx.workspace.smart if on is None else on
    await ctx.app.configuration.set(("smart_panes", "detect"), on)
    ctx.workspace.tell(f"Smart panes: {'On' if on else 'Off'}")


@command("window.detach", "Detach", key="D")
async def detach(ctx: Context) -> None:
    """Close this window and leave everything running. `vaulterm` brings it back."""
    ctx.app[Hub].detach(ctx.window)


@command("app.quit", "Quit", key="q")
async def quit_app(ctx: Context) -> str | None:
    """Save the layout and end all but kept sessions. With other windows open, close this one."""
    hub = ctx.app[Hub]
    if not ctx.interactive:
        unsaved = await hub.layout.save()
        await hub.flush()
        warnings = await hub.quit_warnings()
        hub.end()
        if unsaved:
            raise CommandError("\n".join([unsaved, *warnings]))
        return "\n".join(warnings) or None
    answer: str | None = "y"
    if len(hub.windows) == 1 and (warning := _quit_warning(hub)):
        with ctx.window.holding_keys():
            warning = " ".join([warning, *await hub.quit_warnings()])
        answers = {"y": "Quit", "n": "Cancel"}
        if hub.outlives_windows:
            answers = {"y": "Quit", "d": "Detach", "n": "Cancel"}
            warning += " Detach closes the window and leaves everything running."
        warning += agent_list(hub.workspace.tabs, _panes_that_end(hub))
        answer = await ctx.window.decide("Quit Vaulterm?", warning, answers)
    # Another window may have attached while the question was open.
    if answer == "y" and list(hub.windows) == [ctx.window]:
        hub.end()
    elif answer in ("y", "d"):
        hub.detach(ctx.window)
    return None


def _panes_that_end(hub: Hub) -> list[Pane]:
    return [pane for pane in hub.workspace.panes() if pane.connected and not pane.session.kept_id]


def _quit_warning(hub: Hub) -> str | None:
    work = hub.running_work()
    ending = _panes_that_end(hub)
    programs = programs_in(ending)
    if programs or not all(each.idle for each in work):
        return describe_what_ends([*programs, *(each.label for each in work)])
    if not all(hub.workspace.is_smart(pane.host) for pane in ending):
        return "Smart panes are off, so Vaulterm cannot tell whether programs are running."
    return None


def headless_sections() -> list[CommandSection]:
    """The commands that need no screen. A feature's are the `command` of its `commands.py`."""
    names = (f"{feature.__module__.rpartition('.')[0]}.commands" for feature in FEATURES)
    of_features = (import_module(name).command for name in names if find_spec(name))
    return [tabs.command, panes.command, popups.command, *of_features, command]


def all_sections() -> list[CommandSection]:
    """Every command, including those that need a screen, for which the interface is loaded."""
    from vaulterm.ui.commands import editor, page, scroll

    return [page, *headless_sections(), scroll, editor]
