"""The known_hosts files, and whether to believe that a server is the host it claims to be."""

import asyncio
import base64
import contextlib
import hmac
import logging
import os
import shlex
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vaulterm.config.files import update_file
from vaulterm.config.models import ConfigError, Host
from vaulterm.config.openssh.reader import matches
from vaulterm.transport.errors import ConnectError, plain_reason
from vaulterm.transport.ssh.adapter import asyncssh, first_unimplemented, supported_algorithms
from vaulterm.transport.ssh.prompts import HostKeyQuestion, Prompter

DEFAULT_PORT = 22
MAX_FILE_BYTES = 64 * 1024 * 1024
AUTHORITY = "@cert-authority"
REVOKED = "@revoked"
REPLACE_KEY_FIX = "Ask the server's administrator to install a new host key."

_write_lock = threading.Lock()  # logins run side by side
log = logging.getLogger(__name__)

_RSA = b"\0\0\0\7ssh-rsa"


class KnownHost(NamedTuple):
    """One line of a known_hosts file."""

    marker: str | None
    key_text: str  # "type base64"
    file: str
    line: int
    names: str = ""

    @property
    def is_simple(self) -> bool:
        """Whether the entry names one host, perhaps with its address."""
        return not self.marker and self.names.count(",") < 2 and not set(self.names) & set("*?!")

    @property
    def place(self) -> str:
        return f"{self.file} line {self.line}"


KnownKeys = dict[asyncssh.SSHKey, KnownHost]


def known_name(host: Host) -> str:
    """The name under which known_hosts lists a host."""
    if host.ssh.host_key_alias:
        return host.ssh.host_key_alias.lower()
    address = host.address.lower()
    return address if host.port == DEFAULT_PORT else f"[{address}]:{host.port}"


def read_entries(files: Iterable[str], name: str) -> list[KnownHost]:
    entries: list[KnownHost] = []
    for file in files:
        try:
            with open(file, "rb") as stream:
                text = stream.read(MAX_FILE_BYTES).decode("utf-8-sig", "replace")
        except OSError:
            continue
        entries += parse_entries(text, name, file)
    return entries


def parse_entries(text: str, name: str, file: str) -> Iterator[KnownHost]:
    """Parse known_hosts. As in OpenSSH, a broken line is skipped and the rest count."""
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split(None, 4)
        marker = fields.pop(0) if fields and fields[0] in (AUTHORITY, REVOKED) else None
        if len(fields) >= 3 and fields[0][0] not in "#@" and _names_host(fields[0], name):
            yield KnownHost(marker, f"{fields[1]} {fields[2]}", file, number, fields[0])


def add_entry(file: str, name: str, key_text: str, *, hashed: bool) -> None:
    if hashed:
        salt = os.urandom(20)
        parts = (salt, hmac.digest(salt, name.encode(), "sha1"))
        name = "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
    Path(file).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _write_lock,
        open(file, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream,
    ):
        size = os.fstat(descriptor := stream.fileno()).st_size
        separator = "\n" if size and os.pread(descriptor, 1, size - 1) != b"\n" else ""
        stream.write(f"{separator}{name} {key_text}\n".encode())


def remove_entries(entries: Sequence[KnownHost]) -> None:
    """Remove entries by their text, since line numbers may have changed. Every other byte stays."""
    for file in {entry.file for entry in entries}:
        gone = [f"{e.names} {e.key_text}".encode().split() for e in entries if e.file == file]
        with _write_lock:
            update_file(Path(file), partial(_without_lines, gone))


def _without_lines(gone: list[list[bytes]], content: bytes | None) -> bytes:
    lines = (content or b"").splitlines(keepends=True)
    return b"".join(line for line in lines if line.split()[:3] not in gone)


def _names_host(patterns: str, name: str) -> bool:
    if patterns.startswith("|"):
        try:
            salt, digest = map(base64.b64decode, patterns.removeprefix("|1|").split("|"))
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    return matches(name, patterns.lower().split(","))


def is_too_short(public_data: bytes, host: Host) -> bool:
    """Whether the key is an RSA key below the host's RequiredRSASize."""
    if not public_data.startswith(_RSA):
        return False
    exponent_end = len(_RSA) + 4 + int.from_bytes(public_data[len(_RSA) :][:4])
    modulus = int.from_bytes(public_data[exponent_end + 4 :])
    return modulus.bit_length() < host.ssh.required_rsa_size


