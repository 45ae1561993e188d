"""A page with a card for each tab, of which one is picked to go there."""

from collections.abc import Sequence
from functools import partial

from vaulterm.terminal.input.events import Key
from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.text import Line, Span, boxed, fit, wrap
from vaulterm.ui.kit.view import Action
from vaulterm.ui.pages.page import Page, heading
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab

NO_TABS = "No tabs are open. Press Escape for the Hosts page, and connect to one."


class TabGrid(Page):
    width = 240
    narrowest_card = 37

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self.selected: Tab | None = None
        self.in_view: list[Tab] = []
        self._columns = 1
        self._first_row = 0

    def tabs(self) -> list[Tab]:
        return list(self.window.workspace.tabs)

    def summary(self) -> str:
        raise NotImplementedError

    def card(self, tab: Tab, width: int, height: int) -> list[Line]:
        """Its inside. `height` is a fair share of the page; it may take more or less."""
        raise NotImplementedError

    def actions(self) -> Sequence[Action]:
        tab = self.selected or next(iter(self.tabs()), None)
        return [Action("enter", "Go there", partial(self._go, tab))] if tab else []

    def on_key(self, key: Key) -> bool:
        steps = {"left": -1, "right": 1, "up": -self._columns, "down": self._columns, "tab": 1}
        tabs, step = self.tabs(), steps.get(key.chord, 0)
        if step and tabs:
            at = tabs.index(self.selected) if self.selected in tabs and self.selected else 0
            self.selected = tabs[max(0, min(len(tabs) - 1, at + step))]
        return bool(step)

    def on_wheel(self, lines: int) -> None:
        self.on_key(Key("up" if lines < 0 else "down"))

    def lines(self, width: int, height: int) -> list[Line]:
        tabs, lines = self.tabs(), heading(self.title, self.summary(), width, height)
        if not tabs:
            return lines + wrap(NO_TABS, width, "dim")
        if self.selected is None or self.selected not in tabs:
            self.selected = tabs[0]
        room = height - len(lines)
        narrowest = max(self.narrowest_card, width // 4 - 1)
        self._columns = columns = max(1, min((width + 1) // (narrowest + 1), max(2, len(tabs))))
        rows = [tabs[at : at + columns] for at in range(0, len(tabs), columns)]
        draw = partial(self._row, (width + 1) // columns - 1, room // max(2, min(4, len(rows))))
        chosen = tabs.index(self.selected) // columns
        first = max(min(self._first_row, chosen), chosen - room // 3)
        blocks = [draw(row) for row in rows[first : chosen + 1]]
        while len(blocks) > 1 and sum(map(len, blocks)) > room:
            first, blocks = first + 1, blocks[1:]
        while sum(map(len, blocks)) < room and first + len(blocks) < len(rows):
            blocks.append(draw(rows[first + len(blocks)]))
        self._first_row = first
        self.in_view = [tab for row in rows[first : first + len(blocks)] for tab in row]
        return [*lines, *(line for block in blocks for line in block)][:height]

    def _row(self, width: int, height: int, tabs: list[Tab]) -> list[Line]:
        bodies = [self.card(tab, width - 4, height - 2) for tab in tabs]
        tallest = max(map(len, bodies))
        cards = []
        for tab, body in zip(tabs, bodies, strict=True):
            pane, selected = signs.foremost(tab), tab is self.selected
            number = self.window.workspace.tabs.index(tab) + 1
            title = [
                Span(f"{'› ' * selected}{number} {tab.label}", "key" if selected else "strong")
            ]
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
