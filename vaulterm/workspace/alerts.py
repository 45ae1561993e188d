"""Acts on what panes raise: notifications, notices, the bell, the clipboard, one-time offers."""

from contextlib import suppress
from functools import partial
from time import monotonic

from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.notify.notifier import Notifier, Outlet
from vaulterm.smart import wording
from vaulterm.smart.status import Notify, Suggest
from vaulterm.terminal.emulator import Feedback
from vaulterm.workspace.configuration import Configuration
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import news_record
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace

BELL_INTERVAL_SECONDS = 0.25
CLIPBOARD_INTERVAL_SECONDS = 0.25
OFFERS = {
    "shell_integration": (
        "Turn on shell integration for {host}? "
        "Vaulterm could then tell a failed command from a finished one.",
        "Shell integration is on for new shells on {host}.",
    ),
    "keep_session": (
        "Keep sessions on {host}, so that work survives a dropped link or a quit?",
        "New tabs on {host} will be kept. This one began without it, and is not.",
    ),
}


class Alerts:
    """Takes a pane's news to the person, wherever they are: a window, the desktop, a phone."""

    def __init__(
        self, workspace: Workspace, windows: WindowRoster, configuration: Configuration
    ) -> None:
        self.notifier = Notifier(
            self._outlet, lambda: workspace.settings, self._go_to, self._command_failed
        )
        self._workspace = workspace
        self._windows = windows
        self._configuration = configuration
        self._offered: dict[str, Notice] = {}
        self._notified: set[str] = set()
        self._rang_at = self._copied_at = 0.0
        self._clipboard = ""
        self._copying = Timer(self._copy)
        workspace.raised.connect(self._handle)
        workspace.pane_updated.connect(self._withdraw_if_seen)
        workspace.pane_closed.connect(self._withdraw)

    def login_waits(self, host: str, question: str) -> None:
        """For a login that no pane stands for."""
        title = "Login needs you"
        record = {"event": "news", "id": None, "mark": "waiting", "title": title}
        record |= {"note": question, "host": host, "cwd": None}
        self.notifier.post(f"login {host}", "waiting", title, f"{host} — {question}", record)

    async def close(self) -> None:
        self._copying.cancel()
        await self.notifier.close()

    def _outlet(self) -> Outlet:
        window = self._windows.latest
        return Outlet(window.write if self._windows else None, window.environment.variables)

    def _go_to(self, pane_id: str) -> None:
        with suppress(NotFound):
            self._windows.latest.go_to(self._workspace.find_pane(pane_id))

    def _command_failed(self, problem: str) -> None:
        self._windows.latest.report(CommandError(f"notifications.command: {problem}"))

    def _handle(self, pane: Pane, effect: Notify | Suggest | Feedback | str) -> None:
        match effect:
            case Notify():
                self._notify(pane, effect)
            case Suggest() if pane.host and pane.host.saved:
                self._offer(pane.host, effect.setting)
            case Feedback():
                self._pass_on(pane, effect)
            case str():
                self._windows.latest.tell(f"{pane.host_label}: {clean(effect, 400)}")

    def _notify(self, pane: Pane, news: Notify) -> None:
        workspace, title = self._workspace, wording.headline(news)
        if news.mark == "waiting":
            text = f"{title} on {pane.host_label}"
            text += f": {news.said}" if news.said else ""
            for window in self._windows:
                if not window.shows(pane):
                    go = partial(window.go_to, pane)
                    window.announce(Notice(text, "attention", "Go there", go))
        if workspace.settings.smart_panes.notify:
            place = " · ".join(filter(None, (pane.host_label, pane.status.cwd)))
            body = " — ".join(filter(None, (place, wording.detail(news))))
            self._notified.add(pane.id)
            self.notifier.post(pane.id, news.mark, title, body, news_record(pane, news))

    def _withdraw_if_seen(self, pane: Pane) -> None:
        if pane.status.mark is None:
            self._withdraw(pane)

    def _withdraw(self, pane: Pane) -> None:
        if pane.id in self._notified:
            self._notified.discard(pane.id)
            self.notifier.withdraw(pane.id)

    def _offer(self, host: Host, setting: str) -> None:
        state, flag = self._workspace.stores.state, _offer_flag(setting, host)
        chosen = setting in self._workspace.stores.hosts.host_values(host.name)
        if getattr(host, setting) or chosen or flag in self._offered or state.seen(flag):
            return
        start = self._workspace.background.start
        start(state.mark_seen(flag))
        question, outcome = (text.format(host=clean(host.name)) for text in OFFERS[setting])

        async def accept() -> None:
            await self._workspace.stores.hosts.save_host(host.name, {setting: True})
            await self._configuration.hosts_changed()
            self._workspace.tell(outcome)

        never = partial(self._offer_nothing_more, host)
        notice = Notice(question, "info", "Turn on", lambda: start(accept()), never=never)
        self._offered[flag] = notice
        self._windows.latest.announce(notice)

    def _offer_nothing_more(self, host: Host) -> None:
        for flag in (_offer_flag(setting, host) for setting in OFFERS):
            self._workspace.background.start(self._workspace.stores.state.mark_seen(flag))
            notice = self._offered.setdefault(flag, Notice(""))
            notice.text = ""
            self._windows.announce(notice)

    def _pass_on(self, pane: Pane, feedback: Feedback) -> None:
        now = monotonic()
        # With smart panes on, a bell out of sight becomes a mark instead.
        audible = feedback.bell and (pane.looking or not pane.sensor)
        if audible and now - self._rang_at > BELL_INTERVAL_SECONDS:
            self._rang_at = now
            for window in self._windows:
                if window.shows(pane) or not pane.sensor:
                    window.write(b"\a")
        if feedback.clipboard is not None and self._workspace.settings.clipboard_write:
            self._clipboard = feedback.clipboard
            self._copying.within(max(0.0, self._copied_at + CLIPBOARD_INTERVAL_SECONDS - now))

    def _copy(self) -> None:
        self._copied_at = monotonic()
        with self._windows.acting_for(window := self._windows.latest):
            window.copy(self._clipboard)
        self._clipboard = ""


def _offer_flag(setting: str, host: Host) -> str:
    return f"offered {setting} {host.name}"
