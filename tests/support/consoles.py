"""Imitations of SSH servers that have no sh, written from descriptions of them."""

import asyncio
import contextlib

import asyncssh

from vaulterm.demo.server import serve_session

PROMPT = "console> "


class Console(asyncssh.SSHServerSession):
    """A prompt that answers each line, and commands that all fail."""

    def __init__(self, server):
        self._server, self._imitation, self._command = server, server.imitation, None

    def connection_made(self, channel):
        self._channel = channel

    def shell_requested(self):
        return True

    def exec_requested(self, command):
        self._command = command
        self._imitation.commands.append(command)
        self._server.reach("exec")
        return self._imitation.takes_commands

    def session_started(self):
        if self._command is None:
            self._channel.write(PROMPT)
        elif self._imitation.windows and self._command.startswith("echo %OS%"):
            self._channel.write("Windows_NT $env:OS\n")
            self._channel.exit(0)
        else:
            self._channel.write(f"'{self._command.split()[0]}' is not recognized\n")
            self._channel.exit(1)
            self._server.reach("after exec")

    def data_received(self, data, datatype):
        if data.strip() == "exit":
            self._channel.write_eof()
            asyncio.get_running_loop().call_later(0.05, self._server.connection.abort)
        elif self._command is None:
            self._imitation.lines.append(data.strip())
            self._channel.write(f"did {data.strip()}\n{PROMPT}")


class Server(asyncssh.SSHServer):
    def __init__(self, imitation):
        self.imitation, self._sessions, self._over = imitation, 0, False

    def connection_made(self, connection):
        self.connection = connection
        self.imitation.logins += 1

    def begin_auth(self, username):
        return False

    def session_requested(self):
        self._sessions += 1
        if self._sessions > 1:
            self.reach("second open")
        return Console(self)

    def reach(self, moment):
        if moment == self.imitation.hangs_up:
            asyncio.get_running_loop().call_later(self.imitation.delay, self._hang_up)

    def _hang_up(self):
        if not (self._over or self.connection.is_closed()):
            self._over = True
            self.imitation.hang_ups += 1
            self.connection.abort()


class Imitation:
    """`hangs_up` is "second open", "exec" or "after exec", and takes effect `delay` later."""

    def __init__(self, hangs_up=None, delay=0, *, windows=False, takes_commands=True):
        self.hangs_up, self.delay = hangs_up, delay
        self.windows, self.takes_commands = windows, takes_commands
        self.logins = self.hang_ups = 0
        self.commands, self.lines = [], []


@contextlib.asynccontextmanager
async def shell_server(sshd):
    """It runs real shells, and ends a connection a moment after any session of it has closed."""

    async def serve(process):
        connection = process.channel.get_connection()
        await serve_session(sshd.home, process)
        asyncio.get_running_loop().call_later(0.2, connection.abort)

    listener = await asyncssh.listen(
        "127.0.0.1",
        0,
        server_host_keys=[str(sshd.host_key_file)],
        authorized_client_keys=f"{sshd.key_file}.pub",
        process_factory=serve,
        encoding=None,
        line_editor=False,
    )
    with contextlib.closing(listener):
        yield sshd.host(port=listener.get_port())


@contextlib.asynccontextmanager
async def console_server(sshd, version="Acme_1.0", **behaviour):
    """It borrows the keys of `sshd`, and `host` leads to it."""
    imitation = Imitation(**behaviour)
    listener = await asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=lambda: Server(imitation),
        server_host_keys=[str(sshd.host_key_file)],
        server_version=version,
    )
    with contextlib.closing(listener):  # from Python 3.12, `async with` waits for its clients
        imitation.host = sshd.host(port=listener.get_port())
        yield imitation
