"""The Emulator on libghostty-vt."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from operator import attrgetter
from time import monotonic
from typing import Any

from vaulterm.terminal.emulator import FLAG_MODES, Colours, Cursor, Emulator, Feedback, Point, Row
from vaulterm.terminal.engines import shared
from vaulterm.terminal.engines.ghostty import intercept
from vaulterm.terminal.engines.ghostty import library as lib
from vaulterm.terminal.engines.ghostty.cells import CONTROLS, CellReader
from vaulterm.terminal.engines.ghostty.scrollback import ScrollbackBudget
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.terminal.schemes.recolour import palette_colour

_SLICE_BYTES = 64 << 10  # the most output between two checks of the scrollback's size
_MAX_HELD_BYTES = 256  # of a sequence that is cut short by the end of a read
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
    """An Anchor whose cell the library tracks."""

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
    """The fast engine: one terminal of the library, from which only changed rows are read."""

    def __init__(self, columns: int, rows: int, scrollback: int) -> None:
        self.size = shared.fit_size(columns, rows)
        self._callbacks = intercept.LibraryCallbacks(self)
        self._requests = shared.RequestedModes()
        self._unfinished = b""  # the start of a sequence that may have to be intercepted
        self._terminal, self._render, self._iterator = lib.Handle(), lib.Handle(), lib.Handle()
        self._free = weakref.finalize(self, _free_all, self._terminal, self._render, self._iterator)
        lib.check(lib.terminal_new(None, self._terminal, *self.size))
        lib.check(lib.render_new(None, self._render))
        lib.check(lib.rows_new(None, self._iterator))
        self._budget = ScrollbackBudget(scrollback, self.size[0], self._count_line_ends)
        self._configure()
        self._reader = CellReader(self._terminal, self._iterator)
        self._state = _StateVariables()
        self._rows: Sequence[Row] = ("",) * self.size[1]
        self._read_state()

    def _configure(self) -> None:
        for option, callback in self._callbacks.by_option.items():
            lib.check(lib.terminal_set(self._terminal, option, callback))
        self.set_colours(DEFAULT_COLOURS)
        self._limit_scrollback(self._budget.byte_limit(self.size[1]))
        clipboard_limit = ctypes.c_size_t(shared.MAX_CLIPBOARD_BYTES)
        self._set_option(lib.Option.CLIPBOARD_WRITE_MAX_BYTES, clipboard_limit)
        clusters_on = lib.TerminalModeConfig(shared.GRAPHEME_CLUSTERS, True)
        self._set_option(lib.Option.MODE_DEFAULT, clusters_on)
        # Pictures are taken out of the output before it gets here. Custom glyphs are never drawn.
        self._set_option(lib.Option.KITTY_IMAGE_STORAGE_LIMIT, ctypes.c_uint64(0))
        self._set_option(lib.Option.GLYPH_PROTOCOL, ctypes.c_bool(False))
        self._set_option(lib.Option.APC_MAX_BYTES, ctypes.c_size_t(0))

    def _limit_scrollback(self, size: int) -> None:
        self._set_option(lib.Option.SCROLLBACK_MAX_BYTES, ctypes.c_size_t(size))

    def _count_line_ends(self, first_line: int, count: int) -> int:
        """Count the rows that do not wrap. Comparing text is quicker than asking about each."""
        first, last = Point(first_line, 0), Point(first_line + count - 1, self.size[0] - 1)
        text = self._joined_text(first, last)
        wraps = 0
        if (breaks := text.count("\n")) < count - 1:  # some rows wrap, or the last ones are blank
            wraps = self._read_text(first, last, unwrap=False).count("\n") - breaks
        return count - wraps - (1 if self.is_wrapped(last.line) else 0)

    def _set_option(self, option: lib.Option, value: Any) -> None:
        lib.check(lib.terminal_set(self._terminal, option, ctypes.byref(value)))

    def _read_state(self) -> None:
        state, requests = self._state, self._requests
        lib.check(lib.get_multi(self._terminal, state.count, state.keys, state.addresses, None))
        self._rows_are_stale = True
        self.history_size = state.history_size.value
        self.synchronizing = state.synchronizing.value
        self.cursor = Cursor(
            state.x.value, state.y.value, state.cursor_visible.value, requests.cursor_shape
        )
        self.modes = shared.cached_modes(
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
            self._write_corrected(piece)
            self._read_state()
            self._fit_scrollback(len(piece))
        return self._callbacks.take()

    def _fit_scrollback(self, byte_count: int) -> None:
        """Adapt the byte limit to the scrollback, unless the alternate screen hides it."""
        if not self.modes.alternate_screen and self._budget.adapt(self.history_size, byte_count):
            self._limit_scrollback(self._budget.byte_limit(self.size[1]))
            self._read_state()

    def _write(self, data: bytes) -> None:
        lib.terminal_write(self._terminal, data, len(data))

    def _write_corrected(self, data: bytes) -> None:
        data, self._unfinished = self._unfinished + data, b""
        last = data.rfind(b"\x1b")
        if last < 0:
            self._write(data)
            return
        if len(data) - last <= _MAX_HELD_BYTES and intercept.UNFINISHED.fullmatch(data, last):
            data, self._unfinished = data[:last], data[last:]
        written = 0
        for match in intercept.INTERCEPTED.finditer(data):
            kind = match.lastgroup or ""
            corrected = intercept.correct_sequence(kind, match[kind], match[0])
            self._write(data[written : match.start()] + corrected)
            self._handle_sequence(kind, match[kind], match[0])
            written = match.end()
        self._write(data[written:])

    def _handle_sequence(self, kind: str, argument: bytes, sequence: bytes) -> None:
        """Do our part of an intercepted sequence, after the library has done its own."""
        if kind == "modes":
            for mode in map(int, argument.split(b";")):
                self._requests.set_private_mode(mode, sequence.endswith(b"h"))
                if mode == shared.GRAPHEME_CLUSTERS:
                    self._write(b"\x1b[?%dh" % mode)
        elif kind == "keys":
            numbers = argument.split(b";") if argument else []
            self._requests.set_key_modifiers(*(int(number or 0) for number in numbers))
        elif kind == "shape":
            self._requests.set_cursor_shape(int(argument or 0))
        elif kind == "mark":
            self._record_mark(argument.decode())
        elif kind == "read":
            selections, bell = sequence.split(b";")[1], argument.endswith(b"\a")
            self._callbacks.reply(shared.empty_osc52_reply(selections, bell=bell))
        elif kind == "soft_reset":
            self._write(self._soft_reset_sequence())
        elif kind == "reset":
            self._requests = shared.RequestedModes()

    def resize(self, columns: int, rows: int) -> None:
        size = shared.fit_size(columns, rows)
        if size != self.size:
            height = max(size[1], self.size[1])
            self._limit_scrollback(self._budget.byte_limit_for_reflow(size[0], height))
            lib.check(lib.terminal_resize(self._terminal, *size, *self.cell_pixels))
            self.size = size
            self._rows = (*self._rows, *[""] * size[1])[: size[1]]
            self._read_state()
            self._budget.record_resize(size[0])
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
            rows, y = list(self._rows), ctypes.c_uint16()
            self._restart_iterator()
            while lib.rows_next_dirty(self._iterator, y):
                row = self._reader.current_row(self.history_size + y.value)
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
        # The library's trimming is off, since it drops a combining mark that follows a space.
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

    def anchor(self, point: Point) -> _TrackedCell:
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
        self._release_output_anchors()
        self._free()
