"""The shortcuts through asyncssh, against OpenSSH."""

import asyncio
import contextlib
import hashlib
import random

import pytest

from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, make_key
from tests.support.waiting import until
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.ssh_terminal import MIN_WINDOW_BYTES, TerminalChannel
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.packets import receive_in_bulk, send_in_bulk
from vaulterm.transport.ssh.adapter.pipelining import pipeline_login

GCM = "aes128-gcm@openssh.com"
SERVICE_ACCEPT, NEW_KEYS, ATTEMPT = 6, 21, 50


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("shortcuts")) as server:
        yield server


@contextlib.asynccontextmanager
async def connected(sshd, *, port=None, keys=(), signs_unattended=True, cipher=GCM, **options):
    """With a list of the packets that passed: their types, negative for those received."""
    packets = []

    class Client(asyncssh.SSHClient):
        def connection_made(self, conn):
            pipeline_login(conn, lambda _: signs_unattended)
            conn.log_sent_packet = lambda kind, *_: packets.append(kind)
            conn.log_received_packet = lambda kind, *_: packets.append(-kind)

    async with asyncssh.connect(
        "127.0.0.1",
        port or sshd.port,
        username=sshd.user,
        client_factory=Client,
        client_keys=[*keys, sshd.key_file],
        known_hosts=str(sshd.known_hosts_file),
        config=None,
        agent_path=None,
        encryption_algs=[cipher],
        **options,
    ) as connection:
        receive_in_bulk(connection)
        yield connection, packets


@pytest.mark.parametrize(("signs_unattended", "attempts"), [(True, 2), (False, 3)])
async def test_the_first_attempt_goes_with_the_request_for_the_service(
    sshd, signs_unattended, attempts
):
    with FaultyProxy(sshd.port, delay=0.02) as proxy:
        async with connected(sshd, port=proxy.port, signs_unattended=signs_unattended) as (
            _,
            packets,
        ):
            assert packets.index(ATTEMPT) < packets.index(-SERVICE_ACCEPT)
            assert packets.count(ATTEMPT) == attempts


async def test_a_refused_signature_leads_to_the_next_key(sshd, tmp_path):
    async with connected(sshd, keys=[make_key(tmp_path / "wrong")]) as (_, packets):
        assert packets.count(ATTEMPT) == 3


@pytest.mark.parametrize(
    ("server", "client"),
    [
        ({"RekeyLimit": "300K"}, {}),
        ({}, {"rekey_bytes": 300_000}),
        ({}, {"cipher": "aes256-gcm@openssh.com"}),
        ({}, {"cipher": "chacha20-poly1305@openssh.com"}),
        ({}, {"compression_algs": ["zlib@openssh.com"]}),
    ],
)
async def test_two_channels_stay_whole_both_ways(tmp_path, server, client):
    async def echoed(connection, seed):
        choose = random.Random(seed)
        sizes = [*range(1, 40), *(choose.randrange(200_000) for _ in range(25))]
        pieces = [choose.randbytes(size) for size in sizes]
        process = await connection.create_process("cat; echo done >&2", encoding=None)
        send_in_bulk(process.channel)
        for piece in pieces:
            process.stdin.write(piece)
            await asyncio.sleep(0)
        process.stdin.write_eof()
        result = await process.wait()
        assert hashlib.sha1(result.stdout).digest() == hashlib.sha1(b"".join(pieces)).digest()
        assert result.stderr == b"done\n"

    with Sshd(tmp_path, options=server) as sshd:
        async with connected(sshd, **client) as (connection, packets):
            await asyncio.gather(echoed(connection, 1), echoed(connection, 2))
            assert (packets.count(-NEW_KEYS) > 1) == bool(server or "rekey_bytes" in client)


async def test_writes_keep_their_order_across_a_full_window_and_a_key_exchange(sshd):
    async with connected(sshd) as (connection, packets):
        process = await connection.create_process("cat", encoding=None)
        send_in_bulk(channel := process.channel)
        channel.write(b"a")
        assert await process.stdout.readexactly(1) == b"a"
        rest = [b"b", b"c" * channel._send_window, b"d", b"e"]
        connection._rekey_time = 0
        for data in rest:  # the first starts the exchange, and the second overfills the window
            channel.write(data)
        assert not connection._kex_complete and channel.get_write_buffer_size() == 3
        channel.write_eof()
        with pytest.raises(BrokenPipeError):
            channel.write(b"late")
        assert (await process.wait()).stdout == b"".join(rest)
        assert packets.count(-NEW_KEYS) == 2
        with pytest.raises(BrokenPipeError):
            channel.write(b"later")


async def test_data_that_arrives_during_a_close_starts_no_keepalive(sshd):
    async with connected(sshd, keepalive_interval=10) as (connection, _):
        connection.abort()
        connection.data_received(b"late")
        await connection.wait_closed()
        assert connection._keepalive_timer is None


async def test_an_altered_packet_ends_the_connection_and_is_not_delivered(sshd):
    async with connected(sshd) as (connection, _):
        process = await connection.create_process("cat")
        process.stdin.write("first\n")
        assert await process.stdout.readline() == "first\n"
        receive = connection.data_received
        connection.data_received = lambda data: receive(data[:-20] + b"!!!!" + data[-16:])
        process.stdin.write("second\n")
        with pytest.raises(asyncssh.MACError):
            await process.stdout.readline()


async def test_a_paused_pane_holds_one_small_window_and_then_gets_the_rest(sshd):
    output = bytearray()
    async with connected(sshd) as (connection, _):
        channel = TerminalChannel(lambda: None, output.extend)
        await channel.open(connection, "read go; head -c 3000000 /dev/zero", {}, None)
        await asyncio.sleep(0)
        channel.set_reading(False)
        channel.write(b"\n")
        inner = channel._channel
        await until(lambda: not inner._recv_window)
        assert sum(len(data) for data, _ in inner._recv_buf) == MIN_WINDOW_BYTES
        channel.set_reading(True)
        assert (await channel.wait()).exit_code == 0 and len(output) == 3_000_000


@pytest.mark.parametrize("command", [None, "touch ran"])
async def test_a_refused_terminal_is_said_and_runs_no_command(tmp_path, command):
    with Sshd(tmp_path, options={"PermitTTY": "no"}) as sshd:
        async with connected(sshd) as (connection, _):
            channel = TerminalChannel(pytest.fail, pytest.fail)
            with pytest.raises(MachineError, match="refused a terminal"):
                await channel.open(connection, command, {}, (80, 24))
            assert (await connection.run("ls")).stdout == ""
