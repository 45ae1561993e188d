"""One pane's pictures and their placements, which follow the text of any engine."""

import itertools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from vaulterm.terminal.emulator import Anchor, Emulator, Point, Row
from vaulterm.terminal.images.commands import KittyCommand
from vaulterm.terminal.images.picture import (
    MB,
    Box,
    Picture,
    PictureError,
    Placement,
    centre_picture,
    check_size,
)
from vaulterm.terminal.images.placeholders import placeholder_runs
from vaulterm.terminal.rows.cells import PLACEHOLDER

# Beyond any of these limits, the oldest are removed.
MAX_PANE_BYTES = 128 * MB
MAX_HUB_BYTES = 256 * MB
MAX_PICTURES = 512
MAX_PLACEMENTS = 512
FIRST_ANONYMOUS_ID = 1 << 32  # for pictures to which the program gave no id


@dataclass(eq=False)
class _PlacedPicture:
    """A placement that a program made. It is tied to a line, or else to placeholders."""

    picture_id: int
    id: int
    shape: Placement  # as if in the top left cell
    alternate: bool  # on the alternate screen
    column: int
    anchor: Anchor | None = None  # None for one that placeholders show
    rows_above: int = 0  # of its rows, how many lie above the anchor


class PictureStore:
    """Stores, places and deletes a pane's decoded pictures."""

    _all_stores: ClassVar[weakref.WeakSet["PictureStore"]] = weakref.WeakSet()

    def __init__(self, emulator: Emulator, on_evicted: Callable[[], None]) -> None:
        self._emulator = emulator
        self._on_evicted = on_evicted
        self._pictures: dict[int, Picture] = {}  # oldest first
        self._numbers: dict[int, int] = {}  # the number that a program gave, by the picture's id
        self._placed: list[_PlacedPicture] = []
        self._hidden: list[_PlacedPicture] = []  # while the screen is drawn anew
        self._bytes = 0
        self._anonymous_ids = itertools.count(FIRST_ANONYMOUS_ID)
        self._all_stores.add(self)

    @property
    def has_placements(self) -> bool:
        return bool(self._placed)

    def add(self, command: KittyCommand, picture: Picture) -> int:
        """Keep a picture, in place of any with its id. Returns that id."""
        picture_id = command.number("i")
        if number := command.number("I"):
            picture_id = next(n for n in itertools.count(1) if n not in self._pictures)
            self._numbers[picture_id] = number
        picture_id = picture_id or next(self._anonymous_ids)
        if picture_id in self._pictures:
            self._free(picture_id)
        self._pictures[picture_id] = picture
        self._bytes += picture.bytes_used
        while len(self._pictures) > 1 and (
            self._bytes > MAX_PANE_BYTES or len(self._pictures) > MAX_PICTURES
        ):
            self._free_oldest(picture_id)
        while sum(store._bytes for store in self._all_stores) > MAX_HUB_BYTES:
            others = (each for each in self._all_stores if len(each._pictures) > (each is self))
            fullest = max(others, key=lambda store: store._bytes)
            fullest._free_oldest(picture_id if fullest is self else 0)
            fullest._on_evicted()
        return picture_id

    def find(self, command: KittyCommand) -> int:
        """The id that a command names, or that of the newest picture with its number."""
        wanted = command.number("I")
        numbered = (key for key, number in reversed(self._numbers.items()) if number == wanted)
        return command.number("i") or next(numbered, 0)

    def place(self, picture_id: int, command: KittyCommand, write: Callable[[bytes], None]) -> None:
        """Show a picture at the cursor, which `write` moves past it, or else in placeholders."""
        if picture_id not in self._pictures:
            raise PictureError("There is no picture with that id.", "ENOENT")
        if command.number("P"):
            raise PictureError("A picture cannot be placed relative to another.", "ENOTSUP")
        emulator, virtual = self._emulator, command.number("U") == 1
        shape = _placement_for(self._pictures[picture_id], command, emulator.cell_pixels)
        alternate = emulator.modes.alternate_screen
        new = _PlacedPicture(picture_id, command.number("p"), shape, alternate, emulator.cursor.x)
        if not virtual:
            columns, rows = shape.cells[2:]
            moves_cursor = command.number("C") != 1
            if moves_cursor:
                new.rows_above = rows - 1
                write(b"\x1bD" * new.rows_above)
            new.anchor = emulator.anchor(Point(emulator.cursor_point.line, 0))
            if moves_cursor:
                fits = new.column + columns < emulator.size[0]
                write(b"\x1b[%dC" % columns if fits else b"\r\x1bD")
        same_ids = [old for old in self._placed if (old.picture_id, old.id) == (picture_id, new.id)]
        self._placed.append(new)
        self._remove([old for old in same_ids if new.id or (virtual and not old.anchor)])
        self._remove(self._placed[:-MAX_PLACEMENTS])

    def delete(self, command: KittyCommand) -> None:
        """Delete placements by id (i), number (n) or range of ids (r), or those on the screen.

        On the screen, `a` is all, and the others select by the cursor (c), a cell (p, q), a column
        (x), a row (y) or depth (q, z). A capital also frees the pictures left without a placement.
        """
        kind, number = command.keys.get("d", "a"), command.number
        selector = kind.lower()
        if selector in "inr":
            named = range(number("x"), number("y") + 1) if selector == "r" else [self.find(command)]
            ids = {picture_id for picture_id in self._pictures if picture_id in named}
            chosen = [p for p in self._placed if p.picture_id in ids and number("p") in (0, p.id)]
        else:
            in_view = self._visible_placements(self._emulator.history_size)
            chosen = [placed for placed, area in in_view if self._selects(selector, command, area)]
            ids = {placed.picture_id for placed in chosen}
        self._remove(chosen)
        if kind.isupper():
            for unused in (ids & self._pictures.keys()) - {p.picture_id for p in self._placed}:
                self._free(unused)

    def _selects(self, selector: str, command: KittyCommand, area: Placement) -> bool:
        x, y = command.number("x") - 1, command.number("y") - 1
        if selector == "c":
            x, y = self._emulator.cursor[:2]
        left, top, right, bottom = area.cells
        in_column, in_row = left <= x < right, top <= y < bottom
        in_cell, at_depth = in_column and in_row, area.z == command.number("z")
        selected = {"a": True, "x": in_column, "y": in_row, "z": at_depth}
        selected |= {"c": in_cell, "p": in_cell, "q": in_cell and at_depth}
        return selected.get(selector, False)

    def erase_screen(self) -> None:
        self._remove(self._on_screen())

    def hide_screen(self) -> bool:
        """Take the screen's pictures off it until `end_hiding`. False if it has none."""
        shown = self._on_screen()
        self._placed = [each for each in self._placed if each not in shown]
        self._hidden += shown
        return bool(shown)

    def end_hiding(self, *, show: bool) -> None:
        hidden, self._hidden = self._hidden, []
        self._placed += hidden
        self._remove([each for each in hidden if not (show and each.picture_id in self._pictures)])

    def erase_alternate_screen(self) -> None:
        self._remove([each for each in self._placed if each.alternate and each.anchor])

    def erase_scrollback(self) -> None:
        if not self._emulator.modes.alternate_screen:
            shown = set(self._on_screen())
            self._remove([each for each in self._placed if each.anchor and each not in shown])

    def clear(self) -> None:
        self.end_hiding(show=False)
        for picture_id in list(self._pictures):
            self._free(picture_id)

    def skipped_lines(self) -> set[int]:
        """The lines that the cursor was moved down from, to pass a picture."""
        placed = (*self._placed, *self._hidden)
        ends = ((each.anchor.point, each.rows_above) for each in placed if each.anchor)
        return {line for end, rows in ends if end for line in range(end.line - rows, end.line)}

    def placements(self, rows: Sequence[Row], top: int) -> list[Placement]:
        """The placements in these rows, of which the first is line `top`, from back to front."""
        alternate = self._emulator.modes.alternate_screen
        here = (each for each in self._placed if each.alternate == alternate)
        self._remove([each for each in here if each.anchor and not each.anchor.point])  # too old
        found = [area for _, area in self._visible_placements(top)]
        found += itertools.islice(self._from_placeholders(rows), MAX_PLACEMENTS)
        return sorted(found, key=lambda each: each.z)

    def _on_screen(self) -> list[_PlacedPicture]:
        return [each for each, _ in self._visible_placements(self._emulator.history_size)]

    def _visible_placements(self, top: int) -> Iterator[tuple[_PlacedPicture, Placement]]:
        for placed in self._placed:
            if placed.anchor and (point := placed.anchor.point):
                y = point.line - placed.rows_above - top
                if -placed.shape.cells[3] < y < self._emulator.size[1]:
                    yield placed, placed.shape.moved(placed.column, y)

    def _from_placeholders(self, rows: Sequence[Row]) -> Iterator[Placement]:
        """A placement for each rectangle of placeholders."""
        virtual = [each for each in self._placed if not each.anchor]
        shapes = {(each.picture_id, n): each.shape for each in virtual for n in (0, each.id)}
        boxes: dict[
            tuple[int, ...], list[list[int]]
        ] = {}  # top and bottom, by ids, origin and sides
        for y, row in enumerate(rows if shapes else ()):
            for run in placeholder_runs(row) if PLACEHOLDER in row else ():
                if run[:2] in shapes:
                    key = (*run[:2], run.x - run.column, y - run.row, run.x, run.x + run.length)
                    spans = boxes.setdefault(key, [[y, y]])
                    if spans[-1][1] != y:
                        spans.append([y, y])
                    spans[-1][1] += 1
        for (picture_id, placement_id, x, y, left, right), spans in boxes.items():
            shape = shapes[picture_id, placement_id].moved(x, y)
            for top, bottom in spans:
                yield shape._replace(cells=(left, top, right, bottom), z=0)

    def _remove(self, placements: Sequence[_PlacedPicture]) -> None:
        for placed in placements:
            self._placed.remove(placed)
            if placed.anchor:
                placed.anchor.release()
        for picture_id in {placed.picture_id for placed in placements} & self._pictures.keys():
            if picture_id >= FIRST_ANONYMOUS_ID:
                self._free(picture_id)  # nothing can place it again

    def _free(self, picture_id: int) -> None:
        self._bytes -= self._pictures.pop(picture_id).bytes_used
        self._numbers.pop(picture_id, None)
        self._remove([each for each in self._placed if each.picture_id == picture_id])

    def _free_oldest(self, spared: int) -> None:
        """Free the oldest picture but `spared`, preferring one without a placement."""
        placed = {each.picture_id for each in self._placed}
        self._free(min((n for n in self._pictures if n != spared), key=placed.__contains__))


