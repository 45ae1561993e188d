"""What would be cut short by closing a pane, or by ending the hub."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vaulterm.workspace.pane.pane import Pane

MOST_LISTED = 6


class _Transfer(NamedTuple):
    doing: str  # as words for a question: "sending notes.txt"
    pane: Pane
    cancel: Callable[[], object]


class Transfers:
    """The file transfers in progress."""

    def __init__(self) -> None:
        self._running: list[_Transfer] = []

    def __len__(self) -> int:
        return len(self._running)

    @contextlib.contextmanager
    def running(
        self, doing: str, pane: Pane, cancel: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        self._running.append(transfer := _Transfer(doing, pane, cancel))
        try:
            yield
        finally:
            self._running.remove(transfer)

    def of(self, panes: Sequence[Pane] | None = None) -> list[str]:
        return [each.doing for each in self._running if panes is None or each.pane in panes]

    def cancel(self, pane: Pane) -> None:
        for each in [each for each in self._running if each.pane is pane]:
            each.cancel()


def programs_in(panes: Iterable[Pane]) -> list[str]:
    """Those in front, then those that a shell holds suspended or in the background."""
    alive = [pane for pane in panes if not pane.ended]
    return [pane.status.program or "a command" for pane in alive if pane.busy] + [
        f"{job.name} ({'suspended' if job.suspended else 'in the background'})"
        for pane in alive
        for job in pane.status.jobs
    ]


def may_be_at_work(pane: Pane) -> bool:
    """Errs towards yes: a hub that stays for nothing costs less than a build that is ended."""
    if pane.ended or pane.state.connection == "connecting":
        return False
    status = pane.status
    has_program = status.program is not None and status.kind != "shell"
    unknown = pane.sensor is None or not status.settled
    return unknown or has_program or status.state == "running" or bool(programs_in([pane]))


def ends_sentence(things: Sequence[str]) -> str:
    counts = list(Counter(things).items())
    listed = [thing if count == 1 else f"{thing} (×{count})" for thing, count in counts]
    if rest := counts[MOST_LISTED:]:
        listed[MOST_LISTED:] = [f"{sum(count for _, count in rest)} more"]
    *first, last = listed
    return f"This ends {', '.join(first)} and {last}." if first else f"This ends {last}."
