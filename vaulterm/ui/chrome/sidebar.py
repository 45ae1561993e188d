"""The optional column at the left, which lists every pane by host with its state."""

import posixpath

from vaulterm.ui.chrome import indicators
from vaulterm.ui.render.spans import Line, Span, fit, justify, selection_bar
from vaulterm.ui.render.strings import shorten_middle
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.pane.pane import Pane

WIDTH = 32
NARROWEST_WINDOW = 72
SidebarRow = str | tuple[int, Pane]  # a host's name, or a tab's number and one of its panes


class Sidebar:
    """The list of panes, which scrolls by the wheel, and to the focused pane when that changes."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._top = 0
        self._last_focused: str | None = None

    def width_in(self, columns: int) -> int:
        wanted = self._window.workspace.settings.sidebar
        return WIDTH if wanted and columns >= NARROWEST_WINDOW else 0

    def scroll(self, lines: int) -> None:
        self._top += lines

    def lines(self, height: int, tick: int) -> list[Line]:
        by_host: dict[str, list[tuple[int, Pane]]] = {}
        for number, tab in enumerate(self._window.workspace.tabs, 1):
            for pane in tab:
                by_host.setdefault(pane.host_label, []).append((number, pane))
        rows: list[SidebarRow] = []
        for host, panes in by_host.items():
            rows += [host, *panes]
        room = height if len(rows) <= height else max(1, height - 1)
        self._follow_focus(rows, room)
        self._top = max(0, min(self._top, len(rows) - room))
        lines = [
            [Span(f" {shorten_middle(row, WIDTH - 3)}", "key")]
            if isinstance(row, str)
            else self._pane_line(*row, tick)
            for row in rows[self._top : self._top + room]
        ]
        if room < height:
            lines.append(self._overflow_line(rows[: self._top], rows[self._top + room :]))
        lines += [[]] * (height - len(lines))
        return [[*fit(line, WIDTH - 1), Span("│", "line")] for line in lines]

    def _follow_focus(self, rows: list[SidebarRow], room: int) -> None:
        focused = self._window.focused
        if focused and focused.id != self._last_focused:
            self._last_focused = focused.id
            at = next(n for n, row in enumerate(rows) if row[-1] is focused)
            self._top = max(min(self._top, at - 1), at - room + 1)

    def _pane_line(self, number: int, pane: Pane, tick: int) -> Line:
        window, status = self._window, pane.status
        focused, badge = pane is window.focused, indicators.badge(pane, tick)
        folder = posixpath.basename(status.cwd or "")
        name = window.workspace.tab_of(pane).name
        left = [selection_bar(focused), Span(f"{number:>2} ", "dim")]
        left.append(Span(name or status.program or "shell"))
        if folder and status.kind == "shell" and not name:
            left.append(Span(f" …/{folder}", "dim"))
        state, sign = indicators.state_word(pane), indicators.narrow_badge(badge)
        line = justify(left, [Span(" "), state, Span(" "), sign, Span(" ")], WIDTH - 1)
        style = "selected" if focused else ""
        return fit(line, WIDTH - 1, style, window.runner("pane.focus", pane.id))

    def _overflow_line(self, *sides: list[SidebarRow]) -> Line:
        counts = [sum(not isinstance(row, str) for row in side) for side in sides]
        words = [f"{arrow} {n} more" for arrow, n in zip("↑↓", counts, strict=True) if n]
        return [Span(f" {'  '.join(words)}", "dim", self._window.runner("pane.switch"))]
