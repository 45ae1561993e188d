"""Shows the pictures of a window's layers, as real pictures or as half blocks."""

import asyncio
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from vaulterm.terminal.images.picture import MAX_PIXELS, MB, Picture, Placement, run_in_pixel_thread
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render import kitty_graphics as kitty
from vaulterm.ui.render.blocks import BlockPicture, block_size, draw_blocks
from vaulterm.ui.render.compositor import Layer, visible_segments
from vaulterm.ui.render.kitty_graphics import PictureUpload
from vaulterm.ui.window import TerminalWindow

MAX_PREPARED_BYTES = 256 * MB  # kitty drops pictures of its own accord above 320 MB
MAX_PREPARED = 2048
MAX_OVERLAP = 4  # how often a layer's pictures may cover its area; the lowest are left out

PreparedPicture: TypeAlias = PictureUpload | BlockPicture


class PictureRenderer:
    """Prepares one picture at a time off the event loop. A frame shows those that are ready."""

    def __init__(
        self, window: TerminalWindow, outer: OuterTerminal, on_ready: Callable[[], None]
    ) -> None:
        self._window = window
        self._outer = outer
        self._on_ready = on_ready
        self._prepared: dict[Hashable, tuple[weakref.ref[Picture], PreparedPicture]] = {}  # LRU
        self._in_use: set[Hashable] = set()
        # What each place last showed, which stays until the next frame of a video is ready.
        self._last_at: dict[Hashable, Hashable] = {}
        self._placements = kitty.Placements()
        self._task: asyncio.Task[None] | None = None
        self._failed: Hashable = None  # not tried again at each frame
        self._uploading = self._resized = False
        self._layout: object = None  # for which `_uncovered` was worked out
        self._uncovered: list[tuple[int, str]] = []

    def render(self, layers: list[Layer]) -> tuple[list[Layer], str]:
        """The layers with any half blocks drawn in, and the commands that place real pictures."""
        if not (self._prepared or any(layer.pictures for layer in layers)):
            return layers, ""
        last_at, self._last_at = self._last_at, {}
        self._in_use = set()
        shown: list[tuple[int, Placement, PictureUpload]] = []
        layers = layers[:]
        for index, layer in enumerate(layers):
            if not layer.pictures:
                continue
            ready = [*self._ready_pictures(layer, last_at)][::-1]
            shown += [(index, at, each) for at, each in ready if isinstance(each, PictureUpload)]
            if blocks := [(at, each) for at, each in ready if isinstance(each, BlockPicture)]:
                layers[index] = layer._replace(rows=draw_blocks(layer.rows, layer.width, blocks))
        if self._uploading:  # the protocol allows no other command between a picture's chunks
            return layers, ""
        start = ""
        if self._resized and self._outer.has_graphics:
            start, self._placements = kitty.DELETE_PLACEMENTS, kitty.Placements()
        self._resized = False
        placements = self._uncovered_placements(layers, shown)
        return layers, start + self._placements.update(placements) + self._evict()

    def on_resize(self) -> None:
        """Place the pictures again, since a resized terminal may move or drop them."""
        self._resized = True

    def stop(self) -> None:
        """Take every picture off the terminal."""
        if self._task:
            self._task.cancel()
        if self._uploading:
            self._outer.write(b"\x1b_Gq=2,m=0;\x1b\\")
        sent = (each for _, each in self._prepared.values() if isinstance(each, PictureUpload))
        self._outer.write("".join(map(kitty.delete_picture, sent)).encode())
        self._prepared.clear()

    def _ready_pictures(
        self, layer: Layer, last_at: dict[Hashable, Hashable]
    ) -> Iterator[tuple[Placement, PreparedPicture]]:
        """The layer's pictures that can be shown, top first. Work starts on one that cannot."""
        room = MAX_OVERLAP * layer.width * len(layer.rows)
        for placement in reversed(layer.pictures):
            left, top, right, bottom = placement.cells
            width = max(0, min(right, layer.width) - left)
            height = max(0, min(bottom, len(layer.rows)) - max(top, 0))
            room -= width * height
            if room < 0 or not (width and height):
                continue
            key, cost, make = self._preparation_for(placement, layer)
            place = (layer.x, layer.y, *placement[1:])
            if key not in self._prepared:
                if not self._task and key != self._failed and self._has_room(cost, last_at):
                    work = self._prepare(key, place, placement.picture, make)
                    self._task = self._window.start(work)
                key = last_at.get(place)
            if key in self._prepared:
                self._prepared[key] = self._prepared.pop(key)
                self._last_at[place] = key
                self._in_use.add(key)
                yield placement, self._prepared[key][1]

    def _preparation_for(
        self, placement: Placement, layer: Layer
    ) -> tuple[Hashable, int, Callable[[], PreparedPicture]]:
        """A key for what the placement needs, its bytes, and the function that makes it."""
        picture = placement.picture
        if self._outer.has_graphics:
            source, size = kitty.upload_region(placement, self._outer.cell_pixels)
            key = (picture.serial, source, size)
            return key, 4 * size[0] * size[1], partial(PictureUpload, picture, source, size)
        background = (layer.colours or self._outer.colours or DEFAULT_COLOURS).background
        columns, rows = size = block_size(placement)
        make = partial(BlockPicture, placement, background)
        return (picture.serial, placement.source, size, background), 100 * columns * rows, make

    def _has_room(self, cost: int, last_at: dict[Hashable, Hashable]) -> bool:
        """Whether another picture fits. Too many on screen would evict each other for ever."""
        keys = self._prepared.keys() & last_at.values()
        used = sum(self._prepared[key][1].bytes_used for key in keys)
        return cost <= 8 * MAX_PIXELS and used + cost <= MAX_PREPARED_BYTES

    async def _prepare(
        self, key: Hashable, place: Hashable, picture: Picture, make: Callable[[], PreparedPicture]
    ) -> None:
        try:
            prepared = await run_in_pixel_thread(make)
        except Exception:
            self._failed, self._task = key, None
            raise
        self._prepared[key] = weakref.ref(picture), prepared
        if isinstance(prepared, PictureUpload):
            self._uploading = True
            for piece in prepared.pieces:
                await self._outer.drained()
                self._outer.write(piece)
            self._uploading = False
        self._last_at[place], self._task = key, None
        self._on_ready()

    def _uncovered_placements(
        self, layers: Sequence[Layer], shown: list[tuple[int, Placement, PictureUpload]]
    ) -> list[tuple[int, str]]:
        """A placement for each rectangle of a picture that no other layer covers."""
        boxes = [layer.rect for layer in layers]
        size, cell = self._outer.size, self._outer.cell_pixels
        plan = [(index, at.picture.serial, at[1:], upload.id) for index, at, upload in shown]
        if (layout := (boxes, size, cell, plan)) != self._layout:
            segments = visible_segments(layers, *size) if shown else []
            self._layout, self._uncovered = layout, []
            for index, placement, upload in shown:
                placement = placement.moved(boxes[index].x, boxes[index].y)
                for cells in kitty.visible_boxes(placement.cells, index, segments):
                    if command := kitty.place_command(placement, cells, cell):
                        self._uncovered.append((upload.id, command))
        return self._uncovered

    def _evict(self) -> str:
        """Forget pictures that are gone, and the longest unused while there are too many."""
        used, commands = sum(each.bytes_used for _, each in self._prepared.values()), []
        for key, (picture, prepared) in list(self._prepared.items()):
            crowded = used > MAX_PREPARED_BYTES or len(self._prepared) > MAX_PREPARED
            if key not in self._in_use and (crowded or picture() is None):
                del self._prepared[key]
                used -= prepared.bytes_used
                commands += (
                    [kitty.delete_picture(prepared)] if isinstance(prepared, PictureUpload) else []
                )
        return "".join(commands)
