import asyncio
import socket
import urllib.request

import pytest

from tests.support.app import install_dev_server, save_host
from tests.support.headless import at_prompt, text_of
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.ports import forwarding
from vaulterm.workspace.ports.forwarding import plain_address


async def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return await asyncio.to_thread(lambda: opener.open(url, timeout=10).read().decode())


async def printing(registry, host, command):
    pane = await at_prompt(registry, host)
    pane.write(f"{command}\r".encode())
    await until(lambda: pane.status.addresses and pane.status.settled, lambda: text_of(pane))
    return pane


async def test_a_server_on_ipv6_only_is_reached_from_either_family(registry, sshd):
    port = free_port()
    programs = install_dev_server(sshd.home, port, bind="[::1]")
    save_host(sshd)
    pane = await printing(registry, "web", f"{programs}/npm run dev")
    await until(lambda: pane.status.listeners)
    url = await registry.run("address.open")
    for host in ("127.0.0.1", "[::1]"):
        assert await fetch(url.replace("localhost", host)) == "hello from the server"


@pytest.mark.parametrize(
    ("printed", "opened"),
    [
        ("http://0.0.0.0:{}/", "http://localhost:{}/"),
        ("http://[::]:{}/", "http://localhost:{}/"),
        ("https://localhost:{}/lab?token=a%2Fb#top", "https://localhost:{}/lab?token=a%2Fb#top"),
        ("http://app.localhost:{}/x", "http://app.localhost:{}/x"),
    ],
)
async def test_a_free_port_is_kept_and_so_is_the_rest_of_the_address(
    registry, sshd, printed, opened
):
    port = free_port()
    save_host(sshd)
    await printing(registry, "web", f"echo '{printed.format(port)}'; sleep 600")
    await registry.run("address.open")
    assert registry.window.opened == [opened.format(port)]
    assert not registry.window.said("local port")


async def test_two_hosts_with_one_port_get_two_tunnels_each_to_its_own_host(
    registry, sshd, tmp_path
):
    port = free_port()
    with Sshd(tmp_path) as other:
        urls = []
        # Both are this computer, so each serves that port on a loopback address of its own.
        for name, server, address in (("a", sshd, "127.0.0.2"), ("b", other, "127.0.0.3")):
            programs = install_dev_server(server.home, port, bind=address, page=name)
            save_host(server, name)
            pane = await printing(registry, name, f"{programs}/npm run dev")
            await until(lambda pane=pane: pane.status.listeners)
            urls.append(await registry.run("address.open"))
        assert [await fetch(url) for url in urls] == ["a", "b"]


async def test_a_saved_tunnel_is_reused_on_another_port_when_its_own_is_taken(registry, sshd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = taken.getsockname()[1]
        hosts = save_host(sshd, tunnels=[{"name": "Site", "listen": listen, "to": "127.0.0.1:9"}])
        before = hosts.read_text()
        tunnel = await registry.hub.forwarding.forward("web", plain_address("localhost", 9))
    assert (tunnel.spec.name, tunnel.state) == ("Site", "listening")
    assert tunnel.spec.listen != listen and hosts.read_text() == before


async def test_pressing_twice_makes_one_tunnel_and_without_a_browser_copies(registry, sshd):
    save_host(sshd)
    window = registry.window
    window.has_browser = False
    await printing(registry, "web", f"echo http://localhost:{free_port()}/; sleep 600")
    urls = await asyncio.gather(registry.run("address.open"), registry.run("address.open"))
    assert len(registry.hub.forwarding.entries()) == 1
    assert window.copied == urls and window.said(urls[0])


async def test_one_command_forwards_all_of_a_panes_ports(registry, sshd):
    ports = [free_port(), free_port()]
    save_host(sshd)
    echoes = "; ".join(f"echo http://localhost:{port}" for port in ports)
    await printing(registry, "web", f"{echoes}; sleep 600")
    assert await registry.run("ports.forward") == {str(port): port for port in ports}


async def test_a_tunnel_that_never_starts_says_so(registry, sshd, monkeypatch):
    monkeypatch.setattr(forwarding, "START_SECONDS", 0.1)
    with FaultyProxy(sshd.port) as proxy:
        proxy.stall()
        save_host(sshd, port=proxy.port)
        with pytest.raises(CommandError, match=r"^The tunnel took too long to start$"):
            await registry.hub.forwarding.open("web", plain_address("localhost", free_port()))
    assert registry.window.opened == []


async def test_a_renamed_host_keeps_its_running_tunnel(registry, sshd):
    hub, listen, port = registry.hub, free_port(), free_port()
    save_host(sshd, tunnels=[{"name": "Site", "listen": listen, "to": port, "autostart": True}])
    await at_prompt(registry, "web")
    await hub.stores.hosts.save_host("shop", {}, rename_from="web")
    await hub.configuration.adopt("web", "shop")
    await at_prompt(registry, "shop")
    assert [(each.host, each.state) for each in hub.forwarding.entries()] == [("shop", "listening")]
    await registry.run("tunnel.stop", ["shop", "Site"])
    assert hub.forwarding.tunnels.active() == [] and sshd.logins() == 1
