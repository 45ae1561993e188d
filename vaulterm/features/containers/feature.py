"""The offer to open the container of a docker or podman command that was typed in a pane."""

import asyncio

from vaulterm.base.signals import connect_all
from vaulterm.features.ports.addresses.container_lookup import foreground_containers
from vaulterm.workspace.app import Feature
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice

# The wait before each query. By the first, a brief command has ended; by the last, most are up.
LOOK_AFTER_SECONDS = (2.0, 8.0, 30.0)


class ContainersFeature(Feature):
    """Offers to open the container of a typed command, and enters it only if the user agrees."""

    def start(self) -> None:
        self._offers: dict[Pane, asyncio.Task[None]] = {}
        events = self.app.workspace.pane_events
        connect_all(self._update_offer, events.status_changed, events.closed)

    def _update_offer(self, pane: Pane) -> None:
        in_front = pane.status.kind == "container" and pane.connected and not pane.closed
        if in_front and pane not in self._offers:
            self._offers[pane] = self.app.workspace.background.start(self._offer(pane))
        elif not in_front and pane in self._offers:
            self._offers.pop(pane).cancel()

    async def _offer(self, pane: Pane) -> None:
        for seconds in LOOK_AFTER_SECONDS:
            await asyncio.sleep(seconds)
            if found := await foreground_containers(pane):
                break
        else:
            return
        targets = {each.name: each.target for each in found}
        if len(found) == 1:
            text = f"Open {found[0].name} in a tab of its own, to see its programs and files?"
        else:
            text = f"Open one of these {len(found)} containers, to see its programs and files?"
        workspace = self.app.workspace
        notice = Notice(
            text, button="Open", action=workspace.background_callback(self._open, targets)
        )
        self.app.windows.announce(notice)
        try:
            await asyncio.Event().wait()  # the offer stands while the command runs
        finally:
            workspace.withdraw(notice)

    async def _open(self, targets: dict[str, str]) -> None:
        window = self.app.windows.current
        names = list(targets)
        name = await window.choose("Open a Container", names) if len(names) > 1 else names[0]
        if name:
            window.open_tab(await self.app.stores.hosts.resolve(targets[name]))
