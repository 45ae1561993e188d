"""Tab Peek: a live miniature of each tab, split as the tab is."""

from vaulterm.terminal.rows.cells import clip, plain
from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.text import Line, Span, fit, joined, plural, spans_of
from vaulterm.ui.pages.grid import TabGrid
from vaulterm.workspace.layout.splits import Node
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

SHORTEST_CARD = 7


class Peek(TabGrid):
    """Opens on the active tab, and redraws twice a second."""

    title = "Tab Peek"
    refresh_seconds = 0.5

    def on_open(self) -> None:
        self.select(self.window.active)

    def summary(self) -> str:
        return plural(len(self.window.workspace.tabs), "tab")

    def card_height(self, tab: Tab, width: int) -> int:
        room = self.room.rows - 2
        fair_share = room // max(2, min(4, len(self.rows.items))) - 2
        return max(1, min(room - 1, max(SHORTEST_CARD, fair_share)))

    def card(self, tab: Tab, width: int) -> list[Line]:
        return _miniature(tab, tab.root, width, self.card_height(tab, width))


def _miniature(tab: Tab, node: Node, width: int, height: int) -> list[Line]:
    if isinstance(node, str):
        return [fit(line, width) for line in _pane(tab.panes[node], width, height)]
    if node.axis == "down":
        upper = round(height * node.share)
        first = _miniature(tab, node.first, width, upper)
        return first + _miniature(tab, node.second, width, height - upper)
    left = round(max(0, width - 1) * node.share)
    sides = (
        _miniature(tab, node.first, left, height),
        _miniature(tab, node.second, max(0, width - 1 - left), height),
    )
    return [[*first, Span("│", "line"), *second] for first, second in zip(*sides, strict=True)]


def _pane(pane: Pane, width: int, height: int) -> list[Line]:
    """Its header, and the last lines that have anything on them."""
    title = joined([Span(pane.status.program or pane.host_label), signs.state_word(pane)])
    used = [row for row in pane.emulator.screen_rows() if plain(row).strip()]
    recent = used[-(height - 1) :] if height > 1 else []
    body = [fit(spans_of(clip(row, 0, width)), width, "terminal") for row in recent]
    return [fit(title, width, "selected"), *body, *[fit([], width, "terminal")] * height][:height]
