"""Following an agent's screen from one reading to the next."""

import math
from collections.abc import Sequence

from vaulterm.smart.agents.claims import Claims, Source
from vaulterm.smart.agents.dialogs import read_dialog, same_question, wording
from vaulterm.smart.agents.screen import failure, input_row, live_line, screen_rows
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Question

REDRAW = 0.4  # seconds that a question may be missing from a screen caught mid-repaint
REFLOW = 3.0  # seconds that an agent may take to draw itself at a new height
AT_ONCE = 5.0  # seconds after Enter in which an error counts, though no work was seen


class ScreenWatch:
    """Makes the screen's claim, and keeps a question through repaints and resizes."""

    def __init__(self, claims: Claims) -> None:
        self.lines: Sequence[str] = ()
        self.question: Question | None = None
        self.askings = 0  # how many different questions it has shown
        self.leaves_at = math.inf  # when a question that is missing counts as gone
        self._claims = claims
        self._reflowed_at = -math.inf
        self.typed_at = -math.inf
        self._shown_at = -math.inf
        self._submitted = False  # the last key was Enter
        self._before_key: Sequence[str] = ()
        self._seen_prompt = False

    @property
    def announced(self) -> bool:
        """Something other than the screen says that the agent asks."""
        return any(source != "screen" for source in self._claims.standing("asking"))

    def typed(self, lines: int, now: float) -> None:
        self.typed_at, self._submitted, self._before_key = now, bool(lines), self.lines

    def instant_failure(self, rule: AgentRule, now: float) -> str | None:
        """An error that came too soon after the prompt for any work to show, as for a bad key."""
        if not (self._submitted and self._reflowed_at < self.typed_at and self._before_key):
            return None
        error = failure(rule, self.lines) if now < self.typed_at + AT_ONCE else None
        if error is None:
            return None
        old, new = (wording(x[: input_row(rule, x)]) for x in (self._before_key, self.lines))
        return None if old and (old.endswith(new) or new.endswith(old)) else error

    def seen(
        self, rule: AgentRule, program: str, lines: Sequence[str], busy: bool, now: float
    ) -> None:
        if self.lines and len(lines) != len(self.lines):
            self._reflowed_at = now
        self.lines = lines
        reflowing = self.typed_at < self._reflowed_at and now < self._reflowed_at + REFLOW
        if question := read_dialog(rule, program, lines, expected=self.announced):
            if not (self.question and (reflowing or same_question(question, self.question))):
                self._claims.withdraw("screen")
                self.askings += self.question is not None
                self._shown_at = now
            self.question, self.leaves_at = question, math.inf
            self._claims.observe("screen", "asking", question.text, now)
        elif self.question is None or (self.typed_at > self._shown_at and not reflowing):
            self.settle(rule, busy, now)
        else:
            self.leaves_at = min(self.leaves_at, now + (REFLOW if reflowing else REDRAW))

    def settle(self, rule: AgentRule, busy: bool, now: float) -> None:
        """No question is on the screen, so it shows either work or rest."""
        if self.question:
            self.question, self.leaves_at = None, math.inf
            keep: Source | None = "status report" if self._claims.exact else None
            self._claims.overrule("asking", now, keep=keep)
        rows = screen_rows(self.lines)
        line = live_line(rule.screen_working, rows)
        if rule.screen_prompt and rows and not line:
            at_prompt = matches(rule.screen_prompt, rows[-1]) and not (busy and self._echoes(rows))
            self._seen_prompt |= at_prompt
            # A long draft or a list of completions also moves the prompt off the last line.
            if self._seen_prompt and not at_prompt and (busy or self._submitted):
                line = "its prompt is gone"
        self._claims.observe("screen", "working" if line else "resting", line or "no question", now)

    def _echoes(self, rows: Sequence[str]) -> bool:
        """The last line is the task that was entered, as when a spinner under it was erased."""
        entered = screen_rows(self._before_key)[-1:] if self._submitted else []
        return entered == [rows[-1]] and len(rows[-1].split()) > 1
