"""Starting, listing, merging and discarding tasks. The imports are late, for a fast launch."""

from typing import Annotated

from vaulterm.features.agents.commands import is_smart
from vaulterm.features.tasks.feature import NAME_LABEL
from vaulterm.workspace.commands.arguments import ArgumentPrompt
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, never
from vaulterm.workspace.pane.pane import Pane

command = CommandSection("Tasks")


@command("task.new", "New Task", key="B", when=is_smart)
async def new(
    ctx: Context,
    name: Annotated[str, ArgumentPrompt(NAME_LABEL)],
    agent: str | None = None,
    prompt: str | None = None,
    *,
    pane: Pane,
) -> str | None:
    """Start AGENT, with any arguments, on a new branch in its own worktree. Gives its pane."""
    from vaulterm.features.tasks.starting import start_task

    return await start_task(ctx, pane.host, pane, name, agent, prompt)


@command("task.merge", "Merge Task", when=is_smart)
async def merge(ctx: Context, pane: Pane, name: str | None = None) -> str | None:
    """Merge the pane's task, or its repository's task NAME, into its base, and close it."""
    from vaulterm.features.tasks.finding import find_task
    from vaulterm.features.tasks.finishing import merge_task

    return await merge_task(ctx, *await find_task(pane, name))


@command("task.discard", "Discard Task", when=is_smart)
async def discard(ctx: Context, pane: Pane, name: str | None = None) -> str | None:
    """Save the work of the pane's task, or of NAME, under a ref. Remove its folder and branch."""
    from vaulterm.features.tasks.finding import find_task
    from vaulterm.features.tasks.finishing import discard_task

    return await discard_task(ctx, *await find_task(pane, name))


@command("task.setup", "Set-up Line for New Tasks", when=is_smart)
async def setup(ctx: Context, line: str | None = None, *, pane: Pane) -> str | None:
    """Set the line that runs first in each new task of the pane's repository, or give it."""
    from vaulterm.features.tasks.finding import repository_of
    from vaulterm.features.tasks.starting import change_setup_line

    with ctx.window.holding_keys():
        repository = await repository_of(pane)
    if line is None and not ctx.interactive:
        return repository.setup_line
    await change_setup_line(ctx, repository, line)
    return None


@command("task.list", "List Tasks", when=never)
async def list_tasks(ctx: Context, pane: Pane) -> list[dict[str, object]]:
    """Give the tasks of the pane's repository, with their counts and their panes."""
    from vaulterm.features.tasks.finding import panes_in, repository_of

    repository = await repository_of(pane, counted=True)
    return [
        {"name": task.name, **task._asdict()}
        | {"panes": [each.id for each in panes_in(ctx.workspace, pane.machine, task)]}
        for task in repository.tasks
    ]
