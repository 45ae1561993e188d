"""Takes the kitty graphics protocol's commands out of a pane's output, and joins their chunks."""

import binascii
from collections.abc import Generator, Iterator
from time import monotonic
from typing import ClassVar, TypeAlias

from vaulterm.base.patterns import regex
from vaulterm.terminal.images.picture import MAX_ENCODED_BYTES, MB, PictureError

MAX_KEYS_BYTES = 512
MAX_ARRIVING_BYTES = 128 * MB  # in all panes together
STALL_SECONDS = 1.0  # after this silence, text ends a command whose program was cut off

START = b"\x1b_G"
_PARTIAL_STARTS = (START[:1], START[:2])
_ESC, _UNDERSCORE = b"\x1b_"
_KEYS = regex(rb"([^;\x1b\x18\x1a]{0,%d})(;?)" % MAX_KEYS_BYTES)
_KEY = regex(rb"([A-Za-z])=(?:([A-Za-z])|(-?[0-9]{1,10}))")
_BASE64 = regex(rb"[A-Za-z0-9+/=]*(?:\x1b|\Z)")
_PNG_IN_BASE64 = b"iVBORw0KGgo"


class KittyCommand:
    """One command, with the data of all its chunks. Its first fault is kept as `error`."""

    arriving_bytes: ClassVar[int] = 0

    def __init__(self, keys: bytes) -> None:
        self.data = bytearray()
        self._leftover = b""  # base64 that does not fill a group of four yet
        self.error: PictureError | None = None
        self.keys: dict[str, str] = {}
        for pair in filter(None, keys.split(b",")):
            if key := _KEY.fullmatch(pair):
                self.keys[key[1].decode()] = (key[2] or key[3]).decode()
            else:
                self.fail(PictureError("The picture's command cannot be read."))
        self.action = self.keys.get("a", "t")

    def number(self, key: str) -> int:
        """A key's value, or 0 if it is missing or out of range. Only `z` may be below 0."""
        value = self.keys.get(key, "0")
        number = 0 if value.isalpha() else int(value)
        lowest = -(2**31) if key == "z" else 0
        return number if lowest <= number < lowest + 2**32 else 0

    def is_continued_by(self, chunk: "KittyCommand") -> bool:
        """A later chunk should have only `m` and `q`, but programs repeat other keys."""
        return all(key in "mq" or self.keys.get(key) == value for key, value in chunk.keys.items())

    def add_base64(self, text: bytes) -> None:
        if self.error:
            return
        text = self._leftover + text.replace(b"\n", b"").replace(b"\r", b"")
        whole = len(text) - len(text) % 4
        self._leftover = text[whole:]
        try:
            decoded = binascii.a2b_base64(text[:whole], strict_mode=True)
        except binascii.Error:
            self.fail(PictureError("The picture's data is not base64."))
            return
        self.data += decoded
        KittyCommand.arriving_bytes += len(decoded)
        if len(self.data) > MAX_ENCODED_BYTES:
            self.fail(PictureError(f"The picture is over {MAX_ENCODED_BYTES // MB} MB.", "EFBIG"))
        elif KittyCommand.arriving_bytes > MAX_ARRIVING_BYTES:
            limit = f"{MAX_ARRIVING_BYTES // MB} MB"
            self.fail(PictureError(f"Over {limit} of pictures are arriving at once.", "ENOSPC"))

    def finish(self) -> None:
        self.add_base64(b"=" * (-len(self._leftover) % 4))

    def fail(self, error: PictureError) -> None:
        self.error = self.error or error
        self.free_data()

    def free_data(self) -> None:
        KittyCommand.arriving_bytes -= len(self.data)
        self.data = bytearray()

    __del__ = free_data


OutputPiece: TypeAlias = bytes | KittyCommand


class CommandSplitter:
    """Divides output into text and whole commands, wherever the reads divide it."""

    def __init__(self) -> None:
        self._held = b""  # what may be the start of a command, or of its end
        self._command: KittyCommand | None = None  # from its first chunk to its last
        self._in_chunk = self._more_chunks = False
        self._fed_at = 0.0

    def is_text(self, data: bytes) -> bool:
        """Whether there is nothing to split. All output passes this, so it looks for one byte."""
        if self._held or self._in_chunk:
            return False
        if _ESC not in data:
            return True
        if data.endswith(_PARTIAL_STARTS):
            return False
        return _UNDERSCORE not in data or data.rfind(START) < 0  # twice as quick as `in`

    def split(self, data: bytes) -> Iterator[OutputPiece]:
        now = monotonic()
        stalled = now - self._fed_at > STALL_SECONDS and not self._held
        if self._in_chunk and stalled and not _BASE64.match(data):
            self._in_chunk = False
            self._command = None
        self._fed_at = now
        data, self._held = self._held + data, b""
        offset = 0
        while offset < len(data):
            if self._in_chunk:
                offset = yield from self._read_chunk(data, offset)
                continue
            start = data.find(START, offset)
            if start < 0:  # a read may end in the middle of START
                start = data.rindex(_ESC) if data.endswith(_PARTIAL_STARTS) else len(data)
            if offset < start:
                yield data[offset:start]
            keys = _KEYS.match(data, start + len(START))
            if not keys or (keys.end() == len(data) and not keys[2]):
                self._held = data[max(offset, start) :]
                return
            offset = keys.end()
            chunk = KittyCommand(keys[1])
            starts_picture = data.startswith(_PNG_IN_BASE64, offset)
            if starts_picture or not (self._command and self._command.is_continued_by(chunk)):
                self._command = chunk
            self._in_chunk = True
            self._more_chunks = chunk.number("m") == 1

    def _read_chunk(self, data: bytes, offset: int) -> Generator[OutputPiece, None, int]:
        """Read a chunk, and return its end offset. As in a terminal, ESC, CAN or SUB ends it."""
        assert self._command
        end = len(data)
        for stop in b"\x1b\x18\x1a":
            end = found if (found := data.find(stop, offset, end)) >= 0 else end
        self._command.add_base64(data[offset:end])
        if data[end : end + 3] in (b"", b"\x1b", b"\x1b\x1b"):
            self._held = data[end:]
            return len(data)
        self._in_chunk = False
        if data.startswith(b"\x1b\x1b\\", end):  # tmux's passthrough doubles each ESC
            end += 1
        if not data.startswith(b"\x1b\\", end):
            self._command = None
            return end
        if not self._more_chunks:
            command, self._command = self._command, None
            command.finish()
            yield command
        return end + 2
