"""Joins a window to its terminal: frames go out, and keys and clicks come in."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from time import monotonic

from vaulterm.features.notifications.feature import NotificationsFeature
from vaulterm.system.environment import Environment
from vaulterm.terminal.input.events import Focus, InputEvent, Key, Mouse
from vaulterm.ui.input.keyboard import KeyRouter
from vaulterm.ui.input.mouse import MouseRouter
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render.painter import Painter
from vaulterm.ui.render.scene import Scene
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import HOLD_KEYS_SECONDS

MAX_QUEUED_EVENTS = 1_000_000
WARM_UP_PAUSE_SECONDS = 1.5


class WindowDriver:
    """Makes one TerminalWindow, paints it on a lent terminal, and routes the terminal's input."""

    def __init__(
        self,
        registry: Registry,
        environment: Environment,
        descriptor: int,
        on_lost: Callable[[], None],
    ) -> None:
        self.outer = OuterTerminal(
            on_input=self._queue_events,
            on_resize=lambda: self._painter.resize(),
            on_drained=lambda: self._painter.request(),
            on_lost=on_lost,
            on_colours=lambda: self.window.apply_outer_colours(),
            descriptor=descriptor,
            environ=environment.variables,
        )
        notifier = registry.app[NotificationsFeature].notifier
        self.outer.on_notification_click = notifier.on_click
        self.window: TerminalWindow = TerminalWindow(registry, environment, self.outer)
        self._workspace = self.window.workspace
        self._scene = Scene(self.window)
        self._painter: Painter = Painter(self.window, self._scene, self.outer)
        self._keyboard = KeyRouter(self.window)
        self._mouse = MouseRouter(self.window, self._scene)
        self._events: deque[InputEvent] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._input_held = True  # until the first tabs are open
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self.window.release)

    @contextlib.asynccontextmanager
    async def holding_terminal(self) -> AsyncIterator[None]:
        """Take over the terminal. Leaving restores it as it was, and frees the window."""
        with self._cleanup:
            async with self.outer:
                try:
                    self._painter.resize()
                    yield
                finally:
                    self._painter.stop()

    def show(self) -> None:
        """Start painting and taking input."""
        workspace = self._workspace
        changes = workspace.rearranged, workspace.config_changed, workspace.redraw_needed
        disconnects: list[Callable[[], object]] = [
            *(
                signal.connect(self._on_chrome_changed)
                for signal in (*changes, self.window.changed)
            ),
            workspace.pane_events.connect_summary(lambda _: self._on_chrome_changed()),
            workspace.pane_events.screen_changed.connect(self._painter.on_pane_change),
            workspace.config_changed.connect(self._painter.place_panes),
            self.window.view_requested.connect(self._open_viewer),
            self.window.start(self._warm_up()).cancel,
        ]
        for disconnect in disconnects:
            self._cleanup.callback(disconnect)
        self._on_chrome_changed()
        self._handle_events()

    async def _warm_up(self) -> None:
        """Load the interface library at a quiet moment, so that the first page opens at once."""
        while True:
            await asyncio.sleep(WARM_UP_PAUSE_SECONDS)
            if monotonic() - self._workspace.typed_at > WARM_UP_PAUSE_SECONDS:
                return await self.window.overlays.warm_up()

    def _on_chrome_changed(self) -> None:
        window = self.window
        if not (self._workspace.tabs or window.overlays.page or window.gone.is_set()):
            from vaulterm.ui.pages.hosts import HostsPage

            window.overlays.open(HostsPage(window))
        self._painter.redraw_chrome()

    def _open_viewer(self, pane: Pane, path: str, line: int) -> None:
        from vaulterm.ui.dialogs.viewer import Viewer

        self.window.overlays.open(Viewer(self.window, pane, path, line))

    def _queue_events(self, events: list[InputEvent]) -> None:
        self._events += events
        if not self._input_held:
            self._handle_events()

    def _handle_events(self) -> None:
        self._input_held = False
        while self._events and not self.window.gone.is_set():
            self._painter.on_input()
            try:
                started_command = self._route_event(self._events.popleft())
            except Exception as error:
                self.window.report(error)
                continue
            if started_command:
                # Keys typed ahead belong to the dialog or pane that the command is about to open.
                self._input_held = True
                self.window.start(self._resume_events())
                return

    async def _resume_events(self) -> None:
        """Go on after the command's first step, once neither it nor a completion holds keys."""
        window = self.window
        completed = window.overlays.top and window.overlays.application.completing
        if released := window.keys_released or completed:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HOLD_KEYS_SECONDS):
                    await released.wait()
        self._handle_events()

    def _route_event(self, event: InputEvent) -> bool:
        """Route one event. True if it may have started a command, which should run first."""
        window = self.window
        if isinstance(event, Key):
            window.app.windows.note_typing(window)
            return self._keyboard.press(event)
        if isinstance(event, Focus):
            window.set_focus(event.focused)
            window.notices.set_window_focused(event.focused)
            return False
        if not isinstance(event, Mouse):
            window.app.windows.note_typing(window)
            self._keyboard.paste(event)
            return False
        if is_click := event.action == "press":
            window.app.windows.note_typing(window)
            self._keyboard.end_line()
        self._mouse.handle(event)
        return is_click
