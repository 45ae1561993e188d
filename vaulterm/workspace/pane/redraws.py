"""Putting a kept shell's screen in place of what a pane showed before it missed output."""

from collections.abc import Callable

from vaulterm.terminal.emulator import Emulator
from vaulterm.terminal.gaps import Gap
from vaulterm.transport.session import Redraw
from vaulterm.workspace.pane.display import BEGIN_UPDATE, END_UPDATE


class Redraws(Gap):
    """Makes steps of each redraw, which wait their turn behind the pane's earlier output."""

    def __init__(self, emulator: Emulator, on_drawn: Callable[[], None]) -> None:
        super().__init__(emulator)
        self.under_way = False
        self._on_drawn = on_drawn

    def steps(self, redraw: Redraw) -> tuple[bytes | Callable[[], None], ...]:
        scrollback: list[str] = []

        def begin() -> None:
            scrollback.extend(self.clear())
            if not redraw.ask_scrollback:
                self.close(lost=redraw.lost)
            self.under_way = True
            self._emulator.feed(BEGIN_UPDATE)

        def end() -> None:
            self.under_way = False
            self._on_drawn()
            if redraw.ask_scrollback:
                redraw.ask_scrollback(scrollback)

        return begin, redraw.data + END_UPDATE, end
