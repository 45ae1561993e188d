"""SSH session channels with no terminal (commands, the probe, SFTP), and why one may not start.

A command is *diverted* if a start-up file or a ForceCommand runs another program in its place.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator

from vaulterm.base.text import clean
from vaulterm.transport.errors import ChannelRefused, LinkLostError, MachineError
from vaulterm.transport.machines.command import PipeListener, ShProcess
from vaulterm.transport.probe.script_client import NOT_RUN, ProbeScript
from vaulterm.transport.ssh.adapter import asyncssh, start_sftp
from vaulterm.transport.ssh.adapter.packets import send_in_bulk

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
SFTP_SECONDS = 30.0
SLOW_SFTP_SECONDS = 2.0
# Nothing is sent before the greeting: a forced command or a start-up file might be reading.
PROBE_COMMAND = "exec sh -c 'echo vaulterm-probe; exec sh'"


class SessionChannel(asyncssh.SSHClientSession[bytes]):
    """Our end of a session channel: what terminals and pipes have in common."""

    def __init__(self) -> None:
        self.output_ended = False  # the server has sent its end of file
        self._channel: asyncssh.SSHClientChannel[bytes] | None = None
        self._abandoned = False

    def write(self, data: bytes) -> None:
        if self._channel and not self._channel.is_closing():
            self._channel.write(data)

    def set_reading(self, reading: bool) -> None:
        if self._channel and reading:
            self._channel.resume_reading()
        elif self._channel:
            self._channel.pause_reading()

    def close(self) -> None:
        """Close the channel. If it is still opening, nothing is started on it."""
        self._abandoned = True
        if self._channel:
            self._channel.abort()

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan
        send_in_bulk(chan)
        if self._abandoned:
            chan.abort()

    def eof_received(self) -> bool:
        self.output_ended = True
        return True


class SshPipes(SessionChannel):
    """Runs a command line on a session channel, and passes its events to a PipeListener."""

    def __init__(
        self, connection: asyncssh.SSHClientConnection, listener: PipeListener, host_name: str
    ) -> None:
        super().__init__()
        self._connection = connection
        self._listener = listener
        self._host_name = host_name

    async def open(self, line: str) -> None:
        """Have the login shell run the line. Raises ChannelRefused if there is no room."""
        try:
            await self._connection.create_session(
                lambda: self, line, encoding=None, request_pty=False, env={}, send_env=[]
            )
        except (asyncssh.Error, OSError):
            self.close()
            if self._connection.is_closed():
                raise LinkLostError(self._host_name) from None
            if self._channel is None:
                raise ChannelRefused from None
            raise MachineError(f"{self._host_name} refused to run a command.") from None

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        super().connection_made(chan)
        if not self._abandoned:
            self._listener.pipes_opened(self)

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if self._abandoned:
            return
        if datatype == asyncssh.EXTENDED_DATA_STDERR:
            self._listener.stderr_received(data)
        else:
            self._listener.stdout_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        # A moment later, when the connection too knows whether it has closed.
        asyncio.get_running_loop().call_soon(self._report_closed)

    def _report_closed(self) -> None:
        if not self._abandoned:
            lost = LinkLostError(self._host_name)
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


@contextlib.contextmanager
def _watching_for_diversion(
    connection: asyncssh.SSHClientConnection,
    has_started: Callable[[], bool],
    on_diverted: Callable[[], None],
) -> Iterator[None]:
    """If sh is slow to start, test for a forced command, which might never end."""

    async def watch() -> None:
        await asyncio.sleep(SUSPICION_SECONDS)
        if not has_started() and await why_no_commands(connection) and not has_started():
            on_diverted()

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()


@contextlib.asynccontextmanager
async def explaining_diversion(
    connection: asyncssh.SSHClientConnection, command: ShProcess, host_name: str
) -> AsyncIterator[None]:
    """If the server ran something else instead of sh, end the command and raise the cause."""
    try:
        with _watching_for_diversion(
            connection, lambda: command.started, lambda: command.pipes_closed(None)
        ):
            yield
    except MachineError:
        if not command.started and (cause := await why_no_commands(connection)):
            raise MachineError(f"{host_name} does not run commands: {cause}.") from None
        raise


async def why_no_commands(connection: asyncssh.SSHClientConnection) -> str | None:
    """Why the server runs no commands, as a clause. None if it does, or if that is unknown."""
    output, exited = await _run_trial_once(connection)
    return DIVERTED if exited and TRIAL_WORD not in output else None


async def open_sftp(
    connection: asyncssh.SSHClientConnection, host_name: str, window: int
) -> asyncssh.SFTPClient:
    """Start SFTP, or say why it does not start. Raises ChannelRefused if there is no room."""
    starting = asyncio.ensure_future(start_sftp(connection, window))
    try:
        async with asyncio.timeout(SFTP_SECONDS):
            await asyncio.wait([starting], timeout=SLOW_SFTP_SECONDS)
            if not starting.done():  # a start-up file may have run another shell in its place
                await _check_sftp_can_work(connection, host_name)
            return await starting
    except BaseException as error:
        if not (starting.cancel() or starting.cancelled() or starting.exception()):
            starting.result().exit()
        if not isinstance(error, asyncssh.Error | OSError):
            raise
        if connection.is_closed():
            raise LinkLostError(host_name) from None
        got_session = getattr(error, "code", None) == asyncssh.OPEN_REQUEST_SESSION_FAILED
        if isinstance(error, asyncssh.ChannelOpenError) and not got_session:
            raise ChannelRefused from None
        await _check_sftp_can_work(connection, host_name)
        raise MachineError(f"{host_name} does not offer SFTP.") from error


async def _check_sftp_can_work(connection: asyncssh.SSHClientConnection, host_name: str) -> None:
    output, _ = await _run_trial_once(connection)
    noise, ran, _ = output.partition(TRIAL_WORD)
    cause = await why_no_commands(connection)
    if noise and (ran or len(output) >= MAX_TRIAL_BYTES):
        sample = clean(noise.decode(errors="replace"), 40) or "\\n"
        cause = f'a start-up file on the server, such as ~/.bashrc, prints "{sample}"'
    if cause:
        raise MachineError(f"SFTP does not work on {host_name}: {cause}.")


async def _run_trial_once(connection: asyncssh.SSHClientConnection) -> tuple[bytes, bool]:
    if connection.get_extra_info("one_session"):
        return b"", False
    running: asyncio.Task[tuple[bytes, bool]] | None = connection.get_extra_info("command_trial")
    if running is None:
        running = asyncio.create_task(run_trial(connection, TRIAL_COMMAND))
        connection.set_extra_info(command_trial=running)
    return await asyncio.shield(running)


async def run_trial(connection: asyncssh.SSHClientConnection, line: str) -> tuple[bytes, bool]:
    """What a line prints, whatever shell reads it, and whether it exited.

    The line gets no input, so a shell that runs in its place exits at once.
    """
    output = b""
    with contextlib.suppress(asyncssh.Error, OSError):
        async with asyncio.timeout(TRIAL_SECONDS):
            process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
                line, stdin=asyncssh.DEVNULL, stderr=asyncssh.DEVNULL, encoding=None
            )
            with contextlib.closing(process):
                while len(output) < MAX_TRIAL_BYTES and (data := await process.stdout.read(4096)):
                    output += data
                if len(output) < MAX_TRIAL_BYTES and TRIAL_WORD not in output:
                    await process.wait_closed()
                    return output, process.returncode is not None
    return output, False


async def start_remote_script(
    connection: asyncssh.SSHClientConnection, on_no_answer: Callable[[], None]
) -> ProbeScript:
    """Start the probe's sh. If that does not run, the script is closed and has a `problem`."""
    script = ProbeScript(awaits_greeting=True)
    try:
        # In this very task, so that it is requested before the shells that open after the first.
        await SshPipes(connection, script, "the server").open(PROBE_COMMAND)
    except (ChannelRefused, MachineError):
        raise MachineError("The server refused a second channel.") from None
    script.shares_login = bool(connection.get_extra_info("shared_master"))
    try:
        with _watching_for_diversion(
            connection, script.greeted.is_set, lambda: script.close(f"{NOT_RUN}: {DIVERTED}.")
        ):
            async with asyncio.timeout(GREETING_SECONDS):
                await script.greeted.wait()
    except TimeoutError:
        script.close(f"{NOT_RUN}.")
    except asyncio.CancelledError:
        script.close()
        if connection.is_closed():  # cancelled by a lost connection, which counts as no answer
            on_no_answer()
        raise
    if script.problem:
        on_no_answer()
    return script
