"""Hiding the error with which a server that has no sh answers a command line of ours."""

from collections.abc import Callable

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer

HOLD_SECONDS = 2.0  # such a server ends the session this soon after its error
MAX_HELD_BYTES = 64 * 1024
_EXEC_ERROR = regex(rb"""['"]exec['"]""")  # Windows quotes the first word of the line


class ExecErrorFilter:
    """Holds output back once it looks like that error, and shows it if the session goes on."""

    def __init__(self, show: Callable[[bytes], None], applies: Callable[[], bool]) -> None:
        self._show, self._applies = show, applies
        self.held = bytearray()
        self._timer = Timer(self.release)

    def feed(self, data: bytes) -> None:
        if self._applies() and (self.held or _EXEC_ERROR.search(data)):
            self.held += data
            self._timer.schedule(HOLD_SECONDS if len(self.held) < MAX_HELD_BYTES else 0)
        else:
            self.release()
            self._show(data)

    def release(self) -> None:
        self._timer.cancel()
        held, self.held = bytes(self.held), bytearray()
        if held:
            self._show(held)
