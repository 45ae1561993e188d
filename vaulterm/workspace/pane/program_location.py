"""Where a pane's program works, for an action. `Pane.cwd` can be a `cd` behind."""

import asyncio
import contextlib
from time import monotonic
from typing import Literal, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from vaulterm.base.text import clean
from vaulterm.smart.attention.activity import PROGRAM_TIMEOUT, REPORT_MARGIN
from vaulterm.smart.events import TmuxPane
from vaulterm.smart.programs.families import as_client
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

# "elsewhere": the program sees other files than the login, as behind ssh or in a container.
# "account": it runs as another user, so only a full path means the same to both.
Obstacle: TypeAlias = Literal["elsewhere", "account", "unknown"]


class ProgramLocation(NamedTuple):
    """The folder of a pane's program, or the obstacle that keeps the pane's login from it."""

    folder: str | None = None
    obstacle: Obstacle | None = None
    explanation: str = "This pane's folder is not known."  # for when there is no `folder`
    place: ProgramPlace | None = None  # the probe's answer, if it was asked

    @property
    def program_pids(self) -> list[int]:
        """The program first, then its launchers and children. None of another tmux window."""
        if not self.place:
            return []
        return list(dict.fromkeys((self.place.program.pid, *self.place.pids[1:])))

    def can_resolve(self, path: str) -> bool:
        """Whether this path, as typed, can only mean what it means to the login."""
        path = path.lstrip()
        if self.obstacle:
            return self.obstacle != "elsewhere" and path.startswith("/")
        return self.folder is not None or path.startswith(("/", "~"))

    def has_new_obstacle(self, before: "ProgramLocation") -> bool:
        if self.obstacle == "elsewhere":
            return before.obstacle != "elsewhere"
        return self.obstacle is not None and before.obstacle is None


_cache: WeakKeyDictionary[Pane, tuple[ProgramLocation, object]] = WeakKeyDictionary()


def folder_may_lag(pane: Pane) -> bool:
    """Whether a shell in the pane has had input whose outcome has not been seen yet."""
    status, report = pane.status, pane.report
    if not (pane.connected and pane.sensor and status.cwd) or status.user:
        return False
    tmux_pane = find_tmux_pane(pane)
    at_tmux_prompt = tmux_pane and not tmux_pane.foreground
    if report and (at_tmux_prompt or (report.foreground and status.kind == "shell")):
        # A shell inside another program counts as settled by the clock, so go by the report.
        return report.asked_at < pane.sensor.typed_at + REPORT_MARGIN
    # Shell integration names the `make` of `cd app && make` before any folder is reported.
    no_program_seen = status.kind == "shell" or status.pid is None
    return no_program_seen and (not status.settled or status.state == "running")


def find_tmux_pane(pane: Pane, pane_id: str | None = None) -> TmuxPane | None:
    """That pane of the user's tmux, or by default the active one."""
    listed = pane.report.tmux if pane.report else ()
    return next((each for each in listed if (each.id == pane_id if pane_id else each.active)), None)


def cached_location(pane: Pane) -> ProgramLocation | None:
    """The last result of `locate_program`, while the same processes are in the foreground."""
    location, foreground = _cache.get(pane, (None, None))
    return location if pane.report and foreground == _foreground_key(pane) else None


def last_known_location(pane: Pane) -> ProgramLocation:
    """The location by the pane's status. It needs no round trip, but may be out of date."""
    status = pane.status
    if (cached := cached_location(pane)) and cached.obstacle:
        return cached  # the status does not show every obstacle
    if status.kind == "remote":
        return _elsewhere(pane, "is on another machine")
    if status.folder_unknown and not status.user:
        return _elsewhere(pane, "is on another machine or in a container")
    if status.user:
        return _other_account(status.user)
    return ProgramLocation(pane.cwd if status.cwd else None)


async def locate_program(pane: Pane) -> ProgramLocation:
    """Ask the probe, after any `cd` just entered. A title can add an obstacle, never remove one."""
    if not pane.sensor:
        return ProgramLocation()  # with smart panes off, the user wants nothing looked at
    foreground = _foreground_key(pane)
    await _wait_for_shell(pane)
    try:
        location = _location_of(pane, await pane.session.locate())
    except MachineError as error:
        location = last_known_location(pane)
        if not location.obstacle:
            text = f"Where this pane's program runs is not known. {error}"
            location = ProgramLocation(None, "unknown", text)
        elif location.obstacle == "account":
            location = location._replace(obstacle="unknown")
    _cache[pane] = location, foreground
    return location


