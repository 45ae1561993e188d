"""What a kept session was last seen doing, and what became of that while its link was down."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from vaulterm.base.text import clean
from vaulterm.smart.agents.phases import TurnPhase
from vaulterm.smart.attention.alerts import LONG_COMMAND_SECONDS, Alerts
from vaulterm.smart.foreground.address_buttons import MAX_REMEMBERED, OwnedAddress
from vaulterm.smart.foreground.commands import (
    UNNAMED_COMMAND,
    CommandName,
    EndedCommand,
    ShellCommand,
)
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.smart.scan.addresses import MAX_ADDRESS, parse_address
from vaulterm.smart.status import Mark

SHELL_LOSS_SECONDS = 3.0  # a command that vanished this soon before the link went with it
KEPT_EXIT_SECONDS = 0.7  # for a kept session to replay its last exit code
CATCH_UP_SECONDS = 5.0  # with no probe, an end seen this soon after a rejoin happened before it


class LastSeen(NamedTuple):
    """What was under way in a shell. A place is the id of a tmux pane, or "" for the pane."""

    command: CommandName | None = None
    working: tuple[str, ...] = ()  # the places of agents at work
    buttons: tuple[OwnedAddress, ...] = ()
    over: tuple[tuple[str, TurnPhase], ...] = ()  # turns that await the user, by place; not saved
    has_process: bool = True  # without one, `command` may be a password typed at the wrong prompt

    @property
    def work(self) -> CommandName | None:
        """The name of what was at work, if anything was."""
        return self.command or (CommandName("The agent") if self.working else None)

    @property
    def phases(self) -> list[tuple[str, TurnPhase]]:
        return [*self.over, *((place, "working") for place in self.working)]

    def saved(self) -> dict[str, Any]:
        """Leaves out what may hold a token: most lines, and an address's query or fragment."""
        buttons = [[re.split("[?#]", address.url)[0], owner] for address, owner in self.buttons]
        command = self.command.text if self.command else None
        if command and not (self.has_process and is_harmless(command)):
            command = UNNAMED_COMMAND.text
        return {"command": command, "working": list(self.working), "buttons": buttons}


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
            buttons.append(OwnedAddress(address, owner))
    command = CommandName(clean(saved.command)) if saved.command else None
    return LastSeen(command, saved.working, tuple(buttons))


class OfflineWork:
    """Holds what a kept session was last seen doing, until it is known whether that goes on."""

    def __init__(
        self, front: ForegroundTracker, alerts: Alerts, last_seen: LastSeen | None, now: float
    ) -> None:
        self.last_seen = last_seen
        self._front, self._alerts, self._rejoined_at = front, alerts, now
        self._last_running: ShellCommand | None = None
        self._left_at = -math.inf

    @property
    def awaits_command(self) -> bool:
        return bool(self.last_seen and self.last_seen.command)

    def prompt_guessed(self, now: float) -> None:
        if self.awaits_command:
            self.settle(None, now)

    def probe_reported(self, running: ShellCommand | None, now: float) -> None:
        """Note when the `running` command vanishes from a report, as its shell may go next."""
        front = self._front
        if running and not front.command:
            self._last_running, self._left_at = running, now
        elif front.latest:
            self._last_running = None

    def processes_seen(self, asked_at: float, now: float) -> None:
        command = self._front.command
        if command and self.awaits_command:
            command.started_at -= LONG_COMMAND_SECONDS  # its end is news, however soon it comes
        if command or asked_at >= self._rejoined_at + KEPT_EXIT_SECONDS:
            self.settle(None, now)

    def settle(self, exit_code: int | None, now: float) -> None:
        """Report the work as ended while the user was away, unless a command still runs."""
        subject, self.last_seen = self._work, None
        if not subject or self._front.command:
            return
        if self._front.problem and now > self._rejoined_at + CATCH_UP_SECONDS:
            ended = EndedCommand(None, LONG_COMMAND_SECONDS, exit_code, subject=subject)
            self._alerts.command_ended(ended, now)
        else:
            mark: Mark = "failed" if exit_code else "done"
            self._alerts.ended_while_away(mark, subject, exit_code, now)

    def link_lost(self, guessed_running: bool, output_at: float, now: float) -> None:
        """The shell is gone, and with it whatever ran there. The user's own tmux lives on."""
        front, command = self._front, self._front.command
        stalled = not front.latest and output_at < self._left_at
        if front.shell_reported_at < self._left_at and (
            stalled or now < self._left_at + SHELL_LOSS_SECONDS
        ):
            command = command or self._last_running
        program = command.program if command else front.program
        survives = front.tmux_pane or (program and program.hosts_shell and program.kind == "other")
        if self._work:
            self._alerts.link_lost_during(self._work, now)
        elif (command or guessed_running) and not (
            survives or (program and program.kind == "shell")
        ):
            named = CommandName(program.name) if program else UNNAMED_COMMAND
            self._alerts.link_lost_during(command.subject if command else named, now)

    @property
    def _work(self) -> CommandName | None:
        return self.last_seen.work if self.last_seen else None