def _placement_for(picture: Picture, command: KittyCommand, cell: tuple[int, int]) -> Placement:
    """The part of the picture that a command asks for, at its size, in the top left cell."""
    number, size = command.number, picture.size
    left, top = number("x"), number("y")
    right = min(left + (number("w") or size[0]), size[0])
    bottom = min(top + (number("h") or size[1]), size[1])
    source: Box = (left, top, right, bottom)
    check_size(right - left, bottom - top)
    columns, rows = number("c"), number("r")
    virtual = number("U") == 1
    x, y = (0, 0) if virtual else (min(number("X"), cell[0] - 1), min(number("Y"), cell[1] - 1))
    width, height = float(right - left), float(bottom - top)
    wanted = columns * cell[0] - x, rows * cell[1] - y
    if columns and rows:
        width, height = wanted
    elif columns or rows:
        scale = wanted[0] / width if columns else wanted[1] / height
        width, height = max(1, round(width * scale)), max(1, round(height * scale))
    check_size(round(width), round(height))
    if virtual and columns and rows:
        return centre_picture(picture, source, (columns, rows), cell, math.inf)
    cells = (0, 0, math.ceil((x + width) / cell[0]), math.ceil((y + height) / cell[1]))
    area = (x / cell[0], y / cell[1], width / cell[0], height / cell[1])
    return Placement(picture, source, *area, cells, number("z"))
