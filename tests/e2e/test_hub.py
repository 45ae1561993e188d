"""The hub and its windows, as real processes in real terminals."""

import contextlib
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.support.accounts import throwaway_account
from tests.support.app import ROOT, App, config_file, install_dev_server, save_host
from tests.support.hubs import hubs, is_running
from tests.support.sshd import free_port
from tests.support.waiting import wait_for
from vaulterm.base.attach_protocol import SOCKET_NAME, encode_message
from vaulterm.client.attach import connect_to_hub

WRAP = ["sh", "-c", 'stty -g > before; "$@"; s=$?; stty -g > after; echo gone $s; read x', "sh"]
MODES = "#{alternate_on}#{mouse_any_flag}#{keypad_flag}#{cursor_flag}#{wrap_flag}"


@pytest.fixture
def window(tmp_path):
    """Opens one more window, in a shell that outlives it."""
    with contextlib.ExitStack() as stack:
        folders = (tmp_path / f"window{n}" for n in range(10))

        def open_window(*arguments, **options):
            app = App(next(folders), *arguments, wrap=WRAP, leave_hub=True, **options)
            return stack.enter_context(app)

        yield open_window


def launch_of(app):
    return wait_for(lambda: psutil.Process(app.pid).children())[0]


def assert_usable(app):
    wait_for(lambda: app.variable(MODES) == "00011", app.screen)
    after = Path(app.variable("pane_current_path")) / "after"
    wait_for(after.exists)
    tty = os.open(app.variable("pane_tty"), os.O_RDONLY | os.O_NOCTTY)
    try:
        modes = subprocess.check_output(["stty", "-g"], stdin=tty, text=True)
    finally:
        os.close(tty)
    assert modes == after.with_name("before").read_text()


def wait_windows(app, count):
    wait_for(lambda: [each["windows"] for each in app.json("instances")] == [count], app.screen)


