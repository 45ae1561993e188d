"""Commands about Vaulterm itself."""

from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.under_way import ends_sentence, programs_in

command = Section("Vaulterm")


@command("smart.toggle", "Smart panes", state=lambda w: "On" if w.workspace.smart else "Off")
async def toggle_smart(ctx: Context, on: bool | None = None) -> None:
    """Turn detection of running programs, and all that follows from it, on or off."""
    on = not ctx.workspace.smart if on is None else on
    await ctx.hub.configuration.set(("smart_panes", "detect"), on)
    ctx.workspace.tell(f"Smart panes: {'On' if on else 'Off'}")


@command("window.detach", "Detach", key="D")
async def detach(ctx: Context) -> None:
    """Close this window and leave everything running. `vaulterm` brings it back."""
    ctx.hub.detach(ctx.window)


@command("app.quit", "Quit", key="q")
async def quit_app(ctx: Context) -> None:
    """Save the layout and end all but kept sessions. With other windows open, close this one."""
    hub = ctx.hub
    if not ctx.interactive:
        unsaved = await hub.layout.save()
        hub.end()
        if unsaved:
            raise CommandError(unsaved)
        return
    answer: str | None = "y"
    if len(hub.windows) == 1 and (warning := _what_would_end(hub)):
        answers = {"y": "Quit", "n": "Cancel"}
        if hub.outlives_windows:
            answers = {"y": "Quit", "d": "Detach", "n": "Cancel"}
            warning += " Detach closes the window and leaves everything running."
        answer = await ctx.window.decide("Quit Vaulterm?", warning, answers)
    # Another window may have attached while the question stood.
    if answer == "y" and list(hub.windows) == [ctx.window]:
        hub.end()
    elif answer in ("y", "d"):
        hub.detach(ctx.window)


def _what_would_end(hub: Hub) -> str | None:
    workspace, tunnels = hub.workspace, hub.started_tunnels()
    doomed = [pane for pane in workspace.panes() if pane.connected and not pane.session.kept_id]
    work = programs_in(doomed) + workspace.transfers.of()
    # A tunnel that carries nothing is listed, but is no reason to ask.
    if work or any(connections for _, connections in tunnels):
        return ends_sentence([*work, *(f"the tunnel {name}" for name, _ in tunnels)])
    if doomed and not workspace.smart:
        return "Smart panes are off, so Vaulterm cannot tell whether programs are running."
    return None
