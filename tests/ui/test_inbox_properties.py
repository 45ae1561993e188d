"""A program gets only what was typed for that asking, whatever happens behind the user's back.

The page, the panes and their detection are real. The hosts and the clock are simulated.
INBOX_EXAMPLES=500 searches for longer.
"""

import asyncio
import contextlib
import importlib
import os
import re
from collections import deque
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.support.screens import PretendSession, open_ui
from tests.support.virtual_time import VirtualLoop
from vaulterm.smart.events import Process, ProcessReport, TtyMode, TtyReading
from vaulterm.transport.session import SessionState

ONE_WAY = 0.15
QUESTION = re.compile(r" +(Drop table (\d)[a-z]+\? \[y/N\]) *")
SCRIPT = "script"
HOSTS = st.integers(0, 2)
REACTION = st.sampled_from([0, 0.3])  # from the user's look at the screen to their key


@dataclass
class Asking:
    text: str
    unprompted: bool  # the program gave up the one before by itself
    typed_for: list = field(default_factory=list)


class FarHost(PretendSession):
    """A kept shell whose program asks one question after another."""

    kept_id, round_trip = "kept", 2 * ONE_WAY

    def start(self):
        self.loop = asyncio.get_running_loop()
        self.number, self.delay, self.repeats, self.thinking = 0, ONE_WAY, False, 0
        self.asking = self.arrived = self.last = None
        self.got, self.wrong, self.unread = [], [], deque()
        self.linked, self.missed, self.cuts, self.due = True, [], 0, {"up": 0, "down": 0}
        super().start()
        self.poll()

    def carry(self, way, deliver, lost=lambda: None):
        cuts = self.cuts
        self.due[way] = max(self.due[way] + 1e-5, self.loop.time() + self.delay)
        self.loop.call_at(
            self.due[way], lambda: deliver() if self.linked and cuts == self.cuts else lost()
        )

    def poll(self):
        self.refresh()
        self.loop.call_later(1, self.poll)

    def refresh(self):
        asked_at, mode = self.loop.time(), TtyMode(True, True)

        def look():
            reading = TtyReading(
                "blocked" if self.asking else "none", mode, asked_at, only_reads=True
            )
            shell, program = Process(1, 0, ("bash",)), Process(2, 1, ("migrate",))
            report = ProcessReport(asked_at, shell, (program,), tty_mode=mode, reading=reading)
            self.carry("down", lambda: self.listener.process_report_received(report))

        self.carry("up", look)

    def print(self, text, asking=None):
        def arrive():
            self.arrived = asking or self.arrived
            self.listener.output_received(text.encode())

        self.carry("down", arrive, lambda: arrive() if self.linked else self.missed.append(arrive))

    def ask(self, *, unprompted=False):
        """When it repeats itself, the screen is the very same as before."""
        name = self.last.text if self.repeats and self.last else None
        text = name or f"Drop table {self.number}{'abcdefgh'[len(self.got) % 8]}? [y/N]"
        if unprompted and not name:
            text = self.last.text.replace("?", "x?")
        self.asking = self.last = Asking(text, unprompted)
        self.print(("\x1b[H\x1b[2J" if self.repeats else "\r\n") + f"{text} ", self.asking)
        self.read()

    def write(self, data):
        known = self.arrived

        def arrive():
            self.unread.append((data.decode().removesuffix("\r"), known))
            self.print(data.decode() + "\n")
            self.read()

        self.carry("up", arrive)

    def read(self):
        if not (self.asking and self.unread):
            return
        (line, known), asking, self.asking = self.unread.popleft(), self.asking, None
        self.got.append(line)
        # No client can recall keys that were on the wire when the program changed its mind.
        crossed = asking.unprompted and known is not asking
        if line != SCRIPT and line not in asking.typed_for and not crossed:
            self.wrong.append(f"{asking.text} got {line!r}; typed for it: {asking.typed_for}")
        self.loop.call_later(self.thinking, self.ask)

    def cut(self):
        if self.linked:
            self.linked, self.cuts = False, self.cuts + 1
            self.listener.state_changed(SessionState("reconnecting", "The link dropped."))
            self.loop.call_later(2, self.rejoin)

    def rejoin(self):
        self.linked, missed, self.missed = True, self.missed, []
        self.listener.state_changed(SessionState("connected", resumed=True))
        for arrive in missed:
            arrive()


class InboxMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        importlib.import_module("vaulterm.ui.pages.inbox")
        self.runner = asyncio.Runner(loop_factory=VirtualLoop)
        self.stack = contextlib.AsyncExitStack()
        patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        self.runner.get_loop().lend_clock(patch)
        patch.setattr("tests.support.screens.PretendSession", FarHost)
        self.hosts, self.writing = [], False
        self.runner.run(self.open())

    async def open(self):
        self.ui = await self.stack.enter_async_context(open_ui((60, 24)))
        for number in range(3):
            host = self.ui.window.open_tab(None).focused.session
            host.number = number
            host.ask()
            self.hosts.append(host)
            await asyncio.sleep(1.5)
        await self.ui.run("agent.inbox")
        await asyncio.sleep(1)

    def teardown(self):
        try:
            self.wait(2)
            self.programs_get_only_what_was_typed_for_them()
        finally:
            self.runner.run(self.stack.aclose())
            self.runner.close()

    def keys(self, *chords):
        self.runner.run(self.ui.keys(*chords))

    def means(self, answer, reaction):
        """The user reads the chosen question, and decides on an answer to it."""
        if " › " in self.ui.text():  # a reply that was refused
            self.keys("escape")
        shown = [found for line in self.ui.lines() if (found := QUESTION.fullmatch(line))]
        asking = self.hosts[int(shown[-1][2])].arrived if shown else None
        if asking and asking.text == shown[-1][1]:
            asking.typed_for.append(answer)
        self.wait(reaction)
        return bool(shown)

    @precondition(lambda self: not self.writing)
    @rule(key=st.sampled_from(["y", "n", "enter"]), reaction=REACTION, twice=st.booleans())
    def pick(self, key, reaction, twice):
        if self.means("n" if key == "enter" else key, reaction):
            self.keys(*[key] * (1 + twice))

    @precondition(lambda self: not self.writing)
    @rule()
    def tab(self):
        self.keys("tab")

    @precondition(lambda self: not self.writing)
    @rule(text=st.sampled_from(["no", "only 1"]), reaction=REACTION)
    def write_reply(self, text, reaction):
        if self.means(text, reaction):
            self.keys("r", "ctrl+u", *text)
            self.writing = True

    @precondition(lambda self: self.writing)
    @rule(after=st.sampled_from([1.3, 0, 6]), twice=st.booleans())
    def enter_reply(self, after, twice):
        self.wait(after)
        self.keys(*["enter"] * (1 + twice))
        self.writing = False

    @rule(seconds=st.sampled_from([0.2, 0.7, 1.3, 4]))
    def wait(self, seconds):
        self.runner.run(asyncio.sleep(seconds))

    @rule(host=HOSTS, repeats=st.booleans(), thinking=st.sampled_from([0, 5]), late=st.booleans())
    def host_changes_its_ways(self, host, repeats, thinking, late):
        host = self.hosts[host]
        host.repeats, host.thinking, host.delay = repeats, thinking, 0.9 if late else ONE_WAY

    @rule(host=HOSTS, event=st.sampled_from(["script answers", "asks anew", "link is cut"]))
    def happens(self, host, event):
        async def happen(host):
            if event == "script answers":
                host.listener.write(f"{SCRIPT}\r".encode(), "client")
            elif event == "link is cut":
                host.cut()
            elif host.asking:
                host.ask(unprompted=True)

        self.runner.run(happen(self.hosts[host]))

    @invariant()
    def programs_get_only_what_was_typed_for_them(self):
        assert not [each for host in self.hosts for each in host.wrong]


TestInbox = InboxMachine.TestCase
TestInbox.settings = settings(
    max_examples=int(os.environ.get("INBOX_EXAMPLES", 25)), stateful_step_count=25
)


@pytest.fixture
def inbox():
    machine = InboxMachine()
    yield machine
    machine.teardown()


def got(inbox):
    inbox.wait(2)
    return [host.got for host in inbox.hosts]


def test_a_late_answer_does_not_close_the_next_box(inbox):
    inbox.pick("y", 0, twice=False)
    inbox.tab()
    inbox.write_reply("no", 0)
    inbox.enter_reply(1.3, twice=True)
    assert got(inbox) == [["y"], ["no"], []]


def test_a_reply_outlasts_its_question_and_goes_nowhere(inbox):
    inbox.write_reply("only 1", 0)
    inbox.happens(0, "asks anew")
    inbox.enter_reply(6, twice=True)
    assert got(inbox) == [[], [], []]
    assert (
        "only 1" in inbox.ui.text() and "That question is no longer being asked" in inbox.ui.text()
    )


def test_a_reply_is_not_kept_for_when_the_link_is_back(inbox):
    inbox.write_reply("no", 0)
    inbox.enter_reply(0, twice=False)
    inbox.happens(0, "link is cut")
    inbox.wait(6)
    inbox.keys("enter")
    assert got(inbox) == [[], [], []]
    assert " ›  no" in inbox.ui.text()


def test_a_question_that_replaced_another_takes_only_a_second_key(inbox):
    inbox.happens(0, "script answers")
    inbox.wait(3)
    inbox.keys("y")
    assert got(inbox) == [[SCRIPT], [], []]
    inbox.pick("n", 0, twice=False)
    assert sorted(line for lines in got(inbox) for line in lines) == ["n", SCRIPT]


def test_the_enter_after_text_with_no_box_picks_nothing_however_late(inbox):
    inbox.keys(*"stop")
    inbox.wait(6)
    inbox.keys("enter")
    assert got(inbox) == [[], [], []]
