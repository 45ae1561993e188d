"""The demo's SSH server. Prints where it is as JSON, and serves until its stdin ends."""

import asyncio
import contextlib
import functools
import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from vaulterm.base.tasks import TaskOwner
from vaulterm.demo.home import HOME_NAME, KEY_NAME, PROJECT, create_home, environment
from vaulterm.system.processes import sessions
from vaulterm.system.processes.programs import ChildProcess
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.ssh.adapter import asyncssh

DemoSession: TypeAlias = asyncssh.SSHServerProcess[bytes]

READ_SIZE = 65536
# A background job may keep the output open after the shell has gone.
LAST_OUTPUT_TIMEOUT = 1.0
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


async def serve_session(home: Path, session: DemoSession) -> None:
    """Run a real shell or command, on a real pty if asked.

    The streams are copied here, since asyncssh's `redirect` sometimes lost part of a large one.
    """
    if session.subsystem:
        session.exit(1)
        return
    child, our_ends = _spawn(home, session)
    tasks = TaskOwner(on_error=None)
    outputs = zip(our_ends[1:], (session.stdout, session.stderr), strict=False)
    copying = [tasks.start(_copy_out(*output)) for output in outputs]
    tasks.start(_copy_in(session, our_ends[0], child))
    exited = tasks.start(_report_exit(child, copying, session))
    closed = tasks.start(session.channel.wait_closed())
    try:
        await asyncio.wait([exited, closed], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await tasks.close()
        for file in our_ends:
            file.close()


def _spawn(home: Path, session: DemoSession) -> tuple[ChildProcess, list[FileIO]]:
    ends = (*session.get_extra_info("peername")[:2], *session.get_extra_info("sockname")[:2])
    env = {**session.env, **environment(home), "SSH_CONNECTION": " ".join(map(str, ends))}
    if session.term_type is not None:
        env["TERM"] = session.term_type
    # Without this, bash takes a command over SSH as a reason to read ~/.bashrc.
    env["SHLVL"] = "1"
    argv = [env["SHELL"], *(("-c", session.command) if session.command else ("-l",))]
    folder = home / PROJECT if (home / PROJECT).is_dir() else home
    size = None if session.term_type is None else session.term_size[:2]
    return sessions.start_session(argv, env, str(folder), size)


async def _copy_in(session: DemoSession, sink: FileIO, child: ChildProcess) -> None:
    loop = asyncio.get_running_loop()
    while True:
        try:
            data = await session.stdin.read(READ_SIZE)
        except asyncssh.TerminalSizeChanged as size:
            if sink.isatty():
                sessions.resize(sink.fileno(), size.width, size.height)
        except asyncssh.SignalReceived as request:
            sessions.signal_session(child.pid, request.signal)
        except asyncssh.BreakReceived:
            continue
        else:
            if not data:
                sink.close()
                return
            while data := data[sink.write(data) or 0 :]:
                await _wait_until_ready(sink, loop.add_writer, loop.remove_writer)


async def _copy_out(source: FileIO, sink: asyncssh.SSHWriter[bytes]) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):  # how a pty says that its other side has closed
        while (data := source.read(READ_SIZE)) != b"":
            if data:
                sink.write(data)
                await sink.drain()
            await _wait_until_ready(source, loop.add_reader, loop.remove_reader)


async def _report_exit(
    child: ChildProcess, copying: list[asyncio.Task[None]], session: DemoSession
) -> None:
    status = await child.wait()
    await asyncio.wait(copying, timeout=None if session.term_type is None else LAST_OUTPUT_TIMEOUT)
    if status < 0:
        session.exit_with_signal(signal.Signals(-status).name.removeprefix("SIG"))
    else:
        session.exit(status)


async def _wait_until_ready(
    file: FileIO, watch: Callable[..., None], unwatch: Callable[[FileIO], object]
) -> None:
    ready = asyncio.Event()
    watch(file, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(file)


class _LoopbackOnly(asyncssh.SSHServer):
    def connection_requested(
        self, dest_host: str, dest_port: int, orig_host: str, orig_port: int
    ) -> bool:
        if dest_host not in LOOPBACK_NAMES:
            raise asyncssh.ChannelOpenError(
                asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED, "The demo forwards only to loopback"
            )
        return True

    def server_requested(self, listen_host: str, listen_port: int) -> bool:
        return listen_host in LOOPBACK_NAMES


async def _serve(folder: Path) -> None:
    home = folder / HOME_NAME
    create_home(home)
    os.chdir(home)  # where SFTP starts
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    (folder / KEY_NAME).touch(mode=0o600)
    user_key.write_private_key(folder / KEY_NAME)
    listener = await asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=_LoopbackOnly,
        server_host_keys=[host_key],
        authorized_client_keys=asyncssh.import_authorized_keys(
            user_key.export_public_key().decode()
        ),
        process_factory=functools.partial(serve_session, home),
        sftp_factory=True,
        encoding=None,
        line_editor=False,
        agent_forwarding=False,
        config=None,
        gss_host=None,
        x509_trusted_certs=None,
    )
    loop = asyncio.get_running_loop()
    over = asyncio.Event()
    loop.add_reader(sys.stdin, over.set)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        loop.add_signal_handler(number, over.set)
    try:
        public = host_key.export_public_key().decode()
        _print_json(folder=str(folder), port=listener.get_port(), host_key=public)
        await over.wait()
    finally:
        listener.close()
        sessions.end_descendants(home)


def _print_json(**values: object) -> None:
    print(json.dumps(values), flush=True)


def main() -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="vt-demo-", ignore_cleanup_errors=True) as folder:
            asyncio.run(_serve(Path(folder).resolve()))
    except OSError as error:
        _print_json(problem=plain_reason(error))


if __name__ == "__main__":
    main()
