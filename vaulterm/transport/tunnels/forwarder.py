"""Takes each connection that enters a tunnel to its destination."""

import asyncio
import contextlib
import errno
import functools
import socket
from collections.abc import Callable
from typing import Any

from vaulterm.base.text import clean
from vaulterm.config.models import TunnelSpec
from vaulterm.system.limits import short_of_files
from vaulterm.system.sockets import EVERY_INTERFACE, LOOPBACK
from vaulterm.transport.errors import (
    ConnectError,
    endpoint,
    error_number,
    plain_reason,
)
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.openssh.connection import SharedConnection
from vaulterm.transport.tunnels import socks
from vaulterm.transport.tunnels.relay import Relay, Traffic
from vaulterm.transport.tunnels.sharing import FULL_WINDOW, Sharing, window_among

MAX_PACKET = 128 * 1024
MAX_CONNECTIONS = 1024
# For a SOCKS handshake, a reconnection under way, and the destination's answer, together.
OPEN_TIMEOUT = 30.0


class Forwarder:
    """`report` hears why the latest connection failed, or None when it worked."""

    def __init__(
        self, link: Link, spec: TunnelSpec, traffic: Traffic, report: Callable[[str | None], None]
    ) -> None:
        self._link = link
        self._spec = spec
        self._traffic = traffic
        self._report = report
        self._opening = 0
        self._closed = False
        self._last_reached: str | None = None
        address, _, port = (spec.to or "").rpartition(":")
        if spec.to_path:
            address, port = spec.to_path, "0"
        if spec.type != "dynamic" and not (address and port.isdecimal()):
            raise ConnectError(f"The tunnel {spec.name} needs a destination such as localhost:80.")
        self._destination = (address.strip("[]"), int(port or 0))

    def close(self) -> None:
        self._closed = True
        for relay in list(self._traffic.relays):
            relay.abort()

    async def carry_out(self, client: socket.socket) -> None:
        """A connection to a local or SOCKS tunnel, to be continued from the server."""
        if not self._has_room():
            return
        self._opening += 1
        try:
            async with asyncio.timeout(OPEN_TIMEOUT):
                await self._open(client)
        except TimeoutError:
            if self._spec.to:
                self._report(f"{self._spec.to} did not answer {self._link.host.name} in time.")
        except socks.SocksError:
            self._report("A program sent a request that this SOCKS tunnel does not support.")
        except (ConnectError, EOFError, OSError):
            pass  # the link reports its own failure, and a client may leave when it likes
        finally:
            self._opening -= 1

    async def leave_to_master(self, connection: asyncssh.SSHClientConnection) -> bool:
        """Whether a master of the user's runs this forward, as it would for ssh."""
        return isinstance(connection, SharedConnection) and await connection.share_forward(
            self._spec
        )

    async def listen_on_server(
        self, connection: asyncssh.SSHClientConnection
    ) -> asyncssh.SSHListener:
        bind = self._spec.bind or "localhost"
        factory: Any = lambda *_: self._carry_in(connection)  # noqa: E731
        sizes: dict[str, Any] = {"window": FULL_WINDOW, "max_pktsize": MAX_PACKET}
        path, port = self._spec.listen_path, self._spec.listen
        request = asyncio.ensure_future(
            connection.create_unix_server(factory, path, **sizes)
            if path
            else connection.create_server(factory, "" if bind == "*" else bind, port, **sizes)
        )
        try:
            return await asyncio.shield(request)
        except asyncio.CancelledError:
            request.add_done_callback(_close_unwanted)  # or the server would keep the port
            raise
        except asyncssh.ChannelListenError:
            cause = (
                "the file is there already, its folder is not" if path else "the port is busy there"
            )
            raise ConnectError(
                f"{self._link.host.name} would not listen on {path or f'port {port}'}: "
                f"{cause}, or forwarding is prohibited."
            ) from None

    async def _open(self, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        write = functools.partial(loop.sock_sendall, client)
        request, (address, port) = None, self._destination
        if self._spec.type == "dynamic":
            request = await socks.read_request(functools.partial(_read_exactly, client), write)
            address, port = request.address, request.port
        connection = await self._link.connection()
        with contextlib.ExitStack() as on_failure:
            relay = Relay(self._traffic, Sharing.of(connection))
            on_failure.callback(relay.abort)
            outcome = await self._open_channel(connection, relay, address, port)
            if request:
                await write(socks.reply(request.version, outcome))
            if outcome == "granted":
                owned = socket.socket(fileno=client.detach())
                await loop.connect_accepted_socket(lambda: relay.socket, owned)
                on_failure.pop_all()

    async def _open_channel(
        self, connection: asyncssh.SSHClientConnection, relay: Relay, address: str, port: int
    ) -> socks.Outcome:
        factory: Any = lambda: relay.channel  # noqa: E731
        window, failures = window_among(len(self._traffic.relays)), []
        sizes: dict[str, Any] = {"window": window, "max_pktsize": MAX_PACKET}
        for candidate in self._candidates(address):
            try:
                if self._spec.to_path:
                    await connection.create_unix_connection(factory, candidate, **sizes)
                else:
                    await connection.create_connection(factory, candidate, port, **sizes)
            except asyncssh.ChannelOpenError as error:
                failures.append(error)
                if error.code != asyncssh.OPEN_CONNECT_FAILED:
                    break
            else:
                self._reached(candidate)
                return "granted"
        target = self._spec.to_path or endpoint(address, port)
        outcome, sentence = _explain(failures[0], self._link.host.name, target)
        # A browser behind a SOCKS tunnel meets dead sites all day; they are not its problem.
        if self._spec.to or outcome == "prohibited":
            self._report(sentence)
        return outcome

    async def _carry_in(self, connection: asyncssh.SSHClientConnection) -> object:
        """A connection to a remote tunnel, to be continued from this computer."""
        if self._closed or not self._has_room() or self._short_of_files():
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_RESOURCE_SHORTAGE, "Not accepting")
        with contextlib.ExitStack() as on_failure:
            relay = Relay(self._traffic, Sharing.of(connection))
            on_failure.callback(relay.abort)
            if await self._open_socket(relay) and not connection.is_closed():
                on_failure.pop_all()
                return relay.channel
        raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Connect failed")

    async def _open_socket(self, relay: Relay) -> bool:
        loop, (address, port), failures = asyncio.get_running_loop(), self._destination, []
        for candidate in self._candidates(address):
            try:
                async with asyncio.timeout(OPEN_TIMEOUT):
                    if self._spec.to_path:
                        await loop.create_unix_connection(lambda: relay.socket, candidate)
                    else:
                        await loop.create_connection(lambda: relay.socket, candidate, port)
            except OSError as error:
                failures.append(error)
            else:
                self._reached(candidate)
                return True
        if error_number(failures[0]) in (errno.ECONNREFUSED, errno.ENOENT):
            self._report(f"Nothing is listening on {self._spec.to} on this computer.")
        else:
            reason = plain_reason(failures[0]) or "timed out"
            self._report(f"This computer could not reach {self._spec.to}: {reason}.")
        return False

    def _candidates(self, address: str) -> list[str]:
        """Many machines give "localhost" one address, while a dev server listens on the other."""
        local = address in ("localhost", *EVERY_INTERFACE) or address.endswith(".localhost")
        if self._spec.to_path or not local:
            return [address]
        return sorted(("localhost", *LOOPBACK[::-1]), key=lambda one: one != self._last_reached)

    def _reached(self, candidate: str) -> None:
        self._last_reached = candidate
        self._report(None)

    def _short_of_files(self) -> bool:
        if short := short_of_files():
            self._report("A connection was refused: Vaulterm is at its limit of open files.")
        return short

    def _has_room(self) -> bool:
        if max(self._opening, len(self._traffic.relays)) < MAX_CONNECTIONS:
            return True
        self._report(f"A connection was refused: the tunnel already has {MAX_CONNECTIONS}.")
        return False


def _explain(error: asyncssh.ChannelOpenError, name: str, target: str) -> tuple[socks.Outcome, str]:
    if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
        return "prohibited", f"Forwarding to {target} is prohibited by the server {name}."
    if "refused" in error.reason.lower():
        return "refused", f"Nothing is listening on {target} on {name}."
    return "unreachable", f"{name} could not reach {target}: {clean(error.reason).lower()}."


async def _read_exactly(client: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await asyncio.get_running_loop().sock_recv(client, size - len(data))):
            raise EOFError
        data += more
    return data


def _close_unwanted(request: asyncio.Future[asyncssh.SSHListener]) -> None:
    if not request.cancelled() and request.exception() is None:
        request.result().close()
