"""Modes, the alternate screen, saved cursors and character sets."""

from typing import NamedTuple

from msgspec import Struct, field
from pyte import modes

from vaulterm.terminal.engines.pyte.canvas import LINE_DRAWING, Canvas
from vaulterm.terminal.engines.pyte.grid import Grid
from vaulterm.terminal.engines.pyte.line import PLAIN, cell_style
from vaulterm.terminal.engines.shared import GRAPHEME_CLUSTERS, SUPPORTED_MODES, RequestedModes
from vaulterm.terminal.rows.pens import Pen

MAX_KEYBOARD_STACK = 8
MAX_STYLE_BYTES = 16 * 1024 * 1024  # of distinct colours and links in scrollback
PRIVATE_MODES = SUPPORTED_MODES - {69}  # no left and right margins
ANSI_MODES = (modes.IRM, modes.LNM)
_ALTERNATE_SCREEN_MODES = (47, 1047, 1049)


def _private_mode(mode: int) -> int:
    """The number under which pyte keeps a private mode."""
    return mode << 5


class SavedCursor(NamedTuple):
    x: int = 0
    y: int = 0
    pen: Pen = PLAIN.pen
    origin: bool = False
    charsets: str = "BBBB"
    charset: int = 0


class ScreenBuffer(Struct):
    """The state that is separate for the primary and the alternate screen."""

    grid: Grid
    saved: SavedCursor = SavedCursor()
    keyboard: list[int] = field(default_factory=lambda: [0])  # a stack of kitty's flags


class PyteScreen(Canvas):
    """Adds modes, the alternate screen and resizing to the canvas."""

    def __init__(self, columns: int, lines: int, scrollback: int) -> None:
        self._scrollback = scrollback
        self._unchecked_style_bytes = 0
        self.grid = Grid(columns, 0, 0)
        super().__init__(columns, lines)
        self.reset()  # pyte's constructor puts its own modes back after its first reset

    def reset(self) -> None:
        super().reset()
        self.mode |= {_private_mode(1007), _private_mode(GRAPHEME_CLUSTERS)}
        self.requests = RequestedModes()
        self._charsets = "BBBB"
        self._saved_modes: dict[int, bool] = {}
        self._primary = ScreenBuffer(Grid(self.columns, self.lines, self._scrollback))
        self._alternate = ScreenBuffer(Grid(self.columns, self.lines, 0))
        self._activate(self._primary)

    def _activate(self, buffer: ScreenBuffer) -> None:
        self.grid.in_use = False
        self.active_buffer, self.grid = buffer, buffer.grid
        self.grid.in_use = True

    @property
    def on_alternate_screen(self) -> bool:
        return self.active_buffer is self._alternate

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        lines, columns = lines or self.lines, columns or self.columns
        cursor, saved = self.cursor, self._primary.saved
        if self.on_alternate_screen:
            x, y = self._primary.grid.reflow(columns, lines, saved.x, min(saved.y, self.lines - 1))
            self._primary.saved = saved._replace(x=x, y=y)
            cursor.x = min(cursor.x, columns - 1)
            cursor.y = self.grid.crop(columns, lines, cursor.y)
        else:
            cursor.x, cursor.y = self.grid.reflow(columns, lines, cursor.x, cursor.y)
            self._alternate.grid.crop(columns, lines, 0)
        if columns != self.columns:
            self.tabstops = set(range(8, columns, 8))
        self.lines, self.columns, self.margins = lines, columns, None
        self.mode.discard(_private_mode(2026))

    def count_style_bytes(self, allocated: int) -> None:
        self._unchecked_style_bytes += allocated
        if self._unchecked_style_bytes > MAX_STYLE_BYTES:
            self._unchecked_style_bytes = 0
            self._primary.grid.trim_history(MAX_STYLE_BYTES)

    def has_mode(self, mode: int) -> bool:
        return _private_mode(mode) in self.mode

    def switch_modes(self, *numbers: int, on: bool) -> None:
        for mode in set(numbers).intersection(ANSI_MODES):
            self._store_mode(mode, on)

    def switch_private_modes(self, *numbers: int, on: bool) -> None:
        for mode in numbers:
            if mode not in PRIVATE_MODES or mode == GRAPHEME_CLUSTERS:
                continue
            self._store_mode(_private_mode(mode), on)
            self.requests.set_private_mode(mode, on)
            if _private_mode(mode) == modes.DECOM:
                self.cursor_position()
            elif mode in _ALTERNATE_SCREEN_MODES:
                (self._enter_alternate if on else self._leave_alternate)(mode)
            elif mode == 1048:
                (self.save_cursor if on else self.restore_cursor)()

    def _store_mode(self, mode: int, on: bool) -> None:
        (self.mode.add if on else self.mode.discard)(mode)

    def save_modes(self, *numbers: int) -> None:
        self._saved_modes |= {n: self.has_mode(n) for n in numbers if n in PRIVATE_MODES}

    def restore_modes(self, *numbers: int) -> None:
        for mode in numbers:
            if mode in self._saved_modes:
                self.switch_private_modes(mode, on=self._saved_modes[mode])

    def _enter_alternate(self, mode: int) -> None:
        if mode == 1049:
            self.save_cursor()
        self._activate(self._alternate)
        if mode == 1049:
            self.erase_display(2)

    def _leave_alternate(self, mode: int) -> None:
        if mode == 1047 and self.on_alternate_screen:
            self.erase_display(2)
        self._activate(self._primary)
        if mode == 1049:
            self.restore_cursor()

    def save_cursor(self) -> None:
        cursor, origin = self.cursor, modes.DECOM in self.mode
        self.active_buffer.saved = SavedCursor(
            cursor.x, cursor.y, self.style.pen, origin, self._charsets, self.charset
        )

    def restore_cursor(self) -> None:
        saved = self.active_buffer.saved
        self.cursor.x, self.cursor.y = min(saved.x, self.columns), min(saved.y, self.lines - 1)
        self.style = cell_style(saved.pen, self.style.link)
        self._store_mode(modes.DECOM, saved.origin)
        self._charsets = saved.charsets
        self.use_charset(saved.charset)

    def cursor_back(self, count: int | None = None) -> None:
        cursor = self.cursor
        wraps_back = self.has_mode(45) and cursor.x == 0 and cursor.y > self.region.top
        if wraps_back and self.grid.lines[cursor.y - 1].wrapped:
            cursor.x, cursor.y = self.columns - 1, cursor.y - 1
        else:
            super().cursor_back(count)

    def designate_charset(self, slot: int, name: str) -> None:
        self._charsets = self._charsets[:slot] + name + self._charsets[slot + 1 :]
        self.use_charset(self.charset)

    def use_charset(self, slot: int) -> None:
        self.charset = slot
        self.translation = LINE_DRAWING if self._charsets[slot] == "0" else None

    def push_keyboard(self, flags: int = 0) -> None:
        stack = [*self.active_buffer.keyboard, flags & 31]
        self.active_buffer.keyboard = stack[-MAX_KEYBOARD_STACK:]

    def pop_keyboard(self, count: int = 0) -> None:
        self.active_buffer.keyboard = self.active_buffer.keyboard[: -(count or 1)] or [0]

    def set_keyboard(self, flags: int = 0, how: int = 1) -> None:
        current = self.active_buffer.keyboard[-1]
        self.active_buffer.keyboard[-1] = {2: current | flags, 3: current & ~flags}.get(
            how, flags
        ) & 31
