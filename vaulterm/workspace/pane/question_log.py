"""Records what may have answered a pane's question, so that a reply is not sent to the next one.

A program that asks "Continue?" twice shows the same screen twice. A question that is still on the
screen after a possible answer therefore counts as a new question.
"""

import asyncio
import contextlib
import math
from collections.abc import Iterator, Sequence
from time import monotonic

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.smart.events import ProcessReport
from vaulterm.smart.status import Question
from vaulterm.terminal.emulator import Modes

MAX_TERMINALS = 256

_ARROWS = regex(rb"(?:\x1b[\[O][A-D])+")
_LEAVES_LINE = regex(rb"\n|\x1b\[(?:H|2J)")


class QuestionHistory(Struct):
    """What has happened to the questions of one terminal: a pane's own, or a window of tmux."""

    ended_at: float = -math.inf  # when something last happened that may have answered one
    interruptions: int = 0  # an answer in progress stops when this changes
    mid_line: bool = False  # keys have been typed there since the last Enter or Ctrl-C
    key_awaited: bool = False  # the last key was the first at a question, or for a pager or editor
    answering: set[str] = field(default_factory=set)  # questions with an answer in progress
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)

    def end(self) -> None:
        self.ended_at = monotonic()


class QuestionLog:
    """Records the keys and output that end a question, for each terminal of one pane."""

    def __init__(self) -> None:
        self.connections = 0  # counts changes of the connection's state
        self._terminals: dict[str | None, QuestionHistory] = {}
        self._own_input = False

    def history_of(self, tmux_pane: str | None) -> QuestionHistory:
        if tmux_pane not in self._terminals:
            if len(self._terminals) >= MAX_TERMINALS:
                del self._terminals[next(iter(self._terminals))]
            self._terminals[tmux_pane] = QuestionHistory()
        return self._terminals[tmux_pane]

    def input_sent(
        self, data: bytes, report: ProcessReport | None, questions: Sequence[Question], modes: Modes
    ) -> None:
        """Any key but an arrow may be an answer. In tmux it goes to the active window."""
        if self._own_input:
            return
        active = (pane.id for pane in report.tmux if pane.active) if report else ()
        for place in (None, *active):
            terminal = self.history_of(place)
            asked = any(q.tmux_pane == place and q.since > terminal.ended_at for q in questions)
            reads_keys = not place and (modes.alternate_screen or modes.application_cursor)
            terminal.key_awaited = len(data) == 1 and (asked or reads_keys)
            terminal.interruptions += 1
            terminal.mid_line = not data.endswith((b"\r", b"\n", b"\x03"))
            if not _ARROWS.fullmatch(data):
                terminal.end()

    def output_received(self, data: bytes, report: ProcessReport | None) -> None:
        """A program that reads whole lines has given up its prompt once it leaves that line."""
        if report and report.reading and report.reading.in_line_mode and _LEAVES_LINE.search(data):
            self.history_of(None).end()

    @contextlib.contextmanager
    def own_input(self) -> Iterator[None]:
        """The keys of an answer do not interrupt that answer."""
        self._own_input = True
        try:
            yield
        finally:
            self._own_input = False
