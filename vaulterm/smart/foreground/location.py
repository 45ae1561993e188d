"""A pane's folder and user, from its processes and from what its programs print."""

import math
from itertools import takewhile

from msgspec import Struct

from vaulterm.base.text import clean
from vaulterm.smart.events import Process
from vaulterm.smart.foreground.titles import parse_login
from vaulterm.smart.foreground.tracker import ForegroundSnapshot, ForegroundTracker
from vaulterm.smart.programs.families import as_client, belongs_to, name_of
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


class FolderTracker:
    """Believes a reported folder for as long as the program that reported it is in front."""

    def __init__(self) -> None:
        self._real: str | None = None  # from the process reports
        self._moved_at = -math.inf
        self._name: str | None = None  # the shell's name for the real one, such as a link's
        self._reported: _ReportedFolder | None = None
        self._own_host: str | None = None

    @property
    def cwd(self) -> str | None:
        return self._reported.path if self._reported else self._name or self._real

    def folder_reported(self, folder: FolderReported, from_shell: bool, now: float) -> None:
        """Take a reported folder. `from_shell`: no command was running, so the shell sent it."""
        if folder.host and from_shell:
            self._own_host = folder.host
        if not folder.host or self._own_host in (None, folder.host):
            self._reported = _ReportedFolder(folder.path, now, from_shell)

    def outdated_report_seen(self, path: str | None) -> None:
        self._real = self._real or _clean_path(path)

    def report_seen(
        self, path: str | None, front: int | None, asked_at: float, entered_at: float
    ) -> None:
        """Take the probe's folder. `front` is the foreground program, or None at a prompt."""
        if not (path := _clean_path(path)):
            return
        if path != self._real:
            self._real, self._name, self._moved_at = path, None, asked_at
        reported = self._reported
        if reported is None or asked_at < reported.at:
            return
        if reported.owner is not None:
            if reported.owner != front or self._moved_at == asked_at:
                self._reported = None
        elif front is None:
            # A shell that reports no prompts is known by the `cd` that comes with its folder.
            if reported.from_shell or self._moved_at >= entered_at:
                self._name = reported.path
            self._reported = None
        elif reported.from_shell and self._moved_at == asked_at:
            self._reported = None
        elif reported.from_shell:
            self._name, self._reported = reported.path, None
        else:
            reported.owner = front


def _clean_path(path: str | None) -> str | None:
    return clean(path, MAX_PATH) if path and path.startswith("/") else None


def _runs_client(program: Program, seen: ForegroundSnapshot, attached: bool) -> bool:
    """Whether the program runs ssh, docker or the like, as a script named like an agent may."""
    processes = seen.terminal.foreground
    if program.kind == "remote":
        return True
    if program.agent:
        processes = tuple(takewhile(_is_script_or_client, processes))
    elif program.kind in _LOCAL_KINDS or not attached:
        return False
    return any(as_client(each, processes) for each in processes)


def _is_script_or_client(process: Process) -> bool:
    return belongs_to(name_of(process), "script_shells") or bool(as_client(process, ()))


class LocationTracker:
    """Gives the user and folder on view, which `sudo -i`, `su`, `ssh` and `docker exec` change."""

    def __init__(self, front: ForegroundTracker) -> None:
        self._front = front
        self._relay: tuple[str, int | None] | None = None  # the name and pid of ssh or the like
        self._login: str | None = None  # the last that a prompt behind that relay has shown

    def locate(self, own_folder: str | None, prompt: str) -> tuple[str | None, str | None, bool]:
        """The folder, the user, and whether the folder cannot be known.

        `prompt` is the text before the cursor, if that looks like a shell's prompt.
        """
        front, titles, seen = self._front, self._front.titles, self._front.latest
        program = front.program
        reading = seen and seen.terminal.reading
        attached = reading and reading.mode and not reading.mode.canonical
        contained = program and program.kind == "container" and program.hosts_shell and attached
        process = front.process  # whatever name a title gives it
        hidden = process and seen and _runs_client(process, seen, bool(attached))
        if program and (front.remote or contained or hidden):
            relay = program.name, program.pid
            if relay != self._relay:
                self._relay, self._login = relay, None
            titled = None if titles.is_own_prompt else titles.login
            if login := parse_login(prompt.lstrip("[( ")) or (None if self._login else titled):
                self._login = clean(login.whole, MAX_USER)
            return None, None if self._login == program.name else self._login, True
        self._relay = None
        if guest := seen and seen.terminal.guest:
            cwd = clean(guest.cwd, MAX_PATH) if guest.cwd else None
            return cwd, clean(guest.user, MAX_USER), cwd is None
        login, own = titles.login, titles.own_login
        if not seen and login and own and login.host == own.host and login.user != own.user:
            return None, clean(login.user, MAX_USER), True
        return own_folder, None, False
