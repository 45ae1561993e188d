import pytest

from tests.support.containers import podman, podman_store
from vaulterm.config.models import Host
from vaulterm.transport.containers.machine import ContainerMachine
from vaulterm.transport.machines.local import LocalMachine

__all__ = ["podman", "podman_store"]


@pytest.fixture
async def machine_of(podman):
    made = []

    def make(name, runtime="podman", user=""):
        host = Host(name, "", user, container=name, runtime=runtime)
        made.append(ContainerMachine(host, LocalMachine()))
        return made[-1]

    yield make
    for machine in made:
        await machine.close()
