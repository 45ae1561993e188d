"""The command lines and variables with which shells are started, and the integration line."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from vaulterm.system import environment
from vaulterm.system.environment import terminals_start_login_shells
from vaulterm.transport.scripts import (
    code_lines,
    script_command,
    script_file,
    script_with_arguments,
)
from vaulterm.transport.session import SessionRequest

# They describe the terminal that Vaulterm runs in, not the one that a pane's programs see.
OUTER_VARIABLES = (
    *("COLUMNS", "LINES", "COLORFGBG", "TERMCAP", "WINDOWID", "WINDOW", "STY"),
    *("TMUX", "TMUX_PANE", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID"),
    *("LC_TERMINAL", "LC_TERMINAL_VERSION", "VTE_VERSION", "XTERM_VERSION", "VAULTERM_KEPT"),
)
OUTER_PREFIXES = (
    *("ALACRITTY_", "CMUX_", "GHOSTTY_", "GNOME_TERMINAL_", "ITERM_", "KITTY_", "KONSOLE_"),
    *("TERMINATOR_", "TILIX_", "WEZTERM_", "WT_", "ZELLIJ"),
)

# Printed by the line in every shell. What comes before it is the line's echo.
LINE_FINISHED = b"\x1b]633;P;Vaulterm\x07"
_CONFIRMATION = r"printf '\033]633;P;Vaulterm\007'"


@cache
def hooks() -> str:
    """remote_scripts/integration.sh on one line."""
    joined = "".join(
        f"{line} " if line.endswith(("{", "then", "else")) else f"{line};"
        for line in code_lines("integration.sh")
    )
    return joined.removesuffix(";")


def fish_hooks() -> str:
    return ";".join(code_lines("integration.fish"))


def integration_line(shell: str | None = None) -> str:
    """What is typed, without its Enter. A tty on macOS cuts lines at 1,024 bytes."""
    if shell == "fish":
        return f" {fish_hooks()};{_CONFIRMATION}"
    # csh stops at a variable that is not set, so the test for bash or zsh expands none.
    return f" set|grep -E '^(BA|Z)SH_VERSION='>/dev/null&&eval '{hooks()}';{_CONFIRMATION}"


def pane_variables(request: SessionRequest) -> dict[str, str]:
    variables = {"LC_VAULTERM_PANE": request.marker, "COLORTERM": "truecolor"}
    return variables | ({"TERM_PROGRAM": request.term_program} if request.term_program else {})


def inherited_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in environment.variables().items()
        if name not in OUTER_VARIABLES and not name.startswith(OUTER_PREFIXES)
    }


def local_argv(
    shell: str,
    command: Sequence[str],
    folder: str | None,
    *,
    with_hooks: bool,
    shell_follows: bool = True,
) -> list[str]:
    login = ["-l"] if terminals_start_login_shells() else []
    argv = _with_hooks(shell, login) if with_hooks else [shell, *login]
    if not command:
        return argv
    after = shlex.join(argv) if shell_follows else ""
    script = script_with_arguments("run-first.sh", after, folder or "", *command)
    return ["/bin/sh", "-c", script]


def _with_hooks(shell: str, login: list[str]) -> list[str]:
    env = ["/usr/bin/env", f"VAULTERM_HOOKS={hooks()}"]
    match os.path.basename(shell):
        case "bash":  # with -l it would not read our file, so that file reads the profile
            env += ["VAULTERM_LOGIN=1"] if login else []
            return [*env, shell, "--rcfile", str(script_file("local.bashrc"))]
        case "zsh":
            own = environment.variables().get("ZDOTDIR", "")
            ours = script_file("zsh/.zshenv").parent
            return [*env, f"VAULTERM_ZDOTDIR={own}", f"ZDOTDIR={ours}", shell, *login]
        case "fish":
            return [shell, *login, f"--init-command={fish_hooks()}"]
    return [shell, *login]


def first_line(command: Sequence[str], folder: str | None, shell_after: str) -> str | None:
    """For any shell: the command, if there is one, in that folder or not at all."""
    return script_command("run-first.sh", shell_after, folder or "", *command) if command else None


def login_command(
    folder: str | None,
    command: Sequence[str],
    variables: Mapping[str, str],
    instead: str | None = None,
    *,
    shell_follows: bool = True,
    folder_optional: bool = False,
) -> str:
    """For a server: its login shell in `folder`, after `command` if there is one.

    Without a command, the command line `instead` takes the shell's place.
    """
    after = '"$SHELL" -l' if shell_follows else ""
    first = first_line(command, None if folder_optional else folder, after) or instead
    if instead and not command:
        folder = None  # ssh would run it in the home folder
    assignments = (f"{name}={value}" for name, value in variables.items())
    return script_command("launch.sh", folder or "", first or "", *assignments)