class HostKeys:
    """What the known_hosts files say about one host. Reads files: make it in a thread.

    `accepted` holds the keys that the user accepted in this run, by known_hosts name, so that a
    file which cannot be written does not mean a question at every reconnection.
    """

    def __init__(self, host: Host, accepted: set[tuple[str, bytes]]) -> None:
        self._host = host
        self._name = known_name(host)
        self._accepted = accepted
        files = (*host.ssh.known_hosts_files, *host.ssh.global_known_hosts_files)
        listed = read_entries(files, self._name)
        self._listed = _keys_with_marker(listed, None)  # listed under the host's exact name
        # As in OpenSSH, an entry without the port can vouch for a key but never refuses one.
        portless = not self._listed and self._name.startswith("[")
        entries = listed + (read_entries(files, host.address.lower()) if portless else [])
        self._trusted = _keys_with_marker(entries, None)
        self.authorities = _keys_with_marker(entries, AUTHORITY)
        self.revoked = _keys_with_marker(entries, REVOKED)
        # A kind of key that only ssh has, if the host is known by no other.
        kinds = (entry.key_text.split()[0] for entry in entries if not self._trusted)
        self.unsupported_key_type = first_unimplemented(kinds, host.ssh.algorithms.host_keys)
        # As in OpenSSH, entries that someone wrote for many hosts at once are left alone.
        self.accepts_updates = host.ssh.update_host_keys and all(
            entry.is_simple and entry.file in host.ssh.known_hosts_files for entry in entries
        )

    def algorithms(self, *, certificates: bool) -> list[str]:
        """Host key algorithms, known types first, or a server might show a key that is unknown."""
        allowed = supported_algorithms(self._host.ssh.algorithms.host_keys)
        known = {name.decode() for key in self._trusted for name in key.sig_algorithms}
        signed = [name for name in allowed if "-cert-" in name]
        plain = sorted((n for n in allowed if n not in signed), key=lambda name: name not in known)
        return [*signed, *plain] if certificates or not plain else plain

    @property
    def listed_keys(self) -> list[asyncssh.SSHKey]:
        return list(self._listed)

    def update(self, added: Iterable[asyncssh.SSHKey], removed: Iterable[asyncssh.SSHKey]) -> None:
        """Record the keys that a trusted server has announced and proved. Writes files."""
        allowed = set(map(str.encode, self._host.ssh.algorithms.host_keys))
        new = [key for key in added if allowed.intersection(key.sig_algorithms)]
        gone = [self._listed[key] for key in removed]
        try:
            for key in new:
                if key not in self.revoked and not is_too_short(key.public_data, self._host):
                    self._add(key)
            remove_entries([entry for entry in gone if "," not in entry.names])
        except (OSError, ConfigError) as error:
            log.warning("Could not update the host keys of %s: %s", self._host.name, error)

    def trusts(self, key: asyncssh.SSHKey) -> bool:
        accepted = not self._listed and (self._name, key.public_data) in self._accepted
        usable = key not in self.revoked and not is_too_short(key.public_data, self._host)
        return usable and (key in self._trusted or accepted)

    def source(self, key: asyncssh.SSHKey) -> str | None:
        entry = self._trusted.get(key) or self.authorities.get(key)
        return entry.place if entry else None

    def refusal(self, reason: str, fix: str) -> ConnectError:
        return ConnectError(f"Refused {self._host.label}: {reason}.", step="Host key", fix=fix)

    def refuse_if_revoked(self, key: asyncssh.SSHKey) -> None:
        if entry := self.revoked.get(key):
            raise self.refusal(f"its host key is revoked by {entry.place}", REPLACE_KEY_FIX)

    async def accept_or_refuse(self, key: asyncssh.SSHKey, prompter: Prompter) -> None:
        """Accept and record a key that is not trusted yet, or raise the reason not to."""
        self.refuse_if_revoked(key)
        self._refuse_if_changed(key)
        host, policy = self._host, self._host.ssh.strict_host_key_checking
        if is_too_short(key.public_data, host):
            raise self.refusal("its RSA host key is shorter than RequiredRSASize", REPLACE_KEY_FIX)
        question = HostKeyQuestion(
            host.name, self._name, key.get_algorithm(), key.get_fingerprint()
        )
        if policy == "yes" or (policy == "ask" and host.ssh.batch_mode):
            cause = "StrictHostKeyChecking is yes" if policy == "yes" else "BatchMode is yes"
            if policy == "yes" and host.ssh.known_hosts_files == (os.devnull,):
                cause = "UserKnownHostsFile names no file"
            raise self.refusal(
                f"its host key {question.fingerprint} is not in known_hosts and {cause}",
                "Check the fingerprint with the administrator and add the key to known_hosts.",
            )
        if policy == "ask" and not await prompter.trust_host_key(question):
            raise ConnectError(
                f"The host key of {host.label} was not accepted.",
                step="Host key",
                fix=f"Check {question.fingerprint} with the administrator, then accept it.",
            )
        self._accepted.add((self._name, key.public_data))
        if not host.ssh.known_hosts_files:
            return
        try:
            await asyncio.to_thread(self._add, key)
        except OSError as error:
            prompter.tell(
                host.name,
                "The host key is trusted until you quit, but could not be saved in "
                f"{host.ssh.known_hosts_files[0]}: {plain_reason(error)}.",
            )

    def _refuse_if_changed(self, key: asyncssh.SSHKey) -> None:
        if not self._listed:
            return
        old = self._listed[min(self._listed, key=lambda known: known.algorithm != key.algorithm)]
        remove = shlex.join(["ssh-keygen", "-R", self._name, "-f", old.file])
        fix = f"Check the new fingerprint with the administrator, then run: {remove}"
        if self._host.ssh.strict_host_key_checking == "no":
            fix = f"StrictHostKeyChecking no lets it through only with `login: openssh`. {fix}"
        raise self.refusal(
            "its host key has changed, so someone may be listening in "
            f"(it is now {key.get_fingerprint()}; if you expected that, remove {old.place})",
            fix,
        )

    def _add(self, key: asyncssh.SSHKey) -> None:
        text = " ".join(key.export_public_key().decode().split()[:2])
        ssh = self._host.ssh
        add_entry(ssh.known_hosts_files[0], self._name, text, hashed=ssh.hash_known_hosts)


def _keys_with_marker(entries: Iterable[KnownHost], marker: str | None) -> KnownKeys:
    keys: KnownKeys = {}
    for entry in entries:
        if entry.marker == marker:
            with contextlib.suppress(ValueError):
                keys.setdefault(asyncssh.import_public_key(entry.key_text), entry)
    return keys
