"""The outer terminal's bytes to input events, and to the answers that we asked it for."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from vaulterm.terminal.emulator import Rgb
from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.events import Focus, InputEvent, Mouse, MouseAction, Paste
from vaulterm.terminal.input.key_sequences import character_key, csi_key, ss3_key, unknown_key

MAX_PASTE_BYTES = 64 * 1024 * 1024
MAX_SEQUENCE_BYTES = 4096

# Seconds of silence after which what is held back is taken as it stands.
ESCAPE_PATIENCE = 0.01
SEQUENCE_PATIENCE = 0.5
PASTE_END_PATIENCE = 0.03
PASTE_PATIENCE = 5.0
# More than this after a paste's end marker, with no pause, was not typed.
TYPED_AFTER_PASTE_BYTES = 256


@dataclass(frozen=True, slots=True)
class ColourAnswer:
    slot: str | int  # "foreground", "background" or a palette index
    colour: Rgb


@dataclass(frozen=True, slots=True)
class AttributesAnswer:
    """Every terminal answers this query, so it marks the end of the answers."""


@dataclass(frozen=True, slots=True)
class NotificationClick:
    identifier: str


Answer: TypeAlias = ColourAnswer | AttributesAnswer | NotificationClick
Decoded: TypeAlias = InputEvent | Answer

_CHARACTER = rb"[\x00-\x1a\x1c-\x7f]|[\xc2-\xdf]%b|[\xe0-\xef]%b{2}|[\xf0-\xf4]%b{3}" % (
    (rb"[\x80-\xbf]",) * 3
)
_HALF_CHARACTER = rb"[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2}"
# Alt+] and Alt+P begin as these strings do, so the third byte must fit as well.
_STRING = rb"(?:\][0-9]|P[0-9>!]|_G)[^\x00-\x1f]{0,%d}" % MAX_SEQUENCE_BYTES
_WHOLE = re.compile(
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
_TYPED = re.compile(rb"(\x1b?)(" + _CHARACTER + rb")")
_SGR_MOUSE = re.compile(r"<(\d+);(-?\d+);(-?\d+)([Mm])")
_COLOUR = re.compile(
    r"\](10|11|4;\d{1,3});rgba?:([0-9a-f]{1,4})/([0-9a-f]{1,4})/([0-9a-f]{1,4})", re.I | re.ASCII
)
_NOTIFICATION = re.compile(r"\]99;([^;]*);")
_BUTTONS = {code: name for name, code in codes.MOUSE_BUTTONS.items()}


class Decoder:
    """Feed it each read. While `patience` is not None, call `flush` after that much silence."""

    def __init__(self) -> None:
        self._held = b""
        self._paste: _OpenPaste | None = None

    @property
    def patience(self) -> float | None:
        if self._paste:
            return self._paste.patience
        if not self._held:
            return None
        # Escape, or Alt and a character that also opens a sequence.
        could_be_a_key = len(self._held) <= 2 and self._held.isascii()
        return ESCAPE_PATIENCE if could_be_a_key else SEQUENCE_PATIENCE

    def feed(self, data: bytes) -> list[Decoded]:
        if self._paste:
            self._paste.add(data)
            return []
        return self._decode(self._held + data, more_may_come=True)

    def flush(self) -> list[Decoded]:
        if self._paste:
            paste, rest = self._paste.finish()
            self._paste = None
            return [paste, *self.feed(rest)]
        return self._decode(self._held, more_may_come=False)

    def _decode(self, data: bytes, more_may_come: bool) -> list[Decoded]:
        events: list[Decoded] = []
        self._held = b""
        at = 0
        while at < len(data):
            if data.startswith(codes.PASTE_START, at):
                self._paste = _OpenPaste()
                self._paste.add(data[at + len(codes.PASTE_START) :])
                break
            if whole := _WHOLE.match(data, at):
                if event := _sequence(whole):
                    events.append(event)
                at = whole.end()
            elif more_may_come and _UNFINISHED.fullmatch(data, at):
                self._held = data[at:]
                break
            elif typed := _TYPED.match(data, at):
                try:
                    events.append(character_key(typed[2].decode(), bool(typed[1])))
                except UnicodeDecodeError:
                    events.append(unknown_key(typed[0]))
                at = typed.end()
            else:
                byte = data[at : at + 1]
                events.append(character_key("\x1b") if byte == b"\x1b" else unknown_key(byte))
                at += 1
        return events


class _OpenPaste:
    """A paste ends at the last end marker before a pause.

    Some terminals, tmux among them, pass on a marker that is part of the pasted text. Stopping at
    the first one would run the rest as typed commands.
    """

    def __init__(self) -> None:
        self._data = bytearray()
        self._end = -1
        self._too_large = False

    @property
    def patience(self) -> float:
        if self._end < 0 or self._data.find(codes.PASTE_START, self._end) >= 0:
            return PASTE_PATIENCE
        typed = len(self._data) - self._end <= TYPED_AFTER_PASTE_BYTES
        return PASTE_END_PATIENCE if typed else SEQUENCE_PATIENCE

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
        end = len(self._data) if self.patience == PASTE_PATIENCE else self._end
        too_large = self._too_large or end > MAX_PASTE_BYTES
        paste = Paste(b"", too_large) if too_large else Paste(bytes(self._data[:end]))
        return paste, bytes(self._data[end + len(codes.PASTE_END) :])


def _sequence(match: re.Match[bytes]) -> Decoded | None:
    if report := match["old_mouse"]:
        code, x, y = ((byte - 32) % 256 for byte in report)
        return _mouse(code, x, y, released=code & ~0b11100 == codes.MOUSE_BUTTONS["none"])
    if match["string"]:
        return _answer(match["string"].decode(errors="replace"))
    if match["ss3"]:
        body = match["ss3"].decode()
        return ss3_key(body[:-1], body[-1])
    body = match["csi"].decode()
    if mouse := _SGR_MOUSE.fullmatch(body):
        return _mouse(int(mouse[1]), int(mouse[2]), int(mouse[3]), released=mouse[4] == "m")
    if body in ("I", "O"):
        return Focus(body == "I")
    if body[0] == "?" and body[-1] == "c":
        return AttributesAnswer()
    return csi_key(body[:-1], body[-1])


def _mouse(code: int, x: int, y: int, released: bool) -> Mouse | None:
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


def _answer(body: str) -> Answer | None:
    if colour := _COLOUR.match(body):
        red, green, blue = (
            round(int(digits, 16) * 255 / (16 ** len(digits) - 1)) for digits in colour.groups()[1:]
        )
        named = {"10": "foreground", "11": "background"}.get(colour[1])
        return ColourAnswer(named or int(colour[1][2:]), (red, green, blue))
    if notification := _NOTIFICATION.match(body):
        fields = dict(field.partition("=")[::2] for field in notification[1].split(":"))
        if "i" in fields and "p" not in fields:  # with p= it reports closing, or support
            return NotificationClick(fields["i"])
    return None
