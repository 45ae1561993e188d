"""Keeps one pane's pure status machine supplied with output, the screen and the time."""

import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import is_whole_prompt, whole_command_line
from vaulterm.base.timer import Timer
from vaulterm.base.width import text_width
from vaulterm.smart.events import KeysTyped, LineEchoed, PaneEvent, ProcessReport, ScreenSeen, Tick
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.status import Effect, Evidence, Question, Status
from vaulterm.smart.watcher import PaneWatcher
from vaulterm.terminal.emulator import Anchor, Emulator, Point

SCREEN_READ_SECONDS = 0.25
QUESTION_READ_SECONDS = 0.05
MAX_ECHO_ROWS = 8  # of a wrapped command line or prompt, on each side of the cursor

_CLEARS = regex(rb"\x1b\[(?:2J|H\x1b\[0?J)")


class Sensor:
    """Runs a pane's watcher: gives it output, the screen and ticks, and publishes its status."""

    def __init__(
        self,
        catalog: Catalog,
        emulator: Emulator,
        on_status: Callable[[], None],
        on_effect: Callable[[Effect], None],
        request_probe: Callable[[], None],
    ) -> None:
        self.catalog = catalog
        self._watcher = PaneWatcher(catalog)
        self.status: Status = self._watcher.status
        self.answered_at: Anchor | None = None  # the line of the last Enter, or one-key answer
        self.typed_at = -math.inf  # when the pane last had a key
        self._emulator = emulator
        self._on_status = on_status
        self._on_effect = on_effect
        self._request_probe = request_probe
        self._probe_requested = False
        self._tick_timer = Timer(lambda: self.handle_event(Tick()))
        self._screen_timer = Timer(self.read_screen)
        self._screen_unread = True
        self._echo_unread = False
        self._lines_mixed = False  # several were entered before the first was echoed
        self._mid_line = False
        self._prompt = ""  # what stood before the cursor at the first key of a line

    @property
    def awaits_echo(self) -> bool:
        """Whether a line was entered at a shell and has not yet been read from the screen."""
        return self._echo_unread and self.status.kind == "shell"

    def feed(self, data: bytes) -> None:
        self._screen_unread = True
        if _CLEARS.search(data) and b"\x1b[?1049h" not in data:
            self._screen_cleared()
        self._sync_with_watcher(self._watcher.feed(data, monotonic()))

    def handle_event(self, event: PaneEvent) -> None:
        if isinstance(event, ProcessReport) and self._screen_unread and self._watcher.wants_screen:
            self.read_screen()  # new evidence must not be weighed against an old screen
        if isinstance(event, KeysTyped):
            self.typed_at = monotonic()
            self._note_key(event.lines)
            if event.lines or self._takes_one_key():
                self._anchor_answer(self._emulator.cursor.y)
                self._echo_unread = bool(event.lines)
        self._sync_with_watcher(self._watcher.handle(event, monotonic()))

    def screen_changed(self) -> None:
        self._screen_unread = True
        self._sync_with_watcher([])

    def read_screen(self) -> None:
        self._screen_unread = False
        emulator, cursor = self._emulator, self._emulator.cursor
        lines, alternate = tuple(emulator.screen_text()), emulator.modes.alternate_screen
        wrapped = tuple(
            (row, emulator.size[0] - text_width(lines[row]))
            for row in range(max(0, cursor.y - MAX_ECHO_ROWS), min(cursor.y, len(lines)))
            if emulator.is_wrapped(emulator.history_size + row)
        )
        self.handle_event(
            ScreenSeen(lines, cursor.y, cursor.x, alternate, not cursor.visible, wrapped)
        )
        if self._echo_unread and (self.status.kind != "shell" or self.status.state == "running"):
            self.read_echo()

    def read_echo(self) -> None:
        """Send the watcher the line on which Enter was pressed, once the cursor has left it."""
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
            end = Point(last, emulator.size[0] - 1)
            text = emulator.text_between(Point(first, 0), end)
            to_edge = bool(emulator.text_between(Point(last, end.column - 1), end))
            truncated = emulator.is_wrapped(last) or (first and emulator.is_wrapped(first - 1))
            typed = whole_command_line(text, self._prompt, to_edge=to_edge)
            self.handle_event(LineEchoed(text, None if truncated or self._lines_mixed else typed))

    def explain(self) -> list[Evidence]:
        return self._watcher.explain(monotonic())

    def read_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as `lines` show it now, or None if it left or changed."""
        return self._watcher.read_question(question, lines)

    def snapshot(self) -> dict[str, Any]:
        """The watcher's state as JSON, for `restore` in a later run."""
        return self._watcher.snapshot()

    def restore(self, memory: dict[str, Any]) -> None:
        self._watcher.restore(memory)

    def close(self) -> None:
        self._tick_timer.cancel()
        self._screen_timer.cancel()
        if self.answered_at:
            self.answered_at.release()
            self.answered_at = None

    def _takes_one_key(self) -> bool:
        return any(each.takes_reply for each in self.status.questions)

    def _note_key(self, lines: int) -> None:
        first_key, self._mid_line = not self._mid_line, not lines
        if not (first_key or lines):
            return
        emulator, cursor = self._emulator, self._emulator.cursor
        line = emulator.history_size + cursor.y
        if first_key and cursor.x:
            shown = emulator.text_between(Point(line, 0), Point(line, cursor.x - 1))
            shown += " " * (cursor.x - text_width(shown))
            self._prompt = shown if is_whole_prompt(shown) else self._prompt
        earlier = self._echo_unread and self.answered_at and self.answered_at.point
        self._lines_mixed = lines > 1 or bool(earlier and earlier.line == line)

    def _anchor_answer(self, row: int) -> None:
        if self.answered_at:
            self.answered_at.release()
        self.answered_at = self._emulator.anchor(Point(self._emulator.history_size + row, 0))

    def _screen_cleared(self) -> None:
        """Move `answered_at` to the top of the screen, since its line has been erased."""
        point = self.answered_at and self.answered_at.point
        if point and point.line > self._emulator.history_size:
            self._anchor_answer(0)
            self._echo_unread = False

    def _sync_with_watcher(self, effects: list[Effect]) -> None:
        watcher = self._watcher
        # An agent that is detected late, as after a reconnection, needs a first look at the screen.
        if not watcher.wants_screen or watcher.status.agent != self.status.agent:
            self._screen_unread = True
        if watcher.wants_screen and self._screen_unread:
            # A question that was reported, not read, lacks its choices until the screen is.
            unread = any(not each.choices for each in watcher.status.questions)
            self._screen_timer.schedule(QUESTION_READ_SECONDS if unread else SCREEN_READ_SECONDS)
        was_requested, self._probe_requested = self._probe_requested, watcher.wants_evidence
        if self._probe_requested and not was_requested:
            self._request_probe()
        if (deadline := watcher.deadline) is not None:
            self._tick_timer.schedule(max(0.01, deadline - monotonic()))
        if (status := watcher.status) is not self.status:
            self.status = status
            self._on_status()
        for effect in effects:
            self._on_effect(effect)
