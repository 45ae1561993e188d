"""Layers of rows to the bytes that bring the outer terminal up to date."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import compress, count, dropwhile
from operator import ne
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import combining

from vaulterm.base.attach_protocol import RESET_CURSOR_COLOUR
from vaulterm.base.patterns import regex
from vaulterm.base.width import iter_graphemes, text_width
from vaulterm.terminal.emulator import Colours, Cursor, Rgb, Row
from vaulterm.terminal.rows.cells import LINK, LINK_END, PLACEHOLDER, RESET, clip, split_row
from vaulterm.terminal.schemes.recolour import TRUE_COLOUR, ColourSupport, Recolouring
from vaulterm.ui.render.joined_emoji import JOINER, needs_wide_emoji, widen_emoji
from vaulterm.workspace.layout.splits import Rect

if TYPE_CHECKING:
    from vaulterm.terminal.images.picture import Placement

BACKDROP = -1
HIDDEN_CURSOR = Cursor(0, 0, visible=False)
# Controls, and halves of surrogate pairs, which cannot be encoded.
_NOT_TEXT = regex(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_FOREIGN_SEQUENCE = regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[]PX^_][^\x07\x1b]*|[ -/]*[0-~])")
# All but the characters whose width every terminal agrees on: alphabets, punctuation, arrows,
# mathematics, lines, blocks, shapes, ticks, Braille, kana, common Han, Hangul and full-width forms.
_AMBIGUOUS_WIDTH = (
    r"[^ -~\xa0-\xac\xae-\u02ff\u0370-\u0482\u048a-\u052f\u05d0-\u05ea\u0620-\u064a"
    r"\u1e00-\u1fff\u2010-\u2027\u2030-\u205e\u20a0-\u20bf\u2190-\u2319\u2500-\u25fc\u2713-\u2718"
    r"\u2800-\u28ff\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60]"
)
_AMBIGUOUS_RUN = regex(f"({_AMBIGUOUS_WIDTH}+)")

CACHED_SCHEMES = 16
CACHED_PLACEHOLDER_ROWS = 256
SET_CURSOR_COLOUR = "\x1b]12;"


class Segment(NamedTuple):
    """The columns of one screen row in which one layer is on top."""

    left: int
    right: int
    layer: int  # an index, or BACKDROP


def visible_segments(layers: Sequence["Layer"], columns: int, rows: int) -> list[list[Segment]]:
    """For each screen row, left to right, the segments where one layer is on top."""
    boxes = [layer.rect for layer in layers]
    edges = {0, rows}
    for box in boxes:
        edges.update(min(max(y, 0), rows) for y in (box.y, box.y + box.height))
    screen: list[list[Segment]] = []
    segments: list[Segment] = []
    for y in range(rows):
        if y in edges:
            segments = [Segment(0, columns, BACKDROP)] if columns > 0 else []
            for index, box in enumerate(boxes):
                top = Segment(max(box.x, 0), min(box.x + box.width, columns), index)
                if box.y <= y < box.y + box.height and top.left < top.right:
                    segments = _put_on_top(segments, top)
        screen.append(segments)
    return screen


def _put_on_top(segments: list[Segment], top: Segment) -> list[Segment]:
    before = [Segment(a, min(b, top.left), layer) for a, b, layer in segments if a < top.left]
    after = [Segment(max(a, top.right), b, layer) for a, b, layer in segments if b > top.right]
    return [*before, top, *after]


def draw_segment(row: Row, left: int, width: int, table: Recolouring) -> tuple[str, bool]:
    """Output that fills `width` cells from the cursor, which is in column `left`.

    Only text, SGR and safe links get through. Also says whether cells past the end may be
    spoilt, as they can be when terminals disagree on a character's width.
    """
    if row.isascii() and row.isprintable() and len(row) <= width:
        return f"{table.reset}{row}{table.blank(width - len(row))}", False
    parts = split_row(_without_placeholders(row) if PLACEHOLDER in row else row)
    text = "".join(parts[::2])
    if not text.isprintable() and _NOT_TEXT.search(text):
        parts[::2] = [_NOT_TEXT.sub("", _FOREIGN_SEQUENCE.sub("", part)) for part in parts[::2]]
        text = "".join(parts[::2])
    ambiguous = not text.isascii() and _AMBIGUOUS_RUN.search(text) is not None
    used = sum(map(text_width, parts[::2])) if ambiguous else text_width(text)
    if used > width:
        parts, used = split_row(clip("".join(parts), 0, width)), width
    parts[1::2] = map(table.__getitem__, parts[1::2])
    link_end = LINK_END if "]" in row and LINK in row else ""
    if not ambiguous:
        return f"{table.reset}{''.join(parts)}{link_end}{table.blank(width - used)}", False
    _pin_columns(parts, left)
    # Blank first, in case the text comes out narrower; no wrapping, in case it comes out wider.
    # One cell more, or Ghostty may put an accent on what was in the screen's last column.
    start = f"\x1b[?7l{table.blank(width + 1)}\x1b[{left + 1}G"
    return f"{start}{''.join(parts)}{link_end}\x1b[?7h", True


@lru_cache(CACHED_PLACEHOLDER_ROWS)
def _without_placeholders(row: Row) -> Row:
    """Remove picture placeholders, for which a terminal would show boxes or its own pictures."""
    first, *cells = row.split(PLACEHOLDER)
    return " ".join([first, *("".join(dropwhile(combining, cell)) for cell in cells)])


def _pin_columns(parts: list[str], column: int) -> None:
    """Put the cursor where it belongs after each character of ambiguous width."""
    for index in range(0, len(parts), 2):
        if parts[index].isascii():
            column += len(parts[index])
            continue
        pieces = _AMBIGUOUS_RUN.split(parts[index])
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


class Layer(NamedTuple):
    """An opaque rectangle of `width` by `len(rows)` cells, which may stick out of the screen."""

    x: int
    y: int
    width: int
    rows: Sequence[Row]
    colours: Colours | None = None  # replaces the default and the 16 named colours
    pictures: Sequence["Placement"] = ()  # lowest first; PictureRenderer shows them

    @property
    def rect(self) -> Rect:
        return Rect(self.x, self.y, self.width, len(self.rows))


class ViewLayers(NamedTuple):
    """A window's open page and dialogs, as drawn."""

    page: list[Layer]
    dialogs: list[Layer]  # bottom first, and then the menu of completions
    cursor: Cursor | None  # None only while no view is open


