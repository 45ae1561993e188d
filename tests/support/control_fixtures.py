"""Fixtures for the tests of the control server, its clients and the command line."""

import pytest

from tests.support.control import serving
from tests.support.programs import require
from tests.support.sshd import Sshd


@pytest.fixture(autouse=True)
def plain_shell(home, monkeypatch):
    monkeypatch.setenv("SHELL", require("bash"))
    monkeypatch.delenv("VAULTERM_INSTANCE", raising=False)
    monkeypatch.chdir(home)


@pytest.fixture
async def app(plain_shell):
    async with serving() as running:
        yield running


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path) as server:
        yield server
