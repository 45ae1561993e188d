"""What a stalled window costs, and whether anything is slower than in another checkout."""

import compileall
import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.clients import Client, Figures, Vaulterm, in_turns
from benchmarks.echo import echo_figures
from benchmarks.floods import cat_milliseconds, write_flood
from benchmarks.stage import Stage
from benchmarks.table import Result, at_most
from benchmarks.workloads import FLOODS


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


def _take(client: Client) -> Figures:
    return {
        "Key to echo": echo_figures(client)["median"],
        "`cat`, mean of four kinds": geometric_mean(cat_milliseconds(client, n) for n in FLOODS),
        "Cold launch": client.launch_seconds * 1e3,
    }


def baseline(stage: Stage, runs: int, checkout: Path | None = None) -> Iterator[Result]:
    for name in FLOODS:
        write_flood(stage, name)
    clients = [Vaulterm, _BesideStalledWindow]
    if checkout:
        compileall.compile_dir(checkout / "vaulterm", quiet=1)
        clients.append(partial(Vaulterm, checkout=checkout.absolute()))
    alone, stalled, *other = in_turns(stage, runs + 2, _take, clients)
    peer, beside = (other[0], "the baseline") if other else (alone, "one window")
    rows = {name: (alone[name], peer[name]) for name in alone if other}
    del stalled["Cold launch"]
    rows |= {f"{name}, a second window stalled": (stalled[name], peer[name]) for name in stalled}
    for measure, pair in rows.items():
        yield Result(measure, "ms", *pair, at_most(1, *pair) if other else None, beside)
