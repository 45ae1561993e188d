"""Tunnels with `autostart`, which start when a pane of their host connects."""

import contextlib

from vaulterm.base.signals import connect_all
from vaulterm.config.models import TunnelSpec
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace


class Autostart:
    """Starts each `autostart` tunnel once in a run, so that one which the user stops stays so.

    The tunnels of `connect -L`, or of a host without a shell, end with the last pane, as in ssh.
    """

    def __init__(self, workspace: Workspace, tunnels: Tunnels) -> None:
        self.started: dict[str, dict[str, TunnelSpec]] = {}  # by host, then by name
        self._workspace = workspace
        self._tunnels = tunnels
        events = workspace.pane_events
        connect_all(self._start_or_stop, events.connection_changed, events.host_changed)
        events.closed.connect(self._stop_after_last_pane)
        workspace.host_renamed.connect(self._on_host_renamed)

    def _start_or_stop(self, pane: Pane) -> None:
        if pane.ended:
            self._stop_after_last_pane(pane)
        if not pane.host or not pane.connected:
            return
        started = self.started.setdefault(pane.host.name, {})
        for spec in pane.host.tunnels:
            if spec.autostart and spec.name not in started:
                started[spec.name] = spec
                tunnel = self._tunnels.start(pane.host, spec)
                self._workspace.background.start(_report_failure(tunnel))

    def _stop_after_last_pane(self, pane: Pane) -> None:
        if not (host := pane.host) or (host.saved and not host.ssh.no_session):
            return
        others = (each for each in self._workspace.panes() if each is not pane and not each.ended)
        if not any(each.host and each.host.name == host.name for each in others):
            for name in self.started.pop(host.name, ()):
                self._workspace.background.start(self._tunnels.stop(host.name, name))

    def _on_host_renamed(self, old_name: str, name: str) -> None:
        self.started[name] = self.started.pop(old_name, {}) | self.started.get(name, {})


async def _report_failure(tunnel: Tunnel) -> None:
    """Report it if an autostart tunnel fails to listen, since nobody else awaits it."""
    with contextlib.suppress(ConnectError):
        await tunnel.wait_listening()
    if tunnel.state == "failed":
        raise CommandError(f"Tunnel {tunnel.spec.name}: {tunnel.problem}")
