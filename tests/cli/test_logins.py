"""The commands that log in without the app."""

import contextlib
import re
import socket

from tests.support.control import put_on_path, save_hosts, vaulterm, write_config
from tests.support.proxy import FaultyProxy
from tests.support.sshd import free_port, make_key, public_key
from tests.support.tmux import Tmux
from tests.support.waiting import wait_for


def tunnel_to(sshd, listen):
    return [{"name": "SSH", "type": "local", "listen": listen, "to": f"localhost:{sshd.port}"}]


def greeting(port):
    with socket.create_connection(("127.0.0.1", port), 20) as connection:
        return connection.recv(7)


def test_tunnel_asks_on_the_terminal_reconnects_and_ends_on_ctrl_c(sshd, tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch)
    key, listen = make_key(tmp_path / "locked", passphrase="sesame"), free_port()
    sshd.authorize(public_key(key))
    again = (
        'trap : INT; for n in 1 2; do vaulterm tunnels start web SSH; echo "status $?"; done; cat'
    )
    with FaultyProxy(sshd.port) as proxy:
        web = {"port": proxy.port, "identity_file": str(key), "tunnels": tunnel_to(sshd, listen)}
        save_hosts(sshd, trusted=False, web=web)
        with Tmux(tmp_path, ["sh", "-c", again], size=(200, 30)) as terminal:
            terminal.wait_text("Trust it?")
            assert "SHA256:" in terminal.screen()
            terminal.keys("y", "Enter")
            terminal.wait_text("assphrase")
            terminal.keys("sesame", "Enter")
            terminal.wait_text(f"listening on localhost:{listen}")
            assert greeting(listen) == b"SSH-2.0"
            proxy.cut()
            wait_for(lambda: terminal.screen().count("listening on") == 2, terminal.screen)
            assert greeting(listen) == b"SSH-2.0"
            terminal.keys("C-c")
            wait_for(lambda: terminal.screen().count("assphrase") == 2, terminal.screen)
            terminal.keys("C-c")
            wait_for(lambda: terminal.screen().count("status 0") == 2, terminal.screen)
            terminal.type("echo is back")
            terminal.wait_text("echo is back")
            assert not re.search("sesame|Traceback", terminal.screen())


def test_300_connections_pass_a_tunnel_under_macos_s_file_limit(sshd, tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch)
    listen = free_port()
    with socket.create_server(("127.0.0.1", 0), backlog=512) as service:
        service.settimeout(20)
        tunnel = {"name": "Many", "listen": listen, "to": f"127.0.0.1:{service.getsockname()[1]}"}
        save_hosts(sshd, web={"tunnels": [tunnel]})
        command = ["sh", "-c", "ulimit -Sn 256; exec vaulterm tunnels start web Many"]
        with Tmux(tmp_path, command) as terminal, contextlib.ExitStack() as held:
            terminal.wait_text("listening on")
            for _ in range(300):
                client = held.enter_context(socket.create_connection(("127.0.0.1", listen), 20))
                held.enter_context(service.accept()[0]).send(b"!")
                assert client.recv(1) == b"!"


async def test_tunnel_that_cannot_start_says_why(sshd):
    save_hosts(
        sshd,
        trusted=False,
        busy={"tunnels": tunnel_to(sshd, sshd.port)},
        new={"tunnels": tunnel_to(sshd, free_port())},
    )
    causes = {"busy SSH": str(sshd.port), "busy DB": "It has 'SSH'", "new SSH": "no terminal"}
    for words, cause in causes.items():
        ran = await vaulterm("tunnels", "start", *words.split())
        assert (ran.status, cause in ran.err) == (1, True), ran


async def test_sessions_refuses_a_container_on_this_computer():
    ran = await vaulterm("sessions", "docker://api")
    assert (ran.status, "only SSH hosts" in ran.err) == (1, True), ran


async def test_the_suggested_ssh_command_names_the_same_port_and_user(sshd):
    save_hosts(sshd, down={"port": (port := free_port()), "user": "deploy", "login": "openssh"})
    ran = await vaulterm("sessions", "down")
    assert re.search(rf"`ssh -v .*-l deploy -o port={port} -- 127.0.0.1`", ran.err), ran


async def test_doctor_on_a_host(sshd):
    save_hosts(sshd, web={}, down={"port": free_port()})
    well, down = await vaulterm("doctor", "web"), await vaulterm("doctor", "down")
    assert (well.status, down.status) == (0, 1)
    assert re.search(r"^ok +Login +Logged in", well.out, re.MULTILINE)
    assert re.search(r"^fail +Network .*\n +Fix: ", down.out, re.MULTILINE)


async def test_doctor_on_this_computer():
    well = await vaulterm("doctor", env={"TERM_PROGRAM": "iTerm.app"})
    assert (well.status, well.err) == (0, "")
    for line in ("ok +Engine", "warn +Keyring", "ok +Notifications .*OSC 9", "Browser", "OpenSSH"):
        assert re.search(line, well.out), well.out
    write_config("settings.yaml", "scrolback: 5\n")
    broken = await vaulterm("doctor")
    assert broken.status == 1
    assert re.search(r"fail +Configuration .*settings\.yaml.*scrollback", broken.out)
