"""Waiting for a pane to reach a state that takes account of all that was typed."""

import asyncio
from collections.abc import Collection
from typing import Any

from vaulterm.api.http import Refusal
from vaulterm.api.sending import READY_POLL_SECONDS, require_alive
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_record, pane_state
from vaulterm.workspace.workspace import Workspace


async def wait_for_state(
    workspace: Workspace,
    pane: Pane,
    states: Collection[str],
    reasons: Collection[str],
    timeout: float | None,
) -> dict[str, Any]:
    """The pane as it was at that moment, even if the state lasted no longer."""
    outcome: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()

    def check(changed: Pane = pane) -> None:
        if changed is pane and not outcome.done():
            try:
                if _has_reached(pane, states, reasons):
                    outcome.set_result(pane_record(pane, workspace.tab_of(pane)))
            except CommandError as error:
                outcome.set_exception(error)

    signals = (workspace.pane_updated, workspace.pane_closed)
    disconnects = [*(each.connect(check) for each in signals), workspace.configured.connect(check)]
    try:
        check()
        async with asyncio.timeout(timeout):
            while not outcome.done():
                # No signal says that a session has become ready.
                await asyncio.wait([outcome], timeout=_poll_seconds(pane))
                check()
    except TimeoutError:
        if not outcome.done():
            raise Refusal(408, f"Timed out after {timeout:g} seconds. {_describe(pane)}") from None
    finally:
        for disconnect in disconnects:
            disconnect()
    return outcome.result()


def _poll_seconds(pane: Pane) -> float:
    return READY_POLL_SECONDS if pane.connected and not pane.session.ready else 1.0


def _has_reached(pane: Pane, states: Collection[str], reasons: Collection[str]) -> bool:
    if pane.ended and not pane.closed and "ended" in states:
        return True
    require_alive(pane)
    state = pane_state(pane)
    if state is None and set(states) != {"ended"}:
        raise CommandError("Smart panes are off, so `ended` is the only state to wait for.")
    awaits_login = not pane.connected and pane.status.reason == "prompt"
    if not (awaits_login or (pane.connected and pane.session.ready and pane.status.settled)):
        return False
    return state in states and (
        state != "needs_you" or not reasons or pane.status.reason in reasons
    )


def _describe(pane: Pane) -> str:
    state = pane_state(pane) if pane.connected else None
    reason = f" ({pane.status.reason})" if state and pane.status.reason else ""
    stale = "" if pane.status.settled or not state else ", as far as is known"
    return f"Pane {pane.id} is {state or pane.state.connection}{reason}{stale}."
