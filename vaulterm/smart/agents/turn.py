"""Where one agent is in its turn: evidence becomes cues, and cues move it between phases."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from vaulterm.smart.agents import phases
from vaulterm.smart.agents.claims import Claims, Source, Tasks, Verdict
from vaulterm.smart.agents.dialogs import read_dialog, same_question, shows_key_hints
from vaulterm.smart.agents.phases import Cue, Phase
from vaulterm.smart.agents.screen import failure, retry_note, screen_rows
from vaulterm.smart.agents.screen_watch import REDRAW, ScreenWatch
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence, Question

News: TypeAlias = Literal["asked", "finished", "failed"]

REST = 2.0  # seconds without a sign of work before a turn counts as finished

_NEWS: dict[Phase, News] = {"finished": "finished", "failed": "failed"}


class Turn:
    """One agent's phase, with what it asks or last said. `advance` weighs what it was told."""

    def __init__(self, rule: AgentRule, program: str, now: float) -> None:
        self.rule = rule
        self.program = program
        self.phase: Phase = "starting"
        self.changed_at = now
        self.question: Question | None = None
        self.message: str | None = None  # its words as it asked, retried, finished or failed
        self.reported_at = math.inf  # its last status report
        self._claims = Claims()
        self._tasks = Tasks()
        self._screen = ScreenWatch(self._claims)
        self._said: tuple[Cue, str | None] | None = None  # since the last `advance`
        self._asking = 0  # which of the screen's questions `question` is
        self._untold = False  # the user has yet to hear of `question`

    @property
    def busy(self) -> bool:
        return self.phase in phases.BUSY

    @property
    def over(self) -> bool:
        """Its last turn finished or failed, and nothing was typed since."""
        return self.phase in phases.OVER

    @property
    def informed(self) -> bool:
        """Its phase can be trusted. Idle cannot, while no source can tell work from rest."""
        return self.phase != "idle" or bool(self._claims.sources - {"screen"})

    @property
    def reacted_at(self) -> float:
        """When it last began to work, ask or be over."""
        return -math.inf if self.phase in phases.AT_REST else self.changed_at

    @property
    def typed_at(self) -> float:
        return self._screen.typed_at

    @property
    def _in_turn(self) -> bool:
        return self.busy or self.phase in phases.ASKING

    @property
    def _covered(self) -> bool:
        """Its own reports will say what happens next, sooner than a hook or a notification."""
        return self._claims.exact and self._in_turn

    def resume(self, now: float) -> None:
        """It was at work when last seen, before this pane lost sight of it."""
        self._move("work", now)

    def title_seen(self, title: str, now: float) -> None:
        if matches(self.rule.title_asking, title):
            self._claims.observe("title", "asking", title, now)
        elif matches(self.rule.title_working, title):
            if not (self.rule.spins_at_start and self.phase in phases.UNTASKED):
                self._claims.observe("title", "working", title, now)
        elif "title" in self._claims.sources or matches(self.rule.title_resting, title):
            self._claims.observe("title", "resting", title, now)

    def progress_seen(self, working: bool, now: float) -> None:
        if working:
            self._claims.observe("progress", "working", "shown", now, resent=not self._in_turn)
        elif "progress" in self._claims.sources:
            self._claims.observe("progress", "resting", "cleared", now)

    def screen_seen(self, lines: Sequence[str], now: float) -> None:
        self._screen.seen(self.rule, self.program, lines, self._in_turn, now)
        if self.phase == "working":
            self.message = retry_note(self.rule, screen_rows(lines))
        elif self.phase == "failed":  # a report comes before the screen that has the words
            self.message = self.message or failure(self.rule, lines)

    def report_seen(self, report: StatusReport, now: float) -> None:
        source: Source = "status report"
        self.reported_at = now
        self._claims.exact |= report.state == "idle" and not report.id
        match self._tasks.summarise(report):
            case None:
                self._claims.withdraw(source)
                self._claims.exact = False
            case StatusReport("blocked", message=message):
                self._called(source, message, self._is_reminder(message), now)
            case StatusReport("working"):
                self._claims.observe(source, "working", "working", now, resent=not self._in_turn)
            case StatusReport("done" | "error" as state, message=message):
                self._ended(source, "done" if state == "done" else "error", message, now)
            case StatusReport(state):
                self._claims.observe(source, "resting", state, now)

    def hook_seen(self, state: str, message: str | None, kind: str | None, now: float) -> None:
        if self._covered:
            return
        reminder = kind == "idle_prompt" if kind else self._is_reminder(message)
        if state == "working":
            self._claims.declare("hook", "working", "prompt submitted", now)
        elif state in ("done", "failed") and not reminder:
            self._ended("hook", "done" if state == "done" else "error", message, now)
        elif kind != "auth_success":
            self._called("hook", message, reminder, now)

    def notified(self, text: str | None, now: float) -> None:
        """A notification, or with no text a bell."""
        exact = self._claims.exact
        if self._covered:
            return
        if self._is_reminder(text):
            self._called("notification", text, True, now)
        elif text and not exact and matches(self.rule.message_asking, text):
            self._called("notification", text, False, now)
        elif text and not exact and matches(self.rule.message_failed, text):
            self._ended("notification", "error", text, now)
        elif self.over:
            self.message = self.message or text
        elif not exact and self.phase not in phases.ASKING:
            self._claims.declare("notification", "resting", text or "bell", now)
            self._said = self._said or ("ring", text)

    def typed(self, lines: int, now: float) -> None:
        self._screen.typed(lines, now)
        self._move("enter" if lines else "key", now)
        if lines and not self._screen.question:  # nothing else will say that it was answered
            sources: tuple[Source, ...] = ("hook", "notification", "status report")
            for source in sources[:2] if self._claims.exact else sources:
                if self._claims.verdict_of(source) == "asking":
                    self._claims.observe(source, "working", "answered", now)

    def advance(self, now: float) -> News | None:
        """Weigh the claims, and say what is new."""
        if now >= self._screen.leaves_at:
            self._screen.settle(self.rule, self._in_turn, now)
        cue, words = self._cue(now)
        self._said = None
        moved = self._move(cue, now)
        if words and (moved or cue in ("question", "ring")) and self.phase != "seen":
            self.message = words
        if self.phase in phases.ASKING:
            return self._follow_question(now)
        self.question = None
        return _NEWS.get(self.phase) if moved else None

    def timers(self) -> list[float]:
        timers = [self._screen.leaves_at]
        if self.phase == "pausing":
            timers.append(self.changed_at + REST)
        if self.question and self._untold:
            timers.append(self.question.since + REDRAW)
        return [at for at in timers if at < math.inf]

    def reread(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as `lines` show it now, or None if it left or changed."""
        if self.question is None or self.question.since != question.since:
            return None
        fresh = read_dialog(self.rule, question.program, lines, expected=self._screen.announced)
        if not question.choices:  # known only from a report or a title, which still stands
            return question if fresh is None and self.question.text == question.text else None
        if fresh is None or not same_question(fresh, question):
            return None
        return replace(question, choices=fresh.choices)

    def explain(self, now: float) -> list[Evidence]:
        verdict: Verdict = "working" if self.phase == "working" else "resting"
        return self._claims.explain("asking" if self.question else verdict, now)

    def _is_reminder(self, message: str | None) -> bool:
        return matches(self.rule.message_reminder, message or "")

    def _called(self, source: Source, message: str | None, reminder: bool, now: float) -> None:
        """It asks, or only reminds the user that its turn is over."""
        if not reminder:
            self._claims.declare(source, "asking", message or "no message", now)
            self._said = ("question", message)
        elif not self._screen.question:
            self._ended(source, "done", message, now)

    def _ended(self, source: Source, cue: Cue, message: str | None, now: float) -> None:
        self._claims.overrule("asking", now)
        self._claims.declare(source, "resting", message or "turn over", now)
        self._said = (cue, message)

    def _cue(self, now: float) -> tuple[Cue, str | None]:
        """The one thing that the evidence says now, with the agent's words for it."""
        said, words = self._said or ("calm", None)
        if self._claims.standing("asking"):
            return "question", words if said == "question" else None
        if self._claims.standing("working"):
            return "work", None
        if said in ("done", "error"):
            return said, words
        if self.phase == "pausing" and now >= self.changed_at + REST:
            error = failure(self.rule, self._screen.lines)
            return ("error", error) if error else ("done", words or self.message)
        if self.phase == "idle" and (error := self._screen.instant_failure(self.rule, now)):
            return "error", error
        return ("ring", words) if said == "ring" else ("calm", None)

    def _move(self, cue: Cue, now: float) -> bool:
        phase = phases.TRANSITIONS[self.phase].get(cue)
        if phase:
            self.phase, self.changed_at, self.message = phase, now, None
        return phase is not None

    def _follow_question(self, now: float) -> News | None:
        screen, old = self._screen, self.question
        # A different question is a new one, even with no work in between.
        fresh = old is None or self._asking != screen.askings
        self._asking, self._untold = screen.askings, self._untold or fresh
        question = screen.question or Question(
            self.program,
            self.message or "",
            takes_reply=not shows_key_hints(self.rule, screen.lines),
        )
        self.question = replace(question, since=old.since if old and not fresh else now)
        # A title comes just before the screen that has the words.
        if self._untold and (question.text or now >= self.question.since + REDRAW):
            self._untold = False
            return "asked"
        return None
