"""Runs prompt_toolkit without a terminal: it lays out and edits, and the compositor writes."""

import itertools
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from prompt_toolkit.application import Application
from prompt_toolkit.application.current import set_app
from prompt_toolkit.input import DummyInput
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.layout import Layout
from prompt_toolkit.layout.mouse_handlers import MouseHandlers
from prompt_toolkit.layout.screen import Screen, WritePosition
from prompt_toolkit.output import DummyOutput

from vaulterm.terminal.emulator import Modes, Row
from vaulterm.terminal.input.encode import encode_key
from vaulterm.terminal.input.events import Key
from vaulterm.terminal.rows.cells import clip
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.text import Line, positions, safe
from vaulterm.ui.kit.theme import Theme, toolkit_style

# prompt_toolkit's other keys start searches, macros or two-key sequences, which a field lacks.
EDITING_KEYS = frozenset(
    ["backspace", "delete", "left", "right", "home", "end", "ctrl+left", "ctrl+right"]
    + [f"ctrl+{letter}" for letter in "abdefhktuwy_"]
    + [f"alt+{name}" for name in ("b", "d", "f", "backspace")]
)


class Drawing(NamedTuple):
    rows: list[Row]
    cursor: tuple[int, int] | None


class Toolkit:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self._app: Application[None] | None = None

    def row(self, line: Line) -> Row:
        """A line that has been through `fit`."""
        sgr = self.theme.sgr
        return "".join(sgr(toolkit_style(span.style)) + span.text for span in line if span.text)

    def draw(self, lines: Sequence[Line], focus: Field | None = None) -> Drawing:
        rows, cursor = [self.row(line) for line in lines], None
        for y, line in enumerate(lines):
            for start, stop, span in positions(line):
                if span.field is None or stop == start:
                    continue
                height = min(span.field.height, len(lines) - y)
                drawn = self._draw_field(span.field, stop - start, height)
                for at, text in enumerate(drawn.rows, y):
                    before, after = clip(rows[at], 0, start), clip(rows[at], stop, 1 << 16)
                    rows[at] = f"{before}{text}\x1b[0m{after}"
                if span.field is focus and drawn.cursor:
                    cursor = start + drawn.cursor[0], y + drawn.cursor[1]
        return Drawing(rows, cursor)

    def edit(self, field: Field, key: Key) -> None:
        if key.chord in ("alt+enter", "shift+enter", "ctrl+j") and field.multiline:
            field.insert("\n")
        elif key.chord in EDITING_KEYS:
            with set_app(app := self._focused_on(field)):
                parser = Vt100Parser(app.key_processor.feed)
                parser.feed_and_flush(encode_key(key, Modes()).decode())
                app.key_processor.process_keys()
        elif not (key.ctrl or key.alt or key.meta):
            text = key.text or key.character
            if text.isprintable():
                field.insert(text)

    def _focused_on(self, field: Field) -> Application[None]:
        if self._app is None:
            self._app = Application(input=DummyInput(), output=DummyOutput(), full_screen=True)
        self._app.layout = Layout(field.window)
        self._app.render_counter += 1
        return self._app

    def _draw_field(self, field: Field, width: int, height: int) -> Drawing:
        screen, place = Screen(), WritePosition(0, 0, width, height)
        with set_app(self._focused_on(field)):
            field.window.write_to_screen(screen, MouseHandlers(), place, "", True, None)
        rows = []
        for y in range(height):
            cells = (screen.data_buffer[y][x] for x in range(width))
            runs = itertools.groupby(cells, attrgetter("style"))
            texts = ((style, "".join(cell.char for cell in run)) for style, run in runs)
            rows.append("".join(self.theme.sgr(style) + safe(text) for style, text in texts))
        cursor = screen.get_cursor_position(field.window)
        return Drawing(rows, (min(cursor.x, width - 1), cursor.y))
