"""What a pane notes about keys: those that must wait, that answer a question, or get no echo."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator
from time import monotonic

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer
from vaulterm.smart.events import ProcessReport

MAX_BYTES = 65536
MAX_TERMINALS = 256

_ARROWS = regex(rb"(?:\x1b[\[O][A-D])+")
_LEAVES_LINE = regex(rb"\n|\x1b\[(?:H|2J)")
SILENT_SECONDS = 5.0


class WaitingKeys:
    """Holds a limited amount, and says `why` it waits when it must refuse more."""

    def __init__(self, why: str, note: Callable[[str], None]) -> None:
        self._why = why
        self._note = note
        self._keys = b""

    def add(self, data: bytes) -> None:
        if len(self._keys) + len(data) <= MAX_BYTES:
            self._keys += data
        else:
            self._note(f"That input was not sent: {self._why}.")

    def take(self) -> bytes:
        keys, self._keys = self._keys, b""
        return keys


class TerminalAskings(Struct):
    """What has happened to the questions of one terminal: a pane's own, or a window of tmux."""

    ended_at: float = -math.inf  # when something last happened that may have answered one
    interruptions: int = 0  # an answer in progress stops when this changes
    answering: set[str] = field(default_factory=set)  # the askings with an answer in progress
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)

    def end(self) -> None:
        self.ended_at = monotonic()


class Askings:
    """Tells one asking of a question from the next, where the pane's screen alone cannot.

    A question that is still up after its asking has ended is a new asking.
    """

    def __init__(self) -> None:
        self.connections = 0  # changes of the link's state
        self._terminals: dict[str | None, TerminalAskings] = {}
        self._own_input = False

    def at(self, tmux_pane: str | None) -> TerminalAskings:
        if tmux_pane not in self._terminals:
            if len(self._terminals) >= MAX_TERMINALS:
                del self._terminals[next(iter(self._terminals))]
            self._terminals[tmux_pane] = TerminalAskings()
        return self._terminals[tmux_pane]

    def typed(self, data: bytes, report: ProcessReport | None) -> None:
        """Any key but an arrow may be an answer. In tmux it goes to the window on view."""
        if self._own_input:
            return
        on_view = (pane.id for pane in report.tmux if pane.active) if report else ()
        for terminal in map(self.at, (None, *on_view)):
            terminal.interruptions += 1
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


class Responsiveness:
    """Notices a server that has gone silent, long before the keepalive gives up on it."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.silent = False
        self._on_change = on_change
        self._unanswered_since: float | None = None
        self._check = Timer(self._check_silence)

    def typed(self, *, probed: bool) -> None:
        """A program may well ignore a key. Only with a probe does silence mean anything."""
        if probed and self._unanswered_since is None:
            self._unanswered_since = monotonic()
            self._check.within(SILENT_SECONDS)

    def heard(self) -> None:
        self._unanswered_since = None
        if self.silent:
            self.silent = False
            self._on_change()

    def stop(self) -> None:
        self._unanswered_since, self.silent = None, False
        self._check.cancel()

    def _check_silence(self) -> None:
        if self._unanswered_since is None:
            return
        if (left := self._unanswered_since + SILENT_SECONDS - monotonic()) > 0:
            self._check.within(left)
        else:
            self.silent = True
            self._on_change()


def count_enters(data: bytes) -> int:
    if data.startswith(b"\x1b[200~"):
        return int(data.endswith(b"\r"))
    return data.count(b"\r") + data.count(b"\n") - data.count(b"\r\n") + data.count(b"\x1b[13u")
