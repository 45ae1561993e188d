"""Merging and discarding a task: the question, the action, and its report."""

from collections.abc import Sequence
from functools import partial

from vaulterm.base.text import counted, escaped
from vaulterm.features.review.comments import checkout_key
from vaulterm.features.review.feature import ReviewFeature
from vaulterm.features.tasks.feature import TasksFeature, showing_progress
from vaulterm.features.tasks.finding import panes_in, tmux_windows_in
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git
from vaulterm.transport.git.worktrees import TaskOutcome, TaskPreview, TaskWorktree
from vaulterm.workspace.app import describe_what_ends
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice

MAX_LISTED = 100
COMMIT_LABEL = "Commit message for the uncommitted changes"
CACHES_LABEL = "to delete, while other ignored files are kept"
_MERGE_ANSWERS = {"y": "Merge and close", "k": "Merge and keep", "n": "Cancel"}
_STATUS_WORDS = {"U": "conflict", "?": "new", "D": "deleted", "A": "new"}


async def merge_task(ctx: Context, git: Git, task: TaskWorktree) -> str | None:
    with showing_progress(ctx, f"Looking at {task.name}"):
        preview = await worktrees.preview(git, task, "merge")
    name, base = task.name, escaped(preview.task.base)
    panes = panes_in(ctx.workspace, git.machine, task)
    message, keep = task.branch, False
    if ctx.interactive:
        warnings = await _closing_warnings(ctx, git, task)
        intro = " ".join(["Closing removes its folder and its branch.", *warnings])
        text = _confirmation_text(intro, preview, "to merge", "to commit first")
        title = f"Merge {name} into {base}?"
        answer = await ctx.window.decide(title, text, _MERGE_ANSWERS, unprompted=True)
        if answer not in ("y", "k"):
            return None
        keep = answer == "k"
        if preview.changes:
            drafts = ctx.app[TasksFeature].commit_drafts
            key = checkout_key(git.machine, task.folder)
            typed = await ctx.window.ask_text(f"Merge {name}", COMMIT_LABEL, drafts.get(key, name))
            if typed is None:
                return None
            if message := typed:
                drafts[key] = message
    with showing_progress(ctx, f"Merging {name}"):
        outcome = await worktrees.merge(git, preview, message.strip() or name, keep=keep)
    summary = f"Merged {name} into {base}."
    if outcome.saved_refs:
        summary += f" Other versions of its work are saved as {' and '.join(outcome.saved_refs)}."
    return await _report_outcome(ctx, git, task, outcome, panes, summary)


async def discard_task(ctx: Context, git: Git, task: TaskWorktree) -> str | None:
    with showing_progress(ctx, f"Looking at {task.name}"):
        preview = await worktrees.preview(git, task, "discard")
    panes = panes_in(ctx.workspace, git.machine, task)
    if ctx.interactive:
        intro = f"This removes {escaped(task.folder, 200)}"
        intro += " and its branch." if task.branch else "."
        if preview.commits or preview.changes:
            intro += " Its commits and changes are first saved under a ref."
        intro = " ".join([intro, *await _closing_warnings(ctx, git, task)])
        text = _confirmation_text(intro, preview, "not merged", "not committed")
        title, answers = f"Discard {task.name}?", {"y": "Discard", "n": "Cancel"}
        if await ctx.window.decide(title, text, answers, unprompted=True) != "y":
            return None
    with showing_progress(ctx, f"Discarding {task.name}"):
        outcome = await worktrees.discard(git, preview)
    summary = f"Discarded {task.name}. Its work is saved as {' and '.join(outcome.saved_refs)}."
    return await _report_outcome(ctx, git, task, outcome, panes, summary)


async def _closing_warnings(ctx: Context, git: Git, task: TaskWorktree) -> list[str]:
    panes, remarks = panes_in(ctx.workspace, git.machine, task), []
    if panes:
        remarks.append("Its pane closes." if len(panes) == 1 else f"Its {len(panes)} panes close.")
    if work := ctx.app.work_in(panes):
        remarks.append(describe_what_ends(work))
    if tmux_windows_in(ctx.workspace, git.machine, task):
        remarks.append("What runs there in your tmux is left running, with no folder.")
    store = await ctx.app[ReviewFeature].store.load()
    if store[checkout_key(git.machine, task.folder)].comments:
        remarks.append("Its review comments were never sent, and are dropped.")
    return remarks


def _confirmation_text(
    intro: str, preview: TaskPreview, commits_label: str, files_label: str
) -> str:
    files = [f"{_status_word(change[:2]):9}{change[3:]}" for change in preview.changes]
    paragraphs = [
        intro,
        _titled_list(preview.commits, "commit", commits_label),
        _titled_list(files, "file", files_label),
        _titled_list(preview.caches, "ignored cache", CACHES_LABEL),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _status_word(letters: str) -> str:
    return next((word for letter, word in _STATUS_WORDS.items() if letter in letters), "changed")


def _titled_list(items: Sequence[str], noun: str, label: str) -> str:
    lines = [f"  {escaped(each, 200)}" for each in items[:MAX_LISTED]]
    if items[MAX_LISTED:]:
        lines.append(f"  and {len(items) - MAX_LISTED:,} more")
    heading = f"{counted(len(items), noun)} {label}:"
    return "\n".join([heading, *lines]) if items else ""


async def _report_outcome(
    ctx: Context, git: Git, task: TaskWorktree, outcome: TaskOutcome, panes: list[Pane], text: str
) -> str | None:
    """Tell the user the outcome, and close those of `panes` still in the removed folder."""
    key = checkout_key(git.machine, task.folder)
    ctx.app[TasksFeature].commit_drafts.pop(key, None)
    if outcome.removed:
        for pane in panes:
            if pane in panes_in(ctx.workspace, pane.machine, task):
                ctx.workspace.close_pane(pane)
        store = await ctx.app[ReviewFeature].store.load()
        if comments := store[key].comments:  # a later task of this name gets the same folder
            await store.change_comments(key, remove=comments)
        if outcome.ignored_kept_in:
            text += f" Its ignored files are in {outcome.ignored_kept_in}."
    if outcome.problem:
        text += f" {outcome.problem}"
    if not ctx.interactive:
        return text
    notice = Notice(text, "error" if outcome.problem else "info")
    if outcome.saved_refs:
        notice.button = "Copy the ref"
        notice.action = partial(ctx.window.copy, outcome.saved_refs[-1])
    ctx.window.announce(notice)
    return None
