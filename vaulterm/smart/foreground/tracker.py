"""What is in front in a pane, from processes, then the shell's reports, then titles."""

import math

from vaulterm.base.text import clean
from vaulterm.smart.attention.settling import SHELL_REPORT_MARGIN
from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.smart.foreground.commands import Command, Ended
from vaulterm.smart.foreground.phases import RELAYED, Cue, Phase, Step, transition
from vaulterm.smart.foreground.sighting import Sighting, sight
from vaulterm.smart.foreground.titles import Titles
from vaulterm.smart.programs.naming import Namer, Program
from vaulterm.smart.programs.rules import AgentRule
from vaulterm.smart.status import Source

PROMPT_HELPERS = 0.3  # seconds after a prompt in which a process may be part of that prompt
LOST_END = 2.0  # seconds that the shell may sit idle before its report of the end is given up on
LOST_SHELL = 0.5  # the same for another shell, which may be only a passing subshell
START_LAG = 2.5  # seconds between Enter and the first sighting of the command that it began


class Foreground:
    """Turns sightings and the shell's reports into cues, and takes the steps of `phases`."""

    def __init__(self, namer: Namer) -> None:
        self.phase = Phase.PROMPT
        self.command: Command | None = None
        self.inner: Command | None = None  # what a shell behind ssh is running
        self.exit_code: int | None = None
        self.titles = Titles(namer)
        self.latest: Sighting | None = None  # None while there is no probe
        self.problem: tuple[str, float] | None = None  # why not, and since when
        self.shell_spoke_at = -math.inf  # the shell's last report
        self._namer = namer
        self._sighting: Sighting | None = None  # the latest, unless the shell has spoken since
        self._phase_since = -math.inf
        self._named_shell: Program | None = None
        self._next_line: str | None = None
        self._raw_pid: int | None = None  # the last program seen editing a line

    @property
    def report(self) -> ProcessReport | None:
        return self._sighting.report if self._sighting else None

    @property
    def reporting(self) -> bool:
        return self.latest is not None

    @property
    def known(self) -> bool:
        """Some source can tell a prompt from a command."""
        return self.reporting or self.shell_spoke_at > -math.inf

    @property
    def at_prompt(self) -> bool:
        return self.known and self.phase is Phase.PROMPT

    @property
    def promised(self) -> bool:
        """The shell reported the command's start, so it should report its end."""
        return self.phase in (Phase.REPORTED, Phase.DOUBTED)

    @property
    def nested(self) -> bool:
        return self.phase in (Phase.INNER_PROMPT, Phase.INNER_COMMAND)

    @property
    def shell_busy(self) -> bool:
        return self._sighting is not None and self._sighting.shell_busy

    @property
    def process(self) -> Program | None:
        """What the probe finds in front. A builtin keeps the name that its shell reported."""
        seen = self._sighting
        named = self.promised and self.command and self.command.program
        return None if seen is None or (seen.at_shell and named) else seen.program

    @property
    def pid(self) -> int | None:
        """Of the process in front, even if a title gives it another name."""
        return self.process.pid if self.process else None

    @property
    def tmux_pane(self) -> TmuxPane | None:
        return self._sighting.tmux_pane if self._sighting else None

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
    def left_line_editor(self) -> bool:
        """The program had the terminal raw and now has not: it is running what was entered."""
        seen = self._sighting
        return bool(seen and seen.line_mode and self.pid and self.pid == self._raw_pid)

    @property
    def name(self) -> str:
        program = self.program()[0]
        return program.name if program else "A program"

    def program(self) -> tuple[Program | None, Source | None]:
        process, announced = self.process, self.titles.program
        if self.at_prompt:
            shell = process or (self.latest.shell if self.latest else None)
            if shell is None and self._named_shell:
                return self._named_shell, "shell"
            return shell, "process" if shell else None
        named = process or (self.command.program if self.command else None)
        if announced and (named is None or (not self.tmux_pane and _outranks(announced, named))):
            return announced, "title"
        if named:
            return named, "process" if process else "shell"
        return None, None

    def processes_seen(
        self, report: ProcessReport, entered_at: float, prompting: bool
    ) -> Ended | None:
        """`prompting`: the cursor rests behind what looks like a shell's prompt."""
        seen = self.latest = sight(self._namer, report, self.latest)
        self.problem, at = None, report.asked_at
        if at < self.shell_spoke_at + (0.0 if self.command or seen.at_shell else PROMPT_HELPERS):
            return None
        self._sighting = seen
        if seen.program and seen.line_mode is False:
            self._raw_pid = seen.program.pid
        cue = self._cue(seen, entered_at, prompting)
        nested, promised = self.nested, self.promised
        step = self._move(cue, at)
        if step is Step.BEGIN:
            recent = cue is Cue.PROGRAM_IN_FRONT and 0 <= at - entered_at < START_LAG
            self.command = Command(entered_at if recent else at, seen.program)
        if self.command and cue is Cue.PROGRAM_IN_FRONT:
            outer = self._namer.from_processes(report.foreground) if report.tmux else seen.program
            self.command.saw(outer, report.foreground)
        if self.phase is not Phase.PROMPT:
            return None
        if nested:
            return self._end(at, self.exit_code)
        if promised or self.shell_spoke_at < entered_at < at - SHELL_REPORT_MARGIN:
            self.exit_code = None  # a line was run whose code was never reported
        return self._end(at, None, report.background)

    def processes_unknown(self, reason: str, now: float) -> None:
        self.latest = self._sighting = None
        self.problem = clean(reason), now
        if self._move(Cue.PROBE_LOST, now) is Step.ABANDON:
            self.command = self.inner = None

    def line_echoed(self, row: str, entered_at: float) -> None:
        if self.command and self.command.started_at == entered_at:
            self.command.echo = row

    def title_seen(self, title: str, agent: AgentRule | None, now: float) -> None:
        self.titles.seen(title, agent, self._relays, now)

    def shell_named(self, name: str) -> None:
        if not self.nested:
            shell = self._namer.from_command_line(name)
            self._named_shell = shell if shell and shell.kind == "shell" else None

    def command_line(self, text: str) -> None:
        if self.promised and self.command and self.command.program is None:
            self.command.line, self.command.program = text, self._namer.from_command_line(text)
        else:
            self._next_line = text

    def command_started(self, text: str | None, now: float) -> bool:
        """False if the report only repeats one."""
        line, self._next_line = text or self._next_line, None
        shell = self.latest.shell if self.latest else None
        command = Command(now, self._namer.from_command_line(line or ""), line, shell)
        step = self._shell_said(Cue.START, now)
        if step is Step.BEGIN:
            self.command, self.inner, self._sighting = command, None, None
            self.titles.forget(now)
        elif step is Step.BEGIN_INNER:
            self.inner = command
        return step is not Step.NONE

    def command_ended(self, exit_code: int | None, now: float) -> Ended | None:
        if exit_code is not None or self.command:
            self.exit_code = exit_code
        return self._back_at_prompt(Cue.END, exit_code, now)

    def prompt_shown(self, now: float) -> Ended | None:
        if self.command and not (self._sighting and self._relays):
            self.exit_code = None
        return self._back_at_prompt(Cue.PROMPT, None, now)

    @property
    def _relays(self) -> bool:
        return bool(self.command and self.command.program and self.command.program.hosts_shell)

    def _cue(self, seen: Sighting, entered_at: float, prompting: bool) -> Cue:
        if not seen.at_shell:
            return Cue.PROGRAM_IN_FRONT
        if not (self.promised and self.command):
            entered = seen.shell_busy and self.left_line_editor and entered_at > self.shell_spoke_at
            return Cue.SHELL_AT_WORK if entered else Cue.SHELL_IDLE
        # After `exec zsh`, in a nested shell, or once the hooks are gone, no end is reported.
        same_shell = seen.program == seen.shell and self.command.shell in (None, seen.program)
        reading = prompting if seen.line_mode is None else not seen.line_mode
        if seen.shell_busy or (same_shell and not reading):
            return Cue.SHELL_AT_WORK
        patience = LOST_END if same_shell else LOST_SHELL
        long = self.phase is Phase.DOUBTED and seen.report.asked_at >= self._phase_since + patience
        return Cue.SHELL_LONG_IDLE if long else Cue.SHELL_IDLE

    def _move(self, cue: Cue, at: float) -> Step:
        phase, step = transition(self.phase, cue)
        if phase is not self.phase:
            self.phase, self._phase_since = phase, at
        return step

    def _shell_said(self, cue: Cue, now: float) -> Step:
        self.shell_spoke_at = now
        return self._move(RELAYED[cue] if self._sighting and self._relays else cue, now)

    def _back_at_prompt(self, cue: Cue, exit_code: int | None, now: float) -> Ended | None:
        self._shell_said(cue, now)
        if not self.nested:
            self._sighting = None
            return self._end(now, exit_code)
        inner, self.inner = self.inner, None
        self.titles.forget_agent()
        return inner.ended(now, exit_code) if inner else None

    def _end(
        self, at: float, exit_code: int | None, background: tuple[int, ...] = ()
    ) -> Ended | None:
        command, self.command, self.inner = self.command, None, None
        self.titles.forget(at)
        return command.ended(at, exit_code, background) if command else None


def _outranks(announced: Program, named: Program) -> bool:
    opaque = not named.agent and (named.hosts_shell or not named.listed)  # a script may be anything
    elsewhere = announced.kind == "remote" and named.kind != "remote"
    return opaque and (elsewhere or announced.agent is not None)
