"""The offers about kept sessions: to keep a host's shells, and to attach those that nobody has."""

import contextlib
from collections.abc import Sequence

from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import check_user, parse_container_target
from vaulterm.config.models import Host
from vaulterm.config.values import BadValue
from vaulterm.transport.shells.kept.sessions import can_keep, container_of
from vaulterm.workspace.app import App, Feature
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice

KEEP_QUESTION = (
    "Keep sessions on {host}? Shells would stay logged in there, so that work survives a lost "
    "connection or a quit. Idle ones restart now."
)

# What sh, bash and zsh show for the next line of an unfinished command.
_CONTINUATION = regex(r"(?:[a-z]+(?: [a-z]+)*)?>")


class KeepOffer:
    """Offers once to keep a host's shells, when a window is open. A notice takes no keys."""

    def __init__(self, app: App) -> None:
        self._workspace = workspace = app.workspace
        self._windows = app.windows
        self._configuration = app.configuration
        self._checked_hosts: set[str] = set()  # for tmux
        self._offers: dict[str, Notice] = {}
        events = workspace.pane_events
        connect_all(
            self._maybe_offer, events.status_changed, events.connection_changed, events.host_changed
        )
        workspace.config_changed.connect(self._withdraw_answered)
        app.windows.window_attached.connect(lambda _: self._maybe_offer_all())

    def _maybe_offer_all(self) -> None:
        for pane in self._workspace.panes():
            self._maybe_offer(pane)

    def _maybe_offer(self, pane: Pane) -> None:
        host = pane.host
        if not host or host.name in self._checked_hosts or not (pane.report and self._windows):
            return
        state = self._workspace.stores.state
        if self._is_undecided(host) and not state.has_seen(_offered_flag(host)):
            self._checked_hosts.add(host.name)
            self._workspace.background.start(self._offer(pane, host))

    def _is_undecided(self, host: Host) -> bool:
        choices = (host.keep_session, self._workspace.settings.keep_session)
        return host.saved and not host.container and choices == (None, None)

    async def _offer(self, pane: Pane, host: Host) -> None:
        has_tmux = await can_keep(pane.machine)
        if not (pane.connected and self._windows):
            self._checked_hosts.discard(host.name)
        elif has_tmux and self._is_undecided(host):
            callback = self._workspace.background_callback
            self._offers[host.name] = notice = Notice(
                KEEP_QUESTION.format(host=clean(host.name)),
                button="This host",
                action=callback(self._keep_on_host, host.name),
                all_hosts=callback(self._keep_everywhere, host.name),
                never=callback(self._configuration.set, ("keep_session",), False),
                never_button="Never",
            )
            self._windows.latest.announce(notice)
            await self._workspace.stores.state.mark_seen(_offered_flag(host))

    def _withdraw_answered(self) -> None:
        """Withdraw the offers that an answer for all hosts, or an edit of the files, settled."""
        hosts = self._workspace.open_hosts()
        for name in list(self._offers):
            if name not in hosts or not self._is_undecided(hosts[name]):
                self._workspace.withdraw(self._offers.pop(name))

    async def _keep_on_host(self, name: str) -> None:
        await self._workspace.stores.hosts.save_host(name, {"keep_session": True})
        await self._configuration.hosts_changed()
        await self._keep_idle_panes(name, f"Shells on {clean(name)} are kept from now on.")

    async def _keep_everywhere(self, name: str) -> None:
        await self._configuration.set(("keep_session",), True)
        await self._keep_idle_panes(name, "Shells on all hosts with tmux are kept from now on.")

    async def _keep_idle_panes(self, name: str, outcome: str) -> None:
        plain = [pane for pane in self._workspace.connected_panes(name) if not pane.session.kept_id]
        restarted = [await _restart_as_kept(pane) for pane in plain]
        if in_use := restarted.count(False):
            which = "One that is in use is" if in_use == 1 else f"{in_use} that are in use are"
            outcome += f" {which} left running, and not kept."
        self._workspace.tell(outcome)


