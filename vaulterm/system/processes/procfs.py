"""Linux's /proc, read directly, since that is cheap enough for every pane every second."""

import os

_READ_BYTES = 16384


def name_and_foreground(pid: int) -> tuple[str, int] | None:
    """A process's name, and the foreground process group of its terminal."""
    name, _, fields = _read_text(f"/proc/{pid}/stat").partition(" (")[2].rpartition(") ")
    return (name, int(fields.split(" ", 6)[5])) if fields else None


def children(pid: int, limit: int) -> list[tuple[int, str]]:
    """The id and name of each child."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    ids = " ".join(_read_text(f"/proc/{pid}/task/{thread}/children") for thread in threads).split()
    return [(int(child), _read_text(f"/proc/{child}/comm")[:-1]) for child in ids[:limit]]


def folder(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/cwd").removesuffix(" (deleted)")
    except OSError:
        return None


def wait_channel(pid: int) -> str:
    return _read_text(f"/proc/{pid}/wchan")


def run_time(pid: int) -> str:
    """The scheduler's counters, which change whenever the process runs at all."""
    return _read_text(f"/proc/{pid}/schedstat")


def socket_count() -> str:
    """A value that changes when a TCP socket opens or closes."""
    tcp = _read_text("/proc/net/sockstat").partition("TCP:")[2].split()
    return " ".join(tcp[1:2] + tcp[7:8])


def _read_text(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.fsdecode(os.read(descriptor, _READ_BYTES))
        finally:
            os.close(descriptor)
    except OSError:
        return ""
