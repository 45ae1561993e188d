"""OuterTerminal on a real pty, with the test at the terminal's end of it."""

import asyncio
import base64
import os
import re
import termios
from contextlib import suppress

import pytest

from tests.support.waiting import until
from vaulterm.system.tty import device
from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input.events import Key
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.ui.outer_terminal import OuterTerminal

ATTRIBUTES = b"\x1b[?62c"


class Terminal:
    def __init__(self):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.events, self.calls = [], []
        self._shown = bytearray()

    def outer(self, **environ):
        calls = (lambda n=n: self.calls.append(n) for n in ("resize", "drained", "lost", "colours"))
        return OuterTerminal(self.events.extend, *calls, descriptor=self.slave, environ=environ)

    def send(self, data):
        os.write(self.master, data)

    def shown(self):
        with suppress(BlockingIOError):
            while True:
                self._shown += os.read(self.master, 65536)
        return self._shown

    async def shown_by(self, outer, act):
        """Exactly what one action writes."""
        outer.write(b"<start>")
        act()
        outer.write(b"<stop>")
        await until(lambda: self.shown().endswith(b"<stop>"))
        written = bytes(self._shown).rpartition(b"<start>")[2].removesuffix(b"<stop>")
        self._shown.clear()
        return written


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    for descriptor in (terminal.master, terminal.slave):
        with suppress(OSError):
            os.close(descriptor)


async def test_every_mode_is_undone_after_a_crash(terminal):
    before = termios.tcgetattr(terminal.slave)
    with pytest.raises(ZeroDivisionError):
        async with terminal.outer() as outer:
            assert os.get_blocking(terminal.slave)
            assert not termios.tcgetattr(terminal.slave)[3] & (termios.ECHO | termios.ISIG)
            outer.forward_modes(Modes(mouse="motion", kitty_flags=31, application_keypad=True))
            outer.write(b"\x1b]12;#ffffff\x07")
            terminal.send(ATTRIBUTES)
            raise ZeroDivisionError
    await until(lambda: terminal.shown().endswith(b"\x1b[23;0t"))
    shown = bytes(terminal.shown())
    last = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", shown))
    assert {mode for mode, state in last.items() if state == b"h"} == {b"7", b"25"}
    # Each screen has its own stack of kitty flags, so the pop must come before leaving.
    assert shown.index(b"[?1049h") < shown.index(b"[>5u") < shown.index(b"[<u")
    assert shown.index(b"[<u") < shown.index(b"[?1049l")
    assert b"\x1b[>4m" in shown and b"\x1b>" in shown and b"\x1b]112" in shown
    assert termios.tcgetattr(terminal.slave) == before


async def test_a_device_that_cannot_be_reopened_is_blocking_again_afterwards(terminal, monkeypatch):
    monkeypatch.setattr(os, "ttyname", lambda descriptor: "/nonexistent/tty")
    async with terminal.outer():
        terminal.send(ATTRIBUTES + b"a")
        await until(lambda: terminal.events)
    assert os.get_blocking(terminal.slave)


async def test_escape_arrives_alone_with_nothing_after_it(terminal):
    async with terminal.outer():
        terminal.send(ATTRIBUTES + b"\x1b")
        assert await until(lambda: terminal.events) == [Key("escape")]


async def test_answers_are_used_and_are_not_keys(terminal):
    clicks = []
    async with terminal.outer() as outer:
        outer.on_notification_click = clicks.append
        assert outer.colours is None
        terminal.send(b"\x1b]10;rgb:00/00/00\x07\x1b]11;rgb:ff/ff/ff\x07\x1b]4;0;rgb:01/02/03\x07")
        terminal.send(ATTRIBUTES + b"\x1b]99;i=p1;\x1b\\")
        assert await until(lambda: clicks) == ["p1"]
    assert outer.colours == ((0, 0, 0), (255, 255, 255), ((1, 2, 3), *DEFAULT_COLOURS.ansi[1:]))
    assert (terminal.events, terminal.calls) == ([], ["colours"])


