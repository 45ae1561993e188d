"""Everything on the screen, as layers. The chrome is kept between frames; pane rows are fresh."""

import itertools
from collections.abc import Iterator, Sequence

from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.ui.chrome import signs
from vaulterm.ui.chrome.header import header
from vaulterm.ui.chrome.hint_line import hint_line
from vaulterm.ui.chrome.pane_panels import address_buttons, problem_banner
from vaulterm.ui.chrome.sidebar import Sidebar
from vaulterm.ui.chrome.tab_strip import TabStrip
from vaulterm.ui.kit.panel import Panel
from vaulterm.ui.kit.text import Click, Span, width_of
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

HIDDEN_CURSOR = Cursor(0, 0, visible=False)
BAR_CURSOR = 5
NOWHERE = 1 << 16
ROWS_FOR_HINTS = 8  # a shorter window needs the line for its pane


class Scene:
    """Draws the chrome itself, and takes pages and dialogs from the window's application."""

    def __init__(self, window: TerminalWindow) -> None:
        self.stale = True
        self.beat = 0
        self.sidebar = Sidebar(window)
        self._strip = TabStrip(window)
        self._window = window
        self._bodies: list[tuple[Pane, Rect]] = []
        self._chrome: list[Panel] = []
        self._floating: list[Panel] = []  # those that take a click while a page or dialog is open
        self._above: list[Layer] = []
        self._dialogs: list[Rect] = []
        self._field_cursor: tuple[int, int] | None = None
        self._notices_from = NOWHERE  # their first line, while they are at the bottom
        self._notices_raised = False

    @property
    def animated(self) -> bool:
        return any(signs.is_working(pane) for pane in self._window.workspace.panes())

    def divide(self, columns: int, rows: int) -> None:
        """Share out a terminal of that size among the chrome and the panes."""
        height, left = max(2, rows - 1 - (rows >= ROWS_FOR_HINTS)), self.sidebar.width_in(columns)
        self._window.screen_area = Rect(0, 1, columns, height)
        self._window.resize(Rect(left, 1, columns - left, height))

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

    def is_on_dialog(self, x: int, y: int) -> bool:
        return any(area.contains(x, y) for area in self._dialogs)

    def tab_at(self, x: int, y: int) -> Tab | None:
        return self._strip.tab_at(x) if y == 0 else None

    def click_at(self, x: int, y: int) -> Click | None:
        under = (each for each in reversed(self._chrome) if each.area.contains(x, y))
        return next((panel.click_at(x, y) for panel in under), None)

    def _draw_chrome(self, columns: int, rows: int) -> None:
        window, theme, area = self._window, self._window.theme, self._window.screen_area
        strip, self._bodies = self._strip.line(columns, self.beat), []
        self._chrome = [Panel.draw(theme, 0, 0, columns, [strip], "bar")]
        if window.active and not window.overlays.page:
            self._chrome += self._around_panes(window.active)
            if width := window.area.x:
                lines = self.sidebar.lines(area.height, self.beat)
                self._chrome.append(Panel.draw(theme, 0, area.y, width, lines, "bar"))
        page: list[Layer] = []
        dialogs: list[Layer] = []
        if window.overlays.top:
            page, dialogs, self._field_cursor = window.overlays.application.draw(area)
        self._dialogs = [Rect(each.x, each.y, each.width, len(each.rows)) for each in dialogs]
        notices, hints = self._notices(area), hint_line(window, columns)
        uncovered = [area] if window.overlays.page_stays_uncovered else self._dialogs
        if notices and any(_overlap(notices.area, each) for each in uncovered):
            # Neither may hide part of the other.
            notices, hints = None, window.notices.brief()
        self._floating = [notices] if notices else []
        if rows >= ROWS_FOR_HINTS:
            self._floating.append(Panel.draw(theme, 0, rows - 1, columns, [hints], "bar"))
        chrome, floating = (
            [each.layer for each in part] for part in (self._chrome, self._floating)
        )
        self._above = [*chrome, *page, *floating, *dialogs]

    def _around_panes(self, tab: Tab) -> Iterator[Panel]:
        window, theme = self._window, self._window.theme
        for divider in window.view_of(tab).arrangement.dividers:
            if divider.split.axis == "right":
                x, y, _, height = divider.line
                line = Panel.draw(theme, x, y, 1, [[Span("│", "line")]], "")
                top = Panel.draw(theme, x, y, 1, [[Span("│", "line")]], "surface")
                rows = [*top.layer.rows, *list(line.layer.rows) * (height - 1)]
                yield top._replace(layer=top.layer._replace(rows=rows))
        for pane_id, (x, y, width, height) in window.view_of(tab).arrangement.panes.items():
            pane, body = tab.panes[pane_id], Rect(x, y + 1, width, height - 1)
            self._bodies.append((pane, body))
            lines = [header(window, tab, pane, width, self.beat)]
            yield Panel.draw(theme, x, y, width, lines, "surface")
            if not window.scrollback.has_keys(pane):
                yield from address_buttons(window, pane, body)
                yield from problem_banner(window, pane, body)

    def _notices(self, area: Rect) -> Panel | None:
        window, right = self._window, area.width - 1
        keys = map(window.keymap.keys_of, ("notice.accept", "notice.decline"))
        lines = window.notices.lines(area.width, area.height, *keys)
        self._notices_raised &= bool(lines) and not window.overlays.page
        self._notices_from = NOWHERE
        if not lines:
            return None
        width, y = min(area.width, max(map(width_of, lines))), area.y + area.height - len(lines)
        if self._notices_raised:
            # Under the top right pane's header and buttons.
            taken = {each.area.y for each in self._chrome if each.area.contains(right, each.area.y)}
            y = min(y, next(row for row in itertools.count(area.y) if row not in taken))
        else:
            self._notices_from = y
        beside_dialog = any(each.x + each.width > right for each in self._dialogs)
        x = 0 if beside_dialog else area.width - width
        return Panel.draw(window.theme, x, y, width, lines, "button")


def _overlap(one: Rect, other: Rect) -> bool:
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height


def _fitted(lines: Sequence[Row], cursor: Cursor, height: int) -> tuple[Sequence[Row], Cursor]:
    """For a pane that has another window's size: the rows down to its cursor, or blanks below."""
    top = max(0, cursor.y + 1 - height)
    return [*lines[top:], *[""] * height][:height], cursor._replace(y=cursor.y - top)
