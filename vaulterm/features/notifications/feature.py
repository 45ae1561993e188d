"""Acts on pane events: notifications, notices, the bell, the clipboard, one-time offers."""

from contextlib import suppress
from functools import partial
from time import monotonic

from msgspec.structs import replace

from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.notify.notifier import NotificationTarget, Notifier
from vaulterm.smart import wording
from vaulterm.smart.status import News
from vaulterm.workspace.app import Feature
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.place import place_of
from vaulterm.workspace.pane.records import news_record
from vaulterm.workspace.workspace import Notice

BELL_INTERVAL_SECONDS = 0.25
CLIPBOARD_INTERVAL_SECONDS = 0.25
INTEGRATION_OFFER = (
    "Turn on shell integration for {host}? "
    "Vaulterm could then tell a failed command from a finished one."
)


class NotificationsFeature(Feature):
    """Passes on a pane's news, notes, bell and copied text, and offers shell integration."""

    def start(self) -> None:
        workspace = self.app.workspace
        self.notifier = Notifier(
            self._target, lambda: workspace.settings, self._go_to, self._report_command_failure
        )
        self._offered: set[str] = set()
        self._rang_at = self._copied_at = 0.0
        self._to_copy: dict[bool, str] = {}  # by whether it is for the primary selection
        self._copy_timer = Timer(self._copy)
        workspace.login_waiting.connect(self._notify_of_login)
        workspace.pane_events.news_raised.connect(self._notify)
        workspace.pane_events.integration_suggested.connect(self._offer_integration)
        workspace.pane_events.notice_raised.connect(self._show_note)
        workspace.pane_events.bell_rang.connect(self._ring)
        workspace.pane_events.text_copied.connect(self._queue_copy)
        workspace.pane_events.status_changed.connect(self._withdraw_if_seen)
        workspace.pane_events.closed.connect(lambda pane: self.notifier.withdraw(pane.id))

    def _notify_of_login(self, host: str, question: str) -> None:
        """Notify of a question from a login that belongs to no pane, such as a tunnel's."""
        title = "Login needs you"
        record = {"event": "news", "id": None, "mark": "waiting", "title": title}
        record |= {"note": question, "host": host, "cwd": None}
        self.notifier.post(f"login {host}", "waiting", title, f"{host} — {question}", record)

    async def close(self) -> None:
        self._copy_timer.cancel()
        await self.notifier.close()

    def _target(self) -> NotificationTarget:
        window = self.app.windows.latest
        write = window.write if self.app.windows else None
        return NotificationTarget(write, window.environment.variables)

    def _go_to(self, pane_id: str) -> None:
        with suppress(NotFound):
            self.app.windows.latest.go_to(self.app.workspace.find_pane(pane_id))

    def _report_command_failure(self, problem: str) -> None:
        self.app.windows.latest.report(CommandError(f"notifications.command: {problem}"))

    def _show_note(self, pane: Pane, text: str) -> None:
        self.app.windows.latest.tell(f"{pane.host_label}: {clean(text, 400)}")

    def _notify(self, pane: Pane, news: News) -> None:
        # A notification is kept by the desktop, and may go to a push service.
        news = replace(news, subject=news.redacted or news.subject)
        workspace, title = self.app.workspace, wording.headline(news)
        place = place_of(workspace.tabs, pane)
        if news.mark == "waiting":
            text = f"{title} on {place.words()}"
            text += f": {news.message}" if news.message else ""
            for window in self.app.windows:
                if not window.shows(pane):
                    go = partial(window.go_to, pane)
                    window.announce(Notice(text, "attention", "Go there", go))
        if workspace.settings.smart_panes.notify:
            body = " — ".join(filter(None, (place.words(whole_folder=True), wording.detail(news))))
            self.notifier.post(pane.id, news.mark, title, body, news_record(pane, news))

    def _withdraw_if_seen(self, pane: Pane) -> None:
        if pane.status.mark is None:
            self.notifier.withdraw(pane.id)

    def _offer_integration(self, pane: Pane) -> None:
        host, stores = pane.host, self.app.stores
        if not (host and host.saved) or host.shell_integration:
            return
        flag = f"offered shell_integration {host.name}"
        chosen = "shell_integration" in stores.hosts.host_values(host.name)
        if chosen or flag in self._offered or stores.state.has_seen(flag):
            return
        start, name = self.app.workspace.background.start, clean(host.name)
        start(stores.state.mark_seen(flag))
        self._offered.add(flag)

        async def accept() -> None:
            await stores.hosts.save_host(host.name, {"shell_integration": True})
            await self.app.configuration.hosts_changed()
            self.app.workspace.tell(f"Shell integration is on for new shells on {name}.")

        # The offer is made only once, so declining has nothing more to do.
        question = INTEGRATION_OFFER.format(host=name)
        offer = Notice(question, "info", "Turn on", lambda: start(accept()), never=lambda: None)
        self.app.windows.latest.announce(offer)

    def _ring(self, pane: Pane) -> None:
        now = monotonic()
        # With smart panes on, a bell out of sight becomes a mark instead.
        audible = pane.looking or not pane.sensor
        if audible and now - self._rang_at > BELL_INTERVAL_SECONDS:
            self._rang_at = now
            for window in self.app.windows:
                if window.shows(pane) or not pane.sensor:
                    window.write(b"\a")

    def _queue_copy(self, text: str, primary: bool) -> None:
        if self.app.workspace.settings.clipboard_write:
            self._to_copy[primary] = text
            due = self._copied_at + CLIPBOARD_INTERVAL_SECONDS
            self._copy_timer.schedule(max(0.0, due - monotonic()))

    def _copy(self) -> None:
        self._copied_at = monotonic()
        with self.app.windows.acting_for(window := self.app.windows.latest):
            for primary, text in self._to_copy.items():
                window.copy(text, primary=primary)
        self._to_copy.clear()
