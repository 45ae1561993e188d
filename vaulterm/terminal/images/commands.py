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
_ESC, _UNDERSCORE = b"\x1b_"
_KEYS = regex(rb"([^;\x1b\x18\x1a]{0,%d})(;?)" % MAX_KEYS_BYTES)
_KEY = regex(rb"([A-Za-z])=(?:([A-Za-z])|(-?[0-9]{1,10}))")
_BASE64 = regex(rb"[A-Za-z0-9+/=]*(?:\x1b|\Z)")
_PNG_IN_BASE64 = b"iVBORw0KGgo"


class KittyCommand:
    """One command, with the data of all its chunks. Its first fault is kept as `error`."""

    arriving_bytes: ClassVar[int] = 0

    def __init__(self, keys: bytes) -> None:
        self._chunks: list[bytes] = []
        self._odd = b""  # base64 that does not fill a group of four yet
        self.size = 0
        self.error: PictureError | None = None
        self.keys: dict[str, str] = {}
        for pair in filter(None, keys.split(b",")):
            if key := _KEY.fullmatch(pair):
                self.keys[key[1].decode()] = (key[2] or key[3]).decode()
            else:
                self.fail(PictureError("The picture's command cannot be read."))

    def number(self, key: str) -> int:
        """0 if it is missing or out of range. Only `z` may be below 0."""
        value = self.keys.get(key, "0")
        number = 0 if value.isalpha() else int(value)
        return number if (-(2**31) <= number < 2**31 if key == "z" else 0 <= number < 2**32) else 0

    def is_continued_by(self, chunk: "KittyCommand") -> bool:
        """A later chunk should have only `m` and `q`, but programs repeat other keys."""
        return all(key in "mq" or self.keys.get(key) == value for key, value in chunk.keys.items())

    def add(self, text: bytes) -> None:
        if self.error:
            return
        text = self._odd + text.replace(b"\n", b"").replace(b"\r", b"")
        whole = len(text) - len(text) % 4
        try:
            data, self._odd = binascii.a2b_base64(text[:whole], strict_mode=True), text[whole:]
        except binascii.Error:
            self.fail(PictureError("The picture's data is not base64."))
            return
        if self._chunks and len(self._chunks[-1]) < 1024:  # tiny ones would cost more than counted
            self._chunks[-1] += data
        else:
            self._chunks.append(data)
        self.size += len(data)
        KittyCommand.arriving_bytes += len(data)
        if self.size > MAX_ENCODED_BYTES:
            self.fail(PictureError(f"The picture is over {MAX_ENCODED_BYTES // MB} MB.", "EFBIG"))
        elif KittyCommand.arriving_bytes > MAX_ARRIVING_BYTES:
            limit = f"{MAX_ARRIVING_BYTES // MB} MB"
            self.fail(PictureError(f"Over {limit} of pictures are arriving at once.", "ENOSPC"))

    def end(self) -> None:
        self.add(b"=" * (-len(self._odd) % 4))

    def data(self) -> bytes:
        return b"".join(self._chunks)

    def fail(self, error: PictureError) -> None:
        self.error = self.error or error
        self.discard()

    def discard(self) -> None:
        KittyCommand.arriving_bytes -= self.size
        self._chunks, self.size = [], 0

    __del__ = discard


OutputPiece: TypeAlias = bytes | KittyCommand


class CommandSplitter:
    """Divides output into text and whole commands, wherever the reads divide it."""

    def __init__(self) -> None:
        self._held = b""  # what may be the start of a command, or of its end
        self._command: KittyCommand | None = None  # from its first chunk to its last
        self._in_chunk = self._more = False
        self._fed_at = 0.0

    def is_text(self, data: bytes) -> bool:
        """Whether there is nothing to split. All output passes this, so it looks for one byte."""
        if self._held or self._in_chunk:
            return False
        if _ESC not in data:
            return True
        if data.endswith((START[:1], START[:2])):
            return False
        return _UNDERSCORE not in data or data.rfind(START) < 0  # twice as quick as `in`

    def split(self, data: bytes) -> Iterator[OutputPiece]:
        now = monotonic()
        stalled = now - self._fed_at > STALL_SECONDS and not self._held
        if self._in_chunk and stalled and not _BASE64.match(data):
            self._in_chunk, self._command = False, None
        data, self._held, self._fed_at, at = self._held + data, b"", now, 0
        while at < len(data):
            if self._in_chunk:
                at = yield from self._read_chunk(data, at)
                continue
            start = data.find(START, at)
            if start < 0:
                start = len(data) - (2 if data.endswith(START[:2]) else data[-1] == _ESC)
            if at < start:
                yield data[at:start]
            keys = _KEYS.match(data, start + len(START))
            if not keys or (keys.end() == len(data) and not keys[2]):
                self._held = data[max(at, start) :]
                return
            at = keys.end()
            self._begin_chunk(KittyCommand(keys[1]), data.startswith(_PNG_IN_BASE64, at))

    def _begin_chunk(self, chunk: KittyCommand, starts_picture: bool) -> None:
        if starts_picture or not (self._command and self._command.is_continued_by(chunk)):
            self._command = chunk
        self._in_chunk, self._more = True, chunk.number("m") == 1

    def _read_chunk(self, data: bytes, at: int) -> Generator[OutputPiece, None, int]:
        """Read a chunk, and return its end offset. As in a terminal, ESC, CAN or SUB ends it."""
        assert self._command
        end = len(data)
        for stop in b"\x1b\x18\x1a":
            end = found if (found := data.find(stop, at, end)) >= 0 else end
        self._command.add(data[at:end])
        if data[end : end + 3] in (b"", b"\x1b", b"\x1b\x1b"):
            self._held = data[end:]
            return len(data)
        self._in_chunk = False
        end += data.startswith(b"\x1b\x1b\\", end)  # doubled, in tmux's wrapping for the terminal
        if not data.startswith(b"\x1b\\", end):
            self._command = None
            return end
        if not self._more:
            command, self._command = self._command, None
            command.end()
            yield command
        return end + 2
