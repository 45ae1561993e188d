"""Vaulterm beside `ssh` inside tmux, against one sshd. Exits 1 if a target is missed."""

import argparse
import sys

from benchmarks import measures, parts
from benchmarks.stage import staged
from benchmarks.table import Table
from benchmarks.terminal import Spoiled
from vaulterm.terminal.engines.loading import load_engine

TIMES = (measures.flood, measures.echo, measures.interrupt, measures.hidden, measures.launch)
RESOURCES = (measures.idle, measures.endless, measures.memory)
PARTS = (parts.pyte, parts.scheme)
NAMES = [each.__name__ for each in (*TIMES, *RESOURCES, *PARTS)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=NAMES, default=NAMES, metavar="NAME", help=", ".join(NAMES))
    add("--runs", type=int, default=5, help="of each client (5); at most 3 for idle, 1 for memory")
    add("--delay", nargs="+", type=int, default=[0, 50], metavar="MS", help="a round trip (0 50)")
    add("--engine", choices=("auto", "ghostty", "pyte"), default="auto")
    arguments = parser.parse_args()
    if arguments.runs < 1 or min(arguments.delay) < 0:
        parser.error("--runs starts at 1, and --delay at 0")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    engine, runs, tables = load_engine(arguments.engine), arguments.runs, []
    for delay in arguments.delay:
        offered = TIMES if delay else (*TIMES, *RESOURCES)
        if chosen := [each for each in offered if each.__name__ in arguments.only]:
            link = f"With {delay} ms added to each round trip" if delay else "On loopback"
            tables.append(Table(f"{link} ({engine}, median of {runs})", "Vaulterm", "ssh in tmux"))
            with staged(arguments.engine, delay) as stage:
                results = (result for each in chosen for result in each(stage, runs))
                # The targets are for loopback.
                tables[-1].add(each._replace(target=None) if delay else each for each in results)
    if chosen_parts := [each for each in PARTS if each.__name__ in arguments.only]:
        tables.append(Table(f"Single parts ({engine})", "Vaulterm", "Baseline"))
        tables[-1].add(result for each in chosen_parts for result in each(engine, runs))
    if not tables:
        sys.exit("Those are measured on loopback only: use --delay 0.")
    return int(any(table.missed for table in tables))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Spoiled as error:
        sys.exit(str(error))
