"""Whether a command runs, judged by Enter and the prompt's return, where nothing reports it."""

import re

from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.foreground.commands import Ended

# Line editors turn bracketed paste on while they wait, and off once they have a line.
_EDITOR_ON, _EDITOR_OFF = b"\x1b[?2004h", b"\x1b[?2004l"
_PROMPT_END = re.compile(r"(?:[$#>❯]|(?<![0-9])%) $")


class PromptGuesser:
    """The last resort: a command runs from Enter until something like the prompt is back."""

    def __init__(self) -> None:
        self._began_at: float | None = None
        self._resting = False  # the command shows a prompt of its own
        self._suspended = False
        self._full_screen = False
        self._editing = False
        self._prompted = False
        self._announces = False  # the shell's prompt comes with a mode or a title
        self._cut = b""

    @property
    def running(self) -> bool:
        return self._began_at is not None and not (self._resting or self._full_screen)

    def feed(self, text: bytes, now: float) -> tuple[Ended | None, int]:
        """The command that a prompt in `text` ended, and the offset of that prompt."""
        data = self._cut + text
        on, off = data.rfind(_EDITOR_ON), data.rfind(_EDITOR_OFF)
        start = max(0, on - len(self._cut))
        self._cut = data[1 - len(_EDITOR_ON) :]
        self._suspended |= text.startswith(b"^Z")  # the terminal's echo of the key
        ended = None
        if on >= 0:
            self._editing = True
            ended = self.prompt_announced(now)
        if off > on and self._editing:
            self._editing, self._began_at = False, now
        return ended, start if ended else 0

    def prompt_announced(self, now: float) -> Ended | None:
        self._announces |= self._began_at is None
        return self._end(now)

    def entered(self, now: float) -> None:
        self._resting = False
        if self._prompted and not self._editing and self._began_at is None:
            self._began_at = now

    def screen_seen(self, screen: ScreenSeen, now: float) -> Ended | None:
        self._full_screen = screen.alternate
        self._resting &= screen.cursor_column > 0
        if not 0 <= screen.cursor_row < len(screen.lines):
            return None
        line, column = screen.lines[screen.cursor_row], screen.cursor_column
        if not _PROMPT_END.search(line[:column].ljust(column)[-3:]):
            return None
        if self._announces:
            self._resting = self._began_at is not None
            return None
        return self._end(now)

    def _end(self, now: float) -> Ended | None:
        began_at, self._began_at = self._began_at, None
        resting, suspended = self._resting, self._suspended
        self._resting, self._suspended, self._prompted = False, False, True
        if began_at is None:
            return None
        return Ended(None, 0 if resting else now - began_at, None, suspended)
