"""A hub whose runtime folder or installed package is taken from under it."""

import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.app import ROOT, App, config_file, save_host
from tests.support.hubs import end_hubs, hubs, is_running
from tests.support.waiting import wait_for


@pytest.fixture
def shell(tmp_path):
    """A hub with one pane and no window, and the command line to reach it."""
    shell = App(tmp_path / "shell")
    assert shell.cli("start").returncode == 0
    assert shell.cli("do", "tab.local").stdout == "p1\n"
    return shell


def test_every_command_finds_the_hub_right_after_its_runtime_folder_is_removed(shell, tmp_path):
    (hub,) = hubs()
    for words, expected in (("panes", "p1"), ("instances", str(hub.pid)), ("start", "")):
        shutil.rmtree(config_file("run"))
        done = shell.cli(words)
        assert (done.returncode, expected in done.stdout, hubs()) == (0, True, [hub])
    shutil.rmtree(config_file("run"))
    with App(tmp_path / "window", leave_hub=True) as window:
        wait_for(lambda: [each["windows"] for each in window.json("instances")] == [1])
        assert hubs() == [hub]
        shutil.rmtree(config_file("run"))
        assert shell.cli("stop").stdout == ""
        wait_for(lambda: not is_running(hub))


def test_a_suspended_hub_is_not_taken_for_gone_but_a_killed_one_is(shell):
    (hub,) = hubs()
    hub.send_signal(signal.SIGSTOP)
    shutil.rmtree(config_file("run"))
    assert "does not answer" in shell.cli("panes").stderr
    hub.kill()
    wait_for(lambda: not is_running(hub))
    assert "not running" in shell.cli("panes").stderr
    assert shell.cli("start").returncode == 0 and len(hubs()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_RUNTIME_DIR is Linux's")
@pytest.mark.parametrize("first_folder", ["stays", "cannot be made again"])
def test_the_hub_is_found_from_another_runtime_folder(tmp_path, home, monkeypatch, first_folder):
    monkeypatch.delenv("VAULTERM_HOME")
    shell = App(tmp_path)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        monkeypatch.setenv("XDG_RUNTIME_DIR", first)
        try:
            assert shell.cli("start").returncode == 0
            (hub,) = hubs(home, "HOME")
            if first_folder != "stays":
                Path(first, "vaulterm").rename(Path(first, "gone"))
                Path(first, "vaulterm").touch()
            monkeypatch.setenv("XDG_RUNTIME_DIR", second)
            assert shell.cli("start").returncode == 0 and hubs(home, "HOME") == [hub]
            assert [each["pid"] for each in shell.json("instances")] == [hub.pid]
        finally:
            end_hubs(home, "HOME")


@pytest.mark.parametrize("replacement", ["another version", "nothing"])
def test_all_works_after_the_package_is_replaced_at_once(tmp_path, home, sshd, replacement):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "vaulterm", site / "vaulterm")
    shutil.copytree(ROOT / "remote_scripts", site / "vaulterm/remote_scripts")
    (home / ".bashrc").write_text("PS1='own prompt$ '\n")
    save_host(sshd)
    with App(tmp_path, "local", env={"PYTHONPATH": str(site)}, size=(120, 30)) as app:
        app.wait_text("own prompt$")
        time.sleep(1)  # the hub's age at the upgrade, and long before it has imported the rest
        if replacement == "nothing":
            shutil.rmtree(site)
        for file in filter(Path.is_file, list(site.rglob("*"))):
            file.write_text("exit(1)\n")
        for key, text in (("s", "Settings"), ("Space", "Command Center")):
            app.command(key)
            app.wait_text(text)
            app.keys("Escape")
            wait_for(lambda text=text: text not in app.screen(), app.screen)
        assert app.cli("do", "tab.local").returncode == 0
        app.at_prompt(1)
        app.cli("send", "p2", "(exit 7)", "--enter")
        app.wait_pane(1, exit_code=7)
        assert "own prompt$" in app.cli("read", "p2").stdout
        assert app.cli("do", "tab.new", "web").returncode == 0
        app.at_prompt(2)
        app.cli("send", "p3", "sleep 600", "--enter")
        app.wait_pane(2, program="sleep")
