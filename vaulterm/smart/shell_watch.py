"""The life of one shell: each signal and event goes to the machine that it concerns."""

import math

from vaulterm.base.text import clean
from vaulterm.smart import events, wording
from vaulterm.smart.agents.pane_agents import PaneAgents
from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.attention.alerts import LONG_COMMAND, Alerts
from vaulterm.smart.attention.evidence import front_evidence, output_evidence, ring_evidence
from vaulterm.smart.attention.marks import Marks
from vaulterm.smart.attention.renaming import Renaming
from vaulterm.smart.attention.settling import Settling
from vaulterm.smart.attention.verdict import judge
from vaulterm.smart.foreground.announcements import Announcements
from vaulterm.smart.foreground.last_seen import LastSeen
from vaulterm.smart.foreground.prompt_guesser import PromptGuesser
from vaulterm.smart.foreground.tmux_commands import TmuxCommands
from vaulterm.smart.foreground.tracker import Ended, Foreground
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.status import Effect, Evidence, Question, Status, Suggest
from vaulterm.smart.waiting.terminals import WaitingTerminals

MAX_LISTENERS = 64
KEPT_EXIT_WAIT = 0.7  # seconds for a kept session to replay its last exit code


class ShellWatch:
    """Joins the machines of one shell, and reads its status from them."""

    def __init__(self, catalog: Catalog, marks: Marks, away: LastSeen | None, now: float) -> None:
        self.activity = Activity()
        self.turns = PaneAgents(catalog, away.working if away else ())
        self.wants_screen = False
        self._alerts = Alerts(marks)
        self._front = Foreground(catalog.namer)
        self._marks = marks
        self.waiting = WaitingTerminals(catalog.namer, self._front, self.activity)
        self._printed = Announcements(self._front, away.buttons if away else ())
        self.buttons = self._printed.buttons
        self._unaided = PromptGuesser()
        self._in_tmux = TmuxCommands(catalog.namer)
        self._renaming = Renaming(marks)
        self._settling = Settling(now)
        self._settles_at = math.inf
        self._away = away
        self._began_at = self._cleared_at = now

    def text(self, text: bytes, now: float) -> bool:
        """Take output that is not a signal, and say whether the status may have changed."""
        if self._front.known:
            return self.buttons.feed(text, now)
        was_running = self._unaided.running
        ended, prompt_at = self._unaided.feed(text, now)
        if ended:
            self.buttons.feed(text[:prompt_at], now)
            self._prompt_returned(ended, now)
        changed = self.buttons.feed(text[prompt_at:], now)
        return changed or bool(ended) or was_running != self._unaided.running

    def signal(self, signal: signals.Signal, now: float) -> None:
        front, turn = self._front, self.turns.front
        match signal:
            case signals.Title(text):
                front.title_seen(text, turn.rule if turn else None, now)
                if front.own_prompt_title and not front.known:
                    self._prompt_returned(self._unaided.prompt_announced(now), now)
                if turn and not front.tmux_pane:  # there, the probe reads each pane's own title
                    turn.title_seen(text, now)
            case signals.Bell():
                program = front.program()[0]
                on_key = self.activity.composing or (program and program.interactive)
                if not (on_key and self.activity.answers_key(now)):
                    self._rang(None, now)
            case signals.Notification(text):
                self._rang(text, now)
            case signals.ProgressSet(progress):
                self._alerts.progress_set(self._name(), progress, turn, now)
            case signals.StatusReport():
                self._status_reported(signal, now)
            case signals.Folder():
                self._printed.folder_marked(signal, self.activity.entered_at, now)
            case signals.LinkOpened(target):
                self.buttons.link_seen(target, now)
            case signals.ShellNamed(name):
                front.shell_named(name)
            case signals.CommandLine(text):
                front.command_line(text)
            case signals.CommandStarted(text):
                if front.command_started(text, now):
                    self._settling.command_started()
                    self.buttons.command_started()
                    self._forget_program(now)
            case signals.CommandEnded(exit_code):
                self._prompt_marked(front.command_ended(exit_code, now), now)
                self._report_return(exit_code, now)
            case signals.PromptShown():
                self._prompt_marked(front.prompt_shown(now), now)
        self._follow_agent(now)

    def handle(self, event: events.Event, now: float) -> None:
        match event:
            case events.ProcessReport():
                self._processes_seen(event, now)
            case events.ProcessesUnknown(reason):
                self._front.processes_unknown(reason, now)
                self.turns.tmux_seen((), now)
                self.waiting.program_left()
                self._in_tmux.panes_seen((), now)
            case events.ScreenSeen():
                self._screen_seen(event, now)
            case events.Typed(lines):
                self._typed(lines, now)
            case events.HookReported(state, message, kind):
                self._reporting_turn(now).hook_seen(state, clean(message or "") or None, kind, now)
            case events.AddressesDismissed():
                self.buttons.dismiss()
        self._follow_agent(now)

    def session_ended(self, exit_code: int | None, now: float) -> list[Effect]:
        self._alerts.program_left()
        command = self._front.command
        if command and exit_code is not None:
            self._ended(Ended(command.program, now - command.started_at, exit_code), now)
        return self._renaming.release(self._name()) + self._alerts.take_effects()

    def link_lost(self, now: float) -> list[Effect]:
        """The shell is gone, and with it whatever ran there. The user's own tmux lives on."""
        front = self._front
        program = front.command.program if front.command else front.program()[0]
        if self._away and (self._away.command or self._away.working):
            self._alerts.cut_off(clean(self._away.command or "The agent"), now)
        elif front.command or (self._unaided.running and not front.known):
            survives = program and program.hosts_shell and program.kind == "other"
            if not (front.tmux_pane or survives or (program and program.kind == "shell")):
                self._alerts.cut_off(program.name if program else "A command", now)
        self._alerts.program_left()
        return self._alerts.take_effects()

    def away(self) -> LastSeen:
        command = self._front.command
        program = command.program if command else None
        name = program.name if program and not program.interactive else None
        return self._away or LastSeen(
            name, tuple(self.turns.working_places()), self.buttons.owned()
        )

    def advance(self, now: float) -> tuple[Status, list[Effect]]:
        front, alerts = self._front, self._alerts
        program, source = front.program()
        self._watch_prompts(now)
        self._advance_turns(now)
        alerts.output_seen(self.activity, now)
        entered = front.command and self.activity.entered_at > front.command.started_at
        busy = self.activity.busy(now) or bool(entered and self.waiting.shown.absent(now))
        busy |= not front.known and self._unaided.running and not (program and program.interactive)
        verdict = judge(front, self.turns, alerts, self.waiting.questions(), busy)
        listeners = front.report.listeners[:MAX_LISTENERS] if front.report else ()
        status = Status(
            program=program.name if program else None,
            kind=program.kind if program else "shell" if front.at_prompt else "other",
            icon=program.icon if program else "",
            agent=program.agent if program else None,
            source=source,
            pid=program.pid if program else None,
            state=verdict.state,
            reason=verdict.reason,
            note=verdict.note or (wording.note(alerts.missed) if alerts.missed else None),
            cwd=self._printed.folders.cwd,
            exit_code=front.exit_code,
            progress=alerts.progress,
            listeners=tuple(events.Listener(clean(a, 64), port) for a, port in listeners),
            addresses=self._printed.addresses(now),
            questions=self._questions(),
            jobs=front.jobs,
            settled=self._settled(now),
        )
        entered_at = self.activity.entered_at
        unseen = front.at_prompt and front.report and front.report.asked_at < entered_at
        since = entered_at if unseen else -math.inf
        effects = self._renaming.pass_on(alerts.take_effects(), self._name(), since, now)
        if status.agent or self.turns.in_tmux or now >= self._long_at():
            effects.append(Suggest("keep_session"))
        return status, effects

    def timers(self, now: float) -> list[float]:
        timers = [self._settles_at, self._long_at(), *self.buttons.timers(), *self.waiting.timers()]
        timers += [self._renaming.due, *self.activity.timers(now)]
        timers += [at for turn in self.turns for at in turn.timers()]
        return [at for at in timers if at < math.inf]

    def explain(self, now: float) -> list[Evidence]:
        of_turns = self.turns.explain(now)
        return [
            *front_evidence(self._front, of_turns, now),
            *self.waiting.explain(now),
            *ring_evidence(self._alerts, now),
            *output_evidence(self.activity, self._unaided.running and not self._front.known, now),
            *of_turns,
        ]

    def _name(self) -> str:
        program = self._front.program()[0]
        return program.name if program else "A program"

    def _long_at(self) -> float:
        command = self._front.command
        if command is None or (command.program and command.program.interactive):
            return math.inf
        return command.started_at + LONG_COMMAND

    def _processes_seen(self, report: events.ProcessReport, now: float) -> None:
        front = self._front
        ended = front.processes_seen(
            report, self.activity.entered_at, self.waiting.shown.like_shell
        )
        self._printed.processes_seen(report, self.activity.entered_at)
        if front.report is not report:
            return
        self._ended(ended, now)
        for in_tmux in self._in_tmux.panes_seen(report.tmux, report.asked_at):
            self._alerts.command_ended(in_tmux, now, in_tmux=True)
        self.turns.tmux_seen(report.tmux, now)
        self.waiting.report_seen(report, self._marks.looking, now)
        if front.command:
            self._settling.program_seen()
        elif not front.shell_busy:
            self._settling.idle_shell_seen(report.asked_at)
            self.turns.idle_shell_seen(report.asked_at)
        self._follow_agent(now)
        self.turns.were_working = ()
        if front.command and self._away and self._away.command:
            front.command.started_at -= LONG_COMMAND  # its end is news, however soon it comes
        if front.command or report.asked_at >= self._began_at + KEPT_EXIT_WAIT:
            self._report_return(None, now)

    def _report_return(self, exit_code: int | None, now: float) -> None:
        """Say what ended while a kept session was out of sight."""
        away, self._away = self._away, None
        if away and self._front.command is None and (away.command or away.working):
            self._alerts.ended_while_away(clean(away.command or "The agent"), exit_code, now)

    def _screen_seen(self, screen: events.ScreenSeen, now: float) -> None:
        if not self._front.known and self.activity.output_at >= self.activity.entered_at:
            self._prompt_returned(self._unaided.screen_seen(screen, now), now)
        pane, turn = self._front.tmux_pane, self.turns.front
        if turn and not (pane and pane.screen is not None):
            turn.screen_seen(screen.lines, now)
        self.waiting.screen_seen(screen, now)

    def _typed(self, lines: int, now: float) -> None:
        self.activity.typed(lines, now)
        self._settling.typed(lines, now)
        self._alerts.typed()
        self.waiting.typed()
        if lines:
            self._unaided.entered(now)
        if self._front.command is None or self._front.tmux_at_prompt:
            self.buttons.expect_echo(lines)
        if self._front.at_prompt:
            self.turns.end_direct()
        elif self.turns.front:
            self.turns.front.typed(lines, now)

    def _follow_agent(self, now: float) -> None:
        front = self._front
        if front.tmux_pane or not (turn := self.turns.follow(front.program()[0], now)):
            return
        # It may have spoken before a report named it.
        if front.title_at >= self._cleared_at:
            turn.title_seen(front.title, now)
        if self._alerts.progress:
            turn.progress_seen(True, now)
        if ring := self._alerts.withdraw_ring():
            turn.notified(ring.note, now)

    def _reporting_turn(self, now: float) -> Turn:
        self._follow_agent(now)
        return self.turns.for_reports(self._name(), now)

    def _status_reported(self, report: signals.StatusReport, now: float) -> None:
        withdrawn = report.state == "clear" and not report.id
        if withdrawn or report.app:
            self._front.app_seen(None if withdrawn else report.app)
        self._reporting_turn(now).report_seen(report, now)
        self._advance_turns(now)  # the next report may be in the same read
        if withdrawn:
            self.turns.end_unnamed()

    def _advance_turns(self, now: float) -> None:
        news = [(turn, turn.advance(now)) for turn in self.turns]
        self._alerts.questions_open(bool(self._questions()))
        for turn, item in news:
            if item:
                self._alerts.turn_news(turn, item, now)

    def _rang(self, note: str | None, now: float) -> None:
        if self.turns.front:
            self.turns.front.notified(note, now)
        elif not self.turns.in_tmux:  # there, it is most likely an agent's, and those are watched
            self._alerts.rang(self._name(), note, now)

    def _prompt_marked(self, ended: Ended | None, now: float) -> None:
        self._settling.prompt_shown(now)
        if ended:
            self.buttons.clear()
        self._ended(ended, now)

    def _prompt_returned(self, ended: Ended | None, now: float) -> None:
        """Only a title names programs here. One that does may just be turning its own modes on."""
        if ended:
            self.buttons.clear()
            self.activity.calm()
            program = self._front.program()[0]
            if not (self.turns.front or (program and program.interactive)):
                self._alerts.program_left()
                self._alerts.command_ended(ended, now)

    def _ended(self, ended: Ended | None, now: float) -> None:
        if ended:
            self._forget_program(now)
            self._alerts.command_ended(ended, now)

    def _forget_program(self, now: float) -> None:
        self._cleared_at = now
        self._alerts.program_left()
        self.turns.end_direct()
        self.turns.tmux_seen(self._front.report.tmux if self._front.report else (), now)
        self.waiting.program_left()
        self.activity.calm()

    def _watch_prompts(self, now: float) -> None:
        waiting, has_agent = self.waiting, self.turns.front is not None
        waiting.update(has_agent, self._marks.looking, now)
        self.wants_screen = waiting.wants_screen or has_agent
        self._alerts.prompts_open(waiting.questions(), now)

    def _questions(self) -> tuple[Question, ...]:
        questions = [*self.turns.questions(), *self.waiting.questions()]
        return tuple(sorted(questions, key=lambda question: question.since))

    def _settled(self, now: float) -> bool:
        front, turn = self._front, self.turns.front
        command = front.inner if front.command and front.command.nested else front.command
        if turn and (command or not front.at_prompt):
            self._settles_at = self._settling.in_program(True, turn.reacted_at)
        elif command:
            reacted_at = -math.inf if command.marked else command.started_at
            self._settles_at = self._settling.in_program(False, reacted_at)
        else:
            self._settles_at = self._settling.at_prompt(front.reporting, now)
        return now >= self._settles_at
