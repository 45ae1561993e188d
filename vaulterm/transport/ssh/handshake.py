"""Answers asyncssh's callbacks during one handshake."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator, Sequence

from vaulterm.config.models import Host
from vaulterm.transport.errors import Handover
from vaulterm.transport.ssh.adapter import (
    asyncssh,
    expect_host_keys,
    on_kerberos_offered,
    read_last_words,
)
from vaulterm.transport.ssh.adapter.pipelining import hasten_login
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.auth.identities import Identities, Offer, signs_freely
from vaulterm.transport.ssh.auth.kerberos import has_ticket
from vaulterm.transport.ssh.auth.passwords import Passwords
from vaulterm.transport.ssh.login import LossClient

CONNECT_TIMEOUT = 15.0
# Long enough to approve a push notification or touch a security key.
LOGIN_TIMEOUT = 90.0
MAX_BANNER_LENGTH = 8192

Keys = Sequence[asyncssh.SSHKey]


class LoginClient(LossClient):
    """One attempt of the built-in login: what it offers, what it was shown, and its clock."""

    def __init__(
        self, host: Host, credentials: Credentials, host_keys: HostKeys, *, may_hand_over: bool
    ) -> None:
        self.may_hand_over = may_hand_over
        self.proxy_question: str | None = None
        self.connection: asyncssh.SSHClientConnection | None = None
        self.shown_key: asyncssh.SSHKey | None = None  # the host's, or its certificate's signer
        self.certified = False
        self.authenticating = False
        self.asking = False
        self.tried: list[str] = []
        self.keys_offered: list[str] = []
        self.passwords = Passwords(host, credentials)
        self.identities = Identities(host, credentials, self._waiting_on_user, self._hand_over)
        self.host_keys = host_keys
        self._host = host
        self._credentials = credentials
        self._offers: AsyncGenerator[Offer] | None = None
        self._interactive_tries = 0
        self._questions_before_try = -1
        self._deadline: asyncio.Timeout | None = None

    @property
    def patience(self) -> float:
        """How long the present step may take."""
        if self.authenticating:
            return LOGIN_TIMEOUT
        usual = LOGIN_TIMEOUT if self._host.ssh.proxy_command else CONNECT_TIMEOUT
        return self._host.ssh.connect_timeout or usual

    @property
    def greeted(self) -> bool:
        return bool(self.connection and self.connection.get_extra_info("server_version"))

    @contextlib.contextmanager
    def timed_by(self, deadline: asyncio.Timeout) -> Iterator[None]:
        self._deadline = deadline
        self._restart_clock()
        try:
            yield
        finally:
            self._deadline = None
            self.identities.close()

    async def stop_offering(self) -> None:
        """An unfinished generator would keep the dead connection alive through a collection."""
        if self._offers:
            with contextlib.suppress(RuntimeError):  # cancelled while asking for a passphrase
                await self._offers.aclose()

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        self.connection = conn
        self._offers = self.identities.offers(conn)
        hasten_login(conn, signs_freely)
        read_last_words(conn)
        on_kerberos_offered(conn, self._kerberos_offered)

    def proxy_asked(self, question: str | None) -> None:
        """Ends the attempt, unless the ProxyCommand has got through and was only chatting."""
        if question and not self.greeted and self._deadline and not self._deadline.expired():
            self.proxy_question = question
            self._deadline.reschedule(0)

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.shown_key = key
        return self.host_keys.trusts(key)

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.shown_key, self.certified = key, True
        return key in self.host_keys.authorities and key not in self.host_keys.revoked

    def begin_auth(self, username: str) -> None:
        self.authenticating = True
        self._restart_clock()

    def auth_completed(self) -> None:
        assert self.connection
        expect_host_keys(self.connection, self.host_keys.on_file)

    async def keys_announced(self, added: Keys, removed: Keys, kept: Keys, _revoked: Keys) -> None:
        if not self.certified and self.shown_key in kept:
            await asyncio.to_thread(self.host_keys.update, added, removed)

    def auth_banner_received(self, msg: str, lang: str) -> None:
        if (banner := msg[:MAX_BANNER_LENGTH].strip()) and not self._host.ssh.quiet:
            self._credentials.tell_once(self._host.name, banner)

    async def public_key_auth_requested(self) -> list[asyncssh.SSHKeyPair] | None:
        assert self.connection and self._offers
        offer = await anext(self._offers, None)
        if offer is None:
            return None
        name, pair = offer
        self.identities.fit(pair, self.connection)
        self.tried.append(name)
        self.keys_offered.append(name)
        return [pair]

    async def password_auth_requested(self) -> str | None:
        self.tried.append("the password")
        with self._waiting_on_user():
            return await self.passwords.password("password")

    async def password_change_requested(self, prompt: str, lang: str) -> tuple[str, str]:
        with self._waiting_on_user():
            return await self.passwords.change(prompt)

    def kbdint_auth_requested(self) -> str | None:
        asked_nothing = self._questions_before_try == self.passwords.questions
        spent = self._interactive_tries >= self._host.ssh.password_prompts
        if asked_nothing or spent or self.passwords.exhausted:
            return None
        self._interactive_tries += 1
        self._questions_before_try = self.passwords.questions
        return ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self.tried.append("your answers")
        text = f"{name}\n{instructions}"[:MAX_BANNER_LENGTH].strip()
        with self._waiting_on_user():
            return await self.passwords.answers(text, prompts)

    async def _kerberos_offered(self) -> None:
        if self._host.ssh.kerberos and self.may_hand_over and await has_ticket():
            self._hand_over("the server takes Kerberos, and you have a ticket")

    def _hand_over(self, reason: str) -> None:
        """Returns only if OpenSSH is not to be had."""
        if self.may_hand_over:
            raise Handover(reason)

    @contextlib.contextmanager
    def _waiting_on_user(self) -> Iterator[None]:
        """Stops the clock. If the server hangs up meanwhile, `asking` stays true."""
        self.asking = True
        self._restart_clock()
        try:
            yield
        except ValueError:
            self._resume()
            raise
        self._resume()

    def _resume(self) -> None:
        self.asking = False
        self._restart_clock()

    def _restart_clock(self) -> None:
        if self._deadline and not self._deadline.expired():
            now = asyncio.get_running_loop().time()
            self._deadline.reschedule(None if self.asking else now + self.patience)
