"""Passwords and passphrases: from memory, from the keyring, or from the user."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, endpoint
from vaulterm.transport.ssh.prompts import Prompter, SecretAnswer, SecretQuestion

T = TypeVar("T")

KEYRING_PATIENCE = 1.0
MAX_REMEMBERED_NOTICES = 200
WAITING_FOR_KEYRING = (
    "Waiting for the keyring, which may be locked. Unlock it, or type the answer here."
)


class Secret(NamedTuple):
    answer: SecretAnswer
    typed: bool


class SecretStore(Protocol):
    """The keyring. A request may take as long as the user takes to unlock it."""

    async def get(self, key: str) -> str | None: ...

    async def remember(self, key: str, secret: str) -> bool: ...

    async def forget(self, key: str) -> bool: ...


def route_name(host: Host) -> str:
    """An account and the way to it: behind two bastions, one address is two machines."""
    hops = (host, *reversed(host.jump))
    route = [f"{hop.user}@{endpoint(hop.address, hop.port)}" for hop in hops]
    if command := hops[-1].ssh.proxy_command:
        route.append(hashlib.sha256(os.fsencode(command)).hexdigest()[:12])  # it may hold a token
    return " via ".join(route)


def password_key(host: Host) -> str:
    return f"password:{route_name(host)}"


def passphrase_key(key_file: str) -> str:
    return f"passphrase:{os.path.abspath(key_file)}"


class Credentials:
    """Shared by every login of a run. Holds only secrets that have worked."""

    def __init__(self, prompter: Prompter, secrets: SecretStore) -> None:
        self.prompter = prompter
        self.accepted_host_keys: set[tuple[str, bytes]] = set()
        # Ten hosts that need one locked key ask once.
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._secrets = secrets
        self._working: dict[str, str] = {}
        self._doubted: dict[str, str] = {}
        self._told: dict[tuple[str, str], None] = {}
        self._stuck: set[asyncio.Future[Any]] = set()  # requests that the keyring sits on

    def tell_once(self, host_name: str, text: str) -> None:
        """A reconnection does not repeat a banner or a warning."""
        if (host_name, text) not in self._told:
            self._told = dict.fromkeys([*self._told, (host_name, text)][-MAX_REMEMBERED_NOTICES:])
            self.prompter.tell(host_name, text)

    async def recall(self, key: str, question: SecretQuestion) -> Secret | None:
        """From memory or the keyring. While that is locked, the user may answer in its place."""
        if key in self._working:
            return Secret(SecretAnswer(self._working[key]), typed=False)
        if key in self._doubted or self._stuck:
            return None
        lookup = await self._briefly(self._secrets.get(key))
        if not lookup.done():
            waiting = replace(question, instructions=WAITING_FOR_KEYRING, can_remember=False)
            asking = asyncio.create_task(self.prompter.ask_secret(waiting))
            try:
                await asyncio.wait([lookup, asking], return_when=asyncio.FIRST_COMPLETED)
                if asking.done() or lookup.result() is None:
                    answer = await asking
                    return Secret(answer, typed=True) if answer and answer.text else None
            finally:
                asking.cancel()
        stored = lookup.result()
        return None if stored is None else Secret(SecretAnswer(stored), typed=False)

    async def ask(self, question: SecretQuestion) -> SecretAnswer:
        if self._stuck:
            question = replace(question, can_remember=False)
        answer = await self.prompter.ask_secret(question)
        if answer is None:
            raise ConnectError(f"The login to {question.host} was cancelled.", step="Login")
        return answer

    def doubt(self, key: str, secret: str) -> None:
        """Never use it again unasked, whether it was wrong or the verdict was lost."""
        self._working.pop(key, None)
        self._doubted.setdefault(key, secret)

    async def worked(self, host: Host, key: str, answer: SecretAnswer) -> None:
        self._working[key] = answer.text
        doubted = self._doubted.pop(key, answer.text)
        if answer.remember:
            await self._briefly(self._remember(host, key, answer.text))
        elif doubted != answer.text:
            await self.discard(key, doubted)

    async def discard(self, key: str, secret: str) -> None:
        """Take a secret that is certainly wrong out of the keyring."""

        async def remove() -> None:
            if await self._secrets.get(key) == secret:
                await self._secrets.forget(key)

        if not self._stuck:
            await self._briefly(remove())

    async def forget(self, host: Host) -> bool:
        forgotten = False
        for key in (password_key(host), *map(passphrase_key, host.identity_files)):
            forgotten |= self._working.pop(key, None) is not None
            forgotten |= await self._secrets.forget(key)
        return forgotten

    async def _remember(self, host: Host, key: str, secret: str) -> None:
        if not await self._secrets.remember(key, secret):
            self.prompter.tell(
                host.name, "There is no keyring, so it is remembered only until you quit."
            )

    async def _briefly(self, request: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Wait a moment for the keyring. If it takes longer, it goes on while the login does."""
        task = asyncio.create_task(request)
        await asyncio.wait([task], timeout=KEYRING_PATIENCE)
        if not task.done():
            self._stuck.add(task)
            task.add_done_callback(self._stuck.discard)
        return task
