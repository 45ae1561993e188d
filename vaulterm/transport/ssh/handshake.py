"""Answers asyncssh's callbacks during one handshake."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence

from vaulterm.config.models import Host
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.auth.identities import Identities, Offer
from vaulterm.transport.ssh.auth.passwords import PASSWORD_TRIES, Passwords

CONNECT_TIMEOUT = 15.0
# Long enough to approve a push notification or touch a security key.
LOGIN_TIMEOUT = 90.0
MAX_BANNER_LENGTH = 8192


class LoginClient(asyncssh.SSHClient):
    def __init__(self, host: Host, credentials: Credentials, host_keys: HostKeys) -> None:
        self.connection: asyncssh.SSHClientConnection | None = None
        self.shown_key: asyncssh.SSHKey | None = None  # the host's, or its certificate's signer
        self.certified = False
        self.authenticating = False
        self.asking = False
        self.tried: list[str] = []
        self.keys_offered: list[str] = []
        self.on_lost: Callable[[Exception | None], None] | None = None
        self.passwords = Passwords(host, credentials)
        self.identities = Identities(host, credentials, self._waiting_on_user)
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
        return self._host.ssh.connect_timeout or CONNECT_TIMEOUT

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

    def connection_lost(self, exc: Exception | None) -> None:
        if self.on_lost:
            self.on_lost(exc)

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

    def auth_banner_received(self, msg: str, lang: str) -> None:
        banner, shown = msg[:MAX_BANNER_LENGTH].strip(), self._credentials.banners
        if banner and shown.get(self._host.name) != banner:
            shown[self._host.name] = banner
            self._credentials.prompter.tell(self._host.name, banner)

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
        if asked_nothing or self._interactive_tries >= PASSWORD_TRIES or self.passwords.exhausted:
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
