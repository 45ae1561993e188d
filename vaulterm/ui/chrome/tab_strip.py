"""The top line: the Hosts button, the tabs, and the chip that counts news."""

import posixpath
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.ui.chrome import indicators
from vaulterm.ui.chrome.labels import TabFacts, TabLabel, fit_labels
from vaulterm.ui.render.spans import Line, Span, button, fit, join_spans, justify, width_of
from vaulterm.ui.render.strings import shorten
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

WIDE_COLUMNS = 60
CHIP_WIDTH = len(" 1 needs you ")
ARROW_WIDTH = 5


class StripItem(NamedTuple):
    """A tab, an island's name or an arrow in the strip."""

    line: Line
    tab: Tab | None = None


class TabStrip:
    """Draws the top line. If the tabs do not fit, it scrolls to keep the active one in view."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._first = 0
        self._extents: list[tuple[range, Tab]] = []

    def tab_at(self, x: int) -> Tab | None:
        return next((tab for extent, tab in self._extents if x in extent), None)

    def line(self, width: int, tick: int) -> Line:
        window, wide = self._window, width >= WIDE_COLUMNS
        on_hosts = window.overlays.page and window.overlays.page.title == "Hosts"
        style = "selected strong" if on_hosts else "dim"
        home = button("≡ Hosts" if wide else "≡", window.runner("page.hosts"), style)
        count = len(window.app[InboxFeature].news())
        label = "1 needs you" if count == 1 else f"{count} need you"
        chip = [button(label, window.runner("news.list"), "on-pink")] if count else []
        plus = button("+", window.runner("tab.new"), "dim")
        # A wide window always reserves the chip's room, so that tabs stay put when the chip goes.
        room = width - width_of([home, plus]) - (CHIP_WIDTH if wide or chip else 0)
        self._extents = []
        line, x = [home], width_of([home])
        for item in self._visible_with_arrows(_strip_items(window, room, tick), room):
            start, x = x, x + width_of(item.line)
            line += item.line
            if item.tab:
                self._extents.append((range(start, min(x, width - width_of(chip))), item.tab))
        line += [plus] if x + width_of([plus, *chip]) <= width else []
        return justify(line, chip, width)

    def _visible_with_arrows(self, items: list[StripItem], room: int) -> list[StripItem]:
        window = self._window
        active = next((n for n, item in enumerate(items) if item.tab is window.active), 0)
        run = visible_range([width_of(item.line) for item in items], room, self._first, active)
        self._first = run.start
        before = _arrow(window, items[: run.start], "‹{}")
        return [*before, *items[run.start : run.stop], *_arrow(window, items[run.stop :], "{}›")]


def visible_range(widths: Sequence[int], room: int, first: int, active: int) -> range:
    """The items that fit between the arrows. The run starts at `first` if it can."""
    count, edges = len(widths), list(accumulate(widths, initial=0))

    def fits(start: int, stop: int) -> bool:
        arrows = (ARROW_WIDTH if start > 0 else 0) + (ARROW_WIDTH if stop < count else 0)
        return edges[stop] - edges[start] + arrows <= room

    def longest_from(start: int) -> range:
        stops = (stop for stop in range(count, start, -1) if fits(start, stop))
        return range(start, next(stops, start + 1))

    def earliest_start(stop: int) -> int:
        return next((start for start in range(stop) if fits(start, stop)), max(0, stop - 1))

    if active < first:
        first = earliest_start(active + 1)
    elif active not in longest_from(first):
        first = active
    return longest_from(min(first, earliest_start(count)))


def _labelled_pane(tab: Tab) -> Pane:
    """The pane whose program and state the label gives. Looking at the tab does not change it."""
    waiting = (pane for pane in tab if pane.status.state == "needs_you")
    agents = [pane for pane in tab if pane.status.agent and not pane.ended]
    working = filter(indicators.is_working, agents)
    return next(chain(waiting, working, agents), tab.focused)


def _tab_facts(tab: Tab) -> TabFacts:
    pane = _labelled_pane(tab)
    status, state = pane.status, indicators.state_word(pane).text
    folder = posixpath.basename(status.cwd or "")
    at_prompt = status.kind == "shell" and state == indicators.STATES["idle"].text
    return TabFacts(tab.label_for(pane), status.program or "", state, folder, at_prompt)


def _distinct_facts(tabs: Sequence[Tab]) -> tuple[TabFacts, ...]:
    """Each tab's facts. Agents' tabs that would look the same get a branch or folder added."""
    facts, panes = list(map(_tab_facts, tabs)), list(map(_labelled_pane, tabs))
    alike: dict[tuple[str, str], list[int]] = {}
    for at, pane in enumerate(panes):
        if pane.status.agent:
            alike.setdefault((facts[at].name, facts[at].program), []).append(at)
    for group in alike.values():
        by_branch = len({panes[at].branch or "" for at in group}) > 1
        if by_branch or len({facts[at].folder for at in group}) > 1:
            for at in group:
                detail = (by_branch and panes[at].branch) or facts[at].folder
                facts[at] = facts[at]._replace(name=f"{facts[at].name} · {detail}".rstrip(" ·"))
    return tuple(facts)


def _strip_items(window: TerminalWindow, room: int, tick: int) -> list[StripItem]:
    items: list[StripItem] = []
    island = None
    for number, tab in enumerate(window.workspace.tabs, 1):
        if tab.island and tab.island != island:
            items.append(StripItem(_island_spans(window, tab, tick)))
        island = tab.island
        if not window.is_folded_away(tab):
            edge = Span("▏", "purple" if tab.island else "line")
            edge = Span("▌", tab.colour) if tab.colour else edge
            digits = Span(f"⚑{number} " if tab.pinned else f"{number} ", tab.colour or "dim")
            items.append(StripItem([edge, digits, *_badge_spans(tab, tick)], tab))
    tabs = [(item.line, item.tab) for item in items if item.tab]
    room -= sum(width_of(item.line) for item in items)
    wording = fit_labels(_distinct_facts([tab for _, tab in tabs]), room)
    for (line, tab), label in zip(tabs, wording, strict=True):
        line[2:2] = _label_spans(tab, label)  # between the number and the badge
        if tab is window.active and window.overlays.page is None:
            line[:] = fit(line, width_of(line), "selected")
    return items


def _label_spans(tab: Tab, label: TabLabel) -> Line:
    state = Span(label.state, indicators.state_word(_labelled_pane(tab)).style)
    name = [Span(f"{label.name} ", "strong")] if label.name else []
    rest = join_spans([Span(label.detail), state])
    return [*name, *rest, Span(" ")] if rest else name


def _badge_spans(tab: Tab, tick: int) -> Line:
    """The tab's badge, as wide with a mark as without, so that clearing one moves nothing."""
    badge = indicators.badge(indicators.most_urgent_pane(tab), tick)
    is_wide = _labelled_pane(tab).status.state == "needs_you"
    return [indicators.wide_badge(badge) if is_wide else indicators.narrow_badge(badge), Span(" ")]


def _island_spans(window: TerminalWindow, first: Tab, tick: int) -> Line:
    tabs = window.workspace.tabs
    name, toggle = shorten(first.island or "", 16), window.runner("island.toggle", first.id)
    if first.island not in tabs.collapsed:
        return [button(f"▾ {name}", toggle, "purple strong")]
    members = [tab for tab in tabs if tab.island == first.island]
    urgent = min(map(indicators.most_urgent_pane, members), key=indicators.urgency)
    label = button(f"▸ {name} ({len(members)})", toggle, "purple strong")
    return [label, indicators.wide_badge(indicators.badge(urgent, tick))]


def _arrow(window: TerminalWindow, beyond: Sequence[StripItem], form: str) -> list[StripItem]:
    tabs = [item.tab for item in beyond if item.tab]
    waits = any(_labelled_pane(tab).status.state == "needs_you" for tab in tabs)
    text = form.format(len(tabs)).center(ARROW_WIDTH)
    arrow = Span(text, "pink strong" if waits else "dim", window.runner("pane.switch"))
    return [StripItem([arrow])] if beyond else []
