"""Cutting a stream of bytes into lines or records."""


class Splitter:
    """Cuts at a separator of one byte, wherever reads end. A piece is cut off at `max_bytes`."""

    def __init__(self, separator: bytes, max_bytes: int) -> None:
        self._separator, self._max_bytes = separator, max_bytes
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *pieces, rest = data.split(self._separator)
        if pieces:
            pieces[0] = bytes(self._unfinished) + pieces[0]
            self._unfinished.clear()
        self._unfinished += rest[: self._max_bytes - len(self._unfinished)]
        return [piece[: self._max_bytes] for piece in pieces]
