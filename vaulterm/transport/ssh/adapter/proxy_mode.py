"""asyncssh's channels over a login that OpenSSH has made.

In proxy mode (PROTOCOL.mux in OpenSSH's source) a master's control socket carries the messages of
the SSH connection layer, with no encryption and no padding.
"""

import asyncio
import contextlib
import struct
from typing import Any

from asyncssh.channel import SSHClientChannel
from asyncssh.constants import (
    MSG_CHANNEL_OPEN,
    MSG_CHANNEL_OPEN_CONFIRMATION,
    MSG_CHANNEL_OPEN_FAILURE,
)
from asyncssh.packet import PacketDecodeError, SSHPacket

from vaulterm.transport.ssh.adapter import asyncssh

MAX_PACKET_BYTES = 256 * 1024  # the master's own limit
HEADER = struct.Struct(">IxB")  # the length, no padding, the kind of message


def proxy_message(kind: int, *fields: bytes) -> bytes:
    return b"".join((HEADER.pack(2 + sum(map(len, fields)), kind), *fields))


class ProxyModeConnection(asyncssh.SSHClientConnection):
    """A connection that is logged in from the start. The master does all but the channels."""

    def __init__(self, options: asyncssh.SSHClientConnectionOptions) -> None:
        super().__init__(asyncio.get_running_loop(), options)
        self.unanswered_opens = 0
        # The master hides the version. With this one, SFTP orders a symlink's paths as `sftp` does.
        self.set_extra_info(server_version="OpenSSH master")

    async def check_alive(self, seconds: float) -> None:
        """With no channel to ask on, see whether the server answers for a session in time."""
        if self._open_channel():
            return  # keepalives reach the server on that channel
        channel: Any = SSHClientChannel(self, self._loop, "strict", None, "strict", 0, 32768)
        try:
            async with asyncio.timeout(seconds):
                await channel._open(b"session")
            channel.close()
        except TimeoutError:
            self.connection_lost(asyncssh.ConnectionLost("No answer to a keepalive"))
        except asyncssh.Error:
            pass  # a refusal is an answer

    def send_message(self, kind: int, message: bytes, channel: object) -> None:
        self._send(message)

    def send_packet(self, pkttype: int, *args: bytes, handler: Any = None) -> None:
        # The master would pass on a disconnect, and hangs up on most global requests.
        if pkttype == MSG_CHANNEL_OPEN:
            self.unanswered_opens += 1
        if pkttype >= MSG_CHANNEL_OPEN:
            self.send_message(pkttype, proxy_message(pkttype, *args), handler)

    def _connection_made(self) -> None:
        self._auth_complete = self._kex_complete = True
        self._recv_handler = self._receive_message
        self._set_keepalive_timer()

    def _send_version(self) -> None:
        pass

    def _receive_message(self) -> bool:
        if len(self._inpbuf) < HEADER.size:
            return False
        length, kind = HEADER.unpack_from(self._inpbuf)
        if not 2 <= length <= MAX_PACKET_BYTES:
            raise asyncssh.ProtocolError("Invalid packet length")
        if len(self._inpbuf) < 4 + length:
            return False
        packet = SSHPacket(self._consume_input(4 + length))
        packet.get_bytes(HEADER.size)
        try:
            if kind in (MSG_CHANNEL_OPEN_CONFIRMATION, MSG_CHANNEL_OPEN_FAILURE):
                self.unanswered_opens -= 1
                self.process_packet(kind, 0, packet)
            elif channel := self._channels.get(packet.get_uint32()):
                channel.process_packet(kind, 0, packet)
        except PacketDecodeError as error:
            raise asyncssh.ProtocolError(str(error)) from None
        return True

    async def _make_global_request(self, request: bytes, *args: bytes) -> Any:
        raise asyncssh.ChannelListenError("A master takes no global request")

    async def _make_keepalive_request(self) -> None:
        """Send the keepalive on a channel, so the server answers. With none, the master does it."""
        if channel := self._open_channel():
            with contextlib.suppress(asyncssh.Error, OSError):
                await channel._make_request(b"keepalive@openssh.com")
        self._keepalive_count = 0

    def _open_channel(self) -> Any:
        usable = (c for c in self._channels.values() if c._send_state == c._recv_state == "open")
        return next(usable, None)
