"""The line that a pane is running, and the keys that would run it again."""

import shlex
from typing import NamedTuple

from vaulterm.base.text import UNSAFE
from vaulterm.smart.events import ProcessReport
from vaulterm.smart.programs.command_lines import (
    MAX_WORDS,
    argv_words,
    command_name,
    simple_commands,
)
from vaulterm.workspace.errors import CommandError

MAX_LINE = 900  # a tty on macOS cuts lines at 1,024 bytes
_SCRIPT_PREFIXES = ("./", "~/", "bin/")  # no password begins so; a script may exec another program
_ENDS_THE_SHELL = {"reboot", "shutdown", "poweroff", "halt", "kexec", "exit", "logout"}


class EnteredLine(NamedTuple):
    """A command line that ran in a pane."""

    line: str
    folder: str | None  # where it was entered
    whole: bool = True  # False if from the process list, which lacks variables and redirections


def is_repeatable(line: str) -> bool:
    """Whether the line can be typed as it is shown, does work, and did not end the shell."""
    if not 0 < len(line) <= MAX_LINE or UNSAFE.search(line):
        return False
    programs = [
        command_name(next((w for w in words if w not in ("sudo", "doas", "systemctl")), ""))
        for words in simple_commands(line)
    ]
    return _ENDS_THE_SHELL.isdisjoint(programs) and programs != ["cd"]


def may_be_password(line: str, report: ProcessReport | None) -> bool:
    """Whether the line is one word that names no running program, like a password typed late."""
    argvs = [each.argv for each in report.foreground if each.argv] if report else []
    # A script is given to its interpreter as a path; a "command not found" helper gets the word.
    scripts = [word for argv in argvs for word in argv[1:2] if "/" in word]
    names = map(command_name, [*(argv[0].partition(" ")[0] for argv in argvs), *scripts])
    return (
        " " not in line
        and not line.startswith(_SCRIPT_PREFIXES)
        and command_name(line) not in names
    )


def changes_folder(line: str) -> bool:
    return any(words[0] in ("cd", "pushd") for words in simple_commands(line))


def line_from_processes(report: ProcessReport | None) -> str:
    """The foreground argv as a line. Empty for a pipeline, since a part must not run alone."""
    children = [p for p in report.foreground if p.parent == report.shell.pid] if report else []
    if len(children) != 1 or len(argv := children[0].argv) > MAX_WORDS:
        return ""
    # fish reads a backslash between quotes differently, so no one spelling would be safe.
    words = argv if len(argv) > 1 and all(argv) else argv_words(argv)
    return "" if any("\\" in word for word in words) else shlex.join(words)


def line_to_type(ran: EnteredLine, folder_now: str | None) -> str:
    """The line, after a `cd` to its folder if the shell is now in another."""
    if not ran.folder or ran.folder == folder_now or not ran.folder.startswith("/"):
        return ran.line
    compound = any(sign in ran.line for sign in ";&|")
    if UNSAFE.search(ran.folder) or "\\" in ran.folder or (compound and "\\" in ran.line):
        raise CommandError("That ran in another folder. Go there first.")
    line = f"eval {shlex.quote(ran.line)}" if compound else ran.line
    return f"cd {shlex.quote(ran.folder)} && {line}"
