"""Notifications in the outer terminal's own protocol, and through tmux and screen."""

import base64
import re
import unicodedata
from collections.abc import Mapping
from typing import Literal, TypeAlias

OscType: TypeAlias = Literal["OSC 9", "OSC 99", "OSC 777"]
OuterMultiplexer: TypeAlias = Literal["tmux", "screen"]

SCREEN_CHUNK = 200  # screen drops a longer string: 256 bytes in old versions, 768 in new ones

_PLAIN_PUNCTUATION = str.maketrans("–—‘’“”", "--''\"\"")
_BY_NAME: dict[str, OscType] = {
    "iterm": "OSC 9",
    "kitty": "OSC 99",
    "ghostty": "OSC 777",
    "cmux": "OSC 777",
    "wezterm": "OSC 777",
    "foot": "OSC 777",
}
# tmux and screen replace TERM_PROGRAM and TERM, and leave these.
_BY_VARIABLE: dict[str, OscType] = {
    "ITERM_SESSION_ID": "OSC 9",
    "GHOSTTY_RESOURCES_DIR": "OSC 777",
    "WEZTERM_PANE": "OSC 777",
}


def find_multiplexer(environ: Mapping[str, str]) -> OuterMultiplexer | None:
    term = environ.get("TERM", "")
    if environ.get("STY") and not (environ.get("TMUX") and term.startswith("tmux")):
        return "screen"
    return "tmux" if environ.get("TMUX") or term.startswith("tmux") else None


def find_protocol(environ: Mapping[str, str]) -> OscType | None:
    for variable in ("TERM_PROGRAM", "TERM"):
        for name, protocol in _BY_NAME.items():
            if re.search(rf"\b{name}", environ.get(variable, "").lower()):
                return protocol
    if environ.get("KITTY_WINDOW_ID"):
        return "OSC 99"
    if find_multiplexer(environ):
        return next((p for variable, p in _BY_VARIABLE.items() if environ.get(variable)), None)
    return None


def encode(
    protocol: OscType, multiplexer: OuterMultiplexer | None, identifier: str, title: str, body: str
) -> bytes:
    """The escape sequences of a notification. The title and the body must be clean already."""
    if multiplexer == "screen" and protocol != "OSC 99":
        title, body = _latin_1(title), _latin_1(body)
    if protocol == "OSC 99":
        commands = [
            f"99;i={identifier}:d=0:e=1:a=focus,report:p=title;{_base64(title)}",
            f"99;i={identifier}:d=0:e=1:p=body;{_base64(body)}",
            f"99;i={identifier}:d=1:a=focus,report;",
        ]
    elif protocol == "OSC 777":
        commands = [f"777;notify;{title.replace(';', ',')};{body.replace(';', ',')}"]
    else:
        # After "9;", a number and a semicolon would select another command, such as progress.
        text = f"{title}: {body}" if body else title
        commands = [f"9;{' ' if text[:1].isdigit() else ''}{text}"]
    # ST would end screen's own wrapper.
    end = "\x1b\\" if protocol == "OSC 99" and multiplexer != "screen" else "\a"
    return "".join(_pass_through(f"\x1b]{each}{end}", multiplexer) for each in commands).encode()


def _latin_1(text: str) -> str:
    """Keep only Latin-1: screen passes on each character's low byte, so "ě" would become ESC."""
    composed = unicodedata.normalize("NFC", text).translate(_PLAIN_PUNCTUATION)
    letters = "".join(c if c <= "\xff" else unicodedata.normalize("NFKD", c) for c in composed)
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return unaccented.encode("latin-1", "replace").decode("latin-1")


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _pass_through(text: str, multiplexer: OuterMultiplexer | None) -> str:
    if multiplexer == "tmux":
        return "\x1bPtmux;" + text.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    if multiplexer == "screen":
        pieces = (text[start : start + SCREEN_CHUNK] for start in range(0, len(text), SCREEN_CHUNK))
        return "".join(f"\x1bP{piece}\x1b\\" for piece in pieces)
    return text
