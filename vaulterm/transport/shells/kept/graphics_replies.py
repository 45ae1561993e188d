"""Passing on the emulator's replies about pictures and the theme, which tmux does not give."""

from collections import Counter
from collections.abc import Callable

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer

WAIT_SECONDS = 0.05  # for the rest of a program's questions
MAX_QUEUED_BYTES = 16 * 1024
ICAT_HINT = "In a kept session, kitten icat needs --transfer-mode=stream."

# A program that has found tmux wraps its questions, to ask the terminal behind it.
_WRAPPED_QUERY = regex(rb"\x1bPtmux;\x1b\x1b\[(?:(>0?q)|0?c)")
_MAX_QUERY_BYTES = len(b"\x1bPtmux;\x1b\x1b[>0q")
_REPLY = regex(
    rb"(?P<graphics>\x1b_G[^\x1b]*\x1b\\)|(?P<version>\x1bP>\|[^\x1b]*\x1b\\)"
    rb"|(?P<theme>\x1b\[\?997;[12]n)|(?P<attributes>\x1b\[\?[0-9;]*c)|(?P<other>\x1b\[[?>]?[0-9;]*[cnR])"
)
_ICAT_ANSWERS = regex(rb"i=1;OK.*i=2;EPERM")  # to its offers of pixels and of a file


class GraphicsReplies:
    """Sends such replies, unless the program went on to a query that tmux itself answers.

    A program stops reading at tmux's answer, so our later ones would be typed into the shell.
    """

    def __init__(self, send: Callable[[bytes], None], show_notice: Callable[[str], None]) -> None:
        self._send = send
        self._show_notice = show_notice
        self._open_queries: Counter[str | None] = Counter()  # wrapped, and with no reply yet
        self._tail = b""
        self._queued = bytearray()
        self._awaited_bytes = 0  # the start of `_queued`, which the program is sure to read
        self._timer = Timer(self._flush)

    def output_received(self, output: bytes) -> None:
        if b"\x1b" in output or b"\x1b" in self._tail:
            seen = self._tail + output
            for query in _WRAPPED_QUERY.finditer(seen):
                if query.end() > len(self._tail):
                    self._open_queries["version" if query[1] else "attributes"] += 1
        self._tail = (self._tail + output[-_MAX_QUERY_BYTES:])[-_MAX_QUERY_BYTES:]

    def replies_received(self, replies: bytes) -> None:
        for reply in _REPLY.finditer(replies):
            kind = reply.lastgroup
            if len(self._queued) >= MAX_QUEUED_BYTES:
                return
            if self._open_queries[kind] or kind in ("graphics", "theme"):
                self._queued += reply[0]
                if self._open_queries[kind]:
                    self._open_queries[kind] -= 1
                    self._awaited_bytes = len(self._queued)
                    self._timer.cancel()
                self._timer.schedule(WAIT_SECONDS)
            elif kind in ("attributes", "other") and not self._open_queries["attributes"]:
                if _ICAT_ANSWERS.search(self._queued):
                    self._show_notice(ICAT_HINT)
                del self._queued[self._awaited_bytes :]

    def close(self) -> None:
        self._timer.cancel()

    def _flush(self) -> None:
        self._send(bytes(self._queued))
        self._queued.clear()
        self._awaited_bytes = 0
