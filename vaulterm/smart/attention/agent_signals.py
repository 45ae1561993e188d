"""Hands bells, titles and status reports to the agent that they are from, and raises its news."""

from vaulterm.smart.agents.pane_agents import PaneAgents
from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.scan.signals import StatusReport


class AgentSignals:
    """An agent may speak before a process report has named it, so its turn is told afterwards."""

    def __init__(self, turns: PaneAgents, front: Foreground, alerts: Alerts, now: float) -> None:
        self._turns, self._front, self._alerts = turns, front, alerts
        self._cleared_at = now

    def follow(self, now: float) -> None:
        front = self._front
        if front.tmux_pane or not (turn := self._turns.follow(*front.program(), now)):
            return
        if front.titles.at >= self._cleared_at:
            turn.title_seen(front.titles.text, now)
        if self._alerts.progress:
            turn.progress_seen(True, now)
        if ring := self._alerts.withdraw_ring():
            turn.notified(ring.note, now)

    def reporting_turn(self, now: float) -> Turn:
        self.follow(now)
        return self._turns.for_reports(self._front.name, now)

    def status_reported(self, report: StatusReport, prompting: bool, now: float) -> None:
        withdrawn = report.state == "clear" and not report.id
        if withdrawn or report.app:
            self._front.titles.app_seen(None if withdrawn else report.app)
        self.reporting_turn(now).report_seen(report, now)
        self.advance(prompting, now)  # the next report may be in the same read
        if withdrawn:
            self._turns.end_unnamed()

    def rang(self, note: str | None, now: float) -> None:
        if self._turns.front:
            self._turns.front.notified(note, now)
        elif not self._turns.in_tmux:  # there, it is most likely an agent's, and those are watched
            self._alerts.rang(self._front.name, note, now)

    def advance(self, prompting: bool, now: float) -> None:
        """`prompting`: an ordinary command in the pane is asking something."""
        news = [(turn, turn.advance(now)) for turn in self._turns]
        self._alerts.questions_open(prompting or bool(self._turns.questions()))
        for turn, item in news:
            if item:
                self._alerts.turn_news(turn, item, now)

    def program_left(self, now: float) -> None:
        self._cleared_at = now
        self._turns.end_direct()
        self._turns.tmux_seen(self._front.report.tmux if self._front.report else (), now)
