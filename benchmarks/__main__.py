"""Vaulterm beside `ssh` in tmux or zellij, mosh and its last release. Exits 1 on a miss."""

import argparse
import sys
from pathlib import Path

from benchmarks import (
    baseline,
    containers,
    echo,
    floods,
    guesses,
    launches,
    many_hosts,
    parts,
    pictures,
    resources,
    review,
    tunnels,
)
from benchmarks.stage import staged
from benchmarks.table import Table
from benchmarks.terminal import Spoiled
from vaulterm.terminal.engines.loading import load_engine

# Each measure, and the round trips at which it is taken.
TIMES = {
    echo.echo: [0],
    echo.direct_keys: [0],
    echo.distant: [150],
    guesses.guesses: [150],
    echo.hidden: [0],
    baseline.baseline: [0],
    baseline.stalled: [0],
    baseline.hundred: [0],
    launches.launch: [0, 50],
    launches.window: [0, 50],
    floods.cat: [0, 50],
    floods.interrupt: [0, 50],
    floods.narrow: [50],
    tunnels.tunnel: [0],
    pictures.pictures: [0, 50],
    containers.container: [0],
    review.review: [50],
    many_hosts.hosts: [50],
}
ON_REQUEST = {each: [0] for each in (resources.idle, resources.endless, resources.memory)}
PARTS = (parts.pyte, parts.scheme)


def parse_arguments() -> argparse.Namespace:
    usual, others = ([each.__name__ for each in some] for some in (TIMES, [*ON_REQUEST, *PARTS]))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = f"by default {', '.join(usual)}; on request {', '.join(others)}"
    add("--only", nargs="+", choices=usual + others, default=usual, metavar="NAME", help=names)
    add("--runs", type=int, default=3, help="of each client (3); more for the quick measures")
    add("--delay", type=int, metavar="MS", help="only what is measured at this round trip")
    add("--engine", choices=("auto", "ghostty", "pyte"), default="auto")
    add("--claude", metavar="PROGRAM", help="Claude Code, for `guesses` to type in too")
    add("--baseline", type=Path, metavar="FOLDER", help=f"in place of commit {baseline.RELEASE}")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs starts at 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    engine, runs = load_engine(arguments.engine), arguments.runs
    options = {
        guesses.guesses: {"claude": arguments.claude},
        baseline.baseline: {"checkout": arguments.baseline},
        baseline.hundred: {"checkout": arguments.baseline},
    }
    table = Table(f"With {engine}, median of {runs}", "Vaulterm", "Peer")
    for measure, delays in (TIMES | ON_REQUEST).items():
        for delay in delays:
            if measure.__name__ in arguments.only and arguments.delay in (None, delay):
                try:
                    with staged(arguments.engine, delay) as stage:
                        table.add(measure(stage, runs, **options.get(measure, {})))
                except Spoiled as error:
                    print(f"`{measure.__name__}` has no figure. {error}", file=sys.stderr)
                    table.missed = True
    for part in PARTS:
        if part.__name__ in arguments.only:
            table.add(part(engine, runs))
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())
