"""Short messages in the corner. They take no keys, and leave by themselves."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.ui.kit.text import Click, Line, Span, button, progress_bar, spread, width_of, wrap
from vaulterm.workspace.notice import Notice

MOST_SHOWN = 3
MOST_OFFERS = 50
WIDEST = 72
ROWS_FOR_RULES = 16  # between one notice and the next
TONES = {"info": "blue", "error": "red", "attention": "pink"}
NEVER = "Never for this host"


def _is_offer(notice: Notice) -> bool:
    return notice.action is not None and notice.tone == "info" and notice.progress is None


def _must_be_seen(notice: Notice) -> bool:
    """Nothing else would tell of it."""
    return notice.tone == "error" or _is_offer(notice)


def _lifetime(notice: Notice) -> float:
    if notice.progress is not None:
        return float("inf")
    return 15.0 if _must_be_seen(notice) else 3.0 + len(notice.text) / 20


class Notices:
    """Offers take turns, and wait while a dialog is open. Only time in view counts against one."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._left: dict[Notice, float] = {}  # seconds, oldest notice first
        self._running: list[Notice] = []
        self._counted_at = 0.0
        self._drawn: list[Notice] = []
        self._expiry = Timer(self._changed)
        self._watched = True
        self._behind_dialog = False

    @property
    def shown(self) -> list[Notice]:
        if self._behind_dialog:
            return [each for each in self._left if not each.action or each.progress is not None]
        offer = next(filter(_is_offer, self._left), None)
        return [each for each in self._left if each is offer or not _is_offer(each)]

    @property
    def actionable(self) -> Notice | None:
        """The newest with a button, of those that the person has had before their eyes."""
        drawn = (each for each in reversed(self._drawn) if each in self._left)
        return next((each for each in drawn if each.action), None)

    def show(self, notice: Notice) -> None:
        self._count_time()
        for other in list(self._left):
            if other.text == notice.text and other is not notice:
                del self._left[other]
        self._left[notice] = _lifetime(notice) if notice.text else 0.0
        kind = [each for each in self._left if _is_offer(each) == _is_offer(notice)]
        if len(kind) > (MOST_OFFERS if _is_offer(notice) else MOST_SHOWN):
            del self._left[min(kind, key=lambda each: (each is notice, self._left[each]))]
        self._changed()

    def set_watched(self, watched: bool) -> None:
        """Whether the window has focus. Without it, what must be seen stays."""
        self._watched = watched
        self._changed()

    def set_behind_dialog(self, behind: bool) -> None:
        if behind != self._behind_dialog:
            self._behind_dialog = behind
            self._changed()

    def dismiss(self, notice: Notice) -> None:
        self._left.pop(notice, None)
        self._changed()

    def dismiss_all(self, tone: str | None = None) -> None:
        """An offer that has not had its turn stays."""
        for notice in [*self.shown, *(each for each in self._left if not _is_offer(each))]:
            if notice.progress is None and tone in (None, notice.tone):
                self.dismiss(notice)

    def press(self, notice: Notice, action: Click | None) -> None:
        self.dismiss(notice)
        if action:
            action()

    def close(self) -> None:
        self._left.clear()
        self._expiry.cancel()

    def lines(
        self, width: int, height: int, accept_key: str = "", decline_key: str = ""
    ) -> list[Line]:
        """Oldest first. The keys are shown beside the buttons that they would press."""
        self._drawn, blocks = self.shown, []
        for notice in self._drawn:
            keys = (accept_key, decline_key) if notice is self.actionable else ("", "")
            blocks.append(self._block(notice, min(WIDEST, width) - 3, *keys))
        widest = max((width_of(line) for block in blocks for line in block), default=0)
        rule = [[Span("─" * widest, "line")]] * (height >= ROWS_FOR_RULES)
        return [line for block in blocks for line in (*rule, *block)][len(rule) :][-height:]

    def brief(self) -> Line:
        """The newest on one line, for when a dialog leaves no room for more."""
        self._drawn = []
        notice = self.shown[-1]
        done = "" if notice.progress is None else f"{notice.progress:.0%} "
        return [Span("▌ ", TONES[notice.tone]), Span(done + notice.text)]

    def _block(self, notice: Notice, width: int, accept_key: str, decline_key: str) -> list[Line]:
        tint, lines = TONES[notice.tone], wrap(notice.text, width)
        controls: list[Line] = []
        if notice.progress is not None:
            done = Span(f" {notice.progress:4.0%}")
            controls.append([*progress_bar(notice.progress, min(20, width - 5), tint), done])
        if notice.button:
            accept = button(notice.button, partial(self.press, notice, notice.action), f"on-{tint}")
            controls.append([accept, Span(f" {accept_key}" * bool(accept_key), "dim")])
        if notice.never:
            never = button(NEVER, partial(self.press, notice, notice.never), "field")
            controls.append([never, Span(f" {decline_key}" * bool(decline_key), "dim")])
        tail = [span for control in controls for span in (Span("  "), *control)]
        if lines and width_of([*lines[-1], *tail]) <= width:
            lines[-1] += tail
        else:
            rows = [tail[1:]] if width_of(tail[1:]) <= width else controls
            widest = max(map(width_of, [*lines, *rows]))
            lines += [spread([], row, widest) for row in rows if row]
        close = partial(self.dismiss, notice) if notice.progress is None else None
        framed = ([Span("▌ ", tint), *line, Span(" ")] for line in lines)
        return [[span._replace(click=span.click or close) for span in line] for line in framed]

    def _count_time(self) -> None:
        passed, self._counted_at = monotonic() - self._counted_at, monotonic()
        for notice in self._running:
            if notice in self._left:
                self._left[notice] -= passed

    def _changed(self) -> None:
        self._count_time()
        self._left = {notice: left for notice, left in self._left.items() if left > 0}
        seen = self.shown if self._watched and not self._behind_dialog else []
        self._running = [each for each in self._left if each in seen or not _must_be_seen(each)]
        soonest = min((self._left[each] for each in self._running), default=float("inf"))
        if soonest < float("inf"):
            self._expiry.within(soonest)
        self._on_change()
