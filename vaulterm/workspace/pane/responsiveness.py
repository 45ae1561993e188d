"""Notices a server that has gone silent, long before the keepalive gives up on it."""

from collections.abc import Callable
from time import monotonic

from vaulterm.base.timer import Timer

SILENT_SECONDS = 5.0


class Responsiveness:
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
