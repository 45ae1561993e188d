"""Replaces a pane's screen with a kept shell's, after the pane has missed some output."""

from collections.abc import Callable

from vaulterm.terminal.emulator import Emulator
from vaulterm.terminal.gaps import OutputGap, SavedScreen
from vaulterm.terminal.images.graphics import PaneGraphics
from vaulterm.transport.session import Redraw
from vaulterm.workspace.pane.display import BEGIN_UPDATE, END_UPDATE


class ScreenRedrawer(OutputGap):
    """Turns each redraw into steps, which are queued behind the pane's earlier output."""

    def __init__(
        self, emulator: Emulator, graphics: PaneGraphics, on_drawn: Callable[[], None]
    ) -> None:
        super().__init__(emulator)
        self.in_progress = False
        self._graphics = graphics
        self._on_drawn = on_drawn
        self._screen_with_pictures: SavedScreen | None = None

    def on_shell_started(self) -> None:
        self._restore_pictures(may_show=False)
        super().on_shell_started()

    def steps(self, redraw: Redraw) -> tuple[bytes | Callable[[], None], ...]:
        scrollback: list[str] = []

        def begin() -> None:
            # tmux's copy of the screen has neither the pictures nor the lines that they take.
            self._emulator.reset_modes()
            skipped = self._graphics.skipped_lines()
            self._graphics.interrupt()
            if not self._screen_with_pictures and self._graphics.hide_screen():
                self._screen_with_pictures = SavedScreen(self._emulator)
            scrollback.extend(self.clear(skipped))
            if not redraw.ask_scrollback:
                self.close(lost=redraw.lost)
            self.in_progress = True
            self._emulator.feed(BEGIN_UPDATE)

        def end() -> None:
            self.in_progress = False
            if not redraw.ask_scrollback:
                self._restore_pictures(may_show=True)
            self._on_drawn()
            if redraw.ask_scrollback:
                redraw.ask_scrollback(scrollback)

        return begin, redraw.data + END_UPDATE, end

    def _restore_pictures(self, *, may_show: bool) -> None:
        saved, self._screen_with_pictures = self._screen_with_pictures, None
        if saved:
            self._graphics.end_hiding(show=may_show and saved.restore_if_unchanged())
            saved.release()
