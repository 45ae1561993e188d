"""Unix sockets and named pipes that only their user can reach. Stale ones are removed."""

import contextlib
import errno
import os
import socket
import stat
import sys
from pathlib import Path

BACKLOG = 512
MAX_SOCKET_PATH = 103  # macOS; Linux allows 107
MAX_TEMP_FOLDER = 48  # leaves room for a folder of ours and a socket's name
SOCKET_FOLDER_PREFIX = "vt-socket-"
PIPE_READ_BYTES = 65536


def make_private_folder(folder: Path) -> None:
    """Make a folder that only this user can enter. Refuses one that another user owns."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "The folder belongs to another user", str(folder))
    folder.chmod(0o700)


def is_own_user(connection: socket.socket) -> bool:
    """Whether the peer runs as the same user. A file's mode does not stop root."""
    if sys.platform == "linux":
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(0, socket.LOCAL_PEERCRED, 128)  # type: ignore[attr-defined,unused-ignore]
    # The user is the second integer both of Linux's ucred and of the BSDs' xucred.
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()


def private_socket_folder() -> Path:
    """Make a temporary folder whose path is short enough for the sockets in it."""
    import tempfile  # slow to import, and a launch does not need it

    is_short = len(os.fsencode(tempfile.gettempdir())) < MAX_TEMP_FOLDER
    return Path(tempfile.mkdtemp(prefix=SOCKET_FOLDER_PREFIX, dir=None if is_short else "/tmp"))


def listen_on_path(path: str, mode: int = 0o600, *, replace: bool = False) -> socket.socket:
    """Listen at `path`, in place of a stale socket or, with `replace`, a live one."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISSOCK(os.lstat(path).st_mode) and (replace or is_stale(Path(path))):
            os.unlink(path)
    with contextlib.ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(path)
        os.chmod(path, mode)  # before listening, so that no other user can connect
        listener.listen(BACKLOG)
        on_failure.pop_all()
    return listener


def _link_target(path: Path) -> Path:
    return path.readlink() if path.is_symlink() else path


def is_stale(path: Path) -> bool:
    """Whether `path` is a socket that nobody listens on, or a link to one that is gone."""
    if path.exists() and not path.is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(os.fspath(_link_target(path)))
        except OSError as error:
            return isinstance(error, ConnectionRefusedError | FileNotFoundError)
    return False


def listen_for_instance(path: Path) -> socket.socket:
    """Listen on an instance's socket, and remove the stale sockets beside it. Blocking.

    Where `path` is too long for a socket, it becomes a link to one in a short folder.
    """
    make_private_folder(path.parent)
    for other in path.parent.glob("*.sock"):
        if is_stale(other):
            remove_instance_socket(other)
    fits = len(os.fsencode(path)) <= MAX_SOCKET_PATH
    real = path if fits else private_socket_folder() / path.name
    # The socket gets its name only once it listens, or a client could take it for stale.
    draft = real.with_suffix(".new")
    listener = listen_on_path(os.fspath(draft))
    try:
        draft.rename(real)
        if not fits:
            path.symlink_to(real)
    except OSError:
        listener.close()
        draft.unlink(missing_ok=True)
        raise
    return listener


def remove_instance_socket(path: Path) -> None:
    """Remove what `listen_for_instance` made."""
    with contextlib.suppress(OSError):
        real = _link_target(path)
        path.unlink()
        if real != path and real.parent.name.startswith(SOCKET_FOLDER_PREFIX):
            real.unlink()
            real.parent.rmdir()


def open_pipe(path: Path) -> int:
    """Make a pipe and open it to read, and remove the pipes that nobody reads. Blocking.

    Only a pipe that has a reader can be opened to write. So it shows that this process is alive
    and, unlike a process id, cannot be mistaken for another, even in a home that computers share.
    """
    make_private_folder(path.parent)
    for other in path.parent.iterdir():
        if not write_to_pipe(other, b""):
            other.unlink(missing_ok=True)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, to prevent EOF


def read_pipe(descriptor: int) -> list[bytes]:
    try:
        return os.read(descriptor, PIPE_READ_BYTES).splitlines()
    except BlockingIOError:
        return []


def write_to_pipe(path: Path, line: bytes) -> bool:
    """Write a line to a pipe. False if nobody reads it; an empty line only tests for that."""
    try:
        if not path.is_fifo():
            return False
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            if line:
                os.write(descriptor, line + b"\n")
        finally:
            os.close(descriptor)
    except OSError as error:
        return error.errno == errno.EAGAIN  # it is full, since its reader is suspended
    return True
