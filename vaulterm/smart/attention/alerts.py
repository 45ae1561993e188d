"""A pane's mark, which is the most urgent thing that the user has not seen, and what raises it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.foreground.commands import CommandName, EndedCommand
from vaulterm.smart.status import (
    URGENCY,
    Effect,
    Mark,
    NewsCause,
    Notify,
    Progress,
    Question,
    SuggestIntegration,
)

NAME_WAIT_SECONDS = 0.5  # news this soon after Enter waits for its program's name
LONG_COMMAND_SECONDS = 10.0
BACK_TO_WORK_SECONDS = 2.0  # steady output this long after a bell means that it is not waiting

_STOP_CODES = (146, 147, 148)  # 128 plus SIGTSTP on BSD, SIGSTOP and SIGTSTP on Linux


class Marks:
    """Keeps the news behind the mark until the user looks."""

    def __init__(self) -> None:
        self.looking = False
        self.news: Notify | None = None
        self.at: float | None = None

    @property
    def mark(self) -> Mark | None:
        return self.news.mark if self.news else None

    def look(self, looking: bool) -> None:
        self.looking = looking
        if looking:
            self.news = self.at = None

    def raise_mark(self, news: Notify, now: float) -> bool:
        """Whether the news made the mark more urgent."""
        old = self.news
        if self.looking or URGENCY[news.mark] > URGENCY[self.mark]:
            return False
        if old and old.mark == news.mark:
            # A bell that follows a message does not wipe it out.
            self.news = news if news.ending else replace(news, said=news.said or old.said)
            return False
        self.news, self.at = news, now
        return True

    def clear_waiting(self) -> None:
        if self.mark == "waiting":
            self.news = self.at = None


class DeferredNews:
    """Holds back news from a command that has no name yet, and would be named as its shell."""

    def __init__(self, marks: Marks) -> None:
        self.due = math.inf
        self._marks = marks
        self._held: Notify | None = None

    def filter(
        self, effects: list[Effect], name: str, unseen_since: float, now: float
    ) -> list[Effect]:
        """Return the effects that are due. `unseen_since`: the last Enter with no report yet."""
        if now >= unseen_since + NAME_WAIT_SECONDS:
            return self.release(name) + effects
        for effect in effects:
            if isinstance(effect, Notify) and effect.subject == name:
                self._held, self.due = effect, unseen_since + NAME_WAIT_SECONDS
        return [effect for effect in effects if effect is not self._held]

    def release(self, name: str) -> list[Effect]:
        held, self._held, self.due = self._held, None, math.inf
        if held is None:
            return []
        if self._marks.news and self._marks.mark == held.mark:
            self._marks.news = replace(self._marks.news, subject=name)
        return [replace(held, subject=name)]


class BellRing(NamedTuple):
    """A bell, or a notification with its text."""

    note: str | None
    at: float


class MarkRaiser:
    """Turns bells, questions, progress and endings into marks, and collects their effects."""

    def __init__(self, marks: Marks) -> None:
        self.ring: BellRing | None = None
        self.progress: Progress | None = None
        self.missed: Notify | None = None  # shown even to a user who is looking as they return
        self._marks = marks
        self._asking = False
        self._prompts: set[tuple[str | None, float]] = set()
        self._effects: list[Effect] = []

    def take_effects(self) -> list[Effect]:
        effects, self._effects = self._effects, []
        return effects

    def typed(self) -> None:
        self.ring = self.missed = None

    def rang(self, program: str, note: str | None, now: float) -> None:
        self.ring = BellRing(note or (self.ring.note if self.ring else None), now)
        self._raise(Notify("waiting", program, note), now)

    def withdraw_ring(self) -> BellRing | None:
        ring, self.ring = self.ring, None
        if ring and not self._asking:
            self._marks.clear_waiting()
        return ring

    def output_seen(self, activity: Activity, now: float) -> None:
        went_on = self.ring and activity.output_at > self.ring.at + BACK_TO_WORK_SECONDS
        if went_on and now < activity.busy_until:
            self.ring = None

    def prompts_open(self, prompts: Sequence[Question], now: float) -> None:
        before, self._prompts = self._prompts, {(each.tmux_pane, each.since) for each in prompts}
        for prompt in prompts:
            if (prompt.tmux_pane, prompt.since) not in before:
                text = None if prompt.quotes_command else prompt.text
                self._raise(Notify("waiting", prompt.program, text), now)

    def questions_open(self, asking: bool) -> None:
        if self._asking and not asking and not self.ring:
            self._marks.clear_waiting()  # it was answered from elsewhere, or withdrawn
        self._asking = asking

    def turn_changed(self, news: Notify, now: float) -> None:
        if news.mark != "waiting":
            self.progress = None  # after an interrupt, no hook takes the bar away
        self._raise(news, now)

    def progress_set(
        self, program: str, progress: Progress | None, turn: Turn | None, now: float
    ) -> None:
        before, self.progress = self.progress, progress
        failed_before = before is not None and before.state == "error"
        state = progress.state if progress else None
        working = state in ("value", "indeterminate")
        if state == "error" and not failed_before:
            self._raise(Notify("failed", program), now)
        if turn:
            turn.progress_seen(working, now, paused=state == "paused")
        elif working:
            self.ring = None
            if not self._asking:
                self._marks.clear_waiting()
        elif progress is None and before and not failed_before:
            self._raise(Notify("done", program), now)

    def program_left(self) -> None:
        self.ring = self.progress = None
        self.questions_open(False)

    def command_ended(self, ended: EndedCommand, now: float, *, in_tmux: bool = False) -> None:
        program = ended.program
        suspended = ended.suspended or ended.exit_code in _STOP_CODES
        if (
            suspended
            or ended.duration < LONG_COMMAND_SECONDS
            or (program and program.kind == "shell")
        ):
            return
        mark: Mark = "failed" if ended.exit_code else "done"
        self._raise(_command_news(mark, ended.subject, ended.exit_code, "exited"), now)
        if ended.exit_code is None and not in_tmux and not (program and program.interactive):
            self._effects.append(SuggestIntegration())

    def ended_while_away(
        self, mark: Mark, subject: CommandName, exit_code: int | None, now: float
    ) -> None:
        self.missed = _command_news(mark, subject, exit_code, "while_away")
        self._raise(self.missed, now)

    def link_lost_during(self, subject: CommandName, now: float) -> None:
        self._marks.clear_waiting()
        self._raise(_command_news("failed", subject, None, "link_lost"), now)

    def _raise(self, news: Notify, now: float) -> None:
        if self._marks.raise_mark(news, now):
            self._effects.append(news)


def _command_news(mark: Mark, name: CommandName, exit_code: int | None, cause: NewsCause) -> Notify:
    return Notify(mark, name.text, None, exit_code, cause, name.redacted)
