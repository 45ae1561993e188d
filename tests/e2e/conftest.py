import os

import pytest

from tests.support.app import App, config_file, mark_proven, save_host
from tests.support.sshd import Sshd

STARTING_ENVIRONMENT = dict(os.environ)


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path) as server:
        yield server


@pytest.fixture(params=["ghostty", "pyte"])
def engine(request):
    config_file("settings.yaml").write_text(f"engine: {request.param}\n")
    return request.param


@pytest.fixture
def web(tmp_path, sshd):
    """The app at the prompt of a saved host with shell integration."""
    save_host(sshd, shell_integration=True, keep_session=False)
    mark_proven(sshd)
    with App(tmp_path, "connect", "web") as app:
        app.at_prompt()
        yield app


@pytest.fixture
def installer_environment(tmp_path):
    """The user's pip settings still apply, but nothing is written to their cache."""
    return STARTING_ENVIRONMENT | {"PIP_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}
