"""What a kept session was last seen doing, and what became of that while its link was down."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from vaulterm.base.text import clean
from vaulterm.smart.agents.phases import TurnPhase
from vaulterm.smart.attention.alerts import LONG_COMMAND_SECONDS, Alerts
from vaulterm.smart.foreground.address_buttons import MAX_REMEMBERED
from vaulterm.smart.foreground.commands import UNNAMED_COMMAND, CommandName, ShellCommand
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.smart.scan.addresses import MAX_ADDRESS, parse_address
from vaulterm.smart.status import Address, Mark, NewsCause

SHELL_LOSS_SECONDS = 3.0  # a command that vanished this soon before the link went with it
KEPT_EXIT_SECONDS = 0.7  # for a kept session to replay its last exit code
CATCH_UP_SECONDS = 5.0  # with no probe, an end seen this soon after a rejoin happened before it


class LastSeen(NamedTuple):
    """What was under way in a shell. A place is the id of a tmux pane, or "" for the pane."""

    command: CommandName | None = None
    phases: Mapping[str, TurnPhase] = {}  # of agents, by place; only "working" is saved
    buttons: Sequence[tuple[Address, int]] = ()  # each with its program's pid
    has_process: bool = True  # without one, `command` may be a password typed at the wrong prompt

    @property
    def work(self) -> CommandName | None:
        """The name of what was at work, if anything was."""
        return self.command or (CommandName("The agent") if self.working else None)

    @property
    def working(self) -> list[str]:
        return [place for place, phase in self.phases.items() if phase == "working"]

    def saved(self) -> dict[str, Any]:
        """JSON without what may hold a token: most lines, and an address's query or fragment."""
        buttons = [[re.split("[?#]", address.url)[0], owner] for address, owner in self.buttons]
        command = self.command.text if self.command else None
        if command and not (self.has_process and is_harmless(command)):
            command = UNNAMED_COMMAND.text
        return {"command": command, "working": self.working, "buttons": buttons}


class _SavedWork(msgspec.Struct):
    command: str | None = None
    working: tuple[str, ...] = ()
    buttons: tuple[tuple[str, int], ...] = ()


def read_last_seen(data: Mapping[str, Any]) -> LastSeen:
    """Read what `LastSeen.saved` gave. Malformed data counts as no work."""
    try:
        saved = msgspec.convert(data, _SavedWork)
    except msgspec.ValidationError:
        return LastSeen()
    buttons = []
    for url, owner in saved.buttons[:MAX_REMEMBERED]:
        if len(url) <= MAX_ADDRESS and url.isprintable() and (address := parse_address(url)):
            buttons.append((address, owner))
    command = CommandName(clean(saved.command)) if saved.command else None
    return LastSeen(command, dict.fromkeys(saved.working, "working"), buttons)


class OfflineWorkTracker:
    """Holds what a kept session was last seen doing, until it is known whether that goes on."""

    def __init__(
        self, tracker: ForegroundTracker, alerts: Alerts, last_seen: LastSeen, now: float
    ) -> None:
        self.last_seen = last_seen
        self._tracker = tracker
        self._alerts = alerts
        self._rejoined_at = now
        self._last_running: ShellCommand | None = None
        self._left_at = -math.inf

    def on_probe_reported(self, running: ShellCommand | None, now: float) -> None:
        """Record when the `running` command vanishes from a report, as its shell may go next."""
        tracker = self._tracker
        if running and not tracker.command:
            self._last_running, self._left_at = running, now
        elif tracker.latest:
            self._last_running = None

    def on_processes(self, asked_at: float, now: float) -> None:
        command = self._tracker.command
        if command and self.last_seen.command:
            command.started_at -= LONG_COMMAND_SECONDS  # the command's end is news, however soon
        if command or asked_at >= self._rejoined_at + KEPT_EXIT_SECONDS:
            self.settle(None, now)

    def settle(self, exit_code: int | None, now: float) -> None:
        """Report the work as ended while the user was away, unless a command still runs."""
        subject, self.last_seen = self.last_seen.work, LastSeen()
        if subject and not self._tracker.command:
            seen_live = self._tracker.problem and now > self._rejoined_at + CATCH_UP_SECONDS
            mark: Mark = "failed" if exit_code else "done"
            cause: NewsCause = "exited" if seen_live else "while_away"
            self._alerts.mark_ended(mark, subject, cause, exit_code, now)

    def on_link_lost(self, guessed_running: bool, output_at: float, now: float) -> None:
        """Report the work that ended with the shell. The user's own tmux survives."""
        tracker, command = self._tracker, self._tracker.command
        stalled = not tracker.latest and output_at < self._left_at
        just_left = stalled or now < self._left_at + SHELL_LOSS_SECONDS
        if just_left and tracker.shell_reported_at < self._left_at:
            command = command or self._last_running
        program = command.program if command else tracker.program
        is_multiplexer = program and program.hosts_shell and program.kind == "other"
        is_work = not (tracker.tmux_pane or is_multiplexer or (program and program.kind == "shell"))
        subject = self.last_seen.work
        if not subject and is_work and (command or guessed_running):
            named = CommandName(program.name) if program else UNNAMED_COMMAND
            subject = command.subject if command else named
        if subject:
            self._alerts.mark_ended("failed", subject, "link_lost", None, now)
