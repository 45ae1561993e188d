"""The relay, in real containers that share the test's loopback so that it can play the server."""

import asyncio
import random
import shutil
import socket
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.transport.errors import MachineError, PortUnreachable

EVERY_BYTE = bytes(range(256))
DATA = random.Random(2).randbytes(600_000)


async def connect(machine, port, address="localhost"):
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    await machine.connect(lambda: protocol, address, port)
    loop = asyncio.get_running_loop()
    return reader, asyncio.StreamWriter(reader._transport, protocol, reader, loop)


async def serve(handle):
    async def handle_and_close(reader, writer):
        await handle(reader, writer)
        writer.close()

    server = await asyncio.start_server(handle_and_close, "127.0.0.1", 0)
    return server, server.sockets[0].getsockname()[1]


async def echo_then_count(reader, writer):
    count = 0
    while data := await reader.read(65536):
        count += len(data)
        writer.write(data)
    writer.write(b"%d" % count)


def start_with(podman, folder, tool):
    """A container whose PATH has dash for sh, bash, coreutils and only that tool."""
    if tool == "nc":
        return podman.start("box", "--network", "host")
    for name in ("sh", "bash", "dd", "sed", *filter(None, [tool])):
        require(name)
        if not (path := shutil.which(name, path="/usr/bin:/usr/local/bin")):
            pytest.skip(f"{name} is not under /usr")
        (folder / name).symlink_to(Path(path).resolve())
    options = ("--volume", f"{folder}:/only", "--env", "PATH=/only", "--network", "host")
    return podman.start("box", *options, image="tools", command=("/bin/sleep", "3600"))


@pytest.mark.parametrize("tool", ["nc", "socat", "perl", "python3", "node"])
async def test_connections_pass_whole_both_ways_and_half_close(podman, machine_of, tmp_path, tool):
    start_with(podman, tmp_path, tool)
    machine, inside = machine_of("box"), podman.inside("box")
    release = machine.hold()
    assert await machine.ports.relay_tool() == tool
    server, port = await serve(echo_then_count)

    async def send_and_close(data):
        reader, writer = await connect(machine, port)
        writer.write(data)
        writer.write_eof()
        assert await reader.read() == data + b"%d" % len(data)

    async with server:
        # As a WebSocket does: it stays open, and each small message is answered at once.
        reader, writer = await connect(machine, port)
        for byte in b"\0\1\n \\\x1e\x7f\x81\xff":
            writer.write(bytes([byte]))
            assert await reader.read(10) == bytes([byte])
        await asyncio.gather(*map(send_and_close, [b"", EVERY_BYTE, DATA, DATA[::-1]]))
        writer.transport.abort()
        await until(lambda: len(inside()) == 3, inside)  # the relay's own shells
        _, writer = await connect(machine, port)
        release()
        await until(lambda: not inside(), inside)
        assert writer.is_closing()


async def test_a_reader_that_pauses_holds_back_only_its_own_server(podman, machine_of, tmp_path):
    start_with(podman, tmp_path, "nc")
    machine, sent = machine_of("box"), []

    async def flood(_, writer):
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        for _ in range(16):
            writer.write(DATA)
            await writer.drain()
            sent.append(len(DATA))

    (flooding, flood_port), (echoing, echo_port) = await serve(flood), await serve(echo_then_count)
    async with flooding, echoing:
        slow, _slow_writer = await connect(machine, flood_port)
        await until(lambda: slow._paused)  # this server speaks first
        reader, writer = await connect(machine, echo_port)
        for _ in range(50):
            writer.write(b"x")
            assert await reader.read(1) == b"x"
        writer.close()
        assert len(sent) < 16
        assert await slow.read() == DATA * 16


async def test_with_nothing_to_relay_it_says_what_would_serve(podman, machine_of, tmp_path):
    start_with(podman, tmp_path, None)
    with pytest.raises(MachineError, match=r"-p 8000:8000.* socat, nc, perl, python3 or node"):
        await machine_of("box").ports.prepare(8000)


async def test_a_published_port_is_used_only_while_it_leads_to_that_server(podman, machine_of):
    outer = free_port()
    podman.start("box", *podman.publishing(outer, 80))
    podman.sh("box", "echo inside >/tmp/index.html; httpd -p 80 -h /tmp")
    machine = machine_of("box")

    async def page():
        reader, writer = await connect(machine, 80)
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        body = (await reader.read()).split()[-1]
        writer.close()
        return body, writer.get_extra_info("peername")

    assert await page() == (b"inside", ("127.0.0.1", outer))
    wait = "while netstat -ltn | grep :80; do sleep 0.1; done"
    podman.sh("box", f"killall httpd; {wait}; httpd -p 127.0.0.1:80 -h /tmp")
    machine.ports.stop()
    assert await page() == (b"inside", None)

    podman("rm", "--force", "box")
    async with await asyncio.start_server(echo_then_count, "127.0.0.1", outer):
        for _ in range(2):
            # A relay whose end is not yet known takes the connection, and then drops it.
            failures = PortUnreachable, ConnectionError
            with pytest.raises(failures, match=r"no container called box|relay has ended"):
                await page()
