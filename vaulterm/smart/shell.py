"""The life of one shell: each signal and event goes to the machine that it concerns."""

import math
from dataclasses import replace
from typing import NamedTuple

from vaulterm.smart import events, signals
from vaulterm.smart.activity import Activity
from vaulterm.smart.buttons import Buttons
from vaulterm.smart.catalog import Catalog
from vaulterm.smart.front import Ended, Front
from vaulterm.smart.marks import Marks
from vaulterm.smart.naming import Program
from vaulterm.smart.prompts import PromptWatch
from vaulterm.smart.settling import Settling
from vaulterm.smart.status import (
    Effect,
    Evidence,
    Mark,
    Progress,
    Question,
    Reason,
    State,
    Status,
    Suggest,
)
from vaulterm.smart.text import clean
from vaulterm.smart.turn import News, Turn
from vaulterm.smart.turns import Turns

LONG_COMMAND = 10.0  # seconds
BACK_TO_WORK = 2.0  # seconds after a bell at which steady output means that it went on
MAX_LISTENERS = 64
UNKNOWN_EXIT = "Finished (exit code unknown)"

_NEWS_MARKS: dict[News, Mark] = {"asked": "waiting", "finished": "done", "failed": "failed"}


class Away(NamedTuple):
    """What was under way when a kept session was last seen."""

    command: str | None
    working: tuple[str, ...]


class _Ring(NamedTuple):
    note: str | None
    at: float


