"""Passwords and passphrases: from memory, from the keyring, or from the user."""

import asyncio
import hashlib
import os
from collections import defaultdict
from typing import Protocol

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, endpoint
from vaulterm.transport.ssh.prompts import Prompter, SecretAnswer, SecretQuestion


class SecretStore(Protocol):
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
        self.banners: dict[str, str] = {}
        # Ten hosts that need one locked key ask once.
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._secrets = secrets
        self._working: dict[str, str] = {}
        self._doubted: dict[str, str] = {}

    async def known(self, key: str) -> str | None:
        if key in self._working:
            return self._working[key]
        return None if key in self._doubted else await self._secrets.get(key)

    async def ask(self, question: SecretQuestion) -> SecretAnswer:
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
            if not await self._secrets.remember(key, answer.text):
                self.prompter.tell(
                    host.name, "There is no keyring to remember it in; it is kept until you quit."
                )
        elif doubted != answer.text:
            await self.discard(key, doubted)

    async def discard(self, key: str, secret: str) -> None:
        """Take a secret that is certainly wrong out of the keyring."""
        if await self._secrets.get(key) == secret:
            await self._secrets.forget(key)

    async def forget(self, host: Host) -> bool:
        forgotten = False
        for key in (password_key(host), *map(passphrase_key, host.identity_files)):
            forgotten |= self._working.pop(key, None) is not None
            forgotten |= await self._secrets.forget(key)
        return forgotten
