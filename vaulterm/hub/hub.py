"""The hub: the app with all its features, and the rule for when it ends."""

import asyncio
import contextlib

from vaulterm.features.agents.feature import AgentsFeature
from vaulterm.features.automation.feature import AutomationFeature
from vaulterm.features.containers.feature import ContainersFeature
from vaulterm.features.files.feature import FilesFeature
from vaulterm.features.hosts.feature import HostsFeature
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.features.notifications.feature import NotificationsFeature
from vaulterm.features.paths.feature import PathsFeature
from vaulterm.features.ports.feature import PortsFeature
from vaulterm.features.projects.feature import ProjectsFeature
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.features.review.feature import ReviewFeature
from vaulterm.features.schemes.feature import SchemesFeature
from vaulterm.features.sessions.feature import SessionsFeature
from vaulterm.features.tasks.feature import TasksFeature
from vaulterm.features.user_commands.feature import UserCommandsFeature
from vaulterm.hub.launch import LaunchRequest
from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.workspace.app import App, Feature, programs_in
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

# A new feature is a folder in `features/` and a line here.
# Features start, and their commands are listed, in this order. They close in reverse.
FEATURES: list[type[Feature]] = [
    NotificationsFeature,
    SchemesFeature,
    PortsFeature,
    AgentsFeature,
    HostsFeature,
    SessionsFeature,
    ContainersFeature,
    FilesFeature,
    PathsFeature,
    AutomationFeature,
    InboxFeature,
    RerunsFeature,
    ProjectsFeature,
    UserCommandsFeature,
    ReviewFeature,
    TasksFeature,
]

SETTLING_SECONDS = 3.0
SETTLING_POLL_SECONDS = 0.05
CLOSING_SECONDS = 5.0


class Hub(App):
    """Owns what every window shares: connections, tabs and panes, and the features.

    A Hub has no screen. `serve` makes it, attaches windows, and closes it once `ending` is set.
    """

    def __init__(
        self,
        stores: Stores,
        starter: Environment,
        *,
        shared: bool = True,
        links: LinkPool | None = None,
    ) -> None:
        self.ending = asyncio.Event()
        super().__init__(stores, starter, FEATURES, links, shared=shared)

    @property
    def outlives_windows(self) -> bool:
        return self.shared and self.workspace.settings.background

    def detach(self, window: Window) -> None:
        """Close the window, and leave everything running."""
        if len(self.windows) == 1 and not self.outlives_windows:
            raise CommandError(
                "This Vaulterm ends with its window, as the demo does and as "
                "`background: false` asks, so it cannot detach."
            )
        self.windows.remove(window)

    def window_lost(self, window: Window) -> asyncio.Task[None] | None:
        """Drop a window whose terminal is gone. The returned task ends the hub if it is idle."""
        if window not in self.windows:
            return None
        self.windows.remove(window)
        return self.workspace.background.start(self._end_unless_needed())

    async def _end_unless_needed(self) -> None:
        if not self.windows and self.outlives_windows:
            await self._wait_until_settled()
        if not (self.windows or (self.outlives_windows and self._has_work())):
            self.end()

    def end(self) -> None:
        self.ending.set()
        for window in self.windows:
            self.windows.remove(window)

    async def close(self) -> str | None:
        """End all but the kept sessions. Returns what could not be saved, if anything."""
        unsaved = await self.layout.close()
        await self.flush()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await self.workspace.close()
                for feature in reversed(self.features):
                    await feature.close()
                await self.workspace.links.close()
        return unsaved

    async def flush(self) -> None:
        for feature in self.features:
            await feature.flush()

    async def quit_warnings(self) -> list[str]:
        return [text for feature in self.features for text in await feature.quit_warnings()]

    def _has_work(self) -> bool:
        return any(map(_may_have_work, self.workspace.panes())) or bool(self.running_work())

    async def _wait_until_settled(self) -> None:
        """Wait for each pane's status, so that a command typed a moment ago counts as running."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_SECONDS):
                panes = self.workspace.panes
                while any(p.connected and not p.status.settled for p in panes()):  # noqa: ASYNC110
                    await asyncio.sleep(SETTLING_POLL_SECONDS)


def _may_have_work(pane: Pane) -> bool:
    """Whether the pane may be busy. In doubt yes: an idle hub costs less than a killed build."""
    if pane.ended or pane.state.connection == "connecting":
        return False
    status = pane.status
    has_program = status.program is not None and status.kind != "shell"
    unknown = pane.sensor is None or not status.settled
    return unknown or has_program or status.state == "running" or bool(programs_in([pane]))


async def open_tabs(hub: Hub, window: Window, request: LaunchRequest) -> None:
    """Open or restore the tabs that a launch asks for."""
    if request.tab_is_open:
        return
    with hub.windows.acting_for(window):
        if request.opening == "demo":
            from vaulterm.demo.setup import open_demo_tabs

            await open_demo_tabs(hub, window)
        elif request.opening in ("restore", "start"):
            if not hub.workspace.tabs:
                await hub.layout.restore()
        elif request.project:
            _, mistakes = await hub[ProjectsFeature].open(window, request.project)
            for mistake in mistakes:
                window.report(CommandError(mistake))
        elif request.command:
            window.open_tab(request.host, PaneStart(remote_command=request.command))
        elif not (request.host and await hub.layout.restore(kept_on=request.host.name)):
            window.open_tab(request.host)
