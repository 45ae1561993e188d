"""Timers on the event loop."""

import asyncio
from collections.abc import Callable


def seconds_until_tick(period: float) -> float:
    """The seconds to the clock's next multiple of `period`, so that pollers share one wake-up."""
    now = asyncio.get_running_loop().time()
    return ((now + 0.001) // period + 1) * period - now  # a timer may fire slightly early


class Timer:
    """Calls a function later. At most one call is pending."""

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback
        self._handle: asyncio.TimerHandle | None = None

    def schedule(self, seconds: float) -> None:
        """Call back in `seconds`, unless a call is due sooner."""
        loop = asyncio.get_running_loop()
        when = loop.time() + seconds
        if self._handle is None or self._handle.when() > when + 0.001:
            self.cancel()
            self._handle = loop.call_at(when, self._fire)

    def cancel(self) -> None:
        if self._handle is not None:
            self._handle.cancel()
            self._handle = None

    def _fire(self) -> None:
        self._handle = None
        self._callback()
