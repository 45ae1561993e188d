"""Details read from a pane's machine: its git checkout, pull request and Claude session."""

import asyncio
from collections.abc import Callable, Iterable
from time import monotonic

from msgspec import Struct

from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.probe.queries.claude_session import ClaudeSession
from vaulterm.transport.probe.queries.inspector import Checkout
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import cached_location, locate_program
from vaulterm.workspace.workspace import Workspace

REFRESH_SECONDS = 2.0
PULL_REQUEST_SECONDS = 60.0
READS_AT_ONCE = 4


class PaneDetails(Struct):
    folder: str | None = None  # the pane's folder when the rest was read
    checkout: Checkout | None = None
    claude: ClaudeSession | None = None
    pull_request: str | None = None


class DetailReader:
    """Caches each pane's details, and refreshes them only while a page shows them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, PaneDetails] = {}
        self._pull_requests: dict[tuple[Machine, Checkout], tuple[float, str | None]] = {}
        self._slots = asyncio.Semaphore(READS_AT_ONCE)
        workspace.pane_events.closed.connect(lambda pane: self._known.pop(pane.id, None))

    def of(self, pane: Pane) -> PaneDetails:
        known = self._known.get(pane.id)
        return known if known and known.folder == pane.status.cwd else PaneDetails()

    async def watch(self, panes: Callable[[], Iterable[Pane]]) -> None:
        """Refresh these panes until cancelled. A slow host delays only its own."""
        reading: dict[tuple[str, str], asyncio.Task[None]] = {}
        try:
            while True:
                places: dict[tuple[str, str], list[Pane]] = {}
                for pane in panes():
                    if pane.connected and pane.status.cwd:
                        places.setdefault((pane.host_label, pane.status.cwd), []).append(pane)
                reading = {place: task for place, task in reading.items() if not task.done()}
                for place in places.keys() - reading.keys():
                    reading[place] = self._workspace.background.start(self.read(places[place]))
                await asyncio.sleep(REFRESH_SECONDS)
        finally:
            for task in reading.values():
                task.cancel()

    async def read(self, panes: list[Pane]) -> None:
        """Refresh panes that are in one folder of one host."""
        inspector, folder = panes[0].machine.inspector, panes[0].status.cwd
        if folder is None:
            return
        async with self._slots:
            checkout = await inspector.checkout(folder)
        for pane in panes:
            away, claude = False, None
            if pane.status.agent:  # nothing else can be elsewhere while the header shows a folder
                location = cached_location(pane) or await locate_program(pane)
                away = location.obstacle in ("elsewhere", "unknown")
                if pane.status.agent == "claude" and location.place and not location.obstacle:
                    claude = await inspector.claude_session(location.program_pids)
            if not pane.closed:
                details = self._known[pane.id] = self.of(pane)
                details.folder, details.claude = folder, claude
                details.checkout = None if away else checkout
        self._workspace.redraw_needed.emit()
        shown = any(self.of(pane).checkout for pane in panes)
        found = await self._pull_request(panes[0].machine, checkout) if shown else None
        for details in map(self.of, panes):
            details.pull_request = found if details.checkout else None

    async def _pull_request(self, machine: Machine, checkout: Checkout | None) -> str | None:
        if not (checkout and self._workspace.settings.pull_requests):
            return None
        oldest = monotonic() - PULL_REQUEST_SECONDS
        self._pull_requests = {k: v for k, v in self._pull_requests.items() if v[0] > oldest}
        if (key := (machine, checkout._replace(changed_files=0))) in self._pull_requests:
            return self._pull_requests[key][1]
        found = await machine.inspector.pull_request(checkout.root)
        self._pull_requests[key] = monotonic(), found
        return found
