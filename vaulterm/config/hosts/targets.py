"""Quick-connect targets, and the address and user names that are safe to hand to ssh."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from vaulterm.base.patterns import regex
from vaulterm.config import values
from vaulterm.config.values import BadValue, describe

# Host and user names can end up in the user's ProxyCommand or `Match exec`, which a shell runs.
_HOST_NAME = regex(r"\w[\w.+=/~^-]*")
_UNSAFE_USER = regex(r"""^-|\s-|['"`;&<>|(){}]|\$.|\\$""")
# kubectl also takes NAMESPACE/POD and NAMESPACE/POD/CONTAINER. No part can pass for an option.
CONTAINER_NAME = regex(r"[A-Za-z0-9][\w.-]{0,252}(?:/[A-Za-z0-9][\w.-]{0,252}){0,2}", re.ASCII)
_CONTAINER_TARGET = regex(r"(docker|podman|kubectl|container)://([^@]*)(?:@(.+))?")
_OPTIONS_THAT_RUN_CODE = (
    *("ProxyCommand", "LocalCommand", "KnownHostsCommand", "XAuthLocation"),
    *("PKCS11Provider", "SecurityKeyProvider"),
)


class SshTarget(NamedTuple):
    user: str | None
    address: str
    port: int | None

    def __str__(self) -> str:
        place = join_port(self.address, self.port) if self.port else self.address
        return f"{self.user}@{place}" if self.user else place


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


def is_address(text: str) -> bool:
    try:
        check_address(text)
    except BadValue:
        return False
    return True


def check_user(value: object) -> str:
    text = values.name(value)
    if _UNSAFE_USER.search(text):
        raise BadValue(f"{describe(text)} is not a user name.")
    return text


def check_container(value: object) -> str:
    if not CONTAINER_NAME.fullmatch(text := values.name(value)):
        raise BadValue(f"{describe(text)} is not a container's name.")
    return text


def container_target(name: str, runtime: str | None, via: str | None) -> str:
    """The name of a container that is not saved, such as `docker://api-1@web`."""
    return f"{runtime or 'container'}://{name}" + (f"@{via}" if via else "")


def parse_container_target(text: str) -> dict[str, Any]:
    """The keys of a host that such a name stands for. Empty for any other text."""
    if not (found := _CONTAINER_TARGET.fullmatch(text)):
        return {}
    runtime = None if found[1] == "container" else found[1]
    keys = {"container": check_container(found[2]), "runtime": runtime, "via": found[3]}
    return {key: value for key, value in keys.items() if value}


def _check_option(value: object) -> str:
    """Refuse an ssh option that could run a program here, since a target may come from a link."""
    from vaulterm.config.openssh.support import SPELLINGS

    text = values.line(value)
    found = re.fullmatch(r"(\w+)(?: *= *| +)(\S.*)", text)
    if not found:
        raise BadValue(f"expected an option of ssh's as Keyword=value, found {describe(text)}.")
    if not (keyword := SPELLINGS.get(found[1].lower())):
        advice = values.suggestion(found[1], SPELLINGS.values())
        raise BadValue(f"-o takes no option {describe(found[1])}.{advice}")
    if keyword in _OPTIONS_THAT_RUN_CODE:
        raise BadValue(f"{keyword} runs code on this computer, so it belongs in ~/.ssh/config.")
    check = {"HostName": check_address, "HostKeyAlias": check_address, "User": check_user}
    return f"{keyword}={check.get(keyword, str)(found[2])}"


SSH_FLAGS = "ssh_flags"  # flags that no key of a host stands for: ssh reads them itself
_SSH_SWITCHES = ("-4", "-6", "-C", "-g", "-K", "-k", "-N", "-q", "-T", "-X", "-x", "-Y")
_FLAGS: dict[str, tuple[str, values.Validator]] = {
    "-o": (SSH_FLAGS, _check_option),
    **dict.fromkeys(("-L", "-R", "-D"), (SSH_FLAGS, values.line)),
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


def parse_target(text: str) -> SshTarget:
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
    return SshTarget(flags.get("user", checked_user), address, flags.get("port", port))


def split_flags(text: str) -> tuple[str, dict[str, Any]]:
    """Split `web -A -J gate` into `web` and the host keys that those flags stand for."""
    target, *rest = re.split(" (?=-[46ACDJKLNRTXYagiklopqx])", text, maxsplit=1)
    try:
        words = iter(shlex.split("".join(rest)))
    except ValueError:
        raise BadValue(f"a quotation is not closed in {describe(text)}.") from None
    keys: dict[str, Any] = {}
    for flag in words:
        if flag in ("-A", "-a"):
            keys["forward_agent"] = flag == "-A"
        elif flag in _SSH_SWITCHES:
            keys.setdefault(SSH_FLAGS, []).append(flag)
        elif flag[:2] not in _FLAGS or not (value := flag[2:] or next(words, "")):
            known = "a flag of ssh's, such as -p PORT, -i KEY or -J JUMP"
            raise BadValue(f"expected {known}, found {describe(flag)}.")
        else:
            key, check = _FLAGS[flag[:2]]
            if key == SSH_FLAGS:
                keys.setdefault(key, []).append(f"{flag[:2]}{check(value)}")
            elif key == "identity_file":
                keys.setdefault(key, []).append(check(value))
            else:
                keys[key] = check(value)
    return target.rstrip(), keys


def with_flags(
    target: str,
    *,
    user: str | None = None,
    port: int | str | None = None,
    identity_files: Sequence[str] = (),
    jump: str | None = None,
    others: Sequence[str] = (),
) -> str:
    """The target with ssh's flags after it, as one text that `split_flags` reads back."""
    if target.lower().startswith("ssh://") and split_flags(target)[1]:
        raise BadValue("an ssh:// URL cannot hold flags.")
    if user is not None or port is not None:
        with contextlib.suppress(BadValue):  # a saved name may hold spaces; a bad flag fails below
            parsed = parse_target(target)
            account = parsed.user if user is None else check_user(user)
            number = parsed.port if port is None else values.port(port)
            target = str(SshTarget(account, parsed.address, number))
            user = port = None
    pairs = [("-l", user), ("-p", port), ("-J", jump), *(("-i", key) for key in identity_files)]
    words = [str(word) for pair in pairs if pair[1] is not None for word in pair]
    text = f"{target} {shlex.join([*words, *others])}".rstrip()
    split_flags(text)
    return text
