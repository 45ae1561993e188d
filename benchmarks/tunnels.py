"""Tunnel throughput beside `ssh -L`, and what a loaded tunnel does to typing.

Run `python -m benchmarks.tunnels`. Both clients use the same sshd and cipher, in turns. The load
comes from a process of its own, which holds both ends of every connection.
"""

import argparse
import asyncio
import contextlib
import os
import socket
import statistics
import sys
import tempfile
import time
from collections import defaultdict

from benchmarks.table import Result, Target
from tests.support.programs import require
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.sshd import Sshd, free_port
from vaulterm.config.models import TunnelSpec
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.transport.tunnels.tunnel import Tunnels

MB = 1024 * 1024
MEGABYTES = 400
CASES = [(direction, streams) for streams in (1, 200) for direction in ("download", "upload")]
BLOCK = memoryview(os.urandom(256 * 1024))
LAG_INTERVAL = 0.005
KEY_INTERVAL = 0.02


async def generate_load(entry, exit_port, direction, streams, size):
    """Prints the seconds that it took for every byte to arrive."""
    loop, scratch = asyncio.get_running_loop(), bytearray(len(BLOCK))

    async def send(sock):
        for offset in range(0, size, len(BLOCK)):
            await loop.sock_sendall(sock, BLOCK[: size - offset])
            await asyncio.sleep(0)

    async def receive(sock):
        left = size
        while left:
            count = await loop.sock_recv_into(sock, scratch)
            assert count, "the tunnel closed early"
            left -= count
            await asyncio.sleep(0)

    near, far = (receive, send) if direction == "download" else (send, receive)
    with contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", exit_port)))
        work = []
        for _ in range(streams):
            ends = (socket.create_connection(("127.0.0.1", entry)), listener.accept()[0])
            for role, sock in zip((near, far), ends, strict=True):
                sockets.enter_context(sock).setblocking(False)
                work.append(role(sock))
        print("connected", flush=True)
        began = time.perf_counter()
        await asyncio.gather(*work)
        print(time.perf_counter() - began, flush=True)


async def start_load(*arguments):
    """Returns once its connections are open, so that its launch is not measured."""
    command = [sys.executable, "-m", __spec__.name, "--load", *map(str, arguments)]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    await process.stdout.readline()
    return process


@contextlib.asynccontextmanager
async def sampling(samples, action, interval):
    """Records how much later than planned each action ends, in milliseconds."""
    running = True

    async def sample():
        while running:
            due = time.perf_counter() + interval
            await asyncio.sleep(interval)
            await action()
            samples.append((time.perf_counter() - due) * 1000)

    task = asyncio.create_task(sample())
    try:
        yield
    finally:
        running = False
        await task


def typist(process):
    async def press():
        process.stdin.write(b"x")
        await process.stdout.readexactly(1)

    return press


@contextlib.asynccontextmanager
async def openssh(sshd, exit_port):
    entry = free_port()
    process = await asyncio.create_subprocess_exec(
        *(require("ssh"), "-F", os.devnull, "-i", sshd.key_file, "-p", str(sshd.port)),
        *("-o", f"UserKnownHostsFile={sshd.known_hosts_file}", "-o", "IdentityAgent=none"),
        *("-c", "aes128-gcm@openssh.com", "-L", f"{entry}:127.0.0.1:{exit_port}"),
        *("-qtt", "127.0.0.1", "stty raw -echo; printf .; cat"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        await process.stdout.readexactly(1)
        yield entry, typist(process)
    finally:
        process.terminate()
        await process.wait()


@contextlib.asynccontextmanager
async def vaulterm(sshd, exit_port):
    links = LinkPool(ScriptedPrompter(), MemorySecrets())
    tunnels = Tunnels(Machines(links))
    try:
        spec = TunnelSpec("Load", "local", free_port(), f"127.0.0.1:{exit_port}")
        await tunnels.start(sshd.host(), spec).wait_listening()
        connection = await links.link(sshd.host()).connection()
        process = await connection.create_process(
            "stty raw -echo; printf .; cat", term_type="xterm", encoding=None
        )
        await process.stdout.readexactly(1)
        yield spec.listen, typist(process)
    finally:
        await tunnels.close()
        await links.close()


def spread(samples):
    ordered = sorted(samples)
    return f"{statistics.median(ordered):.1f} / {ordered[len(ordered) * 95 // 100]:.0f}"


async def compare(sshd, rounds, total, cases):
    """For each case, Vaulterm's samples and then those of `ssh`: rates, echoes and loop lags."""
    exit_port = free_port()
    async with vaulterm(sshd, exit_port) as ours, openssh(sshd, exit_port) as peer:
        for direction, streams in cases:
            samples = {ours: defaultdict(list), peer: defaultdict(list)}
            for side in (ours, peer) * rounds:
                (entry, press), taken = side, samples[side]
                load = await start_load(entry, exit_port, direction, streams, total * MB // streams)
                async with (
                    sampling(taken["echo"], press, KEY_INTERVAL),
                    sampling(taken["lag"], lambda: asyncio.sleep(0), LAG_INTERVAL),
                ):
                    seconds = float(await load.stdout.readline())
                await load.wait()
                taken["rate"].append(total / seconds)
            yield direction, streams, *samples.values()


def tunnel(stage, runs):
    async def results():
        taken = compare(stage.sshd, runs + 2, MEGABYTES, CASES[:2])
        return [
            (way, *(statistics.median(s["rate"]) for s in sides)) async for way, _, *sides in taken
        ]

    for direction, ours, peer in asyncio.run(results()):
        target = Target("0.7 or more", ours >= 0.7 * peer)
        yield Result(f"One tunnel stream, {direction}", "MB/s", ours, peer, target, "ssh -L")


async def print_table(sshd, rounds, total):
    print("Delays are median / 95th percentile, in ms.\n")
    print("| Load | Vaulterm MB/s | ssh -L MB/s | Ratio | Echo | Echo in ssh | Loop lag |")
    print("|---|---|---|---|---|---|---|")
    async for direction, streams, ours, peer in compare(sshd, rounds, total, CASES):
        rates = [statistics.median(side["rate"]) for side in (ours, peer)]
        cells = [
            f"{direction}, {streams} at once",
            *(f"{rate:.0f}" for rate in rates),
            f"{rates[0] / rates[1]:.2f}",
            *map(spread, (ours["echo"], peer["echo"], ours["lag"])),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=MEGABYTES, help="moved in each round")
    parser.add_argument("--load", nargs=5, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.load:
        asyncio.run(generate_load(*(int(a) if a.isdigit() else a for a in arguments.load)))
        return
    with tempfile.TemporaryDirectory() as folder, Sshd(folder) as sshd:
        asyncio.run(print_table(sshd, arguments.rounds, arguments.megabytes))


if __name__ == "__main__":
    main()
