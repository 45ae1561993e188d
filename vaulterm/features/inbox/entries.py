"""What the Inbox lists: every open question, then every other piece of news."""

import hashlib
from collections.abc import Iterable, Iterator
from time import monotonic

from msgspec import Struct

from vaulterm.base.secret_labels import names_secret
from vaulterm.smart.agents.dialogs import comparable_text
from vaulterm.smart.events import LookingChanged, Tick, TmuxPane, TurnAcknowledged
from vaulterm.smart.status import URGENCY, Choice, Mark, Question, TurnStatus
from vaulterm.smart.waiting.answers import default_choice
from vaulterm.smart.wording import MARK_NOTES, detail
from vaulterm.workspace.pane.pane import Pane

REACTION_SECONDS = 1.0  # for a program that got keys to take its question off the screen


class InboxEntry(Struct, frozen=True):
    """A question, an agent's turn that is over, or a pane's mark."""

    id: str  # a question that is asked again gets a new one
    pane: Pane
    mark: Mark
    since: float
    program: str
    text: str
    question: Question | None = None
    turn: TurnStatus | None = None  # the agent that asks, or whose turn is over
    connections: int = 0  # the pane's count when this was listed, to notice a reconnection
    neutral: bool = False  # a command ended, and its exit code is unknown

    @property
    def tmux_pane(self) -> str | None:
        return source.tmux_pane if (source := self.question or self.turn) else None

    @property
    def tmux_window(self) -> str | None:
        return source.tmux_window if (source := self.question or self.turn) else None

    @property
    def tmux_report(self) -> TmuxPane | None:
        return self.pane.report.find_tmux_pane(self.tmux_pane) if self.pane.report else None

    @property
    def place(self) -> tuple[str, str | None]:
        return self.pane.id, self.tmux_pane

    @property
    def being_answered(self) -> bool:
        return self.id in self.pane.question_log.history_of(self.tmux_pane).answering

    @property
    def choices(self) -> tuple[Choice, ...]:
        return self.question.choices if self.question else ()

    @property
    def default_choice(self) -> int:
        return 0 if self.turn else default_choice(self.text, self.choices)

    @property
    def text_choice(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.takes_text), None)

    @property
    def takes_reply(self) -> bool:
        return self.question.takes_reply if self.question else self.turn is not None

    @property
    def secret(self) -> bool:
        """Whether to hide the reply. A full-screen box may name a secret anywhere in it."""
        question, pane = self.question, self.pane
        if question is None or self.turn:
            return False
        words = [question.text]
        if self.tmux_pane or pane.emulator.modes.alternate_screen:
            words += question.context
            running = pane.report.foreground if pane.report else ()
            words += (word for each in running for word in each.argv if word.startswith("--"))
        return question.secret or any(map(names_secret, words))

    def dismiss(self, *, answered: bool = False) -> None:
        """Clear the mark, as a look at the pane would. A question stays until answered."""
        if self.turn and not self.question:
            self.pane.handle_event(TurnAcknowledged(self.tmux_pane, self.since, answered))
        for event in (LookingChanged(True), LookingChanged(self.pane.looking), Tick()):
            self.pane.handle_event(event)


def list_entries(panes: Iterable[Pane]) -> list[InboxEntry]:
    entries = [entry for pane in panes for entry in _pane_entries(pane)]
    return sorted(entries, key=lambda each: (not each.question, URGENCY[each.mark], each.since))


def _pane_entries(pane: Pane) -> list[InboxEntry]:
    entries = [*_question_entries(pane), *_turn_entries(pane)]
    status = pane.status
    if status.mark and not any(entry.mark == status.mark for entry in entries):
        program = status.news.subject if status.news else status.program or pane.host_label
        facts = (MARK_NOTES[status.mark], detail(status.news) if status.news else None)
        text = status.note or " · ".join(filter(None, facts))
        since = status.marked_at or 0.0
        name = _entry_id(pane, None, status.mark, since)
        entries.append(
            InboxEntry(name, pane, status.mark, since, program, text, neutral=status.neutral)
        )
    return [entry for entry in entries if not _awaits_reaction(entry)]


def _awaits_reaction(entry: InboxEntry) -> bool:
    """Whether keys may have answered the question, and the host has not reported since."""
    ended_at, report = (
        entry.pane.question_log.history_of(entry.tmux_pane).ended_at,
        entry.pane.report,
    )
    reported_at = report.asked_at if report else monotonic() - (entry.pane.session.round_trip or 0)
    asked_before = entry.question is not None and entry.since <= ended_at
    return asked_before and reported_at < ended_at + REACTION_SECONDS


def _entry_id(pane: Pane, tmux_pane: str | None, *facts: object) -> str:
    whole = pane.marker, pane.question_log.connections, tmux_pane, facts
    return hashlib.blake2s(ascii(whole).encode(), digest_size=6).hexdigest()


def _asker_identity(pane: Pane, question: Question) -> object:
    """Identify who asks in a tmux window, whose output is not seen: its process and cursor row."""
    if not (window := pane.report and pane.report.find_tmux_pane(question.tmux_pane)):
        return None
    row = window.cursor[0] if window.cursor and question.takes_reply else None
    return [process.pid for process in window.foreground[:1]], row


def _question_entries(pane: Pane) -> Iterator[InboxEntry]:
    for question in pane.status.questions:
        place = question.tmux_pane
        turn = pane.status.turn_at(place)
        turn = turn if turn and turn.state == "asking" else None
        text = question.first_text or question.text
        words = comparable_text([text, *(choice.label for choice in question.choices)])
        asker = None if turn else _asker_identity(pane, question)
        since, log = question.since, pane.question_log
        name = _entry_id(pane, place, since, log.history_of(place).ended_at, words, asker)
        text = question.text or MARK_NOTES["waiting"]
        yield InboxEntry(
            name, pane, "waiting", since, question.program, text, question, turn, log.connections
        )


def _turn_entries(pane: Pane) -> Iterator[InboxEntry]:
    for turn in pane.status.turns:
        if (since := turn.ended_at) is None:
            continue
        mark: Mark = "failed" if turn.state == "failed" else "done"
        text = turn.message or MARK_NOTES[mark]
        name = _entry_id(pane, turn.tmux_pane, since)
        connections = pane.question_log.connections
        yield InboxEntry(name, pane, mark, since, turn.program, text, None, turn, connections)
