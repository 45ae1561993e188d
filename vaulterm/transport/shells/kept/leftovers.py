"""Ending the kept sessions whose panes were closed while the server could not be reached."""

import asyncio
import contextlib

from vaulterm.transport.errors import ConnectError
from vaulterm.transport.session import SessionError
from vaulterm.transport.shells.kept.claim import Claim
from vaulterm.transport.shells.kept.listing import end_session
from vaulterm.transport.ssh.link import Link


class Leftovers:
    """Ends them when the host is next connected. It never logs in for them alone."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._viewers: dict[str, str] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._unsubscribe = link.subscribe(self._end_if_connected)

    def __contains__(self, name: str) -> bool:
        return name in self._viewers

    def add(self, claim: Claim) -> None:
        self._viewers[claim.name] = claim.viewer
        self._end_if_connected()

    async def close(self) -> None:
        self._unsubscribe()
        for task in self._ending:
            task.cancel()
        await asyncio.gather(*self._ending, return_exceptions=True)

    def _end_if_connected(self) -> None:
        if self._viewers and self._link.state == "connected":
            task = asyncio.create_task(self._end_all())
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)

    async def _end_all(self) -> None:
        with contextlib.suppress(SessionError, ConnectError):
            for name, viewer in list(self._viewers.items()):
                if self._link.state == "connected":
                    await end_session(self._link, name, last_viewer=viewer)
                    self._viewers.pop(name, None)
