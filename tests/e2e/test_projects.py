from tests.support.app import App, config_file, save_host
from tests.support.hubs import end_hubs
from tests.support.kept import keeping_sshd
from tests.support.waiting import wait_for

JOB = '#!/bin/sh\necho "$1 ${PWD##*/}" >> ~/runs\necho "job $1 is up"\nsleep 600\n'


def runs(*servers):
    files = (each.home / "runs" for each in servers)
    return sorted(line for file in files if file.exists() for line in file.read_text().splitlines())


def prepare(server):
    (server.home / "my app").mkdir()
    (server.home / "job").write_text(JOB)
    (server.home / "job").chmod(0o755)


def shape(app):
    return [(pane["tab_name"], pane["host"], pane["cwd"]) for pane in app.json("panes")]


def test_five_panes_on_two_hosts_are_saved_quit_and_opened_by_one_command(tmp_path):
    with keeping_sshd(tmp_path) as web, keeping_sshd(tmp_path) as db:
        for name, server in {"web": web, "db": db}.items():
            prepare(server)
            save_host(server, name)
        config_file("settings.yaml").write_text("keep_session: false\n")
        with App(tmp_path / "first", "connect", "web", size=(140, 40)) as app:
            app.at_prompt()
            app.enter("cd 'my app'")
            app.wait_pane(cwd=f"{web.home}/my app")
            app.enter("~/job serve")
            app.command("|")
            app.at_prompt(1)
            app.enter("~/job test | cat")
            app.choose("Split Down on Another Host")
            app.wait_text("Type to filter")
            app.enter("db")
            app.at_prompt(2)
            app.enter("~/job watch")
            app.cli("do", "tab.rename", "dev")
            app.cli("do", "tab.new", "db")
            app.cli("do", "split.down", "web")
            app.at_prompt(3), app.at_prompt(4)
            for index in range(3):
                app.wait_pane(index, state="running")
            before, once = shape(app), ["serve my app", "test my app", "watch home"]
            assert runs(web, db) == once
            app.choose("Save Project")
            app.enter("shop")
            app.wait_text("Saved the project")
            app.command("q")
            app.wait_text("Quit Vaulterm?")
            app.keys("y")
            app.wait_exit()
        twice = sorted(once * 2)
        for launch in ("second", "third"):  # the third finds the second's sessions at work
            with App(tmp_path / launch, "open", "shop", size=(140, 40)) as app:
                for job in ("serve", "test", "watch"):
                    app.wait_text(f"job {job} is up")
                wait_for(lambda: shape(app) == before, lambda: shape(app))
                app.command("2")
                app.wait_gone("job serve is up")
                assert app.cli("do", "project.open", "shop").returncode == 0
                app.at_prompt(3), app.at_prompt(4)
                assert [pane["kept"] for pane in app.json("panes")] == [True] * 5
                assert runs(web, db) == twice
                app.command("1")
                app.wait_text("job serve is up")
                assert app.cli("stop").returncode == 0
            end_hubs()


def test_what_a_restart_of_the_server_ended_is_run_again_when_asked(web, sshd):
    prepare(sshd)
    web.enter("cd 'my app' && ~/job one")
    web.wait_text("job one is up")
    for index, line in enumerate(("~/job two", "true", "~/job three"), 1):
        web.command("|" if index == 1 else "-")
        web.at_prompt(index)
        web.enter(line)
    web.wait_text("job three is up")
    web.wait_pane(3, state="running")
    once = runs(sshd)

    sshd.restart()
    for index in range(4):
        web.at_prompt(index)
    web.wait_text("~/job three was running here.")
    assert runs(sshd) == once
    web.wait_text("U Run again")
    web.command("y")
    wait_for(lambda: len(runs(sshd)) == 4, web.screen)
    web.choose("Run Again in All Panes")
    screen = web.wait_text("Run these again?")
    assert "web  cd 'my app' && ~/job one" in screen and "web  ~/job two" in screen
    assert "web  true" not in screen and len(runs(sshd)) == 4
    web.keys("y")
    wait_for(lambda: runs(sshd) == sorted(once * 2), web.screen)
