"""Short messages in the corner, which take no keys and expire."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.ui.render.spans import Line, Span, button, justify, progress_bar, width_of, wrap
from vaulterm.workspace.workspace import Notice

MAX_SHOWN = 3
MAX_OFFERS = 50
MAX_WIDTH = 72
ROWS_FOR_RULES = 16  # a shorter window has no rule between notices
NO_KEYS = ("", "", "")
TONE_TINTS = {"info": "blue", "error": "red", "attention": "pink"}


def _is_offer(notice: Notice) -> bool:
    return notice.action is not None and notice.tone == "info" and notice.progress is None


def _must_be_seen(notice: Notice) -> bool:
    """Whether the notice stays until the user can see it, since nothing else reports it."""
    return notice.tone == "error" or _is_offer(notice)


def _seconds_shown(notice: Notice) -> float:
    if notice.progress is not None:
        return inf
    return 15.0 if _must_be_seen(notice) else 3.0 + len(notice.text) / 20


class Notices:
    """One window's notices.

    Offers show one at a time, wait while a dialog is open, and expire only while they can be seen.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._remaining: dict[Notice, float] = {}  # seconds until each expires, oldest first
        self._counting_down: list[Notice] = []
        self._counted_at = 0.0
        self._drawn: list[Notice] = []
        self._expiry = Timer(self._expire_and_redraw)
        self._window_focused = True
        self._behind_dialog = False

    @property
    def visible(self) -> list[Notice]:
        notices = self._remaining
        if self._behind_dialog:
            return [each for each in notices if not each.action or each.progress is not None]
        offer = next(filter(_is_offer, notices), None)
        return [notice for notice in notices if notice is offer or not _is_offer(notice)]

    @property
    def actionable(self) -> Notice | None:
        """The newest notice with a button, of those that have been drawn."""
        drawn = (notice for notice in reversed(self._drawn) if notice in self._remaining)
        return next((notice for notice in drawn if notice.action), None)

    def show(self, notice: Notice) -> None:
        self._count_down()
        for other in list(self._remaining):
            if other.text == notice.text and other is not notice:
                del self._remaining[other]
        self._remaining[notice] = _seconds_shown(notice) if notice.text else 0.0
        alike = [other for other in self._remaining if _is_offer(other) == _is_offer(notice)]
        if len(alike) > (MAX_OFFERS if _is_offer(notice) else MAX_SHOWN):
            alike.remove(notice)
            del self._remaining[min(alike, key=self._remaining.__getitem__)]
        self._expire_and_redraw()

    def set_window_focused(self, focused: bool) -> None:
        """Errors and offers expire only while the window has focus."""
        self._window_focused = focused
        self._expire_and_redraw()

    def set_behind_dialog(self, behind: bool) -> None:
        if behind != self._behind_dialog:
            self._behind_dialog = behind
            self._expire_and_redraw()

    def dismiss(self, notice: Notice) -> None:
        self._remaining.pop(notice, None)
        self._expire_and_redraw()

    def dismiss_all(self, tone: str | None = None) -> None:
        """Dismiss all notices, or those of one tone, except progress and offers not yet shown."""
        messages = [notice for notice in self._remaining if not _is_offer(notice)]
        for notice in self.visible + messages:
            if notice.progress is None and tone in (None, notice.tone):
                self.dismiss(notice)

    def press(self, notice: Notice, action: Callable[[], object] | None) -> None:
        self.dismiss(notice)
        if action:
            action()

    def close(self) -> None:
        self._remaining.clear()
        self._expiry.cancel()

    def lines(self, width: int, height: int, keys: Sequence[str] = NO_KEYS) -> list[Line]:
        """Draw the notices, oldest first. `keys` are for accept, accept for all, and decline."""
        self._drawn = self.visible
        width = min(MAX_WIDTH, width) - 3
        blocks = [
            self._notice_lines(notice, width, keys if notice is self.actionable else NO_KEYS)
            for notice in self._drawn
        ]
        widest = max((width_of(line) for block in blocks for line in block), default=0)
        rule = [[Span("─" * widest, "line")]] if height >= ROWS_FOR_RULES else []
        return [line for block in blocks for line in (*rule, *block)][len(rule) :][-height:]

    def newest_line(self) -> Line:
        """The newest notice on one line, for when a dialog leaves no room for more."""
        self._drawn = []
        notice = self.visible[-1]
        done = "" if notice.progress is None else f"{notice.progress:.0%} "
        return [Span("▌ ", TONE_TINTS[notice.tone]), Span(done + notice.text)]

    def _notice_lines(self, notice: Notice, width: int, keys: Sequence[str]) -> list[Line]:
        tint, lines = TONE_TINTS[notice.tone], wrap(notice.text, width)
        controls: list[Line] = []
        if notice.progress is not None:
            done = Span(f" {notice.progress:4.0%}")
            controls.append([*progress_bar(notice.progress, min(20, width - 5), tint), done])
        buttons = (
            (notice.button, notice.action, f"on-{tint}"),
            (notice.all_hosts and "All hosts", notice.all_hosts, "field"),
            (notice.never and notice.never_button, notice.never, "field"),
        )
        for (label, action, style), key in zip(buttons, keys, strict=True):
            if label:
                press = partial(self.press, notice, action)
                controls.append([button(label, press, style), Span(key and f" {key}", "dim")])
        tail = [span for control in controls for span in (Span("  "), *control)]
        if lines and width_of([*lines[-1], *tail]) <= width:
            lines[-1] += tail
        else:
            rows = [tail[1:]] if width_of(tail[1:]) <= width else controls
            widest = max(map(width_of, [*lines, *rows]))
            lines += [justify([], row, widest) for row in rows if row]
        close = partial(self.dismiss, notice) if notice.progress is None else None
        framed = ([Span("▌ ", tint), *line, Span(" ")] for line in lines)
        return [[span._replace(click=span.click or close) for span in line] for line in framed]

    def _count_down(self) -> None:
        now = monotonic()
        for notice in self._remaining.keys() & self._counting_down:
            self._remaining[notice] -= now - self._counted_at
        self._counted_at = now

    def _expire_and_redraw(self) -> None:
        self._count_down()
        self._remaining = {notice: left for notice, left in self._remaining.items() if left > 0}
        seen = self.visible if self._window_focused and not self._behind_dialog else []
        self._counting_down = [
            notice for notice in self._remaining if notice in seen or not _must_be_seen(notice)
        ]
        soonest = min((self._remaining[notice] for notice in self._counting_down), default=inf)
        if soonest < inf:
            self._expiry.schedule(soonest)
        self._on_change()
