"""The watcher against a real bash behind a real sshd, with the real probe."""

import contextlib

import pytest

from tests.agents.pane import open_pane
from tests.agents.recording import Recording
from tests.support.sshd import Sshd


@contextlib.asynccontextmanager
async def shell(folder, integration):
    with Sshd(folder) as sshd:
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
