"""Tasks as git knows them: linked worktrees, which remote_scripts/tasks.sh lists and changes."""

import posixpath
from typing import Literal, NamedTuple

from vaulterm.base.text import clean, escaped
from vaulterm.transport.errors import CommandTimeout, MachineUnreachable
from vaulterm.transport.git.runner import READ_SECONDS, WRITE_SECONDS, Git, GitError
from vaulterm.transport.machines.command import CommandResult
from vaulterm.transport.scripts import script_argv, script_with_arguments, to_bytes

_REFUSED, _CHANGED = 70, 75  # exit statuses of tasks.sh
_TASK_FIELDS = 7
_MAX_MESSAGE_LINES = 10
_UNREADABLE = "Git's description of the tasks could not be read."


class BadTaskName(GitError):
    """The name is taken, or git does not allow it for a branch."""


class TaskChanged(GitError):
    """The task is no longer as it was seen, so nothing was merged or removed."""


class TaskWorktree(NamedTuple):
    """A linked worktree. All of it is untrusted. The counts are None unless they were asked for."""

    folder: str
    branch: str  # empty on a detached head
    base: str
    ahead: int | None = None
    behind: int | None = None
    changed_files: int | None = None
    state: str = ""  # "missing", or the operation that is under way

    @property
    def name(self) -> str:
        return escaped(self.branch or posixpath.basename(self.folder))

    def contains(self, path: str | None) -> bool:
        return f"{path}/".startswith(f"{self.folder}/")


class Repository(NamedTuple):
    git: Git  # in the main checkout, which outlasts every task
    here: str  # the top of the checkout from which it was found
    setup_line: str | None  # None until the user has been asked
    tasks: list[TaskWorktree]


class TaskPreview(NamedTuple):
    """What a merge or a discard would act on. Each is refused if the fingerprint changes."""

    task: TaskWorktree
    fingerprint: str
    commits: list[str]  # those that the base lacks
    changes: list[str]  # as `git status --short` has them
    caches: list[str]  # ignored folders that a tool can make again, which alone are deleted


class TaskOutcome(NamedTuple):
    """How a merge or a discard ended."""

    removed: bool
    saved_refs: list[str]
    ignored_kept_in: str | None  # the place and its size
    problem: str | None  # why the folder, or some of it, is still there


async def read_repository(git: Git, *, counted: bool = False) -> Repository:
    match await _query_fields(git, "list_tasks", *(["counted"] if counted else [])):
        case [main, here, has_setup, setup, *rest]:
            rows = zip(*[iter(rest)] * _TASK_FIELDS, strict=False)
            tasks = [_parse_task(*row) for row in rows]
            return Repository(git._replace(folder=main), here, setup if has_setup else None, tasks)
    raise GitError(_UNREADABLE)


async def save_setup_line(git: Git, line: str) -> None:
    await _query_fields(git, "save_setup_line", line)


async def check_new_task(git: Git, name: str) -> None:
    _check_name(name, await _query_fields(git, "plan_task", name))


async def create_task(git: Git, name: str) -> tuple[TaskWorktree, str]:
    """Make the worktree. Returns the new task, and remarks on what it lacks."""
    result = await _run_detached(git, f"Making {escaped(name)}", "create_task", name)
    fields = _parse_fields(git, result)
    _check_name(name, fields)
    match fields:
        case [_, base, folder, remarks]:
            return TaskWorktree(folder, name, base), _clean_git_message(remarks)
    raise GitError(_UNREADABLE)


async def preview(git: Git, task: TaskWorktree, action: Literal["merge", "discard"]) -> TaskPreview:
    """Read what a merge or discard would act on. Raises if it clearly cannot be done."""
    check = "check_mergeable" if action == "merge" else "check_removable"
    lists: list[list[str]] = [[]]
    for field in await _query_fields(git, "preview", check, task.folder):
        if field:
            lists[-1].append(field)
        else:
            lists.append([])
    match lists:
        case [[fingerprint, base, *commits], changes, caches]:
            return TaskPreview(task._replace(base=base), fingerprint, commits, changes, caches)
    raise GitError(_UNREADABLE)


