"""Decides when to send a frame: at once after quiet, and at a steady pace under a flood."""

import asyncio
from time import monotonic
from typing import TYPE_CHECKING

from vaulterm.base.timer import Timer
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.terminal.emulator import Modes
from vaulterm.ui.chrome.indicators import is_working
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render.compositor import Compositor
from vaulterm.ui.render.scene import Scene
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.pane.display import ScreenChange
from vaulterm.workspace.pane.pane import Pane

if TYPE_CHECKING:
    from vaulterm.ui.render.pictures import PictureRenderer

FRAME_SECONDS = 1 / 60
SLOWEST_FRAME_SECONDS = 1 / 20
PAINT_SHARE = 1 / 12  # of the time, at most, so that painting does not slow a flood down
FRAMES_PER_KEY = 2  # sent without waiting: a key's echo often comes in two reads
BURST_SECONDS = 0.002  # keys closer than this share a frame
ANIMATION_SECONDS = 0.4
NO_MODES = Modes()


class Painter:
    """Sends one window's frames, and skips those that its terminal has no room for."""

    def __init__(self, window: TerminalWindow, scene: Scene, outer: OuterTerminal) -> None:
        self._window = window
        self._scene = scene
        self._outer = outer
        self._compositor = Compositor(outer.depth)
        self._pictures: PictureRenderer | None = None  # from the first picture on
        self._loop = asyncio.get_running_loop()
        self._pending: asyncio.Handle | None = None
        self._painted_at = self._next_frame = 0.0
        self._unpaced_frames = 0
        self._stopped = False
        self._animation = Timer(self._animate)
        self._refresh = Timer(self.redraw_chrome)

    def on_pane_change(self, pane: Pane, change: ScreenChange) -> None:
        """Request a frame for a pane's new content. The echo of a key is painted at once.

        A predicted echo is therefore on the screen before its key is sent.
        """
        if self._pending or self._stopped:
            return
        now = monotonic()
        if change == "guess":
            urgent = now > self._painted_at + BURST_SECONDS
        else:
            just_typed = self._unpaced_frames == FRAMES_PER_KEY
            urgent = change == "echo" and just_typed and now >= self._next_frame
        if not (urgent and self._paint_echo(pane)) and self._window.shows(pane):
            self.request()

    def request(self) -> None:
        """Schedule a frame, unless one is due already."""
        if self._pending or self._stopped:
            return
        if self._unpaced_frames or monotonic() >= self._next_frame:
            self._pending = self._loop.call_soon(self._paint)
        else:
            self._pending = self._loop.call_at(self._next_frame, self._paint)

    def redraw_chrome(self) -> None:
        self._scene.stale = True
        self.request()

    def on_input(self) -> None:
        """Let the next frames go out without waiting for the frame interval."""
        self._unpaced_frames = FRAMES_PER_KEY

    def resize(self) -> None:
        self._compositor.resize(*self._outer.size)
        self._window.cell_pixels = self._outer.cell_pixels
        if self._pictures:
            self._pictures.on_resize()
        self.place_panes()

    def place_panes(self) -> None:
        self._scene.divide(*self._outer.size)

    def stop(self) -> None:
        self._stopped = True
        if self._pictures:
            self._pictures.stop()
        for pending in (self._pending, self._animation, self._refresh):
            if pending:
                pending.cancel()

    def _paint_echo(self, pane: Pane) -> bool:
        """Send a frame in which only this pane changed, if the others need not be composed."""
        started = monotonic()
        update = None if self._pictures or self._outer.busy else self._scene.pane_update(pane)
        if not (frame := update and self._compositor.update_layer(*update)):
            return False
        self._send(frame, pane, started)
        return True

    def _paint(self) -> None:
        self._pending = None
        if self._outer.busy:
            return  # the terminal requests a frame once it has drained
        started = monotonic()
        was_stale = self._scene.stale
        pane = self._window.focused
        try:
            frame = self._render_frame(pane)
        except Exception as error:
            # Most likely the top view cannot be drawn. Left open, it would freeze the screen.
            if not (top := self._window.overlays.top):
                raise
            self._window.typed_view = top  # so the keys that were meant for it are dropped
            top.close()
            self._window.report(error)
            return
        self._send(frame, pane, started)
        if was_stale:
            self._update_title_and_timers()

    def _send(self, frame: bytes, pane: Pane | None, started: float) -> None:
        """Write the frame and the focused pane's modes, and work out when the next may follow."""
        if frame:
            self._outer.write(frame)
        live = pane and pane.connected and not self._window.overlays.top
        modes = pane.emulator.modes if pane and live else NO_MODES
        self._outer.forward_modes(modes, key_positions=self._window.prefix_pressed)
        self._painted_at = monotonic()
        pace = min(SLOWEST_FRAME_SECONDS, (self._painted_at - started) / PAINT_SHARE)
        self._next_frame = started + max(FRAME_SECONDS, pace)
        self._unpaced_frames = max(0, self._unpaced_frames - 1)

    def _render_frame(self, focused: Pane | None) -> bytes:
        layers, cursor = self._scene.compose(*self._outer.size, focused)
        if not self._pictures and any(layer.pictures for layer in layers):
            from vaulterm.ui.render.pictures import PictureRenderer

            self._pictures = PictureRenderer(self._window, self._outer, self.request)
        layers, graphics = self._pictures.render(layers) if self._pictures else (layers, "")
        self._compositor.set_terminal_name(self._outer.name)
        return self._compositor.frame(layers, cursor, graphics)

    def _update_title_and_timers(self) -> None:
        workspace = self._window.workspace
        badge = workspace.settings.notifications.title_badge
        count = len(self._window.app[InboxFeature].news()) if badge else 0
        label = f"{self._window.active.label} – " if self._window.active else ""
        self._outer.set_title(f"({count}) {label}Vaulterm" if count else f"{label}Vaulterm")
        if any(map(is_working, workspace.panes())):
            self._animation.schedule(ANIMATION_SECONDS)
        for view in self._window.overlays.views:
            if view.refresh_seconds:
                self._refresh.schedule(view.refresh_seconds)

    def _animate(self) -> None:
        self._scene.tick += 1
        self.redraw_chrome()
