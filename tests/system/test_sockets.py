"""Listening beside other programs. macOS's rules are imitated from a description of them."""

import errno
import socket

import pytest

from tests.support.sshd import free_port
from vaulterm.system import ipc, tcp


def imitate_macos(monkeypatch, listening, lingering):
    """With SO_REUSEADDR only the very same address is busy. Without, so is any that overlaps."""

    class Socket(socket.socket):
        def bind(self, place):
            busy = place[0] in listening
            if not self.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR):
                others = {*listening, *lingering}
                busy = bool(others) if place[0] == "0.0.0.0" else others & {place[0], "0.0.0.0"}
            if busy:
                raise OSError(errno.EADDRINUSE, "Address already in use")
            super().bind(("127.0.0.1", place[1]))

    monkeypatch.setattr(socket, "socket", Socket)
    monkeypatch.setattr(tcp, "ALLOWS_OVERLAP", True)


@pytest.mark.parametrize(
    ("ours", "listening", "lingering", "free"),
    [
        ("127.0.0.1", ["0.0.0.0"], [], False),
        ("127.0.0.1", ["0.0.0.0"], ["127.0.0.1"], False),
        ("127.0.0.1", ["127.0.0.1"], [], False),
        ("0.0.0.0", ["127.0.0.1"], [], False),
        ("127.0.0.1", [], ["127.0.0.1"], True),
        ("127.0.0.1", ["10.0.0.5"], ["127.0.0.1"], True),
    ],
)
def test_on_macos_no_port_is_taken_from_a_program(monkeypatch, ours, listening, lingering, free):
    port = free_port()
    imitate_macos(monkeypatch, listening, lingering)
    if free:
        tcp.listen_on_port(ours, port).close()
    else:
        with pytest.raises(OSError, match="in use"):
            tcp.listen_on_port(ours, port)


def test_only_an_abandoned_unix_socket_gives_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ipc.listen_on_path("s"), pytest.raises(OSError, match="in use"):
        ipc.listen_on_path("s")
    ipc.listen_on_path("s").close()
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OSError, match="in use"):
        ipc.listen_on_path("file", replace=True)
