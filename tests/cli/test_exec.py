"""`vaulterm exec` on a real sshd that stands for many hosts."""

import asyncio
import contextlib
import json
import re
import subprocess
from subprocess import PIPE
from types import SimpleNamespace

import asyncssh
import psutil
import pytest

from tests.support.control import put_on_path, save_hosts, vaulterm, write_config
from tests.support.proxy import FaultyProxy
from tests.support.sshd import free_port, make_key, public_key
from tests.support.tmux import Tmux
from tests.support.waiting import until, wait_for
from vaulterm.config.hosts.selection import select_hosts
from vaulterm.config.models import ConfigError, HostSummary

SAVED = [
    HostSummary(name, "192.0.2.1", 22, "me", group, "hosts.yaml", tags)
    for name, group, tags in (
        ("web1", "prod", ("eu",)),
        ("web2", "prod", ()),
        ("db", None, ("eu",)),
        ("a,b", None, ()),
    )
]


def roles(**by_host):
    """Hosts that a command can tell apart by $ROLE."""
    return {name: {"env": {"ROLE": role}} for name, role in by_host.items()}


def by_host(ran):
    return {record.pop("host"): record for record in json.loads(ran.out)}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("db, web*,web1,", "db web1 web2"),
        ("@prod,tag:eu", "web1 web2 db"),
        ("web[2-9],me@box:2222,[::1]:22", "web2 me@box:2222 [::1]:22"),
        ("a,b", "a,b"),
    ],
)
def test_hosts_are_chosen_in_order_and_once(text, names):
    assert select_hosts(text, SAVED) == names.split()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("db,@prd", 'Did you mean "prod"'), ("tag:us", "tag"), ("x*", "matches"), (",", "No host")],
)
def test_a_part_that_finds_no_host_is_an_error(text, cause):
    with pytest.raises(ConfigError, match=cause):
        select_hosts(text, SAVED)


async def test_equal_results_are_grouped_and_no_output_can_drive_the_terminal(sshd):
    save_hosts(sshd, **roles(a="web", b="web", c="db"), down={"port": free_port()})
    line = (
        r"printf '\033]52;c;aGk=\007\033[31m%s\tx\302\233\r✓ forged\377\n' $ROLE; "
        "[ $ROLE = web ] || { echo broke >&2; exit 3; }"
    )
    ran = await vaulterm("exec", "*", "--", line)
    assert (ran.status, ran.err) == (1, "")
    assert re.fullmatch(
        "✓ a, b \\(2 hosts\\)\n  │ web     x\n  │ ✓ forged�\n\n"
        "✗ c: exit code 3\n  │ db      x\n  │ ✓ forged�\n  ! broke\n\n"
        "✗ down\n  .*refused.*\n\n2 succeeded, 2 failed.\n",
        ran.out,
    ), ran.out
    ran = await vaulterm("exec", "--json", "a", "--", "printf", "%s|", "--", "a b; $ROLE", "\x1b")
    result = {"exit_code": 0, "stdout": "--|a b; $ROLE|\x1b|", "stderr": "", "problem": None}
    assert (ran.json(), "\x1b" in ran.out) == ([{"host": "a", **result}], False)
    for wrong in ("a echo", "a b -- true", "a --timeout 0 -- true", "a --parallel 0 -- true"):
        assert (await vaulterm("exec", *wrong.split())).status == 2


async def test_silence_a_flood_and_a_question_each_fail_one_host_alone(sshd, tmp_path):
    locked = make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(locked))
    line = "case $ROLE in flood) yes;; long) seq 300000;; slow) echo begun; sleep 99;; esac"
    with FaultyProxy(sshd.port) as proxy:
        proxy.stall()
        hosts = roles(well="well", flood="flood", long="long", slow="slow")
        save_hosts(sshd, mute={"port": proxy.port}, asks={"identity_file": str(locked)}, **hosts)
        ran = await vaulterm("exec", "mute,slow,well,asks", "--json", "--timeout", "5", "--", line)
    results = by_host(ran) | by_host(await vaulterm("exec", "flood,long", "--json", "--", line))
    assert (ran.status, results["well"]["exit_code"], results["well"]["problem"]) == (1, 0, None)
    assert "did not answer within 5" in results["mute"]["problem"]
    assert re.search("no terminal.*Passphrase", results["asks"]["problem"])
    assert "did not finish" in results["slow"]["problem"]
    assert results["slow"]["stdout"] == "begun\n"
    assert "ended after 64 MB" in results["flood"]["problem"]
    assert (results["long"]["exit_code"], len(results["long"]["stdout"])) == (0, 1 << 20)
    assert "is cut" in results["long"]["problem"]
    wait_for(lambda: not sshd.processes(), lambda: sshd.processes())


