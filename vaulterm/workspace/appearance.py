"""Which colour scheme each pane wears."""

from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS, Scheme, find_scheme
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace


class Appearance:
    """Gives each pane its agent's scheme, else its tab's, its host's or the global one."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._workspace = workspace
        self._windows = windows
        self._found: dict[str, Scheme | None] = {}
        self._agents: dict[Pane, str | None] = {}  # whose colours each wears; may outlast it
        workspace.pane_updated.connect(self._dress)
        workspace.pane_closed.connect(lambda pane: self._agents.pop(pane, None))
        workspace.configured.connect(self.refresh)
        windows.switched.connect(self.refresh)

    def refresh(self) -> None:
        for pane in self._workspace.panes():
            self._dress(pane)

    def _dress(self, pane: Pane) -> None:
        if pane.closed:
            return
        settings = self._workspace.settings
        agent = self._agents.get(pane)
        if pane.status.agent or pane.last_writer == "user" or not pane.sensor:
            agent = pane.status.agent
        self._agents[pane] = agent = agent if agent in settings.agent_schemes else None
        names = (
            settings.agent_schemes.get(agent or ""),
            self._workspace.tab_of(pane).scheme,
            pane.host.scheme if pane.host else None,
            settings.scheme,
            "Default",
        )
        scheme = next(found for name in names if name and (found := self._find(name)))
        # A program that asks what Default looks like hears of the window last used.
        pane.wear(scheme, scheme.colours or self._windows.latest.colours or DEFAULT_COLOURS)

    def _find(self, name: str) -> Scheme | None:
        if name not in self._found:
            self._found[name] = find_scheme(self._workspace.stores.schemes, name)
            if self._found[name] is None:
                text = f"There is no color scheme called {name!r}. Settings lists them all."
                self._workspace.report(CommandError(text))
        return self._found[name]
