"""How a cell looks, and how SGR changes that."""

import functools
from collections.abc import Iterator
from typing import Any

from vaulterm.terminal.rows.pens import Ink, Pen, pen_sgr

_CHANGES: dict[int, dict[str, Any]] = {
    0: Pen()._asdict(),
    1: {"bold": True},
    2: {"faint": True},
    3: {"italic": True},
    4: {"underline": 1},
    5: {"blink": True},
    6: {"blink": True},
    7: {"inverse": True},
    8: {"invisible": True},
    9: {"strikethrough": True},
    21: {"underline": 2},
    22: {"bold": False, "faint": False},
    23: {"italic": False},
    24: {"underline": 0},
    25: {"blink": False},
    27: {"inverse": False},
    28: {"invisible": False},
    29: {"strikethrough": False},
    39: {"foreground": None},
    49: {"background": None},
    53: {"overline": True},
    55: {"overline": False},
    59: {"underline_colour": None},
    **{30 + n: {"foreground": n} for n in range(8)},
    **{40 + n: {"background": n} for n in range(8)},
    **{90 + n: {"foreground": 8 + n} for n in range(8)},
    **{100 + n: {"background": 8 + n} for n in range(8)},
}
_INK_FIELDS = {38: "foreground", 48: "background", 58: "underline_colour"}


class Look:
    """Immutable, and compared by identity, which is what makes runs of cells quick to find."""

    __slots__ = ("link", "marks", "pen", "sgr")
    bytes_made = 0  # by all panes, ever

    def __init__(self, pen: Pen, link: str, marks: str) -> None:
        self.pen = pen
        self.sgr = pen_sgr(pen)
        self.link = link  # the sequence that opens it
        self.marks = marks  # the code points that follow the cell's first
        Look.bytes_made += self.weight

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        return 400 + len(self.link) + 4 * len(self.marks)


PLAIN = Look(Pen(), "", "")


@functools.lru_cache(maxsize=4096)
def look_of(pen: Pen, link: str = "", marks: str = "") -> Look:
    return Look(pen, link, marks) if link or marks or pen != PLAIN.pen else PLAIN


@functools.lru_cache(maxsize=256)
def erased(look: Look) -> Look:
    """What erasing leaves behind: only the background."""
    return look_of(Pen(background=look.pen.background))


@functools.lru_cache(maxsize=4096)
def after_sgr(look: Look, parameters: str) -> Look:
    changes: dict[str, Any] = {}
    groups = ([int(n or 0) for n in group.split(":")] for group in parameters.split(";"))
    for code, *details in groups:
        if code in _INK_FIELDS:
            if len(details) > 4:
                del details[1]  # the colour space
            ink = _read_ink(iter(details) if details else (group[0] for group in groups))
            if ink is not None:
                changes[_INK_FIELDS[code]] = ink
        elif code == 4 and details:
            changes["underline"] = details[0] if details[0] <= 5 else 1
        elif not details:
            changes.update(_CHANGES.get(code, {}))
    return look_of(look.pen._replace(**changes), look.link)


def _read_ink(numbers: Iterator[int]) -> Ink:
    try:
        kind = next(numbers)
        if kind == 2:
            return next(numbers) & 0xFF, next(numbers) & 0xFF, next(numbers) & 0xFF
        return next(numbers) & 0xFF if kind == 5 else None
    except StopIteration:
        return None
