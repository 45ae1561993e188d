"""A whole window on a real pty, with the test as its terminal."""

import base64
import re
import subprocess

import pytest

from tests.support import screens
from tests.support.programs import require
from tests.support.waiting import until
from tests.ui import test_outer_terminal
from tests.ui.render.test_spans import luminance
from vaulterm.terminal.emulator import Colours
from vaulterm.terminal.input.events import Mouse
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.render import theme

terminal, ATTRIBUTES = test_outer_terminal.terminal, test_outer_terminal.ATTRIBUTES
DARK = b"\x1b]10;rgb:ff/ff/ff\a\x1b]11;rgb:00/00/00\a" + ATTRIBUTES
LIGHT = b"\x1b]10;rgb:00/00/00\a\x1b]11;rgb:ff/ff/ff\a" + ATTRIBUTES
ON_WHITE = Colours((0, 0, 0), (255, 255, 255), DEFAULT_COLOURS.ansi)


@pytest.fixture
def on_pty(terminal, monkeypatch):
    """Makes `open_ui` use the real OuterTerminal."""

    class OnPty(OuterTerminal):
        def __init__(self, on_input, **options):
            super().__init__(on_input, **options | {"descriptor": terminal.slave})
            self.send, self.resize = on_input, lambda *_: None

        def write(self, data):
            super().write(data)
            terminal.shown()

    monkeypatch.setattr(screens, "EmulatedTerminal", OnPty)
    for name in ("VTE_VERSION", "XTERM_VERSION", "TERM_PROGRAM", "TMUX", "STY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")
    return terminal


