"""The Emulator on libghostty-vt."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from operator import attrgetter
from time import monotonic
from typing import Any

from vaulterm.terminal.emulator import (
    FLAG_MODES,
    Anchor,
    Colours,
    Cursor,
    Emulator,
    Feedback,
    Point,
    Row,
)
from vaulterm.terminal.engines.ghostty import library as lib
from vaulterm.terminal.engines.ghostty.cells import CONTROLS, CellReader
from vaulterm.terminal.engines.ghostty.intercept import Callbacks, Interceptor
from vaulterm.terminal.engines.ghostty.scrollback import ScrollbackBudget
from vaulterm.terminal.engines.shared import (
    GRAPHEME_CLUSTERS,
    MAX_CLIPBOARD_BYTES,
    fit_size,
    modes_of,
)
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.terminal.schemes.recolour import palette_colour

_SLICE_BYTES = 64 << 10  # the most output between two checks of the scrollback's size
_NEWLINE_MODE = 20 | 1 << 15  # the top bit marks a mode that is not a private one
_value_of = attrgetter("value")


class _StateVariables:
    """The cursor and modes, as C variables of the library's types that one call fills."""

    def __init__(self) -> None:
        self._variables: list[tuple[lib.Data, Any]] = []
        self.x = self._register(lib.Data.CURSOR_X, ctypes.c_uint16())
        self.y = self._register(lib.Data.CURSOR_Y, ctypes.c_uint16())
        self.alternate_screen = self._register(lib.Data.ACTIVE_SCREEN, ctypes.c_int())
        self.kitty_flags = self._register(lib.Data.KITTY_KEYBOARD_FLAGS, ctypes.c_uint8())
        self.history_size = self._register(lib.Data.SCROLLBACK_ROWS, ctypes.c_size_t())
        self.cursor_visible = self._register_mode(25)
        self.synchronizing = self._register_mode(2026)
        self.flags = [self._register_mode(number) for number in (*FLAG_MODES, _NEWLINE_MODE)]
        keys, variables = zip(*self._variables, strict=True)
        self.count = len(keys)
        self.keys = (ctypes.c_int * self.count)(*keys)
        self.addresses = (ctypes.c_void_p * self.count)(*map(ctypes.addressof, variables))

    def _register(self, key: lib.Data, variable: Any) -> Any:
        self._variables.append((key, variable))
        return variable

    def _register_mode(self, number: int) -> Any:
        return self._register(lib.Data.MODE, lib.TerminalModeConfig(number))


class _TrackedCell:
    """An Anchor that the library follows."""

    def __init__(self, terminal: Any, state: _StateVariables, point: Point) -> None:
        self._state = state
        self._screen = state.alternate_screen.value
        self._handle = lib.Handle()
        lib.check(lib.track(terminal, lib.point(*point), self._handle))

    @property
    def point(self) -> Point | None:
        place = lib.PointCoordinate()
        if self._screen != self._state.alternate_screen.value:
            return None
        lost = lib.tracked_point(self._handle, lib.POINT_TAG_SCREEN, place)
        return None if lost else Point(place.y, place.x)

    def release(self) -> None:
        lib.tracked_free(self._handle)
        self._handle.value = None


def _free_all(terminal: Any, render: Any, rows: Any) -> None:
    """Free the library's objects, and null their handles so that a later call fails cleanly."""
    lib.rows_free(rows)
    lib.render_free(render)
    lib.terminal_free(terminal)
    terminal.value = render.value = rows.value = None


