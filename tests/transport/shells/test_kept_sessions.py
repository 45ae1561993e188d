import asyncio
import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess

import psutil
import pytest
from msgspec.structs import replace

from tests.smart.playing import CATALOG
from tests.support.hubs import is_running
from tests.support.kept import keeping_sshd, skip_on_tmux_3_2, sockets, tmux
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.shells import named, render
from tests.support.sshd import Sshd
from tests.support.waiting import until
from vaulterm.transport.shells.kept.sessions import end_session, list_sessions


@pytest.fixture
def sshd(tmp_path):
    with keeping_sshd(tmp_path) as server:
        yield server


async def leave_and_return(shells, shell, host, meanwhile=None, **request):
    await shell.session.close(keep=True)
    if meanwhile:
        await meanwhile()
    again = await shells.open(host, kept_id=shell.session.kept_id, **request)
    await again.until(lambda: again.replaced)
    return again


async def test_tmux_is_out_of_sight_and_marks_and_probe_work(shells, sshd):
    host = sshd.host(keep_session=True, shell_integration=True, env={"LC_TEAM": "web"})
    shell = await shells.open(host, cwd="/usr", term_program="ghostty")
    variables = await shell.ask("${TMUX-none} $TERM $TERM_PROGRAM $LC_TEAM $LC_VAULTERM_PANE $PWD")
    assert variables == f"none xterm-256color ghostty web {shell.marker} /usr"
    shell.type("(exit 7)")
    await shell.until(lambda: shell.exit_codes == [0, 7])
    shell.type("sleep 100")
    assert (await shell.running("sleep", "100")).cwd == "/usr"
    assert shell.session.kept_id in tmux(sshd, "list-sessions")
    assert not shell.notes


async def test_each_session_gets_the_variables_of_its_own_login(shells, sshd):
    await shells.open(sshd.host(keep_session=True, env={"LC_TEAM": "one"}))
    second = await shells.open(sshd.host(keep_session=True, env={"LC_TEAM": "two"}))
    assert await second.ask("$LC_TEAM") == "two"


@pytest.mark.parametrize(
    ("login_shell", "env"), [("bash", {}), ("zsh", {"TERM": "xterm", "LC_TEAM": "a b"})]
)
async def test_the_environment_is_that_of_a_plain_login(shells, tmp_path, login_shell, env):
    with keeping_sshd(tmp_path, shell=login_shell) as sshd:
        (sshd.home / ".zshrc").touch()
        found = []
        for keep in (False, True):
            shell = await shells.open(sshd.host(keep_session=keep, env=env))
            assert await shell.ask('$(env -0 >env; [ "$SSH_TTY" = "$(tty)" ] && echo ok)') == "ok"
            pairs = (sshd.home / "env").read_text().split("\0")[:-1]
            found.append(dict(pair.split("=", 1) for pair in pairs))
    different = {name for name, _ in found[0].items() ^ found[1].items()}
    # This server drops COLORTERM, which a plain login can only ask for.
    assert different == {"SSH_TTY", "LC_VAULTERM_PANE", "VAULTERM_KEPT", "COLORTERM"}


async def test_size_follows(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True), columns=91, rows=33)
    assert await shell.ask("$(stty size)") == "33 91"
    shell.session.resize(120, 40)
    shell.type("until [ \"$(stty size)\" = '40 120' ]; do sleep .05; done")
    assert await shell.ask("$(stty size)") == "40 120"


@pytest.mark.parametrize(("line", "code"), [("exit 5", 5), ("kill -KILL $$", 137)])
async def test_exit_code_and_nothing_left(shells, sshd, line, code):
    skip_on_tmux_3_2("loses exit codes")
    shell = await shells.open(sshd.host(keep_session=True))
    shell.type(line)
    assert (await shell.becomes("closed")).exit_code == code
    assert shell.session.kept_id is None
    await until(lambda: not tmux(sshd, "list-sessions"))


