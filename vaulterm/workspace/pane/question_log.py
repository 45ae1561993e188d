"""Records what may have answered a pane's question, so that a reply is not sent to the next one.

A program that asks "Continue?" twice shows the same screen twice. A question that is still on the
screen after a possible answer therefore counts as a new question.
"""

import asyncio
import contextlib
import math
from collections.abc import Iterator
from time import monotonic

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.smart.events import ProcessReport

MAX_TERMINALS = 256

_ARROWS = regex(rb"(?:\x1b[\[O][A-D])+")
_LEAVES_LINE = regex(rb"\n|\x1b\[(?:H|2J)")


class QuestionHistory(Struct):
    """What has happened to the questions of one terminal: a pane's own, or a window of tmux."""

    ended_at: float = -math.inf  # when something last happened that may have answered one
    interruptions: int = 0  # an answer in progress stops when this changes
    mid_line: bool = False  # keys have been typed there since the last Enter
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

    def at(self, tmux_pane: str | None) -> QuestionHistory:
        if tmux_pane not in self._terminals:
            if len(self._terminals) >= MAX_TERMINALS:
                del self._terminals[next(iter(self._terminals))]
            self._terminals[tmux_pane] = QuestionHistory()
        return self._terminals[tmux_pane]

    def typed(self, data: bytes, report: ProcessReport | None) -> None:
        """Any key but an arrow may be an answer. In tmux it goes to the active window."""
        if self._own_input:
            return
        active = (pane.id for pane in report.tmux if pane.active) if report else ()
        for terminal in map(self.at, (None, *active)):
            terminal.interruptions += 1
            terminal.mid_line = not data.endswith((b"\r", b"\n"))
            if not _ARROWS.fullmatch(data):
                terminal.end()

    def printed(self, data: bytes, report: ProcessReport | None) -> None:
        """A program that reads whole lines has given up its prompt once it leaves that line."""
        if report and report.reading and report.reading.in_line_mode and _LEAVES_LINE.search(data):
            self.at(None).end()

    @contextlib.contextmanager
    def own_input(self) -> Iterator[None]:
        """The keys of an answer do not interrupt that answer."""
        self._own_input = True
        try:
            yield
        finally:
            self._own_input = False
