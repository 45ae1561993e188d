"""The life of one shell: its signals and events go in, and its status comes out."""

import math
from collections.abc import Iterator

from vaulterm.base.text import clean
from vaulterm.smart import events, wording
from vaulterm.smart.agents.phases import TurnPhase
from vaulterm.smart.attention.activity import PaneActivity, PendingInput
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.attention.offline_work import LastSeen, OfflineWorkTracker
from vaulterm.smart.foreground.address_buttons import AddressButtons
from vaulterm.smart.foreground.commands import UNNAMED_COMMAND, EndedCommand
from vaulterm.smart.foreground.location import LocationTracker
from vaulterm.smart.foreground.prompt_return import PromptGuesser
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.status import Effect, Evidence, PaneState, Status, WaitReason
from vaulterm.smart.terminals import PaneTerminals

MAX_LISTENERS = 64
NAME_WAIT_SECONDS = 0.5  # news this soon after Enter waits for its program's name


class ShellTracker:
    """Passes each signal and event to the trackers, and builds the status."""

    def __init__(self, catalog: Catalog, alerts: Alerts, last_seen: LastSeen, now: float) -> None:
        self.activity = PaneActivity()
        self.alerts = alerts
        self._tracker = tracker = ForegroundTracker(catalog.namer)
        phases = last_seen.phases
        self.terminals = PaneTerminals(catalog, tracker, self.activity, alerts, phases, now)
        self.buttons = AddressButtons(last_seen.buttons)
        self._guesser = PromptGuesser(now if last_seen.command else None)
        self._pending_input = PendingInput(now)
        self._settles_at = math.inf
        self._offline_work = OfflineWorkTracker(tracker, alerts, last_seen, now)
        self._location = LocationTracker(tracker)

    @property
    def _guessed_running(self) -> bool:
        """Nothing reports commands here, and the prompt has not returned since Enter."""
        return self._guesser.running and not self._tracker.known

    def on_text(self, text: bytes, now: float) -> bool:
        """Take output that is not a signal, and return whether the status may have changed."""
        wait_changed = self._tracker.prompt.feed(text, now)
        if self._tracker.known:
            return self.buttons.feed(text, now) or wait_changed
        was_running = self._guesser.running
        ended, prompt_at = self._guesser.feed(text, now)
        if ended:
            self.buttons.feed(text[:prompt_at], now)
            self._on_prompt_guessed(ended, now)
        changed = self.buttons.feed(text[prompt_at:], now)
        return changed or bool(ended) or was_running != self._guesser.running

    def on_signal(self, signal: signals.OutputSignal, now: float) -> None:
        tracker, turn = self._tracker, self.terminals.visible.turn
        imitated = self.terminals.agent_imitates_shell
        match signal:
            case signals.PromptShown() | signals.CommandStarted() if imitated:
                return
            case signals.Title(text):
                tracker.titles.on_title(text, turn.rule if turn else None, tracker.is_relay, now)
                # A kept session repeats its last title, which may be older than its command.
                titles_count = not (tracker.known or self._guesser.predates_link)
                if titles_count and tracker.titles.is_own_prompt:
                    self._on_prompt_guessed(self._guesser.on_marked_prompt(now), now)
                if turn and not tracker.tmux_pane:  # in tmux, the probe reads each pane's title
                    turn.on_title(text, now)
            case signals.Bell():
                expects_keys = self.activity.composing or tracker.interactive
                if not (expects_keys and self.activity.is_echo(now)):
                    self.terminals.on_ring(None, now)
            case signals.ProgramNotification(text):
                self.terminals.on_ring(text, now)
            case signals.ProgressSet(progress):
                self.alerts.on_progress_set(tracker.name, progress, turn, now)
            case signals.StatusReport():
                self.terminals.on_status_reported(signal, now)
            case signals.FolderReported():
                self._location.on_folder_reported(signal, self.activity.entered_at, now)
            case signals.LinkOpened(target):
                self.buttons.on_link(target, now)
            case signals.ShellNamed(name):
                tracker.on_shell_named(name)
            case signals.CommandLine(text):
                tracker.on_command_line_reported(text)
            case signals.CommandStarted(text):
                if tracker.on_command_started(text, self.activity.entered_at, now):
                    self._pending_input.on_command_started()
                    self.buttons.on_command_started()
                    self._forget_program(now)
            case signals.CommandEnded(exit_code):
                self._on_prompt_reported(tracker.on_command_ended(exit_code, now), now)
                self._offline_work.settle(exit_code, now)
            case signals.PromptShown():
                self._on_prompt_reported(tracker.on_prompt_shown(now), now)
        self.terminals.update_own_agent(now)

    def handle(self, event: events.PaneEvent, now: float) -> None:
        running = self._tracker.command
        match event:
            case events.ProcessReport():
                self._on_processes(event, now)
                self._offline_work.on_probe_reported(running, now)
            case events.ProcessesUnknown(reason):
                self._tracker.on_processes_unknown(reason, now)
                self._offline_work.on_probe_reported(running, now)
                self.terminals.forget_program()
            case events.ScreenSeen():
                self._on_screen(event, now)
            case events.LineEchoed():
                self._tracker.on_line_echoed(event, self.activity.entered_at)
            case events.KeysTyped(lines):
                self._on_keys(lines, now)
            case events.HookReported(state, message, kind):
                turn = self.terminals.reporting_turn(now)
                turn.on_hook(state, clean(message or "") or None, kind, now)
            case events.TurnAcknowledged(tmux_pane, ended_at, answered):
                if (terminal := self.terminals.at(tmux_pane)) and terminal.turn:
                    terminal.turn.on_acknowledged(ended_at, answered, now)
            case events.AddressesDismissed():
                self.buttons.dismiss()
        self.terminals.update_own_agent(now)

    def on_session_ended(self, exit_code: int | None, now: float) -> list[Effect]:
        self.alerts.on_program_left()
        command = self._tracker.command
        if command and exit_code is not None:
            self._on_command_ended(command.ended(now, exit_code), now)
        return self.alerts.take_effects(self._tracker.name, now)

    def on_link_lost(self, now: float) -> list[Effect]:
        self._offline_work.on_link_lost(self._guessed_running, self.activity.output_at, now)
        self.alerts.on_program_left()
        return self.alerts.take_effects(self._tracker.name, now)

    def last_seen(self) -> LastSeen:
        command = self._tracker.command
        program = command.program if command else None
        name = None
        if self._guessed_running and not self._tracker.interactive:
            name = UNNAMED_COMMAND
        elif command and program and not program.has_prompt:
            name = command.subject
        phases: dict[str, TurnPhase] = {
            place: "working" if turn.busy else turn.phase
            for place, turn in self.terminals.turns().items()
            if turn.busy or turn.over
        }
        current = LastSeen(name, phases, self.buttons.owned(), bool(program and program.pid))
        earlier = self._offline_work.last_seen  # without a probe, nothing may ever settle it
        return current if earlier == LastSeen() or (current.work and not earlier.work) else earlier

    def advance(self, now: float) -> tuple[Status, list[Effect]]:
        tracker, alerts = self._tracker, self.alerts
        program, terminal = tracker.program, self.terminals.visible
        prompt_guessed = tracker.problem and not (tracker.known or self._guesser.in_command)
        if prompt_guessed and self._offline_work.last_seen.command:
            self._offline_work.settle(None, now)
        self.terminals.detect_prompts(now)
        self.terminals.advance_turns(now)
        if now < self.activity.busy_until:
            alerts.on_steady_output(self.activity.output_at)
        reason, note = self._reason_to_need_user()
        state: PaneState = "needs_you"
        if reason is None:
            state = "running" if self._is_running(now) else "idle"
            note = terminal.turn.message if terminal.turn and terminal.turn.busy else None
            if self._guessed_running and self._guesser.may_have_ended:
                note = note or wording.MAY_HAVE_ENDED
        listeners = tracker.report.listeners[:MAX_LISTENERS] if tracker.report else ()
        prompt = terminal.prompts.line if terminal.prompts.shows_repl_prompt else ""
        cwd, user, folder_unknown = self._location.locate(prompt)
        unnamed_kind = "shell" if tracker.at_prompt else "other"
        status = Status(
            program=program.name if program else None,
            kind=program.kind if program else unnamed_kind,
            icon=program.icon if program else "",
            agent=program.agent if program else None,
            source=tracker.source,
            pid=program.pid if program else None,
            command_line=tracker.command.entered_line if tracker.command else None,
            state=state,
            reason=reason,
            note=note or (wording.note(alerts.missed) if alerts.missed else None),
            cwd=cwd,
            user=user,
            folder_unknown=folder_unknown,
            exit_code=tracker.exit_code,
            progress=(terminal.turn.progress if terminal.turn else None) or alerts.progress,
            listeners=tuple(events.ListeningSocket(clean(a, 64), port) for a, port in listeners),
            addresses=() if tracker.remote else self.buttons.visible(now),
            questions=self.terminals.questions(),
            turns=self.terminals.turn_statuses(),
            jobs=tracker.latest.jobs if tracker.latest else (),
            settled=self._is_settled(now),
        )
        entered_at = self.activity.entered_at
        unseen = tracker.at_prompt and tracker.report and tracker.report.asked_at < entered_at
        defer_until = entered_at + NAME_WAIT_SECONDS if unseen else 0.0
        return status, alerts.take_effects(tracker.name, now, defer_until)

    def timers(self) -> list[float]:
        """When the status may change by itself. Some times may be past or infinite."""
        timers = [self._settles_at, *self.buttons.timers(), *self.terminals.timers()]
        return [*timers, self.alerts.deferred_until, self.activity.busy_until]

    def explain(self, now: float) -> Iterator[Evidence]:
        tracker, titles = self._tracker, self._tracker.titles
        of_turns = [item for each in self.terminals for item in each.agent_evidence(now)]
        yield from tracker.explain(now)
        if titles.text and not any(item.source == "title" for item in of_turns):
            yield Evidence("title", titles.text, now - titles.at, tracker.source == "title")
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

    def _reason_to_need_user(self) -> tuple[WaitReason | None, str | None]:
        """The most pressing reason, with its note."""
        if prompts := self.terminals.prompt_questions():
            return "prompt", min(prompts, key=lambda each: each.since).text
        for asking in self.terminals.turns().values():
            if asking.question:
                return "question", asking.message or asking.question.text
        if self.alerts.ring:
            return "bell", self.alerts.ring.note
        turn = self.terminals.visible.turn
        return ("finished", turn.message) if turn and turn.over else (None, None)

    def _is_running(self, now: float) -> bool:
        tracker, terminal = self._tracker, self.terminals.visible
        if terminal.turn and terminal.turn.phase_is_known:
            return terminal.turn.busy
        entered = tracker.command and self.activity.entered_at > tracker.command.started_at
        repl_at_work = entered and terminal.prompts.no_prompt_shown(now)
        guessed = self._guessed_running and not tracker.interactive
        busy = now < self.activity.busy_until or repl_at_work or guessed or self.alerts.progress
        return tracker.is_running(bool(busy))

    def _on_processes(self, report: events.ProcessReport, now: float) -> None:
        tracker = self._tracker
        ended = tracker.on_processes(
            report, self.activity.entered_at, self.terminals.visible.prompts.shows_repl_prompt
        )
        self._location.on_report(report, self.activity.entered_at)
        if tracker.report is not report:
            return
        self._assign_buttons(report)
        self._on_command_ended(ended, now)
        self.terminals.on_report(report, now)
        if tracker.command:
            self._pending_input.on_program()
        elif not tracker.shell_busy:
            self._pending_input.on_idle_shell(report.asked_at)
            self.terminals.on_idle_shell(report.asked_at)
        self.terminals.update_own_agent(now)
        self.terminals.former_phases.clear()
        self._offline_work.on_processes(report.asked_at, now)

    def _assign_buttons(self, report: events.ProcessReport) -> None:
        """Tie printed addresses to the program that is in the foreground."""
        tracker = self._tracker
        places: list[events.ProcessReport | events.TmuxPane] = [report, *report.tmux]
        alive = {report.shell.pid, *(each.pid for place in places for each in place.foreground)}
        self.buttons.on_machine(report.machine_names, report.listeners)
        self.buttons.on_jobs(alive, {pid for place in places for pid in place.background})
        if tracker.at_prompt or tracker.tmux_at_prompt or tracker.remote:
            self.buttons.on_processes(None, alive if report.tmux else (), report.asked_at)
        elif tracker.pid is not None:
            self.buttons.on_processes(tracker.pid, alive, report.asked_at)

    def _on_screen(self, screen: events.ScreenSeen, now: float) -> None:
        if not self._tracker.known and self.activity.output_at >= self.activity.entered_at:
            self._on_prompt_guessed(self._guesser.on_screen(screen, now), now)
        self.terminals.on_screen(screen, now)

    def _on_keys(self, lines: int, now: float) -> None:
        self.activity.on_keys(lines, now)
        self._pending_input.on_keys(lines, now)
        self.alerts.on_keys()
        self.terminals.visible.editor.question = None  # the user has found the editor
        if lines:
            self._guesser.on_enter(now)
            self._tracker.prompt.on_enter(now)
        if self._tracker.command is None or self._tracker.tmux_at_prompt:
            self.buttons.expect_echo()
        if self._tracker.at_prompt:
            self.terminals.outer.turn = None
        elif turn := self.terminals.visible.turn:
            turn.on_keys(lines, now)

    def _on_prompt_reported(self, ended: EndedCommand | None, now: float) -> None:
        self._pending_input.on_prompt_shown(now)
        if ended:
            self.buttons.clear()
        self._on_command_ended(ended, now)

    def _on_prompt_guessed(self, ended: EndedCommand | None, now: float) -> None:
        """End a guessed command, unless an interactive program only imitated a prompt."""
        if ended:
            self.buttons.clear()
            self.activity.forget_output()
            if not (self.terminals.visible.turn or self._tracker.interactive):
                self.alerts.on_program_left()
                if not self._offline_work.last_seen.command:
                    self.alerts.on_command_ended(ended, now)

    def _on_command_ended(self, ended: EndedCommand | None, now: float) -> None:
        if ended:
            self._forget_program(now)
            self.alerts.on_command_ended(ended, now)

    def _forget_program(self, now: float) -> None:
        self.alerts.on_program_left()
        self.terminals.end_own_turn(now)
        self.terminals.forget_program()
        self.activity.forget_output()

    def _is_settled(self, now: float) -> bool:
        tracker, turn = self._tracker, self.terminals.visible.turn
        command = tracker.inner if tracker.nested else tracker.command
        if turn and (command or not tracker.at_prompt):
            self._settles_at = self._pending_input.settle_time_in_agent(turn.reacted_at)
        elif command:
            is_reported = tracker.start_reported or tracker.nested
            reacted_at = -math.inf if is_reported else command.started_at
            self._settles_at = self._pending_input.settle_time_in_program(reacted_at)
        else:
            # A probe that has neither reported nor failed is still starting, and worth the wait.
            entered = min(self.activity.entered_at, self.activity.output_at) > -math.inf
            starting = entered and not tracker.problem
            probed = tracker.latest is not None or starting
            self._settles_at = self._pending_input.settle_time_at_prompt(probed, now)
        return now >= self._settles_at
