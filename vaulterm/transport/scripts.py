"""The shell scripts in remote_scripts/, and how to hand one to any login shell."""

import re
import shlex
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# What sh, fish and csh do not all take literally between single quotes.
_UNSAFE_IN_QUOTES = re.compile(rb"[^ -~]|['\\!]")


def script_path(name: str) -> Path:
    installed = _PACKAGE / "remote_scripts"
    return (installed if installed.is_dir() else _PACKAGE.parent / "remote_scripts") / name


@cache
def remote_script(name: str) -> str:
    return script_path(name).read_text(encoding="utf-8")


def code_lines(name: str) -> list[str]:
    """A script without its indentation, blank lines and whole-line comments."""
    lines = (line.strip() for line in remote_script(name).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def to_bytes(text: str) -> bytes:
    """Names that were not UTF-8 go back as they came. No argument can hold a NUL."""
    try:
        data = text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        data = text.encode("utf-8", "replace")
    return data.replace(b"\0", b"")


def script_with_arguments(name: str, *arguments: str) -> str:
    return "\n".join([f"set -- {shlex.join(arguments)}", *code_lines(name)])


def script_command(name: str, *arguments: str) -> str:
    """A command line that replaces sh, bash, zsh, fish or csh with a script run by sh."""
    script = to_bytes(script_with_arguments(name, *arguments))
    escaped = _UNSAFE_IN_QUOTES.sub(lambda match: b"\\0%03o" % match[0][0], script)
    return f"""exec sh -c 'eval "$(printf %b "$1")"' sh '{escaped.decode("ascii")}'"""
