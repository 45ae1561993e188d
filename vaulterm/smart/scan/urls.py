"""Parsing web addresses, and recognising loopback addresses and sign-ins."""

import re
from urllib.parse import unquote

from vaulterm.base.patterns import regex
from vaulterm.smart.status import Address

URL_CHARACTER = r"[!#-;=?-\[\]_a-{}~]"
# A row that begins so does not continue an address which happened to end at the right edge.
FRESH_START = r"https?://|[A-Z][a-z]+[ :]"

_URL = regex(
    r"(https?)://([\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:.]+\])"
    r"(?::(\d{1,5}))?(?:([/?#][!-\[\]-~]*)|[,;')\]}].*)?",
    re.ASCII,
)
_LOOPBACK = regex(r"(?:[\w-]+\.)*localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|::1?")
_CALLBACK_KEY = regex(r"redirect|callback|return|reply", re.IGNORECASE)
_OPENERS = {")": "(", "]": "[", "}": "{"}
_MAX_NESTING = 2  # a login page may carry the real sign-in address in its own query


def is_loopback(host: str) -> bool:
    """Whether the name can only mean the machine on which it was printed."""
    return bool(_LOOPBACK.fullmatch(host.lower()))


def parse_url(url: str) -> Address | None:
    """Any http or https address whose host is plain to see, so none with a user name."""
    match = _URL.fullmatch(url)
    if not match:
        return None
    scheme, host, digits, rest = match.groups("")
    port = int(digits) if digits else 443 if scheme == "https" else 80
    url = f"{scheme}://{host}{':' if digits else ''}{digits}{rest}"
    return Address(url, scheme, host.strip("[]"), port, rest) if 0 < port < 65536 else None


def as_sign_in(address: Address) -> Address | None:
    """The address with its callback's host and port, if its query names a loopback one."""
    callback = _find_callback(address.rest, _MAX_NESTING)
    if callback is None or (is_loopback(address.host) and address.port == callback.port):
        return None  # an app that returns to itself needs only its own port
    return address._replace(port=callback.port, callback=callback.host)


def _find_callback(rest: str, nesting: int) -> Address | None:
    for pair in re.split("[&#?]", rest)[1:]:
        key, _, value = pair.partition("=")
        value = unquote(value)
        named = parse_url(value) if _CALLBACK_KEY.search(key) else None
        if named and is_loopback(named.host):
            return named
        if nesting and "?" in value and (inner := _find_callback(value, nesting - 1)):
            return inner
    return None


def without_punctuation(word: str) -> str:
    """Drop what belongs to the sentence around an address."""
    word = word.rstrip(".,;:!?'*")
    for _ in range(4):
        last = word[-1:]
        if last not in _OPENERS or word.count(_OPENERS[last]) >= word.count(last):
            break
        word = word[:-1].rstrip(".,;:!?'*")
    return word


def names_machine(host: str, names: tuple[str, ...]) -> bool:
    """Whether `host` is one of `names`. `box` is `box.a.org`, but that is not `box.b.org`."""
    host = host.lower()
    shorter = [name.partition(".")[0] for name in names if not name[:1].isdigit()]
    return host in (*names, *shorter) or host.partition(".")[0] in names


def local_url(address: Address, port: int, *, forwarded: bool = False) -> str:
    """What a browser on this computer should open to reach `address` at `port`."""
    host = address.host
    tunnelled = forwarded or port != address.port
    # A tunnel listens on the usual loopback addresses, whichever one the server chose.
    usual = host == "127.0.0.1" or host.rpartition(".")[2] == "localhost"
    if host in ("0.0.0.0", "::") or (tunnelled and not usual):
        host = "localhost"
    return f"{address.scheme}://{f'[{host}]' if ':' in host else host}:{port}{address.rest}"
