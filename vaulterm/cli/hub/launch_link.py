"""The hub's end of the connection to one launch."""

import asyncio
import contextlib
import json
import os
import socket
from typing import Any

from vaulterm.base.attach_protocol import MAX_LINE_BYTES, message

READ_BYTES = 65536


class LaunchLink:
    """Lines of JSON, and the terminal that comes with the first. asyncio's streams drop that."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.connection = connection
        self.terminal: int | None = None
        self._unread = bytearray()

    async def receive(self) -> dict[str, Any] | None:
        """None once the launch has gone, or has said something that no launch says."""
        with contextlib.suppress(OSError, ValueError, RecursionError):
            while b"\n" not in self._unread:
                if len(self._unread) > MAX_LINE_BYTES or not await self._read():
                    return None
            line, _, self._unread = self._unread.partition(b"\n")
            if isinstance(said := json.loads(line), dict):
                return said
        return None

    def send(self, kind: str, **fields: object) -> None:
        """Two short lines at most are ever sent, so the socket's buffer always has room."""
        with contextlib.suppress(OSError):
            self.connection.send(message(kind, **fields))

    def close_terminal(self) -> None:
        if self.terminal is not None:
            os.close(self.terminal)
            self.terminal = None

    def close(self) -> None:
        self.close_terminal()
        with contextlib.suppress(OSError):  # unread input would turn our last line into a reset
            self.connection.recv(READ_BYTES)
        self.connection.close()

    async def _read(self) -> bool:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        descriptor = self.connection.fileno()
        loop.add_reader(descriptor, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(descriptor)
        data, descriptors, _, _ = socket.recv_fds(self.connection, READ_BYTES, 1)
        for each in descriptors:
            if self.terminal is None:
                os.set_inheritable(each, False)
                self.terminal = each
            else:
                os.close(each)
        self._unread += data
        return bool(data)
