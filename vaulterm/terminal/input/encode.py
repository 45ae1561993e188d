"""Input events to the bytes that a program expects, in the modes that it asked for."""

import re
from dataclasses import replace
from itertools import compress

from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.events import Key, Mouse

# What Ctrl makes of the characters outside @ to _ and a to z, as in xterm.
_CONTROL_OF = dict(
    zip(" 2345678/?~`-", "\0\0\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x7f\x1e\0\x1f", strict=True)
)
# Without the kitty protocol, F13 to F24 are F1 to F12 with Shift, and the next twelve with Ctrl.
_HIGH_FUNCTION_KEYS = {f"f{n}": (f"f{(n - 1) % 12 + 1}", n > 24) for n in range(13, 36)}
_EVENT_SUFFIX = {"press": "", "repeat": ":2", "release": ":3"}
_PASTE_MARKER = re.compile(rb"\x1b\[20[01]~|\xc2\x9b20[01]~")
_MAX_MOUSE_VALUE = {"x10": 255, "utf8": 2047}


def encode_key(key: Key, modes: Modes) -> bytes:
    if key.raw:
        return key.raw
    if key.event == "release" and not modes.kitty_flags & codes.EVENT_TYPES:
        return b""
    if key.text == key.name and not (modes.kitty_flags or key.keypad or key.modifier_bits):
        return key.text.encode()  # ordinary typing
    if key.types_with_option and not modes.kitty_flags & codes.ALL_KEYS:
        return b"" if key.event == "release" else key.text.encode()
    if key.ctrl and not (key.base and modes.kitty_flags & codes.ALTERNATE_KEYS):
        key = key.latin  # or a Russian Ctrl-C would interrupt nothing
    return (_encode_kitty(key, modes) if modes.kitty_flags else _encode_legacy(key, modes)).encode()


def encode_mouse(mouse: Mouse, modes: Modes) -> bytes:
    """A mouse report, counted from the pane's corner. Empty if the program does not want it."""
    if not _wants_mouse(mouse, modes):
        return b""
    released = mouse.action == "release"
    button = "none" if released and modes.mouse_format != "sgr" else mouse.button
    code = codes.MOUSE_BUTTONS[button]
    if modes.mouse != "x10":
        bits = (codes.MOUSE_SHIFT, codes.MOUSE_ALT, codes.MOUSE_CTRL, codes.MOUSE_MOTION)
        code += sum(compress(bits, (mouse.shift, mouse.alt, mouse.ctrl, mouse.action == "move")))
    x, y = max(mouse.x, 0) + 1, max(mouse.y, 0) + 1
    if modes.mouse_format == "sgr":
        return f"\x1b[<{code};{x};{y}{'m' if released else 'M'}".encode()
    if modes.mouse_format == "urxvt":
        return f"\x1b[{code + 32};{x};{y}M".encode()
    largest = _MAX_MOUSE_VALUE[modes.mouse_format]
    # Beyond the format's range a click would land on the wrong cell, but a drag must still end.
    if max(x, y) + 32 > largest and not released:
        return b""
    report = "\x1b[M" + "".join(chr(min(value + 32, largest)) for value in (code, x, y))
    return report.encode("utf-8" if modes.mouse_format == "utf8" else "latin-1")


def encode_paste(data: bytes, modes: Modes) -> bytes:
    data = _PASTE_MARKER.sub(b"", data)
    if _PASTE_MARKER.search(data):
        # Removing one marker made another. Break them all at once, as repeating is quadratic.
        data = _PASTE_MARKER.sub(lambda marker: b" " + marker[0][-4:], data)
    if not data:
        return b""
    if modes.bracketed_paste:
        return codes.PASTE_START + data + codes.PASTE_END
    return data.replace(b"\r\n", b"\r").replace(b"\n", b"\r")


def encode_focus(focused: bool, modes: Modes) -> bytes:
    if not modes.focus_reports:
        return b""
    return b"\x1b[I" if focused else b"\x1b[O"


def _wants_mouse(mouse: Mouse, modes: Modes) -> bool:
    if modes.mouse == "off" or mouse.button not in codes.MOUSE_BUTTONS:
        return False
    if modes.mouse == "x10":
        return mouse.action == "press" and mouse.button in ("left", "middle", "right")
    if mouse.action == "move":
        return modes.mouse == "motion" or (modes.mouse == "drag" and mouse.button != "none")
    return mouse.action == "press" or not mouse.button.startswith("wheel")


