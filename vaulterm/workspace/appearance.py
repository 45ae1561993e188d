"""Which colour scheme each pane wears."""

from vaulterm.terminal.emulator import Colours
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS, Scheme, find_scheme
from vaulterm.workspace.frontend import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace


class Appearance:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._outer = DEFAULT_COLOURS
        self._found: dict[str, Scheme | None] = {}
        workspace.pane_updated.connect(self._dress)
        workspace.configured.connect(self.refresh)

    def set_outer_colours(self, colours: Colours) -> None:
        """What the Default scheme really looks like, for programs that ask."""
        self._outer = colours
        for pane in self._workspace.panes():
            pane.scheme = None
        self.refresh()

    def refresh(self) -> None:
        for pane in self._workspace.panes():
            self._dress(pane)
        self._workspace.changed.emit()

    def _dress(self, pane: Pane) -> None:
        settings = self._workspace.settings
        if pane.status.agent or pane.last_writer == "user" or not pane.sensor:
            pane.scheme_agent = pane.status.agent
        elif pane.scheme_agent not in settings.agent_schemes:
            pane.scheme_agent = None
        names = (
            settings.agent_schemes.get(pane.scheme_agent or ""),
            self._workspace.tab_of(pane).scheme,
            pane.host.scheme if pane.host else None,
            settings.scheme,
            "Default",
        )
        scheme = next(found for name in names if name and (found := self._find(name)))
        if scheme is not pane.scheme:
            pane.scheme = scheme
            pane.emulator.set_colours(scheme.colours or self._outer)

    def _find(self, name: str) -> Scheme | None:
        if name not in self._found:
            self._found[name] = find_scheme(self._workspace.stores.schemes, name)
            if self._found[name] is None:
                text = f"There is no colour scheme called {name!r}. Settings lists them all."
                self._workspace.frontend.announce(Notice(text, "error"))
        return self._found[name]
