"""A pane's folder and user, from its processes and from what its programs print."""

import math
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from vaulterm.base.text import clean
from vaulterm.smart.events import Process
from vaulterm.smart.foreground.titles import login_in
from vaulterm.smart.foreground.tracker import ForegroundSnapshot, ForegroundTracker
from vaulterm.smart.programs.families import as_client, belongs_to, name_of
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.scan.signals import MAX_PATH, Folder

MAX_USER = 60
_LOCAL_KINDS = ("editor", "monitor", "server", "build")  # a client under these is their tool


class _ReportedFolder(Struct):
    """A reported folder that no look at the processes has yet shown to be the shell's."""

    path: str
    at: float
    from_shell: bool
    owner: int | None = None


class FolderTracker:
    """Believes a reported folder for as long as the program that reported it is in front."""

    def __init__(self) -> None:
        self._real: str | None = None
        self._moved_at = -math.inf
        self._name: str | None = None  # the shell's name for the real one, such as a link's
        self._claim: _ReportedFolder | None = None
        self._own_host: str | None = None

    @property
    def cwd(self) -> str | None:
        return self._claim.path if self._claim else self._name or self._real

    def reported(self, folder: Folder, from_shell: bool, now: float) -> None:
        """`from_shell`: no command can have printed it."""
        if folder.host and from_shell:
            self._own_host = folder.host
        if not folder.host or self._own_host in (None, folder.host):
            self._claim = _ReportedFolder(folder.path, now, from_shell)

    def outdated_report_seen(self, path: str | None) -> None:
        self._real = self._real or _checked(path)

    def report_seen(
        self, path: str | None, front: int | None, asked_at: float, entered_at: float
    ) -> None:
        """`front` is the program in front, or None for a shell at its prompt."""
        if not (path := _checked(path)):
            return
        if path != self._real:
            self._real, self._name, self._moved_at = path, None, asked_at
        claim = self._claim
        if claim is None or asked_at < claim.at:
            return
        if claim.owner is not None:
            if claim.owner != front or self._moved_at == asked_at:
                self._claim = None
        elif front is None:
            # A shell that reports no prompts is known by the `cd` that comes with its folder.
            if claim.from_shell or self._moved_at >= entered_at:
                self._name = claim.path
            self._claim = None
        elif claim.from_shell and self._moved_at == asked_at:
            self._claim = None
        elif claim.from_shell:
            self._name, self._claim = claim.path, None
        else:
            claim.owner = front


def _checked(path: str | None) -> str | None:
    return clean(path, MAX_PATH) if path and path.startswith("/") else None


class Location(NamedTuple):
    cwd: str | None
    user: str | None = None
    folder_unknown: bool = False


def _hides_client(program: Program, seen: ForegroundSnapshot, attached: bool) -> bool:
    """A script may run the client, and may itself have an agent's name."""
    processes = (seen.tmux_pane or seen.report).foreground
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
        self._relay: tuple[str, int | None] | None = None
        self._login: str | None = None  # the last that a prompt behind that relay has shown

    def place(self, own_folder: str | None, prompt: str) -> Location:
        """`prompt`: what the cursor rests behind, if that looks like a shell's prompt."""
        front, titles, seen = self._front, self._front.titles, self._front.latest
        program = front.program()[0]
        reading = seen and (seen.tmux_pane or seen.report).reading
        attached = reading and reading.mode and not reading.mode.canonical
        contained = program and program.kind == "container" and program.hosts_shell and attached
        process = front.process  # whatever name a title gives it
        hidden = process and seen and _hides_client(process, seen, bool(attached))
        if program and (front.remote or contained or hidden):
            relay = program.name, program.pid
            if relay != self._relay:
                self._relay, self._login = relay, None
            titled = None if titles.is_own_prompt else titles.login
            if login := login_in(prompt.lstrip("[( ")) or (None if self._login else titled):
                self._login = clean(login.whole, MAX_USER)
            return Location(None, None if self._login == program.name else self._login, True)
        self._relay = None
        if guest := seen and (seen.tmux_pane or seen.report).guest:
            cwd = clean(guest.cwd, MAX_PATH) if guest.cwd else None
            return Location(cwd, clean(guest.user, MAX_USER), cwd is None)
        login, own = titles.login, titles.own
        if not seen and login and own and login.host == own.host and login.user != own.user:
            return Location(None, clean(login.user, MAX_USER), True)
        return Location(own_folder)
