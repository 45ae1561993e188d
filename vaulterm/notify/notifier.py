"""Sending a pane's notification by the best route that there is, within a rate limit."""

import asyncio
import importlib
import json
import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.settings import Settings
from vaulterm.notify import escapes
from vaulterm.smart.status import URGENCY, Mark
from vaulterm.system.environment import is_mac
from vaulterm.system.processes import programs

if TYPE_CHECKING:
    from vaulterm.notify.dbus import NotificationService

MAX_PER_PERIOD = 6
PERIOD_SECONDS = 60.0
MAX_QUEUED = 1000
MAX_TITLES_MERGED = 4
MAX_TITLE = 100
MAX_BODY = 200
MAX_CLICKABLE = 200
COMMAND_SECONDS = 60.0
TMUX_SECONDS = 5.0

_BELL = b"\a"
# The texts are arguments, never part of the script.
_OSASCRIPT = (
    *("osascript", "-e", "on run texts"),
    *("-e", "display notification (item 2 of texts) with title (item 1 of texts)"),
    *("-e", "end run", "--"),
)


class Notification(NamedTuple):
    pane_id: str
    mark: Mark
    title: str
    body: str
    record: Mapping[str, object] = {}  # the event as the API gives it


class RateLimiter:
    """Limits notifications a minute, and merges the excess into the next one."""

    def __init__(self) -> None:
        self._sent: deque[float] = deque(maxlen=MAX_PER_PERIOD)
        self._queued: dict[str, Notification] = {}

    def add(self, notification: Notification) -> None:
        """Queue a notification. Of a pane's several, only the most urgent is kept."""
        earlier = self._queued.get(notification.pane_id)
        if earlier is None or URGENCY[notification.mark] <= URGENCY[earlier.mark]:
            self._queued[notification.pane_id] = notification
        if len(self._queued) > MAX_QUEUED:
            self.withdraw(self._by_urgency()[-1].pane_id)

    def withdraw(self, pane_id: str) -> None:
        self._queued.pop(pane_id, None)

    def delay(self, now: float) -> float | None:
        """Seconds until `take` has something; None if nothing is queued."""
        if not self._queued:
            return None
        full = len(self._sent) == MAX_PER_PERIOD
        return max(0.0, self._sent[0] + PERIOD_SECONDS - now) if full else 0.0

    def take(self, now: float, wanted: Callable[[Mark], bool]) -> Notification | None:
        """Everything queued, as one notification, if the limit allows one now."""
        if self.delay(now) != 0:
            return None
        due = [notification for notification in self._by_urgency() if wanted(notification.mark)]
        self._queued.clear()
        if not due:
            return None
        self._sent.append(now)
        first, *others = due
        if not others:
            return first
        parts = [first.body, *(other.title for other in others[:MAX_TITLES_MERGED])]
        if len(others) > MAX_TITLES_MERGED:
            parts.append("…")
        title = f"{first.title} (+{len(others)} more)"
        return first._replace(title=title, body=" | ".join(filter(None, parts)))

    def _by_urgency(self) -> list[Notification]:
        return sorted(self._queued.values(), key=lambda queued: URGENCY[queued.mark])


