"""The subcommands and their arguments, and the parser and help that are made from them."""

import argparse
import importlib
import shlex
from typing import Any

from vaulterm import __version__
from vaulterm.client.remote_commands import BY_SUBCOMMAND, RemoteArgument, RemoteCommand


class Parameter:
    """One argument or flag of a subcommand.

    `options` go to `add_argument`. `completions` is the words to offer, or the name of a list.
    """

    def __init__(
        self, name: str, text: str, completions: str | tuple[str, ...] = (), **options: Any
    ) -> None:
        self.name = name
        self.is_option = name.startswith("-")
        self.takes_value = options.get("action") in (None, "append")
        self.completions: str | tuple[str, ...] = options.get("choices", completions)
        self.options = {"help": text, **options}
        if not self.is_option and "choices" not in options:
            self.options.setdefault("metavar", name.upper())


class Subcommand:
    """One word after `vaulterm`. `handler` is a module of this package, and a function in it."""

    def __init__(self, name: str, text: str, handler: str, *parameters: Parameter) -> None:
        self.name = name
        self.text = text
        self.handler = handler
        self.parameters = parameters


def _boolean_flag(name: str, text: str) -> Parameter:
    return Parameter(name, text, action="store_true")


def _ssh_flag(name: str, text: str, value: str | None = None) -> Parameter:
    """A flag of ssh's. All of them are collected in `flags`, in order, each as one word."""
    if value is None:
        return Parameter(name, text, dest="flags", action="append_const", const=name)
    return Parameter(name, text, dest="flags", action="append", metavar=value, type=name.__add__)


SSH_SWITCHES = {
    "-A": "forward the SSH agent",
    "-a": "do not forward it",
    "-X": "forward X11",
    "-Y": "forward X11, and trust the server's programs",
    "-x": "do not forward X11",
    "-K": "log in with Kerberos, and delegate the ticket",
    "-k": "do not delegate it",
    "-N": "start no shell, only the tunnels",
    "-T": "ask for no terminal",
    "-g": "let other computers use the forwarded ports",
    "-C": "compress",
    "-q": "show no banner",
    "-4": "use only IPv4",
    "-6": "use only IPv6",
}
HOST_HELP = "a saved host, or [user@]address[:port]"
INSTANCE = Parameter(
    "--instance", "which running app to ask", "instances", metavar="ID", default=argparse.SUPPRESS
)
JSON = _boolean_flag("--json", "print JSON")
EXIT_CODE = _boolean_flag("--exit-code", "print only the exit code; fail if it is unknown")
# The hub's subcommands that have a handler of their name in scripting.py, and its further flags.
# Any other prints its result as `do` does.
OWN_HANDLERS = {
    "panes": (JSON,),
    "send": (),
    "read": (),
    "wait": (EXIT_CODE,),
    "explain": (JSON,),
    "events": (),
    "inbox": (JSON,),
    "answer": (),
    "diff": (JSON,),
}


def _remote_parameter(command: RemoteCommand, argument: RemoteArgument) -> Parameter:
    name, text = argument.name, argument.help
    flag = f"--{name.replace('_', '-')}"
    if argument.kind in ("Pane", "Tab"):
        text = text or "a pane's id, or a tab's for its focused pane"
        return Parameter(name if argument.required else flag, text, "panes", metavar=name.upper())
    if command.in_path(argument):
        return Parameter(name, text)
    if argument.choices:
        several = "; commas join several" if argument.kind == "list" else ""
        text = f"{text or name}: {', '.join(argument.choices)}{several}"
        return Parameter(flag, text, tuple(argument.choices), required=argument.required)
    if argument.kind == "bool" and argument.default is False:
        return _boolean_flag(flag, text)
    if argument.kind == "bool":
        return Parameter(flag, text, action=argparse.BooleanOptionalAction)
    if argument.kind == "list":
        return Parameter(name, text, nargs="+" if argument.required else "*")
    if argument.required:
        return Parameter(name, f"{text or name}; put -- before it if it starts with a dash")
    return Parameter(flag, text, metavar="N" if argument.range else name.upper())


