"""Input events, independent of how a terminal encodes them."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal, TypeAlias

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.terminal.input import key_codes as codes

KeyEvent: TypeAlias = Literal["press", "repeat", "release"]
MouseAction: TypeAlias = Literal["press", "release", "move"]


@dataclass(frozen=True)
class Key:
    """A key with its modifiers, however the terminal encoded it.

    The decoder reuses its keys, so each cached property is worked out once.
    """

    name: str  # a character, unshifted where known, or one of KEY_NAMES, or "unknown"
    ctrl: bool = False
    alt: bool = False
    shift: bool = False
    meta: bool = False  # Command, Super or Windows
    text: str = ""  # what it types
    event: KeyEvent = "press"
    shifted: str = ""  # its character with Shift, where known
    base: str = ""  # the character at its place on a US keyboard, where that differs
    keypad: bool = False
    caps_lock: bool = False
    num_lock: bool = False
    raw: bytes = field(default=b"", repr=False)  # the bytes of an "unknown" key

    @cached_property
    def is_modifier(self) -> bool:
        """Whether the key is a modifier alone, such as Shift, which some programs ask for."""
        return self.name in codes.MODIFIER_KEYS

    @cached_property
    def modifier_bits(self) -> int:
        bits = (codes.SHIFT, codes.ALT, codes.CTRL, codes.SUPER)
        return sum(compress(bits, (self.shift, self.alt, self.ctrl, self.meta)))

    @cached_property
    def character(self) -> str:
        """The character on the key, after Shift; empty for keys such as Enter."""
        if self.name == "space":
            return " "
        if len(self.name) != 1:
            return ""
        if len(self.text) == 1:
            return self.text
        if self.shift:
            upper = self.name.upper()  # of some letters, such as ß, it is two
            return self.shifted or (upper if len(upper) == 1 else self.name)
        return self.name

    @cached_property
    def types_with_option(self) -> bool:
        """Whether Alt is macOS's Option key making a character, such as the @ of a German Mac."""
        return self.alt and bool(self.text) and not (self.ctrl or self.meta)

    @cached_property
    def chord(self) -> str:
        """The canonical name of this key: "c", "C", "?", "ctrl+]", "ctrl+shift+a", "shift+tab"."""
        if self.ctrl and self.latin.name != self.name:
            return self.latin.chord
        name, shift = self.name, self.shift
        if len(name) == 1:
            if self.types_with_option:
                return self.character
            if not (name.isalpha() and (self.ctrl or self.alt or self.meta)):
                name, shift = self.character, False
        held = {"ctrl": self.ctrl, "alt": self.alt, "shift": shift, "meta": self.meta}
        return "".join(f"{modifier}+" for modifier, down in held.items() if down) + name

    @cached_property
    def on_us_layout(self) -> "Key":
        """The key in the same place on a US keyboard, where that is known."""
        name = self.base or codes.US_KEY_OF.get(self.name)
        if not name or self.types_with_option:
            return self
        us = replace(self, name=name, base="", text="", shifted=codes.US_SHIFTED.get(name, ""))
        return replace(us, text=us.character) if self.text else us

    @cached_property
    def latin(self) -> "Key":
        """The key itself if its character is ASCII, else the US key in its place."""
        return self if self.name.isascii() else self.on_us_layout

    @cached_property
    def shortcuts(self) -> tuple[str, ...]:
        """The chords that the key matches when no prefix came before, the likeliest first.

        A key that types matches only itself. So does a Latin letter: on Dvorak, Ctrl-X lies where
        Ctrl-B does on a US keyboard.
        """
        is_latin_letter = self.name.isascii() and self.name.isalpha()
        if is_latin_letter or not (self.ctrl or self.alt or self.meta):
            return (self.chord,)
        return self.chord, self.on_us_layout.chord


class Mouse(Struct, frozen=True):
    action: MouseAction
    button: str  # one of key_codes.MOUSE_BUTTONS
    x: int
    y: int
    ctrl: bool = False
    alt: bool = False
    shift: bool = False


class Paste(Struct, frozen=True):
    data: bytes
    too_large: bool = False  # it passed the decoder's limit and was dropped whole


class Focus(Struct, frozen=True):
    focused: bool


InputEvent: TypeAlias = Key | Mouse | Paste | Focus

_MODIFIER_ALIASES = {
    **dict.fromkeys(("ctrl", "control", "c"), "ctrl"),
    **dict.fromkeys(("alt", "option", "opt", "m"), "alt"),
    **dict.fromkeys(("shift", "s"), "shift"),
    **dict.fromkeys(("meta", "super", "cmd", "command"), "meta"),
}
_KEY_ALIASES = {
    "esc": "escape",
    "return": "enter",
    "bspace": "backspace",
    **dict.fromkeys(("del", "dc"), "delete"),
    **dict.fromkeys(("ins", "ic"), "insert"),
    **dict.fromkeys(("pgup", "pageup", "ppage"), "page_up"),
    **dict.fromkeys(("pgdn", "pagedown", "npage"), "page_down"),
    "plus": "+",
    "minus": "-",
}
_MODIFIER_PREFIX = regex(r"([A-Za-z]+)\s*[+-]\s*(?=\S)")


def parse_chord(text: str) -> str:
    """The canonical chord for a key as people write it: "Ctrl-]", "C-a", "Shift+Enter"."""
    return parse_key(text).chord


def parse_key(text: str) -> Key:
    rest = "space" if text == " " else text.strip()
    held = {"shift"} if re.fullmatch("M-[A-Z]", rest) else set()  # in tmux, M-H is not M-h
    while (prefix := _MODIFIER_PREFIX.match(rest)) and prefix[1].lower() in _MODIFIER_ALIASES:
        held.add(_MODIFIER_ALIASES[prefix[1].lower()])
        rest = rest[prefix.end() :]
    if len(rest) == 1 and rest.isprintable():
        name = rest.lower() if held and len(rest.lower()) == 1 else rest
    else:
        name = re.sub(r"[ -]", "_", rest.lower())
        name = _KEY_ALIASES.get(name, name)
        if name not in codes.KEY_NAMES and name not in _KEY_ALIASES.values():
            raise ValueError(f"{text!r} is not a key. Write it like x, ctrl+], alt+left or f5.")
    if "shift" in held and len(name) == 1 and not name.isalpha():
        raise ValueError(f"{text!r} depends on the keyboard. Write the character that it types.")
    return Key(name, "ctrl" in held, "alt" in held, "shift" in held, "meta" in held)
