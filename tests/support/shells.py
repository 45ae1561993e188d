"""Sessions with a listener that records what they report."""

import asyncio
import contextlib
import itertools
import os
import re
from typing import NamedTuple

import psutil

from tests.support.engines import tail_text
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.waiting import until
from vaulterm.smart.events import ProcessReport
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.terminal.gaps import OutputGap
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.factory import SessionFactory
from vaulterm.transport.ssh.link import LinkPool

_numbers = itertools.count()


def is_stand_in_agent(processes):
    return any("stand-in-agent" in word for process in processes for word in process.argv)


def named(sshd, name, *, zombies=False):
    """The processes of that name under an sshd; by default only the living."""
    found = []
    for process in sshd.processes():
        with contextlib.suppress(psutil.Error):
            if process.name() == name and (zombies or process.status() != psutil.STATUS_ZOMBIE):
                found.append(process)
    return found


class Rendered(NamedTuple):
    text: str
    cursor: object
    modes: object


def render(data, columns=80, rows=24):
    emulator = create_emulator("auto", columns, rows, 10_000)
    emulator.feed(bytes(data))
    return rendered(emulator)


def rendered(emulator):
    lines = [line.rstrip() for line in tail_text(emulator, 1_000_000).split("\n")]
    return Rendered("\n".join(lines), emulator.cursor, emulator.modes)


class RecordedShell:
    def __init__(self, marker, emulator):
        self.session = None
        self.emulator = emulator
        self.marker = marker
        self.output = bytearray()
        self.states = []
        self.reports = []
        self.replaced = []  # the redraws that ended a gap
        self.in_gap = False
        self._gap = OutputGap(emulator)
        self.notes = []

    def output_received(self, data):
        self.output += data
        self.emulator.feed(data)

    def state_changed(self, state):
        self.states.append(state)

    def startup_finished(self):
        pass

    def process_report_received(self, report):
        self.reports.append(report)

    def redraw_received(self, redraw):
        scrollback = self._gap.clear()
        self.in_gap = bool(redraw.ask_scrollback)
        if not self.in_gap:
            self._gap.close(lost=redraw.lost)
            self.replaced.append(redraw)
        self.emulator.feed(redraw.data)
        if self.in_gap:
            redraw.ask_scrollback(scrollback)

    def resize(self, columns, rows):
        self._gap.before_resize()
        self.emulator.resize(columns, rows)
        self.session.resize(columns, rows)

    @property
    def shown(self):
        return rendered(self.emulator)

    def show_notice(self, text):
        self.notes.append(text)

    def __repr__(self):
        return f"{self.states}\n{self.notes}\n{self.reports[-1:]}\n{bytes(self.output[-2000:])}"

    @property
    def state(self):
        return self.states[-1]

    @property
    def exit_codes(self):
        return [int(code) for code in re.findall(rb"\x1b\]133;D;(\d+)\x07", self.output)]

    def type(self, line):
        self.session.write(os.fsencode(line) + b"\r")

    async def until(self, condition):
        return await until(condition, self.__repr__)

    async def ready(self):
        await self.until(lambda: self.session.ready)
        return self

    async def becomes(self, connection):
        await self.until(lambda: self.state.connection == connection)
        return self.state

    async def shows(self, pattern):
        return await self.until(lambda: re.search(pattern.encode(), bytes(self.output)))

    async def ask(self, words):
        """What `echo words` prints."""
        number = next(_numbers)
        self.type(f"echo '<'{number} {words} '>'")
        return os.fsdecode((await self.shows(rf"<{number} (.*?) ?>\r"))[1])

    async def report(self, condition=lambda report: True):
        """A report made from now on that meets the condition."""
        seen = len(self.reports)

        def found():
            self.session.refresh()
            fresh = (each for each in self.reports[seen:] if isinstance(each, ProcessReport))
            return next(filter(condition, fresh), None)

        return await self.until(found)

    async def running(self, *argv):
        return await self.report(lambda report: argv in [each.argv for each in report.foreground])


class Shells:
    def __init__(self):
        self.links = LinkPool(ScriptedPrompter(), MemorySecrets())
        self.machines = Machines(self.links)
        self.sessions = SessionFactory(self.machines)

    def start(self, host=None, *, engine="auto", lines=None, **request):
        defaults = {"columns": 80, "rows": 24, "smart": True, "is_agent": is_stand_in_agent}
        marker = f"pane-{os.getpid()}-{next(_numbers)}"
        request = SessionRequest(marker=marker, **defaults | request)
        lines = lines or request.scrollback  # of the pane, if it is to hold more than tmux
        emulator = create_emulator(engine, request.columns, request.rows, lines)
        shell = RecordedShell(marker, emulator)
        shell.session = self.sessions.create(self.machines.of(host), request, shell)
        shell.session.start()
        return shell

    async def open(self, host=None, **request):
        return await self.start(host, **request).ready()


@contextlib.asynccontextmanager
async def running_shells():
    shells = Shells()
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    try:
        yield shells
    finally:
        await shells.sessions.close()
        await shells.links.close()
    assert not errors
