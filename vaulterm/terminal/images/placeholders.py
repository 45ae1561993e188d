"""Unicode placeholders: cells of text that stand for the cells of a picture.

The text's colour names the picture, and that of its underline the placement. Up to three marks
on the character give the row, the column and the top byte of the picture's id.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import PLACEHOLDER, split_row
from vaulterm.terminal.rows.pens import Pen, PenColour, apply_sgr

CACHED_ROWS = 512
# The protocol's 297 marks, as ranges of code points. A mark means its place in this order.
_MARKS = """305 30d-30e 310 312 33d-33f 346 34a-34c 350-352 357 35b 363-36f 483-487 592-595 597-599
59c-5a1 5a8-5a9 5ab-5ac 5af 5c4 610-617 657-65b 65d-65e 6d6-6dc 6df-6e2 6e4 6e7-6e8 6eb-6ec 730
732-733 735-736 73a 73d 73f-741 743 745 747 749-74a 7eb-7f1 7f3 816-819 81b-823 825-827 829-82d 951
953-954 f82-f83 f86-f87 135d-135f 17dd 193a 1a17 1a75-1a7c 1b6b 1b6d-1b73 1cd0-1cd2 1cda-1cdb 1ce0
1dc0-1dc1 1dc3-1dc9 1dcb-1dcc 1dd1-1de6 1dfe 20d0-20d1 20d4-20d7 20db-20dc 20e1 20e7 20e9 20f0
2cef-2cf1 2de0-2dff a66f a67c-a67d a6f0-a6f1 a8e0-a8f1 aab0 aab2-aab3 aab7-aab8 aabe-aabf aac1
fe20-fe26 10a0f 10a38 1d185-1d189 1d1aa-1d1ad 1d242-1d244"""


class PlaceholderRun(NamedTuple):
    """Placeholders side by side, which show neighbouring cells of one picture."""

    picture_id: int
    placement_id: int
    row: int  # within the picture
    column: int
    x: int  # within the screen's row
    length: int


@cache
def mark_numbers() -> dict[str, int]:
    ranges = ([int(end, 16) for end in span.split("-")] for span in _MARKS.split())
    marks = (chr(code) for ends in ranges for code in range(ends[0], ends[-1] + 1))
    return {mark: number for number, mark in enumerate(marks)}


@lru_cache(CACHED_ROWS)
def placeholder_runs(row: Row) -> tuple[PlaceholderRun, ...]:
    runs: list[PlaceholderRun] = []
    for x, colour, underline, marks in _read_placeholders(row):
        if runs and (last := runs[-1]).x + last.length == x:
            # Marks that are left out follow from the cell before.
            expected = [last.row, last.column + last.length, last.picture_id >> 24]
            same_ids = (last.picture_id & 0xFFFFFF, last.placement_id) == (colour, underline)
            if same_ids and marks == expected[: len(marks)]:
                runs[-1] = PlaceholderRun(*last[:-1], last.length + 1)
                continue
        line, column, top_byte = (*marks, 0, 0, 0)[:3]
        runs.append(PlaceholderRun(top_byte << 24 | colour, underline, line, column, x, 1))
    return tuple(runs)


def _read_placeholders(row: Row) -> Iterator[tuple[int, int, int, list[int]]]:
    """The column, colour, underline colour and marks of span placeholder in a row."""
    numbers, x, pen = mark_numbers(), 0, Pen()
    for index, part in enumerate(split_row(row)):
        if index % 2:
            pen = apply_sgr(pen, part[2:-1]) if part[1] == "[" else pen
            continue
        text, *cells = part.split(PLACEHOLDER)
        x += text_width(text)
        for cell in cells:
            marks = [numbers.get(mark, -1) for mark in cell]
            text_cells = 0
            if -1 in marks:  # other text follows
                marks = marks[: marks.index(-1)]
                text_cells = sum(map(text_width, iter_graphemes(" " + cell))) - 1
            yield x, _as_number(pen.foreground), _as_number(pen.underline_colour), marks[:3]
            x += 1 + text_cells


def _as_number(colour: PenColour) -> int:
    return int.from_bytes(colour) if isinstance(colour, tuple) else colour or 0
