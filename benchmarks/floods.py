"""How fast a flood reaches the screen, and how fast Ctrl-C ends one."""

import itertools
import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from statistics import geometric_mean, median
from time import perf_counter

from benchmarks.clients import Client, Figures, Peer, Vaulterm, in_turns, ssh_command
from benchmarks.stage import Stage
from benchmarks.table import Result, at_most
from benchmarks.workloads import COLUMNS, FLOODS, PANE_ROWS, sample
from tests.support.waiting import wait_for
from vaulterm.terminal.engines.loading import create_emulator

FLOOD_MEGABYTES = 8
FILL_SECONDS = 1.0  # every buffer on the way is full by then
NARROW_BITS = 1_000_000


def write_flood(stage: Stage, name: str) -> None:
    data = sample(name).replace(b"\r\n", b"\n")  # the remote pty puts the returns back
    (stage.sshd.home / name).write_bytes(data * FLOOD_MEGABYTES)


@cache
def _last_rows(name: str) -> set[str]:
    """Without wrapped lines, which tmux draws differently when a wide character wraps."""
    emulator = create_emulator("auto", COLUMNS, PANE_ROWS, 0)
    emulator.feed(sample(name))
    lines, top = emulator.screen_text(), emulator.history_size
    wrapped = [emulator.is_wrapped(top + y) for y in range(PANE_ROWS)]
    emulator.close()
    return {lines[y] for y in range(1, PANE_ROWS) if not (wrapped[y] or wrapped[y - 1])} - {""}


def cat_milliseconds(client: Client, name: str) -> float:
    client.run("clear")
    seconds = client.run(f"cat {name}")
    if not _last_rows(name) or _last_rows(name) - set(client.terminal.lines()):
        raise client.terminal.spoiled(f"`cat {name}` left the wrong text.")
    return seconds * 1e3


def _floor_milliseconds(stage: Stage, name: str) -> float:
    """The same through the server's pty and bare `ssh`, which writes to the null device."""
    ready = stage.sshd.home / "ready"
    command = [*ssh_command(stage), "-qtt", "web", f"touch ready; read go; cat {name}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as ssh:
        wait_for(ready.exists)
        ready.unlink()
        began = perf_counter()
        ssh.communicate(b"\n")
        return (perf_counter() - began) * 1e3


def cat(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        figures = {name: cat_milliseconds(client, name) for name in FLOODS}
        if isinstance(client, Vaulterm) and not stage.proxy:
            figures |= {f"{name} floor": _floor_milliseconds(stage, name) for name in FLOODS}
        return figures

    for name in FLOODS:
        write_flood(stage, name)
    ours, peer = in_turns(stage, runs, take)
    for name in FLOODS:
        measure, pair = (
            f"`cat` of {FLOOD_MEGABYTES} MB {stage.link}, {name}",
            (ours[name], peer[name]),
        )
        yield Result(measure, "ms", *pair, at_most(1, *pair), Peer.NAME)
    if not stage.proxy:
        pair = tuple(geometric_mean(each[name] for name in FLOODS) for each in (ours, peer))
        yield Result("The same, geometric mean", "ms", *pair, at_most(0.5, *pair), Peer.NAME)
        for name in FLOODS:
            pair = ours[name], ours[f"{name} floor"]
            measure = f"`cat` {stage.link} over the floor, {name}"
            yield Result(measure, "ms", *pair, at_most(1.2, *pair), "bare ssh")


def interrupt_milliseconds(client: Client, fill_seconds: float = FILL_SECONDS) -> float:
    terminal = client.terminal
    client.run("clear")
    mark = client.start("yes")
    terminal.wait(lambda: "y" in terminal.lines())
    terminal.idle(fill_seconds)
    pressed = terminal.press("\x03")
    return (terminal.wait_through_flood(mark) - pressed) * 1e3


def interrupt(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        return {"time": median(interrupt_milliseconds(client) for _ in range(2))}

    ours, peer = (each["time"] for each in in_turns(stage, runs, take))
    measure = f"Ctrl-C during `yes` {stage.link}, to the prompt"
    yield Result(measure, "ms", ours, peer, at_most(1, ours, peer), Peer.NAME)


def narrow(stage: Stage, runs: int) -> Iterator[Result]:
    def pane(keep: bool) -> Callable[[Stage], Client]:
        def launch(stage: Stage) -> Client:
            # A host of its own each time, or the last run's kept session would be joined.
            host = f"narrow{next(hosts)}"
            stage.save_hosts({host: stage.port}, keep_session=keep)
            return Vaulterm(stage, host)

        return launch

    def take(client: Client) -> Figures:
        return {"time": interrupt_milliseconds(client, 2 * FILL_SECONDS)}

    hosts, stage.proxy.bandwidth = itertools.count(), NARROW_BITS
    kept, plain = (each["time"] for each in in_turns(stage, runs, take, (pane(True), pane(False))))
    measure = f"Ctrl-C during `yes` {stage.link} and 1 Mbit/s, kept pane"
    yield Result(measure, "ms", kept, plain, at_most(1.5, kept, plain), "plain pane")
