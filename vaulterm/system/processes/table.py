"""Processes through psutil, since ps and lsof garble arguments and folders.

Every call may be slow, so make it in a thread. Processes that may not be read are left out.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import TypeVar

import psutil

T = TypeVar("T")


def all_processes() -> list[tuple[int, int, str]]:
    """The id, the parent and the name of each process."""
    found = _per_pid(psutil.pids(), lambda process: (process.ppid(), process.name()))
    return [(pid, parent, name) for pid, (parent, name) in found.items()]


def arguments(pids: Iterable[int]) -> dict[int, list[str]]:
    return _per_pid(pids, lambda process: process.cmdline())


def folders(pids: Iterable[int]) -> dict[int, str]:
    return _per_pid(pids, lambda process: process.cwd())


def listening(pids: Iterable[int] | None = None) -> list[tuple[int, str, int]]:
    """Each listener's process, address and port. macOS shows its whole table only to root."""
    sockets = _per_pid(psutil.pids() if pids is None else pids, lambda p: p.net_connections("tcp"))
    return [
        (pid, each.laddr[0], each.laddr[1])
        for pid, connections in sockets.items()
        for each in connections
        if each.status == psutil.CONN_LISTEN
    ]


def nearest_tty() -> str | None:
    """This process's terminal, or else that of its nearest ancestor which has one."""
    with contextlib.suppress(psutil.Error):
        process: psutil.Process | None = psutil.Process()
        while process:
            if tty := process.terminal():
                return tty
            process = process.parent()
    return None


def ancestors_variables() -> list[dict[str, str]]:
    """The variables that each of this process's ancestors was started with, nearest first."""
    with contextlib.suppress(psutil.Error):
        pids = [each.pid for each in psutil.Process().parents()]
        return list(_per_pid(pids, lambda process: process.environ()).values())
    return []


def _per_pid(pids: Iterable[int], read: Callable[[psutil.Process], T]) -> dict[int, T]:
    found = {}
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            found[pid] = read(psutil.Process(pid))
    return found
