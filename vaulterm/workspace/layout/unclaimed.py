"""Saying so when a host has kept sessions that nobody is attached to."""

from collections.abc import Sequence
from functools import partial

from vaulterm.config.models import Host
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace


def show_session(window: Window, host: Host, name: str) -> Pane:
    """Go to the pane that has this kept session, or open one."""
    if (pane := window.workspace.pane_keeping(name)) is None:
        return window.open_tab(host, Start(kept_id=name)).focused
    window.go_to(pane)
    pane.session.start()
    return pane


class UnclaimedSessions:
    """Asks a host whenever it has connected, and offers to attach what is new there."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._workspace = workspace
        self._windows = windows
        self._asked: set[str] = set()
        self._offers: dict[str, Notice] = {}  # by the name of each session in them
        workspace.pane_updated.connect(self._ask_once)
        workspace.pane_updated.connect(lambda pane: self.withdraw_offer(pane.session.kept_id))
        workspace.pane_closed.connect(self._forget_hosts_without_panes)

    def withdraw_offer(self, name: str | None) -> None:
        """That session was attached or ended, so an offer that counts it is out of date."""
        if name and (offer := self._offers.get(name)):
            self._offers = {key: each for key, each in self._offers.items() if each is not offer}
            offer.text = ""
            self._workspace.announced.emit(offer)

    def _ask_once(self, pane: Pane) -> None:
        if pane.host and pane.state.connection == "reconnecting":
            self._asked.discard(pane.host.name)  # its answer may have been lost too
        elif pane.host and pane.connected and pane.host.name not in self._asked:
            self._asked.add(pane.host.name)
            self._workspace.background.start(self._ask(pane, pane.host))

    def _forget_hosts_without_panes(self, _: Pane) -> None:
        self._asked &= {pane.host.name for pane in self._workspace.panes() if pane.host}

    async def _ask(self, pane: Pane, host: Host) -> None:
        unattached = await pane.session.unattached_sessions()
        names = [name for name in unattached if not self._workspace.pane_keeping(name)]
        if names - self._offers.keys():
            count = f"{len(names)} kept sessions" if names[1:] else "a kept session"
            text = f"{pane.host_label} has {count} that nobody is attached to."
            offer = Notice(text, button="Attach", action=partial(self._attach, host, names))
            for name in names:
                self.withdraw_offer(name)
            self._offers |= dict.fromkeys(names, offer)
            self._workspace.announced.emit(offer)

    def _attach(self, host: Host, names: Sequence[str]) -> None:
        for name in names:
            show_session(self._windows.current, host, name)
