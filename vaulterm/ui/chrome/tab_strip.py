"""The top line: the Hosts button, the tabs, and the chip that counts news."""

import posixpath
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from vaulterm.ui.chrome import signs
from vaulterm.ui.chrome.tab_labels import Facts, Label, labels
from vaulterm.ui.kit.text import Line, Span, button, fit, joined, shorten, spread, width_of
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

ROOMY_COLUMNS = 60
CHIP_WIDTH = len(" 1 needs you ")
ARROW_WIDTH = 5


class Piece(NamedTuple):
    line: Line
    tab: Tab | None = None


class TabStrip:
    """Where the tabs do not all fit, it scrolls, but only to bring the active one into view."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._first = 0
        self._extents: list[tuple[range, Tab]] = []

    def tab_at(self, x: int) -> Tab | None:
        return next((tab for extent, tab in self._extents if x in extent), None)

    def line(self, width: int, beat: int) -> Line:
        window, roomy = self._window, width >= ROOMY_COLUMNS
        on_hosts = window.overlays.page and window.overlays.page.title == "Hosts"
        style = "selected strong" if on_hosts else "dim"
        home = button("≡ Hosts" if roomy else "≡", window.does("page.hosts"), style)
        news = window.hub.attention.news()
        chip = [button(chip_text(len(news)), window.does("news.list"), "on-pink")] if news else []
        plus = button("+", window.does("tab.new"), "dim")
        # Looking at a tab can make the chip go, so its room is kept wherever that can be afforded.
        room = width - width_of([home, plus]) - (CHIP_WIDTH if roomy or chip else 0)
        line, self._extents, x = [home], [], width_of([home])
        for piece in self._in_view(_pieces(window, room, beat), room):
            start, x = x, x + width_of(piece.line)
            line += piece.line
            if piece.tab:
                self._extents.append((range(start, min(x, width - width_of(chip))), piece.tab))
        line += [plus] * (x + width_of([plus, *chip]) <= width)
        return spread(line, chip, width)

    def _in_view(self, pieces: list[Piece], room: int) -> list[Piece]:
        window = self._window
        active = next((n for n, piece in enumerate(pieces) if piece.tab is window.active), 0)
        run = run_in_view([width_of(piece.line) for piece in pieces], room, self._first, active)
        self._first = run.start
        before = _arrow(window, pieces[: run.start], "‹{}")
        return [*before, *pieces[run.start : run.stop], *_arrow(window, pieces[run.stop :], "{}›")]


def run_in_view(widths: Sequence[int], room: int, first: int, active: int) -> range:
    """Those that fit beside the arrows. It starts at `first` again, if `active` then shows."""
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


def _speaker(tab: Tab) -> Pane:
    """Whose program and state the label gives. Unlike news, a look does not change it."""
    return next((pane for pane in tab if pane.status.state == "needs_you"), tab.focused)


def _facts(tab: Tab) -> Facts:
    pane = _speaker(tab)
    status, state = pane.status, signs.state_word(pane).text
    folder = posixpath.basename(status.cwd or "")
    at_prompt = status.kind == "shell" and state == signs.STATES["idle"].text
    return Facts(tab.name or pane.host_label, status.program or "", state, folder, at_prompt)


def _pieces(window: TerminalWindow, room: int, beat: int) -> list[Piece]:
    pieces: list[Piece] = []
    island = None
    for number, tab in enumerate(window.workspace.tabs, 1):
        if tab.island and tab.island != island:
            pieces.append(Piece(_island(window, tab, beat)))
        island = tab.island
        if not window.is_folded_away(tab):
            edge = Span("▏", "purple" if tab.island else "line")
            edge = Span("▌", tab.colour) if tab.colour else edge
            count = Span(f"{'⚑' * tab.pinned}{number} ", tab.colour or "dim")
            pieces.append(Piece([edge, count, *_sign(tab, beat)], tab))
    tabs = [(piece.line, piece.tab) for piece in pieces if piece.tab]
    room -= sum(width_of(piece.line) for piece in pieces)
    wording = labels(tuple(_facts(tab) for _, tab in tabs), room)
    for (line, tab), label in zip(tabs, wording, strict=True):
        line[2:2] = _label(tab, label)
        if tab is window.active and window.overlays.page is None:
            line[:] = fit(line, width_of(line), "selected")
    return pieces


def _label(tab: Tab, label: Label) -> Line:
    state = Span(label.state, signs.state_word(_speaker(tab)).style)
    name = [Span(f"{label.name} ", "strong")] if label.name else []
    rest = joined([Span(label.detail), state])
    return [*name, *rest, Span(" ")] if rest else name


def _sign(tab: Tab, beat: int) -> Line:
    """As wide with a mark as without, since a look clears marks."""
    sign = signs.sign(signs.foremost(tab), beat)
    if _speaker(tab).status.state == "needs_you":
        return [signs.wide(sign), Span(" ")]
    return [signs.narrow(sign), Span(" ")]


def _island(window: TerminalWindow, first: Tab, beat: int) -> Line:
    tabs = window.workspace.tabs
    name, toggle = shorten(first.island or "", 16), window.does("island.toggle", first.id)
    if first.island not in tabs.collapsed:
        return [button(f"▾ {name}", toggle, "purple strong")]
    members = [tab for tab in tabs if tab.island == first.island]
    sign = signs.sign(min(map(signs.foremost, members), key=signs.urgency), beat)
    label = button(f"▸ {name} ({len(members)})", toggle, "purple strong")
    return [label, signs.wide(sign)]


def _arrow(window: TerminalWindow, beyond: Sequence[Piece], form: str) -> list[Piece]:
    tabs = [piece.tab for piece in beyond if piece.tab]
    waits = any(_speaker(tab).status.state == "needs_you" for tab in tabs)
    text = form.format(len(tabs)).center(ARROW_WIDTH)
    arrow = Span(text, "pink strong" if waits else "dim", window.does("pane.switch"))
    return [Piece([arrow])] if beyond else []
