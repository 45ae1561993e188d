"""The Review page: how soon its first diff shows, and what a long diff costs."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median, quantiles
from time import perf_counter

from benchmarks.clients import Vaulterm, ssh_command
from benchmarks.stage import Stage
from benchmarks.table import Result, at_most
from benchmarks.terminal import Terminal
from tests.support.hubs import end_hubs
from tests.support.repositories import new_repository, write_files

FILES, CHANGED = 20_000, 50
SHORT, LONG = 500, 50_000
REVIEW, ESCAPE, DOWN, PAGE_DOWN = "\x1dV", "\x1b[27u", "\x1b[B", "\x1b[6~"
QUIET_SECONDS = 2.5  # long enough for prompt_toolkit to have been loaded
NOISE = 1.25


def _code(lines: int, word: str) -> str:
    return "".join(f"value_{n} = compute({n}, '{word}')  # line {n}\n" for n in range(lines))


def _enter(app: Vaulterm, repository: Path) -> None:
    app.run(f"cd {repository.name}")
    app.terminal.idle(QUIET_SECONDS)


def _forget(stage: Stage) -> None:
    end_hubs(stage.home)
    for layout in stage.home.rglob("layout.json"):
        layout.unlink()


def _first_diff(stage: Stage, runs: int) -> Result:
    names = [f"part{n // 200}/file{n}.py" for n in range(FILES)]
    repository = new_repository(stage.sshd.home / "large", dict.fromkeys(names, _code(30, "old")))
    write_files(repository, dict.fromkeys(names[:: FILES // CHANGED], _code(30, "new")))
    ours, theirs = [], []
    for _ in range(runs):
        with Vaulterm(stage) as app:
            _enter(app, repository)
            ours.append(app.terminal.time_key(REVIEW, lambda: app.terminal.shows("'new'")))
        _forget(stage)
        began = perf_counter()
        command = [*ssh_command(stage), "web", "git -C large diff"]
        subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
        theirs.append(perf_counter() - began)
    pair = median(ours) * 1e3, median(theirs) * 1e3
    measure = f"A hub's first diff on screen {stage.link}, {CHANGED} of {FILES:,} files"
    return Result(measure, "ms", *pair, at_most(1, *pair), "`ssh HOST git diff`")


def _key_times(terminal: Terminal) -> list[float]:
    times = []
    for key in ([DOWN] * 5 + [PAGE_DOWN]) * 4:
        terminal.idle(0.05)
        before = terminal.lines()
        times.append(terminal.time_key(key, lambda: terminal.lines() != before))  # noqa: B023
    return times


def _long_diff(stage: Stage, lines: int) -> tuple[float, float]:
    """A key in the page, and echo in a second window while the diff is read and parsed."""
    repository = new_repository(stage.sshd.home / f"d{lines}", {"a.py": _code(lines // 2, "old")})
    write_files(repository, {"a.py": _code(lines // 2, "new")})
    with Vaulterm(stage) as app:
        _enter(app, repository)
        page = app.terminal
        with app.another_window("local") as other:
            other.idle(QUIET_SECONDS)
            other.press("clear; cat\r")
            other.idle(1)
            page.press(REVIEW)
            echoes, typed = [], ""
            while len(echoes) < 60:
                typed += "z"
                echoes.append(other.time_key("z", lambda: typed in other.cursor_line()))  # noqa: B023
                page.idle(0.04)
        page.wait(lambda: page.shows("'old'"))
        keys = _key_times(page)
    _forget(stage)
    return mean(keys) * 1e3, quantiles(echoes, n=20)[-1] * 1e3


def review(stage: Stage, runs: int) -> Iterator[Result]:
    yield _first_diff(stage, runs)
    (key, echo), (short_key, short_echo) = (_long_diff(stage, lines) for lines in (LONG, SHORT))
    beside, target = f"{SHORT} lines", at_most(NOISE, key, short_key)
    yield Result(f"A key in a diff of {LONG:,} lines, mean", "ms", key, short_key, target, beside)
    measure = "Key to echo in another pane while that diff loads, 95th percentile"
    yield Result(measure, "ms", echo, short_echo, at_most(3, echo, short_echo), beside)