class ShellWatch:
    def __init__(self, catalog: Catalog, marks: Marks, away: Away | None, now: float) -> None:
        self.activity = Activity()
        self.buttons = Buttons()
        self.prompt = PromptWatch()
        self.turns = Turns(catalog)
        self.turns.were_working = away.working if away else ()
        self.wants_screen = False
        self._catalog = catalog
        self._marks = marks
        self._away = away
        self._away_note: str | None = None
        self._front = Front(catalog.namer)
        self._settling = Settling(now)
        self._settles_at = math.inf
        self._progress: Progress | None = None
        self._ring: _Ring | None = None
        self._ended_at = -math.inf
        self._was_asking = False
        self._effects: list[Effect] = []

    def signal(self, signal: signals.Signal, now: float) -> None:
        front = self._front
        match signal:
            case signals.Title(text):
                turn = None if front.tmux_pane else self.turns.front
                front.title_seen(text, turn.rule if turn else None, now)
                if turn:
                    turn.title_seen(text, now)
            case signals.Bell():
                program = front.program()[0]
                on_key = self.activity.composing or (program and program.interactive)
                if not (on_key and self.activity.answers_key(now)):
                    self._rang(None, now)
            case signals.Notification(text):
                self._rang(text, now)
            case signals.ProgressSet(progress):
                self._progress_set(progress, now)
            case signals.StatusReport():
                if not signal.id and (signal.app or signal.state == "clear"):
                    front.app_seen(None if signal.state == "clear" else signal.app, now)
                self._reporting_turn(now).report_seen(signal, now)
                self._advance_turns(now)  # the next report may be in the same read
            case signals.Folder(path):
                front.folder_marked(path)
            case signals.CommandLine(text):
                front.command_line(text)
            case signals.CommandStarted(text):
                if front.command_started(text, now):
                    self._settling.command_started()
                    self.buttons.command_started()
                    self._forget_program(now)
            case signals.CommandEnded(exit_code):
                self._settling.prompt_shown(now)
                self._ended(front.command_ended(exit_code, now), now, by_mark=True)
            case signals.PromptShown():
                self._settling.prompt_shown(now)
                self._ended(front.prompt_shown(now), now, by_mark=True)
        self._follow_agent(now)

    def handle(self, event: events.Event, now: float) -> None:
        match event:
            case events.ProcessReport():
                self._processes_seen(event, now)
            case events.ProcessesUnknown(reason):
                self._front.processes_unknown(reason, now)
                self.turns.tmux_seen((), now)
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
        self._marks.stop_waiting()
        command = self._front.command
        if command and exit_code is not None:
            self._ended(Ended(command.program, now - command.started_at, exit_code), now, True)
        return self._effects

    def away(self) -> Away:
        command = self._front.command
        program = command.program if command else None
        name = program.name if program and not program.interactive else None
        return self._away or Away(name, tuple(self.turns.working_places()))

    def advance(self, now: float) -> tuple[Status, list[Effect]]:
        front = self._front
        program, source = front.program()
        self._advance_turns(now)
        self._watch_prompt(program, now)
        went_on = self._ring and self.activity.output_at > self._ring.at + BACK_TO_WORK
        if went_on and self.activity.busy(now):
            self._ring = None
        questions = self._questions()
        if self._was_asking and not questions and not self._ring:
            self._marks.stop_waiting()  # it was answered from elsewhere, or withdrawn
        self._was_asking = bool(questions)
        state, reason, note = self._state(program, questions, now)
        if (program and program.agent) or self.turns.in_tmux or now >= self._long_at():
            self._effects.append(Suggest("keep_session"))
        listeners = front.report.listeners[:MAX_LISTENERS] if front.report else ()
        status = Status(
            program=program.name if program else None,
            kind=program.kind if program else "shell" if self._at_prompt() else "other",
            icon=program.icon if program else "",
            agent=program.agent if program else None,
            source=source,
            pid=program.pid if program else None,
            state=state,
            reason=reason,
            note=note or self._away_note,
            cwd=front.cwd,
            exit_code=front.exit_code,
            progress=self._progress,
            listeners=tuple(events.Listener(clean(a, 64), port) for a, port in listeners),
            addresses=self.buttons.shown(now),
            questions=questions,
            settled=self._settled(program, now),
        )
        effects, self._effects = self._effects, []
        return status, effects

    def timers(self, now: float) -> list[float]:
        timers = [self._settles_at, self._long_at(), *self.buttons.timers(), *self.prompt.timers()]
        timers += self.activity.timers(now)
        timers += [at for turn in self.turns for at in turn.timers()]
        return [at for at in timers if at < math.inf]

    def explain(self, now: float) -> list[Evidence]:
        of_turns = self.turns.explain(now)
        titled = any(item.source == "title" for item in of_turns)
        evidence = [
            item for item in self._front.explain(now) if not (titled and item.source == "title")
        ]
        if question := self.prompt.question:
            detail = f"the cursor rests behind: {question.text}"
            evidence.append(Evidence("screen", detail, now - question.since, True))
        if ring := self._ring:
            source = "notification" if ring.note else "bell"
            evidence.append(Evidence(source, ring.note or "it rang", now - ring.at, True))
        if self.activity.busy(now):
            evidence.append(Evidence("output", "steady", now - self.activity.output_at, False))
        return evidence + of_turns

    def _name(self) -> str:
        program = self._front.program()[0]
        return program.name if program else "A program"

    def _at_prompt(self) -> bool:
        return self._front.known and self._front.command is None

    def _long_at(self) -> float:
        command = self._front.command
        if command is None or (command.program and command.program.interactive):
            return math.inf
        return command.started_at + LONG_COMMAND

    def _processes_seen(self, report: events.ProcessReport, now: float) -> None:
        front = self._front
        ended = front.processes_seen(report, self.activity.entered_at, self.prompt.like_shell)
        if front.report is not report:
            return
        self._ended(ended, now, by_mark=False)
        self.turns.tmux_seen(report.tmux, now)
        program = front.program()[0]
        if front.command:
            self._settling.program_seen()
        elif not front.shell_busy:
            self._settling.idle_shell_seen(report.asked_at)
        everything = (report.foreground, *(pane.foreground for pane in report.tmux))
        alive = {report.shell.pid, *(process.pid for group in everything for process in group)}
        if front.command is None or (front.tmux_pane and program and program.kind == "shell"):
            self.buttons.processes_seen(None, alive if report.tmux else (), report.asked_at)
        elif program and program.pid is not None:
            self.buttons.processes_seen(program.pid, alive, report.asked_at)
        self._follow_agent(now)
        self._report_return(now)

    def _report_return(self, now: float) -> None:
        """Say what ended while a kept session was out of sight."""
        away, self._away, self.turns.were_working = self._away, None, ()
        if away and self._front.command is None and (away.command or away.working):
            name = clean(away.command or "The agent")
            self._away_note = f"{name} finished while you were away"
            self._effects += self._marks.rise("done", name, now, self._away_note, neutral=True)

    def _screen_seen(self, screen: events.ScreenSeen, now: float) -> None:
        pane, turn = self._front.tmux_pane, self.turns.front
        program = self._front.program()[0]
        if turn and not (pane and pane.screen is not None):
            turn.screen_seen(screen.lines, now)
        typed_by_user = (
            (program is None or program.interactive or program.kind == "shell")
            and self.activity.composing
            and self.activity.answers_key(self.activity.output_at)
        )
        hosted = pane is not None or (program is not None and program.hosts_shell)
        if (screen.alternate and not hosted) or (typed_by_user and not self.prompt.question):
            self.prompt.forget()
        else:
            self.prompt.screen_seen(screen, now)

    def _typed(self, lines: int, now: float) -> None:
        self.activity.typed(lines, now)
        self._settling.typed(lines, now)
        self._ring = self._away_note = None
        program = self._front.program()[0]
        if self._front.command is None or (program and program.kind == "shell"):
            self.buttons.expect_echo(lines)
        if self._at_prompt():
            self.turns.end_direct()
        elif self.turns.front:
            self.turns.front.typed(lines, now)

    def _follow_agent(self, now: float) -> None:
        front = self._front
        program = front.program()[0]
        if front.tmux_pane:
            return
        if program and program.agent:
            if turn := self.turns.follow(program, now):
                # It may have spoken before a report named it.
                if front.title_at >= self._ended_at:
                    turn.title_seen(front.title, now)
                if self._progress:
                    turn.progress_seen(True, now)
                if self._ring:
                    ring, self._ring = self._ring, None
                    self._marks.stop_waiting()
                    turn.notified(ring.note, now)
        elif self.turns.front and self.turns.front.rule is not self._catalog.agent_rule(None):
            self.turns.end_direct()

    def _reporting_turn(self, now: float) -> Turn:
        self._follow_agent(now)
        return self.turns.for_reports(self._name(), now)

    def _advance_turns(self, now: float) -> None:
        for turn in self.turns:
            if news := turn.advance(now):
                if news != "asked" and not self._questions():
                    self._marks.stop_waiting()
                note = turn.message or (turn.question.text if turn.question else None)
                self._effects += self._marks.rise(
                    _NEWS_MARKS[news], turn.program, now, note or None
                )

    def _rang(self, note: str | None, now: float) -> None:
        if self.turns.front:
            self.turns.front.notified(note, now)
        elif not self.turns.in_tmux:  # there, it is most likely an agent's, and those are watched
            self._ring = _Ring(note or (self._ring.note if self._ring else None), now)
            self._effects += self._marks.rise("waiting", self._name(), now, note)

    def _progress_set(self, progress: Progress | None, now: float) -> None:
        before, self._progress = self._progress, progress
        working = progress is not None and progress.state in ("value", "indeterminate")
        if progress and progress.state == "error" and not (before and before.state == "error"):
            self._effects += self._marks.rise("failed", self._name(), now)
        if self.turns.front:
            self.turns.front.progress_seen(working, now)
        elif working:
            self._ring = None
            if not self._questions():
                self._marks.stop_waiting()
        elif progress is None and before and before.state != "error":
            self._effects += self._marks.rise("done", self._name(), now)

    def _ended(self, ended: Ended | None, now: float, by_mark: bool) -> None:
        if ended is None:
            return
        if by_mark:
            self.buttons.clear()
        if self._questions():
            self._marks.stop_waiting()
        self._forget_program(now)
        if ended.duration < LONG_COMMAND or (ended.program and ended.program.kind == "shell"):
            return
        name, code = ended.program.name if ended.program else "A command", ended.exit_code
        if code is not None:
            self._effects += self._marks.rise(
                "failed" if code else "done", name, now, exit_code=code
            )
            return
        self._effects += self._marks.rise("done", name, now, UNKNOWN_EXIT, neutral=True)
        if not (ended.program and ended.program.interactive):
            self._effects.append(Suggest("shell_integration"))

    def _forget_program(self, now: float) -> None:
        self._ring, self._progress, self._ended_at = None, None, now
        self.turns.end_direct()
        self.turns.tmux_seen(self._front.report.tmux if self._front.report else (), now)
        self.prompt.forget()
        self.activity.calm()

    def _watch_prompt(self, program: Program | None, now: float) -> None:
        front = self._front
        may_prompt = (not self._at_prompt() or front.shell_busy) and not (
            program and (program.agent or program.pager or program.kind == "editor")
        )
        self.wants_screen = may_prompt or self.turns.front is not None
        if not may_prompt or self.turns.front:
            self.prompt.forget()
            return
        report, asked = front.report, self.prompt.question
        mode = report.tty_mode if report else None
        # `read -n 1` takes its key at once, and an Enter would answer whatever is asked next.
        single_key = bool(
            report and mode and not mode.canonical and _only_shells(report, self._catalog)
        )
        mode_at = report.asked_at if report else -math.inf if front.reporting else now
        self.prompt.update(self._name(), mode, mode_at, single_key, now)
        if (question := self.prompt.question) and question is not asked:
            self._effects += self._marks.rise("waiting", question.program, now, question.text)

    def _questions(self) -> tuple[Question, ...]:
        questions = self.turns.questions()
        if prompt := self.prompt.question:
            pane = self._front.tmux_pane
            where = (
                replace(prompt, tmux_pane=pane.id, tmux_window=clean(pane.window)) if pane else None
            )
            questions.append(where or prompt)
        return tuple(sorted(questions, key=lambda question: question.since))

    def _state(
        self, program: Program | None, questions: tuple[Question, ...], now: float
    ) -> tuple[State, Reason | None, str | None]:
        turn, front = self.turns.front, self._front
        if self.prompt.question:
            return "needs_you", "prompt", self.prompt.question.text
        if questions:
            asking = self.turns.at(questions[0].tmux_pane)
            return "needs_you", "question", (asking and asking.message) or questions[0].text or None
        if self._ring:
            return "needs_you", "bell", self._ring.note
        if turn and turn.phase == "finished" and (program is None or program.agent):
            return "needs_you", "finished", turn.message
        if turn and turn.phase == "working":
            return "running", None, None
        if self._at_prompt() or (turn and program and program.agent and turn.informed):
            return "idle", None, None
        if front.command and front.command.nested:
            working = front.inner is not None
        elif front.tmux_pane and program and program.kind == "shell":
            working = False
        elif program.interactive if program else front.command is None:
            working = self.activity.busy(now) or front.left_line_editor or bool(self._progress)
        else:
            working = front.command is not None or (program is not None and program.kind != "shell")
        return "running" if working else "idle", None, None

    def _settled(self, program: Program | None, now: float) -> bool:
        front, turn = self._front, self.turns.front
        command = front.inner if front.command and front.command.nested else front.command
        if command is None and not (program and program.agent):
            self._settles_at = self._settling.at_prompt(front.reporting, now)
        else:
            reacted_at = command.started_at if command and not command.marked else -math.inf
            if turn:
                reacted_at = turn.changed_at if turn.phase != "idle" else -math.inf
            self._settles_at = self._settling.in_program(turn is not None, reacted_at)
        return now >= self._settles_at


def _only_shells(report: events.ProcessReport, catalog: Catalog) -> bool:
    interpreters = [process._replace(argv=process.argv[:1]) for process in report.foreground]
    programs = (catalog.namer.from_processes([process]) for process in interpreters)
    return all(program and program.kind == "shell" for program in programs)
