"""Tunnels as hosts.yaml, a form or the ssh config describes them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vaulterm.config import values
from vaulterm.config.hosts.targets import check_address, join_port, split_port
from vaulterm.config.models import TunnelSpec, TunnelType
from vaulterm.config.values import BadValue

_EVERY_INTERFACE = "0.0.0.0"
_FORWARDS: dict[str, TunnelType] = {
    "LocalForward": "local",
    "RemoteForward": "remote",
    "DynamicForward": "dynamic",
}


def _destination(value: object) -> str:
    text = values.line(value)
    if text.isdigit():
        return join_port("localhost", values.port(text))
    address, port = split_port(text)
    if port is None:
        raise BadValue(f"expected host:port, found {values.describe(text)}.")
    return join_port(address, port)


def _bind(value: object) -> str:
    return _EVERY_INTERFACE if value == "*" else check_address(value)


TUNNEL_KEYS: dict[str, values.Check] = {
    "name": values.name,
    "type": values.one_of("local", "remote", "dynamic"),
    "listen": values.port,
    "to": _destination,
    "bind": _bind,
    "autostart": values.switch,
    "follow": values.switch,
}
_check_keys = values.record(TUNNEL_KEYS)


def parse_tunnel(fields: object) -> TunnelSpec:
    """Check a tunnel's keys. A form's empty field counts as absent."""
    if isinstance(fields, Mapping):
        fields = {key: None if value == "" else value for key, value in fields.items()}
    given = {"type": "local", **_check_keys(fields)}
    if "listen" not in given:
        raise BadValue("a tunnel needs a port to listen on.", "listen")
    if given["type"] == "dynamic" and "to" in given:
        raise BadValue("a dynamic tunnel has no fixed destination.", "to")
    if given["type"] != "dynamic" and "to" not in given:
        raise BadValue(f"a {given['type']} tunnel needs a destination, as host:port.", "to")
    given.setdefault("name", f"Port {given['listen']}")
    return TunnelSpec(**given)


def tunnel_values(spec: TunnelSpec) -> dict[str, object]:
    """The keys that describe a tunnel in hosts.yaml, defaults left out."""
    fields = {key: getattr(spec, key) for key in TUNNEL_KEYS}
    return {key: value for key, value in fields.items() if value is not None and value is not False}


def check_tunnels(value: object) -> list[dict[str, object]]:
    specs = values.list_of(parse_tunnel)(value)
    names: set[str] = set()
    for index, spec in enumerate(specs):
        if spec.name in names:
            raise BadValue(f'there is already a tunnel named "{spec.name}".', index, "name")
        names.add(spec.name)
    return [tunnel_values(spec) for spec in specs]


def ssh_config_tunnels(options: Mapping[str, Sequence[str]]) -> list[TunnelSpec]:
    """The TCP forwards among ssh's options. Socket forwards and remote SOCKS are left out."""
    tunnels: dict[str, TunnelSpec] = {}
    for keyword, kind in _FORWARDS.items():
        for forward in options.get(keyword.lower(), ()):
            listen, _, to = re.sub(r"\[([^\]:]*)\]", r"\1", forward).partition(" ")
            bind, colon, port = listen.rpartition(":")
            fields = {"name": f"{keyword} {listen}", "type": kind, "listen": port, "to": to}
            if colon and bind != "localhost":
                fields["bind"] = bind or "*"
            try:
                spec = replace(parse_tunnel(fields), autostart=True, from_ssh_config=True)
            except BadValue:
                continue
            tunnels.setdefault(spec.name, spec)
    return list(tunnels.values())
