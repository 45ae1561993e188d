"""Makes sessions, and owns what they share: the local probe and each host's connections."""

import asyncio
from weakref import WeakSet

from vaulterm.config.models import Host
from vaulterm.transport.probe.local import LocalProbe
from vaulterm.transport.probe.monitor import Monitor
from vaulterm.transport.session import Session, SessionListener, SessionRequest
from vaulterm.transport.shells.base import ShellSession
from vaulterm.transport.shells.carriers import CarrierPool
from vaulterm.transport.shells.kept.leftovers import Leftovers
from vaulterm.transport.shells.local import LocalSession
from vaulterm.transport.shells.remote import RemoteSession
from vaulterm.transport.ssh.pool import Link, LinkPool


class SessionFactory:
    """The workspace's one way to get a session, local or remote."""

    def __init__(self, links: LinkPool) -> None:
        self._links = links
        self._local_probe = LocalProbe()
        self._local_monitor = Monitor(self._local_probe.start)
        self._pools: dict[Link, CarrierPool] = {}
        self._leftovers: dict[Link, Leftovers] = {}
        self._sessions: WeakSet[ShellSession] = WeakSet()

    def local(self, request: SessionRequest, listener: SessionListener) -> Session:
        session = LocalSession(self._local_monitor, request, listener)
        self._sessions.add(session)
        return session

    def remote(self, host: Host, request: SessionRequest, listener: SessionListener) -> Session:
        link = self._links.link(host)
        if link not in self._pools:
            self._pools[link], self._leftovers[link] = CarrierPool(link), Leftovers(link)
        session = RemoteSession(link, self._pools[link], self._leftovers[link], request, listener)
        self._sessions.add(session)
        return session

    async def close(self) -> None:
        """End every shell but the kept ones, and every probe."""
        await asyncio.gather(*(session.close(keep=True) for session in self._sessions))
        await asyncio.gather(*(each.close() for each in self._leftovers.values()))
        pools = (pool.close() for pool in self._pools.values())
        await asyncio.gather(self._local_monitor.close(), *pools)
        await self._local_probe.wait_closed()
