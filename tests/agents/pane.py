"""A watcher joined to a real session and a real engine, with no app around them."""

import asyncio
import contextlib
import re
import uuid
from time import monotonic

from tests.support.prompter import MemorySecrets, ScriptedPrompter
from vaulterm.smart import events
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.status import QueryReply
from vaulterm.smart.watcher import PaneWatcher
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.factory import SessionFactory
from vaulterm.transport.ssh.link import LinkPool

COLUMNS, ROWS = 100, 36
PATIENCE = 90
STATUS_REPORT = re.compile(rb"\x1b\]7501;[^\a\x1b]*(?:\a|\x1b\\)")


class Pane:
    """The least of a pane: a session, an engine and a watcher that nobody is looking at."""

    def __init__(self, catalog, recording, plain):
        self.watcher = PaneWatcher(catalog)
        self.emulator = create_emulator("auto", COLUMNS, ROWS, 100)
        self.recording = recording
        self.plain = plain
        self.session = None
        self.shown = None
        self.unread = False

    def output_received(self, data):
        if self.plain:
            data = STATUS_REPORT.sub(b"", data)
        self.unread = True
        self.recording.output(data)
        self.act(self.watcher.feed(data, monotonic()))
        if replies := self.emulator.feed(data).replies:
            self.session.reply(replies)

    def state_changed(self, state):
        if state.connection == "connected":
            self.tell(events.SessionStarted())

    def startup_finished(self):
        pass

    def process_report_received(self, report):
        self.tell(report)

    def show_notice(self, text):
        print("note:", text)

    def tell(self, event):
        self.recording.event(event)
        self.act(self.watcher.handle(event, monotonic()))

    def act(self, effects):
        for effect in effects:
            if isinstance(effect, QueryReply):
                self.session.reply(effect.data)
            else:
                print("     ", effect)
        status = self.watcher.status
        shown = (status.program, status.state, status.reason, status.mark, status.note)
        if shown != self.shown:
            self.shown = shown
            print(f"{self.recording.clock():5.1f}", *shown)

    def type(self, data):
        self.session.write(data)
        self.tell(events.KeysTyped(data.count(b"\r")))

    async def until(self, condition, seconds=PATIENCE):
        end = monotonic() + seconds
        while not condition() and monotonic() < end:
            await asyncio.sleep(0.25)
            if self.unread and self.watcher.wants_screen:
                self.unread = False
                cursor, alternate = self.emulator.cursor, self.emulator.modes.alternate_screen
                lines = tuple(self.emulator.screen_text())
                self.tell(events.ScreenSeen(lines, cursor.y, cursor.x, alternate))
            self.tell(events.Tick())
        return condition()

    async def expect(self, condition):
        assert await self.until(condition), "\n".join(self.emulator.screen_text())

    async def pause(self, seconds):
        await self.until(lambda: False, seconds)

    async def answer(self, pick):
        question = self.watcher.status.questions[0]
        print("     ", question)
        lines = self.emulator.screen_text()
        if question.tmux_pane:
            lines = await self.session.read_tmux_pane(question.tmux_pane)
        keys = pick(self.watcher.read_question(question, lines).choices).keys
        if question.tmux_pane:
            await self.session.write_tmux_pane(question.tmux_pane, keys)
        else:
            self.type(keys)
        await self.expect(lambda: question not in self.watcher.status.questions)


@contextlib.asynccontextmanager
async def open_pane(host, recording, plain=False):
    """With `plain`, OSC 7501 never reaches the watcher, so the query goes unanswered."""
    catalog = Catalog()
    pane = Pane(catalog, recording, plain)
    links = LinkPool(ScriptedPrompter(), MemorySecrets())
    sessions = SessionFactory(machines := Machines(links))
    request = SessionRequest(uuid.uuid4().hex, COLUMNS, ROWS, True, catalog.is_agent)
    pane.session = sessions.create(machines.of(host), request, pane)
    pane.session.start()
    try:
        await pane.expect(lambda: pane.session.ready)
        yield pane
    finally:
        await sessions.close()
        await links.close()
