"""Reading what tmux writes in control mode, and what keep.sh says around it."""

from collections import deque
from typing import NamedTuple, TypeAlias

from vaulterm.base.parsing import StreamSplitter
from vaulterm.base.patterns import regex

MAX_LINE_BYTES = 8 << 20  # a longer line is cut
MAX_REPLY_BYTES = 32 << 20  # beyond either of these, a reply loses its oldest lines
MAX_REPLY_LINES = 100_000

_OUTPUT = regex(rb"%(?:output (%[0-9]+)|extended-output (%[0-9]+) [^:]*:) ")
_STRAY_BACKSLASH = regex(rb"\\(?![0-3][0-7][0-7])")


class TmuxOutput(NamedTuple):
    pane: bytes
    data: bytes


class TmuxReply(NamedTuple):
    lines: list[bytes]
    failed: bool
    is_requested: bool  # by a command on stdin, not by one on the command line or in a hook


class TmuxNotification(NamedTuple):
    name: bytes
    text: bytes


class ScriptStatus(NamedTuple):
    """What keep.sh says of the session."""

    word: bytes
    detail: bytes


ControlMessage: TypeAlias = TmuxOutput | TmuxReply | TmuxNotification | ScriptStatus


def unescape(text: bytes) -> bytes:
    """Decode output, in which tmux writes control characters and the backslash in octal."""
    return _STRAY_BACKSLASH.sub(b"", text).decode("unicode_escape").encode("latin-1")


class ControlReader:
    """Cuts the stream into messages. Lines that begin with `token` are the script's."""

    def __init__(self, token: str) -> None:
        self._token = token.encode() + b" "
        self._lines = StreamSplitter(b"\n", MAX_LINE_BYTES)
        self._reply_id: bytes | None = None
        self._reply: deque[bytes] = deque()
        self._reply_bytes = 0

    def feed(self, data: bytes) -> list[ControlMessage]:
        return [message for line in self._lines.feed(data) if (message := self._read(line))]

    def _read(self, line: bytes) -> ControlMessage | None:
        if line.startswith(self._token):  # also in the middle of a reply that was cut short
            return ScriptStatus(*line.removeprefix(self._token).partition(b" ")[::2])
        if self._reply_id is not None:
            return self._read_reply(line, self._reply_id)
        if output := _OUTPUT.match(line):
            return TmuxOutput(output[1] or output[2], unescape(line[output.end() :]))
        name, _, text = line.partition(b" ")
        if name != b"%begin":
            return TmuxNotification(name, text)
        self._reply_id = text
        return None

    def _read_reply(self, line: bytes, reply_id: bytes) -> TmuxReply | None:
        # A captured screen may show "%end" too, but not with this reply's time and number.
        if line.endswith(reply_id) and line in (b"%end " + reply_id, b"%error " + reply_id):
            lines = list(self._reply)
            self._reply.clear()
            self._reply_bytes = 0
            self._reply_id = None
            return TmuxReply(lines, line.startswith(b"%error"), reply_id.endswith(b" 1"))
        self._reply.append(line)
        self._reply_bytes += len(line)
        while self._reply_bytes > MAX_REPLY_BYTES or len(self._reply) > MAX_REPLY_LINES:
            self._reply_bytes -= len(self._reply.popleft())
        return None
