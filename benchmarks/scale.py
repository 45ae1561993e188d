"""The real app with 10 and 100 panes over 20 connections. Exits 1 if a target is missed."""

import argparse
import os
import random
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.clients import MB, Vaulterm, cpu_seconds
from benchmarks.stage import staged
from benchmarks.table import Result, Table, Target
from benchmarks.terminal import Spoiled

HOSTS, FEW, MANY = 20, 10, 100
OVERVIEW_PANES = 30
SETTLE_SECONDS = 5.0
AT_ONCE_MS, NOTICE_MS = 100, 2000
PREFIX, ESCAPE = "\x1d", "\x1b[27u"
ASK_SECONDS = 2.0
# Each waits on a pipe and so asks at a known moment, after its tab was hidden.
QUESTIONS = {
    "an agent that reports its state": (
        r"printf '\033]7501;state=working\033\\'; read -r _ < cue"
        "\n"
        r"printf 'Go on?\n\033]7501;state=blocked:kind=permission\033\\'; read -r _"
    ),
    "a script's yes/no prompt": "read -r _ < cue\nprintf 'Continue? [Y/n] '; read -r _",
}


def grow(app: Vaulterm, panes: int) -> None:
    for number in range(len(app.panes()), panes):
        app.new_tab(f"host{number % HOSTS}")


def at_rest(app: Vaulterm, seconds: float) -> dict[tuple[str, str], float]:
    app.terminal.idle(SETTLE_SECONDS)
    if unwatched := [pane for pane in app.panes() if pane["source"] != "process"]:
        raise Spoiled(f"The probe does not see {len(unwatched)} panes, such as {unwatched[0]}.")
    server = app.stage.sshd.processes()
    daemons = [each for each in server if each.name().startswith("sshd")]
    probes = set(server) - set(daemons)  # and the panes' shells, which use nothing
    before = cpu_seconds(probes), cpu_seconds(daemons)
    cpu, written = app.idle_cost(seconds)
    return {
        ("Idle, share of a core", "%"): cpu,
        ("Idle, output", "bytes"): written,
        ("The probes on the server", "%"): (cpu_seconds(probes) - before[0]) / seconds * 100,
        ("sshd, carrying them", "%"): (cpu_seconds(daemons) - before[1]) / seconds * 100,
        ("Resident memory", "MB"): sum(each.memory_info().rss for each in app.processes()) / MB,
        ("Key to echo, median", "ms"): median(app.echo_seconds()) * 1e3,
    }


def growth(
    few: dict[tuple[str, str], float], many: dict[tuple[str, str], float]
) -> Iterator[Result]:
    limits = {"Idle, share of a core": 10, "Resident memory": 300}
    for (measure, unit), value in many.items():
        base, limit = few[measure, unit], limits.get(measure)
        words, met = f"at most {MANY // FEW}", value <= base * MANY / FEW
        if limit:
            words, met = f"{words}, and under {limit} {unit}", met and value < limit
        yield Result(measure, unit, value, base, Target(words, met))


def timed(measure: str, seconds: list[float], limit_ms: int) -> Result:
    slowest = max(seconds) * 1e3
    target = Target(f"slowest under {limit_ms} ms", slowest < limit_ms)
    return Result(measure, "ms", slowest, median(seconds) * 1e3, target)


def overview(app: Vaulterm, runs: int) -> Result:
    terminal, times, title = app.terminal, [], f"{OVERVIEW_PANES} tabs"
    for _ in range(runs):
        terminal.idle(0.5)
        times.append(terminal.time_key(f"{PREFIX}a", lambda: terminal.shows(title)))
        terminal.idle(0.5)
        terminal.time_key(ESCAPE, lambda: not terminal.shows(title))
    return timed(f"The Overview opens, {OVERVIEW_PANES} panes", times, AT_ONCE_MS)


def naming(app: Vaulterm, runs: int) -> Result:
    terminal, choose, times = app.terminal, random.Random(1), []
    app.run("clear")

    def named() -> bool:
        return "sleep" in terminal.lines()[1]

    for _ in range(runs):
        app.type_command("sleep 60")
        terminal.idle(1 + choose.random())  # anywhere between two polls
        times.append(terminal.time_key("\r", named))
        terminal.time_key("\x03", lambda: not named())
    return timed(f"A program's name reaches the header, {MANY} panes", times, NOTICE_MS)


def asking(app: Vaulterm, runs: int) -> Iterator[Result]:
    terminal, choose, home = app.terminal, random.Random(1), app.stage.sshd.home
    asker = app.panes()[-1]["id"]
    app.run("mkfifo cue")

    def flagged() -> bool:
        return "1 needs you" in terminal.lines()[0]

    def give_cue() -> None:
        # With no reader this fails, where a plain open would hang.
        with open(os.open(home / "cue", os.O_WRONLY | os.O_NONBLOCK), "w") as cue:
            cue.write("\n")

    for name, script in QUESTIONS.items():
        (home / "ask").write_text(f"#!/bin/sh\n{script}\n")
        (home / "ask").chmod(0o755)
        times = []
        for _ in range(runs):
            mark = app.start("./ask")
            terminal.wait(lambda: "ask" in terminal.lines()[1])  # or Enter may reach the other tab
            app.do("tab.1")
            terminal.idle(ASK_SECONDS + choose.random())
            times.append(terminal.time_action(give_cue, flagged))
            app.do("pane.focus", asker)
            terminal.press("y\r")
            terminal.wait_through_flood(mark)
            app.run("clear")
            terminal.wait(lambda: not flagged())
        yield timed(f"Needs you on a hidden tab, {MANY} panes: {name}", times, NOTICE_MS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each timed response (5)")
    parser.add_argument("--seconds", type=float, default=20, help="over which CPU is read (20)")
    parser.add_argument("--engine", choices=("auto", "ghostty", "pyte"), default="auto")
    arguments = parser.parse_args()
    runs = arguments.runs
    if runs < 1 or arguments.seconds <= 0:
        parser.error("--runs and --seconds must be above 0")
    with staged(arguments.engine) as stage:
        stage.save_hosts({f"host{number}": stage.port for number in range(HOSTS)})
        sizes = Table(f"Panes over {HOSTS} connections", f"{MANY} panes", f"{FEW} panes")
        with Vaulterm(stage, "host0") as app:
            grow(app, FEW)
            few = at_rest(app, arguments.seconds)
            grow(app, OVERVIEW_PANES)
            opened = overview(app, runs)
            grow(app, MANY)
            if stage.sshd.logins() != HOSTS:
                raise Spoiled(f"There were {stage.sshd.logins()} logins, not {HOSTS}.")
            sizes.add(growth(few, at_rest(app, arguments.seconds)))
            responses = Table("Responses", "Slowest", "Median")
            responses.add([opened, naming(app, runs)])
            responses.add(asking(app, runs))
    return int(sizes.missed or responses.missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Spoiled as error:
        sys.exit(str(error))
