"""A pane's folder and user, from its processes and from what its programs print."""

import math
from itertools import takewhile

from msgspec import Struct

from vaulterm.base.text import clean
from vaulterm.smart.events import Process, ProcessReport
from vaulterm.smart.foreground.titles import USER_AT_HOST
from vaulterm.smart.foreground.tracker import ForegroundSnapshot, ForegroundTracker
from vaulterm.smart.programs.families import as_client, belongs_to, process_name
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.scan.signals import MAX_PATH, FolderReported

MAX_USER = 60
_LOCAL_KINDS = ("editor", "monitor", "server", "build")  # a client under these is their tool


class _ReportedFolder(Struct):
    """A folder from OSC 7 or the like, which no process report has yet shown to be the shell's."""

    path: str
    at: float
    from_shell: bool
    owner: int | None = None


class LocationTracker:
    """Follows the folder and the user, which `sudo -i`, `su`, `ssh` and `docker exec` change.

    A reported folder is trusted for as long as the program that reported it is in front.
    """

    def __init__(self, tracker: ForegroundTracker) -> None:
        self._tracker = tracker
        self._relay: tuple[str, int | None] | None = None  # the name and pid of ssh or the like
        self._login: str | None = None  # the last user@host shown behind that relay
        self._probed_path: str | None = None  # from the process reports
        self._moved_at = -math.inf
        self._shell_path: str | None = None  # the shell's name for that folder, such as a symlink
        self._reported: _ReportedFolder | None = None
        self._own_host: str | None = None

    def on_folder_reported(self, folder: FolderReported, entered_at: float, now: float) -> None:
        tracker = self._tracker
        if tracker.remote and tracker.report:
            return
        from_shell = tracker.shell_reported_at >= entered_at and not tracker.command
        if folder.host and from_shell:
            self._own_host = folder.host
        if not folder.host or self._own_host in (None, folder.host):
            self._reported = _ReportedFolder(folder.path, now, from_shell)

    def on_report(self, report: ProcessReport, entered_at: float) -> None:
        tracker, asked_at = self._tracker, report.asked_at
        if tracker.report is not report:  # the shell has reported since
            self._probed_path = self._probed_path or _clean_path(report.cwd)
            return
        if not (path := _clean_path((tracker.tmux_pane or report).cwd)):
            return
        idle = tracker.at_prompt or tracker.tmux_at_prompt
        owner = None if idle else tracker.pid or report.shell.pid
        if path != self._probed_path:
            self._probed_path, self._shell_path, self._moved_at = path, None, asked_at
        reported = self._reported
        if reported is None or asked_at < reported.at:
            return
        if reported.owner is not None:
            if reported.owner != owner or self._moved_at == asked_at:
                self._reported = None
        elif owner is None:
            # A shell that reports no prompts is known by the `cd` that comes with its folder.
            if reported.from_shell or self._moved_at >= entered_at:
                self._shell_path = reported.path
            self._reported = None
        elif reported.from_shell:
            if self._moved_at != asked_at:
                self._shell_path = reported.path
            self._reported = None
        else:
            reported.owner = owner

    def locate(self, prompt: str) -> tuple[str | None, str | None, bool]:
        """The folder, the user, and whether the folder cannot be known.

        `prompt` is the text before the cursor, if that looks like a shell's prompt.
        """
        tracker, titles, snapshot = self._tracker, self._tracker.titles, self._tracker.latest
        program = tracker.program
        reading = snapshot and snapshot.terminal.reading
        attached = reading and reading.mode and not reading.mode.canonical
        contained = program and program.kind == "container" and program.hosts_shell and attached
        process = tracker.process  # whatever name a title gives it
        hidden = process and snapshot and _runs_client(process, snapshot, bool(attached))
        if program and (tracker.remote or contained or hidden):
            relay = program.name, program.pid
            if relay != self._relay:
                self._relay, self._login = relay, None
            titled = None if titles.is_own_prompt else titles.login
            prompted = USER_AT_HOST.match(prompt.lstrip("[( "))
            if login := prompted or (None if self._login else titled):
                self._login = clean(login["login"], MAX_USER)
            return None, None if self._login == program.name else self._login, True
        self._relay = None
        if other_user := snapshot and snapshot.terminal.other_user:
            cwd = clean(other_user.cwd, MAX_PATH) if other_user.cwd else None
            return cwd, clean(other_user.user, MAX_USER), cwd is None
        login, own = titles.login, titles.own_login
        if not snapshot and titles.is_own_prompt and login and own and login["user"] != own["user"]:
            return None, clean(login["user"], MAX_USER), True
        folder = self._reported.path if self._reported else self._shell_path or self._probed_path
        return folder, None, False


def _clean_path(path: str | None) -> str | None:
    return clean(path, MAX_PATH) if path and path.startswith("/") else None


def _runs_client(program: Program, snapshot: ForegroundSnapshot, attached: bool) -> bool:
    """Whether the program runs ssh, docker or the like, as a script named like an agent may."""
    processes = snapshot.terminal.foreground
    if program.kind == "remote":
        return True
    if program.agent:
        processes = tuple(takewhile(_is_script_or_client, processes))
    elif program.kind in _LOCAL_KINDS or not attached:
        return False
    return any(as_client(each, processes) for each in processes)


def _is_script_or_client(process: Process) -> bool:
    return belongs_to(process_name(process), "script_shells") or bool(as_client(process, ()))
