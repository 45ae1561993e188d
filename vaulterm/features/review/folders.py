"""The folder in which a pane's program works, as a place to run git."""

import asyncio

from vaulterm.features.files.reach import find_reach, shown_reach
from vaulterm.smart.events import TmuxPane
from vaulterm.smart.programs.families import as_client
from vaulterm.transport.git.runner import Git
from vaulterm.workspace.commands.folders import folder_may_lag
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

CONNECT_POLL_SECONDS = 0.1


def tmux_pane_of(pane: Pane, wanted: str | None = None) -> TmuxPane | None:
    """That pane of the user's tmux, or by default the one in the foreground."""
    listed = pane.report.tmux if pane.report else ()
    return next((each for each in listed if (each.id == wanted if wanted else each.active)), None)


def likely_git_of(pane: Pane, tmux_pane: str | None) -> Git | None:
    """`git_of` by the last process report, or None if a fresh scan of the pane could differ."""
    inner, status = tmux_pane_of(pane, tmux_pane), pane.status
    front = inner or pane.report
    if not (front and pane.connected and status.settled) or (inner and not inner.active):
        return None
    behind_launcher = status.agent and status.pid not in [p.pid for p in front.foreground[:1]]
    folder = None if behind_launcher or folder_may_lag(pane) else shown_reach(pane).folder
    return Git(pane.machine, folder) if folder else None


async def git_of(pane: Pane, tmux_pane: str | None = None, *, log_in: bool = True) -> Git:
    """Git where the foreground program works now, or the one in that pane of the user's tmux."""
    while pane.state.connection == "connecting" and not pane.closed:  # noqa: ASYNC110
        await asyncio.sleep(CONNECT_POLL_SECONDS)
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected.")
    if folder := _starting_folder(pane):
        return Git(pane.machine, folder, log_in)
    inner = tmux_pane_of(pane, tmux_pane)
    if tmux_pane and not (inner and inner.active):
        return Git(pane.machine, _folder_of_hidden(inner), log_in)
    reach = await find_reach(pane)
    # Without a probe there is only what the shell has reported.
    folder = pane.status.cwd if reach.obstacle == "unknown" and not pane.report else reach.folder
    if (place := reach.place) and folder and place.program.pid not in place.pids[:2]:
        # Behind a launcher, an agent can move to a folder of its own.
        folder = await pane.machine.inspector.folder_of(place.program.pid) or folder
    if not folder:
        raise CommandError(reach.why)
    return Git(pane.machine, folder, log_in)


async def changed_file_count(pane: Pane, tmux_pane: str | None) -> int | None:
    """The uncommitted files where that program works. None if it is no checkout, or unknown."""
    try:
        git = await git_of(pane, tmux_pane)
    except CommandError:
        return None
    checkout = await git.machine.inspector.checkout(git.folder)
    return checkout.changed_files if checkout else None


def _starting_folder(pane: Pane) -> str | None:
    """The folder of a command that may still be starting, while its login shell is at home."""
    start, untouched = pane.start, pane.sensor and pane.sensor.typed_at < 0
    starting = start.command and untouched and not (pane.status.agent or pane.state.resumed)
    return start.cwd if starting and start.cwd and start.cwd.startswith("/") else None


def _folder_of_hidden(inner: TmuxPane | None) -> str:
    if inner is None:
        raise CommandError("That pane of your tmux is no longer there.")
    remote = any(as_client(each, inner.foreground, "") for each in inner.foreground[:1])
    if remote or inner.guest or not inner.cwd:
        raise CommandError("The folder of that pane of your tmux cannot be reached.")
    return inner.cwd
