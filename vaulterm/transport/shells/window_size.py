"""How much of a pane's output may be on its way."""

from math import exp

SMALLEST_BYTES = 128 << 10  # a whole screen in many colours; one second at 1 Mbit/s
LARGEST_BYTES = 4 << 20
ROUND_TRIPS, SLACK_SECONDS = 2, 0.02
GROWTH = 4  # times, in a round trip, while nothing but the window holds the output back


class WindowSize:
    """What the link and the parser together get through in about two round trips.

    Less would slow a flood down. More would delay Ctrl-C, which shows only after all of it.
    """

    def __init__(self, round_trip: float) -> None:
        self._memory_seconds = (ROUND_TRIPS * round_trip + SLACK_SECONDS) / GROWTH
        self._recent_bytes = 0.0
        self._last = 0.0

    def after(self, count: int, now: float) -> int:
        """The size, now that so many more bytes have been taken."""
        age, self._last = max((now - self._last) / self._memory_seconds, 1e-6), now
        kept = exp(-age)
        # They count as having come evenly since the last, or one packet would pass for a burst.
        self._recent_bytes = self._recent_bytes * kept + count * (1 - kept) / age
        return min(LARGEST_BYTES, SMALLEST_BYTES + int(GROWTH * self._recent_bytes))
