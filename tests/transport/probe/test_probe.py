import asyncio
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from tests.support.accounts import throwaway_account
from tests.support.programs import require
from tests.support.shells import named
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.smart.events import ListeningSocket, ProcessesUnknown, ProcessReport, TtyMode
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe import script_client
from vaulterm.transport.scripts import remote_script

# A kernel without the lists of children, and a system without /proc, are imitated by
# pointing the script at paths that do not exist.
HIDDEN = {"children": None, "table": "/children", "ps": "/proc/"}


def use_method(monkeypatch, method):
    if hidden := HIDDEN[method]:
        monkeypatch.setattr(
            script_client,
            "remote_script",
            lambda name: remote_script(name).replace(hidden, "/absent/"),
        )


def probes(sshd):
    return named(sshd, "sh")


def names(report):
    return [os.path.basename(process.argv[0]) for process in report.foreground]


@pytest.fixture(params=["local", "local without /proc", *HIDDEN])
async def shell(request, shells, tmp_path, monkeypatch):
    if request.param.startswith("local"):
        use_method(monkeypatch, "children" if request.param == "local" else "ps")
        monkeypatch.setenv("SHELL", require("bash"))
        yield await shells.open(cwd=str(tmp_path))
        return
    if request.param == "ps":
        require("lsof")
    use_method(monkeypatch, request.param)
    with Sshd(tmp_path) as sshd:
        yield await shells.open(sshd.host(), cwd=str(tmp_path))


async def test_an_inner_shells_start_up_job_is_not_in_front(shell, tmp_path):
    (tmp_path / "rc").write_text("sleep 300 &\nhead -n 1\n")
    shell.type(f"bash --rcfile {tmp_path}/rc")
    assert names(await shell.running("head", "-n", "1")) == ["bash", "head"]
    shell.type("")
    await shell.report(lambda report: names(report) == ["bash"] and report.background)


async def test_what_is_in_front(shell):
    shell.type("cd /usr; sleep 200 &")
    idle = await shell.report(lambda report: report.cwd == "/usr" and not report.foreground)
    assert idle.shell.pid == int(await shell.ask("$$"))
    assert idle.tty == await shell.ask("$(tty)")

    shell.type("sh -c 'cd /etc; sleep 100; :'")
    nested = await shell.running("sleep", "100")
    assert names(nested) == ["sh", "sleep"]
    assert nested.foreground[1].parent == nested.foreground[0].pid
    await shell.report(lambda report: report.cwd == "/etc")
    shell.session.write(b"\x1a")
    await shell.report(lambda report: not report.foreground)

    shell.type("true | sleep 101")  # the group's leader is gone
    assert names(await shell.running("sleep", "101")) == ["sleep"]
    shell.session.write(b"\x03")
    await shell.report(lambda report: not report.foreground)
    shell.type("kill -KILL %1 %2; exec sleep 102")
    await shell.report(lambda report: report.shell.argv == ("sleep", "102"))


async def test_jobs_in_the_background_and_suspended(shell):
    def jobs(report):
        return [([each.argv[-1] for each in job.processes], job.stopped) for job in report.jobs]

    shell.type("sleep 200 | sleep 201 & sleep 202")
    assert jobs(await shell.running("sleep", "202")) == [(["200", "201"], False)]
    shell.session.write(b"\x1a")
    await shell.report(lambda report: jobs(report)[1:] == [(["202"], True)])
    shell.type("bg")
    await shell.report(lambda report: jobs(report)[1:] == [(["202"], False)])
    shell.type("kill %1 %2")
    assert os.uname().nodename in (await shell.report(lambda each: not each.jobs)).machine_names


