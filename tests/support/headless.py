"""A hub with no screen, and a window that records what it is asked to do."""

import contextlib

from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.features.notifications.feature import NotificationsFeature
from vaulterm.hub.commands import headless_sections
from vaulterm.hub.hub import Hub
from vaulterm.system.environment import Environment
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window


class RecordingWindow(Window):
    def __init__(self, workspace):
        super().__init__(workspace, Environment.of_this_process())
        self.answers = []
        self.asked = []
        self.texts = []
        self.notices = []
        self.notifications = []
        self.copied = []
        self.opened = []
        self.written = []
        self.has_browser = True

    async def ask_text(self, title, text="", *_, **__):
        self.asked.append(title)
        self.texts.append(text)
        return self.answers.pop(0)

    choose = trust_host_key = ask_secret = ask_text

    async def decide(self, title, text, answers, **_):
        answer = await self.ask_text(title, text)
        return {True: "y", False: "n"}.get(answer, answer)

    def announce(self, notice):
        self.notices.append(notice)

    def said(self, text):
        return [notice for notice in self.notices if text in notice.text]

    def copy(self, text, done="", *, primary=False):
        self.copied.append(text)

    def write(self, data):
        self.written.append(data)

    async def open_url(self, url):
        self.opened.append(url)
        return self.has_browser

    reveal = open_url

    def show_panes(self):
        pass


class HeadlessRegistry(Registry):
    """`window` is the first one. It also records the hub's notifications.

    Tests run commands as scripts do. The user then goes where the script went, unless `watches`
    is turned off.
    """

    watches = True

    def __init__(self, hub, sections):
        super().__init__(hub, sections or headless_sections())
        self.workspace = hub.workspace
        self.window = self.attach()
        hub[NotificationsFeature].notifier.post = lambda *news: self.window.notifications.append(
            news[:4]
        )

    async def run(self, *command, **named):
        windows = self.app.windows
        moves = windows.script.focus_moves
        result = await super().run(*command, **named)
        if self.watches and windows.script.focus_moves != moves:
            windows.latest.take_view_from(windows.script)
            self.workspace.rearrange()
        return result

    def attach(self):
        window = RecordingWindow(self.workspace)
        self.app.windows.add(window)
        return window


@contextlib.asynccontextmanager
async def headless(sections=None):
    """The registry of a hub on the test's own home folder."""
    stores = Stores.load(Paths.from_environment(), Secrets(use_keyring=False))
    hub = Hub(stores, Environment.of_this_process())
    try:
        yield HeadlessRegistry(hub, sections or headless_sections())
    finally:
        await hub.close()


def text_of(pane):
    return "\n".join(pane.emulator.screen_text())


async def at_prompt(registry, *host):
    """A new tab's pane, once its shell waits for a command."""
    pane = registry.workspace.find_pane(await registry.run("tab.new", host))
    await until(
        lambda: pane.session.ready and pane.status.settled and pane.status.kind == "shell",
        lambda: f"{pane.state} {pane.status}\n{text_of(pane)}",
    )
    return pane
