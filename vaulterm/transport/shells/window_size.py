"""How much of a pane's output may be on its way."""

from math import exp

SMALLEST_BYTES = 128 << 10  # after quiet: a whole screen in many colours
# A flood uses up this much of that, which would be most of a second at 1 Mbit/s.
BURST_BYTES, BURST_MEMORY_SECONDS = 96 << 10, 4.0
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
        self._burst_used = 0.0
        self._last = 0.0

    def after(self, count: int, now: float) -> int:
        """The size, now that so many more bytes have been taken."""
        seconds, self._last = now - self._last, now
        self._burst_used *= exp(-seconds / BURST_MEMORY_SECONDS)
        self._burst_used = min(BURST_BYTES, self._burst_used + count)
        age = max(seconds / self._memory_seconds, 1e-6)
        kept = exp(-age)
        # They count as having come evenly since the last, or one packet would pass for a burst.
        self._recent_bytes = self._recent_bytes * kept + count * (1 - kept) / age
        return min(
            LARGEST_BYTES, int(SMALLEST_BYTES - self._burst_used + GROWTH * self._recent_bytes)
        )
