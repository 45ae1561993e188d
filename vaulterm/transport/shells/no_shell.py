"""What a pane holds where ssh would start nothing: `SessionType none`, or `-N`."""

import asyncio

from vaulterm.transport.shells.backend import Ending
from vaulterm.transport.ssh.adapter import asyncssh

NOTICE = b"No shell was asked for. This pane keeps the login and its tunnels until Ctrl-C.\r\n"


class NoShell:
    """A backend with no channel, for accounts that may forward and do nothing else."""

    queued_bytes = 0

    def __init__(self, connection: asyncssh.SSHClientConnection) -> None:
        self._closing = asyncio.ensure_future(connection.wait_closed())

    def write(self, data: bytes) -> None:
        if b"\x03" in data:
            self._closing.cancel()

    def reply(self, data: bytes) -> None:
        pass

    def resize(self, columns: int, rows: int) -> None:
        pass

    def set_reading(self, reading: bool) -> None:
        pass

    async def wait(self) -> Ending:
        try:
            await asyncio.wait([self._closing])
            return Ending(0) if self._closing.cancelled() else Ending(link_lost=True)
        finally:
            self._closing.cancel()