async def _restart_as_kept(pane: Pane) -> bool:
    if pane.closed or pane.status.state != "idle":
        return False
    if _CONTINUATION.fullmatch(pane.emulator.screen_text()[pane.emulator.cursor.y].rstrip()):
        return False
    release = pane.hold_keys()  # no command may start between the last scan and the restart
    try:
        return await pane.session.restart_if_idle()
    finally:
        release(b"")


def _offered_flag(host: Host) -> str:
    return f"offered keep_session {host.name}"


async def _host_of_session(app: App, host: Host, name: str) -> Host:
    """The container that the session's shell is in, under any saved name. Else `host` itself."""
    address, user, *_ = await container_of(app.workspace.machines.of(host), name)
    with contextlib.suppress(BadValue):
        if parse_container_target(address).keys() - {"runtime"} == {"container"}:
            hosts, target = app.stores.hosts, f"{address}@{host.name}"
            saved = {each.user: each.name for each in hosts.summaries() if each.address == target}
            if user in saved or not user:
                return await hosts.resolve(saved.get(user, target))
            if saved:
                return await hosts.resolve(f"{check_user(user)}@{min(saved.values())}")
            return replace(await hosts.resolve(target), user=check_user(user))
    return host


async def show_session(app: App, window: Window, host: Host, name: str) -> Pane:
    """Go to the pane that has this kept session, or open one."""
    if window.workspace.find_kept_pane(name) is None:
        host = await _host_of_session(app, host, name)
    if (pane := window.workspace.find_kept_pane(name)) is None:
        return window.open_tab(host, PaneStart(kept_id=name)).focused
    window.go_to(pane)
    pane.session.start()
    return pane


class UnclaimedSessions:
    """Lists a host's unattached sessions whenever it connects, and offers to attach new ones."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._workspace = app.workspace
        self._listed_hosts: set[str] = set()
        self._offers: dict[str, Notice] = {}  # by the name of each session in them
        events = app.workspace.pane_events
        connect_all(self._list_once, events.connection_changed, events.host_changed)
        connect_all(
            lambda pane: self.withdraw_offer(pane.session.kept_id),
            events.opened,
            events.connection_changed,
        )
        events.closed.connect(self._forget_hosts_without_panes)

    def withdraw_offer(self, name: str | None) -> None:
        """Withdraw the offer that counts this session, which has been attached or ended."""
        if name and (offer := self._offers.get(name)):
            self._offers = {key: each for key, each in self._offers.items() if each is not offer}
            self._workspace.withdraw(offer)

    def _list_once(self, pane: Pane) -> None:
        if not (host := pane.host) or host.container:
            return
        if pane.state.connection == "reconnecting":
            self._listed_hosts.discard(host.name)  # the list may have been lost with the link
        elif pane.connected and host.name not in self._listed_hosts:
            self._listed_hosts.add(host.name)
            self._workspace.background.start(self._list_and_offer(pane, host))

    def _forget_hosts_without_panes(self, _: Pane) -> None:
        self._listed_hosts &= self._workspace.open_hosts().keys()

    async def _list_and_offer(self, pane: Pane, host: Host) -> None:
        unattached = await self._workspace.sessions.unattached(pane.session)
        names = [name for name in unattached if not self._workspace.find_kept_pane(name)]
        if names - self._offers.keys():
            count = f"{len(names)} kept sessions" if len(names) > 1 else "a kept session"
            text = f"{pane.host_label} has {count} that nobody is attached to."
            attach = self._workspace.background_callback(self._attach, host, names)
            offer = Notice(text, button="Attach", action=attach)
            for name in names:
                self.withdraw_offer(name)
            self._offers |= dict.fromkeys(names, offer)
            self._workspace.notice_announced.emit(offer)

    async def _attach(self, host: Host, names: Sequence[str]) -> None:
        window = self._app.windows.current
        with window.holding_keys():
            for name in names:
                await show_session(self._app, window, host, name)


class SessionsFeature(Feature):
    def start(self) -> None:
        KeepOffer(self.app)
        self.app.add(UnclaimedSessions(self.app))
