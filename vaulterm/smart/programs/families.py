"""Built-in facts about commands: which are clients or web servers, and how shells read options."""

import tomllib
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from vaulterm.smart.events import ListeningSocket, Process
from vaulterm.smart.programs.command_lines import argv_words, command_name

ProgramFamily: TypeAlias = Literal[
    "remote_clients",
    "container_clients",
    "scripted_clients",
    "script_runners",
    "ssh_users",
    "script_shells",
    "non_web_servers",
]
ClientKind: TypeAlias = Literal["remote", "container"]

FIRST_EPHEMERAL_PORT = 32768

_COMMAND_OPTIONS = ("--command", "--commands")
_DATABASE_PORTS = frozenset(
    {1433, 1521, 2379, 2380, 3306, 5432, 5433, 5672, 6379, 7687, 9042, 9200, 9300, 11211, 27017}
)
# Debuggers, device bridges and reload channels: adb, JDWP, debugpy, Chrome, Node, Vite.
_TOOLING_PORTS = frozenset({5005, 5037, 5554, 5555, 5678, 9222, 9229, 9230, 24678})


def belongs_to(command: str, family: ProgramFamily) -> bool:
    return command in _load_families()["families"][family]


@cache
def _load_families() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class ClientProcess(NamedTuple):
    """A process such as ssh or docker, which shows a program that runs somewhere else."""

    name: str  # one of the names in families.toml, whatever the process calls itself
    kind: ClientKind
    process: Process


def process_name(process: Process) -> str:
    return command_name(next(iter(argv_words(process.argv)), ""))


def as_client(
    process: Process, among: Iterable[Process], executable: str = ""
) -> ClientProcess | None:
    """The process as a client, if it is one. `executable` reveals one under another name."""
    names = [process_name(process), command_name(executable)]
    if belongs_to(names[0].rstrip("0123456789."), "script_runners"):
        names += [
            n for n in map(command_name, process.argv[1:2]) if belongs_to(n, "scripted_clients")
        ]
    parents = (process_name(each) for each in among if each.pid == process.parent)
    for name in names:
        if (remote := belongs_to(name, "remote_clients")) or belongs_to(name, "container_clients"):
            is_tool = any(belongs_to(parent, "ssh_users") for parent in parents)
            return (
                None
                if is_tool
                else ClientProcess(name, "remote" if remote else "container", process)
            )
    return None


def dev_server_ports(listeners: Iterable[ListeningSocket], program: str | None) -> tuple[int, ...]:
    """The ports worth opening in a browser, lowest first."""
    if program and belongs_to(program.partition(" ")[0], "non_web_servers"):
        return ()
    ports = {listener.port for listener in listeners} - _DATABASE_PORTS - _TOOLING_PORTS
    return tuple(sorted(port for port in ports if port < FIRST_EPHEMERAL_PORT))


class ShellSyntax(NamedTuple):
    """How a shell reads its own arguments. families.toml explains the fields."""

    value_letters: str = ""
    value_options: tuple[str, ...] = ()
    attached_values: bool = False
    attached_command: bool = False
    stdin_option: bool = True


class ShellInvocation(NamedTuple):
    """What a shell's arguments tell it to run. With neither field, it reads its input."""

    command: str | None = None
    script: tuple[str, ...] = ()  # and its arguments

    @property
    def reads_input(self) -> bool:
        return self.command is None and not self.script


def parse_shell_arguments(
    shell: str, arguments: Sequence[str], extra_options: Collection[str] = ()
) -> ShellInvocation:
    """Read what a shell's arguments run. `extra_options` take a value, by a user's rule."""
    shells = _load_families()["shells"]
    syntax = ShellSyntax(**shells.get(shell, shells["sh"]))
    words, flags = list(arguments), ""
    while words and words[0].startswith(("-", "+")):
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word in ("-", "--"):
            break
        if name in _COMMAND_OPTIONS:
            return ShellInvocation(value if equals else "".join(words[:1]))
        if word in syntax.value_options or word in extra_options:
            del words[:1]
            continue
        if word.startswith("--"):
            continue
        for index, letter in enumerate(word[1:], 2):
            attached = word[index:] if syntax.attached_values else ""
            if letter == "c" and syntax.attached_command and attached:
                return ShellInvocation(attached)
            if letter not in syntax.value_letters:
                flags += letter
            elif attached:
                break
            else:
                del words[:1]
    if "c" in flags:
        return ShellInvocation("".join(words[:1]))
    operands_are_parameters = "s" in flags and syntax.stdin_option
    return ShellInvocation(script=() if operands_are_parameters else tuple(words))