def remote_subcommand(name: str, command: RemoteCommand) -> Subcommand:
    declared = (_remote_parameter(command, each) for each in command.arguments)
    handler = name if name in OWN_HANDLERS else "print_result"
    parameters = (*declared, *OWN_HANDLERS.get(name, (JSON,)), INSTANCE)
    return Subcommand(name, command.summary, f"scripting.{handler}", *parameters)


COMMANDS = (
    Subcommand(
        "connect",
        "open the app with a tab on a host",
        "launch.connect",
        Parameter("-p", "the port", metavar="PORT", dest="port"),
        Parameter("-l", "the user to log in as", metavar="USER", dest="user"),
        Parameter("-i", "a private key", metavar="KEY", dest="keys", action="append"),
        Parameter("-J", "jump through these hosts", "hosts", metavar="JUMP", dest="jump"),
        _ssh_flag("-L", "forward a port here to the server", "[BIND:]PORT:HOST:PORT"),
        _ssh_flag("-R", "forward a port on the server to here", "[BIND:]PORT:HOST:PORT"),
        _ssh_flag("-D", "run a SOCKS proxy", "[BIND:]PORT"),
        _ssh_flag("-o", "an option as in ~/.ssh/config", "KEYWORD=VALUE"),
        *(_ssh_flag(name, text) for name, text in SSH_SWITCHES.items()),
        Parameter("-t", "accepted as in ssh; a pane is always a terminal", action="count"),
        Parameter("target", HOST_HELP, "hosts", metavar="HOST"),
        Parameter("command", "run this in place of a shell", nargs="..."),
    ),
    Subcommand("local", "open the app with a local shell", "launch.launch"),
    Subcommand(
        "open",
        "open the app with a project",
        "launch.open_project",
        Parameter("name", "as in projects/NAME.yaml", "projects"),
    ),
    Subcommand("demo", "open the app on a built-in SSH server", "launch.launch"),
    Subcommand("start", "start the hub in the background, with no window", "launch.launch"),
    Subcommand("stop", "end the hub, and all but its kept sessions", "scripting.stop", INSTANCE),
    Subcommand("hosts", "list the saved hosts", "hosts.hosts", JSON, INSTANCE),
    Subcommand(
        "tunnels",
        "list the tunnels, or start one without the app",
        "hosts.tunnels",
        Parameter("action", "run a tunnel until Ctrl-C", nargs="?", choices=("start",)),
        Parameter("host", "the saved host that has it", "hosts", nargs="?"),
        Parameter("name", "the tunnel's name", "tunnels", nargs="?"),
        JSON,
        INSTANCE,
    ),
    Subcommand("instances", "list the running hubs", "scripting.instances", JSON),
    Subcommand(
        "sessions",
        "list a host's kept sessions",
        "hosts.running.sessions",
        Parameter("host", HOST_HELP, "hosts"),
        JSON,
    ),
    Subcommand(
        "exec",
        "run a command on many hosts at once",
        "exec.execute",
        Parameter("hosts", "names, patterns, @group and tag:name, joined by commas", "hosts"),
        Parameter(
            "command",
            "after --: one line for the host's shell, or a program and its arguments",
            nargs="+",
        ),
        Parameter("--timeout", "give each host this many seconds", metavar="N", type=float),
        Parameter("--parallel", "at most this many hosts at a time", metavar="N", type=int),
        JSON,
        INSTANCE,
    ),
    Subcommand(
        "containers",
        "list the running containers of a host, or of this computer",
        "hosts.running.containers",
        Parameter("host", HOST_HELP, "hosts", nargs="?"),
        JSON,
    ),
    Subcommand(
        "do",
        "run a Command Center command, or list them",
        "scripting.do",
        Parameter("command", "such as tab.new", "commands", nargs="?"),
        Parameter("args", "its arguments", "hosts", nargs="*", metavar="ARG", default=[]),
        Parameter("--pane", "work on this pane or tab, not the focused one", "panes"),
        JSON,
        INSTANCE,
    ),
    *(remote_subcommand(name, command) for name, command in BY_SUBCOMMAND.items()),
    Subcommand("mcp", "serve MCP on standard input and output", "launch.mcp", INSTANCE),
    Subcommand(
        "agent-event",
        "report an agent's state, from its hooks",
        "launch.agent_event",
        Parameter("state", "what it is doing", choices=("waiting", "done", "failed", "working")),
    ),
    Subcommand(
        "hooks",
        "add or remove Claude Code's hooks",
        "hooks.hooks",
        Parameter("action", "add them or remove them", choices=("install", "uninstall")),
        Parameter("--host", "on this host, not this computer", "hosts", metavar="NAME"),
        _boolean_flag("--yes", "do not ask before changing the host's files"),
    ),
    Subcommand(
        "doctor",
        "check a connection and its smart features, or this computer",
        "doctor.doctor",
        Parameter("name", HOST_HELP, "hosts", nargs="?"),
        _boolean_flag("--self-test", "try the main features here, on an embedded server"),
    ),
    Subcommand(
        "completion",
        "print the completion script for a shell",
        "completion.script",
        Parameter("shell", "the shell", choices=("bash", "zsh", "fish")),
    ),
)
COMMANDS_BY_NAME = {command.name: command for command in COMMANDS}


