"""Pictures on a terminal that has the kitty graphics protocol.

Each is sent at the size that it shows at, so that cutting it at a cell's edge is exact. Only plain
placements are used, since several such terminals lack Unicode placeholders.
"""

import itertools
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence

from vaulterm.base.attach_protocol import FIRST_PICTURE_ID
from vaulterm.terminal.images.picture import PNG, RGB, RGBA, Box, Picture, Placement
from vaulterm.ui.render.compositor import Segment

CHUNK_BYTES = 3072  # 4096 in base64, the protocol's limit
CHUNKS_PER_PIECE = 16  # a frame can go out between two pieces
LOWEST_Z = -(1 << 30)  # any lower, and a scheme's background would hide the picture
DELETE_PLACEMENTS = "\x1b_Ga=d,d=a,q=2\x1b\\"

_ids = itertools.count(FIRST_PICTURE_ID)


class PictureUpload:
    """A picture's `source` pixels at a size, as the commands that store them in the terminal."""

    def __init__(self, picture: Picture, source: Box, size: tuple[int, int]) -> None:
        self.id = next(_ids)
        self.bytes_used = 4 * size[0] * size[1]
        image = picture.image
        if (source, size) != ((0, 0, *image.size), image.size):
            image = image.resize(size, box=source)
        if picture.png and image is picture.image:
            keys, data = f"f={PNG}", picture.png
        else:
            keys = f"f={RGB if image.mode == 'RGB' else RGBA},s={size[0]},v={size[1]},o=z"
            data = zlib.compress(image.tobytes(), 1)
        self.pieces = _upload_chunks(f"a=t,i={self.id},{keys},", data)


def _upload_chunks(keys: str, data: bytes) -> Iterator[bytes]:
    piece = []
    for start in range(0, len(data), CHUNK_BYTES):
        more = start + CHUNK_BYTES < len(data)
        payload = b64encode(data[start : start + CHUNK_BYTES])
        header = b"" if start else keys.encode()
        piece.append(b"\x1b_G%bq=2,m=%d;%b\x1b\\" % (header, more, payload))
        if len(piece) == CHUNKS_PER_PIECE or not more:
            yield b"".join(piece)
            piece = []


def delete_picture(upload: PictureUpload) -> str:
    return f"\x1b_Ga=d,d=I,i={upload.id},q=2\x1b\\"


def upload_region(placement: Placement, cell: tuple[int, int]) -> tuple[Box, tuple[int, int]]:
    """The source and size to send. Parts that show unscaled share the whole picture."""
    left, top, right, bottom = placement.source
    size = _pixel_size(placement, cell)
    if size == (right - left, bottom - top):
        return (0, 0, *placement.picture.size), placement.picture.size
    return placement.source, size


def _pixel_size(placement: Placement, cell: tuple[int, int]) -> tuple[int, int]:
    return max(1, round(placement.width * cell[0])), max(1, round(placement.height * cell[1]))


def visible_boxes(cells: Box, layer: int, segments: Sequence[Sequence[Segment]]) -> list[Box]:
    """The rectangles of those cells of the screen in which a layer is on top."""
    boxes: list[Box] = []
    above: dict[tuple[int, int], int] = {}  # the boxes that reach the row before, by their sides
    for y in range(max(cells[1], 0), min(cells[3], len(segments))):
        row = {}
        for segment in segments[y]:
            left, right = max(segment.left, cells[0]), min(segment.right, cells[2])
            if segment.layer == layer and left < right:
                index = row[left, right] = above.get((left, right), len(boxes))
                top = boxes[index][1] if index < len(boxes) else y
                boxes[index : index + 1] = [(left, top, right, y + 1)]
        above = row
    return boxes


def place_command(placement: Placement, cells: Box, cell: tuple[int, int]) -> str:
    """The command that shows the part in those cells, without ids and terminator; or ""."""
    (width, height), size = cell, _pixel_size(placement, cell)
    x, y = round(placement.x * width), round(placement.y * height)
    left, top = max(x, cells[0] * width), max(y, cells[1] * height)
    right, bottom = min(x + size[0], cells[2] * width), min(y + size[1], cells[3] * height)
    if left >= right or top >= bottom:
        return ""
    sent = upload_region(placement, cell)[0]
    x, y = x - placement.source[0] + sent[0], y - placement.source[1] + sent[1]
    return (
        f"\x1b[{top // height + 1};{left // width + 1}H\x1b_Ga=p,C=1,q=2,"
        f"x={left - x},y={top - y},w={right - left},h={bottom - top},"
        f"X={left % width},Y={top % height},z={max(placement.z, LOWEST_Z)}"
    )


class Placements:
    """Remembers the terminal's placements, and changes only those that differ."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._shown: dict[tuple[int, str], int] = {}

    def update(self, wanted: Sequence[tuple[int, str]]) -> str:
        """The commands that show exactly `wanted`: picture ids, each with a `place_command`."""
        before = self._shown
        self._shown = {each: before.get(each) or next(self._numbers) for each in wanted}
        new = (
            f"{command},i={picture},p={number}\x1b\\"
            for (picture, command), number in self._shown.items()
            if (picture, command) not in before
        )
        old = (
            f"\x1b_Ga=d,d=i,i={key[0]},p={number},q=2\x1b\\"
            for key, number in before.items()
            if key not in self._shown
        )
        return "".join((*new, *old))
