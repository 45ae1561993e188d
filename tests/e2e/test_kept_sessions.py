"""Kept sessions, from the app and the command line."""

import json
import time

from tests.support.app import App, save_host
from tests.support.kept import keeping_sshd, sockets, tmux, true_screen
from tests.support.proxy import FaultyProxy
from tests.support.soak import Soak
from tests.support.waiting import wait_for


def test_the_offer_takes_no_typing_and_its_key_keeps_the_first_pane(tmp_path):
    with keeping_sshd(tmp_path) as sshd:
        save_host(sshd)
        with App(tmp_path / "app", "connect", "web") as app:
            app.wait_text("Keep sessions on web?")
            app.enter("echo yKN-$((1+1))")
            app.wait_text("yKN-2")
            app.at_prompt()
            app.command("K")
            app.wait_pane(kept=True)
            app.enter("echo kept-$VAULTERM_KEPT")
            app.wait_text("kept-1")


def test_another_computer_lists_attaches_and_ends_a_session(tmp_path, monkeypatch):
    with keeping_sshd(tmp_path) as sshd:
        (sshd.home / "my site").mkdir()
        save_host(sshd, keep_session=True)
        with App(tmp_path / "first", "connect", "web") as first:
            first.at_prompt()
            first.enter("cd my*; echo from-$((1+1)); sleep 600")
            first.wait_pane(program="sleep")

        monkeypatch.setenv("VAULTERM_HOME", str(tmp_path / "elsewhere"))
        save_host(sshd, trusted=False)
        second = App(tmp_path / "second", "local")
        (listed,) = json.loads(second.cli("sessions", "web", "--json").stdout)
        assert (listed["program"], listed["cwd"]) == ("sleep", f"{sshd.home}/my site")
        assert abs(listed["started"] - time.time()) < 100
        with second:
            second.at_prompt()
            second.command("k")
            second.wait_text("No host is connected")
            second.type("h")
            second.wait_text("Show a Host")
            second.enter("web")
            second.wait_text("○ detached")
            second.keys("Enter")
            second.wait_text("from-2")
            second.command("k")
            second.wait_text("● here")
            second.type("x")
            second.wait_text("End this session on web?")
            second.type("y")
            wait_for(lambda: not sockets(sshd) and len(second.json("panes")) == 1)
            assert "no kept session 'x'" in second.cli("do", "session.attach", "web", "x").stderr


def test_a_paste_is_bracketed_as_the_program_asked_while_the_link_was_cut(tmp_path):
    def paste_after_cut(command, shown, text):
        proxy.refuse()
        proxy.cut()
        tmux(sshd, "send-keys", command, "Enter")
        wait_for(lambda: shown in true_screen(sshd))
        proxy.restore()
        app.wait_text(shown)
        app.paste(text)

    with keeping_sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        with App(tmp_path / "app", "connect", "web") as app:
            app.at_prompt()
            app.enter("echo wait-$?; read -r _; echo ended-$?")
            app.wait_text("wait-0")
            wait_for(lambda: b"?2004l".hex() in tmux(sshd, "show-options", "-wv", "@modes"))
            paste_after_cut("", "ended-0", "echo one-$?\necho two-$?")
            app.wait_text("echo two-$?")
            assert "one-0" not in true_screen(sshd)
            app.keys("Enter")
            app.wait_text("two-0")
            reader = 'echo reading-$?; read -r a; read -r b; echo "got ${#a} ${#b}"'
            paste_after_cut(reader, "reading-0", "abc\nde\n")
            app.wait_text("got 3 2")


def test_a_short_soak(tmp_path):
    with Soak(tmp_path, seed=1) as soak:
        soak.play_round("narrow", "run_job", "type_job", "use_tunnel", "stall", "cut")
        soak.play_round("run_job", "detach", "refuse", "kill_hub")
        soak.play_round()
