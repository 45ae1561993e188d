"""Git in the folder where a pane's program works."""

from vaulterm.transport.git.runner import Git
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import (
    checkout_folder,
    find_tmux_pane,
    folder_may_lag,
    last_known_location,
)


async def git_of(pane: Pane, tmux_pane: str | None = None, *, log_in: bool = True) -> Git:
    """Git where the foreground program works now, or the one in that pane of the user's tmux."""
    folder = await checkout_folder(pane, tmux_pane)
    return Git(pane.machine, folder, log_in)


def likely_git_of(pane: Pane, tmux_pane: str | None) -> Git | None:
    """`git_of` by the last process report, or None if a fresh scan of the pane could differ."""
    listed, status = find_tmux_pane(pane, tmux_pane), pane.status
    terminal = listed or pane.report
    is_hidden = listed and not listed.active
    if is_hidden or not (terminal and pane.connected and status.settled):
        return None
    behind_launcher = status.agent and status.pid not in [p.pid for p in terminal.foreground[:1]]
    folder = None if behind_launcher or folder_may_lag(pane) else last_known_location(pane).folder
    return Git(pane.machine, folder) if folder else None


async def changed_file_count(pane: Pane, tmux_pane: str | None) -> int | None:
    """The uncommitted files where that program works. None if it is no checkout, or unknown."""
    try:
        folder = await checkout_folder(pane, tmux_pane)
    except CommandError:
        return None
    checkout = await pane.machine.inspector.checkout(folder)
    return checkout.changed_files if checkout else None
