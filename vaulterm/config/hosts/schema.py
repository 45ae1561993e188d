"""What hosts.yaml may hold."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias, get_args

from msgspec import Struct

from vaulterm.config import values
from vaulterm.config.hosts.targets import (
    check_address,
    check_container,
    check_user,
    join_port,
    parse_target,
    split_port,
)
from vaulterm.config.models import McpAccess, TunnelSpec
from vaulterm.config.values import BadValue

HostFields: TypeAlias = dict[str, Any]

MAX_JUMP_HOPS = 16
LOGIN_KEYS = ("address", "port", "identity_file", "jump", "forward_agent", "login")


def _check_destination(value: object) -> str:
    text = values.line(value)
    if text.startswith("/"):
        return text
    if text.isdigit():
        return join_port("localhost", values.port(text))
    address, port = split_port(text)
    if port is None:
        raise BadValue(f"expected host:port, found {values.describe(text)}.")
    return join_port(address, port)


def _check_listen(value: object) -> int | str:
    return values.line(value) if str(value).startswith("/") else values.port(value)


def _check_bind(value: object) -> str:
    return "0.0.0.0" if value == "*" else check_address(value)


TUNNEL_KEYS: dict[str, values.Validator] = {
    "name": values.name,
    "type": values.one_of("local", "remote", "dynamic"),
    "listen": _check_listen,
    "to": _check_destination,
    "bind": _check_bind,
    "autostart": values.switch,
    "follow": values.switch,
    "owner": values.whole_number(0, 2**32 - 1, "a user id"),
    "machine": values.line,
}
_check_tunnel_keys = values.record(TUNNEL_KEYS)


def parse_tunnel(fields: object) -> TunnelSpec:
    """Check a tunnel's keys. A form's empty field counts as absent."""
    if isinstance(fields, Mapping):
        fields = {key: None if value == "" else value for key, value in fields.items()}
    given = {"type": "local", **_check_tunnel_keys(fields)}
    if "listen" not in given:
        raise BadValue("a tunnel needs a port to listen on.", "listen")
    if given["type"] == "dynamic" and "to" in given:
        raise BadValue("a dynamic tunnel has no fixed destination.", "to")
    if given["type"] != "dynamic" and "to" not in given:
        raise BadValue(f"a {given['type']} tunnel needs a destination, as host:port.", "to")
    if isinstance(path := given["listen"], str):
        if "bind" in given:
            raise BadValue("a Unix socket has no address to bind.", "bind")
        given.setdefault("name", f"Socket {path.rpartition('/')[2]}")
        given |= {"listen": 0, "listen_path": path}
    given.setdefault("name", f"Port {given['listen']}")
    return TunnelSpec(**given)


def parse_tunnels(host: HostFields) -> tuple[TunnelSpec, ...]:
    return tuple(map(parse_tunnel, host.get("tunnels", ())))


def tunnel_values(spec: TunnelSpec) -> dict[str, object]:
    """The keys that describe a tunnel in hosts.yaml, defaults left out."""
    fields = {key: getattr(spec, key) for key in TUNNEL_KEYS}
    fields["listen"] = spec.listen_path or spec.listen
    return {key: value for key, value in fields.items() if value is not None and value is not False}


def check_tunnels(value: object) -> list[dict[str, object]]:
    specs = values.list_of(parse_tunnel)(value)
    names: set[str] = set()
    for index, spec in enumerate(specs):
        if spec.name in names:
            raise BadValue(f'there is already a tunnel named "{spec.name}".', index, "name")
        names.add(spec.name)
    return [tunnel_values(spec) for spec in specs]


def split_jump(jump: str | None) -> list[str]:
    if not jump or jump.lower() == "none":
        return []
    return [hop.strip() for hop in jump.split(",")]


def _check_jump(value: object) -> str:
    return ", ".join(values.list_of(values.name)(value))


def _check_key_file(value: object) -> str | list[str]:
    files = values.list_of(values.line)(value)
    return files[0] if len(files) == 1 else files


def _check_variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(value)):
        raise BadValue("a variable's name is letters, digits and underscores.")
    return str(value)


def _check_env(value: object) -> dict[str, str]:
    variables = values.named(values.optional(values.text), _check_variable)(value)
    return {name: text or "" for name, text in variables.items()}


def _check_tags(value: object) -> list[str]:
    if isinstance(value, str):
        value = [tag for tag in value.split(",") if tag.strip()]
    return values.list_of(values.name)(value)


GROUP_KEYS: dict[str, values.Validator] = {
    "port": values.port,
    "user": check_user,
    "identity_file": _check_key_file,
    "jump": _check_jump,
    "smart_panes": values.switch,
    "probe": values.switch,
    "shell_integration": values.switch,
    "startup": values.text,
    "env": _check_env,
    "keep_session": values.switch,
    "forward_agent": values.switch,
    "auto_forward": values.switch,
    "login": values.one_of("auto", "builtin", "openssh"),
    "allow_mcp": values.one_of(*get_args(McpAccess)),
    "scheme": values.name,
    "tags": _check_tags,
}
HOST_KEYS: dict[str, values.Validator] = {
    "address": check_address,
    "group": values.name,
    "container": check_container,
    "via": values.name,
    "runtime": values.one_of("docker", "podman", "kubectl"),
    **GROUP_KEYS,
    "tunnels": check_tunnels,
}
FILE_KEYS: dict[str, values.Validator] = {
    "groups": values.named(values.record(GROUP_KEYS)),
    "hosts": values.named(values.record(HOST_KEYS)),
    "snippets": values.named(values.text),
}


class HostsFile(Struct, frozen=True):
    """The checked content of hosts.yaml."""

    groups: dict[str, HostFields]
    hosts: dict[str, HostFields]
    snippets: dict[str, str]

    @property
    def sections(self) -> dict[str, dict[str, HostFields]]:
        return {"groups": self.groups, "hosts": self.hosts}

    def values_of(self, name: str) -> HostFields:
        """A host's own values over its group's."""
        host = self.hosts.get(name, {})
        group = self.group_values_for(name, host.get("group"))
        if "container" in host:  # a group's account and route are for logins
            group = {key: group[key] for key in group.keys() - {"user", *LOGIN_KEYS}}
        merged = group | host
        if "env" in group and "env" in host:
            merged["env"] = group["env"] | host["env"]
        return merged

    def group_values_for(self, name: str, group: str | None) -> HostFields:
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
    for section, entries in file.sections.items():
        for name, fields in entries.items():
            try:
                for hop in split_jump(fields.get("jump")):
                    file.hop_host(hop)
            except BadValue as error:
                raise BadValue(error.problem, section, name, "jump") from None
    for name, fields in file.hosts.items():
        if (group := fields.get("group")) and group not in file.groups:
            advice = values.suggestion(group, file.groups) or ' Add it under "groups".'
            raise BadValue(f'there is no group "{group}".{advice}', "hosts", name, "group")
    for name in file.hosts:
        _check_container_keys(file, name)
        _check_route(file, name)
    return file


def _check_container_keys(file: HostsFile, name: str) -> None:
    fields = file.hosts[name]
    for key in fields:
        if key in LOGIN_KEYS and "container" in fields:
            raise BadValue("a container has no login. Set this on its host.", "hosts", name, key)
        if key in ("via", "runtime") and "container" not in fields:
            raise BadValue("this needs a `container`.", "hosts", name, key)
    if "container" in file.hosts.get(via := fields.get("via", ""), ()):
        raise BadValue(f'"{via}" is itself a container.', "hosts", name, "via")


def _check_route(file: HostsFile, name: str) -> None:
    route = [name]
    while hops := split_jump(file.values_of(route[-1]).get("jump")):
        route.append(file.hop_host(hops[0]))
        if route[-1] in route[:-1]:
            raise BadValue(f"the jumps form a loop: {' → '.join(route)}.", "hosts", name, "jump")
        if len(route) > MAX_JUMP_HOPS + 1:
            raise BadValue(f"there are more than {MAX_JUMP_HOPS} jumps.", "hosts", name, "jump")
