"""Figures beside their targets, as a Markdown table that is printed while it is measured."""

import os
from collections.abc import Iterable
from typing import NamedTuple


class Target(NamedTuple):
    words: str
    met: bool


def at_most(ratio: float, ours: float, other: float) -> Target:
    return Target(f"at most {ratio:g}", ours <= ratio * other)


class Result(NamedTuple):
    measure: str
    unit: str
    ours: float
    other: float | None = None
    target: Target | None = None
    beside: str = ""  # what the other figure is of, where a table has several peers


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    places = 0 if abs(value) >= 100 or unit == "bytes" else 1 if abs(value) >= 10 else 2
    return f"{value:,.{places}f} {unit}".strip()


class Table:
    def __init__(self, title: str, ours: str, other: str) -> None:
        self.missed = False
        load = f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start"
        print(f"\n### {title}\n\n{load}. The ratio is {ours} over {other}.\n")
        print(f"| Measure | {ours} | {other} | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|")

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self._add_row(result)

    def _add_row(self, result: Result) -> None:
        measure, unit, ours, other, target, beside = result
        ratio = figure(ours / other) if other and other > 0 else ""
        verdict = (target.words, "yes" if target.met else "**no**") if target else ("", "")
        theirs = figure(other, unit) + (f" ({beside})" if beside else "")
        cells = (measure, figure(ours, unit), theirs, ratio, *verdict)
        print(f"| {' | '.join(cells)} |", flush=True)
        self.missed |= target is not None and not target.met
