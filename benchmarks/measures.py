"""What is measured on both clients. Each run starts a new client, and the two take turns."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean, median, quantiles
from time import perf_counter

import psutil

from benchmarks.clients import Client, Peer, Vaulterm, cpu_seconds
from benchmarks.stage import Stage
from benchmarks.table import Result, Target
from benchmarks.workloads import COLUMNS, FLOODS, PANE_ROWS, sample
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.workspace.pane.display import COMPACT_AFTER_SECONDS

FLOOD_MEGABYTES = 8
SETTLE_SECONDS = 1.0
INTERRUPTS = 3
IDLE_PANES, IDLE_SETTLE_SECONDS, IDLE_SECONDS = 20, 5.0, 10.0
MEMORY_PANES = 10
FILL_SECONDS, ENDLESS_SECONDS = 5.0, 15.0
FLAT_MEGABYTES = 2.0

Figures = dict[str, float]


def in_turns(stage: Stage, runs: int, take: Callable[[Client], Figures]) -> tuple[Figures, Figures]:
    """The medians of Vaulterm's figures and of the peer's."""
    taken: dict[Callable[[Stage], Client], list[Figures]] = {Vaulterm: [], Peer: []}
    for run in range(runs):
        for launch in list(taken)[:: -1 if run % 2 else 1]:
            with launch(stage) as client:
                client.terminal.idle(SETTLE_SECONDS)
                taken[launch].append(take(client))
    ours, peer = (
        {name: median(each[name] for each in figures) for name in figures[0]}
        for figures in taken.values()
    )
    return ours, peer


def _write_flood(stage: Stage, name: str) -> None:
    data = sample(name).replace(b"\r\n", b"\n")  # the remote pty puts the returns back
    (stage.sshd.home / name).write_bytes(data * FLOOD_MEGABYTES)


def _last_rows(name: str) -> set[str]:
    """Without wrapped lines, which tmux draws differently when a wide character wraps."""
    emulator = create_emulator("auto", COLUMNS, PANE_ROWS, 0)
    emulator.feed(sample(name))
    lines, top = emulator.screen_text(), emulator.history_size
    wrapped = [emulator.is_wrapped(top + y) for y in range(PANE_ROWS)]
    emulator.close()
    return {lines[y] for y in range(1, PANE_ROWS) if not (wrapped[y] or wrapped[y - 1])} - {""}


def _running(stage: Stage, program: str) -> list[psutil.Process]:
    def is_it(process: psutil.Process) -> bool:
        try:
            return process.name() == program
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_it, stage.sshd.processes()))


def flood(stage: Stage, runs: int) -> Iterator[Result]:
    for name in FLOODS:
        _write_flood(stage, name)
    expected = {name: _last_rows(name) for name in FLOODS}

    def take(client: Client) -> Figures:
        times = {}
        for name in FLOODS:
            client.run("clear")
            times[name] = client.run(f"cat {name}") * 1e3
            if not expected[name] or expected[name] - set(client.terminal.lines()):
                raise client.terminal.spoiled(f"`cat {name}` left the wrong text.")
        return times

    ours, peer = in_turns(stage, runs, take)
    for name in FLOODS:
        target = Target("at most 1", ours[name] <= peer[name])
        yield Result(f"`cat` of {FLOOD_MEGABYTES} MB, {name}", "ms", ours[name], peer[name], target)
    mean, peers = geometric_mean(ours.values()), geometric_mean(peer.values())
    yield Result(
        "`cat`, geometric mean", "ms", mean, peers, Target("at most 0.5", mean <= peers / 2)
    )


def _echo(client: Client) -> Figures:
    times = client.echo_seconds()
    return {"median": median(times) * 1e3, "slow": quantiles(times, n=20)[-1] * 1e3}


def echo(stage: Stage, runs: int) -> Iterator[Result]:
    ours, peer = in_turns(stage, runs, _echo)
    target = Target("at most 2", ours["median"] <= 2 * peer["median"])
    yield Result("Key to echo, median", "ms", ours["median"], peer["median"], target)
    yield Result("Key to echo, 95th percentile", "ms", ours["slow"], peer["slow"])


def interrupt(stage: Stage, runs: int) -> Iterator[Result]:
    def once(client: Client) -> float:
        terminal = client.terminal
        client.run("clear")
        mark = client.start("yes")
        terminal.wait(lambda: "y" in terminal.lines())
        terminal.idle(SETTLE_SECONDS)  # every buffer on the way is full by then
        pressed = terminal.press("\x03")
        return terminal.wait_through_flood(mark) - pressed

    def take(client: Client) -> Figures:
        return {"time": median(once(client) for _ in range(INTERRUPTS)) * 1e3}

    ours, peer = (each["time"] for each in in_turns(stage, runs, take))
    target = Target("at most 1", ours <= peer)
    yield Result("Ctrl-C during `yes`, to the prompt", "ms", ours, peer, target)


def hidden(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        quiet = _echo(client)["median"]
        client.new_tab()
        client.start("yes")
        client.terminal.wait(lambda: "y" in client.terminal.lines())
        client.show_first_tab()
        client.terminal.idle(SETTLE_SECONDS)
        flooding = _running(stage, "yes")
        spent = cpu_seconds(flooding)
        figures = _echo(client)
        if cpu_seconds(flooding) <= spent:
            raise client.terminal.spoiled("The hidden flood stood still during the typing.")
        return figures | {"slowdown": figures["median"] / quiet}

    ours, peer = in_turns(stage, runs, take)
    yield Result("Key to echo while a hidden pane floods", "ms", ours["median"], peer["median"])
    yield Result("The same, 95th percentile", "ms", ours["slow"], peer["slow"])
    target = Target("under 3 times", ours["slowdown"] < 3)
    measure = "The same, median over its own quiet figure"
    yield Result(measure, "times", ours["slowdown"], peer["slowdown"], target)


def launch(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        return {"time": client.launch_seconds * 1e3}

    in_turns(stage, 1, take)  # warms the caches
    ours, peer = (each["time"] for each in in_turns(stage, runs, take))
    yield Result("Launch to remote prompt", "ms", ours, peer, Target("at most 3", ours <= 3 * peer))


def idle(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        for _ in range(IDLE_PANES - 1):
            client.new_tab()
        client.terminal.idle(IDLE_SETTLE_SECONDS)
        return dict(zip(("cpu", "bytes"), client.idle_cost(IDLE_SECONDS), strict=True))

    ours, peer = in_turns(stage, min(runs, 3), take)
    panes, target = f"{IDLE_PANES} idle panes", Target("under 2 %", ours["cpu"] < 2)
    yield Result(f"{panes}, share of a core", "%", ours["cpu"], peer["cpu"], target)
    measure, target = f"{panes}, output in {IDLE_SECONDS:.0f} s", Target("none", not ours["bytes"])
    yield Result(measure, "bytes", ours["bytes"], peer["bytes"], target)


def endless(stage: Stage, runs: int) -> Iterator[Result]:
    _write_flood(stage, "colour")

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
    _write_flood(stage, "plain")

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
