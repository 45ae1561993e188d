"""Running again what was lost with a shell, in one pane or in all."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from vaulterm.features.agents.conversations import resumable_agent, resume_conversation
from vaulterm.features.reruns.feature import NOTHING_LOST, RerunsFeature
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, explain_error
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

command = CommandSection("Projects")


class _Rerun(NamedTuple):
    description: str
    run: Callable[[], Awaitable[None]]


def _rerun_of(workspace: Workspace, pane: Pane | None) -> _Rerun | None:
    reruns = workspace.feature_state[RerunsFeature]
    if pane and (ran := reruns.lost(pane)):
        description = ran.line if ran.whole else f"(typed, not run) {ran.line}"
        return _Rerun(description, partial(reruns.rerun, pane, ran))
    if pane and (agent := resumable_agent(pane)):
        return _Rerun(f"resume {agent}", partial(resume_conversation, pane, workspace))
    return None


def _any_pane_can_rerun(window: Window) -> bool:
    return any(_rerun_of(window.workspace, pane) for pane in window.workspace.panes())


@command("pane.rerun", "Run Again", key="U", when=lambda w: _rerun_of(w.workspace, w.focused))
async def rerun(ctx: Context, pane: Pane) -> str:
    """Run again what ran in the pane before its shell was lost. Gives the line."""
    if (found := _rerun_of(ctx.workspace, pane)) is None:
        idle = pane.connected and not pane.busy
        raise CommandError(NOTHING_LOST if idle else "This pane is not at its prompt.")
    await found.run()
    return found.description


@command("pane.rerun-all", "Run Again in All Panes", when=_any_pane_can_rerun)
async def rerun_all(ctx: Context) -> str | None:
    """List what each pane lost with its shell, then run it all again. Gives the list."""
    found = [
        (f"{number} {pane.host_label}", lost)
        for number, tab in enumerate(ctx.workspace.tabs, 1)
        for pane in tab
        if (lost := _rerun_of(ctx.workspace, pane))
    ]
    if not found:
        raise CommandError("No pane that is at its prompt has lost a command.")
    width = max(len(place) for place, _ in found)
    listing = "\n".join(f"{place:{width}}  {lost.description}" for place, lost in found)
    if not await ctx.confirm("Run these again?", listing):
        return None
    outcomes = await asyncio.gather(*(lost.run() for _, lost in found), return_exceptions=True)
    if errors := [explain_error(each) for each in outcomes if each]:
        raise CommandError(" ".join([*errors, f"{len(found) - len(errors)} of {len(found)} ran."]))
    return listing
