"""What the bytes of one key would do to a line of text."""

import unicodedata
from typing import Literal, NamedTuple, TypeAlias

from vaulterm.base.patterns import regex
from vaulterm.base.width import text_width

KeyEffect: TypeAlias = Literal["insert", "backspace", "left", "right", "unknown"]

MAX_KEPT_BYTES = 4096  # of a paste, which is only searched for text that might be echoed
# With the kitty protocol, an arrow also reports Caps Lock, Num Lock and repeating.
_ARROW = regex(r"\x1b(?:O|\[(?:1;(?:1|65|129|193)(?::[12])?)?)([CD])")
_ENTER = regex(r"[\r\n]|\x1b\[13[;u]")


class Keystroke(NamedTuple):
    effect: KeyEffect
    text: str
    sent_at: float

    @property
    def submits(self) -> bool:
        return self.effect == "unknown" and bool(_ENTER.search(self.text))


def read_keystroke(data: bytes, now: float, *, by_user: bool = True) -> Keystroke:
    text = data[-MAX_KEPT_BYTES:].decode(errors="replace")
    return Keystroke(_key_effect(text) if by_user else "unknown", text, now)


def _key_effect(text: str) -> KeyEffect:
    if len(text) == 1 and text.isprintable():
        is_combining = unicodedata.category(text)[0] == "M" or not text_width(text)
        return "unknown" if is_combining else "insert"
    if text == "\x7f":
        return "backspace"
    if arrow := _ARROW.fullmatch(text):
        return "left" if arrow[1] == "D" else "right"
    return "unknown"
