"""Built-in facts about particular commands: which are clients, and which serve web pages."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from vaulterm.smart.events import Listener, Process
from vaulterm.smart.programs.command_lines import argv_words, command_name

Family: TypeAlias = Literal[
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

_DATABASE_PORTS = frozenset(
    {1433, 1521, 2379, 2380, 3306, 5432, 5433, 5672, 6379, 7687, 9042, 9200, 9300, 11211, 27017}
)
# Debuggers, device bridges and reload channels: adb, JDWP, debugpy, Chrome, Node, Vite.
_TOOLING_PORTS = frozenset({5005, 5037, 5554, 5555, 5678, 9222, 9229, 9230, 24678})


def belongs_to(command: str, family: Family) -> bool:
    return command in family_tables()["families"][family]


@cache
def family_tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class Client(NamedTuple):
    """A process here through which a program elsewhere is seen."""

    name: str  # one of the names in families.toml, whatever the process calls itself
    kind: ClientKind
    process: Process


def name_of(process: Process) -> str:
    return command_name(next(iter(argv_words(process.argv)), ""))


def as_client(process: Process, among: Iterable[Process], executable: str = "") -> Client | None:
    """`executable` is the file that it runs, which shows a client under another name."""
    names = [name_of(process), command_name(executable)]
    if belongs_to(names[0].rstrip("0123456789."), "script_runners"):
        names += [
            n for n in map(command_name, process.argv[1:2]) if belongs_to(n, "scripted_clients")
        ]
    client = next((Client(name, kind, process) for name in names if (kind := _kind(name))), None)
    parents = (name_of(each) for each in among if each.pid == process.parent)
    return None if client and any(belongs_to(name, "ssh_users") for name in parents) else client


def _kind(command: str) -> ClientKind | None:
    if belongs_to(command, "remote_clients"):
        return "remote"
    return "container" if belongs_to(command, "container_clients") else None


def dev_server_ports(listeners: Iterable[Listener], program: str | None) -> tuple[int, ...]:
    """The ports worth opening in a browser, lowest first."""
    if program and belongs_to(program.partition(" ")[0], "non_web_servers"):
        return ()
    ports = {listener.port for listener in listeners} - _DATABASE_PORTS - _TOOLING_PORTS
    return tuple(sorted(port for port in ports if port < FIRST_EPHEMERAL_PORT))
