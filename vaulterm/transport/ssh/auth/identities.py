"""The keys to offer a server, in order: the named ones, then the agent's others."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.ssh.adapter import asyncssh, bind_agent, lists_its_signatures
from vaulterm.transport.ssh.auth.credentials import Credentials, passphrase_key
from vaulterm.transport.ssh.prompts import SecretAnswer, SecretQuestion

MAX_KEY_BYTES = 1024 * 1024
AGENT_TIMEOUT = 10.0
PASSPHRASE_TRIES = 3

Offer = tuple[str, asyncssh.SSHKeyPair]  # with the words that name it


@dataclass(frozen=True, slots=True)
class KeyFile:
    path: str
    data: bytes
    public: asyncssh.SSHKey | None  # None for an old-style encrypted key with no .pub beside it
    certificates: Sequence[asyncssh.SSHCertificate]

    def decrypt(self, passphrase: str | None) -> asyncssh.SSHKey:
        # The user's own key needs no primality tests, which take up to a second.
        return asyncssh.import_private_key(
            self.data, passphrase, unsafe_skip_rsa_key_validation=True
        )


def agent_path(host: Host) -> str | None:
    path = host.ssh.identity_agent or "SSH_AUTH_SOCK"
    if path == "SSH_AUTH_SOCK" or path.startswith("$"):
        return environment.variables().get(path.strip("${}")) or None
    return None if path == "none" else path


class _LateKeyPair(asyncssh.SSHKeyPair):
    """Offers a public key, and fetches the signer only once the server has accepted it."""

    def __init__(
        self,
        public: asyncssh.SSHKey,
        certificate: asyncssh.SSHCertificate | None,
        sign: Callable[[bytes, bytes], Awaitable[bytes]],
    ) -> None:
        name, algorithms = public.algorithm, public.sig_algorithms
        super().__init__(name, name, algorithms, algorithms, public.public_data, None, certificate)
        self._sign = sign

    async def sign_async(self, data: bytes) -> bytes:
        return await self._sign(data, self.sig_algorithm)


class Identities:
    """One login's keys. `skipped` says which named files were of no use, and why."""

    def __init__(
        self,
        host: Host,
        credentials: Credentials,
        waiting_on_user: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        self.skipped: list[str] = []
        self._host = host
        self._credentials = credentials
        self._waiting_on_user = waiting_on_user
        self._agent: asyncssh.SSHAgentClient | None = None

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def fit(self, pair: asyncssh.SSHKeyPair, connection: asyncssh.SSHClientConnection) -> None:
        """asyncssh would sign with SHA-2 even for a server too old to know it."""
        if b"ssh-rsa" not in pair.sig_algorithms or lists_its_signatures(connection):
            return
        if "ssh-rsa" in self._host.ssh.outdated_user_keys:
            pair.sig_algorithms = (b"ssh-rsa",)
        else:
            self.skipped.append("this old server may need PubkeyAcceptedAlgorithms +ssh-rsa")

    async def offers(self, connection: asyncssh.SSHClientConnection) -> AsyncGenerator[Offer]:
        files, held = await asyncio.gather(
            asyncio.to_thread(self._read_files), self._agent_keys(connection)
        )
        for file in files:
            for offer in self._file_offers(file, held):
                yield offer
        if not self._host.ssh.identities_only:
            for pair in held.values():
                yield f"the agent's key {pair.get_comment(errors='replace') or ''}".strip(), pair
        for file in files:
            if file.public is None:
                with contextlib.suppress(ValueError):
                    pair = asyncssh.load_keypairs([await self._unlock(file)])[0]
                    yield f"the key {file.path}", pair

    def _file_offers(
        self, file: KeyFile, held: dict[bytes, asyncssh.SSHKeyPair]
    ) -> Iterator[Offer]:
        """Takes what it offers out of `held`."""
        if (public := file.public) is None:
            return
        for blob, pair in list(held.items()):
            if pair.has_cert and _certifies(pair, public):
                yield f"the agent's certificate for {file.path}", held.pop(blob)
        in_agent = held.pop(public.public_data, None)
        if in_agent is None and b"PRIVATE KEY" not in file.data:
            self.skipped.append(f"{file.path} is a public key that the agent does not hold")
            return

        async def sign(data: bytes, algorithm: bytes) -> bytes:
            if isinstance(in_agent, asyncssh.SSHAgentKeyPair):
                in_agent.set_sig_algorithm(algorithm)
                return await in_agent.sign_async(data)
            return await asyncio.to_thread((await self._unlock(file)).sign, data, algorithm)

        for certificate in file.certificates:
            if certificate.key == public:
                yield f"a certificate for {file.path}", _LateKeyPair(public, certificate, sign)
        yield f"the key {file.path}", _LateKeyPair(public, None, sign)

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

    def _read_files(self) -> list[KeyFile]:
        files = []
        for path in dict.fromkeys(self._host.identity_files):
            try:
                data = _read(path)
            except OSError as error:
                # Of OpenSSH's several default names, most are expected to be missing.
                if len(self._host.identity_files) == 1 or os.path.lexists(path):
                    self.skipped.append(f"{path} was skipped: {plain_reason(error)}")
                continue
            public = _public_half(path, data)
            if public is None and b"ENCRYPTED" not in data:
                self.skipped.append(f"{path} is not a key in a known format")
                continue
            names = (*self._host.ssh.certificate_files, f"{path}-cert.pub")
            files.append(KeyFile(path, data, public, list(_certificates(names))))
        return files

    async def _unlock(self, file: KeyFile) -> asyncssh.SSHKey:
        """Raises ValueError, on which asyncssh goes on to the next key."""
        with contextlib.suppress(ValueError):
            return await asyncio.to_thread(file.decrypt, None)
        credentials, name = self._credentials, passphrase_key(file.path)
        with self._waiting_on_user():
            async with credentials.locks[name]:
                if (known := await credentials.known(name)) is not None:
                    if key := await self._try(file, SecretAnswer(known)):
                        return key
                    credentials.doubt(name, known)
                prompt, complaint = f"Passphrase for {file.path}:", ""
                for _ in range(PASSPHRASE_TRIES):
                    answer = await credentials.ask(
                        SecretQuestion(self._host.name, prompt, complaint, can_remember=True)
                    )
                    if not answer.text:
                        break
                    if key := await self._try(file, answer):
                        return key
                    complaint = "That passphrase was wrong. Leave it empty to skip this key."
        self.skipped.append(f"{file.path} was not unlocked")
        raise ValueError(self.skipped[-1])

    async def _try(self, file: KeyFile, answer: SecretAnswer) -> asyncssh.SSHKey | None:
        try:
            key = await asyncio.to_thread(file.decrypt, answer.text)
        except ValueError:
            return None
        await self._credentials.worked(self._host, passphrase_key(file.path), answer)
        return key


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MAX_KEY_BYTES)


def _public_half(path: str, data: bytes) -> asyncssh.SSHKey | None:
    with contextlib.suppress(ValueError):
        return asyncssh.import_public_key(data)
    with contextlib.suppress(ValueError, OSError):
        return asyncssh.import_public_key(_read(f"{path}.pub"))
    return None


def _certificates(paths: Sequence[str]) -> Iterator[asyncssh.SSHCertificate]:
    for path in dict.fromkeys(paths):
        with contextlib.suppress(ValueError, OSError):
            yield asyncssh.import_certificate(_read(path))


def _certifies(certificate: asyncssh.SSHKeyPair, key: asyncssh.SSHKey) -> bool:
    """A certificate holds the key's fields, which follow the key's length-prefixed type name."""
    return key.public_data[4 + len(key.algorithm) :] in certificate.public_data
