"""Reaching the user's hub, and starting it if there is none."""

import os
import socket
import sys
from pathlib import Path

from vaulterm.base.attach_protocol import LOCK_NAME, SOCKET_NAME
from vaulterm.system.locks import take_lock
from vaulterm.system.peers import is_own_user, make_private


def connect_to_hub(runtime_dir: Path) -> socket.socket | None:
    """None if nothing listens, as when a killed hub left its socket behind."""
    path = runtime_dir / SOCKET_NAME
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(os.path.realpath(path) if path.is_symlink() else os.fspath(path))
    except OSError:
        connection.close()
        return None
    if not is_own_user(connection):
        connection.close()
        raise PermissionError(0, "That hub belongs to another user", str(path))
    return connection


def start_shared_hub(runtime_dir: Path) -> socket.socket | None:
    """None if another launch is ahead of us, or the last hub has not ended yet."""
    make_private(runtime_dir)
    if (lock := take_lock(runtime_dir / LOCK_NAME)) is None:
        return None
    try:
        return start_hub(lock)
    finally:
        os.close(lock)


def start_hub(*lock: int) -> socket.socket:
    """A connection to a new hub. Given the lock it serves later launches too, and holds it."""
    import subprocess

    ours, theirs = socket.socketpair()
    with theirs:
        descriptors = (theirs.fileno(), *lock)
        hub = subprocess.Popen(
            [sys.executable, "-P", "-m", "vaulterm.cli.hub", *map(str, descriptors)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    hub.returncode = 0  # it is meant to outlive us, so Popen must not warn that it runs
    return ours
