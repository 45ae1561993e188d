"""The real app, over SSH, with the real agents and the fake model. The suite does not run these:

    AGENTS_PATH=/opt/agents/bin pytest tests/agents/try_app.py -s

Run it where only loopback can be reached, as under `unshare -n` with `lo` up. LINK_DELAY slows the
link, in seconds; KEPT=1 makes the session a kept one; SCREENS names a folder for each screen seen.
"""

import os
import re
import shlex
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.agents import fake_model, homes
from tests.agents.record import READY, stop_daemons
from tests.support.app import App, save_host
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(400)
SIZES = [(80, 24), (40, 12)]
OTHERS = ["codex", "gemini", "qwen", "opencode", "kilo", "copilot", "kimi", "cn", "vibe", "aider"]
OTHERS += ["crush", "cline --auto-approve false"]  # these two cannot resume
SETTLE_SECONDS = 0.8  # longer than the Inbox ignores keys for


class Trial:
    def __init__(self, app, sshd, link):
        self.app, self.link, self.home = app, link, sshd.home

    def start(self, command):
        """The agent in tab 1, past its first questions, and the Inbox over tab 2."""
        app = self.app
        app.at_prompt()
        app.enter(f"cd ~/app; clear; {command}")
        self.wait(lambda pane: pane["agent"])
        app.command("c")
        app.at_prompt(1)
        app.command("i")
        while True:
            wait_for(lambda: re.search(f"(?i)❯|trust|{READY}", self.read()), self.read, 200)
            time.sleep(4)
            if "any other key to close" in self.read():  # Cline's advertisement
                app.cli("send", "p1", "\x1b")
            elif "Enter Pick" in app.screen():
                app.keys("1")
                app.wait_gone("Enter Pick")
            else:
                return

    def read(self):
        return self.app.cli("read", "p1").stdout

    def wait(self, condition):
        wait_for(lambda: any(map(condition, self.app.json("panes")[:1])), self.read)

    def give(self, task):
        self.app.cli("send", "p1", task)
        wait_for(lambda: task in self.read(), self.read)
        self.app.cli("send", "p1", "", "--enter")

    def see(self, text):
        self.app.wait_text(text, 90)
        time.sleep(SETTLE_SECONDS)
        print(self.app.screen())
        if folder := os.environ.get("SCREENS"):  # for scripts/picture.py
            Path(folder, f"{time.time_ns()}.ansi").write_text(self.app.ansi())

    def everything(self):
        """Page through the subject, and give all that was shown."""
        pages = [self.app.screen()]
        while "more line" in pages[-1]:
            self.app.keys("NPage")
            wait_for(lambda: self.app.screen().split("\n")[2:] != pages[-1].split("\n")[2:])
            pages.append(self.app.screen())
        return "\n".join(pages)

    def transcript(self):
        return "".join(file.read_text() for file in self.home.glob(".claude/projects/*/*.jsonl"))


@pytest.fixture
def model():
    server = fake_model.make_server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


@pytest.fixture
def trial(request, tmp_path, model):
    size, delay = getattr(request, "param", (100, 30)), float(os.environ.get("LINK_DELAY", "0"))
    with Sshd(tmp_path) as sshd, FaultyProxy(sshd.port, delay=delay) as link:
        homes.prepare(sshd.home, model)
        homes.skip_first_questions(sshd.home)
        profile = f"PS1='$ '; PATH={os.environ['AGENTS_PATH']}:$PATH; . ~/agents.env\n"
        (sshd.home / ".bash_profile").write_text(profile)
        save_host(sshd, port=link.port, trusted=False, keep_session="KEPT" in os.environ)
        (Path.home() / ".ssh").mkdir()
        known = sshd.known_hosts_line.replace(str(sshd.port), str(link.port), 1)
        (Path.home() / ".ssh/known_hosts").write_text(known)
        try:
            with App(tmp_path, "connect", "web", size=size) as app:
                yield Trial(app, sshd, link)
        finally:
            stop_daemons(sshd.home)


def shows_all(text, pattern, numbers):
    return set(map(int, re.findall(pattern, text))) >= set(numbers)


