"""Addresses and folder reports last as long as the program that printed them."""

from collections.abc import Iterable

from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.smart.foreground.address_buttons import Buttons, Owned
from vaulterm.smart.foreground.folders import Folders
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.scan.signals import Folder
from vaulterm.smart.status import Address


class Announcements:
    """Ties what a pane printed to the program that was in front at the time."""

    def __init__(self, front: Foreground, remembered: Iterable[Owned]) -> None:
        self.buttons = Buttons(remembered)
        self.folders = Folders()
        self._front = front

    def addresses(self, now: float) -> tuple[Address, ...]:
        return () if self._front.remote else self.buttons.shown(now)

    def folder_reported(self, folder: Folder, entered_at: float, now: float) -> None:
        front = self._front
        if not (front.remote and front.report):
            from_shell = not front.command and front.shell_spoke_at >= entered_at
            self.folders.reported(folder, from_shell, now)

    def processes_seen(self, report: ProcessReport, entered_at: float) -> None:
        front = self._front
        if front.report is not report:
            self.folders.outdated_report_seen(report.cwd)
            return
        idle = front.at_prompt or front.tmux_at_prompt
        places: list[ProcessReport | TmuxPane] = [report, *report.tmux]
        alive = {report.shell.pid, *(each.pid for place in places for each in place.foreground)}
        self.buttons.machine_seen(report.machine_names, report.listeners)
        self.buttons.jobs_seen(alive, {pid for place in places for pid in place.background})
        if idle or front.remote:
            self.buttons.processes_seen(None, alive if report.tmux else (), report.asked_at)
        elif front.pid is not None:
            self.buttons.processes_seen(front.pid, alive, report.asked_at)
        owner = None if idle else front.pid or report.shell.pid
        cwd = (front.tmux_pane or report).cwd
        self.folders.report_seen(cwd, owner, report.asked_at, entered_at)
