"""The pages that show a card for each tab: the Agent Overview and Tab Peek."""

from collections.abc import Sequence
from functools import partial

from vaulterm.base.text import counted
from vaulterm.features.agents.details import REFRESH_SECONDS, DetailReader
from vaulterm.smart import wording
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.terminal.rows.cells import clip, plain
from vaulterm.ui.chrome import indicators
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.spans import Line, Span, draw_box, fit, join_spans, spans_of, wrap
from vaulterm.ui.render.strings import pad_column, short_folder
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import SplitNode
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

NO_TABS = "No tabs are open. Press Escape for the Hosts page, and connect to one."
MIN_CARD_WIDTH = 37
MIN_CARD_HEIGHT = 7


class TabCardsPage(Page):
    """A grid with a card for each tab. Each item of its list is a row of cards."""

    width = 240

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._columns = 1
        self.rows: ListView[list[Tab]] = ListView(self._draw, height=self._height, highlight=False)
        self._column = 0
        self.lay_out(self.rows, advice=lambda: None if self.rows.items else NO_TABS)

    def tabs(self) -> list[Tab]:
        return list(self.window.workspace.tabs)

    def card(self, tab: Tab, width: int) -> list[Line]:
        """The lines inside a tab's card."""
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
        tabs, selected = self.tabs(), self.selected
        width = self.room.columns
        across = width // (max(MIN_CARD_WIDTH, width // 4 - 1) + 1)
        self._columns = columns = max(1, min(across, max(2, len(tabs))))
        self.rows.fill([tabs[at : at + columns] for at in range(0, len(tabs), columns)])
        self.select(selected)

    def actions(self) -> Sequence[Action]:
        if self.selected is None:
            return ()
        steps = {"left": -1, "right": 1, "h": -1, "l": 1, "shift+tab": -1, "tab": 1}
        steps |= {"home": -len(self.tabs()), "end": len(self.tabs())}
        go = Action("enter", "Go there", partial(self._go_to_tab, self.selected))
        return [go, *step_actions(steps, self._step)]

    def _step(self, by: int) -> None:
        tabs = [tab for row in self.rows.items for tab in row]
        if self.selected:
            self.select(tabs[max(0, min(len(tabs) - 1, tabs.index(self.selected) + by))])

    def _card_width(self, width: int) -> int:
        return (width + 1) // self._columns - 1

    def _height(self, tabs: list[Tab], width: int) -> int:
        return max(self.card_height(tab, self._card_width(width) - 4) for tab in tabs) + 2

    def _draw(self, tabs: list[Tab], _: bool, width: int) -> list[Line]:
        width, cards = self._card_width(width), []
        bodies = [self.card(tab, width - 4) for tab in tabs]
        tallest = max(map(len, bodies))
        for tab, body in zip(tabs, bodies, strict=True):
            pane, selected = indicators.most_urgent_pane(tab), tab is self.selected
            name = f"{self.window.workspace.tabs.index(tab) + 1} {tab.label}"
            title = [Span(f"› {name}", "key") if selected else Span(name, "strong")]
            if (sign := indicators.badge(pane)).text:
                title += [Span(" "), sign]
            border = "pink" if pane.status.state == "needs_you" else "line"
            body += [[]] * (tallest - len(body))
            card = draw_box(title, body, width, "blue" if selected else border)
            cards.append([fit(line, width, "", partial(self._go_to_tab, tab)) for line in card])
        across = zip(*cards, strict=True)
        return [[span for line in lines for span in (Span(" "), *line)][1:] for lines in across]

    def _go_to_tab(self, tab: Tab) -> None:
        self.window.run("pane.focus", indicators.most_urgent_pane(tab).id)


def _card_pane(tab: Tab) -> Pane:
    """The pane that a tab's card describes: the most urgent, and among equals an agent."""
    first = indicators.most_urgent_pane(tab)
    return min(tab, key=lambda p: (indicators.urgency(p)[0], not p.status.agent, p is not first))


