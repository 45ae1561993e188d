"""Describes where a pane is, so that lists, questions and notifications identify it alike."""

from collections.abc import Iterable
from typing import NamedTuple

from vaulterm.workspace.layout.tabs import TabRow
from vaulterm.workspace.pane.pane import Pane


class PanePlace(NamedTuple):
    """Where a pane is. All of it is safe to show, and what is unknown is empty."""

    number: str  # of its tab: "2", or "2.1" for the first pane of a tab with several agents
    host: str
    name: str = ""  # of its tab, unless that only repeats the branch
    branch: str = ""
    folder: str = ""

    def words(self, *, whole_folder: bool = False) -> str:
        """The place as text, such as "web (tab 2 · fix-login · …/shop/api)"."""
        segments = self.folder.strip("/").split("/")
        folder = (
            self.folder if whole_folder or len(segments) < 3 else "/".join(["…", *segments[-2:]])
        )
        parts = (self.number and f"tab {self.number}", self.name, self.branch, folder)
        return f"{self.host} ({' · '.join(filter(None, parts))})"


def place_of(tabs: TabRow, pane: Pane) -> PanePlace:
    place = PanePlace("", pane.host_label, "", pane.branch or "", pane.status.cwd or "")
    for number, tab in enumerate(tabs, 1):
        if pane in tab:
            agents = [each for each in tab if each.status.agent]
            suffix = f".{list(tab).index(pane) + 1}" if len(agents) > 1 else ""
            name = tab.name if tab.name and tab.name != pane.branch else ""
            return place._replace(number=f"{number}{suffix}", name=name)
    return place


def agent_list(tabs: TabRow, panes: Iterable[Pane]) -> str:
    """A paragraph to follow a warning that these panes would end: a line for each agent."""
    lines = [
        f"\n• {pane.status.program} on {place_of(tabs, pane).words()}"
        for pane in panes
        if pane.status.agent and not pane.ended
    ]
    return "".join(["\n", *lines]) if lines else ""
