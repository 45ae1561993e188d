"""Whether a pane's state takes account of every line that was typed into it.

A script sends a command and then waits for `idle`. Until the shell has been seen to take the
line, `idle` describes the moment before it.
"""

import math

REPORT_MARGIN = 0.4  # seconds that a shell may take to start a command once it has the line
SHELL_REPORT_MARGIN = 0.8  # the same where a shell report should come first, so there is no hurry
STARTUP_MARGIN = 0.3  # the first command may be the startup snippet, with the user's behind it
PROGRAM_TIMEOUT = 1.0
AGENT_TIMEOUT = 3.0
BLIND_TIMEOUT = 2.0  # with no process reports
REPORT_TIMEOUT = 15.0  # with reports that never show the shell at its prompt


class Settling:
    """Counts the lines that were typed against those that the shell was seen to take."""

    def __init__(self, now: float) -> None:
        self._lines = 0  # typed, and not yet seen to be taken by the shell
        self._typed_at = -math.inf
        self._since = now  # the last input or prompt: evidence must be newer than this
        self._informed = False
        self._shell_reports = False
        self._commands = 0

    def typed(self, lines: int, now: float) -> None:
        if lines:
            self._lines += lines
            self._typed_at = self._since = now

    def command_started(self) -> None:
        self._informed = self._shell_reports = True
        self._commands += 1
        self._lines = max(0, self._lines - 1)

    def prompt_shown(self, now: float) -> None:
        self._informed = self._shell_reports = True
        self._since = now

    def program_seen(self) -> None:
        self._informed = True

    def idle_shell_seen(self, asked_at: float) -> None:
        self._informed = True
        if asked_at >= self._since + (
            SHELL_REPORT_MARGIN if self._shell_reports else REPORT_MARGIN
        ):
            self._lines = 0

    def at_prompt(self, reports: bool, now: float) -> float:
        """When a pane whose shell is at its prompt, or may be, is settled."""
        if self._lines or not self._informed:
            timeout = self._since + (REPORT_TIMEOUT if reports else BLIND_TIMEOUT)
            if now >= timeout:
                self._lines, self._informed = 0, True
            return timeout
        return self._since + STARTUP_MARGIN if self._commands == 1 else -math.inf

    def in_program(self, agent: bool, reacted_at: float) -> float:
        """When a pane with a program in front is settled.

        The lines stay counted: the program may leave them for the shell.
        """
        if reacted_at > self._typed_at or not (self._lines or agent):
            return -math.inf
        return self._typed_at + (AGENT_TIMEOUT if agent else PROGRAM_TIMEOUT)
