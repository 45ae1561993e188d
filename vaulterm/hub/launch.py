"""The hub's side of one launch: its connection, what it asks for, and its early login."""

import asyncio
import contextlib
import json
import os
import socket
from typing import TYPE_CHECKING, Any, NamedTuple

from vaulterm import __version__
from vaulterm.base.attach_protocol import MAX_LINE_BYTES, PROTOCOL, encode_message
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.system.environment import Environment, use_environment
from vaulterm.transport.ssh.dialling import dial_ahead
from vaulterm.transport.ssh.link import LinkPool, load_ssh_library
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.errors import CommandError

if TYPE_CHECKING:
    from vaulterm.workspace.app import App

READ_BYTES = 65536
OPENINGS = ("restore", "connect", "local", "demo", "start", "open")


class LaunchConnection:
    """Carries lines of JSON and the terminal's descriptor, which asyncio's streams would drop."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.connection = connection
        self.terminal: int | None = None
        self._unread = bytearray()

    async def receive(self, seconds: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if the launch has gone, is late or sent something malformed."""
        with contextlib.suppress(OSError, ValueError, RecursionError):
            async with asyncio.timeout(seconds):
                while b"\n" not in self._unread:
                    if len(self._unread) > MAX_LINE_BYTES or not await self._read():
                        return None
            line, _, self._unread = self._unread.partition(b"\n")
            if isinstance(received := json.loads(line), dict):
                return received
        return None

    def send(self, kind: str, **fields: object) -> None:
        """Send a message without blocking: two short lines at most are ever sent."""
        with contextlib.suppress(OSError):
            self.connection.send(encode_message(kind, **fields))

    def close_terminal(self) -> None:
        if self.terminal is not None:
            os.close(self.terminal)
            self.terminal = None

    def close(self) -> None:
        self.close_terminal()
        with contextlib.suppress(OSError):  # unread input would turn our last line into a reset
            self.connection.recv(READ_BYTES)
        self.connection.close()

    async def _read(self) -> bool:
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        descriptor = self.connection.fileno()
        loop.add_reader(descriptor, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(descriptor)
        data, descriptors, _, _ = socket.recv_fds(self.connection, READ_BYTES, 1)
        for received in descriptors:
            if self.terminal is None:
                os.set_inheritable(received, False)
                self.terminal = received
            else:
                os.close(received)
        self._unread += data
        return bool(data)


class LaunchRequest(NamedTuple):
    """A launch's first message: its version, its environment, and what it wants opened."""

    build: str
    opening: str
    environment: Environment
    target: str | None = None
    command: str | None = None
    project: str | None = None
    host: Host | None = None  # the target, once it is resolved
    tab_is_open: bool = False  # the hub opened it ahead of the window

    @classmethod
    def read(cls, received: dict[str, Any]) -> "LaunchRequest":
        if received.get("protocol") != PROTOCOL or received.get("opening") not in OPENINGS:
            raise CommandError(
                f"Vaulterm {__version__} is still running, and the version now installed cannot "
                "attach to it. Its work goes on, and `vaulterm panes` lists it. When that is "
                "done, `vaulterm stop` ends it, and the next launch is the new version."
            )
        environment = Environment(received["variables"], received["folder"])
        wanted = received.get("target"), received.get("command"), received.get("project")
        return cls(received["build"], received["opening"], environment, *wanted)

    async def resolve_host(self, hosts: HostStore) -> Host | None:
        with use_environment(lambda: self.environment):
            return None if self.target is None else await hosts.resolve(self.target)


class EarlyLogin:
    """Logs in before the Hub exists. As the Prompter, it queues questions until then."""

    _hub: "App"

    def __init__(self, host: Host, secrets: Secrets, starter: Environment) -> None:
        self.host = host
        self.links = LinkPool(self, secrets)
        self._starter = starter
        self._handed_over = asyncio.Event()
        self._pending_notices: list[tuple[str, str]] = []
        with use_environment(self._environment):
            if host.via or not host.container:  # a container on this computer needs no login
                self.links.link(host.via or host).log_in_ahead()

    @classmethod
    async def begin(
        cls, request: LaunchRequest, hosts: HostStore, secrets: Secrets
    ) -> "EarlyLogin | None":
        """Start logging in to the host that the launch names, if any."""
        if request.target is None:
            return None
        loading = asyncio.create_task(load_ssh_library())
        host = await request.resolve_host(hosts)
        if host and not host.container:
            dial_ahead(host)
        await loading
        return cls(host, secrets, request.environment) if host else None

    def hand_to(self, hub: "App") -> None:
        self._hub = hub
        hub.windows.unattended.window_due = True
        self._handed_over.set()
        while self._pending_notices:
            self.tell(*self._pending_notices.pop(0))

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        await self._handed_over.wait()
        return await self._hub.logins.trust_host_key(question)

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        await self._handed_over.wait()
        return await self._hub.logins.ask_secret(question)

    def tell(self, host: str, text: str) -> None:
        if self._handed_over.is_set():
            self._hub.logins.tell(host, text)
        else:
            self._pending_notices.append((host, text))

    def _environment(self) -> Environment:
        """The current window's environment, so that a later reconnection uses its agent."""
        handed_over = self._handed_over.is_set()
        return self._hub.windows.current.environment if handed_over else self._starter
