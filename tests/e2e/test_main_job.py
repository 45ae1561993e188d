import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.accounts import throwaway_account
from tests.support.app import ROOT, App, config_file, install_dev_server, save_host, trust
from tests.support.shells import named
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import wait_for
from vaulterm.features.inbox.model import SETTLE_SECONDS


def forward_and_open(app, port):
    app.wait_text("npm run dev · Running · …/app/web")
    app.click_on(f"Forward and open :{port}")
    url, page = app.opened()
    assert page == "hello from the server"
    (tunnel,) = app.json("tunnels")
    assert (tunnel["name"], tunnel["state"]) == (f"Port {port}", "listening")
    assert url == f"http://localhost:{tunnel['listen']}/"
    return tunnel


@pytest.mark.parametrize("accept_env", [True, False])
def test_forward_and_open(tmp_path, engine, accept_env):
    port = free_port()
    with Sshd(tmp_path, accept_env=accept_env) as sshd:
        programs = install_dev_server(sshd.home, port)
        hosts = save_host(sshd)
        with App(tmp_path, "connect", "web", size=(80, 24)) as app:
            app.at_prompt()
            app.enter(f"cd app/web; PATH={programs}:$PATH; env NODE_ENV=dev npm run dev")
            tunnel = forward_and_open(app, port)
            # The server is on this computer too, so its own port is the one that is taken.
            app.wait_text(f":{port} → {tunnel['listen']}")
            app.wait_pane(kind="server", ports=[port], urls=[f"http://localhost:{port}/"])

            app.command("o")
            assert app.opened(2) == app.opened(1)
            assert hosts.read_text().count(f"Port {port}") == 1
            assert "# My hosts" in hosts.read_text() and "# keep me" in hosts.read_text()

            app.keys("C-c")
            app.wait_text("bash · Idle")
            app.wait_gone("Forward and open")


@pytest.mark.parametrize("accept_env", [True, False])
def test_as_an_unprivileged_user_with_real_sudo(tmp_path, accept_env):
    port = free_port()
    with (
        throwaway_account(sudo=True) as account,
        Sshd(tmp_path, account=account, accept_env=accept_env) as sshd,
    ):
        programs = install_dev_server(account.home, port)
        with Path("/etc/sudoers.d", account.name).open("a") as rules:
            rules.write(f'Defaults:{account.name} secure_path="{programs}:/usr/bin:/bin"\n')
        save_host(sshd)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            app.enter("cd app/web; sudo -E npm run dev")
            forward_and_open(app, port)
            app.keys("C-c")
            app.wait_text("bash · Idle")


def test_a_quick_connection_is_saved_and_forwarded_without_a_second_login(tmp_path, sshd, home):
    port = free_port()
    programs = install_dev_server(sshd.home, port)
    trust(sshd)
    (home / ".ssh" / "config").write_text(f"IdentityFile {sshd.key_file}\n")
    with App(tmp_path) as app:
        app.wait_text("No saved hosts yet")
        app.enter(f"ssh {sshd.user}@127.0.0.1 -p {sshd.port}")
        app.at_prompt()
        app.enter(f"cd app/web; {programs}/npm run dev")
        app.click_on("Save the host to forward its ports")
        app.wait_text("Name for this host")
        app.keys("C-u")
        app.enter("box")
        assert app.opened()[1] == "hello from the server"
        app.wait_pane(host="box", connection="connected")
        assert [host["port"] for host in app.json("hosts")] == [sshd.port]
        assert sshd.logins() == 1


def test_a_local_address_opens_without_a_tunnel(tmp_path, home):
    port = free_port()
    programs = install_dev_server(home, port)
    with App(tmp_path, "local") as app:
        app.at_prompt()
        app.enter(f"{programs}/npm run dev")
        app.wait_text(f"Open :{port}")
        app.click_on("Dismiss")
        app.wait_gone(f"Open :{port}")
        app.wait_pane(ports=[port])
        app.click(app.lines()[1].index(f":{port}"), 1)
        assert app.opened() == (f"http://localhost:{port}/", "hello from the server")
        assert app.json("tunnels") == []


def test_the_smart_toggle_is_saved_and_stops_the_probe(web, sshd):
    def probes():
        return named(sshd, "sh")

    assert probes()
    web.command("Space")
    web.type("smart")
    web.wait_text("Smart panes: On")
    web.keys("Enter")
    web.wait_gone("Idle")
    wait_for(lambda: not probes())
    assert "detect: false" in config_file("settings.yaml").read_text()

    web.command("Space")
    web.type("smart")
    web.wait_text("Command Center")
    web.keys("Enter")
    web.wait_text("bash · Idle")


def test_the_demo_shows_the_whole_job_and_leaves_no_files(tmp_path, home):
    with App(tmp_path, "demo", size=(80, 24)) as app:
        app.at_prompt()
        app.enter("./dev")
        app.wait_text("Forward and open :")
        app.command("o")
        assert "<html" in app.opened()[1].lower()
        app.wait_text(" → ")
        assert "is taken" not in app.screen()

        app.wait_text("1 needs you")
        app.command("i")
        app.wait_text("3  No")
        app.wait_gone("3. No")  # the subject is read again once the choices are known
        for _ in range(3):  # the Inbox refuses a key just after its entry has changed
            app.keys("1")
            time.sleep(2 * SETTLE_SECONDS)
            if "Nothing was sent" not in app.screen():
                break
        folder = Path(app.wait_pane(1, reason="finished", mark="done")["cwd"])
        assert (folder / "NOTES.md").exists()

        app.command("q")
        app.wait_text("Quit Vaulterm?")
        app.keys("y")
        app.wait_exit()
    assert not folder.exists()
    assert [path for path in home.rglob("*") if not path.is_dir()] == []


@pytest.mark.timeout(400)
def test_the_wheel_does_the_main_job_in_a_clean_environment(tmp_path, sshd, installer_environment):
    def run(*command):
        done = subprocess.run(command, env=installer_environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--no-compile", *(tmp_path / "dist").glob("*.whl"))

    port = free_port()
    programs = install_dev_server(sshd.home, port)
    save_host(sshd, shell_integration=True)
    with App(tmp_path, "connect", "web", program=[tmp_path / "venv/bin/vaulterm"]) as app:
        app.at_prompt()
        app.enter("(exit 7)")
        app.wait_pane(exit_code=7)
        app.enter(f"cd app/web; {programs}/npm run dev")
        forward_and_open(app, port)
