"""Typing into a pane for a client, and showing the user who is doing it."""

import asyncio
from time import monotonic

from vaulterm.terminal.input.encode import encode_key, encode_paste
from vaulterm.terminal.input.events import Key
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

READY_SECONDS = 60.0  # the user may have a password to type
READY_POLL_SECONDS = 0.02
DRIVER_SECONDS = 5.0
# Agents take an Enter that arrives together with text for part of a paste.
AGENT_ENTER_PAUSE = 0.2


def require_alive(pane: Pane) -> None:
    if pane.closed:
        raise CommandError(f"Pane {pane.id} was closed.")
    if pane.ended:
        code = pane.state.exit_code
        with_code = "" if code is None else f" with exit code {code}"
        raise CommandError(
            f"Pane {pane.id} has ended{with_code}. {pane.state.problem or ''}".strip()
        )


def _require_linked(pane: Pane) -> None:
    require_alive(pane)
    if pane.state.connection == "reconnecting":
        raise CommandError(f"Pane {pane.id} is reconnecting, so it takes no input.")


class Sender:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._releases: dict[Pane, asyncio.TimerHandle] = {}

    async def send(self, pane: Pane, data: bytes, driver: str, *, enter: bool, paste: bool) -> None:
        await self._until_ready(pane)
        if paste:
            data = encode_paste(data, pane.emulator.modes)
        if data and enter and pane.status.agent:
            self._write(pane, data, driver)
            data = b""
            await asyncio.sleep(AGENT_ENTER_PAUSE)
            _require_linked(pane)
        if enter:
            data += encode_key(Key("enter"), pane.emulator.modes)
        self._write(pane, data, driver)

    def close(self) -> None:
        for release in self._releases.values():
            release.cancel()

    async def _until_ready(self, pane: Pane) -> None:
        deadline = monotonic() + READY_SECONDS
        _require_linked(pane)
        while not (pane.connected and pane.session.ready):
            if monotonic() > deadline:
                raise CommandError(
                    f"Pane {pane.id} is still connecting after {READY_SECONDS:g} seconds, so "
                    "nothing was typed. The app may be asking for a password."
                )
            await asyncio.sleep(READY_POLL_SECONDS)
            _require_linked(pane)

    def _write(self, pane: Pane, data: bytes, driver: str) -> None:
        pane.write(data, "client")
        if release := self._releases.get(pane):
            release.cancel()
        loop = asyncio.get_running_loop()
        self._releases[pane] = loop.call_later(DRIVER_SECONDS, self._release, pane)
        self._show(pane, driver)

    def _release(self, pane: Pane) -> None:
        del self._releases[pane]
        self._show(pane, None)

    def _show(self, pane: Pane, driver: str | None) -> None:
        if pane.driver != driver:
            pane.driver = driver
            self._workspace.changed.emit()
