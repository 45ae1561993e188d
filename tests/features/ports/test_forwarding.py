import asyncio
import errno
import socket

import pytest

from tests.features.ports.serving import (
    fetch,
    server_command,
    serving,
    tunnels,
    until_probed,
    until_tunnels,
)
from tests.support.app import save_host
from tests.support.headless import at_prompt
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.features.ports.addresses import companions
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.features.ports.endpoints import plain_address
from vaulterm.features.ports.tunnels import manager
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.smart.events import ListeningSocket
from vaulterm.smart.programs import families
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.probe.listener_cache import ListenerCache
from vaulterm.transport.tunnels.local_ports import free_local_port
from vaulterm.workspace.errors import CommandError


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


async def test_a_server_on_ipv6_only_is_reached_from_either_family(registry, sshd):
    port = free_port()
    save_host(sshd)
    await serving(registry, "web", sshd, port, bind="[::1]")
    url = await registry.run("address.open")
    for host in ("127.0.0.1", "[::1]"):
        assert await fetch(url.replace("localhost", host)) == f"[::1]:{port}"


@pytest.mark.parametrize(
    ("printed", "opened"),
    [
        ("http://0.0.0.0:{}/", "http://localhost:{}/"),
        ("http://[::]:{}/", "http://localhost:{}/"),
        ("https://localhost:{}/lab?token=a%2Fb#top", "https://localhost:{}/lab?token=a%2Fb#top"),
        ("http://app.localhost:{}/x", "http://app.localhost:{}/x"),
        ("http://$(uname -n):{}/lab?token=abc", "http://localhost:{}/lab?token=abc"),
    ],
)
async def test_the_rest_of_the_address_is_kept_and_a_log_line_does_not_replace_it(
    registry, sshd, printed, opened
):
    port = free_port()
    save_host(sshd)
    lines = [printed.format(port), f"302 GET /api referer=http://localhost:{port}/login"]
    await serving(registry, "web", sshd, port, bind="127.0.0.1", prints=lines)
    await registry.run("address.open")
    ((_, listen, _),) = tunnels(registry)
    assert registry.window.opened == [opened.format(listen)]
    assert registry.window.said(f"on local port {listen}")


async def test_one_press_forwards_a_page_and_its_api_and_shrinks_their_buttons(registry, sshd):
    page, api, opener = free_port(), free_port(), registry.app[AddressOpener]
    save_host(sshd)
    pane = await serving(registry, "web", sshd, page, api)
    url = await registry.run("address.open", [str(page)])
    assert registry.window.opened == [url] == [f"http://localhost:{page}/"]
    assert await fetch(f"http://localhost:{api}/") == f"127.0.0.2:{api}"
    assert not registry.window.said("local port")
    assert opener.buttons(pane) == [] and len(pane.status.addresses) == 2
    assert (opener.local_port(pane, api), await registry.run("address.open")) == (api, url)
    assert {each.program for each in registry.app[TunnelManager].entries()} == {pane.status.program}
    await registry.run("tunnel.stop", ["web", f"Port {api}"])
    assert [each.port for each in opener.buttons(pane)] == [api]


async def test_a_server_that_the_pane_starts_after_the_press_is_taken_along(registry, sshd):
    page, api = free_port(), free_port()
    save_host(sshd)
    pane = await at_prompt(registry, "web")
    first, later = (server_command(sshd, port) for port in (page, api))
    pane.write(f"sh -c '{first} & read _; {later}'\r".encode())
    await until_probed(pane, lambda: pane.status.addresses and pane.status.listeners)
    url = await registry.run("address.open")
    pane.write(b"\r")
    await until_tunnels(registry, ("listening", page, True), ("listening", api, True))
    assert await fetch(f"http://localhost:{api}/") == f"127.0.0.2:{api}"
    assert registry.window.opened == [url]


async def test_a_press_just_after_the_banner_waits_for_the_panes_ports(registry, sshd, monkeypatch):
    monkeypatch.setattr(families, "FIRST_EPHEMERAL_PORT", 65536)
    monkeypatch.setattr(companions, "PROBE_LAG_SECONDS", 20)
    page, api = ours = free_port(), free_port()
    save_host(sshd)
    pane, seeing, read = await at_prompt(registry, "web"), asyncio.Event(), ListenerCache.read

    async def read_when_seeing(self, pids):
        return await read(self, pids) if seeing.is_set() else {pid: [] for pid in pids}

    async def host_table():  # the host is this computer, whose other ports are not ours
        seeing.set()
        return [ListeningSocket("127.0.0.2", port) for port in ours]

    monkeypatch.setattr(ListenerCache, "read", read_when_seeing)
    monkeypatch.setattr(type(pane.machine.inspector), "listeners", lambda _: host_table())
    pane.write(f"{server_command(sshd, *ours, prints=[f'http://localhost:{page}/'])}\r".encode())
    await until_probed(pane, lambda: pane.status.addresses)
    assert not pane.status.listeners
    url = await registry.run("address.open")
    assert tunnels(registry) == [("listening", page, True), ("listening", api, True)]
    assert await fetch(url) == f"127.0.0.2:{page}"


