"""The optional column at the left, which lists every pane by host with its state."""

import posixpath

from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.text import Line, Span, elide, fit, spread
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.pane.pane import Pane

WIDTH = 32
NARROWEST_WINDOW = 72


class Sidebar:
    """Scrolls by the wheel, and to the focused pane whenever that changes."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._top = 0
        self._followed: str | None = None

    def width_in(self, columns: int) -> int:
        return (
            WIDTH if self._window.workspace.settings.sidebar and columns >= NARROWEST_WINDOW else 0
        )

    def scroll(self, lines: int) -> None:
        self._top += lines

    def lines(self, height: int, beat: int) -> list[Line]:
        by_host: dict[str, list[tuple[int, Pane]]] = {}
        for number, tab in enumerate(self._window.workspace.tabs, 1):
            for pane in tab:
                by_host.setdefault(pane.host_label, []).append((number, pane))
        rows: list[str | tuple[int, Pane]] = []
        for host, panes in by_host.items():
            rows += [host, *panes]
        room = height if len(rows) <= height else max(1, height - 1)
        self._follow_focus(rows, room)
        self._top = max(0, min(self._top, len(rows) - room))
        lines = [
            [Span(f" {elide(row, WIDTH - 3)}", "key")]
            if isinstance(row, str)
            else self._pane(*row, beat)
            for row in rows[self._top : self._top + room]
        ]
        if room < height:
            lines.append(self._out_of_view(rows[: self._top], rows[self._top + room :]))
        lines += [[]] * (height - len(lines))
        return [[*fit(line, WIDTH - 1), Span("│", "line")] for line in lines]

    def _follow_focus(self, rows: list[str | tuple[int, Pane]], room: int) -> None:
        focused = self._window.focused
        if focused and focused.id != self._followed:
            self._followed = focused.id
            at = next(n for n, row in enumerate(rows) if row[-1] is focused)
            self._top = max(min(self._top, at - 1), at - room + 1)

    def _pane(self, number: int, pane: Pane, beat: int) -> Line:
        window, status = self._window, pane.status
        focused, sign = pane is window.focused, signs.sign(pane, beat)
        folder = posixpath.basename(status.cwd or "")
        name = window.workspace.tab_of(pane).name
        left = [Span("▌" if focused else " ", "blue"), Span(f"{number:>2} ", "dim")]
        left.append(Span(name or status.program or "shell"))
        if folder and status.kind == "shell" and not name:
            left.append(Span(f" …/{folder}", "dim"))
        right = [
            Span(" "),
            signs.state_word(pane),
            Span(" "),
            signs.narrow(sign),
        ]
        line = spread(left, [*right, Span(" ")], WIDTH - 1)
        return fit(line, WIDTH - 1, "selected" * focused, window.does("pane.focus", pane.id))

    def _out_of_view(self, *sides: list[str | tuple[int, Pane]]) -> Line:
        counts = [sum(not isinstance(row, str) for row in side) for side in sides]
        words = [
            f"{arrow} {count} more" for arrow, count in zip("↑↓", counts, strict=True) if count
        ]
        return [Span(f" {'  '.join(words)}", "dim", self._window.does("pane.switch"))]