@pytest.fixture
def xclip(monkeypatch):
    """Runs the real xclip on an X server of the test's own."""
    program, command = require("xclip"), [require("Xvfb"), "-displayfd", "1", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")

        def run(selection, text=None):
            words = [program, "-selection", selection, "-o" if text is None else "-i"]
            output = subprocess.PIPE if text is None else subprocess.DEVNULL
            return subprocess.run(
                words, input=text, stdout=output, stderr=subprocess.DEVNULL
            ).stdout

        yield run
        server.terminate()


async def drag_over_hello(ui):
    steps = (("press", 0), ("move", 4), ("release", 4))
    await ui.send(*(Mouse(action, "left", x, 2) for action, x in steps))


async def told(terminal, text):
    await until(lambda: text.encode() in terminal.shown(), lambda: bytes(terminal.shown()[-2000:]))


@pytest.mark.parametrize(
    ("variables", "name", "said"),
    [
        ({"VTE_VERSION": "7006", "DISPLAY": ":none"}, "", "Install xclip"),
        ({"XTERM_VERSION": "XTerm(379)", "DISPLAY": ":none"}, "", "Install xclip"),
        ({"VTE_VERSION": "7006", "WAYLAND_DISPLAY": "none"}, "", "Install wl-clipboard"),
        ({}, "XTerm(379)", "Hold Shift"),
        ({"VTE_VERSION": "7006"}, "kitty(0.26.5)", "Copied 5 characters."),
        ({}, "", "Copied 5 characters, if your terminal allows"),
    ],
)
async def test_copied_is_said_only_when_it_can_be_true(on_pty, monkeypatch, variables, name, said):
    monkeypatch.delenv("DISPLAY", raising=False)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    async with screens.open_ui() as ui:
        on_pty.send(f"\x1bP>|{name}\x1b\\".encode() + DARK)
        await until(lambda: ui.window.colours)
        pane = await ui.add_tab(output="hello")
        await drag_over_hello(ui)
        await told(on_pty, said.split()[-1])
        assert (b"Copied" in on_pty.shown()) == said.startswith("Copied")
        await ui.click(9, 9, "middle")
        await until(lambda: pane.session.typed == b"hello")


async def test_the_primary_selection_and_the_clipboard_are_kept_apart(on_pty, xclip, monkeypatch):
    monkeypatch.setenv("XTERM_VERSION", "XTerm(379)")
    monkeypatch.setattr(screens, "_seal", lambda _: None)
    async with screens.open_ui() as ui:
        on_pty.send(DARK)
        pane = await ui.add_tab(output="hello")
        await drag_over_hello(ui)
        await told(on_pty, "Copied 5 characters")
        await until(lambda: xclip("primary") == xclip("clipboard") == b"hello")

        pane.output_received(b"\x1b]52;p;%b\a" % base64.b64encode(b"yanked"))
        await until(lambda: xclip("primary") == b"yanked")
        assert xclip("clipboard") == b"hello"
        assert re.findall(rb"\x1b\]52;(\w)", on_pty.shown()) == [b"p", b"c", b"p"]

        xclip("primary", b"from\nelsewhere")
        await until(lambda: xclip("primary") == b"from\nelsewhere")
        pane.output_received(b"\x1b[?2004h")
        await ui.click(9, 9, "middle")
        await until(lambda: pane.session.typed)
        assert re.fullmatch(rb"\x1b\[200~from[\r\n]elsewhere\x1b\[201~", pane.session.typed)


@pytest.mark.parametrize("news", [b"\x1b[?997;2n", b"\x1b[I"], ids=["reported", "at focus"])
async def test_the_bars_and_the_programs_follow_a_change_of_theme(on_pty, news):
    dark_bar, light_bar = (
        "48;2;{};{};{}".format(*bytes.fromhex(each[1:])) for each in theme.PALETTE["bar"]
    )
    async with screens.open_ui() as ui:
        on_pty.send(DARK)
        await until(lambda: ui.window.colours)
        asking, other = await ui.add_tab(output="\x1b[?2031h"), await ui.add_tab()
        asking.session.reply, other.session.reply = asking.session.write, other.session.write
        await told(on_pty, dark_bar)
        assert b"\x1b[?2031h" in on_pty.shown() and light_bar.encode() not in on_pty.shown()

        on_pty.shown().clear()
        on_pty.send(news)
        await told(on_pty, "\x1b]11;?")
        on_pty.send(LIGHT)
        await told(on_pty, light_bar)
        assert (asking.session.typed, other.session.typed) == (b"\x1b[?997;2n", b"")


@pytest.mark.parametrize(
    ("told_of", "real"),
    [(each, each) for each in (ON_WHITE, DEFAULT_COLOURS)]
    + [(None, ON_WHITE), (None, DEFAULT_COLOURS)],
)
def test_in_sixteen_colours_all_text_can_be_read_on_white_and_on_black(told_of, real):
    styles = theme.Theme(told_of, colour=True, shades=False)
    for name in ("key", "dim", "link", *theme.TINTS, *(f"on-{tint}" for tint in theme.TINTS)):
        for ground in ("bar", "surface selected", "button strong"):
            codes = list(map(int, styles.sgr(f"{ground} {name}")[2:-1].split(";")))
            ink, paper = real.foreground, real.background
            for code in codes:
                if 30 <= code < 38 or code >= 90:  # xterm brightens bold text
                    ink = real.ansi[code % 10 + 8 * (code >= 90 or 1 in codes)]
                elif 40 <= code < 48:
                    paper = real.ansi[code - 40]
            low, high = sorted(luminance(theme.hex_colour(each)) + 0.05 for each in (ink, paper))
            assert high / low >= 3.5, (ground, name, codes)


@pytest.mark.parametrize("by", ["keys", "mouse"])
@pytest.mark.parametrize(
    ("before", "after"), [("", "\x1b[?1049h"), ("\x1b[?1049h", "\x1b[?1049l"), ("", "\n" * 9000)]
)
async def test_no_other_text_is_copied_once_the_selected_text_has_gone(by, before, after):
    async with screens.open_ui(settings="scrollback: 50") as ui:
        pane = await ui.add_tab(output=f"private\n{before}\x1b[Hchosen")
        if by == "keys":
            await ui.command("[", "V")
        else:
            await ui.send(Mouse("press", "left", 0, 2), Mouse("move", "left", 3, 2))
        pane.emulator.feed(f"{after}other".encode())
        await ui.send(screens.key("y") if by == "keys" else Mouse("release", "left", 4, 2))
        await ui.wait_text("Nothing was copied")
        assert not ui.terminal.copied
