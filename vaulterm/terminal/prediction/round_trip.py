"""Estimating the round trip to the server, from traffic that there would be anyway."""

from collections import deque

SAMPLES = 3
# A key is timed only after a pause, so that the next output can be nothing but its echo.
PAUSE_SECONDS = 0.3


class RoundTrip:
    """The time that echoes take, capped by the probe's time, since a program may be slow too."""

    def __init__(self, first: float) -> None:
        self.seconds = first
        self._echoes = deque([first], SAMPLES)
        self._probes: deque[float] = deque(maxlen=SAMPLES)
        self._timed_key: tuple[bytes, float] | None = None
        self._active_at = float("-inf")

    def record_input(self, data: bytes, now: float) -> None:
        if now - self._active_at > PAUSE_SECONDS + self.seconds:
            self._timed_key = (data, now) if len(data) == 1 and data.isalnum() else None
        self._active_at = now

    def record_output(self, data: bytes, now: float) -> None:
        if self._timed_key:
            (key, sent_at), self._timed_key = self._timed_key, None
            if key in data:
                self._echoes.append(now - sent_at)
                self._update()
        self._active_at = now

    def record_probe(self, seconds: float) -> None:
        self._probes.append(seconds)
        self._update()

    def _update(self) -> None:
        low_median = sorted(self._echoes)[(len(self._echoes) - 1) // 2]
        self.seconds = min((low_median, *self._probes))
