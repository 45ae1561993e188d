"""What every terminal engine offers."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from msgspec import Struct

# One screen line, ready to print: text, SGR and OSC 8 sequences, and nothing else. It starts from
# the default pen, may leave any pen behind, closes its links, and omits trailing default blanks.
Row: TypeAlias = str
Rgb: TypeAlias = tuple[int, int, int]
MouseMode: TypeAlias = Literal["off", "x10", "click", "drag", "motion"]
MouseFormat: TypeAlias = Literal["x10", "utf8", "sgr", "urxvt"]

USUAL_CELL_PIXELS = (8, 16)  # width and height, until a terminal has told its own


class Point(NamedTuple):
    """A cell. Line 0 is the oldest line of scrollback; the screen starts at `history_size`."""

    line: int
    column: int


CellRange: TypeAlias = tuple[Point, Point]  # both ends included


class Cursor(NamedTuple):
    x: int
    y: int
    visible: bool = True
    shape: int = 0  # as DECSCUSR numbers them; 0 is the user's own


class Colours(NamedTuple):
    """A scheme's default and named colours, which also answer colour queries."""

    foreground: Rgb
    background: Rgb
    ansi: tuple[Rgb, ...]  # the 16 named colours


class Modes(Struct, frozen=True):
    """The terminal modes that decide how keys, clicks and pastes are encoded."""

    application_cursor: bool = False
    application_keypad: bool = False
    bracketed_paste: bool = False
    focus_reports: bool = False
    newline: bool = False
    mouse: MouseMode = "off"
    mouse_format: MouseFormat = "x10"
    alternate_screen: bool = False
    alternate_scroll: bool = True
    kitty_flags: int = 0
    modify_other_keys: int = 0
    theme_reports: bool = False  # the program wants to hear when the colours change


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
        """Where it is now, or None if it left the scrollback or its screen is not in use."""

    def release(self) -> None: ...


class Emulator(Protocol):
    """A terminal without a display: output goes in, and rows, modes and replies come out."""

    cell_pixels: tuple[int, int]  # width and height, which size queries answer

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows."""

    @property
    def cursor(self) -> Cursor: ...

    @property
    def modes(self) -> Modes: ...

    @property
    def synchronizing(self) -> bool:
        """Whether the program is in the middle of a synchronized update."""

    @property
    def history_size(self) -> int: ...

    def feed(self, data: bytes) -> Feedback: ...

    def resize(self, columns: int, rows: int) -> None: ...

    def set_colours(self, colours: Colours) -> None: ...

    def screen_rows(self) -> Sequence[Row]:
        """The screen. Only rows that changed are formatted again; the rest are the same objects."""

    def screen_text(self) -> list[str]:
        """The screen as plain text, one string a row, without trailing blanks."""

    def rows_at(self, first_line: int, count: int) -> Sequence[Row]:
        """Any part of the scrollback and screen."""

    def text_at(self, first_line: int, count: int) -> list[str]:
        """The same rows as plain text. A row keeps the spaces that were printed at its end."""

    def text_between(self, start: Point, end: Point) -> str:
        """Plain text, both ends included, with wrapped lines joined and trailing blanks dropped."""

    def is_wrapped(self, line: int) -> bool:
        """Whether the line continues on the next one."""

    def prompt_lines(self, first_line: int, count: int) -> list[int]:
        """Those of these lines where the shell reported a prompt (OSC 133), oldest first."""

    def last_output_span(self) -> CellRange | None:
        """The cells of the last reported output. If it is empty, the end comes before the start."""

    def anchor(self, point: Point) -> Anchor: ...

    def reset_modes(self) -> None:
        """Forget the last program's modes and half-sent sequences. Keeps the primary screen."""

    def free_render_cache(self) -> None:
        """Free what only makes the next `screen_rows` quicker."""

    def compact(self, seconds: float = math.inf) -> bool:
        """Give memory back, for about that long at most. False if there is more to do."""

    def close(self) -> None: ...
