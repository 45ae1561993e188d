"""Everything on the screen, as layers. The chrome is kept between frames; pane rows are fresh."""

import itertools
from collections.abc import Iterator, Sequence

from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.ui.chrome import indicators
from vaulterm.ui.chrome.hint_line import hint_line
from vaulterm.ui.chrome.panels import Panel, address_buttons, header, popup_frame, problem_banner
from vaulterm.ui.chrome.sidebar import Sidebar
from vaulterm.ui.chrome.tab_strip import TabStrip
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.render.notice_place import free_row, overlap, prompt_areas
from vaulterm.ui.render.spans import Callback, Span, width_of
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect, popup_place
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

HIDDEN_CURSOR = Cursor(0, 0, visible=False)
BAR_CURSOR = 5
ROWS_FOR_HINTS = 8  # a shorter window needs the line for its pane


class Scene:
    """Draws the chrome itself, and takes pages and dialogs from the window's application."""

    def __init__(self, window: TerminalWindow) -> None:
        self.stale = True
        self.tick = 0
        self.sidebar = Sidebar(window)
        self._strip = TabStrip(window)
        self._window = window
        self._bodies: list[tuple[Pane, Rect]] = []
        self._focused_layer: tuple[Pane, int, Rect] | None = None  # while nothing floats over it
        self._chrome: list[Panel] = []
        self._floating: list[Panel] = []  # those that take a click while a page or dialog is open
        self._upper_layers: list[Layer] = []
        self._popup: tuple[Pane, Panel] | None = None  # with its frame
        self._under_popup: list[Layer] = []
        self._dialogs: list[Rect] = []
        self._field_cursor: tuple[int, int] | None = None
        self._notices: Rect | None = None  # where they are, or would be if there were room
        # Notices never cover an agent's prompt, and the cursor's line only for want of room.
        self._prompts: list[Rect] = []
        self._cursor_line: list[Rect] = []

    @property
    def animated(self) -> bool:
        return any(indicators.is_working(pane) for pane in self._window.workspace.panes())

    def divide(self, columns: int, rows: int) -> None:
        """Divide a terminal of that size between the chrome and the panes."""
        height, left = max(2, rows - 1 - (rows >= ROWS_FOR_HINTS)), self.sidebar.width_in(columns)
        self._window.screen_area = Rect(0, 1, columns, height)
        self._window.resize(Rect(left, 1, columns - left, height))

    def compose(self, columns: int, rows: int, focused: Pane | None) -> tuple[list[Layer], Cursor]:
        """The layers of the next frame, bottom first, and its cursor."""
        if self.stale:
            self.stale = False
            self._draw_chrome(columns, rows)
        window, layers, cursor = self._window, [], HIDDEN_CURSOR
        prompts: list[Rect] = []
        self._focused_layer = None
        for pane, body in self._bodies:
            if copy_mode := window.scrollback.copy_mode_of(pane):
                lines = copy_mode.rows()
                top = pane.emulator.history_size - copy_mode.offset
                pane.display.locate_pictures(lines, top)
                own = copy_mode.cursor if window.scrollback.takes_keys(pane) else HIDDEN_CURSOR
            else:
                lines, own = pane.display.frame()
                own = own if pane.connected else HIDDEN_CURSOR
            pictures = pane.display.pictures
            if len(lines) != body.height:
                before = own.y
                lines, own = _fit_to_height(lines, own, body.height)
                pictures = [each.moved(0, own.y - before) for each in pictures]
            own = own if own.x < body.width else HIDDEN_CURSOR
            colours = pane.scheme.colours if pane.scheme else None
            if self._popup and pane is self._popup[0]:
                layers += self._under_popup
                cursor = (
                    HIDDEN_CURSOR if self._popup[1].area.contains(cursor.x, cursor.y) else cursor
                )
            layers.append(Layer(body.x, body.y, body.width, lines, colours, pictures))
            if pane is focused:
                cursor = Cursor(body.x + own.x, body.y + own.y, own.visible, own.shape)
                if pane.connected and not (self._notices or self._popup or window.overlays.top):
                    self._focused_layer = pane, len(layers) - 1, body
            if self._notices and pane.status.agent:
                prompts += prompt_areas(pane, body, lines, own)
        cursor_line = [Rect(0, cursor.y, columns, 1)] if self._notices and cursor.visible else []
        if window.overlays.top:
            at = self._field_cursor
            cursor = Cursor(*at, True, BAR_CURSOR) if at else HIDDEN_CURSOR
        if (prompts, cursor_line) != (self._prompts, self._cursor_line):
            self._prompts, self._cursor_line = prompts, cursor_line
            if self._notices:
                self._draw_chrome(columns, rows)
        return layers + self._upper_layers, cursor

    def pane_update(self, pane: Pane) -> tuple[int, Sequence[Row], Cursor] | None:
        """The layer number, rows and cursor of the focused pane. None if a whole frame is due."""
        window = self._window
        if self.stale or self._focused_layer is None or window.scrollback.copy_mode_of(pane):
            return None
        shown, index, body = self._focused_layer
        if pane is not shown:
            return None
        lines, own = pane.display.frame()
        if len(lines) != body.height or own.x >= body.width or pane.display.pictures:
            return None
        return index, lines, Cursor(body.x + own.x, body.y + own.y, own.visible, own.shape)

    def floating_at(self, x: int, y: int) -> Panel | None:
        return next((each for each in reversed(self._floating) if each.area.contains(x, y)), None)

    def is_on_dialog(self, x: int, y: int) -> bool:
        return any(area.contains(x, y) for area in self._dialogs)

    def tab_at(self, x: int, y: int) -> Tab | None:
        return self._strip.tab_at(x) if y == 0 else None

    def click_at(self, x: int, y: int) -> Callback | None:
        under = (each for each in reversed(self._chrome) if each.area.contains(x, y))
        return next((panel.click_at(x, y) for panel in under), None)

    def _draw_chrome(self, columns: int, rows: int) -> None:
        window, theme, area = self._window, self._window.theme, self._window.screen_area
        strip, self._bodies = self._strip.line(columns, self.tick), []
        self._chrome = [Panel.draw(theme, 0, 0, columns, [strip], "bar")]
        self._popup, under = None, 0
        if (tab := window.active) and not window.overlays.page:
            self._chrome += self._pane_chrome(tab)
            if width := window.area.x:
                lines = self.sidebar.lines(area.height, self.tick)
                self._chrome.append(Panel.draw(theme, 0, area.y, width, lines, "bar"))
            if popup := window.popup_of(tab):
                place = popup_place(window.area)
                self._popup = popup, popup_frame(window, tab, popup, place, self.tick)
                self._chrome.append(self._popup[1])
                under = len(self._chrome)
                self._chrome += self._place_body(popup, place)
        page: list[Layer] = []
        dialogs: list[Layer] = []
        if window.overlays.top:
            page, dialogs, self._field_cursor = window.overlays.application.draw(area)
        self._dialogs = [Rect(each.x, each.y, each.width, len(each.rows)) for each in dialogs]
        notices, hints = self._notice_panel(area), hint_line(window, columns)
        uncovered = [area] if window.overlays.page_hides_notices else self._dialogs
        uncovered = uncovered + self._prompts * (rows >= ROWS_FOR_HINTS)
        if notices and any(overlap(notices.area, each) for each in uncovered):
            # There is no room for them, so the hint line shows the newest notice.
            notices, hints = None, window.notices.brief()
        self._floating = [notices] if notices else []
        if rows >= ROWS_FOR_HINTS:
            self._floating.append(Panel.draw(theme, 0, rows - 1, columns, [hints], "bar"))
        chrome = [each.layer for each in self._chrome]
        floating = [each.layer for each in self._floating]
        self._under_popup = chrome[:under]
        self._upper_layers = [*chrome[under:], *page, *floating, *dialogs]

    def _pane_chrome(self, tab: Tab) -> Iterator[Panel]:
        window, theme = self._window, self._window.theme
        for divider in window.view_of(tab).arrangement.dividers:
            if divider.split.axis == "right":
                x, y, _, height = divider.line
                line = Panel.draw(theme, x, y, 1, [[Span("│", "line")]], "")
                top = Panel.draw(theme, x, y, 1, [[Span("│", "line")]], "surface")
                rows = (*top.layer.rows, *list(line.layer.rows) * (height - 1))
                yield top._replace(layer=top.layer._replace(rows=rows))
        for pane_id, place in window.view_of(tab).arrangement.panes.items():
            lines = [header(window, tab, tab.panes[pane_id], place.width, self.tick)]
            yield Panel.draw(theme, place.x, place.y, place.width, lines, "surface")
            yield from self._place_body(tab.panes[pane_id], place)

    def _place_body(self, pane: Pane, place: Rect) -> Iterator[Panel]:
        window, body = self._window, place._replace(y=place.y + 1, height=place.height - 1)
        self._bodies.append((pane, body))
        if not window.scrollback.takes_keys(pane):
            yield from address_buttons(window, pane, body)
            yield from problem_banner(window, pane, body)

    def _notice_panel(self, area: Rect) -> Panel | None:
        window, right = self._window, area.width - 1
        keys = map(window.keymap.keys_of, ("notice.accept", "notice.accept-all", "notice.decline"))
        lines = window.notices.lines(area.width, area.height, list(keys))
        before, self._notices = self._notices, None
        if not lines:
            return None
        width, lowest = (
            min(area.width, max(map(width_of, lines))),
            area.y + area.height - len(lines),
        )
        beside_dialog = any(each.x + each.width > right for each in self._dialogs)
        box = Rect(0 if beside_dialog else area.width - width, lowest, width, len(lines))
        # At the bottom, else under the top right pane's header and buttons. Once moved, they stay.
        taken = {each.area.y for each in self._chrome if each.area.contains(right, each.area.y)}
        top = next(row for row in itertools.count(area.y) if row not in taken)
        moved = before and before.y + before.height < area.y + area.height and self._bodies
        preferred = [before.y, top] if before and moved else [lowest, top]
        y = free_row(box, preferred, area, self._prompts + self._cursor_line)
        self._notices = box._replace(y=y or free_row(box, [lowest], area, self._prompts) or lowest)
        return Panel.draw(window.theme, box.x, self._notices.y, width, lines, "button")


def _fit_to_height(
    lines: Sequence[Row], cursor: Cursor, height: int
) -> tuple[Sequence[Row], Cursor]:
    """Crop or pad the rows of a pane that has another window's size, keeping its cursor."""
    top = max(0, cursor.y + 1 - height)
    return [*lines[top:], *[""] * height][:height], cursor._replace(y=cursor.y - top)
