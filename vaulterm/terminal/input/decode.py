"""The outer terminal's bytes to input events, and to the answers that we asked it for."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

from vaulterm.terminal.emulator import Rgb
from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.events import (
    Focus,
    InputEvent,
    Key,
    KeyEvent,
    Mouse,
    MouseAction,
    Paste,
)

MAX_PASTE_BYTES = 64 * 1024 * 1024
MAX_SEQUENCE_BYTES = 4096

# Seconds of silence after which the held bytes are decoded as they are.
ESCAPE_TIMEOUT = 0.01
SEQUENCE_TIMEOUT = 0.5
PASTE_END_TIMEOUT = 0.03
PASTE_TIMEOUT = 5.0
# More than this after a paste's end marker, with no pause, was not typed.
TYPED_AFTER_PASTE_BYTES = 256
CACHED_KEYS = 1024

_BY_LETTER = {letter: name for name, letter in codes.LETTER_KEYS.items()}
_BY_KEYPAD_LETTER = {letter: name for name, letter in codes.APPLICATION_KEYPAD.items()}
_BY_TILDE = {number: name for name, number in codes.TILDE_KEYS.items()} | {57427: "begin"}
_BY_TILDE |= {1: "home", 7: "home", 4: "end", 8: "end", 11: "f1", 12: "f2", 13: "f3", 14: "f4"}
_BY_CODE = {code: name for name, code in (codes.CONTROL_KEYS | codes.KITTY_KEYS).items()}
_BY_KEYPAD_CODE = {code: name for name, code in codes.KITTY_KEYPAD.items()}
_RXVT_MODIFIERS = {"$": codes.SHIFT, "^": codes.CTRL, "@": codes.CTRL | codes.SHIFT}
_EVENTS: dict[int, KeyEvent] = {2: "repeat", 3: "release"}
_PARAMETERS = re.compile(r"[0-9;:]*")


class ColourAnswer(Struct, frozen=True):
    slot: str | int  # "foreground", "background" or a palette index
    colour: Rgb


class AttributesAnswer(Struct, frozen=True):
    """The answer to the device attributes query. Every terminal sends it, after the others."""


class GraphicsAnswer(Struct, frozen=True):
    """The terminal has the kitty graphics protocol."""


class CellSizeAnswer(Struct, frozen=True):
    pixels: tuple[int, int]  # width and height
    is_whole_screen: bool  # the size is that of all cells together


class NameAnswer(Struct, frozen=True):
    name: str  # of the terminal, with its version


class ThemeChange(Struct, frozen=True):
    """The terminal's colours have changed."""


class NotificationClick(Struct, frozen=True):
    identifier: str


QueryAnswer: TypeAlias = (
    ColourAnswer
    | AttributesAnswer
    | GraphicsAnswer
    | CellSizeAnswer
    | NameAnswer
    | ThemeChange
    | NotificationClick
)
DecodedInput: TypeAlias = InputEvent | QueryAnswer

