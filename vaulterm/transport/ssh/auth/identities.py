"""The keys to offer a server, in order: the named ones, then the agent's others."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.ssh.adapter import (
    asyncssh,
    bind_agent,
    first_unimplemented,
    lists_signature_algorithms,
)
from vaulterm.transport.ssh.auth.credentials import Credentials, passphrase_key
from vaulterm.transport.ssh.auth.host_keys import is_too_short
from vaulterm.transport.ssh.prompts import SecretAnswer, SecretQuestion

MAX_KEY_BYTES = 1024 * 1024
AGENT_TIMEOUT = 10.0
USUAL_ATTEMPTS = 6  # sshd's MaxAuthTries
WRONG_PASSPHRASE = "That passphrase was wrong. Leave it empty to skip this key."

Offer = tuple[str, asyncssh.SSHKeyPair]  # the key's name for messages, and the key


class KeyFile(Struct, frozen=True):
    """A named key, read but not yet unlocked."""

    path: str
    data: bytes
    public: asyncssh.SSHKey | None  # None for an old-style encrypted key with no .pub beside it
    certificates: Sequence[asyncssh.SSHCertificate]
    private: asyncssh.SSHKey | None  # if the key needs no passphrase
    exposed: bool  # ssh will not use a private key that other users can reach


def _decrypt(data: bytes, passphrase: str | None) -> asyncssh.SSHKey | None:
    with contextlib.suppress(ValueError):
        # The user's own key needs no primality tests, which take up to a second.
        return asyncssh.import_private_key(data, passphrase, unsafe_skip_rsa_key_validation=True)
    return None


def signs_unattended(pair: asyncssh.SSHKeyPair) -> bool:
    """Whether a key signs with no passphrase, touch or confirmation, and no effect on the agent."""
    return isinstance(pair, _LazyKeyPair) and pair.signs_unattended


def agent_path(host: Host) -> str | None:
    path = host.ssh.identity_agent or "SSH_AUTH_SOCK"
    if path == "SSH_AUTH_SOCK" or path.startswith("$"):
        return environment.variables().get(path.strip("${}")) or None
    return None if path == "none" else path


class _LazyKeyPair(asyncssh.SSHKeyPair):
    """Offers a public key, and fetches the signer only once the server has accepted it."""

    def __init__(
        self,
        public: asyncssh.SSHKey,
        certificate: asyncssh.SSHCertificate | None,
        sign: Callable[[bytes, bytes], Awaitable[bytes]],
        signs_unattended: bool = False,
    ) -> None:
        name, algorithms = public.algorithm, public.sig_algorithms
        super().__init__(name, name, algorithms, algorithms, public.public_data, None, certificate)
        self._sign = sign
        self.signs_unattended = signs_unattended

    async def sign_async(self, data: bytes) -> bytes:
        return await self._sign(data, self.sig_algorithm)


class Identities:
    """One login's keys. `skipped` says which named files were of no use, and why."""

    def __init__(
        self,
        host: Host,
        credentials: Credentials,
        waiting_on_user: Callable[[], contextlib.AbstractContextManager[None]],
        require_openssh: Callable[[str], None],
    ) -> None:
        self.skipped: list[str] = []
        self.agent_keys_delayed = False  # ssh would have offered one of the agent's keys by now
        self._host = host
        self._credentials = credentials
        self._waiting_on_user = waiting_on_user
        self._require_openssh = require_openssh
        self._unsupported: list[str] = []  # keys that OpenSSH may understand
        self._agent: asyncssh.SSHAgentClient | None = None

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def use_sha1_if_needed(
        self, pair: asyncssh.SSHKeyPair, connection: asyncssh.SSHClientConnection
    ) -> None:
        """Sign with SHA-1, if allowed, for a server too old for the SHA-2 that asyncssh uses."""
        if b"ssh-rsa" not in pair.sig_algorithms or lists_signature_algorithms(connection):
            return
        if "ssh-rsa" in self._host.ssh.algorithms.user_keys:
            pair.sig_algorithms = (b"ssh-rsa",)
        else:
            self.skipped.append("this old server may need PubkeyAcceptedAlgorithms +ssh-rsa")

    async def offers(self, connection: asyncssh.SSHClientConnection) -> AsyncGenerator[Offer]:
        certificates = any("-cert-" in name for name in self._host.ssh.algorithms.user_keys)
        async with contextlib.aclosing(self._all_offers(connection)) as offers:
            async for name, pair in offers:
                if is_too_short(pair.key_public_data, self._host):
                    self.skipped.append(f"{name} is shorter than RequiredRSASize")
                elif certificates or not pair.has_cert:
                    yield name, pair
        for name in self._unsupported:
            self._require_openssh(f"only OpenSSH can use {name}")

    async def _all_offers(self, connection: asyncssh.SSHClientConnection) -> AsyncGenerator[Offer]:
        (files, certificates), agent_keys = await asyncio.gather(
            asyncio.to_thread(self._read_files), self._agent_keys(connection)
        )
        for certificate in certificates:
            pair = agent_keys.get(certificate.key.public_data)
            if pair and all(file.public != certificate.key for file in files):
                signed = _LazyKeyPair(certificate.key, certificate, partial(_agent_sign, pair))
                yield "a certificate for the agent's key", signed
        if self._host.ssh.identities_only:
            agent_keys = {blob: pair for blob, pair in agent_keys.items() if _is_named(pair, files)}
        for file in files:
            on_disk_only = bool(file.public and file.public.public_data not in agent_keys)
            # Try the agent before asking for a passphrase, unless that could use up the attempts.
            if on_disk_only and not file.private and len(agent_keys) + len(files) < USUAL_ATTEMPTS:
                for offer in self._agent_offers(agent_keys, except_for=[file]):
                    yield offer
            for offer in self._file_offers(file, agent_keys):
                self.agent_keys_delayed |= on_disk_only and bool(agent_keys)
                yield offer
        for offer in self._agent_offers(agent_keys):
            yield offer
        self.agent_keys_delayed = False
        for file in files:
            if file.public is None and not file.exposed:
                with contextlib.suppress(ValueError):
                    pair = asyncssh.load_keypairs([await self._unlock(file)])[0]
                    yield f"the key {file.path}", pair

    def _agent_offers(
        self, agent_keys: dict[bytes, asyncssh.SSHKeyPair], except_for: Sequence[KeyFile] = ()
    ) -> Iterator[Offer]:
        """Offer the agent's keys, and take each out of `agent_keys`."""
        for blob, pair in list(agent_keys.items()):
            if not _is_named(pair, except_for):
                name = f"the agent's key {pair.get_comment(errors='replace') or ''}".strip()
                if first_unimplemented([pair.get_algorithm()], self._host.ssh.algorithms.user_keys):
                    self._unsupported.append(name)
                else:
                    yield name, agent_keys.pop(blob)

    def _file_offers(
        self, file: KeyFile, agent_keys: dict[bytes, asyncssh.SSHKeyPair]
    ) -> Iterator[Offer]:
        """Offer a key file and its certificates, and take them out of `agent_keys`."""
        if (public := file.public) is None:
            return
        for blob, pair in list(agent_keys.items()):
            if pair.has_cert and _certifies(pair, public):
                yield f"the agent's certificate for {file.path}", agent_keys.pop(blob)
        in_agent = agent_keys.pop(public.public_data, None)
        if in_agent is None and b"PRIVATE KEY" not in file.data:
            self.skipped.append(f"{file.path} is a public key that the agent does not hold")
            return
        if in_agent is None and file.exposed:
            self.skipped.append(f"{file.path} is open to other users; run chmod 600 on it")
            return

        on_security_key = public.algorithm.startswith(b"sk-")
        needs_interaction = in_agent or on_security_key or self._host.ssh.add_keys_to_agent
        unattended = file.private is not None and not needs_interaction

        async def sign(data: bytes, algorithm: bytes) -> bytes:
            if in_agent:
                return await _agent_sign(in_agent, data, algorithm)
            if on_security_key:
                self._require_openssh(f"{file.path} is on a security key")
            return await asyncio.to_thread((await self._unlock(file)).sign, data, algorithm)

        for certificate in file.certificates:
            if certificate.key == public:
                signed = _LazyKeyPair(public, certificate, sign, unattended)
                yield f"a certificate for {file.path}", signed
        yield f"the key {file.path}", _LazyKeyPair(public, None, sign, unattended)

    async def _agent_keys(
        self, connection: asyncssh.SSHClientConnection
    ) -> dict[bytes, asyncssh.SSHKeyPair]:
        if (path := agent_path(self._host)) is None:
            return {}
        self._agent = asyncssh.SSHAgentClient(path)
        try:
            async with asyncio.timeout(AGENT_TIMEOUT):
                await bind_agent(connection, self._agent)
                return {pair.public_data: pair for pair in await self._agent.get_keys()}
        except (ValueError, TimeoutError):
            self.skipped.append(f"the agent at {path} did not answer")
            return {}

    def _read_files(self) -> tuple[list[KeyFile], list[asyncssh.SSHCertificate]]:
        files = []
        for path in dict.fromkeys(self._host.identity_files):
            try:
                data, status = _read_key_file(path), os.stat(path)
            except OSError as error:
                # Of OpenSSH's several default names, most are expected to be missing.
                if len(self._host.identity_files) == 1 or os.path.lexists(path):
                    self.skipped.append(f"{path} was skipped: {plain_reason(error)}")
                continue
            public = _public_key(path, data)
            if public is None and b"ENCRYPTED" not in data:
                self.skipped.append(f"{path} is not a key in a known format")
                if b"OPENSSH PRIVATE KEY" in data or b"-cert-v01" in data:
                    self._unsupported.append(path)
                continue
            names = (*self._host.ssh.certificate_files, f"{path}-cert.pub")
            exposed = status.st_uid == os.getuid() and bool(status.st_mode & 0o077)
            certificates = list(_certificates(names))
            files.append(KeyFile(path, data, public, certificates, _decrypt(data, None), exposed))
        return files, list(_certificates(self._host.ssh.certificate_files))

    async def _unlock(self, file: KeyFile) -> asyncssh.SSHKey:
        """The file's private key. Raises ValueError, on which asyncssh tries the next key."""
        key = file.private or await self._decrypt_with_passphrase(file)
        if self._agent and (terms := self._host.ssh.add_keys_to_agent):
            key.set_comment(key.get_comment_bytes() or os.fsencode(file.path))
            with contextlib.suppress(ValueError, TimeoutError):
                async with asyncio.timeout(AGENT_TIMEOUT):
                    await self._agent.add_keys([key], lifetime=terms.seconds, confirm=terms.confirm)
        return key

    async def _decrypt_with_passphrase(self, file: KeyFile) -> asyncssh.SSHKey:
        credentials, name = self._credentials, passphrase_key(file.path)
        question = SecretQuestion(
            self._host.name, f"Passphrase for {file.path}:", can_remember=True
        )
        wrong = replace(question, instructions=WRONG_PASSPHRASE)
        with self._waiting_on_user():
            async with credentials.locks[name]:
                if recalled := await credentials.recall(name, question):
                    if key := await self._try_passphrase(file, recalled.answer):
                        return key
                    credentials.mark_unverified(name, recalled.answer.text)
                    question = wrong if recalled.typed else question
                if self._host.ssh.keychain:
                    self._require_openssh("UseKeychain may hold the key's passphrase")
                for _ in range(self._host.ssh.password_prompts):
                    if not (answer := await credentials.ask(question)).text:
                        break
                    if key := await self._try_passphrase(file, answer):
                        return key
                    question = wrong
        self.skipped.append(f"{file.path} was not unlocked")
        raise ValueError(self.skipped[-1])

    async def _try_passphrase(self, file: KeyFile, answer: SecretAnswer) -> asyncssh.SSHKey | None:
        if key := await asyncio.to_thread(_decrypt, file.data, answer.text):
            await self._credentials.mark_verified(self._host, passphrase_key(file.path), answer)
        return key


