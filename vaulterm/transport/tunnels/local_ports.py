"""Listening on this computer's ports, and the check on what a port may lead to."""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import Callable, Collection, Iterator
from typing import Protocol

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import SshOptions, TunnelSpec
from vaulterm.system.ipc import listen_on_path
from vaulterm.system.limits import is_short_of_files
from vaulterm.system.tcp import EVERY_INTERFACE, LOOPBACK, listen_on_port, set_no_delay
from vaulterm.transport.errors import ConnectError, plain_reason

NEARBY_PORTS = 100
ACCEPT_PAUSE_SECONDS = 0.05
HIGHEST_PORT = 65535
FIRST_UNPRIVILEGED_PORT = 1024
UNPRIVILEGED_OFFSET = 8000  # 80 becomes 8080
NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT)


def listen(bind: str | None, port: int) -> list[socket.socket]:
    """Listen on both address families or neither, so no other program answers on one of them."""
    addresses = {"localhost": LOOPBACK, "*": EVERY_INTERFACE}.get(bind or "localhost", (bind,))
    sockets: list[socket.socket] = []
    for address in filter(None, addresses):
        try:
            sockets.append(listen_on_port(address, port))
        except OSError as error:
            if sockets and error.errno in NO_IPV6:
                continue
            for opened in sockets:
                opened.close()
            raise ConnectError(_explain_bind_error(error, address, port)) from None
    return sockets


@contextlib.contextmanager
def open_listeners(spec: TunnelSpec, options: SshOptions) -> Iterator[list[socket.socket]]:
    """A tunnel's sockets on this computer. A remote tunnel has none."""
    with contextlib.ExitStack() as opened:
        if spec.type == "remote":
            sockets = []
        elif path := spec.listen_path:
            try:
                server = listen_on_path(path, options.socket_mode, replace=options.replace_sockets)
            except OSError as error:
                raise ConnectError(f"Could not listen on {path}: {plain_reason(error)}.") from None
            opened.callback(_remove_unless_replaced, path, os.stat(path))
            sockets = [server]
        else:
            sockets = listen(spec.bind, spec.listen)
        yield [opened.enter_context(listener) for listener in sockets]


def _remove_unless_replaced(path: str, created: os.stat_result) -> None:
    with contextlib.suppress(OSError):
        if os.path.samestat(os.stat(path), created):
            os.unlink(path)


def _explain_bind_error(error: OSError, address: str, port: int) -> str:
    if error.errno == errno.EADDRINUSE:
        return f"Port {port} is busy on this computer."
    if error.errno == errno.EACCES and port < FIRST_UNPRIVILEGED_PORT:
        return f"Port {port} needs root on this computer; choose one above 1023."
    return f"Could not listen on {join_port(address, port)}: {plain_reason(error)}."


def free_local_port(preferred: int, avoid: Collection[int] = ()) -> int:
    """Find a port that is free on both loopbacks: `preferred`, else one near it, else any."""
    start = preferred + (UNPRIVILEGED_OFFSET if preferred < FIRST_UNPRIVILEGED_PORT else 1)
    for port in (preferred, *range(start, start + NEARBY_PORTS)):
        if 0 < port <= HIGHEST_PORT and port not in avoid and _is_free(port):
            return port
    for _ in range(NEARBY_PORTS):
        with listen(LOOPBACK[0], 0)[0] as probe:
            port = int(probe.getsockname()[1])
        if port not in avoid and _is_free(port):
            return port
    raise ConnectError("No port is free on this computer.")


def _is_free(port: int) -> bool:
    with contextlib.suppress(ConnectError):
        for opened in listen(None, port):
            opened.close()
        return True
    return False


class Acceptor:
    """Hands over each new connection unread. Closing it frees the port at once."""

    def __init__(
        self, sockets: list[socket.socket], serve: Callable[[socket.socket], object]
    ) -> None:
        self._sockets = list(sockets)
        self._serve = serve
        self._loop = asyncio.get_running_loop()
        for listener in sockets:
            listener.setblocking(False)
            self._watch(listener)

    def close(self) -> None:
        while self._sockets:
            listener = self._sockets.pop()
            self._loop.remove_reader(listener)
            listener.close()

    def _watch(self, listener: socket.socket) -> None:
        if listener in self._sockets:
            self._loop.add_reader(listener, self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            client = None if is_short_of_files() else listener.accept()[0]
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError:
            client = None
        if client:
            client.setblocking(False)
            set_no_delay(client)
            self._serve(client)
        else:  # Out of descriptors. The listener stays readable, so watching it would spin.
            self._loop.remove_reader(listener)
            self._loop.call_later(ACCEPT_PAUSE_SECONDS, self._watch, listener)


class ForwardRefused(Exception):
    """The connection may not be made. The message says why."""


class TunnelGuard(Protocol):
    """Checks that a tunnel still leads to the server that it was made for."""

    async def permitted_addresses(self, candidates: list[str]) -> list[str]:
        """The addresses to try, best first. Raises ForwardRefused."""

    async def confirm_connection(self, address: str) -> bool:
        """Whether the connection just made to that address may carry data."""
