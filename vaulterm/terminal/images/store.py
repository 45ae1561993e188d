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
from vaulterm.terminal.images.placeholders import runs_in
from vaulterm.terminal.rows.cells import PLACEHOLDER

# Beyond any of these, the oldest go.
MAX_PANE_BYTES = 128 * MB
MAX_HUB_BYTES = 256 * MB
MAX_PICTURES = 512
MAX_PLACEMENTS = 512
UNNAMED = 1 << 32  # ids from here are of pictures that the program gave none


@dataclass(eq=False)
class _Placed:
    """A placement that a program made. It is tied to a line, or else to placeholders."""

    picture_id: int
    id: int
    shape: Placement  # as if in the top left cell
    alternate: bool  # on the alternate screen
    anchor: Anchor | None = None  # None for one that placeholders show
    column: int = 0
    above: int = 0  # its rows above the anchor


class PictureStore:
    """Carries out the protocol's commands, once their pictures are decoded."""

    _all: ClassVar[weakref.WeakSet["PictureStore"]] = weakref.WeakSet()

    def __init__(self, emulator: Emulator, on_evicted: Callable[[], None]) -> None:
        self._emulator = emulator
        self._on_evicted = on_evicted
        self._pictures: dict[int, Picture] = {}  # oldest first
        self._numbers: dict[int, int] = {}  # the number that a program gave, by the picture's id
        self._placed: list[_Placed] = []
        self._hidden: list[_Placed] = []  # while the screen is drawn anew
        self._bytes = 0
        self._unnamed = itertools.count(UNNAMED)
        self._all.add(self)

    @property
    def has_placements(self) -> bool:
        return bool(self._placed)

    def add(self, command: KittyCommand, picture: Picture) -> int:
        """Keep a picture, in place of any with its id. Returns that id."""
        picture_id = command.number("i")
        if number := command.number("I"):
            picture_id = next(n for n in itertools.count(1) if n not in self._pictures)
            self._numbers[picture_id] = number
        picture_id = picture_id or next(self._unnamed)
        if picture_id in self._pictures:
            self._free(picture_id)
        self._pictures[picture_id] = picture
        self._bytes += picture.bytes_used
        while len(self._pictures) > 1 and (
            self._bytes > MAX_PANE_BYTES or len(self._pictures) > MAX_PICTURES
        ):
            self._free_oldest(picture_id)
        while sum(store._bytes for store in self._all) > MAX_HUB_BYTES:
            others = (each for each in self._all if len(each._pictures) > (each is self))
            fullest = max(others, key=lambda store: store._bytes)
            fullest._free_oldest(picture_id if fullest is self else 0)
            fullest._on_evicted()
        return picture_id

    def find(self, command: KittyCommand) -> int:
        """The id that a command names, or that of the newest picture with its number."""
        numbered = (n for n, its in reversed(self._numbers.items()) if its == command.number("I"))
        return command.number("i") or next(numbered, 0)

    def place(self, picture_id: int, command: KittyCommand, write: Callable[[bytes], None]) -> None:
        """Show a picture at the cursor, which `write` moves past it, or else in placeholders."""
        if picture_id not in self._pictures:
            raise PictureError("There is no picture with that id.", "ENOENT")
        if command.number("P"):
            raise PictureError("A picture cannot be placed relative to another.", "ENOTSUP")
        emulator, virtual = self._emulator, command.number("U") == 1
        shape = _placement_for(self._pictures[picture_id], command, emulator.cell_pixels)
        new = _Placed(picture_id, command.number("p"), shape, emulator.modes.alternate_screen)
        if not virtual:
            new.column, (columns, rows) = emulator.cursor.x, shape.cells[2:]
            if command.number("C") != 1:
                new.above = rows - 1
                write(b"\x1bD" * new.above)
            new.anchor = emulator.anchor(Point(emulator.cursor_point.line, 0))
            if command.number("C") != 1:
                fits = new.column + columns < emulator.size[0]
                write(b"\x1b[%dC" % columns if fits else b"\r\x1bD")
        same_ids = [old for old in self._placed if (old.picture_id, old.id) == (picture_id, new.id)]
        self._placed.append(new)
        self._remove([old for old in same_ids if new.id or (virtual and not old.anchor)])
        self._remove(self._placed[:-MAX_PLACEMENTS])

    def delete(self, command: KittyCommand) -> None:
        """Delete placements by id (i), number (n) or range of ids (r), or those on the screen.

        Of the latter, `a` is all, and the others select by the cursor (c), a cell (p, q), a column
        (x), a row (y) or depth (q, z). A capital also frees the pictures left without a placement.
        """
        kind, number = command.keys.get("d", "a"), command.number
        what, ids = kind.lower(), set[int]()
        if what in "inr":
            named = range(number("x"), number("y") + 1) if what == "r" else [self.find(command)]
            ids = {each for each in self._pictures if each in named}
            chosen = [each for each in self._placed if each.picture_id in ids]
            chosen = [each for each in chosen if number("p") in (0, each.id)]
        else:
            cursor = self._emulator.cursor
            x, y = (cursor.x, cursor.y) if what == "c" else (number("x") - 1, number("y") - 1)
            chosen = [
                each
                for each, at in self._in_view(self._emulator.history_size)
                if what in "acpqxyz"
                and (what not in "cpqx" or at.cells[0] <= x < at.cells[2])
                and (what not in "cpqy" or at.cells[1] <= y < at.cells[3])
                and (what not in "qz" or at.z == number("z"))
            ]
        self._remove(chosen)
        if kind.isupper():
            ids |= {each.picture_id for each in chosen}
            for unused in (ids & self._pictures.keys()) - {p.picture_id for p in self._placed}:
                self._free(unused)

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
        ends = ((each.anchor.point, each.above) for each in placed if each.anchor)
        return {line for end, rows in ends if end for line in range(end.line - rows, end.line)}

    def placements(self, rows: Sequence[Row], top: int) -> list[Placement]:
        """What shows in these rows, of which the first is line `top`. The lowest comes first."""
        alternate = self._emulator.modes.alternate_screen
        here = (each for each in self._placed if each.anchor and each.alternate == alternate)
        self._remove([each for each in here if each.anchor and not each.anchor.point])  # too old
        found = [at for _, at in self._in_view(top)]
        found += itertools.islice(self._from_placeholders(rows), MAX_PLACEMENTS)
        return sorted(found, key=lambda each: each.z)

    def _on_screen(self) -> list[_Placed]:
        return [each for each, _ in self._in_view(self._emulator.history_size)]

    def _in_view(self, top: int) -> Iterator[tuple[_Placed, Placement]]:
        for each in self._placed:
            if each.anchor and (point := each.anchor.point):
                y = point.line - each.above - top
                if -each.shape.cells[3] < y < self._emulator.size[1]:
                    yield each, each.shape.moved(each.column, y)

    def _from_placeholders(self, rows: Sequence[Row]) -> Iterator[Placement]:
        """A placement for each rectangle of placeholders."""
        virtual = [each for each in self._placed if not each.anchor]
        shapes = {(each.picture_id, n): each.shape for each in virtual for n in (0, each.id)}
        boxes: dict[tuple[int, ...], list[list[int]]] = {}  # tops and bottoms, by all the rest
        for y, row in enumerate(rows if shapes else ()):
            for run in runs_in(row) if PLACEHOLDER in row else ():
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

    def _remove(self, gone: Sequence[_Placed]) -> None:
        for each in gone:
            self._placed.remove(each)
            if each.anchor:
                each.anchor.release()
        for each in gone:
            if each.picture_id >= UNNAMED and each.picture_id in self._pictures:
                self._free(each.picture_id)  # nothing can place it again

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
    columns, rows, virtual = number("c"), number("r"), number("U") == 1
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
