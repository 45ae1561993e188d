"""Where one agent is in its turn: evidence becomes events, and events move it between phases."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from vaulterm.smart.agents import phases
from vaulterm.smart.agents.claims import AgentState, ClaimSource, StateClaims, TaskReports
from vaulterm.smart.agents.dialogs import (
    comparable_text,
    read_dialog,
    same_question,
    shows_key_hints,
)
from vaulterm.smart.agents.phases import TurnEvent, TurnPhase
from vaulterm.smart.agents.screen import find_failure, input_row, live_line, retry_note, screen_rows
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence, Mark, News, Progress, Question, TurnState, TurnStatus

REPAINT_SECONDS = 0.4  # a question may be missing this long from a screen caught mid-repaint
REFLOW_SECONDS = 3.0  # an agent may take this long to draw itself at a new height
INSTANT_FAILURE_SECONDS = 5.0  # an error this soon after Enter counts, though no work was seen
TURN_END_SECONDS = 2.0  # a turn with no sign of work for this long has finished


class AgentScreenReader:
    """Reads an agent's state from its screen, and keeps a question through repaints and resizes."""

    def __init__(self, claims: StateClaims) -> None:
        self.lines: Sequence[str] = ()
        self.question: Question | None = None
        self.question_replaced = False  # by another, with no work between; `Turn` resets it
        self.question_expires_at = math.inf  # when a question that is missing counts as gone
        self._claims = claims
        self._resized_at = self._typed_at = self._shown_at = -math.inf
        self._submitted = False  # the last key was Enter
        self._lines_at_key: Sequence[str] = ()
        self._had_prompt = False

    @property
    def expects_question(self) -> bool:
        """Something other than the screen says that the agent asks."""
        return any(source != "screen" for source in self._claims.sources_saying("asking"))

    def on_keys(self, lines: int, now: float) -> None:
        self._typed_at = now
        self._submitted = bool(lines)
        self._lines_at_key = self.lines

    def instant_failure(self, rule: AgentRule, now: float) -> str | None:
        """An error that came too soon after the prompt for any work to show, as for a bad key."""
        soon = self._submitted and now < self._typed_at + INSTANT_FAILURE_SECONDS
        comparable = self._lines_at_key and self._resized_at < self._typed_at
        if not (soon and comparable) or (error := find_failure(rule, self.lines)) is None:
            return None
        screens = self._lines_at_key, self.lines
        old, new = (comparable_text(lines[: input_row(rule, lines)]) for lines in screens)
        return None if old and (old.endswith(new) or new.endswith(old)) else error

    def read(
        self, rule: AgentRule, program: str, lines: Sequence[str], busy: bool, now: float
    ) -> None:
        if self.lines and len(lines) != len(self.lines):
            self._resized_at = now
        self.lines = lines
        reflowing = self._typed_at < self._resized_at and now < self._resized_at + REFLOW_SECONDS
        if question := read_dialog(rule, program, lines, expected=self.expects_question):
            if not (self.question and (reflowing or same_question(question, self.question))):
                self._claims.withdraw("screen")
                self.question_replaced |= self.question is not None
                self._shown_at = now
            self.question, self.question_expires_at = question, math.inf
            self._claims.observe("screen", "asking", question.text, now)
        elif self.question is None or (self._typed_at > self._shown_at and not reflowing):
            self.drop_question(rule, busy, now)
        else:
            grace = REFLOW_SECONDS if reflowing else REPAINT_SECONDS
            self.question_expires_at = min(self.question_expires_at, now + grace)

    def drop_question(self, rule: AgentRule, busy: bool, now: float) -> None:
        """No question is on the screen, so it shows either work or rest."""
        if self.question:
            self.question, self.question_expires_at = None, math.inf
            keep: ClaimSource | None = "status report" if self._claims.exact else None
            self._claims.overrule("asking", now, keep=keep)
        rows = screen_rows(self.lines)
        line = live_line(rule.screen_working, rows)
        if rule.screen_prompt and rows and not line:
            at_prompt = matches(rule.screen_prompt, rows[-1]) and not (busy and self._is_echo(rows))
            self._had_prompt |= at_prompt
            # A long draft or a list of completions also moves the prompt off the last line.
            if self._had_prompt and not at_prompt and (busy or self._submitted):
                line = "its prompt is gone"
        self._claims.observe("screen", "working" if line else "resting", line or "no question", now)

    def _is_echo(self, rows: Sequence[str]) -> bool:
        """The last line is the task that was entered, as when a spinner under it was erased."""
        entered = screen_rows(self._lines_at_key)[-1:] if self._submitted else []
        return entered == [rows[-1]] and len(rows[-1].split()) > 1


