"""Attaching and ending kept sessions, whichever computer started them."""

from vaulterm.features.sessions.feature import UnclaimedSessions, show_session
from vaulterm.transport.shells.kept.sessions import end_session, list_sessions
from vaulterm.workspace.commands.arguments import HostName
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, never
from vaulterm.workspace.errors import NotFound

command = CommandSection("Kept sessions")


def _not_found(host: str, name: str) -> NotFound:
    return NotFound(f"{host} has no kept session {name!r}. `vaulterm sessions {host}` lists them.")


@command("session.attach", "Attach Kept Session", when=never)
async def attach(ctx: Context, host: HostName, id: str) -> str:
    """Open a kept session in a tab, taking it from any other computer. Gives its pane."""
    resolved = await ctx.stores.hosts.resolve(host)
    if ctx.workspace.find_kept_pane(id) is None:
        sessions = await list_sessions(
            ctx.workspace.machines.of(resolved), ctx.stores.catalog.namer
        )
        if all(each.id != id for each in sessions):
            raise _not_found(host, id)
    return (await show_session(ctx.app, ctx.window, resolved, id)).id


@command("session.end", "End Kept Session", when=never)
async def end(ctx: Context, host: HostName, id: str) -> None:
    """End a kept session, and all that runs in it."""
    if not await ctx.confirm(f"End this session on {host}?", "Everything that runs in it ends."):
        return
    resolved = await ctx.stores.hosts.resolve(host)
    pane = ctx.workspace.find_kept_pane(id)
    if pane and pane.host and pane.host.name == resolved.name:
        ctx.workspace.close_pane(pane, keep=True)  # first, or its end would cause a notification
    ctx.app[UnclaimedSessions].withdraw_offer(id)
    if not await end_session(ctx.workspace.machines.of(resolved), id):
        raise _not_found(host, id)
