"""Room for joined emoji in kitty before 0.42, which draws 👩‍💻 whole only across four cells."""

from functools import lru_cache

from vaulterm.base.patterns import regex
from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import split_row

JOINER = "\u200d"
CACHED_ROWS = 256

_OLD_KITTY = regex(r"kitty\(0\.(?:[0-3]?[0-9]|4[01])\.")
_JOINT = regex(f"(?<={JOINER})(?=[\u2190-\u2bff\U0001f000-\U0001faff])")
_NO_OP_SGR = "\x1b[10m"  # the usual font; the text on each side of a sequence is measured apart


def needs_wide_emoji(terminal_name: str) -> bool:
    return _OLD_KITTY.match(terminal_name) is not None


@lru_cache(CACHED_ROWS)
def widen_emoji(row: Row, column: int = 0) -> tuple[Row, int]:
    """The row with cells for each part of its joined emoji, and where that column is then.

    What follows an emoji moves right, until runs of spaces have made up for it.
    """
    parts, new_column = split_row(row), column
    x = moved = spaces = 0
    for index in range(0, len(parts), 2):
        kept = []
        for cluster in iter_graphemes(parts[index]):
            spaces = spaces + 1 if cluster == " " else 0
            pieces = [] if spaces > 1 and moved else _JOINT.split(cluster)
            kept.append(_NO_OP_SGR.join(pieces))
            x += text_width(cluster)
            moved += sum(map(text_width, pieces)) - text_width(cluster)
            if x <= column:
                new_column = column + moved
        parts[index] = "".join(kept)
    return "".join(parts), new_column
