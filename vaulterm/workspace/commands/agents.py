"""Going to, starting and colouring agents."""

import asyncio
import contextlib
from functools import partial
from typing import Annotated

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.workspace.commands.arguments import Ask, saved_hosts
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.commands.tabs import SchemeName, place_for_new_pane, scheme_named
from vaulterm.workspace.completion import local_folders
from vaulterm.workspace.conversations import resumable, resume_conversation
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.files.host_files import HostFiles
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

command = Section("Agents")
NO_AGENT = "No coding agent detected in this pane."
NAMING_SECONDS = 120  # time enough to log in


def is_smart(window: Window) -> bool:
    return window.workspace.smart


@command("news.jump", "Jump to Next Pane with News", key="j", when=is_smart)
async def jump(ctx: Context) -> str | None:
    """Go to what is waiting, then failed, then done, longest wait first. Gives the pane."""
    pane = ctx.hub.attention.jump()
    if pane is None:
        ctx.workspace.tell("Nothing needs you.")
    return pane.id if pane else None


def _launchable(ctx: Context) -> dict[str, str]:
    catalog = ctx.stores.catalog
    return {name: key for key, name in catalog.agents.items() if catalog.launch_command(key)}


def _hosts_nearest_first(ctx: Context) -> list[str]:
    pane = ctx.window.focused
    here = [pane.host.name] if pane and pane.host else []
    return list(dict.fromkeys([*here, "local", *saved_hosts(ctx)]))


async def _ask_folder(ctx: Context, host: Host | None) -> str | None:
    """Starts from a pane on that host. Tab needs a connected one, since it must not log in."""
    name = host and host.name
    panes = filter(None, [ctx.window.focused, *ctx.workspace.panes()])
    there = next((p for p in panes if p.connected and (p.host and p.host.name) == name), None)
    label, initial = f"Folder on {name or 'this computer'}", (there and there.cwd) or ""
    ask = partial(ctx.window.ask_text, "New Agent Tab", label, initial)
    if host is None:
        return await ask(local_folders)
    if there is None:
        return await ask()
    with contextlib.closing(HostFiles(ctx.workspace, there)) as files:
        return await ask(partial(files.complete, base=None, folders_only=True))


@command("agent.new", "New Agent Tab", key="A", when=is_smart)
async def new_agent_tab(
    ctx: Context,
    agent: Annotated[str, Ask("Agent", lambda ctx: list(_launchable(ctx)))],
    host: Annotated[str, Ask("Host", _hosts_nearest_first)],
    folder: str | None = None,
) -> str | None:
    """Start an agent in a new tab, named after the folder's branch. Gives its pane."""
    known = _launchable(ctx)
    key = known.get(agent, agent)
    if key not in known.values():
        raise UsageError(f"AGENT is one of {', '.join(known.values())}, not {agent!r}.")
    target, _ = await place_for_new_pane(ctx, host, None)
    if folder is None and ctx.interactive and (folder := await _ask_folder(ctx, target)) is None:
        return None
    start = Start((folder or "").strip() or None, ctx.stores.catalog.launch_command(key))
    tab = ctx.window.open_tab(target, start)
    ctx.workspace.background.start(_name_after_branch(ctx.workspace, tab))
    return tab.focused.id


async def _name_after_branch(workspace: Workspace, tab: Tab) -> None:
    pane, known = tab.focused, asyncio.Event()

    def check(_: Pane) -> None:
        if pane.status.cwd:
            known.set()

    stop = workspace.pane_updated.connect(check)
    try:
        async with asyncio.timeout(NAMING_SECONDS):
            await known.wait()
    except TimeoutError:
        return
    finally:
        stop()
    checkout = await pane.session.inspector.checkout(pane.status.cwd) if pane.status.cwd else None
    if checkout and tab.name is None:
        tab.name = clean(checkout.branch)
        workspace.rearrange()


def _can_resume(window: Window) -> bool:
    return bool(window.focused and resumable(window.focused))


@command("agent.resume", "Resume the Agent's Conversation", key="R", when=_can_resume)
async def resume(ctx: Context, pane: Pane) -> None:
    """Start the agent again where it was when its shell was lost."""
    resume_conversation(pane, ctx.stores.catalog)


def _has_agent(window: Window) -> bool:
    return bool(window.focused and window.focused.status.agent)


@command("agent.scheme", "Agent Color Scheme", when=_has_agent)
async def set_scheme(ctx: Context, scheme: SchemeName, agent: str | None = None) -> None:
    """Recolour every pane where AGENT, or the focused pane's agent, runs; `none` undoes it."""
    pane: Pane | None = ctx.window.focused
    agent = agent or (pane.status.agent if pane else None)
    if agent is None:
        raise CommandError(NO_AGENT)
    await ctx.hub.configuration.set(("agent_schemes", agent), scheme_named(ctx, scheme))
