"""Locks between processes, which the system releases when their holder dies."""

import errno
import fcntl
import os
import signal
import sys


def try_lock(descriptor: int) -> bool:
    """Lock a file until every copy of the descriptor is closed. False if another holds it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def take_lock(path: str | os.PathLike[str]) -> int | None:
    """A descriptor that holds the lock and that a child can inherit; None if it is taken."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


def is_being_written(path: str | os.PathLike[str]) -> bool:
    """Whether a program has the file open for writing. Only Linux shows it, by refusing a lease."""
    if sys.platform == "linux":
        try:
            with open(path, "rb") as file:
                # The usual signal for a broken lease would end this process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False
