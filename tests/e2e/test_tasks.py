"""Two tasks in a real terminal. tests/agents/try_tasks.py has the real agent."""

import re
import sys
from pathlib import Path

from tests.agents import stand_in, tasks
from tests.support.app import App, config_file, save_host
from tests.support.kept import keeping_sshd
from tests.support.repositories import git, new_repository, write_files
from tests.support.waiting import wait_for

FILES = {".gitignore": "said\n.env\nready\n", ".worktreeinclude": ".env\n"}
DEV_SERVER = """\
import http.server as h
server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
print(f"Local: http://localhost:{server.server_port}/notes.py", flush=True)
server.serve_forever()
"""


def two_tasks(app, main, work, model_has, look=lambda: None):
    """`work(pane, folder)` sees to it that the agent there writes notes.py, and then rests."""
    write_files(main, {".env": "KEY=1\n"})
    write_files(main.parent, {"serve.py": DEV_SERVER})
    app.at_prompt()
    app.enter("cd ~/app")
    app.wait_pane(cwd=str(main))
    app.command("B")
    app.type("keep\r\rWrite the short file\r")
    app.wait_text("Set-up line for this repository")
    look()
    app.enter("cp .env ready")
    app.wait_pane(1, agent="claude", tab_name="keep", kept=True)
    app.command("B")
    app.type("drop\r\rWrite the long file\r")
    app.wait_pane(2, agent="claude", tab_name="drop", kept=True)
    keep, drop = (Path(f"{main}.tasks", name) for name in ("keep", "drop"))
    assert (drop / "ready").read_text() == "KEY=1\n"
    work("p2", keep)
    work("p3", drop)
    assert not git(main, "status", "-s")

    for count, tab in enumerate("23", 1):
        app.command(tab)
        app.command("-")
        app.at_prompt(count * 2)
        app.enter(f"{sys.executable} ~/serve.py")
        app.wait_text("Forward and open")
        app.command("o")
        app.opened(count)
        app.command("Up")
    (short_url, short), (long_url, long) = app.opened(1), app.opened(2)
    assert short_url != long_url and short.endswith("'line 5')") and long.endswith("'line 120')")

    app.command("V")
    app.wait_text("+120")
    app.keys("Escape")
    app.wait_gone("+120")
    app.command("E")
    app.wait_text("1 uncommitted file")
    look()
    app.type("jv")
    assert "since main" in app.wait_text("+5")
    app.wait_text("print('line 5')")  # the diff comes after the list of files
    app.type("jcSay hello here\r")
    app.wait_text("Send")
    look()
    app.type("s")
    app.wait_text("Pasted 1 comment")
    app.keys("Enter")
    wait_for(lambda: model_has("notes.py:2\n> print('line 2')\nSay hello here"), app.screen)

    app.choose("Merge Task")
    assert "notes.py" in app.wait_text("Merge keep into main?")
    look()
    app.type("y")
    app.wait_text("Commit message")
    app.keys("Enter")
    app.wait_text("Merged keep into main.")
    assert len((main / "notes.py").read_text().splitlines()) == 5 and not keep.exists()

    app.command("E")
    app.wait_text("1 behind")
    app.type("x")
    app.wait_text("Discard drop?")
    look()
    app.type("y")
    (ref,) = re.findall(r"refs/vaulterm/saved/\S+\w", app.wait_text("Discarded drop."))
    app.wait_text("has no tasks")
    look()
    assert git(main, "show", f"{ref}:notes.py").endswith("'line 120')") and not drop.exists()
    assert git(main, "branch") == "* main" and not git(main, "status", "-s")
    assert [pane["id"] for pane in app.json("panes")] == ["p1"]


def test_a_script_gets_the_pane_on_stdout_and_the_remarks_on_stderr(web, sshd):
    write_files(new_repository(sshd.home / "app", {"a": ""}), {"a": "uncommitted"})
    web.enter("cd app")
    made = web.cli("do", "task.new", "fix", str(stand_in.install(sshd.home)))
    assert made.stdout == "p2\n" and "without the uncommitted changes" in made.stderr


def test_two_tasks_are_reviewed_and_one_is_merged_and_the_other_discarded(tmp_path):
    def work(pane, folder):
        size, lines = ("short", 5) if pane == "p2" else ("long", 120)
        wait_for(lambda: f"Claude Code Write the {size} file" in app.cli("read", pane).stdout)
        write_files(folder, {"notes.py": tasks.numbered("print('line {}')", lines)})

    def model_has(text):
        return any(text in each.read_text() for each in sshd.home.glob("app.tasks/keep/said"))

    with keeping_sshd(tmp_path) as sshd:
        save_host(sshd)
        config_file("settings.yaml").write_text("keep_session: false\n")
        stand_in.install(sshd.home)
        write_files(sshd.home, {".bash_profile": "PS1='$ '; PATH=~:$PATH\n"})
        with App(tmp_path, "connect", "web", size=(80, 24)) as app:
            two_tasks(app, new_repository(sshd.home / "app", FILES), work, model_has)
