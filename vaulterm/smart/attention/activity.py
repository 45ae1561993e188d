"""What the times of a pane's input and output show: steady work, and lines not yet taken."""

import math

ECHO_SECONDS = 0.5  # output this soon after a key is its echo
SLOW_ECHO_SECONDS = 3.0  # the same for the first output after a key, on a slow link
STEADY_OUTPUT_SECONDS = 0.6  # output that goes on this long counts as work
SILENCE_SECONDS = 1.5  # a silence this long ends that work
REPORT_MARGIN = 0.4  # seconds that a shell may take to start a command once it has the line
SHELL_REPORT_MARGIN = 0.8  # the same where a shell report should come first, so there is no hurry
STARTUP_MARGIN = 0.3  # the first command may be the startup snippet, with the user's behind it
# Seconds after Enter at which a pane counts as settled, though nothing has shown a reaction.
PROGRAM_TIMEOUT = 1.0
AGENT_TIMEOUT = 3.0
NO_PROBE_TIMEOUT = 2.0
REPORT_TIMEOUT = 15.0  # with reports that never show the shell at its prompt


class PaneActivity:
    """When a pane last had input and output, and whether that output is steady."""

    def __init__(self) -> None:
        self.output_at = -math.inf
        self.typed_at = -math.inf
        self.entered_at = -math.inf
        self._echoed_at = -math.inf  # the first output after the last key
        self._burst_began = self._burst_at = -math.inf

    def on_keys(self, lines: int, now: float) -> None:
        self.typed_at, self._echoed_at = now, math.inf
        if lines:
            self.entered_at = now

    def on_output(self, now: float) -> bool:
        """Record output, and return whether it turned the pane busy."""
        self.output_at = now
        if self._echoed_at > now:
            self._echoed_at = now
        if now < self.typed_at + ECHO_SECONDS:
            return False
        if now >= self._burst_at + SILENCE_SECONDS:
            self._burst_began = now
        was_busy = self._burst_at >= self._burst_began + STEADY_OUTPUT_SECONDS
        self._burst_at = now
        return not was_busy and now >= self._burst_began + STEADY_OUTPUT_SECONDS

    def forget_output(self) -> None:
        """Do not count the output so far as work, since another program printed it."""
        self._burst_began = self._burst_at = -math.inf

    @property
    def busy_until(self) -> float:
        """When the present run of steady output will count as over, unless more comes."""
        steady = self._burst_at >= self._burst_began + STEADY_OUTPUT_SECONDS
        return self._burst_at + SILENCE_SECONDS if steady else -math.inf

    @property
    def composing(self) -> bool:
        """Whether a line is half typed: the last key was not Enter."""
        return self.typed_at > self.entered_at

    def is_echo(self, at: float) -> bool:
        first = at == self._echoed_at and at < self.typed_at + SLOW_ECHO_SECONDS
        return first or at < self.typed_at + ECHO_SECONDS


class PendingInput:
    """Counts the lines that were typed against those that the shell was seen to take.

    A script sends a command and then waits for `idle`. Until the shell has been seen to take the
    line, `idle` describes the moment before it, and the pane is not settled.
    """

    def __init__(self, now: float) -> None:
        self._lines = 0  # typed, and not yet seen to be taken by the shell
        self._typed_at = -math.inf
        self._since = now  # the last input or prompt: evidence must be newer than this
        self._has_evidence = False
        self._shell_reports = False
        self._commands = 0

    def on_keys(self, lines: int, now: float) -> None:
        if lines:
            self._lines += lines
            self._typed_at = self._since = now

    def on_command_started(self) -> None:
        self._has_evidence = self._shell_reports = True
        self._commands += 1
        self._lines = max(0, self._lines - 1)

    def on_prompt_shown(self, now: float) -> None:
        self._has_evidence = self._shell_reports = True
        self._since = now

    def on_program(self) -> None:
        self._has_evidence = True

    def on_idle_shell(self, asked_at: float) -> None:
        self._has_evidence = True
        margin = SHELL_REPORT_MARGIN if self._shell_reports else REPORT_MARGIN
        if asked_at >= self._since + margin:
            self._lines = 0

    def settle_time_at_prompt(self, reports: bool, now: float) -> float:
        """When a pane whose shell is at its prompt, or may be, is settled."""
        if self._lines or not self._has_evidence:
            timeout = self._since + (REPORT_TIMEOUT if reports else NO_PROBE_TIMEOUT)
            if now >= timeout:
                self._lines, self._has_evidence = 0, True
            return timeout
        return self._since + STARTUP_MARGIN if self._commands == 1 else -math.inf

    def settle_time_in_program(self, reacted_at: float) -> float:
        """When a pane that runs a program is settled, if the program does not react first.

        The lines stay counted, since the program may leave them for the shell.
        """
        is_pending = self._lines and reacted_at <= self._typed_at
        return self._typed_at + PROGRAM_TIMEOUT if is_pending else -math.inf

    def settle_time_in_agent(self, reacted_at: float) -> float:
        return self._typed_at + AGENT_TIMEOUT if reacted_at <= self._typed_at else -math.inf