async def test_two_hosts_with_one_port_get_two_tunnels_each_to_its_own_host(
    registry, sshd, tmp_path
):
    port, urls = free_port(), []
    with Sshd(tmp_path) as other:
        for name, server, address in (("a", sshd, "127.0.0.2"), ("b", other, "127.0.0.3")):
            save_host(server, name)
            await serving(registry, name, server, port, bind=address)
            urls.append(await registry.run("address.open"))
        assert [await fetch(url) for url in urls] == [f"127.0.0.2:{port}", f"127.0.0.3:{port}"]


async def test_a_saved_tunnel_is_reused_on_another_port_when_its_own_is_taken(
    registry, sshd, taken
):
    hosts = save_host(sshd, tunnels=[{"name": "Site", "listen": taken, "to": f"127.0.0.1:{taken}"}])
    before = hosts.read_text()
    tunnel = await registry.app[TunnelManager].forward("web", plain_address("localhost", taken))
    assert (tunnel.spec.name, tunnel.state) == ("Site", "listening")
    assert tunnel.spec.listen != taken and hosts.read_text() == before


async def test_pressing_twice_makes_one_tunnel_and_without_a_browser_copies(registry, sshd):
    save_host(sshd)
    window = registry.window
    window.has_browser = False
    await serving(registry, "web", sshd, free_port())
    urls = await asyncio.gather(registry.run("address.open"), registry.run("address.open"))
    assert len(tunnels(registry)) == 1
    assert window.copied == urls and window.said(urls[0])


async def test_one_command_forwards_all_of_a_panes_ports(registry, sshd):
    ports = [free_port(), free_port()]
    save_host(sshd)
    await serving(registry, "web", sshd, *ports, prints=[])
    assert await registry.run("ports.forward") == {str(port): port for port in ports}


async def test_a_tunnel_that_never_starts_says_so(registry, sshd, monkeypatch, taken):
    monkeypatch.setattr(manager, "START_SECONDS", 0.1)
    with FaultyProxy(sshd.port) as proxy:
        proxy.stall()
        save_host(sshd, port=proxy.port)
        with pytest.raises(CommandError, match=r"^The tunnel took too long to start$"):
            await registry.app[AddressOpener].open_port("web", plain_address("localhost", taken))
    assert registry.window.opened == []


async def test_a_tunnel_that_fails_to_start_by_itself_says_so(registry, sshd, taken):
    save_host(sshd, tunnels=[{"name": "Site", "listen": taken, "to": taken, "autostart": True}])
    await at_prompt(registry, "web")
    await until(lambda: registry.window.said("Tunnel Site: "))


@pytest.mark.parametrize("command", ["address.open", "ports.forward"])
async def test_a_number_that_is_no_port_is_refused(registry, command):
    await at_prompt(registry)
    with pytest.raises(CommandError, match="from 1 to 65535"):
        await registry.run(command, ["65536"])


async def test_a_renamed_host_keeps_its_running_tunnel(registry, sshd, taken):
    hub, listen = registry.app, free_port()
    save_host(sshd, tunnels=[{"name": "Site", "listen": listen, "to": taken, "autostart": True}])
    await at_prompt(registry, "web")
    await hub.stores.hosts.save_host("shop", {}, rename_from="web")
    await hub.configuration.transfer_to_saved_host("web", "shop")
    await at_prompt(registry, "shop")
    assert [(each.host, each.state) for each in hub[TunnelManager].entries()] == [
        ("shop", "listening")
    ]
    await registry.run("tunnel.stop", ["shop", "Site"])
    assert hub[TunnelManager].tunnels.started() == [] and sshd.logins() == 1


@pytest.mark.parametrize("how", ["ends", "is closed"])
async def test_a_forward_from_the_command_line_ends_with_its_last_pane(registry, sshd, taken, how):
    save_host(sshd)
    target, running = f"web -L{free_port()}:127.0.0.1:{taken}", registry.app[TunnelManager].tunnels
    panes = [await at_prompt(registry, target) for _ in range(2)]
    for pane in panes:
        await until(lambda: [each.state for each in running.started()] == ["listening"])
        if how == "ends":
            pane.session.write(b"exit 1\r")
        else:
            registry.workspace.close_pane(pane)
        await until(lambda: pane.ended or pane.closed)  # noqa: B023
    await until(lambda: not running.started() and not sshd.processes())
    await at_prompt(registry, target)
    await until(running.started)


def test_choosing_a_port_with_no_descriptor_left_names_the_cause(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(ConnectError, match=r"Could not listen on .*open files"):
        free_local_port(8000)
