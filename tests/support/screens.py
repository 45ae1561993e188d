"""The real interface on an emulated terminal, with make-believe shells. No tmux, and no network."""

import asyncio
import contextlib
import errno
import logging
import socket

import pytest
from msgspec.structs import replace

from tests.support.app import config_file
from tests.support.waiting import until
from vaulterm.base.width import text_width
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.hub.commands import all_sections
from vaulterm.hub.hub import Hub
from vaulterm.smart.events import Process
from vaulterm.smart.status import Status
from vaulterm.system.environment import Environment
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.terminal.input.events import Key, Mouse, Paste
from vaulterm.terminal.schemes.recolour import ColourSupport
from vaulterm.transport.probe.locating import ProgramPlace
from vaulterm.transport.session import SessionState
from vaulterm.ui import window_driver
from vaulterm.ui.render import painter
from vaulterm.workspace import workspace as workspace_module
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.stores import Stores

SIZES = ((200, 50), (80, 24), (40, 12))
TINY_SIZES = ((40, 3), (20, 6), (5, 3), (2, 30), (1, 1))
AT_PROMPT = {"program": "bash", "kind": "shell", "icon": "❯", "cwd": "/home/me", "settled": True}


def key(chord):
    """As the decoder gives it: "a", "A", "enter", "ctrl+]"."""
    *held, name = [chord] if len(chord) == 1 else chord.split("+")
    name = "space" if name == " " else name
    text = "" if held else " " if name == "space" else name * (len(name) == 1)
    return Key(name, "ctrl" in held, "alt" in held, "shift" in held, text=text)


class EmulatedTerminal:
    """Stands for OuterTerminal."""

    busy, colours, depth = False, None, ColourSupport()
    name = ""
    has_graphics, cell_pixels, copies = False, (8, 16), True

    def __init__(self, on_input, on_resize, **_):
        self.send, self._on_resize = on_input, on_resize
        self.size = 80, 24
        self.emulator = create_emulator("auto", *self.size, 0)
        self.copied = []
        self.write = self.emulator.feed
        self.forward_modes = self.set_title = lambda *_, **__: None

    def copy(self, text, *, primary=False):
        self.copied += [text] * (not primary)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.emulator.close()

    def resize(self, columns, rows):
        self.size = columns, rows
        self.emulator.resize(max(2, columns), rows)
        self._on_resize()


class PretendInspector:
    """Knows nothing until a test sets an attribute, such as `answers["listeners"]`."""

    def __init__(self):
        self.answers = {"usage": [], "listeners": []}

    def __getattr__(self, question):
        async def answer(*arguments, **_):
            known = self.answers.get(question)
            return known(*arguments) if callable(known) else known

        return answer


class PretendSession:
    """Connects at once, keeps what is typed, and prints nothing."""

    kept_id = round_trip = folder = None
    paste_mode_unknown = False
    ready = True

    def __init__(self, machine, listener):
        self.machine, self.listener = machine, listener
        if not isinstance(machine.inspector, PretendInspector):
            machine.inspector = PretendInspector()
        self.typed = b""

    def start(self):
        self.listener.state_changed(SessionState("connected"))

    def write(self, data):
        self.typed += data

    async def close(self, *_, **__):
        pass

    write_tmux_pane = close

    async def locate(self):
        return ProgramPlace(Process(1, 0, ("sh",)), (1,))

    async def read_tmux_pane(self, _):
        return ()

    def __getattr__(self, name):
        return lambda *_, **__: None


class PretendSessions:
    close = PretendSession.close

    def __init__(self, _machines, _state):
        pass

    async def unattached(self, _):
        return []

    def create(self, machine, _request, listener):
        return PretendSession(machine, listener)


