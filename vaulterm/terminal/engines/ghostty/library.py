"""The part of libghostty-vt's C interface that we call, in the build that pyghostty ships.

Importing pyghostty parses 80 KB of C declarations, a fifth of a second at every launch. So its
library is opened directly, and a test compares everything declared here with those declarations.
"""

import ctypes as c
import enum
import functools
import importlib.util
from pathlib import Path
from typing import Any

PYGHOSTTY_VERSION = "0.1.3"

SUCCESS = 0
OUT_OF_SPACE = -3
POINT_TAG_SCREEN = 2  # counts lines from the top of the scrollback
SCROLL_VIEWPORT_BOTTOM = 1
SCROLL_VIEWPORT_ROW = 3
STYLE_COLOR_PALETTE = 1
STYLE_COLOR_RGB = 2
ROW_DATA_WRAP = 1  # bool
ROW_DATA_SEMANTIC_PROMPT = 6  # int
ROW_SEMANTIC_PROMPT = 1
RENDER_STATE_DATA_ROW_ITERATOR = 4  # a handle
RENDER_STATE_ROW_DATA_CELLS_RAW = 5  # CellsView
TERMINAL_COMPRESSION_MODE_INCREMENTAL = 0
TERMINAL_COMPRESSION_RESULT_PENDING = 1


class Option(enum.IntEnum):
    WRITE_PTY = 1
    BELL = 2
    SIZE = 6
    COLOR_SCHEME = 7
    COLOR_FOREGROUND = 11
    COLOR_BACKGROUND = 12
    COLOR_PALETTE = 14
    KITTY_IMAGE_STORAGE_LIMIT = 15
    APC_MAX_BYTES = 19
    GLYPH_PROTOCOL = 24
    CLIPBOARD_WRITE = 26
    SCROLLBACK_MAX_BYTES = 27
    MODE_DEFAULT = 33
    CLIPBOARD_WRITE_MAX_BYTES = 39


class Data(enum.IntEnum):
    CURSOR_X = 3
    CURSOR_Y = 4
    ACTIVE_SCREEN = 6
    KITTY_KEYBOARD_FLAGS = 8
    SCROLLBACK_ROWS = 15
    MODE = 37


def _struct(name: str, /, **fields: Any) -> Any:
    return type(name, (c.Structure,), {"_fields_": list(fields.items())})


Handle = c.c_void_p
_size, _to = c.c_size_t, c.POINTER

String = _struct("String", ptr=c.c_void_p, len=_size)
CellsView = _struct("CellsView", ptr=c.c_void_p, len=_size)
ColorRgb = _struct("ColorRgb", r=c.c_uint8, g=c.c_uint8, b=c.c_uint8)
GridRef = _struct("GridRef", size=_size, node=c.c_void_p, x=c.c_uint16, y=c.c_uint16)
Selection = _struct("Selection", size=_size, start=GridRef, end=GridRef, rectangle=c.c_bool)
PointCoordinate = _struct("PointCoordinate", x=c.c_uint16, y=c.c_uint32)
TerminalModeConfig = _struct("TerminalModeConfig", mode=c.c_uint16, value=c.c_bool)
ClipboardContent = _struct("ClipboardContent", mime=String, data=String)
# Unions cannot be passed by value, so these three spell out the member that we use.
StyleColor = _struct("StyleColor", tag=c.c_int, value=c.c_uint64)
Point = _struct(
    "Point",
    tag=c.c_int,
    value=_struct("PointValue", coordinate=PointCoordinate, _rest=c.c_uint64),
)
TerminalScrollViewport = _struct(
    "TerminalScrollViewport",
    tag=c.c_int,
    value=_struct("TerminalScrollViewportValue", row=_size, _rest=c.c_uint64),
)
Style = _struct(
    "Style",
    size=_size,
    fg_color=StyleColor,
    bg_color=StyleColor,
    underline_color=StyleColor,
    bold=c.c_bool,
    italic=c.c_bool,
    faint=c.c_bool,
    blink=c.c_bool,
    inverse=c.c_bool,
    invisible=c.c_bool,
    strikethrough=c.c_bool,
    overline=c.c_bool,
    underline=c.c_int,
)
TerminalSelectionFormatOptions = _struct(
    "TerminalSelectionFormatOptions",
    size=_size,
    emit=c.c_int,
    unwrap=c.c_bool,
    trim=c.c_bool,
    selection=_to(Selection),
)
SizeReportSize = _struct(
    "SizeReportSize",
    rows=c.c_uint16,
    columns=c.c_uint16,
    cell_width=c.c_uint32,
    cell_height=c.c_uint32,
)
ClipboardWrite = _struct(
    "ClipboardWrite",
    size=_size,
    location=c.c_int,
    contents=_to(ClipboardContent),
    contents_len=_size,
    name=String,
    granted=c.c_bool,
    can_remember=c.c_bool,
    ctx=c.c_void_p,
    reply=c.c_void_p,
)