class OverviewPage(TabCardsPage):
    """Cards with git and agent details, most urgent first. Only those in view are read."""

    title = "Agent Overview"
    refresh_seconds = REFRESH_SECONDS

    async def load(self) -> None:
        details = self.window.app[DetailReader]
        await details.watch(lambda: (_card_pane(tab) for row in self.rows.in_view for tab in row))

    def actions(self) -> Sequence[Action]:
        pane = self.selected and _card_pane(self.selected)
        if not (pane and self.window.app[DetailReader].of(pane).checkout):
            return super().actions()
        review = Action("v", "Review", self.window.runner("page.review", pane.id))
        return [*super().actions(), review]

    def tabs(self) -> list[Tab]:
        return sorted(super().tabs(), key=lambda tab: min(map(indicators.urgency, tab)))

    def summary(self) -> str:
        panes = list(self.window.workspace.panes())
        agents = counted(sum(bool(pane.status.agent) for pane in panes), "agent")
        waiting = sum(bool(pane.status.questions) for pane in panes)
        return f"{waiting} waiting · {agents} · {counted(len(self.window.workspace.tabs), 'tab')}"

    def card(self, tab: Tab, width: int) -> list[Line]:
        pane = _card_pane(tab)
        status, details = pane.status, self.window.app[DetailReader].of(pane)
        folder = short_folder(status.cwd) if status.cwd else ""
        host = "" if pane.host_label == tab.label else pane.host_label  # the title may have it
        lines = [
            join_spans([Span(status.program or "", "strong"), indicators.state_word(pane)]),
            join_spans([Span(host, "dim"), Span(folder, "dim")]),
        ]
        if checkout := details.checkout:
            changed = f"{checkout.changed_files} changed" if checkout.changed_files else "clean"
            style = "yellow" if checkout.changed_files else "dim"
            review = Span(changed, style, self.window.runner("page.review", pane.id))
            lines.append(join_spans([Span(checkout.branch, "purple"), review]))
        if details.pull_request:
            lines.append([Span(details.pull_request, "blue")])
        served = (dev_server_ports(each.status.listeners, each.status.program) for each in tab)
        if ports := sorted({port for each in served for port in each}):
            lines.append([Span(" ".join(f":{port}" for port in ports), "cyan")])
        note = indicators.note(pane)
        # A command that has ended is no longer the card's program, so its news must name it.
        news = status.news if status.mark and status.kind == "shell" else None
        message = wording.summary(news) if news else note.text
        lines += wrap(pane.state.problem or message, width, note.style)[:2]
        if claude := details.claude:
            facts = {
                "Task": claude.title,
                "You": claude.last_prompt,
                "Reply": claude.last_reply,
                "Tool": claude.tool_call,
            }
            lines += [[Span(pad_column(k, 7), "dim"), Span(v)] for k, v in facts.items() if v]
        return lines


class PeekPage(TabCardsPage):
    """Cards with a live miniature of each tab, split as the tab is."""

    title = "Tab Peek"
    refresh_seconds = 0.5

    def on_open(self) -> None:
        self.select(self.window.active)

    def summary(self) -> str:
        return counted(len(self.window.workspace.tabs), "tab")

    def card_height(self, tab: Tab, width: int) -> int:
        room = self.room.rows - 2
        fair_share = room // max(2, min(4, len(self.rows.items))) - 2
        return max(1, min(room - 1, max(MIN_CARD_HEIGHT, fair_share)))

    def card(self, tab: Tab, width: int) -> list[Line]:
        return _miniature(tab, tab.root, width, self.card_height(tab, width))


def _miniature(tab: Tab, node: SplitNode, width: int, height: int) -> list[Line]:
    if isinstance(node, str):
        return [fit(line, width) for line in _pane_miniature(tab.panes[node], width, height)]
    if node.axis == "down":
        upper = round(height * node.share)
        first = _miniature(tab, node.first, width, upper)
        return first + _miniature(tab, node.second, width, height - upper)
    left = round(max(0, width - 1) * node.share)
    first = _miniature(tab, node.first, left, height)
    second = _miniature(tab, node.second, max(0, width - 1 - left), height)
    return [[*one, Span("│", "line"), *other] for one, other in zip(first, second, strict=True)]


def _pane_miniature(pane: Pane, width: int, height: int) -> list[Line]:
    """A pane's header, and its last lines that have any text."""
    title = join_spans([Span(pane.status.program or pane.host_label), indicators.state_word(pane)])
    used = [row for row in pane.emulator.screen_rows() if plain(row).strip()]
    recent = used[-(height - 1) :] if height > 1 else []
    body = [fit(spans_of(clip(row, 0, width)), width, "terminal") for row in recent]
    return [fit(title, width, "selected"), *body, *[fit([], width, "terminal")] * height][:height]
