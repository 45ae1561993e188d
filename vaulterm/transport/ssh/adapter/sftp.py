"""An SFTP client on a channel with a window of our choosing, which asyncssh does not offer."""

import asyncio

from asyncssh.sftp import start_sftp_client

from vaulterm.transport.ssh.adapter import asyncssh

VERSION = 3


async def start_sftp(connection: asyncssh.SSHClientConnection, window: int) -> asyncssh.SFTPClient:
    writer, reader, _ = await connection.open_session(
        subsystem="sftp", encoding=None, window=window
    )
    loop = asyncio.get_running_loop()
    return await start_sftp_client(
        connection, loop, "replace", reader, writer, "utf-8", "surrogateescape", VERSION
    )
