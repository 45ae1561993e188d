"""A forward leads to the account, the machine and the local port that it was made with."""

import asyncio
import contextlib
import sys
from subprocess import PIPE, STDOUT

import pytest

from tests.features.ports.owned_servers import OTHER, OwnedServer, needs_root, reached
from tests.features.ports.serving import (
    fetch,
    interrupt,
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
from vaulterm.smart.programs import families
from vaulterm.workspace.errors import CommandError

pytestmark = needs_root
HOST = "127.0.0.2"


def limit_tables(monkeypatch, keep):
    """Every host is this computer, whose other ports `auto_forward` must leave alone."""
    read = HostPorts.read

    async def read_part(self, *more):
        if not (report := await read(self, *more)):
            return None
        kept = tuple(each for each in report.table.sockets if keep(self.host_name, each))
        return report._replace(table=report.table._replace(sockets=kept))

    monkeypatch.setattr(HostPorts, "read", read_part)


async def until_problem(registry, text):
    entries = registry.app[TunnelManager].entries
    await until(lambda: text in (entries()[0].problem or ""), lambda: str(entries()))


async def forward(registry, port, host="web", address=HOST):
    return await registry.app[TunnelManager].forward(host, plain_address(address, port))


async def printing(registry, *urls):
    pane = await at_prompt(registry, "web")
    pane.write(f"sh -c 'printf \"%s\\n\" {' '.join(urls)}; sleep 60'\r".encode())
    await until_probed(
        pane, lambda: len(pane.status.addresses) == len(urls) and pane.status.kind != "shell"
    )
    return pane


@pytest.mark.parametrize("saved_by", ["a press", "a release that recorded no account"])
async def test_after_a_relaunch_another_accounts_server_needs_a_press(sshd, saved_by):
    port = free_port()
    if saved_by == "a press":
        save_host(sshd)
        async with headless() as first:
            pane = await serving(first, "web", sshd, port)
            await first.run("address.open")
            await interrupt(pane)
    else:
        save_host(sshd, tunnels=[{"listen": port, "to": f"{HOST}:{port}", "follow": True}])
    async with headless() as registry:
        with OwnedServer("other", HOST, port, OTHER):
            await at_prompt(registry, "web")
            await until_problem(registry, f"Another account (uid {OTHER})")
            assert tunnels(registry) == [("stopped", port, True)]
        with OwnedServer("own", HOST, port):
            await until_tunnels(registry, ("listening", port, True))
            assert await reached(port) == "own"
        with OwnedServer("other", HOST, port, OTHER):
            await registry.run("tunnel.start", ["web", f"Port {port}"])
            assert await reached(port) == "other"


@pytest.mark.parametrize("once", [False, True], ids=["listening", "closing as it accepts"])
async def test_far_a_server_swapped_between_polls_gets_no_byte(registry, sshd, monkeypatch, once):
    monkeypatch.setattr(follower.PortFollower, "start_polling", lambda _: None)
    port = free_port()
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        with OwnedServer("own", HOST, port):
            tunnel = await forward(registry, port)
            assert await reached(port) == "own"
        proxy.delay = 0.15
        with OwnedServer("other", HOST, port, OTHER, once=once) as other:
            assert (await reached(port), other.received) == ("", [])
        assert tunnel.problem
        with OwnedServer("own again", HOST, port, once=once):
            assert await reached(port) == "own again"


@pytest.mark.parametrize("uid", [OTHER, 0])
@pytest.mark.parametrize(("own", "others"), [("[::1]", "127.0.0.1"), ("127.0.0.1", "::1")])
async def test_of_two_servers_on_one_number_the_panes_is_reached(registry, sshd, own, others, uid):
    port = free_port()
    save_host(sshd)
    with OwnedServer("other", others, port, uid) as other:
        pane = await serving(registry, "web", sshd, port, bind=own)
        assert await fetch(await registry.run("address.open")) == f"{own}:{port}"
        ((_, listen, _),) = tunnels(registry)
        await interrupt(pane)
        assert (await reached(listen), other.received) == ("", [])


async def test_a_server_that_allows_only_the_name_localhost_is_still_reached(registry, tmp_path):
    port = free_port()
    with Sshd(tmp_path, options={"PermitOpen": f"localhost:{port}"}) as sshd:
        save_host(sshd)
        with OwnedServer("own", "127.0.0.1", port):
            tunnel = await forward(registry, port, address="localhost")
            assert await reached(tunnel.spec.listen) == "own"


async def test_a_name_that_leads_to_another_machine_needs_a_press(sshd, tmp_path):
    port = free_port()
    with OwnedServer("own", HOST, port), Sshd(tmp_path) as elsewhere:
        hosts = save_host(sshd)
        async with headless() as first:
            await forward(first, port)
        save_host(elsewhere, "spare")
        moved = hosts.read_text().replace(f"port: {sshd.port}", f"port: {elsewhere.port}")
        hosts.write_text(moved.replace(str(sshd.key_file), str(elsewhere.key_file)))
        async with headless() as second:
            await at_prompt(second, "web")
            await until_problem(second, "It was made for")
            assert tunnels(second) == [("stopped", port, True)]


@pytest.mark.parametrize("automatic", [False, True])
async def test_staging_and_production_keep_their_ports(sshd, tmp_path, monkeypatch, automatic):
    port, addresses = free_port(), {"staging": "127.0.0.2", "production": "127.0.0.3"}

    async def start_both(registry, order, press):
        local, panes = {}, []
        for name in order:
            panes.append(await serving(registry, name, sshds[name], port, bind=addresses[name]))
            if press:
                await registry.run("address.open")
            local[name] = await until(
                lambda: registry.app[AddressOpener].local_port(panes[-1], port)
            )
            assert await fetch(f"http://localhost:{local[name]}/") == f"{addresses[name]}:{port}"
        for pane in panes:
            await interrupt(pane)
        await until(lambda: not registry.app[TunnelManager].tunnels.started())
        return local

    limit_tables(monkeypatch, lambda host, each: each[:2] == (addresses[host], port))
    monkeypatch.setattr(families, "FIRST_EPHEMERAL_PORT", 65536)
    with Sshd(tmp_path) as second:
        sshds = {"staging": sshd, "production": second}
        for name, server in sshds.items():
            save_host(server, name, auto_forward=automatic)
        async with headless() as registry:
            before = await start_both(registry, ["staging", "production"], not automatic)
        async with headless() as registry:
            assert await start_both(registry, ["production", "staging"], False) == before
    assert before["staging"] == port


async def test_a_port_that_a_press_gave_to_another_host_is_not_taken_back(registry, sshd, tmp_path):
    port = free_port()
    with Sshd(tmp_path) as second:
        save_host(sshd, "a"), save_host(second, "b")
        for name, server, address in (("a", sshd, HOST), ("b", second, "127.0.0.3")):
            pane = await serving(registry, name, server, port, bind=address)
            assert await registry.run("address.open") == f"http://localhost:{port}/"
            await interrupt(pane)
            await until(lambda: not registry.app[TunnelManager].tunnels.started())
        with OwnedServer("a", HOST, port):
            (tunnel,) = await until(registry.app[TunnelManager].tunnels.started)
            assert tunnel.spec.listen != port


async def test_what_goes_along_with_a_page_is_never_another_accounts(registry, sshd, monkeypatch):
    page, foreign, own = (free_port() for _ in range(3))
    limit_tables(monkeypatch, lambda _, each: each.port in (page, foreign, own))
    save_host(sshd, auto_forward=True)
    with contextlib.ExitStack() as servers:
        servers.enter_context(OwnedServer("page", HOST, page))
        await printing(registry, *(f"http://{HOST}:{each}/" for each in (foreign, page)))
        await until(lambda: registry.app[TunnelManager].follower_of("web").ports.latest)
        servers.enter_context(OwnedServer("other", HOST, foreign, OTHER))
        await registry.run("address.open", [str(page)])
        monkeypatch.setattr(families, "FIRST_EPHEMERAL_PORT", 65536)
        servers.enter_context(OwnedServer("own", HOST, own))
        await until_tunnels(registry, ("listening", page, True), ("listening", own, True))


async def test_a_printed_address_that_another_account_serves_is_asked_about(registry, sshd):
    port, window = free_port(), registry.window
    save_host(sshd)
    with OwnedServer("other", HOST, port, OTHER):
        await printing(registry, f"http://{HOST}:{port}/")
        window.answers = [False, True]
        for asker in ((), (window,)):
            with pytest.raises(CommandError, match="belongs to another account"):
                await registry.run("address.open", [], *asker)
        assert (tunnels(registry), window.opened) == ([], [])
        await registry.run("address.open", [], window)
        assert await reached(port) == "other"


async def test_a_sign_in_is_not_sent_to_another_accounts_port(registry, sshd):
    port = free_port()
    save_host(sshd)
    with OwnedServer("other", HOST, port, OTHER):
        await printing(registry, f"https://id.example.org/?redirect_uri=http://{HOST}:{port}/cb")
        with pytest.raises(CommandError, match="belongs to another account"):
            await registry.run("address.open")
    assert (tunnels(registry), registry.window.opened) == ([], [])


async def test_the_command_line_runs_a_following_tunnel_only_for_its_account(sshd):
    port, listen = free_port(), free_port()
    save_host(
        sshd, tunnels=[{"name": "Site", "listen": listen, "to": f"{HOST}:{port}", "follow": True}]
    )
    command = sys.executable, "-m", "vaulterm", "tunnels", "start", "web", "Site"
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=STDOUT)
    try:
        assert b"listening" in await process.stdout.readline()
        with OwnedServer("own", HOST, port):
            assert await reached(listen) == "own"
        with OwnedServer("other", HOST, port, OTHER):
            assert await reached(listen) == ""
        assert b"Another account" in await process.stdout.readline()
    finally:
        process.terminate()
        await process.wait()