async def test_closing_without_keep_ends_it(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    assert tmux(sshd, "list-sessions")
    await shell.session.close()
    await until(lambda: not tmux(sshd, "list-sessions"))


async def test_big_paste_of_every_byte_arrives_whole(shells, sshd):
    text = '-t "it\'s" $HOME ~ #{pane_id} \\ %if 日本\r\n\t; kill-server ;'.encode()
    data = bytes(range(256)) * 16 + text * 20_000 + b"\x1b" + text * 2
    shell = await shells.open(sshd.host(keep_session=True))
    shell.type(f"stty raw -echo; echo go$?; head -c {len(data)} | sha256sum; stty sane")
    await shell.shows("go0")
    shell.session.write(data)
    await shell.shows(hashlib.sha256(data).hexdigest())


async def test_queries_are_answered_once(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    shell.type(r"stty -icanon -echo; printf '\033[6n'; IFS= read -rd . x; printf 'got %q\n' $x")
    await shell.shows(r"\x1b\[6n")
    shell.session.reply(b"\x1b[99;99R\x1b[?0u\x1b[O")
    shell.session.write(b".")
    assert re.fullmatch(rb"\$'\\E\[\d;1R\\E\[O'", (await shell.shows(r"got (\$.*)\r"))[1])


async def test_cut_link_loses_and_repeats_nothing(shells, sshd):
    with FaultyProxy(sshd.port) as proxy:
        shell = await shells.open(sshd.host(port=proxy.port, keep_session=True))
        pid = await shell.ask("$$")
        shell.type("i=0; until [ -e stop ]; do echo n$((i+=1)); sleep .002; done; echo end$i")
        await shell.shows("n40")
        proxy.cut()
        await shell.until(lambda: shell.replaced)
        (sshd.home / "stop").touch()
        last = int((await shell.until(lambda: re.search(r"end(\d+)", shell.shown.text)))[1])
        assert shell.state.resumed
        numbers = re.findall(r"^n(\d+)$", shell.shown.text, re.MULTILINE)
        assert numbers == [str(number) for number in range(1, last + 1)]
        assert await shell.ask("$$") == pid


@pytest.mark.parametrize("login_shell", ["bash", "zsh", "fish"])
async def test_return_shows_the_same_screen_without_the_line(shells, tmp_path, login_shell):
    if login_shell == "zsh":
        skip_on_tmux_3_2("leaves a blank row above zsh's first prompt")
    with keeping_sshd(tmp_path, shell=login_shell) as sshd:
        host = sshd.host(keep_session=True, shell_integration=True, startup="echo once")
        shell = await shells.open(host)
        shell.type(r"printf '\033[31mred\033[m 日本\n%%end 1 2 1\n'")
        await shell.until(lambda: len(shell.exit_codes) == 2)
        shell.session.write(b"half typed")
        await shell.until(lambda: "half typed" in shell.shown.text)
        again = await leave_and_return(shells, shell, host)
        assert again.shown == shell.shown
        assert b"\x1b[31mred" in again.replaced[0].data


async def test_return_restores_alternate_screen_modes_and_title(shells, sshd):
    host = sshd.host(keep_session=True)
    shell = await shells.open(host)
    modes = r"\033[?1049h\033[?1h\033[?1002h\033[?1006h\033[?2004h\033[?1004h\033[>5u"
    shell.type(f"seq 60; sh -c 'printf \"{modes}\\033]2;Busy\\007\\033[5;9Hinside\"; read x'")
    await shell.shows(r"\x1b\[5;9Hinside")
    await until(lambda: b"\x1b[>5u".hex() in tmux(sshd, "show-options", "-w", "@modes"))
    again = await leave_and_return(shells, shell, host)
    before, after = shell.shown, again.shown
    assert after == before
    assert after.modes != render(b"").modes
    assert b"\x1b]2;Busy\x07" in again.output
    for each in (shell, again):
        each.emulator.feed(b"\x1b[?1049l")
    assert again.shown.text == shell.shown.text


async def test_exit_code_of_a_command_that_ended_while_away(shells, sshd):
    host = sshd.host(keep_session=True, shell_integration=True)
    shell = await shells.open(host)
    shell.type("sh -c 'until [ -e go ]; do sleep .05; done; exit 9'")
    await shell.shows("133;C")

    async def finish():
        (sshd.home / "go").touch()
        await until(lambda: "exit:9" in tmux(sshd, "display-message", "-p", "#{pane_path}"))

    again = await leave_and_return(shells, shell, host, finish)
    assert again.exit_codes == [9]


async def test_shell_that_ended_while_away_gives_its_screen_and_code(shells, sshd):
    skip_on_tmux_3_2("loses exit codes")
    host = sshd.host(keep_session=True)
    shell = await shells.open(host)
    shell.type("echo wait$?; until [ -e go ]; do sleep .05; done; echo last$?; sleep .1; exit 6")
    await shell.shows("wait0")
    await shell.session.close(keep=True)
    (sshd.home / "go").touch()
    await until(lambda: "(dead)" in tmux(sshd, "list-panes"))
    again = shells.start(host, kept_id=shell.session.kept_id)
    assert (await again.becomes("closed")).exit_code == 6
    assert "last0" in again.shown.text


async def test_a_reader_that_falls_behind_does_not_block_the_program(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    await shell.ask("up")
    shell.session.set_reading(False)
    shell.type("seq 400000; sleep 1.5; echo more; touch finished")
    await until((sshd.home / "finished").exists)
    shell.session.set_reading(True)
    await shell.until(lambda: shell.replaced)
    assert await shell.ask("alive") == "alive"
    assert "399999\n400000\nmore\n" in shell.shown.text


async def test_a_silent_link_neither_halts_a_build_nor_keeps_others_out(shells, sshd):
    with FaultyProxy(sshd.port) as proxy:
        asleep = await shells.open(sshd.host(name="far", port=proxy.port, keep_session=True))
        asleep.type("echo wait$?; until [ -e go ]; do sleep .05; done; seq 400000; touch built")
        await asleep.shows("wait0")
        stuck = psutil.Process(int(tmux(sshd, "show-options", "-gv", "@viewer").split()[1]))
        proxy.stall()
        (sshd.home / "go").touch()
        await until((sshd.home / "built").exists)
        awake = await shells.open(sshd.host(), kept_id=asleep.session.kept_id, columns=100)
        await awake.until(lambda: awake.replaced)
        assert await awake.ask("$(stty size)") == "24 100"
        proxy.refuse()
        proxy.cut()
        await until(lambda: not stuck.is_running() or stuck.status() == psutil.STATUS_ZOMBIE)


async def test_leaving_it_leaves_no_client_behind(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    await until(lambda: tmux(sshd, "list-clients").count("\n") == 2)
    await shell.session.close(keep=True)
    await until(lambda: not tmux(sshd, "list-clients"))
    assert tmux(sshd, "list-sessions")


@pytest.mark.parametrize("keep_session", [True, False])
async def test_gone_session_gives_a_new_shell_and_says_so(shells, sshd, keep_session):
    shell = await shells.open(sshd.host(keep_session=keep_session), kept_id="vt-gone", cwd="/usr")
    assert await shell.ask("$PWD") == "/usr"
    assert not shell.state.resumed
    assert shell.notes == ["The kept session is gone from the server, so this is a new shell."]
    assert (shell.session.kept_id is not None) == keep_session


async def test_joining_from_elsewhere_ends_the_first_view_only(shells, sshd):
    host = sshd.host(keep_session=True)
    first = await shells.open(host)
    pid = await first.ask("$$")
    second = await shells.open(replace(host, name="b"), kept_id=first.session.kept_id)
    assert "Another computer" in (await first.becomes("closed")).problem
    await second.until(lambda: second.replaced)
    assert await second.ask("$$") == pid


@pytest.mark.parametrize(
    ("version", "reason"),
    [("", "tmux is not installed there"), ("tmux 2.7", "its tmux is older than 3.2")],
)
async def test_without_a_usable_tmux_it_connects_normally(shells, tmp_path, version, reason):
    (tmp_path / "tmux").write_text(f"#!/bin/sh\necho {version}\n")
    (tmp_path / "tmux").chmod(0o755)
    with Sshd(tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}) as sshd:
        shell = await shells.open(sshd.host(keep_session=True))
        assert await shell.ask("fine") == "fine"
        assert shell.notes == [f"This shell on web is not kept: {reason}."]
        assert shell.session.kept_id is None


@pytest.mark.parametrize("login_shell", ["fish", "tcsh"])
async def test_any_login_shell(shells, tmp_path, login_shell):
    with keeping_sshd(tmp_path, shell=login_shell) as sshd:
        shell = await shells.open(sshd.host(keep_session=True), command=("sleep", "100"))
        await shell.running("sleep", "100")
        assert shell.session.kept_id


async def test_remote_command_is_kept_too(shells, sshd):
    host = sshd.host(keep_session=True, remote_command="echo in ${TMUX-no tmux}; read x; exit 3")
    shell = await shells.open(host)
    await shell.shows("in no tmux")
    shell.type("")
    assert (await shell.becomes("closed")).exit_code == 3


async def test_a_start_that_was_given_up_leaves_no_session(shells, tmp_path):
    slow = f"touch {tmp_path}/asked; until [ -e {tmp_path}/go ]; do sleep .05; done"
    (tmp_path / "tmux").write_text(f'#!/bin/sh\n{slow}\nexec {require("tmux")} "$@"\n')
    (tmp_path / "tmux").chmod(0o755)
    with Sshd(tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}) as sshd:
        shell = shells.start(sshd.host(keep_session=True), smart=False)
        await until((tmp_path / "asked").exists)
        script = named(sshd, "sh")
        await shell.session.close(keep=True)
        await until(lambda: not named(sshd, "sshd") + named(sshd, "sshd-session"))
        (tmp_path / "go").touch()
        await until(lambda: not any(map(is_running, script)))
        assert script and not sockets(sshd)


async def test_many_start_and_return_at_once_and_leave_no_socket(shells, sshd):
    host = sshd.host(keep_session=True)
    opened = await asyncio.gather(*(shells.open(host) for _ in range(6)))
    pids = [await shell.ask("$$") for shell in opened]
    for _ in range(3):
        opened = await asyncio.gather(*(leave_and_return(shells, each, host) for each in opened))
    assert [await shell.ask("$$") for shell in opened] == pids
    assert not any(shell.notes for shell in opened)
    await asyncio.gather(*(shell.session.close() for shell in opened))
    await until(lambda: not sockets(sshd))


async def test_a_start_up_file_that_takes_the_command_s_place_is_blamed(shells, tmp_path):
    with keeping_sshd(tmp_path, options={"ForceCommand": f"exec {require('fish')}"}) as sshd:
        shell = await shells.open(sshd.host(keep_session=True), smart=False)
        assert "start-up file" in shell.notes[0]
        assert shell.session.kept_id is None


async def test_trouble_with_tmux_does_not_forget_the_session(shells, sshd):
    host = sshd.host(keep_session=True)
    shell = await shells.open(host)
    pid = await shell.ask("$$")
    await shell.session.close(keep=True)
    folder = sockets(sshd)[0].parent
    folder.chmod(0o777)
    again = shells.start(host, kept_id=shell.session.kept_id)
    assert str(folder) in (await again.becomes("closed")).problem
    folder.chmod(0o700)
    again.session.start()
    await again.until(lambda: again.replaced)
    assert await again.ask("$$") == pid


async def test_a_session_that_is_ended_on_the_server_is_forgotten(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    tmux(sshd, "kill-server")
    assert "ended on the server" in (await shell.becomes("closed")).problem
    assert shell.session.kept_id is None


async def test_a_session_as_the_first_release_started_it_is_joined(shells, sshd):
    skip_on_tmux_3_2("loses exit codes")
    died = "run-shell -b 'tmux rename-window -t #{pane_id} ended || :'"
    subprocess.run(
        [
            *("tmux", "-L", "vaulterm-vt-old", "-f", "/dev/null", "start-server", ";"),
            *("set", "-g", "history-limit", "10000", ";", "set", "-g", "status", "off", ";"),
            *("set", "-gw", "remain-on-exit", "on", ";", "set-hook", "-g", "pane-died", died, ";"),
            *("new-session", "-d", "-s", "vt-old", "-n", "shell", "seq 99; exec sh"),
        ],
        env=os.environ | {"TMUX_TMPDIR": str(sshd.tmux_folder)},
        check=True,
    )
    shell = await shells.open(sshd.host(), kept_id="vt-old")
    await shell.until(lambda: shell.shown.text.startswith("1\n2\n"))
    shell.type("exit 4")
    assert (await shell.becomes("closed")).exit_code == 4


async def test_a_session_whose_socket_was_deleted_is_listed_joined_and_ended(shells, sshd):
    host = sshd.host(keep_session=True)
    shell = await shells.open(host)
    pid, name, machine = await shell.ask("$$"), shell.session.kept_id, shell.session.machine
    folder = sockets(sshd)[0].parent
    shutil.rmtree(folder)
    again = await leave_and_return(shells, shell, host)
    assert await again.ask("$$") == pid and not again.notes
    shutil.rmtree(folder)
    assert [each.id for each in await list_sessions(machine, CATALOG.namer)] == [name]
    sockets(sshd)[0].unlink()
    assert await end_session(machine, name)


async def test_a_shell_s_exit_is_noticed_without_the_socket(shells, sshd):
    skip_on_tmux_3_2("loses exit codes")
    shell = await shells.open(sshd.host(keep_session=True))
    await shell.ask("up")
    sockets(sshd)[0].unlink()
    shell.type("exit 5")
    assert (await shell.becomes("closed")).exit_code == 5


async def test_only_tmux_is_signalled_for_a_deleted_socket(shells, sshd):
    shell = await shells.open(sshd.host(keep_session=True))
    path, signals = sockets(sshd)[0].with_name("vaulterm-vt-other"), []
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, signals.append, True)
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        path.unlink()
        assert len(await list_sessions(shell.session.machine, CATALOG.namer)) == 1
    assert not signals
