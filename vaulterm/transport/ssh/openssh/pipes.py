"""Two pipes as one transport. A master passes on an end of file only by closing a descriptor."""

import asyncio
from collections.abc import Callable
from typing import IO, Any


class PipePair(asyncio.Transport):
    """Stands where a channel would, between a protocol and the descriptors lent to a master."""

    _reader: asyncio.ReadTransport
    _writer: asyncio.WriteTransport

    def __init__(self, protocol: asyncio.Protocol, on_abort: Callable[[], object]) -> None:
        super().__init__()
        self._protocol = protocol
        self._on_abort = on_abort
        self._open_halves = 2

    async def connect(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        loop = asyncio.get_running_loop()
        self._writer, _ = await loop.connect_write_pipe(lambda: _Half(self), outgoing)
        await loop.connect_read_pipe(lambda: _Half(self, reads=True), incoming)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def write_eof(self) -> None:
        self._writer.write_eof()

    def get_write_buffer_size(self) -> int:
        return self._writer.get_write_buffer_size()

    def pause_reading(self) -> None:
        self._reader.pause_reading()

    def resume_reading(self) -> None:
        self._reader.resume_reading()

    def is_closing(self) -> bool:
        return self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()
        self._reader.close()

    def abort(self) -> None:
        if self._writer.get_write_buffer_size():
            self._writer.abort()
        self.close()
        self._on_abort()


class _Half(asyncio.Protocol):
    def __init__(self, pair: PipePair, *, reads: bool = False) -> None:
        self._pair = pair
        self._reads = reads

    def connection_made(self, transport: Any) -> None:
        if self._reads:
            self._pair._reader = transport
            self._pair._protocol.connection_made(self._pair)

    def data_received(self, data: bytes) -> None:
        self._pair._protocol.data_received(data)

    def eof_received(self) -> None:
        if not self._pair._protocol.eof_received():
            self._pair.close()

    def pause_writing(self) -> None:
        self._pair._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._pair._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._pair._open_halves -= 1
        if not self._pair._open_halves:
            self._pair._protocol.connection_lost(None)
