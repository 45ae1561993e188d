import asyncio
import contextlib
import socket

import pytest

from tests.features.ports.owned_servers import OwnedServer, reached
from tests.features.ports.serving import (
    fetch,
    interrupt,
    serve,
    server_command,
    serving,
    tunnels,
    until_probed,
    until_tunnels,
)
from tests.support.app import save_host
from tests.support.headless import at_prompt, headless
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.features.ports.endpoints import plain_address
from vaulterm.features.ports.tunnels import follower
from vaulterm.features.ports.tunnels.host_ports import HostPorts
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.smart.events import ListeningSocket
from vaulterm.smart.programs import families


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
    await until_tunnels(registry, ("listening", other, True))
    assert registry.window.opened == [url]


async def test_with_the_port_that_it_last_had_taken_it_takes_the_servers_number(registry, sshd):
    with (
        socket.create_server(("127.0.0.2", 0)) as server,
        socket.create_server(("127.0.0.1", 0)) as last,
    ):
        port = server.getsockname()[1]
        tunnel = {"listen": last.getsockname()[1], "to": f"127.0.0.2:{port}", "follow": True}
        save_host(sshd, tunnels=[tunnel])
        await at_prompt(registry, "web")
        await until_tunnels(registry, ("listening", port, True))


@pytest.mark.parametrize("ended_by", ["interrupt", "closing the tab"])
async def test_a_dead_forward_yields_its_port_to_another_host_at_once(
    registry, sshd, tmp_path, monkeypatch, ended_by
):
    monkeypatch.setattr(follower, "GRACE_SECONDS", 600)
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
            await registry.app[TunnelManager].forward("web", plain_address("127.0.0.2", p))
            for p in (busy, idle)
        ]
        client = sockets.enter_context(socket.create_connection(("127.0.0.1", busy)))
        leases = registry.app[TunnelManager].follower_of("web").leases
        await until(
            lambda: made[0].connections and made[1] in leases and leases[made[1]].server_seen
        )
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
            await second.app.layout.restore()
            await until_tunnels(second, ("listening", port, True))
            assert await fetch(url) == f"127.0.0.2:{port}"
            assert second.window.opened == []


async def test_a_pressed_button_stays_a_pill_through_a_reconnection(registry, sshd):
    page, api, opener = free_port(), free_port(), registry.app[AddressOpener]
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        pane = await at_prompt(registry, "web")
        first, later = (server_command(sshd, port) for port in (page, api))
        pane.write(f"sh -c 'trap \"kill 0\" INT; {first} & read _; {later} & wait'\r".encode())
        await until_probed(pane, lambda: pane.status.addresses and pane.status.listeners)
        url, report = await registry.run("address.open"), pane.report
        proxy.cut()
        await until(lambda: pane.state.resumed and pane.report is not report)
        await until_probed(pane, lambda: pane.status.addresses and pane.status.listeners)
        assert opener.buttons(pane) == []
        assert await fetch(url) == f"127.0.0.2:{page}"

        pane.write(b"\r")  # a server that starts now still goes along with the page
        await until_tunnels(registry, ("listening", page, True), ("listening", api, True))
        await interrupt(pane)
        await until_probed(pane, lambda: not pane.status.addresses)
        await serve(pane, sshd, page)
        await until(lambda: [each.port for each in opener.buttons(pane)] == [page])


@pytest.mark.parametrize("stops", ["before the press", "once the ports have been read"])
async def test_a_forward_to_this_computer_never_leads_to_itself(registry, sshd, monkeypatch, stops):
    save_host(sshd)
    await at_prompt(registry, "web")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, read = server.getsockname()[1], HostPorts.read

        async def read_and_stop(*arguments):
            with server:
                return await read(*arguments)

        monkeypatch.setattr(HostPorts, "read", read_and_stop)
        if stops == "before the press":
            server.close()
        tunnel = await registry.app[TunnelManager].forward("web", plain_address("localhost", port))
    assert tunnel.spec.listen != port
    with OwnedServer("restarted", "127.0.0.1", port):
        await until(lambda: tunnels(registry)[0][0] == "listening")
        assert await reached(tunnel.spec.listen) == "restarted"


async def test_another_machine_of_the_same_name_gets_its_own_number(registry, sshd, monkeypatch):
    port, read = free_port(), HostPorts.read

    async def without_our_ports(*arguments):
        report = await read(*arguments)
        return report and report._replace(table=report.table._replace(sockets=()))

    monkeypatch.setattr(HostPorts, "read", without_our_ports)
    save_host(sshd)
    tunnel = await registry.app[TunnelManager].forward("web", plain_address("localhost", port))
    assert tunnel.spec.listen == port


async def test_without_a_probe_it_lasts_as_long_as_the_program_that_printed_it(registry, tmp_path):
    port = free_port()
    with Sshd(tmp_path, options={"MaxSessions": 1}) as sshd:
        save_host(sshd, shell_integration=True)
        pane = await at_prompt(registry, "web")
        command = server_command(sshd, port, prints=[f"http://127.0.0.2:{port}/"])
        for _ in range(2):
            pane.write(f"{command}\r".encode())
            await until_probed(pane, lambda: pane.status.addresses)
            assert all(state == "stopped" for state, _, _ in tunnels(registry))
            assert await fetch(await registry.run("address.open")) == f"127.0.0.2:{port}"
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

        async def only_ours(*arguments):  # the host is this computer, with ports of others
            if not (report := await read(*arguments)):
                return None
            kept = tuple(each for each in report.table.sockets if each.port in ours)
            looks.append([each[:2] for each in kept])
            return report._replace(table=report.table._replace(sockets=kept))

        monkeypatch.setattr(HostPorts, "read", only_ours)
        monkeypatch.setattr(families, "FIRST_EPHEMERAL_PORT", 65536)
        there_before = ListeningSocket("127.0.0.2", listen())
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
