"""The panes that need the user, in order of urgency."""

from typing import NamedTuple

from vaulterm.features.inbox.entries import InboxEntry, list_entries
from vaulterm.smart.status import URGENCY, Mark
from vaulterm.workspace.app import Feature
from vaulterm.workspace.pane.pane import Pane


class PaneNews(NamedTuple):
    pane: Pane
    mark: Mark
    since: float


def news_of(pane: Pane) -> PaneNews | None:
    """The pane's mark, or a question that was seen but is out of sight again and still open."""
    status = pane.status
    if status.questions and not pane.looking:
        return PaneNews(pane, "waiting", min(question.since for question in status.questions))
    return PaneNews(pane, status.mark, status.marked_at or 0.0) if status.mark else None


class InboxFeature(Feature):
    """The one queue of news and questions behind the chip, the jump key and the Inbox."""

    def start(self) -> None:
        self._visited: set[str] = set()

    def news(self) -> list[PaneNews]:
        found = [news for pane in self.app.workspace.panes() if (news := news_of(pane))]
        return sorted(found, key=lambda news: (URGENCY[news.mark], news.since))

    def inbox(self) -> list[InboxEntry]:
        return list_entries(self.app.workspace.panes())

    def jump(self) -> Pane | None:
        """Go to the next pane with news. Open questions come round again after the rest."""
        queue = [news.pane for news in self.news()]
        fresh = [pane for pane in queue if pane.status.mark or pane.id not in self._visited]
        if not fresh:
            self._visited.clear()
        pane = next(iter(fresh or queue), None)
        if pane:
            self._visited.add(pane.id)
            self.app.windows.current.go_to(pane)
        return pane
