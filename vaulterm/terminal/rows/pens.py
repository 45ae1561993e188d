"""A pen is the style in which text is printed. SGR sequences select it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from vaulterm.terminal.emulator import Rgb

PenColour: TypeAlias = int | Rgb | None  # a palette index, a true colour, or the default


class Pen(NamedTuple):
    bold: bool = False
    faint: bool = False
    italic: bool = False
    blink: bool = False
    inverse: bool = False
    invisible: bool = False
    strikethrough: bool = False
    overline: bool = False
    underline: int = 0  # 1 to 5: single, double, curly, dotted, dashed
    foreground: PenColour = None
    background: PenColour = None
    underline_colour: PenColour = None


COLOUR_FIELDS = {38: "foreground", 48: "background", 58: "underline_colour"}
_FLAG_CODES = ("1", "2", "3", "5", "7", "8", "9", "53")  # in the order of the pen's fields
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


def pen_sgr(pen: Pen) -> str:
    """The sequence that selects this pen, whichever was in use."""
    codes = ["0", *(code for code, on in zip(_FLAG_CODES, pen, strict=False) if on)]
    if pen.underline:
        codes.append("4" if pen.underline == 1 else f"4:{pen.underline}")
    for base, colour in ((30, pen.foreground), (40, pen.background), (50, pen.underline_colour)):
        if isinstance(colour, tuple):
            codes.append(f"{base + 8};2;{colour[0]};{colour[1]};{colour[2]}")
        elif colour is None:
            continue
        elif colour >= 16 or base == 50:
            codes.append(f"{base + 8};5;{colour}")
        else:
            codes.append(str(base + colour if colour < 8 else base + 52 + colour))
    return f"\x1b[{';'.join(codes)}m"


def apply_sgr(pen: Pen, parameters: str) -> Pen:
    """The pen after an SGR sequence with those parameters."""
    changes: dict[str, Any] = {}
    for code, details in read_sgr(parameters):
        if code in COLOUR_FIELDS:
            if (colour := read_colour(details)) is not None:
                changes[COLOUR_FIELDS[code]] = colour
        elif code == 4 and details:
            changes["underline"] = details[0] if details[0] <= 5 else 1
        elif not details:
            changes.update(_CHANGES.get(code, {}))
    return pen._replace(**changes)


def read_sgr(parameters: str) -> Iterator[tuple[int, list[int]]]:
    """Yield each SGR code with its arguments, which follow colons or, for a colour, semicolons."""
    fields = ([int(n or 0) for n in field.split(":")] for field in parameters.split(";"))
    for code, *details in fields:
        if code in COLOUR_FIELDS and not details:
            kind = next(fields, [0])[0]
            details = [kind, *[field[0] for field in islice(fields, {2: 3, 5: 1}.get(kind, 0))]]
        yield code, details


def read_colour(details: list[int]) -> PenColour:
    """The colour that follows 38, 48 or 58. None if it is incomplete."""
    match details:
        case [5, index, *_]:
            return index & 0xFF
        case [2, red, green, blue] | [2, _, red, green, blue, *_]:  # with a colour space
            return red & 0xFF, green & 0xFF, blue & 0xFF
    return None
