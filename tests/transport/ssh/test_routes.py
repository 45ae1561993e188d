import asyncio
import shlex
import socket
import sys
import time

import psutil
import pytest

from tests.support import linking
from tests.support.linking import tcp_server
from tests.support.sshd import builtin_only, free_port
from tests.support.waiting import until

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy

PIPE_TO_PORT = """
import os, socket, sys, threading
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
open(sys.argv[2], "w").write(str(os.getpid()))
print("chatter", file=sys.stderr, flush=True)
def back():
    while data := server.recv(65536):
        os.write(1, data)
threading.Thread(target=back).start()
while data := os.read(0, 65536):
    server.sendall(data)
threading.Event().wait()
"""


async def test_ten_hosts_and_a_tab_share_one_bastion_login(client, start_sshd):
    gate, inner = start_sshd(), start_sshd()
    bastion = gate.host(name="bastion")
    hosts = [inner.host(name=f"h{number}", jump=(bastion,)) for number in range(10)]
    assert await asyncio.gather(*map(client.run, hosts)) == ["in"] * 10
    assert await client.run(bastion, "echo $HOME") == str(gate.home)
    assert (gate.logins(), inner.logins()) == (1, 10)


async def test_a_chain_returns_after_a_cut_and_closes_after_use(client, sshd, proxy, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.ssh.link.LINGER", 0.01)
    hops = (sshd.host(name="first", port=proxy.port), sshd.host(name="second"))
    link = client.links.link(sshd.host(jump=hops))
    release = link.hold()
    old = await link.connection()
    proxy.cut()
    await old.wait_closed()
    assert (await (await link.connection()).run("echo back")).stdout == "back\n"
    assert sshd.logins() == 6
    release()
    await until(lambda: not sshd.processes())


async def test_a_host_may_jump_through_its_own_name(client, sshd):
    assert await client.run(sshd.host(jump=(sshd.host(),))) == "in"


@builtin_only
async def test_a_bastion_failure_names_the_bastion(client, sshd, start_sshd):
    closed = start_sshd(options={"AllowTcpForwarding": "no"}).host(name="closed")
    locked = sshd.host(name="locked", identity_files=())
    assert "closed prohibits forwarding" in await client.failure(sshd.host(jump=(closed,)))
    assert "Login to locked" in await client.failure(sshd.host(jump=(locked,)))
    port = free_port()
    assert await client.failure(sshd.host(port=port, jump=(sshd.host(name="gate"),))) == (
        f"The jump host gate could not reach 127.0.0.1:{port}: connection refused."
    )


async def test_a_proxy_command_is_silent_and_ends_with_its_link(client, sshd, tmp_path, capfd):
    pid_file = tmp_path / "pid"
    command = shlex.join([sys.executable, "-c", PIPE_TO_PORT, str(sshd.port), str(pid_file)])
    assert await client.run(sshd.host(proxy_command=command)) == "in"
    await client.links.close()
    await until(lambda: not psutil.pid_exists(int(pid_file.read_text())))
    assert capfd.readouterr() == ("", "")


@builtin_only
@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (r"""sh -c 'printf "first\n\033token expired\n" >&2; exit 1'""", "token expired."),
        ("sh -c 'exit 7'", "exit status 7."),
    ],
)
async def test_a_failed_proxy_command_is_quoted(client, sshd, command, reason):
    failure = await client.failure(sshd.host(proxy_command=command))
    assert failure == f"The ProxyCommand of web failed: {reason}"


@builtin_only
async def test_an_unknown_name_is_said(client, sshd, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)  # no question leaves this machine
    assert await client.failure(sshd.host(address="a.invalid")) == (
        "The name a.invalid was not found."
    )


@builtin_only
async def test_a_refusal_on_every_address_is_one_sentence(client, sshd, monkeypatch):
    port = free_port()
    both = [socket.getaddrinfo(f"127.0.0.{n}", port, type=socket.SOCK_STREAM)[0] for n in (1, 2)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: both)
    failure = await client.failure(sshd.host(address="twice", port=port))
    assert failure == f"twice:{port} refused the connection."


@builtin_only
async def test_a_silent_server_times_out(client, sshd, proxy):
    proxy.stall()
    failure = await client.failure(sshd.host(port=proxy.port, connect_timeout=0.2))
    assert failure.startswith("Timed out after 0.2 seconds")


@builtin_only
@pytest.mark.parametrize(
    ("greeting", "reason"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "closed the connection before the login began"),
        (b"SSH-1.0-old\r\n", "did not answer as an SSH server should"),
        (b"SSH-2.0-x\r\n" + b"\xff" * 64, "did not answer as an SSH server should"),
    ],
)
async def test_a_port_that_is_not_ssh_is_said(client, sshd, greeting, reason):
    async def greet(reader, writer):
        await reader.readline()
        writer.write(greeting)
        writer.write_eof()
        await reader.read()

    async with tcp_server(greet) as port:
        assert reason in await client.failure(sshd.host(port=port))


@builtin_only
async def test_outdated_encryption_is_said(client, start_sshd):
    server = start_sshd(options={"Ciphers": "3des-cbc"})
    assert "set Ciphers +3des-cbc" in await client.failure(server.host())


async def test_a_server_s_last_words_are_read_behind_a_bastion(client, sshd, start_sshd):
    old = start_sshd(options={"KexAlgorithms": "diffie-hellman-group1-sha1"})

    async def say_and_hang_up(reader, writer):
        await reader.readline()
        with socket.create_connection(("127.0.0.1", old.port)) as real, real.makefile("rb") as said:
            real.sendall(b"SSH-2.0-test\r\n")
            greeting, size = said.readline(), said.read(4)
            writer.write(greeting + size + said.read(int.from_bytes(size)))
        writer.write_eof()
        time.sleep(0.2)  # so that the offer and the end arrive in one read

    async with tcp_server(say_and_hang_up) as port:
        host = old.host(port=port, login="builtin", jump=(sshd.host(name="gate"),))
        assert "KexAlgorithms +diffie-hellman-group1-sha1" in await client.failure(host)
