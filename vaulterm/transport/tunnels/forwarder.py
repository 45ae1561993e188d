"""Takes each connection that enters a tunnel to its destination."""

import asyncio
import contextlib
import functools
import socket
from collections.abc import Callable

from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import TunnelSpec
from vaulterm.system.limits import is_short_of_files
from vaulterm.system.tcp import EVERY_INTERFACE, LOOPBACK, read_exactly
from vaulterm.transport.errors import ConnectError, MachineError, PortUnreachable
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.tunnels import socks
from vaulterm.transport.tunnels.local_ports import ForwardRefused, TunnelGuard
from vaulterm.transport.tunnels.relay import Relay, Traffic
from vaulterm.transport.tunnels.scheduler import FULL_WINDOW, ConnectionScheduler, window_among

MAX_PACKET_BYTES = 128 * 1024
MAX_CONNECTIONS = 1024
# For a SOCKS handshake, a reconnection under way, and the destination's answer, together.
OPEN_SECONDS = 30.0
GUARDED_TRIES = 2  # the guard's first answer may rest on an old list of ports


class Forwarder:
    """Forwards one tunnel's connections. `on_result` gets why one failed, or None if it worked."""

    def __init__(
        self,
        host: Machine,
        local: Machine,
        spec: TunnelSpec,
        traffic: Traffic,
        on_result: Callable[[str | None], None],
        guard: TunnelGuard | None,
    ) -> None:
        self._guard = guard if spec.type == "local" else None
        self._host = host
        self._local = local
        self._spec = spec
        self._traffic = traffic
        self._on_result = on_result
        self._opening = 0
        self._closed = False
        self._last_reached: str | None = None
        address, _, port = (spec.to or "").rpartition(":")
        if spec.to_path:
            address, port = spec.to_path, "0"
        if spec.type != "dynamic" and not (address and port.isdecimal()):
            raise ConnectError(f"The tunnel {spec.name} needs a destination such as localhost:80.")
        if spec.type == "remote" and not host.can_listen:
            raise ConnectError(f"The tunnel {spec.name} cannot listen inside a container.")
        self._destination = (address.strip("[]"), int(port or 0))

    def close(self) -> None:
        self._closed = True
        for relay in list(self._traffic.relays):
            relay.abort()

    async def forward_outgoing(self, client: socket.socket) -> None:
        """Take a connection to a local or SOCKS tunnel to its destination, from the server."""
        if not self._has_room():
            return
        self._opening += 1
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                await self._open_outgoing(client)
        except TimeoutError:
            if self._spec.to:
                self._on_result(f"{self._spec.to} did not answer {self._host.name} in time.")
        except ForwardRefused as refusal:
            self._on_result(f"A connection was refused. {refusal}")
        except socks.SocksError:
            self._on_result("A program sent a request that this SOCKS tunnel does not support.")
        except (ConnectError, MachineError, EOFError, OSError):
            pass  # the link reports its own failure, and a client may leave when it likes
        finally:
            self._opening -= 1

    async def listen_on_server(self) -> asyncssh.SSHListener:
        """Start a remote tunnel on the present connection. Raises MachineError."""
        spec, bind = self._spec, self._spec.bind or "localhost"
        return await self._host.listen(
            functools.partial(self._forward_incoming, self._host.scheduler),
            spec.listen_path or ("" if bind == "*" else bind),
            None if spec.listen_path else spec.listen,
            window=FULL_WINDOW,
            max_pktsize=MAX_PACKET_BYTES,
        )

    async def _open_outgoing(self, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        write = functools.partial(loop.sock_sendall, client)
        address, port = self._destination
        request = None
        if self._spec.type == "dynamic":
            request = await socks.read_request(functools.partial(read_exactly, client), write)
            address, port = request.address, request.port
        await self._host.log_in()
        for _ in range(GUARDED_TRIES):
            candidates = self._addresses_to_try(address)
            if self._guard:
                candidates = await self._guard.permitted_addresses(candidates)
            with contextlib.ExitStack() as on_failure:
                relay = Relay(self._traffic, self._host.scheduler)
                on_failure.callback(relay.abort)
                outcome, reached = await self._connect(
                    self._host, relay.channel, candidates, address, port
                )
                if reached and self._guard and not await self._guard.confirm_connection(reached):
                    continue
                if request:
                    await write(socks.encode_reply(request.version, outcome))
                if reached:
                    self._last_reached = reached
                    self._on_result(None)
                    owned = socket.socket(fileno=client.detach())
                    await loop.connect_accepted_socket(lambda: relay.socket, owned)  # noqa: B023
                    on_failure.pop_all()
                return
        raise ForwardRefused(
            f"What answered on port {port} is not the server that it was made for."
        )

    async def _forward_incoming(self, scheduler: ConnectionScheduler) -> object:
        """Take a connection to a remote tunnel to its destination, from this computer."""
        if self._closed or not self._has_room() or self._is_short_of_files():
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_RESOURCE_SHORTAGE, "Not accepting")
        address, port = self._destination
        with contextlib.ExitStack() as on_failure:
            relay = Relay(self._traffic, scheduler)
            on_failure.callback(relay.abort)
            try:
                async with asyncio.timeout(OPEN_SECONDS):
                    _, reached = await self._connect(
                        self._local, relay.socket, self._addresses_to_try(address), address, port
                    )
            except TimeoutError:
                self._on_result(f"This computer could not reach {self._spec.to}: timed out.")
            else:
                # The scheduler differs if the link was lost and made again meanwhile.
                if reached and self._host.connected and self._host.scheduler is scheduler:
                    self._last_reached = reached
                    self._on_result(None)
                    on_failure.pop_all()
                    return relay.channel
        raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Connect failed")

    async def _connect(
        self, machine: Machine, end: object, candidates: list[str], address: str, port: int
    ) -> tuple[socks.SocksReply, str | None]:
        """Try each candidate address. Returns the outcome, and the one that answered."""
        path = self._spec.to_path
        failures: dict[str, PortUnreachable] = {}
        sizes = {"window": window_among(len(self._traffic.relays)), "max_pktsize": MAX_PACKET_BYTES}
        for candidate in candidates:
            try:
                await machine.connect(lambda: end, candidate, None if path else port, **sizes)
            except PortUnreachable as error:
                failures[candidate] = error
                # PermitOpen compares names, so it may allow `localhost` and not its addresses.
                if error.prohibited and "localhost" not in candidates[len(failures) :]:
                    break
            else:
                return "granted", candidate
        failure = failures.get("localhost", failures[candidates[0]])
        outcome, sentence = _explain_error(failure, machine.name, path or join_port(address, port))
        # Dead sites are routine behind a SOCKS tunnel, and no problem of the tunnel's.
        if self._spec.to or outcome == "prohibited":
            self._on_result(sentence)
        return outcome, None

    def _addresses_to_try(self, address: str) -> list[str]:
        """The addresses to try. "localhost" may mean one family while a server uses the other."""
        local = address in ("localhost", *EVERY_INTERFACE) or address.endswith(".localhost")
        if self._spec.to_path or not local:
            return [address]
        return sorted(("localhost", *LOOPBACK[::-1]), key=lambda one: one != self._last_reached)

    def _is_short_of_files(self) -> bool:
        if short := is_short_of_files():
            self._on_result("A connection was refused: Vaulterm is at its limit of open files.")
        return short

    def _has_room(self) -> bool:
        if max(self._opening, len(self._traffic.relays)) < MAX_CONNECTIONS:
            return True
        self._on_result(f"A connection was refused: the tunnel already has {MAX_CONNECTIONS}.")
        return False


def _explain_error(error: PortUnreachable, name: str, target: str) -> tuple[socks.SocksReply, str]:
    if error.prohibited:
        return "prohibited", f"Forwarding to {target} is prohibited by the server {name}."
    if error.refused:
        return "refused", f"Nothing is listening on {target} on {name}."
    return "unreachable", str(error)
