"""A ControlMaster of the user's: it is used, and it comes to no harm."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.linking import new_client, tcp_server
from tests.support.openssh import SshConfig, running, way
from tests.support.shells import named
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.config.models import TunnelSpec
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.tunnels.tunnel import Tunnels

KILLED_IN_A_FLOOD = """
import asyncio, os, pickle, signal, sys, time
from vaulterm.transport.ssh.openssh.login import join_master

async def main():
    login = await join_master(pickle.load(sys.stdin.buffer))
    flood = await login.connection.create_process("yes")
    await flood.stdout.readexactly(1 << 20)
    time.sleep(0.1)  # the master now has more for us than the socket holds
    os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


@pytest.fixture
def share(sshd, sockets):
    """Starts a master, and then spends the only credential."""
    with contextlib.ExitStack() as started:

        def start(*lines):
            config = SshConfig(sshd, f"ControlPath {sockets}/%r", *lines)
            command = config.command("-M", "-N", "-o", "LogLevel=ERROR", "web")
            config.master = started.enter_context(running(command, (sockets / sshd.user).exists))
            sshd.key_file.unlink()
            return config

        yield start


async def still_serves(config):
    return (await asyncio.to_thread(config.run, "web", "echo alive")).stdout == "alive\n"


async def reverse(reader, writer):
    writer.write((await reader.read())[::-1])
    await writer.drain()


async def exchange(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        writer.write(data)
        writer.write_eof()
        return await reader.read()


async def test_a_live_master_needs_no_question_and_outlives_us(shells, sshd, share):
    config = share()
    with running(config.command("-tt", "web"), lambda: len(sshd.processes()) > 1, stdin=-1):
        shell = await shells.open(await config.host())
        shell.type("sleep 77")
        await shell.running("sleep", "77")
        await shells.sessions.close()
        await shells.links.close()
        await until(lambda: not named(sshd, "sleep", zombies=True))
    assert sshd.logins() == 1
    assert await still_serves(config)


@pytest.mark.parametrize("kind", ["local", "remote"])
async def test_tunnels_carry_refuse_and_leave_nothing_behind(share, sockets, sshd, kind):
    config, listen, data = share(), free_port(), os.urandom(3 << 20)
    before = psutil.Process().num_fds()
    async with new_client() as client:
        tunnels = Tunnels(client.machines)
        async with tcp_server(reverse) as port:
            spec = TunnelSpec("t", kind, listen, f"127.0.0.1:{port}")
            tunnel = tunnels.start(await config.host(), spec)
            await tunnel.wait_listening()
            replies = await asyncio.gather(*(exchange(listen, data) for _ in range(3)))
            assert replies == [data[::-1]] * 3
        with contextlib.suppress(ConnectionError):
            assert await exchange(listen, b"") == b""
        await until(lambda: tunnel.problem and not tunnel.connections)
        assert (tunnel.bytes_sent, tunnel.bytes_received) == (3 * len(data),) * 2
        await tunnels.close()
    await until(lambda: psutil.Process().num_fds() <= before)
    assert await still_serves(config)
    socket.create_server(("127.0.0.1", listen)).close()
    assert os.listdir(sockets) == [sshd.user]


async def test_sessions_that_ended_beside_the_user_s_do_not_end_it(sshd, share):
    config = share()
    with running(config.command("web", "cat"), lambda: len(sshd.processes()) > 1, stdin=-1) as own:
        async with new_client() as client:
            connection = await client.held(await config.host()).connection()
            sessions = [await connection.create_process("cat") for _ in range(6)]
            for ours_first, theirs_first in zip(sessions[:3], sessions[3:], strict=True):
                ours_first.close()
                await ours_first.wait_closed()
                assert (await theirs_first.communicate("last"))[0] == "last"
                assert theirs_first.exit_status == 0
        await until(lambda: len(psutil.Process(config.master.pid).net_connections("unix")) <= 2)
        assert await still_serves(config)
        assert own.poll() is None


async def test_files_and_many_sessions_leave_no_socket_behind(client, sshd, share):
    config, data = share(), os.urandom(8 << 20)
    master = psutil.Process(config.master.pid)
    connection = await client.held(await config.host()).connection()
    await connection.run("true")
    before = master.num_fds()
    async with connection.start_sftp_client() as sftp, sftp.open("big", "wb+") as file:
        await file.write(data)
        assert await file.read(offset=0) == data
    for number in range(30):
        assert (await connection.run(f"exit {number}")).exit_status == number
    await until(lambda: master.num_fds() <= before)
    assert sshd.logins() == 1


async def test_leaving_in_a_flood_does_not_end_it(sshd, share):
    config = share()
    for _ in range(5):
        async with new_client() as client:
            connection = await client.held(await config.host()).connection()
            flood = await connection.create_process("yes")
            await flood.stdout.readexactly(1 << 20)
        await until(lambda: not named(sshd, "yes", zombies=True))
        assert await still_serves(config)


async def test_being_killed_in_a_flood_does_not_end_it(sshd, share):
    config = share()
    command, host = [sys.executable, "-c", KILLED_IN_A_FLOOD], pickle.dumps(await config.host())
    killed = await asyncio.to_thread(subprocess.run, command, input=host, timeout=30)
    assert killed.returncode == -signal.SIGKILL
    await until(lambda: not named(sshd, "yes", zombies=True))
    assert await still_serves(config)


async def test_a_refused_session_does_not_end_it(sshd, share):
    sshd.options["MaxSessions"] = 1
    sshd.restart()
    config = share()
    async with new_client() as client:
        connection = await client.held(await config.host()).connection()
        async with connection.create_process("cat"):
            with pytest.raises(asyncssh.ChannelOpenError):
                await connection.run("true")
    await until(lambda: len(sshd.processes()) == 1)
    assert await still_serves(config)


async def test_the_config_s_forwards_stay_the_master_s(client, share):
    async with tcp_server(reverse) as port:
        local, remote = free_port(), free_port()
        to = f"127.0.0.1:{port}"
        host = await share(f"LocalForward {local} {to}", f"RemoteForward {remote} {to}").host()
        tunnels = Tunnels(client.machines)
        for spec in host.tunnels:
            await tunnels.start(host, spec).wait_listening()
        await tunnels.close()
        assert [await exchange(each, b"ab") for each in (local, remote)] == [b"ba"] * 2


async def test_a_bastion_s_master_carries_a_built_in_login(client, sshd, start_sshd, share):
    inner = start_sshd()
    host = inner.host(name="inner", login="builtin", jump=(await share().host(),))
    assert await client.run(host, "head -c 3000000 /dev/zero | wc -c") == "3000000"
    assert (way(client.links.link(host)), sshd.logins()) == ("builtin", 1)


async def test_when_it_ends_we_log_in_for_ourselves(shells, sshd, share):
    key = sshd.key_file.read_bytes()
    config = share()
    shell = await shells.open(host := await config.host())
    sshd.key_file.touch(mode=0o600)
    sshd.key_file.write_bytes(key)
    config.master.kill()  # which leaves its socket behind
    await until(lambda: sshd.logins() == 2)
    await shell.becomes("connected")
    assert (await shell.ask("back"), way(shells.links.link(host))) == ("back", "builtin")
