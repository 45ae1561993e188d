"""Quick-connect targets, and the address and user names that are safe to hand to ssh."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from vaulterm.config import values
from vaulterm.config.values import BadValue, describe

# Both can end up in the user's ProxyCommand or `Match exec`, which a shell runs.
_HOST_NAME = re.compile(r"\w[\w.+=/~^-]*")
_UNSAFE_USER = re.compile(r"""^-|\s-|['"`;&<>|(){}]|\$.|\\$""")


class Target(NamedTuple):
    user: str | None
    address: str
    port: int | None


def _is_ipv6(text: str) -> bool:
    import ipaddress

    try:
        zone = ipaddress.IPv6Address(text).scope_id
    except ValueError:
        return False
    return zone is None or bool(_HOST_NAME.fullmatch(zone))


def check_address(value: object) -> str:
    text = values.name(value)
    if _HOST_NAME.fullmatch(text):
        return text
    bare = text[1:-1] if text[0] + text[-1] == "[]" else text
    if _is_ipv6(bare):
        return bare
    advice = " The user and the port are given separately." if re.search("[@:]", text) else ""
    raise BadValue(f"{describe(text)} is not a host name or an IP address.{advice}")


def check_user(value: object) -> str:
    text = values.name(value)
    if _UNSAFE_USER.search(text):
        raise BadValue(f"{describe(text)} is not a user name.")
    return text


def split_port(text: str) -> tuple[str, int | None]:
    """Read `address`, `address:port`, `[v6]:port` or a bare IPv6 address."""
    address, colon, port = text.rpartition(":")
    if colon and (":" not in address or address.endswith("]")):
        return check_address(address), values.port(port)
    return check_address(text), None


def join_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def parse_target(text: str) -> Target:
    """Read `[user@]address[:port]` or an `ssh://` URL."""
    rest = text.strip()
    is_url = rest.lower().startswith("ssh://")
    if is_url:
        rest = rest[len("ssh://") :].removesuffix("/")
    user, at_sign, place = rest.rpartition("@")
    if is_url:
        if ":" in user:
            raise BadValue("leave the password out of the URL: Vaulterm asks for it.")
        if "/" in place:
            raise BadValue("an ssh:// URL cannot have a path.")
        user = unquote(user.partition(";")[0])
    if not place or re.fullmatch(":[^:]*", place) or (at_sign and not user):
        raise BadValue(f"expected [user@]address[:port], found {describe(text)}.")
    address, port = split_port(place)
    return Target(check_user(user) if user else None, address, port)
