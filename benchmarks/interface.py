"""Times the interface beside the last release's: python -m benchmarks.interface"""

import argparse
import contextlib
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from benchmarks.baseline import NOISE, RELEASE, checked_out
from benchmarks.clients import VAULTERM, Vaulterm, cpu_seconds
from benchmarks.floods import FLOOD_MEGABYTES, cat_milliseconds, write_flood
from benchmarks.stage import Stage, staged
from benchmarks.table import Result, Table, at_most
from benchmarks.terminal import Spoiled, Terminal
from benchmarks.workloads import FLOODS
from tests.support.hubs import end_hubs

SAVED_HOSTS = 2000
WANTED = ("node-1999", "node-1234")
PREFIX, ESCAPE, CLEAR = "\x1d", "\x1b[27u", "\x15"
QUIET_SECONDS = 2.5  # long enough for prompt_toolkit to have been loaded
SEARCHES = {"the Hosts page": ("h", "saved hosts"), "the Command Center": (" ", "Command Center")}


def type_and_time(terminal: Terminal, text: str) -> list[float]:
    times = []
    for key in text:
        terminal.idle(0.1)
        shown = terminal.cursor_line()
        times.append(terminal.time_key(key, lambda: terminal.cursor_line() != shown))  # noqa: B023
    if sum(text in line for line in terminal.lines()) < 2:
        raise terminal.spoiled(f"The search did not find {text}.")
    terminal.time_key(CLEAR, lambda: text not in terminal.cursor_line())
    return times


def searches(stage: Stage, checkout: Path | None, times: dict[str, list[float]]) -> None:
    stage.save_hosts({f"node-{number}": stage.port for number in range(SAVED_HOSTS)})
    with Vaulterm(stage, "node-0", checkout) as app:
        terminal = app.terminal
        terminal.idle(QUIET_SECONDS)
        for place, (key, title) in SEARCHES.items():
            opening = terminal.time_key(PREFIX + key, lambda: terminal.shows(title))  # noqa: B023
            times[f"Opening {place}, {SAVED_HOSTS:,} hosts"].append(opening)
            processes = app.processes()
            spent = cpu_seconds(processes)
            for name in WANTED:
                times[f"A key in {place}, {SAVED_HOSTS:,} hosts"] += type_and_time(terminal, name)
            spent = cpu_seconds(processes) - spent
            times[f"CPU for a key in {place}"].append(spent / len("".join(WANTED)))
            terminal.time_key(ESCAPE, lambda: not terminal.shows(title))  # noqa: B023


def panes(stage: Stage, checkout: Path | None, times: dict[str, list[float]]) -> None:
    stage.save_hosts({"web": stage.port})
    with Vaulterm(stage, "web", checkout) as app:
        times["Launch to a remote prompt"].append(app.launch_seconds)
        times["Key to echo"] += app.echo_seconds()
        for name in FLOODS:
            write_flood(stage, name)
            times[f"`cat` of {FLOOD_MEGABYTES} MB, {name}"].append(
                cat_milliseconds(app, name) / 1e3
            )
    for layout in stage.home.rglob("*.json"):
        layout.unlink()
    environ = stage.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    with contextlib.closing(Terminal(VAULTERM, environ)) as terminal:
        shown = terminal.wait(lambda: terminal.shows("1 saved host"))
        times["Launch to the Hosts page"].append(shown - terminal.launched)
        end_hubs(stage.home)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interface", description=__doc__)
    parser.add_argument("--baseline", type=Path, metavar="FOLDER", help=f"in place of {RELEASE}")
    parser.add_argument("--runs", type=int, default=3, help="of each version, in turn (3)")
    arguments = parser.parse_args()
    ours, theirs = defaultdict(list), defaultdict(list)
    table = Table("The interface", "This version", "The baseline")
    with checked_out(arguments.baseline) as folder:
        for checkout, times in [(None, ours), (folder, theirs)] * arguments.runs:
            for measure in (searches, panes):
                with staged() as stage, contextlib.chdir(stage.home):
                    measure(stage, checkout, times)
    for name in ours:
        # A mean counts the pauses of the garbage collector, which a median would hide.
        average = mean if name.startswith("A key") else median
        one, other = average(ours[name]) * 1e3, average(theirs[name]) * 1e3
        table.add([Result(name, "ms", one, other, at_most(NOISE, one, other))])
    return int(table.missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Spoiled as error:
        sys.exit(str(error))
