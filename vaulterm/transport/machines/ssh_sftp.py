"""Starting SFTP on a connection, and saying why it does not start."""

import asyncio

from vaulterm.transport.errors import ChannelRefused, MachineError, MachineUnreachable
from vaulterm.transport.machines.ssh_pipes import why_no_sftp
from vaulterm.transport.ssh.adapter import asyncssh, start_sftp

SFTP_SECONDS = 30.0
SLOW_SFTP_SECONDS = 2.0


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