_CHARACTER = rb"[\x00-\x1a\x1c-\x7f]|[\xc2-\xdf]%b|[\xe0-\xef]%b{2}|[\xf0-\xf4]%b{3}" % (
    (rb"[\x80-\xbf]",) * 3
)
_HALF_CHARACTER = rb"[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2}"
# Alt+] and Alt+P begin as these strings do, so the third byte must fit as well.
_STRING = rb"(?:\][0-9]|P[0-9>!]|_G)[^\x00-\x1f]{0,%d}" % MAX_SEQUENCE_BYTES
_WHOLE_SEQUENCE = re.compile(
    rb"\x1b\[M(?P<old_mouse>[\x00\x20-\xff]{3})"
    rb"|\x1b\[(?!M)(?P<csi>[0-9]{1,2}\$|\[[A-E]|(?!\[)[-0-?]{0,256}[ -/]{0,2}[@-~])"
    rb"|\x1bO(?P<ss3>[0-9;]{0,5}[A-Za-z])"
    rb"|\x1b(?P<string>" + _STRING + rb")(?:\x07|\x1b\\)"
)
_UNFINISHED = re.compile(
    rb"\x1b(?:\[M[\x00\x20-\xff]{0,2}|\[\[|\[[-0-?]{0,256}[ -/]{0,2}|O[0-9;]{0,5}|[]P_]|"
    + _STRING
    + rb"\x1b?)?|\x1b?(?:"
    + _HALF_CHARACTER
    + rb")"
)
_TYPED_CHARACTER = re.compile(rb"(\x1b?)(" + _CHARACTER + rb")")
_SGR_MOUSE = re.compile(r"<(\d+);(-?\d+);(-?\d+)([Mm])")
_COLOUR = re.compile(
    r"\](10|11|4;\d{1,3});rgba?:([0-9a-f]{1,4})/([0-9a-f]{1,4})/([0-9a-f]{1,4})", re.I | re.ASCII
)
_CELL_SIZE = re.compile(r"([46]);(\d+);(\d+)t")
_NOTIFICATION = re.compile(r"\]99;([^;]*);")
_BUTTONS = {code: name for name, code in codes.MOUSE_BUTTONS.items()}


class InputDecoder:
    """Decodes input into events. After `timeout` seconds of silence, if it is set, call `flush`."""

    def __init__(self) -> None:
        self._held = b""
        self._paste: _OpenPaste | None = None

    @property
    def timeout(self) -> float | None:
        """The seconds to wait for the rest of a held sequence or paste. None if none is held."""
        if self._paste:
            return self._paste.timeout
        if not self._held:
            return None
        # Escape, or Alt and a character that also opens a sequence.
        could_be_a_key = len(self._held) <= 2 and self._held.isascii()
        return ESCAPE_TIMEOUT if could_be_a_key else SEQUENCE_TIMEOUT

    def feed(self, data: bytes) -> list[DecodedInput]:
        if self._paste:
            self._paste.add(data)
            return []
        if len(data) == 1 and not self._held and 0x20 <= data[0] < 0x7F:  # ordinary typing
            return [character_key(chr(data[0]), False)]
        return self._decode(self._held + data, more_may_come=True)

    def flush(self) -> list[DecodedInput]:
        if self._paste:
            paste, rest = self._paste.finish()
            self._paste = None
            return [paste, *self.feed(rest)]
        return self._decode(self._held, more_may_come=False)

    def _decode(self, data: bytes, more_may_come: bool) -> list[DecodedInput]:
        events: list[DecodedInput] = []
        self._held = b""
        at = 0
        while at < len(data):
            if data.startswith(codes.PASTE_START, at):
                self._paste = _OpenPaste()
                self._paste.add(data[at + len(codes.PASTE_START) :])
                break
            if whole := _WHOLE_SEQUENCE.match(data, at):
                if event := _decode_sequence(whole):
                    events.append(event)
                at = whole.end()
            elif more_may_come and _UNFINISHED.fullmatch(data, at):
                self._held = data[at:]
                break
            elif typed := _TYPED_CHARACTER.match(data, at):
                try:
                    events.append(character_key(typed[2].decode(), bool(typed[1])))
                except UnicodeDecodeError:
                    events.append(_unknown_key(typed[0]))
                at = typed.end()
            else:
                byte = data[at : at + 1]
                events.append(character_key("\x1b") if byte == b"\x1b" else _unknown_key(byte))
                at += 1
        return events


