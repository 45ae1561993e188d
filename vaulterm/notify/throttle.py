"""The rate limit: what does not fit is merged into the next notification. Pure."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

from vaulterm.smart.status import URGENCY, Mark

MAX_PER_WINDOW = 6
WINDOW = 60.0
MAX_QUEUED = 1000
MAX_TITLES_MERGED = 4


class Notification(NamedTuple):
    pane_id: str
    mark: Mark
    title: str
    body: str
    record: Mapping[str, object] = {}  # the news as the API gives it


class Throttle:
    """Queues notifications, and says when the next one may go."""

    def __init__(self, window: float = WINDOW) -> None:
        self._window = window
        self._sent: deque[float] = deque(maxlen=MAX_PER_WINDOW)
        self._queued: dict[str, Notification] = {}

    def add(self, notification: Notification) -> None:
        """A pane has one place in the queue, for its most urgent news."""
        earlier = self._queued.get(notification.pane_id)
        if earlier is None or URGENCY[notification.mark] <= URGENCY[earlier.mark]:
            self._queued[notification.pane_id] = notification
        if len(self._queued) > MAX_QUEUED:
            self.withdraw(self._in_order()[-1].pane_id)

    def withdraw(self, pane_id: str) -> None:
        self._queued.pop(pane_id, None)

    def delay(self, now: float) -> float | None:
        """Seconds until `take` has something; None if nothing is queued."""
        if not self._queued:
            return None
        full = len(self._sent) == MAX_PER_WINDOW
        return max(0.0, self._sent[0] + self._window - now) if full else 0.0

    def take(self, now: float, wanted: Callable[[Mark], bool]) -> Notification | None:
        """Everything queued, as one notification, if the limit allows one now."""
        if self.delay(now) != 0:
            return None
        due = [notification for notification in self._in_order() if wanted(notification.mark)]
        self._queued.clear()
        if not due:
            return None
        self._sent.append(now)
        first, *others = due
        if not others:
            return first
        parts = [first.body, *(other.title for other in others[:MAX_TITLES_MERGED])]
        if len(others) > MAX_TITLES_MERGED:
            parts.append("…")
        title = f"{first.title} (+{len(others)} more)"
        return first._replace(title=title, body=" | ".join(filter(None, parts)))

    def _in_order(self) -> list[Notification]:
        return sorted(self._queued.values(), key=lambda queued: URGENCY[queued.mark])
