"""Parses a pane's output in slices, so that one flood cannot starve the keyboard or other panes."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter

from vaulterm.transport.session import Session

TURN_SECONDS = 0.004  # parsing that one pane gets in one turn of the event loop
MIN_SLICE_BYTES = 2048
MAX_SLICE_BYTES = 65536
# While the user types elsewhere, a hidden flood gets this many bytes and then rests. That stalls
# its SSH window, which leaves the connection clear for the echo.
YIELDING_BYTES = 32768
YIELDING_REST_SECONDS = 0.03


class OutputQueue:
    """Queues output for parsing. The source is paused meanwhile, so it holds one read at most."""

    def __init__(
        self,
        source: Session,
        parse: Callable[[bytes], None],
        should_yield: Callable[[], bool],
    ) -> None:
        self._source = source
        self._parse = parse
        self._should_yield = should_yield
        self._waiting: deque[bytes | Callable[[], None]] = deque()
        self._slice_bytes = MIN_SLICE_BYTES
        self._turn_seconds = 0.0
        self._bytes_since_rest = 0
        self._paused = False
        self._holds = 0
        self._next_turn: asyncio.Handle | None = None

    def add(self, item: bytes | Callable[[], None]) -> None:
        """Queue output, or something to do once the output before it is on the screen."""
        self._waiting.append(item)
        if not self._paused:
            self._run_turn()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold output back in this block, so that the screen and its scrollback do not change."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            if self._waiting and self._next_turn is None:
                self._next_turn = asyncio.get_running_loop().call_soon(self._start_turn)

    def close(self) -> None:
        self._waiting.clear()
        if self._next_turn is not None:
            self._next_turn.cancel()

    def _run_turn(self) -> None:
        while self._waiting and self._turn_seconds < TURN_SECONDS:
            if self._holds or self._must_rest():
                break
            item = self._waiting.popleft()
            if isinstance(item, bytes):
                self._parse_slice(item)
            else:
                item()
        if self._waiting and not self._paused:
            self._paused = True
            self._source.set_reading(False)
        if self._holds:
            return
        if self._next_turn is None and (self._paused or self._turn_seconds > TURN_SECONDS / 2):
            loop = asyncio.get_running_loop()
            if self._must_rest():
                self._next_turn = loop.call_later(YIELDING_REST_SECONDS, self._end_rest)
            else:
                self._next_turn = loop.call_soon(self._start_turn)

    def _must_rest(self) -> bool:
        return self._bytes_since_rest >= YIELDING_BYTES and self._should_yield()

    def _parse_slice(self, data: bytes) -> None:
        if len(data) > self._slice_bytes:
            self._waiting.appendleft(data[self._slice_bytes :])
            data = data[: self._slice_bytes]
        started = perf_counter()
        self._parse(data)
        took = perf_counter() - started
        self._turn_seconds += took
        self._bytes_since_rest += len(data)
        if took > TURN_SECONDS:
            self._slice_bytes = max(MIN_SLICE_BYTES, self._slice_bytes // 2)
        elif took < TURN_SECONDS / 4 and len(data) == self._slice_bytes:
            self._slice_bytes = min(MAX_SLICE_BYTES, self._slice_bytes * 2)

    def _end_rest(self) -> None:
        self._bytes_since_rest = 0
        self._start_turn()

    def _start_turn(self) -> None:
        self._next_turn = None
        self._turn_seconds = 0.0
        self._run_turn()
        if self._paused and not self._waiting:
            self._paused = False
            self._source.set_reading(True)
