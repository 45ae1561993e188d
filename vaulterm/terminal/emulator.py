"""The interface of a terminal engine, and the values that it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from msgspec import Struct

# One screen line, ready to print: text, SGR and OSC 8 sequences, and nothing else. It starts from
# the default pen, may leave any pen behind, closes its links, and omits trailing default blanks.
Row: TypeAlias = str
Rgb: TypeAlias = tuple[int, int, int]
MouseMode: TypeAlias = Literal["off", "x10", "click", "drag", "motion"]
MouseFormat: TypeAlias = Literal["x10", "utf8", "sgr", "urxvt"]

DEFAULT_CELL_PIXELS = (8, 16)  # width and height, until a terminal reports its own

_CANCEL_SEQUENCE = b"\x18"
_LEAVE_ALTERNATE_SCREEN = b"\x1b[<99u\x1b[?1049l"
_RESET_MODES = (
    b"\x1b[?9;1000;1002;1003;1004;1005;1006;1015;2004;2026;2031l\x1b[?1007h\x1b[20l"
    b"\x1b[<99u\x1b[=0u\x1b[>4m\x1b[0 q\x1b]8;;\x1b\\\x1b]104\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\"
)
_SOFT_RESET = (
    b"\x1b[?6;45;69l\x1b[r\x1b[4l\x1b[?1;66l\x1b[?7;25h\x1b[0m\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b7"
)


class Point(NamedTuple):
    """A cell. Line 0 is the oldest line of scrollback; the screen starts at `history_size`."""

    line: int
    column: int


CellRange: TypeAlias = tuple[Point, Point]  # both ends included


class Cursor(NamedTuple):
    x: int
    y: int
    visible: bool = True
    shape: int = 0  # as DECSCUSR numbers them; 0 is the user's default


class Colours(NamedTuple):
    """A scheme's default and named colours, which also answer colour queries."""

    foreground: Rgb
    background: Rgb
    ansi: tuple[Rgb, ...]  # the 16 named colours


class Modes(Struct, frozen=True):
    """The terminal modes that decide how keys, clicks and pastes are encoded."""

    application_cursor: bool = False
    application_keypad: bool = False
    focus_reports: bool = False
    alternate_scroll: bool = True
    bracketed_paste: bool = False
    theme_reports: bool = False  # the program asked for a report when the colours change
    newline: bool = False
    alternate_screen: bool = False
    kitty_flags: int = 0
    mouse: MouseMode = "off"
    mouse_format: MouseFormat = "x10"
    modify_other_keys: int = 0


FLAG_MODES = (1, 66, 1004, 1007, 2004, 2031)  # the private modes behind the first fields of Modes


class Feedback(NamedTuple):
    """What output asked for beyond drawing: replies, the clipboard or the bell."""

    replies: bytes = b""  # answers to queries, for the program
    clipboard: str | None = None
    bell: bool = False
    primary: str | None = None  # for the primary selection


class Anchor(Protocol):
    """A cell that is followed through scrolling and reflow."""

    @property
    def point(self) -> Point | None:
        """Where the cell is now, or None if it left the scrollback or its screen is not in use."""

    def release(self) -> None: ...


