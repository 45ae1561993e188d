"""What SshMachine asks of a connection besides commands: SFTP, listening, and sshd's rules."""

import asyncio
import contextlib
from typing import Any

from vaulterm.transport.errors import (
    ChannelRefused,
    MachineError,
    MachineUnreachable,
    PortUnreachable,
)
from vaulterm.transport.machines.ssh_pipes import why_no_sftp
from vaulterm.transport.ssh.adapter import asyncssh, start_sftp

SFTP_SECONDS = 30.0
SLOW_SFTP_SECONDS = 2.0
TRIAL_SECONDS = 15.0
TRIAL_MARKER = "vaulterm-doctor"


async def open_sftp(
    connection: asyncssh.SSHClientConnection, host_name: str, window: int
) -> asyncssh.SFTPClient:
    """Raises ChannelRefused if there is no room."""

    async def refuse_if_diverted() -> None:
        if reason := await why_no_sftp(connection):
            raise MachineError(f"SFTP does not work on {host_name}: {reason}.")

    starting = asyncio.ensure_future(start_sftp(connection, window))
    try:
        async with asyncio.timeout(SFTP_SECONDS):
            await asyncio.wait([starting], timeout=SLOW_SFTP_SECONDS)
            if not starting.done():  # a start-up file may have run another shell in its place
                await refuse_if_diverted()
            return await starting
    except BaseException as error:
        starting.cancel()
        if starting.done() and not starting.cancelled() and not starting.exception():
            starting.result().exit()
        if not isinstance(error, asyncssh.Error | OSError):
            raise
        if connection.is_closed():
            raise MachineUnreachable(f"The connection to {host_name} was lost.") from None
        if isinstance(error, asyncssh.ChannelOpenError) and (
            error.code != asyncssh.OPEN_REQUEST_SESSION_FAILED
        ):
            raise ChannelRefused from None
        await refuse_if_diverted()
        raise MachineError(f"{host_name} does not offer SFTP.") from error


async def listen(
    connection: asyncssh.SSHClientConnection,
    host_name: str,
    factory: Any,
    address: str,
    port: int | None,
    **options: Any,
) -> asyncssh.SSHListener:
    def close_unwanted(request: asyncio.Future[asyncssh.SSHListener]) -> None:
        if not request.cancelled() and request.exception() is None:
            request.result().close()

    if port is None:
        place, cause = address, "the file is there already, its folder is not"
        opening = connection.create_unix_server(factory, address, **options)
    else:
        place, cause = f"port {port}", "the port is busy there"
        opening = connection.create_server(lambda *_: factory(), address, port, **options)
    request = asyncio.ensure_future(opening)
    try:
        return await asyncio.shield(request)
    except asyncio.CancelledError:
        request.add_done_callback(close_unwanted)  # or the server would keep the port
        raise
    except asyncssh.ChannelListenError:
        raise PortUnreachable(
            f"{host_name} would not listen on {place}: {cause}, or forwarding is prohibited."
        ) from None


async def try_sessions(connection: asyncssh.SSHClientConnection) -> tuple[bool, bool]:
    async def start_sh() -> asyncssh.SSHClientProcess[bytes]:
        variables = {"LC_VAULTERM_PANE": TRIAL_MARKER}
        return await connection.create_process(
            "exec sh", env=variables, stderr=asyncssh.DEVNULL, encoding=None
        )

    passes_marker = second_session = False
    with contextlib.suppress(asyncssh.Error, OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(TRIAL_SECONDS):
            with contextlib.closing(await start_sh()) as first:
                with contextlib.suppress(asyncssh.ChannelOpenError):
                    (await start_sh()).close()
                    second_session = True
                first.stdin.write(b'echo "$LC_VAULTERM_PANE"\n')
                first.stdin.write_eof()
                passes_marker = bool(await first.stdout.readuntil(TRIAL_MARKER.encode()))
    return passes_marker, second_session
