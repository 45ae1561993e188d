"""What hosts.yaml may hold."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from vaulterm.config import values
from vaulterm.config.hosts.targets import check_address, check_user, parse_target
from vaulterm.config.hosts.tunnels import check_tunnels
from vaulterm.config.values import BadValue

Values: TypeAlias = dict[str, Any]

MAX_JUMP_HOPS = 16


def split_jump(jump: str | None) -> list[str]:
    if not jump or jump.lower() == "none":
        return []
    return [hop.strip() for hop in jump.split(",")]


def _jump(value: object) -> str:
    return ", ".join(values.list_of(values.name)(value))


def _identity_file(value: object) -> str | list[str]:
    files = values.list_of(values.line)(value)
    return files[0] if len(files) == 1 else files


def _variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(value)):
        raise BadValue("a variable's name is letters, digits and underscores.")
    return str(value)


def _env(value: object) -> dict[str, str]:
    variables = values.named(values.optional(values.text), _variable)(value)
    return {name: text or "" for name, text in variables.items()}


def _tags(value: object) -> list[str]:
    if isinstance(value, str):
        value = [tag for tag in value.split(",") if tag.strip()]
    return values.list_of(values.name)(value)


GROUP_KEYS: dict[str, values.Check] = {
    "port": values.port,
    "user": check_user,
    "identity_file": _identity_file,
    "jump": _jump,
    "shell_integration": values.switch,
    "startup": values.text,
    "env": _env,
    "keep_session": values.switch,
    "forward_agent": values.switch,
    "auto_forward": values.switch,
    "login": values.one_of("auto", "builtin", "openssh"),
    "allow_mcp": values.mcp_access,
    "scheme": values.name,
    "tags": _tags,
}
HOST_KEYS: dict[str, values.Check] = {
    "address": check_address,
    "group": values.name,
    **GROUP_KEYS,
    "tunnels": check_tunnels,
}
FILE_KEYS: dict[str, values.Check] = {
    "groups": values.named(values.record(GROUP_KEYS)),
    "hosts": values.named(values.record(HOST_KEYS)),
    "snippets": values.named(values.text),
}


@dataclass(frozen=True, slots=True)
class HostsFile:
    groups: dict[str, Values]
    hosts: dict[str, Values]
    snippets: dict[str, str]

    def settled(self, name: str) -> Values:
        """A host's own values over its group's."""
        own = self.hosts.get(name, {})
        group = self.group_values_for(name, own.get("group"))
        merged = group | own
        if "env" in group and "env" in own:
            merged["env"] = group["env"] | own["env"]
        return merged

    def group_values_for(self, name: str, group: str | None) -> Values:
        shared = self.groups.get(group or "", {})
        hops = split_jump(shared.get("jump"))
        # A bastion may belong to the group that jumps through it.
        if name in (hosts := [self.hop_host(hop) for hop in hops]):
            shared = {key: value for key, value in shared.items() if key != "jump"}
            if before := hops[: hosts.index(name)]:
                shared["jump"] = ", ".join(before)
        return shared

    def hop_host(self, hop: str) -> str:
        """The name in a hop, without any user or port."""
        return hop if hop in self.hosts else parse_target(hop).address


def check_hosts_file(data: object) -> HostsFile:
    given = values.document(FILE_KEYS)(data)
    file = HostsFile(given.get("groups", {}), given.get("hosts", {}), given.get("snippets", {}))
    for kind, entries in (("groups", file.groups), ("hosts", file.hosts)):
        for name, own in entries.items():
            try:
                for hop in split_jump(own.get("jump")):
                    file.hop_host(hop)
            except BadValue as error:
                raise BadValue(error.problem, kind, name, "jump") from None
    for name, own in file.hosts.items():
        if (group := own.get("group")) and group not in file.groups:
            advice = values.suggestion(group, file.groups) or ' Add it under "groups".'
            raise BadValue(f'there is no group "{group}".{advice}', "hosts", name, "group")
    for name in file.hosts:
        _check_route(file, name)
    return file


def _check_route(file: HostsFile, name: str) -> None:
    route = [name]
    while hops := split_jump(file.settled(route[-1]).get("jump")):
        route.append(file.hop_host(hops[0]))
        if route[-1] in route[:-1]:
            raise BadValue(f"the jumps form a loop: {' → '.join(route)}.", "hosts", name, "jump")
        if len(route) > MAX_JUMP_HOPS + 1:
            raise BadValue(f"there are more than {MAX_JUMP_HOPS} jumps.", "hosts", name, "jump")
