import asyncio

import pytest

from tests.agents import stand_in
from tests.support.headless import at_prompt, text_of
from tests.support.waiting import PATIENCE, until
from vaulterm.features.inbox import model
from vaulterm.terminal.rows.cells import plain


class Visit:
    """A pane in a hidden tab, and an open Inbox."""

    def __init__(self, registry, pane, home):
        self.registry, self.pane, self.home = registry, pane, home
        self.reading = model.InboxModel(registry.workspace)

    @property
    def lines(self):
        """The subject as the Inbox holds it."""
        excerpt = self.reading.excerpt
        return [plain(row).strip() for row in excerpt.rows[excerpt.start :]] if excerpt else []

    @property
    def said(self):
        file = self.home / "said"
        return file.read_text().splitlines() if file.exists() else []

    def enter(self, line):
        self.pane.write(f"{line}\r".encode())

    async def give(self, task):
        self.enter(stand_in.install(self.home))
        await until(lambda: "❯" in text_of(self.pane), self.describe)
        await until(lambda: self.pane.status.agent and self.pane.status.pid, self.describe)
        self.enter(task)

    async def shows(self, condition):
        """The entry, once it and its subject satisfy `condition`."""
        deadline = asyncio.get_running_loop().time() + PATIENCE
        while True:
            self.reading.refresh()
            await self.reading.read()
            if (entry := self.reading.entry) and self.reading.excerpt and condition(entry):
                return entry
            assert asyncio.get_running_loop().time() < deadline, self.describe()
            await asyncio.sleep(0.02)

    async def pick(self, entry, label):
        choice = next(each for each in entry.choices if each.label.startswith(label))
        await self.reading.pick(entry, choice)

    def describe(self):
        return f"{self.reading.entry}\n{self.lines}\n{self.pane.status}\n{text_of(self.pane)}"


@pytest.fixture
async def inbox(registry, home):
    pane = await at_prompt(registry)
    registry.window.set_covered(True)
    visit = Visit(registry, pane, home)
    yield visit
    visit.reading.close()
