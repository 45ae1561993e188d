"""Typing into a pane for a client, and showing the user who is doing it."""

import asyncio
from time import monotonic

from vaulterm.terminal.input.encode import encode_key, encode_paste
from vaulterm.terminal.input.events import Key
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

READY_SECONDS = 60.0  # the user may have a password to type
READY_POLL_SECONDS = 0.02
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
    if pane.state.connection == "reconnecting" and pane.state.question is None:
        raise CommandError(f"Pane {pane.id} is reconnecting, so it takes no input.")


async def send_to(pane: Pane, data: bytes, driver: str, *, enter: bool, paste: bool) -> None:
    await _until_ready(pane)
    pane.driven_by(driver)
    if paste:
        data = encode_paste(data, pane.emulator.modes)
    if data and enter and pane.status.agent:
        pane.write(data, "client")
        data = b""
        await asyncio.sleep(AGENT_ENTER_PAUSE)
        _require_linked(pane)
    if enter:
        data += encode_key(Key("enter"), pane.emulator.modes)
    pane.write(data, "client")


async def _until_ready(pane: Pane) -> None:
    deadline = monotonic() + READY_SECONDS
    _require_linked(pane)
    while not (pane.connected and pane.session.ready) and pane.state.question is None:
        if monotonic() > deadline:
            raise CommandError(
                f"Pane {pane.id} is still connecting after {READY_SECONDS:g} seconds, so "
                "nothing was typed. The app may be asking for a password."
            )
        await asyncio.sleep(READY_POLL_SECONDS)
        _require_linked(pane)
