"""Tunnels that start with their host's first pane."""

from vaulterm.config.models import TunnelSpec
from vaulterm.transport.tunnels.tunnel import Tunnels
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace


class Autostart:
    """Starts each once in a run, so that one which the user stops stays stopped.

    Those of `connect -L`, or of a pane that has no shell, end with the host's last pane, as ssh's
    would.
    """

    def __init__(self, workspace: Workspace, tunnels: Tunnels) -> None:
        self.started: dict[tuple[str, str], TunnelSpec] = {}
        self._workspace = workspace
        self._tunnels = tunnels
        self._unwatched: set[tuple[str, str]] = set()
        workspace.pane_updated.connect(self._pane_updated)
        workspace.pane_closed.connect(self._pane_left)
        workspace.host_renamed.connect(self._host_renamed)
        workspace.tunnels_changed.connect(self._tunnels_changed)

    def _pane_updated(self, pane: Pane) -> None:
        if pane.ended:
            self._pane_left(pane)
        if not pane.host or not pane.connected:
            return
        for spec in pane.host.tunnels:
            key = pane.host.name, spec.name
            if spec.autostart and key not in self.started:
                self.started[key] = spec
                self._unwatched.add(key)
                self._tunnels.start(pane.host, spec)

    def _pane_left(self, pane: Pane) -> None:
        if not (host := pane.host) or (host.saved and not host.ssh.no_session):
            return
        others = (each for each in self._workspace.panes() if each is not pane and not each.ended)
        if any(each.host and each.host.name == host.name for each in others):
            return
        for key in [key for key in self.started if key[0] == host.name]:
            del self.started[key]
            self._workspace.background.start(self._tunnels.stop(*key))

    def _host_renamed(self, old_name: str, name: str) -> None:
        self.started = {
            (name if host == old_name else host, tunnel): spec
            for (host, tunnel), spec in self.started.items()
        }

    def _tunnels_changed(self) -> None:
        # Nobody awaits a tunnel that started by itself, so its failure is told here.
        for key in list(self._unwatched):
            tunnel = self._tunnels.get(*key)
            if tunnel and tunnel.state != "starting":
                self._unwatched.discard(key)
                if tunnel.state == "failed":
                    self._workspace.report(CommandError(f"Tunnel {key[1]}: {tunnel.problem}"))
