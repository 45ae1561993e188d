"""Merging and discarding a task: the question, the action, and what is said afterwards."""

from collections.abc import Sequence
from functools import partial

from vaulterm.base.text import counted, escaped
from vaulterm.features.review.comments import checkout_key
from vaulterm.features.review.feature import ReviewFeature
from vaulterm.features.tasks.feature import TasksFeature, showing_progress
from vaulterm.features.tasks.finding import panes_in, tmux_windows_in
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git
from vaulterm.transport.git.worktrees import Outcome, Preview, Task
from vaulterm.workspace.app import describe_what_ends
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice

MOST_LISTED = 100
_MERGE_ANSWERS = {"y": "Merge and close", "k": "Merge and keep", "n": "Cancel"}
_STATUS_WORDS = {"U": "conflict", "?": "new", "D": "deleted", "A": "new"}


async def merge_task(ctx: Context, git: Git, task: Task) -> str | None:
    with showing_progress(ctx, f"Looking at {task.name}"):
        seen = await worktrees.preview(git, task, "merge")
    name, base = task.name, escaped(seen.task.base)
    panes = panes_in(ctx.workspace, git.machine, task)
    drafts, key = ctx.app[TasksFeature].commit_drafts, checkout_key(git.machine, task.folder)
    answer: str | None = "y"
    message: str | None = task.branch
    if ctx.interactive:
        closing = [
            "Closing removes its folder and its branch.",
            *await _closing_warnings(ctx, git, task),
        ]
        text = _confirmation_text(seen, "to merge", "to commit first", " ".join(closing))
        title = f"Merge {name} into {base}?"
        answer = await ctx.window.decide(title, text, _MERGE_ANSWERS, unprompted=True)
        if answer in ("y", "k") and seen.changes:
            label = "Commit message for the uncommitted changes"
            message = await ctx.window.ask_text(f"Merge {name}", label, drafts.get(key, name))
            if message:
                drafts[key] = message
    if answer not in ("y", "k") or message is None:
        return None
    with showing_progress(ctx, f"Merging {name}"):
        outcome = await worktrees.merge(git, seen, message.strip() or name, keep=answer == "k")
    remarks = [f"Merged {name} into {base}."]
    if outcome.saved_refs:
        remarks.append(
            f"Other versions of its work are saved as {' and '.join(outcome.saved_refs)}."
        )
    return await _report_outcome(ctx, git, seen, outcome, panes, remarks)


async def discard_task(ctx: Context, git: Git, task: Task) -> str | None:
    with showing_progress(ctx, f"Looking at {task.name}"):
        seen = await worktrees.preview(git, task, "discard")
    panes = panes_in(ctx.workspace, git.machine, task)
    closing = [f"This removes {escaped(task.folder, 200)}{' and its branch' * bool(task.branch)}."]
    if seen.commits or seen.changes:
        closing.append("Its commits and changes are first saved under a ref.")
    closing += await _closing_warnings(ctx, git, task)
    text = _confirmation_text(seen, "not merged", "not committed", " ".join(closing))
    title, answers = f"Discard {task.name}?", {"y": "Discard", "n": "Cancel"}
    if ctx.interactive and await ctx.window.decide(title, text, answers, unprompted=True) != "y":
        return None
    with showing_progress(ctx, f"Discarding {task.name}"):
        outcome = await worktrees.discard(git, seen)
    remarks = [f"Discarded {task.name}. Its work is saved as {' and '.join(outcome.saved_refs)}."]
    return await _report_outcome(ctx, git, seen, outcome, panes, remarks)


async def _closing_warnings(ctx: Context, git: Git, task: Task) -> list[str]:
    panes, remarks = panes_in(ctx.workspace, git.machine, task), []
    if panes:
        remarks.append("Its pane closes." if len(panes) == 1 else f"Its {len(panes)} panes close.")
    if work := ctx.app.work_in(panes):
        remarks.append(describe_what_ends(work))
    if tmux_windows_in(ctx.workspace, git.machine, task):
        remarks.append("What runs there in your tmux is left running, with no folder.")
    store = ctx.app[ReviewFeature].store
    await store.load()
    if store[checkout_key(git.machine, task.folder)].comments:
        remarks.append("Its review comments were never sent, and are dropped.")
    return remarks


def _confirmation_text(seen: Preview, commits: str, changes: str, closing: str) -> str:
    changed = [f"{_status_word(each[:2]):9}{each[3:]}" for each in seen.changes]
    parts = [
        closing,
        _titled_list(seen.commits, "commit", commits),
        _titled_list(changed, "file", changes),
        _titled_list(seen.caches, "ignored cache", "to delete, while other ignored files are kept"),
    ]
    return "\n\n".join(filter(None, parts))


def _status_word(letters: str) -> str:
    return next((word for letter, word in _STATUS_WORDS.items() if letter in letters), "changed")


def _titled_list(items: Sequence[str], noun: str, label: str) -> str:
    lines = [f"  {escaped(each, 200)}" for each in items[:MOST_LISTED]]
    if items[MOST_LISTED:]:
        lines.append(f"  and {len(items) - MOST_LISTED:,} more")
    heading = f"{counted(len(items), noun)} {label}:"
    return "\n".join([heading, *lines]) if items else ""


async def _report_outcome(
    ctx: Context, git: Git, seen: Preview, outcome: Outcome, panes: list[Pane], remarks: list[str]
) -> str | None:
    """Tell the user the outcome, and close those of `panes` still in the removed folder."""
    key = checkout_key(git.machine, seen.task.folder)
    ctx.app[TasksFeature].commit_drafts.pop(key, None)
    if outcome.removed:
        for pane in panes:
            if pane in panes_in(ctx.workspace, pane.machine, seen.task):
                ctx.workspace.close_pane(pane)
        # A later task of the same name gets the same folder.
        store = ctx.app[ReviewFeature].store
        await store.load()
        if store[key].comments:
            await store.change_comments(key, remove=store[key].comments)
        if outcome.ignored_kept_in:
            remarks.append(f"Its ignored files are in {outcome.ignored_kept_in}.")
    text = " ".join([*remarks, *filter(None, [outcome.problem])])
    if not ctx.interactive:
        return text
    notice = Notice(text, "error" if outcome.problem else "info")
    if outcome.saved_refs:
        notice.button = "Copy the ref"
        notice.action = partial(ctx.window.copy, outcome.saved_refs[-1])
    ctx.window.announce(notice)
    return None
