"""Edits and replacements through a real sshd, among cuts, full disks and other people's changes.

Each version of the file is a list of unique lines, so a cut or mixed one is recognised, and so
is a line that has gone.
"""

import asyncio
import contextlib
import itertools
import os
import re
import shutil
from pathlib import Path

import pytest
from asyncssh import SFTPClient
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.support.app import save_host
from tests.support.disks import RoundTrips, fill, make_room, small_disk
from tests.support.headless import at_prompt, headless
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.features.files import editing
from vaulterm.features.files.transfers import Transfer, Transfers
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.ssh import link
from vaulterm.workspace.errors import CommandError

CHANGES = ["append", "rewrite", "rename over"]
# What happens during an action, and before which of its round trips.
MISHAPS = st.none() | st.tuples(
    st.sampled_from([*CHANGES, "cut", "cut in a batch", "host disk fills"]), st.integers(0, 22)
)
LINE = 3000  # so that a line more or less changes the disk blocks in use


class Files(RuleBasedStateMachine):
    world = None
    clock_stands = False  # so a change keeps the file's date, as within one second

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), contextlib.AsyncExitStack()
        self.folder, self.local, self.proxy, self.trips, self.patch = self.world
        self.file = self.folder / "notes"
        self.numbers = itertools.count()
        self.whole = set()  # every version that someone meant to write
        self.theirs = set()  # other people's lines, until someone knowingly drops them
        self.seen_on_host = set()
        self.said, self.faults = [], []
        self.answer, self.asked, self.text = False, 0, None

    def line(self, who):
        return f"{who}-{next(self.numbers):04}".ljust(LINE - 1, ".").encode() + b"\n"

    @initialize(server_copies=st.booleans())
    def open_the_editor(self, server_copies):
        self.patch.setattr(SFTPClient, "supports_remote_copy", server_copies)
        for each in (*self.folder.iterdir(), *self.local.iterdir()):
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        self.file.write_bytes(first := self.line("first"))
        self.whole.add(first)
        self.runner.run(self.start())

    async def start(self):
        self.registry = await self.stack.enter_async_context(headless())
        self.pane = await at_prompt(self.registry, "web")
        self.registry.window.decide, self.registry.window.announce = self.decide, self.hear
        self.copy = Path(await self.registry.run("file.edit", [str(self.file)]))

    def teardown(self):
        self.trips.before_trip, self.trips.before_request = lambda: None, lambda _: None
        with self.runner:
            self.runner.run(self.stack.aclose())

    async def decide(self, title, text, answers, **_):
        self.asked += 1
        if "changed" not in title:
            return "n"
        if self.answer:
            self.theirs -= set(self.asked_about.splitlines(keepends=True))
        return "y" if self.answer else "n"

    def hear(self, notice):
        if notice.progress is None and notice.text:
            self.judge(notice.text, self.text)

    def judge(self, message, meant):
        self.said.append(message)
        now = self.file.read_bytes()
        if message.startswith(("Saved", "Sent")) and meant not in {now, *self.seen_on_host}:
            self.faults.append(f"{message!r}, but that text never reached the host")
        if re.search("was not saved|No file arrived", message) and now == meant != self.before:
            self.faults.append(f"{message!r}, but it arrived")
        for path in re.findall(r"are whole in (\S+\.part)", message):
            if not Path(path).exists() or Path(path).read_bytes() != meant:
                self.faults.append(f"{message!r}, but they are not")

    def change(self, how):
        old, line = self.file.read_bytes(), self.line("their")
        if old not in self.whole or shutil.disk_usage(self.folder).free < len(old) + 3 * LINE:
            return
        self.seen_on_host.add(old)
        before = self.file.stat()
        new = old + line if how == "append" else old[:-LINE] + line  # the same size and second
        if how == "rename over":
            (self.folder / "theirs").write_bytes(new)
            (self.folder / "theirs").replace(self.file)
        else:
            with self.file.open("r+b") as file:
                file.write(new)
        if how != "append" and self.clock_stands:
            os.utime(self.file, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.theirs -= set() if how == "append" else {old[-LINE:]}
        self.theirs.add(line)
        self.whole.add(new)

    def expect(self, mishap):
        what, when = mishap or (None, None)
        trips, requests = itertools.count(), itertools.count()
        self.before = self.asked_about = self.file.read_bytes()

        def before_trip():
            if not self.has_whole_copy():
                self.faults.append("for a moment, the host had no whole copy")
            if next(trips) == when and what != "cut in a batch":
                events = {"cut": self.proxy.cut, "host disk fills": lambda: fill(self.folder)}
                events.get(what, lambda: self.change(what))()

        def before_request(kind):
            if kind == 5 and self.file.exists():  # a read: the most that a question can be about
                self.asked_about = self.file.read_bytes()
            if what == "cut in a batch" and next(requests) == 12 + when:
                self.proxy.cut()

        self.trips.before_trip, self.trips.before_request = before_trip, before_request

    def has_whole_copy(self):
        for each in (self.file, *self.folder.glob(".vaulterm-*.part")):
            with contextlib.suppress(FileNotFoundError):
                if each.read_bytes() in self.whole:
                    return True
        return False

    async def settle(self, answered=lambda: True):
        await until(answered, lambda: str(self.said))
        for _ in range(3):
            await until(lambda: not self.registry.app[Transfers].work())
            await asyncio.sleep(0.01)
        self.trips.before_trip, self.trips.before_request = lambda: None, lambda _: None

    def write_copy(self, text):
        self.whole.add(text)
        self.text, heard = text, (len(self.said), self.asked)
        with contextlib.suppress(OSError), self.copy.open("wb", buffering=0) as file:
            file.write(text)
        self.runner.run(self.settle(lambda: (len(self.said), self.asked) != heard))

    @rule(mishap=MISHAPS, agrees=st.booleans())
    def save(self, mishap, agrees):
        self.answer = agrees
        self.expect(mishap)
        self.write_copy((self.text or self.copy.read_bytes()) + self.line("my"))

    @rule()
    def save_on_a_full_disk(self):
        self.expect(None)
        text = (self.text or self.copy.read_bytes()) + self.line("my") + self.line("my")
        fill(self.local)
        self.write_copy(text)
        make_room(self.local)

    @rule(mishap=MISHAPS)
    def send_over_it(self, mishap):
        self.expect(mishap)
        (source := Path.home() / "notes").write_bytes(text := self.line("sent") * 3)
        self.whole.add(text)
        transfer = Transfer(self.registry.workspace, self.pane, "sending notes")

        async def work():
            disk = await transfer.remote.disk()
            plan = await TransferPlan.make(LocalDisk(), [str(source)], disk, str(self.folder))
            self.theirs -= set(self.asked_about.splitlines(keepends=True))  # a yes to "Replace?"
            await transfer.copy(plan)

        async def send():
            try:
                await transfer.run(work)
                self.judge("Sent", text)
            except CommandError as error:
                self.judge(str(error), text)
            await self.settle()

        self.runner.run(send())

    @rule(how=st.sampled_from(CHANGES))
    def someone_changes_it(self, how):
        self.change(how)

    @rule(leave=st.sampled_from([None, 0, 12_000, 24_000]))
    def the_hosts_free_space_changes(self, leave):
        make_room(self.folder)
        if leave is not None:
            fill(self.folder, leave)

    @invariant()
    def messages_are_true(self):
        assert not self.faults

    @invariant()
    def a_whole_copy_exists(self):
        assert any(each.read_bytes() in self.whole for each in (self.file, *self.named_files()))

    @invariant()
    def nobodys_change_is_lost_in_silence(self):
        findable = b"".join(each.read_bytes() for each in (self.file, *self.named_files()))
        lost = [line[:10] for line in self.theirs if line not in findable]
        assert not lost, self.said

    def named_files(self):
        named = re.findall(r"/\S+/\.vaulterm-\w+\.\w+", " ".join(self.said))
        return [Path(each) for each in named if os.path.exists(each)]


@pytest.fixture
def world(sshd, monkeypatch):
    monkeypatch.setenv("VISUAL", "sleep 600 #")
    monkeypatch.setattr(editing, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(editing, "RETRY_SECONDS", 600, raising=False)
    monkeypatch.setattr(link, "BACKOFF", (0.01,))
    with (
        small_disk(sshd.home / "disk", "512k") as folder,
        small_disk(Paths.from_environment().state_dir / "edits", "512k") as local,
        FaultyProxy(sshd.port) as proxy,
    ):
        save_host(sshd, port=proxy.port, keep_session=False)
        Files.world = folder, local, proxy, RoundTrips(monkeypatch), monkeypatch
        yield


def test_no_contents_are_lost_and_no_message_is_false(world):
    run_state_machine_as_test(Files, settings=settings(max_examples=6, stateful_step_count=20))


@pytest.mark.parametrize("trip", range(17, 23))
def test_a_file_of_the_same_size_and_date_takes_the_name_during_a_send(world, trip):
    files = Files()
    files.clock_stands = True
    try:
        files.open_the_editor(server_copies=True)
        files.file.touch()
        files.send_over_it(("rename over", trip))
        files.messages_are_true()
        files.nobodys_change_is_lost_in_silence()
    finally:
        files.teardown()