async def _agent_sign(pair: asyncssh.SSHKeyPair, data: bytes, algorithm: bytes) -> bytes:
    assert isinstance(pair, asyncssh.SSHAgentKeyPair)
    pair.set_sig_algorithm(algorithm)
    return await pair.sign_async(data)


def _read_key_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MAX_KEY_BYTES)


def _public_key(path: str, data: bytes) -> asyncssh.SSHKey | None:
    with contextlib.suppress(ValueError):
        return asyncssh.import_public_key(data)
    with contextlib.suppress(ValueError, OSError):
        return asyncssh.import_public_key(_read_key_file(f"{path}.pub"))
    return None


def _certificates(paths: Sequence[str]) -> Iterator[asyncssh.SSHCertificate]:
    for path in dict.fromkeys(paths):
        with contextlib.suppress(ValueError, OSError):
            yield asyncssh.import_certificate(_read_key_file(path))


def _is_named(pair: asyncssh.SSHKeyPair, files: Sequence[KeyFile]) -> bool:
    publics = (file.public for file in files if file.public)
    return any(_certifies(pair, public) for public in publics)


def _certifies(certificate: asyncssh.SSHKeyPair, key: asyncssh.SSHKey) -> bool:
    """Whether a certificate is for this key: it then holds the key's fields after the type name."""
    return key.public_data[4 + len(key.algorithm) :] in certificate.public_data
