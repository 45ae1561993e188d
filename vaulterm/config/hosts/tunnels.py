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
    if text.startswith("/"):
        return text
    if text.isdigit():
        return join_port("localhost", values.port(text))
    address, port = split_port(text)
    if port is None:
        raise BadValue(f"expected host:port, found {values.describe(text)}.")
    return join_port(address, port)


def _listen(value: object) -> int | str:
    return values.line(value) if str(value).startswith("/") else values.port(value)


def _bind(value: object) -> str:
    return _EVERY_INTERFACE if value == "*" else check_address(value)


TUNNEL_KEYS: dict[str, values.Check] = {
    "name": values.name,
    "type": values.one_of("local", "remote", "dynamic"),
    "listen": _listen,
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
    if isinstance(path := given["listen"], str):
        if "bind" in given:
            raise BadValue("a Unix socket has no address to bind.", "bind")
        given = {
            "name": f"Socket {path.rpartition('/')[2]}",
            **given,
            "listen": 0,
            "listen_path": path,
        }
    given.setdefault("name", f"Port {given['listen']}")
    return TunnelSpec(**given)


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


def ssh_config_tunnels(
    options: Mapping[str, Sequence[str]], *, gateway_ports: bool
) -> tuple[list[TunnelSpec], bool]:
    """The forwards among ssh's options, and whether any is of a kind that is no tunnel of ours."""
    tunnels: dict[str, TunnelSpec] = {}
    odd = False
    for keyword, kind in _FORWARDS.items():
        for forward in options.get(keyword.lower(), ()):
            # `ssh -G` prints a forward to a Unix socket a second time, as a dynamic one.
            if kind == "dynamic" and any(
                each.startswith(f"{forward} ") for each in options.get("localforward", ())
            ):
                continue
            try:
                spec = _forward(keyword, forward, everywhere=gateway_ports and kind != "remote")
            except BadValue:
                odd = True
            else:
                tunnels.setdefault(spec.name, replace(spec, autostart=True, from_ssh_config=True))
    return list(tunnels.values()), odd


def _forward(keyword: str, text: str, *, everywhere: bool) -> TunnelSpec:
    # Paths are printed unquoted and may hold spaces, so the cut is before the last word or path.
    listen, *to = re.split(r" (?=/|\S+$)", re.sub(r"\[([^\]:]*)\]", r"\1", text), maxsplit=1)
    fields = {"name": f"{keyword} {listen}", "type": _FORWARDS[keyword], "to": "".join(to)}
    if listen.startswith("/"):
        return parse_tunnel(fields | {"listen": listen})
    bind, colon, port = listen.rpartition(":")
    if bind != "localhost" and (colon or everywhere):
        fields["bind"] = bind or "*"
    return parse_tunnel(fields | {"listen": port})