def fetch(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://localhost:{port}/", timeout=10).read().decode()


def test_work_goes_on_with_no_window_and_comes_back_as_it_was(window, sshd, tmp_path):
    port, news = free_port(), tmp_path / "news"
    programs = install_dev_server(sshd.home, port)
    save_host(sshd, keep_session=False)
    command = json.dumps(["sh", "-c", 'cat >> "$0"', str(news)])
    config_file("settings.yaml").write_text(f"notifications: {{command: {command}}}\n")
    first = window("connect", "web")
    first.at_prompt()
    first.enter(f"seq 500; {programs}/npm run dev")
    first.wait_text(f"Forward and open :{port}")
    first.command("o")
    first.opened()
    (tunnel,) = first.json("tunnels")
    first.command("l")
    local = first.at_prompt(1)
    os.mkfifo(go := tmp_path / "go")
    first.enter(f'sh -c \'cat {go}; printf "Delete it? [y/N] "; read a; echo "<$a>"\'')
    first.wait_pane(1, state="running")

    first.run("kill-server")
    wait_windows(first, 0)
    assert fetch(tunnel["listen"]) == "hello from the server"
    go.write_text("")
    told = json.loads(wait_for(lambda: news.exists() and news.read_text()).splitlines()[0])
    assert (told["event"], told["id"], told["mark"]) == ("news", local["id"], "waiting")

    second = window()
    second.wait_text("Delete it? [y/N]")
    second.enter("y")
    second.wait_text("<y>")
    second.command("1")
    second.wait_text("VITE ready")
    assert "\n1\n2\n3\n" in second.cli("read", "p1", "--lines", 600).stdout
    assert sshd.logins() == 1 and second.json("tunnels")[0]["state"] == "listening"


def test_an_idle_hub_ends_with_its_terminal_but_not_on_detach(window, sshd):
    save_host(sshd, keep_session=False)
    first = window("connect", "web")
    first.at_prompt()
    first.command("D")
    assert "`vaulterm` brings it back" in first.wait_text("gone 0")
    assert_usable(first)
    assert "needs a window" in first.cli("do", "page.hosts").stderr
    second = window()
    wait_windows(second, 1)
    (hub,) = hubs()
    assert second.json("instances")[0]["pid"] == hub.pid
    second.run("kill-server")
    wait_for(lambda: not is_running(hub) and not sshd.processes(), sshd.processes)


def test_launches_at_once_make_one_hub_and_a_stalled_window_slows_no_other(window):
    small, stalled, large = (window("local", size=size) for size in ((60, 12), (90, 30), (120, 40)))
    wait_windows(large, 3)
    assert len(hubs()) == 1
    large.at_prompt(2)
    for app in (small, stalled, large):
        app.command("1")
    server = psutil.Process(int(stalled.variable("pid")))
    server.suspend()
    try:
        large.enter("seq 300000; stty size")
        large.wait_text("37 120")
        small.wait_text("37 120")
        small.enter("stty size")
        large.wait_text("9 60")
    finally:
        server.resume()
    stalled.wait_text("9 60")
    small.command("q")
    small.wait_text("gone 0")
    wait_windows(large, 2)


def test_a_killed_hub_leaves_a_usable_terminal_and_the_layout(window):
    first = window("local")
    first.at_prompt()
    first.cli("do", "split.right")
    first.cli("do", "tab.rename", "precious")
    layout = config_file("state") / "layout.json"
    wait_for(lambda: layout.exists() and "precious" in layout.read_text())
    hubs()[0].kill()
    assert "ended unexpectedly" in first.wait_text("gone 1").replace("\n", "")
    assert_usable(first)
    assert (config_file("run") / SOCKET_NAME).is_socket()  # stale now
    second = window()
    second.wait_text("precious")
    assert len(second.json("panes")) == 2


def test_a_window_killed_in_a_dialog_hands_its_question_to_the_next(window, sshd):
    save_host(sshd, trusted=False)
    first = window("local")
    first.at_prompt()
    first.enter("sleep 600")
    first.wait_pane(state="running")
    first.cli("do", "tab.new", "web")
    first.wait_text("Unknown host key")
    launch_of(first).kill()
    wait_windows(first, 0)
    assert_usable(first)
    assert first.cli("wait", "p2", "--state", "needs_you", "--timeout", 20).returncode == 0
    second = window()
    second.wait_text("Unknown host key")
    second.keys("y")
    second.at_prompt(1)


def test_an_upgrade_under_a_running_hub_ends_nothing(window, tmp_path):
    first = window("local")
    first.at_prompt()
    first.enter("sleep 600")
    newer = tmp_path / "newer"
    shutil.copytree(ROOT / "vaulterm", newer / "vaulterm")
    (newer / "vaulterm/__init__.py").write_text('__version__ = "9.0"\n')
    second = window(env={"PYTHONPATH": str(newer)}, size=(160, 30))
    second.wait_text("Vaulterm 9.0 is installed")
    second.wait_text("restart will upgrade")
    with connect_to_hub(config_file("run")) as hub:
        hub.sendall(encode_message("hello", protocol=99))
        assert "`vaulterm stop` ends it" in json.loads(hub.makefile().readline())["problem"]
    second.wait_pane(program="sleep", state="running")


def test_start_and_stop_need_no_terminal_and_survive_a_cleaned_folder(tmp_path):
    shell = App(tmp_path)  # never entered: only its command line is used
    assert [shell.cli("start").returncode for _ in range(2)] == [0, 0]
    assert shell.cli("do", "tab.local").stdout == "p1\n"
    (hub,) = hubs()
    shutil.rmtree(config_file("run"))
    wait_for(lambda: shell.json("panes") and connect_to_hub(config_file("run")))
    assert shell.cli("start").returncode == 0 and hubs() == [hub]
    assert shell.cli("stop").returncode == 0
    assert shell.json("instances") == []
    assert shell.cli("stop").stdout == "Vaulterm is not running.\n"
    assert shell.cli("start").returncode == 0 and len(shell.json("panes")) == 1


def test_without_background_each_launch_has_a_hub_that_ends_with_it(window):
    config_file("settings.yaml").write_text("background: false\n")
    first, second = window("local"), window("local")
    wait_for(lambda: [each["panes"] for each in first.json("instances")] == [1, 1])
    assert "background: false" in first.cli("start").stderr
    for app in (first, second):
        app.enter("sleep 600")
        app.wait_text("Running")
        launch_of(app).send_signal(signal.SIGHUP)
        app.wait_text("gone 0")
    wait_for(lambda: not hubs())


def test_a_launch_inside_a_pane_opens_a_tab_and_no_window(window):
    app = window("local", size=(160, 30))
    app.at_prompt()
    app.enter(f"{sys.executable} -m vaulterm")
    app.wait_text("in a pane of Vaulterm already")
    app.enter(f"{sys.executable} -m vaulterm local")
    app.at_prompt(1)
    wait_windows(app, 1)


def test_a_failed_save_at_quit_is_told(window):
    app = window("local", size=(160, 30))
    app.at_prompt()
    layout = config_file("state") / "layout.json"
    wait_for(layout.exists)
    layout.unlink()
    layout.mkdir()
    app.cli("do", "tab.rename", "unsaved")
    app.command("q")
    assert "layout of tabs and splits was not saved" in app.wait_text("gone 1")


def test_only_the_hubs_own_user_can_attach(tmp_path):
    App(tmp_path).cli("start")
    real = Path(os.path.realpath(config_file("run") / SOCKET_NAME))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (real, real.parent)] == [0o600, 0o700]
    with throwaway_account() as account, socket.socket(socket.AF_UNIX) as stranger:
        # As if the modes had been loosened, which is also how they look to root.
        real.chmod(0o666)
        real.parent.chmod(0o755)

        def connect_as_the_stranger():
            os.chdir(real.parent)
            os.seteuid(account.home.stat().st_uid)
            stranger.connect(real.name)

        subprocess.run(["true"], preexec_fn=connect_as_the_stranger, check=True)
        stranger.sendall(encode_message("hello", protocol=1, opening="start"))
        assert "another user" in json.loads(stranger.makefile().readline())["problem"]
