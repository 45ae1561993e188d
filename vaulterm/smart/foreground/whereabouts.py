"""Who and where the user is, once a pane shows something other than its own login."""

from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.foreground.titles import login_in
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.scan.signals import MAX_PATH

MAX_USER = 60


class Place(NamedTuple):
    cwd: str | None
    user: str | None = None
    folder_unknown: bool = False


class Whereabouts:
    """The login's own folder would be a lie after `sudo -i`, `su`, `ssh` or `docker exec`."""

    def __init__(self, front: Foreground) -> None:
        self._front = front
        self._relay: tuple[str, int | None] | None = None
        self._login: str | None = None  # the last that a prompt behind that relay has shown

    def place(self, own_folder: str | None, prompt: str) -> Place:
        """`prompt`: what the cursor rests behind, if that looks like a shell's prompt."""
        front, titles, seen = self._front, self._front.titles, self._front.latest
        program = front.program()[0]
        reading = seen and (seen.tmux_pane or seen.report).reading
        attached = reading and reading.mode and not reading.mode.canonical
        contained = program and program.kind == "container" and program.hosts_shell and attached
        if program and (front.remote or contained):
            relay = program.name, program.pid
            if relay != self._relay:
                self._relay, self._login = relay, None
            titled = None if titles.is_own_prompt else titles.login
            if login := login_in(prompt.lstrip("[( ")) or (None if self._login else titled):
                self._login = clean(login.whole, MAX_USER)
            return Place(None, None if self._login == program.name else self._login, True)
        self._relay = None
        if guest := seen and (seen.tmux_pane or seen.report).guest:
            cwd = clean(guest.cwd, MAX_PATH) if guest.cwd else None
            return Place(cwd, clean(guest.user, MAX_USER), cwd is None)
        login, own = titles.login, titles.own
        if not seen and login and own and login.host == own.host and login.user != own.user:
            return Place(None, clean(login.user, MAX_USER), True)
        return Place(own_folder)
