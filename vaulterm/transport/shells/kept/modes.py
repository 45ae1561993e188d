"""The terminal modes that tmux cannot report, and which are therefore followed in the output."""

import re

from vaulterm.base.patterns import regex

MAX_KEYBOARD_STACK = 8
_MAX_SEQUENCE_BYTES = 32
_MODE = regex(
    rb"\x1b(?:\[(?:\?(?P<modes>[0-9;]{4,24})(?P<switch>[hl])"
    rb"|(?P<keyboard>[<>=])(?P<flags>[0-9]{0,2})(?:;(?P<how>[123]))?u"
    rb"|(?P<other_keys>>4;?[012]?m)|(?P<cursor>[0-6]? q))|(?P<reset>c))"
)
_SWITCHES = (b"1004", b"2004")  # focus reports, bracketed paste


class UnreportedModes:
    """Bracketed paste, focus reports, keyboard protocols and the cursor's shape."""

    def __init__(self) -> None:
        self._settings: dict[bytes, bytes] = {}
        self._keyboard = [0]
        self._unfinished = b""

    def scan(self, data: bytes) -> bool:
        """Update the modes from output. True if the output set any."""
        data = self._unfinished + data
        changed, end = False, 0
        for match in _MODE.finditer(data):
            changed |= self._apply(match)
            end = match.end()
        start = data.rfind(b"\x1b", max(end, len(data) - _MAX_SEQUENCE_BYTES))
        self._unfinished = data[start:] if start >= 0 else b""
        return changed

    def sequences(self) -> bytes:
        base, *pushed = self._keyboard
        set_base = b"\x1b[=%du" % base if base else b""
        pushes = (b"\x1b[>%du" % flags for flags in pushed)
        return b"".join([*self._settings.values(), set_base, *pushes])

    def _apply(self, match: re.Match[bytes]) -> bool:
        if match["modes"]:
            modes = [mode for mode in match["modes"].split(b";") if mode in _SWITCHES]
            self._settings |= {mode: b"\x1b[?" + mode + match["switch"] for mode in modes}
            return bool(modes)
        if match["keyboard"]:
            self._change_keyboard(match["keyboard"], int(match["flags"] or 0), match["how"])
        elif match["reset"]:
            self._settings, self._keyboard = {}, [0]
        else:
            self._settings[b"cursor" if match["cursor"] else b"other keys"] = match[0]
        return True

    def _change_keyboard(self, action: bytes, number: int, how: bytes | None) -> None:
        stack = self._keyboard
        if action == b">":
            self._keyboard = [*stack[-MAX_KEYBOARD_STACK:], number]
        elif action == b"<":
            self._keyboard = stack[: -max(number, 1)] or [0]
        elif how == b"2":
            stack[-1] |= number
        elif how == b"3":
            stack[-1] &= ~number
        else:
            stack[-1] = number
