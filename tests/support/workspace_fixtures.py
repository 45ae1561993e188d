"""Fixtures for tests that run a hub with no screen."""

import pytest

from tests.support.headless import headless
from tests.support.programs import require
from tests.support.sshd import Sshd


@pytest.fixture(autouse=True)
def local_shell(monkeypatch, home):
    monkeypatch.chdir(home)
    monkeypatch.setenv("SHELL", require("bash"))


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path) as server:
        yield server


@pytest.fixture
async def registry():
    async with headless() as opened:
        yield opened
