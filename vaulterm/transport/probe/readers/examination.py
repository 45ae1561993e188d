"""Examining the terminals that are due, all in one question."""

import time
from collections.abc import Mapping, Sequence

from vaulterm.smart.events import Process, TtyReading
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.readers.findings import Findings
from vaulterm.transport.probe.readers.terminal import Terminal
from vaulterm.transport.probe.script import Question
from vaulterm.transport.probe.trees import Tree

MAX_RELAYS = 3  # terminals behind one another
MAX_PROCESSES = 32  # on one terminal; the deepest are kept


async def examine(
    machine: Machine, trees: Mapping[Terminal, Tree], places: Mapping[int, str]
) -> set[Terminal]:
    """Bring up to date those that are due, and return them."""
    if not machine.shows_readers:
        return set()
    now = time.monotonic()
    for terminal, tree in trees.items():
        terminal.tree_seen(tree, now)
    followed = (pid for each in trees if not each.is_due(now) for pid in each.followed)
    places = {**places, **await machine.places([pid for pid in followed if pid not in places])}
    for terminal in trees:
        terminal.places_seen(places, now)
    due = {each: _chain(tree) for each, tree in trees.items() if tree.tty and each.is_due(now)}
    if not due:
        return set()
    questions: list[Question] = [
        ("examine", tty, "yes" * terminal.may_be_lent, *(process.pid for process in processes))
        for terminal, chain in due.items()
        for tty, processes in chain.items()
    ]
    findings = Findings(await machine.script.ask(*questions, ("examine_closely",)), now)
    for terminal, chain in due.items():
        terminal.examined(_innermost([findings.reading(*link) for link in chain.items()]))
    return set(due)


def _chain(tree: Tree) -> dict[str, list[Process]]:
    """The pane's terminal, then each that a program such as sudo or script puts behind it."""
    assert tree.tty
    on: dict[str, list[Process]] = {tree.tty: []}
    tty_of: dict[int, str] = {}
    behind: dict[str, list[str]] = {}
    for process in tree.programs or (tree.shell,):
        outer = tty_of.get(process.parent, tree.tty)
        tty = tty_of[process.pid] = tree.ttys.get(process.pid) or outer
        if tty not in on:
            behind.setdefault(outer, []).append(tty)
        on.setdefault(tty, []).append(process)
    chain = [tree.tty]
    # A program with several terminals of its own relays the keys to none of them for sure.
    while len(behind.get(chain[-1], ())) == 1 and len(chain) < MAX_RELAYS:
        chain += behind[chain[-1]]
    return {tty: on[tty][-MAX_PROCESSES:] or [tree.shell] for tty in chain}


def _innermost(readings: Sequence[TtyReading]) -> TtyReading:
    """A relay makes its terminal raw and reads it. A program that drives another does neither."""
    for reading in readings[:-1]:
        if reading.in_line_mode or reading.reader == "none":
            return reading
    return readings[-1]
