"""The rhythm of a pane's input and output: is it at work, or only answering keys?"""

import math

ECHO = 0.5  # seconds after a key in which output is taken as its answer
SLOW_ECHO = 3.0  # the same for the first output after a key, on a slow link
SUSTAINED = 0.6  # seconds that output must go on to count as work
GAP = 1.5  # seconds of silence that end it


class Activity:
    """When a pane last had input and output, and whether that output is steady."""

    def __init__(self) -> None:
        self.output_at = -math.inf
        self.typed_at = -math.inf
        self.entered_at = -math.inf
        self._answered_at = -math.inf  # the first output after the last key
        self._burst_began = self._burst_at = -math.inf

    def typed(self, lines: int, now: float) -> None:
        self.typed_at, self._answered_at = now, math.inf
        if lines:
            self.entered_at = now

    def output(self, now: float) -> bool:
        """Note some output, and say whether it turned the pane busy."""
        self.output_at = now
        if self._answered_at > now:
            self._answered_at = now
        if now < self.typed_at + ECHO:
            return False
        if now >= self._burst_at + GAP:
            self._burst_began = now
        was_busy = self._burst_at >= self._burst_began + SUSTAINED
        self._burst_at = now
        return not was_busy and now >= self._burst_began + SUSTAINED

    def calm(self) -> None:
        """The output so far was another program's."""
        self._burst_began = self._burst_at = -math.inf

    def busy(self, now: float) -> bool:
        return self._burst_began + SUSTAINED <= self._burst_at and now < self._burst_at + GAP

    @property
    def composing(self) -> bool:
        """The last key was not Enter."""
        return self.typed_at > self.entered_at

    def answers_key(self, at: float) -> bool:
        first = at == self._answered_at and at < self.typed_at + SLOW_ECHO
        return first or at < self.typed_at + ECHO

    def timers(self, now: float) -> list[float]:
        return [self._burst_at + GAP] if self.busy(now) else []
