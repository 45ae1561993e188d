"""Pictures as coloured half blocks, two pixels to a cell, for terminals that cannot show them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Rgb, Row
from vaulterm.terminal.images.picture import Placement
from vaulterm.terminal.rows.cells import RESET, clip, plain, row_width

CACHED_ROWS = 512


class BlockPicture:
    """A placement's pixels at the size of its cells. A cell is "" where they are transparent."""

    def __init__(self, placement: Placement, background: Rgb) -> None:
        from PIL import Image

        self.columns, self.rows = block_size(placement)
        self.bytes_used = 100 * self.columns * self.rows  # once all are strings
        size = (self.columns, 2 * self.rows)
        small = placement.picture.image.resize(size, Image.Resampling.BOX, placement.source)
        small = small.convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", size, background), small)
        flat.putalpha(small.getchannel("A"))
        self._pixels = flat.tobytes()
        self._lines: dict[int, list[str]] = {}

    def line(self, y: int) -> list[str]:
        if y not in self._lines:
            length = 4 * self.columns
            upper, lower = (self._pixels[n * length : (n + 1) * length] for n in (2 * y, 2 * y + 1))
            starts = range(0, length, 4)
            self._lines[y] = [_half_block(upper[x : x + 4], lower[x : x + 4]) for x in starts]
        return self._lines[y]


class _Strip(NamedTuple):
    """One line of a picture, which begins at column `x` and shows from `left` up to `right`."""

    blocks: BlockPicture
    line: int
    x: int
    left: int
    right: int
    under_text: bool


def block_size(placement: Placement) -> tuple[int, int]:
    return max(1, round(placement.width)), max(1, round(placement.height))


def _half_block(upper: bytes, lower: bytes) -> str:
    if not (upper[3] or lower[3]):
        return ""
    # In many fonts the upper half block misses the top of its cell, which would draw stripes.
    ink, paper, block = (upper, lower, "▀") if upper == lower else (lower, upper, "▄")
    return f"\x1b[0;38;2;{ink[0]};{ink[1]};{ink[2]};48;2;{paper[0]};{paper[1]};{paper[2]}m{block}"


def draw_blocks(
    rows: Sequence[Row], width: int, pictures: Sequence[tuple[Placement, BlockPicture]]
) -> tuple[Row, ...]:
    """The rows with these pictures in them, later ones on top."""
    strips: dict[int, list[_Strip]] = {}
    for placement, blocks in pictures:
        x, y = int(placement.x + 0.5), int((placement.y + 0.5) // 1)
        left, top, right, bottom = placement.cells
        left, right = max(left, x, 0), min(right, x + blocks.columns, width)
        for line in range(max(top, y, 0), min(bottom, y + blocks.rows, len(rows))):
            if left < right:
                strip = _Strip(blocks, line - y, x, left, right, placement.z < 0)
                strips.setdefault(line, []).append(strip)
    return tuple(
        _draw_row(row, width, *strips[y]) if y in strips else row for y, row in enumerate(rows)
    )


@lru_cache(CACHED_ROWS)
def _draw_row(row: Row, width: int, *strips: _Strip) -> Row:
    cells = [""] * width
    for blocks, line, x, left, right, under_text in strips:
        new = blocks.line(line)[left - x : right - x]
        if under_text:
            text = "".join(each[0] * text_width(each) for each in iter_graphemes(plain(row)))
            marks = text.ljust(right)[left:right]
            new = [cell if mark == " " else "" for cell, mark in zip(new, marks, strict=True)]
        cells[left:right] = [cell or old for cell, old in zip(new, cells[left:right], strict=True)]
    row += RESET + " " * (width - row_width(row))
    parts, start = [], 0
    for covered, group in groupby(cells, bool):
        run = list(group)
        parts += run if covered else [RESET, clip(row, start, start + len(run))]
        start += len(run)
    return "".join(parts)
