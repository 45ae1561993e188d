import asyncio
import hashlib

import pytest

from tests.support.proxy import FaultyProxy
from tests.support.shells import named
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.smart.events import ProcessesUnknown

AWKWARD = 'it\'s "a" $(touch ran) `touch ran` !! \\n \\\\ é\n*'


def connections(shell):
    return [state.connection for state in shell.states]


async def test_variables_are_asked_for(shells, tmp_path, monkeypatch):
    monkeypatch.setenv("SENT_A", "a")
    monkeypatch.setenv("UNSENT", "b")
    with Sshd(tmp_path, options={"AcceptEnv": "LC_* SENT_* UNSENT TERM_PROGRAM COLORTERM"}) as sshd:
        host = sshd.host(env={"LC_TEAM": "web"}, send_env=("SENT_*",))
        shell = await shells.open(host, term_program="ghostty")
        words = "$TERM $COLORTERM $TERM_PROGRAM $LC_TEAM $SENT_A ${UNSENT-no} $LC_VAULTERM_PANE"
        assert await shell.ask(words) == f"xterm-256color truecolor ghostty web a no {shell.marker}"


async def test_bytes_pass_unchanged_both_ways(shells, sshd):
    data = bytes(range(256)) * 8192
    shell = await shells.open(sshd.host())
    shell.type(rf"stty raw -echo; printf '\377\376go'; head -c {len(data)} | sha256sum")
    await shell.until(lambda: b"\xff\xfego" in shell.output)
    shell.session.write(data)
    await shell.shows(hashlib.sha256(data).hexdigest())


async def test_a_resize_while_connecting_counts(shells, sshd):
    shell = shells.start(sshd.host())
    shell.session.resize(99, 30)
    await shell.ready()
    assert await shell.ask("$(stty size)") == "30 99"
    shell.session.resize(60, 10)
    assert await shell.ask("$(stty size)") == "10 60"


@pytest.mark.parametrize(("line", "code"), [("exit 4", 4), ("kill -KILL $$", 137)])
async def test_exit_code_and_starting_again(shells, sshd, line, code):
    shell = await shells.open(sshd.host())
    shell.type(line)
    assert (await shell.becomes("closed")).exit_code == code
    shell.session.start()
    await shell.ready()
    assert connections(shell) == ["connecting", "connected", "closed", "connecting", "connected"]


async def test_failure_is_one_sentence(shells, sshd):
    shell = shells.start(sshd.host(port=free_port()))
    assert "refused" in (await shell.becomes("closed")).problem


@pytest.mark.parametrize("login_shell", ["bash", "zsh", "fish", "tcsh", "dash"])
async def test_folder_and_command_stay_text_in_any_login_shell(shells, tmp_path, login_shell):
    with Sshd(tmp_path, shell=login_shell) as sshd:
        folder = sshd.home / AWKWARD
        folder.mkdir()
        command = ("sh", "-c", 'printf %s "$1" >given; sleep 100', "sh", AWKWARD)
        shell = await shells.open(sshd.host(), cwd=str(folder), command=command)
        assert (await shell.running("sleep", "100")).cwd == str(folder)
        assert (folder / "given").read_text() == AWKWARD
        shell.session.write(b"\x03")
        after = await shell.report(lambda report: report.shell.argv[0].endswith(f"/{login_shell}"))
        assert after.cwd == str(folder)
        assert not list(sshd.home.rglob("ran"))


async def test_a_folder_that_is_gone_gives_home(shells, sshd):
    shell = await shells.open(sshd.host(), cwd="/no/such/folder")
    assert await shell.ask("$PWD") == str(sshd.home)


async def test_command_is_found_on_the_login_path(shells, sshd):
    (sshd.home / "tools").mkdir()
    (sshd.home / "tools/mine").write_text("#!/bin/sh\necho found in $PWD\n")
    (sshd.home / "tools/mine").chmod(0o755)
    (sshd.home / ".profile").write_text("case $- in *i*) PATH=~/tools:$PATH ;; esac\n")
    shell = await shells.open(sshd.host(), cwd="~/tools", command=("mine",))
    await shell.shows(f"found in {sshd.home}/tools")


async def test_remote_command_runs_in_the_pane_and_the_probe_sees_it(shells, sshd):
    host = sshd.host(remote_command="exec cat", request_tty="yes", shell_integration=True)
    shell = await shells.open(host)
    await shell.report(lambda report: report.shell.argv == ("cat",))
    shell.session.write(b"\x04")
    assert (await shell.becomes("closed")).exit_code == 0
    assert b"_vt" not in shell.output
    assert shell.notes == ["Shell integration was skipped: this host has a RemoteCommand."]


async def test_request_tty_no(shells, sshd):
    shell = await shells.open(sshd.host(remote_command="tty; head -1", request_tty="no"))
    shell.type("line")
    await shell.becomes("closed")
    assert shell.output == b"not a tty\r\nline\r\n"


@pytest.mark.parametrize(
    ("option", "problem"),
    [({"PermitTTY": "no"}, "refused a terminal"), ({"MaxSessions": 0}, "refuses a session")],
)
async def test_a_server_that_gives_no_shell_says_so(shells, tmp_path, option, problem):
    with Sshd(tmp_path, options=option) as sshd:
        shell = shells.start(sshd.host(request_tty="force"))
        assert problem in (await shell.becomes("closed")).problem


