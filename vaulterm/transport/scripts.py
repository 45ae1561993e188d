"""The shell scripts in remote_scripts/, and how to hand one to any login shell."""

import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from vaulterm.base.attach_protocol import RUNNING_BUILD, was_replaced
from vaulterm.base.patterns import regex
from vaulterm.config.files import write_atomically
from vaulterm.config.paths import Paths
from vaulterm.transport.errors import MachineError

_PACKAGE = Path(__file__).resolve().parent.parent
# What sh, fish and csh do not all take literally between single quotes.
_UNSAFE_IN_QUOTES = regex(rb"[^ -~]|['\\!]")
_UNPASSABLE = regex(r"[\0\ud800-\udc7f\udd00-\udfff]")  # JSON can hold these
# A script for `sh -c` that has the account's own shell run the line in its first argument.
RUN_IN_USER_SHELL = 'exec "${SHELL:-/bin/sh}" -c "$1"'


def script_path(name: str) -> Path:
    installed = _PACKAGE / "remote_scripts"
    return (installed if installed.is_dir() else _PACKAGE.parent / "remote_scripts") / name


@cache
def remote_script(name: str) -> str:
    return script_path(name).read_text(encoding="utf-8")


def read_all_scripts() -> None:
    """Cache every script, so that an upgrade changes none of them for this process."""
    folder = script_path("")
    for path in filter(Path.is_file, folder.rglob("*")):
        remote_script(str(path.relative_to(folder)))


def script_file(name: str) -> Path:
    """The script as a file for a local shell to read, also once an upgrade has replaced it."""
    if not was_replaced():
        return script_path(name)
    copy = Paths.from_environment().state_dir / "scripts" / RUNNING_BUILD / name
    if not copy.exists():
        write_atomically(copy, remote_script(name))
    return copy


def code_lines(name: str) -> list[str]:
    """A script without its indentation, blank lines and whole-line comments."""
    lines = (line.strip() for line in remote_script(name).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def to_bytes(text: str) -> bytes:
    """Encode text, giving back the original bytes of names that were not UTF-8."""
    return text.encode(errors="surrogateescape")


def shell_join(words: Iterable[str]) -> str:
    """The words as sh will read them back."""
    if _UNPASSABLE.search(line := shlex.join(words)):
        raise MachineError("A command cannot hold a NUL character, or half of a Unicode one.")
    return line


def escaped_for_printf(data: bytes, also: bytes = b"") -> bytes:
    """Text from which `printf %b` makes the data, and which a shell's variable holds unchanged."""
    data = data.replace(b"\\", b"\\\\")
    for byte in b"\0\1\x7f" + also:
        data = data.replace(bytes([byte]), b"\\0%03o" % byte)
    return data


def script_with_arguments(name: str, *arguments: str) -> str:
    return "\n".join([f"set -- {shell_join(arguments)}", *code_lines(name)])


def script_argv(name: str, *arguments: str) -> list[str]:
    """A script with its arguments, for `Machine.run`."""
    return ["sh", "-c", script_with_arguments(name, *arguments)]


def script_command(name: str, *arguments: str) -> str:
    """A script with its arguments, as a line for any login shell."""
    return sh_command(script_with_arguments(name, *arguments))


def sh_command(script: str) -> str:
    """A command line that replaces sh, bash, zsh, fish or csh with a script run by sh."""
    escaped = _UNSAFE_IN_QUOTES.sub(lambda match: b"\\0%03o" % match[0][0], to_bytes(script))
    return f"""exec sh -c 'eval "$(printf %b "$1")"' sh '{escaped.decode("ascii")}'"""