class Ui:
    """One window. Each action returns once it has been handled and painted."""

    def __init__(self, screen):
        self.screen, self.window, self.terminal = screen, screen.window, screen.outer
        self.app, self.workspace = self.window.app, self.window.workspace

    async def add_tab(self, host=None, output="", **status):
        """A connected pane. It stays at a prompt, or in `status`, whatever it prints."""
        host = await self.app.stores.hosts.resolve(host) if host else None
        pane = self.window.open_tab(host).focused
        await self.pose(pane, output, **status)
        return pane

    async def pose(self, pane, output="", **status):
        await until(lambda: pane.connected)
        pane.emulator.feed(output.replace("\n", "\r\n").encode())
        if pane.sensor:
            pane.sensor.close()
            pane.sensor._sync_with_watcher = lambda *_: None
            pane.sensor.status = Status(**AT_PROMPT)
        await self.change(pane, **status)

    async def change(self, pane, **status):
        """The rest of a posed pane's status stays."""
        if pane.sensor:
            pane.sensor.status = replace(pane.status, **status)
        pane._emit_status()
        await self.settle()

    async def settle(self):
        screen, quiet = self.screen, 0
        while quiet < 6 and not self.window.gone.is_set():
            await asyncio.sleep(0)
            busy = screen._input_held or screen._events or screen._painter._pending
            quiet = 0 if busy else quiet + 1

    async def send(self, *events):
        self.terminal.send(list(events))
        await self.settle()

    async def keys(self, *chords):
        await self.send(*map(key, chords))

    async def command(self, *chords):
        await self.keys("ctrl+]", *chords)

    async def type(self, text):
        await self.keys(*({"\t": "tab", "\r": "enter"}.get(each, each) for each in text))

    async def paste(self, text):
        await self.send(Paste(text.encode()))

    async def run(self, command, *words, **named):
        self.window.run(command, *words, **named)
        await self.settle()

    async def click(self, x, y, button="left", **held):
        await self.send(*(Mouse(each, button, x, y, **held) for each in ("press", "release")))

    async def click_on(self, text, button="left"):
        await self.wait_text(text)
        await self.click(*self.find(text), button)

    async def wheel(self, x, y, direction):
        await self.send(Mouse("press", f"wheel_{direction}", x, y))

    async def resize(self, columns, rows):
        self.terminal.resize(columns, rows)
        await self.settle()

    def lines(self):
        return self.terminal.emulator.screen_text()

    def text(self):
        return "\n".join(self.lines())

    def ansi(self):
        """For scripts/picture.py."""
        return "\x1b[0m\n".join(self.terminal.emulator.screen_rows())

    def find(self, text):
        y, line = next((y, line) for y, line in enumerate(self.lines()) if text in line)
        return text_width(line[: line.index(text)]), y

    async def wait_text(self, text):
        await until(lambda: text in self.text(), lambda: f"{text!r}\n{self.text()}")
        return self.text()

    async def wait_gone(self, text):
        await until(lambda: text not in self.text(), lambda: f"{text!r}\n{self.text()}")


def _seal(patch):
    """No port can be opened or reached, no name looked up, and no program found."""

    def refuse(*_, **__):
        raise OSError(errno.ENETUNREACH, "Network is unreachable")

    for method in ("bind", "connect", "connect_ex"):
        patch.setattr(socket.socket, method, refuse)
    patch.setattr(socket, "getaddrinfo", refuse)
    patch.setenv("PATH", "/nonexistent")
    for name in ("EDITOR", "VISUAL"):
        patch.setenv(name, "/nonexistent/editor")


@contextlib.contextmanager
def _no_internal_errors():
    handler, records = logging.Handler(logging.ERROR), []
    handler.emit = records.append
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
    assert not records, logging.Formatter().format(records[0])


@contextlib.asynccontextmanager
async def another_window(registry, size=(80, 24)):
    screen = window_driver.WindowDriver(registry, Environment.of_this_process(), -1, lambda: None)
    windows, ui = registry.app.windows, Ui(screen)
    async with screen.holding_terminal():
        with windows.acting_for(screen.window):
            windows.add(screen.window)
            screen.show()
        await ui.resize(*size)
        try:
            yield ui
        finally:
            windows.remove(screen.window)


@contextlib.asynccontextmanager
async def open_ui(size=(80, 24), *, hosts="", settings=""):
    """A hub with one window. `hosts` and `settings` are YAML. Any internal error fails the test."""
    for name, text in (("hosts.yaml", hosts), ("settings.yaml", settings)):
        if text:
            config_file(name).write_text(text)
    with pytest.MonkeyPatch.context() as patch, _no_internal_errors():
        _seal(patch)
        patch.setattr(window_driver, "OuterTerminal", EmulatedTerminal)
        patch.setattr(workspace_module, "SessionFactory", PretendSessions)
        patch.setattr(painter, "FRAME_SECONDS", 0)
        patch.setattr(painter, "SLOWEST_FRAME_SECONDS", 0)
        patch.setattr(painter, "ANIMATION_SECONDS", 3600)
        stores = Stores.load(Paths.from_environment(), Secrets(use_keyring=False))
        hub = Hub(stores, Environment.of_this_process())
        try:
            async with another_window(Registry(hub, all_sections()), size) as ui:
                ui.patch = patch
                yield ui
        finally:
            await hub.close()
