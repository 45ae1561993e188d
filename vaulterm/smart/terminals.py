"""Watching the terminals of a pane: its own, and each pane of the user's tmux."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from vaulterm.base.text import clean
from vaulterm.base.width import text_width
from vaulterm.smart.agents.phases import TurnPhase
from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.attention.activity import PaneActivity
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.events import Process, ProcessReport, ScreenSeen, TmuxPane, TtyReading
from vaulterm.smart.foreground.commands import EndedCommand, ShellCommand
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence, Question, TurnStatus
from vaulterm.smart.waiting.detector import EditorDetector, PromptDetector
from vaulterm.smart.waiting.input_state import InputState, TerminalFacts, input_state_of

MAX_BLANK_ROWS = 500  # added under a captured screen, down to its cursor
MAX_TMUX_PANES = 128

_OUTER = ""  # the place of the pane's own terminal; other places are the ids of tmux panes
_Placed = TypeVar("_Placed", Question, TurnStatus)


class TerminalWatcher:
    """Follows what runs in one terminal: an agent's turn, or the prompt of any other program."""

    def __init__(self, catalog: Catalog) -> None:
        self.tmux_pane: TmuxPane | None = None  # None for the pane's own terminal
        self.program: Program | None = None
        self.leaf: Program | None = None  # the deepest process in front
        self.turn: Turn | None = None
        self.prompts = PromptDetector(catalog.prompts)
        self.editor = EditorDetector(catalog.namer)
        self._catalog = catalog
        self._processes: Sequence[Process] = ()
        self._command: ShellCommand | None = None  # only in tmux, which passes on no shell report

    @property
    def captured(self) -> bool:
        """Whether the probe captures this terminal's screen, which the pane may not show."""
        return self.tmux_pane is not None and self.tmux_pane.screen is not None

    @property
    def prompt_question(self) -> Question | None:
        question = self.prompts.question or self.editor.question
        return self.with_tmux_pane(question) if question else None

    @property
    def has_unnamed_agent(self) -> bool:
        """Whether a hook or status report from a program that is no known agent began the turn."""
        return self.turn is not None and self.turn.rule.key == "default"

    def on_processes(
        self, processes: Sequence[Process], looking: bool, entered_at: float, now: float
    ) -> None:
        if processes != self._processes:
            if processes[:1] != self._processes[:1]:
                self.prompts.on_program_left()
            self._processes = processes
            self.program = self._catalog.namer.from_processes(processes)
            self.leaf = self._catalog.namer.from_processes(processes[-1:])
        editor = self.leaf if self.leaf and self.leaf.kind == "editor" else None
        self.editor.on_program(editor or self.program, processes, looking, entered_at, now)

    def on_tmux_pane(
        self, pane: TmuxPane, former_phase: TurnPhase | None, asked_at: float, now: float
    ) -> EndedCommand | None:
        """Read the title and screen, after `on_processes`. Return a command that has ended."""
        self.tmux_pane = pane
        if self.program and self.program.agent:
            self.on_agent(self.program, former_phase, now)
        else:
            self.turn = None
        if self.turn:
            self.turn.on_title(clean(pane.title), now)
        if pane.screen is not None:
            self.prompts.on_screen(_captured_screen(pane, pane.screen), asked_at)
            if self.turn:
                self.turn.on_screen(pane.screen, now)
        elif not pane.active:
            self.prompts.forget()
        return self._time_command(pane, asked_at)

    def on_agent(self, agent: Program, former_phase: TurnPhase | None, now: float) -> bool:
        """Keep a turn for the agent, and return whether it is newly named.

        `former_phase` is where its turn was before a kept session was joined again.
        """
        rule = self._catalog.agent_rule(agent.agent)
        if self.turn and self.has_unnamed_agent:
            self.turn.rule, self.turn.program = rule, agent.name
        elif self.turn and self.turn.rule is rule:
            return False
        else:
            self.turn = Turn(rule, agent.name, now, former_phase or "starting")
        return True

    def forget_program(self) -> None:
        self.editor = EditorDetector(self._catalog.namer)
        self.prompts.on_program_left()

    def read_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` with fresh choices, if `lines` still ask it and nothing has been typed."""
        if self.turn and self.turn.question:
            return self.turn.reread_question(question, lines)
        current = self.prompt_question
        if not (current and current.since == question.since):
            return None
        # In GNU screen's window on view, the pane's own screen was read, which `lines` are not.
        comparable = self.prompts.question and (self.captured or not self.tmux_pane)
        return None if comparable and not self.prompts.still_shown(lines) else current

    def prompt_evidence(self, screen_is_read: bool, now: float) -> Iterator[Evidence]:
        state, examined_at = self.prompts.input_state, self.prompts.examined_at
        watched = screen_is_read and state is not InputState.AT_PROMPT
        if state and (watched or self.prompts.question):
            age = max(0.0, now - examined_at) if examined_at > -math.inf else 0.0
            yield Evidence(self._label_for("terminal"), state.value, age, state is InputState.READS)
        if question := self.prompt_question:
            source = "screen" if self.prompts.question else "process"
            yield Evidence(self._label_for(source), question.text, now - question.since, True)

    def agent_evidence(self, now: float) -> list[Evidence]:
        evidence = self.turn.explain(now) if self.turn else []
        return [item._replace(source=self._label_for(item.source)) for item in evidence]

    def _label_for(self, source: str) -> str:
        return f"{source} (tmux {clean(self.tmux_pane.window)})" if self.tmux_pane else source

    def with_tmux_pane(self, item: _Placed) -> _Placed:
        pane = self.tmux_pane
        return replace(item, tmux_pane=pane.id, tmux_window=clean(pane.window)) if pane else item

    def _time_command(self, pane: TmuxPane, asked_at: float) -> EndedCommand | None:
        program = self.program if self.program and self.program.kind != "shell" else None
        # Without a program, the shell may be in a builtin or between two commands.
        if program or (pane.reading and pane.reading.rules_out_prompt):
            self._command = self._command or ShellCommand(asked_at)
            if program:
                self._command.on_program(program, pane.foreground)
            return None
        command, self._command = self._command, None
        return command.ended(asked_at, None, pane.background) if command else None


def _captured_screen(pane: TmuxPane, lines: tuple[str, ...]) -> ScreenSeen:
    """The screen of a multiplexer's pane, from its captured lines.

    GNU screen does not tell where the cursor is; a prompt would have it at the very end.
    """
    row, column = pane.cursor or (len(lines) - 1, text_width("".join(lines[-1:])) + 1)
    blanks = [""] * min(row + 1 - len(lines), MAX_BLANK_ROWS)
    return ScreenSeen((*lines, *blanks), row, column, pane.alternate)


class PaneTerminals:
    """Keeps a watcher for each terminal, and routes the pane's screen and signals among them."""

    def __init__(
        self,
        catalog: Catalog,
        tracker: ForegroundTracker,
        activity: PaneActivity,
        alerts: Alerts,
        phases: Mapping[str, TurnPhase],
        now: float,
    ) -> None:
        self.outer = self.visible = TerminalWatcher(catalog)
        self.former_phases = dict(phases)  # by place, before a kept session was rejoined
        self._catalog = catalog
        self._tracker = tracker
        self._activity = activity
        self._alerts = alerts
        self._program_left_at = now
        self._agent_is_command = False  # the agent is the shell's command, not behind ssh
        self._terminals = {_OUTER: self.outer}
        self._reported_at = -math.inf
        self._may_prompt = False  # a program other than an agent may ask on the pane's screen
        self._screen: ScreenSeen | None = None  # the pane's screen, while `wants_screen` holds

    def __iter__(self) -> Iterator[TerminalWatcher]:
        return iter(self._terminals.values())

    @property
    def wants_screen(self) -> bool:
        return self._may_prompt or self.visible.turn is not None

    @property
    def agent_imitates_shell(self) -> bool:
        """Shell reports now come from the agent: some wrap each of their messages in them."""
        return self._agent_is_command and self.outer.turn is not None

    def at(self, tmux_pane: str | None) -> TerminalWatcher | None:
        return self._terminals.get(tmux_pane or _OUTER)

    def turns(self) -> dict[str, Turn]:
        return {place: each.turn for place, each in self._terminals.items() if each.turn}

    def prompt_questions(self) -> list[Question]:
        return [question for each in self if (question := each.prompt_question)]

    def turn_statuses(self) -> tuple[TurnStatus, ...]:
        return tuple(each.with_tmux_pane(each.turn.status()) for each in self if each.turn)

    def questions(self) -> tuple[Question, ...]:
        """The open questions of agents and of other programs, oldest first."""
        asking = ((each, each.turn.question) for each in self if each.turn and each.turn.question)
        questions = [each.with_tmux_pane(asked) for each, asked in asking] + self.prompt_questions()
        return tuple(sorted(questions, key=lambda each: each.since))

    def on_report(self, report: ProcessReport, now: float) -> None:
        """An unlisted tmux pane may only be in another session, so its command has not ended."""
        before = self._terminals
        entered_at, looking = self._activity.entered_at, self._alerts.looking
        if report.tmux:  # whatever ran in the pane itself has given way to tmux
            self.outer = TerminalWatcher(self._catalog)
        else:
            self.outer.on_processes(report.foreground, looking, entered_at, now)
        self._terminals, self.visible = {_OUTER: self.outer}, self.outer
        self._reported_at = report.asked_at
        for pane in report.tmux[:MAX_TMUX_PANES]:
            terminal = before.get(pane.id) or TerminalWatcher(self._catalog)
            self._terminals[pane.id] = terminal
            if pane.active:
                self.visible = terminal
            terminal.on_processes(pane.foreground, looking and pane.active, entered_at, now)
            former_phase = self.former_phases.get(pane.id)
            if command := terminal.on_tmux_pane(pane, former_phase, report.asked_at, now):
                self._alerts.on_command_ended(command, now, in_tmux=True)
        if self._screen:  # another window may have come into view since it was read
            self._look_for_prompt(self._screen, now)

    def update_own_agent(self, now: float) -> None:
        """Keep a turn for an agent in the pane's own terminal."""
        if self._tracker.tmux_pane:
            return
        outer, program = self.outer, self._tracker.program
        self._agent_is_command = bool(program and program.agent) and self._tracker.source != "title"
        if program and program.agent:
            if outer.on_agent(program, self.former_phases.get(_OUTER), now) and outer.turn:
                self._replay_signals(outer.turn, now)
        elif outer.turn and not outer.has_unnamed_agent:
            outer.turn = None
        elif outer.turn and program:
            outer.turn.program = program.name

    def reporting_turn(self, now: float) -> Turn:
        """The turn that a hook or a status report is about: the only one, or the one on view."""
        self.update_own_agent(now)
        turns = list(self.turns().values())
        if len(turns) == 1:
            return turns[0]
        if self.visible.turn is None:  # any program may report, and so become an agent
            self.visible.turn = Turn(self._catalog.agent_rule(None), self._tracker.name, now)
        return self.visible.turn

    def on_status_reported(self, report: StatusReport, now: float) -> None:
        withdrawn = report.state == "clear" and not report.id
        if withdrawn or report.app:
            self._tracker.titles.on_app(None if withdrawn else report.app)
        turn = self.reporting_turn(now)
        if withdrawn:
            self._report_failed_task(turn, now)
        turn.on_report(report, now)
        self.advance_turns(now)  # the next report may be in the same read
        if withdrawn and self.outer.has_unnamed_agent:
            self.outer.turn = None

    def on_ring(self, note: str | None, now: float) -> None:
        """Route a notification, or with no `note` a bell."""
        if turn := self.visible.turn:
            turn.on_notification(note, now)
        elif not any(each.turn for each in self if each.tmux_pane):
            # With an agent in tmux, the bell is most likely its own, and its turn raises news.
            self._alerts.on_ring(self._tracker.name, note, now)

    def advance_turns(self, now: float) -> None:
        """Advance every turn, and raise the marks that follow."""
        all_news = [turn.advance(now) for turn in self.turns().values()]
        self._alerts.set_has_questions(bool(self.questions()))
        for news in filter(None, all_news):
            self._alerts.on_turn_changed(news, now)

    def on_idle_shell(self, asked_at: float) -> None:
        """End the turn that a command too short to be seen began with a status report."""
        if self.outer.turn and self.outer.turn.reported_at < asked_at:
            self.outer.turn = None

    def end_own_turn(self, now: float) -> None:
        self._program_left_at = now
        self._report_failed_task(self.outer.turn, now)
        self.outer.turn = None

    def forget_program(self) -> None:
        """Forget what ran in the pane itself, which has ended or can no longer be seen."""
        if not self._tracker.tmux_pane:
            self._terminals, self.visible = {_OUTER: self.outer}, self.outer
            self.outer.forget_program()

    def on_screen(self, screen: ScreenSeen, now: float) -> None:
        if self.visible.turn and not self.visible.captured:
            self.visible.turn.on_screen(screen.lines, now)
        self._screen = screen
        self._look_for_prompt(screen, now)

    def detect_prompts(self, now: float) -> None:
        """Compare each terminal's screen with what reads it. Agents have rules of their own."""
        for terminal in self:
            is_visible, facts = terminal is self.visible, self._terminal_facts(terminal, now)
            agent = terminal.turn if is_visible else facts.program and facts.program.agent
            if is_visible:
                self._may_prompt = not (agent or terminal.captured) and self._may_ask(facts)
                self._screen = self._screen if self._may_prompt else None
            if agent or (is_visible and not (self._may_prompt or terminal.captured)):
                terminal.prompts.forget()
            unchanged_until = self._reported_at if terminal.captured else now
            terminal.prompts.update(facts, self._alerts.looking and is_visible, unchanged_until)
        self._alerts.alert_on_new_prompts(self.prompt_questions(), now)

    def timers(self) -> list[float]:
        of_turns = [at for turn in self.turns().values() for at in turn.timers()]
        return self.visible.prompts.timers() + of_turns

    def prompt_evidence(self, now: float) -> Iterator[Evidence]:
        for terminal in self:
            yield from terminal.prompt_evidence(terminal is self.visible and self._may_prompt, now)

    def _replay_signals(self, turn: Turn, now: float) -> None:
        """Give a new turn the signals that its agent sent before a process report named it."""
        if self._tracker.titles.at >= self._program_left_at:
            turn.on_title(self._tracker.titles.text, now)
        if self._alerts.progress:
            turn.on_progress(True, now)
        if ring := self._alerts.withdraw_ring():
            turn.on_notification(ring.note, now)

    def _report_failed_task(self, turn: Turn | None, now: float) -> None:
        if turn and (news := turn.fail_if_task_failed(now)):
            self._alerts.on_turn_changed(news, now)

    def _look_for_prompt(self, screen: ScreenSeen, now: float) -> None:
        if self.visible.captured:
            return
        activity, program = self._activity, self._tracker.program
        has_prompt = program is None or program.has_prompt
        echo = has_prompt and activity.composing and activity.is_echo(activity.output_at)
        if pane := self.visible.tmux_pane:
            screen = replace(screen, alternate=pane.alternate)
        drawn_at = activity.output_at if activity.output_at > -math.inf else now
        self.visible.prompts.on_screen(screen, drawn_at, echo=echo)

    def _may_ask(self, facts: TerminalFacts) -> bool:
        state, reading = input_state_of(facts), facts.reading
        if state is InputState.AT_PROMPT:  # such a shell is examined only when it may be asking
            return reading.reader != "unknown" and reading.at >= self._activity.output_at
        return state is not InputState.RESTS

    def _terminal_facts(self, terminal: TerminalWatcher, now: float) -> TerminalFacts:
        tracker, pane, report = self._tracker, terminal.tmux_pane, self._tracker.report
        in_front = terminal is self.visible and (pane is None or pane.foreground)
        program = tracker.program if in_front else terminal.program
        at_prompt = tracker.at_prompt
        if pane:
            reading = pane.reading or TtyReading("unknown", None, self._reported_at)
            at_prompt = program is None or program.kind == "shell"
        elif report:
            reading = report.reading or TtyReading("unknown", report.tty_mode, report.asked_at)
        else:
            reading = TtyReading("unknown", None, -math.inf if tracker.latest else now)
        unexamined = not (report and (pane or report).reading)
        leaf = terminal.leaf if report else None
        composing, typed_at = self._activity.composing, self._activity.typed_at
        return TerminalFacts(program, reading, at_prompt, leaf, unexamined, composing, typed_at)
