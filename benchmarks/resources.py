"""CPU and memory, at rest and under an endless flood."""

from collections.abc import Iterator
from statistics import median
from time import perf_counter

from benchmarks.clients import Client, Figures, in_turns
from benchmarks.floods import write_flood
from benchmarks.stage import Stage
from benchmarks.table import Result, Target
from vaulterm.workspace.pane.display import COMPACT_AFTER_SECONDS

SETTLE_SECONDS = 1.0
IDLE_PANES, IDLE_SETTLE_SECONDS, IDLE_SECONDS = 20, 15.0, 10.0
MEMORY_PANES = 10
FILL_SECONDS = 30.0  # the hub has loaded the rest of itself by then
ENDLESS_SECONDS = 15.0
FLAT_MEGABYTES = 2.0


def idle(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        for _ in range(IDLE_PANES - 1):
            client.new_tab()
        client.terminal.idle(IDLE_SETTLE_SECONDS)
        return dict(zip(("cpu", "bytes"), client.idle_cost(IDLE_SECONDS), strict=True))

    ours, peer = in_turns(stage, 1, take)
    panes, target = f"{IDLE_PANES} idle panes", Target("under 2 %", ours["cpu"] < 2)
    yield Result(f"{panes}, share of a core", "%", ours["cpu"], peer["cpu"], target)
    measure, target = f"{panes}, output in {IDLE_SECONDS:.0f} s", Target("none", not ours["bytes"])
    yield Result(measure, "bytes", ours["bytes"], peer["bytes"], target)


def endless(stage: Stage, runs: int) -> Iterator[Result]:
    write_flood(stage, "colour")

    def typical(client: Client, seconds: float) -> float:
        sizes, deadline = [], perf_counter() + seconds
        while perf_counter() < deadline:
            client.terminal.idle(0.25)
            sizes.append(client.private_megabytes())
        return median(sizes[-5:])

    def take(client: Client) -> Figures:
        mark = client.start("while cat colour; do :; done")
        early, late = typical(client, FILL_SECONDS), typical(client, ENDLESS_SECONDS)
        if client.terminal.shows(mark):
            raise client.terminal.spoiled("The endless flood ended.")
        return {"size": late, "growth": late - early}

    ours, peer = in_turns(stage, 1, take)
    yield Result("Private memory under an endless flood", "MB", ours["size"], peer["size"])
    target = Target(f"flat: under {FLAT_MEGABYTES:.0f} MB", ours["growth"] < FLAT_MEGABYTES)
    measure = f"Its growth in {ENDLESS_SECONDS:.0f} s"
    yield Result(measure, "MB", ours["growth"], peer["growth"], target)


def memory(stage: Stage, runs: int) -> Iterator[Result]:
    write_flood(stage, "plain")

    def per_pane(client: Client, command: str) -> float:
        """One at a time, because Vaulterm may compact the first before the last is full."""
        grown = []
        for _ in range(MEMORY_PANES):
            client.new_tab()
            before = client.private_megabytes()
            client.run(command)
            grown.append(client.private_megabytes() - before)
        return median(grown)

    def take(client: Client) -> Figures:
        fill = "head -n 12000 plain"
        client.run(fill)  # what only the first flood allocates is no pane's
        client.terminal.idle(COMPACT_AFTER_SECONDS + SETTLE_SECONDS)
        start = client.private_megabytes()
        for _ in range(MEMORY_PANES):
            client.new_tab()
        before = client.private_megabytes()
        figures = {"idle": (before - start) / MEMORY_PANES}
        figures["full scrollback"] = figures["idle"] + per_pane(client, fill)
        client.terminal.idle(COMPACT_AFTER_SECONDS + SETTLE_SECONDS)
        figures["full, then quiet"] = (client.private_megabytes() - before) / MEMORY_PANES
        return figures

    ours, peer = in_turns(stage, 1, take)
    for name in ours:
        yield Result(f"Private memory per pane, {name}", "MB", ours[name], peer[name])
