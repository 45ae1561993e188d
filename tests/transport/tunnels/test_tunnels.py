import asyncio
import contextlib
import hashlib
import random
import socket
from unittest import mock

import psutil
import pytest

from tests.support import linking
from tests.support.linking import require_ipv6, tcp_server
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.config.models import TunnelSpec
from vaulterm.system import limits
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.tunnels import forwarder
from vaulterm.transport.tunnels.local_ports import free_local_port, listen
from vaulterm.transport.tunnels.tunnel import Tunnels

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy

MB = 1024 * 1024


@pytest.fixture
async def tunnels(client):
    running = Tunnels(client.machines)
    yield running
    await running.close()


@pytest.fixture
async def echo():
    async with tcp_server(echo_back) as port:
        yield port


async def echo_back(reader, writer):
    while data := await reader.read(MB):
        writer.write(data)
        await writer.drain()


def spec_to(port, kind="local", **changes):
    values = {"listen": free_local_port(free_port()), "to": port and f"localhost:{port}"}
    return TunnelSpec("T", kind, **values | changes)


async def listening(tunnels, host, spec):
    tunnel = tunnels.start(host, spec)
    await tunnel.wait_listening()
    return tunnel


async def exchange(port, data=b"ping", address="127.0.0.1"):
    """Send all, half-close, and read to the end."""
    reader, writer = await asyncio.open_connection(address, port)
    with contextlib.closing(writer):
        try:
            writer.write(data)
            writer.write_eof()
            return await reader.read()
        except OSError:
            return b""


@pytest.mark.parametrize("kind", ["local", "remote"])
async def test_bytes_arrive_whole_and_are_counted(tunnels, sshd, echo, kind):
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo, kind))
    data = random.Random(1).randbytes(9 * MB)
    assert await exchange(tunnel.spec.listen, data) == data
    await until(lambda: tunnel.connections == 0)
    assert (tunnel.bytes_sent, tunnel.bytes_received) == (len(data), len(data))


@pytest.mark.parametrize("kind", ["local", "remote"])
async def test_an_answer_follows_a_half_close(tunnels, sshd, kind):
    async def digest(reader, writer):
        writer.write(hashlib.sha256(await reader.read()).digest())

    async with tcp_server(digest) as port:
        tunnel = await listening(tunnels, sshd.host(), spec_to(port, kind))
        for data in (b"", b"x" * MB):
            assert await exchange(tunnel.spec.listen, data) == hashlib.sha256(data).digest()


@pytest.mark.parametrize("kind", ["local", "remote"])
async def test_a_server_that_speaks_first_and_hangs_up_is_heard(tunnels, sshd, kind):
    async def greet(reader, writer):
        writer.write(b"hello")

    async with tcp_server(greet) as port:
        tunnel = await listening(tunnels, sshd.host(), spec_to(port, kind))
        answers = await asyncio.gather(*(exchange(tunnel.spec.listen, b"") for _ in range(20)))
    assert answers == [b"hello"] * 20
    await until(lambda: tunnel.connections == 0)


async def test_200_connections_at_once_keep_their_own_bytes(tunnels, sshd, echo):
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo))
    messages = [random.Random(seed).randbytes(60_000) for seed in range(200)]
    assert await asyncio.gather(*(exchange(tunnel.spec.listen, m) for m in messages)) == messages
    assert sshd.logins() == 1


async def test_a_slow_reader_holds_the_sender_back(tunnels, client, sshd):
    produced = 0

    async def endless(reader, writer):
        nonlocal produced
        while True:
            writer.write(bytes(MB))
            produced += MB
            await writer.drain()

    async with tcp_server(endless) as port:
        tunnel = await listening(tunnels, sshd.host(), spec_to(port))
        connection = await client.links.link(sshd.host()).connection()
        reader, writer = await asyncio.open_connection("127.0.0.1", tunnel.spec.listen)
        consumed = 0
        for _ in range(40):
            consumed += len(await reader.readexactly(MB))
            await connection.run("true")  # the shell is not held back, and the sender gets time
        assert tunnel.connections == 1
        assert produced - consumed < 48 * MB  # windows, and four kernel buffers
        writer.transport.abort()
        await until(lambda: tunnel.connections == 0)


