import pytest

from tests.support.shells import running_shells
from tests.support.sshd import Sshd


@pytest.fixture
async def shells():
    async with running_shells() as running:
        yield running


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path) as server:
        yield server


@pytest.fixture(autouse=True)
def _look_as_often_as_asked(monkeypatch):
    monkeypatch.setattr("vaulterm.transport.probe.supervisor.MIN_GAP_SECONDS", 0.04)
