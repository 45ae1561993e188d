"""Everything on the screen, as layers. The chrome is kept between frames; pane rows are fresh."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.ui.chrome.hint_line import hint_line
from vaulterm.ui.chrome.panels import Panel, address_buttons, header, popup_frame, problem_banner
from vaulterm.ui.chrome.sidebar import Sidebar
from vaulterm.ui.chrome.tab_strip import TabStrip
from vaulterm.ui.render.compositor import HIDDEN_CURSOR, Layer, ViewLayers
from vaulterm.ui.render.notice_layout import NoticeLayout, overlaps, prompt_areas
from vaulterm.ui.render.spans import Callback, Span
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect, popup_place
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

ROWS_FOR_HINTS = 8  # a shorter window needs the line for its pane
NO_VIEWS = ViewLayers([], [], None)


class PaneBody(NamedTuple):
    """Where a pane's own rows go."""

    pane: Pane
    rect: Rect
    popup: Rect | None = None  # the frame of a pop-up that floats over the tab


class Scene:
    """Stacks, from the bottom: panes and chrome, a page, notices and the hint line, dialogs."""

    def __init__(self, window: TerminalWindow) -> None:
        self.stale = True  # more than the rows of panes has changed
        self.tick = 0  # the frame of spinners and progress bars
        self.sidebar = Sidebar(window)
        self._strip = TabStrip(window)
        self._notice_layout = NoticeLayout(window)
        self._window = window
        self._chrome: list[Panel] = []
        self._bodies: dict[int, PaneBody] = {}  # by the number of their layer
        self._views = NO_VIEWS
        self._has_notices = False
        self._floating: list[Panel] = []  # the notices and the hint line
        self._floating_avoids: object = None  # the prompts and cursor line that they were drawn for
        self._echo_layer: int | None = None  # the focused pane's, while nothing floats over it

    def divide(self, columns: int, rows: int) -> None:
        """Divide a terminal of that size between the chrome and the panes."""
        height = max(2, rows - (2 if rows >= ROWS_FOR_HINTS else 1))
        left = self.sidebar.width_in(columns)
        self._window.screen_area = Rect(0, 1, columns, height)
        self._window.resize(Rect(left, 1, columns - left, height))

    def compose(self, columns: int, rows: int, focused: Pane | None) -> tuple[list[Layer], Cursor]:
        """The layers of the next frame, bottom first, and its cursor."""
        if self.stale:
            self._redraw(columns)
        layers = [panel.layer for panel in self._chrome]
        prompts: list[Rect] = []
        cursor = HIDDEN_CURSOR
        self._echo_layer = None
        for index, body in self._bodies.items():
            layer, pane_cursor = self._pane_layer(body)
            layers.insert(index, layer)
            if body.pane is focused:
                cursor = pane_cursor
                is_clear = not (self._has_notices or body.popup or self._views.cursor)
                self._echo_layer = index if is_clear and body.pane.connected else None
            if self._has_notices and body.pane.status.agent:
                prompts += prompt_areas(body.pane, layer, pane_cursor)
        avoids_cursor = self._has_notices and cursor.visible
        cursor_line = [Rect(0, cursor.y, columns, 1)] if avoids_cursor else []
        if self._floating_avoids != (prompts, cursor_line):
            self._floating_avoids = prompts, cursor_line
            self._floating = self._draw_floating(rows, prompts, cursor_line)
        layers += self._views.page
        layers += [panel.layer for panel in self._floating]
        return layers + self._views.dialogs, self._views.cursor or cursor

    def pane_update(self, pane: Pane) -> tuple[int, Sequence[Row], Cursor] | None:
        """The layer number, rows and cursor of the focused pane. None if a whole frame is due."""
        if self.stale or self._echo_layer is None or self._window.scrollback.copy_mode_of(pane):
            return None
        focused, body, _ = self._bodies[self._echo_layer]
        if pane is not focused:
            return None
        rows, at = pane.display.frame()
        if len(rows) != body.height or at.x >= body.width or pane.display.pictures:
            return None
        return self._echo_layer, rows, Cursor(body.x + at.x, body.y + at.y, at.visible, at.shape)

    def floating_at(self, x: int, y: int) -> Panel | None:
        return _top_panel_at(self._floating, x, y)

    def is_on_dialog(self, x: int, y: int) -> bool:
        return any(dialog.rect.contains(x, y) for dialog in self._views.dialogs)

    def tab_at(self, x: int, y: int) -> Tab | None:
        return self._strip.tab_at(x) if y == 0 else None

    def click_at(self, x: int, y: int) -> Callback | None:
        panel = _top_panel_at(self._chrome, x, y)
        return panel.click_at(x, y) if panel else None

    def _redraw(self, columns: int) -> None:
        """Draw all that is kept between frames."""
        self.stale = False
        window, overlays = self._window, self._window.overlays
        stack = list(self._draw_tabs_and_panes(columns))
        self._chrome = [item for item in stack if isinstance(item, Panel)]
        self._bodies = {n: item for n, item in enumerate(stack) if isinstance(item, PaneBody)}
        self._views = overlays.application.draw(window.screen_area) if overlays.top else NO_VIEWS
        self._has_notices = bool(window.notices.visible)
        self._floating_avoids = None

    def _pane_layer(self, body: PaneBody) -> tuple[Layer, Cursor]:
        """A pane's live or scrolled rows, and its cursor on the screen."""
        pane, rect, popup = body
        scrollback = self._window.scrollback
        if copy_mode := scrollback.copy_mode_of(pane):
            rows = copy_mode.rows()
            pane.display.locate_pictures(rows, pane.emulator.history_size - copy_mode.offset)
            at = copy_mode.cursor if scrollback.takes_keys(pane) else HIDDEN_CURSOR
        else:
            rows, at = pane.display.frame()
            at = at if pane.connected else HIDDEN_CURSOR
        pictures = pane.display.pictures
        x, y = rect.x + at.x, rect.y + at.y
        if len(rows) != rect.height:  # the pane has another window's size; keep its cursor in view
            cropped = max(0, at.y + 1 - rect.height)
            rows = [*rows[cropped:], *[""] * rect.height][: rect.height]
            pictures = [picture.moved(0, -cropped) for picture in pictures]
            y -= cropped
        is_covered = at.x >= rect.width or (popup and popup.contains(x, y))
        colours = pane.scheme.colours if pane.scheme else None
        layer = Layer(rect.x, rect.y, rect.width, rows, colours, pictures)
        return layer, HIDDEN_CURSOR if is_covered else Cursor(x, y, at.visible, at.shape)

    def _draw_tabs_and_panes(self, columns: int) -> Iterator[Panel | PaneBody]:
        window, theme, area = self._window, self._window.theme, self._window.area
        yield Panel.draw(theme, 0, 0, columns, [self._strip.line(columns, self.tick)], "bar")
        if not (tab := window.active) or window.overlays.page:
            return
        if area.x:
            lines = self.sidebar.lines(area.height, self.tick)
            yield Panel.draw(theme, 0, area.y, area.x, lines, "bar")
        arrangement = window.view_of(tab).arrangement
        for divider in arrangement.dividers:
            if divider.split.axis == "right":
                x, y, _, height = divider.line
                lines = [[Span("│", "surface line")], *[[Span("│", "line")]] * (height - 1)]
                yield Panel.draw(theme, x, y, 1, lines, "")
        popup = window.popup_of(tab)
        frame = popup and popup_frame(window, tab, popup, popup_place(area), self.tick)
        for pane_id, place in arrangement.panes.items():
            lines = [header(window, tab, tab.panes[pane_id], place.width, self.tick)]
            yield Panel.draw(theme, place.x, place.y, place.width, lines, "surface")
            yield from self._draw_body(tab.panes[pane_id], place, frame.rect if frame else None)
        if popup and frame:
            yield frame
            yield from self._draw_body(popup, popup_place(area), None)

    def _draw_body(self, pane: Pane, place: Rect, popup: Rect | None) -> Iterator[Panel | PaneBody]:
        body = place._replace(y=place.y + 1, height=place.height - 1)
        yield PaneBody(pane, body, popup)
        if not self._window.scrollback.takes_keys(pane):
            yield from address_buttons(self._window, pane, body)
            yield from problem_banner(self._window, pane, body)

    def _draw_floating(
        self, rows: int, prompts: list[Rect], cursor_line: list[Rect]
    ) -> list[Panel]:
        """The notices and the hint line, which shows the newest notice if they have no room."""
        window, area = self._window, self._window.screen_area
        chrome = [panel.rect for panel in self._chrome]
        dialogs = [dialog.rect for dialog in self._views.dialogs]
        notices = self._notice_layout.draw(chrome, dialogs, prompts, cursor_line)
        protected = [area] if window.overlays.page_hides_notices else dialogs
        if rows >= ROWS_FOR_HINTS:
            protected = protected + prompts
        if notices and overlaps(notices.rect, protected):
            panels, hints = [], window.notices.newest_line()
        else:
            panels, hints = [notices] if notices else [], hint_line(window, area.width)
        if rows >= ROWS_FOR_HINTS:
            panels.append(Panel.draw(window.theme, 0, rows - 1, area.width, [hints], "bar"))
        return panels


def _top_panel_at(panels: list[Panel], x: int, y: int) -> Panel | None:
    return next((panel for panel in reversed(panels) if panel.rect.contains(x, y)), None)
