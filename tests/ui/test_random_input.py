"""Seeded keys, clicks, pastes and resizes. The harness fails on any internal error.

Shells are make-believe and the network is sealed, so nothing here reaches a real port or program.
RANDOM_SEEDS=200 runs more of them.
"""

import os
import random
import socket
import string
from functools import partial

import pytest

from tests.support.crowd import crowded_ui
from tests.support.screens import SIZES, TINY_SIZES, key, open_ui
from vaulterm.terminal.input.events import Focus, Mouse
from vaulterm.transport.session import SessionState
from vaulterm.workspace.commands import panes
from vaulterm.workspace.workspace import Notice

CHORDS = (
    *["enter", "tab", "down"] * 4,
    *("up", "left", "right", "shift+tab", "page_up", "page_down", "home", "end", "escape"),
    *("space", "backspace", "delete", "alt+b", "alt+x", "shift+left", "shift+enter", "f5"),
    *(f"ctrl+{letter}" for letter in "acdegjknrsuwxyz"),
    *string.ascii_lowercase,
    *"129/?[",
)
PASTES = (
    "web",
    "pay",
    "~/",
    "界👩‍👩‍👧\u202e",
    "a\r\nb\tc",
    "x" * 3000,
    "99999",
    "'",
    "\x00\x1b[2J",
    "",
)
ENDINGS = ("app.quit", "window.detach")


class Monkey:
    def __init__(self, ui, seed):
        self.ui, self.random = ui, random.Random(seed)
        self.commands = [each.name for each in ui.window.registry if each.name not in ENDINGS]

    async def step(self):
        acts = {self.press: 12, self.click: 7, self.drag: 1, self.paste: 1, self.resize: 2}
        acts |= {self.prefixed: 1, self.happen: 1}
        await self.random.choices(list(acts), list(acts.values()))[0]()

    async def press(self):
        await self.ui.keys(*self.random.choices(CHORDS, k=self.random.randint(1, 3)))

    async def prefixed(self):
        await self.ui.command(self.random.choice("|-zrcnp123[x="))

    def place(self):
        """Mostly on text, where there is something to hit."""
        lines = self.ui.lines()
        y = self.random.randrange(len(lines))
        text = [x for x, each in enumerate(lines[y]) if each != " "]
        return self.random.choice(text or [0]) + self.random.choice((0, 0, 0, 5)), y

    async def click(self):
        button = self.random.choice(["left"] * 5 + ["right", "middle", "wheel_up", "wheel_down"])
        await self.ui.click(*self.place(), button, ctrl=self.random.random() < 0.1)

    async def drag(self):
        actions = "press", "move", "release"
        await self.ui.send(*(Mouse(action, "left", *self.place()) for action in actions))

    async def paste(self):
        await self.ui.paste(self.random.choice(PASTES))

    async def resize(self):
        any_size = self.random.randint(1, 120), self.random.randint(1, 30)
        await self.ui.resize(*self.random.choice([*SIZES[1:] * 3, *TINY_SIZES, any_size, any_size]))

    async def happen(self):
        """What goes on behind a person's back, while a page may be showing it."""
        ui, open_panes = self.ui, list(self.ui.workspace.panes())
        events = [
            partial(ui.window.announce, Notice("Offer?", "info", "Yes", list, never=list)),
            partial(ui.terminal.send, [Focus(self.random.random() < 0.7), key("f5")]),
        ]
        for pane in self.random.sample(open_panes, min(1, len(open_panes))):
            lost = SessionState(self.random.choice(["closed", "reconnecting"]), "The link dropped.")
            events += [partial(ui.workspace.close_pane, pane), partial(pane.state_changed, lost)]
        self.random.choice(events)()
        await ui.settle()


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_SEEDS", 2))))
async def test_no_input_after_any_command_causes_an_internal_error(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(panes, "_write_private", lambda *_: None)  # the path could be anywhere
    async with crowded_ui(tabs=7) as ui:
        monkey = Monkey(ui, seed)
        monkeypatch.setattr(ui.app, "end", lambda: None)
        monkeypatch.setattr(ui.app, "detach", lambda window: None)
        monkey.random.shuffle(monkey.commands)
        for command in monkey.commands:
            while ui.window.overlays.dialogs:
                ui.window.overlays.top.close()
            if len(ui.workspace.tabs) < 3 and ui.workspace.smart:
                await ui.add_tab(output="see http://localhost:5173/ or https://example.org/\n")
            await ui.run(command)
            for _ in range(9 if ui.window.overlays.top else 1):
                await monkey.step()
        assert not ui.window.gone.is_set()


async def test_the_harness_can_reach_nothing_and_notices_an_internal_error():
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        async with open_ui() as ui:
            with socket.socket() as probe, pytest.raises(OSError, match="unreachable"):
                probe.bind(("127.0.0.1", 0))
            ui.window.overlays.page.actions = lambda: 1 / 0
            await ui.keys("x")
