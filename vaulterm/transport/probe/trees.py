"""From glances at shells to what is in front of each, asking only about what changed."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vaulterm.smart.events import Guest, JobProcesses, Process
from vaulterm.transport.probe.machines import Glance, Hints, Machine
from vaulterm.transport.probe.parsing import Details

MAX_DESCRIBED_PER_SHELL = 32  # in one look; the rest wait for the next
# A young process may still rename itself, so it is read again, at ever longer intervals.
FIRST_RECHECK_SECONDS = 0.5
RECHECK_GROWTH = 4

SHELL_NAMES = frozenset(
    {"ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "xonsh", "zsh"}
)


def program_name(process: Process) -> str:
    """A login shell's name begins with a dash."""
    return process.argv[0].rpartition("/")[2].lstrip("-") if process.argv else ""


def is_interactive_shell(process: Process) -> bool:
    """As opposed to another program, or to a shell that runs a script."""
    words = process.argv[3:] if process.argv[1:2] == ("--rcfile",) else process.argv[1:]
    return program_name(process) in SHELL_NAMES and all(word.startswith("-") for word in words)


class Tree(NamedTuple):
    """A shell, and what runs under it."""

    shell: Process
    foreground: tuple[Process, ...]
    cwd: str | None
    shell_cwd: str | None
    tty: str | None
    background: tuple[int, ...]
    jobs: tuple[JobProcesses, ...]
    ttys: Mapping[int, str | None]  # of each process in front
    guest: Guest | None = None

    @property
    def programs(self) -> tuple[Process, ...]:
        """Everything in front, the session's first process too if that is not a shell."""
        if is_interactive_shell(self.shell):
            return self.foreground
        return (self.shell, *self.foreground)


def _inner_shell(tree: Tree) -> int | None:
    return next(
        (each.pid for each in reversed(tree.foreground) if is_interactive_shell(each)), None
    )


@dataclass(slots=True)
class _Known:
    details: Details
    name: str
    front: int
    since: float
    recheck_at: float
    left_in: int | None = None  # the group of the shell that was seen not to wait for it
    user: str | None = None  # asked only of a shell inside a shell
    glance: Glance | None = None  # of a pane's or a window's own shell


