"""What became of a pane's work while its link was down."""

import math

from vaulterm.base.text import clean
from vaulterm.smart.attention.alerts import LONG_COMMAND, Alerts
from vaulterm.smart.foreground.commands import UNNAMED, Command
from vaulterm.smart.foreground.last_seen import LastSeen
from vaulterm.smart.foreground.tracker import Foreground

DYING = 3.0  # seconds between the end of a shell's programs and the news that it is lost
KEPT_EXIT_WAIT = 0.7  # seconds for a kept session to replay its last exit code


class Absence:
    """Holds what a kept session was last seen doing, until it is known whether that goes on."""

    def __init__(
        self, front: Foreground, alerts: Alerts, last_seen: LastSeen | None, now: float
    ) -> None:
        self.last_seen = last_seen
        self._front, self._alerts, self._back_at = front, alerts, now
        self._last_running: Command | None = None
        self._left_at = -math.inf

    def probe_spoke(self, running: Command | None, now: float) -> None:
        """`running`: the command before it did. One that it lost may be going with its shell."""
        front = self._front
        if running and not front.command:
            self._last_running, self._left_at = running, now
        elif front.reporting:
            self._last_running = None

    def processes_seen(self, asked_at: float, now: float) -> None:
        command = self._front.command
        if command and self.last_seen and self.last_seen.command:
            command.started_at -= LONG_COMMAND  # its end is news, however soon it comes
        if command or asked_at >= self._back_at + KEPT_EXIT_WAIT:
            self.settle(None, now)

    def settle(self, exit_code: int | None, now: float) -> None:
        subject, self.last_seen = self._work, None
        if subject and self._front.command is None:
            self._alerts.ended_while_away(subject, exit_code, now)

    def link_lost(self, guessed_running: bool, output_at: float, now: float) -> None:
        """The shell is gone, and with it whatever ran there. The user's own tmux lives on."""
        front, command = self._front, self._front.command
        stalled = not front.reporting and output_at < self._left_at
        if front.shell_spoke_at < self._left_at and (stalled or now < self._left_at + DYING):
            command = command or self._last_running
        program = command.program if command else front.program()[0]
        survives = front.tmux_pane or (program and program.hosts_shell and program.kind == "other")
        if self._work:
            self._alerts.cut_off(self._work, now)
        elif (command or guessed_running) and not (
            survives or (program and program.kind == "shell")
        ):
            named = program.name if program else UNNAMED
            self._alerts.cut_off(command.subject if command else named, now)

    @property
    def _work(self) -> str | None:
        seen = self.last_seen
        return (
            clean(seen.command or "The agent") if seen and (seen.command or seen.working) else None
        )
