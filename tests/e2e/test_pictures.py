"""Pictures from a real server. tmux records what the app sends, and the test answers for kitty."""

import random
import sys

import pytest
from PIL import Image

from tests.support.app import VAULTERM, App, mark_proven, save_host
from tests.support.graphics import HAS_GRAPHICS, Graphics, command, encoded
from tests.support.hubs import hubs
from tests.support.kept import keeping_sshd
from tests.support.proxy import FaultyProxy
from tests.support.waiting import wait_for

CELL = (10, 20)
NOISE = Image.frombytes("RGB", (300, 200), random.Random(1).randbytes(180_000))
# Prints a cell's size, and what it is told when it asks as yazi does once it has found tmux.
ASK = r"""
import fcntl, os, struct, termios, tty
rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
before, told = termios.tcgetattr(0), b""
tty.setraw(0)
for query in (b"\x1b_Gi=31,a=q,s=1,v=1,f=24;AAAA\x1b\\", b"\x1b[c"):
    os.write(1, b"\x1bPtmux;" + query.replace(b"\x1b", b"\x1b\x1b") + b"\x1b\\")
while not told.endswith(b"c"):
    told += os.read(0, 99)
termios.tcsetattr(0, termios.TCSANOW, before)
print(f"{width / columns} by {height / rows}", told[2:10].decode())
exit(width != 10 * columns)
"""


class KittyApp(App):
    def __enter__(self):
        super().__enter__()
        self._output = self._opened.with_name("output")
        self._output.touch()
        self.run("pipe-pane", f"cat >> {self._output}")
        self.wait_text("Hosts")
        self.send_bytes(HAS_GRAPHICS + b"\x1b[6;20;10t")
        return self

    def graphics(self):
        return Graphics(self._output.read_bytes(), CELL)

    def wait_picture(self):
        def shown():
            return [part.tobytes() for _, part in self.graphics().placed.values()]

        wait_for(lambda: shown() == [NOISE.tobytes()], self.screen)


@pytest.mark.parametrize("kept", [False, True], ids=["plain", "kept"])
def test_a_program_learns_the_truth_and_its_picture_crosses_a_narrow_link(tmp_path, kept):
    with keeping_sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as link:
        save_host(sshd, keep_session=kept, port=link.port)
        mark_proven(sshd, link.port)
        (sshd.home / "ask.py").write_text(ASK)
        (sshd.home / "sent").write_bytes(command("a=T,f=100", encoded(NOISE)) + b"\n")
        with KittyApp(tmp_path / "app", "connect", "web") as app:
            app.at_prompt()
            app.enter(f"until {sys.executable} ask.py; do sleep 0.2; done")
            app.wait_text("10.0 by 20.0 Gi=31;OK")
            link.bandwidth = 800_000  # so it takes longer than tmux lets other output wait
            app.enter("clear; cat sent; seq 3")
            app.wait_picture()
            link.bandwidth = None
            if kept:
                before = app.cli("read", "p1", "--lines", 999).stdout
                reconnect(app, link)
                wait_for(lambda: app.cli("read", "p1", "--lines", 999).stdout == before, app.screen)
                app.wait_picture()
                app.enter("seq 101 140")
                app.wait_text("140")
                reconnect(app, link)
                app.enter("echo back-$((1+1))")
                app.wait_text("back-2")
                lines = app.cli("read", "p1", "--lines", 999).stdout.split()
                assert lines.count("101") == 2 and lines.count("102") == lines.count("3") == 1
                assert "Gm=" not in app.cli("panes", "--json").stdout


def reconnect(app, link):
    link.refuse()
    link.cut()
    app.wait_pane(connection="reconnecting")
    link.restore()
    app.wait_pane(connection="connected")


def test_no_picture_is_left_after_a_detach_or_a_killed_hub(tmp_path):
    (tmp_path / "sent").write_bytes(command("a=T,f=100", encoded(NOISE)) + b"\n")
    again = " ".join(VAULTERM)
    wrap = ("sh", "-c", f'"$@"; echo first; read _; {again}; echo second; read _', "sh")
    with KittyApp(tmp_path / "app", "local", wrap=wrap) as app:
        app.at_prompt()
        app.enter(f"cat {tmp_path}/sent")
        app.wait_picture()
        app.command("D")
        app.wait_text("first")
        wait_for(lambda: not app.graphics().stored)
        app.enter("")
        app.wait_text("▄" * 10)  # tmux does not answer that it has the protocol
        app.send_bytes(HAS_GRAPHICS + b"\x1b[6;20;10t")
        app.wait_picture()
        [hub] = hubs()
        hub.kill()
        app.wait_text("second")
        wait_for(lambda: not app.graphics().stored)