class Turn:
    """One agent's phase, with what it asks or last said. `advance` applies new evidence."""

    def __init__(
        self, rule: AgentRule, program: str, now: float, phase: TurnPhase = "starting"
    ) -> None:
        self.rule = rule
        self.program = program
        self.phase = phase
        self.started_at = self.changed_at = now
        self.question: Question | None = None
        self.message: str | None = None  # the agent's words with a question, retry or end
        self.reported_at = math.inf  # of the last status report
        self._claims = StateClaims()
        self._tasks = TaskReports()
        self._screen = AgentScreenReader(self._claims)
        # What the agent declared outright since the last `advance`, with its words.
        self._declared: tuple[TurnEvent, str | None] | None = None
        self._question_is_news = False  # the user has not been notified of `question`
        self._background_at: float | None = None  # when it replied with tasks still running

    @property
    def busy(self) -> bool:
        return self.phase in phases.BUSY

    @property
    def progress(self) -> Progress | None:
        """The progress that the agent's status reports give, during a turn."""
        return self._tasks.progress if self._in_turn else None

    @property
    def over(self) -> bool:
        """Whether the last turn finished or failed, and nothing was typed since."""
        return self.phase in phases.OVER

    @property
    def phase_is_known(self) -> bool:
        """False for "idle" while the screen is the only source, since that may hide work."""
        return self.phase != "idle" or bool(self._claims.sources - {"screen"})

    @property
    def reacted_at(self) -> float:
        """When the agent last began to work, asked a question or ended a turn."""
        return -math.inf if self.phase in phases.AT_REST else self.changed_at

    @property
    def _in_turn(self) -> bool:
        return self.busy or self.phase in phases.ASKING

    @property
    def _uses_status_reports(self) -> bool:
        """Whether the agent sends status reports, which come before hooks and notifications."""
        return self._claims.exact and self._in_turn

    def status(self) -> TurnStatus:
        agent = self.rule, self.program, self.started_at
        if self.over:
            state: TurnState = "failed" if self.phase == "failed" else "finished"
            return TurnStatus(*agent, state, self.changed_at, self.message)
        state = "working" if self.busy else "idle"
        return TurnStatus(*agent, "asking" if self.question else state)

    def on_acknowledged(self, ended_at: float, answered: bool, now: float) -> None:
        """The user has read the end of a turn. A later turn's end remains news."""
        if self.over and self.changed_at == ended_at:
            self.on_keys(int(answered), now)

    def on_title(self, title: str, now: float) -> None:
        if matches(self.rule.title_asking, title):
            self._claims.observe("title", "asking", title, now)
        elif matches(self.rule.title_working, title):
            if not (self.rule.spins_at_start and self.phase in phases.BEFORE_FIRST_TASK):
                self._claims.observe("title", "working", title, now)
        elif "title" in self._claims.sources or matches(self.rule.title_resting, title):
            self._claims.observe("title", "resting", title, now)

    def on_progress(self, working: bool, now: float, *, paused: bool = False) -> None:
        if working:
            self._claims.observe("progress", "working", "shown", now, resent=not self._in_turn)
        elif "progress" in self._claims.sources:
            self._claims.observe("progress", "resting", "cleared", now)
        if paused and self.rule.pauses_for_background:
            self._background_at = now

    def fail_if_task_failed(self, now: float) -> News | None:
        """Fail the turn if one of its tasks failed. Call it when status reports end."""
        failed = self._tasks.failure
        if failed is None or not self._move("error", now):
            return None
        self.message = failed.message
        return self._make_news("failed")

    def on_screen(self, lines: Sequence[str], now: float) -> None:
        self._screen.read(self.rule, self.program, lines, self._in_turn, now)
        if self.phase == "working":
            self.message = retry_note(self.rule, screen_rows(lines))
        elif self.phase == "failed":  # a report comes before the screen that has the words
            self.message = self.message or find_failure(self.rule, lines)

    def on_report(self, report: StatusReport, now: float) -> None:
        source: ClaimSource = "status report"
        self.reported_at = now
        self._claims.exact |= report.state == "idle" and not report.id
        match self._tasks.summarise(report):
            case None:
                self._claims.withdraw(source)
                self._claims.exact = False
            case StatusReport("blocked", message=message):
                self._declare_waiting(source, message, self._is_reminder(message), now)
            case StatusReport("working"):
                self._claims.observe(source, "working", "working", now, resent=not self._in_turn)
            case StatusReport("done" | "error" as state, message=message):
                self._declare_end(source, "done" if state == "done" else "error", message, now)
            case StatusReport(state):
                self._claims.observe(source, "resting", state, now)

    def on_hook(self, state: str, message: str | None, kind: str | None, now: float) -> None:
        reminder = kind == "idle_prompt" if kind else self._is_reminder(message)
        if kind == "background_tasks":
            self._background_at = now
        elif reminder or state in ("done", "failed"):
            self._background_at = None
        if self._uses_status_reports:
            return
        if state == "working":
            self._claims.declare("hook", "working", "prompt submitted", now)
        elif state in ("done", "failed") and not reminder:
            self._declare_end("hook", "done" if state == "done" else "error", message, now)
        elif kind != "auth_success":
            self._declare_waiting("hook", message, reminder, now)

    def on_notification(self, text: str | None, now: float) -> None:
        """Handle a notification, or with no text a bell."""
        exact = self._claims.exact
        if self._is_reminder(text) or matches(self.rule.message_failed, text or ""):
            self._background_at = None
        if self._uses_status_reports:
            return
        if self._is_reminder(text):
            self._declare_waiting("notification", text, True, now)
        elif text and not exact and matches(self.rule.message_asking, text):
            self._declare_waiting("notification", text, False, now)
        elif text and not exact and matches(self.rule.message_failed, text):
            self._declare_end("notification", "error", text, now)
        elif self.over:
            self.message = self.message or text
        elif not exact and self.phase not in phases.ASKING:
            self._claims.declare("notification", "resting", text or "bell", now)
            self._declared = self._declared or ("ring", text)

    def on_keys(self, lines: int, now: float) -> None:
        self._screen.on_keys(lines, now)
        if self.over:
            self._tasks.forget_failures()
        self._move("enter" if lines else "key", now)
        if lines and not self._screen.question:  # nothing else will say that it was answered
            sources: tuple[ClaimSource, ...] = ("hook", "notification", "status report")
            for source in sources[:2] if self._claims.exact else sources:
                if self._claims.state_of(source) == "asking":
                    self._claims.observe(source, "working", "answered", now)

    def advance(self, now: float) -> News | None:
        """Move to the phase that the claims point to, and return any news for the user."""
        if now >= self._screen.question_expires_at:
            self._screen.drop_question(self.rule, self._in_turn, now)
        event, words = self._next_event(now)
        self._declared = None
        moved = self._move(event, now)
        if words and (moved or event in ("question", "ring")) and self.phase != "seen":
            self.message = words
        if self.phase in phases.ASKING:
            return self._follow_question(now)
        self.question = None
        mark: Mark = "failed" if self.phase == "failed" else "done"
        return self._make_news(mark) if moved and self.over else None

    def timers(self) -> list[float]:
        timers = [self._screen.question_expires_at]
        if self.phase == "pausing":
            timers.append(self.changed_at + TURN_END_SECONDS)
        if self.question and self._question_is_news:
            timers.append(self.question.since + REPAINT_SECONDS)
        return timers

    def reread_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as `lines` show it now, or None if it left or changed."""
        if self.question is None or self.question.since != question.since:
            return None
        expected = self._screen.expects_question
        fresh = read_dialog(self.rule, question.program, lines, expected=expected)
        if not question.choices:  # known only from a report or a title, which still stands
            return question if fresh is None and self.question.text == question.text else None
        if fresh is None or not same_question(fresh, question):
            return None
        return replace(question, choices=fresh.choices)

    def explain(self, now: float) -> list[Evidence]:
        state: AgentState = "working" if self.phase == "working" else "resting"
        evidence = self._claims.explain("asking" if self.question else state, now)
        if (at := self._background_at) is not None:
            evidence.append(Evidence("hook", "working: background tasks", now - at, self.busy))
        return evidence

    def _make_news(self, mark: Mark) -> News:
        words = self.message or (self.question.text if self.question else None)
        return News(mark, self.program, words or None)

    def _is_reminder(self, message: str | None) -> bool:
        return matches(self.rule.message_reminder, message or "")

    def _declare_waiting(
        self, source: ClaimSource, message: str | None, reminder: bool, now: float
    ) -> None:
        """The agent asks a question, or with `reminder` only repeats that its turn is over."""
        if not reminder:
            self._claims.declare(source, "asking", message or "no message", now)
            self._declared = ("question", message)
        elif not self._screen.question:
            self._declare_end(source, "done", message, now)

    def _declare_end(
        self, source: ClaimSource, event: TurnEvent, message: str | None, now: float
    ) -> None:
        self._claims.overrule("asking", now)
        self._claims.declare(source, "resting", message or "turn over", now)
        self._declared = (event, message)

    def _next_event(self, now: float) -> tuple[TurnEvent, str | None]:
        """The one thing that the evidence says now, with the agent's words for it."""
        declared, words = self._declared or ("calm", None)
        if self._claims.sources_saying("asking"):
            return "question", words if declared == "question" else None
        if self._claims.sources_saying("working"):
            return "work", None
        if declared == "error":
            self._background_at = None
        if self._background_at is not None:
            return "work", None
        if declared in ("done", "error"):
            return declared, words
        if self.phase == "pausing" and now >= self.changed_at + TURN_END_SECONDS:
            error = find_failure(self.rule, self._screen.lines)
            return ("error", error) if error else ("done", words or self.message)
        if self.phase == "idle" and (error := self._screen.instant_failure(self.rule, now)):
            return "error", error
        return ("ring", words) if declared == "ring" else ("calm", None)

    def _move(self, event: TurnEvent, now: float) -> bool:
        phase = phases.TRANSITIONS[self.phase].get(event)
        if phase:
            self.phase, self.changed_at, self.message = phase, now, None
        return phase is not None

    def _follow_question(self, now: float) -> News | None:
        screen, old = self._screen, self.question
        fresh = old is None or screen.question_replaced
        screen.question_replaced = False
        self._question_is_news |= fresh
        question = screen.question or Question(
            self.program,
            self.message or "",
            takes_reply=not shows_key_hints(self.rule, screen.lines),
        )
        self.question = replace(question, since=old.since if old and not fresh else now)
        # A title comes just before the screen that has the words.
        ready = question.text or now >= self.question.since + REPAINT_SECONDS
        if self._question_is_news and ready:
            self._question_is_news = False
            return self._make_news("waiting")
        return None
