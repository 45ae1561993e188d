"""Reaching a container's ports: where they are published, by a relay, or by kubectl."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.hosts.targets import join_port
from vaulterm.transport.containers.descriptions import ContainerInfo
from vaulterm.transport.containers.exec import ExecMachine
from vaulterm.transport.containers.relay import RelayScript
from vaulterm.transport.containers.runtimes import ContainerError, context_option, error_line
from vaulterm.transport.errors import MachineError, MachineUnreachable, PortUnreachable

T = TypeVar("T")

# A relay ends with its container. Where none runs, the container is looked up again this often.
LOOKUP_SECONDS = 2.0
START_SECONDS = 20.0
RELAY_TOOLS = "socat, nc, perl, python3 or node, with dd, and bash or BusyBox's sh"

_FORWARDING = regex(rb"Forwarding from 127\.0\.0\.1:([0-9]{1,5}) ")
_ADDRESS = regex(r"[A-Za-z0-9:][A-Za-z0-9_.:-]{0,252}")
# For each name of the loopback: where to connect, if a server listens on the second address.
_IPV4 = (("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "0.0.0.0"))
_IPV6 = (("::1", "::1"), ("::1", "::"))
_LOOPBACK = {"localhost": _IPV4 + _IPV6, "127.0.0.1": (*_IPV4, ("127.0.0.1", "::")), "::1": _IPV6}


class _PortAccess(NamedTuple):
    container: ContainerInfo
    relay: RelayScript | None


class _SharedProcess(Generic[T]):
    """A process that all connections share. It starts on demand, and again after it ends."""

    def __init__(
        self, tasks: TaskOwner, run: Callable[[Callable[[T], None]], Coroutine[Any, Any, None]]
    ) -> None:
        self._tasks = tasks
        self._run = run
        self._task: asyncio.Task[None] | None = None

    async def result(self) -> T:
        """The value that `run` passed to its callback once the process was ready."""
        if not self._task or self._task.done() or self._task.cancelling():
            self._ready: asyncio.Future[T] = asyncio.get_running_loop().create_future()
            self._task = self._tasks.start(self._run(self._ready.set_result))
        task, ready = self._task, self._ready
        either: list[asyncio.Future[Any]] = [task, ready]
        await asyncio.wait(either, timeout=START_SECONDS, return_when="FIRST_COMPLETED")
        if ready.done():
            return ready.result()
        if task.done() and not task.cancelled():
            task.result()
        task.cancel()
        raise ContainerError("The way to the container's ports did not open.")


class ContainerPorts:
    """Chooses for each connection between the published port, the relay and kubectl."""

    def __init__(self, machine: ExecMachine) -> None:
        self._machine = machine
        self._tasks = TaskOwner(on_error=None)  # an error goes to whoever awaits `result`
        self._access = _SharedProcess(self._tasks, self._run_relay)
        self._forwards: dict[int, _SharedProcess[int]] = {}

    async def relay_tool(self) -> str:
        """What would carry a connection to a port that is not published. Empty if nothing."""
        container, relay = await self._access.result()
        if container.runtime == "kubectl":
            return "kubectl"
        return relay.tool if relay else ""

    async def published(self, port: int) -> tuple[str, int] | None:
        """The host's address for that port, if published. None for a server on the loopback."""
        container, relay = await self._access.result()
        found = container.published.get(port)
        bound = await relay.listeners_on(port) if found and relay else None
        return None if bound and {"0.0.0.0", "::"}.isdisjoint(bound) else found

    async def prepare(self, port: int) -> None:
        """Start the relay early. Raises MachineError if the port cannot be reached at all."""
        if not (await self.published(port) or await self.relay_tool()):
            raise self._no_relay_error(port)

    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, options: Mapping[str, int]
    ) -> None:
        try:
            if port is None or not _ADDRESS.fullmatch(address):
                raise ContainerError(f"{self._machine.label} is reached only on TCP ports.")
            await self._connect(factory, address, port, options)
        except (PortUnreachable, MachineUnreachable):
            raise
        except MachineError as error:
            raise PortUnreachable(str(error)) from error

    def stop(self) -> None:
        self._tasks.cancel()
        self._forwards.clear()

    async def close(self) -> None:
        await self._tasks.close()

    async def _connect(
        self, factory: Callable[[], Any], address: str, port: int, options: Mapping[str, int]
    ) -> None:
        container, relay = await self._access.result()
        outside = self._machine.outside
        is_loopback = address in _LOOPBACK
        if container.runtime == "kubectl":
            if not is_loopback:
                raise ContainerError("kubectl forwards only to a pod's own loopback address.")
            offered = await self._kubectl_port(port)
            return await outside.connect(factory, "127.0.0.1", offered, **options)
        if relay and is_loopback:
            bound = await relay.listeners_on(port)
            if not (served := [to for to, at in _LOOPBACK[address] if at in bound]):
                where = join_port(address, port)
                sentence = f"{self._machine.label} could not reach {where}: connection refused."
                raise PortUnreachable(sentence, refused=True)
            address = served[0]
        if is_loopback and (published := await self.published(port)):
            return await outside.connect(factory, published[0], published[1], **options)
        if not (relay and relay.tool):
            raise self._no_relay_error(port)
        return relay.connect(factory, address, port)

    def _no_relay_error(self, port: int) -> ContainerError:
        return ContainerError(
            f"{self._machine.label} has nothing to relay port {port} with. Publish it with "
            f"-p {port}:{port} and listen on 0.0.0.0, or add one of {RELAY_TOOLS}."
        )

    async def _run_relay(self, ready: Callable[[_PortAccess], None]) -> None:
        container, relay = await self._machine.find_running(), RelayScript()
        if container.runtime != "kubectl":
            with contextlib.suppress(ContainerError):
                async with self._machine.start_process(relay.script, relay):
                    with contextlib.closing(relay):
                        await relay.ready.wait()
                        if not relay.closed.is_set():
                            ready(_PortAccess(container, relay))
                            await relay.closed.wait()
                            return
            container = await self._machine.find_running()  # it may have failed by having stopped
        ready(_PortAccess(container, None))
        await asyncio.sleep(LOOKUP_SECONDS if container.runtime != "kubectl" else float("inf"))

    async def _kubectl_port(self, port: int) -> int:
        """The port on the host at which `kubectl port-forward` offers it."""

        async def run(ready: Callable[[int], None]) -> None:
            container = await self._machine.find_running()
            namespace, pod, _ = container.name.split("/")
            kubectl = ["kubectl", *context_option(container.context), "port-forward"]
            argv = [*kubectl, "--address=127.0.0.1", "-n", namespace, f"pod/{pod}", f":{port}"]
            output = b""
            found = None
            async with self._machine.outside.stream(argv, seconds=None) as command:
                async for data in command:
                    output = output[-100:] + data
                    if not found and (found := _FORWARDING.search(output)):
                        ready(int(found[1]))
            raise ContainerError(f"kubectl port-forward failed: {error_line(command.stderr)}.")

        return await self._forwards.setdefault(port, _SharedProcess(self._tasks, run)).result()
