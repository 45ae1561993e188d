"""The real app in tmux, with a browser that fetches what it is given."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.hubs import end_hubs
from tests.support.programs import require
from tests.support.tmux import Tmux
from tests.support.waiting import wait_for
from vaulterm.config.paths import Paths
from vaulterm.config.state import StateStore
from vaulterm.transport.ssh.server_limits import PROVEN

ROOT = Path(__file__).parents[2]
VAULTERM = (sys.executable, "-m", "vaulterm")

# Written from a description of Vite's banner, with the port in bold inside the address.
FAKE_NPM = r"""#!/bin/sh
printf '\n  VITE ready\n\n  Local:   http://localhost:\033[1m%s\033[22m/\n' {port}
trap 'kill $!' HUP INT TERM  # httpd itself would outlive a hang-up
{busybox} httpd -f -p '{bind}:{port}' -h {site} &
wait
"""


def config_file(name):
    path = Path(os.environ["VAULTERM_HOME"]) / name
    path.parent.mkdir(exist_ok=True)
    return path


def trust(sshd):
    folder = Path.home() / ".ssh"
    folder.mkdir(exist_ok=True)
    with (folder / "known_hosts").open("a") as file:
        file.write(sshd.known_hosts_line + "\n")


def mark_proven(sshd, port=None):
    """Record the server as known to allow many sessions, so that a cut is not blamed on it."""
    with socket.create_connection(("127.0.0.1", sshd.port)) as greeter, greeter.makefile() as lines:
        own_version = lines.readline().strip()
    state = StateStore(Paths.from_environment())
    for version in (own_version, "OpenSSH master"):
        server = f"{sshd.user}@127.0.0.1:{port or sshd.port} {version}"
        asyncio.run(state.servers.set(server, PROVEN))


def save_host(sshd, name="web", *, trusted=True, **values):
    """Appends to hosts.yaml. Returns the file."""
    path = config_file("hosts.yaml")
    entry = {"address": "127.0.0.1", "port": sshd.port, "user": sshd.user}
    entry |= {"identity_file": str(sshd.key_file), **values}
    lines = "".join(f"    {key}: {json.dumps(value)}\n" for key, value in entry.items())
    before = path.read_text() if path.exists() else "# My hosts\nhosts:\n"
    path.write_text(f"{before}  {name}:  # keep me\n{lines}")
    if trusted:
        trust(sshd)
    return path


def install_dev_server(home, port, *, bind="127.0.0.1", page="hello from the server"):
    """A project in ~/app/web, and an `npm` in the returned folder that serves it."""
    site, programs = home / "app" / "web", home / "bin"
    site.mkdir(parents=True)
    programs.mkdir(exist_ok=True)
    (site / "index.html").write_text(page)
    npm = programs / "npm"
    npm.write_text(FAKE_NPM.format(port=port, bind=bind, site=site, busybox=require("busybox")))
    npm.chmod(0o755)
    return programs


class App(Tmux):
    def __init__(
        self, folder, *arguments, program=VAULTERM, wrap=(), env=None, leave_hub=False, **options
    ):
        """Leaving it ends the hub too, unless `leave_hub` says that other windows need it."""
        self._leave_hub = leave_hub
        self._vaulterm = [str(word) for word in program]
        self._opened = Path(folder) / "opened"
        browser = Path(folder) / "browser"
        browser.parent.mkdir(parents=True, exist_ok=True)
        browser.write_text(
            f'#!/bin/sh\npage=$({require("curl")} -sg --noproxy "*" "$1" | tr -d "\\n")\n'
            f'printf "%s %s\\n" "$1" "$page" >> {self._opened}\n'
        )
        browser.chmod(0o755)
        self._environment = {"PYTHONPATH": str(ROOT) if program is VAULTERM else ""}
        env = {
            "BROWSER": str(browser),
            "SHELL": require("bash"),
            **self._environment,
            **(env or {}),
        }
        super().__init__(folder, [*wrap, *self._vaulterm, *arguments], env=env, **options)

    def __enter__(self):
        super().__enter__()
        # With no client attached, tmux would report that the window has no focus.
        self.run("set", "-s", "focus-events", "off")
        return self

    def __exit__(self, *exception):
        super().__exit__(*exception)
        if not self._leave_hub:
            end_hubs()
        log = Path(os.environ["VAULTERM_HOME"]).rglob("*.log")
        logged = "".join(file.read_text() for file in log)
        assert 'File "' not in logged, logged

    def cli(self, *arguments):
        command = [*self._vaulterm, *map(str, arguments)]
        env = os.environ | self._environment
        return subprocess.run(command, capture_output=True, text=True, env=env, cwd=self._cwd)

    def json(self, listing):
        done = self.cli(listing, "--json")
        return json.loads(done.stdout) if done.returncode == 0 else []

    def wait_pane(self, index=0, **wanted):
        def matching():
            panes = self.json("panes")[index : index + 1]
            return next((pane for pane in panes if wanted.items() <= pane.items()), None)

        return wait_for(matching, lambda: f"{wanted}\n{self.json('panes')}\n{self.screen()}")

    def at_prompt(self, index=0):
        pane = self.wait_pane(index, kind="shell", state="idle")
        done = self.cli("wait", pane["id"], "--state", "idle", "--timeout", 20)
        assert done.returncode == 0, done.stderr
        return pane

    def command(self, *keys):
        self.keys("C-]", *keys)

    def enter(self, text):
        self.type(f"{text}\r")

    def choose(self, title):
        """Run a command from the Command Center."""
        self.command("Space")
        self.enter(title)

    def opened(self, count=1):
        """The address that the browser was given, and the page that it got."""

        def lines():
            found = self._opened.read_text().splitlines() if self._opened.exists() else []
            return found if len(found) >= count else None

        return tuple(wait_for(lines, self.screen)[count - 1].split(" ", 1))

    def wait_exit(self):
        wait_for(lambda: self.variable("pane_dead") == "1", self.screen)
