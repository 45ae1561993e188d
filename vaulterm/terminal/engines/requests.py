"""What a program has asked for, where both engines keep it in the same way."""

from dataclasses import dataclass
from typing import Literal

MAX_REPEAT = 1024  # characters that one REP prints
GRAPHEME_CLUSTERS = 2027  # a mode that stays on, since rows are measured in clusters

_MOUSE_MODES: dict[int, Literal["x10", "click", "drag", "motion"]] = {
    9: "x10",
    1000: "click",
    1002: "drag",
    1003: "motion",
}
_MOUSE_FORMATS: dict[int, Literal["utf8", "sgr", "urxvt"]] = {
    1005: "utf8",
    1006: "sgr",
    1015: "urxvt",
}

_SOFT_RESET = (
    b"\x1b[?6;45;69l\x1b[r\x1b[4l\x1b[?1;66l\x1b[?7;25h\x1b[0m\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b7"
)
CANCEL_SEQUENCE = b"\x18"
LEAVE_ALTERNATE_SCREEN = b"\x1b[<99u\x1b[?1049l"
FORGET_MODES = (
    b"\x1b[?9;1000;1002;1003;1004;1005;1006;1015;2004;2026l\x1b[?1007h\x1b[20l"
    b"\x1b[<99u\x1b[=0u\x1b[>4m\x1b[0 q\x1b]8;;\x1b\\\x1b]104\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\"
)


def soft_reset(x: int, y: int) -> bytes:
    """DECSTR in simpler sequences, for a cursor that is at this cell and must stay there."""
    return _SOFT_RESET + b"\x1b[%d;%dH" % (y + 1, x + 1)


@dataclass(slots=True)
class Requests:
    """Settings where the latest request wins."""

    mouse: Literal["off", "x10", "click", "drag", "motion"] = "off"
    mouse_format: Literal["x10", "utf8", "sgr", "urxvt"] = "x10"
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
