"""Beside the last release: whether anything is slower, and what idle panes cost."""

import compileall
import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

from benchmarks.clients import MB, Client, Figures, Vaulterm, cpu_seconds, in_turns
from benchmarks.echo import echo_figures
from benchmarks.floods import cat_milliseconds, interrupt_milliseconds, write_flood
from benchmarks.launches import launch_milliseconds
from benchmarks.stage import Stage, staged
from benchmarks.table import Result, at_most
from benchmarks.workloads import FLOODS
from tests.support.waiting import wait_for

RELEASE = "a83f129"
NOISE = 1.1  # two runs of one version differ by this much
HOSTS, PANES = 20, 100
SETTLE_SECONDS = 7.0  # by then each hub is over ten seconds old, and has loaded its libraries
IDLE_SECONDS = 30.0  # the probe takes one full look at each idle shell in this time


@contextlib.contextmanager
def checked_out(folder: Path | None = None) -> Iterator[Path]:
    """That checkout, or else the release from this repository's history, with its bytecode."""
    with tempfile.TemporaryDirectory(prefix="vt-release-") as temporary:
        if folder is None:
            folder, root = Path(temporary), Path(__file__).parents[1]
            archive = subprocess.check_output(["git", "-C", root, "archive", RELEASE])
            subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        compileall.compile_dir(folder / "vaulterm", quiet=1)
        yield folder.resolve()


class _BesideStalledWindow(Vaulterm):
    """A second window shows the same pane, and its terminal is no longer read."""

    def __enter__(self) -> "_BesideStalledWindow":
        with contextlib.ExitStack() as stack:
            stack.push(super().__enter__())
            self._second = stack.enter_context(self.another_window())
            self._second.wait(lambda: self._second.cursor_line().endswith("$"))
            self.run("cat colour")
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._second.close()
        super().__exit__()


def _compare(
    stage: Stage,
    runs: int,
    take: Callable[[Client], Figures],
    clients: tuple[Callable[[Stage], Client], ...],
    beside: str,
) -> Iterator[Result]:
    for name in FLOODS:
        write_flood(stage, name)
    ours, other = in_turns(stage, runs, take, clients)
    for measure in ours:
        pair = ours[measure], other[measure]
        yield Result(measure, "ms", *pair, at_most(NOISE, *pair), beside)


def _mean_cat(client: Client) -> float:
    return geometric_mean(cat_milliseconds(client, name) for name in FLOODS)


def baseline(stage: Stage, runs: int, checkout: Path | None = None) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        return {
            "Key to echo, median": echo_figures(client)["median"],
            "`cat`, mean of four kinds": _mean_cat(client),
            "Ctrl-C during `yes`, to the prompt": interrupt_milliseconds(client),
        }

    with checked_out(checkout) as folder:
        clients = Vaulterm, partial(Vaulterm, checkout=folder)
        beside = str(checkout or RELEASE)
        yield from _compare(stage, runs, take, clients, beside)
        pair = launch_milliseconds(stage, runs, clients)
        yield Result("Cold launch to the prompt", "ms", *pair, at_most(NOISE, *pair), beside)


def stalled(stage: Stage, runs: int) -> Iterator[Result]:
    def take(client: Client) -> Figures:
        return {
            "Key to echo, a second window stalled": echo_figures(client)["median"],
            "`cat`, mean of four kinds, a second window stalled": _mean_cat(client),
        }

    yield from _compare(stage, runs + 2, take, (_BesideStalledWindow, Vaulterm), "one window")


def _open_panes(app: Vaulterm) -> None:
    for number in range(1, PANES):
        app.show_new_tab(f"host{number % HOSTS}")
        app.terminal.idle(0.08)  # so that each is painted once

    def all_probed() -> bool:
        app.terminal.idle(0.2)
        return [pane["source"] for pane in app.panes()] == ["process"] * PANES

    wait_for(all_probed)


def hundred(stage: Stage, runs: int, checkout: Path | None = None) -> Iterator[Result]:
    """Both versions idle at the same time, each with a server of its own."""
    with checked_out(checkout) as folder, staged() as second, contextlib.ExitStack() as stack:
        shutil.copy(stage.home / "settings.yaml", second.home)
        apps = []
        for own, version in ((stage, None), (second, folder)):
            own.save_hosts({f"host{number}": own.port for number in range(HOSTS)})
            apps.append(stack.enter_context(Vaulterm(own, "host0", version)))
            _open_panes(apps[-1])

        def cost_after(seconds: float) -> list[float]:
            deadline = perf_counter() + seconds
            while perf_counter() < deadline:
                for app in apps:
                    app.terminal.idle(0.1)
            return [cpu_seconds(app.processes()) for app in apps]

        before, after = cost_after(SETTLE_SECONDS), cost_after(IDLE_SECONDS)
        cpu = [(end - start) / IDLE_SECONDS * 100 for start, end in zip(before, after, strict=True)]
        memory = [sum(each.memory_info().rss for each in app.processes()) / MB for app in apps]
    beside = str(checkout or RELEASE)
    yield Result(f"{PANES} idle panes, share of a core", "%", *cpu, at_most(0.3, *cpu), beside)
    measure = f"{PANES} idle panes, resident memory"
    yield Result(measure, "MB", *memory, at_most(0.8, *memory), beside)
