"""The watcher against a real bash behind a real sshd, with the real probe."""

import contextlib

import pytest

from tests.agents.pane import open_pane
from tests.agents.recording import Recording
from tests.support.sshd import Sshd


@contextlib.asynccontextmanager
async def shell(folder, integration, sessions=10):
    with Sshd(folder, options={"MaxSessions": sessions}) as sshd:
        host = sshd.host(shell_integration=integration)
        async with open_pane(host, Recording(sshd.home, "/opt/bin")) as pane:
            yield pane, sshd.home


async def idle(pane):
    await pane.expect(lambda: pane.watcher.status.settled and pane.watcher.status.state == "idle")
    return pane.watcher.status


@pytest.mark.parametrize("integration", [True, False])
async def test_settled_idle_comes_after_the_command(tmp_path, integration):
    async with shell(tmp_path, integration) as (pane, home):
        for code, behind in [(3, ""), (4, "sleep 0.5\r")]:
            pane.type(f"{behind}sleep 0.6; touch {code}; (exit {code})\r".encode())
            status = await idle(pane)
            assert (home / str(code)).exists()
            assert status.exit_code == (code if integration else None)


async def test_real_prompts_are_seen_and_answered(tmp_path):
    async with shell(tmp_path, False) as (pane, home):
        pane.type(b"""bash -c 'read -sp "Kennwort: "; echo; touch a b; rm -i a b'\r""")
        await pane.expect(lambda: pane.watcher.status.reason == "prompt")
        assert pane.watcher.status.questions[0].secret
        pane.type(b"secret\r")
        for choice in (0, 1):
            await pane.expect(lambda: any(q.choices for q in pane.watcher.status.questions))
            await pane.answer(lambda choices, choice=choice: choices[choice])
        assert (await idle(pane)).mark is None
        assert [(home / name).exists() for name in "ab"] == [False, True]


@pytest.mark.parametrize("integration", [True, False])
async def test_a_quiet_server_runs_with_no_probe(tmp_path, integration):
    async with shell(tmp_path, integration, sessions=1) as (pane, _):
        assert (await idle(pane)).program == ("bash" if integration else None)
        pane.type(b"echo http://localhost:$((5173))/; sleep 99\r")
        await pane.expect(lambda: pane.watcher.status.addresses and pane.watcher.status.settled)
        assert pane.watcher.status.state == "running"
        pane.type(b"\x03")
        assert not (await idle(pane)).addresses


@pytest.mark.parametrize("integration", [True, False])
async def test_a_button_leaves_at_ctrl_z_and_returns_at_fg(tmp_path, integration):
    async with shell(tmp_path, integration) as (pane, _):
        await idle(pane)
        pane.type(b"echo http://localhost:$((5173))/; sleep 99\r")
        await pane.expect(lambda: pane.watcher.snapshot()["buttons"])
        pane.type(b"\x1a")
        assert not (await idle(pane)).addresses
        await pane.expect(lambda: pane.watcher.snapshot()["buttons"])
        pane.type(b"fg\r")
        await pane.expect(lambda: pane.watcher.status.addresses)
