"""Lays out the open views with prompt_toolkit, and hands their rows to the compositor."""

from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.layout import CompletionsMenu, Float, FloatContainer, Layout, Window, to_window
from prompt_toolkit.layout.mouse_handlers import MouseHandlers
from prompt_toolkit.layout.screen import Char, Screen, WritePosition
from prompt_toolkit.output import DummyOutput
from prompt_toolkit.renderer import Renderer
from prompt_toolkit.styles import DummyStyle

from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.kit.text import safe
from vaulterm.ui.kit.theme import Theme
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.layout.splits import Rect

MENU_ROWS = 10
BLANK = Char(" ", "")


class Drawing(NamedTuple):
    page: list[Layer]
    dialogs: list[Layer]  # bottom first, and then the menu of completions
    cursor: tuple[int, int] | None


class AreaOutput(DummyOutput):
    """Writes nothing. Its size is that of the part of the window that views may cover."""

    area = Rect(0, 0, 80, 22)

    def get_size(self) -> Size:
        return Size(self.area.height, self.area.width)


class LayerRenderer(Renderer):
    """Renders to a `Drawing`, since the compositor alone writes to the terminal."""

    output: AreaOutput

    def __init__(self, output: AreaOutput, theme: Theme) -> None:
        super().__init__(DummyStyle(), output, full_screen=True)
        self.theme = theme
        self.views: list[View] = []
        self.places: dict[Window, WritePosition] = {}  # none until it has drawn
        self.handlers = MouseHandlers()
        self._menu = CompletionsMenu(max_height=MENU_ROWS, scroll_offset=1)
        self.root = FloatContainer(Window(width=0, dont_extend_width=True), [])

    def show(self, views: list[View]) -> None:
        self.views = views
        floats = [Float(view.frame, transparent=view.place == "page") for view in views]
        self.root.floats = [*floats, Float(self._menu, xcursor=True, ycursor=True)]
        self.places = {}

    def render(self, app: Application[Any], layout: Layout, is_done: bool = False) -> None:
        """The application would like a frame. It comes with the painter's next one."""
        app.invalidate()

    def draw(self, layout: Layout) -> Drawing:
        area, screen = self.output.area, Screen()
        screen.show_cursor = False
        boxes = [_place(view, area) for view in self.views]
        for place, box in zip(self.root.floats, boxes, strict=False):
            place.left, place.top, place.width, place.height = box
        whole, self.handlers = WritePosition(0, 0, area.width, area.height), MouseHandlers()
        layout.container.write_to_screen(screen, self.handlers, whole, "", False, None)
        screen.draw_all_floats()
        layout.visible_windows = screen.visible_windows
        self.places = screen.visible_windows_to_write_positions
        if menu := self.places.get(to_window(self._menu.content)):
            boxes.append(Rect(menu.xpos, menu.ypos, menu.width, menu.height))
        layers = [self._layer(screen, box) for box in boxes]
        page = []
        if self.views[0].place == "page":
            blank = [self.theme.sgr("surface") + " " * area.width] * area.height
            page = [Layer(area.x, area.y, area.width, blank), layers.pop(0)]
        at = screen.cursor_positions.get(layout.current_window) if screen.show_cursor else None
        return Drawing(page, layers, at and (area.x + at.x, area.y + at.y))

    def _layer(self, screen: Screen, box: Rect) -> Layer:
        area, columns = self.output.area, range(box.x, box.x + box.width)
        lines = (screen.data_buffer[y] for y in range(box.y, box.y + box.height))
        rows = [self._row(list(map(line.get, columns, repeat(BLANK)))) for line in lines]
        return Layer(area.x + box.x, area.y + box.y, box.width, rows)

    def _row(self, cells: list[Char]) -> Row:
        runs = _runs(cells)
        if sum(text_width(text) for _, text in runs) != len(cells):
            runs = _runs(_without_halves(cells))
        return "".join(self.theme.sgr(f"surface {style}") + text for style, text in runs)


def _runs(cells: list[Char]) -> list[tuple[str, str]]:
    runs = groupby(cells, attrgetter("style"))
    return [(style, safe("".join(map(attrgetter("char"), run)))) for style, run in runs]


def _without_halves(cells: list[Char]) -> list[Char]:
    """Blanks what is left of wide characters that a dialog's edge cuts through."""
    whole = cells[:]
    for x, cell in enumerate(cells):
        first_half = cell.width > 1 and (x + 1 == len(cells) or cells[x + 1].char)
        second_half = not cell.char and (x == 0 or cells[x - 1].width < 2)
        if first_half or second_half:
            whole[x] = Char(" ", cell.style)
    return whole


def _place(view: View, area: Rect) -> Rect:
    """Where a view goes within the area, once it has caught up with the room that it has."""
    if view.place == "page":
        width = min(view.width, area.width - (4 if area.width >= 60 else 0))
        top = int(area.height >= 14)
        view.room = Size(area.height - top, width)
        view.refresh()
        return Rect((area.width - width) // 2, top, width, area.height - top)
    width, most = min(view.width, area.width), min(view.height or area.height, area.height)
    view.room = Size(max(1, most - 2), max(1, width - 4))
    view.refresh()
    if view.place == "right":
        return Rect(area.width - width, 0, width, area.height)
    height = min(most, view.frame.preferred_height(width, most).preferred)
    spare_x, spare_y = area.width - width, area.height - height
    match view.place:
        case (x, y):
            x, y = max(0, min(x - area.x, spare_x)), max(0, min(y - area.y, spare_y))
        case "top":
            x, y = spare_x // 2, min(spare_y, area.height // 8)
        case _:
            x, y = spare_x // 2, spare_y * 2 // 5
    return Rect(x, y, width, height)
