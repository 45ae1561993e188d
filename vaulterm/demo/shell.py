"""One session on the demo's server: a real shell or command, on a real pty if asked."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from vaulterm.demo.home import PROJECT, environment
from vaulterm.system.processes import children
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
            size = None if session.term_type is None else session.term_size[:2]
            near, far = children.open_streams(size, ours, theirs)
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


async def _spawn(home: Path, session: Session, far: list[int]) -> asyncio.subprocess.Process:
    env = environment(home)
    shell, name = env["SHELL"], os.path.basename(env["SHELL"])
    ends = (*session.get_extra_info("peername")[:2], *session.get_extra_info("sockname")[:2])
    env = {**session.env, **env, "SSH_CONNECTION": " ".join(map(str, ends))}
    if session.term_type is not None:
        env["TERM"] = session.term_type
    # Without this, bash takes a command over SSH as a reason to read ~/.bashrc.
    env["SHLVL"] = "1"
    argv = [name, "-c", session.command] if session.command else [f"-{name}"]
    folder = home / PROJECT if (home / PROJECT).is_dir() else home
    return await children.start_session(shell, argv, far, folder, env)


async def _copy_in(session: Session, sink: FileIO, child: asyncio.subprocess.Process) -> None:
    loop = asyncio.get_running_loop()
    while True:
        try:
            data = await session.stdin.read(READ_SIZE)
        except asyncssh.TerminalSizeChanged as size:
            if sink.isatty():
                children.resize(sink.fileno(), size.width, size.height)
        except asyncssh.SignalReceived as request:
            children.signal_session(child.pid, request.signal)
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
