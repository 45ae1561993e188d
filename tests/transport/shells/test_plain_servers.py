"""Network devices and Windows servers, all imitated, and hosts whose probe is turned off."""

import contextlib
import itertools
import re

import pytest
from msgspec.structs import replace

from tests.support.consoles import PROMPT, console_server, shell_server
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.proxy import FaultyProxy
from tests.support.shells import named, running_shells
from tests.support.sshd import Sshd, builtin_only
from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.config.state import StateStore
from vaulterm.smart.events import ProcessesUnknown
from vaulterm.transport.doctor.login import diagnose
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.ssh import server_limits


@pytest.fixture(autouse=True)
def servers_are_judged(home, monkeypatch):
    monkeypatch.setattr(server_limits, "PROOF_SECONDS", 60)
    monkeypatch.setattr(server_limits, "RETEST_MARGIN_SECONDS", 0.5)
    monkeypatch.setattr("vaulterm.transport.ssh.link.BACKOFF", (0.1,))
    monkeypatch.setattr("vaulterm.transport.doctor.features.HANG_UP_SECONDS", 0.7)


@pytest.fixture
def paths(tmp_path):
    return Paths.under(tmp_path / "vaulterm")


@contextlib.asynccontextmanager
async def a_run(paths):
    state = StateStore(paths)
    state.load()
    async with running_shells() as shells:
        shells.links.use_state_store(state)
        yield shells


async def all_answer(panes, word):
    for pane in panes:
        await pane.until(lambda p=pane: p.session.ready and p.output.endswith(PROMPT.encode()))
        pane.type(word)
        await pane.shows(f"did {word}")


async def until_plain(shells, host, shell):
    """The verdict comes a moment before the old shell stops being ready, so wait for the new."""
    await shell.until(lambda: any(state.connection == "reconnecting" for state in shell.states))
    await shell.until(lambda: shells.links.link(host).limits.plain_only and shell.session.ready)


async def examine(host, paths):
    findings = diagnose(host, ScriptedPrompter(), MemorySecrets(), StateStore(paths))
    return {finding.step: finding async for finding in findings}


@pytest.mark.parametrize(
    ("version", "moment", "delay", "smart", "keep"),
    [
        ("Acme_1.0", "second open", 0, True, None),
        ("OpenSSH_9.2p1 Debian-2", "second open", 0, False, None),
        ("Acme_1.0", "exec", 0, False, True),
        ("Acme_1.0", "after exec", 0.05, True, True),
        ("OpenSSH_7.5", "after exec", 2.2, True, None),
    ],
)
async def test_hanging_up_costs_one_reconnection_ever(
    sshd, paths, version, moment, delay, smart, keep
):
    async with console_server(sshd, version, hangs_up=moment, delay=delay) as device:
        host = replace(device.host, keep_session=keep)
        for run in ("first", "second"):
            async with a_run(paths) as shells:
                panes = [shells.start(host, smart=smart, cwd=cwd) for cwd in ("/flash", None)]
                if run == "first":
                    await until(lambda p=panes: any("plain" in n for s in p for n in s.notes))
                    asked = len(device.commands)
                panes.append(shells.start(host, smart=smart, cwd="/flash"))
                await all_answer(panes, run)
                await panes.pop(0).session.close()
                await all_answer([*panes, shells.start(host, smart=smart)], "again")
        assert (device.hang_ups, len(device.commands)) == (1, asked)


@builtin_only
async def test_a_server_with_sh_may_hang_up_only_when_a_split_closes(sshd, paths, monkeypatch):
    monkeypatch.setattr(server_limits, "PROOF_SECONDS", 0)
    async with shell_server(sshd) as host, a_run(paths) as shells:
        first = await shells.open(host)
        await until(
            lambda: paths.servers_file.exists() and "shares" in paths.servers_file.read_text()
        )
        monkeypatch.setattr(server_limits, "PROOF_SECONDS", 60)
        await (await shells.open(host)).session.close()
        await until_plain(shells, host, first)
        assert (await shells.open(host)).notes
        pid = await first.ask("$$")
        await (await shells.open(host)).session.close()
        assert await first.ask("$(sleep 0.5) $$") == pid


