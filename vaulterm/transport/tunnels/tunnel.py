"""Local, remote and SOCKS tunnels that outlive the connections under them."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeAlias

from vaulterm.base.signals import Signal
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.link import BACKOFF, load_ssh_library
from vaulterm.transport.tunnels.local_ports import Acceptor, TunnelGuard, open_listeners

if TYPE_CHECKING:
    from vaulterm.transport.containers.machine import ContainerMachine
    from vaulterm.transport.machines.ssh import SshMachine
    from vaulterm.transport.tunnels.forwarder import Forwarder
    from vaulterm.transport.tunnels.relay import Traffic

log = logging.getLogger(__name__)

TunnelState: TypeAlias = Literal["stopped", "starting", "listening", "failed"]


class Tunnel:
    """One tunnel. While it is listening, `problem` says why its latest connection failed."""

    def __init__(
        self,
        machine: "SshMachine | ContainerMachine",
        local: Machine,
        spec: TunnelSpec,
        on_change: Callable[["Tunnel"], None],
    ) -> None:
        self.host_name = machine.name
        self.spec = spec
        self.state: TunnelState = "stopped"
        self.problem: str | None = None
        self.guard: TunnelGuard | None = None
        self._machine = machine
        self._local = local
        self._on_change = on_change
        self._traffic: Traffic | None = None  # once the SSH library has loaded
        self._changed = asyncio.Event()
        self._resources = contextlib.ExitStack()
        self._tasks = TaskOwner(self._on_task_failed)
        self._has_listened = False

    @property
    def running(self) -> bool:
        return self.state in ("starting", "listening")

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
        """Start the tunnel. Its local port is taken before this returns, so no other picks it."""
        self._resources.close()
        # A ControlMaster may be running this forward already, which shows only once connected.
        may_be_shared = self.spec.from_ssh_config and self._machine.host.ssh.control_path
        try:
            sockets = None if may_be_shared else self._listen_here()
        except ConnectError as error:
            self._set_state("failed", str(error))
            return
        self._resources.callback(self._machine.hold())
        self._tasks.start(self._run(sockets))
        self._set_state("starting")

    def stop(self) -> None:
        self._end("stopped", None)

    async def wait_stopped(self) -> None:
        await self._tasks.wait()

    def _listen_here(self) -> list[socket.socket]:
        return self._resources.enter_context(open_listeners(self.spec, self._machine.host.ssh))

    def _accept(self, sockets: list[socket.socket], forwarder: "Forwarder") -> None:
        def serve(client: socket.socket) -> None:
            forwarding = self._tasks.start(forwarder.forward_outgoing(client))
            forwarding.add_done_callback(lambda _: client.close())

        self._resources.callback(Acceptor(sockets, serve).close)

    async def _run(self, sockets: list[socket.socket] | None) -> None:
        await load_ssh_library()
        from vaulterm.transport.tunnels.forwarder import Forwarder
        from vaulterm.transport.tunnels.relay import Traffic

        self._traffic = self._traffic or Traffic()
        machine, link = self._machine, self._machine.link
        try:
            forwarder = Forwarder(
                machine,
                self._local,
                self.spec,
                self._traffic,
                self._on_connection_result,
                self.guard,
            )
            self._resources.callback(forwarder.close)
            if sockets:
                self._accept(sockets, forwarder)
            if link:
                self._resources.callback(link.changed.connect(self._show_reconnection))
                self._show_reconnection()
            while True:
                await machine.log_in()
                if sockets is None and await machine.share_forward(self.spec):
                    await self._listen_until_disconnected()
                elif self.spec.type == "remote":
                    await self._listen_on_server(forwarder)
                else:
                    if sockets is None:
                        self._accept(sockets := self._listen_here(), forwarder)
                    await self._listen_until_disconnected()
        except (ConnectError, MachineError) as error:
            self._end("failed", str(error))
            if link and link.state == "failed":
                self._resources.callback(link.changed.connect(self._restart_when_connected))

    async def _listen_on_server(self, forwarder: "Forwarder") -> None:
        """Listen on the server. After a silent drop the old port stays taken a while, so retry."""
        refusals = 0
        while self._machine.connected:
            try:
                listener = await forwarder.listen_on_server()
            except MachineError as error:
                if not self._machine.connected:
                    return
                if not self._has_listened:
                    raise
                self._set_state("starting", str(error))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BACKOFF[min(refusals, len(BACKOFF) - 1)]):
                        await self._machine.wait_disconnected()
                refusals += 1
            else:
                with contextlib.closing(listener):
                    await self._listen_until_disconnected()

    async def _listen_until_disconnected(self) -> None:
        if self._machine.connected:
            self._has_listened = True
            self._set_state("listening")
        await self._machine.wait_disconnected()

    def _on_connection_result(self, problem: str | None) -> None:
        if self.state == "listening":
            self._set_state("listening", problem)

    def _show_reconnection(self) -> None:
        if (link := self._machine.link) and link.state == "reconnecting":
            self._set_state("starting", link.problem)

    def _restart_when_connected(self) -> None:
        if self._machine.connected:
            self.start()

    def _end(self, state: TunnelState, problem: str | None) -> None:
        self._tasks.cancel()
        self._resources.close()
        self._set_state(state, problem)

    def _set_state(self, state: TunnelState, problem: str | None = None) -> None:
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self._changed.set()
            self._changed.clear()
            self._on_change(self)

    def _on_task_failed(self, error: Exception) -> None:
        log.error("The tunnel %s failed unexpectedly", self.spec.name, exc_info=error)
        self._end("failed", f"The tunnel {self.spec.name} failed: {error}.")


class Tunnels:
    """The tunnels that have been started, by host and name."""

    def __init__(
        self, machines: Machines, make_guard: Callable[[Tunnel], TunnelGuard] | None = None
    ) -> None:
        self.changed: Signal[[Tunnel]] = Signal()  # its `state` or `problem`
        self._machines = machines
        self._make_guard = make_guard
        self._tunnels: dict[tuple[str, str], Tunnel] = {}

    def get(self, host_name: str, name: str) -> Tunnel | None:
        return self._tunnels.get((host_name, name))

    def started(self, host_name: str | None = None) -> list[Tunnel]:
        """The tunnels that were started and not stopped since, failed ones too."""
        return [each for each in self._tunnels.values() if host_name in (None, each.host_name)]

    def running(self, host_name: str | None = None) -> list[Tunnel]:
        return [each for each in self.started(host_name) if each.running]

    def start(self, host: Host, spec: TunnelSpec) -> Tunnel:
        """Start a tunnel. A running one of that name is kept if its ends are the same."""
        machine = self._machines.remote(host)
        if old := self.get(host.name, spec.name):
            if old.state != "failed" and _ends(old.spec) == _ends(spec):
                old.spec = spec
                if machine.link:
                    machine.link.retry_now()
                return old
            old.stop()
        tunnel = Tunnel(machine, self._machines.local, spec, self.changed.emit)
        self._tunnels[host.name, spec.name] = tunnel
        if self._make_guard and not host.container:  # a container's accounts are all the user's
            tunnel.guard = self._make_guard(tunnel)
        tunnel.start()
        return tunnel

    def rename_host(self, old_name: str, name: str) -> None:
        for tunnel in self.started(old_name):
            self._tunnels[name, tunnel.spec.name] = self._tunnels.pop((old_name, tunnel.spec.name))
            tunnel.host_name = name

    async def stop(self, host_name: str, name: str) -> None:
        if tunnel := self._tunnels.pop((host_name, name), None):
            tunnel.stop()
            await tunnel.wait_stopped()

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(*key) for key in list(self._tunnels)))


def _ends(spec: TunnelSpec) -> tuple[object, ...]:
    return spec.type, spec.bind, spec.listen, spec.listen_path, spec.to
