"""Details read from a pane's machine: its git checkout, pull request and Claude session."""

import asyncio
from collections.abc import Callable, Iterable
from time import monotonic

from msgspec import Struct

from vaulterm.transport.probe.queries.claude_session import ClaudeSession
from vaulterm.transport.probe.queries.inspector import Checkout
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import (
    ProgramLocation,
    cached_location,
    locate_program,
)
from vaulterm.workspace.workspace import Workspace

REFRESH_SECONDS = 2.0
PULL_REQUEST_SECONDS = 60.0
READS_AT_ONCE = 4


class PaneDetails(Struct):
    folder: str | None = None  # the pane's, when these were read
    checkout: Checkout | None = None
    claude: ClaudeSession | None = None
    pull_request: str | None = None
    pull_request_of: Checkout | None = None
    pull_request_at: float = 0.0


class DetailReader:
    """Answers from memory at once, and reads in the background only while someone watches."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, PaneDetails] = {}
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
            # Only an agent can be elsewhere while the header shows a folder.
            agent, location = pane.status.agent, ProgramLocation()
            if agent:
                location = cached_location(pane) or await locate_program(pane)
                agent = pane.status.agent
            # `docker compose up` leaves the user in this folder. An agent behind it is not.
            away = agent and location.obstacle in ("elsewhere", "unknown")
            claude = None
            if agent == "claude" and location.place and not location.obstacle:
                claude = await inspector.claude_session(location.program_pids)
            if not pane.closed:
                details = self._known[pane.id] = self.of(pane)
                details.folder, details.claude = folder, claude
                details.checkout = None if away else checkout
        self._workspace.redraw_needed.emit()
        await self._read_pull_request(panes, checkout)

    async def _read_pull_request(self, panes: list[Pane], checkout: Checkout | None) -> None:
        enabled = self._workspace.settings.pull_requests
        wanted = checkout._replace(changed_files=0) if checkout and enabled else None
        for details in map(self.of, panes):
            if not details.checkout:
                details.pull_request = details.pull_request_of = None
        known = [details for details in map(self.of, panes) if details.checkout]
        fresh = monotonic() - PULL_REQUEST_SECONDS
        if all(each.pull_request_of == wanted and each.pull_request_at > fresh for each in known):
            return
        found = await panes[0].machine.inspector.pull_request(wanted.root) if wanted else None
        for details in known:
            details.pull_request, details.pull_request_of = found, wanted
            details.pull_request_at = monotonic()