async def test_a_slow_terminal_gets_every_byte_in_order(terminal):
    data = b"".join(b"%d," % number for number in range(50_000))
    async with terminal.outer() as outer:
        terminal.send(ATTRIBUTES)
        outer.write(data)
        outer.write(b"last")
        assert outer.busy
        await until(lambda: terminal.shown().endswith(data + b"last"))
        assert (outer.busy, terminal.calls) == (False, ["drained"])


async def test_a_terminal_that_never_reads_cannot_hold_up_the_exit(terminal, monkeypatch):
    monkeypatch.setattr(device, "CLOSE_SECONDS", 0.05)
    before = termios.tcgetattr(terminal.slave)
    async with terminal.outer() as outer:
        outer.write(b"x" * 1_000_000)
    assert termios.tcgetattr(terminal.slave) == before
    await until(lambda: b"\x1b[?1049l" in terminal.shown())


@pytest.mark.parametrize("backlog", [0, 1_000_000])
async def test_a_dead_terminal_is_reported_once_and_raises_nothing(terminal, backlog):
    async with terminal.outer() as outer:
        outer.write(b"x" * backlog)
        os.close(terminal.master)
        terminal.master = -1
        await until(lambda: terminal.calls)
        outer.write(b"more")
        await asyncio.sleep(0)
        assert (outer.busy, terminal.calls) == (False, ["lost"])


async def test_following_a_pane_sends_only_changes(terminal):
    greedy = Modes(mouse="motion", kitty_flags=8, application_keypad=True)
    async with terminal.outer() as outer:
        terminal.send(ATTRIBUTES)
        for modes, sent in [
            (Modes(mouse="drag", kitty_flags=1), b""),
            (greedy, b"\x1b[=29;1u\x1b[?1003h\x1b="),
            (greedy, b""),
            (Modes(), b"\x1b[=5;1u\x1b[?1003l\x1b[?1000h\x1b[?1002h\x1b>"),
        ]:
            assert (
                await terminal.shown_by(outer, lambda modes=modes: outer.forward_modes(modes))
                == sent
            )
        asked = await terminal.shown_by(
            outer, lambda: outer.forward_modes(Modes(), key_positions=True)
        )
        assert asked == b"\x1b[=29;1u"


async def test_a_title_stays_text_and_is_sent_once(terminal):
    async with terminal.outer() as outer:
        terminal.send(ATTRIBUTES)
        for sent in (b"\x1b]2;a[2Jb\x07", b""):
            assert (
                await terminal.shown_by(outer, lambda: outer.set_title("a\a\x1b[2J\x9cb")) == sent
            )


@pytest.mark.parametrize(("environ", "pieces"), [({}, 0), ({"STY": "1.x"}, 3)])
async def test_copy(terminal, environ, pieces):
    async with terminal.outer(**environ) as outer:
        terminal.send(ATTRIBUTES)
        sent = await terminal.shown_by(outer, lambda: outer.copy("é" * 200))
    assert sent.count(b"\x1bP") == pieces
    payload = base64.b64encode("é".encode() * 200)
    assert re.sub(rb"\x1b[P\\]", b"", sent) == b"\x1b]52;c;" + payload + b"\x07"


async def test_without_a_terminal_the_error_says_so(terminal):
    os.close(terminal.slave)
    terminal.slave = os.open(os.devnull, os.O_RDONLY)
    with pytest.raises(OSError, match="needs a terminal"):
        async with terminal.outer():
            pass


@pytest.mark.parametrize(
    ("answers", "cell"),
    [
        (b"\x1b[4;432;720t", (9, 18)),
        (b"\x1b[6;20;10t\x1b[4;600;900t", (10, 20)),
        (b"\x1b[6;0;99999t", (8, 16)),
    ],
)
async def test_a_cell_is_as_large_as_the_terminal_says(terminal, answers, cell):
    async with terminal.outer() as outer:
        terminal.send(answers + ATTRIBUTES + b"x")
        await until(lambda: terminal.events)
        assert (outer.cell_pixels, outer.has_graphics, len(terminal.events)) == (cell, False, 1)
