"""What both engines share: limits, tracked modes, feedback, and the base class."""

import functools
from abc import abstractmethod

from msgspec import Struct

from vaulterm.terminal.emulator import (
    USUAL_CELL_PIXELS,
    Anchor,
    CellRange,
    Colours,
    Emulator,
    Feedback,
    Modes,
    MouseFormat,
    MouseMode,
    Point,
)

MAX_REPLY_BYTES = 16 * 1024  # for one piece of output; room to ask for all 256 colours
MAX_CLIPBOARD_BYTES = 1024 * 1024

# The private modes that a program is told exist. One that believed in in-band resize reports, say,
# would stop listening for SIGWINCH and wait for reports that never come.
SUPPORTED_MODES = frozenset(
    {1, 6, 7, 9, 12, 25, 45, 47, 66, 69}
    | {1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1047, 1048, 1049, 2004, 2026, 2027}
    | {2031}
)

_NOTHING = Feedback()

MAX_REPEAT = 1024  # characters that one REP prints
GRAPHEME_CLUSTERS = 2027  # a mode that stays on, since rows are measured in clusters

_MOUSE_MODES: dict[int, MouseMode] = {9: "x10", 1000: "click", 1002: "drag", 1003: "motion"}
_MOUSE_FORMATS: dict[int, MouseFormat] = {1005: "utf8", 1006: "sgr", 1015: "urxvt"}

_SOFT_RESET = (
    b"\x1b[?6;45;69l\x1b[r\x1b[4l\x1b[?1;66l\x1b[?7;25h\x1b[0m\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b7"
)
CANCEL_SEQUENCE = b"\x18"
LEAVE_ALTERNATE_SCREEN = b"\x1b[<99u\x1b[?1049l"
FORGET_MODES = (
    b"\x1b[?9;1000;1002;1003;1004;1005;1006;1015;2004;2026;2031l\x1b[?1007h\x1b[20l"
    b"\x1b[<99u\x1b[=0u\x1b[>4m\x1b[0 q\x1b]8;;\x1b\\\x1b]104\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\"
)

MAX_COLUMNS = 2000
MAX_ROWS = 1000
# The scrollback counts lines as they were printed, unless they average more cells than this,
LONG_LINE_CELLS = 400
# or than would make this many in all.
SCROLLBACK_CELLS = 50_000_000

# Modes are read at every key, and looking one up is several times quicker than making it.
modes_of = functools.lru_cache(maxsize=64)(Modes)


class FeedbackCollector:
    def __init__(self) -> None:
        self._pending = _NOTHING
        self.cell_pixels = USUAL_CELL_PIXELS  # the emulator's, as of the output being read

    def reply(self, answer: bytes) -> None:
        replies = self._pending.replies
        if len(replies) + len(answer) <= MAX_REPLY_BYTES:
            self._pending = self._pending._replace(replies=replies + answer)

    def copy(self, data: bytes, *, primary: bool) -> None:
        if 0 < len(data) <= MAX_CLIPBOARD_BYTES:
            text, was = data.decode(errors="replace"), self._pending
            self._pending = was._replace(primary=text) if primary else was._replace(clipboard=text)

    def ring(self) -> None:
        if not self._pending.bell:
            self._pending = self._pending._replace(bell=True)

    def take(self) -> Feedback:
        feedback, self._pending = self._pending, _NOTHING
        return feedback


def selection_letter(selections: bytes) -> bytes:
    """Which of those that OSC 52 names is used: `c`, the clipboard, or `p`, the primary."""
    return b"p" if b"c" not in selections and {*b"ps"} & {*selections} else b"c"


def empty_selection(selections: bytes, *, bell: bool) -> bytes:
    """The answer to a request to read. Without one, a program may wait for many seconds."""
    return b"\x1b]52;%b;%b" % (selection_letter(selections), b"\a" if bell else b"\x1b\\")


def theme_report(colours: Colours) -> bytes:
    return b"\x1b[?997;%dn" % (1 if is_dark(colours) else 2)


