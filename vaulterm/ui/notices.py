"""Short messages in the corner. They take no keys, and leave by themselves."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.ui.kit.text import Line, Span, button, progress_bar, spread, width_of, wrap
from vaulterm.workspace.notice import Notice

MOST_SHOWN = 3
WIDEST = 72
TONES = {"info": "blue", "error": "red", "attention": "pink"}


def _lifetime(notice: Notice) -> float:
    if notice.progress is not None:
        return float("inf")
    return 15.0 if _must_be_seen(notice) else 3.0 + len(notice.text) / 20


def _must_be_seen(notice: Notice) -> bool:
    """An error or a one-time offer: nothing else would tell of it."""
    return notice.tone == "error" or (notice.action is not None and notice.tone == "info")


class Notices:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._shown: dict[Notice, float] = {}
        self._expiry = Timer(self._expire)
        self._watched = True

    @property
    def actionable(self) -> Notice | None:
        return next((notice for notice in reversed(self._shown) if notice.action), None)

    def show(self, notice: Notice) -> None:
        for other in list(self._shown):
            if other.text == notice.text and other is not notice:
                del self._shown[other]
        self._shown[notice] = self._deadline(notice)
        if len(self._shown) > MOST_SHOWN:
            del self._shown[min(self._shown, key=lambda each: (each is notice, self._shown[each]))]
        self._expire()

    def set_watched(self, watched: bool) -> None:
        """Whether the window has focus. Without it, what must be seen stays."""
        self._watched = watched
        for notice in filter(_must_be_seen, self._shown):
            self._shown[notice] = self._deadline(notice)
        self._expire()

    def dismiss(self, notice: Notice) -> None:
        self._shown.pop(notice, None)
        self._on_change()

    def dismiss_all(self, tone: str | None = None) -> None:
        for notice in list(self._shown):
            if notice.progress is None and tone in (None, notice.tone):
                self.dismiss(notice)

    def close(self) -> None:
        self._shown.clear()
        self._expiry.cancel()

    def press(self, notice: Notice) -> None:
        self.dismiss(notice)
        if notice.action:
            notice.action()

    def lines(self, room: int, key: str) -> list[Line]:
        """Oldest first. `key` is what presses the newest button."""
        width = min(WIDEST, room) - 3
        return [line for notice in self._shown for line in self._block(notice, width, key)]

    def _block(self, notice: Notice, width: int, key: str) -> list[Line]:
        tint = TONES[notice.tone]
        lines, tail = wrap(notice.text, width), []
        if notice.progress is not None:
            tail += [*progress_bar(notice.progress, 20, tint), Span(f" {notice.progress:4.0%} ")]
        if notice.button:
            tail.append(button(notice.button, partial(self.press, notice), f"on-{tint}"))
            tail.append(Span(f" {key}" if key and notice is self.actionable else "", "dim"))
        if tail and lines and width_of(lines[-1]) + 2 + width_of(tail) <= width:
            lines[-1] += [Span("  "), *tail]
        elif tail:
            lines.append(spread([], tail, max(map(width_of, [*lines, tail]))))
        close = partial(self.dismiss, notice) if notice.progress is None else None
        framed = ([Span("▌ ", tint), *line, Span(" ")] for line in lines)
        return [[span._replace(click=span.click or close) for span in line] for line in framed]

    def _deadline(self, notice: Notice) -> float:
        if not notice.text:
            return 0.0
        waits = _must_be_seen(notice) and not self._watched
        return float("inf") if waits else monotonic() + _lifetime(notice)

    def _expire(self) -> None:
        now = monotonic()
        self._shown = {notice: until for notice, until in self._shown.items() if until > now}
        if (soonest := min(self._shown.values(), default=float("inf"))) < float("inf"):
            self._expiry.within(soonest - now)
        self._on_change()
