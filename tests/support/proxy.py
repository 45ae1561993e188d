"""A TCP proxy on loopback that delays, narrows, stalls and cuts. It needs no event loop."""

import contextlib
import queue
import socket
import threading
import time

CHUNK = 256 * 1024
QUEUED_CHUNKS = 1024
SLICE_SECONDS = 0.005


def _start(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


def _shut(sock, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        sock.shutdown(how)


class FaultyProxy:
    """Listens at once on `.port`. `delay` is added each way, in seconds.

    `bandwidth` is in bits a second, for each way of each connection, and what exceeds it queues.
    Both can be changed at any time.
    """

    def __init__(self, port, *, delay=0.0, bandwidth=None):
        self.delay = delay
        self.bandwidth = bandwidth
        self.accepted = 0
        self._target = ("127.0.0.1", port)
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets = set()
        self._listener = None
        self.port = 0
        self.restore()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def stall(self):
        """Go silent without closing: nothing passes, on new connections either."""
        self._flowing.clear()

    def cut(self):
        """Close the connections that are open now. New ones still work."""
        for sock in list(self._sockets):
            _shut(sock)

    def refuse(self):
        """Refuse new connections."""
        listener, self._listener = self._listener, None
        if listener:
            _shut(listener)  # wakes the thread that waits in accept
            listener.close()

    def restore(self):
        """Undo `stall` and `refuse`."""
        self._flowing.set()
        if self._listener is None:
            listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
            self._listener, self.port = listener, listener.getsockname()[1]
            _start(self._accept, listener)

    def close(self):
        self.refuse()
        self.cut()
        self._flowing.set()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.accepted += 1
                _start(self._serve, client)

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self._target) as server:
            for sock in (client, server):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {client, server}
            back = threading.Thread(target=self._carry, args=(server, client), daemon=True)
            back.start()
            self._carry(client, server)
            back.join()
            self._sockets -= {client, server}

    def _carry(self, source, sink):
        chunks = queue.Queue(QUEUED_CHUNKS)
        _start(self._read, source, chunks)
        due = 0.0
        while (chunk := chunks.get()) is not None:
            earliest, data = chunk
            due = max(due, earliest)
            try:
                while data:
                    bytes_a_second = (self.bandwidth or float("inf")) / 8
                    size = int(min(len(data), bytes_a_second * SLICE_SECONDS + 1))
                    due += size / bytes_a_second
                    if (wait := due - time.monotonic()) > 0:
                        time.sleep(wait)
                    if not self._flowing.is_set():
                        self._flowing.wait()
                        due = time.monotonic()
                    sink.sendall(data[:size])
                    data = data[size:]
            except OSError:
                _shut(source)
        self._flowing.wait()
        _shut(sink, socket.SHUT_WR)

    def _read(self, source, chunks):
        with contextlib.suppress(OSError):
            while self._flowing.wait() and (data := source.recv(CHUNK)):
                chunks.put((time.monotonic() + self.delay, data))
        chunks.put(None)
