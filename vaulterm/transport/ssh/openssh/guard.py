"""Leaves a user's master in a way that it survives, even if this process is killed."""

import asyncio
import contextlib
import logging
import socket
import struct
import sys

log = logging.getLogger(__name__)

_ORDER = struct.Struct("=cI")  # what to do, and with which socket
# Its input brings orders until we are gone. It forks so that nobody must reap it.
SCRIPT = """
import os, select, socket
if not os.fork():
    orders, held = socket.socket(fileno=0), {}
    accepted = set()
    while True:
        order, descriptors, *_ = socket.recv_fds(orders, 5, 1)
        if not order:
            break
        verb, key = order[:1], order[1:]
        if descriptors:
            held[key] = socket.socket(fileno=descriptors[0])
        elif verb == b"a" and key in held:
            accepted.add(key)
        elif key in held:
            accepted.discard(key)
            held.pop(key).close()
    for key in accepted:
        try:
            held[key].shutdown(socket.SHUT_WR)
        except OSError:
            pass
    left = list(held.values())
    while left:
        for each in select.select(left, [], [])[0]:
            try:
                if not each.recv(1 << 16):
                    left.remove(each)
            except BlockingIOError:
                pass
            except OSError:
                left.remove(each)
"""


class Guard:
    """A small process that takes over our sockets to a master when we are gone.

    OpenSSH crashes if it cannot write to a proxy client that still has a channel. So the guard
    closes only the sending half, and reads on until the master hangs up. OpenSSH (up to 10.5 at
    least) also exits when a client leaves behind a channel that the server has not accepted, so
    such a socket stays open for as long as the master lives.
    """

    def __init__(self) -> None:
        self._orders, theirs = socket.socketpair()
        self._orders.setblocking(False)
        self._count = 0
        self._starting = asyncio.create_task(self._start(theirs))

    async def hold(self, proxy: socket.socket) -> int:
        """Gives the number by which to speak of it."""
        await asyncio.shield(self._starting)
        self._count += 1
        with contextlib.suppress(OSError):
            socket.send_fds(self._orders, [_ORDER.pack(b"h", self._count)], [proxy.fileno()])
        return self._count

    def accepted(self, number: int) -> None:
        self._order(b"a", number)

    def drop(self, number: int) -> None:
        self._order(b"d", number)

    async def hand_over(self) -> None:
        self._orders.close()
        await asyncio.shield(self._starting)

    def _order(self, verb: bytes, number: int) -> None:
        with contextlib.suppress(OSError):
            self._orders.send(_ORDER.pack(verb, number))

    async def _start(self, orders: socket.socket) -> None:
        nothing = asyncio.subprocess.DEVNULL
        with orders:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-IS", "-c", SCRIPT),
                    stdin=orders.fileno(),
                    stdout=nothing,
                    stderr=nothing,
                    cwd="/",
                    start_new_session=True,
                )
                await process.wait()
            except OSError as error:
                log.warning("Could not guard the master's sockets: %s", error)
