"""One channel's own socket to a user's master."""

import asyncio
import contextlib
from collections.abc import Callable

from asyncssh.constants import (
    MSG_CHANNEL_CLOSE,
    MSG_CHANNEL_OPEN_CONFIRMATION,
    MSG_CHANNEL_OPEN_FAILURE,
)

from vaulterm.transport.ssh.adapter.borrowed import HEADER, MAX_PACKET_BYTES, proxy_message
from vaulterm.transport.ssh.openssh.guard import Guard
from vaulterm.transport.ssh.openssh.mux import Control, MuxError


class ChannelSocket:
    """It is closed by hanging up, which has the master close the channel.

    Given a close to pass on, OpenSSH 9.2 can book it on one of the user's sessions instead. It
    then repeats it when the client leaves, and the server ends the whole connection.
    """

    def __init__(self, opening: bytes, deliver: Callable[[bytes], None]) -> None:
        self._opening = opening
        self._deliver = deliver
        self._writer: asyncio.StreamWriter | None = None
        self._hung_up = False

    def send(self, kind: int, message: bytes) -> None:
        """Only once the server has accepted the channel."""
        if self._hung_up or not self._writer or self._writer.is_closing():
            return
        if kind == MSG_CHANNEL_CLOSE:
            self._hung_up = True
            with contextlib.suppress(OSError):
                self._writer.write_eof()
        else:
            self._writer.write(message)

    async def run(self, control_path: str, guard: Guard) -> None:
        """Until the channel is closed or refused. Raises MuxError if the master goes first."""
        with contextlib.closing(await Control.connect(control_path)) as control:
            await control.become_proxy()
            reader, self._writer = await asyncio.open_unix_connection(sock=control.socket)
            try:
                await self._relay(reader, self._writer, guard, await guard.hold(control.socket))
            finally:
                self._writer.transport.abort()

    async def _relay(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, guard: Guard, number: int
    ) -> None:
        writer.write(self._opening)
        close = b""  # the message that the channel is still owed
        while message := await _read_message(reader):
            _, kind = HEADER.unpack_from(message)
            if kind == MSG_CHANNEL_OPEN_CONFIRMATION:
                guard.accepted(number)
                close = proxy_message(MSG_CHANNEL_CLOSE, message[HEADER.size : HEADER.size + 4])
            elif kind == MSG_CHANNEL_CLOSE:
                close = b""
            self._deliver(message)
            if kind == MSG_CHANNEL_OPEN_FAILURE:
                return
        guard.drop(number)
        if not self._hung_up:
            raise MuxError("it closed the connection")
        if close:
            self._deliver(close)


async def _read_message(reader: asyncio.StreamReader) -> bytes | None:
    with contextlib.suppress(asyncio.IncompleteReadError, OSError):
        size = await reader.readexactly(4)
        if 2 <= (length := int.from_bytes(size)) <= MAX_PACKET_BYTES:
            return size + await reader.readexactly(length)
    return None