def test_on_a_terminal_each_question_comes_once_and_a_slow_host_hides_no_result(
    sshd, tmp_path, monkeypatch
):
    put_on_path(tmp_path, monkeypatch)
    key = make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(key))
    hosts = roles(a="0", b="0", slow="99").items()
    save_hosts(sshd, trusted=False, **{n: each | {"identity_file": str(key)} for n, each in hosts})
    line = """trap : INT; vaulterm exec '*' -- 'sleep $ROLE; echo up'; echo "status $?"; cat"""
    with Tmux(tmp_path, ["sh", "-c", line], size=(200, 30)) as terminal:
        terminal.wait_text("Trust it?")
        terminal.keys("y", "Enter")
        terminal.wait_text("Passphrase")
        terminal.keys("sesame", "Enter")
        terminal.wait_text("│ up")
        terminal.wait_text("2 of 3 done. Waiting for slow")
        terminal.keys("C-c")
        terminal.wait_text("status 130")
        screen = terminal.screen()
    assert len(re.findall(r"^\((a|b|slow)\) (The host key|Passphrase)", screen, re.MULTILINE)) == 2
    assert "✗ slow\n  Interrupted before it had finished." in screen
    assert (screen.count("│ up"), "sesame" in screen, "Waiting" in screen) == (1, False, False)


@contextlib.asynccontextmanager
async def password_server(home, users, hangs_up=lambda username: False, jumps=()):
    """Saves a host for each of `users`. An account's password is its name and `-secret`."""
    seen = SimpleNamespace(connections=[], received=[], ran=[])

    class Server(asyncssh.SSHServer):
        def connection_made(self, conn):
            self.connection = conn

        def begin_auth(self, username):
            seen.connections.append(self.connection)
            return True

        def connection_requested(self, host, port, *_):
            return (host, port) == ("127.0.0.1", seen.port)

        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            seen.received.append((username, password))
            if hangs_up(username):
                self.connection.abort()
                return False
            return password == f"{username}-secret"

    def run(process):
        seen.ran.append(process.get_extra_info("username"))
        with subprocess.Popen(process.command, shell=True, stdin=PIPE, stdout=PIPE) as shell:
            process.stdout.write(shell.stdout.read())
        process.exit(shell.returncode)

    key = asyncssh.generate_private_key("ssh-ed25519")
    how = {"server_host_keys": [key], "process_factory": run, "encoding": None}
    async with asyncssh.listen("127.0.0.1", 0, server_factory=Server, **how) as server:
        (home / ".ssh").mkdir()
        (home / ".ssh/known_hosts").write_bytes(b"[127.0.0.1]:* " + key.export_public_key())
        seen.port = server.get_port()
        login = {"address": "127.0.0.1", "port": seen.port}
        hosts = {name: login | {"user": user} for name, user in users.items()}
        for name, jump in jumps:
            hosts[name]["jump"] = jump
        write_config("hosts.yaml", {"hosts": hosts})
        yield seen


async def prompted(terminal, count):
    """Waits for that many requests for a password, and gives the last one's user."""

    def users():
        return re.findall(r"Password for (\w+)@", terminal.screen())

    await until(lambda: len(users()) == count, terminal.screen)
    return users()[-1]


