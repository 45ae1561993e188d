"""A page with a card for each tab, of which one is picked to go there."""

from collections.abc import Sequence
from functools import partial

from prompt_toolkit.layout import HSplit

from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, boxed, fit
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import paragraph
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab

NO_TABS = "No tabs are open. Press Escape for the Hosts page, and connect to one."
NARROWEST_CARD = 37


class TabGrid(Page):
    """Its list has one item for each row of cards."""

    width = 240

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self.columns = 1
        self.rows: ListView[list[Tab]] = ListView(self._draw, height=self._height, highlight=False)
        self.scroller = self.rows
        self._column = 0
        empty = paragraph(lambda: None if self.rows.items else NO_TABS, "dim")
        self.body = HSplit([self.heading(self.summary), empty, self.rows])

    def tabs(self) -> list[Tab]:
        return list(self.window.workspace.tabs)

    def summary(self) -> str:
        raise NotImplementedError

    def card(self, tab: Tab, width: int) -> list[Line]:
        """Its inside."""
        raise NotImplementedError

    def card_height(self, tab: Tab, width: int) -> int:
        return len(self.card(tab, width))

    @property
    def selected(self) -> Tab | None:
        row = self.rows.selected
        return row[min(self._column, len(row) - 1)] if row else None

    def select(self, tab: Tab | None) -> None:
        for index, row in enumerate(self.rows.items):
            if tab and tab in row:
                self.rows.index, self._column = index, row.index(tab)

    def refresh(self) -> None:
        tabs, selected, width = self.tabs(), self.selected, self.room.columns
        across = width // (max(NARROWEST_CARD, width // 4 - 1) + 1)
        self.columns = columns = max(1, min(across, max(2, len(tabs))))
        self.rows.fill([tabs[at : at + columns] for at in range(0, len(tabs), columns)])
        self.select(selected)

    def actions(self) -> Sequence[Action]:
        if self.selected is None:
            return ()
        steps = {"left": -1, "right": 1, "shift+tab": -1, "tab": 1}
        moves = (Action(chord, "", partial(self._step, by)) for chord, by in steps.items())
        return [Action("enter", "Go there", partial(self._go, self.selected)), *moves]

    def _step(self, by: int) -> None:
        tabs = [tab for row in self.rows.items for tab in row]
        if self.selected:
            self.select(tabs[max(0, min(len(tabs) - 1, tabs.index(self.selected) + by))])

    def _card_width(self, width: int) -> int:
        return (width + 1) // self.columns - 1

    def _height(self, tabs: list[Tab], width: int) -> int:
        return max(self.card_height(tab, self._card_width(width) - 4) for tab in tabs) + 2

    def _draw(self, tabs: list[Tab], _: bool, width: int) -> list[Line]:
        width, cards = self._card_width(width), []
        bodies = [self.card(tab, width - 4) for tab in tabs]
        tallest = max(map(len, bodies))
        for tab, body in zip(tabs, bodies, strict=True):
            pane, selected = signs.foremost(tab), tab is self.selected
            name = f"{'› ' * selected}{self.window.workspace.tabs.index(tab) + 1} {tab.label}"
            title = [Span(name, "key" if selected else "strong")]
            if (sign := signs.sign(pane)).text:
                title += [Span(" "), sign]
            border = "blue" if selected else "pink" if pane.status.state == "needs_you" else "line"
            card = boxed(title, body + [[]] * (tallest - len(body)), width, border)
            cards.append([fit(line, width, "", partial(self._go, tab)) for line in card])
        return [
            [span for line in parts for span in (Span(" "), *line)][1:]
            for parts in zip(*cards, strict=True)
        ]

    def _go(self, tab: Tab) -> None:
        self.window.run("pane.focus", signs.foremost(tab).id)
