"""Short messages in the corner. They take no keys, and leave by themselves."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.ui.render.spans import (
    Callback,
    Line,
    Span,
    button,
    justify,
    progress_bar,
    width_of,
    wrap,
)
from vaulterm.workspace.workspace import Notice

MOST_SHOWN = 3
MOST_OFFERS = 50
WIDEST = 72
ROWS_FOR_RULES = 16  # a shorter window has no rule between notices
NO_KEYS = ("", "", "")
TONES = {"info": "blue", "error": "red", "attention": "pink"}


def _is_offer(notice: Notice) -> bool:
    return notice.action is not None and notice.tone == "info" and notice.progress is None


def _must_be_seen(notice: Notice) -> bool:
    """Whether the notice stays until the user can see it, since nothing else would tell them."""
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
        self._seconds_left: dict[Notice, float] = {}  # seconds until each expires, oldest first
        self._counting_down: list[Notice] = []
        self._counted_at = 0.0
        self._drawn: list[Notice] = []
        self._expiry = Timer(self._expire_and_redraw)
        self._window_focused = True
        self._behind_dialog = False

    @property
    def visible(self) -> list[Notice]:
        if self._behind_dialog:
            return [
                each for each in self._seconds_left if not each.action or each.progress is not None
            ]
        offer = next(filter(_is_offer, self._seconds_left), None)
        return [each for each in self._seconds_left if each is offer or not _is_offer(each)]

    @property
    def actionable(self) -> Notice | None:
        """The newest notice with a button, of those that have been drawn."""
        drawn = (each for each in reversed(self._drawn) if each in self._seconds_left)
        return next((each for each in drawn if each.action), None)

    def show(self, notice: Notice) -> None:
        self._count_down()
        for other in list(self._seconds_left):
            if other.text == notice.text and other is not notice:
                del self._seconds_left[other]
        self._seconds_left[notice] = _seconds_shown(notice) if notice.text else 0.0
        kind = [each for each in self._seconds_left if _is_offer(each) == _is_offer(notice)]
        if len(kind) > (MOST_OFFERS if _is_offer(notice) else MOST_SHOWN):
            first_to_go = min(kind, key=lambda each: (each is notice, self._seconds_left[each]))
            del self._seconds_left[first_to_go]
        self._expire_and_redraw()

    def set_window_focused(self, focused: bool) -> None:
        """Note whether the window has focus. Without it, errors and offers do not expire."""
        self._window_focused = focused
        self._expire_and_redraw()

    def set_behind_dialog(self, behind: bool) -> None:
        if behind != self._behind_dialog:
            self._behind_dialog = behind
            self._expire_and_redraw()

    def dismiss(self, notice: Notice) -> None:
        self._seconds_left.pop(notice, None)
        self._expire_and_redraw()

    def dismiss_all(self, tone: str | None = None) -> None:
        """Dismiss all notices, or those of one tone, except progress and offers not yet shown."""
        for notice in [
            *self.visible,
            *(each for each in self._seconds_left if not _is_offer(each)),
        ]:
            if notice.progress is None and tone in (None, notice.tone):
                self.dismiss(notice)

    def press(self, notice: Notice, action: Callback | None) -> None:
        self.dismiss(notice)
        if action:
            action()

    def close(self) -> None:
        self._seconds_left.clear()
        self._expiry.cancel()

    def lines(self, width: int, height: int, keys: Sequence[str] = NO_KEYS) -> list[Line]:
        """Draw the notices, oldest first. `keys` are for accept, accept for all, and decline."""
        self._drawn, blocks = self.visible, []
        for notice in self._drawn:
            own_keys = keys if notice is self.actionable else NO_KEYS
            blocks.append(self._notice_lines(notice, min(WIDEST, width) - 3, own_keys))
        widest = max((width_of(line) for block in blocks for line in block), default=0)
        rule = [[Span("─" * widest, "line")]] * (height >= ROWS_FOR_RULES)
        return [line for block in blocks for line in (*rule, *block)][len(rule) :][-height:]

    def newest_line(self) -> Line:
        """The newest on one line, for when a dialog leaves no room for more."""
        self._drawn = []
        notice = self.visible[-1]
        done = "" if notice.progress is None else f"{notice.progress:.0%} "
        return [Span("▌ ", TONES[notice.tone]), Span(done + notice.text)]

    def _notice_lines(self, notice: Notice, width: int, keys: Sequence[str]) -> list[Line]:
        tint, lines = TONES[notice.tone], wrap(notice.text, width)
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
                controls.append([button(label, press, style), Span(f" {key}" * bool(key), "dim")])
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
        passed, self._counted_at = monotonic() - self._counted_at, monotonic()
        for notice in self._counting_down:
            if notice in self._seconds_left:
                self._seconds_left[notice] -= passed

    def _expire_and_redraw(self) -> None:
        self._count_down()
        self._seconds_left = {
            notice: left for notice, left in self._seconds_left.items() if left > 0
        }
        seen = self.visible if self._window_focused and not self._behind_dialog else []
        self._counting_down = [
            each for each in self._seconds_left if each in seen or not _must_be_seen(each)
        ]
        soonest = min((self._seconds_left[each] for each in self._counting_down), default=inf)
        if soonest < inf:
            self._expiry.schedule(soonest)
        self._on_change()
