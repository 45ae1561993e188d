"""Keys that cannot be sent yet, and keys that get no answer from the server."""

from collections.abc import Callable
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.terminal.input.key_codes import PASTE_START

MAX_BYTES = 65536
SILENT_SECONDS = 5.0


class WaitingKeys:
    """Buffers input up to a limit. Input past it is refused with a notice that gives `reason`."""

    def __init__(self, reason: str, notify: Callable[[str], None]) -> None:
        self._reason = reason
        self._notify = notify
        self._keys = b""

    def add(self, data: bytes) -> None:
        if len(self._keys) + len(data) <= MAX_BYTES:
            self._keys += data
        else:
            self._notify(f"That input was not sent: {self._reason}.")

    def take(self) -> bytes:
        keys, self._keys = self._keys, b""
        return keys


class SilenceDetector:
    """Notices a server that has gone silent, long before the keepalive gives up on it."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.detected = False
        self._on_change = on_change
        self._unanswered_since: float | None = None
        self._timer = Timer(self._check_silence)

    def expect_answer(self, *, probed: bool) -> None:
        """Start waiting for an answer, if there is a probe: a program may well ignore a key."""
        if probed and self._unanswered_since is None:
            self._unanswered_since = monotonic()
            self._timer.schedule(SILENT_SECONDS)

    def server_answered(self) -> None:
        self._unanswered_since = None
        if self.detected:
            self.detected = False
            self._on_change()

    def stop(self) -> None:
        self._unanswered_since = None
        self.detected = False
        self._timer.cancel()

    def _check_silence(self) -> None:
        if self._unanswered_since is None:
            return
        if (left := self._unanswered_since + SILENT_SECONDS - monotonic()) > 0:
            self._timer.schedule(left)
        else:
            self.detected = True
            self._on_change()


def count_enters(data: bytes) -> int:
    if data.startswith(PASTE_START):
        return int(data.endswith(b"\r"))
    return data.count(b"\r") + data.count(b"\n") - data.count(b"\r\n") + data.count(b"\x1b[13u")
