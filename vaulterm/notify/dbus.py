"""The notification service on the D-Bus session bus."""

import asyncio
import contextlib
import html
import logging
from collections.abc import Callable
from typing import Any

from jeepney import DBusAddress, HeaderFields, MatchRule, message_bus, new_method_call
from jeepney.io.asyncio import DBusRouter, open_dbus_connection
from jeepney.wrappers import unwrap_msg

log = logging.getLogger(__name__)

DBUS_TIMEOUT = 5.0
MAX_QUEUED_CLICKS = 32

_NAME = "org.freedesktop.Notifications"
_PATH = "/org/freedesktop/Notifications"
_SERVICE = DBusAddress(_PATH, bus_name=_NAME, interface=_NAME)
_DEFAULT_EXPIRY = -1


class NotificationService:
    """Connects at the first notification, and again after any failure or for another bus."""

    def __init__(self, on_click: Callable[[str], None]) -> None:
        self._bus_address = ""
        self._on_click = on_click
        self._router: Any = None
        self._resources = contextlib.AsyncExitStack()
        self._lock = asyncio.Lock()

    async def show(self, bus_address: str, title: str, body: str) -> str | None:
        """The identifier that a click will carry, or None if nothing was shown."""
        async with self._lock:
            if bus_address != self._bus_address:
                await self.close()
                self._bus_address = bus_address
            # A connection kept from earlier may have died with its bus.
            for _attempt in range(2 if self._router else 1):
                try:
                    async with asyncio.timeout(DBUS_TIMEOUT):
                        return await self._notify(title, body)
                except Exception as error:  # jeepney's have no common base
                    log.info("no desktop notification: %s", type(error).__name__)
                    await self.close()
            return None

    async def close(self) -> None:
        self._router = None
        with contextlib.suppress(Exception):  # the router raises whatever ended its reader
            await self._resources.aclose()

    async def _notify(self, title: str, body: str) -> str:
        if self._router is None:
            await self._connect()
        (capabilities,) = await self._call(new_method_call(_SERVICE, "GetCapabilities"))
        if "body-markup" in capabilities:
            body = html.escape(body, quote=False)
        actions = ["default", "Show"] if "actions" in capabilities else []
        fields: tuple[object, ...] = ("Vaulterm", 0, "utilities-terminal", title, body, actions, {})
        (number,) = await self._call(
            new_method_call(_SERVICE, "Notify", "susssasa{sv}i", (*fields, _DEFAULT_EXPIRY))
        )
        return f"dbus-{number}"

    async def _connect(self) -> None:
        connection = await open_dbus_connection(self._bus_address)
        await self._resources.enter_async_context(connection)
        self._router = await self._resources.enter_async_context(DBusRouter(connection))
        click = {"type": "signal", "interface": _NAME, "member": "ActionInvoked", "path": _PATH}
        clicks = self._resources.enter_context(
            self._router.filter(MatchRule(**click), bufsize=MAX_QUEUED_CLICKS)
        )
        self._resources.callback(asyncio.create_task(self._report_clicks(clicks)).cancel)
        await self._call(message_bus.AddMatch(MatchRule(sender=_NAME, **click)))

    async def _call(self, message: Any) -> Any:
        return unwrap_msg(await self._router.send_and_get_reply(message))

    async def _report_clicks(self, clicks: asyncio.Queue[Any]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            signal = await clicks.get()
            if signal.header.fields.get(HeaderFields.signature) == "us":
                loop.call_soon(self._on_click, f"dbus-{signal.body[0]}")
