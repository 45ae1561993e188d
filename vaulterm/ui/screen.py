"""Joins a window to its terminal: frames go out, and keys and clicks come in."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from time import monotonic

from vaulterm.system.environment import Environment
from vaulterm.terminal.input.events import Focus, InputEvent, Key, Mouse
from vaulterm.ui.input.keyboard import Keyboard
from vaulterm.ui.input.pointer import Pointer
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render.painter import Painter
from vaulterm.ui.render.scene import Scene
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.pane.pane import Pane

MOST_WAITING_EVENTS = 1_000_000
WARM_UP_PAUSE_SECONDS = 1.5
COMPLETION_SECONDS = 1.0  # for which keys wait behind a Tab


class Screen:
    """Makes one TerminalWindow, paints it on a lent terminal, and feeds it that one's input."""

    def __init__(
        self,
        registry: Registry,
        environment: Environment,
        descriptor: int,
        on_lost: Callable[[], None],
    ) -> None:
        self.outer = OuterTerminal(
            on_input=self._received,
            on_resize=lambda: self._painter.resize(),
            on_drained=lambda: self._painter.request(),
            on_lost=on_lost,
            on_colours=lambda: self.window.adopt_colours(),
            descriptor=descriptor,
            environ=environment.variables,
        )
        self.outer.on_notification_click = registry.hub.alerts.notifier.terminal_clicked
        self.window: TerminalWindow = TerminalWindow(registry, environment, self.outer)
        self._workspace = self.window.workspace
        self._scene = Scene(self.window)
        self._painter: Painter = Painter(self.window, self._scene, self.outer)
        self._keyboard = Keyboard(self.window, self._typed)
        self._pointer = Pointer(self.window, self._scene)
        self._events: deque[InputEvent] = deque(maxlen=MOST_WAITING_EVENTS)
        self._handling = True  # input waits until the first tabs are open
        self._disconnects: list[Callable[[], object]] = []

    @contextlib.asynccontextmanager
    async def holding_terminal(self) -> AsyncIterator[None]:
        """Leaving hands the terminal back as it was, and frees the window."""
        try:
            async with self.outer:
                try:
                    self._painter.resize()
                    yield
                finally:
                    self._painter.stop()
        finally:
            for disconnect in self._disconnects:
                disconnect()
            self.window.release()

    def show(self) -> None:
        """Start painting and taking input."""
        workspace = self._workspace
        chrome = workspace.rearranged, workspace.configured, self.window.changed
        chrome_too = workspace.tunnels_changed, workspace.details_read
        self._disconnects = [
            *(signal.connect(self._chrome_changed) for signal in (*chrome, *chrome_too)),
            workspace.pane_updated.connect(lambda _: self._chrome_changed()),
            workspace.drew.connect(self._drew),
            workspace.configured.connect(self._painter.place_panes),
            self.window.start(self._warm_up()).cancel,
        ]
        self._chrome_changed()
        self._handle_events()

    async def _warm_up(self) -> None:
        """Load the interface library at a quiet moment, so that the first page opens at once."""
        while True:
            await asyncio.sleep(WARM_UP_PAUSE_SECONDS)
            if monotonic() - self._workspace.typed_at > WARM_UP_PAUSE_SECONDS:
                return await self.window.overlays.warm_up()

    def _chrome_changed(self) -> None:
        window = self.window
        if not (self._workspace.tabs or window.overlays.page or window.gone.is_set()):
            from vaulterm.ui.pages.hosts import HostsPage

            window.overlays.open(HostsPage(window))
        self._painter.chrome_changed()

    def _drew(self, pane: Pane) -> None:
        if self.window.shows(pane):
            self._painter.request()

    def _typed(self) -> None:
        self._workspace.typed_at = self.window.typed_at = monotonic()

    def _received(self, events: list[InputEvent]) -> None:
        self._events += events
        if not self._handling:
            self._handle_events()

    def _handle_events(self) -> None:
        self._handling = False
        while self._events and not self.window.gone.is_set():
            self._painter.user_acted()
            try:
                started_command = self._handle(self._events.popleft())
            except Exception as error:
                self.window.report(error)
                continue
            if started_command:
                # Keys typed ahead belong to the dialog or pane that the command is about to open.
                self._handling = True
                overlays = self.window.overlays
                if completed := overlays.top and overlays.application.completing:
                    self.window.start(self._handle_events_once(completed))
                else:
                    asyncio.get_running_loop().call_soon(self._handle_events)
                return

    async def _handle_events_once(self, completed: asyncio.Event) -> None:
        """As in a shell, what is typed after a Tab follows what the Tab fills in."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(COMPLETION_SECONDS):
                await completed.wait()
        self._handle_events()

    def _handle(self, event: InputEvent) -> bool:
        window = self.window
        if isinstance(event, Focus):
            window.set_focus(event.focused)
            window.notices.set_watched(event.focused)
            return False
        if not isinstance(event, Mouse) or event.action == "press":
            window.hub.windows.typed_in(window)
        if isinstance(event, Key):
            return self._keyboard.press(event)
        if isinstance(event, Mouse):
            self._pointer.handle(event)
            return event.action == "press"
        self._keyboard.paste(event)
        return False
