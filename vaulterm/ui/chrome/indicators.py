"""The words and badges for a pane's state. Shape alone tells the badges apart."""

from vaulterm.features.inbox.feature import news_of
from vaulterm.smart.status import URGENCY
from vaulterm.smart.wording import MARK_NOTES
from vaulterm.ui.render.spans import Span
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

SPINNER = "◐◓◑◒"
STATES = {
    "running": Span("Running", "green"),
    "idle": Span("Idle", "dim"),
    "needs_you": Span("Needs you", "pink strong"),
}
# These kinds run indefinitely, so a spinner would say nothing.
STEADY_KINDS = ("server", "monitor", "editor", "database", "remote", "shell")


def state_word(pane: Pane) -> Span:
    match pane.state.connection:
        case "connecting":
            return Span("Connecting…", "yellow")
        case "reconnecting":
            return Span("Reconnecting…", "yellow")
        case "closed":
            return Span("Ended", "red" if pane.state.problem or pane.state.exit_code else "dim")
    if pane.silence.detected:
        return Span("Not responding", "yellow")
    return STATES[pane.status.state] if pane.sensor else Span("")


def is_working(pane: Pane) -> bool:
    status = pane.status
    active = status.kind not in STEADY_KINDS or status.progress is not None
    return pane.connected and status.state == "running" and active


def badge(pane: Pane, tick: int = 0) -> Span:
    status = pane.status
    if status.state == "needs_you" and status.reason == "finished":
        return Span(" ✓ ", "on-pink")
    if status.state == "needs_you" or status.mark == "waiting":
        return Span(" ● ", "on-pink")
    if status.mark == "failed":
        return Span("✗", "red strong")
    if status.mark == "done":
        return Span("◇", "dim strong") if status.neutral else Span("✓", "green strong")
    return Span(SPINNER[tick % len(SPINNER)], "green") if is_working(pane) else Span("")


def wide_badge(badge: Span) -> Span:
    """The badge centred in three cells."""
    return badge._replace(text=badge.text.center(3))


def narrow_badge(badge: Span) -> Span:
    """The badge in one cell, which leaves no room for a background."""
    return Span(badge.text.strip() or " ", badge.style.replace("on-", "strong "))


def note(pane: Pane) -> Span:
    status = pane.status
    mark, style = status.mark, "dim"
    if status.state == "needs_you":
        mark = mark or ("done" if status.reason == "finished" else "waiting")
        style = "pink"
    text = status.note or (MARK_NOTES[mark] if mark else "")
    return Span(text, "red" if mark == "failed" else style)


def urgency(pane: Pane) -> tuple[int, bool, bool]:
    """A sort key that puts the pane that most needs attention first."""
    if pane.status.questions:
        return 0, False, False
    news = news_of(pane)
    rank = URGENCY[news.mark if news else None]
    return rank, pane.status.state != "needs_you", not is_working(pane)


def most_urgent_pane(tab: Tab) -> Pane:
    """The tab's pane with the most urgent news, else its agent, else its focused one."""
    return min(tab, key=lambda p: (urgency(p), not p.status.agent, p is not tab.focused))
