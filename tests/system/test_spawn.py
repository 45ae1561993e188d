import os
import signal
import sys
from pathlib import Path

import pytest

import vaulterm
from vaulterm.system.processes import programs
from vaulterm.system.processes.programs import ChildProcess
from vaulterm.system.processes.spawn import spawn
from vaulterm.system.tty.pty import Pty

STATE = """
import os, signal
print(os.getsid(0) == os.getpid() == os.tcgetpgrp(os.open("/dev/tty", os.O_RDWR)))
print(os.getcwd())
print(signal.getsignal(signal.SIGHUP).name, signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""


async def test_a_program_on_a_terminal_leads_it_in_its_folder_with_usual_signals(tmp_path):
    (folder := tmp_path / "it's $(odd)").mkdir()
    shown, before = [], signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        pty = Pty([sys.executable, "-c", STATE], os.environ, str(folder), (80, 24), shown.append)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert await pty.exit_code() == 0
    await pty.close()
    assert b"".join(shown).decode().splitlines() == ["True", str(folder), "SIG_DFL set()"]


@pytest.mark.parametrize("odd", [{}, {"BASH_FUNC_module%%": "() {  :\n}", "db.name": "x y"}])
async def test_variables_pass_through_the_change_of_folder(tmp_path, odd):
    given = {"PATH": os.environ["PATH"], "SHLVL": "2", "PS1": "it's \\w $ ", "PWD": "/else", **odd}
    printed = (await programs.run(["env", "-0"], given, seconds=30, cwd=str(tmp_path))).stdout
    found = dict(each.split("=", 1) for each in printed.decode().split("\0")[:-1])
    found.pop("_", None)
    assert found == given


async def test_a_program_has_only_the_descriptors_that_it_is_given(tmp_path):
    with open(os.devnull) as stray, open(tmp_path / "out", "w") as out:
        os.set_inheritable(stray.fileno(), True)
        script = f"test -e /dev/fd/{stray.fileno()} || echo closed >&3"
        await ChildProcess(
            spawn(["sh", "-c", script], os.environ, (None, 2, 1, out.fileno()))
        ).wait()
    assert (tmp_path / "out").read_text() == "closed\n"


@pytest.mark.parametrize(
    ("program", "folder", "error", "named"),
    [
        ("no-such-program", "/", FileNotFoundError, "no-such-program"),
        ("/etc/passwd", "/", PermissionError, "/etc/passwd"),
        ("true", "/no/such/folder", FileNotFoundError, "/no/such/folder"),
        ("true", "/etc/passwd", NotADirectoryError, "/etc/passwd"),
    ],
)
def test_what_cannot_start_raises_with_its_cause(program, folder, error, named):
    with pytest.raises(error) as raised:
        spawn([program], os.environ, folder=folder)
    assert raised.value.filename == named


def test_no_module_starts_a_program_through_the_loop_or_asyncssh():
    """Ruff bans the other ways by name. It cannot see a method, or an option of asyncssh."""
    ways = ("subprocess_exec", "subprocess_shell", "proxy_command=[", "host_based_auth=True")
    sources = Path(vaulterm.__path__[0]).rglob("*.py")
    assert [(path, way) for path in sources for way in ways if way in path.read_text()] == []
