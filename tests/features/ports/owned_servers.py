"""Servers that belong to a chosen account. The kernel's table gives the owner of the socket."""

import asyncio
import contextlib
import os
import socket
import threading

import pytest

OWN, OTHER = os.getuid(), 54321
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can give a socket away")


class OwnedServer:
    """Answers whatever it is sent with its name, and keeps what it was sent."""

    def __init__(self, name, address, port, uid=OWN, *, once=False):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.name, self.uid, self.received = name, uid, []
        self._once = once
        self._socket = socket.socket(family)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        os.fchown(self._socket.fileno(), uid, -1)
        self._socket.bind((address, port))
        self._socket.listen()
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _accept(self):
        with self._socket, contextlib.suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                os.fchown(client.fileno(), self.uid, -1)
                threading.Thread(target=self._answer, args=(client,), daemon=True).start()
                if self._once:
                    return

    def _answer(self, client):
        with client, contextlib.suppress(OSError):
            if request := client.recv(4096):
                self.received.append(request)
                client.sendall(self.name.encode())


async def reached(port, address="127.0.0.1"):
    """The name of the server behind a local port, or nothing."""
    with contextlib.suppress(ConnectionError):
        reader, writer = await asyncio.open_connection(address, port)
        with contextlib.closing(writer):
            writer.write(b"Cookie: secret")
            return (await asyncio.wait_for(reader.read(), 20)).decode()
    return ""
