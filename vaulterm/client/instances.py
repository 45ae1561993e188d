"""Finding the running hubs, and the one that a client means."""

import contextlib
import os
import socket
import stat
import time
from pathlib import Path
from typing import NamedTuple

from vaulterm.base.attach_protocol import PIPES_FOLDER, SHARED_SUFFIX
from vaulterm.base.patterns import regex
from vaulterm.config.paths import Paths
from vaulterm.system import ipc

MARKER = regex(r"([0-9a-f]+)-(p[0-9]+)")
RELISTEN_SECONDS = 3.0  # for a hub whose socket has gone to make it again
RELISTEN_POLL_SECONDS = 0.02


class ClientError(Exception):
    """A request failed. The message is for the user."""


class WrongUsage(ClientError):
    """The arguments of a request are wrong."""


class NotRunning(ClientError):
    """No hub is running."""


class HubInstance(NamedTuple):
    """A running hub: its id, the path of its control socket, and when it started."""

    name: str
    socket: str
    started: float


def running_instances() -> list[HubInstance]:
    """The running hubs, newest first. Sockets that nothing listens on any more are removed."""
    paths = Paths.from_environment()
    deadline = time.monotonic() + RELISTEN_SECONDS
    while True:
        found = list(filter(None, map(_instance_at, paths.runtime_dir.glob("*.sock"))))
        names = {instance.name for instance in found}
        pipes = (paths.state_dir / PIPES_FOLDER).glob("*")
        missed = [pipe for pipe in pipes if pipe.stem not in names and _ask_to_listen(pipe, paths)]
        if not missed or (found and time.monotonic() > deadline):
            return sorted(found, key=lambda each: each.started, reverse=True)
        if time.monotonic() > deadline:
            raise ClientError(
                f"Vaulterm (instance {missed[0].stem}) does not answer. It may be suspended, or "
                f"unable to use {paths.runtime_dir}."
            )
        time.sleep(RELISTEN_POLL_SECONDS)


def wake_shared_hub(paths: Paths) -> bool:
    """Ask the shared hub to make its sockets again. Returns whether one is alive to do so."""
    pipes = (paths.state_dir / PIPES_FOLDER).glob(f"*{SHARED_SUFFIX}")
    return any(_ask_to_listen(pipe, paths) for pipe in pipes)


def _ask_to_listen(pipe: Path, paths: Paths) -> bool:
    return ipc.write_to_pipe(pipe, os.fsencode(paths.runtime_dir))


def own_marker() -> str:
    """The marker of the pane that this process runs in, or an empty string."""
    return os.environ.get("LC_VAULTERM_PANE", "")


def instance_of(marker: str | None) -> str | None:
    """The hub's id in a value of LC_VAULTERM_PANE."""
    match = MARKER.fullmatch(marker or "")
    return match[1] if match else None


def choose_instance(name: str | None = None) -> HubInstance:
    """The hub that is named, else the one in whose pane this runs, else the newest."""
    running = {each.name: each for each in running_instances()}
    if name := name or os.environ.get("VAULTERM_INSTANCE"):
        if name not in running:
            raise ClientError(f"No instance {name!r} is running. `vaulterm instances` lists them.")
        return running[name]
    if not running:
        raise NotRunning("Vaulterm is not running. `vaulterm` or `vaulterm start` starts it.")
    return running.get(instance_of(own_marker()) or "") or next(iter(running.values()))


def _instance_at(path: Path) -> HubInstance | None:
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
        if real == path:  # the next hub to start clears a link together with its folder
            with contextlib.suppress(OSError):
                path.unlink()
        return None
    except OSError:
        return None
    return HubInstance(path.stem, os.fspath(real), status.st_mtime)
