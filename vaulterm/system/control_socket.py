"""The socket file of one instance: private, and gone once the instance is."""

import contextlib
import os
import socket
import tempfile
from pathlib import Path

from vaulterm.system.peers import make_private

MAX_SOCKET_PATH = 103  # macOS; Linux allows 107
SPARE_PREFIX = "vaulterm-socket-"
BACKLOG = 512


def listen(path: Path) -> socket.socket:
    """Blocks. Where `path` is too long for a socket, it is a link to one in a short folder."""
    make_private(path.parent)
    for other in path.parent.glob("*.sock"):
        if _is_stale(other):
            remove(other)
    real = path if len(os.fsencode(path)) <= MAX_SOCKET_PATH else _spare_folder() / path.name
    # Named only once it listens, or a client could take it for stale.
    draft = real.with_suffix(".new")
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(os.fspath(draft))
        draft.chmod(0o600)
        listener.listen(BACKLOG)
        draft.rename(real)
        if real != path:
            path.symlink_to(real)
    except OSError:
        listener.close()
        draft.unlink(missing_ok=True)
        raise
    return listener


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        real = _followed(path)
        path.unlink()
        if real != path and real.parent.name.startswith(SPARE_PREFIX):
            real.unlink()
            real.parent.rmdir()


def _followed(path: Path) -> Path:
    return path.readlink() if path.is_symlink() else path


def _spare_folder() -> Path:
    short_enough = len(os.fsencode(tempfile.gettempdir())) < MAX_SOCKET_PATH // 2
    return Path(tempfile.mkdtemp(prefix=SPARE_PREFIX, dir=None if short_enough else "/tmp"))


def _is_stale(path: Path) -> bool:
    if path.exists() and not path.is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(os.fspath(_followed(path)))
        except OSError as error:
            return isinstance(error, ConnectionRefusedError | FileNotFoundError)
    return False
