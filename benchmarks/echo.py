"""How soon a key shows: alone, at a distance, and beside a flood."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median, quantiles
from string import ascii_lowercase

import psutil

from benchmarks import zellij
from benchmarks.clients import (
    SETTLE_SECONDS,
    Client,
    Figures,
    Peer,
    Vaulterm,
    cpu_seconds,
    in_turns,
)
from benchmarks.mosh import Mosh
from benchmarks.stage import Stage, staged
from benchmarks.table import Result, Target, at_most

KEYS = 40
DIRECT_KEYS = 50


def _running(stage: Stage, program: str) -> list[psutil.Process]:
    def is_it(process: psutil.Process) -> bool:
        try:
            return process.name() == program
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_it, stage.sshd.processes()))


def echo_figures(client: Client, keys: int = KEYS) -> Figures:
    times = client.echo_seconds(keys)
    return {"median": median(times) * 1e3, "slow": quantiles(times, n=20)[-1] * 1e3}


def _type_by_turns(clients: list[Client], rounds: int) -> list[list[float]]:
    """Each one's echo times in milliseconds. A few keys a turn, so that all meet the same load."""
    times: dict[Client, list[float]] = {client: [] for client in clients}
    for client in clients:
        client.terminal.idle(2)  # until the interface library has loaded
    for client in [*clients, *reversed(clients)] * rounds:
        times[client] += (seconds * 1e3 for seconds in client.echo_seconds(4))
    return list(times.values())


def echo(stage: Stage, runs: int) -> Iterator[Result]:
    kinds = [Vaulterm, Peer, *zellij.IF_INSTALLED]
    times: list[list[float]] = [[] for _ in kinds]
    for _ in range(runs):
        with ExitStack() as stack:
            clients = [stack.enter_context(kind(stage)) for kind in kinds]
            for so_far, more in zip(times, _type_by_turns(clients, 10), strict=True):
                so_far += more
    ours, peer, *others = map(median, times)
    measure = f"Key to echo {stage.link}, median"
    yield Result(measure, "ms", ours, peer, at_most(1.3, ours, peer), Peer.NAME)
    for other in others:
        yield Result("The same", "ms", ours, other, None, zellij.Zellij.NAME)
    ours, peer = (quantiles(each, n=20)[-1] for each in times[:2])
    yield Result("The same, 95th percentile", "ms", ours, peer, None, Peer.NAME)


def direct_keys(stage: Stage, runs: int) -> Iterator[Result]:
    held, letters = ("alt", "ctrl+alt"), ascii_lowercase[: DIRECT_KEYS // 2]
    chords = [f"{modifiers}+{letter}" for modifiers in held for letter in letters]
    bound = {f"tab.rename {number}": chord for number, chord in enumerate(chords)}
    with staged() as with_keys:
        settings = (stage.home / "settings.yaml").read_text()
        settings += f"direct_keys: {json.dumps(bound)}\npass_keys_to: [editor]\n"
        (with_keys.home / "settings.yaml").write_text(settings)
        with Vaulterm(with_keys) as first, Vaulterm(stage) as second:
            ours, without = map(median, _type_by_turns([first, second], 10 * runs))
            first.terminal.time_key("\x1by", lambda: "1 24" in first.terminal.lines()[0])
    measure = f"Key to echo with {DIRECT_KEYS} direct keys, median"
    yield Result(measure, "ms", ours, without, at_most(1.05, ours, without), "Vaulterm with none")


def distant(stage: Stage, runs: int) -> Iterator[Result]:
    with staged() as loopback:
        clients = (Vaulterm, lambda _: Vaulterm(loopback), Mosh)
        ours, near, mosh = (each["median"] for each in in_turns(stage, runs, echo_figures, clients))
    (peer,) = in_turns(stage, 1, partial(echo_figures, keys=10), [Peer])
    measure = f"Key to echo {stage.link}, median"
    yield Result(measure, "ms", ours, near, at_most(1, ours, near), "Vaulterm on loopback")
    yield Result("The same", "ms", ours, mosh, None, "mosh")
    yield Result("The same", "ms", ours, peer["median"], None, Peer.NAME)


def hidden(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        quiet = echo_figures(client)["median"]
        client.new_tab()
        client.start("yes")
        client.terminal.wait(lambda: "y" in client.terminal.lines())
        client.show_first_tab()
        client.terminal.idle(SETTLE_SECONDS)
        flooding = _running(stage, "yes")
        spent = cpu_seconds(flooding)
        figures = echo_figures(client)
        if cpu_seconds(flooding) <= spent:
            raise client.terminal.spoiled("The hidden flood stood still during the typing.")
        return figures | {"slowdown": figures["median"] / quiet}

    ours, peer = in_turns(stage, runs, take)
    target = Target("under 3 times the quiet figure", ours["slowdown"] < 3)
    measure = "Key to echo while a hidden pane floods"
    yield Result(measure, "ms", ours["median"], peer["median"], target, Peer.NAME)
