"""The row that holds the caret, and what a line editor would make of it after a key."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.terminal.prediction.keystrokes import Keystroke
from vaulterm.terminal.rows.cells import LINK, RESET, row_width, split_row

GAP = [" "] * 3  # text beyond this many blanks, such as a right-hand prompt, does not move
BORDERS = frozenset("│┃║▌▐")
# Cells before the edge in which nothing is guessed. An input box wraps sooner than a shell does.
SHELL_MARGIN, BOX_MARGIN = 1, 4

_BEYOND_ASCII = regex(r"([\x00-\x7f]?[^\x00-\x7f]+)")
# The engines spell a pen in one order: flags, underline, foreground, background.
_INVERSE = regex(r"(\x1b\[0(?:;[1235])*);7(?=[;m])")
_PAINTED_CARET = regex(_INVERSE.pattern + r"[0-9;:]*m[^\x1b](?:\x1b|$)")
_GREY = regex(
    r"\x1b\[0(?:;1)?(?:;2|(?:;3)?;(?:90|38;5;(?:59|102|23[5-9]|24\d)|38;2;(\d\d|1[0-6]\d);\1;\1))[;m]"
)


class InputLine(NamedTuple):
    """The caret's row, with a glyph and a pen for each cell. A wide glyph is followed by ""."""

    glyphs: list[str]
    pens: list[str]
    x: int
    y: int
    end: int  # of the text after the caret, which typing pushes along
    edge: int  # the first column that the text cannot reach
    painted_caret: bool  # the program hides the cursor, and inverts a cell in its place

    @property
    def text_before(self) -> str:
        return "".join(self.glyphs[: self.x])

    @property
    def text_after(self) -> str:
        """The text after the caret, unless that is only a suggestion."""
        return "" if self._has_suggestion else "".join(self.glyphs[self.x : self.end]).rstrip()

    def after_key(self, key: Keystroke, start: int, pen: str) -> "InputLine | None":
        """The line after a key, or None if unknown. The input begins at `start`, in `pen`."""
        x = self.x
        if key.effect == "insert":
            return self._insert(_split_glyphs(key.text), self.pens[x - 1] if x > start else pen)
        if key.effect == "right" and x < self.end and not self._has_suggestion:
            following = x + (2 if self.glyphs[x + 1 : x + 2] == [""] else 1)
            return self._replace(x=following) if following < self.edge else None
        if key.effect in ("left", "backspace") and x > start:
            previous = x - (1 if self.glyphs[x - 1] else 2)
            if key.effect == "left":
                return self._replace(x=previous)
            return self._replace_cells(previous, self.end if self._has_suggestion else x, [], pen)
        return None

    def row(self) -> Row:
        pens = self.pens
        if self.painted_caret:
            pens = pens.copy()
            pens[self.x] = f"{pens[self.x][:-1]};7m"
        parts, column = [], 0
        for pen, run in groupby(pens):
            start, column = column, column + len(list(run))
            parts += [pen, "".join(self.glyphs[start:column])]
        row = "".join(parts).removeprefix(RESET)
        return row.rstrip(" ").removesuffix(RESET) if pens[-1] == RESET else row

    @property
    def _has_suggestion(self) -> bool:
        """Grey text after the caret is a suggestion or a placeholder, which typing replaces."""
        x, pen = self.x, self.pens[self.x]
        return x < self.end and bool(_GREY.match(pen)) and (not x or pen != self.pens[x - 1])

    def _insert(self, glyphs: list[str], pen: str) -> "InputLine | None":
        x = stop = self.x
        if self._has_suggestion:
            follows = self.glyphs[x : x + len(glyphs)] == glyphs
            stop = x + len(glyphs) if follows else self.end
        margin = BOX_MARGIN if self.painted_caret else SHELL_MARGIN
        if self.end + len(glyphs) - (stop - x) > self.edge - margin and stop == x:
            return None
        return self._replace_cells(x, stop, glyphs, pen) if x + len(glyphs) < self.edge else None

    def _replace_cells(self, start: int, stop: int, new: list[str], pen: str) -> "InputLine":
        """Replace cells. The blanks after the text shrink or grow, so nothing beyond moves."""
        end, growth = self.end, len(new) - (stop - start)
        blank = self.pens[min(end, len(self.pens) - 1)]
        glyphs, pens = self.glyphs.copy(), self.pens.copy()
        replaced = slice(start, end + max(growth, 0))
        glyphs[replaced] = new + glyphs[stop:end] + [" "] * -growth
        pens[replaced] = [pen] * len(new) + pens[stop:end] + [blank] * -growth
        x = start + len(new)
        return InputLine(glyphs, pens, x, self.y, end + growth, self.edge, self.painted_caret)


def read_line(rows: Sequence[Row], cursor: Cursor, columns: int) -> InputLine | None:
    """The row that holds the caret. None when the screen shows no caret."""
    if cursor.visible:
        return _parse_row(rows[cursor.y], cursor.x, cursor.y, columns, painted_caret=False)
    if line := _parse_row(rows[cursor.y], cursor.x, cursor.y, columns, painted_caret=True):
        return line
    # Some programs leave the hidden cursor wherever they last drew.
    found = ((y, _PAINTED_CARET.search(row)) for y, row in enumerate(rows) if ";7" in row)
    carets = [(y, row_width(rows[y][: match.start()])) for y, match in found if match]
    if len(carets) != 1:
        return None
    y, x = carets[0]
    return _parse_row(rows[y], x, y, columns, painted_caret=True)


def _parse_row(row: Row, x: int, y: int, columns: int, *, painted_caret: bool) -> InputLine | None:
    glyphs: list[str] = []
    pens: list[str] = []
    pen = RESET
    for index, part in enumerate(split_row(row)):
        if index % 2 == 0:
            glyphs += _split_glyphs(part)
            pens += [pen] * (len(glyphs) - len(pens))
        elif not part.startswith(LINK):
            pen = part
    glyphs += [" "] * (columns - len(glyphs))
    pens += [RESET] * (columns - len(pens))
    if x >= columns or len(glyphs) > columns or not glyphs[x]:
        return None
    if painted_caret:
        pens[x], inverted = _INVERSE.subn(r"\1", pens[x], count=1)
        if not inverted:
            return None
        if x + 1 < columns and (not glyphs[x + 1] or _GREY.match(pens[x + 1])):
            pens[x] = pens[x + 1] = _INVERSE.sub(r"\1", pens[x + 1], count=1)
    end = edge = x
    while edge < columns and glyphs[edge] not in BORDERS and glyphs[edge : edge + 3] != GAP:
        edge += 1
        end = edge if glyphs[edge - 1] != " " else end
    beyond = "".join(glyphs[edge:])
    edge += len(beyond) - len(beyond.lstrip(" "))
    return InputLine(glyphs, pens, x, y, end, min(edge, columns), painted_caret)


def _split_glyphs(text: str) -> list[str]:
    if text.isascii():
        return list(text)
    pieces = _BEYOND_ASCII.split(text)
    return [glyph for piece in pieces for glyph in (piece if piece.isascii() else _clusters(piece))]


@lru_cache(maxsize=256)
def _clusters(text: str) -> tuple[str, ...]:
    cells = ((cluster, "")[: text_width(cluster)] for cluster in iter_graphemes(text))
    return tuple(glyph for cell in cells for glyph in cell)
