"""Starting programs as a server would, on pipes or a terminal, and ending all that they leave."""

import asyncio
import contextlib
import os
import signal
import termios
from collections.abc import Mapping, Sequence
from io import FileIO
from pathlib import Path

import psutil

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
        near, far = [os.dup(master), master], [terminal] * 3
    else:
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        near, far = [to_stdin, from_stdout, from_stderr], [stdin, stdout, stderr]
    for descriptor in set(far):
        theirs.callback(os.close, descriptor)
    for descriptor in near:
        os.set_blocking(descriptor, False)
    modes = ("wb", "rb", "rb")
    files = [FileIO(fd, mode) for fd, mode in zip(near, modes, strict=False)]
    return [ours.enter_context(file) for file in files], far


def resize(descriptor: int, columns: int, rows: int) -> None:
    termios.tcsetwinsize(descriptor, (rows, columns))


async def start_session(
    program: str, argv: Sequence[str], streams: list[int], cwd: Path, env: Mapping[str, str]
) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *argv,
        executable=program,
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        cwd=cwd,
        env=env,
        preexec_fn=(lambda: os.login_tty(0)) if os.isatty(streams[0]) else os.setsid,
    )


def signal_session(leader: int, name: str) -> None:
    """`name` is such as "TERM". An unknown one does nothing."""
    with contextlib.suppress(KeyError, ProcessLookupError):
        os.killpg(leader, signal.Signals[f"SIG{name}"])


def end_descendants(home: Path) -> None:
    """Ours, and whatever detached itself but still has that home folder."""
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