class _OpenPaste:
    """A paste that is still arriving. It ends at the last end marker before a pause.

    Some terminals, tmux among them, pass on a marker that is part of the pasted text. Stopping at
    the first one would run the rest as typed commands.
    """

    def __init__(self) -> None:
        self._data = bytearray()
        self._end = -1
        self._too_large = False

    @property
    def timeout(self) -> float:
        if self._end < 0 or self._data.find(codes.PASTE_START, self._end) >= 0:
            return PASTE_TIMEOUT
        typed = len(self._data) - self._end <= TYPED_AFTER_PASTE_BYTES
        return PASTE_END_TIMEOUT if typed else SEQUENCE_TIMEOUT

    def add(self, data: bytes) -> None:
        searched = max(len(self._data) - len(codes.PASTE_END), 0)
        self._data += data
        self._end = max(self._end, self._data.rfind(codes.PASTE_END, searched))
        if len(self._data) > MAX_PASTE_BYTES + TYPED_AFTER_PASTE_BYTES:
            self._too_large = True
            del self._data[:-TYPED_AFTER_PASTE_BYTES]
            self._end = self._data.rfind(codes.PASTE_END)

    def finish(self) -> tuple[Paste, bytes]:
        """The paste, and what came after it."""
        end = len(self._data) if self.timeout == PASTE_TIMEOUT else self._end
        too_large = self._too_large or end > MAX_PASTE_BYTES
        paste = Paste(b"", too_large) if too_large else Paste(bytes(self._data[:end]))
        return paste, bytes(self._data[end + len(codes.PASTE_END) :])


def _decode_sequence(match: re.Match[bytes]) -> DecodedInput | None:
    if report := match["old_mouse"]:
        code, x, y = ((byte - 32) % 256 for byte in report)
        return _decode_mouse(code, x, y, released=code & ~0b11100 == codes.MOUSE_BUTTONS["none"])
    if match["string"]:
        return _decode_answer(match["string"].decode(errors="replace"))
    if match["ss3"]:
        body = match["ss3"].decode()
        return _ss3_key(body[:-1], body[-1])
    body = match["csi"].decode()
    if mouse := _SGR_MOUSE.fullmatch(body):
        return _decode_mouse(int(mouse[1]), int(mouse[2]), int(mouse[3]), released=mouse[4] == "m")
    if body in ("I", "O"):
        return Focus(body == "I")
    if body[0] == "?" and body[-1] == "c":
        return AttributesAnswer()
    if body in ("?997;1n", "?997;2n"):
        return ThemeChange()
    if cell := _CELL_SIZE.fullmatch(body):
        return CellSizeAnswer((int(cell[3]), int(cell[2])), is_whole_screen=cell[1] == "4")
    return _csi_key(body[:-1], body[-1])


def _decode_mouse(code: int, x: int, y: int, released: bool) -> Mouse | None:
    button = _BUTTONS.get(code & ~0b111100)
    if button is None:
        return None
    action: MouseAction = "release" if released else "press"
    return Mouse(
        "move" if code & codes.MOUSE_MOTION else action,
        button,
        max(x - 1, 0),
        max(y - 1, 0),
        ctrl=bool(code & codes.MOUSE_CTRL),
        alt=bool(code & codes.MOUSE_ALT),
        shift=bool(code & codes.MOUSE_SHIFT),
    )


def _decode_answer(body: str) -> QueryAnswer | None:
    if colour := _COLOUR.match(body):
        red, green, blue = (
            round(int(digits, 16) * 255 / (16 ** len(digits) - 1)) for digits in colour.groups()[1:]
        )
        named = {"10": "foreground", "11": "background"}.get(colour[1])
        return ColourAnswer(named or int(colour[1][2:]), (red, green, blue))
    if body.startswith("P>|"):
        return NameAnswer(body[3:])
    if body.startswith("_G") and body.endswith(";OK"):
        return GraphicsAnswer()
    if notification := _NOTIFICATION.match(body):
        fields = dict(field.partition("=")[::2] for field in notification[1].split(":"))
        if "i" in fields and "p" not in fields:  # with p= it reports closing, or support
            return NotificationClick(fields["i"])
    return None


def _unknown_key(raw: bytes) -> Key:
    return Key("unknown", raw=raw)


@lru_cache(CACHED_KEYS)
def character_key(character: str, alt: bool = False) -> Key:
    code = ord(character)
    held = codes.ALT if alt else 0
    if 0xE000 <= code < 0xF900:  # typed as text, kitty's key numbers are ordinary characters
        return _named_key(character, held)
    if 0x80 <= code < 0xA0:
        return _unknown_key((f"\x1b{character}" if alt else character).encode())
    return _coded_key(code, held)


