"""One SSH connection for each host, shared by its panes, its tunnels and the hosts behind it."""

import asyncio
import dataclasses
import time

from vaulterm.config.models import Host
from vaulterm.transport.ssh.auth.credentials import Credentials, SecretStore, route_name
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.prompts import Prompter

__all__ = ["Link", "LinkPool"]

SLEEP_CHECK_INTERVAL = 2.0
SLEEP_GAP = 5.0


class LinkPool:
    """Every link of a run, by host name, with the secrets that their logins share."""

    def __init__(self, prompter: Prompter, secrets: SecretStore) -> None:
        self._credentials = Credentials(prompter, secrets)
        self._named: dict[str, Link] = {}
        self._bastions: dict[str, Link] = {}  # by route; only those that no pane has named
        self._all: list[Link] = []
        self._sleep_check: asyncio.TimerHandle | None = None

    def link(self, host: Host) -> Link:
        """The host's link. A newer Host takes effect at its next login."""
        link = self._named.get(host.name)
        if link is None:
            route = route_name(host)
            shared = route in self._bastions and self._bastions[route].host.name == host.name
            link = self._bastions.pop(route) if shared else self._create(host)
            self._named[host.name] = link
        link.host = host
        return link

    def find(self, name: str) -> Link | None:
        bastions = (link for link in self._bastions.values() if link.host.name == name)
        return self._named.get(name) or next(bastions, None)

    def rename(self, old_name: str, host: Host) -> None:
        if link := self._named.pop(old_name, None):
            link.host = host
            self._named[host.name] = link

    async def forget_secrets(self, host: Host) -> bool:
        """Drop its password and its keys' passphrases, from memory and from the keyring."""
        return await self._credentials.forget(host)

    def woke_up(self) -> None:
        """The network may have changed: test each connection, and cut each backoff short."""
        for link in self._all:
            link.check_now()

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._all))
        if self._sleep_check:
            self._sleep_check.cancel()
            self._sleep_check = None

    def _create(self, host: Host) -> Link:
        link = Link(host, self._credentials, self.bastion_of)
        link.subscribe(self._watch_for_sleep)
        self._all.append(link)
        return link

    def bastion_of(self, host: Host) -> Link | None:
        if not host.jump:
            return None
        hop = dataclasses.replace(host.jump[-1], jump=host.jump[:-1])
        route, named = route_name(hop), self._named.get(hop.name)
        if named and route_name(named.host) == route:
            return named
        if route not in self._bastions:
            self._bastions[route] = self._create(hop)
        self._bastions[route].host = hop
        return self._bastions[route]

    def _watch_for_sleep(self) -> None:
        live = any(link.state in ("connected", "reconnecting") for link in self._all)
        if live and self._sleep_check is None:
            self._sleep_check = asyncio.get_running_loop().call_later(
                SLEEP_CHECK_INTERVAL, self._check_for_sleep, time.time()
            )

    def _check_for_sleep(self, before: float) -> None:
        # The loop's clock stops while the computer sleeps; the wall clock does not.
        if time.time() - before > SLEEP_CHECK_INTERVAL + SLEEP_GAP:
            self.woke_up()
        self._sleep_check = None
        self._watch_for_sleep()
