"""Starting programs as a server would, on pipes or a terminal, and ending all that they leave."""

import contextlib
import os
import signal
import termios
from collections.abc import Mapping, Sequence
from io import FileIO
from pathlib import Path

import psutil

from vaulterm.system.processes.programs import ChildProcess, start_piped
from vaulterm.system.processes.spawn import spawn

KILL_ROUNDS = 5


def start_session(
    argv: Sequence[str], variables: Mapping[str, str], folder: str, size: tuple[int, int] | None
) -> tuple[ChildProcess, list[FileIO]]:
    """Start a program on a terminal of that size, or else on pipes.

    Also returns non-blocking files for its input, its output and, on pipes, its errors.
    """
    if size is None:
        child, files = start_piped(argv, variables, outputs=2, folder=folder)
    else:
        master, slave = os.openpty()
        with FileIO(master), FileIO(slave):  # to close both
            resize(master, *size)
            terminal = os.ttyname(slave)
            child = ChildProcess(
                spawn(argv, variables, [slave] * 3, folder=folder, terminal=terminal)
            )
            files = [FileIO(os.dup(master), mode) for mode in ("w", "r")]
    for file in files:
        os.set_blocking(file.fileno(), False)
    return child, files


def resize(descriptor: int, columns: int, rows: int) -> None:
    termios.tcsetwinsize(descriptor, (rows, columns))


def signal_session(leader: int, name: str) -> None:
    """Send a signal such as "TERM" to a session. An unknown name does nothing."""
    with contextlib.suppress(KeyError, ProcessLookupError):
        os.killpg(leader, signal.Signals[f"SIG{name}"])


def end_descendants(home: Path) -> None:
    """Kill this process's descendants, and any detached process that has this home folder."""
    for _ in range(KILL_ROUNDS):
        descendants = set(psutil.Process().children(recursive=True))
        alive = [
            process
            for process in psutil.process_iter(["environ", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
            and (process in descendants or (process.info["environ"] or {}).get("HOME") == str(home))
        ]
        if not alive:
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()
