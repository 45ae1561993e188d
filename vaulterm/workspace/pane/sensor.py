"""Keeps one pane's pure status machine supplied with output, the screen and the time."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from vaulterm.base.timer import Timer
from vaulterm.smart.events import Event, LineEchoed, ProcessReport, ScreenSeen, Tick, Typed
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.status import Effect, Evidence, Status
from vaulterm.smart.watcher import PaneWatcher
from vaulterm.terminal.emulator import Anchor, Emulator, Point
from vaulterm.terminal.rows.cells import text_width

SCREEN_READ_SECONDS = 0.25
QUESTION_READ_SECONDS = 0.05
MAX_ECHO_ROWS = 8  # of a wrapped command line or prompt, on each side of the cursor


class Sensor:
    """The watcher's clock and eyes: it ticks it when asked, and reads it the screen."""

    def __init__(
        self,
        catalog: Catalog,
        emulator: Emulator,
        on_status: Callable[[], None],
        on_effect: Callable[[Effect], None],
        look_again: Callable[[], None],
    ) -> None:
        self.watcher = PaneWatcher(catalog)
        self.status: Status = self.watcher.status
        self.answered_at: Anchor | None = None  # the line of the last Enter, or one-key answer
        self._emulator = emulator
        self._on_status = on_status
        self._on_effect = on_effect
        self._look_again = look_again
        self._look_asked = False
        self._deadline = Timer(lambda: self.tell(Tick()))
        self._screen_read = Timer(self.read_screen)
        self._screen_unread = True
        self._echo_unread = False

    def feed(self, data: bytes) -> None:
        self._screen_unread = True
        self._act(self.watcher.feed(data, monotonic()))

    def tell(self, event: Event) -> None:
        if isinstance(event, ProcessReport) and self._screen_unread and self.watcher.wants_screen:
            self.read_screen()  # new evidence must not be weighed against an old screen
        if isinstance(event, Typed) and (event.lines or self._takes_one_key()):
            self._note_answer()
            self._echo_unread = bool(event.lines)
        self._act(self.watcher.handle(event, monotonic()))

    def screen_changed(self) -> None:
        self._screen_unread = True
        self._act([])

    def read_screen(self) -> None:
        self._screen_unread = False
        emulator, cursor = self._emulator, self._emulator.cursor
        lines, alternate = tuple(emulator.screen_text()), emulator.modes.alternate_screen
        wrapped = tuple(
            (row, emulator.size[0] - text_width(lines[row]))
            for row in range(max(0, cursor.y - MAX_ECHO_ROWS), min(cursor.y, len(lines)))
            if emulator.is_wrapped(emulator.history_size + row)
        )
        self.tell(ScreenSeen(lines, cursor.y, cursor.x, alternate, not cursor.visible, wrapped))
        if self._echo_unread and self.status.kind != "shell":
            self._read_echo()

    def explain(self) -> list[Evidence]:
        return self.watcher.explain(monotonic())

    def restore(self, memory: dict[str, Any]) -> None:
        self.watcher.restore(memory)

    def close(self) -> None:
        self._deadline.cancel()
        self._screen_read.cancel()
        if self.answered_at:
            self.answered_at.release()
            self.answered_at = None

    def _takes_one_key(self) -> bool:
        return any(each.takes_reply for each in self.status.questions)

    def _note_answer(self) -> None:
        if self.answered_at:
            self.answered_at.release()
        line = self._emulator.history_size + self._emulator.cursor.y
        self.answered_at = self._emulator.anchor(Point(line, 0))

    def _read_echo(self) -> None:
        emulator, point = self._emulator, self.answered_at and self.answered_at.point
        if not point:
            return
        first = last = point.line
        while first > max(0, point.line - MAX_ECHO_ROWS) and emulator.is_wrapped(first - 1):
            first -= 1
        while last < point.line + MAX_ECHO_ROWS and emulator.is_wrapped(last):
            last += 1
        if last < emulator.history_size + emulator.cursor.y:
            self._echo_unread = False
            text = emulator.text_between(Point(first, 0), Point(last, emulator.size[0] - 1))
            self.tell(LineEchoed(text))

    def _act(self, effects: list[Effect]) -> None:
        watcher = self.watcher
        if not watcher.wants_screen:
            self._screen_unread = True
        elif self._screen_unread:
            # A question that was reported, not read, lacks its choices until the screen is.
            unread = any(not each.choices for each in watcher.status.questions)
            self._screen_read.within(QUESTION_READ_SECONDS if unread else SCREEN_READ_SECONDS)
        asked, self._look_asked = self._look_asked, watcher.wants_evidence
        if self._look_asked and not asked:
            self._look_again()
        if (deadline := watcher.deadline) is not None:
            self._deadline.within(max(0.01, deadline - monotonic()))
        if (status := watcher.status) is not self.status:
            self.status = status
            self._on_status()
        for effect in effects:
            self._on_effect(effect)
