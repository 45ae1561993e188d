"""A program in a real terminal: one tmux pane on a private server. Coordinates are 0-based."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import require
from tests.support.waiting import PATIENCE, wait_for
from vaulterm.base.width import text_width

CONFIG = """
set -g default-terminal tmux-256color
set -g default-shell /bin/sh
set -g status off
set -g prefix None
set -g remain-on-exit on
set -s escape-time 0
set -s extended-keys on
set -s set-clipboard on
set -s focus-events on
set -gq remain-on-exit-format ''
set -as terminal-features '*:RGB'
"""
# tmux refuses long commands.
BYTES_PER_COMMAND = 900


class Tmux:
    """`env` is laid over the test's own environment; a value of None removes the variable."""

    def __init__(self, folder, command, *, size=(100, 30), env=None, cwd=None):
        self._folder = Path(folder)
        self._command = [str(word) for word in command]
        self._size = size
        self._env = {"COLORTERM": "truecolor", **(env or {})}
        self._cwd = cwd or folder

    def __enter__(self):
        self._program = require("tmux")
        self._folder.mkdir(parents=True, exist_ok=True)
        # Not in `folder`: the path of a socket is limited to about 100 bytes.
        self._private = Path(tempfile.mkdtemp(prefix="vt-tmux-"))
        self.socket = self._private / "socket"
        config = self._private / "tmux.conf"
        config.write_text(CONFIG)
        # Through env(1), since tmux sets TERM, TERM_PROGRAM, SHELL and others by itself.
        removed = [f"-u{name}" for name, value in self._env.items() if value is None]
        shell = {"SHELL": os.environ["SHELL"]} if "SHELL" in os.environ else {}
        added = [f"{k}={v}" for k, v in (shell | self._env).items() if v is not None]
        launch = "exec " + shlex.join(["env", *removed, *added, *self._command])
        columns, rows = self._size
        try:
            session = ("new-session", "-d", "-x", columns, "-y", rows, "-c", self._cwd, launch)
            self.run("-f", config, *session)
            self.pid = int(self.variable("#{pane_pid}"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.run("kill-server", check=False)
        shutil.rmtree(self._private)

    def run(self, *arguments, stdin=b"", check=True):
        """Any tmux command, on this server."""
        command = [self._program, "-u", "-S", str(self.socket), *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE)
        assert not (check and done.returncode), f"tmux {arguments[0]}: {done.stderr.decode()}"
        return done.stdout.decode(errors="replace")

    def screen(self):
        return self.run("capture-pane", "-p")

    def lines(self):
        return self.screen().removesuffix("\n").split("\n")

    def ansi(self):
        return self.run("capture-pane", "-e", "-p", "-N")

    def variable(self, format):
        """Takes "#{cursor_x}" or just "cursor_x"."""
        format = format if "#" in format else f"#{{{format}}}"
        return self.run("display-message", "-p", format).removesuffix("\n")

    def clipboard(self):
        """The text that was copied last, or an empty string."""
        return self.run("show-buffer", check=False)

    def keys(self, *names):
        self.run("send-keys", "--", *(r"\;" if name == ";" else name for name in names))

    def type(self, text):
        self.send_bytes(text.encode())

    def send_bytes(self, data):
        """Exactly these bytes, as if the terminal had sent them."""
        for start in range(0, len(data), BYTES_PER_COMMAND):
            self.run("send-keys", "-H", *data[start : start + BYTES_PER_COMMAND].hex(" ").split())

    def paste(self, text):
        data = text.encode() if isinstance(text, str) else text
        load = ("load-buffer", "-b", "input", "-")
        self.run(*load, ";", "paste-buffer", "-d", "-p", "-b", "input", stdin=data)

    def click(self, x, y, button=0):
        """Button 0 is left, 1 middle, 2 right."""
        self.send_bytes(_report(button, x, y) + _report(button, x, y, "m"))

    def find(self, text):
        """The cell where the text first begins, once it shows."""
        lines = self.wait_text(text).split("\n")
        y = next(y for y, line in enumerate(lines) if text in line)
        return text_width(lines[y].partition(text)[0]), y

    def click_on(self, text, button=0):
        x, y = self.find(text)
        self.click(x + text_width(text) // 2, y, button)

    def drag(self, x0, y0, x1, y1):
        halfway = _report(32, (x0 + x1) // 2, (y0 + y1) // 2)
        self.send_bytes(_report(0, x0, y0) + halfway + _report(32, x1, y1))
        self.send_bytes(_report(0, x1, y1, "m"))

    def wheel(self, x, y, up):
        self.send_bytes(_report(64 if up else 65, x, y))

    def resize(self, cols, rows):
        self.run("resize-window", "-x", cols, "-y", rows)

    def wait_text(self, text, timeout=PATIENCE):
        """Returns the screen that showed it."""
        return wait_for(
            lambda: text in (screen := self.screen()) and screen,
            lambda: f"{text!r} is not on the screen:\n{self.screen()}",
            timeout,
        )

    def wait_gone(self, text, timeout=PATIENCE):
        wait_for(
            lambda: text not in self.screen(),
            lambda: f"{text!r} is still on the screen:\n{self.screen()}",
            timeout,
        )


def _report(code, x, y, final="M"):
    return f"\x1b[<{code};{x + 1};{y + 1}{final}".encode()
