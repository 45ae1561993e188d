"""The limit on open files: raised for Vaulterm, and restored for the shells that it starts."""

import contextlib
import os
import resource

# In order of preference. macOS refuses more than 10240, whatever its hard limit says.
WANTED_OPEN_FILES = (65536, 10240)
RESERVED_FILES = 48  # which tunnels leave for panes, logins and saving

_inherited = resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def open_file_limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return WANTED_OPEN_FILES[0] if soft == resource.RLIM_INFINITY else soft


def is_short_of_files() -> bool:
    """Whether only the reserve is left. A new descriptor is always the lowest that is free."""
    try:
        lowest = os.open(os.devnull, os.O_RDONLY)
    except OSError:
        return True
    os.close(lowest)
    return lowest >= open_file_limit() - RESERVED_FILES


def raise_open_file_limit() -> None:
    """Raise the limit, since each tunnel connection is an open file and macOS starts with 256."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for soft in (*WANTED_OPEN_FILES, hard):
        if soft <= open_file_limit():
            return
        enough = hard == resource.RLIM_INFINITY or hard >= soft
        with contextlib.suppress(ValueError, OSError):  # only root may raise the hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard if enough else soft))
            return


def inherited_open_file_limit() -> int | None:
    """The limit that this process started with, for a user's program. None if unchanged."""
    return None if _inherited == resource.getrlimit(resource.RLIMIT_NOFILE)[0] else _inherited
