"""Everything on the screen, as layers. The chrome is kept between frames; pane rows are fresh."""

import itertools
from collections.abc import Iterator, Sequence

from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.ui.chrome import signs
from vaulterm.ui.chrome.header import header
from vaulterm.ui.chrome.hint_line import hint_line
from vaulterm.ui.chrome.pane_panels import address_buttons, problem_banner
from vaulterm.ui.chrome.tab_strip import tab_strip
from vaulterm.ui.kit.panel import Panel
from vaulterm.ui.kit.text import Click, Span, width_of
from vaulterm.ui.kit.toolkit import Toolkit
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

HIDDEN_CURSOR = Cursor(0, 0, visible=False)
BAR_CURSOR = 5
NOWHERE = 1 << 16
ROWS_FOR_HINTS = 8  # a shorter window needs the line for its pane


def pane_area(columns: int, rows: int) -> Rect:
    return Rect(0, 1, columns, max(2, rows - 1 - (rows >= ROWS_FOR_HINTS)))


class Scene:
    def __init__(self, window: TerminalWindow, toolkit: Toolkit) -> None:
        self.stale = True
        self.beat = 0
        self._window = window
        self._toolkit = toolkit
        self._bodies: list[tuple[Pane, Rect]] = []
        self._chrome: list[Panel] = []
        self._floating: list[Panel] = []  # those that take a click while a page or dialog is open
        self._above: list[Layer] = []
        self._tabs: list[tuple[range, Tab]] = []
        self._field_cursor: tuple[int, int] | None = None
        self._notices_from = NOWHERE  # their first line, while they are at the bottom
        self._notices_raised = False

    @property
    def animated(self) -> bool:
        return any(signs.is_working(pane) for pane in self._window.workspace.panes())

    def compose(self, columns: int, rows: int) -> tuple[list[Layer], Cursor]:
        if self.stale:
            self.stale = False
            self._draw_chrome(columns, rows)
        window, layers, cursor = self._window, [], HIDDEN_CURSOR
        for pane, body in self._bodies:
            if copy_mode := window.scrollback.copy_mode_of(pane):
                lines = copy_mode.rows()
                own = copy_mode.cursor if window.scrollback.has_keys(pane) else HIDDEN_CURSOR
            else:
                lines, own = pane.display.frame()
                own = own if pane.connected else HIDDEN_CURSOR
            if len(lines) != body.height:
                lines, own = _fitted(lines, own, body.height)
            own = own if own.x < body.width else HIDDEN_CURSOR
            colours = pane.scheme.colours if pane.scheme else None
            layers.append(Layer(body.x, body.y, body.width, lines, colours))
            if pane is window.focused:
                cursor = Cursor(body.x + own.x, body.y + own.y, own.visible, own.shape)
        if window.overlays.top:
            at = self._field_cursor
            cursor = Cursor(*at, True, BAR_CURSOR) if at else HIDDEN_CURSOR
        elif cursor.visible and cursor.y >= self._notices_from:
            # They must not hide what is being typed.
            self._notices_raised = True
            self._draw_chrome(columns, rows)
        return layers + self._above, cursor

    def floating_at(self, x: int, y: int) -> Panel | None:
        return next((each for each in reversed(self._floating) if each.area.contains(x, y)), None)

    def tab_at(self, x: int, y: int) -> Tab | None:
        return next((tab for extent, tab in self._tabs if y == 0 and x in extent), None)

    def click_at(self, x: int, y: int) -> Click | None:
        under = (each for each in reversed(self._chrome) if each.area.contains(x, y))
        return next((panel.click_at(x, y) for panel in under), None)

    def _draw_chrome(self, columns: int, rows: int) -> None:
        window, toolkit, area = self._window, self._toolkit, self._window.area
        strip = tab_strip(window, columns, self.beat)
        self._tabs, self._bodies = strip.extents, []
        self._chrome = [Panel.draw(toolkit, 0, 0, columns, [strip.line], "bar")]
        if window.active and not window.overlays.page:
            self._chrome += self._around_panes(window.active)
        hints = []
        if rows >= ROWS_FOR_HINTS:
            hints.append(
                Panel.draw(toolkit, 0, rows - 1, columns, [hint_line(window, columns)], "bar")
            )
        views, notices = window.overlays.panels(area), list(self._notices(area))
        self._field_cursor = views[-1].cursor if views else None
        # Notices go over a page but under dialogs, which must stay readable.
        page, dialogs = (views[:1], views[1:]) if window.overlays.page else ([], views)
        self._floating = [*hints, *notices, *dialogs[-1:]] if dialogs else [*hints, *page, *notices]
        self._above = [each.layer for each in (*self._chrome, *hints, *page, *notices, *dialogs)]

    def _around_panes(self, tab: Tab) -> Iterator[Panel]:
        window, toolkit = self._window, self._toolkit
        for divider in window.view_of(tab).arrangement.dividers:
            if divider.split.axis == "right":
                x, y, _, height = divider.line
                line = Panel.draw(toolkit, x, y, 1, [[Span("│", "line")]], "")
                top = Panel.draw(toolkit, x, y, 1, [[Span("│", "line")]], "surface")
                rows = [*top.layer.rows, *list(line.layer.rows) * (height - 1)]
                yield top._replace(layer=top.layer._replace(rows=rows))
        for pane_id, (x, y, width, height) in window.view_of(tab).arrangement.panes.items():
            pane, body = tab.panes[pane_id], Rect(x, y + 1, width, height - 1)
            self._bodies.append((pane, body))
            lines = [header(window, tab, pane, width, self.beat)]
            yield Panel.draw(toolkit, x, y, width, lines, "surface")
            if not window.scrollback.has_keys(pane):
                yield from address_buttons(window, toolkit, pane, body)
                yield from problem_banner(window, toolkit, pane, body)

    def _notices(self, area: Rect) -> Iterator[Panel]:
        bottom = area.y + area.height
        key = self._window.keymap.keys_of("notice.accept")
        lines = self._window.notices.lines(area.width, key)[-area.height :]
        self._notices_raised &= bool(lines) and not self._window.overlays.page
        self._notices_from = NOWHERE
        if lines:
            width, y = min(area.width, max(map(width_of, lines))), bottom - len(lines)
            if self._notices_raised:
                # Under the top right pane's header and buttons.
                taken = {
                    each.area.y
                    for each in self._chrome
                    if each.area.contains(area.width - 1, each.area.y)
                }
                y = min(y, next(row for row in itertools.count(area.y) if row not in taken))
            else:
                self._notices_from = y
            yield Panel.draw(self._toolkit, area.width - width, y, width, lines, "button")


def _fitted(lines: Sequence[Row], cursor: Cursor, height: int) -> tuple[Sequence[Row], Cursor]:
    """For a pane that has another window's size: the rows down to its cursor, or blanks below."""
    top = max(0, cursor.y + 1 - height)
    return [*lines[top:], *[""] * height][:height], cursor._replace(y=cursor.y - top)
