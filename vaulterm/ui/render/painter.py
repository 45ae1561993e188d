"""Decides when to send a frame: at once after quiet, and at a steady pace under a flood."""

import asyncio
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.terminal.emulator import Modes
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render.compositor import Compositor
from vaulterm.ui.render.scene import Scene
from vaulterm.ui.window import TerminalWindow

FRAME_SECONDS = 1 / 60
SLOWEST_FRAME_SECONDS = 1 / 20
PAINT_SHARE = 1 / 12  # of the time, at most, so that painting does not slow a flood down
FRAMES_PER_KEY = 2  # sent without waiting: a key's echo often comes in two reads
BURST_SECONDS = 0.002  # keys closer than this share a frame
BEAT_SECONDS = 0.4
NO_MODES = Modes()


class Painter:
    """Sends one window's frames, and skips those that its terminal has no room for."""

    def __init__(self, window: TerminalWindow, scene: Scene, outer: OuterTerminal) -> None:
        self._window = window
        self._scene = scene
        self._outer = outer
        self._compositor = Compositor(outer.depth)
        self._loop = asyncio.get_running_loop()
        self._pending: asyncio.Handle | None = None
        self._painted_at = self._next_frame = 0.0
        self._prompt_frames = 0
        self._stopped = False
        self._beat = Timer(self._on_beat)
        self._refresh = Timer(self.chrome_changed)

    def request(self) -> None:
        """A guessed echo is painted before this returns, and so before its key is sent."""
        if self._pending or self._stopped:
            return
        now, pane = monotonic(), self._window.focused
        just_guessed = pane and pane.echo.announcing and not self._scene.stale
        if just_guessed and now > self._painted_at + BURST_SECONDS:
            self._paint()
        elif self._prompt_frames or now >= self._next_frame:
            self._pending = self._loop.call_soon(self._paint)
        else:
            self._pending = self._loop.call_at(self._next_frame, self._paint)

    def chrome_changed(self) -> None:
        self._scene.stale = True
        self.request()

    def user_acted(self) -> None:
        self._prompt_frames = FRAMES_PER_KEY

    def resize(self) -> None:
        self._compositor.resize(*self._outer.size)
        self.place_panes()

    def place_panes(self) -> None:
        self._scene.divide(*self._outer.size)

    def stop(self) -> None:
        self._stopped = True
        for pending in (self._pending, self._beat, self._refresh):
            if pending:
                pending.cancel()

    def _paint(self) -> None:
        self._pending = None
        if self._outer.busy:
            return  # it asks again once it has drained
        started, was_stale = monotonic(), self._scene.stale
        try:
            frame = self._compositor.frame(*self._scene.compose(*self._outer.size))
        except Exception as error:
            # Most likely the top view cannot be drawn. Left open, it would freeze the screen.
            if not (top := self._window.overlays.top):
                raise
            top.close()
            self._window.report(error)
            return
        if frame:
            self._outer.write(frame)
        pane = self._window.focused
        live = pane and pane.connected and not self._window.overlays.top
        self._outer.follow(pane.emulator.modes if pane and live else NO_MODES)
        if was_stale:
            self._follow_chrome()
        self._painted_at = monotonic()
        pace = min(SLOWEST_FRAME_SECONDS, (self._painted_at - started) / PAINT_SHARE)
        self._next_frame = started + max(FRAME_SECONDS, pace)
        self._prompt_frames = max(0, self._prompt_frames - 1)

    def _follow_chrome(self) -> None:
        workspace = self._window.workspace
        badge = workspace.settings.notifications.title_badge
        count = len(self._window.hub.attention.news()) if badge else 0
        label = f"{self._window.active.label} – " if self._window.active else ""
        self._outer.set_title(f"{f'({count}) ' if count else ''}{label}Vaulterm")
        if self._scene.animated:
            self._beat.within(BEAT_SECONDS)
        for view in self._window.overlays.views:
            if view.refresh_seconds:
                self._refresh.within(view.refresh_seconds)

    def _on_beat(self) -> None:
        self._scene.beat += 1
        self.chrome_changed()
