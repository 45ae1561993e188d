"""mosh as a contender, through the same delay as the others."""

import contextlib
import queue
import re
import socket
import subprocess
import threading
import time

import psutil

from benchmarks.clients import Client
from benchmarks.stage import Stage
from tests.support.programs import require

LARGEST_DATAGRAM = 65536


class DelayedDatagrams:
    """Stands between one UDP client and a server on loopback. `delay` is added each way."""

    def __init__(self, server_port: int, delay: float) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self._server, self._delay = ("127.0.0.1", server_port), delay
        self._queue: queue.SimpleQueue = queue.SimpleQueue()
        for work in (self._receive, self._send):
            threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        self._socket.sendto(b"", ("127.0.0.1", self.port))

    def _receive(self) -> None:
        client = None
        while (datagram := self._socket.recvfrom(LARGEST_DATAGRAM))[0]:
            data, source = datagram
            client = client if source == self._server else source
            destination = client if source == self._server else self._server
            self._queue.put((time.monotonic() + self._delay, data, destination))
        self._queue.put(None)

    def _send(self) -> None:
        with self._socket:
            for due, data, destination in iter(self._queue.get, None):
                time.sleep(max(0, due - time.monotonic()))
                self._socket.sendto(data, destination)


class Mosh(Client):
    """With its default prediction. Its server is started directly: no login is measured."""

    def __init__(self, stage: Stage) -> None:
        started = subprocess.run(
            [require("mosh-server"), "new", "-c", "256", "-i", "127.0.0.1", "--", "bash", "-l"],
            env=stage.environ | {"HOME": str(stage.sshd.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        port, key = re.search(r"MOSH CONNECT (\d+) (\S+)", started.stdout).groups()
        self._server = psutil.Process(int(re.search(r"pid = (\d+)", started.stderr)[1]))
        self._link = DelayedDatagrams(int(port), stage.proxy.delay)
        command = [require("mosh-client"), "127.0.0.1", str(self._link.port)]
        super().__init__(stage, command, MOSH_KEY=key)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._link.close()
        with contextlib.suppress(psutil.NoSuchProcess):
            self._server.kill()
