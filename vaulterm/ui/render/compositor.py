"""Layers of rows to the bytes that bring the outer terminal up to date."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from vaulterm.base.attach_protocol import RESET_CURSOR_COLOUR
from vaulterm.terminal.emulator import Colours, Cursor, Rgb, Row
from vaulterm.terminal.rows.cells import RESET, clip
from vaulterm.terminal.schemes.recolour import TRUE_COLOUR, Depth, Recolouring
from vaulterm.ui.render.stretches import BACKDROP, Box, Stretch, draw, visible_stretches

CACHED_SCHEMES = 16
SET_CURSOR_COLOUR = "\x1b]12;"


class Layer(NamedTuple):
    """Opaque over `width` by `len(rows)` cells. It may stick out of the screen."""

    x: int
    y: int
    width: int
    rows: Sequence[Row]
    colours: Colours | None = None  # replaces the default and the 16 named colours


class _Content(NamedTuple):
    """All that decides how a span looks."""

    left: int
    right: int
    row: Row = ""
    start: int = 0  # the row's cell at the span's left
    colours: Colours | None = None


class Compositor:
    """Remembers what the terminal shows, and redraws only the stretches that differ."""

    def __init__(self, depth: Depth) -> None:
        self._depth = depth
        self._table = lru_cache(CACHED_SCHEMES)(partial(Recolouring, depth))
        self._cursor_shape = 0
        self._cursor_colour: Rgb | None = None
        self.resize(0, 0)

    def resize(self, columns: int, rows: int) -> None:
        self._columns, self._rows = columns, rows
        self.invalidate()

    def invalidate(self) -> None:
        """Forget what the terminal shows, so that the next frame draws everything."""
        self._boxes: list[tuple[int, int, int, int]] | None = None
        self._layers: list[Layer] = []
        self._stretches: list[list[Stretch]] = []
        self._cursor: Cursor | None = None

    def frame(self, layers: Sequence[Layer], cursor: Cursor) -> bytes:
        """Later layers cover earlier ones. Empty when nothing changed."""
        # Copied, because a caller may change its list of rows in place.
        layers = [Layer(x, y, width, tuple(rows), colours) for x, y, width, rows, colours in layers]
        boxes = [(layer.x, layer.y, layer.width, len(layer.rows)) for layer in layers]
        if boxes == self._boxes:
            damage = self._changed_rows(layers)
        else:
            damage = self._rearrange(layers, [Box(*box) for box in boxes])
        self._boxes, self._layers = boxes, layers
        painted = self._paint(damage)
        if not (cursor.visible and 0 <= cursor.x < self._columns and 0 <= cursor.y < self._rows):
            cursor = Cursor(0, 0, visible=False)
        if not painted and cursor == self._cursor:
            return b""
        self._cursor = cursor
        return f"\x1b[?2026h\x1b[?25l{painted}{self._show(cursor)}\x1b[?2026l".encode()

    def _changed_rows(self, layers: list[Layer]) -> dict[int, set[int]]:
        """The layers to draw again on each screen row, when none has moved."""
        damage: dict[int, set[int]] = {}
        for index, (new, old) in enumerate(zip(layers, self._layers, strict=True)):
            if new == old:
                continue
            changed: Sequence[int] = range(new.y, new.y + len(new.rows))
            if new.colours == old.colours:
                changed = list(compress(count(new.y), map(ne, new.rows, old.rows)))
            for y in changed:
                if 0 <= y < self._rows:
                    damage.setdefault(y, set()).add(index)
        return damage

    def _rearrange(self, layers: list[Layer], boxes: list[Box]) -> dict[int, set[int]]:
        before = self._stretches or [[]] * self._rows
        self._stretches = visible_stretches(boxes, self._columns, self._rows)
        damage = {}
        for y, (new, old) in enumerate(zip(self._stretches, before, strict=True)):
            shown = {_content(self._layers, stretch, y) for stretch in old}
            damage[y] = {
                stretch.layer for stretch in new if _content(layers, stretch, y) not in shown
            }
        return damage

    def _paint(self, damage: dict[int, set[int]]) -> str:
        output = []
        tables = [self._table(layer.colours) for layer in self._layers] if damage else []
        for y, changed in damage.items():
            overrun = False
            for left, right, index in self._stretches[y]:
                if not overrun and index not in changed:
                    continue
                if index == BACKDROP:
                    row, table = "", self._table(None)
                else:
                    layer, table = self._layers[index], tables[index]
                    row = layer.rows[y - layer.y]
                    if left > layer.x:
                        row = clip(row, left - layer.x, right - layer.x)
                drawn, disputed = draw(row, left, right - left, table)
                output.append(f"\x1b[{y + 1};{left + 1}H{drawn}")
                overrun = overrun or disputed
        return "".join(output) + RESET if output else ""

    def _show(self, cursor: Cursor) -> str:
        if not cursor.visible:
            return ""
        output = f"\x1b[{cursor.y + 1};{cursor.x + 1}H"
        if cursor.shape != self._cursor_shape:
            self._cursor_shape = cursor.shape
            output += f"\x1b[{cursor.shape} q"
        colour = self._colour_under(cursor)
        if colour != self._cursor_colour:
            self._cursor_colour = colour
            output += (
                f"{SET_CURSOR_COLOUR}#{bytes(colour).hex()}\x07" if colour else RESET_CURSOR_COLOUR
            )
        return output + "\x1b[?25h"

    def _colour_under(self, cursor: Cursor) -> Rgb | None:
        """The scheme's text colour: the terminal's own cursor may not show on its background."""
        if self._depth.colours != TRUE_COLOUR:
            return None
        index = next(
            stretch.layer for stretch in self._stretches[cursor.y] if cursor.x < stretch.right
        )
        colours = None if index == BACKDROP else self._layers[index].colours
        return colours.foreground if colours else None


def _content(layers: list[Layer], stretch: Stretch, y: int) -> _Content:
    if stretch.layer == BACKDROP:
        return _Content(stretch.left, stretch.right)
    layer = layers[stretch.layer]
    row = layer.rows[y - layer.y]
    return _Content(stretch.left, stretch.right, row, stretch.left - layer.x, layer.colours)
