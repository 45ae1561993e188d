"""Two Linux network namespaces joined by one cable, so that `localhost` differs. Needs root."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

from tests.support.programs import require
from tests.support.sshd import Sshd, public_key

CLIENT_ADDRESS, SERVER_ADDRESS = "192.0.2.1", "192.0.2.2"
CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _ip(line):
    subprocess.run([require("ip"), *line.split()], check=True)


def _current():
    return Path("/proc/thread-self/ns/net").open("rb")


@contextlib.contextmanager
def inside(network):
    """The sockets, threads and processes that this thread makes meanwhile belong to it."""
    with _current() as before:
        _checked(_libc.setns(network.fileno(), CLONE_NEWNET))
        try:
            yield
        finally:
            _checked(_libc.setns(before.fileno(), CLONE_NEWNET))


def _new_network():
    with _current() as before, inside(before):
        _checked(_libc.unshare(CLONE_NEWNET))
        _ip("link set lo up")
        return _current()


@contextlib.contextmanager
def two_networks():
    """Moves this thread into the client's, and gives the server's. Neither has a way out."""
    with _new_network() as client, _new_network() as server, inside(client):
        peer = f"/proc/{os.getpid()}/fd/{server.fileno()}"
        _ip(f"link add name cable type veth peer name cable netns {peer}")
        for network, address in ((client, CLIENT_ADDRESS), (server, SERVER_ADDRESS)):
            with inside(network):
                _ip(f"address add {address}/24 dev cable")
                _ip("link set cable up")
        yield server


class DistantSshd(Sshd):
    """Start it inside the server's network."""

    @property
    def known_hosts_line(self):
        return f"[{SERVER_ADDRESS}]:{self.port},[127.0.0.1]:* {public_key(self.host_key_file)}"

    def _settings(self):
        yield from super()._settings()
        yield "ListenAddress", f"{SERVER_ADDRESS}:{self.port}"