@pytest.mark.parametrize("trial", SIZES, indirect=True, ids=str)
def test_claude_codes_dialogs(trial):
    app = trial.app
    trial.start("claude")
    for task, steps in (("long command", 13), ("huge command", 150)):
        trial.give(task)
        app.wait_text("1 waiting", 90)  # until then, the last turn's entry shows the live screen
        trial.see("rm -rf build")
        assert shows_all(trial.everything(), r"echo step (\d+)", range(2, steps))
        app.keys("y")
        trial.see("Type the next prompt")
    assert (trial.home / "app/made.txt").exists()

    app.type("rlong file\r")
    trial.see("Create file")
    assert shows_all(trial.everything(), r"line (\d+)'", range(1, 121))
    app.keys("1")
    trial.see("Type the next prompt")

    app.type("rask twice\r")
    trial.see("Which colour?")
    app.type("rGreen\r")
    trial.see("Which checks?")
    app.type("13")
    trial.see("[✓] Tests")
    app.keys("5")
    trial.see("Submit answers")
    app.keys("1")
    trial.see("Type the next prompt")
    assert "Green" in trial.transcript() and "Lint, Tests" in trial.transcript()

    app.type("rwonder\r")
    trial.see("drop it?")
    app.type("rbe busy\r")
    trial.wait(lambda pane: pane["state"] == "running" and "retrying" in (pane["note"] or ""))
    trial.see("Type the next prompt")
    app.type("rbreak down\r")
    trial.wait(lambda pane: pane["mark"] == "failed")
    trial.see("refused")


@pytest.mark.parametrize("trial", SIZES, indirect=True, ids=str)
def test_claude_codes_plan(trial):
    trial.start("claude --permission-mode plan")
    trial.give("plan it")
    trial.see("Ready to code?")
    trial.see("more line")
    assert shows_all(trial.everything(), r"step (\d+)", range(1, 61))
    trial.app.type("rLeave out step 7\r")
    wait_for(lambda: "Leave out step 7" in trial.transcript(), trial.read)


def test_claude_code_in_tmux_says_what_it_cannot_show(trial):
    trial.start("tmux new claude")
    trial.give("huge command")
    trial.see("lines of this cannot be read from here")
    trial.app.keys("n")
    trial.see("Type the next prompt")
    trial.app.type("rlong command\r")
    trial.see("Do you want to proceed?")
    trial.see("rm -rf build")
    trial.app.keys("y")
    wait_for((trial.home / "app/made.txt").exists)


@pytest.mark.parametrize("agent", OTHERS)
def test_a_command_taller_than_the_pane_is_whole_or_said_to_be_cut(trial, agent):
    trial.start(agent)
    trial.give("huge command")
    trial.see("Enter Pick")
    time.sleep(3)  # for it to draw itself again, taller
    trial.see("rm -rf build")
    shown = trial.everything()
    whole = shows_all(shown, r"echo step (\d+)", range(2, 150))
    print("whole" if whole else "cut")
    assert whole or re.search("cannot be read|out of view|cut this short", shown)
    trial.app.keys("1")
    trial.see("Type the next prompt")
    assert (trial.home / "app/made.txt").exists()


@pytest.mark.parametrize("agent", ["claude", "aider"])  # the others open a picker
def test_a_conversation_is_resumed_after_a_lost_link(trial, agent):
    app = trial.app
    trial.start(agent)
    trial.give("wonder")
    trial.see("drop it?")
    trial.see("Type the next prompt")
    app.keys("g")
    trial.link.cut()
    trial.see("conversation?")
    app.enter("clear")
    app.wait_gone("drop it?")
    app.at_prompt()
    app.command("R")
    trial.see("Restored previous conversation" if agent == "aider" else "drop it?")


def test_claude_codes_hooks_on_this_computer(request, tmp_path, model):
    """Inside tmux, which drops the status reports that would come before the hooks."""
    homes.prepare(Path.home(), model)
    homes.skip_first_questions(Path.home())
    tmux = ["tmux", "-S", f"{tmp_path}/t"]
    request.addfinalizer(lambda: subprocess.run([*tmux, "kill-server"], check=False))
    with App(tmp_path, "local") as app:

        def reported(words):
            def explained():
                return app.cli("explain", "p1").stdout

            wait_for(lambda: re.search(f"hook.*{words}", explained()), app.screen, 90)

        def give(task):
            app.type(task)
            app.wait_text(task)
            app.keys("Enter")

        assert app.cli("hooks", "install").returncode == 0
        app.at_prompt()
        path = os.environ["AGENTS_PATH"]
        names = ("HOME", "PATH", "TERM", "LANG", "PYTHONPATH", "VAULTERM_HOME", "LC_VAULTERM_PANE")
        kept = " ".join(f'{name}="${name}"' for name in names)
        start = f". ~/agents.env; cd ~/app; {shlex.join(tmux)} -u new {path}/claude"
        app.enter(f"env -i {kept} sh -c '{start}'")
        app.wait_text("mode on", 90)
        give("make a file")
        reported("prompt submitted")
        reported("asking: Claude needs your permission")
        app.type("1")
        reported("turn over")
        reported("waiting for your input")
        give("break down")
        reported("API Error: 400")
