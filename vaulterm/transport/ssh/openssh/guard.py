"""Leaves a user's master in a way that it survives, even if this process is killed."""

import asyncio
import contextlib
import logging
import os
import socket
import sys

log = logging.getLogger(__name__)

# Its input is a pipe from us, and its output is the socket. It forks so that nobody must reap it.
SCRIPT = """
import os, select, socket, sys
if not os.fork():
    stay = sys.stdin.buffer.read()
    proxy = socket.socket(fileno=1)
    if not stay:
        proxy.shutdown(socket.SHUT_WR)
    while select.select([proxy], [], []):
        try:
            if not proxy.recv(1 << 16):
                break
        except BlockingIOError:
            pass
"""


class Guard:
    """A small process that takes over our socket to a master when we are gone.

    OpenSSH crashes if it cannot write to a proxy client that still has channels. So the guard
    closes only the sending half, and reads on until the master has let go of them and hangs up.
    """

    def __init__(self, proxy: socket.socket) -> None:
        reads, self._writes = os.pipe()
        self._staying = False
        self._starting = asyncio.create_task(self._start(reads, proxy.dup()))

    def stay(self) -> None:
        """Keep the socket open for as long as the master lives."""
        if not self._staying:
            self._staying = True
            with contextlib.suppress(BrokenPipeError):
                os.write(self._writes, b"stay")

    async def hand_over(self) -> None:
        self._staying = True  # too late to ask from here on
        os.close(self._writes)
        await asyncio.shield(self._starting)

    async def _start(self, reads: int, proxy: socket.socket) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-IS", "-c", SCRIPT),
                stdin=reads,
                stdout=proxy.fileno(),
                stderr=asyncio.subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
            await process.wait()
        except OSError as error:
            log.warning("Could not guard the master's socket: %s", error)
        finally:
            os.close(reads)
            proxy.close()
