"""Reading files within a limit, and replacing them whole or not at all."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from vaulterm.config.models import ConfigError
from vaulterm.system.locks import try_lock

MAX_FILE_BYTES = 8 * 1024 * 1024
LOCK_TIMEOUT = 60.0
MAX_SAVE_ATTEMPTS = 5


def file_stamp(path: Path | str) -> tuple[int, ...] | None:
    """A value that changes when the file or folder does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_file(path: Path) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode) and not path.samefile(os.devnull):
            raise ConfigError(f"Cannot read {path}: it is not a file.")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"Cannot read {path}: it is larger than {MAX_FILE_BYTES >> 20} MB.")
    return content


def create_private(path: Path | str) -> BinaryIO:
    """Open a new file that only the user can read."""
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def write_atomically(path: Path, text: str) -> None:
    update_file(path, lambda _old: text.encode())


def update_file(path: Path, change: Callable[[bytes | None], bytes]) -> None:
    """Replace the file with `change(its content)`, keeping its mode, owner and any symlink.

    Other instances wait on a lock. Editors take none, so if the file changes while the new
    content is being prepared, `change` is applied again to the newer file.
    """
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _lock_folder(target) as folder:
            for _attempt in range(MAX_SAVE_ATTEMPTS):
                old = read_file(target)
                new = change(old)
                if len(new) > MAX_FILE_BYTES:
                    raise OSError(errno.EFBIG, f"it would pass {MAX_FILE_BYTES >> 20} MB")
                if new == old or _replace_if_unchanged(target, old, new):
                    with contextlib.suppress(OSError):  # not every file system syncs folders
                        os.fsync(folder)
                    return
        raise OSError(errno.EBUSY, "another program keeps changing it")
    except OSError as error:
        raise ConfigError(f"Cannot save {path}: {error.strerror}. Nothing was changed.") from error


def _draft_prefix(target: Path) -> str:
    return f".{target.name}.saving-"


@contextlib.contextmanager
def _lock_folder(target: Path) -> Iterator[int]:
    """Lock the target's folder, and yield its descriptor.

    The file itself is replaced, and a lock file would be litter.
    """
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        if _wait_for_lock(folder):
            for name in os.listdir(folder):
                if name.startswith(_draft_prefix(target)):  # left by a writer that was killed
                    with contextlib.suppress(OSError):
                        os.unlink(name, dir_fd=folder)
        yield folder
    finally:
        os.close(folder)


def _wait_for_lock(folder: int) -> bool:
    deadline = time.monotonic() + LOCK_TIMEOUT
    while True:
        try:
            if try_lock(folder):
                return True
        except OSError:
            return False  # NFS cannot lock a folder; _replace_if_unchanged still guards
        if time.monotonic() > deadline:
            raise OSError(errno.EBUSY, "another program has locked its folder")
        time.sleep(0.01)


def _replace_if_unchanged(target: Path, old: bytes | None, new: bytes) -> bool:
    if old is not None and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "the file is read-only")
    draft = target.with_name(_draft_prefix(target) + os.urandom(6).hex())
    try:
        with create_private(draft) as file:
            file.write(new)
            file.flush()
            with contextlib.suppress(FileNotFoundError):
                status = target.stat()
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            os.fsync(file.fileno())
        if read_file(target) != old:
            return False
        os.replace(draft, target)
        return True
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
