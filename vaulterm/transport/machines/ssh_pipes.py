"""A process with no terminal, on an SSH session channel, and why a server may not run one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.transport.errors import ChannelRefused, MachineError, MachineUnreachable
from vaulterm.transport.machines.command import PipeListener, ShProcess
from vaulterm.transport.probe.script import NOT_RUN, ProbeScript
from vaulterm.transport.ssh.adapter import asyncssh

SUSPICION_SECONDS = 1.5  # without a sign of sh, after which the cause is looked for

TRIAL_SECONDS = 10.0
MAX_TRIAL_BYTES = 64 * 1024
TRIAL_WORD = b"vaulterm-ran"
TRIAL_COMMAND = "echo vaulterm''-ran"  # so that a forced command which quotes it does not pass
DIVERTED = (
    "a start-up file on the server, such as ~/.bashrc, starts another shell (`exec fish`) even "
    "for a command, or a ForceCommand takes the command's place"
)
GREETING_SECONDS = 20.0
# Nothing is sent before the greeting: a forced command or a start-up file might be reading.
PROBE_COMMAND = "exec sh -c 'echo vaulterm-probe; exec sh'"


class SshPipes(asyncssh.SSHClientSession[bytes]):
    """Runs a command line on a session channel, and tells a PipeListener what happens."""

    def __init__(
        self, connection: asyncssh.SSHClientConnection, listener: PipeListener, host_name: str
    ) -> None:
        self.channel: asyncssh.SSHClientChannel[bytes] | None = None
        self._connection = connection
        self._listener: PipeListener | None = listener
        self._host_name = host_name

    async def open(self, line: str) -> None:
        """Have the login shell run it. Raises ChannelRefused if there is no room."""
        try:
            await self._connection.create_session(
                lambda: self, line, encoding=None, request_pty=False, env={}, send_env=[]
            )
        except (asyncssh.Error, OSError):
            self.close()
            if self._connection.is_closed():
                raise MachineUnreachable(f"The connection to {self._host_name} was lost.") from None
            if self.channel is None:
                raise ChannelRefused from None
            raise MachineError(f"{self._host_name} refused to run a command.") from None

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self.channel = chan
        if self._listener:
            self._listener.pipes_opened(self)
        else:
            chan.abort()

    def write(self, data: bytes) -> None:
        if self.channel and not self.channel.is_closing():
            self.channel.write(data)

    def set_reading(self, reading: bool) -> None:
        if self.channel and reading:
            self.channel.resume_reading()
        elif self.channel:
            self.channel.pause_reading()

    def close(self) -> None:
        self._listener = None
        if self.channel:
            self.channel.abort()

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if self._listener and datatype == asyncssh.EXTENDED_DATA_STDERR:
            self._listener.stderr_received(data)
        elif self._listener:
            self._listener.stdout_received(data)

    def eof_received(self) -> bool:
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        # A moment later, when the connection too knows whether it has closed.
        asyncio.get_running_loop().call_soon(self._report_closed)

    def _report_closed(self) -> None:
        if self._listener:
            lost = MachineUnreachable(f"The connection to {self._host_name} was lost.")
            self._listener.pipes_closed(lost if self._connection.is_closed() else None)


async def open_pipes(
    connection: asyncssh.SSHClientConnection, line: str, listener: PipeListener, host_name: str
) -> None:
    """`SshPipes.open`, safe to cancel: asyncssh would leave a half-open channel's session taken."""
    pipes = SshPipes(connection, listener, host_name)
    opening = asyncio.create_task(pipes.open(line))
    opening.add_done_callback(lambda task: task.cancelled() or task.exception())
    try:
        await asyncio.shield(opening)
    except asyncio.CancelledError:
        pipes.close()
        raise


async def find_diversion(
    connection: asyncssh.SSHClientConnection, has_started: Callable[[], bool]
) -> str | None:
    """If sh is slow to start: the reason why this server runs no commands, if it has one."""
    await asyncio.sleep(SUSPICION_SECONDS)
    cause = None if has_started() else await why_no_commands(connection)
    return None if has_started() else cause