async def test_an_account_asks_once_for_its_password_and_outlasts_a_server_that_stops_waiting(
    tmp_path, monkeypatch, home
):
    def client_sockets(port):
        return [s for s in psutil.net_connections() if s.pid and s.raddr and s.raddr.port == port]

    put_on_path(tmp_path, monkeypatch)
    users = {"a": "ann", "b": "bob", "c": "cy", "c2": "cy"}
    async with password_server(home, users) as server:
        line = "trap : INT; for h in a,b c,c2 a; do vaulterm exec $h -- true; done; echo end; cat"
        with Tmux(tmp_path, ["sh", "-c", line]) as terminal:
            terminal.type(await prompted(terminal, 1))
            await until(lambda: len(server.connections) == 2)
            await asyncio.sleep(0.5)  # nothing shows that the second question is in the queue
            for connection in server.connections:
                connection.abort()
            await until(lambda: not client_sockets(server.port))
            terminal.type("-secret\r")
            for count in (2, 3):
                terminal.type(f"{await prompted(terminal, count)}-secret\r")
            await prompted(terminal, 4)
            terminal.keys("C-c")
            await until(lambda: "\nend" in terminal.screen(), terminal.screen)
            screen = terminal.screen()
    assert (screen.count("2 succeeded, 0 failed"), "secret" in screen) == (2, False), screen
    assert "Interrupted" in screen and "Waiting" not in screen
    assert sorted(server.ran) == sorted(users.values())
    assert sorted(server.received) == [(user, f"{user}-secret") for user in sorted(server.ran)]


async def test_a_password_that_arrives_as_the_server_hangs_up_is_sent_once_more(
    tmp_path, monkeypatch, home
):
    def hangs_up(username):
        return username == "always" or server.received.count(("once", "once-secret")) == 1

    put_on_path(tmp_path, monkeypatch)
    async with password_server(home, {"a": "once", "b": "always"}, hangs_up) as server:
        line = "vaulterm exec a,b -- true; echo end; cat"
        with Tmux(tmp_path, ["sh", "-c", line]) as terminal:
            for count in (1, 2):
                terminal.type(f"{await prompted(terminal, count)}-secret\r")
            await until(lambda: "\nend" in terminal.screen(), terminal.screen)
            screen = terminal.screen()
    assert ("✓ a" in screen, "✗ b" in screen, server.ran) == (True, True, ["once"]), screen
    assert sorted(server.received) == [(u, f"{u}-secret") for u in ["always"] * 2 + ["once"] * 2]


@pytest.mark.parametrize("flaky", ["guard", "ann"])
async def test_a_hang_up_at_or_behind_a_bastion_costs_no_second_question(
    tmp_path, monkeypatch, home, flaky
):
    def hangs_up(username):
        return username == flaky and server.received.count((flaky, f"{flaky}-secret")) == 1

    put_on_path(tmp_path, monkeypatch)
    users, jumps = {"gate": "guard", "a": "ann", "b": "bob"}, [("a", "gate"), ("b", "gate")]
    async with password_server(home, users, hangs_up, jumps) as server:
        with Tmux(tmp_path, ["sh", "-c", "vaulterm exec a,b -- true; echo end; cat"]) as terminal:
            for count in (1, 2, 3):
                terminal.type(f"{await prompted(terminal, count)}-secret\r")
            await until(lambda: "\nend" in terminal.screen(), terminal.screen)
            assert "2 succeeded, 0 failed" in terminal.screen()
    assert sorted(server.received) == sorted((u, f"{u}-secret") for u in [*users.values(), flaky])


async def test_a_hubs_connection_serves_only_while_it_leads_to_that_host(app, sshd):
    save_hosts(sshd, **roles(open="1", closed="2"))
    await app.open("open")
    line, work = "until [ -e go ]; do sleep .1; done; echo $ROLE", app.registry.app.running_work
    running = asyncio.create_task(vaulterm("exec", "open,closed", "--json", "--", line))
    await until(lambda: [each.label for each in work()] == ["vaulterm exec on open"])
    (sshd.home / "go").touch()
    ran = await running
    assert not work()
    assert ([each["stdout"] for each in ran.json()], sshd.logins()) == (["1\n", "2\n"], 2)
    save_hosts(sshd, open={"port": free_port()})
    moved = by_host(await vaulterm("exec", "open", "--json", "--", "true"))["open"]
    assert "refused" in moved["problem"]
