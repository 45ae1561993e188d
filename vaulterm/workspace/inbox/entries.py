"""What the Inbox lists: every open question, then every other piece of news."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import monotonic

from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.events import Looking, Tick
from vaulterm.smart.status import URGENCY, Choice, Mark, Question
from vaulterm.smart.wording import MARK_NOTES, detail
from vaulterm.workspace.pane.pane import Pane

# Wider than what makes a line a password prompt: to conceal a reply needlessly costs little.
_SECRET = re.compile(
    r"(?i)pass(wor[dt]|phrase|code|wd)|secret|token|credential|\b(api|access|private).?key|\bpin\b"
    r"|kennwort|mot de passe|contraseña|senha|wachtwoord|hasło|парол|密码|密碼|パスワード|비밀번호"
)


@dataclass(frozen=True)
class Entry:
    """A question, an agent's turn that is over, or a pane's mark."""

    pane: Pane
    mark: Mark
    since: float
    program: str
    text: str
    question: Question | None = None
    turn: Turn | None = None  # the agent that asks, or whose turn is over
    tmux_pane: str | None = None
    tmux_window: str | None = None
    neutral: bool = False  # it ended, and nobody knows how

    @property
    def place(self) -> tuple[str, str | None]:
        return self.pane.id, self.tmux_pane

    @property
    def key(self) -> tuple[str, str | None, float]:
        """The same for as long as it is the same asking, or the same news."""
        return *self.place, self.since

    @property
    def choices(self) -> tuple[Choice, ...]:
        return self.question.choices if self.question else ()

    @property
    def takes_reply(self) -> bool:
        return self.question.takes_reply if self.question else self.turn is not None

    @property
    def secret(self) -> bool:
        """The reply must not be drawn. A full-screen box may name it anywhere, or in an option."""
        question, pane = self.question, self.pane
        if question is None or self.turn:
            return False
        words = [question.text]
        if self.tmux_pane or pane.emulator.modes.alternate_screen:
            words += question.context
            running = pane.report.foreground if pane.report else ()
            words += (word for each in running for word in each.argv if word.startswith("--"))
        return question.secret or any(map(_SECRET.search, words))

    def dismiss(self, *, answered: bool = False) -> None:
        """The user has read it here, which counts as a look. A question stays until answered."""
        if self.turn and not self.question:
            self.turn.typed(int(answered), monotonic())
        for event in (Looking(True), Looking(self.pane.looking), Tick()):
            self.pane.tell(event)


def list_entries(panes: Iterable[Pane]) -> list[Entry]:
    entries = [entry for pane in panes for entry in _entries_of(pane)]
    return sorted(entries, key=lambda each: (not each.question, URGENCY[each.mark], each.since))


def _entries_of(pane: Pane) -> list[Entry]:
    entries = [*_questions(pane), *_turns_over(pane)]
    status = pane.status
    if status.mark and not any(entry.mark == status.mark for entry in entries):
        program = status.news.subject if status.news else status.program or pane.host_label
        facts = (MARK_NOTES[status.mark], detail(status.news) if status.news else None)
        text = status.note or " · ".join(filter(None, facts))
        since = status.marked_at or 0.0
        entries.append(Entry(pane, status.mark, since, program, text, neutral=status.neutral))
    return entries


def _questions(pane: Pane) -> Iterator[Entry]:
    agents = pane.sensor.watcher.agents if pane.sensor else None
    for question in pane.status.questions:
        turn = agents.at(question.tmux_pane) if agents else None
        yield Entry(
            pane,
            "waiting",
            question.since,
            question.program,
            question.text or MARK_NOTES["waiting"],
            question,
            turn if turn and turn.question else None,
            question.tmux_pane,
            question.tmux_window,
        )


def _turns_over(pane: Pane) -> Iterator[Entry]:
    agents = pane.sensor.watcher.agents if pane.sensor else None
    for turn, tmux_pane, window in agents.turns_over() if agents else ():
        mark: Mark = "failed" if turn.phase == "failed" else "done"
        text = turn.message or MARK_NOTES[mark]
        yield Entry(pane, mark, turn.changed_at, turn.program, text, None, turn, tmux_pane, window)
