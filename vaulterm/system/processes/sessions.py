"""Starting programs as a server would, on pipes or a terminal, and ending all that they leave."""

import contextlib
import os
import signal
import termios
from collections.abc import Mapping, Sequence
from io import FileIO
from pathlib import Path

import psutil

from vaulterm.system.programs import Child
from vaulterm.system.spawn import spawn

KILL_ROUNDS = 5


def open_streams(
    size: tuple[int, int] | None, ours: contextlib.ExitStack, theirs: contextlib.ExitStack
) -> tuple[list[FileIO], list[int]]:
    """Our ends as files (input, output, and errors if apart), and the child's descriptors.

    With a `size` they are a terminal's, else pipes.
    """
    if size is not None:
        master, terminal = os.openpty()
        resize(master, *size)
        our_ends, child_ends = [os.dup(master), master], [terminal] * 3
    else:
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        our_ends, child_ends = [to_stdin, from_stdout, from_stderr], [stdin, stdout, stderr]
    for descriptor in set(child_ends):
        theirs.callback(os.close, descriptor)
    for descriptor in our_ends:
        os.set_blocking(descriptor, False)
    modes = ("wb", "rb", "rb")
    files = [FileIO(fd, mode) for fd, mode in zip(our_ends, modes, strict=False)]
    return [ours.enter_context(file) for file in files], child_ends


def resize(descriptor: int, columns: int, rows: int) -> None:
    termios.tcsetwinsize(descriptor, (rows, columns))


def start_session(
    argv: Sequence[str], streams: list[int], cwd: Path, env: Mapping[str, str]
) -> Child:
    terminal = os.ttyname(streams[0]) if os.isatty(streams[0]) else None
    return Child(spawn(argv, env, streams, folder=str(cwd), terminal=terminal))


def signal_session(leader: int, name: str) -> None:
    """Send a signal such as "TERM" to a session. An unknown name does nothing."""
    with contextlib.suppress(KeyError, ProcessLookupError):
        os.killpg(leader, signal.Signals[f"SIG{name}"])


def end_descendants(home: Path) -> None:
    """Kill this process's descendants, and any detached process that has this home folder."""
    for _ in range(KILL_ROUNDS):
        family = set(psutil.Process().children(recursive=True))
        living = [
            process
            for process in psutil.process_iter(["environ", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
            and (process in family or (process.info["environ"] or {}).get("HOME") == str(home))
        ]
        if not living:
            return
        for process in living:
            with contextlib.suppress(psutil.Error):
                process.kill()
