"""Locks between processes, which the system releases when their holder dies."""

import fcntl
import os


def try_lock(descriptor: int) -> bool:
    """False if another holds it. It lasts until every copy of the descriptor is closed."""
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