class GhosttyEmulator(Emulator):
    """The fast engine. It owns one terminal of the library, and reads only rows that changed."""

    def __init__(self, columns: int, rows: int, scrollback: int) -> None:
        self.size = fit_size(columns, rows)
        self._callbacks = Callbacks(self)
        self._terminal, self._render, self._iterator = lib.Handle(), lib.Handle(), lib.Handle()
        self._free = weakref.finalize(self, _free_all, self._terminal, self._render, self._iterator)
        lib.check(lib.terminal_new(None, self._terminal, *self.size))
        lib.check(lib.render_new(None, self._render))
        lib.check(lib.rows_new(None, self._iterator))
        self._budget = ScrollbackBudget(scrollback, self.size[0], self._count_line_ends)
        self._configure()
        self._interceptor = Interceptor(
            self._write, self._callbacks.reply, self._on_mark, self._soft_reset
        )
        self._reader = CellReader(self._terminal, self._iterator)
        self._state = _StateVariables()
        self._rows: Sequence[Row] = ("",) * self.size[1]
        self._read_state()

    def _configure(self) -> None:
        for option, callback in self._callbacks.by_option.items():
            lib.check(lib.terminal_set(self._terminal, option, callback))
        self.set_colours(DEFAULT_COLOURS)
        self._limit_scrollback(self._budget.in_bytes(self.size[1]))
        self._set_option(lib.Option.CLIPBOARD_WRITE_MAX_BYTES, ctypes.c_size_t(MAX_CLIPBOARD_BYTES))
        self._set_option(lib.Option.MODE_DEFAULT, lib.TerminalModeConfig(GRAPHEME_CLUSTERS, True))
        # Pictures are taken out of the output before it gets here. Custom glyphs are never drawn.
        self._set_option(lib.Option.KITTY_IMAGE_STORAGE_LIMIT, ctypes.c_uint64(0))
        self._set_option(lib.Option.GLYPH_PROTOCOL, ctypes.c_bool(False))
        self._set_option(lib.Option.APC_MAX_BYTES, ctypes.c_size_t(0))

    def _limit_scrollback(self, size: int) -> None:
        self._set_option(lib.Option.SCROLLBACK_MAX_BYTES, ctypes.c_size_t(size))

    def _count_line_ends(self, first_line: int, count: int) -> int:
        """Count the rows that do not wrap. Asking about each is slow, so compare joined text."""
        first, last = Point(first_line, 0), Point(first_line + count - 1, self.size[0] - 1)
        text = self._joined_text(first, last)
        wraps = 0
        if (breaks := text.count("\n")) < count - 1:  # some rows wrap, or the last ones are blank
            wraps = self._read_text(first, last, unwrap=False).count("\n") - breaks
        return count - wraps - self.is_wrapped(last.line)

    def _set_option(self, option: lib.Option, value: Any) -> None:
        lib.check(lib.terminal_set(self._terminal, option, ctypes.byref(value)))

    def _read_state(self) -> None:
        state, requests = self._state, self._interceptor.requests
        lib.check(lib.get_multi(self._terminal, state.count, state.keys, state.addresses, None))
        self._rows_are_stale = True
        self.history_size = state.history_size.value
        self.synchronizing = state.synchronizing.value
        self.cursor = Cursor(
            state.x.value, state.y.value, state.cursor_visible.value, requests.cursor_shape
        )
        self.modes = modes_of(
            *map(_value_of, state.flags),
            bool(state.alternate_screen.value),
            state.kitty_flags.value,
            requests.mouse,
            requests.mouse_format,
            requests.modify_other_keys,
        )

    def feed(self, data: bytes) -> Feedback:
        for start in range(0, len(data), _SLICE_BYTES):
            piece = data[start : start + _SLICE_BYTES]
            self._interceptor.feed(piece)
            self._read_state()
            self._fit_scrollback(len(piece))
        return self._callbacks.take()

    def _fit_scrollback(self, fed: int) -> None:
        """Adapt the byte limit to the scrollback, unless the alternate screen hides it."""
        if not self.modes.alternate_screen and self._budget.adapt(self.history_size, fed):
            self._limit_scrollback(self._budget.in_bytes(self.size[1]))
            self._read_state()

    def _write(self, data: bytes) -> None:
        lib.terminal_write(self._terminal, data, len(data))

    def _on_mark(self, kind: str) -> None:
        self._read_state()
        self._note_mark(kind)

    def _soft_reset(self) -> None:
        self._read_state()
        self._write(self._soft_reset_sequence())

    def resize(self, columns: int, rows: int) -> None:
        size = fit_size(columns, rows)
        if size != self.size:
            self._limit_scrollback(self._budget.for_reflow(size[0], max(size[1], self.size[1])))
            lib.check(lib.terminal_resize(self._terminal, *size, *self.cell_pixels))
            self.size = size
            self._rows = (*self._rows, *[""] * size[1])[: size[1]]
            self._read_state()
            self._budget.resized(size[0])
            self._fit_scrollback(0)

    def set_colours(self, colours: Colours) -> None:
        palette = (lib.ColorRgb * 256)(*(palette_colour(index, colours) for index in range(256)))
        self._set_option(lib.Option.COLOR_FOREGROUND, lib.ColorRgb(*colours.foreground))
        self._set_option(lib.Option.COLOR_BACKGROUND, lib.ColorRgb(*colours.background))
        self._set_option(lib.Option.COLOR_PALETTE, palette)
        self.colours = colours

    def screen_rows(self) -> Sequence[Row]:
        if self._rows_are_stale:
            self._rows_are_stale = False
            rows, top, y = list(self._rows), self.history_size, ctypes.c_uint16()
            self._restart_iterator()
            while lib.rows_next_dirty(self._iterator, y):
                row = self._reader.current_row(top + y.value)
                if row != rows[y.value]:
                    rows[y.value] = row
            lib.render_clean(self._render)
            self._rows = tuple(rows)
        return self._rows

    def _restart_iterator(self) -> None:
        lib.check(lib.render_update(self._render, self._terminal))
        lib.check(lib.render_get(self._render, lib.RENDER_STATE_DATA_ROW_ITERATOR, self._iterator))

    def rows_at(self, first_line: int, count: int) -> Sequence[Row]:
        lines, top = self._existing_lines(first_line, count), self.history_size
        screen = self.screen_rows()[max(lines.start - top, 0) : max(lines.stop - top, 0)]
        rows: list[Row] = []
        line, stop = lines.start, min(lines.stop, top)
        while line < stop:  # the library hands out cells in bulk only for its viewport
            self._scroll_viewport(lib.SCROLL_VIEWPORT_ROW, line)
            self._restart_iterator()
            while line < stop and lib.rows_next(self._iterator):
                rows.append(self._reader.current_row(line))
                line += 1
            self._scroll_viewport(lib.SCROLL_VIEWPORT_BOTTOM, 0)
        return [*rows, *screen]

    def _scroll_viewport(self, tag: int, line: int) -> None:
        lib.scroll_viewport(self._terminal, lib.TerminalScrollViewport(tag, (line,)))

    def text_at(self, first_line: int, count: int) -> list[str]:
        lines = self._existing_lines(first_line, count)
        if not lines:
            return []
        text = self._read_text(Point(lines[0], 0), Point(lines[-1], self.size[0] - 1), unwrap=False)
        rows = text.split("\n")
        return rows + [""] * (len(lines) - len(rows))

    def _joined_text(self, start: Point, end: Point) -> str:
        return self._read_text(start, end, unwrap=True)

    def _read_text(self, start: Point, end: Point, unwrap: bool) -> str:
        selection = lib.sized(lib.Selection, start=self._grid_ref(*start), end=self._grid_ref(*end))
        # Not trimmed here: that would drop a combining mark that follows a space.
        options = lib.sized(
            lib.TerminalSelectionFormatOptions, unwrap=unwrap, selection=ctypes.pointer(selection)
        )
        address, length = ctypes.c_void_p(), ctypes.c_size_t()
        lib.check(lib.format_selection(self._terminal, None, options, address, length))
        text = ctypes.string_at(address, length.value).decode(errors="replace")
        lib.free(None, address, length)
        return CONTROLS.sub("\ufffd", text)

    def _grid_ref(self, line: int, column: int) -> Any:
        cell = lib.sized(lib.GridRef)
        lib.check(lib.grid_ref(self._terminal, lib.point(line, column), cell))
        return cell

    def _line_flag(self, line: int, key: int, flag: Any) -> int:
        row = ctypes.c_uint64()
        lib.check(lib.grid_ref_row(self._grid_ref(line, 0), row))
        lib.check(lib.row_get(row, key, ctypes.byref(flag)))
        return int(flag.value)

    def is_wrapped(self, line: int) -> bool:
        exists = self._existing_lines(line, 1)
        return bool(exists and self._line_flag(line, lib.ROW_DATA_WRAP, ctypes.c_bool()))

    def prompt_lines(self, first_line: int, count: int) -> list[int]:
        kind = ctypes.c_int()
        return [
            line
            for line in self._existing_lines(first_line, count)
            if self._line_flag(line, lib.ROW_DATA_SEMANTIC_PROMPT, kind) == lib.ROW_SEMANTIC_PROMPT
        ]

    def anchor(self, point: Point) -> Anchor:
        return _TrackedCell(self._terminal, self._state, self._nearest_cell(point))

    def free_render_cache(self) -> None:
        """Free the library's copy of the screen, which is ten times an idle terminal's size."""
        if self._render.value:
            lib.render_free(self._render)
            lib.check(lib.render_new(None, self._render))

    def compact(self, seconds: float = math.inf) -> bool:
        self._budget.reset_sampling()
        deadline, result = monotonic() + seconds, ctypes.c_int()
        while True:
            lib.terminal_compress(self._terminal, lib.TERMINAL_COMPRESSION_MODE_INCREMENTAL, result)
            is_done = result.value != lib.TERMINAL_COMPRESSION_RESULT_PENDING
            if is_done or monotonic() > deadline:
                return is_done

    def close(self) -> None:
        self._forget_output()
        self._free()
