"""Turning a line of libghostty-vt's packed cells into a Row.

The library's own formatter loses links and erased backgrounds, and paints gaps in the colour
before them. Here a whole line is one big integer, 64 bits a cell, so that masks and shifts treat
every cell at C speed, and Python runs once for each change of style. A cell's `look` is the bits
that decide how it is drawn: its style's number, its link flag, or its erased background.
"""

import ctypes
import functools
import re
from codecs import utf_32_le_decode
from itertools import compress, count, zip_longest
from typing import Any

from vaulterm.terminal.emulator import Row
from vaulterm.terminal.engines.ghostty import library as lib
from vaulterm.terminal.rows.cells import (
    LINK_END,
    MAX_CLUSTER,
    MAX_LINK_BYTES,
    RESET,
    fit_row,
    open_link,
)
from vaulterm.terminal.rows.pens import Pen, PenColour, pen_sgr

# The lowest bit of each field of a cell.
TAG, CONTENT, STYLE, WIDE, LINK = 0, 2, 26, 42, 45
_CONTENT_BITS = 0xFFFFFF
_STYLE_BITS = 0xFFFF << STYLE
_ERASED, _ERASED_RGB = 2, 3  # tags of cells that hold a background and no text
_TAIL = "\x01"  # stands for the second cell of a wide character

# The library prints DEL, and C1 controls that arrive as UTF-8. Other terminals would execute them.
CONTROLS = re.compile("[\x7f-\x9f]")


class _CellMasks:
    """Bit fields, repeated for each cell of a line."""

    def __init__(self, columns: int) -> None:
        self.array = ctypes.c_uint64 * columns  # kept, since ctypes is slow to make a type again
        self.lowest = int.from_bytes((1).to_bytes(8, "little") * columns, "little")
        self.content = self.lowest * _CONTENT_BITS
        self.tags = self.lowest * 3
        self.wide = self.lowest * (3 << WIDE)
        self.look = self.lowest * (_STYLE_BITS | 1 << LINK)


_masks = functools.lru_cache(maxsize=32)(_CellMasks)


def _pen_colour(colour: Any) -> PenColour:
    if colour.tag == lib.STYLE_COLOR_RGB:
        return _to_rgb(colour.value)
    return colour.value & 0xFF if colour.tag == lib.STYLE_COLOR_PALETTE else None


def _to_rgb(packed: int) -> PenColour:
    return packed & 0xFF, packed >> 8 & 0xFF, packed >> 16 & 0xFF


@functools.lru_cache(maxsize=16384)
def _style_sgr(packed: bytes) -> str:
    style = lib.Style.from_buffer_copy(packed)
    flags = (style.bold, style.faint, style.italic, style.blink, style.inverse, style.invisible)
    colours = map(_pen_colour, (style.fg_color, style.bg_color, style.underline_color))
    return pen_sgr(Pen(*flags, style.strikethrough, style.overline, style.underline, *colours))


@functools.lru_cache(maxsize=256)
def _erased_sgr(look: int) -> str:
    content = look >> CONTENT & _CONTENT_BITS
    return pen_sgr(Pen(background=_to_rgb(content) if look & 3 == _ERASED_RGB else content & 0xFF))


def _split_cells(cells: int, length: int) -> memoryview:
    return memoryview(cells.to_bytes(length * 8, "little")).cast("Q")


@functools.lru_cache(maxsize=32)  # typing after a coloured prompt leaves its runs as they were
def _style_runs(looks: int) -> list[tuple[int, int | None, int]]:
    """The start, stop and look of each run of cells. The last is plain, and may be empty."""
    length = (looks.bit_length() + 63) // 64 + 1
    starts = [0, *compress(count(1), _split_cells(looks ^ looks >> 64, length))]
    cell_looks = _split_cells(looks, length)
    return list(zip_longest(starts, starts[1:], map(cell_looks.__getitem__, starts)))


