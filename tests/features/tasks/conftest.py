import pytest

from tests.agents import stand_in
from tests.support.app import save_host
from tests.support.kept import keeping_sshd
from tests.support.proxy import FaultyProxy
from tests.support.repositories import new_repository


@pytest.fixture
def programs(tmp_path):
    (folder := tmp_path / "programs").mkdir()
    stand_in.install(folder)
    return folder


@pytest.fixture
def sshd(tmp_path, programs):
    with keeping_sshd(tmp_path) as server:
        (server.home / ".bash_profile").write_text(f"PS1='$ '; PATH={programs}:$PATH; cd app\n")
        yield server


@pytest.fixture
def link(sshd):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        yield proxy


@pytest.fixture
def main(sshd):
    return new_repository(sshd.home / "app", {"a": "1\n", ".gitignore": "said\n*.env\n"})
