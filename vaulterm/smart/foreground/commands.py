"""A shell command from its start to its end, and the name that notifications give it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import text_after_prompt
from vaulterm.base.text import UNSAFE, clean
from vaulterm.smart.events import LineEchoed, Process
from vaulterm.smart.programs.command_lines import MAX_LINE, command_name, simple_commands
from vaulterm.smart.programs.families import belongs_to
from vaulterm.smart.programs.harmless_lines import redact
from vaulterm.smart.programs.naming import MAX_NAME, Program

MAX_PARTS = 4  # programs named for one line

_COMMAND_OPTION = regex(r"-\w*c")
_HISTORY_EXPANSION = regex(r"![^\s=('\"]|^\^")  # `sudo !!` means another line each time


class CommandName(NamedTuple):
    text: str
    redacted: str | None = None  # where `text` quotes a line: the same without what may be secret


UNNAMED_COMMAND = CommandName("A command")


class EndedCommand(NamedTuple):
    program: Program | None
    duration: float
    exit_code: int | None
    suspended: bool = False
    subject: CommandName = UNNAMED_COMMAND


class ShellCommand(Struct):
    """One line given to a shell, which may run many programs."""

    started_at: float
    program: Program | None = None  # the latest to be seen in front
    line: str | None = None  # as the shell reported it
    shell: Program | None = None  # the shell that reported it
    typed: str | None = None  # `line`, if it was the first report after an Enter at a prompt
    entered_at: float | None = None  # the time of its Enter, if no shell reported it
    echo: LineEchoed | None = None  # the row on which it was entered
    _names: dict[int, str] = field(default_factory=dict)  # of its programs, by pid
    _first: Process | None = None

    def is_new_job(self, processes: Sequence[Process]) -> bool:
        """Whether these foreground processes are not yet known to belong to this command."""
        return bool(processes) and processes[0].pid not in self._names

    def on_program(self, program: Program | None, processes: Sequence[Process]) -> None:
        self.program = program
        if not (program and processes):
            return
        leader = processes[0]
        if self._first is None or self._first.pid == leader.pid:
            self._first = leader
        if leader.pid in self._names or len(self._names) < MAX_PARTS:
            self._names[leader.pid] = program.name

    @property
    def subject(self) -> CommandName:
        """The command's name. A compound line is named whole, as it has one exit code."""
        names = list(dict.fromkeys(self._names.values()))
        echoed = text_after_prompt(self.echo.row) if self.echo else None
        line = self.line or self._if_confirmed(echoed)
        if line and (len(names) > 1 or _is_compound(line)):
            return _quote_line(line, names)
        if len(names) > 1:
            return CommandName(clean(", then ".join(names), MAX_NAME))
        if self._first and (script := _compound_script(self._first.argv)):
            return _quote_line(script, ())
        return CommandName(self.program.name) if self.program else UNNAMED_COMMAND

    @property
    def entered_line(self) -> str | None:
        """What the user surely typed. Output can imitate a shell's report, so `line` is not."""
        echoed = self._if_confirmed(self.echo.typed) if self.echo else None
        line = self.typed or (None if _HISTORY_EXPANSION.search(echoed or "") else echoed)
        return line if line and len(line) < MAX_LINE and not UNSAFE.search(line) else None

    def ended(
        self, at: float, exit_code: int | None, background: Sequence[int] = ()
    ) -> EndedCommand:
        suspended = self.program is not None and self.program.pid in background
        return EndedCommand(self.program, at - self.started_at, exit_code, suspended, self.subject)

    def _if_confirmed(self, typed: str | None) -> str | None:
        """Text from the screen counts only if it names a program that then ran, where any did."""
        names = [name.split()[0] for name in self._names.values()]
        named = typed and (not names or any(name in typed for name in names))
        return typed if typed and named else None


def _quote_line(line: str, programs: Sequence[str]) -> CommandName:
    """The programs that were redacted from the line are named after it, as in `for … (make)`."""
    redacted = redact(line[:MAX_LINE])
    if "…" in redacted and (cut := [name for name in programs if name not in redacted]):
        redacted += f" ({', '.join(cut)})"
    redacted = UNNAMED_COMMAND.text if redacted == "…" else redacted
    return CommandName(clean(line, MAX_NAME), clean(redacted, MAX_NAME))


def _is_compound(line: str) -> bool:
    commands = simple_commands(line)
    return len(commands) > 1 or any(map(_compound_script, commands))


def _compound_script(words: Sequence[str]) -> str | None:
    """The script of `sh -c 'a && b'`, if it has several commands."""
    is_shell = len(words) > 2 and belongs_to(command_name(words[0]), "script_shells")
    runs_script = is_shell and _COMMAND_OPTION.fullmatch(words[1])
    return words[2] if runs_script and len(simple_commands(words[2])) > 1 else None
