"""known_hosts files, read as OpenSSH reads them: a broken line is skipped, the rest count."""

import base64
import hmac
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vaulterm.config.files import update_file
from vaulterm.config.models import Host
from vaulterm.config.openssh.patterns import matches

DEFAULT_PORT = 22
MAX_FILE_BYTES = 64 * 1024 * 1024
AUTHORITY = "@cert-authority"
REVOKED = "@revoked"

_writing = threading.Lock()  # logins run side by side


class Entry(NamedTuple):
    marker: str | None
    key_text: str  # "type base64"
    file: str
    line: int
    names: str = ""

    @property
    def is_simple(self) -> bool:
        """It names one host, perhaps with its address."""
        return not self.marker and self.names.count(",") < 2 and not set(self.names) & set("*?!")

    @property
    def place(self) -> str:
        return f"{self.file} line {self.line}"


def known_name(host: Host) -> str:
    """The name under which known_hosts lists a host."""
    if host.ssh.host_key_alias:
        return host.ssh.host_key_alias.lower()
    address = host.address.lower()
    return address if host.port == DEFAULT_PORT else f"[{address}]:{host.port}"


def read_entries(files: Iterable[str], name: str) -> list[Entry]:
    entries: list[Entry] = []
    for file in files:
        try:
            with open(file, "rb") as stream:
                text = stream.read(MAX_FILE_BYTES).decode("utf-8-sig", "replace")
        except OSError:
            continue
        entries += parse_entries(text, name, file)
    return entries


def parse_entries(text: str, name: str, file: str) -> Iterator[Entry]:
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split(None, 4)
        marker = fields.pop(0) if fields and fields[0] in (AUTHORITY, REVOKED) else None
        if len(fields) >= 3 and fields[0][0] not in "#@" and _covers(fields[0], name):
            yield Entry(marker, f"{fields[1]} {fields[2]}", file, number, fields[0])


def add_entry(file: str, name: str, key_text: str, *, hashed: bool) -> None:
    if hashed:
        salt = os.urandom(20)
        parts = (salt, hmac.digest(salt, name.encode(), "sha1"))
        name = "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
    Path(file).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _writing,
        open(file, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream,
    ):
        descriptor = stream.fileno()
        size = os.fstat(descriptor).st_size
        unfinished = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
        stream.write(b"\n" * unfinished + f"{name} {key_text}\n".encode())


def remove_entries(entries: Sequence[Entry]) -> None:
    """By their text, since the file may have changed. Every other byte stays."""
    for file in {entry.file for entry in entries}:
        gone = [f"{e.names} {e.key_text}".encode().split() for e in entries if e.file == file]
        with _writing:
            update_file(Path(file), partial(_without, gone))


def _without(gone: list[list[bytes]], content: bytes | None) -> bytes:
    lines = (content or b"").splitlines(keepends=True)
    return b"".join(line for line in lines if line.split()[:3] not in gone)


def _covers(patterns: str, name: str) -> bool:
    if patterns.startswith("|"):
        try:
            salt, digest = map(base64.b64decode, patterns.removeprefix("|1|").split("|"))
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    return matches(name, patterns.lower().split(","))
