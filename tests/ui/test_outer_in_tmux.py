"""OuterTerminal in a real terminal."""

import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.support.tmux import Tmux
from tests.support.waiting import wait_for

PROGRAM = Path(__file__).with_name("outer_program.py")
MODES = "#{alternate_on} #{mouse_any_flag} #{mouse_sgr_flag} #{keypad_flag} #{cursor_flag}"


@pytest.fixture
def tmux(tmp_path):
    run = shlex.join([sys.executable, str(PROGRAM), str(tmp_path)])
    script = (
        rf"printf '\033]2;mine\007earlier output\n'; stty -g >before; {run}; stty -g >after;"
        " echo DONE; exec cat -v"
    )
    with Tmux(tmp_path, ["sh", "-c", script]) as tmux:
        tmux.wait_text("ready")
        yield tmux


def test_keys_mouse_and_resize_arrive(tmux):
    tmux.keys("S-Enter", "C-]", "M-Left", "BTab", "F5", "C-a", "-", ";", "Escape")
    tmux.wait_text("key escape.")
    chords = "shift+enter ctrl+] alt+left shift+tab f5 ctrl+a - ; escape"
    assert re.findall(r"key (.+)\.", tmux.screen()) == chords.split()
    tmux.type("é|")
    tmux.wait_text("key é.\nkey |.")
    tmux.click_on("ready", button=2)
    tmux.wait_text("action='release', button='right', x=2, y=1")
    tmux.drag(1, 1, 9, 5)
    tmux.wait_text("action='move', button='left', x=9, y=5")
    tmux.wheel(3, 4, up=True)
    tmux.wait_text("button='wheel_up', x=3, y=4")
    tmux.resize(120, 40)
    tmux.wait_text("size (120, 40)")


def test_a_megabyte_paste_arrives_whole(tmux, tmp_path):
    text = "".join(f"line {number} é\r" for number in range(80_000)).encode()
    tmux.paste(text)
    tmux.wait_text("pasted")
    assert (tmp_path / "pasted").read_bytes() == text


def test_an_end_marker_that_tmux_passes_on_does_not_end_the_paste(tmux, tmp_path):
    tmux.paste(b"harmless\x1b[201~quit\r")
    tmux.wait_text("pasted")
    assert (tmp_path / "pasted").read_bytes().endswith(b"quit\r")


@pytest.mark.parametrize("set_clipboard", ["on", "external"])
def test_copy_reaches_tmux(tmux, set_clipboard):
    tmux.run("set", "-s", "set-clipboard", set_clipboard)
    tmux.type("c")
    wait_for(lambda: tmux.clipboard() == "copied é")


def test_stderr_stays_off_the_screen_and_is_logged_afterwards(tmux):
    tmux.type("w")
    assert "noise" not in tmux.wait_text("key w.")
    tmux.type("q")
    screen = tmux.wait_text("DONE")
    assert "noise from a C library" in screen


@pytest.mark.parametrize("ending", ["q", "!", "SIGTERM"])
def test_the_terminal_is_as_it_was_after_any_exit(tmux, tmp_path, ending):
    tmux.type("m")
    tmux.wait_text("key m.")
    assert tmux.variable(MODES + " #{pane_title}") == "1 1 1 1 0 busy"
    if ending == "SIGTERM":
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    else:
        tmux.type(ending)
    screen = tmux.wait_text("DONE\n")
    assert ("RuntimeError: a crash" if ending == "!" else "earlier output") in screen
    assert tmux.variable(MODES + " #{pane_title}") == "0 0 0 0 1 mine"
    assert (tmp_path / "before").read_text() == (tmp_path / "after").read_text()
    tmux.paste("plain\n")
    tmux.wait_text("DONE\nplain\nplain\n")
