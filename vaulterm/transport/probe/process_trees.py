"""The tree of processes under each shell, kept current by asking only about what changed."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from vaulterm.smart.events import JobProcesses, OtherUserShell, Process
from vaulterm.smart.programs.families import parse_shell_arguments
from vaulterm.transport.probe.sources.parsing import HIDDEN_NAME, ProcessDetails, hidden_process
from vaulterm.transport.probe.sources.via_script import ProcessSource, ShellSummary, Summaries

IsAgent: TypeAlias = Callable[[Sequence[Process]], bool]

MAX_DESCRIBED_PER_SHELL = 32  # in one scan; the rest wait for the next
# A young process may still rename itself, so it is read again, at ever longer intervals.
FIRST_RECHECK_SECONDS = 0.5
RECHECK_GROWTH = 4

SHELL_NAMES = frozenset(
    {"ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "xonsh", "zsh"}
)


def program_name(process: Process) -> str:
    """The base name of the process's program, without the dash that marks a login shell."""
    return process.argv[0].rpartition("/")[2].lstrip("-") if process.argv else ""


def is_interactive_shell(process: Process) -> bool:
    """Whether the process is a shell that reads commands, and not one that runs a script."""
    name = program_name(process)
    return name in SHELL_NAMES and parse_shell_arguments(name, process.argv[1:]).reads_input


class ProcessTree(NamedTuple):
    """A shell, and what runs under it."""

    shell: Process
    foreground: tuple[Process, ...]
    cwd: str | None
    shell_cwd: str | None
    tty: str | None
    background: tuple[int, ...]
    jobs: tuple[JobProcesses, ...]
    ttys: Mapping[int, str | None]  # of each foreground process
    other_user: OtherUserShell | None = None

    @property
    def programs(self) -> tuple[Process, ...]:
        """Everything in the foreground, the session's first process too if that is not a shell."""
        if is_interactive_shell(self.shell):
            return self.foreground
        return (self.shell, *self.foreground)


def _innermost_shell(tree: ProcessTree) -> int | None:
    shells = filter(is_interactive_shell, reversed(tree.foreground))
    return next((shell.pid for shell in shells), None)


class _CachedProcess(Struct):
    details: ProcessDetails
    name: str  # this and `front` are as its shell's summary gave them when `details` was read
    front: int
    since: float  # when it was first seen with these arguments
    recheck_at: float = 0.0
    startup_job_of: int | None = None  # the group of the shell that was seen not to wait for it
    user: str | None = None  # asked only of a shell inside a shell
    summary: ShellSummary | None = None  # of a pane's or a window's own shell


