"""The user's own tmux or screen, when its server does not answer the probe."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.programs import require
from tests.support.shells import named
from tests.support.sshd import Sshd
from tests.support.waiting import until
from tests.transport.probe.test_probe import use_method
from vaulterm.smart.events import ProcessesUnknown
from vaulterm.transport.errors import MachineError


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr("vaulterm.transport.probe.multiplexers.base.FIRST_PAUSE_SECONDS", 0.5)


@pytest.fixture
def sockets():
    with tempfile.TemporaryDirectory(prefix="vt-") as folder:
        yield Path(folder)


@contextlib.asynccontextmanager
async def two_windows(shell, multiplexer, sockets, home):
    """Yields the server. Its hidden window holds an agent, which is read at every look."""
    require(multiplexer)
    agent = home / "stand-in-agent"
    agent.write_text('echo "May I?"; read answer\n')
    (home / "rc").write_text(f"screen sh {agent}\nscreen sleep 100\n")
    lines = {
        "tmux": f"TMUX_TMPDIR={sockets} tmux -f /dev/null new 'exec sh {agent}' \\; neww sleep 100",
        "screen": f"SCREENDIR={sockets} screen -c {home}/rc",
    }
    shell.type(lines[multiplexer])
    report = await shell.report(shows_question)
    server = psutil.Process(report.tmux[0].foreground[0].pid).parent()
    try:
        yield server
    finally:
        end(server)


def shows_question(report):
    return len(report.tmux) == 2 and "May I?" in (report.tmux[0].screen or ())


def end(server):
    with contextlib.suppress(psutil.NoSuchProcess):
        server.terminate()
        server.resume()


def unknowns(shell):
    return {each.reason for each in shell.reports if isinstance(each, ProcessesUnknown)}


def clients(sshd):
    """Those that the probe has started, and that wait for an answer."""
    words = {"-Q", "list-panes", "capture-pane"}
    found = []
    for process in named(sshd, "screen") + named(sshd, "tmux: client"):
        with contextlib.suppress(psutil.Error):
            found += [process] if words & set(process.cmdline()) else []
    return found


@pytest.mark.parametrize(
    ("multiplexer", "method", "provider"),
    [
        ("tmux", "children", "dash"),
        ("tmux", "ps", "bash"),
        ("tmux", "table", "busybox"),
        ("screen", "children", "dash"),
        ("screen", "children", "bash"),
    ],
)
async def test_a_stuck_server_is_only_its_own_panes_trouble(
    shells, tmp_path, sockets, monkeypatch, multiplexer, method, provider
):
    use_method(monkeypatch, method)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to(require(provider))
    with Sshd(tmp_path, env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}) as sshd:
        shell, other = await shells.open(sshd.host()), await shells.open(sshd.host())
        async with two_windows(shell, multiplexer, sockets, sshd.home) as server:
            server.suspend()
            first = await shell.until(lambda: clients(sshd))
            await shell.until(lambda: unknowns(shell))
            assert unknowns(shell) == {f"{multiplexer} is not answering."}
            assert not set(first) & set(clients(sshd))
            with pytest.raises(MachineError, match=f"{multiplexer} is not answering"):
                await shell.session.read_tmux_pane("%0")
            other.type("sleep 77")
            await other.running("sleep", "77")
            server.resume()
            await shell.report(shows_question)
            assert not unknowns(other)


async def test_a_screen_that_ends_in_the_middle_of_a_query(shells, sshd, sockets):
    shell = await shells.open(sshd.host())
    async with two_windows(shell, "screen", sockets, sshd.home) as server:
        server.suspend()
        await until(lambda: list(sockets.glob("*-query?")))
        end(server)
        await shell.report(lambda report: not report.foreground)
        assert not unknowns(shell)
        assert not clients(sshd)
        assert list(sockets.iterdir()) == []


async def test_a_screen_that_is_slow_to_copy_a_window(shells, sshd, sockets):
    shell = await shells.open(sshd.host())
    async with two_windows(shell, "screen", sockets, sshd.home) as server:
        server.suspend()
        reading = asyncio.create_task(shell.session.read_tmux_pane("%0"))
        await until(lambda: list(sockets.glob("*-query?")))
        server.resume()
        assert "May I?" in await reading
