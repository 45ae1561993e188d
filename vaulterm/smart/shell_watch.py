"""The life of one shell: each signal and event goes to the machine that it concerns."""

import math

from vaulterm.base.text import clean
from vaulterm.smart import events, wording
from vaulterm.smart.agents.pane_agents import PaneAgents
from vaulterm.smart.attention.absence import Absence
from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.attention.agent_signals import AgentSignals
from vaulterm.smart.attention.alerts import LONG_COMMAND, Alerts
from vaulterm.smart.attention.evidence import front_evidence, output_evidence, ring_evidence
from vaulterm.smart.attention.marks import Marks
from vaulterm.smart.attention.renaming import Renaming
from vaulterm.smart.attention.settling import Settling
from vaulterm.smart.attention.verdict import judge
from vaulterm.smart.foreground.announcements import Announcements
from vaulterm.smart.foreground.commands import Ended, TmuxCommands
from vaulterm.smart.foreground.last_seen import LastSeen
from vaulterm.smart.foreground.prompt_guesser import PromptGuesser
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.foreground.whereabouts import Whereabouts
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.status import Effect, Evidence, Question, Status, Suggest
from vaulterm.smart.waiting.terminals import WaitingTerminals

MAX_LISTENERS = 64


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
        self._announced = Announcements(self._front, away.buttons if away else ())
        self.buttons = self._announced.buttons
        self._guesser = PromptGuesser()
        self._in_tmux = TmuxCommands(catalog.namer)
        self._renaming = Renaming(marks)
        self._settling = Settling(now)
        self._settles_at = math.inf
        self._agents = AgentSignals(self.turns, self._front, self._alerts, now)
        self._absence = Absence(self._front, self._alerts, away, now)
        self._whereabouts = Whereabouts(self._front)

    def text(self, text: bytes, now: float) -> bool:
        """Take output that is not a signal, and say whether the status may have changed."""
        if self._front.known:
            return self.buttons.feed(text, now)
        was_running = self._guesser.running
        ended, prompt_at = self._guesser.feed(text, now)
        if ended:
            self.buttons.feed(text[:prompt_at], now)
            self._prompt_returned(ended, now)
        changed = self.buttons.feed(text[prompt_at:], now)
        return changed or bool(ended) or was_running != self._guesser.running

    def signal(self, signal: signals.Signal, now: float) -> None:
        front, turn = self._front, self.turns.front
        match signal:
            case signals.PromptShown() | signals.CommandStarted() if self.turns.imitate_shell:
                return
            case signals.Title(text):
                front.title_seen(text, turn.rule if turn else None, now)
                if front.titles.is_own_prompt and not front.known:
                    self._prompt_returned(self._guesser.prompt_announced(now), now)
                if turn and not front.tmux_pane:  # there, the probe reads each pane's own title
                    turn.title_seen(text, now)
            case signals.Bell():
                program = front.program()[0]
                on_key = self.activity.composing or (program and program.interactive)
                if not (on_key and self.activity.answers_key(now)):
                    self._agents.rang(None, now)
            case signals.Notification(text):
                self._agents.rang(text, now)
            case signals.ProgressSet(progress):
                self._alerts.progress_set(self._front.name, progress, turn, now)
            case signals.StatusReport():
                self._agents.status_reported(signal, bool(self.waiting.questions()), now)
            case signals.Folder():
                self._announced.folder_reported(signal, self.activity.entered_at, now)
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
                self._prompt_reported(front.command_ended(exit_code, now), now)
                self._absence.settle(exit_code, now)
            case signals.PromptShown():
                self._prompt_reported(front.prompt_shown(now), now)
        self._agents.follow(now)

    def handle(self, event: events.Event, now: float) -> None:
        running = self._front.command
        match event:
            case events.ProcessReport():
                self._processes_seen(event, now)
                self._absence.probe_spoke(running, now)
            case events.ProcessesUnknown(reason):
                self._front.processes_unknown(reason, now)
                self._absence.probe_spoke(running, now)
                self.turns.tmux_seen((), now)
                self.waiting.program_left()
                self._in_tmux.panes_seen((), now)
            case events.ScreenSeen():
                self._screen_seen(event, now)
            case events.LineEchoed(row):
                self._front.line_echoed(row, self.activity.entered_at)
            case events.Typed(lines):
                self._typed(lines, now)
            case events.HookReported(state, message, kind):
                turn = self._agents.reporting_turn(now)
                turn.hook_seen(state, clean(message or "") or None, kind, now)
            case events.AddressesDismissed():
                self.buttons.dismiss()
        self._agents.follow(now)

    def session_ended(self, exit_code: int | None, now: float) -> list[Effect]:
        self._alerts.program_left()
        command = self._front.command
        if command and exit_code is not None:
            self._ended(command.ended(now, exit_code), now)
        return self._renaming.release(self._front.name) + self._alerts.take_effects()

    def link_lost(self, now: float) -> list[Effect]:
        guessed = self._guesser.running and not self._front.known
        self._absence.link_lost(guessed, self.activity.output_at, now)
        self._alerts.program_left()
        return self._alerts.take_effects()

    def away(self) -> LastSeen:
        command = self._front.command
        program = command.program if command else None
        at_work = program and not program.interactive and program.kind != "shell"
        name = command.subject if command and at_work else None
        return self._absence.last_seen or LastSeen(
            name, tuple(self.turns.working_places()), self.buttons.owned()
        )

    def advance(self, now: float) -> tuple[Status, list[Effect]]:
        front, alerts = self._front, self._alerts
        program, source = front.program()
        self._watch_prompts(now)
        self._agents.advance(bool(self.waiting.questions()), now)
        alerts.output_seen(self.activity, now)
        entered = front.command and self.activity.entered_at > front.command.started_at
        busy = self.activity.busy(now) or bool(entered and self.waiting.shown.absent(now))
        busy |= not front.known and self._guesser.running and not (program and program.interactive)
        verdict = judge(front, self.turns, alerts, self.waiting.questions(), busy)
        listeners = front.report.listeners[:MAX_LISTENERS] if front.report else ()
        shown = self.waiting.shown
        place = self._whereabouts.place(
            self._announced.folders.cwd, shown.line if shown.like_shell else ""
        )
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
            cwd=place.cwd,
            user=place.user,
            folder_unknown=place.folder_unknown,
            exit_code=front.exit_code,
            progress=alerts.progress,
            listeners=tuple(events.Listener(clean(a, 64), port) for a, port in listeners),
            addresses=self._announced.addresses(now),
            questions=self._questions(),
            jobs=front.latest.jobs if front.latest else (),
            settled=self._settled(now),
        )
        entered_at = self.activity.entered_at
        unseen = front.at_prompt and front.report and front.report.asked_at < entered_at
        since = entered_at if unseen else -math.inf
        effects = self._renaming.pass_on(alerts.take_effects(), self._front.name, since, now)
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
            *output_evidence(self.activity, self._guesser.running and not self._front.known, now),
            *of_turns,
        ]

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
        self._announced.processes_seen(report, self.activity.entered_at)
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
        self._agents.follow(now)
        self.turns.were_working = ()
        self._absence.processes_seen(report.asked_at, now)

    def _screen_seen(self, screen: events.ScreenSeen, now: float) -> None:
        if not self._front.known and self.activity.output_at >= self.activity.entered_at:
            self._prompt_returned(self._guesser.screen_seen(screen, now), now)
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
            self._guesser.entered(now)
        if self._front.command is None or self._front.tmux_at_prompt:
            self.buttons.expect_echo(lines)
        if self._front.at_prompt:
            self.turns.end_direct()
        elif self.turns.front:
            self.turns.front.typed(lines, now)

    def _prompt_reported(self, ended: Ended | None, now: float) -> None:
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
        self._alerts.program_left()
        self._agents.program_left(now)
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
        command = front.inner if front.nested else front.command
        if turn and (command or not front.at_prompt):
            self._settles_at = self._settling.in_program(True, turn.reacted_at)
        elif command:
            reacted_at = -math.inf if front.promised or front.nested else command.started_at
            self._settles_at = self._settling.in_program(False, reacted_at)
        else:
            self._settles_at = self._settling.at_prompt(front.reporting, now)
        return now >= self._settles_at
