"""A command from its start to its end, and what news should call it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.agents.pane_agents import MAX_TMUX_PANES
from vaulterm.smart.events import Process, TmuxPane
from vaulterm.smart.programs.command_lines import command_name, simple_commands
from vaulterm.smart.programs.naming import MAX_NAME, Namer, Program

MAX_PARTS = 4  # programs named for one line
UNNAMED = "A command"

_SHELL_SCRIPT = re.compile(r"(?:ba|da|z|k|fi)?sh -\w*c")
_AFTER_PROMPT = re.compile(r"[$#%❯>] (\S.*?)(?: {3,}.*)?$")


class Ended(NamedTuple):
    program: Program | None
    duration: float
    exit_code: int | None
    suspended: bool = False
    subject: str = UNNAMED


@dataclass(slots=True)
class Command:
    """One line given to a shell, which may run many programs."""

    started_at: float
    program: Program | None = None  # the latest to be seen in front
    line: str | None = None  # as the shell reported it
    shell: Program | None = None  # the one that did
    echo: str | None = None  # the row on which it was entered, prompt and all
    _parts: dict[int, str] = field(default_factory=dict)  # by the process that the shell started
    _first: Process | None = None

    def saw(self, program: Program | None, processes: Sequence[Process]) -> None:
        self.program = program
        if not (program and processes):
            return
        leader = processes[0]
        if self._first is None or self._first.pid == leader.pid:
            self._first = leader
        if leader.pid in self._parts or len(self._parts) < MAX_PARTS:
            self._parts[leader.pid] = program.name

    @property
    def subject(self) -> str:
        """The exit code is the line's, so a line of several commands is never one of them."""
        names = list(dict.fromkeys(self._parts.values()))
        line = self.line or self._echoed_line()
        if line and (len(names) > 1 or _is_compound(line)):
            return clean(line, MAX_NAME)
        if len(names) > 1:
            return clean(", then ".join(names), MAX_NAME)
        if self._first and (script := _compound_script(self._first.argv)):
            return clean(script, MAX_NAME)
        return self.program.name if self.program else UNNAMED

    def ended(self, at: float, exit_code: int | None, background: Sequence[int] = ()) -> Ended:
        suspended = self.program is not None and self.program.pid in background
        return Ended(self.program, at - self.started_at, exit_code, suspended, self.subject)

    def _echoed_line(self) -> str | None:
        """Believed only if it names the program that was then seen to run."""
        typed = _AFTER_PROMPT.search(self.echo or "")
        names = [name.split()[0] for name in self._parts.values()]
        return typed[1] if typed and any(name in typed[1] for name in names) else None


def _is_compound(line: str) -> bool:
    commands = simple_commands(line)
    return len(commands) > 1 or any(map(_compound_script, commands))


def _compound_script(words: Sequence[str]) -> str | None:
    """Of `sh -c 'a && b'`."""
    runs_script = len(words) > 2 and _SHELL_SCRIPT.fullmatch(f"{command_name(words[0])} {words[1]}")
    return words[2] if runs_script and len(simple_commands(words[2])) > 1 else None


class TmuxCommands:
    """Times the commands in the user's own tmux, which lets no shell report through."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._running: dict[str, Command] = {}

    def panes_seen(self, panes: Sequence[TmuxPane], asked_at: float) -> list[Ended]:
        """A pane that is no longer listed may only be in another session, so it ends nothing."""
        before, self._running = self._running, {}
        ended = []
        for pane in panes[:MAX_TMUX_PANES]:
            program, command = self._namer.from_processes(pane.foreground), before.get(pane.id)
            if program and program.kind != "shell":
                self._running[pane.id] = command or Command(asked_at)
                self._running[pane.id].saw(program, pane.foreground)
            elif command:
                ended.append(command.ended(asked_at, None, pane.background))
        return ended