class NotificationTarget(NamedTuple):
    """The terminal and the environment of the window that the person is using."""

    write: Callable[[bytes], None] | None  # to their terminal; None while no window is attached
    variables: Mapping[str, str]

    def route_name(self, setting: str) -> str:
        """The first route to be tried: "OSC 9", "OSC 99", "OSC 777", "desktop", "bell", "none"."""
        last_resort = "bell" if self.write else "none"
        return self.protocol(setting) or ("desktop" if self.has_desktop(setting) else last_resort)

    def protocol(self, setting: str) -> escapes.OscType | None:
        if self.write is None or setting not in ("auto", "terminal"):
            return None
        fallback: escapes.OscType | None = "OSC 777" if setting == "terminal" else None
        return escapes.find_protocol(self.variables) or fallback

    def has_desktop(self, setting: str) -> bool:
        wanted = setting in ("auto", "desktop") or self.write is None
        return wanted and (is_mac() or bool(self.bus_addresses()))

    def bus_addresses(self) -> list[str]:
        """The window's own bus, then the account's, where a desktop's service may be instead."""
        named, runtime = map(self.variables.get, ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"))
        usual = runtime and os.path.exists(f"{runtime}/bus") and f"unix:path={runtime}/bus"
        return list(dict.fromkeys(each for each in (named, usual) if each))


class Notifier:
    """Sends a hub's notifications. All windows and routes share its rate limit."""

    def __init__(
        self,
        target: Callable[[], NotificationTarget],
        settings: Callable[[], Settings],
        go_to_pane: Callable[[str], None],
        on_command_failed: Callable[[str], None],
    ) -> None:
        self._target = target
        self._settings = settings
        self._go_to_pane = go_to_pane
        self._on_command_failed = on_command_failed
        self._closed = False
        self._limiter = RateLimiter()
        self._timer = Timer(self._send_due)
        self._deliveries = TaskOwner()
        self._service: NotificationService | None = None
        self._pane_ids: dict[str, str] = {}  # by the identifier that a click carries

    def post(
        self, pane_id: str, mark: Mark, title: str, body: str, record: Mapping[str, object] = {}
    ) -> None:
        """Send a notification, or hold it until the rate limit allows."""
        if self._is_enabled_for(mark):
            texts = clean(title, MAX_TITLE), clean(body, MAX_BODY)
            self._limiter.add(Notification(pane_id, mark, *texts, record))
            self._send_due()

    def withdraw(self, pane_id: str) -> None:
        """Drop a pane's notification if the rate limit still holds it back."""
        self._limiter.withdraw(pane_id)

    def on_click(self, identifier: str) -> None:
        if (pane_id := self._pane_ids.get(identifier)) is not None:
            self._go_to_pane(pane_id)

    async def close(self) -> None:
        self._closed = True
        self._timer.cancel()
        await self._deliveries.close()
        if self._service:
            await self._service.close()

    def _is_enabled_for(self, mark: Mark) -> bool:
        smart, switch = self._settings().smart_panes, self._settings().notifications
        by_mark = {"waiting": switch.waiting, "failed": switch.failed, "done": switch.finished}
        return smart.detect and smart.notify and by_mark[mark] and not self._closed

    def _send_due(self) -> None:
        now = asyncio.get_running_loop().time()
        if notification := self._limiter.take(now, self._is_enabled_for):
            self._send(notification)
        if (delay := self._limiter.delay(now)) is not None:
            self._timer.schedule(delay)

    def _send(self, notification: Notification) -> None:
        settings, target = self._settings().notifications, self._target()
        if settings.command:
            self._deliveries.start(self._run_user_command(settings.command, notification))
        if protocol := target.protocol(settings.route):
            identifier = f"vt{os.urandom(6).hex()}"  # other instances share the terminal
            self._register_for_click(identifier, notification)
            multiplexer = escapes.find_multiplexer(target.variables)
            title, body = notification.title, notification.body
            self._write(escapes.encode(protocol, multiplexer, identifier, title, body))
            if multiplexer == "tmux" and settings.route == "auto":
                self._deliveries.start(self._resend_if_tmux_drops_it(notification))
        else:
            self._send_to_desktop_or_ring(notification)

    def _send_to_desktop_or_ring(self, notification: Notification) -> None:
        if self._target().has_desktop(self._settings().notifications.route):
            self._deliveries.start(self._show_on_desktop(notification))
        else:
            self._write(_BELL)

    def _write(self, data: bytes) -> None:
        if write := self._target().write:
            write(data)

    async def _run_user_command(self, command: Sequence[str], notification: Notification) -> None:
        # The title and the body account for any notifications that the rate limit merged into this.
        message = {**notification.record, "title": notification.title, "body": notification.body}
        program = await asyncio.to_thread(os.path.expanduser, command[0])
        try:
            result = await programs.run(
                [program, *command[1:]],
                self._target().variables,
                seconds=COMMAND_SECONDS,
                stdin=json.dumps(message).encode() + b"\n",
                capture=False,
            )
        except TimeoutError:
            problem = f"took over {COMMAND_SECONDS:g} seconds, and was ended"
        except OSError as error:
            problem = f"cannot be run: {error.strerror}"
        else:
            problem = f"failed with exit code {result.returncode}" if result.returncode else ""
        if problem:
            self._on_command_failed(f"{program} {problem}.")

    async def _resend_if_tmux_drops_it(self, notification: Notification) -> None:
        """tmux drops passthrough by default since 3.3, and with `on` if the window is hidden."""
        environ = self._target().variables
        if not (pane := environ.get("TMUX_PANE")):
            return
        question = ["tmux", "display", "-p", "-t", pane, "#{allow-passthrough},#{window_active}"]
        try:
            answer = await programs.run(question, environ, seconds=TMUX_SECONDS)
        except OSError:
            return
        allowed, _, visible = answer.stdout.decode(errors="replace").strip().partition(",")
        if allowed in ("0", "off") or (allowed in ("1", "on") and visible == "0"):
            self._send_to_desktop_or_ring(notification)

    async def _show_on_desktop(self, notification: Notification) -> None:
        """Try D-Bus, then osascript, then the bell."""
        target, texts = self._target(), (notification.title, notification.body)
        for address in target.bus_addresses():
            dbus = await asyncio.to_thread(importlib.import_module, "vaulterm.notify.dbus")
            self._service = self._service or dbus.NotificationService(self.on_click)
            if identifier := await self._service.show(address, *texts):
                self._register_for_click(identifier, notification)
                return
        if not (is_mac() and await programs.launch([*_OSASCRIPT, *texts], target.variables)):
            self._write(_BELL)

    def _register_for_click(self, identifier: str, notification: Notification) -> None:
        self._pane_ids[identifier] = notification.pane_id
        if len(self._pane_ids) > MAX_CLICKABLE:
            del self._pane_ids[next(iter(self._pane_ids))]