async def merge(
    git: Git, confirmed: TaskPreview, message: str, *, keep: bool = False
) -> TaskOutcome:
    """Merge the task into its base. Raises unless the base then has the task's work."""
    words = (confirmed.task.folder, confirmed.fingerprint, message, "keep" if keep else "")
    result = await _run_detached(git, f"Merging {confirmed.task.name}", "merge", *words)
    return _parse_outcome(git, confirmed.task, result, "merged")


async def discard(git: Git, confirmed: TaskPreview) -> TaskOutcome:
    words = (confirmed.task.folder, confirmed.fingerprint)
    result = await _run_detached(git, f"Discarding {confirmed.task.name}", "discard", *words)
    return _parse_outcome(git, confirmed.task, result, "removed")


def _parse_outcome(git: Git, task: TaskWorktree, result: CommandResult, goal: str) -> TaskOutcome:
    *fields, refusal = result.text.split("\0")
    steps = [(step, escaped(value, 400)) for step, _, value in (f.partition(" ") for f in fields)]
    done = dict(steps)
    if goal not in done:
        if result.status == _CHANGED:
            raise TaskChanged(f"{task.name} has changed meanwhile, so it was left as it is.")
        _parse_fields(git, result)  # raises with the reason, if there is one
        raise GitError(_UNREADABLE)
    problem = None
    if "left" in done:
        problem = f"Some files in {done['left']} could not be deleted."
    elif result.status == _CHANGED:
        problem = "It has changed again since, so it stays."
    elif not result.ok:
        problem = _clean_git_message(refusal) or str(git.failure(result))
    refs = [value for step, value in steps if step == "saved"]
    return TaskOutcome("removed" in done, refs, done.get("kept"), problem)


def _check_name(name: str, fields: list[str]) -> None:
    problem, _, other = "".join(fields[:1]).partition(" ")
    if problem == "taken":
        raise BadTaskName(f"There is already a branch called {escaped(other)}.")
    if problem == "invalid":
        raise BadTaskName(
            f"“{escaped(name)}” cannot be a branch's name. Use letters, digits and dashes."
        )


def _parse_task(folder: str, branch: str, base: str, *rest: str) -> TaskWorktree:
    *counts, state = rest
    ahead, behind, files = (int(n) if n.isdecimal() and len(n) < 10 else None for n in counts)
    return TaskWorktree(folder, branch, base, ahead, behind, files, clean(state))


def _clean_git_message(text: str) -> str:
    lines = (escaped(line.replace("\t", " ").strip(), 400) for line in text.split("\n"))
    return "\n".join([*filter(None, lines)][:_MAX_MESSAGE_LINES])


def _parse_fields(git: Git, result: CommandResult) -> list[str]:
    """The fields that tasks.sh printed. Raises if it refused or failed."""
    *fields, refusal = result.text.split("\0")
    if result.status == _REFUSED:
        raise GitError(_clean_git_message(refusal))
    if not result.ok:
        raise git.failure(result)
    return fields


async def _run_script(
    git: Git, argv: list[str], call: tuple[str, ...], seconds: float
) -> CommandResult:
    """Call a function of tasks.sh. The script goes on stdin, as command lines are limited."""
    script = f"{script_with_arguments('git.sh', ':')}\n{script_with_arguments('tasks.sh', *call)}"
    return await git.machine.run(
        argv, folder=git.folder, stdin=to_bytes(script), seconds=seconds, log_in=git.log_in
    )


async def _query_fields(git: Git, *call: str) -> list[str]:
    """Run a brief function of tasks.sh, and return its fields."""
    return _parse_fields(
        git, await _run_script(git, ["sh", "-c", 'eval "$(cat)"'], call, READ_SECONDS)
    )


async def _run_detached(git: Git, title: str, *call: str) -> CommandResult:
    """Run a function of tasks.sh that goes on to its end even if the link is cut."""
    try:
        return await _run_script(git, script_argv("detach.sh"), call, WRITE_SECONDS)
    except (MachineUnreachable, CommandTimeout) as error:
        cause = "is taking very long" if isinstance(error, CommandTimeout) else "lost its link"
        raise GitError(
            f"{title} {cause}. If it had begun, it goes on to its end on {git.machine.name}, "
            "and nothing is lost. The Tasks page shows how it went, and any saved work is under "
            "refs/vaulterm/saved."
        ) from error
