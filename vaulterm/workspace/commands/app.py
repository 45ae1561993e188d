"""Commands about Vaulterm itself."""

from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.commands.tabs import list_programs

command = Section("Vaulterm")


@command("smart.toggle", "Smart panes", state=lambda workspace: "On" if workspace.smart else "Off")
async def toggle_smart(ctx: Context, on: bool | None = None) -> None:
    """Turn detection of running programs, and all that follows from it, on or off."""
    on = not ctx.workspace.smart if on is None else on
    await ctx.configuration.set(("smart_panes", "detect"), on)
    ctx.workspace.tell(f"Smart panes: {'On' if on else 'Off'}")


@command("app.quit", "Quit", key="q")
async def quit_app(ctx: Context) -> None:
    """Save the layout and exit. Kept sessions detach, and go on running."""
    doomed = [pane for pane in ctx.workspace.panes() if pane.connected and not pane.session.kept_id]
    programs = [pane.status.program or "" for pane in doomed if pane.busy]
    if programs:
        warning = f"This ends {list_programs(programs)}."
    elif doomed and not ctx.workspace.smart:
        warning = "Smart panes are off, so Vaulterm cannot tell whether programs are running."
    else:
        warning = None
    if warning is None or await ctx.confirm("Quit Vaulterm?", warning):
        ctx.frontend.quit()
