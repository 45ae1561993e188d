"""Sending and fetching beside `scp`, over one sshd with 50 ms added to each round trip.

Run `python -m benchmarks.files`. Each time includes the login. It exits 1 if a target is missed.
`scp` takes a quarter of an hour over the 2,000 small files; `--only large` leaves them out.
"""

import argparse
import asyncio
import contextlib
import filecmp
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.table import Result, Table, Target
from tests.support.linking import Client
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.remote import RemoteDisk

ROUND_TRIP = 0.05
SPEED_TARGETS = {"small": 5.0, "large": 0.5}  # times that of scp


def make_source(folder, kind, arguments):
    """Gives the folder to copy, and words for it."""
    rng, top = random.Random(1), folder / kind
    top.mkdir()
    if kind == "large":
        (top / "file").write_bytes(rng.randbytes(2**20) * arguments.megabytes)
        return top, f"one file of {arguments.megabytes} MB"
    for number in range(arguments.files):
        (top / str(number % 40)).mkdir(exist_ok=True)
        (top / str(number % 40) / str(number)).write_bytes(rng.randbytes(rng.randrange(100, 8000)))
    return top, f"{arguments.files:,} small files"


def run_proxy(port, pipe):
    with FaultyProxy(port, delay=ROUND_TRIP / 2) as proxy:
        pipe.send(proxy.port)
        pipe.recv()


@contextlib.contextmanager
def slow_link(port):
    """In a process of its own, so that it takes no time from the client."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=run_proxy, args=(port, theirs), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def with_vaulterm(sshd, port, source, target, sending):
    async def copy():
        client = Client()
        remote = await RemoteDisk.connect(client.machines.remote(sshd.host(port=port)))
        here, there = (LocalDisk(), remote) if sending else (remote, LocalDisk())
        await Copier(await TransferPlan.make(here, [str(source)], there, str(target))).run()
        remote.close()
        await client.links.close()

    asyncio.run(copy())


def with_scp(sshd, port, source, target, sending):
    host = f"{sshd.user}@127.0.0.1:"
    ends = (source, f"{host}{target}") if sending else (f"{host}{source}", target)
    options = ["-F", "none", "-i", sshd.key_file, f"-oUserKnownHostsFile={sshd.known_hosts_file}"]
    subprocess.run([require("scp"), "-qr", "-P", str(port), *options, *ends], check=True)


def timed(copy, sshd, port, source, sending):
    target = Path(tempfile.mkdtemp(dir=source.parent))
    began = time.perf_counter()
    copy(sshd, port, source, target, sending)
    taken = time.perf_counter() - began
    for file in filter(Path.is_file, source.rglob("*")):
        assert filecmp.cmp(file, target / file.relative_to(source.parent), shallow=False), file
    shutil.rmtree(target)
    return taken


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.files", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SPEED_TARGETS, default=list(SPEED_TARGETS))
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--megabytes", type=int, default=200)
    arguments = parser.parse_args()
    table = Table("Files, with 50 ms added to each round trip", "Vaulterm", "scp -r")
    with (
        tempfile.TemporaryDirectory() as folder,
        Sshd(folder) as sshd,
        slow_link(sshd.port) as port,
    ):
        for kind in arguments.only:
            source, words = make_source(Path(folder), kind, arguments)
            for verb in ("Send", "Fetch"):
                ours, scp = (
                    timed(copy, sshd, port, source, verb == "Send")
                    for copy in (with_vaulterm, with_scp)
                )
                most = 1 / SPEED_TARGETS[kind]
                target = Target(f"at most {most:g}", ours <= most * scp)
                table.add([Result(f"{verb} {words}", "s", ours, scp, target)])
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())
