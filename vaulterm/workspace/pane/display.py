"""A pane's terminal, showing only finished frames and giving memory back when it goes quiet."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import TypeAlias

from vaulterm.base.timer import Timer
from vaulterm.terminal.emulator import Cursor, Emulator, Feedback, Row

BEGIN_UPDATE = b"\x1b[?2026h"
END_UPDATE = b"\x1b[?2026l"
LONGEST_UPDATE_SECONDS = 1.0  # a program that never ends its update does not freeze the pane
COMPACT_AFTER_BYTES = 65536
COMPACT_AFTER_SECONDS = 5.0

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
        self.visible = False
        self.overlay: Callable[[Frame], Frame] | None = None
        self.on_change = on_change
        self.on_output: Callable[[bytes], None] = lambda _: None
        self._on_feedback = on_feedback
        self._finished: Frame | None = None
        self._update_began: float | None = None
        self._update_overdue = Timer(on_change)
        self._uncompacted = 0
        self._last_output = 0.0
        self._compaction = Timer(self._compact_if_quiet)

    def feed(self, data: bytes) -> None:
        self.on_output(data)
        self._uncompacted += len(data)
        if self._uncompacted > COMPACT_AFTER_BYTES:
            self._last_output = monotonic()
            self.compact_later()
        if self.visible and b"?" in data:  # a search for one byte is far quicker
            begin = data.rfind(BEGIN_UPDATE)
            if begin >= 0 and data.find(END_UPDATE, begin) < 0:
                # Keep the frame that this read completes, or a busy program would never show one.
                self._write(data[:begin])
                self.finished_frame()
                data = data[begin:]
        self._write(data)
        if self.visible:
            self.on_change()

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
        return self._finished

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

    def close(self) -> None:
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
            self.emulator.compact()
