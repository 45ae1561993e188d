"""Puts the interface together on the outer terminal, and feeds it the user's input."""

import asyncio
import os
from collections import deque
from contextlib import suppress
from time import monotonic

from vaulterm.notify.notifier import Notifier
from vaulterm.terminal.input.events import Focus, InputEvent, Key, Mouse
from vaulterm.ui import commands
from vaulterm.ui.desk import Desk
from vaulterm.ui.frontend import ScreenFrontend
from vaulterm.ui.input.keyboard import Keyboard
from vaulterm.ui.input.pointer import Pointer
from vaulterm.ui.kit.theme import Theme
from vaulterm.ui.kit.toolkit import Toolkit
from vaulterm.ui.notices import Notices
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.overlays import Overlays
from vaulterm.ui.pages.hosts import HostsPage
from vaulterm.ui.render.painter import Painter
from vaulterm.ui.render.scene import Scene
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import NotFound
from vaulterm.workspace.stores import Stores

MOST_WAITING_EVENTS = 1_000_000


class Screen:
    def __init__(self, stores: Stores) -> None:
        self.outer = OuterTerminal(
            on_input=self._received,
            on_resize=lambda: self._painter.resize(),
            on_drained=lambda: self._painter.request(),
            on_lost=lambda: self.frontend.quit(),
            on_colours=self._adopt_colours,
        )
        self._toolkit = Toolkit(self._theme())
        self._overlays = Overlays(self._toolkit, self._overlays_changed)
        self._notifier = Notifier(self.outer.write, lambda: stores.settings.current, self._go_to)
        self.outer.on_notification_click = self._notifier.terminal_clicked
        self._painter: Painter
        notices = Notices(lambda: self._workspace.changed.emit())
        self.frontend: ScreenFrontend = ScreenFrontend(
            self._overlays, notices, self.outer, self._notifier, stores.secrets
        )
        context = Context.open(stores, self.frontend, self.frontend)
        self._workspace = context.workspace
        self.desk = Desk(context, commands.ALL_SECTIONS, self._overlays, notices)
        self._scene = Scene(self.desk, self._toolkit)
        self._painter = Painter(self.desk, self._scene, self.outer)
        self._keyboard = Keyboard(self.desk, self._typed)
        self._pointer = Pointer(self.desk, self._scene)
        self._events: deque[InputEvent] = deque(maxlen=MOST_WAITING_EVENTS)
        self._handling = True  # input waits until the first tabs are open
        self.frontend.interrupted.connect(self._forget_typed_ahead)
        self._painter.resize()

    def show(self) -> None:
        """Start painting and taking input."""
        self._workspace.changed.connect(self._changed)
        self._workspace.drew.connect(self._painter.request)
        self._changed()
        self._handle_events()

    def hide(self) -> None:
        self._handling = True
        self._painter.stop()

    async def close(self) -> None:
        self.hide()
        await self.desk.context.close()
        await self._notifier.close()

    def _theme(self) -> Theme:
        return Theme(self.outer.colours, colour=not os.environ.get("NO_COLOR"))

    def _adopt_colours(self) -> None:
        self._toolkit.theme = self._theme()
        if self.outer.colours:
            self.desk.context.appearance.set_outer_colours(self.outer.colours)

    def _changed(self) -> None:
        empty = not self._workspace.tabs and not self._overlays.page
        if empty and not self.frontend.quitting.is_set():
            self._overlays.open(HostsPage(self.desk))
        self._painter.chrome_changed()

    def _overlays_changed(self) -> None:
        self._workspace.set_covered(self._overlays.page is not None)
        self._workspace.changed.emit()

    def _go_to(self, pane_id: str) -> None:
        with suppress(NotFound):
            self._workspace.go_to(self._workspace.find_pane(pane_id))

    def _forget_typed_ahead(self) -> None:
        """It may be a password, typed before its prompt was up."""
        for pane in self._workspace.panes():
            pane.typed_ahead = b""

    def _typed(self) -> None:
        self._workspace.typed_at = self.frontend.typed_at = monotonic()

    def _received(self, events: list[InputEvent]) -> None:
        self._events += events
        if not self._handling:
            self._handle_events()

    def _handle_events(self) -> None:
        self._handling = False
        while self._events:
            self._painter.user_acted()
            try:
                started_command = self._handle(self._events.popleft())
            except Exception as error:
                self._workspace.report(error)
                continue
            if started_command:
                # Keys typed ahead belong to the dialog or pane that the command is about to open.
                self._handling = True
                asyncio.get_running_loop().call_soon(self._handle_events)
                return

    def _handle(self, event: InputEvent) -> bool:
        if isinstance(event, Key):
            return self._keyboard.press(event)
        if isinstance(event, Mouse):
            self._pointer.handle(event)
            return event.action == "press"
        if isinstance(event, Focus):
            self._workspace.set_window_focused(event.focused)
            self.desk.notices.set_watched(event.focused)
        else:
            self._keyboard.paste(event)
        return False
