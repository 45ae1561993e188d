"""Where each click, drag and turn of the wheel goes."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from msgspec.structs import replace

from vaulterm.features.files.pasting import paste_primary
from vaulterm.features.paths.commands import NoSuchPath, open_first
from vaulterm.features.paths.printed import candidates_at
from vaulterm.features.ports.addresses.screen_links import link_at
from vaulterm.features.ports.commands import follow_link
from vaulterm.terminal.copy_mode import SelectionUnit
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.input.encode import encode_key, encode_mouse
from vaulterm.terminal.input.events import Key, Mouse
from vaulterm.ui.render.scene import Scene
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Divider, Rect, popup_place
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

WHEEL_LINES = {"wheel_up": -3, "wheel_down": 3}
MULTIPLE_CLICK_SECONDS = 0.4
CLICK_UNITS: tuple[SelectionUnit, ...] = ("character", "word", "line")


def _body_cell(rect: Rect, mouse: Mouse) -> tuple[int, int]:
    """The pointer's column and row within a pane, below the pane's header."""
    return mouse.x - rect.x, mouse.y - rect.y - 1


class MouseRouter:
    """Offers each event to the views, then the chrome, then the panes, and follows a drag."""

    def __init__(self, window: TerminalWindow, scene: Scene) -> None:
        self._window = window
        self._scene = scene
        self._drag: Callable[[Mouse], None] | None = None  # gets every event until the release
        self._last_click = (0, 0), 0.0  # its cell and its time
        self._repeated_clicks = 0

    def handle(self, mouse: Mouse) -> None:
        if (drag := self._drag) and mouse.action != "press":
            self._drag = drag if mouse.action == "move" else None
            drag(mouse)
        elif not (self._offer_to_overlays(mouse) or self._offer_to_chrome(mouse)):
            self._handle_in_tab(mouse)

    def _offer_to_overlays(self, mouse: Mouse) -> bool:
        """Return whether a notice, page or dialog took the event."""
        window, overlays = self._window, self._window.overlays
        x, y = mouse.x, mouse.y
        top, panel = overlays.top, self._scene.floating_at(x, y)
        if mouse.action != "press" or mouse.button in WHEEL_LINES:
            if top:
                overlays.application.handle_mouse(mouse)
            return top is not None
        on_page = top and not (panel or overlays.dialogs) and window.screen_area.contains(x, y)
        if on_page or self._scene.is_on_dialog(x, y):
            overlays.application.handle_mouse(mouse)
            window.typed_view = overlays.top if overlays.top and overlays.top.text_box else None
        elif panel:
            if mouse.button == "left" and (click := panel.click_at(x, y)):
                if window.prefix_pressed:  # the hint line shows commands, which close any menu
                    overlays.close_transients()
                click()
        elif overlays.dialogs:
            overlays.close_transients()
        else:
            return False
        window.redraw()
        return True

    def _offer_to_chrome(self, mouse: Mouse) -> bool:
        """Return whether the tab strip, the sidebar or a button took the event."""
        if mouse.action != "press":
            return False
        window = self._window
        x, y = mouse.x, mouse.y
        if tab := self._scene.tab_at(x, y):
            if mouse.button == "left":
                self._window.go_to_tab(tab)
                self._drag = partial(self._drag_tab, tab)
            elif mouse.button == "right":
                from vaulterm.ui.dialogs.menus import tab_menu

                window.overlays.open(tab_menu(window, tab, (x, y + 1)))
            elif mouse.button == "middle":
                window.run("tab.close", tab.id)
            return True
        if mouse.button in WHEEL_LINES and y >= window.area.y and x < window.area.x:
            self._scene.sidebar.scroll(WHEEL_LINES[mouse.button])
            window.redraw()
            return True
        if mouse.button == "left" and (click := self._scene.click_at(x, y)):
            click()
            return True
        return window.overlays.page is not None

    def _handle_in_tab(self, mouse: Mouse) -> None:
        if (tab := self._window.active) is None:
            return
        x, y = mouse.x, mouse.y
        view = self._window.view_of(tab)
        pressed = mouse.action == "press" and mouse.button not in WHEEL_LINES
        self._drag = None if pressed else self._drag
        if popup := self._window.popup_of(tab):
            rect = popup_place(self._window.area)
            if Rect(rect.x - 1, rect.y, rect.width + 2, rect.height + 1).contains(x, y):
                if pressed and popup is not self._window.focused:
                    self._window.go_to(popup)
                if rect.contains(x, y):
                    self._handle_in_pane(popup, rect, mouse)
                return
        if pressed and mouse.button == "left":
            for divider in view.arrangement.dividers:
                if divider.line.contains(x, y):
                    self._drag = partial(self._drag_divider, divider)
        for pane_id, rect in view.arrangement.panes.items():
            if rect.contains(x, y):
                pane = tab.panes[pane_id]
                if pressed and (popup or pane is not view.focused):
                    self._window.go_to(pane)
                self._handle_in_pane(pane, rect, mouse)
                return

    def _handle_in_pane(self, pane: Pane, rect: Rect, mouse: Mouse) -> None:
        window, modes = self._window, pane.emulator.modes
        in_body = mouse.y > rect.y
        browsing = window.scrollback.copy_mode_of(pane) is not None
        opens_link = mouse.ctrl and (mouse.action, mouse.button) == ("press", "left")
        for_program = modes.mouse != "off" and pane.connected and not (mouse.shift or browsing)
        if in_body and opens_link and self._open_at(pane, rect, mouse, for_program):
            self._drag = lambda mouse: None  # the program never saw the press
            return
        if in_body and for_program:
            self._send_to_program(pane, rect, mouse)
            if mouse.action == "press" and not mouse.button.startswith("wheel"):
                self._drag = partial(self._send_to_program, pane, rect)
        elif lines := WHEEL_LINES.get(mouse.button):
            if not modes.alternate_screen:
                window.scrollback.scroll(pane, lines)
            elif modes.alternate_scroll:
                pane.write(encode_key(Key("up" if lines < 0 else "down"), modes) * abs(lines))
        elif mouse.action == "press" and mouse.button == "right":
            from vaulterm.ui.dialogs.menus import pane_menu

            point = self._point_at(pane, rect, mouse) if in_body else None
            window.overlays.open(pane_menu(window, pane, (mouse.x, mouse.y), point))
        elif mouse.action == "press" and mouse.button == "left" and in_body:
            self._begin_selection(pane, rect, mouse)
        elif mouse.action == "press" and mouse.button == "middle" and in_body:
            window.scrollback.leave(pane)
            window.start(paste_primary(window.context, pane, window.last_selected))

    def _open_at(self, pane: Pane, rect: Rect, press: Mouse, for_program: bool) -> bool:
        """Open the link or the path at that cell. False if nothing there could be one."""
        window, point = self._window, self._point_at(pane, rect, press)
        if link := link_at(pane.emulator, point):
            window.start(follow_link(window.context, pane, link))
            return True
        candidates = candidates_at(pane.emulator, point)
        # The last candidate is the clicked word. A program keeps its clicks on plain words.
        likely = bool(candidates) and candidates[-1].likely
        if not (likely if for_program else candidates):
            return False
        clicked = pane.emulator.text_at(point.line, 1), pane.emulator.modes

        async def open_path() -> None:
            try:
                await open_first(window.context, pane, candidates)
            except NoSuchPath:
                if likely and not for_program:
                    raise
                if for_program and not pane.closed:
                    now = pane.emulator.text_at(point.line, 1), pane.emulator.modes
                    if now == clicked:  # no such path, so the program gets the click after all
                        self._send_to_program(pane, rect, press)
                        self._send_to_program(pane, rect, replace(press, action="release"))

        window.start(open_path())
        return True

    def _point_at(self, pane: Pane, rect: Rect, mouse: Mouse) -> Point:
        copy_mode = self._window.scrollback.copy_mode_of(pane)
        top = pane.emulator.history_size - (copy_mode.offset if copy_mode else 0)
        x, y = _body_cell(rect, mouse)
        return Point(top + y, x)

    def _send_to_program(self, pane: Pane, rect: Rect, mouse: Mouse) -> None:
        if pane.closed:
            return
        (columns, rows), (x, y) = pane.emulator.size, _body_cell(rect, mouse)
        x, y = max(0, min(columns - 1, x)), max(0, min(rows - 1, y))
        data = encode_mouse(replace(mouse, x=x, y=y), pane.emulator.modes)
        if mouse.action == "press":
            pane.write(data)
        elif data and pane.connected:
            pane.session.reply(data)  # moving the mouse does not count as typing

    def _begin_selection(self, pane: Pane, rect: Rect, press: Mouse) -> None:
        cell, when = self._last_click
        again = cell == (press.x, press.y) and monotonic() - when < MULTIPLE_CLICK_SECONDS
        self._repeated_clicks = (self._repeated_clicks + 1) % len(CLICK_UNITS) if again else 0
        self._last_click = (press.x, press.y), monotonic()
        scrollback = self._window.scrollback
        copy_mode = scrollback.enter(pane)
        copy_mode.clear_selection()
        copy_mode.point_at(*_body_cell(rect, press))
        if self._repeated_clicks:
            copy_mode.select(CLICK_UNITS[self._repeated_clicks])

        def drag(mouse: Mouse) -> None:
            if scrollback.copy_mode_of(pane) is not copy_mode:
                return
            if not copy_mode.selection_lost:
                if not copy_mode.selecting and (mouse.x, mouse.y) != (press.x, press.y):
                    copy_mode.select("character")
                copy_mode.point_at(*_body_cell(rect, mouse))
            if mouse.action == "release":
                scrollback.copy_selection(pane)
                scrollback.leave_if_live(pane)
            self._window.redraw()

        self._drag = drag

    def _drag_divider(self, divider: Divider, mouse: Mouse) -> None:
        divider.move_to(mouse.x, mouse.y)
        self._window.workspace.rearrange()

    def _drag_tab(self, tab: Tab, mouse: Mouse) -> None:
        tabs, over = self._window.workspace.tabs, self._scene.tab_at(mouse.x, 0)
        if mouse.action == "release" and over and over is not tab and tab in tabs:
            tabs.move(tab, tabs.index(over))
            self._window.workspace.rearrange()
