"""A container as a Machine, on top of the machine that runs it."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vaulterm.base.patterns import regex
from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import Description
from vaulterm.transport.containers.ports import ContainerPorts
from vaulterm.transport.containers.processes import ExecProcess
from vaulterm.transport.containers.runtimes import (
    ContainerError,
    NoSuchContainer,
    describe,
    exec_argv,
    last_words,
    still_running,
)
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.machines.command import PipeListener, ShProcess, run_script
from vaulterm.transport.machines.machine import DEFAULT_SECONDS, TERM, Machine, Terminal
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.binding import ShellCandidate
from vaulterm.transport.probe.monitor import PROBE_OFF, ProbeMonitor
from vaulterm.transport.probe.process_sources import ProcessSource, open_process_source
from vaulterm.transport.probe.script import ProbeScript
from vaulterm.transport.scripts import code_lines, quoted, sh_command

if TYPE_CHECKING:
    from vaulterm.transport.containers.disk import ContainerDisk
    from vaulterm.transport.tunnels.relay import ConnectionScheduler

RESTART_SECONDS = 1.5  # a container that is restarting looks stopped at first

_NO_SH = regex(rb"""["`/]sh["`']?:? (?:executable file )?(?:not found|no such file)""")


class NoShell(ContainerError):
    pass


class ContainerMachine(Machine):
    """Stays with the container that it found. Once that has gone, its name is looked up anew."""

    def __init__(self, host: Host, outside: Machine) -> None:
        self.host = host
        self.outside = outside
        self.link = outside.link
        self.monitor = ProbeMonitor(self._run_probe, _find_marked_shells)
        self.ports = ContainerPorts(self)
        self._found: Description | None = None
        self._displaced = False  # it still runs and is in use, but its name no longer leads to it
        self._holders: set[object] = set()

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def label(self) -> str:
        return f"The container {self.host.container} on {self.outside.name}"

    @property
    def connected(self) -> bool:
        return self.outside.connected

    def take_host(self, host: Host) -> bool:
        """Take an edit of its host. It refuses another container or user while it is in use."""
        if (host.address, host.user) != (self.host.address, self.host.user):
            if self._holders:
                return False
            self._found = None
        before, self.host = self.host, host
        if before.probe != host.probe:
            self.monitor.restart()
        return True

    def hold(self) -> Callable[[], None]:
        """Its relay too lasts until the last release."""
        release_outside = self.outside.hold()
        if not self._holders:
            self._found = None
        self._holders.add(holder := object())

        def release() -> None:
            self._holders.discard(holder)
            if not self._holders:
                self.ports.stop()
            release_outside()

        return release

    async def look(self, *, log_in: bool = True) -> Description:
        """The container in use while that runs, else the one with its name. Raises MachineError."""
        found = await self._describe(log_in)
        if not found.running:
            raise self._not_running(found)
        if found.runtime == "kubectl" and self.host.user:
            raise ContainerError(
                f"kubectl cannot choose a user, so remove `user` from {self.name}."
            )
        self._found = found
        return found

    async def look_for_new_shell(self) -> Description:
        """Raises MachineError too if the name would promise another container than it gets."""
        found = await self.look()
        if self._displaced:
            raise ContainerError(
                f"{self.label} is no longer the one that is open under that name. "
                "Close the panes and tunnels of that one first."
            )
        return found

    async def why_ended(self, before: Description | None = None) -> MachineError | None:
        """What has become of the container since it was found, if anything has."""
        if not (before := before or self._found) or not self.connected:
            return None
        try:
            if not (now := await self._describe(log_in=False)).running:
                await asyncio.sleep(RESTART_SECONDS)
                now = await self._describe(log_in=False)
        except NoSuchContainer:
            error = ContainerError(f"{self.label} has been removed.")
        except MachineError as failure:
            return failure if isinstance(failure, ContainerError) else None
        else:
            if now.id != before.id:
                error = ContainerError(f"{self.label} has been replaced by another of that name.")
            elif not now.running:
                error = self._not_running(now)
            elif now.started != before.started:
                error = ContainerError(f"{self.label} has restarted.")
            else:
                return None
        if self._found and self._found[:5] == before[:5]:
            self._found = None
        return error

    @contextlib.asynccontextmanager
    async def start_process(
        self,
        script: str,
        listener: PipeListener,
        *,
        seconds: float | None = DEFAULT_SECONDS,
        log_in: bool = True,
    ) -> AsyncIterator[None]:
        """Run a script inside until the block ends, when its stdin closes."""
        container = self._found or await self.look(log_in=log_in)
        process = ExecProcess(exec_argv(container, self.host.user), script, listener)
        try:
            async with self.outside.start_sh(process, seconds=seconds, log_in=log_in):
                with contextlib.closing(process):
                    try:
                        async with asyncio.timeout(seconds and max(seconds, DEFAULT_SECONDS)):
                            await process.settled.wait()
                    except TimeoutError:
                        raise ContainerError(f"{self.label} does not answer.") from None
                    if not process.started:
                        raise process.error or self._not_entered(container, process.complaint)
                    yield
        except MachineError as error:
            unexplained = process.ended and not isinstance(error, MachineUnreachable | NoShell)
            if unexplained and (cause := await self.why_ended(container)):
                raise cause from None
            raise

    def start_sh(
        self, command: ShProcess, *, seconds: float | None, log_in: bool
    ) -> contextlib.AbstractAsyncContextManager[None]:
        return self.start_process(command.script, command, seconds=seconds, log_in=log_in)

    def shell_argv(
        self,
        container: Description,
        mark: str,
        size: tuple[int, ...],
        folder: str | None,
        variables: Mapping[str, str],
        arguments: Sequence[str],
    ) -> list[str]:
        """For a terminal outside: the container's shell, which the probe finds by `mark`."""
        user, folder = self.host.user, folder or container.folder
        assignments = [f"{name}={value}" for name, value in {"TERM": TERM, **variables}.items()]
        hang_up = [*exec_argv(container, user), *_sh("container-marks.sh"), "hang_up", mark]
        return [
            *(*_sh("container-terminal.sh"), quoted(hang_up)),
            *(*exec_argv(container, user, terminal=True), *_sh("container-shell.sh")),
            *(mark, *map(str, size[:2]), folder, container.shell, *assignments, "--", *arguments),
        ]

    @contextlib.asynccontextmanager
    async def open_terminal(
        self,
        argv: Sequence[str],
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Terminal]:
        arguments = ["-c", sh_command(run_script(argv, folder, variables))]
        words = self.shell_argv(await self.look(), secrets.token_hex(8), size, None, {}, arguments)
        async with self.outside.open_terminal(words, size, on_output) as terminal:
            yield terminal

    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, **channel_options: int
    ) -> None:
        if not self.connected:
            raise MachineUnreachable(f"{self.outside.name} is not connected.")
        await self.ports.connect(factory, address, port, channel_options)

    @cached_property
    def scheduler(self) -> "ConnectionScheduler":
        from vaulterm.transport.tunnels.relay import ConnectionScheduler

        return ConnectionScheduler()

    async def connect_disk(self) -> "ContainerDisk":
        from vaulterm.transport.containers.disk import ContainerDisk

        return await ContainerDisk.connect(self)

    @contextlib.asynccontextmanager
    async def open_disk(self) -> AsyncIterator["ContainerDisk"]:
        disk = await self.connect_disk()
        try:
            yield disk
        finally:
            disk.close()
            await disk.wait_closed()

    async def probe(self) -> ProcessSource:
        return await self.monitor.wait_for_source()

    async def close(self) -> None:
        await asyncio.gather(self.monitor.close(), self.ports.close())

    async def _describe(self, log_in: bool) -> Description:
        runtime = self.host.runtime or (self._found.runtime if self._found else None)
        in_use, name = self._found if self._holders else None, self.host.container or ""
        try:
            named = await describe(self.outside, name, runtime, log_in=log_in)
        except NoSuchContainer:
            if not (in_use and (own := await still_running(self.outside, in_use, log_in=log_in))):
                raise
        else:
            own = None
            if in_use and in_use.id != named.id:
                own = await still_running(self.outside, in_use, log_in=log_in)
            if not own:
                self._displaced = False
                return named
        self._displaced = True
        return own

    def _not_running(self, found: Description) -> ContainerError:
        state = "stopped" if found.state in ("exited", "terminated", "stopping") else found.state
        state = "not started" if state in ("created", "configured", "waiting") else state
        verb = "unpause" if state == "paused" else "start"
        fix = "" if found.runtime == "kubectl" else f"Run `{found.runtime} {verb} {found.name}`."
        return ContainerError(f"{self.label} is {state}.", fix)

    def _not_entered(self, container: Description, complaint: bytes) -> ContainerError:
        if _NO_SH.search(complaint):
            fix = "Use a variant of its image that has a shell, such as its debug or Alpine one."
            return NoShell(f"{self.label} has no sh, so nothing can be run in it.", fix)
        said = last_words(complaint)
        return ContainerError(f"{self.label} cannot be entered. {container.runtime} said: {said}.")

    @contextlib.asynccontextmanager
    async def _run_probe(self) -> AsyncIterator[ProcessSource]:
        if not self.host.probe:
            raise MachineError(PROBE_OFF)
        script = ProbeScript()
        script.shares_login = True  # so shells are told by their marks alone
        async with self.start_process("exec sh", script, log_in=False):
            yield await open_process_source(script)


async def _find_marked_shells(
    source: ProcessSource, taken: Collection[int]
) -> list[ShellCandidate]:
    source.script.load("container-marks.sh")
    records = await source.script.ask(("say_output", "marks", "marked_shells"))
    rows = (row.rpartition(":") for row in records.lines("marks"))
    found = ((mark, parsing.to_number(pid)) for mark, _, pid in rows)
    return [ShellCandidate(0, pid, mark) for mark, pid in found if pid and pid not in taken]


def _sh(script_name: str) -> list[str]:
    """Its arguments follow as words of their own, which saves a level of quoting."""
    return ["sh", "-c", "\n".join(code_lines(script_name)), "sh"]