def _ss3_key(modifiers: str, letter: str) -> Key:
    held = max(int(modifiers.rpartition(";")[2] or 1) - 1, 0)
    if letter in _BY_LETTER:
        return _named_key(_BY_LETTER[letter], held)
    if letter in _BY_KEYPAD_LETTER:
        return replace(_named_key(_BY_KEYPAD_LETTER[letter], held), keypad=True)
    if letter in "abcd":  # rxvt
        return _named_key(_BY_LETTER[letter.upper()], codes.CTRL)
    return _unknown_key(f"\x1bO{modifiers}{letter}".encode())


@lru_cache(CACHED_KEYS)
def _csi_key(parameters: str, final: str) -> Key | None:
    """The key of a CSI sequence. None if it is no key, such as an answer to another program."""
    if parameters == "[" and final in "ABCDE":  # the Linux console
        return Key(f"f{'ABCDE'.index(final) + 1}")
    if not _PARAMETERS.fullmatch(parameters):
        return None
    fields = [[int(n or 0) for n in field.split(":")] for field in f"{parameters};;".split(";")]
    (number, *alternates), (modifiers, *event), extra = fields[:3]
    held = max(modifiers - 1, 0)
    if final == "u":
        key = _kitty_key(number, alternates, held, "".join(map(_printable_character, extra)))
    elif final == "~" and number == 27 and extra[0]:
        key = _coded_key(extra[0], held)
    elif final == "~" and number in (200, 201):
        return None
    elif final == "~" or final in _RXVT_MODIFIERS:
        if number not in _BY_TILDE:
            return _unknown_key(f"\x1b[{parameters}{final}".encode())
        key = _named_key(_BY_TILDE[number], held | _RXVT_MODIFIERS.get(final, 0))
    elif final == "Z":
        key = _named_key("tab", held | codes.SHIFT)
    elif final in _BY_LETTER and number <= 1:
        key = _named_key(_BY_LETTER[final], held)
    elif final in "abcd" and not parameters:  # rxvt
        key = _named_key(_BY_LETTER[final.upper()], codes.SHIFT)
    else:
        return None
    if event and event[0] in _EVENTS:
        key = replace(key, event=_EVENTS[event[0]], text=key.text if event[0] == 2 else "")
    return key


def _kitty_key(code: int, alternates: list[int], held: int, text: str) -> Key:
    if code == 0:  # text from an input method, with no key behind it
        return Key("unknown", text=text)
    shifted, base = (_printable_character(other) for other in [*alternates, 0, 0][:2])
    key = _coded_key(code, held)
    typed = shifted if key.text and key.shift and shifted else key.text
    return replace(key, shifted=shifted or key.shifted, base=base, text=text or typed)


def _coded_key(code: int, held: int) -> Key:
    if code in _BY_CODE:
        return _named_key(_BY_CODE[code], held)
    if code in _BY_KEYPAD_CODE:
        return replace(_named_key(_BY_KEYPAD_CODE[code], held), keypad=True)
    if code == 8 and held & ~codes.ALT:  # xterm's Backspace, where it sends BS
        return _named_key("backspace", held)
    if code < 32:
        return _named_key(chr(code + 64).lower() if code else "space", held | codes.CTRL)
    character = _printable_character(code)
    if not character:
        return Key("unknown")
    lower = character.lower()
    if lower != character and lower.upper() == character and len(lower) == 1:
        return replace(_named_key(lower, held | codes.SHIFT), shifted=character)
    return _named_key(character, held)


def _named_key(name: str, held: int) -> Key:
    """The Key with that name, and with the modifiers whose bits are in `held`."""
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


def _printable_character(code: int) -> str:
    is_text = 32 <= code < 127 or 160 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
    return chr(code) if is_text else ""
