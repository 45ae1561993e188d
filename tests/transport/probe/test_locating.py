import os
import shlex
import subprocess
import tempfile

import pytest

from tests.support.accounts import throwaway_account
from tests.support.programs import require
from tests.support.sshd import Sshd
from tests.transport.probe.test_probe import use_method
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe import script_client
from vaulterm.transport.scripts import remote_script

# A real ssh that waits for a greeting, and connects to nothing.
SSH = "ssh -F /dev/null -o 'ProxyCommand=sleep 60' far"


@pytest.fixture(params=["local", "remote"])
async def shell(request, shells, tmp_path, monkeypatch):
    if request.param == "local":
        monkeypatch.setenv("SHELL", require("bash"))
        yield await shells.open()
        return
    with Sshd(tmp_path) as sshd:
        yield await shells.open(sshd.host())


async def place_under(shell, line):
    """Of a command line that comes to run `sleep 60`, which is then interrupted."""
    shell.type(line)

    def sleeping(report):
        inside = [each for pane in report.tmux for each in pane.foreground]
        return ("sleep", "60") in [each.argv for each in (*report.foreground, *inside)]

    await shell.report(sleeping)
    try:
        return await shell.session.locate()
    finally:
        shell.session.write(b"\x03")
        await shell.report(lambda report: not report.foreground)


async def test_a_client_is_found_under_any_wrapper_or_name(shell, tmp_path):
    at_prompt = await shell.session.locate()
    assert at_prompt[2:6] == ((), None, True, True) and at_prompt.pids == (at_prompt.program.pid,)
    (tmp_path / "other").symlink_to(require("ssh"))
    (tmp_path / "stand-in-agent").write_text(f"{SSH}; :\n")
    (tmp_path / "wrapper").write_text(f"timeout --foreground 50 {SSH}; :\n")
    tmux = f"{require('tmux')} -f /dev/null -S {tmp_path}/tmux"
    for line in (
        SSH,
        f"sh {tmp_path}/wrapper",
        f"sh {tmp_path}/stand-in-agent",
        SSH.replace("ssh", f"{tmp_path}/other", 1),
        f"{tmux} new {shlex.quote(SSH)}",
    ):
        place = await place_under(shell, line)
        assert [(client.name, client.kind) for client in place.clients] == [("ssh", "remote")], line


async def test_an_agents_tools_do_not_move_it(shell, tmp_path):
    (tmp_path / "stand-in-agent").write_text(f": | {SSH}\n")
    place = await place_under(shell, f"sh {tmp_path}/stand-in-agent")
    assert not place.clients and place.program.argv[1].endswith("stand-in-agent")


async def test_accounts_and_namespaces(shell, tmp_path):
    if os.getuid() or subprocess.run([require("unshare"), "-mn", "true"]).returncode:
        pytest.skip("needs root, with namespaces")
    hidden = f"unshare -m sh -c 'mount -t tmpfs none {tmp_path} && sleep 60'"
    for line, expected in {
        f"{require('sudo')} -u nobody sleep 60": ("nobody", True, True),
        hidden: (None, False, True),
        "unshare -m sleep 60": (None, True, True),
        "unshare -n sleep 60": (None, True, False),
    }.items():
        place = await place_under(shell, line)
        assert (place.account, place.same_files, place.same_network) == expected, line


async def test_with_no_probe_the_place_is_unknown(shell):
    shell.session.set_smart(False)
    with pytest.raises(MachineError, match="Smart panes are off"):
        await shell.session.locate()


@pytest.mark.parametrize("method", ["table", "ps"])
async def test_on_systems_that_tell_less(shells, tmp_path, monkeypatch, method):
    require("lsof")
    use_method(monkeypatch, method)
    (tmp_path / "stand-in-agent").write_text(f": | {SSH}\n")
    with Sshd(tmp_path) as sshd:
        shell = await shells.open(sshd.host())
        assert (await place_under(shell, f'sh -c "{SSH}; :"')).clients
        assert not (await place_under(shell, f"sh {tmp_path}/stand-in-agent")).clients


async def test_in_screen(shell):
    with tempfile.TemporaryDirectory(prefix="vt-") as sockets:
        line = f"SCREENDIR={sockets} {require('screen')} -c /dev/null {SSH}"
        assert (await place_under(shell, line)).clients


async def test_an_ordinary_account_sees_through_sudo(shells, tmp_path):
    with throwaway_account(sudo=True) as account, Sshd(tmp_path, account=account) as sshd:
        shell = await shells.open(sshd.host())
        place = await place_under(shell, f"sudo -u nobody SHELL=/bin/sh {SSH}")
        assert place.clients and place[3:6] == ("nobody", True, True)
        assert (await place_under(shell, "sudo sleep 60"))[2:6] == ((), "root", True, True)
        if not subprocess.run([require("unshare"), "-mn", "true"]).returncode:
            line = "sudo unshare -mn sh -c 'mount -t tmpfs none /mnt && sleep 60'"
            assert (await place_under(shell, line))[4:6] == (False, False)


async def test_a_hidden_program_is_not_taken_for_the_prompt(shells, sshd, monkeypatch):
    """As another account's is under `hidepid`."""
    hiding = lambda name: remote_script(name).replace("/proc/$child/", "/absent/")  # noqa: E731
    monkeypatch.setattr(script_client, "remote_script", hiding)
    shell = await shells.open(sshd.host())
    shell.type("sh -c 'echo be\"\"gun; sleep 60'")
    await shell.shows("begun")
    with pytest.raises(MachineError, match="hidden from your account"):
        await shell.session.locate()
