"""This computer as a Machine."""

import asyncio
import contextlib
import errno
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from vaulterm.config.hosts.targets import join_port
from vaulterm.smart.events import TtyMode
from vaulterm.system.environment import is_mac, local_path
from vaulterm.system.processes.programs import start_piped
from vaulterm.system.tty.pty import Pty
from vaulterm.transport.errors import MachineError, PortUnreachable, error_number, plain_reason
from vaulterm.transport.machines.command import PipeListener, ShProcess
from vaulterm.transport.machines.machine import TERM, Machine, ShellExit
from vaulterm.transport.probe.script_client import ProbeScript
from vaulterm.transport.probe.sources.native import DarwinSource, ProcfsSource, PsutilSource
from vaulterm.transport.probe.sources.via_script import ProcessSource, open_process_source
from vaulterm.transport.probe.supervisor import ProbeSupervisor
from vaulterm.transport.scripts import to_bytes
from vaulterm.transport.shells.startup.commands import inherited_variables

if TYPE_CHECKING:
    from vaulterm.transport.files.disk import Disk

EXIT_SECONDS = 2.0  # for a process to end once its stdin has closed


class LocalTerminal(Pty):
    """A program on a local pseudo-terminal."""

    reply = Pty.write

    def mode(self) -> TtyMode | None:
        flags = self.line_mode_and_echo()
        return TtyMode(*flags) if flags else None

    async def wait(self) -> ShellExit:
        return ShellExit(await self.exit_code())


class _OutputReader(asyncio.Protocol):
    """Reads one output of a child process."""

    def __init__(self, on_data: Callable[[bytes], None]) -> None:
        self.ended = asyncio.Event()
        self._on_data = on_data

    def data_received(self, data: bytes) -> None:
        self._on_data(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()


class _LocalPipes(NamedTuple):
    """A child process's stdin and stdout, as Pipes."""

    stdin: asyncio.WriteTransport
    stdout: asyncio.ReadTransport

    def write(self, data: bytes) -> None:
        self.stdin.write(data)

    def set_reading(self, reading: bool) -> None:
        if reading:
            self.stdout.resume_reading()
        else:
            self.stdout.pause_reading()

    def close(self) -> None:
        if not self.stdin.is_closing():
            self.stdin.abort()


@contextlib.asynccontextmanager
async def _local_process(listener: PipeListener, *argv: str | bytes) -> AsyncIterator[None]:
    """Run a program that ends when its stdin closes, which the end of the block does."""
    try:
        child, files = start_piped(argv, inherited_variables(), outputs=2, folder="/")
    except OSError as error:
        raise MachineError(f"Could not start a command: {plain_reason(error)}.") from None
    loop = asyncio.get_running_loop()
    stdout = _OutputReader(listener.stdout_received)
    stderr = _OutputReader(listener.stderr_received)

    async def report_end() -> None:
        await stdout.ended.wait()
        await stderr.ended.wait()
        await child.wait()
        listener.pipes_closed(None)

    with contextlib.ExitStack() as closing:
        closing.callback(child.kill)
        for file in files:
            closing.enter_context(file)
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, files[0])
        closing.callback(writer.close)
        error_reader, _ = await loop.connect_read_pipe(lambda: stderr, files[2])
        closing.callback(error_reader.close)
        reader, _ = await loop.connect_read_pipe(lambda: stdout, files[1])
        closing.callback(reader.close)
        listener.pipes_opened(pipes := _LocalPipes(writer, reader))
        closing.callback(listener.pipes_closed, None)
        closing.callback(asyncio.create_task(report_end()).cancel)
        try:
            yield
        finally:
            pipes.close()
            await child.ends_within(EXIT_SECONDS)


@contextlib.asynccontextmanager
async def _run_probe() -> AsyncIterator[ProcessSource]:
    async with _local_process(script := ProbeScript(), "/bin/sh"):
        without_proc = DarwinSource if is_mac() else PsutilSource
        yield await open_process_source(script, ProcfsSource, without_proc)


def _path_from_home(folder: str) -> str:
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(folder))


class LocalMachine(Machine):
    """Runs programs in the environment of the window that asked for them."""

    name = "this computer"
    is_local = True

    def __init__(self) -> None:
        self.supervisor = ProbeSupervisor(_run_probe)

    def start_folder(self, typed: str | None) -> str:
        return str(local_path(typed or "."))

    def start_sh(
        self, command: ShProcess, *, seconds: float | None, log_in: bool
    ) -> contextlib.AbstractAsyncContextManager[None]:
        return _local_process(command, "/bin/sh", "-c", to_bytes(command.script))

    @contextlib.asynccontextmanager
    async def open_terminal(
        self,
        argv: Sequence[str],
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> AsyncIterator[LocalTerminal]:
        variables = {**inherited_variables(), "TERM": TERM, **(variables or {})}
        cwd = _path_from_home(folder or "~")
        try:
            terminal = LocalTerminal(argv, variables, cwd, size, on_output)
        except (OSError, ValueError) as error:
            raise MachineError(f"Could not start {argv[0]}: {error}.") from None
        try:
            terminal.set_reading(True)
            yield terminal
        finally:
            await terminal.close()

    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, **channel_options: int
    ) -> None:
        loop = asyncio.get_running_loop()
        try:
            if port is None:
                await loop.create_unix_connection(factory, address)
            else:
                await loop.create_connection(factory, address, port)
        except OSError as error:
            target = address if port is None else join_port(address, port)
            sentence = f"This computer could not reach {target}: {plain_reason(error)}."
            refused = error_number(error) in (errno.ECONNREFUSED, errno.ENOENT)
            raise PortUnreachable(sentence, refused=refused) from error

    async def connect_disk(self) -> "Disk":
        from vaulterm.transport.files.local import LocalDisk

        return LocalDisk()

    async def probe(self) -> ProcessSource:
        return await self.supervisor.wait_for_source()

    async def close(self) -> None:
        await self.supervisor.close()
