import pytest

from tests.support.containers import podman, podman_store
from tests.support.sshd import Sshd

__all__ = ["podman", "podman_store"]


@pytest.fixture
def sshd(tmp_path, podman):
    with Sshd(tmp_path, env={"PATH": podman.path}) as server:
        yield server
