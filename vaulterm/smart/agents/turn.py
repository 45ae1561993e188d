"""Where one agent is in its turn, from evidence that may be partial, late or contradictory.

Each source makes a claim when what it says changes. A claim stands until its source says
something else, or until newer evidence from another source overrules it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from vaulterm.smart.agents.dialogs import find_question, same_question, screen_rows, working_line
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence, Question

Verdict: TypeAlias = Literal["working", "asking", "resting"]
Phase: TypeAlias = Literal["idle", "working", "asking", "finished"]
News: TypeAlias = Literal["asked", "finished", "failed"]

REST = 2.0  # seconds without a sign of work before a turn counts as finished
REDRAW = 0.4  # seconds that a question may be missing from a screen caught mid-repaint
LAG = 1.0  # seconds that a spinner may run on after the turn is reported over
MAX_TASKS = 32  # OSC 7501 records kept for one program

REPORT, HOOK, TITLE, SCREEN = "status report", "hook", "title", "screen"
PROGRESS, NOTIFICATION = "progress", "notification"


@dataclass(slots=True)
class _Claim:
    verdict: Verdict
    detail: str
    at: float
    overruled_at: float | None = None

    def __str__(self) -> str:
        return f"{self.verdict}{'' if self.overruled_at is None else ' (overruled)'}: {self.detail}"


class Turn:
    def __init__(self, rule: AgentRule, program: str, now: float) -> None:
        self.rule = rule
        self.program = program
        self.phase: Phase = "idle"
        self.changed_at = now
        self.question: Question | None = None
        self.message: str | None = None  # what the agent said as it asked or finished
        self.reported_at = math.inf  # its last status report
        self._claims: dict[str, _Claim] = {}
        self._tasks: dict[str, StatusReport] = {}
        self._rows: list[str] = []
        self._on_screen: Question | None = None
        self._left_screen_at: float | None = None
        self._quiet_since: float | None = None
        self._untold_since: float | None = None
        self._ending: News | None = None  # the agent said outright that its turn is over
        self._exact = False  # it reports every change of state itself
        self._worked = False
        self._reported = False
        self._seen_prompt = False
        self._submitted = False  # the last key was Enter
        self._starting = True  # it has had no task yet
        self._typed_at = self._asked_at = now

    @property
    def informed(self) -> bool:
        """Its phase can be trusted: it has had no task, or some source can tell work from rest."""
        told = self._worked or self._reported or bool(self._claims.keys() - {SCREEN})
        return told or self._starting

    @property
    def over(self) -> bool:
        """Its last turn finished or failed, and nothing was typed since."""
        return self.phase == "finished"

    @property
    def busy(self) -> bool:
        return self.phase == "working"

    @property
    def reacted_at(self) -> float:
        """When it last began to work, ask or be over."""
        return -math.inf if self.phase == "idle" else self.changed_at

    def reread(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as `lines` show it now, or None if it left or changed."""
        rows = screen_rows(lines)
        fresh = find_question(self.rule, question.program, rows, expected=self.announced)
        if not question.choices:  # known only from a report or a title, which still stands
            stands = self.question is not None and self.question.text == question.text
            return question if fresh is None and stands else None
        if fresh is None or not same_question(fresh, question):
            return None
        return replace(question, choices=fresh.choices)

    @property
    def announced(self) -> bool:
        """Something other than the screen says that it is asking."""
        return bool(set(self._standing("asking")) - {SCREEN})

    @property
    def _covered(self) -> bool:
        """Its own reports will say what happens next, sooner than a hook or a notification."""
        return self._exact and self.phase in ("working", "asking")

    def resume(self, now: float) -> None:
        """It was at work when last seen, before this pane lost sight of it."""
        self.phase, self.changed_at, self._worked = "working", now, True
        self._starting = False

    def title_seen(self, title: str, now: float) -> None:
        if matches(self.rule.title_asking, title):
            self._claim(TITLE, "asking", title, now)
        elif matches(self.rule.title_working, title):
            if not (self._starting and self.rule.spins_at_start):
                self._claim(TITLE, "working", title, now)
        elif TITLE in self._claims or matches(self.rule.title_resting, title):
            self._claim(TITLE, "resting", title, now)

    def progress_seen(self, working: bool, now: float) -> None:
        if working or PROGRESS in self._claims:
            verdict: Verdict = "working" if working else "resting"
            self._claim(PROGRESS, verdict, "shown" if working else "cleared", now)

    def screen_seen(self, lines: Sequence[str], now: float) -> None:
        self._rows = screen_rows(lines)
        self._read_screen(now)

    def report_seen(self, report: StatusReport, now: float) -> None:
        self.reported_at = now
        self._exact |= report.state == "idle" and not report.id
        if report.state == "clear":
            gone = f"{report.id}/" if report.id else ""
            self._tasks = {k: r for k, r in self._tasks.items() if not f"{k}/".startswith(gone)}
        elif report.id in self._tasks or len(self._tasks) < MAX_TASKS or not report.id:
            self._tasks[report.id] = report
        states = {task.state: task for task in self._tasks.values()}
        if task := states.get("blocked"):
            if matches(self.rule.message_reminder, task.message or ""):
                self._remind(REPORT, task.message, now)
            else:
                self._ask(REPORT, task.message, now)
        elif "working" in states:
            self._claim(REPORT, "working", "working", now)
        elif not states:
            self._claims.pop(REPORT, None)
            self._exact = False
        elif report.state in ("done", "error"):
            self._finish(REPORT, report.message, now, failed=report.state == "error")
        else:
            self._claim(REPORT, "resting", report.state, now)

    def hook_seen(self, state: str, message: str | None, kind: str | None, now: float) -> None:
        if self._covered:
            return
        if state == "working":
            self._claims.pop(HOOK, None)
            self._claim(HOOK, "working", "prompt submitted", now)
        elif kind == "idle_prompt" or (
            not kind and matches(self.rule.message_reminder, message or "")
        ):
            self._remind(HOOK, message, now)
        elif state == "done":
            self._finish(HOOK, message, now)
        elif kind != "auth_success":
            self._ask(HOOK, message, now)

    def notified(self, text: str | None, now: float) -> None:
        """A notification, or with no text a bell."""
        if self._covered:
            return
        if text and matches(self.rule.message_reminder, text):
            self._remind(NOTIFICATION, text, now)
        elif text and matches(self.rule.message_asking, text) and not self._exact:
            self._ask(NOTIFICATION, text, now)
        elif self.phase != "asking" and not self._exact:
            # It may be ringing for a question that the screen has yet to show, so this waits.
            self._claims[NOTIFICATION] = _Claim("resting", text or "bell", now)
            self._overrule("working", now)
            self._worked |= not self._reported
            self._starting = False
            self.message = text or self.message
        elif self.phase == "finished":
            self.message = self.message or text

    def typed(self, lines: int, now: float) -> None:
        self._typed_at, self._submitted = now, bool(lines)
        if self.phase == "finished":
            self._enter("idle", now)
        if lines:
            self._reported = self._starting = False
        if self._on_screen is None:  # nothing else will say that the question was answered
            for source in (HOOK, NOTIFICATION) if self._exact else (HOOK, NOTIFICATION, REPORT):
                if (claim := self._claims.get(source)) and claim.verdict == "asking" and lines:
                    self._claim(source, "working", "answered", now)

    def advance(self, now: float) -> News | None:
        """Weigh the claims, and say what is new."""
        if self._left_screen_at is not None and now >= self._left_screen_at + REDRAW:
            self._question_left(now)
        if self._standing("asking"):
            return self._be_asking(now)
        self.question = self._untold_since = None
        if self._standing("working"):
            self._quiet_since, self._ending = None, None
            self._worked, self._reported = True, False
            self._enter("working", now)
            return None
        self._starting &= not self._worked
        if self._worked and self._ending is None:
            if self._quiet_since is None:
                self._quiet_since = now
            if now < self._quiet_since + REST:
                if self.phase == "asking":
                    self._enter("working", now)
                return None
            self._ending = "finished"
        news, self._ending, self._quiet_since, self._worked = self._ending, None, None, False
        if news:
            self._reported = True
            self.phase, self.changed_at = "finished", now
        elif self.phase != "finished":
            self._enter("idle", now)
        return news

    def timers(self) -> list[float]:
        waits = (
            (self._quiet_since, REST),
            (self._left_screen_at, REDRAW),
            (self._untold_since, REDRAW),
        )
        return [start + wait for start, wait in waits if start is not None]

    def explain(self, now: float) -> list[Evidence]:
        verdict: Verdict = self.phase if self.phase in ("working", "asking") else "resting"
        decisive = self._standing(verdict)
        return [
            Evidence(
                source,
                str(claim),
                now - claim.at,
                source in decisive,
            )
            for source, claim in self._claims.items()
        ]

    def _standing(self, verdict: Verdict) -> list[str]:
        report = self._claims.get(REPORT)
        if self._exact and report and verdict == "working":
            return [REPORT] if report.verdict == "working" else []
        return [
            source
            for source, claim in self._claims.items()
            if claim.verdict == verdict and claim.overruled_at is None
        ]

    def _claim(self, source: str, verdict: Verdict, detail: str, now: float) -> None:
        old = self._claims.get(source)
        if old and old.verdict == verdict:
            # A spinner may be left over, but a report that is sent again is meant again.
            resent = source in (REPORT, PROGRESS) and self.phase in ("idle", "finished")
            moving = verdict == "working" and (resent or detail != old.detail)
            if moving and old.overruled_at is not None and now >= old.overruled_at + LAG:
                old.overruled_at = None
            old.detail = detail
            return
        self._claims[source] = _Claim(verdict, detail, now)
        if verdict == "working" and not (self._exact and source != REPORT):
            self._overrule("asking", now)
        elif old and old.verdict == "working" and (source != SCREEN or TITLE not in self._claims):
            # No hook fires on an interrupt, and an old spinner may be left on the screen.
            self._overrule("working", now, keep=TITLE if verdict == "resting" else None)

    def _overrule(self, verdict: Verdict, now: float, keep: str | None = None) -> None:
        for source, claim in self._claims.items():
            if claim.verdict == verdict and claim.overruled_at is None and source != keep:
                claim.overruled_at = now

    def _ask(self, source: str, message: str | None, now: float) -> None:
        self._claims.pop(source, None)
        self._claim(source, "asking", message or "no message", now)
        self._overrule("working", now)
        self.message = message

    def _finish(self, source: str, message: str | None, now: float, failed: bool = False) -> None:
        self._overrule("working", now)
        self._overrule("asking", now)
        self._claims[source] = _Claim("resting", message or "turn over", now)
        if not self._reported:
            self._ending, self.message = "failed" if failed else "finished", message

    def _remind(self, source: str, message: str | None, now: float) -> None:
        if not (self.phase == "asking" and self._on_screen):
            self._finish(source, message, now)

    def _read_screen(self, now: float) -> None:
        question = find_question(self.rule, self.program, self._rows, expected=self.announced)
        if question:
            if not (self._on_screen and self._on_screen.text == question.text):
                self._claims.pop(SCREEN, None)
            elif not same_question(question, self._on_screen):
                self._claims[SCREEN].overruled_at = None
            self._on_screen, self._left_screen_at = question, None
            self._claim(SCREEN, "asking", question.text, now)
        elif self._on_screen is None:
            self._read_work(now)
        elif self._typed_at > self._asked_at:
            self._question_left(now)
        elif self._left_screen_at is None:
            self._left_screen_at = now

    def _question_left(self, now: float) -> None:
        self._on_screen = self._left_screen_at = None
        self._overrule("asking", now, keep=REPORT if self._exact else None)
        self._read_work(now)

    def _read_work(self, now: float) -> None:
        line = working_line(self.rule, self._rows)
        if self.rule.screen_prompt and self._rows and not line:
            at_prompt = matches(self.rule.screen_prompt, self._rows[-1])
            # A long draft or a list of completions also moves the prompt off the last line.
            composing = self.phase in ("idle", "finished") and not self._submitted
            self._seen_prompt |= at_prompt
            if self._seen_prompt and not at_prompt and not composing:
                line = "its prompt is gone"
        self._claim(SCREEN, "working" if line else "resting", line or "no question", now)

    def _be_asking(self, now: float) -> News | None:
        self._quiet_since = self._ending = None
        old = self.question
        question = self._on_screen or Question(self.program, self.message or "")
        # A different question is a new one, even with no work in between.
        if old is None or (old.choices and question.choices and not same_question(old, question)):
            self._asked_at = self._untold_since = now
        self.question = replace(question, since=self._asked_at)
        if self.phase != "asking":
            self.phase, self.changed_at = "asking", now
        if self._untold_since is None or (not question.text and now < self._untold_since + REDRAW):
            return None  # a title comes just before the screen that has the words
        self._untold_since = None
        return "asked"

    def _enter(self, phase: Phase, now: float) -> None:
        if phase != self.phase:
            self.phase, self.changed_at, self.message = phase, now, None
