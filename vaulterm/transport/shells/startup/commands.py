"""The command lines and variables with which shells are started, and the integration line."""

import fnmatch
import os
from functools import cache

from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.system.environment import is_mac
from vaulterm.transport.scripts import code_lines, script_file, script_with_arguments
from vaulterm.transport.session import SessionRequest, ShellPlan

# These describe the terminal that Vaulterm runs in, not the one that a pane's programs see.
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
    """The line to type, without its Enter. A tty on macOS cuts lines at 1,024 bytes."""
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
    overrides = {name: host.env[name] for name in TERMINAL_VARIABLES if name in host.env}
    return pane_variables(request) | overrides


def local_argv(shell: str, *, with_hooks: bool) -> list[str]:
    login = ["-l"] if is_mac() else []  # on macOS only login shells read the profile
    if not with_hooks:
        return [shell, *login]
    env = ["/usr/bin/env", f"VAULTERM_HOOKS={hooks()}"]
    match os.path.basename(shell):
        case "bash":  # -l would disable --rcfile, so local.bashrc reads the profile itself
            env += ["VAULTERM_LOGIN=1"] if login else []
            return [*env, shell, "--rcfile", str(script_file("local.bashrc"))]
        case "zsh":
            users_folder = environment.variables().get("ZDOTDIR", "")
            our_folder = script_file("zsh/.zshenv").parent
            env += [f"VAULTERM_ZDOTDIR={users_folder}", f"ZDOTDIR={our_folder}"]
            return [*env, shell, *login]
        case "fish":
            return [shell, *login, f"--init-command={fish_hooks()}"]
    return [shell, *login]


def run_first_script(plan: ShellPlan, folder: str | None, shell: str) -> str:
    """A script for sh that runs the plan's command, and then the line `shell` if one follows."""
    shell_after = "" if plan.request.transient else shell
    required_folder = "" if plan.request.folder_optional else folder or ""
    return script_with_arguments("run-first.sh", shell_after, required_folder, *plan.command)
