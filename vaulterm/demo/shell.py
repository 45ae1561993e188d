"""One session on the demo's server: a real shell or command, on a real pty if asked."""

import asyncio
import contextlib
import os
import signal
import termios
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from vaulterm.demo.home import PROJECT, environment
from vaulterm.transport.ssh.adapter import asyncssh

Session: TypeAlias = asyncssh.SSHServerProcess[bytes]

READ_SIZE = 65536
# A background job may keep the output open after the shell has gone.
LAST_OUTPUT_TIMEOUT = 1.0


async def serve_session(home: Path, session: Session) -> None:
    if session.subsystem:
        session.exit(1)
        return
    with contextlib.ExitStack() as ours:
        with contextlib.ExitStack() as theirs:
            near, far = _open_streams(session, ours, theirs)
            child = await _spawn(home, session, far)
        outputs = zip(near[1:], (session.stdout, session.stderr), strict=False)
        copying = [asyncio.create_task(_copy_out(*output)) for output in outputs]
        endings = [
            asyncio.create_task(_report_exit(child, copying, session)),
            asyncio.create_task(session.channel.wait_closed()),
        ]
        tasks = [*copying, *endings, asyncio.create_task(_copy_in(session, near[0], child))]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def _open_streams(
    session: Session, ours: contextlib.ExitStack, theirs: contextlib.ExitStack
) -> tuple[list[FileIO], list[int]]:
    """Our ends as files (input, output, and errors if apart), and the child's descriptors."""
    if session.term_type is not None:
        master, terminal = os.openpty()
        _resize(master, *session.term_size[:2])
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


async def _spawn(home: Path, session: Session, far: list[int]) -> asyncio.subprocess.Process:
    env = environment(home)
    shell, name = env["SHELL"], os.path.basename(env["SHELL"])
    ends = (*session.get_extra_info("peername")[:2], *session.get_extra_info("sockname")[:2])
    env = {**session.env, **env, "SSH_CONNECTION": " ".join(map(str, ends))}
    if session.term_type is not None:
        env["TERM"] = session.term_type
    # Without this, bash takes a command over SSH as a reason to read ~/.bashrc.
    env["SHLVL"] = "1"
    return await asyncio.create_subprocess_exec(
        *([name, "-c", session.command] if session.command else [f"-{name}"]),
        executable=shell,
        stdin=far[0],
        stdout=far[1],
        stderr=far[2],
        cwd=home / PROJECT if (home / PROJECT).is_dir() else home,
        env=env,
        preexec_fn=os.setsid if session.term_type is None else lambda: os.login_tty(0),
    )


async def _copy_in(session: Session, sink: FileIO, child: asyncio.subprocess.Process) -> None:
    loop = asyncio.get_running_loop()
    while True:
        try:
            data = await session.stdin.read(READ_SIZE)
        except asyncssh.TerminalSizeChanged as size:
            if sink.isatty():
                _resize(sink.fileno(), size.width, size.height)
        except asyncssh.SignalReceived as request:
            with contextlib.suppress(KeyError, ProcessLookupError):
                os.killpg(child.pid, signal.Signals[f"SIG{request.signal}"])
        except asyncssh.BreakReceived:
            continue
        else:
            if not data:
                sink.close()
                return
            while data := data[sink.write(data) or 0 :]:
                await _ready(sink, loop.add_writer, loop.remove_writer)


async def _copy_out(source: FileIO, sink: asyncssh.SSHWriter[bytes]) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):  # how a pty says that its other side has closed
        while (data := source.read(READ_SIZE)) != b"":
            if data:
                sink.write(data)
                await sink.drain()
            await _ready(source, loop.add_reader, loop.remove_reader)


async def _report_exit(
    child: asyncio.subprocess.Process, copying: list[asyncio.Task[None]], session: Session
) -> None:
    status = await child.wait()
    await asyncio.wait(copying, timeout=None if session.term_type is None else LAST_OUTPUT_TIMEOUT)
    if status < 0:
        session.exit_with_signal(signal.Signals(-status).name.removeprefix("SIG"))
    else:
        session.exit(status)


async def _ready(
    file: FileIO, watch: Callable[..., None], unwatch: Callable[[FileIO], object]
) -> None:
    ready = asyncio.Event()
    watch(file, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(file)


def _resize(descriptor: int, columns: int, rows: int) -> None:
    termios.tcsetwinsize(descriptor, (rows, columns))