class Emulator(ABC):
    """A terminal without a display: output goes in, and rows, modes and replies come out."""

    # An engine updates these after each change. They are not properties, since every key and
    # every frame reads them.
    size: tuple[int, int]  # columns and rows
    cursor: Cursor
    modes: Modes
    synchronizing: bool  # the program is in the middle of a synchronized update
    history_size: int

    colours: Colours
    cell_pixels = DEFAULT_CELL_PIXELS  # for the answers to size queries
    _output_start: Anchor | None = None
    _output_end: Anchor | None = None

    @abstractmethod
    def feed(self, data: bytes) -> Feedback: ...

    @abstractmethod
    def resize(self, columns: int, rows: int) -> None: ...

    @abstractmethod
    def _read_state(self) -> None:
        """Update the cursor, the modes and the other attributes above."""

    @abstractmethod
    def screen_rows(self) -> Sequence[Row]:
        """The screen. Only rows that changed are formatted again; the rest are the same objects."""

    @abstractmethod
    def rows_at(self, first_line: int, count: int) -> Sequence[Row]:
        """Any part of the scrollback and screen."""

    @abstractmethod
    def text_at(self, first_line: int, count: int) -> list[str]:
        """Like `rows_at`, as plain text. A row keeps the spaces that were printed at its end."""

    @abstractmethod
    def _joined_text(self, start: Point, end: Point) -> str:
        """The text between two cells that exist and are in order."""

    @abstractmethod
    def is_wrapped(self, line: int) -> bool:
        """Whether the line continues on the next one."""

    @abstractmethod
    def prompt_lines(self, first_line: int, count: int) -> list[int]:
        """The lines in a range on which the shell reported a prompt (OSC 133), oldest first."""

    @abstractmethod
    def anchor(self, point: Point) -> Anchor: ...

    def free_render_cache(self) -> None:  # noqa: B027 (not every engine has one)
        """Free what only makes the next `screen_rows` quicker."""

    @abstractmethod
    def compact(self, seconds: float = math.inf) -> bool:
        """Free memory, working for about `seconds` at most. False if there is more to do."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def line_count(self) -> int:
        """The rows of the scrollback and the screen together."""
        return self.history_size + self.size[1]

    @property
    def cursor_point(self) -> Point:
        return Point(self.history_size + self.cursor.y, self.cursor.x)

    def set_colours(self, colours: Colours) -> None:
        self.colours = colours

    def screen_text(self) -> list[str]:
        """The screen as plain text, one string a row, without trailing blanks."""
        return [row.rstrip(" ") for row in self.text_at(self.history_size, self.size[1])]

    def text_between(self, start: Point, end: Point) -> str:
        """Plain text, both ends included, with wrapped lines joined and trailing blanks dropped."""
        text = self._joined_text(*sorted((self._nearest_cell(start), self._nearest_cell(end))))
        return "\n".join(line.rstrip(" ") for line in text.split("\n")).rstrip("\n")

    def last_output_span(self) -> CellRange | None:
        """The cells of the last reported output. If it is empty, the end comes before the start."""
        end = self._output_end.point if self._output_end else self.cursor_point
        if self._output_start is None or end is None:
            return None
        start = self._output_start.point or Point(0, 0)
        if end <= start:
            return start, Point(start.line - 1, 0)
        last_column = self.size[0] - 1
        if end.column == 0:
            end = Point(end.line - 1, last_column)
        elif end.column < last_column:  # in the last column the cursor rests on what it printed
            end = Point(end.line, end.column - 1)
        return start, end

    def reset_modes(self) -> None:
        """Reset the last program's modes, and cancel a half-sent sequence. Keeps the text."""
        self.feed(_CANCEL_SEQUENCE)
        if self.modes.alternate_screen:
            self.feed(_LEAVE_ALTERNATE_SCREEN)
        self.feed(_RESET_MODES + self._soft_reset_sequence())

    def _soft_reset_sequence(self) -> bytes:
        """DECSTR in simpler sequences, which leave the cursor where it is."""
        self._read_state()
        return _SOFT_RESET + b"\x1b[%d;%dH" % (self.cursor.y + 1, self.cursor.x + 1)

    def _record_mark(self, kind: str) -> None:
        """Record an OSC 133 mark: C starts the output, and the first D or A after it ends it."""
        self._read_state()
        if self.modes.alternate_screen:
            return
        if kind == "C":
            self._release_output_anchors()
            self._output_start = self.anchor(self.cursor_point)
        elif kind in ("A", "D") and self._output_start and not self._output_end:
            self._output_end = self.anchor(self.cursor_point)

    def _release_output_anchors(self) -> None:
        for anchor in filter(None, (self._output_start, self._output_end)):
            anchor.release()
        self._output_start = self._output_end = None

    def _existing_lines(self, first_line: int, count: int) -> range:
        return range(max(first_line, 0), min(first_line + count, self.line_count))

    def _nearest_cell(self, point: Point) -> Point:
        line = max(0, min(point.line, self.line_count - 1))
        return Point(line, max(0, min(point.column, self.size[0] - 1)))