class ProcessTreeReader:
    """Reads ProcessTrees, and caches each process's details for as long as they can be trusted."""

    def __init__(self, source: ProcessSource, max_described: int = MAX_DESCRIBED_PER_SHELL) -> None:
        self._source = source
        self._max_described = max_described
        self._cache: dict[int, _CachedProcess] = {}
        self._seen: set[int] = set()

    async def read(
        self, shells: Collection[int], had_input: Collection[int] = (), silent: Collection[int] = ()
    ) -> dict[int, ProcessTree]:
        """Read each shell's tree. A shell that `had_input` may have become another program."""
        if not shells:
            return {}
        last = {pid: old.summary for pid in silent if (old := self._cache.get(pid)) and old.summary}
        found = await self._source.summarize(shells, bool(had_input), last)
        summaries = {pid: found[pid] for pid in shells if pid in found}
        await self._describe_changes(summaries, had_input)
        await self._mark_startup_jobs(summaries.values())
        trees = {}
        for pid, summary in summaries.items():
            if cached := self._cache.get(pid):
                cached.summary = summary
                trees[pid] = self._build_tree(pid, summary)
        return trees | await self._with_other_users(trees)

    def forget_absent(self, idle_shells: Iterable[int]) -> None:
        """Drop the processes that no `read` has seen since the last call. Idle shells' stay."""
        for shell in idle_shells:
            if (cached := self._cache.get(shell)) and cached.summary:
                self._seen.add(shell)
                self._seen.update(entry.pid for entry in cached.summary.descendants)
        for pid in self._cache.keys() - self._seen:
            del self._cache[pid]
        self._seen = set()

    async def _describe_changes(self, summaries: Summaries, had_input: Collection[int]) -> None:
        now = time.monotonic()
        pending: dict[int, tuple[str, int]] = {}
        for shell, summary in summaries.items():
            names = {shell: summary.name} | {entry.pid: entry.name for entry in summary.descendants}
            self._seen.update(names)
            stale = [
                pid
                for pid, name in names.items()
                if not (cached := self._cache.get(pid))
                or cached.name != name
                or now >= cached.recheck_at
                or (pid != shell and cached.front != summary.front)
                # The line that was entered may have been `exec`, `bg` or `kill`.
                or (shell in had_input and shell in (pid, cached.details.parent))
            ]
            pending |= {pid: (names[pid], summary.front) for pid in stale[: self._max_described]}
        described = await self._source.describe(pending) if pending else {}
        for summary in summaries.values():
            for entry in summary.descendants:
                if entry.name == HIDDEN_NAME:
                    described.setdefault(entry.pid, hidden_process(entry.pid, entry.parent))
        for pid, (name, front) in pending.items():
            old = self._cache.pop(pid, None)
            if details := described.get(pid):
                new = self._cache[pid] = _CachedProcess(details, name, front, since=now)
                if old:
                    new.startup_job_of = old.startup_job_of
                    if old.details.argv == details.argv:
                        new.since, new.user = old.since, old.user
                new.recheck_at = now + FIRST_RECHECK_SECONDS + RECHECK_GROWTH * (now - new.since)

    async def _with_other_users(self, trees: Mapping[int, ProcessTree]) -> dict[int, ProcessTree]:
        """The trees whose innermost shell is another user's, with that user and their folder."""
        inner = {pid: shell for pid, tree in trees.items() if (shell := _innermost_shell(tree))}
        if without_user := [shell for shell in inner.values() if self._cache[shell].user is None]:
            users = await self._source.users(without_user)
            for shell in without_user:
                self._cache[shell].user = users.get(shell, "")
        other_users = {
            pid: (shell, user)
            for pid, shell in inner.items()
            if (user := self._cache[shell].user) and user != self._source.user
        }
        shells = [shell for shell, _ in other_users.values()]
        folders = await self._source.folders(shells) if shells else {}
        return {
            pid: trees[pid]._replace(other_user=OtherUserShell(user, folders.get(shell)))
            for pid, (shell, user) in other_users.items()
        }

    async def _mark_startup_jobs(self, summaries: Iterable[ShellSummary]) -> None:
        """Mark the background jobs of start-up files, which share the shell's process group."""
        children_by_shell = {
            summary.front: children
            for summary in summaries
            if (children := self._children_in_front_group(summary))
        }
        ttys = {
            shell: tty for shell in children_by_shell if (tty := self._cache[shell].details.tty)
        }
        for shell in await self._source.reading_shells(ttys) if ttys else ():
            for child in children_by_shell.get(shell, ()):
                child.startup_job_of = shell

    def _children_in_front_group(self, summary: ShellSummary) -> list[_CachedProcess]:
        """If an interactive shell leads the foreground group, the children that it may wait for."""
        leader = self._cache.get(summary.front)
        if not leader or not is_interactive_shell(Process(summary.front, 0, leader.details.argv)):
            return []
        return [
            cached
            for entry in summary.descendants
            if entry.parent == summary.front
            and (cached := self._cache.get(entry.pid))
            and cached.details.argv
            and cached.details.group == summary.front != cached.startup_job_of
        ]

    def _build_tree(self, pid: int, summary: ShellSummary) -> ProcessTree:
        foreground: dict[int, Process] = {}
        background: list[ProcessDetails] = []
        # A shell starts nothing while it waits, so it can only be waiting for its newest child.
        not_awaited = {cached.details.pid for cached in self._children_in_front_group(summary)[:-1]}
        for entry in summary.descendants:
            cached = self._cache.get(entry.pid)
            is_startup_job = cached and cached.startup_job_of == cached.details.group
            if is_startup_job or entry.parent in not_awaited:
                not_awaited.add(entry.pid)
            if not cached or not cached.details.argv:  # not described yet, or a zombie
                continue
            in_front = cached.details.group == summary.front or entry.parent in foreground
            if in_front and entry.pid not in not_awaited:
                foreground[entry.pid] = Process(entry.pid, entry.parent, cached.details.argv)
            else:
                background.append(cached.details)
        shell = self._cache[pid].details
        return ProcessTree(
            Process(pid, shell.parent, shell.argv or (shell.name,)),
            tuple(foreground.values()),
            summary.front_cwd or summary.cwd,
            summary.cwd,
            shell.tty,
            tuple(each.pid for each in background),
            _jobs_of(shell, background),
            {each: self._cache[each].details.tty for each in foreground},
        )


def _jobs_of(shell: ProcessDetails, background: list[ProcessDetails]) -> tuple[JobProcesses, ...]:
    """The shell's jobs. What a start-up file left has no group of its own, and is not one."""
    groups: dict[int, list[ProcessDetails]] = {}
    group_of: dict[int, int] = {}
    for process in background:
        is_child = process.parent == shell.pid and process.tty == shell.tty
        is_job = is_child and process.group != shell.group
        if group := process.group if is_job else group_of.get(process.parent):
            group_of[process.pid] = group
            groups.setdefault(group, []).append(process)
    return tuple(
        JobProcesses(tuple(Process(d.pid, d.parent, d.argv) for d in job), job[0].stopped)
        for job in groups.values()
    )
