"""Parsing another program's output: records in a stream, and JSON of any shape."""

import json
from typing import Any


class StreamSplitter:
    """Splits a stream at a one-byte separator, across reads. Truncates pieces to `max_bytes`."""

    def __init__(self, separator: bytes, max_bytes: int) -> None:
        self._separator = separator
        self._max_bytes = max_bytes
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *pieces, rest = data.split(self._separator)
        if pieces:
            pieces[0] = bytes(self._unfinished) + pieces[0]
            self._unfinished.clear()
        self._unfinished += rest[: self._max_bytes - len(self._unfinished)]
        return [piece[: self._max_bytes] for piece in pieces]


def parse_json_or_none(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def value_at(value: object, kind: type[Any], *keys: str) -> Any:
    """The value that the keys lead to if it has type `kind`, or else an empty one of that type."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()
