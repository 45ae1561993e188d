import os
import subprocess

from tests.support.app import VAULTERM, App, mark_proven, save_host
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import wait_for


def test_a_listed_file_that_became_a_folder_is_not_deleted(web, sshd):
    (listed := sshd.home / "report").write_text("seen")
    web.command("e")
    web.click_on("report")
    web.keys("x")
    web.wait_text("Delete report?")
    listed.unlink()
    listed.mkdir()
    (listed / "theirs").write_text("theirs")
    web.keys("y")
    web.wait_text("report has changed since it was listed")
    web.wait_text("report/")
    assert (listed / "theirs").read_text() == "theirs"


def test_a_save_with_the_link_down_outlasts_stop(tmp_path, sshd):
    env = {"VISUAL": f"{require('vim')} -u NONE -n"}
    (remote := sshd.home / "notes").write_text("first\n")
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=False)
        mark_proven(sshd, proxy.port)
        with App(tmp_path, "connect", "web", env=env) as app:
            app.at_prompt()
            copy = app.cli("do", "file.edit", str(remote)).stdout.strip()
            app.keys("C-]", "2")
            app.wait_text("first")
            proxy.refuse()
            proxy.cut()
            app.enter(r":s,$,\rmine, | w")
            app.wait_text("Saving notes")
            said = app.cli("stop").stdout
            assert f"were not sent. They are in {copy}" in said
        proxy.restore()
        with App(tmp_path) as app:
            app.wait_text("Unsent changes")
            app.keys("y")
            wait_for(lambda: remote.read_text() == "first\nmine\n", app.screen)


def test_a_script_sends_the_file_in_its_own_folder(web, sshd, tmp_path):
    (folder := tmp_path / "the script's é").mkdir()
    (folder / "notes").write_text("the script's")
    (tmp_path / "notes").write_text("the window's")
    subprocess.run(
        [*VAULTERM, "do", "file.send", "notes"],
        cwd=folder,
        env=os.environ | web._environment,
        check=True,
    )
    assert (sshd.home / "notes").read_text() == "the script's"


def test_the_files_page_follows_a_cd_and_says_that_it_is_deleting(tmp_path, sshd):
    (doomed := sshd.home / "next" / "doomed").mkdir(parents=True)
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=False)
        mark_proven(sshd, proxy.port)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            proxy.delay = 0.05
            app.type("cd n*\r\x1de")
            app.wait_text("doomed/")
            app.keys("Down", "x")
            app.wait_text("Delete doomed?")
            proxy.delay = 0.5
            app.keys("y")
            app.wait_text("Deleting doomed…")
            proxy.delay = 0
            app.wait_text("This folder is empty.")
            assert not doomed.exists()
