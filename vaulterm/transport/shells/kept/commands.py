"""Sending commands to tmux, and matching its replies to them."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import NamedTuple, TypeAlias

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer
from vaulterm.transport.machines.ssh_terminal import TerminalChannel
from vaulterm.transport.shells.kept.control import TmuxReply

MAX_AWAITED_REPLIES = 1_000_000
FIRST_PING_SECONDS = 0.3
LAST_PING_SECONDS = 4.0
SLACK_SECONDS = 0.1

TmuxReplyLines: TypeAlias = list[
    list[bytes]
]  # the lines of each command's reply; none if one failed

KEYS_PER_COMMAND = 256
PASTE_BYTES_PER_COMMAND = 16384
# Long text goes through a paste buffer, many times faster than key by key. Control characters
# and broken UTF-8 do not, since tmux may rewrite them in a paste.
_TEXT = regex(r"([\t\n\r -~\xa0-\ud7ff\ue000-\U0010ffff]{64,16384})")
_PASTE = regex(rb"(?s)\x1b\[200~(.*?)(?:\x1b\[201~|\Z)")
_NEEDS_OCTAL = regex(rb"[^A-Za-z0-9 .,:_/=()+-]")


def tmux_quote(raw: bytes) -> str:
    return '"' + _NEEDS_OCTAL.sub(lambda match: b"\\%03o" % match[0][0], raw).decode() + '"'


def input_commands(pane: str, data: bytes) -> Iterator[str]:
    """Input as tmux commands. No byte of it is ever read as part of a command."""
    for index, part in enumerate(_TEXT.split(data.decode(errors="surrogateescape"))):
        raw = part.encode(errors="surrogateescape")
        if index % 2:
            yield f'set-buffer -b "in{pane}" -- {tmux_quote(raw)}'
            yield f'paste-buffer -d -r -b "in{pane}" -t {pane}'
        else:
            for start in range(0, len(raw), KEYS_PER_COMMAND):
                yield f"send-keys -t {pane} -H {raw[start : start + KEYS_PER_COMMAND].hex(' ')}"


def input_commands_with_pastes(pane: str, data: bytes) -> Iterator[str]:
    """Like `input_commands`, but tmux brackets each paste, and only if the program has asked."""
    for index, part in enumerate(_PASTE.split(data)):
        if index % 2 == 0:
            yield from input_commands(pane, part)
        elif text := part.replace(b"\r\n", b"\r").replace(b"\0", b""):
            for start in range(0, len(text), PASTE_BYTES_PER_COMMAND):
                word = tmux_quote(text[start : start + PASTE_BYTES_PER_COMMAND])
                yield f'set-buffer -{"ab" if start else "b"} "in{pane}" -- {word}'
            yield f'paste-buffer -d -p -b "in{pane}" -t {pane}'


class _SentLine(NamedTuple):
    commands: int
    on_replies: Callable[[TmuxReplyLines], None] | None
    sent_at: float


class PendingCommands:
    """The commands that tmux has yet to answer.

    When tmux drops a slow client's output, it leaves the replies that were queued behind that
    output, and the notice of the drop, unsent until the next command. So after a silence, a
    command that does nothing is sent as a ping.
    """

    def __init__(self, channel: TerminalChannel) -> None:
        self.fastest_reply = math.inf  # in seconds
        self._channel = channel
        self._awaited: deque[_SentLine] = deque()
        self._replies: TmuxReplyLines = []  # so far, to the oldest awaited line
        self._received_at = 0.0
        self._ping_delay = FIRST_PING_SECONDS
        self._ping_timer = Timer(self._ping_if_silent)

    @property
    def expected_reply_seconds(self) -> float:
        """The seconds that an answer takes when nothing is queued in front of it."""
        return min(self.fastest_reply, 1.0) * 1.5 + SLACK_SECONDS

    @property
    def is_overdue(self) -> bool:
        sent_at = self._awaited[0].sent_at if self._awaited else math.inf
        return monotonic() - sent_at >= self.expected_reply_seconds

    def run(
        self, commands: Sequence[str], on_replies: Callable[[TmuxReplyLines], None] | None = None
    ) -> None:
        """Send the commands as one line, so that no output comes between their replies."""
        self._awaited.append(_SentLine(len(commands), on_replies, monotonic()))
        self._send([" ; ".join(commands)])

    def run_each(self, commands: Iterable[str]) -> None:
        if lines := list(commands):
            self._awaited += [_SentLine(1, None, monotonic())] * len(lines)
            self._send(lines)

    def data_received(self) -> None:
        self._received_at = monotonic()
        self._ping_delay = FIRST_PING_SECONDS
        if self._awaited:
            self._ping_timer.schedule(FIRST_PING_SECONDS)

    def reply_received(self, reply: TmuxReply) -> None:
        if not self._awaited:
            return
        self._replies.append(reply.lines)
        # After an error tmux skips the rest of the line.
        if reply.failed or len(self._replies) == self._awaited[0].commands:
            line = self._awaited.popleft()
            replies, self._replies = self._replies, []
            self.fastest_reply = min(self.fastest_reply, monotonic() - line.sent_at)
            if line.on_replies:
                line.on_replies([] if reply.failed else replies)

    def close(self) -> None:
        self._ping_timer.cancel()
        self._awaited.clear()
        self._replies = []

    def _send(self, lines: list[str]) -> None:
        if len(self._awaited) > MAX_AWAITED_REPLIES:
            self._channel.close()
        self._channel.write("".join(f"{line}\n" for line in lines).encode())
        self._ping_timer.schedule(self._ping_delay)

    def _ping_if_silent(self) -> None:
        if not self._awaited:
            return
        since = max(self._received_at, self._awaited[-1].sent_at)
        if (left := since + self._ping_delay - monotonic()) > 0:
            self._ping_timer.schedule(left)
        else:
            self._ping_delay = min(self._ping_delay * 2, LAST_PING_SECONDS)
            self.run(["display-message -p ."])
