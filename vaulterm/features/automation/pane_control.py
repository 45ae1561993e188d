"""Typing into a pane for a client, and waiting for a state that takes account of what was typed."""

import asyncio
from collections.abc import Collection
from typing import Any

from vaulterm.terminal.input.encode import encode_key
from vaulterm.terminal.input.events import Key
from vaulterm.workspace.errors import CommandError, Forbidden, WaitTimeout
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_record, pane_state
from vaulterm.workspace.workspace import Workspace

READY_SECONDS = 60.0  # the user may have a password to type
# Agents take an Enter that arrives together with text for part of a paste.
AGENT_ENTER_SECONDS = 0.2
INTERRUPT = b"\x03"


def _require_alive(pane: Pane) -> None:
    if pane.closed:
        raise CommandError(f"Pane {pane.id} was closed.")
    if pane.ended:
        code = pane.state.exit_code
        with_code = "" if code is None else f" with exit code {code}"
        problem = pane.state.problem or ""
        raise CommandError(f"Pane {pane.id} has ended{with_code}. {problem}".strip())


def _require_input_accepted(pane: Pane) -> None:
    _require_alive(pane)
    if pane.state.connection == "reconnecting" and pane.state.question is None:
        raise CommandError(f"Pane {pane.id} is reconnecting, so it takes no input.")


def refuse_to_answer(pane: Pane, data: bytes, enter: bool) -> None:
    """Refuse MCP any key but Ctrl-C while the pane, or any window of a tmux in it, is asking."""
    is_asking = pane.status.questions or pane.state.question is not None
    if is_asking and (enter or data != INTERRUPT):
        raise Forbidden(
            f"Pane {pane.id} is asking the user a question, which MCP cannot answer. "
            "Tell them, and wait until they have answered it.",
        )


async def send_to(pane: Pane, data: bytes, driver: str, *, enter: bool, paste: bool) -> None:
    await _until_ready(pane)
    if driver == "MCP":
        refuse_to_answer(pane, data, enter)
    pane.set_typing_client(driver)
    if paste:
        data = pane.encode_paste(data)
    if data and enter and pane.status.agent:
        pane.write(data, "client")
        data = b""
        asked = _open_questions(pane)
        await asyncio.sleep(AGENT_ENTER_SECONDS + (pane.session.round_trip or 0))
        _require_input_accepted(pane)
        if pane.sensor:
            pane.sensor.read_screen()
        if _open_questions(pane) - asked:
            raise CommandError(
                f"The text was typed, but not Enter: a question came up in pane {pane.id}."
            )
    if enter:
        data += encode_key(Key("enter"), pane.emulator.modes)
    pane.write(data, "client")


def _open_questions(pane: Pane) -> set[tuple[str | None, float]]:
    return {(question.tmux_pane, question.since) for question in pane.status.questions}


async def _until_ready(pane: Pane) -> None:
    def is_starting() -> bool:
        typing_startup = pane.connected and not pane.session.ready
        return typing_startup or pane.state.connection == "connecting"

    try:
        async with asyncio.timeout(READY_SECONDS):
            await pane.wait_until(lambda: pane.state.question is not None or not is_starting())
    except TimeoutError:
        raise CommandError(
            f"Pane {pane.id} is still connecting after {READY_SECONDS:g} seconds, so "
            "nothing was typed. The app may be asking for a password."
        ) from None
    _require_input_accepted(pane)


async def wait_for_state(
    workspace: Workspace,
    pane: Pane,
    states: Collection[str],
    reasons: Collection[str],
    timeout: float | None,
) -> dict[str, Any]:
    """Wait for one of the states. Returns the pane's record of that moment, however brief."""
    outcome: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()

    def check(changed: Pane = pane) -> None:
        if changed is pane and not outcome.done():
            try:
                if _has_reached(pane, states, reasons):
                    outcome.set_result(pane_record(pane, workspace.tab_of(pane)))
            except CommandError as error:
                outcome.set_exception(error)

    events = workspace.pane_events
    signals = (events.status_changed, events.connection_changed, events.became_ready, events.closed)
    disconnects = [
        *(each.connect(check) for each in signals),
        workspace.config_changed.connect(check),
    ]
    try:
        check()
        async with asyncio.timeout(timeout):
            while not outcome.done():
                await asyncio.wait([outcome], timeout=1.0)
                check()
    except TimeoutError:
        if not outcome.done():
            raise WaitTimeout(f"Timed out after {timeout:g} seconds. {_state_text(pane)}") from None
    finally:
        for disconnect in disconnects:
            disconnect()
    return outcome.result()


def _has_reached(pane: Pane, states: Collection[str], reasons: Collection[str]) -> bool:
    if pane.ended and not pane.closed and "ended" in states:
        return True
    _require_alive(pane)
    state = pane_state(pane)
    if state is None and set(states) != {"ended"}:
        raise CommandError("Smart panes are off, so `ended` is the only state to wait for.")
    awaits_login = not pane.connected and pane.status.reason == "prompt"
    if not (awaits_login or (pane.connected and pane.session.ready and pane.status.settled)):
        return False
    reason_matches = state != "needs_you" or not reasons or pane.status.reason in reasons
    return state in states and reason_matches


def _state_text(pane: Pane) -> str:
    state = pane_state(pane) if pane.connected else None
    reason = f" ({pane.status.reason})" if state and pane.status.reason else ""
    stale = "" if pane.status.settled or not state else ", as far as is known"
    return f"Pane {pane.id} is {state or pane.state.connection}{reason}{stale}."