async def test_uploads_wait_outside_a_congested_connection(tunnels, sshd, proxy, echo):
    tunnel = await listening(tunnels, sshd.host(port=proxy.port), spec_to(echo))
    streams = [await asyncio.open_connection("127.0.0.1", tunnel.spec.listen) for _ in range(20)]
    await until(lambda: tunnel.connections == 20)
    for reader, writer in streams:
        writer.write(b"!")
        await reader.readexactly(1)
    proxy.stall()
    for _, writer in streams:
        writer.write(bytes(2 * MB))
    await until(lambda: tunnel.bytes_sent > MB // 4)
    for _ in range(500):
        await asyncio.sleep(0)
    assert tunnel.bytes_sent < 20 * MB  # the windows alone would let all 40 in
    proxy.restore()
    await asyncio.gather(*(reader.readexactly(2 * MB) for reader, _ in streams))
    for _, writer in streams:
        writer.close()


@pytest.mark.parametrize("printed", ["localhost", "[::]", "app.localhost"])
async def test_a_server_on_ipv6_only_is_reached(tunnels, sshd, printed):
    require_ipv6()
    async with tcp_server(echo_back, "::1") as port:
        tunnel = await listening(tunnels, sshd.host(), spec_to(port, to=f"{printed}:{port}"))
        assert await exchange(tunnel.spec.listen) == b"ping"


async def test_a_browser_that_uses_ipv6_is_served(tunnels, sshd, echo):
    require_ipv6()
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo, to=f"0.0.0.0:{echo}"))
    assert await exchange(tunnel.spec.listen, address="::1") == b"ping"


async def test_it_listens_on_loopback_only_unless_told(tunnels, sshd, echo):
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo))
    with pytest.raises(OSError):
        await exchange(tunnel.spec.listen, address="127.0.0.2")
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo, bind="127.0.0.2"))
    assert await exchange(tunnel.spec.listen, address="127.0.0.2") == b"ping"


async def test_two_hosts_with_one_port_get_two_local_ports(tunnels, start_sshd, echo):
    wanted, started = free_local_port(free_port()), []
    for name in ("a", "b"):
        spec = spec_to(echo, listen=free_local_port(wanted))
        started.append(tunnels.start(start_sshd().host(name=name), spec))
    for size, tunnel in enumerate(started, 1):
        await tunnel.wait_listening()
        await exchange(tunnel.spec.listen, b"x" * size)
    assert started[0].spec.listen == wanted != started[1].spec.listen
    assert [(t.host_name, t.bytes_received) for t in tunnels.started()] == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
async def test_a_port_taken_in_either_family_is_busy(tunnels, sshd, family):
    if family == socket.AF_INET6:
        require_ipv6()
    address = "::1" if family == socket.AF_INET6 else "127.0.0.1"
    with socket.create_server((address, 0), family=family) as taken:
        port = taken.getsockname()[1]
        assert free_local_port(port, avoid=[port + 1]) not in (port, port + 1)
        with pytest.raises(ConnectError, match=f"Port {port} is busy on this computer"):
            await listening(tunnels, sshd.host(), spec_to(80, listen=port))
    assert sshd.logins() == 0


@pytest.mark.parametrize(("kind", "where"), [("local", "web"), ("remote", "this computer")])
async def test_nothing_listening_is_said_until_something_is(tunnels, sshd, kind, where):
    port = free_port()
    tunnel = await listening(tunnels, sshd.host(), spec_to(port, kind))
    assert await exchange(tunnel.spec.listen) == b""
    assert tunnel.problem == f"Nothing is listening on localhost:{port} on {where}."
    async with tcp_server(echo_back, port=port):
        assert await exchange(tunnel.spec.listen) == b"ping"
    assert (tunnel.state, tunnel.problem) == ("listening", None)


async def test_prohibited_forwarding_is_said(tunnels, start_sshd, echo):
    host = start_sshd(options={"AllowTcpForwarding": "no"}).host()
    tunnel = await listening(tunnels, host, spec_to(echo))
    assert await exchange(tunnel.spec.listen) == b""
    assert "prohibited" in tunnel.problem
    with pytest.raises(ConnectError, match="prohibited"):
        await listening(tunnels, host, spec_to(echo, "remote"))


async def test_a_tunnel_without_a_destination_fails(tunnels, sshd):
    with pytest.raises(ConnectError, match="needs a destination"):
        await listening(tunnels, sshd.host(), spec_to(None, "remote"))


async def test_clients_wait_while_open_files_are_short(tunnels, sshd, echo, monkeypatch):
    tunnel, looks = await listening(tunnels, sshd.host(), spec_to(echo)), []
    monkeypatch.setattr(limits, "open_file_limit", lambda: looks.append(1) or limits.RESERVED_FILES)
    with socket.create_connection(("127.0.0.1", tunnel.spec.listen)):
        await until(lambda: len(looks) > 3)
        assert not tunnel.connections
        monkeypatch.setattr(limits, "open_file_limit", lambda: 1 << 20)
        await until(lambda: tunnel.connections)


async def test_socks_reaches_names_and_addresses(tunnels, sshd, echo):
    tunnel = await listening(tunnels, sshd.host(), spec_to(None, "dynamic"))
    port, local = echo.to_bytes(2), tunnel.spec.listen
    by_name = b"\5\1\0\5\1\0\3\x09localhost"
    assert await exchange(local, by_name + port + b"hi") == b"\5\0\5\0\0\1" + bytes(6) + b"hi"
    assert (await exchange(local, b"\4\1" + port + b"\x7f\0\0\1me\0hi"))[1:] == b"Z\0\0\0\0\0\0hi"
    assert (await exchange(local, by_name + free_port().to_bytes(2)))[2:4] == b"\5\5"
    assert tunnel.problem is None
    await exchange(local, b"GET / HTTP/1.0\r\n\r\n")
    assert "SOCKS" in tunnel.problem


