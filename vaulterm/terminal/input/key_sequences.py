"""One whole sequence or character from a terminal, as a key."""

import re
from dataclasses import replace
from functools import lru_cache

from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.events import Key, KeyEvent

CACHED_KEYS = 1024

_BY_LETTER = {letter: name for name, letter in codes.LETTER_KEYS.items()}
_BY_KEYPAD_LETTER = {letter: name for name, letter in codes.APPLICATION_KEYPAD.items()}
_BY_TILDE = (
    {number: name for name, number in codes.TILDE_KEYS.items()}
    | {1: "home", 7: "home", 4: "end", 8: "end", 57427: "begin"}
    | {11: "f1", 12: "f2", 13: "f3", 14: "f4"}
)
_BY_CODE = {code: name for name, code in (codes.CONTROL_KEYS | codes.KITTY_KEYS).items()}
_BY_KEYPAD_CODE = {code: name for name, code in codes.KITTY_KEYPAD.items()}
_RXVT_MODIFIERS = {"$": codes.SHIFT, "^": codes.CTRL, "@": codes.CTRL | codes.SHIFT}
_EVENTS: dict[int, KeyEvent] = {2: "repeat", 3: "release"}
_PARAMETERS = re.compile(r"[0-9;:]*")


def unknown_key(raw: bytes) -> Key:
    return Key("unknown", raw=raw)


@lru_cache(CACHED_KEYS)
def character_key(character: str, alt: bool = False) -> Key:
    code = ord(character)
    if 0xE000 <= code < 0xF900:  # typed as text, kitty's key numbers are ordinary characters
        return _key(character, codes.ALT * alt)
    if 0x80 <= code < 0xA0:
        return unknown_key(("\x1b" * alt + character).encode())
    return _coded_key(code, codes.ALT * alt)


def ss3_key(modifiers: str, letter: str) -> Key:
    held = max(int(modifiers.rpartition(";")[2] or 1) - 1, 0)
    if letter in _BY_LETTER:
        return _key(_BY_LETTER[letter], held)
    if letter in _BY_KEYPAD_LETTER:
        return replace(_key(_BY_KEYPAD_LETTER[letter], held), keypad=True)
    if letter in "abcd":  # rxvt
        return _key(_BY_LETTER[letter.upper()], codes.CTRL)
    return unknown_key(f"\x1bO{modifiers}{letter}".encode())


@lru_cache(CACHED_KEYS)
def csi_key(parameters: str, final: str) -> Key | None:
    """None when the sequence is no key at all, such as an answer meant for another program."""
    if parameters == "[" and final in "ABCDE":  # the Linux console
        return Key(f"f{'ABCDE'.index(final) + 1}")
    if not _PARAMETERS.fullmatch(parameters):
        return None
    fields = [[int(n or 0) for n in field.split(":")] for field in f"{parameters};;".split(";")]
    (number, *alternates), (modifiers, *event), third = fields[:3]
    held = max(modifiers - 1, 0)
    if final == "u":
        key = _kitty_key(number, alternates, held, "".join(map(_printable, third)))
    elif final == "~" and number == 27 and third[0]:
        key = _coded_key(third[0], held)
    elif final == "~" and number in (200, 201):
        return None
    elif final == "~" or final in _RXVT_MODIFIERS:
        if number not in _BY_TILDE:
            return unknown_key(f"\x1b[{parameters}{final}".encode())
        key = _key(_BY_TILDE[number], held | _RXVT_MODIFIERS.get(final, 0))
    elif final == "Z":
        key = _key("tab", held | codes.SHIFT)
    elif final in _BY_LETTER and number <= 1:
        key = _key(_BY_LETTER[final], held)
    elif final in "abcd" and not parameters:  # rxvt
        key = _key(_BY_LETTER[final.upper()], codes.SHIFT)
    else:
        return None
    if event and event[0] in _EVENTS:
        key = replace(key, event=_EVENTS[event[0]], text=key.text if event[0] == 2 else "")
    return key


def _kitty_key(code: int, alternates: list[int], held: int, text: str) -> Key:
    if code == 0:  # text from an input method, with no key behind it
        return Key("unknown", text=text)
    shifted, base = (_printable(other) for other in [*alternates, 0, 0][:2])
    key = _coded_key(code, held)
    typed = shifted if key.text and key.shift and shifted else key.text
    return replace(key, shifted=shifted or key.shifted, base=base, text=text or typed)


def _coded_key(code: int, held: int) -> Key:
    if code in _BY_CODE:
        return _key(_BY_CODE[code], held)
    if code in _BY_KEYPAD_CODE:
        return replace(_key(_BY_KEYPAD_CODE[code], held), keypad=True)
    if code == 8 and held & ~codes.ALT:  # xterm's Backspace, where it sends BS
        return _key("backspace", held)
    if code < 32:
        return _key(chr(code + 64).lower() if code else "space", held | codes.CTRL)
    character = _printable(code)
    if not character:
        return Key("unknown")
    lower = character.lower()
    if lower != character and lower.upper() == character and len(lower) == 1:
        return replace(_key(lower, held | codes.SHIFT), shifted=character)
    return _key(character, held)


def _key(name: str, held: int) -> Key:
    key = Key(
        name,
        ctrl=bool(held & codes.CTRL),
        alt=bool(held & codes.ALT),
        shift=bool(held & codes.SHIFT),
        meta=bool(held & (codes.SUPER | codes.HYPER | codes.META)),
        caps_lock=bool(held & codes.CAPS_LOCK),
        num_lock=bool(held & codes.NUM_LOCK),
    )
    if key.ctrl or key.alt or key.meta:
        return key
    return replace(key, text=key.character.swapcase() if key.caps_lock else key.character)


def _printable(code: int) -> str:
    is_text = 32 <= code < 127 or 160 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
    return chr(code) if is_text else ""