@builtin_only
@pytest.mark.parametrize(
    ("version", "kind", "logins"),
    [("Cisco-1.25", "a network device", 3), ("OpenSSH_for_Windows_9.5", "a Windows server", 1)],
)
async def test_a_known_kind_is_sent_no_command(shells, sshd, paths, version, kind, logins):
    async with console_server(sshd, version) as server:
        host = replace(server.host, keep_session=True, shell_integration=True, startup="hello")
        starts = [{}, {"cwd": "/C:/Users/me"}, {"command": ("htop",)}]
        panes = [shells.start(host, **start) for start in starts]
        await all_answer(panes, "dir")
        assert sorted(server.lines) == ["dir"] * 3 + ["hello"] * 3
        assert panes[2].notes == [f"The command was not run: web is {kind}, and has no sh."]
        with pytest.raises(MachineError, match=kind):
            await panes[0].session.machine.run(["true"])
        assert server.logins == logins
        panes[1].type("exit")
        assert (await panes[1].becomes("closed")).problem is None
        assert kind in (await examine(host, paths))["System"].detail
        assert not [command for command in server.commands if "sh" in command]


@pytest.mark.parametrize("smart", [True, False])
async def test_windows_behind_another_version_line(shells, sshd, paths, smart):
    async with console_server(sshd, windows=True) as server:
        for word in ("restored", "split"):
            pane = shells.start(server.host, cwd="/C:/Users/me", smart=smart)
            await all_answer([pane], word)
            assert b"not recognized" not in pane.output
        await all_answer([pane := shells.start(server.host, command=("htop",), smart=smart)], "dir")
        assert pane.notes == ["The command was not run: web has no sh."]
        assert b"not recognized" not in pane.output
        assert server.logins == 1
        assert "Windows" in (await examine(server.host, paths))["System"].detail


