"""Offering a task in place of a second agent in one checkout."""

import asyncio
import contextlib
from functools import partial

from vaulterm.base.text import escaped
from vaulterm.features.review.checkouts import git_of
from vaulterm.transport.errors import MachineError
from vaulterm.transport.git.runner import Git
from vaulterm.workspace.app import App
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice, Workspace

MAX_AGENTS_CHECKED = 20
CONCURRENT_READS = 3  # each takes one of the few sessions that a server allows


async def shared_checkout_warning(
    workspace: Workspace, git: Git, excluding: tuple[Pane, str | None] | None = None
) -> str | None:
    """A sentence about the agent that works in the checkout of that folder, if one does."""
    agents = [
        (pane, turn)
        for pane in workspace.panes()
        if pane.machine is git.machine
        for turn in pane.status.turns
        if (pane, turn.tmux_pane) != excluding
    ][:MAX_AGENTS_CHECKED]
    if not agents:
        return None
    slots = asyncio.Semaphore(CONCURRENT_READS)

    async def read_root(place: Git | tuple[Pane, str | None]) -> str | None:
        with contextlib.suppress(MachineError, CommandError):
            async with slots:
                found = place if isinstance(place, Git) else await git_of(*place, log_in=False)
                return (await found.working_tree()).root
        return None

    places = [(pane, turn.tmux_pane) for pane, turn in agents]
    root, *roots = await asyncio.gather(read_root(git), *map(read_root, places))
    if root is None or root not in roots:
        return None
    program = agents[roots.index(root)][1].program
    return f"{program} already works in {escaped(root, 200)}, so two agents' edits would mix."


async def offer_after_start(app: App, pane: Pane, tmux_pane: str | None) -> None:
    """Offer a task if the agent that has just started there shares its checkout with another."""
    try:
        git = await git_of(pane, tmux_pane, log_in=False)
    except (MachineError, CommandError):
        return
    warning = await shared_checkout_warning(app.workspace, git, (pane, tmux_pane))
    if warning and pane.status.turn_at(tmux_pane):
        window = app.windows.latest
        new_task = partial(app[Registry].run, "task.new", (), window, pane=pane.id)
        text = f"{warning} Quit the new one, and start a task in a worktree of its own instead?"
        window.announce(
            Notice(text, "info", "New task", app.workspace.background_callback(new_task))
        )
