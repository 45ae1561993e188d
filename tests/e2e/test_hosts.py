import subprocess

from tests.support.accounts import throwaway_account
from tests.support.app import App, config_file, install_dev_server, mark_proven, save_host
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port, make_key, public_key
from tests.support.waiting import wait_for
from vaulterm.transport.shells.startup.commands import integration_line


def fetch(port):
    command = ["curl", "-s", "-m", "5", "--noproxy", "*", f"http://127.0.0.1:{port}/"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_an_unknown_host_key_shows_its_fingerprint_and_asks(tmp_path, sshd, home):
    save_host(sshd, trusted=False)
    listing = subprocess.check_output(["ssh-keygen", "-lf", sshd.host_key_file], text=True)
    with App(tmp_path, "connect", "web", size=(80, 24)) as app:
        app.wait_text(listing.split()[1])
        app.keys("n")
        app.click_on("Retry (Enter)")
        app.wait_text("Trust this key")
        app.enter("yes")
        app.at_prompt()
        app.enter("echo $((6*7))")
        assert "not found" not in app.wait_text("\n42")
    assert public_key(sshd.host_key_file) in (home / ".ssh/known_hosts").read_text()


def test_a_changed_host_key_is_refused_with_the_reason(tmp_path, sshd, home):
    save_host(sshd)
    other = public_key(make_key(tmp_path / "other"))
    (home / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{sshd.port} {other}\n")
    with App(tmp_path, "connect", "web") as app:
        app.wait_text("changed")
        assert "known_hosts" in app.wait_pane(state="ended")["note"]
    assert sshd.logins() == 0


def test_a_refused_connection_is_one_sentence_with_a_retry_and_so_is_an_exit(tmp_path, sshd):
    save_host(sshd)
    sshd.stop()
    with App(tmp_path, "connect", "web") as app:
        app.wait_text("refused")
        sshd.restart()
        app.keys("Enter")
        app.at_prompt()
        app.enter("echo last$((1+1))words; exit 3")
        assert "last2words" in app.wait_text("Ended · exit code 3")
        app.keys("Enter")
        app.wait_text("bash · Idle")
        assert "last2words" in app.screen()


def test_a_password_is_asked_for_and_never_shown_or_logged(tmp_path, home):
    with (
        throwaway_account(password="correct-horse") as account,
        Sshd(tmp_path, account=account, options={"PasswordAuthentication": "yes"}) as sshd,
    ):
        save_host(sshd, identity_file="/nonexistent")
        with App(tmp_path, "connect", "web") as app:
            app.wait_text("Log in to web")
            app.type("correct-horse")
            assert "horse" not in app.wait_text("•" * 13)
            app.keys("Enter")
            app.at_prompt()
    assert not [p for p in home.rglob("*") if p.is_file() and b"horse" in p.read_bytes()]


def test_a_broken_hosts_file_is_named_and_never_overwritten(tmp_path):
    hosts = config_file("hosts.yaml")
    hosts.write_text(broken := "hosts:\n  web:\n    adress: example.org\n")
    with App(tmp_path, size=(160, 30)) as app:
        screen = app.wait_text("adress")
        assert "hosts.yaml" in screen and "line 3" in screen
        app.keys("C-n")
        app.enter("other")
        wait_for(lambda: any("│" in row and "adress" in row for row in app.lines()), app.screen)
        assert hosts.read_text() == broken
        app.keys("Escape")
        hosts.write_text(broken.replace("adress", "address"))
        app.wait_text("@example.org")


def test_fuzzy_search_among_two_thousand_aliases(tmp_path, sshd, home):
    save_host(sshd, "payments-eu")
    aliases = "".join(f"Host node-{n}\n  HostName 127.0.0.1\n" for n in range(2000))
    (home / ".ssh/config").write_text(aliases)
    with App(tmp_path) as app:
        app.wait_text("2,001 saved hosts")
        app.enter("pmeu")
        assert app.at_prompt()["host"] == "payments-eu"


def test_the_host_editor_shows_origins_and_keeps_an_edit_made_meanwhile(tmp_path):
    hosts = config_file("hosts.yaml")
    hosts.write_text(
        "groups:\n  staging: {user: deploy}\nhosts:\n  web:  # mine\n    group: staging\n"
    )
    with App(tmp_path, size=(100, 60)) as app:  # the whole form shows, so no click scrolls it
        app.wait_text("deploy@web")
        app.keys("C-e")
        app.wait_text("deploy (from group staging)")
        app.click_on("More options")
        app.wait_text("from group, or off")
        app.click_on("View the command")
        app.wait_text("bytes, which begin")
        app.keys("c")
        wait_for(lambda: app.clipboard() == integration_line())
        app.keys("Escape")
        x, y = app.find("Shell integration")
        app.click(app.lines()[y].index("On", x), y)
        app.click_on("Startup snippet")
        app.type("cd ~/app")
        app.click_on("Port")
        app.enter("99999")
        app.wait_text("65535")
        app.keys("C-u")
        hosts.write_text(hosts.read_text() + "    port: 2200\n")
        app.click_on(" Save  ")
        app.wait_text("deploy@web:2200")
    saved = hosts.read_text()
    assert "# mine" in saved and "shell_integration: true" in saved and "cd ~/app" in saved


def test_a_snippet_is_saved_and_run_from_the_command_center(web):
    web.choose("New Snippet")
    web.type("greet\techo hi$((2+3))\r")
    wait_for(lambda: "greet" in config_file("hosts.yaml").read_text())
    web.wait_gone("New snippet")
    web.choose("greet")
    web.wait_text("hi5")


def test_a_lost_link_reconnects_with_its_scrollback_and_tunnels(tmp_path, sshd):
    port, listen = free_port(), free_port()
    programs = install_dev_server(sshd.home, port)
    tunnel = {"name": "Site", "listen": listen, "to": f"localhost:{port}", "autostart": True}
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, shell_integration=True, tunnels=[tunnel])
        mark_proven(sshd, proxy.port)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            app.enter("cd app; echo before$((1+1)); sleep 600")
            app.wait_pane(program="sleep", source="process")
            proxy.refuse()
            proxy.cut()
            app.wait_text("Reconnecting…")
            app.type("touch offline; ")
            app.wait_text("Retry now")
            app.command("?")
            app.wait_text("New Local Tab")
            app.keys("Escape")
            proxy.restore()
            app.wait_pane(connection="connected")
            assert app.at_prompt()["cwd"] == f"{sshd.home}/app"
            app.enter("(exit 4)")
            app.wait_pane(exit_code=4)
            app.enter(f"{programs}/npm run dev")
            wait_for(lambda: fetch(listen) == "hello from the server")
            assert "before2" in app.screen()
    assert not list(sshd.home.rglob("offline"))


def test_the_layout_comes_back_and_no_command_is_run_again(tmp_path, web, sshd):
    web.enter("mkdir -p a/b; cd a/b; echo ran >> ~/runs; sleep 600")
    web.wait_pane(program="sleep")
    web.command("|")
    web.command(",")
    web.enter("backend")
    web.command("l")
    web.at_prompt(2)
    web.command("q", "y")
    web.wait_exit()
    with App(tmp_path / "again") as app:
        panes = [app.at_prompt(n) for n in range(3)]
        assert [(pane["host"], pane["tab_name"]) for pane in panes] == [
            ("web", "backend"),
            ("web", "backend"),
            (None, None),
        ]
        assert panes[0]["cwd"] == panes[1]["cwd"] == f"{sshd.home}/a/b"
    assert (sshd.home / "runs").read_text() == "ran\n"


def test_a_kept_build_survives_a_quit_and_its_end_is_reported(tmp_path, sshd):
    save_host(sshd, keep_session=True, shell_integration=True)
    build = sshd.home / "build"
    build.write_text("#!/bin/sh\necho compiling\nuntil [ -e go ]; do sleep .1; done\necho built\n")
    build.chmod(0o755)
    with App(tmp_path, "connect", "web") as app:
        app.at_prompt()
        app.enter("./build")
        app.wait_pane(program="build", state="running", kept=True)
        app.command("q")
        app.wait_exit()
    (sshd.home / "go").touch()
    with App(tmp_path / "again", "connect", "web") as app:
        app.wait_text("built")
        assert "compiling" in app.screen()
        wait_for(lambda: "finished" in app.screen().lower(), app.screen)
        assert len(app.json("panes")) == 1


def test_the_tunnels_page_adds_starts_opens_stops_and_deletes(web, sshd):
    port, listen = free_port(), free_port()
    web.enter(f"{install_dev_server(sshd.home, port)}/npm run dev")
    web.wait_pane(ports=[port])
    web.command("t")
    web.wait_text("No tunnels yet")
    web.wait_text("Other ports on connected hosts")
    web.keys("n")
    web.enter("web")
    web.wait_text("New tunnel on web")
    web.enter(f"Site\t\t{listen}\tlocalhost:{port}")
    web.wait_text("▌○ stopped")
    web.wait_gone("New tunnel on web")
    web.keys("Enter")
    web.wait_text("● listening")
    web.keys("o")
    assert web.opened() == (f"http://localhost:{listen}/", "hello from the server")
    assert web.json("tunnels")[0]["bytes_received"] > 0
    web.keys("Enter")
    web.wait_text("○ stopped")
    assert fetch(listen) == ""
    web.keys("d", "y")
    web.wait_text("No tunnels yet")
    assert "Site" not in config_file("hosts.yaml").read_text()


def test_files_go_both_ways_and_nothing_is_overwritten_unasked(tmp_path, web, sshd):
    (tmp_path / "notes.txt").write_text("mine")
    (sshd.home / "notes.txt").write_text("theirs")
    web.command("d")
    web.enter("notes.txt")
    web.wait_text("Replace the file?")
    web.keys("n")
    web.command("u")
    web.enter("notes.txt")
    web.wait_text("Replace the file?")
    web.keys("y")
    web.wait_text("Sent to web")
    assert (sshd.home / "notes.txt").read_text() == (tmp_path / "notes.txt").read_text() == "mine"


def test_keys_typed_ahead_reach_a_new_tab_but_never_outlast_a_login_question(tmp_path, sshd):
    with FaultyProxy(sshd.port) as proxy:
        proxy.stall()
        save_host(sshd, port=proxy.port, trusted=False, shell_integration=True)
        with App(tmp_path, "connect", "web") as app:
            app.wait_text("Connecting…")
            app.enter("touch too-early")
            app.command("?")
            app.wait_text("New Local Tab")
            proxy.restore()
            app.click_on("Yes (y)")
            app.at_prompt()
            app.type("\x1dcecho ahead$((1+1))\r")
            app.wait_text("ahead2")
    assert not (sshd.home / "too-early").exists()


def test_a_stalled_link_shows_and_a_kept_pane_is_not_abandoned_unasked(tmp_path, sshd):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        mark_proven(sshd, proxy.port)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            proxy.stall()
            app.enter("echo $((6*7))")
            app.wait_text("Not responding")
            proxy.restore()
            app.wait_text("\n42")
            app.wait_text("bash · Idle")
            proxy.refuse()
            proxy.cut()
            app.wait_text("Reconnecting…")
            app.command("x")
            app.wait_text("web is not connected, so the kept shell")
