"""How many cells characters take, and which of them share one."""

import functools

from wcwidth import iter_graphemes, wcswidth, wcwidth

from vaulterm.terminal.rows.pens import MAX_CLUSTER

TAIL = "\x01"  # the second cell of a wide character
JOINER = "\x02"  # a character that may belong to the one before it
_MAX_REMEMBERED = 65536


class _Cells(dict[int, str]):
    """A table for str.translate, from characters to the cells that they fill."""

    def __missing__(self, point: int) -> str:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        character = chr(point)
        is_flag_or_skin = 0x1F1E6 <= point <= 0x1F1FF or 0x1F3FB <= point <= 0x1F3FF
        joins = is_flag_or_skin or wcwidth(character) < 1
        self[point] = cells = JOINER if joins else character + TAIL * (wcwidth(character) - 1)
        return cells


CELLS = _Cells()


@functools.lru_cache(maxsize=4096)
def continues(cluster: str, character: str) -> bool:
    return len(list(iter_graphemes(cluster + character))) == 1


@functools.lru_cache(maxsize=4096)
def cells_of(cluster: str) -> str:
    """The cluster's first character, and a tail if it is wide. Empty if it takes no room."""
    width = wcswidth(cluster[:MAX_CLUSTER])
    return "" if width < 1 else cluster[0] + TAIL * (width > 1)
