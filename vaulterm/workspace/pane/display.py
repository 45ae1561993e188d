"""A pane's terminal, showing only finished frames and giving memory back when it goes quiet."""

import asyncio
from collections.abc import Callable, Sequence
from time import monotonic
from typing import TypeAlias

from vaulterm.base.timer import Timer
from vaulterm.terminal.emulator import Cursor, Emulator, Feedback, Row
from vaulterm.terminal.gaps import Gap, SavedScreen
from vaulterm.terminal.images.graphics import Graphics
from vaulterm.terminal.images.picture import Placement
from vaulterm.transport.session import Redraw

BEGIN_UPDATE = b"\x1b[?2026h"
END_UPDATE = b"\x1b[?2026l"
LONGEST_UPDATE_SECONDS = 1.0  # a program that never ends its update does not freeze the pane
LONGEST_ECHO_BYTES = 256
COMPACT_AFTER_BYTES = 65536
COMPACT_AFTER_SECONDS = 5.0
COMPACT_TURN_SECONDS = 0.004
REST_SECONDS = 0.001
READING_TURNS = 16  # between two compactions, each of which walks the whole scrollback

Frame: TypeAlias = tuple[Sequence[Row], Cursor]


class Display:
    """Feeds the emulator, and gives painters its last finished frame under any `overlay`."""

    def __init__(
        self,
        emulator: Emulator,
        on_feedback: Callable[[Feedback], None],
        on_change: Callable[[], None],
    ) -> None:
        self.emulator = emulator
        self._visible = False
        self.echoing = False  # the change being signalled is short enough to be a key's echo
        self.overlay: Callable[[Frame], Frame] | None = None
        self.find_pictures: Callable[[Sequence[Row], int], Sequence[Placement]] = lambda *_: ()
        self.pictures: Sequence[Placement] = ()  # those in the rows last looked at
        self.on_change = on_change
        self.on_output: Callable[[bytes], None] = lambda _: None
        self._on_feedback = on_feedback
        self._finished: Frame | None = None
        self._update_began: float | None = None
        self._update_overdue = Timer(on_change)
        self._uncompacted = 0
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
        self._uncompacted += len(data)
        if self._uncompacted > COMPACT_AFTER_BYTES:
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
            self.echoing = len(data) <= LONGEST_ECHO_BYTES
            try:
                self.on_change()
            finally:
                self.echoing = False

    def frame(self) -> Frame:
        frame = self.finished_frame()
        return self.overlay(frame) if self.overlay else frame

    def finished_frame(self) -> Frame:
        if not self.emulator.synchronizing:
            self._update_began = None
        elif self._finished is not None:
            self._update_began = self._update_began or monotonic()
            if (left := self._update_began + LONGEST_UPDATE_SECONDS - monotonic()) > 0:
                self._update_overdue.within(left)
                return self._finished
        self._finished = tuple(self.emulator.screen_rows()), self.emulator.cursor
        self.look_at(self._finished[0], self.emulator.history_size)
        return self._finished

    def look_at(self, rows: Sequence[Row], top: int) -> None:
        """Find the pictures of rows that are about to be shown, from line `top` on."""
        self.pictures = self.find_pictures(rows, top)

    def resize(self, columns: int, rows: int) -> None:
        self._finished = None
        self.emulator.resize(columns, rows)

    def start_afresh(self) -> None:
        """Ready the terminal for a new shell, below whatever the last one left."""
        self.emulator.reset_modes()
        used = max((y + 1 for y, line in enumerate(self.emulator.screen_text()) if line), default=0)
        if used:
            self.emulator.feed(f"\x1b[{used}H\r\n\x1b[0;2m── new shell ──\x1b[m\r\n".encode())

    def compact_later(self) -> None:
        """Reading old rows unpacks them."""
        self._compaction.within(COMPACT_AFTER_SECONDS)

    async def rest_from_reading(self) -> None:
        """Await it between the turns of a long read, so that few old rows are unpacked at once."""
        self.compact_later()
        self._reading_turns += 1
        await asyncio.sleep(REST_SECONDS)
        while self._reading_turns >= READING_TURNS and not self._closed:
            if self.emulator.compact(COMPACT_TURN_SECONDS):
                self._reading_turns = 0
            await asyncio.sleep(REST_SECONDS)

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
            self._compaction.within(left)
        else:
            self._uncompacted = 0
            if not self.emulator.compact(COMPACT_TURN_SECONDS):
                self._compaction.within(COMPACT_TURN_SECONDS)


class Redraws(Gap):
    """Puts a kept shell's screen in place of what the pane showed before it missed output.

    Each redraw becomes steps, which wait their turn behind the pane's earlier output.
    """

    def __init__(
        self, emulator: Emulator, graphics: Graphics, on_drawn: Callable[[], None]
    ) -> None:
        super().__init__(emulator)
        self.under_way = False
        self._graphics = graphics
        self._on_drawn = on_drawn
        self._with_pictures: SavedScreen | None = None

    def shell_began(self) -> None:
        self._end_hiding(may_show=False)
        super().shell_began()

    def steps(self, redraw: Redraw) -> tuple[bytes | Callable[[], None], ...]:
        scrollback: list[str] = []

        def begin() -> None:
            # tmux knows nothing of pictures, nor of the lines that they take.
            self._emulator.reset_modes()
            skipped = self._graphics.skipped_lines()
            self._graphics.interrupt()
            if not self._with_pictures and self._graphics.hide_screen():
                self._with_pictures = SavedScreen(self._emulator)
            scrollback.extend(self.clear(skipped))
            if not redraw.ask_scrollback:
                self.close(lost=redraw.lost)
            self.under_way = True
            self._emulator.feed(BEGIN_UPDATE)

        def end() -> None:
            self.under_way = False
            if not redraw.ask_scrollback:
                self._end_hiding(may_show=True)
            self._on_drawn()
            if redraw.ask_scrollback:
                redraw.ask_scrollback(scrollback)

        return begin, redraw.data + END_UPDATE, end

    def _end_hiding(self, *, may_show: bool) -> None:
        saved, self._with_pictures = self._with_pictures, None
        if saved:
            self._graphics.end_hiding(show=may_show and saved.restore_if_unchanged())
            saved.release()
