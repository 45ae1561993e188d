"""Finding a host's container, and running a script in it through its runtime's `exec`."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence

from vaulterm.base.patterns import regex
from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import ContainerInfo
from vaulterm.transport.containers.runtimes import (
    ContainerError,
    NoSuchContainer,
    error_line,
    exec_argv,
    find_container,
    still_running,
)
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.machines.command import PipeListener, Pipes, ShProcess, run_script
from vaulterm.transport.machines.machine import DEFAULT_SECONDS, Machine
from vaulterm.transport.scripts import sh_command, shell_join

MAX_ERROR_BYTES = 4096
RESTART_SECONDS = 1.5  # a container that is restarting looks stopped at first

_NO_SH = regex(rb"""["`/]sh["`']?:? (?:executable file )?(?:not found|no such file)""")
# An image may set $SHELL to a program that it lacks.
_REPLACE_UNUSABLE_SHELL = (
    'case $(command -v "${SHELL:-sh}") in "" | */nologin | */false) SHELL=/bin/sh ;; esac'
)


class ContainerLacksSh(ContainerError):
    pass


class _ExecProcess:
    """Relays a script's output to its listener, and keeps the runtime's if it never started."""

    def __init__(self, enter: Sequence[str], script: str, listener: PipeListener) -> None:
        token = secrets.token_hex(8)
        line = f"echo {token}; {sh_command(script)}"  # in ASCII, since runtimes pass it on as JSON
        self.script = run_script([*enter, "sh", "-c", line], None, None)
        self.started = False
        self.started_or_ended = asyncio.Event()
        self.ended = False
        self.error: MachineError | None = None
        self.error_output = b""
        self._greeting = f"{token}\n".encode()
        self._preamble = b""
        self._listener = listener
        self._pipes: Pipes | None = None

    def close(self) -> None:
        if self._pipes:
            self._pipes.close()

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes

    def stdout_received(self, data: bytes) -> None:
        if not self.started:
            self._preamble, greeting, data = (self._preamble + data).partition(self._greeting)
            self._preamble = self._preamble[-MAX_ERROR_BYTES:]
            if not (greeting and self._pipes):
                return
            self.started = True
            self._listener.pipes_opened(self._pipes)
            self.started_or_ended.set()
        if data:
            self._listener.stdout_received(data)

    def stderr_received(self, data: bytes) -> None:
        if not self.started:
            self.error_output = (self.error_output + data)[-MAX_ERROR_BYTES:]
        self._listener.stderr_received(data)

    def pipes_closed(self, error: MachineError | None) -> None:
        self.ended = True
        self.error = error
        self.error_output += self._preamble  # docker complains on stdout
        if self.started:
            self._listener.pipes_closed(error)
        self.started_or_ended.set()


class ExecMachine(Machine):
    """Runs scripts in a container. Its name is looked up anew only once that one has gone."""

    def __init__(self, host: Host, outside: Machine) -> None:
        self.host = host
        self.outside = outside
        self.link = outside.link
        self._found: ContainerInfo | None = None
        self._displaced = False  # `_found` runs and is in use, but another has its name now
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

    async def find_running(self, *, log_in: bool = True) -> ContainerInfo:
        """The container in use while that runs, else the one with its name. Raises MachineError."""
        found = await self._describe(log_in)
        if not found.running:
            raise self._not_running_error(found)
        if found.runtime == "kubectl" and self.host.user:
            raise ContainerError(
                f"kubectl cannot choose a user, so remove `user` from {self.name}."
            )
        self._found = found
        return found

    async def find_for_new_shell(self) -> ContainerInfo:
        """Like `find_running`, but also raises if the name now means another container."""
        found = await self.find_running()
        if self._displaced:
            raise self._name_taken_error()
        return found

    async def return_to(self, before: ContainerInfo) -> None:
        """Use a kept shell's container. Raises MachineError if it runs and another is in use."""
        self._found = self._found or before
        if self._found.id != before.id and await still_running(self.outside, before, log_in=True):
            raise self._name_taken_error()

    async def why_ended(self, before: ContainerInfo | None = None) -> MachineError | None:
        """An error if the container has stopped, restarted or gone since it was found."""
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
                error = self._not_running_error(now)
            elif now.started != before.started:
                error = ContainerError(f"{self.label} has restarted.")
            else:
                return None
        if self._found and self._found.is_same_run(before):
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
        container = self._found or await self.find_running(log_in=log_in)
        script = f"{_REPLACE_UNUSABLE_SHELL}; {script}"
        if container.folder:
            script = f"{shell_join(['cd', container.folder])} 2>/dev/null; {script}"
        process = _ExecProcess(exec_argv(container, self.host.user), script, listener)
        try:
            async with self.outside.start_sh(process, seconds=seconds, log_in=log_in):
                with contextlib.closing(process):
                    try:
                        async with asyncio.timeout(seconds and max(seconds, DEFAULT_SECONDS)):
                            await process.started_or_ended.wait()
                    except TimeoutError:
                        raise ContainerError(f"{self.label} does not answer.") from None
                    if not process.started:
                        raise process.error or self._exec_error(container, process.error_output)
                    yield
        except MachineError as error:
            has_cause = isinstance(error, MachineUnreachable | ContainerLacksSh)
            if process.ended and not has_cause and (cause := await self.why_ended(container)):
                raise cause from None
            raise

    def start_sh(
        self, command: ShProcess, *, seconds: float | None, log_in: bool
    ) -> contextlib.AbstractAsyncContextManager[None]:
        return self.start_process(command.script, command, seconds=seconds, log_in=log_in)

    async def _describe(self, log_in: bool) -> ContainerInfo:
        """The container that has the name, unless another one is in use and still runs."""
        runtime = self.host.runtime or (self._found.runtime if self._found else None)
        in_use = self._found if self._holders else None
        kept = None
        try:
            name = self.host.container or ""
            named = await find_container(self.outside, name, runtime, log_in=log_in)
            if in_use and in_use.id != named.id:
                kept = await still_running(self.outside, in_use, log_in=log_in)
        except NoSuchContainer:
            if not (in_use and (kept := await still_running(self.outside, in_use, log_in=log_in))):
                raise
        self._displaced = kept is not None
        return kept or named

    def _name_taken_error(self) -> ContainerError:
        return ContainerError(
            f"{self.label} is no longer the one that is open under that name. "
            "Close the panes and tunnels of that one first."
        )

    def _not_running_error(self, found: ContainerInfo) -> ContainerError:
        state = found.state
        if state in ("exited", "terminated", "stopping"):
            state = "stopped"
        elif state in ("created", "configured", "waiting"):
            state = "not started"
        verb = "unpause" if state == "paused" else "start"
        fix = "" if found.runtime == "kubectl" else f"Run `{found.runtime} {verb} {found.name}`."
        return ContainerError(f"{self.label} is {state}.", fix)

    def _exec_error(self, container: ContainerInfo, error_output: bytes) -> ContainerError:
        if _NO_SH.search(error_output):
            fix = "Use a variant of its image that has a shell, such as its debug or Alpine one."
            return ContainerLacksSh(f"{self.label} has no sh, so nothing can be run in it.", fix)
        line = error_line(error_output)
        return ContainerError(f"{self.label} cannot be entered. {container.runtime} said: {line}.")
