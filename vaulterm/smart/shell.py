"""The life of one shell: its signals and events go in, and its status comes out."""

import math
from collections.abc import Iterator

from vaulterm.base.text import clean
from vaulterm.smart import events, wording
from vaulterm.smart.attention.activity import Activity, PendingInput
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.attention.offline_work import LastSeen, OfflineWork
from vaulterm.smart.foreground.address_buttons import AddressButtons
from vaulterm.smart.foreground.commands import UNNAMED_COMMAND, EndedCommand
from vaulterm.smart.foreground.location import FolderTracker, LocationTracker
from vaulterm.smart.foreground.prompt_return import PromptGuesser
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.status import Effect, Evidence, Reason, State, Status
from vaulterm.smart.terminals import PaneTerminals

MAX_LISTENERS = 64
NAME_WAIT_SECONDS = 0.5  # news this soon after Enter waits for its program's name


class ShellTracker:
    """Passes each signal and event to the trackers, and builds the status."""

    def __init__(self, catalog: Catalog, alerts: Alerts, away: LastSeen | None, now: float) -> None:
        self.activity = Activity()
        self.alerts = alerts
        self._front = ForegroundTracker(catalog.namer)
        self.terminals = PaneTerminals(catalog, self._front, self.activity, alerts, away, now)
        self.buttons = AddressButtons(away.buttons if away else ())
        self._folders = FolderTracker()
        self._guesser = PromptGuesser(now if away and away.command else None)
        self._pending_input = PendingInput(now)
        self._settles_at = math.inf
        self._offline_work = OfflineWork(self._front, self.alerts, away, now)
        self._location = LocationTracker(self._front)

    @property
    def _guessed_running(self) -> bool:
        """Nothing reports commands here, and the prompt has not returned since Enter."""
        return self._guesser.running and not self._front.known

    def text_seen(self, text: bytes, now: float) -> bool:
        """Take output that is not a signal, and say whether the status may have changed."""
        wait_changed = self._front.prompt.feed(text, now)
        if self._front.known:
            return self.buttons.feed(text, now) or wait_changed
        was_running = self._guesser.running
        ended, prompt_at = self._guesser.feed(text, now)
        if ended:
            self.buttons.feed(text[:prompt_at], now)
            self._prompt_guessed(ended, now)
        changed = self.buttons.feed(text[prompt_at:], now)
        return changed or bool(ended) or was_running != self._guesser.running

    def signal_seen(self, signal: signals.OutputSignal, now: float) -> None:
        front, turn = self._front, self.terminals.shown.turn
        imitated = self.terminals.agent_imitates_shell
        match signal:
            case signals.PromptShown() | signals.CommandStarted() if imitated:
                return
            case signals.Title(text):
                front.titles.title_seen(text, turn.rule if turn else None, front.is_relay, now)
                # A kept session repeats its last title, which may be older than its command.
                if front.titles.is_own_prompt and not (front.known or self._guesser.predates_link):
                    self._prompt_guessed(self._guesser.marked_prompt_seen(now), now)
                if turn and not front.tmux_pane:  # in tmux, the probe reads each pane's title
                    turn.title_seen(text, now)
            case signals.Bell():
                expects_keys = self.activity.composing or front.interactive
                if not (expects_keys and self.activity.is_echo(now)):
                    self.terminals.rang(None, now)
            case signals.ProgramNotification(text):
                self.terminals.rang(text, now)
            case signals.ProgressSet(progress):
                self.alerts.progress_set(front.name, progress, turn, now)
            case signals.StatusReport():
                self.terminals.status_reported(signal, now)
            case signals.FolderReported() if not (front.remote and front.report):
                prompted = front.shell_reported_at >= self.activity.entered_at
                self._folders.folder_reported(signal, prompted and not front.command, now)
            case signals.LinkOpened(target):
                self.buttons.link_seen(target, now)
            case signals.ShellNamed(name):
                front.shell_named(name)
            case signals.CommandLine(text):
                front.command_line_reported(text)
            case signals.CommandStarted(text):
                if front.command_started(text, self.activity.entered_at, now):
                    self._pending_input.command_started()
                    self.buttons.command_started()
                    self._forget_program(now)
            case signals.CommandEnded(exit_code):
                self._prompt_reported(front.command_ended(exit_code, now), now)
                self._offline_work.settle(exit_code, now)
            case signals.PromptShown():
                self._prompt_reported(front.prompt_shown(now), now)
        self.terminals.follow_own_agent(now)

    def handle(self, event: events.PaneEvent, now: float) -> None:
        running = self._front.command
        match event:
            case events.ProcessReport():
                self._processes_seen(event, now)
                self._offline_work.probe_reported(running, now)
            case events.ProcessesUnknown(reason):
                self._front.processes_unknown(reason, now)
                self._offline_work.probe_reported(running, now)
                self.terminals.forget_program()
            case events.ScreenSeen():
                self._screen_seen(event, now)
            case events.LineEchoed():
                self._front.line_echoed(event, self.activity.entered_at)
            case events.Typed(lines):
                self._typed(lines, now)
            case events.HookReported(state, message, kind):
                turn = self.terminals.reporting_turn(now)
                turn.hook_seen(state, clean(message or "") or None, kind, now)
            case events.TurnAcknowledged(tmux_pane, ended_at, answered):
                if (terminal := self.terminals.at(tmux_pane)) and terminal.turn:
                    terminal.turn.acknowledged(ended_at, answered, now)
            case events.AddressesDismissed():
                self.buttons.dismiss()
        self.terminals.follow_own_agent(now)

    def session_ended(self, exit_code: int | None, now: float) -> list[Effect]:
        self.alerts.program_left()
        command = self._front.command
        if command and exit_code is not None:
            self._command_ended(command.ended(now, exit_code), now)
        return self.alerts.take_effects(self._front.name, now)

    def link_lost(self, now: float) -> list[Effect]:
        self._offline_work.link_lost(self._guessed_running, self.activity.output_at, now)
        self.alerts.program_left()
        return self.alerts.take_effects(self._front.name, now)

    def last_seen(self) -> LastSeen:
        command = self._front.command
        program = command.program if command else None
        name = None
        if self._guessed_running and not self._front.interactive:
            name = UNNAMED_COMMAND
        elif command and program and not (program.interactive or program.kind == "shell"):
            name = command.subject
        turns = self.terminals.turns().items()
        return self._offline_work.last_seen or LastSeen(
            name,
            tuple(place for place, turn in turns if turn.busy),
            self.buttons.owned(),
            tuple((place, turn.phase) for place, turn in turns if turn.over),
            has_process=bool(program and program.pid),
        )

    def advance(self, now: float) -> tuple[Status, list[Effect]]:
        front, alerts = self._front, self.alerts
        program, terminal = front.program, self.terminals.shown
        if front.problem and not (front.known or self._guesser.in_command):
            self._offline_work.prompt_guessed(now)
        self.terminals.detect_prompts(now)
        self.terminals.advance_turns(now)
        if now < self.activity.busy_until:
            alerts.on_steady_output(self.activity.output_at)
        reason, note = self._reason_to_need_user()
        state: State = "needs_you"
        if reason is None:
            state = "running" if self._is_running(now) else "idle"
            note = terminal.turn.message if terminal.turn and terminal.turn.busy else None
            if self._guessed_running and self._guesser.may_have_ended:
                note = note or wording.MAY_HAVE_ENDED
        listeners = front.report.listeners[:MAX_LISTENERS] if front.report else ()
        prompt = terminal.prompts.line if terminal.prompts.shows_repl_prompt else ""
        cwd, user, folder_unknown = self._location.locate(self._folders.cwd, prompt)
        status = Status(
            program=program.name if program else None,
            kind=program.kind if program else "shell" if front.at_prompt else "other",
            icon=program.icon if program else "",
            agent=program.agent if program else None,
            source=front.source,
            pid=program.pid if program else None,
            command_line=front.command.entered_line if front.command else None,
            state=state,
            reason=reason,
            note=note or (wording.note(alerts.missed) if alerts.missed else None),
            cwd=cwd,
            user=user,
            folder_unknown=folder_unknown,
            exit_code=front.exit_code,
            progress=(terminal.turn.progress if terminal.turn else None) or alerts.progress,
            listeners=tuple(events.Listener(clean(a, 64), port) for a, port in listeners),
            addresses=() if front.remote else self.buttons.shown(now),
            questions=self.terminals.questions(),
            turns=tuple(turn for each in self.terminals if (turn := each.turn_status)),
            jobs=front.latest.jobs if front.latest else (),
            settled=self._is_settled(now),
        )
        entered_at = self.activity.entered_at
        unseen = front.at_prompt and front.report and front.report.asked_at < entered_at
        defer_until = entered_at + NAME_WAIT_SECONDS if unseen else 0.0
        return status, alerts.take_effects(front.name, now, defer_until)

    def timers(self) -> list[float]:
        """When the status may change by itself. Some of them may be past or infinite."""
        timers = [self._settles_at, *self.buttons.timers(), *self.terminals.timers()]
        return [*timers, self.alerts.deferred_until, self.activity.busy_until]

    def explain(self, now: float) -> Iterator[Evidence]:
        front, titles = self._front, self._front.titles
        of_turns = [item for each in self.terminals for item in each.agent_evidence(now)]
        yield from front.explain(now)
        if titles.text and not any(item.source == "title" for item in of_turns):
            yield Evidence("title", titles.text, now - titles.at, front.source == "title")
        yield from self.terminals.prompt_evidence(now)
        if ring := self.alerts.ring:
            source = "notification" if ring.note else "bell"
            yield Evidence(source, ring.note or "it rang", now - ring.at, True)
        output_age = now - self.activity.output_at
        if self._guessed_running:
            yield Evidence("output", "the prompt has not returned", output_age, True)
        if now < self.activity.busy_until:
            yield Evidence("output", "steady", output_age, False)
        yield from of_turns

    def _reason_to_need_user(self) -> tuple[Reason | None, str | None]:
        """The most pressing reason, with its note."""
        if prompts := self.terminals.prompt_questions():
            return "prompt", min(prompts, key=lambda each: each.since).text
        for asking in self.terminals.turns().values():
            if asking.question:
                return "question", asking.message or asking.question.text
        if self.alerts.ring:
            return "bell", self.alerts.ring.note
        turn = self.terminals.shown.turn
        return ("finished", turn.message) if turn and turn.over else (None, None)

    def _is_running(self, now: float) -> bool:
        front, terminal = self._front, self.terminals.shown
        if terminal.turn and terminal.turn.phase_is_known:
            return terminal.turn.busy
        entered = front.command and self.activity.entered_at > front.command.started_at
        repl_at_work = entered and terminal.prompts.no_prompt_shown(now)
        guessed = self._guessed_running and not front.interactive
        busy = now < self.activity.busy_until or repl_at_work or guessed or self.alerts.progress
        return front.is_running(bool(busy))

    def _processes_seen(self, report: events.ProcessReport, now: float) -> None:
        front = self._front
        ended = front.processes_seen(
            report, self.activity.entered_at, self.terminals.shown.prompts.shows_repl_prompt
        )
        if front.report is not report:
            self._folders.outdated_report_seen(report.cwd)
            return
        self._find_owners(report)
        self._command_ended(ended, now)
        self.terminals.report_seen(report, now)
        if front.command:
            self._pending_input.program_seen()
        elif not front.shell_busy:
            self._pending_input.idle_shell_seen(report.asked_at)
            self.terminals.idle_shell_seen(report.asked_at)
        self.terminals.follow_own_agent(now)
        self.terminals.former_phases.clear()
        self._offline_work.processes_seen(report.asked_at, now)

    def _find_owners(self, report: events.ProcessReport) -> None:
        """Tie printed addresses and reported folders to the program that is in the foreground."""
        front = self._front
        idle = front.at_prompt or front.tmux_at_prompt
        places: list[events.ProcessReport | events.TmuxPane] = [report, *report.tmux]
        alive = {report.shell.pid, *(each.pid for place in places for each in place.foreground)}
        self.buttons.machine_seen(report.machine_names, report.listeners)
        self.buttons.jobs_seen(alive, {pid for place in places for pid in place.background})
        if idle or front.remote:
            self.buttons.processes_seen(None, alive if report.tmux else (), report.asked_at)
        elif front.pid is not None:
            self.buttons.processes_seen(front.pid, alive, report.asked_at)
        owner = None if idle else front.pid or report.shell.pid
        cwd = (front.tmux_pane or report).cwd
        self._folders.report_seen(cwd, owner, report.asked_at, self.activity.entered_at)

    def _screen_seen(self, screen: events.ScreenSeen, now: float) -> None:
        if not self._front.known and self.activity.output_at >= self.activity.entered_at:
            self._prompt_guessed(self._guesser.screen_seen(screen, now), now)
        self.terminals.screen_seen(screen, now)

    def _typed(self, lines: int, now: float) -> None:
        self.activity.typed(lines, now)
        self._pending_input.typed(lines, now)
        self.alerts.typed()
        self.terminals.shown.editor.question = None  # the user has found the editor
        if lines:
            self._guesser.entered(now)
            self._front.prompt.entered(now)
        if self._front.command is None or self._front.tmux_at_prompt:
            self.buttons.expect_echo()
        if self._front.at_prompt:
            self.terminals.own.turn = None
        elif turn := self.terminals.shown.turn:
            turn.typed(lines, now)

    def _prompt_reported(self, ended: EndedCommand | None, now: float) -> None:
        self._pending_input.prompt_shown(now)
        if ended:
            self.buttons.clear()
        self._command_ended(ended, now)

    def _prompt_guessed(self, ended: EndedCommand | None, now: float) -> None:
        """End a guessed command, unless an interactive program only imitated a prompt."""
        if ended:
            self.buttons.clear()
            self.activity.forget_output()
            if not (self.terminals.shown.turn or self._front.interactive):
                self.alerts.program_left()
                if not self._offline_work.awaits_command:
                    self.alerts.command_ended(ended, now)

    def _command_ended(self, ended: EndedCommand | None, now: float) -> None:
        if ended:
            self._forget_program(now)
            self.alerts.command_ended(ended, now)

    def _forget_program(self, now: float) -> None:
        self.alerts.program_left()
        self.terminals.end_own_turn(now)
        self.terminals.forget_program()
        self.activity.forget_output()

    def _is_settled(self, now: float) -> bool:
        front, turn = self._front, self.terminals.shown.turn
        command = front.inner if front.nested else front.command
        if turn and (command or not front.at_prompt):
            self._settles_at = self._pending_input.settles_in_program(True, turn.reacted_at)
        elif command:
            reacted_at = -math.inf if front.start_reported or front.nested else command.started_at
            self._settles_at = self._pending_input.settles_in_program(False, reacted_at)
        else:
            # A probe that has neither reported nor failed is still starting, and worth the wait.
            entered = min(self.activity.entered_at, self.activity.output_at) > -math.inf
            starting = entered and not front.problem
            probed = front.latest is not None or starting
            self._settles_at = self._pending_input.settles_at_prompt(probed, now)
        return now >= self._settles_at
