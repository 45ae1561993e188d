"""A pane's mark, which is the most urgent thing that the user has not seen, and what raises it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.foreground.commands import CommandName, EndedCommand
from vaulterm.smart.status import (
    URGENCY,
    Effect,
    Mark,
    News,
    NewsCause,
    Progress,
    Question,
    SuggestIntegration,
)

LONG_COMMAND_SECONDS = 10.0
BACK_TO_WORK_SECONDS = 2.0  # steady output this long after a bell shows that nothing waits

_STOP_CODES = (146, 147, 148)  # 128 plus SIGTSTP on BSD, SIGSTOP and SIGTSTP on Linux


class BellRing(NamedTuple):
    """A bell, or a notification with its text."""

    note: str | None
    at: float


class Alerts:
    """Turns bells, questions, progress and endings into a mark, and queues their effects."""

    def __init__(self) -> None:
        self.looking = False
        self.news: News | None = None  # what raised the mark, until the user looks
        self.marked_at: float | None = None
        self._suggested_integration = False
        self.reset_for_new_shell()

    def reset_for_new_shell(self) -> None:
        """Forget all but the mark."""
        self.ring: BellRing | None = None
        self.progress: Progress | None = None
        self.missed: News | None = None  # shown even to a user who is looking as they return
        self.deferred_until = math.inf
        self._deferred: News | None = None
        self._has_questions = False
        self._prompts: set[tuple[str | None, float]] = set()
        self._effects: list[Effect] = []

    @property
    def mark(self) -> Mark | None:
        return self.news.mark if self.news else None

    def set_looking(self, looking: bool) -> None:
        self.looking = looking
        if looking:
            self.news = self.marked_at = None

    def take_effects(self, program: str, now: float, defer_until: float = 0.0) -> list[Effect]:
        """Take the queued effects. News that names `program` is held back until `defer_until`.

        Just after Enter, `program` is still the shell. The news gets the command's name later.
        """
        effects, self._effects = self._effects, []
        if now < defer_until:
            for effect in effects:
                if isinstance(effect, News) and effect.subject == program:
                    self._deferred, self.deferred_until = effect, defer_until
            return [effect for effect in effects if effect is not self._deferred]
        self.deferred_until = math.inf
        deferred, self._deferred = self._deferred, None
        if deferred is None:
            return effects
        if self.news and self.mark == deferred.mark:
            self.news = replace(self.news, subject=program)
        return [replace(deferred, subject=program), *effects]

    def on_keys(self) -> None:
        self.ring = self.missed = None

    def on_ring(self, program: str, note: str | None, now: float) -> None:
        self.ring = BellRing(note or (self.ring.note if self.ring else None), now)
        self._raise(News("waiting", program, note), now)

    def withdraw_ring(self) -> BellRing | None:
        ring, self.ring = self.ring, None
        if ring and not self._has_questions:
            self._clear_waiting()
        return ring

    def on_steady_output(self, output_at: float) -> None:
        if self.ring and output_at > self.ring.at + BACK_TO_WORK_SECONDS:
            self.ring = None

    def alert_on_new_prompts(self, prompts: Sequence[Question], now: float) -> None:
        before, self._prompts = self._prompts, {(each.tmux_pane, each.since) for each in prompts}
        for prompt in prompts:
            if (prompt.tmux_pane, prompt.since) not in before:
                text = None if prompt.quotes_command else prompt.text
                self._raise(News("waiting", prompt.program, text), now)

    def set_has_questions(self, asking: bool) -> None:
        if self._has_questions and not asking and not self.ring:
            self._clear_waiting()  # the question was answered from elsewhere, or withdrawn
        self._has_questions = asking

    def on_turn_changed(self, news: News, now: float) -> None:
        if news.mark != "waiting":
            self.progress = None  # after an interrupt, no hook takes the bar away
        self._raise(news, now)

    def on_progress_set(
        self, program: str, progress: Progress | None, turn: Turn | None, now: float
    ) -> None:
        before, self.progress = self.progress, progress
        failed_before = before is not None and before.state == "error"
        state = progress.state if progress else None
        working = state in ("value", "indeterminate")
        if state == "error" and not failed_before:
            self._raise(News("failed", program), now)
        if turn:
            turn.on_progress(working, now, paused=state == "paused")
        elif working:
            self.ring = None
            if not self._has_questions:
                self._clear_waiting()
        elif progress is None and before and not failed_before:
            self._raise(News("done", program), now)

    def on_program_left(self) -> None:
        self.ring = self.progress = None
        self.set_has_questions(False)

    def on_command_ended(self, ended: EndedCommand, now: float, *, in_tmux: bool = False) -> None:
        """Mark the pane as done or failed, if the command was a long one."""
        program = ended.program
        suspended = ended.suspended or ended.exit_code in _STOP_CODES
        is_shell = program and program.kind == "shell"
        if suspended or is_shell or ended.duration < LONG_COMMAND_SECONDS:
            return
        mark: Mark = "failed" if ended.exit_code else "done"
        self.mark_ended(mark, ended.subject, "exited", ended.exit_code, now)
        integration_helps = not (in_tmux or (program and program.interactive))
        if ended.exit_code is None and integration_helps and not self._suggested_integration:
            self._suggested_integration = True
            self._effects.append(SuggestIntegration())

    def mark_ended(
        self, mark: Mark, name: CommandName, cause: NewsCause, exit_code: int | None, now: float
    ) -> None:
        news = News(mark, name.text, None, exit_code, cause, name.redacted)
        if cause == "while_away":
            self.missed = news
        elif cause == "link_lost":
            self._clear_waiting()
        self._raise(news, now)

    def _raise(self, news: News, now: float) -> None:
        """Set the mark, unless the user is looking. Only a more urgent mark is an effect."""
        old = self.news
        if self.looking or URGENCY[news.mark] > URGENCY[self.mark]:
            return
        if old and old.mark == news.mark:
            # A bell that follows a message does not wipe it out.
            self.news = news if news.cause else replace(news, message=news.message or old.message)
        else:
            self.news, self.marked_at = news, now
            self._effects.append(news)

    def _clear_waiting(self) -> None:
        if self.mark == "waiting":
            self.news = self.marked_at = None
