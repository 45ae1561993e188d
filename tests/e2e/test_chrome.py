import re

from tests.support.app import App, config_file
from tests.support.waiting import wait_for


def test_settings_apply_at_once_and_keys_can_be_rebound(tmp_path):
    with App(tmp_path, "local", size=(100, 50)) as app:
        app.at_prompt()
        app.command("s")
        app.wait_text("Right-click a pane where an agent runs")
        app.click_on("Color scheme")
        app.enter("Dracula")
        app.wait_pane(scheme="Dracula")
        app.click_on("Tunnels")
        app.wait_text("Press the new key")
        app.keys("e")
        wait_for(lambda: "page.tunnels: e" in config_file("settings.yaml").read_text())
        app.click_on("Prefix")
        app.wait_text("Press the new key")
        app.keys("C-a")
        app.wait_text("Ctrl-A")
        app.keys("C-a", "e")
        app.wait_text("No tunnels yet")


def test_the_tour_is_offered_once_and_takes_no_key_from_the_pane(tmp_path):
    with App(tmp_path, "local") as app:
        app.wait_text("Take the tour")
        app.at_prompt()
        app.enter("echo $((6*7))")
        app.wait_text("42")
        app.click_on("Take the tour")
        for stop in ("Hosts · 1", "Smart panes · 2", "Forwarding · 3", "The Inbox · 4"):
            app.wait_text(stop)
            app.keys("Enter")
        app.wait_gone("of 4")
    with App(tmp_path, "local") as app:
        assert "Take the tour" not in app.wait_text("Commands")


def test_a_split_and_a_dialog_survive_a_real_terminal_of_one_cell(tmp_path):
    with App(tmp_path, "local") as app:
        app.at_prompt()
        app.command("|")
        app.at_prompt(1)
        app.command("Space")
        for size in ((200, 50), (5, 3), (1, 1), (100, 30)):
            app.resize(*size)
            assert app.json("panes")
        app.wait_text("Command Center")
        app.send_bytes(b"\x1b[27u")
        app.enter("echo $((6*7))")
        app.wait_text("42")


def test_no_color_leaves_the_chrome_without_colour(tmp_path):
    with App(tmp_path, env={"NO_COLOR": "1"}) as app:
        app.wait_text("Local shell")
        assert not re.search(r"\x1b\[[0-9;]*[34]8[;:]", app.ansi())
        assert "\x1b[7m" in app.ansi() or ";7m" in app.ansi()
