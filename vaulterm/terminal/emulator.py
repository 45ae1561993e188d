"""What every terminal engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

# One screen line, ready to print: text, SGR and OSC 8 sequences, and nothing else. It starts from
# the default pen, may leave any pen behind, closes its links, and omits trailing default blanks.
Row: TypeAlias = str
Rgb: TypeAlias = tuple[int, int, int]


class Point(NamedTuple):
    """A cell. Line 0 is the oldest line of scrollback; the screen starts at `history_size`."""

    line: int
    column: int


class Cursor(NamedTuple):
    x: int
    y: int
    visible: bool = True
    shape: int = 0  # as DECSCUSR numbers them; 0 is the user's own


class Colours(NamedTuple):
    """What colour queries answer."""

    foreground: Rgb
    background: Rgb
    ansi: tuple[Rgb, ...]  # the 16 named colours


@dataclass(frozen=True, slots=True)
class Modes:
    """How the program asked for its input."""

    application_cursor: bool = False
    application_keypad: bool = False
    bracketed_paste: bool = False
    focus_reports: bool = False
    newline: bool = False
    mouse: Literal["off", "x10", "click", "drag", "motion"] = "off"
    mouse_format: Literal["x10", "utf8", "sgr", "urxvt"] = "x10"
    alternate_screen: bool = False
    alternate_scroll: bool = True
    kitty_flags: int = 0
    modify_other_keys: int = 0


class Feedback(NamedTuple):
    """What a piece of output asked of the world outside the screen."""

    replies: bytes = b""  # answers to queries, for the program
    clipboard: str | None = None
    bell: bool = False


class Anchor(Protocol):
    """A cell that is followed through scrolling and reflow."""

    @property
    def point(self) -> Point | None:
        """Where it is now, or None if it left the scrollback or its screen is not in use."""

    def release(self) -> None: ...


class Emulator(Protocol):
    """A terminal without a display: output goes in, and rows, modes and replies come out."""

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

    def last_output(self) -> str | None:
        """The output of the last command, or None without shell reports."""

    def anchor(self, point: Point) -> Anchor: ...

    def reset_modes(self) -> None:
        """Forget the last program's modes and half-sent sequences. Keeps the primary screen."""

    def compact(self) -> None:
        """Give memory back. Call it on a pane that has gone quiet."""

    def close(self) -> None: ...
