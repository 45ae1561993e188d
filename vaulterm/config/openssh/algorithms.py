"""The algorithm lists of the ssh config, and the `+`, `-` and `^` that edit the defaults."""

from vaulterm.config.models import Algorithms
from vaulterm.config.openssh.patterns import matches
from vaulterm.config.openssh.reader import Options

_KEYWORDS = {
    "key_exchanges": ("kexalgorithms",),
    "ciphers": ("ciphers",),
    "macs": ("macs",),
    "host_keys": ("hostkeyalgorithms",),
    "user_keys": ("pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes"),
    "authorities": ("casignaturealgorithms",),
}
# Off by default, and yet matched by a pattern such as `ssh-*`.
_OUTDATED_SIGNATURES = ("ssh-rsa", "ssh-rsa-cert-v01@openssh.com", "ssh-dss")
_QUICKEST_CIPHERS = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com")


def read_algorithms(options: Options) -> Algorithms:
    """`ssh -G` prints whole lists; a file may hold an edit instead."""
    defaults, lists = Algorithms(), {}
    for kind, keywords in _KEYWORDS.items():
        if text := next((options[word][0] for word in keywords if word in options), None):
            lists[kind] = _edited(getattr(defaults, kind), text)
    if set(ciphers := lists.get("ciphers", ())) >= set(defaults.ciphers):
        # Nobody has picked among the usual ones, so ours is the order that costs least CPU.
        lists["ciphers"] = tuple(dict.fromkeys((*_QUICKEST_CIPHERS, *ciphers)))
    return Algorithms(**lists)


def _edited(defaults: tuple[str, ...], text: str) -> tuple[str, ...]:
    patterns = text.lstrip("+-^").split(",")
    if text.startswith("-"):
        return tuple(name for name in defaults if not matches(name, patterns))
    named = [
        name
        for pattern in patterns
        for name in ((*defaults, *_OUTDATED_SIGNATURES) if set(pattern) & set("*?") else [pattern])
        if matches(name, [pattern])
    ]
    before, after = defaults * text.startswith("+"), defaults * text.startswith("^")
    return tuple(dict.fromkeys((*before, *named, *after)))
