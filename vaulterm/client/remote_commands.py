"""The hub's commands as a client knows them, without importing the hub or asking one."""

import json
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST = Path(__file__).with_name("remote_commands.json")  # scripts/reference.py writes it


class RemoteArgument(NamedTuple):
    name: str
    kind: str  # str, int, float, bool, list, Pane or Tab
    required: bool
    default: object = None
    help: str = ""
    choices: list[str] | None = None
    range: list[int] | None = None  # the least and the greatest value of a number


class RemoteCommand(NamedTuple):
    """One command in the hub. The fields mean what they do in the registry's `Command`."""

    route: str
    summary: str  # one line, for the command line's help
    description: str
    arguments: list[RemoteArgument]
    blocks: bool
    subcommand: str | None
    tool: dict[str, Any] | None

    def argument(self, name: str) -> RemoteArgument:
        return next(each for each in self.arguments if each.name == name)

    def in_path(self, argument: RemoteArgument) -> bool:
        return f"{{{argument.name}}}" in self.route


def parse_manifest(text: str) -> list[RemoteCommand]:
    records = json.loads(text)
    for record in records:
        record["arguments"] = [RemoteArgument(**each) for each in record["arguments"]]
    return [RemoteCommand(**record) for record in records]


REMOTE_COMMANDS = parse_manifest(MANIFEST.read_text("utf-8"))
BY_SUBCOMMAND = {each.subcommand: each for each in REMOTE_COMMANDS if each.subcommand}
