"""A pane's foreground program and command: from processes, else shell reports, else titles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.attention.activity import SHELL_REPORT_MARGIN
from vaulterm.smart.events import LineEchoed, ProcessReport, TmuxPane
from vaulterm.smart.foreground import phases
from vaulterm.smart.foreground.commands import EndedCommand, ShellCommand
from vaulterm.smart.foreground.phases import CommandAction, ProbeEvent, ReportEvent, ShellEvent
from vaulterm.smart.foreground.prompt_return import PromptReturnDetector
from vaulterm.smart.foreground.titles import TitleTracker
from vaulterm.smart.programs.naming import UNNAMED_PROGRAM, Program, ProgramNamer
from vaulterm.smart.status import Evidence, ProgramSource, ShellJob

PROMPT_HELPER_SECONDS = 0.3  # a process seen this soon after a prompt may be drawing that prompt
LOST_END_SECONDS = 2.0  # a shell that is idle this long will not report its command's end
LOST_SHELL_SECONDS = 0.5  # the same for another shell, which may be only a passing subshell
START_LAG_SECONDS = 2.5  # a command first seen this soon after Enter began at that Enter


class ForegroundSnapshot(NamedTuple):
    """A process report, with its programs named."""

    report: ProcessReport
    shell: Program | None  # the session's first process, if that is a shell
    program: Program | None  # in tmux, the active pane's
    jobs: tuple[ShellJob, ...]
    tmux_pane: TmuxPane | None  # the active pane
    at_shell: bool
    line_mode: bool | None  # no line editor has the terminal: those turn off lines and echo

    @property
    def terminal(self) -> TmuxPane | ProcessReport:
        return self.tmux_pane or self.report

    @property
    def shell_busy(self) -> bool:
        """A shell is in the foreground, but not in its line editor."""
        return bool(self.at_shell and self.program and self.program.line_editor and self.line_mode)


def take_snapshot(
    namer: ProgramNamer, report: ProcessReport, last: ForegroundSnapshot | None
) -> ForegroundSnapshot:
    if last and report.repeats(last.report):
        return last._replace(report=report)
    first = namer.from_processes([report.shell])
    shell = first if first and first.kind == "shell" else None
    active = next((pane for pane in report.tmux if pane.active), None)
    processes = active.foreground if active and active.foreground else report.foreground
    if not processes or not (shell or active):
        processes = (report.shell, *processes)
    program = namer.from_processes(processes)
    if program and report.listeners:
        program = namer.listening(program)
    # A subshell with nothing under it is a prompt's helper, unless the user suspended it.
    named = ((namer.from_processes(job.processes), job.stopped) for job in report.jobs)
    jobs = [
        ShellJob(job.name, stopped)
        for job, stopped in named
        if job and (stopped or job.kind != "shell")
    ]
    at_shell = program is None or (program.kind == "shell" and not report.tmux)
    line_mode = report.tty_mode.canonical or report.tty_mode.echo if report.tty_mode else None
    return ForegroundSnapshot(report, shell, program, tuple(jobs), active, at_shell, line_mode)


class ForegroundTracker:
    """Follows the foreground command, by moving through `phases` on process and shell reports."""

    def __init__(self, namer: ProgramNamer) -> None:
        self.phase: phases.ShellPhase = "prompt"
        self.command: ShellCommand | None = None
        self.inner: ShellCommand | None = None  # what a shell behind ssh is running
        self.exit_code: int | None = None
        self.titles = TitleTracker(namer)
        self.prompt = PromptReturnDetector()
        self.latest: ForegroundSnapshot | None = None  # None while there is no probe
        self.problem: tuple[str, float] | None = None  # why there is no probe, and since when
        self.shell_reported_at = -math.inf
        self._namer = namer
        self._current: ForegroundSnapshot | None = None  # `latest`, until the shell reports
        self._phase_since = -math.inf
        self._named_shell: Program | None = None
        self._next_line: str | None = None
        self._echo = LineEchoed(""), -math.inf  # the last row that was entered, and when
        self._raw_pid: int | None = None  # the last program seen editing a line
        self._editing_shell: Program | None = None  # the last shell seen with bracketed paste on

    @property
    def report(self) -> ProcessReport | None:
        return self._current.report if self._current else None

    @property
    def known(self) -> bool:
        """Some source can tell a prompt from a command."""
        return self.latest is not None or self.shell_reported_at > -math.inf

    @property
    def at_prompt(self) -> bool:
        return self.phase == "prompt" and self.known

    @property
    def start_reported(self) -> bool:
        """The shell reported the command's start, so it should report its end."""
        return self.phase in ("reported", "end_overdue")

    @property
    def nested(self) -> bool:
        return self.phase in ("inner_prompt", "inner_command")

    @property
    def shell_busy(self) -> bool:
        return self._current is not None and self._current.shell_busy

    @property
    def process(self) -> Program | None:
        """What the probe finds in front. A builtin keeps the name that its shell reported."""
        snapshot = self._current
        named = self.command and self.command.program
        if snapshot is None or (snapshot.at_shell and named and self.start_reported):
            return None
        return snapshot.program

    @property
    def pid(self) -> int | None:
        """The id of the foreground process, even if a title gives it another name."""
        return self.process.pid if self.process else None

    @property
    def tmux_pane(self) -> TmuxPane | None:
        return self._current.tmux_pane if self._current else None

    @property
    def tmux_at_prompt(self) -> bool:
        """The user's tmux is in the foreground, with only a shell in its active pane."""
        if not (pane := self.tmux_pane):
            return False
        if pane.foreground:
            return self.process is not None and self.process.kind == "shell"
        return not (pane.reading and pane.reading.rules_out_prompt)

    @property
    def program(self) -> Program | None:
        process = self.process
        if self.at_prompt:
            return process or (self.latest.shell if self.latest else None) or self._named_shell
        named = process or (self.command.program if self.command else None)
        titled = self.titles.program
        if titled and (named is None or (not self.tmux_pane and _title_says_more(titled, named))):
            return titled
        return named

    @property
    def source(self) -> ProgramSource | None:
        """Where `program` comes from."""
        if (program := self.program) is None:
            return None
        if program is self.process or (self.latest and program is self.latest.shell):
            return "process"
        return "title" if program is self.titles.program else "shell"

    @property
    def name(self) -> str:
        return program.name if (program := self.program) else UNNAMED_PROGRAM

    @property
    def interactive(self) -> bool:
        return (program := self.program) is not None and program.interactive

    @property
    def remote(self) -> bool:
        """The folders and addresses that are printed now are another machine's."""
        program = self.program
        return program is not None and program.kind == "remote"

    def is_running(self, busy: bool) -> bool:
        """Whether a command is at work. `busy` is what the output suggests."""
        program, pane = self.program, self.tmux_pane
        if self.at_prompt:  # without shell reports, the output shows first that a line was taken
            since, unreported = self.prompt.awaited_since, self.shell_reported_at == -math.inf
            unseen = self.latest is not None and self.latest.report.asked_at <= since < math.inf
            return unreported and unseen
        if self.tmux_at_prompt:
            return False
        if pane and not pane.foreground:  # the tmux pane's shell runs a builtin
            return True
        if self.nested:
            return self.inner is not None
        if program is None:
            return self.command is not None or busy
        if program.interactive:
            return busy or self._left_line_editor
        return self.command is not None or program.kind != "shell"

    def explain(self, now: float) -> Iterator[Evidence]:
        if self.problem:
            yield Evidence("process", self.problem[0], now - self.problem[1], False)
        if self.report and self.process:
            detail = f"{self.process.name} (pid {self.process.pid}) is in front"
            yield Evidence("process", detail, now - self.report.asked_at, self.source == "process")
        if self.shell_reported_at > -math.inf:
            running = self.inner or self.start_reported
            detail = "a command began" if running else "the shell showed its prompt"
            outweighed = self.report or (self.program and self.command)
            decisive = self.source == "shell" or not outweighed
            yield Evidence("shell report", detail, now - self.shell_reported_at, decisive)

    def on_processes(
        self, report: ProcessReport, entered_at: float, prompting: bool
    ) -> EndedCommand | None:
        """Take a report, and return any command that ended. `prompting`: a prompt is shown."""
        previous_at = self.latest.report.asked_at if self.latest else -math.inf
        snapshot = self.latest = take_snapshot(self._namer, report, self.latest)
        self.problem = None
        at = report.asked_at
        margin = 0.0 if self.command or snapshot.at_shell else PROMPT_HELPER_SECONDS
        if at < self.shell_reported_at + margin:
            return None
        self._current = snapshot
        if snapshot.program and snapshot.line_mode is False:
            self._raw_pid = snapshot.program.pid
        if snapshot.at_shell and self.prompt.editing:
            self._editing_shell = snapshot.program
        event = self._next_event(snapshot, entered_at, prompting)
        nested, start_reported = self.nested, self.start_reported
        if self._move(event, at) == "begin":
            recent = 0 <= at - entered_at < START_LAG_SECONDS
            program = snapshot.program if event == "program_in_front" else None
            self.command = ShellCommand(entered_at if recent else at, program)
            # On a busy machine, the report may have been asked for before Enter, or long after.
            if previous_at < entered_at + START_LAG_SECONDS:
                self.command.entered_at = entered_at
                self.on_line_echoed(*self._echo)
        if self.command and event == "program_in_front":
            echo, echo_at = self._echo
            typed_since = echo.typed and echo_at > self.command.started_at and not start_reported
            if typed_since and self.command.is_new_job(report.foreground):
                # No report saw the prompt between two lines.
                self.command.echo, self.command.entered_at = echo, echo_at
            program = snapshot.program
            outer = self._namer.from_processes(report.foreground) if report.tmux else program
            self.command.on_program(outer, report.foreground)
        if self.phase != "prompt":
            return None
        if nested:
            return self._end(at, self.exit_code)
        if start_reported or self.shell_reported_at < entered_at < at - SHELL_REPORT_MARGIN:
            self.exit_code = None  # a line was run whose code was never reported
        return self._end(at, None, report.background)

    def on_processes_unknown(self, reason: str, now: float) -> None:
        self.latest = self._current = None
        self.problem = clean(reason), now
        if self._move("probe_lost", now) == "abandon":
            self.command = self.inner = None

    def on_line_echoed(self, echo: LineEchoed, entered_at: float) -> None:
        if self.command and self.command.entered_at == entered_at:
            self.command.echo = echo
        self._echo = echo, entered_at  # the probe may not have seen the command yet

    def on_shell_named(self, name: str) -> None:
        if not self.nested:
            shell = self._namer.from_command_line(name)
            self._named_shell = shell if shell and shell.kind == "shell" else None

    def on_command_line_reported(self, text: str) -> None:
        if self.start_reported and self.command and self.command.program is None:
            self.command.line = text
            self.command.program = self._namer.from_command_line(text)
        else:
            self._next_line = text

    def on_command_started(self, text: str | None, entered_at: float, now: float) -> bool:
        """Return False for a repeated report, as when two integrations are loaded."""
        line, self._next_line = text or self._next_line, None
        shell = self.latest.shell if self.latest else None
        command = ShellCommand(now, self._namer.from_command_line(line or ""), line, shell)
        command.typed = line if -math.inf < self.shell_reported_at <= entered_at else None
        action = self._on_shell_report("start", now)
        if action == "begin":
            self.command = command
            self.inner = self._current = None
            self.titles.forget(now)
        elif action == "begin_inner":
            self.inner = command
        return action != "none"

    def on_command_ended(self, exit_code: int | None, now: float) -> EndedCommand | None:
        if exit_code is not None or self.command:
            self.exit_code = exit_code
        return self._return_to_prompt("end", exit_code, now)

    def on_prompt_shown(self, now: float) -> EndedCommand | None:
        if self.command and not (self._current and self.is_relay):
            self.exit_code = None
        return self._return_to_prompt("prompt", None, now)

    @property
    def _left_line_editor(self) -> bool:
        """The program had the terminal raw and now has not: it is running what was entered."""
        snapshot = self._current
        return bool(snapshot and snapshot.line_mode and self.pid and self.pid == self._raw_pid)

    @property
    def is_relay(self) -> bool:
        """The command is ssh or the like, so shell reports may come from a shell behind it."""
        return bool(self.command and self.command.program and self.command.program.hosts_shell)

    def _next_event(
        self, snapshot: ForegroundSnapshot, entered_at: float, prompting: bool
    ) -> ProbeEvent:
        if not snapshot.at_shell:
            return "program_in_front"
        if not (self.start_reported and self.command):
            return "shell_at_work" if self._runs_line(snapshot, entered_at) else "shell_idle"
        # After `exec zsh`, in a nested shell, or once the hooks are gone, no end is reported.
        shell = snapshot.program
        same_shell = shell == snapshot.shell and self.command.shell in (None, shell)
        reads_input = snapshot.line_mode is False or prompting  # dash prompts in line mode
        if snapshot.shell_busy or (same_shell and not reads_input):
            return "shell_at_work"
        timeout = LOST_END_SECONDS if same_shell else LOST_SHELL_SECONDS
        idle_long = snapshot.report.asked_at >= self._phase_since + timeout
        return "shell_long_idle" if self.phase == "end_overdue" and idle_long else "shell_idle"

    def _runs_line(self, snapshot: ForegroundSnapshot, entered_at: float) -> bool:
        """Whether a shell that reported no command runs a builtin, or is between two programs."""
        prompt, reading = self.prompt, snapshot.report.reading
        if not (self.command or entered_at > self.shell_reported_at):
            return False
        if snapshot.shell_busy and self._left_line_editor and not prompt.editing:
            return True
        if reading and reading.rules_out_prompt and reading.at >= snapshot.report.asked_at:
            return bool(self.command or not prompt.editing)
        if prompt.awaited_since == math.inf:
            return False
        if prompt.editing is False and snapshot.program == self._editing_shell:
            return True
        if reading and reading.at > prompt.awaited_since and reading.reader != "unknown":
            return reading.rules_out_prompt
        return snapshot.line_mode is not False or reading is not None

    def _move(self, event: ShellEvent, at: float) -> CommandAction:
        phase, action = phases.transition(self.phase, event)
        if phase != self.phase:
            self.phase, self._phase_since = phase, at
        return action

    def _on_shell_report(self, event: ReportEvent, now: float) -> CommandAction:
        self.shell_reported_at = now
        return self._move(phases.RELAYED[event] if self._current and self.is_relay else event, now)

    def _return_to_prompt(
        self, event: ReportEvent, exit_code: int | None, now: float
    ) -> EndedCommand | None:
        self._on_shell_report(event, now)
        if not self.nested:
            self._current = None
            return self._end(now, exit_code)
        inner, self.inner = self.inner, None
        self.titles.forget_agent()
        return inner.ended(now, exit_code) if inner else None

    def _end(
        self, at: float, exit_code: int | None, background: tuple[int, ...] = ()
    ) -> EndedCommand | None:
        command = self.command
        self.command = self.inner = None
        self.titles.forget(at)
        return command.ended(at, exit_code, background) if command else None


def _title_says_more(titled: Program, named: Program) -> bool:
    """Whether a title says more than the program's name, as for ssh or an unknown script."""
    opaque = not named.agent and (named.hosts_shell or not named.listed)
    elsewhere = titled.kind == "remote" and named.kind != "remote"
    return opaque and (elsewhere or titled.agent is not None)