def is_dark(colours: Colours) -> bool:
    return sum(colours.background) < sum(colours.foreground)


class RequestedModes(Struct):
    """Settings where the latest request wins."""

    mouse: MouseMode = "off"
    mouse_format: MouseFormat = "x10"
    modify_other_keys: int = 0
    cursor_shape: int = 0

    def set_private_mode(self, mode: int, on: bool) -> None:
        if mode in _MOUSE_MODES:
            self.mouse = _MOUSE_MODES[mode] if on else "off"
        elif mode in _MOUSE_FORMATS:
            if on:
                self.mouse_format = _MOUSE_FORMATS[mode]
            elif self.mouse_format == _MOUSE_FORMATS[mode]:
                self.mouse_format = "x10"

    def set_key_modifiers(self, resource: int = 4, level: int = 0) -> None:
        if resource == 4:
            self.modify_other_keys = min(level, 2)

    def set_cursor_shape(self, shape: int = 0) -> None:
        if shape <= 6:
            self.cursor_shape = shape


def fit_size(columns: int, rows: int) -> tuple[int, int]:
    return max(1, min(columns, MAX_COLUMNS)), max(1, min(rows, MAX_ROWS))


def max_rows_per_line(lines: int, columns: int, widest: int) -> float:
    """The most rows that the scrollback allows a line on average, which bounds its memory.

    It leaves room for all that fitted at the widest.
    """
    return 1 + max(min(LONG_LINE_CELLS, SCROLLBACK_CELLS / max(lines, 1)), widest) / columns


class BaseEmulator(Emulator):
    """What an engine inherits: text between cells, the last output and resetting modes."""

    def __init__(self) -> None:
        self.cell_pixels = USUAL_CELL_PIXELS
        self._output_start: Anchor | None = None
        self._output_end: Anchor | None = None

    @abstractmethod
    def _joined_text(self, start: Point, end: Point) -> str:
        """The text between two cells that exist and are in order."""

    def screen_text(self) -> list[str]:
        return [row.rstrip(" ") for row in self.text_at(self.history_size, self.size[1])]

    def text_between(self, start: Point, end: Point) -> str:
        text = self._joined_text(*sorted((self._nearest(start), self._nearest(end))))
        return "\n".join(line.rstrip(" ") for line in text.split("\n")).rstrip("\n")

    def last_output_span(self) -> CellRange | None:
        end = self._output_end.point if self._output_end else self._cursor_point()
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
        self.feed(CANCEL_SEQUENCE)
        if self.modes.alternate_screen:
            self.feed(LEAVE_ALTERNATE_SCREEN)
        self.feed(FORGET_MODES + self._soft_reset_sequence())

    def _soft_reset_sequence(self) -> bytes:
        """DECSTR in simpler sequences, which leave the cursor where it is."""
        return _SOFT_RESET + b"\x1b[%d;%dH" % (self.cursor.y + 1, self.cursor.x + 1)

    def _note_mark(self, kind: str) -> None:
        """Note a shell's report: C starts the output, and the first D or A after it is its end."""
        if self.modes.alternate_screen:
            return
        if kind == "C":
            self._forget_output()
            self._output_start = self.anchor(self._cursor_point())
        elif kind in ("A", "D") and self._output_start and not self._output_end:
            self._output_end = self.anchor(self._cursor_point())

    def _forget_output(self) -> None:
        for anchor in filter(None, (self._output_start, self._output_end)):
            anchor.release()
        self._output_start = self._output_end = None

    def _cursor_point(self) -> Point:
        return Point(self.history_size + self.cursor.y, self.cursor.x)

    def _existing(self, first_line: int, count: int) -> range:
        return range(max(first_line, 0), min(first_line + count, self.history_size + self.size[1]))

    def _nearest(self, point: Point) -> Point:
        columns, rows = self.size
        line = max(0, min(point.line, self.history_size + rows - 1))
        return Point(line, max(0, min(point.column, columns - 1)))
