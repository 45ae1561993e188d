"""Counts `vaulterm exec` on the hub's connections as running work, so that Quit warns of it."""

from collections.abc import Iterable

from vaulterm.base.text import clean
from vaulterm.workspace.app import Feature, RunningWork


class HostsFeature(Feature):
    def start(self) -> None:
        self.executing_on: list[str] = []

    def running_work(self) -> Iterable[RunningWork]:
        return (RunningWork(f"vaulterm exec on {clean(host)}") for host in self.executing_on)