async def test_a_command_may_print_what_windows_would(shells, sshd, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.ssh.server_limits._STOCK", re.compile("no such"))
    monkeypatch.setattr("vaulterm.transport.shells.plain.HOLD_SECONDS", 0.1)
    command = ("sh", "-c", "echo \"no 'exec' here\"")
    shell = shells.start(sshd.host(), command=command, smart=False)
    await shell.shows("no 'exec' here")
    assert not shell.notes


async def test_a_server_that_runs_no_commands_still_gives_its_prompt(shells, sshd):
    async with console_server(sshd, takes_commands=False) as server:
        shell = await shells.open(replace(server.host, keep_session=True), cwd="/flash")
        await all_answer([shell], "show")
        assert shell.notes == ["This shell on web is not kept: it runs no commands."]


async def test_the_doctor_finds_a_server_that_hangs_up_and_spares_the_user(sshd, paths):
    async with console_server(sshd, hangs_up="after exec", delay=0.1) as device:
        findings = await examine(device.host, paths)
        assert "ends the connection over a second channel" in findings["System"].detail
        assert "Connection" not in findings
        async with a_run(paths) as shells:
            await all_answer([shells.start(device.host) for _ in range(2)], "show")
        assert device.hang_ups == 1


async def test_a_bad_link_is_not_blamed_on_the_server_and_the_doctor_clears_one(
    tmp_path, paths, monkeypatch
):
    monkeypatch.setattr(server_limits, "PROOF_SECONDS", 0)
    with Sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as proxy:
        host = sshd.host(port=proxy.port)
        async with a_run(paths) as shells:
            await (await shells.open(host)).report()
            monkeypatch.setattr(server_limits, "PROOF_SECONDS", 60)
            shell = await shells.open(host)
            proxy.cut()
            await shell.becomes("reconnecting")
            assert not shells.links.link(host).limits.hangs_up
        paths.servers_file.write_text(paths.servers_file.read_text().replace("shares", "hangs up"))
        async with a_run(paths) as shells:
            shell = await shells.open(host)
            await shell.until(lambda: shell.reports)
            assert "second channel" in shell.reports[-1].reason
            assert (await shell.session.machine.run(["echo", "apart"])).text == "apart\n"
            assert (await examine(host, paths))["System"].outcome == "ok"
            for _ in range(2):  # the second cut is blamed on the server, until it passes a test
                proxy.cut()
                await shell.becomes("reconnecting")
                await shell.ready()
                await shell.report()
        assert "hangs up" not in paths.servers_file.read_text()


async def test_a_server_that_has_survived_a_close_is_never_blamed(sshd, paths, monkeypatch):
    monkeypatch.setattr(server_limits, "PROOF_SECONDS", 0)
    monkeypatch.setattr(server_limits, "CLOSE_SECONDS", 0)
    with FaultyProxy(sshd.port) as proxy:
        host = sshd.host(port=proxy.port)
        async with a_run(paths) as shells:
            shell = await shells.open(host)
            await shell.report()
            await shell.session.machine.run(["true"])
            await until(lambda: paths.servers_file.exists())
            await until(lambda: "proven" in paths.servers_file.read_text())
        monkeypatch.setattr(server_limits, "PROOF_SECONDS", 60)
        monkeypatch.setattr(server_limits, "CLOSE_SECONDS", 60)
        async with a_run(paths) as shells:
            shell = await shells.open(host)
            await shell.session.machine.run(["true"])
            proxy.cut()
            await shell.becomes("reconnecting")
            assert not shells.links.link(host).limits.hangs_up


async def test_a_wrong_verdict_heals_on_a_host_that_has_only_tunnels(shells, sshd):
    with FaultyProxy(sshd.port) as proxy, contextlib.closing(LinkPorts()) as ports:
        link = shells.links.link(sshd.host(port=proxy.port))
        link.hold()
        await link.connection()
        assert await ports.read(link, None)
        proxy.cut()
        await until(lambda: link.limits.hangs_up and link.login)
        assert await ports.read(link, None) is None
        await until(lambda: not link.limits.hangs_up)
        assert await ports.read(link, None)


async def test_a_wrong_verdict_heals(shells, sshd, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.machines.ssh_probe.RETEST_PAUSES", (0, 0.2))
    with FaultyProxy(sshd.port) as proxy:
        shell = await shells.open(sshd.host(port=proxy.port), cwd="/usr")
        await shell.report()
        proxy.cut()
        await shell.becomes("reconnecting")
        await shell.ready()
        assert await shell.ask("$PWD") == "/usr"
        await until(lambda: sshd.logins() == 3)
        proxy.cut()  # the test's connection too
        await shell.becomes("reconnecting")
        await shell.ready()
        pid = await shell.ask("$$")
        assert (await shell.report()).shell.pid == int(pid)


@pytest.mark.parametrize(
    ("second_channel", "logins"),
    [
        ("sleep 0.2; kill $PPID; sleep 1", 2),
        ('(sleep 0.7; kill $PPID) & eval "$SSH_ORIGINAL_COMMAND"', 3),
    ],
    ids=["before sh", "after sh, and again when tested"],
)
async def test_a_real_sshd_that_is_made_to_hang_up(shells, tmp_path, second_channel, logins):
    rule = f"case $SSH_ORIGINAL_COMMAND in *vaulterm-probe*) {second_channel};; *) exec sh;; esac"
    with Sshd(tmp_path, options={"ForceCommand": rule}) as sshd:
        shell = shells.start(host := sshd.host())
        await until_plain(shells, host, shell)
        assert await shell.ask("$(sleep 0.5; echo still)") == "still"
        connected = [state.connection == "connected" for state in shell.states]
        assert list(itertools.pairwise(connected)).count((True, False)) == 1
        assert sshd.logins() == logins


async def test_probe_false_opens_no_channel_and_takes_effect_at_once(shells, sshd):
    host = sshd.host(probe=False, shell_integration=True)
    shell = await shells.open(host, cwd="/usr")
    shell.type("(exit 3)")
    await shell.until(lambda: shell.exit_codes == [3])
    assert await shell.ask("$PWD") == "/usr"
    assert shell.reports == [ProcessesUnknown("The probe is off for this host.")]
    assert not named(sshd, "sh")
    shells.machines.remote(replace(host, probe=True))
    await shell.report()
    assert named(sshd, "sh")
    shells.machines.remote(host)
    await until(lambda: not named(sshd, "sh"))
