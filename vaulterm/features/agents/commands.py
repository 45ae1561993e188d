"""Going to, starting and colouring agents."""

import asyncio
import contextlib
from functools import partial
from typing import Annotated

from vaulterm.config.models import Host
from vaulterm.features.agents.conversations import resumable_agent, resume_conversation
from vaulterm.features.files.transfers import MachineFiles
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.features.tasks.feature import TasksFeature
from vaulterm.transport.errors import ConnectError, plain_reason
from vaulterm.transport.files.disk import Disk, TransferError, display_path
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.lookup import find_path
from vaulterm.workspace.commands.arguments import ArgumentPrompt, saved_hosts
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.commands.tabs import SchemeName, place_for_new_pane, scheme_named
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

command = CommandSection("Agents")
NO_AGENT = "No coding agent detected in this pane."
FOLDER_CHECK_SECONDS = 15.0


def is_smart(window: Window) -> bool:
    return window.workspace.smart


@command("news.jump", "Jump to Next Pane with News", key="j", when=is_smart, navigates=True)
async def jump(ctx: Context) -> str | None:
    """Go to what is waiting, then failed, then done, longest wait first. Gives the pane."""
    pane = ctx.app[InboxFeature].jump()
    if pane is None:
        ctx.workspace.tell("Nothing needs you.")
    return pane.id if pane else None


def _agent_keys_by_name(ctx: Context) -> dict[str, str]:
    return {name: key for key, name in ctx.stores.catalog.agents.items()}


def _hosts_nearest_first(ctx: Context) -> list[str]:
    pane = ctx.window.focused
    here = [pane.host.name] if pane and pane.host else []
    return list(dict.fromkeys([*here, "local", *saved_hosts(ctx)]))


async def _ask_folder(ctx: Context, host: Host | None) -> str | None:
    """Suggest the folder of a pane on that host. Completion needs one, as it must not log in."""
    machine = ctx.workspace.machines.of(host)
    panes = filter(None, [ctx.window.focused, *ctx.workspace.panes()])
    there = next((pane for pane in panes if pane.connected and pane.machine is machine), None)
    label, initial = f"Folder on {machine.name}", (there and await ctx.folder_of(there)) or ""
    ask = partial(ctx.window.ask_text, "New Agent Tab", label, initial)
    if machine.link and there is None:
        return await ask()
    with contextlib.closing(MachineFiles(machine)) as files:
        return await ask(partial(files.complete, base=None, folders_only=True))


@command("agent.new", "New Agent Tab", key="A", when=is_smart)
async def new_agent_tab(
    ctx: Context,
    agent: Annotated[str, ArgumentPrompt("Agent", lambda ctx: list(_agent_keys_by_name(ctx)))],
    host: Annotated[str, ArgumentPrompt("Host", _hosts_nearest_first)],
    folder: str | None = None,
) -> str | None:
    """Start an agent in a new tab, named after the folder's branch. Gives its pane."""
    known = _agent_keys_by_name(ctx)
    key = known.get(agent, agent)
    if key not in known.values():
        raise UsageError(f"AGENT is one of {', '.join(known.values())}, not {agent!r}.")
    target, _ = await place_for_new_pane(ctx, host, None)
    if folder is None and ctx.interactive and (folder := await _ask_folder(ctx, target)) is None:
        return None
    if folder := (folder or "").strip():
        folder = await starting_folder(ctx.workspace, target, folder)
    if ctx.interactive:
        from vaulterm.features.tasks.starting import offer_in_place_of

        if (chosen := await offer_in_place_of(ctx, target, folder, key)) != "here":
            return chosen.id if isinstance(chosen, Pane) else None
    launch = ctx.stores.catalog.launch_command(key)
    start = PaneStart(folder or None, launch, unattended=True)
    tab = ctx.window.open_tab(target, start)
    if ctx.interactive:
        ctx.app[TasksFeature].declined.add(tab.focused)
    tab.follows_branch = True
    return tab.focused.id


def _focused_can_resume(window: Window) -> bool:
    return bool(window.focused and resumable_agent(window.focused))


@command("agent.resume", "Resume the Agent's Conversation", key="R", when=_focused_can_resume)
async def resume(ctx: Context, pane: Pane) -> None:
    """Start the agent again where it was when its shell was lost."""
    await resume_conversation(pane, ctx.workspace)


def _focused_has_agent(window: Window) -> bool:
    return bool(window.focused and window.focused.status.agent)


@command("agent.scheme", "Agent Color Scheme", when=_focused_has_agent)
async def set_scheme(ctx: Context, scheme: SchemeName, agent: str | None = None) -> None:
    """Recolour every pane where AGENT, or the focused pane's agent, runs; `none` undoes it."""
    pane: Pane | None = ctx.window.focused
    agent = agent or (pane.status.agent if pane else None)
    if agent is None:
        raise CommandError(NO_AGENT)
    await ctx.app.configuration.set(("agent_schemes", agent), scheme_named(ctx, scheme))


async def starting_folder(workspace: Workspace, host: Host | None, typed: str) -> str:
    """Check a folder and give its full path. On a slow host, run-first.sh checks it instead."""
    if host is None:
        return await _check_folder(LocalDisk(), typed)
    machine = workspace.machines.remote(host)
    release = machine.hold()
    try:
        with contextlib.suppress(TimeoutError, TransferError):
            async with asyncio.timeout(FOLDER_CHECK_SECONDS):
                await machine.log_in()
                async with machine.open_disk() as disk:
                    return await _check_folder(disk, typed)
    except ConnectError as error:
        raise CommandError(str(error)) from error
    finally:
        # The new pane takes over a login that is still under way.
        asyncio.get_running_loop().call_later(1.0, release)
    return typed


async def _check_folder(disk: Disk, typed: str) -> str:
    path = disk.absolute(typed)
    try:
        path = await find_path(disk, path) or path
        entry = await disk.stat(f"{path}/.")  # which needs the right to enter it
    except OSError as error:
        problem = f"{display_path(path)} on {disk.name} cannot be entered: {plain_reason(error)}."
        raise CommandError(f"{problem} Nothing was started.") from error
    if not (entry and entry.is_folder):
        raise CommandError(
            f"There is no folder {display_path(path)} on {disk.name}. Nothing was started."
        )
    return path
