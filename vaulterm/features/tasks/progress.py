"""Showing that git is at work on a task."""

import contextlib
from collections.abc import Iterator

from vaulterm.features.tasks.feature import TasksFeature
from vaulterm.workspace.app import RunningWork
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.workspace import Notice


@contextlib.contextmanager
def working(ctx: Context, doing: str) -> Iterator[None]:
    """A notice for as long as the block lasts, during which the hub keeps running."""
    notice, work = Notice(f"{doing}…"), RunningWork(doing[0].lower() + doing[1:], idle=True)
    running = ctx.app[TasksFeature].running
    running.append(work)
    ctx.window.announce(notice)
    try:
        yield
    finally:
        running.remove(work)
        notice.text = ""
        ctx.window.announce(notice)
