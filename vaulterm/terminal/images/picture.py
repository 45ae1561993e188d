"""Decoded pictures, and their places among cells. Pillow is loaded at the first picture."""

import asyncio
import functools
import io
import itertools
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from PIL.Image import Image

MB = 1024 * 1024
MAX_ENCODED_BYTES = 64 * MB
MAX_PIXELS = 4096 * 4096
MAX_SIDE = 10_000  # as in kitty
MAX_FILE_PIXELS = 50_000_000  # a file's picture is reduced to FILE_SIDE once it is decoded
FILE_SIDE = 4096
# Pillow reads many more formats, one of them by running Ghostscript.
FILE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
RGB, RGBA, PNG = 24, 32, 100  # the protocol's formats

T = TypeVar("T")
Box: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom; the last two are outside

_serials = itertools.count(1)


class PictureError(Exception):
    """A picture was refused. The message is a sentence, and `code` the protocol's word for it."""

    def __init__(self, message: str, code: str = "EINVAL") -> None:
        super().__init__(message)
        self.code = code


class Picture:
    """RGB or RGBA pixels, with the PNG that they came from, which a terminal can take as it is."""

    def __init__(self, image: "Image", png: bytes = b"") -> None:
        self.serial = next(_serials)
        self.image = image
        self.png = png
        self.size = image.size
        self.original_size = image.size  # before `open_picture` reduced it
        self.bytes_used = 4 * image.width * image.height + len(png)


class Placement(NamedTuple):
    """The `source` pixels of a picture, stretched over an area that is measured in cells."""

    picture: Picture
    source: Box
    x: float
    y: float
    width: float
    height: float
    cells: Box  # the cells in which it shows
    z: int = 0  # below 0, it lies under the text

    def moved(self, x: int, y: int) -> "Placement":
        left, top, right, bottom = self.cells
        cells = (left + x, top + y, right + x, bottom + y)
        return self._replace(x=self.x + x, y=self.y + y, cells=cells)


def centre_picture(
    picture: Picture, source: Box, size: tuple[int, int], cell: tuple[int, int], max_scale: float
) -> Placement:
    """Fit a picture into `size` columns and rows, in proportion and centred."""
    width, height = (source[2] - source[0]) / cell[0], (source[3] - source[1]) / cell[1]
    scale = min(max_scale, size[0] / width, size[1] / height)
    width, height = width * scale, height * scale
    x, y = (size[0] - width) / 2, (size[1] - height) / 2
    return Placement(picture, source, x, y, width, height, (0, 0, *size))


def run_in_pixel_thread(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Run `work` in the one thread for all work on pixels, which bounds its memory and cores."""
    return asyncio.get_running_loop().run_in_executor(_pixel_executor(), work)


@functools.cache
def _pixel_executor() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "pictures")


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise PictureError("The picture has no width or no height.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limit = f"{MAX_PIXELS // MB} megapixels, and {MAX_SIDE} on a side"
        raise PictureError(f"{width} by {height} pixels is over the limit of {limit}.", "EFBIG")


async def open_picture(data: bytes) -> Picture:
    """Decode the contents of a file in one of FILE_FORMATS. Raises PictureError."""

    def decode() -> Picture:
        from PIL import ImageOps

        image = _decode(data, FILE_FORMATS, _check_file_size)
        with suppress(Exception):  # damaged EXIF data spoils no pixel, and raises many kinds
            ImageOps.exif_transpose(image, in_place=True)
        size = image.size
        image.thumbnail((FILE_SIDE, FILE_SIDE))
        picture = Picture(image)
        picture.original_size = size
        return picture

    return await run_in_pixel_thread(decode)


def decode_transmitted(data: bytes, kind: int, size: tuple[int, int], compressed: bool) -> Picture:
    """Decode what a program sent. `size` is that of raw pixels, and was checked."""
    from PIL import Image

    length = MAX_ENCODED_BYTES if kind == PNG else size[0] * size[1] * kind // 8
    if compressed:
        try:
            data = zlib.decompressobj().decompress(data, length + 1)
        except zlib.error:
            raise PictureError("The picture's compressed data is damaged.") from None
        if len(data) > length:
            raise PictureError("The picture unpacks to more than its size allows.", "EFBIG")
    if kind == PNG:
        return Picture(_decode(data, ("PNG",), check_size), data)
    if len(data) < length:
        raise PictureError("The picture has fewer pixels than its size says.", "ENODATA")
    return Picture(Image.frombytes("RGB" if kind == RGB else "RGBA", size, data))


def _check_file_size(width: int, height: int) -> None:
    if width * height > MAX_FILE_PIXELS:
        limit = f"{MAX_FILE_PIXELS // 1_000_000} megapixels"
        raise PictureError(f"{width} by {height} pixels is over the limit of {limit}.")


def _decode(data: bytes, formats: tuple[str, ...], check: Callable[[int, int], None]) -> "Image":
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # `check` is stricter, and names the size
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=formats)
        check(*image.size)
        image.load()
        if image.mode == "I;16":  # converting would clip its shades
            image = image.point(lambda value: value / 256)
        mode = "RGBA" if image.has_transparency_data else "RGB"
        return image if image.mode == mode else image.convert(mode)
    except PictureError:
        raise
    except Exception as error:  # Pillow's readers raise many kinds
        wanted = " or ".join(filter(None, (", ".join(formats[:-1]), formats[-1])))
        raise PictureError(f"The picture is damaged, or is not {wanted}.", "EBADPNG") from error
