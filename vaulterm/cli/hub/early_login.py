"""A first launch's login, begun while the rest of the hub loads."""

import asyncio
from typing import TYPE_CHECKING

from vaulterm.cli.hub.hello import Hello
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.system.environment import Environment, asked_by
from vaulterm.transport.ssh.link import load_ssh_library
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion

if TYPE_CHECKING:
    from vaulterm.workspace.hub import Hub


class EarlyLogin:
    """The Prompter of its own links. What they ask or tell waits for the hub, and goes to it."""

    _hub: "Hub"

    def __init__(self, host: Host, secrets: Secrets, starter: Environment) -> None:
        self.host = host
        self.links = LinkPool(self, secrets)
        self._starter = starter
        self._handed_over = asyncio.Event()
        self._untold: list[tuple[str, str]] = []
        with asked_by(self._environment):
            self.links.link(host).log_in_ahead()

    @classmethod
    async def begin(cls, hello: Hello, hosts: HostStore, secrets: Secrets) -> "EarlyLogin | None":
        """None if the launch names no host."""
        if hello.target is None:
            return None
        host, _ = await asyncio.gather(hello.resolve_host(hosts), load_ssh_library())
        return cls(host, secrets, hello.environment) if host else None

    def hand_to(self, hub: "Hub") -> None:
        self._hub = hub
        hub.windows.unattended.window_due = True
        self._handed_over.set()
        while self._untold:
            self.tell(*self._untold.pop(0))

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        await self._handed_over.wait()
        return await self._hub.logins.trust_host_key(question)

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        await self._handed_over.wait()
        return await self._hub.logins.ask_secret(question)

    def tell(self, host: str, text: str) -> None:
        if self._handed_over.is_set():
            self._hub.logins.tell(host, text)
        else:
            self._untold.append((host, text))

    def _environment(self) -> Environment:
        """A reconnection, days later, must use the agent of the window that is there then."""
        handed_over = self._handed_over.is_set()
        return self._hub.windows.current.environment if handed_over else self._starter
