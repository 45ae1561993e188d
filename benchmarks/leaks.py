"""Cycles of open, forward, fetch, drop, reconnect and close. Exits 1 if anything grows."""

import argparse
import asyncio
import contextlib
import gc
import os
import sys
import threading
from collections import Counter
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil

from benchmarks.clients import MB
from benchmarks.stage import Stage, staged
from tests.support.headless import at_prompt, headless
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.workspace.commands.registry import Registry

LANES = 4  # hosts that go through their cycles at the same time
WARM_UP_CYCLES = 40
READINGS = 10
COLLECT_EVERY = 8  # cycles
SETTLE_SECONDS, LONGEST_SETTLE_SECONDS = 1.0, 15.0
PAGE = bytes(range(256)) * 256


class Reading(NamedTuple):
    descriptors: int
    tasks: int
    threads: int
    server_processes: int
    objects: int
    resident_mb: int


# Caches and the allocator wobble. One object or 10 KB kept a cycle shows in 1,000 cycles.
ALLOWED = Reading(descriptors=0, tasks=0, threads=0, server_processes=0, objects=900, resident_mb=8)


async def serve_page(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write(PAGE)
    writer.close()


async def fetch(port: int) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        async with asyncio.timeout(20):
            page = await reader.read()
    if page != PAGE:
        raise SystemExit(f"The tunnel delivered {len(page)} of {len(PAGE)} bytes.")


async def cycle(registry: Registry, host: str, proxy: FaultyProxy, page_port: int) -> None:
    pane = await at_prompt(registry, host)
    await registry.run("ports.forward", [str(page_port)], pane=pane.id)
    (entry,) = (each for each in registry.app[TunnelManager].entries() if each.host == host)
    await fetch(entry.listen)
    proxy.refuse()  # or it might be back before the drop was seen
    proxy.cut()
    await until(lambda: not pane.connected)
    proxy.restore()
    await registry.run("pane.reconnect", [pane.id])
    await until(
        lambda: pane.connected and pane.session.ready and entry.state == "listening",
        lambda: f"{pane.state} {entry.record()}",
    )
    await fetch(entry.listen)
    await registry.run("tunnel.stop", [host, entry.spec.name])
    await registry.run("pane.close", [pane.id])
    link = registry.workspace.links.find(host)
    await until(lambda: link is None or link.state == "idle")


async def save_layout_once(registry: Registry, host: str) -> None:
    """The first save takes a lock for good, and cycles are too short to cause one reliably."""
    pane = await at_prompt(registry, host)
    await registry.app.layout.save()
    await registry.run("pane.close", [pane.id])


def read(stage: Stage) -> Reading:
    gc.collect()
    process = psutil.Process()
    # asyncio's pool of worker threads has a fixed limit, and fills up when it needs to.
    threads = [each for each in threading.enumerate() if not each.name.startswith("asyncio_")]
    return Reading(
        process.num_fds(),
        len(asyncio.all_tasks()),
        len(threads),
        len(server_processes(stage)),
        len(gc.get_objects()),
        process.memory_info().rss // MB,
    )


def server_processes(stage: Stage) -> list[psutil.Process]:
    """Those under sshd, and those that lost their parent but still have a session's home."""
    found, home = set(stage.sshd.processes()), str(stage.sshd.home)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cwd() == home or process.environ().get("HOME") == home:
                found.add(process)
    psutil.process_iter.cache_clear()
    return list(found)


async def settled_reading(stage: Stage) -> Reading:
    deadline = perf_counter() + LONGEST_SETTLE_SECONDS
    gc.collect()  # an unfinished async generator needs a turn of the loop, then a second collection
    await asyncio.sleep(SETTLE_SECONDS)
    while server_processes(stage) and perf_counter() < deadline:
        await asyncio.sleep(SETTLE_SECONDS)
    return read(stage)


def census() -> Counter[str]:
    return Counter(type(each).__qualname__ for each in gc.get_objects())


def open_descriptors() -> list[str]:
    """What each one leads to, so that a leak can be traced. Linux only."""
    sockets = {each.fd: each for each in psutil.Process().net_connections("all")}
    found = []
    for path in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            found.append(f"{path.name} {sockets.get(int(path.name)) or path.readlink()}")
    return found


def verdict(stage: Stage, first: Reading, last: Reading, grown: Counter[str]) -> int:
    first = first._replace(server_processes=0)  # none is right, also after the warm-up
    faults = [
        f"{name} grew by {after - before} (allowed: {allowed})"
        for name, before, after, allowed in zip(Reading._fields, first, last, ALLOWED, strict=True)
        if after - before > allowed
    ]
    print("", *faults or ["Nothing grew."], sep="\n")
    if faults:
        print("Objects:", ", ".join(f"{name} +{count}" for name, count in grown.most_common(10)))
        for descriptor in open_descriptors():
            print("Open:", descriptor)
        for process in server_processes(stage):
            with contextlib.suppress(psutil.Error):
                print("Left on the server:", process.pid, *process.cmdline())
    return int(bool(faults))


async def run(stage: Stage, cycles: int) -> int:
    async with contextlib.AsyncExitStack() as stack:
        proxies = {f"host{n}": stack.enter_context(FaultyProxy(stage.port)) for n in range(LANES)}
        stage.save_hosts({host: proxy.port for host, proxy in proxies.items()})
        page = await stack.enter_async_context(await asyncio.start_server(serve_page, "127.0.0.1"))
        registry = await stack.enter_async_context(headless())
        await save_layout_once(registry, next(iter(proxies)))
        began = perf_counter()

        async def go_through(numbers: range) -> Reading:
            pending = iter(numbers)

            async def lane(host: str) -> None:
                for number in pending:
                    if number % COLLECT_EVERY == 0:
                        gc.collect()  # or garbage that awaits collection reads as a leak
                    await cycle(registry, host, proxies[host], page.sockets[0].getsockname()[1])

            await asyncio.gather(*map(lane, proxies))
            for record in vars(registry.window).values():
                if isinstance(record, list):
                    record.clear()  # the stand-in for the screen keeps all that it is told
            reading = await settled_reading(stage)
            cells = (numbers.stop, round(perf_counter() - began), *reading)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
            return reading

        names = [name.replace("_", " ") for name in ("cycles", "seconds", *Reading._fields)]
        print(f"| {' | '.join(names)} |\n{'|--:' * len(names)}|")
        first = last = await go_through(range(-WARM_UP_CYCLES, 0))
        before, step = census(), max(LANES, cycles // READINGS)
        for start in range(0, cycles, step):
            # What the warm-up left behind must not hide a leak as it goes.
            first = first._replace(objects=min(first.objects, last.objects))
            last = await go_through(range(start, min(cycles, start + step)))
        return verdict(stage, first, last, census() - before)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.leaks", description=__doc__)
    parser.add_argument("--cycles", type=int, default=1000, help="after a warm-up (1000)")
    parser.add_argument("--engine", choices=("auto", "ghostty", "pyte"), default="auto")
    arguments = parser.parse_args()
    if arguments.cycles < 1:
        parser.error("--cycles starts at 1")
    with staged(arguments.engine) as stage:
        environ = stage.environ
        os.environ.clear()  # the workspace runs in this process, and must not find the user's agent
        os.environ.update(environ)
        return asyncio.run(run(stage, arguments.cycles))


if __name__ == "__main__":
    sys.exit(main())
