"""Local, remote and SOCKS tunnels that outlive the connections under them."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from vaulterm.config.models import Host, TunnelSpec
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.link import BACKOFF, Link, load_ssh_library
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.transport.tunnels.local_ports import Acceptor, free_local_port, listening

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

    from vaulterm.transport.tunnels.forwarder import Forwarder
    from vaulterm.transport.tunnels.relay import Traffic

__all__ = ["Tunnel", "Tunnels", "free_local_port"]

log = logging.getLogger(__name__)

TunnelState: TypeAlias = Literal["stopped", "starting", "listening", "failed"]


class Tunnel:
    """While it is listening, `problem` says why the latest connection through it failed."""

    def __init__(self, link: Link, spec: TunnelSpec, on_change: Callable[[], None]) -> None:
        self.host_name = link.host.name
        self.spec = spec
        self.state: TunnelState = "stopped"
        self.problem: str | None = None
        self._link = link
        self._on_change = on_change
        self._traffic: Traffic | None = None  # once the SSH library has loaded
        self._changed = asyncio.Event()
        self._resources = contextlib.ExitStack()
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_listened = False

    @property
    def connections(self) -> int:
        return len(self._traffic.relays) if self._traffic else 0

    @property
    def bytes_sent(self) -> int:
        return self._traffic.sent if self._traffic else 0

    @property
    def bytes_received(self) -> int:
        return self._traffic.received if self._traffic else 0

    async def wait_listening(self) -> None:
        while self.state == "starting":
            await self._changed.wait()
        if self.state != "listening":
            raise ConnectError(self.problem or f"The tunnel {self.spec.name} was stopped.")

    def start(self) -> None:
        """Takes the local port before it returns, so that no other tunnel picks the same one."""
        self._resources.close()
        # A forward of the ssh config may belong to a master, which is known only once connected.
        undecided = self.spec.from_ssh_config and self._link.host.ssh.control_path
        try:
            sockets = None if undecided else self._listen_here()
        except ConnectError as error:
            self._change("failed", str(error))
            return
        self._resources.callback(self._link.hold())
        self._spawn(self._run(sockets))
        self._change("starting")

    def stop(self) -> None:
        self._halt("stopped", None)

    async def wait_stopped(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _listen_here(self) -> list[socket.socket]:
        return self._resources.enter_context(listening(self.spec, self._link.host.ssh))

    def _accept(self, sockets: list[socket.socket], forwarder: "Forwarder") -> None:
        acceptor = Acceptor(sockets, lambda client: self._serve(forwarder, client))
        self._resources.callback(acceptor.close)

    async def _run(self, sockets: list[socket.socket] | None) -> None:
        await load_ssh_library()
        from vaulterm.transport.tunnels.forwarder import Forwarder
        from vaulterm.transport.tunnels.relay import Traffic

        self._traffic = self._traffic or Traffic()
        try:
            forwarder = Forwarder(self._link, self.spec, self._traffic, self._connection_tried)
            self._resources.callback(forwarder.close)
            if sockets:
                self._accept(sockets, forwarder)
            self._resources.callback(self._link.subscribe(self._link_changed))
            self._link_changed()
            while True:
                connection = await self._link.connection()
                if sockets is None and await forwarder.leave_to_master(connection):
                    await self._listen_until_closed(connection)
                elif self.spec.type == "remote":
                    await self._listen_on_server(forwarder, connection)
                else:
                    if sockets is None:
                        self._accept(sockets := self._listen_here(), forwarder)
                    await self._listen_until_closed(connection)
        except ConnectError as error:
            self._halt("failed", str(error))
            if self._link.state == "failed":
                self._resources.callback(self._link.subscribe(self._return_with_link))

    async def _listen_on_server(
        self, forwarder: "Forwarder", connection: "SSHClientConnection"
    ) -> None:
        """After a silent drop the server keeps the old port for a while, so this asks again."""
        refusals = 0
        while not connection.is_closed():
            try:
                listener = await forwarder.listen_on_server(connection)
            except ConnectError as error:
                if connection.is_closed():
                    return
                if not self._has_listened:
                    raise
                self._change("starting", str(error))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BACKOFF[min(refusals, len(BACKOFF) - 1)]):
                        await connection.wait_closed()
                refusals += 1
            else:
                with contextlib.closing(listener):
                    await self._listen_until_closed(connection)

    async def _listen_until_closed(self, connection: "SSHClientConnection") -> None:
        if not connection.is_closed():
            self._has_listened = True
            self._change("listening")
        await connection.wait_closed()

    def _serve(self, forwarder: "Forwarder", client: socket.socket) -> None:
        self._spawn(forwarder.carry_out(client)).add_done_callback(lambda _: client.close())

    def _connection_tried(self, problem: str | None) -> None:
        if self.state == "listening":
            self._change("listening", problem)

    def _link_changed(self) -> None:
        if self._link.state == "reconnecting":
            self._change("starting", self._link.problem)

    def _return_with_link(self) -> None:
        if self._link.state == "connected":
            self.start()

    def _halt(self, state: TunnelState, problem: str | None) -> None:
        for task in self._tasks:
            task.cancel()
        self._resources.close()
        self._change(state, problem)

    def _change(self, state: TunnelState, problem: str | None = None) -> None:
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self._changed.set()
            self._changed.clear()
            self._on_change()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)
        return task

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("The tunnel %s failed unexpectedly", self.spec.name, exc_info=error)
            self._halt("failed", f"The tunnel {self.spec.name} failed: {error}.")


class Tunnels:
    """The tunnels that have been started, by host and name."""

    def __init__(self, links: LinkPool, on_change: Callable[[], None]) -> None:
        self._links = links
        self._on_change = on_change
        self._tunnels: dict[tuple[str, str], Tunnel] = {}

    def get(self, host_name: str, name: str) -> Tunnel | None:
        return self._tunnels.get((host_name, name))

    def active(self) -> list[Tunnel]:
        """Every tunnel that was started and not stopped since, failed ones too."""
        return list(self._tunnels.values())

    def start(self, host: Host, spec: TunnelSpec) -> Tunnel:
        """A running tunnel of that name is kept if it goes the same way, and else replaced."""
        link = self._links.link(host)
        if old := self.get(host.name, spec.name):
            if old.state != "failed" and _path(old.spec) == _path(spec):
                old.spec = spec
                link.retry_now()
                return old
            old.stop()
        tunnel = self._tunnels[host.name, spec.name] = Tunnel(link, spec, self._on_change)
        tunnel.start()
        return tunnel

    def rename_host(self, old_name: str, name: str) -> None:
        for key in [key for key in self._tunnels if key[0] == old_name]:
            tunnel = self._tunnels[name, key[1]] = self._tunnels.pop(key)
            tunnel.host_name = name

    async def stop(self, host_name: str, name: str) -> None:
        if tunnel := self._tunnels.pop((host_name, name), None):
            tunnel.stop()
            await tunnel.wait_stopped()

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(*key) for key in list(self._tunnels)))


def _path(spec: TunnelSpec) -> tuple[object, ...]:
    return spec.type, spec.bind, spec.listen, spec.listen_path, spec.to
