"""A notifier inside real tmux and screen, watched from the terminal outside them."""

import base64
import contextlib
import os
import re
import subprocess
import sys
import tempfile

import pytest

from tests.support.programs import require
from tests.support.waiting import wait_for

TITLE = "Rosé — 日本 ě · needs you"
BODY = "Ü語" * 100
INSIDE = f"""
import asyncio, os, sys
from vaulterm.config.settings import Settings
from vaulterm.notify.notifier import NotificationTarget, Notifier

async def main():
    print("ready", flush=True)
    input()
    outlet = NotificationTarget(lambda data: os.write(1, data), os.environ)
    notifier = Notifier(lambda: outlet, Settings, print, print)
    notifier.post("p", "done", {TITLE!a}, {BODY!a})
    await asyncio.to_thread(input)
    await notifier.close()

asyncio.run(main())
"""


@contextlib.contextmanager
def outside(multiplexer, variable, config=""):
    """Yields a function that returns what the outer terminal has received."""
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket
        config_file = f"{folder}/config"
        with open(config_file, "w") as file:
            file.write(config)
        arguments = {
            "tmux": ["-u", "-S", f"{folder}/socket", "-f", config_file, "new"],
            "screen": ["-U", "-q", "-c", config_file],
        }
        command = [require(multiplexer), *arguments[multiplexer], sys.executable, "-c", INSIDE]
        environ = {name: os.environ[name] for name in ("PATH", "HOME", "LANG")}
        environ |= {"TERM": "xterm-256color", "SCREENDIR": folder, variable: "1"}
        master, slave = os.openpty()
        os.set_blocking(master, False)
        process = subprocess.Popen(command, env=environ, preexec_fn=lambda: os.login_tty(slave))
        received = bytearray()

        def read():
            with contextlib.suppress(BlockingIOError):
                received.extend(os.read(master, 65536))
            return bytes(received)

        try:
            wait_for(lambda: b"ready" in read(), read)
            os.write(master, b"\r")
            yield read
        finally:
            os.write(master, b"\r\r")
            wait_for(lambda: read() and process.poll() is not None)
            os.close(master)
            os.close(slave)


MULTIPLEXERS = [("tmux", "set -gq allow-passthrough on"), ("screen", "")]


@pytest.mark.parametrize(("multiplexer", "config"), MULTIPLEXERS)
def test_kitty_s_three_steps_get_through(multiplexer, config):
    with outside(multiplexer, "KITTY_WINDOW_ID", config) as read:
        wait_for(lambda: b":d=1" in read(), read)
        payloads = re.findall(rb"\x1b]99;[^;]*:d=0[^;]*;([\w+/=]*)(?:\a|\x1b\\)", read())
    assert [base64.b64decode(payload).decode() for payload in payloads] == [TITLE, BODY]


@pytest.mark.parametrize(("multiplexer", "config"), MULTIPLEXERS)
def test_long_text_gets_through_and_screen_gets_latin_1(multiplexer, config):
    with outside(multiplexer, "WEZTERM_PANE", config) as read:
        found = wait_for(lambda: re.search(rb"\x1b]777;notify;(.*)\a", read()), read)
    expected = {"tmux": f"{TITLE};{BODY}", "screen": f"Rosé - ?? e · needs you;{'Ü?' * 100}"}
    assert found[1].decode() == expected[multiplexer]


def test_when_tmux_drops_passthrough_the_next_route_is_used():
    with outside("tmux", "KITTY_WINDOW_ID", "set -gq allow-passthrough off") as read:
        wait_for(lambda: re.search(rb"\a|]99;", read().partition(b"ready")[2]), read)
        has_the_option = subprocess.check_output(["tmux", "-V"]).split()[-1] >= b"3.3"
        assert (b"]99;" not in read()) == has_the_option
