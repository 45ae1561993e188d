"""Finding the running apps, and the one that a client means."""

import contextlib
import os
import re
import socket
import stat
from pathlib import Path
from typing import NamedTuple

from vaulterm.config.paths import Paths

MARKER = re.compile(r"([0-9a-f]+)-(p[0-9]+)")


class ClientError(Exception):
    """It could not be done. The message is for the user."""


class NotRunning(ClientError):
    pass


class Instance(NamedTuple):
    name: str
    socket: str
    started: float


def running_instances() -> list[Instance]:
    """Newest first. Sockets that nothing listens on any more are removed."""
    found = (_inspect(path) for path in Paths.from_environment().runtime_dir.glob("*.sock"))
    return sorted(filter(None, found), key=lambda each: each.started, reverse=True)


def own_marker() -> str:
    """Empty outside a pane."""
    return os.environ.get("LC_VAULTERM_PANE", "")


def instance_of(marker: str | None) -> str | None:
    """The instance in a value of LC_VAULTERM_PANE."""
    match = MARKER.fullmatch(marker or "")
    return match[1] if match else None


def choose_instance(name: str | None = None) -> Instance:
    """The one named, else the one whose pane this is, else the newest."""
    running = {each.name: each for each in running_instances()}
    if name := name or os.environ.get("VAULTERM_INSTANCE"):
        if name not in running:
            raise ClientError(f"No instance {name!r} is running. `vaulterm instances` lists them.")
        return running[name]
    if not running:
        raise NotRunning("Vaulterm is not running. `vaulterm` or `vaulterm start` starts it.")
    own = instance_of(own_marker())
    return running.get(own or "") or next(iter(running.values()))


def _inspect(path: Path) -> Instance | None:
    try:
        # Where the folder's path is too long for a socket, this is a link to a shorter one.
        real = path.readlink() if path.is_symlink() else path
        status = real.stat()
        if not stat.S_ISSOCK(status.st_mode) or status.st_uid != os.getuid():
            return None
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(BlockingIOError):
            probe.setblocking(False)
            probe.connect(os.fspath(real))
    except ConnectionRefusedError:
        if real == path:  # the next app to start clears a link together with its folder
            with contextlib.suppress(OSError):
                path.unlink()
        return None
    except OSError:
        return None
    return Instance(path.stem, os.fspath(real), status.st_mtime)