async def current_folder(pane: Pane) -> str | None:
    """The pane's folder, after any `cd` just entered. Without one, it returns at once."""
    if not folder_may_lag(pane):
        return pane.cwd
    asking = asyncio.create_task(_ask_for_folder(pane))
    catching_up = asyncio.create_task(pane.wait_until(lambda: not folder_may_lag(pane)))
    try:
        await asyncio.wait([asking, catching_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        asking.cancel()
        catching_up.cancel()
    answer = asking.result() if asking.done() and folder_may_lag(pane) else None
    return answer or pane.cwd


async def checkout_folder(pane: Pane, tmux_pane_id: str | None = None) -> str:
    """The folder for git, of the foreground program or of that tmux pane. Raises if unknown."""
    await pane.wait_until(lambda: pane.state.connection != "connecting")
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected.")
    start = pane.start
    starting = start.command and pane.is_untouched and not (pane.status.agent or pane.state.resumed)
    if starting and start.cwd and start.cwd.startswith("/"):
        return start.cwd  # the login shell may still be in another folder, reading its profile
    tmux_pane = find_tmux_pane(pane, tmux_pane_id)
    if tmux_pane_id and not (tmux_pane and tmux_pane.active):
        return _folder_of_inactive(tmux_pane)
    location = await locate_program(pane)
    folder, place = location.folder, location.place
    if location.obstacle == "unknown" and not pane.report:
        folder = pane.status.cwd  # without a probe there is only the shell's own report
    if not folder:
        raise CommandError(location.explanation)
    if place and place.program.pid not in place.pids[:2]:
        # Behind a launcher, an agent can move to a folder of its own.
        return await pane.machine.inspector.folder_of(place.program.pid) or folder
    return folder


async def _ask_for_folder(pane: Pane) -> str | None:
    await _wait_for_shell(pane)
    if not (report := pane.report):
        return None
    # One round trip, where `locate` takes several. It needs /proc and the pane's own shell.
    inspector = pane.machine.inspector
    if not report.foreground and (folder := await inspector.folder_of(report.shell.pid)):
        return folder
    location = await locate_program(pane)
    return location.place.cwd if location.place and location.obstacle != "elsewhere" else None


async def _wait_for_shell(pane: Pane) -> None:
    """Wait until the pane's folder is up to date, or its shell has had time to take its line."""
    if not pane.sensor:
        return
    round_trip = pane.session.round_trip or 0.0
    if not pane.report:
        seconds = PROGRAM_TIMEOUT + round_trip  # for the shell's own report
    elif pane.report.tmux:
        seconds = REPORT_MARGIN - round_trip  # the first round trip only finds tmux's client
    else:
        seconds = REPORT_MARGIN
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(max(0, pane.sensor.typed_at + seconds - monotonic())):
            await pane.wait_until(lambda: not folder_may_lag(pane))


def _location_of(pane: Pane, place: ProgramPlace) -> ProgramLocation:
    status, report = pane.status, pane.report
    if place.clients:
        client = place.clients[0]
        where = "on another machine" if client.kind == "remote" else "in a container"
        location = _elsewhere(pane, f"is {where}, through {client.name}")
    elif not place.same_files:
        location = _elsewhere(pane, "sees other files, in a sandbox or a chroot")
    elif status.kind == "remote" and place.pids[1:] and status.pid in (None, *place.pids):
        location = _elsewhere(pane, "is on another machine")  # by its title, or a user's rule
    elif place.account:
        location = _other_account(place.account)
    elif status.cwd and report and not report.tmux:
        # `pane.cwd` is the shell's own name for the folder, such as a link's, so prefer it.
        moved = place.cwd and (place.cwd != report.cwd or folder_may_lag(pane))
        location = ProgramLocation(place.cwd if moved else pane.cwd)
    else:
        location = ProgramLocation(place.cwd)
    return location._replace(place=place)


def _folder_of_inactive(tmux_pane: TmuxPane | None) -> str:
    if tmux_pane is None:
        raise CommandError("That pane of your tmux is no longer there.")
    processes = tmux_pane.foreground
    remote = processes and as_client(processes[0], processes, "")
    if remote or tmux_pane.other_user or not tmux_pane.cwd:
        raise CommandError("The folder of that pane of your tmux cannot be reached.")
    return tmux_pane.cwd


def _foreground_key(pane: Pane) -> object:
    return pane.report and (pane.report.shell, pane.report.visible_processes)


def _elsewhere(pane: Pane, predicate: str) -> ProgramLocation:
    machine = pane.machine.name if pane.machine.is_local else pane.host_label
    text = f"This pane's program {predicate}, and files only reach {machine}."
    return ProgramLocation(None, "elsewhere", text)


def _other_account(name: str) -> ProgramLocation:
    text = f"This pane's program runs as {clean(name, 60)}, and files travel by your own account."
    return ProgramLocation(None, "account", text)
