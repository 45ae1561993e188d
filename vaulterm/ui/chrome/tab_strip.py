"""The top line: the Hosts button, the tabs, and the chip that counts news."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

from vaulterm.features.inbox.feature import Attention
from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.chrome import indicators
from vaulterm.ui.render.spans import Line, Span, button, fit, joined, justify, width_of
from vaulterm.ui.render.strings import shorten, shorten_middle
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

WORD = re.compile(r"[^\W_]+")
MOST_WORDS = 12  # a name with more is only cut to length
LONGEST = 28

WIDE_COLUMNS = 60
CHIP_WIDTH = len(" 1 needs you ")
ARROW_WIDTH = 5


class TabFacts(NamedTuple):
    """What a label is made from. None of it depends on the active tab, or labels would move."""

    name: str
    program: str
    state: str
    folder: str
    at_prompt: bool  # "bash · Idle", which says the least


class TabLabel(NamedTuple):
    name: str
    detail: str = ""
    state: str = ""

    @property
    def width(self) -> int:
        """Its cells, with a space after each part and a dot between the last two."""
        dot = 2 * bool(self.detail and self.state)
        return dot + sum(text_width(part) + 1 for part in self if part)


@lru_cache(16)
def short_names(names: frozenset[str]) -> dict[str, str]:
    """Each name without the leading and trailing words that others share, if still unique."""
    words = {name: list(WORD.finditer(name)) for name in names}
    sharing = Counter(word for found in words.values() for word in {each[0] for each in found})
    runs = {name: dict(_word_runs(name, found, sharing)) for name, found in words.items()}

    def shortest(name: str) -> str:
        for text in sorted(runs[name], key=len):
            distinctive = len(text) > 1 and any(map(str.isalpha, text))
            whole = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
            if distinctive and not any(whole.search(other) for other in names if other != name):
                return runs[name][text]
        return name

    return {name: shortest(name) for name in names}


def _word_runs(
    name: str, words: list[re.Match[str]], sharing: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Runs of words that leave out only shared ones: each as it is, and as it would be shown."""
    own = [n for n, word in enumerate(words) if sharing[word[0]] == 1]
    count = len(words) if len(words) <= MOST_WORDS else 0
    for first in range(min(count, own[0] + 1 if own else count)):
        for last in range(own[-1] if own else first, count):
            start = words[first].start() if first else 0
            end = words[last].end() if last < count - 1 else len(name)
            text = name[start:end]
            yield text, f"{'…' * bool(first)}{text}{'…' * (end < len(name))}"


def label_variants(tabs: Sequence[TabFacts]) -> Iterator[list[TabLabel]]:
    """Sets of labels for all tabs, from the longest to the shortest."""
    uses = Counter(tab.name for tab in tabs)
    short = short_names(frozenset(uses))
    folders = Counter((tab.name, tab.folder) for tab in tabs)

    def activity(tab: TabFacts) -> str:
        """The tab's program or, for a shell, its folder if that tells same-named tabs apart."""
        apart = folders[tab.name, tab.folder] < uses[tab.name]
        return tab.folder * apart if tab.at_prompt else tab.program

    def label(tab: TabFacts, name: str, *, state: bool) -> TabLabel:
        said = tab.state * (not tab.at_prompt and (state or not tab.program))
        return TabLabel(shorten_middle(name, LONGEST), shorten(activity(tab), 22), said)

    def minimal_label(at: int, width: int, reach: int) -> TabLabel:
        """Its name, and what it is doing only if that tells it from a namesake within reach."""
        tab, near = tabs[at], tabs[max(0, at - reach) : at + reach + 1]
        namesakes = [activity(each) for each in near if each.name == tab.name]
        detail = activity(tab) * (len(namesakes if len(uses) == 1 else set(namesakes)) > 1)
        name = "" if detail and len(uses) == 1 else short[tab.name]
        return TabLabel(shorten_middle(name, width), shorten(detail, width))

    yield [
        TabLabel(shorten_middle(tab.name, LONGEST), shorten(tab.program, 22), tab.state)
        for tab in tabs
    ]
    yield [label(tab, tab.name, state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=False) for tab in tabs]
    for width, reach in ((LONGEST, len(tabs)), (12, len(tabs)), (12, 2)):
        yield [minimal_label(at, width, reach) for at in range(len(tabs))]


@lru_cache(16)
def fit_labels(tabs: tuple[TabFacts, ...], room: int) -> list[TabLabel]:
    """The longest set of labels that fits, else the shortest."""
    for variant in label_variants(tabs):
        if sum(label.width for label in variant) <= room:
            break
    return variant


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
        news = window.app[Attention].news()
        chip = [button(chip_text(len(news)), window.runner("news.list"), "on-pink")] if news else []
        plus = button("+", window.runner("tab.new"), "dim")
        # Looking at a tab can make the chip go, so its room is kept wherever that can be afforded.
        room = width - width_of([home, plus]) - (CHIP_WIDTH if wide or chip else 0)
        line, self._extents, x = [home], [], width_of([home])
        for item in self._in_view(_items(window, room, tick), room):
            start, x = x, x + width_of(item.line)
            line += item.line
            if item.tab:
                self._extents.append((range(start, min(x, width - width_of(chip))), item.tab))
        line += [plus] * (x + width_of([plus, *chip]) <= width)
        return justify(line, chip, width)

    def _in_view(self, items: list[StripItem], room: int) -> list[StripItem]:
        window = self._window
        active = next((n for n, item in enumerate(items) if item.tab is window.active), 0)
        run = visible_range([width_of(item.line) for item in items], room, self._first, active)
        self._first = run.start
        before = _arrow(window, items[: run.start], "‹{}")
        return [*before, *items[run.start : run.stop], *_arrow(window, items[run.stop :], "{}›")]


