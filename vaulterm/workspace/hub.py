"""All that outlives a window, put together, and the rule for how long it stays."""

import asyncio
import contextlib

from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.workspace.alerts import Alerts
from vaulterm.workspace.appearance import Appearance
from vaulterm.workspace.attention import Attention
from vaulterm.workspace.configuration import Configuration
from vaulterm.workspace.conversations import Conversations
from vaulterm.workspace.details import DetailReader
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files.attachments import Attachments
from vaulterm.workspace.layout.keeper import LayoutKeeper
from vaulterm.workspace.layout.unclaimed import UnclaimedSessions
from vaulterm.workspace.ports.forwarding import Forwarding
from vaulterm.workspace.ports.opening import Opener
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.under_way import may_be_at_work
from vaulterm.workspace.windows.logins import LoginQuestions
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

SETTLING_SECONDS = 3.0
SETTLING_POLL_SECONDS = 0.05
CLOSING_SECONDS = 5.0


class Hub:
    """Owns what every window shares: connections, tabs and panes, tunnels, notifications.

    It has no screen. The entry point makes it, attaches windows to it, and closes it once
    `ending` is set.
    """

    def __init__(
        self,
        stores: Stores,
        starter: Environment,
        *,
        shared: bool = True,
        links: LinkPool | None = None,
    ) -> None:
        """A hub that is not `shared` belongs to one launch, and ends with its window.

        `links` are for a login that began before the hub. Their questions must reach `logins`.
        """
        self.stores = stores
        self.shared = shared
        self.ending = asyncio.Event()
        self.logins = logins = LoginQuestions(
            lambda: self.windows, lambda host, note: self.alerts.login_waits(host, note)
        )
        self.workspace = workspace = Workspace(stores, links or LinkPool(logins, stores.secrets))
        self.windows: WindowRoster = WindowRoster(workspace, starter)
        # So that its timers and tasks have the latest window's environment.
        with self.windows.acting_for(self.windows.unattended):
            self.configuration = Configuration(workspace, self.windows)
            self.alerts: Alerts = Alerts(workspace, self.windows, self.configuration)
            self.appearance = Appearance(workspace, self.windows)
            self.attention = Attention(workspace, self.windows)
            self.forwarding = Forwarding(workspace)
            self.opener = Opener(self.forwarding, self.windows)
            self.attachments = Attachments(workspace)
            self.details = DetailReader(workspace)
            self.conversations = Conversations(workspace, self.windows)
            self.unclaimed = UnclaimedSessions(workspace, self.windows)
            self.layout = LayoutKeeper(workspace, self.windows)
            workspace.background.start(self.configuration.watch())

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

    def lose(self, window: Window) -> asyncio.Task[None] | None:
        """Its terminal closed or it was killed. The task decides whether the hub stays."""
        if window not in self.windows:
            return None
        self.windows.remove(window)
        return self.workspace.background.start(self._end_unless_needed())

    async def _end_unless_needed(self) -> None:
        if not self.windows and self.outlives_windows:
            await self._settle()
        if not (self.windows or (self.outlives_windows and self._has_work())):
            self.end()

    def end(self) -> None:
        self.ending.set()
        for window in self.windows:
            self.windows.remove(window)

    async def close(self) -> str | None:
        """End all but the kept sessions. Says what could not be saved, if anything."""
        unsaved = await self.layout.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await self.workspace.close()
                await self.forwarding.tunnels.close()
                await self.workspace.links.close()
                await self.alerts.close()
        return unsaved

    def started_tunnels(self) -> list[tuple[str, int]]:
        """The name of each, and how many connections it carries."""
        tunnels = self.forwarding.tunnels.active()
        started = (each for each in tunnels if each.state in ("starting", "listening"))
        return [(each.spec.name, each.connections) for each in started]

    def _has_work(self) -> bool:
        at_work = any(map(may_be_at_work, self.workspace.panes()))
        return at_work or bool(self.workspace.transfers or self.started_tunnels())

    async def _settle(self) -> None:
        """A command typed just before the terminal closed must count as running."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_SECONDS):
                while not self._is_settled():  # noqa: ASYNC110 (no signal says so)
                    await asyncio.sleep(SETTLING_POLL_SECONDS)

    def _is_settled(self) -> bool:
        return all(pane.status.settled for pane in self.workspace.panes() if pane.connected)
