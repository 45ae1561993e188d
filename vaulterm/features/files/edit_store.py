"""What edits keep on this computer: working copies, and the contents that saves replaced.

Everything here blocks, so call it in a thread.
"""

import contextlib
import errno
import hashlib
import json
import os
import posixpath
import shutil
import tempfile
import time
from pathlib import Path
from typing import IO, NamedTuple

from vaulterm.config.models import Host
from vaulterm.system.locks import is_being_written, try_lock
from vaulterm.transport.files.disk import Checksum, display_path, is_plain_name

KEPT_SECONDS = 24 * 3600
MAX_KEPT_BYTES = 1024**3  # of replaced contents; over this, the oldest are removed early
BLOCK_BYTES = 512  # a full disk, a quota or a size limit stops a write at a multiple of this
DISK_FULL = "this computer's disk is full"


def account_key(host: Host) -> str:
    """The key under which things are stored, since a host's name can pass to another machine."""
    return ",".join(f"{each.user}@{each.address}:{each.port}" for each in (*host.jump, host))


class HostPath(NamedTuple):
    host: str
    account: str
    path: str
    permissions: int = 0o600  # as last seen, for making the file again if it is deleted

    @property
    def label(self) -> str:
        return f"{display_path(self.host.partition(' -')[0])}:{display_path(self.path)}"


class WorkingCopy:
    """The file that the editor has, in a folder that tells a later launch where it belongs."""

    def __init__(self, folder: Path, origin: HostPath) -> None:
        self.folder = folder
        self.origin = origin
        self.file = folder / "copy" / posixpath.basename(origin.path)
        self.exit_file = folder / "ended"  # the editor's exit status
        self.unfinished_mark = folder / "cut"  # exists while the last save seems unfinished
        self._lock: IO[bytes] | None = None

    @classmethod
    def create(cls, root: Path, origin: HostPath, content: bytes) -> "WorkingCopy":
        root.mkdir(0o700, parents=True, exist_ok=True)
        copy = cls(Path(tempfile.mkdtemp(dir=root)), origin)
        try:
            copy.file.parent.mkdir()
            copy.file.write_bytes(content)
            copy.set_base(content)
            (copy.folder / "origin.json").write_text(json.dumps(origin._asdict()))
        except OSError:
            copy.delete()
            raise
        copy.lock()
        return copy

    @classmethod
    def find_all(cls, root: Path) -> list["WorkingCopy"]:
        found = []
        for record in sorted(root.glob("*/origin.json")):
            with contextlib.suppress(OSError, ValueError, TypeError):
                origin = HostPath(**json.loads(record.read_bytes()))
                well_typed = list(map(type, origin)) == [str, str, str, int]
                if well_typed and is_plain_name(posixpath.basename(origin.path)):
                    found.append(cls(record.parent, origin))
        return found

    @property
    def unsent_notice(self) -> str:
        return f"Your changes to {self.origin.label} were not sent. They are in {self.file}"

    def lock(self) -> bool:
        """Lock the copy. False if an edit has locked it, in this hub or another."""
        with contextlib.suppress(OSError):
            self._lock = (self.folder / "origin.json").open("r+b")
            if try_lock(self._lock.fileno()):
                return True
        self.close()
        return False

    def close(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def base(self) -> bytes | None:
        """The host's contents as last fetched or sent."""
        return _read_if_exists(self.folder / "base")

    def set_base(self, content: bytes) -> None:
        (draft := self.folder / "base.new").write_bytes(content)
        draft.replace(self.folder / "base")

    def content(self) -> bytes | None:
        return _read_if_exists(self.file)

    def is_unsent(self) -> bool:
        return self.content() not in (None, self.base())

    def exit_code(self) -> str:
        """The editor's exit status, or an empty string while it runs."""
        with contextlib.suppress(OSError):
            return self.exit_file.read_text().strip()
        return ""

    def why_unfinished(self, content: bytes, base: bytes) -> str | None:
        """The reason to think that `content` is only the start of what the editor meant to save."""
        if _is_disk_full(self.folder):
            return DISK_FULL
        if is_being_written(self.file):
            return "the editor is still writing it"
        with contextlib.suppress(OSError):
            failed = self.exit_code() not in ("", "0")
            if failed and self.exit_file.stat().st_mtime_ns >= self.file.stat().st_mtime_ns:
                return "the editor ended with an error"
        if not content:
            return "it is empty"
        mid_line = base.endswith(b"\n") and not content.endswith(b"\n")
        if len(content) % BLOCK_BYTES == 0 and (mid_line or len(content) < len(base)):
            return "it stops at the end of a disk block"
        if self.unfinished_mark.exists():
            return "the editor did not seem to finish writing it"
        return None

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def delete_if_sent(self) -> bool:
        if self.is_unsent():
            return False
        self.file.unlink(missing_ok=True)
        # An editor that was cut short leaves a file to recover from.
        if not any(self.file.parent.glob("*")):
            self.delete()
        return True


def _read_if_exists(path: Path) -> bytes | None:
    with contextlib.suppress(FileNotFoundError):
        return path.read_bytes()
    return None


class ReplacedVersion(NamedTuple):
    file: Path
    successor: Checksum  # of the contents that took their place
    permissions: int


class ReplacedVersions:
    """A folder for each host's file. Names in it give the time, successor's checksum and mode."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def keep(self, origin: HostPath, content: bytes, successor: Checksum) -> Path:
        folder = self._folder(origin.account, origin.path)
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        kept = folder / f"{time.time_ns()}-{successor.size}-{successor.crc}-{origin.permissions}"
        draft = kept.with_suffix(".part")
        try:
            draft.touch(0o600)
            draft.write_bytes(content)
            return draft.replace(kept)
        finally:
            draft.unlink(missing_ok=True)

    def newest(self, account: str, path: str) -> ReplacedVersion | None:
        self.remove_expired()
        for file in sorted(self._folder(account, path).glob("*-*-*"), reverse=True):
            with contextlib.suppress(ValueError):
                _, size, crc, permissions = map(int, file.name.split("-"))
                return ReplacedVersion(file, Checksum(size, crc), permissions)
        return None

    def remove_expired(self) -> None:
        total = 0
        for file in sorted(self._root.glob("*/*"), key=lambda each: each.name, reverse=True):
            with contextlib.suppress(OSError):
                details = file.stat()
                total += details.st_size
                if total > MAX_KEPT_BYTES or details.st_mtime < time.time() - KEPT_SECONDS:
                    file.unlink()
                    file.parent.rmdir()  # fails while the folder holds other versions

    def _folder(self, account: str, path: str) -> Path:
        return self._root / hashlib.sha256(os.fsencode(f"{account}\0{path}")).hexdigest()[:24]


def _is_disk_full(folder: Path) -> bool:
    """Whether the disk is full. Tries a write, since a quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(8 * BLOCK_BYTES))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
