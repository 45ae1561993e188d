"""The command lines and variables with which shells are started, and the integration line."""

import fnmatch
import os
from collections.abc import Mapping, Sequence
from functools import cache

from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.system.environment import is_mac
from vaulterm.transport.scripts import (
    code_lines,
    script_command,
    script_file,
    script_with_arguments,
    sh_command,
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
TERMINAL_VARIABLES = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")

# The integration line prints this in every shell. What comes before it is the line's echo.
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


def ssh_variables(request: SessionRequest, host: Host) -> dict[str, str]:
    """What a shell's channel asks the server to set."""
    sent = {
        name: value
        for name, value in inherited_variables().items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in host.ssh.send_env)
    }
    return sent | pane_variables(request) | dict(host.env) | {"LC_VAULTERM_PANE": request.marker}


def launch_variables(request: SessionRequest, host: Host) -> dict[str, str]:
    """Variables to set at launch, because tmux replaces them and a server may drop them."""
    own = {name: host.env[name] for name in TERMINAL_VARIABLES if name in host.env}
    return pane_variables(request) | own


def local_argv(shell: str, *, with_hooks: bool) -> list[str]:
    login = ["-l"] if is_mac() else []  # nothing else reads the profile there
    if not with_hooks:
        return [shell, *login]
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


def run_first_script(
    request: SessionRequest, command: Sequence[str], folder: str | None, shell: str
) -> str:
    """A script for sh that runs the command, and then the line `shell` if one is to follow."""
    shell_after = "" if request.transient else shell
    required_folder = "" if request.folder_optional else folder or ""
    return script_with_arguments("run-first.sh", shell_after, required_folder, *command)


def login_line(
    request: SessionRequest,
    host: Host,
    command: Sequence[str],
    folder: str | None,
    variables: Mapping[str, str],
) -> str:
    """The line that runs `command`, then the login shell in `folder`; or else the RemoteCommand."""
    first = host.ssh.remote_command
    if command:
        first = sh_command(run_first_script(request, command, folder, '"$SHELL" -l'))
    elif first:
        folder = None  # ssh would run it in the home folder
    assignments = (f"{name}={value}" for name, value in variables.items())
    return script_command("launch.sh", folder or "", first or "", *assignments)
