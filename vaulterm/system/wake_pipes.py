"""Named pipes that show whether a process on this computer is alive, and carry lines to it.

Only a pipe that has a reader can be opened to write. So, unlike a process id in a file, a pipe
cannot be mistaken for another process, even in a home folder that computers share.
"""

import contextlib
import errno
import os
from pathlib import Path

from vaulterm.system.unix_sockets import make_private

READ_BYTES = 65536


def open_pipe(path: Path) -> int:
    """Make a pipe and open it to read, and remove the pipes that nobody reads. It blocks."""
    make_private(path.parent)
    for other in path.parent.iterdir():
        if not send(other, b""):
            other.unlink(missing_ok=True)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, so that it never ends


def read_lines(descriptor: int) -> list[bytes]:
    try:
        return os.read(descriptor, READ_BYTES).splitlines()
    except BlockingIOError:
        return []


def send(path: Path, line: bytes) -> bool:
    """Write a line to a pipe. False if nobody reads it; an empty line only tests for that."""
    try:
        if not path.is_fifo():
            return False
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            if line:
                os.write(descriptor, line + b"\n")
        finally:
            os.close(descriptor)
    except OSError as error:
        return error.errno == errno.EAGAIN  # it is full, since its reader is suspended
    return True
