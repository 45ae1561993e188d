"""Whether files can be sent to where a pane's program runs. They travel only by its login."""

from typing import Literal, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from vaulterm.base.text import clean
from vaulterm.smart.programs.families import name_of
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.workspace.commands.folders import current_folder
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

# "elsewhere": the program sees other files than the login, as behind ssh or in a container.
# "account": it runs as another user, so only a full path means the same to both.
Obstacle: TypeAlias = Literal["elsewhere", "account", "unknown"]


class Reach(NamedTuple):
    """Whether the pane's login sees the same files as its program, and if not, why not."""

    folder: str | None = None  # the program's, if it is known and nothing is in the way
    obstacle: Obstacle | None = None
    why: str = "This pane's folder is not known."
    place: ProgramPlace | None = None

    @property
    def program_pids(self) -> list[int]:
        """The program first, then its launchers and children. None of another tmux window."""
        if not self.place:
            return []
        return list(dict.fromkeys((self.place.program.pid, *self.place.pids[1:])))

    def can_use(self, path: str) -> bool:
        """Whether this path, as typed, can only mean what it means to the login."""
        path = path.lstrip()
        if self.obstacle:
            return self.obstacle != "elsewhere" and path.startswith("/")
        return self.folder is not None or path.startswith(("/", "~"))

    def is_worse_than(self, before: "Reach") -> bool:
        """Whether there is an obstacle that the user was not told of."""
        if self.obstacle == "elsewhere":
            return before.obstacle != "elsewhere"
        return self.obstacle is not None and before.obstacle is None

    def has_program_of(self, before: "Reach") -> bool:
        if not (self.place and before.place):
            return self.place is before.place
        now, then = self.place.program, before.place.program
        return (now.pid, name_of(now)) == (then.pid, name_of(then))


_last_reach: WeakKeyDictionary[Pane, tuple[Reach, object]] = WeakKeyDictionary()


def last_found(pane: Pane) -> Reach | None:
    """What `find_reach` gave, for as long as the probe reports the same processes in front."""
    reach, front = _last_reach.get(pane, (None, None))
    return reach if pane.report and front == _foreground_key(pane) else None


def shown_reach(pane: Pane) -> Reach:
    """The Reach from the pane's status. It needs no round trip, but may be out of date."""
    status = pane.status
    if (found := last_found(pane)) and found.obstacle:
        return found  # the header does not show every obstacle
    if status.kind == "remote":
        return _unreachable(pane, "is on another machine")
    if status.folder_unknown and not status.user:
        return _unreachable(pane, "is on another machine or in a container")
    if status.user:
        return _other_account(status.user)
    return Reach(pane.cwd if status.cwd else None)


async def find_reach(pane: Pane) -> Reach:
    """The Reach from a fresh process report. A title can add an obstacle, never remove one."""
    front = _foreground_key(pane)
    _last_reach[pane] = (reach := await _reach_from_probe(pane)), front
    return reach


def _foreground_key(pane: Pane) -> object:
    return pane.report and (pane.report.shell, pane.report.on_view)


async def _reach_from_probe(pane: Pane) -> Reach:
    if not pane.sensor:
        return Reach()  # with smart panes off, the user has asked that nothing be looked at
    folder = await current_folder(pane)
    try:
        place = await pane.session.locate()
    except MachineError as error:
        if (shown := shown_reach(pane)).obstacle:
            return shown if shown.obstacle == "elsewhere" else shown._replace(obstacle="unknown")
        return Reach(None, "unknown", f"Where this pane's program runs is not known. {error}")
    if place.clients:
        client = place.clients[0]
        where = "on another machine" if client.kind == "remote" else "in a container"
        reach = _unreachable(pane, f"is {where}, through {client.name}")
    elif not place.same_files:
        reach = _unreachable(pane, "sees other files, in a sandbox or a chroot")
    elif pane.status.kind == "remote" and place.pids[1:] and pane.status.pid in (None, *place.pids):
        reach = _unreachable(pane, "is on another machine")  # by its title, or a rule of the user's
    elif place.account:
        reach = _other_account(place.account)
    else:
        # The header has the shell's own name for the folder, but may be a `cd` behind.
        seen = pane.report
        current = pane.status.cwd and seen and not seen.tmux and place.cwd in (None, seen.cwd)
        reach = Reach(pane.cwd if current and pane.cwd == folder else place.cwd)
    return reach._replace(place=place)


async def check_reach(pane: Pane, before: Reach) -> None:
    """Refuse a transfer if an obstacle has come up since `before`."""
    if before.obstacle != "elsewhere" and (now := await find_reach(pane)).is_worse_than(before):
        raise CommandError(f"{now.why} Nothing was transferred.")


def _unreachable(pane: Pane, words: str) -> Reach:
    own = pane.machine.name if pane.machine.is_local else pane.host_label
    return Reach(None, "elsewhere", f"This pane's program {words}, and files only reach {own}.")


def _other_account(name: str) -> Reach:
    why = f"This pane's program runs as {clean(name, 60)}, and files travel by your own account."
    return Reach(None, "account", why)
