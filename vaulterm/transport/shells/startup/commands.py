"""The command lines and variables with which shells are started."""

import os
import shlex
from collections.abc import Mapping, Sequence

from vaulterm.system import environment
from vaulterm.system.account import terminals_start_login_shells
from vaulterm.transport.scripts import script_command, script_path, script_with_arguments
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.backend import TERM
from vaulterm.transport.shells.startup.integration import fish_hooks, hooks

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


def pane_variables(request: SessionRequest) -> dict[str, str]:
    variables = {"LC_VAULTERM_PANE": request.marker, "COLORTERM": "truecolor"}
    return variables | ({"TERM_PROGRAM": request.term_program} if request.term_program else {})


def inherited_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in environment.variables().items()
        if name not in OUTER_VARIABLES and not name.startswith(OUTER_PREFIXES)
    }


def local_environment(request: SessionRequest) -> dict[str, str]:
    return inherited_variables() | pane_variables(request) | {"TERM": TERM}


def local_argv(shell: str, command: Sequence[str], *, with_hooks: bool) -> list[str]:
    login = ["-l"] if terminals_start_login_shells() else []
    argv = _with_hooks(shell, login) if with_hooks else [shell, *login]
    if not command:
        return argv
    return ["/bin/sh", "-c", script_with_arguments("run-first.sh", shlex.join(argv), *command)]


def _with_hooks(shell: str, login: list[str]) -> list[str]:
    env = ["/usr/bin/env", f"VAULTERM_HOOKS={hooks()}"]
    match os.path.basename(shell):
        case "bash":  # with -l it would not read our file, so that file reads the profile
            env += ["VAULTERM_LOGIN=1"] if login else []
            return [*env, shell, "--rcfile", str(script_path("local.bashrc"))]
        case "zsh":
            own = environment.variables().get("ZDOTDIR", "")
            return [*env, f"VAULTERM_ZDOTDIR={own}", f"ZDOTDIR={script_path('zsh')}", shell, *login]
        case "fish":
            return [shell, *login, f"--init-command={fish_hooks()}"]
    return [shell, *login]


def login_command(
    folder: str | None,
    command: Sequence[str],
    variables: Mapping[str, str],
    instead: str | None = None,
) -> str:
    """For a server: its login shell in `folder`, after `command` if there is one.

    Without a command, the command line `instead` takes the shell's place.
    """
    first = script_command("run-first.sh", '"$SHELL" -l', *command) if command else instead
    assignments = (f"{name}={value}" for name, value in variables.items())
    return script_command("launch.sh", folder or "", first or "", *assignments)
