"""An address leads to the machine and the network of the program that printed it.

The `docker` here is a script written from the command's manual, and starts no container.
"""

import contextlib
import subprocess

import pytest

from tests.features.ports.owned_servers import OwnedServer, reached
from tests.features.ports.serving import fetch, interrupt, server_command, tunnels, until_probed
from tests.support.app import save_host
from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.workspace.errors import CommandError

HOST = "127.0.0.2"
DOCKER = """#!/bin/sh
case " $* " in
" logs "*) echo "http://{host}:{inner}/?token=abc" ;;
*" ps "*) printf '%s\\n' $CONTAINERS ;;
" port "*) [ "$2" = db ] || echo "{inner}/tcp -> {host}:{outer}" ;;
" inspect "*) echo bridge ;;
" context "*) echo ssh://build ;;
*) echo "http://{host}:{inner}/?token=abc"; sleep 60 ;;
esac
"""


@pytest.fixture
def ports():
    """A container's own port, which another app has on the host, and where it is published."""
    inner, outer = free_port(), free_port()
    with OwnedServer("app", HOST, inner) as app, OwnedServer("container", HOST, outer):
        yield inner, outer
    assert app.received == []


@pytest.fixture
async def pane(request, registry, sshd, ports, tmp_path):
    save_host(sshd)
    for name in ("docker", "podman", "docker-compose"):
        (tmp_path / name).write_text(DOCKER.format(inner=ports[0], outer=ports[1], host=HOST))
        (tmp_path / name).chmod(0o755)
    pane = await at_prompt(registry, *getattr(request, "param", ["web"]))
    pane.write(f"export PATH={tmp_path}:$PATH CONTAINERS=web1\r".encode())
    return pane


@contextlib.asynccontextmanager
async def running(pane, line):
    pane.write(f"{line}\r".encode())
    await until_probed(pane, lambda: pane.status.addresses and pane.status.kind != "shell")
    yield
    await interrupt(pane)
    await until_probed(pane, lambda: not pane.status.addresses)


@pytest.mark.parametrize("pane", [["web"], []], ids=["remote", "local"], indirect=True)
async def test_a_containers_address_leads_to_its_published_port(registry, pane, ports):
    inner, outer = ports
    for line in (
        f"docker run --rm -p {HOST}:{outer}:{inner} lab",
        "podman run -itP lab",
        "docker exec -it web1 lab",
        "CONTAINERS='db web1' docker compose -f dev.yml up",
    ):
        async with running(pane, line):
            url = await registry.run("address.open")
            host = "localhost" if pane.host else HOST
            assert url == f"http://{host}:{outer}/?token=abc", line
            assert await reached(outer, "127.0.0.1" if pane.host else HOST) == "container"
            assert registry.app[AddressOpener].buttons(pane) == []
            assert await registry.run("link.open", [pane.status.addresses[0].url]) == url


async def test_a_container_that_cannot_be_reached_says_why(registry, pane, ports):
    inner, outer = ports
    for line, reason in {
        f"docker run lab -p {outer}:{inner}": "does not publish it",
        "docker exec db lab": "does not publish it",
        "CONTAINERS='one two' docker run -P lab": "2 containers could have",
        f"DOCKER_HOST=ssh://build docker run -p {outer}:{inner} lab": "another machine",
        f"docker --context build run -p {outer}:{inner} lab": "another machine",
    }.items():
        async with running(pane, line):
            for command in ("address.open", "ports.forward"):
                with pytest.raises(CommandError, match=reason):
                    await registry.run(command)
    assert (tunnels(registry), registry.window.opened) == ([], [])


@pytest.mark.parametrize("pane", [["web"], []], ids=["remote", "local"], indirect=True)
async def test_a_link_from_behind_ssh_is_refused_also_after_it_ends(
    registry, pane, ports, tmp_path
):
    url = f"http://{HOST}:{ports[0]}/?token=abc"
    # A real ssh that connects to nothing, under a name that does not give it away.
    ssh = f"{require('ssh')} -F /dev/null -o 'ProxyCommand=sleep 60' far"
    (tmp_path / "deploy").write_text(f"echo '{url}'; {ssh}; :\n")
    async with running(pane, f"sh {tmp_path}/deploy"):
        await until(lambda: "'far'" in str(pane.report))
        for command in (["address.open"], ["link.open", [url]]):
            with pytest.raises(CommandError, match="machine behind ssh"):
                await registry.run(*command)
    with pytest.raises(CommandError, match="printed behind ssh"):
        await registry.run("link.open", [url])
    assert (tunnels(registry), registry.window.opened) == ([], [])


async def test_a_link_that_a_brief_command_printed_is_asked_about(registry, pane, ports):
    url = f"http://{HOST}:{ports[0]}/?token=abc"
    pane.write(b"clear\rdocker logs web1\r")
    await until(lambda: url in text_of(pane) and pane.status.settled, lambda: text_of(pane))
    registry.window.answers = [False]
    with pytest.raises(CommandError, match="printed behind docker"):
        await registry.run("link.open", [url], registry.window)
    assert registry.window.asked and not registry.window.opened


async def test_a_server_beside_a_container_is_the_panes_own(registry, pane, sshd, ports):
    port = free_port()
    line = f"sh -c 'docker exec db sh >/dev/null & {server_command(sshd, port)}'"
    pane.write(f"{line}\r".encode())
    await until_probed(pane, lambda: pane.status.addresses and pane.status.listeners)
    assert await fetch(await registry.run("address.open")) == f"{HOST}:{port}"


async def test_an_address_in_another_network_namespace_is_refused(registry, pane, ports):
    if subprocess.run([require("unshare"), "-n", "true"]).returncode:
        pytest.skip("needs network namespaces")
    async with running(pane, f"unshare -n sh -c 'echo http://{HOST}:{ports[0]}/; sleep 60'"):
        with pytest.raises(CommandError, match="another network namespace"):
            await registry.run("address.open")