async def test_ports_of_the_tree_only_and_also_those_opened_late(shell, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.probe.listener_cache.SOONEST_SECONDS", 0.05)
    port, other = free_port(), free_port()
    program = "import socket,sys; input(); s=socket.create_server(('127.0.0.1',{})); input()"
    (tmp_path / "late.py").write_text(program.format(port))
    async with await asyncio.start_server(lambda *_: None, "127.0.0.1", other):
        shell.type(f"sh -c '{sys.executable} late.py; :'")
        assert not (await shell.running(sys.executable, "late.py")).listeners
        shell.type("")
        found = await shell.report(lambda report: report.listeners)
        assert found.listeners == (ListeningSocket("127.0.0.1", port),)
        assert {*found.listeners, ListeningSocket("127.0.0.1", other)} <= {
            *await shell.session.machine.inspector.listeners()
        }
    shell.type("")
    await shell.report(lambda report: not report.listeners)


async def test_reports_come_unasked(shells, sshd):
    shell = await shells.open(sshd.host())
    shell.type("sleep .3; sleep 100")
    await shell.until(
        lambda: [p.argv for r in shell.reports[-1:] for p in r.foreground] == [("sleep", "100")]
    )


@pytest.mark.parametrize(
    ("method", "accept_env"), [*((each, False) for each in HIDDEN), ("ps", True)]
)
async def test_five_tabs_at_once_each_find_their_own(
    shells, tmp_path, monkeypatch, accept_env, method
):
    use_method(monkeypatch, method)
    with Sshd(tmp_path, accept_env=accept_env) as sshd:
        tabs = [shells.start(sshd.host()) for _ in range(5)]
        for tab in tabs:
            assert (await tab.report()).shell.pid == int(await tab.ask("$$"))
        await tabs[1].session.close()
        late = await shells.open(sshd.host())
        assert (await late.report()).shell.pid == int(await late.ask("$$"))
        assert sshd.logins() == 1


async def test_a_stranger_among_unmarked_shells_makes_it_say_unknown(shells, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.probe.supervisor.QUICK_SEARCHES", 2)
    with Sshd(tmp_path, accept_env=False) as sshd:
        connection = await shells.links.link(sshd.host()).connection()
        async with connection.create_process(term_type="xterm") as stranger:
            await stranger.stdout.read(1)
            shell = await shells.open(sshd.host())
            await shell.until(lambda: shell.reports)
            assert shell.reports == [
                ProcessesUnknown("Could not tell which shell on the server is this pane's.")
            ]


async def test_a_wrapper_between_sshd_and_the_shells(shells, tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text('#!/bin/sh\nsh -c "${SSH_ORIGINAL_COMMAND:-bash --norc}"\nexit $?\n')
    wrapper.chmod(0o755)
    with Sshd(tmp_path, accept_env=False, options={"ForceCommand": wrapper}) as sshd:
        tabs = [await shells.open(sshd.host()) for _ in range(2)]
        for number, tab in enumerate(tabs):
            tab.type(f"sleep 10{number}")
            await tab.running("sleep", f"10{number}")


async def test_a_forced_command_is_sent_nothing(shells, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.machines.ssh_pipes.GREETING_SECONDS", 0.3)
    with Sshd(tmp_path, options={"ForceCommand": f"cat >>{tmp_path}/heard"}) as sshd:
        shell = await shells.open(sshd.host())
        await shell.until(lambda: shell.reports and (tmp_path / "heard").exists())
        assert shell.reports == [ProcessesUnknown("The server did not run sh.")]
        assert (tmp_path / "heard").read_text() == ""


@pytest.mark.parametrize("login_shell", ["fish", "tcsh", "zsh"])
async def test_any_login_shell(shells, tmp_path, login_shell):
    with Sshd(tmp_path, shell=login_shell, accept_env=False) as sshd:
        (sshd.home / ".local/share/fish/generated_completions").mkdir(parents=True)
        for noisy in (".tcshrc", ".zshenv"):
            (sshd.home / noisy).write_text("printf 'noise without a newline'\n")
        shell = await shells.open(sshd.host())
        shell.type("sleep 100")
        await shell.running("sleep", "100")


@pytest.mark.parametrize("provider", ["busybox", "bash"])
async def test_other_kinds_of_sh(shells, tmp_path, monkeypatch, provider):
    monkeypatch.setattr("vaulterm.transport.probe.listener_cache.SOONEST_SECONDS", 0.05)
    tools = tmp_path / "bin"
    tools.mkdir()
    applets = subprocess.check_output([require("busybox"), "--list"], text=True).split()
    for name in applets if provider == "busybox" else ["sh"]:
        (tools / name).symlink_to(require(provider))
    port = free_port()
    with Sshd(tmp_path, accept_env=False, env={"PATH": f"{tools}:/usr/bin:/bin"}) as sshd:
        shell = await shells.open(sshd.host())
        shell.type(f"{sys.executable} -m http.server -b 127.0.0.1 {port}")
        report = await shell.report(lambda report: report.listeners)
        assert report.listeners == (ListeningSocket("127.0.0.1", port),)
        assert os.path.samefile(probes(sshd)[0].exe(), require(provider))
        [usage] = await shell.session.machine.inspector.usage([report.foreground[0].pid])
        assert usage.memory_bytes > 1 << 20
        assert await shell.session.machine.inspector.disk_usage(str(tools)) is not None


async def test_a_listener_on_ipv6_only(shells, sshd):
    try:
        server = await asyncio.start_server(lambda *_: None, "::1", 0)
    except OSError:
        pytest.skip("no IPv6 loopback")
    async with server:
        shell = await shells.open(sshd.host())
        port = server.sockets[0].getsockname()[1]
        assert ListeningSocket("::1", port) in await shell.session.machine.inspector.listeners()


async def test_hostile_names_are_reported_as_they_are(shells, sshd):
    name = "x) R 1 1\n. 1\n\x1b]0;'\"$(touch ran)`touch ran`\udcff"
    folder = sshd.home / name
    folder.mkdir()
    shutil.copy(require("sleep"), folder / name)
    shell = await shells.open(sshd.host())
    shell.type("PS1='$ '; cd x*; ./x* 100")
    assert (await shell.running(f"./{name}", "100")).cwd == str(folder)
    assert await shell.session.machine.inspector.disk_usage(str(folder))
    assert not list(sshd.home.rglob("ran"))
    assert all(isinstance(report, ProcessReport) for report in shell.reports)


async def test_tty_mode_at_a_password_prompt(shells, sshd):
    shell = await shells.open(sshd.host())
    shell.type("bash -c 'read -s -p Password: x'")
    await shell.report(lambda report: report.tty_mode == TtyMode(canonical=True, echo=False))


async def test_a_quiet_tick_starts_no_process(shells, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("tr", "grep", "stty", "ps"):
        (tools / name).write_text(f'#!/bin/sh\necho >>{tmp_path}/forks\nexec {require(name)} "$@"')
        (tools / name).chmod(0o755)
    with Sshd(tmp_path, env={"PATH": f"{tools}:/usr/bin:/bin"}) as sshd:
        shell = await shells.open(sshd.host())
        forks = []
        shell.process_report_received = lambda _: forks.append((tmp_path / "forks").stat().st_size)
        await shell.until(lambda: len(forks) > 2 and forks[-1] == forks[-2] > 0)


async def test_smart_off_and_the_last_pane_end_the_probe(shells, sshd):
    shell = await shells.open(sshd.host())
    await shell.report()
    assert probes(sshd)
    shell.session.set_smart(False)
    seen = len(shell.reports)
    await until(lambda: not probes(sshd))
    assert len(shell.reports) == seen
    shell.session.set_smart(True)
    await shell.report()
    await shell.session.close()
    await until(lambda: not probes(sshd))
    assert [path.name for path in sshd.home.iterdir() if path.name != ".bash_history"] == []


async def test_a_probe_that_dies_is_started_again(shells, sshd, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.probe.supervisor.FIRST_RETRY_SECONDS", 0.05)
    shell = await shells.open(sshd.host())
    await shell.report()
    probes(sshd)[0].kill()
    await shell.until(lambda: ProcessesUnknown("The probe has ended.") in shell.reports)
    await shell.report()


async def test_sudo_runs_the_program_as_a_grandchild(shells, tmp_path):
    with throwaway_account(sudo=True) as account, Sshd(tmp_path, account=account) as sshd:
        shell = await shells.open(sshd.host())
        shell.type("cd /usr; sudo -E sleep 100")
        report = await shell.running("sleep", "100")
        assert (names(report)[0], report.cwd) == ("sudo", "/usr")


@pytest.mark.parametrize("keep_session", [False, True])
async def test_the_users_tmux(shells, sshd, keep_session):
    require("tmux")
    agent = sshd.home / "stand-in-agent"
    agent.write_text('echo "May I?"; read answer; echo "heard $answer"; read answer\n')
    with tempfile.TemporaryDirectory(prefix="vt-") as sockets:
        tmux = ["tmux", "-L", "mine", "-f", "/dev/null"]
        shell = await shells.open(sshd.host(keep_session=keep_session))
        shell.type(
            f"TMUX_TMPDIR={sockets} {' '.join(tmux)} new -d -s other sleep 99 \\; "
            f"new -n ask sh {agent} \\; neww -n work -c /usr sleep 100"
        )
        try:
            report = await shell.report(lambda each: any(pane.screen for pane in each.tmux))
            await shell.report(lambda each: len(each.tmux) == 2 and each.tmux[1].foreground)
            asking, working = shell.reports[-1].tmux
            assert names(report) == ["tmux"]
            assert (asking.window, asking.active, asking.screen) == ("0:ask", False, ("May I?",))
            assert (working.active, working.cwd, working.screen) == (True, "/usr", None)
            assert working.foreground[0].argv == ("sleep", "100")

            await shell.session.write_tmux_pane(asking.id, b"yes; 'x'\r")
            await shell.report(lambda each: "heard yes; 'x'" in each.tmux[0].screen)
            assert "heard yes; 'x'" in await shell.session.read_tmux_pane(asking.id)
            for bad in ("%99", "; kill-server"):
                with pytest.raises(MachineError):
                    await shell.session.read_tmux_pane(bad)
        finally:
            environment = os.environ | {"TMUX_TMPDIR": sockets}
            subprocess.run([*tmux, "kill-server"], env=environment, capture_output=True)
        await shell.report(lambda each: not each.tmux and not each.foreground)
