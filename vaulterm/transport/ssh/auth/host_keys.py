"""Whether to believe that a server is the host it claims to be."""

import asyncio
import contextlib
import shlex
from collections.abc import Iterable

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, plain_reason
from vaulterm.transport.ssh.adapter import (
    asyncssh,
    get_default_certificate_algs,
    get_default_public_key_algs,
)
from vaulterm.transport.ssh.auth.known_hosts import (
    AUTHORITY,
    REVOKED,
    Entry,
    add_entry,
    known_name,
    read_entries,
)
from vaulterm.transport.ssh.prompts import HostKeyQuestion, Prompter

Keys = dict[asyncssh.SSHKey, Entry]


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
        own = read_entries(files, self._name)
        self._own = _keys(own, None)
        # As in OpenSSH, an entry without the port can vouch for a key but never refuses one.
        portless = not self._own and self._name.startswith("[")
        entries = own + (read_entries(files, host.address.lower()) if portless else [])
        self._trusted = _keys(entries, None)
        self.authorities = _keys(entries, AUTHORITY)
        self.revoked = _keys(entries, REVOKED)

    def algorithms(self, *, certificates: bool) -> list[str]:
        """Known key types come first, or a server with several would show one that is not."""
        usual = sorted(get_default_public_key_algs(), key=lambda name: b"ed25519" not in name)
        allowed = [*usual, *map(str.encode, self._host.ssh.outdated_host_keys)]
        known = [name for key in self._trusted for name in key.sig_algorithms if name in allowed]
        signed = get_default_certificate_algs() if certificates else []
        return [name.decode() for name in dict.fromkeys([*signed, *known, *allowed])]

    def trusts(self, key: asyncssh.SSHKey) -> bool:
        accepted = not self._own and (self._name, key.public_data) in self._accepted
        return key not in self.revoked and (key in self._trusted or accepted)

    def source(self, key: asyncssh.SSHKey) -> str | None:
        entry = self._trusted.get(key) or self.authorities.get(key)
        return entry.place if entry else None

    def refuse_if_revoked(self, key: asyncssh.SSHKey) -> None:
        if entry := self.revoked.get(key):
            raise ConnectError(
                f"Refused {self._host.name}: its host key is revoked by {entry.place}.",
                step="Host key",
                fix="Ask the server's administrator to install a new host key.",
            )

    async def settle(self, key: asyncssh.SSHKey, prompter: Prompter) -> None:
        """Come to trust a key that is not trusted yet, or raise the reason not to."""
        self.refuse_if_revoked(key)
        self._refuse_if_changed(key)
        host, policy = self._host, self._host.ssh.strict_host_key_checking
        question = HostKeyQuestion(
            host.name, self._name, key.get_algorithm(), key.get_fingerprint()
        )
        if policy == "yes":
            raise ConnectError(
                f"Refused {host.name}: its host key {question.fingerprint} is not in known_hosts "
                "and StrictHostKeyChecking is yes.",
                step="Host key",
                fix="Check the fingerprint with the administrator and add the key to known_hosts.",
            )
        if policy == "ask" and not await prompter.trust_host_key(question):
            raise ConnectError(
                f"The host key of {host.name} was not accepted.",
                step="Host key",
                fix=f"Check {question.fingerprint} with the administrator, then accept it.",
            )
        self._accepted.add((self._name, key.public_data))
        if host.ssh.known_hosts_files:
            await self._record(key, host.ssh.known_hosts_files[0], prompter)

    def _refuse_if_changed(self, key: asyncssh.SSHKey) -> None:
        if not self._own:
            return
        old = self._own[min(self._own, key=lambda known: known.algorithm != key.algorithm)]
        remove = shlex.join(["ssh-keygen", "-R", self._name, "-f", old.file])
        raise ConnectError(
            f"Refused {self._host.name}: its host key has changed, so someone may be listening in "
            f"(it is now {key.get_fingerprint()}; if you expected that, remove {old.place}).",
            step="Host key",
            fix=f"Check the new fingerprint with the administrator, then run: {remove}",
        )

    async def _record(self, key: asyncssh.SSHKey, file: str, prompter: Prompter) -> None:
        text = " ".join(key.export_public_key().decode().split()[:2])
        hashed = self._host.ssh.hash_known_hosts
        try:
            await asyncio.to_thread(add_entry, file, self._name, text, hashed=hashed)
        except OSError as error:
            prompter.tell(
                self._host.name,
                f"The host key is trusted until you quit, but could not be saved in {file}: "
                f"{plain_reason(error)}.",
            )


def _keys(entries: Iterable[Entry], marker: str | None) -> Keys:
    keys: Keys = {}
    for entry in entries:
        if entry.marker == marker:
            with contextlib.suppress(ValueError):
                keys.setdefault(asyncssh.import_public_key(entry.key_text), entry)
    return keys