def visible_range(widths: Sequence[int], room: int, first: int, active: int) -> range:
    """The items that fit beside the arrows. It still starts at `first`, if `active` shows."""
    count, edges = len(widths), list(accumulate(widths, initial=0))

    def fits(start: int, stop: int) -> bool:
        arrows = (start > 0) + (stop < count)
        return edges[stop] - edges[start] + ARROW_WIDTH * arrows <= room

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


def chip_text(count: int) -> str:
    return "1 needs you" if count == 1 else f"{count} need you"


def _labelled_pane(tab: Tab) -> Pane:
    """The pane whose program and state the label gives. Looking at the tab does not change it."""
    waiting = (pane for pane in tab if pane.status.state == "needs_you")
    agents = [pane for pane in tab if pane.status.agent and not pane.ended]
    working = filter(indicators.is_working, agents)
    return next(chain(waiting, working, agents), tab.focused)


def _facts(tab: Tab) -> TabFacts:
    pane = _labelled_pane(tab)
    status, state = pane.status, indicators.state_word(pane).text
    folder = posixpath.basename(status.cwd or "")
    at_prompt = status.kind == "shell" and state == indicators.STATES["idle"].text
    return TabFacts(tab.label_for(pane), status.program or "", state, folder, at_prompt)


def _facts_told_apart(tabs: Sequence[Tab]) -> tuple[TabFacts, ...]:
    """Agents whose tabs would read the same get their branch in the name, or else their folder."""
    facts = list(map(_facts, tabs))
    alike: dict[tuple[str, str], dict[int, tuple[str, str]]] = {}
    for at, tab in enumerate(tabs):
        if (pane := _labelled_pane(tab)).status.agent:
            alike.setdefault(facts[at][:2], {})[at] = pane.branch or "", facts[at].folder
    for group in alike.values():
        for side in (0, 1):
            if len({words[side] for words in group.values()}) > 1:
                for at, words in group.items():
                    own = words[side] or words[1]
                    facts[at] = facts[at]._replace(name=f"{facts[at].name} · {own}".rstrip(" ·"))
                break
    return tuple(facts)


def _items(window: TerminalWindow, room: int, tick: int) -> list[StripItem]:
    items: list[StripItem] = []
    island = None
    for number, tab in enumerate(window.workspace.tabs, 1):
        if tab.island and tab.island != island:
            items.append(StripItem(_island(window, tab, tick)))
        island = tab.island
        if not window.is_folded_away(tab):
            edge = Span("▏", "purple" if tab.island else "line")
            edge = Span("▌", tab.colour) if tab.colour else edge
            count = Span(f"{'⚑' * tab.pinned}{number} ", tab.colour or "dim")
            items.append(StripItem([edge, count, *_badge(tab, tick)], tab))
    tabs = [(item.line, item.tab) for item in items if item.tab]
    room -= sum(width_of(item.line) for item in items)
    wording = fit_labels(_facts_told_apart([tab for _, tab in tabs]), room)
    for (line, tab), label in zip(tabs, wording, strict=True):
        line[2:2] = _label(tab, label)
        if tab is window.active and window.overlays.page is None:
            line[:] = fit(line, width_of(line), "selected")
    return items


def _label(tab: Tab, label: TabLabel) -> Line:
    state = Span(label.state, indicators.state_word(_labelled_pane(tab)).style)
    name = [Span(f"{label.name} ", "strong")] if label.name else []
    rest = joined([Span(label.detail), state])
    return [*name, *rest, Span(" ")] if rest else name


def _badge(tab: Tab, tick: int) -> Line:
    """The tab's badge, as wide with a mark as without, so that clearing one moves nothing."""
    badge = indicators.badge(indicators.most_urgent_pane(tab), tick)
    if _labelled_pane(tab).status.state == "needs_you":
        return [indicators.wide_badge(badge), Span(" ")]
    return [indicators.narrow_badge(badge), Span(" ")]


def _island(window: TerminalWindow, first: Tab, tick: int) -> Line:
    tabs = window.workspace.tabs
    name, toggle = shorten(first.island or "", 16), window.runner("island.toggle", first.id)
    if first.island not in tabs.collapsed:
        return [button(f"▾ {name}", toggle, "purple strong")]
    members = [tab for tab in tabs if tab.island == first.island]
    badge = indicators.badge(
        min(map(indicators.most_urgent_pane, members), key=indicators.urgency), tick
    )
    label = button(f"▸ {name} ({len(members)})", toggle, "purple strong")
    return [label, indicators.wide_badge(badge)]


def _arrow(window: TerminalWindow, beyond: Sequence[StripItem], form: str) -> list[StripItem]:
    tabs = [item.tab for item in beyond if item.tab]
    waits = any(_labelled_pane(tab).status.state == "needs_you" for tab in tabs)
    text = form.format(len(tabs)).center(ARROW_WIDTH)
    arrow = Span(text, "pink strong" if waits else "dim", window.runner("pane.switch"))
    return [StripItem([arrow])] if beyond else []