def _encode_legacy(key: Key, modes: Modes) -> str:
    if key.name in _HIGH_FUNCTION_KEYS:
        name, ctrl = _HIGH_FUNCTION_KEYS[key.name]
        key = replace(key, name=name, ctrl=key.ctrl or ctrl, shift=key.shift or not ctrl)
    name, held = key.name, key.modifier_bits
    if name in codes.LETTER_KEYS:
        letter = codes.LETTER_KEYS[name]
        if held:
            return f"\x1b[1;{held + 1}{letter}"
        normal_cursor = name in codes.CURSOR_KEYS and not modes.application_cursor
        return ("\x1b[" if normal_cursor else "\x1bO") + letter
    if name in codes.TILDE_KEYS:
        return f"\x1b[{codes.TILDE_KEYS[name]}{f';{held + 1}' if held else ''}~"
    application = key.keypad and modes.application_keypad and not key.num_lock
    if application and name in codes.APPLICATION_KEYPAD:
        return f"\x1bO{held + 1 if held else ''}{codes.APPLICATION_KEYPAD[name]}"
    character = chr(codes.CONTROL_KEYS[name]) if name in codes.CONTROL_KEYS else key.character
    if not character:
        return key.text
    if _needs_modify_other_keys(key, modes.modify_other_keys):
        return f"\x1b[27;{held + 1};{ord(character)}~"
    if key.meta:
        return ""  # a shortcut that cannot be encoded must not type its letter
    return ("\x1b" if key.alt else "") + _legacy_text(key, character, modes)


def _legacy_text(key: Key, character: str, modes: Modes) -> str:
    if key.name == "enter":
        return "\r\n" if modes.newline else "\r"
    if key.name == "tab" and key.shift:
        return "\x1b[Z"
    if not key.ctrl:
        return key.text or character
    return "\b" if key.name == "backspace" else _control_character(key) or character


def _control_character(key: Key) -> str:
    character = key.character
    if len(character) == 1 and ("@" <= character <= "_" or "a" <= character <= "z"):
        return chr(ord(character) & 0x1F)
    return _CONTROL_OF.get(character, "")


def _needs_modify_other_keys(key: Key, level: int) -> bool:
    """Whether xterm's modifyOtherKeys encodes the key as a sequence at that level."""
    held = key.modifier_bits
    if not level or not held:
        return False
    if held == codes.SHIFT:
        if level == 1:
            return key.name == "enter"
        return key.name in ("enter", "space", "backspace", "escape")
    if level > 1 or key.meta:
        return True
    return key.ctrl and key.name != "backspace" and not _control_character(key)


def _encode_kitty(key: Key, modes: Modes) -> str:
    flags = modes.kitty_flags
    event = _EVENT_SUFFIX[key.event] if flags & codes.EVENT_TYPES else ""
    held = key.modifier_bits
    types_text = key.types_with_option or not held & ~codes.SHIFT
    text = (key.text or key.character) if types_text else ""
    if not flags & codes.ALL_KEYS:
        if key.is_modifier:
            return ""
        if text and key.event != "release":
            return text
        # These keys keep their old codes, so that `reset` can be typed after a program crashes.
        if not held and not key.keypad and key.name in ("enter", "tab", "backspace"):
            return "" if key.event == "release" else chr(codes.CONTROL_KEYS[key.name])
        if not flags & codes.DISAMBIGUATE and not event:
            return _encode_legacy(key, modes)
    number, final = _kitty_number(key)
    if not number and not text:
        return ""
    key_field = str(number)
    if flags & codes.ALTERNATE_KEYS and len(key.name) == 1 and not key.keypad:
        shifted = key.character if key.shift and key.character != key.name else ""
        alternates = (str(ord(other)) if other else "" for other in (shifted, key.base))
        key_field = ":".join((key_field, *alternates)).rstrip(":")
    held |= (codes.CAPS_LOCK if key.caps_lock else 0) | (codes.NUM_LOCK if key.num_lock else 0)
    modifier_field = f"{held + 1}{event}" if held or event else ""
    with_text = flags & codes.ASSOCIATED_TEXT and key.event != "release"
    if not number and not with_text:
        return text if key.event != "release" else ""
    text_field = ":".join(str(ord(character)) for character in text) if with_text else ""
    fields = ";".join((key_field, modifier_field, text_field)).rstrip(";")
    return f"\x1b[{'' if fields == '1' else fields}{final}"


def _kitty_number(key: Key) -> tuple[int, str]:
    name = key.name
    if key.keypad and name in codes.KITTY_KEYPAD:
        return codes.KITTY_KEYPAD[name], "u"
    if name == "f3":  # CSI R would be a cursor position report
        return 13, "~"
    if name in codes.LETTER_KEYS:
        return 1, codes.LETTER_KEYS[name]
    if number := codes.KITTY_KEYS.get(name) or codes.CONTROL_KEYS.get(name):
        return number, "u"
    if name in codes.TILDE_KEYS:
        return codes.TILDE_KEYS[name], "~"
    return (ord(name) if len(name) == 1 else 0), "u"
