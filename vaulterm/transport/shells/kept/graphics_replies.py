"""Which answers about pictures and the theme reach a program, when tmux answers others first."""

from collections import Counter
from collections.abc import Callable

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer

WAIT_SECONDS = 0.05  # for the rest of a program's questions
MAX_WAITING_BYTES = 16 * 1024
ICAT_HINT = "In a kept session, kitten icat needs --transfer-mode=stream."

# A program that has found tmux wraps its questions, to ask the terminal behind it.
_WRAPPED_QUERY = regex(rb"\x1bPtmux;\x1b\x1b\[(?:(>0?q)|0?c)")
_LONGEST_QUERY = len(b"\x1bPtmux;\x1b\x1b[>0q")
_REPLY = regex(
    rb"(?P<graphics>\x1b_G[^\x1b]*\x1b\\)|(?P<version>\x1bP>\|[^\x1b]*\x1b\\)"
    rb"|(?P<theme>\x1b\[\?997;[12]n)|(?P<attributes>\x1b\[\?[0-9;]*c)|(?P<other>\x1b\[[?>]?[0-9;]*[cnR])"
)
_ICAT_ANSWERS = regex(rb"i=1;OK.*i=2;EPERM")  # to its offers of pixels and of a file


class GraphicsReplies:
    """Sends them, unless the program has asked something since that tmux answers.

    Programs take that answer for the end of the list, and would leave ours to the shell.
    """

    def __init__(self, send: Callable[[bytes], None], tell: Callable[[str], None]) -> None:
        self._send = send
        self._tell = tell
        self._asked: Counter[str | None] = Counter()  # past tmux, and not answered yet
        self._tail = b""
        self._waiting = bytearray()
        self._sure = 0  # of those bytes, the first that the program waits for
        self._timer = Timer(self._flush)

    def follow(self, output: bytes) -> None:
        if b"\x1b" in output or b"\x1b" in self._tail:
            seen = self._tail + output
            for query in _WRAPPED_QUERY.finditer(seen):
                if query.end() > len(self._tail):
                    self._asked["version" if query[1] else "attributes"] += 1
        self._tail = (self._tail + output[-_LONGEST_QUERY:])[-_LONGEST_QUERY:]

    def add(self, replies: bytes) -> None:
        for reply in _REPLY.finditer(replies):
            kind = reply.lastgroup
            if len(self._waiting) >= MAX_WAITING_BYTES:
                return
            if self._asked[kind] or kind in ("graphics", "theme"):
                self._waiting += reply[0]
                if self._asked[kind]:
                    self._asked[kind] -= 1
                    self._sure = len(self._waiting)
                    self._timer.cancel()
                self._timer.within(WAIT_SECONDS)
            elif kind in ("attributes", "other") and not self._asked["attributes"]:
                if _ICAT_ANSWERS.search(self._waiting):
                    self._tell(ICAT_HINT)
                del self._waiting[self._sure :]

    def close(self) -> None:
        self._timer.cancel()

    def _flush(self) -> None:
        self._send(bytes(self._waiting))
        self._waiting.clear()
        self._sure = 0
