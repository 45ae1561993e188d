"""A pane's other dev servers, which are forwarded with a page so that it finds its API."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from time import monotonic
from weakref import WeakKeyDictionary

from vaulterm.features.ports import endpoints
from vaulterm.features.ports.endpoints import address_endpoint, is_served
from vaulterm.smart.status import Address
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.workspace import Workspace

MAX_COMPANIONS = 8
PROBE_LAG_SECONDS = 2.5  # by then the probe has seen whose a new port is


class CompanionServers:
    """Finds the companions at a press. Those that start later are passed to `forward`."""

    def __init__(
        self, workspace: Workspace, forward: Callable[[Pane, int, list[Address]], Awaitable[object]]
    ) -> None:
        self._workspace = workspace
        self._forward = forward
        # The page's port, then its companions. Each is forwarded once, so a stopped one stays so.
        self._groups: WeakKeyDictionary[Pane, list[int]] = WeakKeyDictionary()
        self._changed_at: WeakKeyDictionary[Pane, float] = WeakKeyDictionary()
        self._ports_changed = asyncio.Event()
        workspace.pane_events.ports_changed.connect(self._on_ports_changed)

    async def find(self, pane: Pane, page: int, in_container: bool) -> list[Address]:
        """The servers to forward along with that port. A container's are those that it printed."""
        if in_container:
            printed = endpoints.printed_pages(pane)
            return [each for each in printed if each.port != page][:MAX_COMPANIONS]
        self._groups.pop(pane, None)
        await self._let_probe_catch_up(pane)
        self._groups[pane] = group = [page]
        return await _add_new_servers(pane, group)

    def _on_ports_changed(self, pane: Pane) -> None:
        if endpoints.is_rejoining(pane):
            return
        self._changed_at[pane] = monotonic()
        self._ports_changed.set()
        if group := self._groups.get(pane):
            if group[0] in (*pane_ports(pane), *(each.port for each in pane.status.addresses)):
                self._workspace.background.start(self._forward_new(pane, group))
            else:
                del self._groups[pane]

    async def _forward_new(self, pane: Pane, group: list[int]) -> None:
        if late := await _add_new_servers(pane, group):
            await self._forward(pane, group[0], late)

    async def _let_probe_catch_up(self, pane: Pane) -> None:
        """Just after a banner, wait for the probe to see which panes own the machine's ports."""
        changed_at = self._changed_at.get(pane, 0.0)
        if (left := changed_at + PROBE_LAG_SECONDS - monotonic()) <= 0:
            return
        pane.session.refresh()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(left):
                ports = endpoints.user_server_ports(await pane.machine.inspector.listeners())
                while ports.difference(*map(pane_ports, self._workspace.panes())):
                    self._ports_changed.clear()
                    await self._ports_changed.wait()


async def _add_new_servers(pane: Pane, group: list[int]) -> list[Address]:
    new = [each for each in await _servers_of(pane) if each.port not in group]
    del new[MAX_COMPANIONS + 1 - len(group) :]
    group += [each.port for each in new]
    return new


async def _servers_of(pane: Pane) -> list[Address]:
    """The pane's dev servers. Under sudo its listeners are hidden, so go by what it printed."""
    printed = endpoints.printed_pages(pane)
    if pane.status.listeners or len(printed) < 2:
        return endpoints.dev_addresses(pane)
    listeners = await pane.machine.inspector.listeners()
    return [each for each in printed if is_served(address_endpoint(each), listeners)]
