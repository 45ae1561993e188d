"""Listening sockets that take nothing from another program, and socket options."""

import contextlib
import errno
import os
import socket
import stat
import sys
import tempfile
from pathlib import Path

BACKLOG = 512
LOOPBACK = ("127.0.0.1", "::1")
EVERY_INTERFACE = ("0.0.0.0", "::")
# A socket's whole path must fit in about 100 bytes.
LONGEST_FOLDER = 55
ALLOWS_OVERLAP = sys.platform != "linux"


def listen_on_port(address: str, port: int) -> socket.socket:
    """Refuses a port on which another program listens, also where the system would allow it.

    With SO_REUSEADDR, macOS lets 127.0.0.1 be bound beside another program's wildcard address,
    and hands us that program's connections. Without it, a port stays busy for a minute after its
    last connection. So when a strict bind fails, each overlapping address is tried as well.
    """
    if ALLOWS_OVERLAP and _in_use(address, port, reuse=False):
        overlapping = LOOPBACK if address in EVERY_INTERFACE else EVERY_INTERFACE
        if any(_in_use(other, port, reuse=True) for other in overlapping):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
    return socket.create_server((address, port), family=_family(address), backlog=BACKLOG)


def _in_use(address: str, port: int, *, reuse: bool) -> bool:
    try:
        with socket.socket(_family(address)) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
            if trial.family == socket.AF_INET6:
                trial.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
            trial.bind((address, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def listen_on_path(path: str, mode: int = 0o600, *, replace: bool = False) -> socket.socket:
    """A socket that nobody listens on any more gives way, and with `replace` a live one too."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISSOCK(os.lstat(path).st_mode) and (replace or _is_abandoned(path)):
            os.unlink(path)
    with contextlib.ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(path)
        os.chmod(path, mode)  # before it listens, so nobody else gets in
        listener.listen(BACKLOG)
        on_failure.pop_all()
    return listener


def _is_abandoned(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as trial:
        trial.setblocking(False)
        return trial.connect_ex(path) == errno.ECONNREFUSED


def private_socket_folder() -> Path:
    usual = tempfile.gettempdir()
    return Path(
        tempfile.mkdtemp(prefix="vt-", dir=usual if len(usual) <= LONGEST_FOLDER else "/tmp")
    )


def send_at_once(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):  # a Unix socket does so anyway
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


def limit_unsent(connection: socket.socket, size: int) -> None:
    """Keeps a backlog out of the kernel, where a keystroke could not pass it."""
    with contextlib.suppress(AttributeError, OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, size)
