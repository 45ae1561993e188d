"""TCP sockets: listening without taking another program's port, and socket options."""

import asyncio
import contextlib
import errno
import os
import socket
import sys

BACKLOG = 512
LOOPBACK = ("127.0.0.1", "::1")
EVERY_INTERFACE = ("0.0.0.0", "::")
ALLOWS_OVERLAP = sys.platform != "linux"  # see listen_on_port


def listen_on_port(address: str, port: int) -> socket.socket:
    """Listen, unless another program does on that port, even where the system would allow both.

    With SO_REUSEADDR, macOS lets 127.0.0.1 be bound beside another program's wildcard address,
    and gives us that program's connections. Without it, a port stays busy for a minute after its
    last connection. So when a strict bind fails, each overlapping address is tried as well.
    """
    if ALLOWS_OVERLAP and _in_use(address, port, reuse=False):
        overlapping = LOOPBACK if address in EVERY_INTERFACE else EVERY_INTERFACE
        if any(_in_use(other, port, reuse=True) for other in overlapping):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
    return socket.create_server((address, port), family=_address_family(address), backlog=BACKLOG)


def _in_use(address: str, port: int, *, reuse: bool) -> bool:
    try:
        with socket.socket(_address_family(address)) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
            if trial.family == socket.AF_INET6:
                trial.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
            trial.bind((address, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def _address_family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def set_no_delay(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):  # a Unix socket has no such delay
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


def limit_unsent(connection: socket.socket, size: int) -> None:
    """Limit the kernel's send queue, since a keystroke cannot overtake data that waits there."""
    with contextlib.suppress(AttributeError, OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, size)


async def read_exactly(connection: socket.socket, size: int) -> bytes:
    """Read that many bytes, and leave any more in the socket. Raises EOFError."""
    data = b""
    while len(data) < size:
        if not (more := await asyncio.get_running_loop().sock_recv(connection, size - len(data))):
            raise EOFError
        data += more
    return data


def port_owner(port: int) -> str | None:
    """The program that listens on a port, such as "node (pid 412)". Slow: call it in a thread."""
    import psutil

    with contextlib.suppress(psutil.Error):  # macOS shows the whole table only to root
        for entry in psutil.net_connections("tcp"):
            if entry.status == psutil.CONN_LISTEN and entry.laddr[1:] == (port,) and entry.pid:
                return f"{psutil.Process(entry.pid).name()} (pid {entry.pid})"
    return None
