"""Which colour scheme each pane has."""

from vaulterm.base.signals import connect_all
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS, Scheme, find_scheme
from vaulterm.workspace.app import Feature
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane


class SchemesFeature(Feature):
    """Gives each pane its agent's scheme, else its tab's, its host's or the global one."""

    def start(self) -> None:
        workspace = self.app.workspace
        self._schemes_by_name: dict[str, Scheme | None] = {}
        self._agents: dict[Pane, str | None] = {}  # the agent whose scheme each pane has
        events = workspace.pane_events
        changes = events.agent_changed, events.writer_changed, events.host_changed
        connect_all(self._apply_scheme, events.opened, *changes)
        events.closed.connect(lambda pane: self._agents.pop(pane, None))
        connect_all(self.refresh, workspace.config_changed, workspace.scheme_changed)
        self.app.windows.latest_changed.connect(self.refresh)

    def refresh(self) -> None:
        for pane in self.app.workspace.panes():
            self._apply_scheme(pane)

    def _apply_scheme(self, pane: Pane) -> None:
        if pane.closed:
            return
        settings = self.app.workspace.settings
        # An agent's scheme stays after it exits, for as long as a script wrote to the pane last.
        agent = self._agents.get(pane)
        if pane.status.agent or pane.last_writer == "user" or not pane.sensor:
            agent = pane.status.agent
        self._agents[pane] = agent = agent if agent in settings.agent_schemes else None
        names = (
            settings.agent_schemes.get(agent or ""),
            self.app.workspace.tab_of(pane).scheme,
            pane.host.scheme if pane.host else None,
            settings.scheme,
            "Default",
        )
        scheme = next(found for name in names if name and (found := self._find(name)))
        # Default has no colours of its own, so a program that asks gets the last used window's.
        colours = scheme.colours or self.app.windows.latest.colours or DEFAULT_COLOURS
        pane.set_scheme(scheme, colours)

    def _find(self, name: str) -> Scheme | None:
        if name not in self._schemes_by_name:
            self._schemes_by_name[name] = find_scheme(self.app.workspace.stores.schemes, name)
            if self._schemes_by_name[name] is None:
                text = f"There is no color scheme called {name!r}. Settings lists them all."
                self.app.workspace.report(CommandError(text))
        return self._schemes_by_name[name]
