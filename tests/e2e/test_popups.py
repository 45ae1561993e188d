import subprocess

from tests.support.app import App, config_file, save_host
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import wait_for

ODD_FOLDER = "it's $(touch planted) ; a repo"


def repository(home):
    folder = home / ODD_FOLDER
    folder.mkdir()
    git = [require("git"), "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Plant the tulips"], check=True)
    return folder


def test_a_popup_floats_over_the_tab_and_stays_only_after_a_failure(web, sshd):
    folder = repository(sshd.home)
    web.enter("cd it*; trap 'touch ~/resized' WINCH")
    under = web.wait_pane(cwd=str(folder))

    web.command("P")
    assert web.wait_pane(1, kind="shell", cwd=str(folder))["tab"] == under["tab"]
    web.enter("echo in-$((6*7))")
    web.wait_text("│in-42")
    web.command("P")
    web.wait_gone("in-42")
    web.click_on("Hidden pop-up")
    web.wait_text("│in-42")
    web.enter("exit")
    web.wait_gone("╭")

    # A script's pop-up shows, and leaves the user's keys where they are.
    assert web.cli("do", "pane.popup", "echo no luck; exit 3").returncode == 0
    web.wait_text("│no luck")
    web.wait_text("exit code 3")
    web.enter("touch ~/typed")
    wait_for((sshd.home / "typed").exists, web.screen)
    web.click_on("no luck")
    web.wait_text("Esc Close")
    web.keys("Enter")
    web.wait_gone("╭")
    assert [pane["id"] for pane in web.json("panes")] == [under["id"]]
    assert not [*sshd.home.rglob("planted"), *sshd.home.glob("resized")]


def test_one_key_opens_tig_in_the_folder_that_was_just_entered(tmp_path, sshd):
    require("tig")
    repository(sshd.home)
    config_file("settings.yaml").write_text(
        "commands:\n  git: {run: tig, in: popup, direct_key: alt+g, title: Git history}\n"
    )
    with FaultyProxy(sshd.port, delay=0.15) as link:
        save_host(sshd, port=link.port, keep_session=False)
        with App(tmp_path, "connect", "web", size=(80, 24)) as app:
            app.at_prompt()
            app.type("cd it*\r\x1bg")
            app.wait_text("Plant the tulips")
            app.wait_pane(1, program="tig")
            app.keys("M-g")
            app.wait_gone("Plant the tulips")
            app.choose("Git history")
            app.wait_text("Plant the tulips")
            assert len(app.json("panes")) == 2
            app.type("q")
            app.wait_gone("╭")
            app.command("?")
            app.wait_text("Git history")
    assert not list(sshd.home.rglob("planted"))
