"""A pane's other servers, which are forwarded with its page so that the page finds its API."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from weakref import WeakKeyDictionary

from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.smart.status import Address
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.ports.destinations import (
    FIRST_USER_PORT,
    dev_addresses,
    far_end,
    is_served,
)
from vaulterm.workspace.workspace import Workspace

MOST_COMPANIONS = 8
PROBE_LAG_SECONDS = 2.5  # by then the probe has seen whose a new port is


@dataclass
class _Party:
    page: int
    ports: set[int]  # each is taken along once, so that one which the user stops stays stopped


class Companions:
    """Finds them at the press, and forwards those that start later while the page is served."""

    def __init__(
        self, workspace: Workspace, forward: Callable[[Pane, list[Address]], Awaitable[object]]
    ) -> None:
        self._workspace = workspace
        self._forward = forward
        self._parties: WeakKeyDictionary[Pane, _Party] = WeakKeyDictionary()
        self._serving: WeakKeyDictionary[Pane, tuple[object, float]] = WeakKeyDictionary()
        self._updated = asyncio.Event()
        workspace.pane_updated.connect(self._pane_updated)

    async def gather(self, pane: Pane, page: int) -> list[Address]:
        self._parties.pop(pane, None)
        await self._let_probe_catch_up(pane)
        self._parties[pane] = party = _Party(page, {page})
        return await self._newcomers(pane, party)

    def _pane_updated(self, pane: Pane) -> None:
        status = pane.status
        serving = status.listeners, status.addresses
        if serving == self._serving.get(pane, (None,))[0]:
            return
        self._serving[pane] = serving, monotonic()
        self._updated.set()
        if party := self._parties.get(pane):
            if party.page in (*pane_ports(pane), *(each.port for each in status.addresses)):
                self._workspace.background.start(self._take_along(pane, party))
            else:
                del self._parties[pane]

    async def _take_along(self, pane: Pane, party: _Party) -> None:
        if late := await self._newcomers(pane, party):
            await self._forward(pane, late)

    async def _newcomers(self, pane: Pane, party: _Party) -> list[Address]:
        servers = await _servers_of(pane)
        new = [each for each in servers if each.port not in party.ports]
        del new[MOST_COMPANIONS + 1 - len(party.ports) :]
        party.ports.update(each.port for each in new)
        return new

    async def _let_probe_catch_up(self, pane: Pane) -> None:
        """Just after a banner, the host may listen on ports that no pane is yet known to own."""
        _, changed_at = self._serving.get(pane, (None, 0.0))
        if (left := changed_at + PROBE_LAG_SECONDS - monotonic()) <= 0:
            return
        pane.session.refresh()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(left):
                ports = dev_server_ports(await pane.session.inspector.listeners(), None)
                unowned = {port for port in ports if port >= FIRST_USER_PORT}
                while unowned.difference(*map(pane_ports, self._workspace.panes())):
                    self._updated.clear()
                    await self._updated.wait()


async def _servers_of(pane: Pane) -> list[Address]:
    """Under sudo or docker the pane is not seen to listen, so what it printed has to tell."""
    printed = [each for each in pane.status.addresses if not each.callback]
    if pane.status.listeners or len(printed) < 2:
        return dev_addresses(pane)
    listeners = await pane.session.inspector.listeners()
    return [each for each in printed if is_served(far_end(each), listeners)]
