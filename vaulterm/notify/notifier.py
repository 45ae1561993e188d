"""Sending a pane's news by the best route that there is."""

import asyncio
import importlib
import json
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vaulterm.base.text import clean
from vaulterm.config.settings import Settings
from vaulterm.notify import escapes
from vaulterm.notify.throttle import WINDOW, Notification, Throttle
from vaulterm.smart.status import Mark
from vaulterm.system.launch import feed, launch, output_of
from vaulterm.system.platform import is_mac

if TYPE_CHECKING:
    from vaulterm.notify.dbus import NotificationService

MAX_TITLE = 100
MAX_BODY = 200
MAX_CLICKABLE = 200

_BELL = b"\a"
# The texts are arguments, never part of the script.
_OSASCRIPT = (
    *("osascript", "-e", "on run texts"),
    *("-e", "display notification (item 2 of texts) with title (item 1 of texts)"),
    *("-e", "end run", "--"),
)


class Outlet(NamedTuple):
    """Where the person is now."""

    write: Callable[[bytes], None] | None  # to their terminal; None while no window is attached
    variables: Mapping[str, str]


class Notifier:
    """One for a hub, so that all its windows and routes share one rate limit."""

    def __init__(
        self,
        outlet: Callable[[], Outlet],
        settings: Callable[[], Settings],
        on_click: Callable[[str], None],
        on_command_failed: Callable[[str], None],
        *,
        window: float = WINDOW,
    ) -> None:
        self._outlet = outlet
        self._settings = settings
        self._on_click = on_click
        self._on_command_failed = on_command_failed
        self._enabled = True
        self._throttle = Throttle(window)
        self._timer: asyncio.TimerHandle | None = None
        self._deliveries: set[asyncio.Task[None]] = set()
        self._service: NotificationService | None = None
        self._panes: dict[str, str] = {}  # by the identifier that a click carries

    @property
    def route_name(self) -> str:
        """The first route to be tried: "OSC 9", "OSC 99", "OSC 777", "desktop", "bell", "none"."""
        last_resort = "bell" if self._outlet().write else "none"
        return self._protocol() or ("desktop" if self._has_desktop() else last_resort)

    def post(
        self,
        pane_id: str,
        mark: Mark,
        title: str,
        body: str | None,
        record: Mapping[str, object] = {},
    ) -> None:
        """Call it in the event loop. It never blocks."""
        if self._wanted(mark):
            texts = clean(title, MAX_TITLE), clean(body or "", MAX_BODY)
            self._throttle.add(Notification(pane_id, mark, *texts, record))
            self._send_due()

    def withdraw(self, pane_id: str) -> None:
        """Drop a pane's notification if the rate limit still holds it back."""
        self._throttle.withdraw(pane_id)

    def terminal_clicked(self, identifier: str) -> None:
        if (pane_id := self._panes.get(identifier)) is not None:
            self._on_click(pane_id)

    async def close(self) -> None:
        self._enabled = False
        if self._timer:
            self._timer.cancel()
        for delivery in self._deliveries:
            delivery.cancel()
        await asyncio.gather(*self._deliveries, return_exceptions=True)
        if self._service:
            await self._service.close()

    @property
    def _environ(self) -> Mapping[str, str]:
        return self._outlet().variables

    def _write(self, data: bytes) -> None:
        if write := self._outlet().write:
            write(data)

    def _wanted(self, mark: Mark) -> bool:
        settings = self._settings()
        smart, switches = settings.smart_panes, settings.notifications
        by_mark = {
            "waiting": switches.waiting,
            "failed": switches.failed,
            "done": switches.finished,
        }
        return self._enabled and smart.detect and smart.notify and by_mark[mark]

    def _send_due(self) -> None:
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
        if notification := self._throttle.take(loop.time(), self._wanted):
            self._send(notification)
        if (delay := self._throttle.delay(loop.time())) is not None:
            self._timer = loop.call_later(delay, self._send_due)

    def _send(self, notification: Notification) -> None:
        if command := self._settings().notifications.command:
            self._start(self._run(command, notification))
        if protocol := self._protocol():
            identifier = f"vt{os.urandom(6).hex()}"  # other instances share the terminal
            self._remember(identifier, notification)
            multiplexer = escapes.find_multiplexer(self._environ)
            title, body = notification.title, notification.body
            self._write(escapes.encode(protocol, multiplexer, identifier, title, body))
            if multiplexer != "tmux" or self._settings().notifications.route != "auto":
                return
        elif not self._has_desktop():
            self._write(_BELL)
            return
        self._start(self._deliver(notification, sent_to_tmux=bool(protocol)))

    async def _run(self, command: Sequence[str], notification: Notification) -> None:
        # The title and the body account for any news that the rate limit merged into this.
        news = {**notification.record, "title": notification.title, "body": notification.body}
        if problem := await feed(command, self._environ, json.dumps(news).encode() + b"\n"):
            self._on_command_failed(problem)

    def _start(self, work: Coroutine[object, object, None]) -> None:
        delivery = asyncio.create_task(work)
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)

    async def _deliver(self, notification: Notification, sent_to_tmux: bool) -> None:
        if sent_to_tmux and not await self._tmux_drops_passthrough():
            return
        if not (self._has_desktop() and await self._show_on_desktop(notification)):
            self._write(_BELL)

    async def _tmux_drops_passthrough(self) -> bool:
        """Since 3.3 it does by default, and with `on` it still does for a window out of sight."""
        if not (pane := self._environ.get("TMUX_PANE")):
            return False
        question = ["tmux", "display", "-p", "-t", pane, "#{allow-passthrough},#{window_active}"]
        allowed, _, visible = (await output_of(question, self._environ)).strip().partition(",")
        return allowed in ("0", "off") or (allowed in ("1", "on") and visible == "0")

    async def _show_on_desktop(self, notification: Notification) -> bool:
        if not (address := self._bus_address()):
            return await launch([*_OSASCRIPT, notification.title, notification.body], self._environ)
        dbus = await asyncio.to_thread(importlib.import_module, "vaulterm.notify.dbus")
        service = self._service or dbus.NotificationService(address, self.terminal_clicked)
        self._service = service
        if identifier := await service.show(notification.title, notification.body):
            self._remember(identifier, notification)
        return identifier is not None

    def _remember(self, identifier: str, notification: Notification) -> None:
        self._panes[identifier] = notification.pane_id
        if len(self._panes) > MAX_CLICKABLE:
            del self._panes[next(iter(self._panes))]

    def _protocol(self) -> escapes.Protocol | None:
        route = self._settings().notifications.route
        if self._outlet().write is None:
            return None
        if route == "terminal":
            return escapes.find_protocol(self._environ) or "OSC 777"
        return escapes.find_protocol(self._environ) if route == "auto" else None

    def _has_desktop(self) -> bool:
        chosen = self._settings().notifications.route in ("auto", "desktop")
        present = is_mac() or self._bus_address() is not None
        return present and (chosen or self._outlet().write is None)

    def _bus_address(self) -> str | None:
        if address := self._environ.get("DBUS_SESSION_BUS_ADDRESS"):
            return address
        runtime = self._environ.get("XDG_RUNTIME_DIR")
        return f"unix:path={runtime}/bus" if runtime and os.path.exists(f"{runtime}/bus") else None
