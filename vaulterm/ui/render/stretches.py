"""Which layer shows where, and the output that draws one such stretch of a screen row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wcwidth import iter_graphemes

from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import LINK, LINK_END, clip, split_row, text_width
from vaulterm.terminal.schemes.recolour import Recolouring

BACKDROP = -1
# Controls, and halves of surrogate pairs, which cannot be encoded.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_FOREIGN_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[]PX^_][^\x07\x1b]*|[ -/]*[0-~])")
# All but the characters whose width every terminal agrees on: alphabets, punctuation, arrows,
# mathematics, lines, blocks, shapes, ticks, Braille, kana, common Han, Hangul and full-width forms.
_DISPUTED = (
    r"[^ -~\xa0-\xac\xae-\u02ff\u0370-\u0482\u048a-\u052f\u05d0-\u05ea\u0620-\u064a"
    r"\u1e00-\u1fff\u2010-\u2027\u2030-\u205e\u20a0-\u20bf\u2190-\u2319\u2500-\u25fc\u2713-\u2718"
    r"\u2800-\u28ff\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60]"
)
_DISPUTED_RUN = re.compile(f"({_DISPUTED}+)")


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Stretch(NamedTuple):
    left: int
    right: int
    layer: int  # an index, or BACKDROP


def visible_stretches(boxes: Sequence[Box], columns: int, rows: int) -> list[list[Stretch]]:
    """For each screen row, left to right, the stretches where one layer is on top."""
    edges = {0, rows}
    for box in boxes:
        edges.update(min(max(y, 0), rows) for y in (box.y, box.y + box.height))
    screen: list[list[Stretch]] = []
    stretches: list[Stretch] = []
    for y in range(rows):
        if y in edges:
            stretches = [Stretch(0, columns, BACKDROP)] if columns > 0 else []
            for index, box in enumerate(boxes):
                top = Stretch(max(box.x, 0), min(box.x + box.width, columns), index)
                if box.y <= y < box.y + box.height and top.left < top.right:
                    stretches = _cover(stretches, top)
        screen.append(stretches)
    return screen


def _cover(stretches: list[Stretch], top: Stretch) -> list[Stretch]:
    before = [Stretch(a, min(b, top.left), layer) for a, b, layer in stretches if a < top.left]
    after = [Stretch(max(a, top.right), b, layer) for a, b, layer in stretches if b > top.right]
    return [*before, top, *after]


def draw(row: Row, left: int, width: int, table: Recolouring) -> tuple[str, bool]:
    """Output that fills `width` cells from the cursor, which is in column `left`.

    Only text, SGR and safe links get through. Also says whether cells past the end may be
    spoilt, as they can be when terminals disagree on a character's width.
    """
    parts = split_row(row)
    text = "".join(parts[::2])
    if not text.isprintable() and _NOT_TEXT.search(text):
        parts[::2] = [_NOT_TEXT.sub("", _FOREIGN_SEQUENCE.sub("", part)) for part in parts[::2]]
        text = "".join(parts[::2])
    disputed = not text.isascii() and _DISPUTED_RUN.search(text) is not None
    used = sum(map(text_width, parts[::2])) if disputed else text_width(text)
    if used > width:
        parts, used = split_row(clip("".join(parts), 0, width)), width
    parts[1::2] = map(table.__getitem__, parts[1::2])
    link_end = LINK_END if "]" in row and LINK in row else ""
    if not disputed:
        return f"{table.reset}{''.join(parts)}{link_end}{table.blank(width - used)}", False
    _pin_columns(parts, left)
    # Blank first, in case the text comes out narrower; no wrapping, in case it comes out wider.
    # One cell more, or Ghostty may put an accent on what was in the screen's last column.
    start = f"\x1b[?7l{table.blank(width + 1)}\x1b[{left + 1}G"
    return f"{start}{''.join(parts)}{link_end}\x1b[?7h", True


def _pin_columns(parts: list[str], column: int) -> None:
    """Put the cursor where it belongs after each character of disputed width."""
    for index in range(0, len(parts), 2):
        if parts[index].isascii():
            column += len(parts[index])
            continue
        pieces = _DISPUTED_RUN.split(parts[index])
        output = []
        for settled, run in zip(pieces[::2], pieces[1::2], strict=False):
            # The run may begin with an accent that belongs to the letter before it.
            output.append(settled[:-1])
            column += text_width(settled[:-1])
            for cluster in iter_graphemes(settled[-1:] + run):
                if cells := text_width(cluster):
                    column += cells
                    output.append(cluster if cluster.isascii() else f"{cluster}\x1b[{column + 1}G")
        column += text_width(pieces[-1])
        parts[index] = "".join(output) + pieces[-1]
