"""A pane's screen. Only finished frames are shown, and idle scrollback is compressed."""

import asyncio
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Literal, TypeAlias

from vaulterm.base.timer import Timer
from vaulterm.terminal.emulator import Cursor, Emulator, Feedback, Row
from vaulterm.terminal.images.picture import Placement

BEGIN_UPDATE = b"\x1b[?2026h"
END_UPDATE = b"\x1b[?2026l"
MAX_UPDATE_SECONDS = 1.0  # a program that never ends its update does not freeze the pane
MAX_ECHO_BYTES = 256
COMPACT_AFTER_BYTES = 65536
COMPACT_AFTER_SECONDS = 5.0
COMPACT_TURN_SECONDS = 0.004
READ_PAUSE_SECONDS = 0.001
READING_TURNS = 8  # between two compactions, each of which walks the whole scrollback

PaneFrame: TypeAlias = tuple[Sequence[Row], Cursor]
# Why the screen changed. "echo" is output short enough to be a key's echo; "guess" is a prediction.
ScreenChange: TypeAlias = Literal["output", "echo", "guess"]


class Display:
    """Feeds the emulator, and gives painters its last finished frame under any `overlay`."""

    def __init__(
        self,
        emulator: Emulator,
        on_feedback: Callable[[Feedback], None],
        on_change: Callable[[ScreenChange], None],
    ) -> None:
        self.emulator = emulator
        self._visible = False
        self.overlay: Callable[[PaneFrame], PaneFrame] | None = None
        self.find_pictures: Callable[[Sequence[Row], int], Sequence[Placement]] = lambda *_: ()
        self.pictures: Sequence[Placement] = ()  # in the rows of the last frame
        self.on_change = on_change
        self.on_output: Callable[[bytes], None] = lambda _: None
        self._on_feedback = on_feedback
        self._last_frame: PaneFrame | None = None
        self._update_began: float | None = None
        self._update_overdue = Timer(self.repaint)
        self._bytes_since_compaction = 0
        self._reading_turns = 0
        self._closed = False
        self._last_output = 0.0
        self._compaction = Timer(self._compact_if_quiet)

    @property
    def visible(self) -> bool:
        return self._visible

    @visible.setter
    def visible(self, visible: bool) -> None:
        if self._visible and not visible:
            self.emulator.free_render_cache()
            self.pictures = ()
        self._visible = visible

    def feed(self, data: bytes) -> None:
        self.on_output(data)
        self._bytes_since_compaction += len(data)
        if self._bytes_since_compaction > COMPACT_AFTER_BYTES:
            self._last_output = monotonic()
            self.compact_later()
        if self._visible and b"?" in data:  # a search for one byte is far quicker
            begin = data.rfind(BEGIN_UPDATE)
            if begin >= 0 and data.find(END_UPDATE, begin) < 0:
                # Keep the frame that this read completes, or a busy program would never show one.
                self._write(data[:begin])
                self.finished_frame()
                data = data[begin:]
        self._write(data)
        if self._visible:
            self.on_change("echo" if len(data) <= MAX_ECHO_BYTES else "output")

    def repaint(self) -> None:
        if self._visible:
            self.on_change("output")

    def frame(self) -> PaneFrame:
        frame = self.finished_frame()
        return self.overlay(frame) if self.overlay else frame

    def finished_frame(self) -> PaneFrame:
        """The screen, or during a synchronized update the one from before it."""
        if not self.emulator.synchronizing:
            self._update_began = None
        elif self._last_frame is not None:
            self._update_began = self._update_began or monotonic()
            if (left := self._update_began + MAX_UPDATE_SECONDS - monotonic()) > 0:
                self._update_overdue.schedule(left)
                return self._last_frame
        self._last_frame = tuple(self.emulator.screen_rows()), self.emulator.cursor
        self.locate_pictures(self._last_frame[0], self.emulator.history_size)
        return self._last_frame

    def locate_pictures(self, rows: Sequence[Row], top: int) -> None:
        """Find the pictures of rows that are about to be shown, from line `top` on."""
        self.pictures = self.find_pictures(rows, top)

    def resize(self, columns: int, rows: int) -> None:
        self._last_frame = None
        self.emulator.resize(columns, rows)

    def prepare_for_new_shell(self) -> None:
        """Ready the terminal for a new shell, below whatever the last one left."""
        self.emulator.reset_modes()
        used = max((y + 1 for y, line in enumerate(self.emulator.screen_text()) if line), default=0)
        if used:
            self.emulator.feed(f"\x1b[{used}H\r\n\x1b[0;2m── new shell ──\x1b[m\r\n".encode())

    def compact_later(self) -> None:
        """Schedule compaction of the scrollback. Call it after reading old rows unpacks them."""
        self._compaction.schedule(COMPACT_AFTER_SECONDS)

    async def pause_long_read(self) -> None:
        """Await it between the turns of a long read, so that few old rows are unpacked at once."""
        self.compact_later()
        self._reading_turns += 1
        await asyncio.sleep(READ_PAUSE_SECONDS)
        while self._reading_turns >= READING_TURNS and not self._closed:
            if self.emulator.compact(COMPACT_TURN_SECONDS):
                self._reading_turns = 0
            await asyncio.sleep(READ_PAUSE_SECONDS)

    def close(self) -> None:
        self._closed, self.pictures = True, ()
        self._update_overdue.cancel()
        self._compaction.cancel()
        self.emulator.close()

    def _write(self, data: bytes) -> None:
        feedback = self.emulator.feed(data)
        if any(feedback):
            self._on_feedback(feedback)

    def _compact_if_quiet(self) -> None:
        if (left := self._last_output + COMPACT_AFTER_SECONDS - monotonic()) > 0:
            self._compaction.schedule(left)
        else:
            self._bytes_since_compaction = 0
            if not self.emulator.compact(COMPACT_TURN_SECONDS):
                self._compaction.schedule(COMPACT_TURN_SECONDS)
