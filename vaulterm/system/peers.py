"""Keeping a Unix socket to one user."""

import errno
import os
import socket
import struct
import sys
from pathlib import Path


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "The folder belongs to another user", str(folder))
    folder.chmod(0o700)


def is_own_user(connection: socket.socket) -> bool:
    """Whether the process at the other end runs as we do. A file's mode does not stop root."""
    if sys.platform == "linux":
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(0, socket.LOCAL_PEERCRED, 128)  # type: ignore[attr-defined,unused-ignore]
    # The user is the second integer both of Linux's ucred and of the BSDs' xucred.
    return bool(struct.unpack_from("II", credentials)[1] == os.geteuid())
