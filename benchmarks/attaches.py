"""Windows attach to one hub and leave again, in each way that they can. Exits 1 if it grows."""

import argparse
import json
import os
import select
import socket
import subprocess
import sys
import termios
import time
from typing import NamedTuple

import psutil

from benchmarks.stage import FIRST_PROMPT, Stage, staged
from vaulterm.base import attach_protocol as protocol
from vaulterm.client.attach import connect_to_hub

WARM_UP = 100
READINGS = 10
PATIENCE = 30.0
PRELOAD_SECONDS = 15.0  # the hub loads the rest of itself after ten
ATTRIBUTES = b"\x1b[?62c"
# What is typed before it leaves, and what that must show. The last two leave something open.
VISITS = ((b"\x1dD", None), (b"", None), (b"\x1d?", b"Split Right"), (b"\x1d,", b"Rename Tab"))


class Reading(NamedTuple):
    descriptors: int
    children: int
    resident_kb: int


# The allocator wobbles. Even 5 KB kept for each attach would show.
ALLOWED = Reading(descriptors=0, children=0, resident_kb=4096)


def await_text(terminal: int, text: bytes) -> None:
    shown = b""
    while text not in shown:
        if not select.select([terminal], [], [], PATIENCE)[0]:
            raise SystemExit(f"The window never showed {text!r}.")
        shown += os.read(terminal, 1 << 16)


def visit(stage: Stage, number: int) -> None:
    """As a launch does it, without the cost of starting Python each time."""
    terminal, lent = os.openpty()
    termios.tcsetwinsize(lent, (24, 80))
    keys, shows = VISITS[number % len(VISITS)]
    hello = protocol.encode_message(
        "hello",
        protocol=protocol.PROTOCOL,
        build=protocol.installed_build(),
        opening="restore",
        variables=stage.environ,
        folder=str(stage.home),
    )
    hub = connect_to_hub(stage.home / "run")
    if hub is None:
        raise SystemExit("The hub has ended.")
    with hub:
        socket.send_fds(hub, [hello], [lent])
        await_text(terminal, FIRST_PROMPT.encode())
        os.write(terminal, ATTRIBUTES + keys)
        if shows:
            await_text(terminal, shows)
        if keys != b"\x1dD":
            hub.close()  # as when it is killed
        await_text(terminal, protocol.RESTORE_TITLE.encode())
    os.close(terminal)
    os.close(lent)


def read(hub: psutil.Process) -> Reading:
    time.sleep(1)
    return Reading(hub.num_fds(), len(hub.children()), hub.memory_info().rss // 1024)


def run(stage: Stage, attaches: int) -> int:
    def vaulterm(*words: str) -> str:
        command = [sys.executable, "-m", "vaulterm", *words]
        return subprocess.check_output(command, env=stage.environ, text=True)

    vaulterm("start")
    try:
        pane = vaulterm("do", "tab.new", "web").strip()
        vaulterm("send", pane, "sleep 100000", "--enter")  # so that the hub stays
        hub = psutil.Process(json.loads(vaulterm("instances", "--json"))[0]["pid"])
        time.sleep(PRELOAD_SECONDS)
        for number in range(WARM_UP):
            visit(stage, number)
        first = last = read(hub)
        print("| attaches | descriptors | child processes | resident KB |\n|--:|--:|--:|--:|")
        print(f"| 0 | {' | '.join(map(str, first))} |")
        for number in range(1, attaches + 1):
            visit(stage, number)
            if number % max(1, attaches // READINGS) == 0:
                last = read(hub)
                print(f"| {number} | {' | '.join(map(str, last))} |", flush=True)
    finally:
        vaulterm("stop")
    faults = [
        f"{name} grew by {after - before} (allowed: {allowed})"
        for name, before, after, allowed in zip(Reading._fields, first, last, ALLOWED, strict=True)
        if after - before > allowed
    ]
    print("", *faults or ["Nothing grew."], sep="\n")
    return int(bool(faults))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.attaches", description=__doc__)
    parser.add_argument("--attaches", type=int, default=1000, help="after a warm-up (1000)")
    attaches = parser.parse_args().attaches
    with staged() as stage:
        return run(stage, attaches)


if __name__ == "__main__":
    sys.exit(main())
