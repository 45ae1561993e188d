"""The Inbox in a real terminal, at its smallest."""

import contextlib
import os
import re
import signal

from tests.agents import stand_in
from tests.support.app import App, save_host
from tests.support.proxy import FaultyProxy
from tests.support.waiting import wait_for


def test_a_command_is_read_whole_approved_and_followed_up_at_40_by_12(tmp_path, sshd):
    save_host(sshd)  # so that offers are waiting, which must not cover it
    said = sshd.home / "said"
    with App(tmp_path, "connect", "web", size=(40, 12)) as app:
        app.at_prompt()
        app.enter(stand_in.install(sshd.home))
        app.wait_text("\n❯")
        app.command("i")
        app.wait_text("No agent is waiting")
        app.cli("send", "p1", "long command", "--enter")

        pages = [app.wait_text("rm -rf build")]
        assert "Do you want to proceed?" in pages[0] and "2  No" in pages[0]
        while below := re.search(r"↓ \d+ more line", pages[-1]):
            app.keys("Space")
            app.wait_gone(below[0])
            pages.append(app.screen())
        assert set(re.findall(r"step (\d+)", "".join(pages))) == set(map(str, range(2, 13)))
        assert len(pages) > 1 and "touch made.txt" in pages[-1]

        app.keys("Home")
        app.resize(40, 5)
        wait_for(lambda: re.search(r"Bash command +↓ 13 more", app.screen()), app.screen)
        app.resize(40, 4)
        app.wait_text("No room")
        app.keys("n")
        app.resize(40, 12)
        app.wait_text("rm -rf build")

        app.keys("Tab", "y")  # an entry that the user chooses takes a key at once
        app.wait_text("Type the next prompt")
        app.type("rwonder\r")
        app.wait_text("or drop it?")
        assert said.read_text() == "long command\nYes\nwonder\n"


def test_a_refused_reply_says_why_and_stays_in_its_box(tmp_path):
    with App(tmp_path, "local", size=(40, 12)) as app:
        app.at_prompt()
        app.enter("sh -c 'printf \"Name: \"; read name'")
        app.command("i")
        app.wait_text("Type a reply")
        app.type("rtouch ran")
        app.wait_text("touch ran")
        app.cli("send", "p1", "\x03")
        app.at_prompt()
        app.keys("Enter")
        assert "touch ran" in app.wait_text("Nothing was sent")
        assert "touch ran" not in app.cli("read", "p1").stdout


def test_a_window_that_is_killed_gives_a_stretched_pane_its_height_back(tmp_path):
    with App(tmp_path, "local") as app:
        app.at_prompt()
        app.enter(stand_in.install(tmp_path))
        app.wait_text("\n❯")
        app.enter("huge command")
        app.wait_text("Do you want to proceed?")
        app.command("i")
        app.wait_text("rm -rf build")
        os.kill(app.pid, signal.SIGKILL)
        wait_for(lambda: "rm -rf build" not in app.cli("read", "p1").stdout)
        assert "more lines" in app.cli("read", "p1").stdout


def test_text_typed_with_no_box_open_picks_nothing(tmp_path):
    (tmp_path / "precious").touch()
    with App(tmp_path, "local") as app:
        app.at_prompt()
        app.enter("PS1='$ '; clear")
        wait_for(lambda: app.cli("read", "p1").stdout.strip() == "$")
        app.enter("seq 100; rm -i precious")
        app.command("i")
        excerpt = r"\$ seq 100.*\n +1\n(.*\n)+ +↓ .*more lines.*\n +98\n +99\n +100\n"
        wait_for(lambda: re.search(excerpt, app.screen()), app.screen)  # a frame can come in parts
        app.type("blue1sky\r")
        app.wait_text("Those keys were not sent")
        app.keys("Escape")
        app.wait_gone("Agent Inbox")
        app.enter("n")
        app.at_prompt()
        assert (tmp_path / "precious").exists()


@contextlib.contextmanager
def far_app(tmp_path, sshd):
    with FaultyProxy(sshd.port, delay=0.15) as proxy:
        save_host(sshd, port=proxy.port, trusted=False)
        with App(tmp_path, "connect", "web") as app:
            app.wait_text("Trust this key")
            app.keys("y")
            app.at_prompt()
            yield app


def ask_in(app, pane, script):
    app.cli("send", pane, f"clear; sh -c '{script}'", "--enter")
    app.cli("wait", pane, "--state", "needs_you", "--timeout", "20")


def asking(words, file):
    return f'printf "{words} [y/N] "; read line; echo $line >{file}'


def test_far_a_reply_goes_to_its_own_question_while_an_answer_is_on_its_way(tmp_path, sshd):
    first, second = sshd.home / "first", sshd.home / "second"
    with far_app(tmp_path, sshd) as app:
        ask_in(app, "p1", asking("Clean up?", first))
        ask_in(app, app.cli("do", "tab.new").stdout.strip(), asking("Drop the database?", second))
        app.command("i")
        app.wait_text("Type a reply")
        app.type("y\trno")
        app.wait_text("Sent to")
        wait_for(first.exists)
        assert " ›  no" in app.screen()
        app.keys("Enter")
        wait_for(lambda: second.exists() and second.read_text())
        assert (first.read_text(), second.read_text()) == ("y\n", "no\n")


def test_far_a_question_is_chosen_over_a_finished_turn_unless_the_user_moved(tmp_path, sshd):
    go = sshd.home / "go"
    pause = f"until rm {go} 2>/dev/null; do sleep 0.2; done"
    with far_app(tmp_path, sshd) as app:
        app.enter(stand_in.install(sshd.home))
        app.wait_text("\n❯")
        app.enter("wonder")
        app.wait_pane(reason="finished")
        script = f"; {pause}; ".join(asking(each, "said") for each in ("One?", "Two?", "Three?"))
        ask_in(app, app.cli("do", "tab.new").stdout.strip(), script)
        app.command("i")
        app.wait_text("Type a reply")
        app.keys("y")
        app.wait_text("▌✓ Claude Code")
        go.touch()
        assert "Two? [y/N]" in app.wait_text("▌● ")

        app.keys("Tab")
        app.wait_text("or drop it?")
        app.keys("Tab")
        app.wait_text("One? [y/N] y")
        app.keys("y")
        app.wait_text("▌✓ Claude Code")
        app.keys("Home")
        go.touch()
        assert "▌✓ Claude Code" in app.wait_text("Three? [y/N]")
