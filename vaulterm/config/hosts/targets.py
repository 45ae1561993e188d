"""Quick-connect targets, and the address and user names that are safe to hand to ssh."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple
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


_FLAGS: dict[str, tuple[str, values.Check]] = {
    "-l": ("user", check_user),
    "-p": ("port", values.port),
    "-i": ("identity_file", values.line),
    "-J": ("jump", values.name),
}


def split_port(text: str) -> tuple[str, int | None]:
    """Read `address`, `address:port`, `[v6]:port` or a bare IPv6 address."""
    address, colon, port = text.rpartition(":")
    if colon and (":" not in address or address.endswith("]")):
        return check_address(address), values.port(port)
    return check_address(text), None


def join_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def parse_target(text: str) -> Target:
    """Read `[user@]address[:port]` or an `ssh://` URL, with any flags of ssh's after it."""
    rest, flags = split_flags(text.strip())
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
    checked_user = check_user(user) if user else None
    return Target(flags.get("user", checked_user), address, flags.get("port", port))


def split_flags(text: str) -> tuple[str, dict[str, Any]]:
    """`web -A -J gate` as `web` and the keys of a host that those flags stand for."""
    target, *rest = re.split(" (?=-[AJilp])", text, maxsplit=1)
    try:
        words = iter(shlex.split("".join(rest)))
    except ValueError:
        raise BadValue(f"a quotation is not closed in {describe(text)}.") from None
    keys: dict[str, Any] = {}
    for flag in words:
        if flag == "-A":
            keys["forward_agent"] = True
        elif flag[:2] not in _FLAGS or not (value := flag[2:] or next(words, "")):
            known = "-p PORT, -l USER, -i KEY, -J JUMP or -A"
            raise BadValue(f"expected {known}, found {describe(flag)}.")
        else:
            key, check = _FLAGS[flag[:2]]
            keys[key] = (
                [*keys.get(key, ()), check(value)] if key == "identity_file" else check(value)
            )
    return target.rstrip(), keys


def with_flags(
    target: str,
    *,
    user: str | None = None,
    port: int | str | None = None,
    identity_files: Sequence[str] = (),
    jump: str | None = None,
    forward_agent: bool = False,
) -> str:
    """One text that names a host and what ssh's flags change about it."""
    if user is not None or port is not None:
        with contextlib.suppress(BadValue):  # a saved name may hold spaces; a bad flag fails below
            own = parse_target(target)
            account = own.user if user is None else check_user(user)
            number = own.port if port is None else values.port(port)
            place = join_port(own.address, number) if number else own.address
            target, user, port = f"{account}@{place}" if account else place, None, None
    pairs = [("-l", user), ("-p", port), ("-J", jump), *(("-i", key) for key in identity_files)]
    words = [str(word) for pair in pairs if pair[1] is not None for word in pair]
    text = f"{target} {shlex.join(words + ['-A'] * forward_agent)}".rstrip()
    split_flags(text)
    return text