async def test_connections_past_the_limit_are_refused(tunnels, sshd, echo, monkeypatch):
    monkeypatch.setattr(forwarder, "MAX_CONNECTIONS", 1)
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo))
    reader, writer = await asyncio.open_connection("127.0.0.1", tunnel.spec.listen)
    writer.write(b"!")
    await reader.readexactly(1)
    assert await exchange(tunnel.spec.listen) == b""
    assert "already has 1" in tunnel.problem
    writer.close()


@pytest.mark.parametrize("kind", ["local", "remote"])
async def test_stopping_ends_connections_and_frees_the_port(tunnels, client, sshd, echo, kind):
    client.held(sshd.host())
    tunnel = await listening(tunnels, sshd.host(), spec_to(echo, kind))
    assert tunnels.start(sshd.host(), tunnel.spec) is tunnel
    reader, writer = await asyncio.open_connection("127.0.0.1", tunnel.spec.listen)
    writer.write(b"!")
    await reader.readexactly(1)
    await tunnels.stop("web", "T")
    assert await reader.read() == b""
    assert (tunnel.state, tunnels.started()) == ("stopped", [])
    again = await listening(tunnels, sshd.host(), tunnel.spec)
    assert await exchange(again.spec.listen) == b"ping"
    writer.close()


async def test_a_silent_link_keeps_the_local_port_and_returns(tunnels, sshd, proxy, echo):
    host = sshd.host(port=proxy.port, server_alive_interval=0.2)
    tunnel = await listening(tunnels, host, spec_to(echo))
    proxy.stall()
    await until(lambda: tunnel.state == "starting")
    assert tunnel.problem == "web stopped answering."
    assert free_local_port(tunnel.spec.listen) != tunnel.spec.listen
    waiting = asyncio.create_task(exchange(tunnel.spec.listen))
    proxy.restore()
    assert await waiting == b"ping"
    assert (tunnel.state, tunnel.problem) == ("listening", None)


async def test_a_remote_tunnel_waits_for_its_old_port(tunnels, sshd, proxy, echo):
    tunnel = await listening(tunnels, sshd.host(port=proxy.port), spec_to(echo, "remote"))
    port = tunnel.spec.listen
    proxy.refuse()
    proxy.cut()
    await until(lambda: free_local_port(port) == port)
    with contextlib.ExitStack() as taken:
        for listener in listen(None, port):
            taken.enter_context(listener)
        proxy.restore()
        await until(lambda: "busy there" in (tunnel.problem or ""))
        assert tunnel.state == "starting"
    await tunnel.wait_listening()
    assert await exchange(port) == b"ping"


async def test_a_tunnel_that_failed_with_its_link_returns_with_it(
    tunnels, client, sshd, proxy, echo
):
    host = sshd.host(port=proxy.port)
    proxy.refuse()
    with pytest.raises(ConnectError, match="refused"):
        await listening(tunnels, host, spec_to(echo))
    proxy.restore()
    await client.run(host)
    tunnel = tunnels.get("web", "T")
    await tunnel.wait_listening()
    assert await exchange(tunnel.spec.listen) == b"ping"


async def test_a_remote_tunnel_stopped_as_it_starts_frees_its_port(tunnels, client, sshd, proxy):
    host = sshd.host(port=proxy.port)
    connection = await client.held(host).connection()
    connection.create_server = mock.Mock(wraps=connection.create_server)
    proxy.stall()
    tunnel = tunnels.start(host, spec_to(80, "remote"))
    await until(lambda: connection.create_server.called)
    await tunnels.stop("web", "T")
    proxy.restore()
    await client.run(host)
    await until(lambda: free_local_port(tunnel.spec.listen) == tunnel.spec.listen)


async def test_cycles_of_use_and_loss_leak_nothing(tunnels, sshd, proxy, echo, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.ssh.link.LINGER", 0)
    monkeypatch.setattr("vaulterm.transport.ssh.link.BACKOFF", (0,))
    host, process = sshd.host(port=proxy.port), psutil.Process()
    descriptors, tasks = process.num_fds(), len(asyncio.all_tasks())
    for kind in ("local", "remote", "local"):
        tunnel = await listening(tunnels, host, spec_to(echo, kind))
        reader, writer = await asyncio.open_connection("127.0.0.1", tunnel.spec.listen)
        writer.write(b"!")
        await reader.readexactly(1)
        proxy.cut()
        assert await reader.read() == b""
        writer.close()
        await tunnels.stop("web", "T")
    await until(lambda: process.num_fds() <= descriptors and len(asyncio.all_tasks()) <= tasks)