class CellReader:
    """Formats lines of one terminal, looking up the cells' styles, links and clusters in it."""

    def __init__(self, terminal: Any, iterator: Any) -> None:
        self._terminal = terminal
        self._iterator = iterator
        self._view = lib.CellsView()
        self._cell = lib.sized(lib.GridRef)
        self._style = lib.sized(lib.Style)
        self._length = ctypes.c_size_t()
        self._uri = ctypes.create_string_buffer(MAX_LINK_BYTES)

    def current_row(self, line: int) -> Row:
        """Format the iterator's current row. `line` is its number in the terminal."""
        view = self._view
        lib.check(lib.rows_get(self._iterator, lib.RENDER_STATE_ROW_DATA_CELLS_RAW, view))
        columns, masks = view.len, _masks(view.len)
        cells = int.from_bytes(masks.array.from_address(view.ptr), "little")
        if not cells:
            return ""
        length = (cells.bit_length() + 63) // 64
        points = cells >> CONTENT & masks.content  # code points
        looks = cells & masks.look
        clusters = 0
        if cells & masks.tags:
            erased = cells >> 1 & masks.lowest
            looks |= cells & erased * (_CONTENT_BITS << CONTENT | 3)
            points &= ~(erased * _CONTENT_BITS)
            clusters = cells & masks.lowest & ~erased
        if cells & masks.wide:
            points |= cells >> WIDE + 1 & ~(cells >> WIDE) & masks.lowest
        text = utf_32_le_decode(points.to_bytes(length * 8, "little"), "replace", True)[0][::2]
        if looks or clusters:
            lib.check(lib.grid_ref(self._terminal, lib.point(line, 0), self._cell))
            glyphs = self._with_clusters(text, clusters) if clusters else text
            text = self._with_styles(glyphs, looks)
        else:
            text = text.rstrip("\0 ")
        text = text.replace("\0", " ").replace(_TAIL, "")
        if text.isascii() and "\x7f" not in text:
            return text
        text = CONTROLS.sub("\ufffd", text)
        # A resize without reflow can leave the first half of a wide character in the last column.
        may_overflow = clusters or cells >> (length - 1) * 64 + WIDE & 1
        return fit_row(text, columns) if may_overflow else text

    def _with_clusters(self, text: str, clusters: int) -> list[str]:
        glyphs = list(text)
        points = (ctypes.c_uint32 * MAX_CLUSTER)()
        for x in compress(count(), _split_cells(clusters, len(text))):
            self._cell.x = x
            while result := lib.grid_ref_graphemes(self._cell, points, len(points), self._length):
                if result != lib.OUT_OF_SPACE:
                    lib.check(result)
                points = (ctypes.c_uint32 * self._length.value)()
            glyphs[x] = "".join(map(chr, points[: min(self._length.value, MAX_CLUSTER)]))
        return glyphs

    def _with_styles(self, glyphs: str | list[str], looks: int) -> str:
        sgr_by_look = {0: RESET}  # style numbers are valid only for this line
        parts: list[str] = []
        pen = RESET
        for start, stop, look in _style_runs(looks):
            sgr = sgr_by_look.get(look) or sgr_by_look.setdefault(look, self._sgr(look, start))
            run = glyphs[start:stop]
            if look >> LINK:
                run = self._with_links(run, start)
            parts += (sgr if sgr != pen else "", run if isinstance(run, str) else "".join(run))
            pen = sgr
        return "".join(parts).rstrip("\0 ").removesuffix(RESET)

    def _sgr(self, look: int, x: int) -> str:
        if look & _ERASED:
            return _erased_sgr(look)
        self._cell.x = x
        lib.grid_ref_style(self._cell, self._style)
        return _style_sgr(bytes(self._style))

    def _with_links(self, glyphs: str | list[str], start: int) -> str:
        """Wrap cells in their links. Each is looked up, since neighbours may differ."""
        parts, current = [], ""
        for self._cell.x, glyph in enumerate(glyphs, start):
            failed = lib.grid_ref_link(self._cell, self._uri, MAX_LINK_BYTES, self._length)
            link = "" if failed else open_link(ctypes.string_at(self._uri, self._length.value))
            if link != current:
                parts.append(LINK_END + link if current else link)
                current = link
            parts.append(glyph)
        return "".join(parts) + (LINK_END if current else "")
