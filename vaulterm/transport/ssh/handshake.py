"""Answers asyncssh's callbacks during one handshake."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence

from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.system.processes import programs
from vaulterm.transport.errors import NeedsOpenSsh
from vaulterm.transport.ssh.adapter import (
    asyncssh,
    delay_login_disconnect,
    expect_host_keys,
    on_kerberos_offered,
    supported_algorithms,
)
from vaulterm.transport.ssh.adapter.key_exchange import is_post_quantum, on_exchanges_offered
from vaulterm.transport.ssh.adapter.pipelining import pipeline_login
from vaulterm.transport.ssh.auth.credentials import Credentials, Passwords
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.auth.identities import Identities, Offer, signs_unattended

CONNECT_TIMEOUT = 15.0
# Long enough to approve a push notification or touch a security key.
LOGIN_TIMEOUT = 90.0
KLIST_SECONDS = 5.0
MAX_BANNER_LENGTH = 8192
PASSWORD, ANSWERS = "the password", "your answers"  # in messages, beside the names of keys

Keys = Sequence[asyncssh.SSHKey]


def first_shared(ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    """The algorithm that SSH settles on."""
    return next((name for name in ours if name in theirs), None)


class LoginClient(asyncssh.SSHClient):
    """One attempt of the built-in login: what it offers, what it received, and its timeout."""

    def __init__(
        self, host: Host, credentials: Credentials, host_keys: HostKeys, *, may_use_openssh: bool
    ) -> None:
        self.host = host
        self.may_use_openssh = may_use_openssh
        self.proxy_question: str | None = None
        self.connection: asyncssh.SSHClientConnection | None = None
        self.presented_key: asyncssh.SSHKey | None = None  # the host's, or its certificate's signer
        self.certified = False
        self.key_exchange: str | None = None
        self.missed_key_exchange: str | None = None  # a post-quantum one that ssh would get
        self.authenticating = False
        self.asking = False
        self.attempts: list[str] = []
        self.passwords = Passwords(host, credentials)
        self.identities = Identities(
            host, credentials, self._waiting_on_user, self._require_openssh
        )
        self.host_keys = host_keys
        self._credentials = credentials
        self._offers: AsyncGenerator[Offer] | None = None
        self._interactive_tries = 0
        self._questions_before_try = -1
        self._deadline: asyncio.Timeout | None = None

    @property
    def timeout_seconds(self) -> float:
        """How long the present step may take."""
        if self.authenticating:
            return LOGIN_TIMEOUT
        usual = LOGIN_TIMEOUT if self.host.ssh.proxy_command else CONNECT_TIMEOUT
        return self.host.ssh.connect_timeout or usual

    @property
    def server_greeted(self) -> bool:
        return bool(self.connection and self.connection.get_extra_info("server_version"))

    @contextlib.asynccontextmanager
    async def connecting(self) -> AsyncIterator[None]:
        """Put the block under the timeout of each step in turn, and release the keys after it."""
        try:
            async with asyncio.timeout(None) as self._deadline:
                self._restart_timeout()
                yield
        finally:
            self._deadline = None
            self.identities.close()
            if self._offers:  # an open generator would keep a dead connection in memory
                with contextlib.suppress(RuntimeError):  # cancelled while asking for a passphrase
                    await self._offers.aclose()

    def abort(self) -> None:
        if self.connection:
            self.connection.abort()

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        self.connection = conn
        self._offers = self.identities.offers(conn)
        pipeline_login(conn, signs_unattended)
        delay_login_disconnect(conn)
        on_exchanges_offered(conn, self._on_exchanges_offered)
        on_kerberos_offered(conn, self._on_kerberos_offered)

    def on_proxy_question(self, question: str | None) -> None:
        """End the attempt at a ProxyCommand's question, unless the server has already greeted."""
        if question and not self.server_greeted and self._deadline and not self._deadline.expired():
            self.proxy_question = question
            self._deadline.reschedule(0)

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.presented_key = key
        return self.host_keys.trusts(key)

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.presented_key, self.certified = key, True
        return key in self.host_keys.authorities and key not in self.host_keys.revoked

    def begin_auth(self, username: str) -> None:
        self.authenticating = True
        self._restart_timeout()

    def auth_completed(self) -> None:
        assert self.connection
        expect_host_keys(self.connection, self.host_keys.listed_keys)

    async def on_host_keys(self, added: Keys, removed: Keys, kept: Keys, _revoked: Keys) -> None:
        if not self.certified and self.presented_key in kept:
            await asyncio.to_thread(self.host_keys.update, added, removed)

    def auth_banner_received(self, msg: str, lang: str) -> None:
        if (banner := msg[:MAX_BANNER_LENGTH].strip()) and not self.host.ssh.quiet:
            self._credentials.notify_once(self.host.name, banner)

    async def public_key_auth_requested(self) -> list[asyncssh.SSHKeyPair] | None:
        assert self.connection and self._offers
        offer = await anext(self._offers, None)
        if offer is None:
            return None
        name, pair = offer
        self.identities.use_sha1_if_needed(pair, self.connection)
        self.attempts.append(name)
        return [pair]

    async def password_auth_requested(self) -> str | None:
        self.attempts.append(PASSWORD)
        with self._waiting_on_user():
            return await self.passwords.password("password")

    async def password_change_requested(self, prompt: str, lang: str) -> tuple[str, str]:
        with self._waiting_on_user():
            return await self.passwords.change(prompt)

    def kbdint_auth_requested(self) -> str | None:
        asked_nothing = self._questions_before_try == self.passwords.question_count
        out_of_tries = self._interactive_tries >= self.host.ssh.password_prompts
        if asked_nothing or out_of_tries or self.passwords.exhausted:
            return None
        self._interactive_tries += 1
        self._questions_before_try = self.passwords.question_count
        return ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self.attempts.append(ANSWERS)
        text = f"{name}\n{instructions}"[:MAX_BANNER_LENGTH].strip()
        with self._waiting_on_user():
            return await self.passwords.answers(text, prompts)

    def _on_exchanges_offered(self, offered: list[str]) -> None:
        allowed = self.host.ssh.algorithms.key_exchanges
        self.key_exchange = ours = first_shared(supported_algorithms(allowed), offered)
        best = first_shared(allowed, offered)
        if ours and best and is_post_quantum(best) and not is_post_quantum(ours):
            self._require_openssh(f"only it has {best} on this computer")
            self.missed_key_exchange = best
            notice = f"The key exchange is not post-quantum: {best} needs OpenSSH on this computer."
            self._credentials.notify_once(self.host.name, notice)

    async def _on_kerberos_offered(self) -> None:
        if self.host.ssh.kerberos and self.may_use_openssh and await _has_kerberos_ticket():
            self._require_openssh("the server takes Kerberos, and you have a ticket")

    def _require_openssh(self, reason: str) -> None:
        """Raise NeedsOpenSsh, if OpenSSH may be used."""
        if self.may_use_openssh:
            raise NeedsOpenSsh(reason)

    @contextlib.contextmanager
    def _waiting_on_user(self) -> Iterator[None]:
        """Stop the timeout in this block. If the server hangs up meanwhile, `asking` stays true."""
        self._set_asking(True)
        try:
            yield
        except ValueError:  # a key was skipped, and the login goes on
            self._set_asking(False)
            raise
        self._set_asking(False)

    def _set_asking(self, asking: bool) -> None:
        self.asking = asking
        self._restart_timeout()

    def _restart_timeout(self) -> None:
        if self._deadline and not self._deadline.expired():
            now = asyncio.get_running_loop().time()
            self._deadline.reschedule(None if self.asking else now + self.timeout_seconds)


async def _has_kerberos_ticket() -> bool:
    variables = environment.variables()
    if "KRB5_CLIENT_KTNAME" in variables:  # a ticket is fetched when it is needed
        return True
    if not (klist := shutil.which("klist", path=variables.get("PATH"))):
        return "KRB5CCNAME" in variables or os.path.exists("/etc/krb5.conf")  # noqa: ASYNC240
    try:
        result = await programs.run([klist, "-s"], variables, seconds=KLIST_SECONDS, capture=False)
    except TimeoutError:
        return False
    return result.returncode == 0
