"""From a pane to its repository and its task, and from a task to its panes."""

from vaulterm.base.text import escaped
from vaulterm.features.review.checkouts import git_of
from vaulterm.transport.git.runner import Git
from vaulterm.transport.git.worktrees import Repository, TaskWorktree, read_repository
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.errors import NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace


async def repository_of(pane: Pane, *, counted: bool = False) -> Repository:
    return await read_repository(await git_of(pane), counted=counted)


async def find_task(pane: Pane, name: str | None) -> tuple[Git, TaskWorktree]:
    """The task with that branch or folder, or else the one that the pane's program works in."""
    repository = await repository_of(pane)
    for task in repository.tasks:
        if name in (task.branch, task.folder) if name else task.folder == repository.here:
            return repository.git, task
    if name:
        raise NotFound(f"This repository has no task called {escaped(name)}.")
    place = escaped(repository.here or repository.git.folder, 200)
    raise NotFound(
        f"{place} is not a task's folder, so it was left alone. The Tasks page lists the tasks."
    )


def panes_in(workspace: Workspace, machine: Machine, task: TaskWorktree) -> list[Pane]:
    """The panes in the task's folder, agents first. Not tmux's, which may hold other work."""

    def is_inside(pane: Pane) -> bool:
        report, status = pane.report, pane.status
        if status.kind == "remote" or status.folder_unknown or (report and report.tmux):
            return False
        return task.contains(pane.cwd) or task.contains(report.cwd if report else None)

    inside = (pane for pane in workspace.panes() if pane.machine is machine and is_inside(pane))
    return sorted(inside, key=lambda pane: (pane.ended, not pane.status.agent))


def tmux_windows_in(workspace: Workspace, machine: Machine, task: TaskWorktree) -> list[str]:
    """The windows of the user's own tmux that work in the task's folder."""
    return [
        tmux_pane.window
        for pane in workspace.panes()
        if pane.machine is machine and pane.report
        for tmux_pane in pane.report.tmux
        if task.contains(tmux_pane.cwd)
    ]
