"""What both engines share: limits, requested modes and feedback."""

import functools

from msgspec import Struct

from vaulterm.terminal.emulator import Colours, Feedback, Modes, MouseFormat, MouseMode

MAX_REPLY_BYTES = 16 * 1024  # for one piece of output; room to ask for all 256 colours
MAX_CLIPBOARD_BYTES = 1024 * 1024

# The private modes that are reported as supported. A program that relied on in-band resize reports,
# say, would ignore SIGWINCH and wait for reports that never come.
SUPPORTED_MODES = frozenset(
    {1, 6, 7, 9, 12, 25, 45, 47, 66, 69, 2004, 2026, 2027, 2031}
    | {1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1047, 1048, 1049}
)

MAX_REPEAT = 1024  # characters that one REP prints
GRAPHEME_CLUSTERS = 2027  # a mode that stays on, since rows are measured in clusters

_NO_FEEDBACK = Feedback()
_MOUSE_MODES: dict[int, MouseMode] = {9: "x10", 1000: "click", 1002: "drag", 1003: "motion"}
_MOUSE_FORMATS: dict[int, MouseFormat] = {1005: "utf8", 1006: "sgr", 1015: "urxvt"}

MAX_COLUMNS = 2000
MAX_ROWS = 1000
# The scrollback counts lines as they were printed, however they wrap. Its memory is bounded by the
# cells of an average line, and by those of all lines together.
LONG_LINE_CELLS = 400
SCROLLBACK_CELLS = 50_000_000

# Modes are read after all output, and looking them up is several times quicker than making them.
cached_modes = functools.lru_cache(maxsize=64)(Modes)


class FeedbackCollector:
    """Gathers the Feedback of one piece of output, within the limits."""

    def __init__(self) -> None:
        self._pending = _NO_FEEDBACK

    def reply(self, answer: bytes) -> None:
        replies = self._pending.replies
        if len(replies) + len(answer) <= MAX_REPLY_BYTES:
            self._pending = self._pending._replace(replies=replies + answer)

    def copy(self, data: bytes, *, primary: bool) -> None:
        if 0 < len(data) <= MAX_CLIPBOARD_BYTES:
            text, replace = data.decode(errors="replace"), self._pending._replace
            self._pending = replace(primary=text) if primary else replace(clipboard=text)

    def ring_bell(self) -> None:
        if not self._pending.bell:
            self._pending = self._pending._replace(bell=True)

    def take(self) -> Feedback:
        feedback, self._pending = self._pending, _NO_FEEDBACK
        return feedback


def selection_letter(selections: bytes) -> bytes:
    """Which of the selections in an OSC 52 is used: `c`, the clipboard, or `p`, the primary."""
    return b"p" if b"c" not in selections and {*b"ps"} & {*selections} else b"c"


def empty_osc52_reply(selections: bytes, *, bell: bool) -> bytes:
    """The answer to an OSC 52 read. Without one, a program may wait for many seconds."""
    return b"\x1b]52;%b;%b" % (selection_letter(selections), b"\a" if bell else b"\x1b\\")


def theme_report(colours: Colours) -> bytes:
    return b"\x1b[?997;%dn" % (1 if is_dark(colours) else 2)


def is_dark(colours: Colours) -> bool:
    return sum(colours.background) < sum(colours.foreground)


class RequestedModes(Struct):
    """The modes that we track ourselves in both engines. The latest request wins."""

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
        if resource == 4:  # xterm's number for modifyOtherKeys
            self.modify_other_keys = min(level, 2)

    def set_cursor_shape(self, shape: int = 0) -> None:
        if shape <= 6:
            self.cursor_shape = shape


def fit_size(columns: int, rows: int) -> tuple[int, int]:
    return max(1, min(columns, MAX_COLUMNS)), max(1, min(rows, MAX_ROWS))


def max_rows_per_line(lines: int, columns: int, widest: int) -> float:
    """The most rows that the scrollback allows a line on average, which bounds its memory.

    It leaves room for the lines that fitted when the terminal was at its `widest`.
    """
    return 1 + max(min(LONG_LINE_CELLS, SCROLLBACK_CELLS / max(lines, 1)), widest) / columns
