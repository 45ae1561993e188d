"""A workspace with no screen, and a frontend that records what it is asked to do."""

import contextlib

from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.commands.sections import SECTIONS
from vaulterm.workspace.stores import Stores


class RecordingFrontend:
    def __init__(self):
        self.answers = []
        self.asked = []
        self.notices = []
        self.notifications = []
        self.copied = []
        self.opened = []
        self.bells = 0
        self.has_browser = True
        self.has_quit = False

    async def confirm(self, title, *_, **__):
        self.asked.append(title)
        return self.answers.pop(0)

    ask_text = choose = confirm

    async def trust_host_key(self, question):
        return await self.confirm(question)

    ask_secret = trust_host_key

    def tell(self, host, text):
        pass

    def announce(self, notice):
        self.notices.append(notice)

    def said(self, text):
        return [notice for notice in self.notices if text in notice.text]

    def notify(self, pane_id, mark, title, body):
        self.notifications.append((pane_id, mark, title, body))

    def withdraw(self, pane_id):
        pass

    def copy(self, text):
        self.copied.append(text)

    def bell(self):
        self.bells += 1

    async def open_url(self, url):
        self.opened.append(url)
        return self.has_browser

    reveal = open_url

    def show_panes(self):
        pass

    def quit(self):
        self.has_quit = True


@contextlib.asynccontextmanager
async def headless():
    """The registry of a workspace on the test's own home folder."""
    frontend = RecordingFrontend()
    stores = Stores.load(Paths.from_environment(), Secrets(use_keyring=False))
    context = Context.open(stores, frontend, frontend)
    try:
        yield Registry(context, SECTIONS)
    finally:
        await context.close()


def text_of(pane):
    return "\n".join(pane.emulator.screen_text())


async def at_prompt(registry, *host):
    """A new tab's pane, once its shell waits for a command."""
    pane = registry.context.workspace.find_pane(await registry.run("tab.new", host))
    await until(
        lambda: pane.session.ready and pane.status.settled and pane.status.kind == "shell",
        lambda: f"{pane.state} {pane.status}\n{text_of(pane)}",
    )
    return pane