@pytest.mark.parametrize("folder", [None, "/usr"])
async def test_a_server_that_refuses_a_terminal_still_gives_a_shell(shells, tmp_path, folder):
    with Sshd(tmp_path, options={"PermitTTY": "no"}) as sshd:
        (sshd.home / ".profile").write_text("echo once >>~/starts\n")
        shell = await shells.open(sshd.host(), cwd=folder)
        assert await shell.ask("$(tty; cat ~/starts)") == "not a tty once"
        assert "refused a terminal" in shell.notes[0]


async def test_one_login_until_the_limit_with_a_place_kept_for_the_probe(shells, tmp_path):
    with Sshd(tmp_path, options={"MaxSessions": 4}) as sshd:
        tabs = [shells.start(sshd.host()) for _ in range(5)]
        for tab in tabs:
            assert (await tab.report()).shell.pid == int(await tab.ask("$$"))
        assert sshd.logins() == 2


async def test_one_session_per_connection_still_gives_tabs(shells, tmp_path):
    with Sshd(tmp_path, options={"MaxSessions": 1}) as sshd:
        tabs = [shells.start(sshd.host(shell_integration=True)) for _ in range(3)]
        for tab in tabs:
            await tab.ready()
            tab.type("(exit 3)")
            await tab.until(lambda tab=tab: tab.exit_codes == [3])
            assert tab.reports == [ProcessesUnknown("The server refused a second channel.")]
        assert sshd.logins() == 3
        busy = len(sshd.processes())
        await tabs[2].session.close()
        await until(lambda: len(sshd.processes()) <= busy - 2)


async def test_closing_at_any_moment_of_the_start_leaves_nothing(shells, sshd):
    first = await shells.open(sshd.host())
    kept = (await first.report()).shell.pid
    for turns in range(0, 60, 3):
        shell = shells.start(sshd.host())
        for _ in range(turns):
            await asyncio.sleep(0.0002)
        await shell.session.close()
        assert shell.state.connection == "closed"
    await until(lambda: [each.pid for each in named(sshd, "bash")] == [kept])


async def test_lost_link_gives_a_new_shell_in_the_same_folder(shells, sshd):
    with FaultyProxy(sshd.port) as proxy:
        host = sshd.host(port=proxy.port, shell_integration=True, startup="echo up >>~/startups")
        shell = await shells.open(host, command=("sh", "-c", "echo ran >>~/commands"))
        await until((sshd.home / "startups").exists)
        shell.type("cd /usr")
        await shell.report(lambda report: report.cwd == "/usr")
        proxy.refuse()
        proxy.cut()
        assert (await shell.becomes("reconnecting")).problem
        assert not shell.session.ready
        shell.type("touch ~/typed-offline")
        proxy.restore()
        shell.session.start()
        await shell.ready()
        shell.type("(exit 8)")
        assert await shell.ask("$PWD") == "/usr"
        assert 8 in shell.exit_codes
        assert (sshd.home / "startups").read_text() == "up\nup\n"
        assert (sshd.home / "commands").read_text() == "ran\n"
        assert not (sshd.home / "typed-offline").exists()


async def test_without_the_probe_the_folder_comes_from_the_shells_marks(shells, tmp_path):
    with Sshd(tmp_path, options={"MaxSessions": 1}) as sshd, FaultyProxy(sshd.port) as proxy:
        shell = await shells.open(sshd.host(port=proxy.port))
        await shell.until(lambda: shell.reports)
        shell.session.remember_folder("/usr")
        proxy.cut()
        await shell.until(lambda: connections(shell).count("connected") == 2)
        assert await shell.ask("$PWD") == "/usr"


async def test_tabs_on_further_connections_come_back_too(shells, tmp_path):
    with Sshd(tmp_path, options={"MaxSessions": 2}) as sshd, FaultyProxy(sshd.port) as proxy:
        tabs = [await shells.open(sshd.host(port=proxy.port)) for _ in range(2)]
        proxy.cut()
        for tab in tabs:
            await tab.until(lambda tab=tab: connections(tab).count("connected") == 2)
            assert (await tab.report()).shell.pid == int(await tab.ask("$$"))


@pytest.mark.parametrize("drops", [1, 4])
async def test_the_probe_comes_back_after_drops_that_each_follow_a_login(shells, sshd, drops):
    with FaultyProxy(sshd.port, delay=0.02) as proxy:
        host = sshd.host(port=proxy.port)
        first = await shells.open(host)
        await first.report()
        await first.session.close()
        await until(lambda: not shells.links.connected_names())
        link, left = shells.links.link(host), list(range(drops))

        def drop_soon():
            if link.state == "connected" and left:
                left.pop()
                asyncio.get_running_loop().call_later(0.03, proxy.cut)
            link.retry_now()

        link.changed.connect(drop_soon)
        shell = shells.start(host)
        await until(lambda: sshd.logins() > drops + 1)
        await shell.ready()
        assert (await shell.report()).shell.pid == int(await shell.ask("$$"))


async def test_a_pane_s_own_command_ends_it_and_is_neither_kept_nor_run_again(shells, sshd):
    with FaultyProxy(sshd.port) as proxy:
        host = sshd.host(port=proxy.port, keep_session=True, shell_integration=True)
        shell = await shells.open(host, remote_command="echo ran$?; read x; exit 3")
        await shell.shows("ran0")
        proxy.cut()
        assert "was lost" in (await shell.becomes("closed")).problem
        shell.session.start()
        await shell.until(lambda: shell.output.count(b"ran0") == 2)
        shell.type("")
        assert (await shell.becomes("closed")).exit_code == 3
        assert not shell.notes
        assert shell.session.kept_id is None
