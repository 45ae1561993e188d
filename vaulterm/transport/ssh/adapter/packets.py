"""Channel data in bulk: many AES-GCM packets at a time, and a window that stays open.

asyncssh spends far longer on a packet than its cipher does, and hands each one on by itself.
This module handles plain data between key exchanges, and updates asyncssh's counters to match.
Every other packet, and any invalid one, is left untouched for asyncssh.
"""

import os
import struct
from functools import partial
from typing import Any

from asyncssh.channel import SSHChannel
from asyncssh.constants import MSG_CHANNEL_DATA, MSG_CHANNEL_WINDOW_ADJUST
from asyncssh.encryption import GCMEncryption
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

# RFC 5647: the length in clear, then the rest in whole blocks, then the tag.
LENGTH_BYTES, BLOCK_BYTES, TAG_BYTES, MIN_PADDING = 4, 16, 16, 4
_DATA_HEADER = struct.Struct(">BBII")  # the padding's length, the type, channel and data's length
WINDOW_STEPS = 8  # a window is topped up whenever this part of it has been used


def _gcm_cipher(encryption: Any) -> Any:
    """asyncssh's AES-GCM state, with an `aead` added. None for any other cipher.

    The nonce, `_iv`, is shared with asyncssh, so that either can take the next packet.
    """
    cipher = getattr(encryption, "gcm_cipher", None)
    if cipher is None and type(encryption) is GCMEncryption:
        cipher = vars(encryption)["gcm_cipher"] = encryption._cipher
        vars(cipher)["aead"] = AESGCM(cipher._key)
    return cipher


def _next_nonce(nonce: bytes) -> bytes:
    return nonce[:4] + ((int.from_bytes(nonce[4:]) + 1) % (1 << 64)).to_bytes(8)


def receive_in_bulk(connection: Any) -> None:
    """Deliver each run of packets for one channel as one. Call this after the login."""
    receive_header = connection._recv_pkthdr
    reset_timer = connection._reset_keepalive_timer

    def receive() -> bool:
        cipher = _gcm_cipher(connection._recv_encryption)
        exchanging = connection._kexinit_received or not connection._kex_complete
        if cipher and not (exchanging or connection._decompressor):
            if _receive_run(connection, cipher):
                return True
            received = connection._inpbuf
            length = int.from_bytes(received[:LENGTH_BYTES])
            if len(received) - LENGTH_BYTES - TAG_BYTES < length <= connection._max_recv_pktlen:
                return False  # wait for the rest: asyncssh would keep a packet that it began
        return bool(receive_header())

    def reset_timer_if_open() -> None:
        if connection._transport:  # a timer started after the close would repeat for ever
            reset_timer()

    vars(connection)["_recv_pkthdr"] = receive
    # asyncssh makes a new keepalive timer at each read. That can wait until the echo is painted.
    reset_soon = partial(connection._loop.call_soon, reset_timer_if_open)
    vars(connection)["_reset_keepalive_timer"] = reset_soon


def _receive_run(connection: Any, cipher: Any) -> bool:
    pieces: list[memoryview] = []
    channel: Any = None
    start = total = 0
    nonce = cipher._iv
    with memoryview(connection._inpbuf) as received:
        while (body := start + LENGTH_BYTES) < len(received):
            header = bytes(received[start:body])
            length = int.from_bytes(header)
            end = body + length + TAG_BYTES
            if end > len(received) or not BLOCK_BYTES <= length <= connection._max_recv_pktlen:
                break
            try:
                packet = cipher.aead.decrypt(nonce, received[body:end], header)
            except InvalidTag:
                break
            padding, kind, number, size = _DATA_HEADER.unpack_from(packet)
            if kind != MSG_CHANNEL_DATA or _DATA_HEADER.size + size + padding != length:
                break
            target = connection._channels.get(number)
            if not target or target._recv_state != "open" or total + size > target._recv_window:
                break
            if not padding or (pieces and target is not channel):
                break
            pieces.append(memoryview(packet)[_DATA_HEADER.size : -padding])
            channel, start, total = target, end, total + size
            nonce = _next_nonce(nonce)
    if not pieces:
        return False
    del connection._inpbuf[:start]
    cipher._iv = nonce
    connection._auth_final = True
    connection._recv_seq = (connection._recv_seq + len(pieces)) % (1 << 32)
    connection._rekey_bytes_recv += start
    connection._rekey_packets_recv += len(pieces)
    channel._accept_data(b"".join(pieces))
    connection._check_rekey()
    return True