@contextlib.asynccontextmanager
async def refusing_diversion(
    connection: asyncssh.SSHClientConnection, command: ShProcess, host_name: str
) -> AsyncIterator[None]:
    """Say why a command's place was taken, by a program that ends or by one that never would."""

    async def end_if_diverted() -> None:
        if await find_diversion(connection, lambda: command.started):
            command.pipes_closed(None)

    watching = asyncio.create_task(end_if_diverted())
    try:
        yield
    except MachineError:
        if not command.started and (cause := await why_no_commands(connection)):
            raise MachineError(f"{host_name} does not run commands: {cause}.") from None
        raise
    finally:
        watching.cancel()


class Trial(NamedTuple):
    diverted: bool = False
    noise: str = ""  # printed before the command ran


async def why_no_commands(connection: asyncssh.SSHClientConnection) -> str | None:
    """A clause for the middle of a sentence. None if commands run, or it cannot tell."""
    return DIVERTED if (await _trial(connection)).diverted else None


async def why_no_sftp(connection: asyncssh.SSHClientConnection) -> str | None:
    trial = await _trial(connection)
    if trial.noise and not trial.diverted:
        return f'a start-up file on the server, such as ~/.bashrc, prints "{trial.noise}"'
    return await why_no_commands(connection)


async def _trial(connection: asyncssh.SSHClientConnection) -> Trial:
    if connection.get_extra_info("one_session"):
        return Trial()
    running: asyncio.Task[Trial] | None = connection.get_extra_info("command_trial")
    if running is None:
        running = asyncio.create_task(_try_a_command(connection))
        connection.set_extra_info(command_trial=running)
    return await asyncio.shield(running)


async def _try_a_command(connection: asyncssh.SSHClientConnection) -> Trial:
    """With its input at an end, a shell that has taken the command's place leaves at once."""
    output = b""
    with contextlib.suppress(asyncssh.Error, OSError):
        async with asyncio.timeout(TRIAL_SECONDS):
            process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
                TRIAL_COMMAND, stdin=asyncssh.DEVNULL, stderr=asyncssh.DEVNULL, encoding=None
            )
            with contextlib.closing(process):
                while len(output) < MAX_TRIAL_BYTES and (data := await process.stdout.read(4096)):
                    output += data
                noise, ran, _ = output.partition(TRIAL_WORD)
                if not ran and len(output) < MAX_TRIAL_BYTES:
                    await process.wait_closed()
                    return Trial(diverted=process.returncode is not None)
                return Trial(noise=clean(noise.decode(errors="replace"), 40) or "\\n" * bool(noise))
    return Trial()


async def start_remote_script(
    connection: asyncssh.SSHClientConnection, on_no_answer: Callable[[], None]
) -> ProbeScript:
    """If sh does not run there, the script comes back closed, and its `problem` says why."""
    script = ProbeScript(awaits_greeting=True)
    try:
        # In this very task, so that it is asked for before the shells that open after the first.
        await SshPipes(connection, script, "the server").open(PROBE_COMMAND)
    except (ChannelRefused, MachineError):
        raise MachineError("The server refused a second channel.") from None
    script.shares_login = bool(connection.get_extra_info("shared_master"))

    async def close_if_diverted() -> None:
        if cause := await find_diversion(connection, script.greeted.is_set):
            script.close(f"{NOT_RUN}: {cause}.")

    watching = asyncio.create_task(close_if_diverted())
    try:
        async with asyncio.timeout(GREETING_SECONDS):
            await script.greeted.wait()
    except TimeoutError:
        script.close(f"{NOT_RUN}.")
    except asyncio.CancelledError:
        script.close()
        if connection.is_closed():  # its shells have gone with it, and so has the need for a probe
            on_no_answer()
        raise
    finally:
        watching.cancel()
    if script.problem:
        on_no_answer()
    return script
