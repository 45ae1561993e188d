import asyncio
import contextlib
import socket

import pytest

from tests.support.app import save_host
from tests.support.headless import at_prompt, headless
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from tests.workspace.ports.serving import (
    fetch,
    interrupt,
    serve,
    server_command,
    serving,
    tunnels,
    until_tunnels,
)
from vaulterm.smart.events import Listener
from vaulterm.smart.foreground import dev_ports
from vaulterm.workspace.ports import following
from vaulterm.workspace.ports.destinations import plain_address
from vaulterm.workspace.ports.host_ports import HostPorts


async def test_a_forward_gives_its_port_back_and_returns_with_its_server(registry, sshd):
    port = free_port()
    hosts = save_host(sshd)
    pane = await serving(registry, "web", sshd, port)
    url = await registry.run("address.open")
    await interrupt(pane)
    await until_tunnels(registry, ("stopped", port, True))

    with socket.create_server(("127.0.0.1", port)):  # free again, and now taken
        await serve(pane, sshd, port)
        await until(lambda: tunnels(registry)[0][0] == "listening")
        ((_, other, _),) = tunnels(registry)
        assert await fetch(f"http://localhost:{other}/") == f"127.0.0.2:{port}"
        await until(lambda: f"listen: {other}" in hosts.read_text(), hosts.read_text)
        await interrupt(pane)
        await until_tunnels(registry, ("stopped", other, True))

    await serve(pane, sshd, port)
    await until_tunnels(registry, ("listening", port, True))
    assert registry.window.opened == [url]


async def test_with_its_own_number_taken_it_takes_the_one_that_it_last_had(registry, sshd):
    last = free_port()
    with socket.create_server(("127.0.0.1", 0)) as server:
        save_host(sshd, tunnels=[{"listen": last, "to": server.getsockname()[1], "follow": True}])
        await at_prompt(registry, "web")
        await until_tunnels(registry, ("listening", last, True))


@pytest.mark.parametrize("ended_by", ["interrupt", "closing the tab"])
async def test_a_dead_forward_yields_its_port_to_another_host_at_once(
    registry, sshd, tmp_path, monkeypatch, ended_by
):
    monkeypatch.setattr(following, "GRACE_SECONDS", 600)
    port = free_port()
    with Sshd(tmp_path) as other:
        save_host(sshd, "a"), save_host(other, "b")
        first = await serving(registry, "a", sshd, port)
        await registry.run("address.open")
        await (interrupt(first) if ended_by == "interrupt" else registry.run("pane.close"))
        await serving(registry, "b", other, port, bind="127.0.0.3")
        assert await registry.run("address.open") == f"http://localhost:{port}/"
        assert await fetch(f"http://localhost:{port}/") == f"127.0.0.3:{port}"


async def test_tunnels_saved_without_follow_and_stopped_ones_are_left_alone(registry, sshd):
    plain, stopped, follows = ports = [free_port() for _ in range(3)]
    save_host(sshd, tunnels=[{"listen": plain, "to": f"127.0.0.2:{plain}"}])
    pane = await serving(registry, "web", sshd, *ports)
    for port in ports:
        await registry.run("ports.forward", [str(port)])
    await registry.run("tunnel.stop", ["web", f"Port {stopped}"])
    others = ("listening", plain, False), ("stopped", stopped, False)
    await interrupt(pane)
    await until_tunnels(registry, *others, ("stopped", follows, True))
    await serve(pane, sshd, *ports)
    await until_tunnels(registry, *others, ("listening", follows, True))


async def test_a_connection_that_outlives_the_listener_is_not_cut(registry, sshd):
    save_host(sshd)
    await at_prompt(registry, "web")
    with contextlib.ExitStack() as sockets:
        servers = [sockets.enter_context(socket.create_server(("127.0.0.2", 0))) for _ in range(2)]
        busy, idle = (each.getsockname()[1] for each in servers)
        made = [
            await registry.hub.forwarding.forward("web", plain_address("127.0.0.2", p))
            for p in (busy, idle)
        ]
        client = sockets.enter_context(socket.create_connection(("127.0.0.1", busy)))
        leases = registry.hub.forwarding.followers.of("web").leases
        await until(lambda: made[0].connections and made[1] in leases and leases[made[1]].seen)
        servers[0].setblocking(False)
        accepted = await asyncio.get_running_loop().sock_accept(servers[0])
        sockets.enter_context(accepted[0])
        for server in servers:
            server.close()
        await until_tunnels(registry, ("listening", busy, True), ("stopped", idle, True))
        client.close(), accepted[0].close()
        await until_tunnels(registry, ("stopped", busy, True), ("stopped", idle, True))


async def test_forwards_work_again_after_a_reconnection_and_a_relaunch(sshd):
    port = free_port()
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        async with headless() as first:
            await serving(first, "web", sshd, port)
            url = await first.run("address.open")
            proxy.cut()
            await until(lambda: sshd.logins() == 2 and tunnels(first)[0][0] == "listening")
            assert await fetch(url) == f"127.0.0.2:{port}"
        async with headless() as second:
            await second.hub.layout.restore()
            await until_tunnels(second, ("listening", port, True))
            assert await fetch(url) == f"127.0.0.2:{port}"
            assert second.window.opened == []


async def test_without_a_probe_it_follows_the_printed_address(registry, tmp_path):
    port = free_port()
    with Sshd(tmp_path, options={"MaxSessions": 1}) as sshd:
        save_host(sshd, shell_integration=True)
        pane = await at_prompt(registry, "web")
        command = server_command(sshd, port, prints=[f"http://127.0.0.2:{port}/"])
        for first in (True, False):
            pane.write(f"{command}\r".encode())
            await until(lambda: pane.status.addresses)
            if first:
                await registry.run("address.open")
            await until_tunnels(registry, ("listening", port, True))
            await interrupt(pane)
            await until_tunnels(registry, ("stopped", port, True))


async def test_auto_forward_takes_what_appears_and_saves_and_opens_nothing(
    registry, sshd, monkeypatch
):
    with contextlib.ExitStack() as sockets:
        in_pane, read, looks = free_port(), HostPorts.read, []
        ours = {in_pane}

        def listen():
            server = sockets.enter_context(socket.create_server(("127.0.0.2", 0)))
            ours.add(server.getsockname()[1])
            return server.getsockname()[1]

        async def only_ours(
            self, name
        ):  # the host is this computer, whose other ports are not ours
            looks.append([each for each in await read(self, name) or () if each.port in ours])
            return looks[-1]

        monkeypatch.setattr(HostPorts, "read", only_ours)
        monkeypatch.setattr(dev_ports, "FIRST_EPHEMERAL_PORT", 65536)
        there_before = Listener("127.0.0.2", listen())
        before = (hosts := save_host(sshd, auto_forward=True)).read_text()
        pane = await serving(registry, "web", sshd, in_pane, prints=[])
        await until_tunnels(registry, ("listening", in_pane, True))
        detached = listen()
        await until_tunnels(registry, ("listening", in_pane, True), ("listening", detached, True))
        await interrupt(pane)
        await until_tunnels(registry, ("listening", detached, True))
        so_far = len(looks)
        await until(lambda: len(looks) > so_far)
        assert tunnels(registry) == [("listening", detached, True)]  # not forwarded to itself
    assert there_before in looks[-1]
    assert (hosts.read_text(), registry.window.opened) == (before, [])