def run(words: list[str]) -> int:
    if words[0] == "help":
        words = [*words[1:2], "--help"]
    try:
        command, arguments = _parse_command_line(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    module, function = command.handler.rsplit(".", 1)
    status = getattr(importlib.import_module(f"vaulterm.cli.{module}"), function)(arguments)
    return int(status or 0)


def _parse_command_line(words: list[str]) -> tuple[Subcommand, argparse.Namespace]:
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
    parser.add_argument(INSTANCE.name, **INSTANCE.options)
    parser.add_argument("words", nargs=argparse.PARSER, metavar="COMMAND", help=argparse.SUPPRESS)
    outer = parser.parse_args(words, argparse.Namespace(instance=None))
    name, *rest = outer.words
    if name not in COMMANDS_BY_NAME:
        parser.error(f"there is no command {name!r}. {_advice_for_unknown(name)}")
    command = COMMANDS_BY_NAME[name]
    parser = argparse.ArgumentParser(
        prog=f"vaulterm {name}", description=command.text, allow_abbrev=False
    )
    for parameter in command.parameters:
        argument = parser.add_argument(parameter.name, **parameter.options)
        argument.required &= argument.nargs != argparse.REMAINDER  # which may be empty
    if command.name == "connect":
        return command, _parse_like_ssh(parser, rest)
    if command.name == "exec":
        return command, _parse_before_command(parser, rest, outer.instance)
    # Intermixed parsing lets options stand between arguments, but it mistakes `--`.
    parse = parser.parse_args if "--" in rest else parser.parse_intermixed_args
    return command, parse(rest, argparse.Namespace(subcommand=name, instance=outer.instance))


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
        arguments.command = [arguments.target, *arguments.command][:-1]
        arguments.target = host
    return arguments


def _parse_before_command(
    parser: argparse.ArgumentParser, words: list[str], instance: str | None
) -> argparse.Namespace:
    """All that follows the first `--` is the command, untouched: argparse would drop a second."""
    dashes = words.index("--") if "--" in words else len(words)
    command = words[dashes + 1 :]
    arguments = argparse.Namespace(instance=instance)
    parser.parse_intermixed_args([*words[:dashes], *(["FILLER"] if command else [])], arguments)
    if len(arguments.command) > 1 or not command:
        parser.error("put the hosts, joined by commas, before -- and the command after it")
    arguments.command = command
    return arguments


def _advice_for_unknown(name: str) -> str:
    import difflib

    close = difflib.get_close_matches(name, COMMANDS_BY_NAME, n=1, cutoff=0.7)
    advice = f"Did you mean {close[0]}?" if close else "`vaulterm --help` lists them."
    return f"{advice} If it is a host: `vaulterm connect {shlex.quote(name)}`."
