"""A client of an OpenSSH master's control socket (PROTOCOL.mux in OpenSSH's source)."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.system.tcp import read_exactly

VERSION = 4
HELLO = 0x00000001
NEW_SESSION = 0x10000002
OPEN_FORWARD = 0x10000006
CLOSE_FORWARD = 0x10000007
NEW_STREAM = 0x10000008  # as `ssh -W`: the master copies between a destination and two descriptors
PROXY = 0x1000000F
REFUSALS = (0x80000002, 0x80000003)
FORWARD_TYPES = {"local": 1, "remote": 2, "dynamic": 3}
UNIX_SOCKET = 0xFFFFFFFE  # in place of a port, when the address is a path
NO_ESCAPE = 0xFFFFFFFF
MAX_REPLY_BYTES = 64 * 1024
NOT_A_MASTER = "it does not speak the protocol of an OpenSSH master"


class MuxError(OSError):
    """The master refused a request, or is gone."""


class Endpoint(NamedTuple):
    address: str
    port: int = UNIX_SOCKET


class MuxClient:
    """One connection to a master. A session or stream that it opens ends when it closes."""

    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.setblocking(False)

    @classmethod
    async def connect(cls, path: str) -> "MuxClient":
        """Connect and exchange greetings. Like every request, this raises OSError."""
        with contextlib.ExitStack() as on_failure:
            control = on_failure.enter_context(contextlib.closing(cls()))
            await control._connect_socket(path)
            await control._send(HELLO, VERSION)
            if (await control._receive())[:8] != _pack(HELLO, VERSION):
                raise MuxError(NOT_A_MASTER)
            on_failure.pop_all()
        return control

    def close(self) -> None:
        self.socket.close()

    async def wait_closed(self) -> None:
        """Wait until the master ends the session or stream that was opened."""
        with contextlib.closing(self), contextlib.suppress(OSError):
            while True:
                await self._receive()

    async def run_with_x11(self, command: str, output: int) -> None:
        with open(os.devnull, "r+b") as nothing:  # noqa: ASYNC230 (it cannot block)
            streams = (nothing.fileno(), output, nothing.fileno())
            terminal, x11, agent, subsystem = False, True, False, False
            fields = ("", terminal, x11, agent, subsystem, NO_ESCAPE, "", command)
            await self.request(NEW_SESSION, *fields, descriptors=streams)

    async def _connect_socket(self, path: str) -> None:
        while True:
            try:
                return self.socket.connect(path)
            except BlockingIOError:  # a Unix socket with a full backlog does not queue
                await asyncio.sleep(0.01)

    async def request(self, kind: int, *fields: int | str, descriptors: Sequence[int] = ()) -> None:
        await self._send(kind, 0, *fields)
        for descriptor in descriptors:
            socket.send_fds(self.socket, [b"\0"], [descriptor])
        reply = await self._receive()
        if int.from_bytes(reply[:4]) in REFUSALS:
            raise MuxError(clean(reply[12:].decode(errors="replace")))

    async def _send(self, *fields: int | str) -> None:
        message = _pack(*fields)
        await asyncio.get_running_loop().sock_sendall(self.socket, _pack(len(message)) + message)

    async def _receive(self) -> bytes:
        try:
            size = int.from_bytes(await read_exactly(self.socket, 4))
            if size > MAX_REPLY_BYTES:
                raise MuxError(NOT_A_MASTER)
            return await read_exactly(self.socket, size)
        except EOFError:
            raise MuxError("it closed the connection") from None


async def request_forward(
    control_path: str, request: int, kind: str, listen: Endpoint, to: Endpoint
) -> None:
    """Send OPEN_FORWARD or CLOSE_FORWARD to a master. A forward outlasts the client that asks."""
    with contextlib.closing(await MuxClient.connect(control_path)) as control:
        await control.request(request, FORWARD_TYPES[kind], *listen, *to)


def _pack(*fields: int | str) -> bytes:
    parts = []
    for field in fields:
        if isinstance(field, str):
            parts += [_pack(len(text := os.fsencode(field))), text]
        else:
            parts.append(field.to_bytes(4))
    return b"".join(parts)
