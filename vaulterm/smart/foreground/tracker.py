"""What is in front in a pane, from processes, then shell marks, then titles."""

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.attention.settling import MARKED_MARGIN
from vaulterm.smart.events import JobProcesses, ProcessReport, TmuxPane
from vaulterm.smart.programs.naming import Namer, Program
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Job, Source

PROMPT_HELPERS = 0.3  # seconds after a prompt mark in which a process may be part of the prompt
LOST_MARK = 2.0  # seconds that the shell may sit idle before its end mark is given up on
LOST_SHELL = 0.5  # the same for another shell, which may be only a passing subshell
START_LAG = 2.5  # seconds between Enter and the first report of the command that it began

_LINE_EDITING_SHELLS = frozenset({"bash", "zsh", "fish", "tcsh"})
_USER_AT_HOST = re.compile(r"([\w.-]+@([\w-]+)[\w.-]*)(?::|\s|$)")


@dataclass(slots=True)
class Command:
    started_at: float
    marked: bool  # a shell mark began it, so one should end it
    program: Program | None = None
    shell: Program | None = None  # the one that sent the mark
    nested: bool = False  # marks now come from a shell inside it


class Ended(NamedTuple):
    program: Program | None
    duration: float
    exit_code: int | None
    suspended: bool = False


class Foreground:
    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self.command: Command | None = None
        self.report: ProcessReport | None = None  # the last one that no mark had outdated
        self.reporting = False
        self.problem: tuple[str, float] | None = None
        self.exit_code: int | None = None
        self.title = ""
        self.title_at = -math.inf
        self.marked_at = -math.inf
        self.shell_busy = False  # the shell is in front, but not reading a command
        self.inner: Command | None = None  # what a nested shell is running
        self.process: Program | None = None
        self.jobs: tuple[Job, ...] = ()
        self._job_processes: tuple[JobProcesses, ...] = ()
        self._shell: Program | None = None
        self._marked_shell: Program | None = None
        self._line: str | None = None
        self._announced: Program | None = None  # by a title
        self._app: Program | None = None  # by a status report
        self._own_host: str | None = None
        self._raw_pid: int | None = None  # the last program seen editing a line
        self._idle_since: float | None = None

    @property
    def known(self) -> bool:
        """Some source can tell a prompt from a command."""
        return self.reporting or self.marked_at > -math.inf

    @property
    def tmux_pane(self) -> TmuxPane | None:
        return next((p for p in self.report.tmux if p.active), None) if self.report else None

    @property
    def at_prompt(self) -> bool:
        return self.known and self.command is None

    @property
    def tmux_at_prompt(self) -> bool:
        """The user's tmux is in front, with only a shell in its active pane."""
        pane, program = self.tmux_pane, self.process
        return bool(pane and (not pane.foreground or (program and program.kind == "shell")))

    @property
    def remote(self) -> bool:
        """The folders and addresses that are printed now are another machine's."""
        program = self.program()[0]
        return program is not None and program.kind == "remote"

    @property
    def own_prompt_title(self) -> bool:
        return bool((login := _USER_AT_HOST.match(self.title)) and login[2] == self._own_host)

    @property
    def pid(self) -> int | None:
        """Of the process in front, even if a title gives it another name."""
        return self.process.pid if self.process else None

    @property
    def left_line_editor(self) -> bool:
        """The program had the terminal raw and now has not: it is running what was entered."""
        mode = self.report.tty_mode if self.report else None
        return bool(mode and mode.canonical and self.process and self.process.pid == self._raw_pid)

    def program(self) -> tuple[Program | None, Source | None]:
        process, announced = self.process if self.report else None, self._app or self._announced
        if self.command is None and self.known:
            shell = process or self._shell
            if shell is None and self._marked_shell:
                return self._marked_shell, "shell"
            return shell, "process" if shell else None
        named = process or (self.command.program if self.command else None)
        if announced and (named is None or self._outranks(announced, named)):
            return announced, "title"
        if named:
            return named, "process" if process else "shell"
        return None, None

    def _outranks(self, announced: Program, named: Program) -> bool:
        if self.tmux_pane or named.agent:
            return False
        opaque = named.hosts_shell or not named.listed  # an alias or a script may be anything
        if announced.agent:
            return opaque
        return opaque and announced.kind == "remote" and named.kind != "remote"

    def processes_seen(
        self, report: ProcessReport, entered_at: float, prompting: bool
    ) -> Ended | None:
        """`prompting`: the cursor rests behind what looks like a shell's prompt."""
        self._shell = self._namer.from_processes([report.shell])
        self.reporting, self.problem = True, None
        if self._shell and self._shell.kind != "shell":
            self._shell = None
        program = self._name(report)
        if report.jobs != self._job_processes:
            self._job_processes, self.jobs = report.jobs, _named_jobs(self._namer, report.jobs)
        at_shell = program is None or (program.kind == "shell" and not report.tmux)
        grace = 0.0 if self.command or at_shell else PROMPT_HELPERS
        if report.asked_at < self.marked_at + grace:
            return None
        self.report, self.process = report, program
        pane = self.tmux_pane
        mode = report.tty_mode
        if program and mode and not mode.canonical:
            self._raw_pid = program.pid
        editing = program is not None and program.name in _LINE_EDITING_SHELLS
        self.shell_busy = bool(at_shell and editing and mode and mode.canonical)
        if not at_shell:
            self._idle_since = None
            if self.command is None:
                recent = 0 <= report.asked_at - entered_at < START_LAG
                self.command = Command(entered_at if recent else report.asked_at, marked=False)
            self.command.program = (
                self._namer.from_processes(report.foreground) if pane else program
            )
            return None
        if self.command and self.command.marked and not self.command.nested:
            same_shell = program == self._shell and self.command.shell in (None, program)
            if not self._mark_is_lost(report, same_shell, prompting):
                self.process = None if self.command.program else program
                return None
        elif self.shell_busy and self.left_line_editor and entered_at > self.marked_at:
            self.command = self.command or Command(report.asked_at, False, program)
            return None
        if self.command and self.command.nested:
            return self._end(report.asked_at, self.exit_code)
        unmarked_line = self.marked_at < entered_at < report.asked_at - MARKED_MARGIN
        if unmarked_line or (self.command and self.command.marked):
            self.exit_code = None
        ended = self._end(report.asked_at, None)
        suspended = ended and ended.program and ended.program.pid in report.background
        return ended._replace(suspended=True) if ended and suspended else ended

    def _mark_is_lost(self, report: ProcessReport, same_shell: bool, prompting: bool) -> bool:
        """After `exec zsh`, in a nested shell, or once the hooks are gone, no end mark comes."""
        mode = report.tty_mode
        reading = not mode.canonical if mode else prompting
        if self.shell_busy or (same_shell and not reading):
            self._idle_since = None
            return False
        if self._idle_since is None:
            self._idle_since = report.asked_at
        return report.asked_at >= self._idle_since + (LOST_MARK if same_shell else LOST_SHELL)

    def _name(self, report: ProcessReport) -> Program | None:
        if (
            self.process
            and self.report
            and report == replace(self.report, asked_at=report.asked_at)
        ):
            return self.process
        active = next((pane for pane in report.tmux if pane.active), None)
        processes = active.foreground if active and active.foreground else report.foreground
        if not processes or not (self._shell or active):
            processes = (report.shell, *processes)
        program = self._namer.from_processes(processes)
        return self._namer.listening(program) if program and report.listeners else program

    def processes_unknown(self, reason: str, now: float) -> None:
        self.report, self.process, self.reporting, self.shell_busy = None, None, False, False
        self.problem = clean(reason), now
        if self.command and not self.command.marked:
            self.command = None

    def shell_named(self, name: str) -> None:
        if not (self.command and self.command.nested):
            shell = self._namer.from_command_line(name)
            self._marked_shell = shell if shell and shell.kind == "shell" else None

    def command_line(self, text: str) -> None:
        if self.command and self.command.marked and self.command.program is None:
            self.command.program = self._namer.from_command_line(text)
        else:
            self._line = text

    def command_started(self, text: str | None, now: float) -> bool:
        """False if the mark only repeats one, as when two integrations are loaded."""
        text, self._line = text or self._line, None
        command = Command(now, True, self._namer.from_command_line(text or ""), self._shell)
        self.marked_at = now
        if self._marks_are_nested():
            repeated, self.inner = self.inner is not None, self.inner or command
            return not repeated
        if self.command and self.command.marked:
            return False
        self.command, self._idle_since, self.shell_busy = command, None, False
        self.report = self.process = self._announced = self._app = None
        return True

    def command_ended(self, exit_code: int | None, now: float) -> Ended | None:
        if exit_code is not None or self.command:
            self.exit_code = exit_code
        return self._back_at_prompt(exit_code, now)

    def prompt_shown(self, now: float) -> Ended | None:
        command = self.command
        if command and self.report and command.program and command.program.hosts_shell:
            command.nested = True
        elif command:
            self.exit_code = None
        return self._back_at_prompt(None, now)

    def _marks_are_nested(self) -> bool:
        command = self.command
        if not (command and self.report and command.program and command.program.hosts_shell):
            return False
        command.nested |= not command.marked
        return command.nested

    def _back_at_prompt(self, exit_code: int | None, now: float) -> Ended | None:
        self.marked_at = now
        if self._marks_are_nested():
            inner, self.inner = self.inner, None
            if self._announced and self._announced.agent:
                self._announced = None
            self._app = None
            return Ended(inner.program, now - inner.started_at, exit_code) if inner else None
        self.report, self.process, self.shell_busy = None, None, False
        return self._end(now, exit_code)

    def _end(self, at: float, exit_code: int | None) -> Ended | None:
        command, self.command, self.inner = self.command, None, None
        if self.title_at <= at:
            self._announced = None
        self._app = None
        return Ended(command.program, at - command.started_at, exit_code) if command else None

    def title_seen(self, title: str, agent: AgentRule | None, now: float) -> None:
        """`agent` is the one in front, whose title may now name its task rather than itself."""
        self.title, self.title_at = title, now
        if agent and any(
            matches(pattern, title)
            for pattern in (agent.title_working, agent.title_asking, agent.title_resting)
        ):
            return
        if login := _USER_AT_HOST.match(title):
            self._app = None
            program = self.command.program if self.command else None
            if self._own_host is None and not (program and program.hosts_shell):
                self._own_host = login[2]
            self._announced = None if login[2] == self._own_host else self._namer.remote(login[1])
        else:
            self._announced = self._namer.from_title(title)

    def app_seen(self, app: str | None) -> None:
        """A status report named its sender, or with None withdrew."""
        self._app = self._namer.from_app(app) or self._app if app else None


def _named_jobs(namer: Namer, jobs: tuple[JobProcesses, ...]) -> tuple[Job, ...]:
    """A subshell with nothing under it is a prompt's helper, unless the user suspended it."""
    named = ((namer.from_processes(job.processes), job.stopped) for job in jobs)
    return tuple(
        Job(program.name, stopped)
        for program, stopped in named
        if program and (stopped or program.kind != "shell")
    )
