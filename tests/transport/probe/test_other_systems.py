"""Servers that hide things. hidepid, gVisor, dropbear and BusyBox are real; the rest imitated."""

import asyncio
import os
import platform
import subprocess
import sys
from contextlib import aclosing

import pytest

from tests.support.accounts import throwaway_account
from tests.support.freebsd import freebsd_tools
from tests.support.openssh import script as write_script
from tests.support.programs import require
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from tests.transport.probe.test_probe import names, use_method
from vaulterm.smart.events import ListeningSocket, TtyMode
from vaulterm.transport.doctor.login import diagnose
from vaulterm.transport.probe import script_client
from vaulterm.transport.scripts import remote_script

LISTEN = 'import socket, sys; s = socket.create_server(("127.0.0.1", int(sys.argv[1]))); input()'


def started_by(sshd, command):
    """A host whose server is that command, on the other end of a pipe."""
    return sshd.host(proxy_command=str(write_script(sshd.folder / "server", command)))


def one_sshd(sshd):
    return f"{require('sshd')} -i -f {sshd.folder}/sshd_config -E {sshd.log_file}"


async def system_of(host):
    async with aclosing(diagnose(host, ScriptedPrompter(), MemorySecrets())) as findings:
        return await anext(each.detail async for each in findings if each.step == "System")


async def tells_panes_apart(shells, host):
    panes = [shells.start(host) for _ in range(3)]
    for pane in panes:
        assert (await pane.report()).shell.pid == int(await pane.ask("$$"))
    shell = panes[1]
    shell.type("cd /usr; head -n 1 | cat")
    await shell.report(lambda report: names(report) == ["head", "cat"] and report.cwd == "/usr")
    await interrupt(shell, b"\r")
    return shell


async def interrupt(shell, key=b"\x03"):
    """Debian 12's gVisor ignores Ctrl-C, so what runs there too is ended by another key."""
    shell.session.write(key)
    await shell.report(lambda report: not report.foreground)


async def sees_a_password_prompt(shell):
    shell.type("sh -c 'stty -echo; printf Password:; read x; stty echo'")
    await shell.report(lambda r: r.foreground and r.tty_mode == TtyMode(canonical=True, echo=False))
    await interrupt(shell, b"\r")


async def tells_reading_from_sleeping(shell):
    for line, reader in (("head -n 1", "blocked"), ("sleep 9", "none")):
        shell.type(line)
        await shell.running(*line.split())
        await shell.report(lambda r, reader=reader: r.reading and r.reading.reader == reader)
        await interrupt(shell)


@pytest.mark.parametrize(("level", "accept_env"), [(1, True), (2, False)])
async def test_hidepid(shells, tmp_path, level, accept_env):
    with (
        throwaway_account(sudo=True) as account,
        Sshd(tmp_path, account=account, accept_env=accept_env) as sshd,
    ):
        inside = f"mount -t proc -o hidepid={level} proc /proc && exec {one_sshd(sshd)}"
        host = started_by(sshd, f"exec {require('unshare')} --mount sh -c '{inside}'")
        shell = await tells_panes_apart(shells, host)
        assert await shell.ask("$(cat /proc/$PPID/comm 2>/dev/null)") == ""
        await tells_reading_from_sleeping(shell)
        shell.type("sudo sleep 100")
        await shell.running("(hidden)")
        await interrupt(shell)
        assert "hides other accounts" in await system_of(host)


async def test_gvisor(shells, sshd, tmp_path):
    sandbox = f"runsc --root {tmp_path}/runsc --network=none --ignore-cgroups do"
    trial = f"timeout -s KILL 20 {sandbox} {require('sshd')} -t -f {sshd.folder}/sshd_config"
    if os.getuid() or subprocess.run(trial, shell=True).returncode:
        pytest.skip("gVisor is not installed, or does not start here")
    host = started_by(sshd, f"exec {sandbox} sh -c '{one_sshd(sshd)}; exit'")
    system = asyncio.create_task(system_of(host))  # meanwhile, since gVisor is slow to start
    shell = await tells_panes_apart(shells, host)
    shell.type("sleep 200 &")
    await shell.report(lambda report: report.jobs and not report.foreground)
    await sees_a_password_prompt(shell)
    shell.type("less /etc/passwd")
    await shell.report(lambda report: names(report) == ["less"])
    await interrupt(shell, b"q")
    shell.type(f"{require('busybox')} httpd -f -p 127.0.0.1:8123")
    await shell.report(lambda report: report.listeners == (ListeningSocket("127.0.0.1", 8123),))
    assert "gVisor" in await system


async def test_dropbear_with_only_busybox(shells, tmp_path):
    with throwaway_account() as account, Sshd(tmp_path, account=account) as sshd:
        tools, key = account.home / "bin", tmp_path / "dropbear_key"
        tools.mkdir()
        applets = subprocess.check_output([require("busybox"), "--list"], text=True)
        for name in applets.split():
            (tools / name).symlink_to(require("busybox"))
        (account.home / ".ssh").mkdir()
        (account.home / ".ssh/authorized_keys").write_text(
            sshd.key_file.with_suffix(".pub").read_text()
        )
        convert = [require("dropbearconvert"), "openssh", "dropbear", sshd.host_key_file, key]
        subprocess.run(convert, check=True, capture_output=True)
        session = write_script(
            account.home / "session",
            f'export PATH={tools}; exec sh ${{SSH_ORIGINAL_COMMAND:+-c "$SSH_ORIGINAL_COMMAND"}}',
        )
        port = free_port()
        options = ["-F", "-p", f"127.0.0.1:{port}", "-r", key, "-P", tmp_path / "pid"]
        server = await asyncio.create_subprocess_exec(
            require("dropbear"), *options, "-c", f"exec {session}"
        )
        try:
            await until((tmp_path / "pid").exists)
            shell = await tells_panes_apart(shells, sshd.host(port=port))
            await sees_a_password_prompt(shell)
            await tells_reading_from_sleeping(shell)
        finally:
            server.terminate()
            await server.wait()


async def test_an_stty_that_ignores_its_input_as_uutils_does(shells, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    write_script(tools / "stty", f'exec {require("stty")} "$@" <&1')
    with Sshd(tmp_path, env={"PATH": f"{tools}:/usr/bin:/bin"}) as sshd:
        await sees_a_password_prompt(await shells.open(sshd.host()))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there is wchan always 0")
async def test_a_wchan_of_0(shells, sshd, tmp_path, monkeypatch):
    (tmp_path / "zero").write_text("0")

    def without_wchan_or_perl(name):
        text = remote_script(name).replace("/proc/$1/wchan", f"{tmp_path}/zero")
        return text.replace(" perl ", " false ")

    monkeypatch.setattr(script_client, "remote_script", without_wchan_or_perl)
    await tells_reading_from_sleeping(await shells.open(sshd.host()))


async def test_freebsd(shells, tmp_path, monkeypatch):
    use_method(monkeypatch, "ps")
    with Sshd(tmp_path, env={"PATH": f"{freebsd_tools(tmp_path / 'bin')}:/usr/bin:/bin"}) as sshd:
        shell = await tells_panes_apart(shells, sshd.host())
        await sees_a_password_prompt(shell)
        await tells_reading_from_sleeping(shell)
        port = free_port()
        shell.type(f"{sys.executable} -Sc '{LISTEN}' {port}")
        await shell.report(lambda report: report.listeners == (ListeningSocket("127.0.0.1", port),))
        table = await shell.session.machine.inspector.port_table()
        assert table.owners("127.0.0.1", port) == {os.getuid()}
