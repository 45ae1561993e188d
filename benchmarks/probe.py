"""What the probe costs a busy server, and this computer: python -m benchmarks.probe"""

import argparse
import asyncio
import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.table import Result, Table, Target
from tests.support.shells import RecordedShell, running_shells
from tests.support.sshd import Sshd

PANES = 10
PROCESSES = 1000
SETTLING_SECONDS = 10
# Shaped like `npm run dev`: a launcher, a shell, and a server with threads that listens.
SERVER = (
    "import socket, threading, time\n"
    "for _ in range(10): threading.Thread(target=time.sleep, args=[9999], daemon=True).start()\n"
    "listener = socket.create_server(('127.0.0.1', 0)); print('up'); time.sleep(9999)"
)

# A line every two seconds is the dearest rhythm: each pause could be a question.
LOGGER = (
    "import itertools, threading, time\n"
    "for _ in range(10): threading.Thread(target=time.sleep, args=[9999], daemon=True).start()\n"
    "for step in itertools.count(): print('GET /items', step); time.sleep(2)"
)
BUILD = "while :; do echo compiling; sleep 0.7; done"  # a new process at every look


@contextlib.contextmanager
def crowd() -> Iterator[None]:
    missing = PROCESSES - len(psutil.pids())
    sleepers = [subprocess.Popen(["sleep", "600"]) for _ in range(missing)]
    try:
        yield
    finally:
        for sleeper in sleepers:
            sleeper.kill()
        for sleeper in sleepers:
            sleeper.wait()


def cpu_seconds(process: psutil.Process) -> float:
    """Its own time to the nanosecond, and that of the programs that it has run."""
    times = process.cpu_times()
    own = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
    return own + times.children_user + times.children_system


async def percent_of_a_core(processes: list[psutil.Process], seconds: float) -> float:
    before, began = sum(map(cpu_seconds, processes)), time.monotonic()
    await asyncio.sleep(seconds)
    return 100 * (sum(map(cpu_seconds, processes)) - before) / (time.monotonic() - began)


async def start_servers(panes: list[RecordedShell], folder: Path) -> None:
    (folder / "server.py").write_text(SERVER)
    inner = f"{shlex.quote(sys.executable)} {folder}/server.py; :"
    for pane in panes:
        pane.type(shlex.join(["sh", "-c", f"sh -c {shlex.quote(inner)}; :"]))
        await pane.report(lambda report: report.listeners)


async def run_in_all(panes: list[RecordedShell], *words: str) -> None:
    for pane in panes:
        pane.session.write(b"\x03")
        await pane.report(lambda report: not report.foreground)
        pane.type(shlex.join(words))
        await pane.report(lambda report: report.foreground)
    await asyncio.sleep(SETTLING_SECONDS)


async def measure(folder: Path, seconds: float, table: Table) -> None:
    with Sshd(folder, options={"MaxSessions": PANES + 1}) as sshd:
        async with running_shells() as shells:
            panes = [shells.start(sshd.host()) for _ in range(PANES)]
            for pane in panes:
                await pane.report()
            probe = [each for each in sshd.processes() if each.name() == "sh"]

            async def add(what: str, *, aim: bool) -> None:
                used = await percent_of_a_core(probe, seconds)
                target = Target("under 1", used < 1) if aim else None
                table.add([Result(f"On the server, {PANES} {what}", "%", used, target=target)])

            await add("idle panes", aim=True)
            await start_servers(panes, folder)
            await add("servers that have just started", aim=False)
            await add("servers, after that", aim=True)
            (folder / "logger.py").write_text(LOGGER)
            for what, *words in (
                ("programs that log", sys.executable, f"{folder}/logger.py"),
                ("builds", "sh", "-c", BUILD),
                ("questions", sys.executable, "-c", "input('Name: ')"),
            ):
                await run_in_all(panes, *words)
                await add(what, aim=True)
            await run_in_all(panes, "sleep", "9999")
            windows = [word for _ in range(PANES - 1) for word in ("neww", "sleep 9999", ";")]
            tmux = ["tmux", "-S", f"{folder}/tmux", "-f", "/dev/null", "new", ";", *windows]
            await run_in_all(panes[:1], *tmux, "set", "destroy-unattached")
            await add(f"panes, one with a tmux of {PANES} windows", aim=True)
    for count in (20, 100):
        async with running_shells() as shells:
            for pane in [shells.start(cwd=str(folder)) for _ in range(count)]:
                await pane.report()
            here = psutil.Process()
            script = [child for child in here.children() if child.name() == "sh"]
            used = await percent_of_a_core([here, *script], seconds)
            table.add([Result(f"On this computer, {count} idle local panes", "%", used)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="for each figure")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, crowd():
        os.environ.update(HOME=folder, SHELL="/bin/bash")
        table = Table(f"The probe, among {len(psutil.pids()):,} processes", "CPU", "nothing")
        asyncio.run(measure(Path(folder), seconds, table))
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())
