"""A pane's folder for an action. `Pane.cwd` can be a `cd` behind for a few round trips."""

import asyncio
import contextlib
from time import monotonic

from vaulterm.smart.attention.activity import PROGRAM_TIMEOUT, REPORT_MARGIN
from vaulterm.transport.errors import MachineError
from vaulterm.workspace.pane.pane import Pane

POLL_SECONDS = 0.02


def folder_may_lag(pane: Pane) -> bool:
    """Whether a shell in the pane has had input whose outcome has not been seen yet."""
    status, report = pane.status, pane.report
    if not (pane.connected and pane.sensor and status.cwd) or status.user:
        return False
    in_tmux = report and any(each.active and not each.foreground for each in report.tmux)
    if report and (in_tmux or (report.foreground and status.kind == "shell")):
        # A shell inside another program counts as settled by the clock, so go by the report.
        return report.asked_at < pane.sensor.typed_at + REPORT_MARGIN
    # Shell integration names the `make` of `cd app && make` before any folder is reported.
    unseen = status.kind == "shell" or status.pid is None
    return unseen and (not status.settled or status.state == "running")


async def current_folder(pane: Pane) -> str | None:
    """The pane's folder, after any `cd` that was just entered. Otherwise it does not wait."""
    if not folder_may_lag(pane):
        return pane.cwd
    asking = asyncio.create_task(_ask_probe(pane))
    try:
        while folder_may_lag(pane):
            if asking.done():
                return asking.result() or pane.cwd
            await asyncio.wait([asking], timeout=POLL_SECONDS)
    finally:
        asking.cancel()
    return pane.cwd


async def _ask_probe(pane: Pane) -> str | None:
    """The folder once the shell has had time to take its line, or None if that cannot be told."""
    report, round_trip = pane.report, pane.session.round_trip or 0.0
    since_key = monotonic() - pane.sensor.typed_at if pane.sensor else 0.0
    if not report:  # leave time for the shell's own report
        await asyncio.sleep(PROGRAM_TIMEOUT + round_trip - since_key)
        return None
    # The first round trip into a multiplexer only finds its client, so it counts as waiting.
    await asyncio.sleep(REPORT_MARGIN - since_key - (round_trip if report.tmux else 0.0))
    # One round trip, where `locate` takes several. It needs /proc and the pane's own shell.
    inspector = pane.machine.inspector
    if not report.foreground and (found := await inspector.folder_of(report.shell.pid)):
        return found
    with contextlib.suppress(MachineError):
        place = await pane.session.locate()
        return place.cwd if place.same_files and not place.clients else None
    return None
