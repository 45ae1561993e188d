"""Both ends of the kitty graphics protocol, written from its description."""

import base64
import io
import re
import zlib

from PIL import Image

RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 200, 60), (40, 60, 230), (240, 220, 20)
HAS_GRAPHICS = b"\x1b_Gi=1;OK\x1b\\"
COMMAND = re.compile(rb"\x1b\[(\d+);(\d+)H(?=\x1b_G)|\x1b_G([^;\x1b]*);?([^\x1b]*)\x1b\\")


def quarters(width, height):
    """Red and green above, blue and yellow below."""
    image = Image.frombytes("RGB", (2, 2), bytes([*RED, *GREEN, *BLUE, *YELLOW]))
    return image.resize((width, height), Image.Resampling.NEAREST)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def command(keys, data=b""):
    """In chunks, as a program sends it."""
    text = base64.b64encode(data)
    chunks = [text[start : start + 4096] for start in range(0, len(text), 4096)] or [b""]
    return b"".join(
        b"\x1b_G%bm=%d;%b\x1b\\" % (b"" if n else keys.encode() + b",", n < len(chunks) - 1, chunk)
        for n, chunk in enumerate(chunks)
    )


class Graphics:
    """The pictures that a terminal holds and shows after that output."""

    def __init__(self, output, cell):
        self.stored, self.placed, self.uploads = {}, {}, 0
        self._cell = cell
        first, data = None, b""
        for match in COMMAND.finditer(output):
            if match[1]:
                self._cursor = int(match[2]) - 1, int(match[1]) - 1
                continue
            pairs = (pair.split("=") for pair in match[3].decode().split(","))
            keys = {key: value if value.isalpha() else int(value) for key, value in pairs}
            first = None if keys.get("d") == "A" else first  # as after a hub that was killed
            assert first is None or keys.keys() <= {"q", "m"}, "a command between chunks"
            first, data = first or keys, data + base64.b64decode(match[4])
            if not keys.get("m"):
                self._run(first, data)
                first, data = None, b""

    def _run(self, keys, data):
        if keys["a"] == "t":
            self.uploads += 1
            if keys["f"] == 100:
                self.stored[keys["i"]] = Image.open(io.BytesIO(data))
            else:
                mode, size = "RGBA"[: keys["f"] // 8], (keys["s"], keys["v"])
                self.stored[keys["i"]] = Image.frombytes(mode, size, zlib.decompress(data))
        elif keys["a"] == "p":
            x, y, (column, row) = keys["x"], keys["y"], self._cursor
            part = self.stored[keys["i"]].crop((x, y, x + keys["w"], y + keys["h"]))
            corner = column * self._cell[0] + keys["X"], row * self._cell[1] + keys["Y"]
            self.placed[keys["i"], keys["p"]] = corner, part
        elif keys["a"] == "d":
            for picture, number in list(self.placed):
                if (keys.get("i", picture), keys.get("p", number)) == (picture, number):
                    del self.placed[picture, number]
            if keys["d"] in "IR":
                self.stored = {n: each for n, each in self.stored.items() if keys.get("i", n) != n}

    def screen(self):
        """What shows, on black."""
        screen = Image.new("RGB", (2000, 1000))
        for corner, part in self.placed.values():
            screen.paste(part, corner)
        return screen
