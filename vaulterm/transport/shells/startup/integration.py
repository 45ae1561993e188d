"""The shell-integration line."""

from functools import cache

from vaulterm.transport.scripts import code_lines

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