class Trees:
    """Remembers each process's arguments for as long as they can be trusted."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._known: dict[int, _Known] = {}
        self._present: set[int] = set()
        self.socket_count = ""

    async def read(
        self, shells: Collection[int], stirred: Collection[int] = (), silent: Collection[int] = ()
    ) -> dict[int, Tree]:
        """`stirred` shells have just had input, so they may have become another program."""
        if not shells:
            return {}
        last = {pid: old.glance for pid in silent if (old := self._known.get(pid)) and old.glance}
        survey = await self._machine.survey(shells, Hints(bool(stirred), last))
        self.socket_count = survey.socket_count
        glances = {pid: survey.shells[pid] for pid in shells if pid in survey.shells}
        await self._describe_changes(glances, stirred)
        await self._find_left_behind(glances.values())
        trees = {}
        for pid, glance in glances.items():
            if known := self._known.get(pid):
                known.glance, trees[pid] = glance, self._tree(pid, glance)
        return trees | await self._with_guests(trees)

    def forget_absent(self) -> None:
        """Drop every process that no `read` has seen since the last call."""
        for pid in self._known.keys() - self._present:
            del self._known[pid]
        self._present = set()

    async def _describe_changes(self, glances: dict[int, Glance], stirred: Collection[int]) -> None:
        now = time.monotonic()
        wanted: dict[int, tuple[str, int]] = {}
        for shell, glance in glances.items():
            names = {shell: glance.name} | {member.pid: member.name for member in glance.family}
            self._present.update(names)
            stale = [
                pid
                for pid, name in names.items()
                if not (known := self._known.get(pid))
                or known.name != name
                or now >= known.recheck_at
                or (pid != shell and known.front != glance.front)
                # The line that was entered may have been `exec`, `bg` or `kill`.
                or (shell in stirred and shell in (pid, known.details.parent))
            ]
            wanted |= {pid: (names[pid], glance.front) for pid in stale[:MAX_DESCRIBED_PER_SHELL]}
        described = await self._machine.describe(wanted) if wanted else {}
        for pid, (name, front) in wanted.items():
            old = self._known.pop(pid, None)
            if details := described.get(pid):
                since = old.since if old and old.details.argv == details.argv else now
                recheck_at = now + FIRST_RECHECK_SECONDS + RECHECK_GROWTH * (now - since)
                left_in = old.left_in if old else None
                self._known[pid] = _Known(details, name, front, since, recheck_at, left_in)
                if old and old.details.argv == details.argv:
                    self._known[pid].user = old.user

    async def _with_guests(self, trees: Mapping[int, Tree]) -> dict[int, Tree]:
        """The trees whose innermost shell is another user's, with that user and their folder."""
        inner = {pid: shell for pid, tree in trees.items() if (shell := _inner_shell(tree))}
        if unasked := [shell for shell in inner.values() if self._known[shell].user is None]:
            users = await self._machine.users(unasked)
            for shell in unasked:
                self._known[shell].user = users.get(shell, "")
        guests = {
            pid: (shell, user)
            for pid, shell in inner.items()
            if (user := self._known[shell].user) and user != self._machine.user
        }
        shells = [shell for shell, _ in guests.values()]
        folders = await self._machine.folders(shells) if shells else {}
        return {
            pid: trees[pid]._replace(guest=Guest(user, folders.get(shell)))
            for pid, (shell, user) in guests.items()
        }

    async def _find_left_behind(self, glances: Iterable[Glance]) -> None:
        """Start-up files run without job control, so their jobs share the shell's group."""
        sharing = {glance.front: kids for glance in glances if (kids := self._sharing(glance))}
        ttys = {shell: tty for shell in sharing if (tty := self._known[shell].details.tty)}
        for shell in await self._machine.reading_shells(ttys) if ttys else ():
            for child in sharing.get(shell, ()):
                child.left_in = shell

    def _sharing(self, glance: Glance) -> list[_Known]:
        """If an interactive shell leads the group in front, the children that it may wait for."""
        leader = self._known.get(glance.front)
        if not leader or not is_interactive_shell(Process(glance.front, 0, leader.details.argv)):
            return []
        return [
            known
            for member in glance.family
            if member.parent == glance.front
            and (known := self._known.get(member.pid))
            and known.details.argv
            and known.details.group == glance.front != known.left_in
        ]

    def _tree(self, pid: int, glance: Glance) -> Tree:
        foreground: dict[int, Process] = {}
        # A shell starts nothing while it waits, so it can only be waiting for its newest child.
        behind = {known.details.pid for known in self._sharing(glance)[:-1]}
        for member in glance.family:
            known = self._known.get(member.pid)
            if member.parent in behind or (known and known.left_in == known.details.group):
                behind.add(member.pid)
            if not known or not known.details.argv or member.pid in behind:
                continue
            if known.details.group == glance.front or member.parent in foreground:
                foreground[member.pid] = Process(member.pid, member.parent, known.details.argv)
        shell = self._known[pid].details
        others = (member.pid for member in glance.family if member.pid not in foreground)
        return Tree(
            Process(pid, shell.parent, shell.argv or (shell.name,)),
            tuple(foreground.values()),
            glance.front_cwd or glance.cwd,
            glance.cwd,
            shell.tty,
            tuple(pid for pid in others if pid in self._known and self._known[pid].details.argv),
            self._jobs(shell, glance, foreground),
            {each: self._known[each].details.tty for each in foreground},
        )

    def _jobs(
        self, shell: Details, glance: Glance, foreground: Collection[int]
    ) -> tuple[JobProcesses, ...]:
        """What start-up files leave behind has no group of its own, and is no job."""
        groups: dict[int, list[Details]] = {}
        group_of: dict[int, int] = {}
        for member in glance.family:
            known = self._known.get(member.pid)
            if not known or not known.details.argv or member.pid in foreground:
                continue
            each = known.details
            is_job = (
                each.parent == shell.pid and each.tty == shell.tty and each.group != shell.group
            )
            if group := each.group if is_job else group_of.get(each.parent):
                group_of[each.pid] = group
                groups.setdefault(group, []).append(each)
        return tuple(
            JobProcesses(tuple(Process(d.pid, d.parent, d.argv) for d in job), job[0].stopped)
            for job in groups.values()
        )
