"""The words and signs for a pane's state. Shape alone tells the signs apart."""

from vaulterm.smart.status import URGENCY
from vaulterm.smart.wording import MARK_NOTES
from vaulterm.ui.kit.text import Span
from vaulterm.workspace.attention import news_of
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

SPINNER = "◐◓◑◒"
STATES = {
    "running": Span("Running", "green"),
    "idle": Span("Idle", "dim"),
    "needs_you": Span("Needs you", "pink strong"),
}
# These run all day without getting anywhere, so an animation would say nothing.
STEADY_KINDS = ("server", "monitor", "editor", "database", "remote", "shell")


def state_word(pane: Pane) -> Span:
    match pane.state.connection:
        case "connecting":
            return Span("Connecting…", "yellow")
        case "reconnecting":
            return Span("Reconnecting…", "yellow")
        case "closed":
            return Span("Ended", "red" if pane.state.problem or pane.state.exit_code else "dim")
    if pane.responsiveness.silent:
        return Span("Not responding", "yellow")
    return STATES[pane.status.state] if pane.sensor else Span("")


def is_working(pane: Pane) -> bool:
    status = pane.status
    active = status.kind not in STEADY_KINDS or status.progress is not None
    return pane.connected and status.state == "running" and active


def sign(pane: Pane, beat: int = 0) -> Span:
    status = pane.status
    if status.state == "needs_you":
        return Span(" ✓ " if status.reason == "finished" else " ● ", "on-pink")
    if status.mark == "waiting":
        return Span(" ● ", "on-pink")
    if status.mark == "failed":
        return Span("✗", "red strong")
    if status.mark == "done":
        return Span("◇", "dim strong") if status.neutral else Span("✓", "green strong")
    return Span(SPINNER[beat % len(SPINNER)], "green") if is_working(pane) else Span("")


def wide(sign: Span) -> Span:
    """Three cells wide, whatever it is."""
    return sign._replace(text=sign.text.center(3))


def narrow(sign: Span) -> Span:
    """One cell wide, which leaves no room for a badge's ground."""
    return Span(sign.text.strip() or " ", sign.style.replace("on-", "strong "))


def note(pane: Pane) -> Span:
    status = pane.status
    mark = status.mark
    if mark is None and status.state == "needs_you":
        mark = "done" if status.reason == "finished" else "waiting"
    style = "red" if mark == "failed" else "pink" if status.state == "needs_you" else "dim"
    return Span(status.note or (MARK_NOTES[mark] if mark else ""), style)


def urgency(pane: Pane) -> tuple[int, int]:
    """Sorts the pane that most wants a look first."""
    news = news_of(pane)
    if pane.status.questions:
        return 0, 0
    rank = URGENCY[news.mark if news else None]
    return rank, 1 if pane.status.state == "needs_you" else 2 if is_working(pane) else 3


def foremost(tab: Tab) -> Pane:
    """The pane that speaks for its tab: the one with the most urgent news, else the focused one."""
    return min(tab.panes.values(), key=lambda pane: (urgency(pane), pane is not tab.focused))
