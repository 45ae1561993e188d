"""Looking back through a pane: by wheel, by dragging a selection, or by keys."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Literal

from vaulterm.base.text import counted
from vaulterm.terminal.copy_mode import CopyMode, SearchSteps
from vaulterm.terminal.emulator import CellRange
from vaulterm.ui.input.keymap import Action
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.transcript import text_to_copy
from vaulterm.workspace.windows.window import Window

SEARCH_SLICE_SECONDS = 0.004
COPY_AT_ONCE_ROWS = 2000

MOTIONS = {
    "left": "left h",
    "right": "right l",
    "up": "up k",
    "down": "down j",
    "word_next": "w",
    "word_end": "e",
    "word_previous": "b",
    "line_start": "home 0",
    "line_end": "end $",
    "page_up": "page_up ctrl+b",
    "page_down": "page_down ctrl+f",
    "half_up": "ctrl+u",
    "half_down": "ctrl+d",
    "top": "g",
    "bottom": "G",
}
KEYS_HELP = (
    ("arrows, h j k l", "Move"),
    ("w b e", "To the next word, the previous one, or a word's end"),
    ("0 $", "To either end of the line"),
    ("PgUp PgDn g G", "By page; to the top or the bottom"),
    ("[ ]", "To the previous or the next prompt"),
    ("/ n N", "Search; the older or the newer match"),
    ("v V Ctrl-V", "Select characters, lines, or a block"),
    ("y Enter", "Copy and leave"),
    ("q Esc", "Leave"),
)


class Scrollback:
    """One window's copy modes, each with the search that may be under way in it."""

    def __init__(self, window: Window, on_change: Callable[[], None]) -> None:
        self._window = window
        self._on_change = on_change
        self._copy_modes: dict[Pane, CopyMode] = {}
        self._taking_keys: set[Pane] = set()
        self._searches: dict[Pane, asyncio.Task[None]] = {}

    def copy_mode_of(self, pane: Pane) -> CopyMode | None:
        return self._copy_modes.get(pane)

    def takes_keys(self, pane: Pane) -> bool:
        """Whether keys move through the pane's scrollback, instead of being typed into it."""
        return pane in self._taking_keys

    def enter(self, pane: Pane, *, keys: bool = False) -> CopyMode:
        if pane not in self._copy_modes:
            self._copy_modes[pane] = CopyMode(pane.emulator)
        if keys:
            self._taking_keys.add(pane)
        self._on_change()
        return self._copy_modes[pane]

    def leave(self, pane: Pane) -> None:
        self._stop_search(pane)
        if copy_mode := self._copy_modes.pop(pane, None):
            self._taking_keys.discard(pane)
            copy_mode.close()
            if not pane.closed:
                pane.display.compact_later()
            self._on_change()

    def leave_all(self) -> None:
        for pane in list(self._copy_modes):
            self.leave(pane)

    def scroll(self, pane: Pane, lines: int) -> None:
        self._stop_search(pane)
        self.enter(pane).scroll(lines)
        self.leave_if_live(pane)

    def leave_if_live(self, pane: Pane) -> None:
        copy_mode = self._copy_modes.get(pane)
        if copy_mode and not (copy_mode.offset or copy_mode.selecting or self.takes_keys(pane)):
            self.leave(pane)

    def copy_selection(self, pane: Pane) -> None:
        copy_mode = self.enter(pane)
        span = copy_mode.selection()
        if copy_mode.selection_lost:
            self._window.tell("Nothing was copied, because the selected text has gone.")
        elif span and span[1].line - span[0].line <= COPY_AT_ONCE_ROWS:
            self._copy(copy_mode.selected_text())
        elif span:
            hold = contextlib.ExitStack()
            hold.enter_context(pane.output_queue.held())  # no row may move before the task starts
            reading = self._copy_long(pane, span, block=copy_mode.unit == "block")
            copying = self._window.workspace.background.start(reading)
            copying.add_done_callback(lambda _: hold.close())
        copy_mode.clear_selection()

    async def _copy_long(self, pane: Pane, span: CellRange, *, block: bool) -> None:
        if not pane.closed:
            self._copy(await text_to_copy(pane, span, block=block))

    def _copy(self, text: str) -> None:
        if text:
            self._window.copy(text, primary=True)
            self._window.copy(text, f"Copied {counted(len(text), 'character')}.")

    def jump_to_prompt(self, pane: Pane, direction: Literal[-1, 1]) -> None:
        emulator = pane.emulator
        on_screen = emulator.prompt_lines(emulator.history_size, emulator.size[1])
        reported = on_screen or emulator.last_output_span() is not None
        advice = "The shell has not reported its prompts here. That needs shell integration."
        steps = self.enter(pane).jump_prompt(direction)
        self._start_search(pane, steps, "There is no further prompt." if reported else advice)

    def search(self, pane: Pane, text: str) -> None:
        if text and not pane.closed:
            steps = self.enter(pane, keys=True).search(text)
            self._start_search(pane, steps, f"“{text}” is not in the scrollback.")

    def _start_search(self, pane: Pane, steps: SearchSteps, if_not_found: str) -> None:
        """Search nearby rows before the next key is handled, and the rest in the background."""
        self._stop_search(pane)
        if not self._search_one_slice(pane, steps, if_not_found):
            rest = self._continue_search(pane, steps, if_not_found)
            self._searches[pane] = self._window.workspace.background.start(rest)

    def _search_one_slice(self, pane: Pane, steps: SearchSteps, if_not_found: str) -> bool:
        """Search for one time slice. True if the search has ended."""
        deadline = monotonic() + SEARCH_SLICE_SECONDS
        try:
            while monotonic() < deadline:
                next(steps)
        except StopIteration as end:
            self._searches.pop(pane, None)
            if not end.value:
                self._window.tell(if_not_found)
            self.leave_if_live(pane)
            self._on_change()
            return True
        return False

    async def _continue_search(self, pane: Pane, steps: SearchSteps, if_not_found: str) -> None:
        with contextlib.closing(steps):
            while not self._search_one_slice(pane, steps, if_not_found):
                await pane.display.pause_long_read()

    def _stop_search(self, pane: Pane) -> None:
        if searching := self._searches.pop(pane, None):
            searching.cancel()
            self._on_change()

    def actions(self, pane: Pane) -> Sequence[Action]:
        copy_mode, background = self._copy_modes[pane], self._window.workspace.background
        leave, select = partial(self.leave, pane), copy_mode.toggle_selection
        if pane in self._searches:
            stop = partial(self._stop_search, pane)
            return [Action("escape", "Stop searching", stop, "ctrl+c"), Action("q", "Leave", leave)]

        def search_again(reverse: bool) -> None:
            self._start_search(pane, copy_mode.search_again(reverse), "There is no match.")

        async def ask_and_search() -> None:
            self.search(pane, await self._window.ask_text("Search Scrollback", "Find") or "")

        def copy() -> None:
            self.copy_selection(pane)
            leave()

        return [
            Action("/", "Search", lambda: background.start(ask_and_search()), "?"),
            Action("n", "Older", partial(search_again, False)),
            Action("N", "Newer", partial(search_again, True)),
            Action("v", "Select", partial(select, "character"), "space"),
            Action("y", "Copy", copy, "enter"),
            Action("[", "Prompt", partial(self.jump_to_prompt, pane, -1)),
            Action("q", "Leave", leave, "escape ctrl+c"),
            Action("]", "", partial(self.jump_to_prompt, pane, 1)),
            Action("V", "", partial(select, "line")),
            Action("ctrl+v", "", partial(select, "block")),
            *(
                Action(chord, "", partial(copy_mode.move, motion))
                for motion, chords in MOTIONS.items()
                for chord in chords.split()
            ),
        ]
