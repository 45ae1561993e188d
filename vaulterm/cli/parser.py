"""From the words of a command line to the handler that they name."""

import argparse
import importlib
import io
import shlex
import sys

from vaulterm import __version__
from vaulterm.cli.commands import COMMANDS, COMMANDS_BY_NAME, INSTANCE, Command


def run(words: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if words[0] == "--complete":
        from vaulterm.cli.completion import complete

        return complete(words[1:])
    if words[0] == "help":
        words = [*words[1:2], "--help"]
    try:
        command, arguments = _parse(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    module, function = command.handler.split(".")
    status = getattr(importlib.import_module(f"vaulterm.cli.{module}"), function)(arguments)
    return int(status or 0)


def _parse(words: list[str]) -> tuple[Command, argparse.Namespace]:
    listing = "\n".join(f"  {command.name:<12} {command.text}" for command in COMMANDS)
    parser = argparse.ArgumentParser(
        prog="vaulterm",
        usage="vaulterm [COMMAND ...]",
        description="An SSH client that knows what each pane is doing. With no command, it opens\n"
        f"on the Hosts page or where you left off.\n\ncommands:\n{listing}",
        epilog="`vaulterm COMMAND --help` says more about each.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"vaulterm {__version__}")
    parser.add_argument(INSTANCE.name, **INSTANCE.how)
    parser.add_argument("words", nargs=argparse.PARSER, metavar="COMMAND", help=argparse.SUPPRESS)
    outer = parser.parse_args(words, argparse.Namespace(instance=None))
    name, *rest = outer.words
    if name not in COMMANDS_BY_NAME:
        parser.error(f"there is no command {name!r}. {_advice(name)}")
    command = COMMANDS_BY_NAME[name]
    parser = argparse.ArgumentParser(
        prog=f"vaulterm {name}", description=command.text, allow_abbrev=False
    )
    for parameter in command.parameters:
        argument = parser.add_argument(parameter.name, **parameter.how)
        argument.required &= argument.nargs != argparse.REMAINDER  # which may be empty
    if command.name == "connect":
        return command, _parse_like_ssh(parser, rest)
    # Intermixed parsing lets options stand between arguments, but it mistakes `--`.
    parse = parser.parse_args if "--" in rest else parser.parse_intermixed_args
    return command, parse(rest, argparse.Namespace(instance=outer.instance))


def _parse_like_ssh(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Flags may follow the host too. The first other word begins the command."""
    arguments = argparse.Namespace()

    def parse(words: list[str]) -> None:
        if unknown := parser.parse_known_args(words, arguments)[1]:
            parser.error(
                f"there is no flag {unknown[0]}. Give any of ssh's options with -o, or in "
                "~/.ssh/config. `vaulterm doctor HOST` explains a login."
            )

    parse(words)
    later = arguments.command
    if later and later[0].startswith("-") and "--" not in words[: -len(later)]:
        # The command's first word falls into the host's place; a filler does if there is none.
        host = arguments.target
        parse([*later, "FILLER"])
        arguments.target, arguments.command = host, [arguments.target, *arguments.command][:-1]
    return arguments


def _advice(name: str) -> str:
    import difflib

    close = difflib.get_close_matches(name, COMMANDS_BY_NAME, n=1, cutoff=0.7)
    advice = f"Did you mean {close[0]}?" if close else "`vaulterm --help` lists them."
    return f"{advice} If it is a host: `vaulterm connect {shlex.quote(name)}`."
