"""What macOS does differently, imitated on Linux. The imitations follow Apple's sources."""

import ctypes
import errno
import os
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.shells import running_shells
from tests.support.waiting import until
from vaulterm.client import attach
from vaulterm.system import darwin
from vaulterm.system.tty.device import Tty
from vaulterm.system.tty.pty import Pty
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.probe import script_client
from vaulterm.transport.scripts import remote_script
from vaulterm.transport.ssh import routes


@pytest.fixture
def libsystem(tmp_path, monkeypatch):
    source, built = Path(__file__).with_name("libsystem.c"), tmp_path / "libsystem.so"
    subprocess.run([require("gcc"), "-shared", "-fPIC", "-o", built, source], check=True)
    library = ctypes.CDLL(str(built))
    monkeypatch.setattr(darwin, "_libsystem", lambda: library)
    return lambda name: ctypes.c_uint.in_dll(library, name)


def test_the_hub_starts_outside_the_logins_namespace(libsystem, monkeypatch):
    ports = []
    monkeypatch.setattr(attach, "spawn", lambda *_: ports.append(libsystem("inherited_port").value))
    monkeypatch.setattr(sys, "platform", "darwin")
    for refuses in (1, 0):
        libsystem("refuses").value = refuses
        attach.start_hub().close()
    assert ports == [10, 12]


async def test_the_local_probe_follows_a_shell_and_rests_without_starting_programs(
    libsystem, tmp_path, monkeypatch
):
    asked, ask = [], script_client.ProbeScript.ask
    monkeypatch.setattr(script_client.ProbeScript, "ask", lambda *a: asked.append(a[1:]) or ask(*a))
    monkeypatch.setattr(
        script_client, "remote_script", lambda n: remote_script(n).replace("/proc/", "/no/")
    )
    monkeypatch.setattr("vaulterm.transport.machines.local.is_mac", lambda: True)
    monkeypatch.setenv("SHELL", require("bash"))
    (folder := tmp_path / "é ü").mkdir()
    looks, read = [], darwin.name_and_foreground
    monkeypatch.setattr(
        darwin, "name_and_foreground", lambda pid: looks.append(len(asked)) or read(pid)
    )
    async with running_shells() as shells:
        shell = await shells.open(cwd=str(tmp_path))
        (folder / "rc").write_text("sleep 200 &\n")
        shell.type("cd é*; bash --rcfile rc")
        await shell.report(lambda report: len(report.foreground) == 1 and report.background)
        shell.type("x=$(sleep 300)")
        assert (await shell.running("sleep", "300")).cwd == str(folder)
        # Only the script starts programs, and three whole looks in a row ask it nothing.
        looks.clear()
        await until(lambda: len(looks) > 3 and looks[-4] == looks[-1], timeout=60)
    assert read(2**22 + 1) is None


async def test_a_window_on_dev_tty_lends_the_real_device():
    code = (
        "import os; from vaulterm.system.tty.lent import LentTerminal as Lent;"
        "print(os.ttyname(Lent(os.open('/dev/tty', os.O_RDWR)).descriptor), os.ttyname(0))"
    )
    shown = []
    pty = Pty([sys.executable, "-c", code], os.environ, None, (80, 24), shown.append)
    await pty.exit_code()
    await pty.close()
    lent, real = b"".join(shown).split()
    assert lent == real


async def test_modes_are_restored_though_the_kernel_has_set_pendin():
    master, slave = os.openpty()
    terminal = Tty(slave, print, print, print)
    modes = termios.tcgetattr(slave)
    modes[3] |= termios.PENDIN
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    await terminal.close(b"")
    assert termios.tcgetattr(slave)[3] & termios.ICANON
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("mac", [True, False])
async def test_no_route_names_local_network_privacy_on_a_mac(monkeypatch, mac):
    async def refuse(*_):
        raise OSError(errno.EHOSTUNREACH, "Connect call failed")

    monkeypatch.setattr(routes, "dial", refuse)
    monkeypatch.setattr("vaulterm.transport.errors.is_mac", lambda: mac)
    with pytest.raises(ConnectError, match="no route to host") as raised:
        await routes.Route(None).create_connection(None, "nas.invalid", 22)
    assert ("Local Network" in str(raised.value)) == mac