class _SegmentContent(NamedTuple):
    """All that decides how a segment looks."""

    left: int
    right: int
    row: Row = ""
    start: int = 0  # the row's cell at the segment's left
    colours: Colours | None = None


class Compositor:
    """Remembers what the terminal shows, and redraws only the segments that differ."""

    def __init__(self, depth: ColourSupport) -> None:
        self._depth = depth
        self._recolouring = lru_cache(CACHED_SCHEMES)(partial(Recolouring, depth))
        self._cursor_shape = 0
        self._cursor_colour: Rgb | None = None
        self._terminal_name = ""
        self._widens_emoji = False
        self.resize(0, 0)

    def set_terminal_name(self, name: str) -> None:
        if name != self._terminal_name:
            self._terminal_name = name
            self._widens_emoji = needs_wide_emoji(name)
            if self._widens_emoji:
                self.invalidate()

    def resize(self, columns: int, rows: int) -> None:
        self._columns, self._rows = columns, rows
        self.invalidate()

    def invalidate(self) -> None:
        """Forget what the terminal shows, so that the next frame draws everything."""
        self._layers: list[Layer] = []
        self._segments: list[list[Segment]] = []
        self._cursor: Cursor | None = None

    def frame(self, layers: Sequence[Layer], cursor: Cursor, graphics: str = "") -> bytes:
        """The bytes that show these layers, later ones on top. Empty when nothing changed.

        `graphics` is commands that belong to the same frame, and may move the cursor.
        """
        # Copied, because a caller may change its list of rows in place.
        layers = [
            layer
            if type(layer.rows) is tuple and not layer.pictures
            else layer._replace(rows=tuple(layer.rows), pictures=())
            for layer in layers
        ]
        damage = self._changed_rows(layers)
        if damage is None:
            damage = self._rearrange(layers)
        self._layers = layers
        return self._finish_frame(self._paint(damage) + graphics, cursor)

    def update_layer(self, index: int, rows: Sequence[Row], cursor: Cursor) -> bytes | None:
        """Like `frame`, if one layer has new rows and all else stays. None after `invalidate`."""
        if not self._segments:
            return None
        x, top, width, old, colours, _ = self._layers[index]
        self._layers[index] = Layer(x, top, width, tuple(rows), colours)
        changed = compress(range(top, self._rows), map(ne, rows, old))
        return self._finish_frame(self._paint({y: {index} for y in changed}), cursor)

    def _finish_frame(self, painted: str, cursor: Cursor) -> bytes:
        if not (cursor.visible and 0 <= cursor.x < self._columns and 0 <= cursor.y < self._rows):
            cursor = HIDDEN_CURSOR
        elif self._widens_emoji:
            cursor = self._past_widened_emoji(cursor)
        if not painted and cursor == self._cursor:
            return b""
        self._cursor = cursor
        return f"\x1b[?2026h\x1b[?25l{painted}{self._cursor_sequence(cursor)}\x1b[?2026l".encode()

    def _changed_rows(self, layers: list[Layer]) -> dict[int, set[int]] | None:
        """The layers to draw again on each screen row, or None if any came, went or moved."""
        if not self._segments or len(layers) != len(self._layers):
            return None
        damage: dict[int, set[int]] = {}
        for index, (new, old) in enumerate(zip(layers, self._layers, strict=True)):
            if new == old:
                continue
            if new[:3] != old[:3] or len(new.rows) != len(old.rows):
                return None
            changed: Sequence[int] = range(new.y, new.y + len(new.rows))
            if new.colours == old.colours:
                changed = list(compress(count(new.y), map(ne, new.rows, old.rows)))
            for y in changed:
                if 0 <= y < self._rows:
                    damage.setdefault(y, set()).add(index)
        return damage

    def _rearrange(self, layers: list[Layer]) -> dict[int, set[int]]:
        """Work out anew which layer shows where, and return the layers to draw on each row."""
        before = self._segments or [[]] * self._rows
        self._segments = visible_segments(layers, self._columns, self._rows)
        damage = {}
        for y, (new, old) in enumerate(zip(self._segments, before, strict=True)):
            drawn = {_segment_content(self._layers, segment, y) for segment in old}
            damage[y] = {
                segment.layer
                for segment in new
                if _segment_content(layers, segment, y) not in drawn
            }
        return damage

    def _paint(self, damage: dict[int, set[int]]) -> str:
        output = []
        for y, changed in damage.items():
            overrun = False
            for left, right, index in self._segments[y]:
                if not overrun and index not in changed:
                    continue
                if index == BACKDROP:
                    row, table = "", self._recolouring(None)
                else:
                    layer = self._layers[index]
                    row, table = layer.rows[y - layer.y], self._recolouring(layer.colours)
                    if left > layer.x:
                        row = clip(row, left - layer.x, right - layer.x)
                if self._widens_emoji and JOINER in row:
                    row = widen_emoji(row)[0]
                drawn, ambiguous = draw_segment(row, left, right - left, table)
                output.append(f"\x1b[{y + 1};{left + 1}H{drawn}")
                overrun = overrun or ambiguous
        return "".join(output) + RESET if output else ""

    def _past_widened_emoji(self, cursor: Cursor) -> Cursor:
        segment = next(segment for segment in self._segments[cursor.y] if cursor.x < segment.right)
        left, right, row, start, _ = _segment_content(self._layers, segment, cursor.y)
        if JOINER not in row:
            return cursor
        x = widen_emoji(clip(row, start, start + right - left), cursor.x - left)[1]
        return cursor._replace(x=min(left + x, right - 1))

    def _cursor_sequence(self, cursor: Cursor) -> str:
        if not cursor.visible:
            return ""
        output = f"\x1b[{cursor.y + 1};{cursor.x + 1}H"
        if cursor.shape != self._cursor_shape:
            self._cursor_shape = cursor.shape
            output += f"\x1b[{cursor.shape} q"
        colour = self._cursor_colour_at(cursor)
        if colour != self._cursor_colour:
            self._cursor_colour = colour
            output += (
                f"{SET_CURSOR_COLOUR}#{bytes(colour).hex()}\x07" if colour else RESET_CURSOR_COLOUR
            )
        return output + "\x1b[?25h"

    def _cursor_colour_at(self, cursor: Cursor) -> Rgb | None:
        """The scheme's text colour: the terminal's own cursor may not show on its background."""
        if self._depth.colours != TRUE_COLOUR:
            return None
        for _, right, index in self._segments[cursor.y]:
            if cursor.x < right:
                colours = None if index == BACKDROP else self._layers[index].colours
                return colours.foreground if colours else None
        return None


def _segment_content(layers: list[Layer], segment: Segment, y: int) -> _SegmentContent:
    if segment.layer == BACKDROP:
        return _SegmentContent(segment.left, segment.right)
    layer = layers[segment.layer]
    row = layer.rows[y - layer.y]
    return _SegmentContent(segment.left, segment.right, row, segment.left - layer.x, layer.colours)
