import asyncio
import json

import pytest

from tests.support.containers import ABSENT
from vaulterm.transport.containers import descriptions
from vaulterm.transport.containers.runtimes import list_containers
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.local import LocalMachine


def inspected(labels=None, **more):
    container = {"Id": "ab12", "Name": "/api", "Config": {"Labels": labels}, **more}
    return descriptions.read_inspection("docker", json.dumps([container]))


def test_a_dev_containers_labels_give_its_user_folder_and_shell():
    settings = {"terminal.integrated.defaultProfile.linux": "zsh"}
    entries = [{"remoteUser": "root"}, {"remoteUser": "node"}, {"containerUser": "other"}]
    entries.append({"customizations": {"vscode": {"settings": settings}}})
    labels = {"devcontainer.metadata": json.dumps(entries), "devcontainer.local_folder": "/src/a/b"}
    mounts = [{"Source": source, "Destination": f"/at{source}"} for source in ("/src", "/src/a")]
    assert inspected(labels, Mounts=mounts)[-3:] == ("node", "/at/src/a/b", "zsh")


@pytest.mark.parametrize(
    "metadata",
    [
        '{"remoteUser": "--privileged", "workspaceFolder": "/a\\u001b[2J"}',
        '[{"remoteUser": ["root"], "workspaceFolder": "${localWorkspaceFolder}"}, 1, null]',
        "[" * 100_000,
        7,
    ],
    ids=["unsafe", "other types", "deep", "no text"],
)
def test_odd_labels_are_passed_over(metadata):
    assert inspected({"devcontainer.metadata": metadata})[-3:] == ("", "", "")


def test_odd_names_and_ports_are_left_out():
    rows = "1\t--rm\ti\tUp\t\n2\ta b\ti\tUp\t\nnoise\n3\tweb/db,db\tim\x1b]0;x\x07age\tUp\t\n"
    (only,) = descriptions.read_ps("docker", rows)
    assert only.name == "db" and only.image.isprintable()
    assert inspected(Id="--all") is descriptions.read_inspection("docker", "{}") is None
    ports = {
        "80/tcp": [{"HostIp": "", "HostPort": "8080"}],
        "81/tcp": [{"HostIp": "example.org", "HostPort": "81"}],
        "82/tcp": None,
        "83/udp": [{"HostPort": "83"}],
    }
    assert inspected(NetworkSettings={"Ports": ports}).published == {80: ("127.0.0.1", 8080)}


async def test_each_cause_is_named(podman, machine_of):
    async def failure(machine):
        with pytest.raises(MachineError) as caught:
            await machine.run(["true"])
        return str(caught.value)

    podman.start("box")
    box = machine_of("box", None)
    assert "no container called other" in await failure(machine_of("other", None))
    start_of_id = podman("inspect", "--format", "{{.Id}}", "box")[:2]  # a name, such as `db`
    assert "no container called" in await failure(machine_of(start_of_id))
    assert "unable to find user nobody" in await failure(machine_of("box", user="nobody"))
    assert (await box.run(["true"])).ok
    podman("rm", "--force", "box")
    podman.start("box")
    assert "replaced by another of that name" in await failure(box)

    with pytest.raises(MachineError, match="has restarted"):
        async with box.stream(["sh", "-c", "echo; sleep 600"]) as command:
            async for _ in command:
                await asyncio.to_thread(podman, "restart", "box")

    podman.sh("box", "rm /bin/sh")
    assert "has no sh" in await failure(box)
    with podman.serve_docker():
        assert "has no sh" in await failure(machine_of("box", "docker"))
        assert [each[:3] for each in (await list_containers(LocalMachine())).containers] == [
            ("box", "localhost/busybox:latest", "docker")
        ]
    assert "cannot reach its engine" in await failure(machine_of("box", "docker"))

    podman.deny_docker()
    found, (problem,) = await list_containers(LocalMachine())
    assert len(found) == 1 and "no right to use docker" in problem
    for runtime in ("docker", "podman"):
        podman.install(runtime, ABSENT)
    assert "podman is not installed" in await failure(machine_of("box"))
    assert "neither docker, nor podman" in await failure(machine_of("box", None))