def send_in_bulk(channel: Any) -> None:
    """Send all that the channel's window takes of one write in one write to the socket."""
    if not isinstance(channel, SSHChannel):
        return
    enqueue, flush = channel.write, channel._flush_send_buf

    def write(data: bytes, datatype: int | None = None) -> None:
        is_next = channel._send_state == "open" and not channel._send_buf and datatype is None
        sent = _send_run(channel, data) if is_next else 0
        if sent < len(data):
            enqueue(data[sent:], datatype)

    def flush_in_bulk() -> None:
        queued = channel._send_buf
        while queued and queued[0][1] is None and (sent := _send_run(channel, queued[0][0])):
            del queued[0][0][:sent]
            channel._send_buf_len -= sent
            if not queued[0][0]:
                del queued[0]
        flush()

    vars(channel).update(write=write, _flush_send_buf=flush_in_bulk)


def _send_run(channel: Any, data: bytes | bytearray) -> int:
    """Send the start of `data`, and return its length. 0 leaves all of it to asyncssh."""
    connection, total = channel._conn, min(len(data), channel._send_window)
    if not total or channel._send_chan is None:
        return 0
    cipher = _gcm_cipher(connection._send_encryption)
    if not cipher or connection._compressor or not connection._kex_complete:
        return 0
    output: list[bytes] = []
    nonce, starts = cipher._iv, range(0, total, channel._send_pktsize)
    for start in starts:
        size = min(channel._send_pktsize, total - start)
        padding = MIN_PADDING + -(_DATA_HEADER.size + size + MIN_PADDING) % BLOCK_BYTES
        data_header = _DATA_HEADER.pack(padding, MSG_CHANNEL_DATA, channel._send_chan, size)
        packet = b"".join((data_header, data[start : start + size], os.urandom(padding)))
        header = len(packet).to_bytes(LENGTH_BYTES)
        output += (header, cipher.aead.encrypt(nonce, packet, header))
        nonce = _next_nonce(nonce)
    packets = b"".join(output)
    cipher._iv = nonce
    channel._send_window -= total
    connection._send_seq = (connection._send_seq + len(starts)) % (1 << 32)
    connection._rekey_bytes_sent += len(packets)
    connection._rekey_packets_sent += len(starts)
    connection._send(packets)
    connection._check_rekey()
    return total


class ReceiveWindow:
    """Reopens a channel's receive window as its data is consumed.

    asyncssh waits until half is used, which halves a distant link's rate. asyncssh also
    reopens the whole at the first buffered packet that it delivers, however many more it holds.
    """

    def __init__(self, channel: Any) -> None:
        """Anything but an SSH channel has flow control of its own, and is left alone."""
        self._channel = channel if isinstance(channel, SSHChannel) else None
        if self._channel:
            self._granted: int = channel._init_recv_window
            channel._init_recv_window = 0

    def consumed(self, count: int, size: int) -> None:
        """Let no more than `size` bytes be on their way or waiting, from now on."""
        if channel := self._channel:
            self._granted -= count
            if (room := size - self._granted) >= size // WINDOW_STEPS:
                self._granted = size
                channel._recv_window += room
                channel.send_packet(MSG_CHANNEL_WINDOW_ADJUST, room.to_bytes(4))
