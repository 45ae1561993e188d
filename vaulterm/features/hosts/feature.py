"""Warns of `vaulterm exec` at Quit, and of a new pane on a host's former address."""

from collections.abc import Iterable

from vaulterm.base.text import clean
from vaulterm.transport.ssh.auth.credentials import route_name
from vaulterm.workspace.app import Feature, RunningWork
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice


class HostsFeature(Feature):
    def start(self) -> None:
        self.executing_on: list[str] = []
        self.app.workspace.pane_events.opened.connect(self._warn_of_former_address)

    def running_work(self) -> Iterable[RunningWork]:
        return (RunningWork(f"vaulterm exec on {clean(host)}") for host in self.executing_on)

    def _warn_of_former_address(self, pane: Pane) -> None:
        """A pane shares its host's connection, which may be older than an edit of the host."""
        server = pane.host and (pane.host.via or pane.host)
        link = server and self.app.workspace.links.find(server.name)
        if not (server and link and link.login):
            return
        if (actual := route_name(link.login.host)) != route_name(server):
            text = (
                f"{server.label} has been edited, but this pane is still on {actual}. "
                "Close all of its panes and tunnels to log in anew."
            )
            self.app.workspace.announced.emit(Notice(clean(text, 600), "error"))