TerminalWritePtyFn = c.CFUNCTYPE(None, Handle, Handle, c.c_void_p, _size)
TerminalBellFn = c.CFUNCTYPE(None, Handle, Handle)
TerminalSizeFn = c.CFUNCTYPE(c.c_bool, Handle, Handle, _to(SizeReportSize))
TerminalColorSchemeFn = c.CFUNCTYPE(c.c_bool, Handle, Handle, _to(c.c_int))
TerminalClipboardWriteFn = c.CFUNCTYPE(None, Handle, Handle, _to(ClipboardWrite))


def _load_library() -> c.CDLL:
    spec = importlib.util.find_spec("pyghostty")
    if spec is None or spec.origin is None:
        raise ImportError("pyghostty is not installed")
    source = Path(spec.origin)
    # Another build may lay its structures out differently, and would corrupt memory silently.
    if f'"{PYGHOSTTY_VERSION}"' not in source.read_text(encoding="utf-8"):
        raise ImportError(f"pyghostty is not version {PYGHOSTTY_VERSION}")
    for path in (source.parent / "_lib").glob("libghostty-vt.*"):
        # PyDLL keeps the GIL. Calls last microseconds; retaking it can take milliseconds.
        return c.PyDLL(str(path))
    raise ImportError("pyghostty has no library for this platform")


_library = _load_library()


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, f"ghostty_{name}")
    function.restype, function.argtypes = result, arguments
    return function


_int, _any, _u16, _u32, _ref = c.c_int, c.c_void_p, c.c_uint16, c.c_uint32, _to(GridRef)

free = _function("free", None, _any, _any, _size)
terminal_new = _function("terminal_new", _int, _any, _to(Handle), _u16, _u16)
terminal_free = _function("terminal_free", None, Handle)
terminal_set = _function("terminal_set", _int, Handle, _int, _any)
get_multi = _function("terminal_get_multi", _int, Handle, _size, _any, _any, _any)
terminal_write = _function("terminal_vt_write", None, Handle, c.c_char_p, _size)
terminal_resize = _function("terminal_resize", _int, Handle, _u16, _u16, _u32, _u32)
terminal_compress = _function("terminal_compress", _int, Handle, _int, _to(_int))
scroll_viewport = _function("terminal_scroll_viewport", None, Handle, TerminalScrollViewport)
format_selection = _function(
    "terminal_selection_format_alloc",
    _int,
    *(Handle, _any, TerminalSelectionFormatOptions, _to(_any), _to(_size)),
)
grid_ref = _function("terminal_grid_ref", _int, Handle, Point, _ref)
grid_ref_row = _function("grid_ref_row", _int, _ref, _to(c.c_uint64))
grid_ref_style = _function("grid_ref_style", _int, _ref, _to(Style))
grid_ref_graphemes = _function("grid_ref_graphemes", _int, _ref, _to(_u32), _size, _to(_size))
grid_ref_link = _function("grid_ref_hyperlink_uri", _int, _ref, c.c_char_p, _size, _to(_size))
row_get = _function("row_get", _int, c.c_uint64, _int, _any)
track = _function("terminal_grid_ref_track", _int, Handle, Point, _to(Handle))
tracked_point = _function("tracked_grid_ref_point", _int, Handle, _int, _to(PointCoordinate))
tracked_free = _function("tracked_grid_ref_free", None, Handle)
render_new = _function("render_state_new", _int, _any, _to(Handle))
render_free = _function("render_state_free", None, Handle)
render_update = _function("render_state_update", _int, Handle, Handle)
render_clean = _function("render_state_clean", _int, Handle)
render_get = _function("render_state_get", _int, Handle, _int, _to(Handle))
rows_new = _function("render_state_row_iterator_new", _int, _any, _to(Handle))
rows_free = _function("render_state_row_iterator_free", None, Handle)
rows_next = _function("render_state_row_iterator_next", c.c_bool, Handle)
rows_next_dirty = _function("render_state_row_iterator_next_dirty", c.c_bool, Handle, _to(_u16))
rows_get = _function("render_state_row_get", _int, Handle, _int, _to(CellsView))


def check(result: int) -> None:
    if result != SUCCESS:
        raise RuntimeError(f"libghostty-vt failed with code {result}")


def sized(struct: Any, **fields: Any) -> Any:
    """A structure that starts with its own size."""
    return struct(size=c.sizeof(struct), **fields)


@functools.lru_cache(maxsize=256)  # nested structures are slow to make
def point(line: int, column: int) -> Any:
    return Point(POINT_TAG_SCREEN, ((column, line),))
