"""A window's prompt_toolkit application, which runs its views and draws them as layers."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, ParamSpec, TypeVar

from prompt_toolkit.application import Application, application, create_app_session
from prompt_toolkit.application.current import set_app
from prompt_toolkit.data_structures import Point, Size
from prompt_toolkit.input import DummyInput
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import CompletionsMenu, Container, Float, FloatContainer, Layout, Window
from prompt_toolkit.layout.mouse_handlers import MouseHandlers
from prompt_toolkit.layout.screen import Char, Screen, WritePosition
from prompt_toolkit.mouse_events import MouseButton, MouseEvent, MouseEventType
from prompt_toolkit.output import DummyOutput
from prompt_toolkit.renderer import Renderer
from prompt_toolkit.styles import DummyStyle

from vaulterm.base.width import text_width
from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.terminal.images.picture import Picture, Placement, centre_picture
from vaulterm.terminal.input.events import Key, Mouse
from vaulterm.ui.render.compositor import HIDDEN_CURSOR, Layer, ViewLayers
from vaulterm.ui.render.strings import printable
from vaulterm.ui.render.theme import Theme
from vaulterm.ui.widgets import keys
from vaulterm.ui.widgets.field import FieldCompleter
from vaulterm.ui.widgets.text import TALL_ROWS, WHEEL_LINES, Scrollable
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.windows import window as windows

MENU_ROWS = 10
BAR_CURSOR_SHAPE = 5
BLANK = Char(" ", "")

P = ParamSpec("P")
T = TypeVar("T")
MOUSE_EVENTS = {
    ("press", "left"): MouseEventType.MOUSE_DOWN,
    ("release", "left"): MouseEventType.MOUSE_UP,
    ("move", "left"): MouseEventType.MOUSE_MOVE,
    ("press", "wheel_up"): MouseEventType.SCROLL_UP,
    ("press", "wheel_down"): MouseEventType.SCROLL_DOWN,
}

# Each application would take over the process's SIGWINCH, and hand it back wrongly when windows
# close in another order than they opened. No option turns that off.
application.attach_winch_signal_handler = contextlib.nullcontext  # type: ignore[assignment]


class PictureBox(Window):
    """Shows `picture` in the middle of the space that it gets, shrunk to fit."""

    def __init__(self, window: windows.Window, picture: Picture | None = None) -> None:
        super().__init__()
        self.picture = picture
        self._window = window

    def placements(self, columns: int, rows: int) -> list[Placement]:
        if not (self.picture and columns and rows):
            return []
        whole = (0, 0, *self.picture.size)
        return [centre_picture(self.picture, whole, (columns, rows), self._window.cell_pixels, 1)]


class AreaOutput(DummyOutput):
    """An output that writes nothing, sized as the part of the window that views may cover."""

    area = Rect(0, 0, 80, 22)

    def get_size(self) -> Size:
        return Size(self.area.height, self.area.width)


class LayerRenderer(Renderer):
    """Renders to a `ViewLayers`, since the compositor alone writes to the terminal."""

    output: AreaOutput

    def __init__(self, output: AreaOutput, theme: Theme) -> None:
        super().__init__(DummyStyle(), output, full_screen=True)
        self.theme = theme
        self.places: Mapping[Any, WritePosition] = {}  # of the top view's windows, once drawn
        self.handlers = MouseHandlers()  # also the top view's
        menu = CompletionsMenu(max_height=MENU_ROWS, scroll_offset=1)
        at_cursor = Float(menu, xcursor=True, ycursor=True)
        self._menu_window = menu.content
        self._menu_holder = FloatContainer(Window(width=0, dont_extend_width=True), [at_cursor])

    def render(self, app: Application[Any], layout: Layout, is_done: bool = False) -> None:
        """Request a frame from the painter, instead of drawing one now."""
        app.invalidate()

    def draw(self, views: list[View]) -> ViewLayers:
        """Draw each view on a screen of its own. The compositor stacks them."""
        area, layers = self.output.area, []
        for view in views:
            box, screen = _place_view(view, area), Screen()
            screen.show_cursor = False
            self.handlers = MouseHandlers()
            self._write(view.layout.container, screen, box)
            self.places = screen.visible_windows_to_write_positions
            layers.append(self._to_layer(screen, box)._replace(pictures=self._pictures_in(box)))
        self._write(self._menu_holder, screen, area._replace(x=0, y=0))
        if menu := self.places.get(self._menu_window):
            layers.append(self._to_layer(screen, _rect_of(menu)))
        page = []
        if views[0].place == "page":
            blank = [self.theme.sgr("surface") + " " * area.width] * area.height
            page = [Layer(area.x, area.y, area.width, blank), layers.pop(0)]
        focused = views[-1].layout.current_window
        at = screen.cursor_positions.get(focused) if screen.show_cursor else None
        cursor = at and Cursor(area.x + at.x, area.y + at.y, True, BAR_CURSOR_SHAPE)
        return ViewLayers(page, layers, cursor or HIDDEN_CURSOR)

    def _write(self, container: Container, screen: Screen, box: Rect) -> None:
        container.write_to_screen(screen, self.handlers, WritePosition(*box), "", False, None)
        screen.draw_all_floats()

    def _pictures_in(self, box: Rect) -> list[Placement]:
        return [
            placement.moved(at.xpos - box.x, at.ypos - box.y)
            for window, at in self.places.items()
            if isinstance(window, PictureBox)
            for placement in window.placements(at.width, at.height)
        ]

    def _to_layer(self, screen: Screen, box: Rect) -> Layer:
        area, columns = self.output.area, range(box.x, box.x + box.width)
        lines = (screen.data_buffer[y] for y in range(box.y, box.y + box.height))
        rows = [self._to_row(list(map(line.get, columns, repeat(BLANK)))) for line in lines]
        return Layer(area.x + box.x, area.y + box.y, box.width, rows)

    def _to_row(self, cells: list[Char]) -> Row:
        runs = _style_runs(cells)
        if sum(text_width(text) for _, text in runs) != len(cells):
            runs = _style_runs(_blank_cut_characters(cells))
        return "".join(self.theme.sgr(f"surface {style}") + text for style, text in runs)


def _rect_of(at: WritePosition) -> Rect:
    return Rect(at.xpos, at.ypos, at.width, at.height)


def _style_runs(cells: list[Char]) -> list[tuple[str, str]]:
    runs = groupby(cells, attrgetter("style"))
    return [(style, printable("".join(map(attrgetter("char"), run)))) for style, run in runs]


def _blank_cut_characters(cells: list[Char]) -> list[Char]:
    """Blank what is left of each wide character that the edge of a field cuts through."""
    whole = cells[:]
    for x, cell in enumerate(cells):
        first_half = cell.width > 1 and (x + 1 == len(cells) or cells[x + 1].char)
        second_half = not cell.char and (x == 0 or cells[x - 1].width < 2)
        if first_half or second_half:
            whole[x] = Char(" ", cell.style)
    return whole


def _place_view(view: View, area: Rect) -> Rect:
    """Set a view's room, refresh it, and return its rectangle within the area."""
    if view.place == "page":
        width = min(view.width, area.width - (4 if area.width >= 60 else 0))
        top = 1 if area.height >= TALL_ROWS else 0
        view.room = Size(area.height - top, width)
        view.refresh()
        return Rect((area.width - width) // 2, top, width, area.height - top)
    width, tallest = min(view.width, area.width), min(view.height or area.height, area.height)
    view.room = Size(max(1, tallest - 2), max(1, width - 4))
    view.refresh()
    height = min(tallest, view.layout.container.preferred_height(width, tallest).preferred)
    spare_x, spare_y = area.width - width, area.height - height
    match view.place:
        case (x, y):
            x, y = max(0, min(x - area.x, spare_x)), max(0, min(y - area.y, spare_y))
        case "top":
            x, y = spare_x // 2, min(spare_y, area.height // 8)
        case _:
            x, y = spare_x // 2, spare_y * 2 // 5
    return Rect(x, y, width, height)


class _NoInput(DummyInput):
    """An input that is never readable or closed. Decoded keys go straight to the key processor."""

    @property
    def closed(self) -> bool:
        return False

    def typeahead_hash(self) -> str:
        return "vaulterm"  # prompt_toolkit keeps an entry for each of these for ever

    def attach(self, input_ready_callback: Callable[[], None]) -> AbstractContextManager[None]:
        return contextlib.nullcontext()


class WindowApplication(Application[None]):
    """Runs a window's views, and draws them only when the painter asks, in step with the panes."""

    renderer: LayerRenderer

    def __init__(self, theme: Theme, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._views: list[View] = []
        self._pressed_in: View | None = None
        output = AreaOutput()
        # A session of its own makes `get_app()` right when several windows share the loop.
        with create_app_session(_NoInput(), output):
            super().__init__(
                key_bindings=keys.disabled_defaults(),
                full_screen=True,
                enable_page_navigation_bindings=False,
                terminal_size_polling_interval=None,
            )
            self.renderer = LayerRenderer(output, theme)
            self.timeoutlen = None  # type: ignore[assignment]  # no timer after each key
            self._session = contextvars.copy_context()

    async def serve(self) -> None:
        """Run until cancelled."""
        loop = asyncio.get_running_loop()
        running = self.run_async(None, False, False, loop.slow_callback_duration)
        await loop.create_task(running, context=self._session)

    def invalidate(self) -> None:
        self._on_change()

    @property
    def completing(self) -> asyncio.Event | None:
        """While Tab completion is running, an event that is set when it finishes."""
        completer = self.layout.current_buffer and self.layout.current_buffer.completer
        if isinstance(completer, FieldCompleter) and not completer.idle.is_set():
            return completer.idle
        return None

    def show(self, views: list[View]) -> None:
        """Set the open views, bottom first. The last one has the focus."""
        self._views = views
        self._pressed_in = None
        self.renderer.places = {}
        self.layout = views[-1].layout if views else Layout(Window())

    def draw(self, area: Rect) -> ViewLayers:
        self.renderer.output.area = area
        self.render_counter += 1
        return self.call(self.renderer.draw, self._views)

    def press(self, key: Key) -> None:
        if capture := self._views[-1].capture:
            capture(key)
        else:
            self.call(self._feed, keys.key_presses(key))

    def paste(self, text: str) -> None:
        self.call(self._feed, [KeyPress(Keys.BracketedPaste, text)])

    def handle_mouse(self, mouse: Mouse) -> None:
        """Pass a click, a drag or the wheel to the top view."""
        top, area = self._views[-1], self.renderer.output.area
        kind = MOUSE_EVENTS.get((mouse.action, mouse.button))
        if mouse.action == "press":
            self._pressed_in = top
        # The release of the click that opened a view must not reach that view.
        if kind is None or self._pressed_in is not top:
            return
        if not self.renderer.places:
            self.draw(area)
        x, y = mouse.x - area.x, mouse.y - area.y
        if kind not in WHEEL_LINES or self._is_scrollable_at(x, y):
            event = MouseEvent(Point(x, y), kind, MouseButton.LEFT, frozenset())
            self.call(self.renderer.handlers.mouse_handlers[y][x], event)
        else:
            top.scroll(WHEEL_LINES[kind])
        self.invalidate()

    def _is_scrollable_at(self, x: int, y: int) -> bool:
        return any(
            isinstance(window.content, Scrollable) and _rect_of(at).contains(x, y)
            for window, at in self.renderer.places.items()
        )

    def _feed(self, presses: list[KeyPress]) -> None:
        self._views[-1].bind_keys()
        self.key_processor.feed_multiple(presses)
        self.key_processor.process_keys()
        self.invalidate()

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function of the views, with this as prompt_toolkit's current application."""

        def in_session() -> T:
            with set_app(self):
                for view in self._views[-1:]:
                    view.ensure_focus()
                self.layout.update_parents_relations()
                return function(*args, **kwargs)

        return self._session.copy().run(in_session)
