import os
import socket
import sys

import pytest
from PIL import Image

from tests.e2e.test_terminal import record
from tests.support.app import App, save_host
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.repositories import git
from tests.support.waiting import wait_for
from vaulterm.workspace.windows.window import HOLD_KEYS_SECONDS

CTRL_CLICK, RIGHT_CLICK = 16, 2
FOLDER = "it's $(touch planted) app"
PROGRAM = "int main(void) {\n  int a = 1;\n\n  oops = a;\n}\n"
PLOT_BLUE = (31, 119, 180)


@pytest.fixture
def project(sshd):
    (sshd.home / FOLDER / "src").mkdir(parents=True)
    return sshd.home / FOLDER


def test_a_compilers_error_opens_in_vim_at_its_line_by_one_click(web, sshd, project):
    (project / "src/app.c").write_text(PROGRAM)
    (project / "run.py").write_text("\n\n1 / 0\n")
    (sshd.home / "src").mkdir()
    (sshd.home / "src/app.c").write_text("another file of that name")
    (sshd.home / ".bash_profile").write_text(f"export EDITOR='{require('vim')} -Nu NONE'\n")
    web.enter(f"cd it*; {require('gcc')} src/app.c; echo gone.c:$((4+5))")
    web.wait_text("gone.c:9")
    web.wait_pane(cwd=str(project), state="idle")
    web.enter("cd")  # what was printed still means the files of the folder that was left
    web.wait_pane(cwd=str(sshd.home))
    web.click_on("app.c:4:3", CTRL_CLICK)
    web.wait_text("│int main")
    web.enter("iHERE\x0f:wq")
    web.wait_gone("╭")
    assert (project / "src/app.c").read_text() == PROGRAM.replace("oops", "HEREoops")

    web.click_on("gone.c:9", CTRL_CLICK)
    web.wait_text("There is no file gone.c on web.")

    web.enter(f"clear; {sys.executable} it*/run.py")
    web.wait_text("ZeroDivisionError")
    web.command("F")
    web.wait_text("run.py:3")
    web.keys("Enter")
    web.wait_text("│1 / 0")
    web.enter("I# \x0f:wq")
    web.wait_gone("╭")
    assert (project / "run.py").read_text() == "\n\n# 1 / 0\n"
    assert not list(sshd.home.rglob("planted"))

    # Behind a typed ssh, a path means a file of another machine.
    web.enter(f"clear; {require('ssh')} -F none -o 'ProxyCommand sleep 60' elsewhere")
    web.wait_pane(kind="remote")
    refused = web.cli("do", "path.open", project / "run.py")
    assert refused.returncode and "another machine" in refused.stderr


def test_pictures_and_markdown_are_viewed_and_nothing_is_run_or_fetched(tmp_path, sshd, project):
    Image.new("RGB", (640, 480), PLOT_BLUE).save(project / "plot.png")
    (project / "fake.png").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (project / "fake.png").chmod(0o755)
    (project / "a.out").write_bytes(b"\x7fELF\0\0")
    save_host(sshd, keep_session=True)
    with socket.create_server(("127.0.0.1", 0)) as server, App(tmp_path, "connect", "web") as app:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        filler = "".join(f"Step {number}.\n\n" for number in range(60))
        (project / "plan.md").write_text(f"# The **plan**\n\n![a]({url}/a.png)\n\n{filler}")
        app.at_prompt()
        app.enter("cd it*; clear; echo Wrote plot.png, fake.png and plan.md:105.")
        app.wait_pane(cwd=str(project))

        app.click_on("plot.png,", CTRL_CLICK)
        app.wait_text("640 × 480")
        wait_for(lambda: app.ansi().count("2;{};{};{}".format(*PLOT_BLUE)) >= 10, app.screen)
        app.keys("q")
        app.wait_gone("640 × 480")

        app.click_on("fake.png", RIGHT_CLICK)
        app.click_on("Open This Path")
        app.wait_text("The picture is damaged, or is not")
        app.keys("q")
        app.wait_gone("╭")

        app.click_on("plan.md", CTRL_CLICK)
        assert "Step 2." not in app.wait_text("Step 50.")
        app.keys("Home")
        app.wait_text("The plan")
        app.wait_text(f"[picture: a] ({url}/a.png)")
        app.keys("q")

        app.command("e")
        app.click_on("plot.png ")
        app.keys("v")
        app.wait_text("640 × 480")
        app.keys("q")
        app.wait_text("▌plot.png")

        git(project, "init", "-q")
        app.command("V")
        app.click_on("? plot.png")
        app.keys("o")
        app.wait_text("640 × 480")
        app.keys("q")
        app.wait_text("Review")

        Image.new("RGB", (10, 9000)).save(project / "tall.png")
        app.cli("do", "path.open", "tall.png")
        app.wait_text("10 × 9000")
        app.keys("q")
        with (project / "huge.png").open("wb") as huge:
            huge.truncate(1 << 30)
        app.cli("do", "path.open", "huge.png")
        app.wait_text("huge.png: it is over the limit of 64 MB")
        app.keys("q")

        refused = app.cli("do", "path.open", "a.out")
        assert refused.returncode == 1 and "is not text" in refused.stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not {"ran", "opened"} & set(os.listdir(tmp_path))


def test_over_a_slow_link_keys_and_clicks_go_where_they_were_meant(tmp_path, sshd):
    (sshd.home / "notes.txt").write_text("first note")
    (sshd.home / "brief.txt").touch()
    (sshd.home / ".bash_profile").write_text("export EDITOR=less\n")
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            printed = r"\x1b[?1000;1006hself.value notes.txt brief.txt\r\n\x1b]52;c;?\x07"
            heard = record(app, tmp_path, printed)
            heard(empty_clipboard := b"\x1b]52;c;\x07")
            proxy.delay = 0.15

            app.click_on("self.value", CTRL_CLICK)  # no such file, so the program gets the click
            heard(click := empty_clipboard + b"\x1b[<16;6;1M\x1b[<16;6;1m")

            app.command("F")
            app.wait_text("▌brief.txt")
            (sshd.home / "brief.txt").unlink()
            app.keys("Enter")
            app.wait_text("There is no file")

            proxy.delay = 0.3 * HOLD_KEYS_SECONDS  # longer in all than keys are held back
            app.click_on("notes.txt", CTRL_CLICK)
            app.type("x")
            heard(click + b"x")
            proxy.delay = 0.15
            app.wait_text("moved on")
            app.click_on("notes.txt", CTRL_CLICK)
            app.wait_text("│first note")
