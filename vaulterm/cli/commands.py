"""The commands and their arguments. Help and shell completion are made from these."""

import argparse
from dataclasses import dataclass
from typing import Any

from vaulterm.base.operations import READ, SEND, WAIT, Operation, Value


class Parameter:
    """What `add_argument` takes, and what to offer for it: words, or the name of a list."""

    def __init__(self, name: str, text: str, offer: str | tuple[str, ...] = (), **how: Any) -> None:
        self.name = name
        self.is_option = name.startswith("-")
        self.takes_value = how.get("action") in (None, "append")
        self.offer: str | tuple[str, ...] = how.get("choices", offer)
        self.how = {"help": text, **how}


@dataclass(frozen=True)
class Command:
    """One word after `vaulterm`."""

    name: str
    text: str
    handler: str  # a module of this package, and a function in it
    parameters: tuple[Parameter, ...] = ()


def _switch(name: str, text: str) -> Parameter:
    return Parameter(name, text, action="store_true")


def _optional(name: str, text: str, offer: str) -> Parameter:
    return Parameter(name, text, offer, nargs="?", metavar=name.upper())


def _ssh_flag(name: str, text: str, value: str | None = None) -> Parameter:
    """These are collected in order, each as one word."""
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
INSTANCE = Parameter(
    "--instance", "which running app to ask", "instances", metavar="ID", default=argparse.SUPPRESS
)
JSON = _switch("--json", "print JSON")
PANE = Parameter("pane", "a pane's id, or a tab's for its focused pane", "panes", metavar="PANE")


def _parameter(value: Value) -> Parameter:
    flag = f"--{value.name}"
    if value.choices:
        text = f"{value.text}: {', '.join(value.choices)}; commas join several"
        return Parameter(flag, text, value.choices, required=value.required)
    if value.required:
        text = f"{value.text}; put -- before it if it starts with a dash"
        return Parameter(value.name, text, metavar=value.name.upper())
    return (
        _switch(flag, value.text)
        if value.kind is bool
        else Parameter(flag, value.text, metavar="N")
    )


def _on_a_pane(operation: Operation, *more: Parameter) -> Command:
    parameters = (PANE, *map(_parameter, operation.values), *more, INSTANCE)
    return Command(operation.name, operation.text, f"driving.{operation.name}", parameters)


COMMANDS = (
    Command(
        "connect",
        "open the app with a tab on a host",
        "launch.connect",
        (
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
            Parameter("target", "a saved host, or [user@]address[:port]", "hosts", metavar="HOST"),
            Parameter("command", "run this in place of a shell", nargs="...", metavar="COMMAND"),
        ),
    ),
    Command("local", "open the app with a local shell", "launch.local"),
    Command("demo", "open the app on a built-in SSH server", "launch.demo"),
    Command("start", "start the hub in the background, with no window", "launch.start"),
    Command("stop", "end the hub, and all but its kept sessions", "launch.stop", (INSTANCE,)),
    Command("hosts", "list the saved hosts", "listing.hosts", (JSON, INSTANCE)),
    Command(
        "tunnels",
        "list the tunnels, or start one without the app",
        "listing.tunnels",
        (
            Parameter("action", "run a tunnel until Ctrl-C", nargs="?", choices=("start",)),
            _optional("host", "the saved host that has it", "hosts"),
            _optional("name", "the tunnel's name", "tunnels"),
            JSON,
            INSTANCE,
        ),
    ),
    Command("panes", "list the running app's panes", "listing.panes", (JSON, INSTANCE)),
    Command("instances", "list the running hubs", "listing.instances", (JSON,)),
    Command(
        "sessions",
        "list a host's kept sessions",
        "sessions.sessions",
        (
            Parameter("host", "a saved host, or [user@]address[:port]", "hosts", metavar="HOST"),
            JSON,
        ),
    ),
    Command(
        "do",
        "run a Command Center command, or list them",
        "driving.do",
        (
            _optional("command", "such as tab.new", "commands"),
            Parameter("args", "its arguments", "hosts", nargs="*", metavar="ARG", default=[]),
            Parameter("--pane", "work on this pane or tab, not the focused one", "panes"),
            JSON,
            INSTANCE,
        ),
    ),
    _on_a_pane(SEND),
    _on_a_pane(READ),
    _on_a_pane(WAIT, _switch("--exit-code", "print only the exit code; fail if it is unknown")),
    Command(
        "explain",
        "show the evidence behind a pane's program and state",
        "driving.explain",
        (PANE, JSON, INSTANCE),
    ),
    Command("events", "print each change as a line of JSON", "driving.events", (INSTANCE,)),
    Command("mcp", "serve MCP on standard input and output", "launch.mcp", (INSTANCE,)),
    Command(
        "agent-event",
        "report an agent's state, from its hooks",
        "launch.agent_event",
        (Parameter("state", "what it is doing", choices=("waiting", "done", "failed", "working")),),
    ),
    Command(
        "hooks",
        "add or remove Claude Code's hooks",
        "hooks.hooks",
        (
            Parameter("action", "add them or remove them", choices=("install", "uninstall")),
            Parameter("--host", "on this host, not this computer", "hosts", metavar="NAME"),
            _switch("--yes", "do not ask before changing the host's files"),
        ),
    ),
    Command(
        "doctor",
        "check a connection and its smart features, or this computer",
        "doctor.doctor",
        (_optional("name", "a saved host, or [user@]address[:port]", "hosts"),),
    ),
    Command(
        "completion",
        "print the completion script for a shell",
        "completion.script",
        (Parameter("shell", "the shell", choices=("bash", "zsh", "fish")),),
    ),
)
COMMANDS_BY_NAME = {command.name: command for command in COMMANDS}
