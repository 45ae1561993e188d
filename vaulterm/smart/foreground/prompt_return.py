"""Telling from a shell's output alone whether its prompt is back after a line was entered."""

import math

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import LINE_EDITOR_OFF, LINE_EDITOR_ON, ends_with_prompt
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.foreground.commands import EndedCommand

_TAIL_BYTES = 256
_ESCAPES = regex(rb"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\(B")


class PromptReturn:
    """Tells if the prompt is back. Process reports cannot, between two commands of one line."""

    def __init__(self) -> None:
        self.editing: bool | None = None  # a line editor has said that it reads; None if none has
        self.awaited_since = math.inf  # when a line was taken that no prompt has followed
        self._prompted = False
        self._tail = b""

    @property
    def awaited(self) -> bool:
        return self.awaited_since < math.inf

    def entered(self, now: float) -> None:
        if self._prompted and not self.editing:
            self.awaited_since = now

    def feed(self, text: bytes, now: float) -> None:
        data = self._tail[1 - len(LINE_EDITOR_ON) :] + text
        self._tail = (self._tail + text[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        on, off = (
            (data.rfind(LINE_EDITOR_ON), data.rfind(LINE_EDITOR_OFF)) if b"?" in data else (-1, -1)
        )
        if off > on and (self.editing or on >= 0):
            self.editing, self.awaited_since = False, now
        elif on > off:
            self.editing = True
        if self.editing or ends_with_prompt(_ESCAPES.sub(b"", self._tail).decode(errors="replace")):
            self.awaited_since, self._prompted = math.inf, True


class PromptGuesser:
    """Times commands where nothing reports them: from Enter until the prompt seems to be back."""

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

    def feed(self, text: bytes, now: float) -> tuple[EndedCommand | None, int]:
        """The command that a prompt in `text` ended, and the offset of that prompt."""
        data = self._cut + text
        on, off = data.rfind(LINE_EDITOR_ON), data.rfind(LINE_EDITOR_OFF)
        start = max(0, on - len(self._cut))
        self._cut = data[1 - len(LINE_EDITOR_ON) :]
        self._suspended |= text.startswith(b"^Z")  # the terminal's echo of the key
        ended = None
        if on >= 0:
            self._editing = True
            ended = self.prompt_announced(now)
        if off > on and self._editing:
            self._editing, self._began_at = False, now
        return ended, start if ended else 0

    def prompt_announced(self, now: float) -> EndedCommand | None:
        self._announces |= self._began_at is None
        return self._end(now)

    def entered(self, now: float) -> None:
        self._resting = False
        if self._prompted and not self._editing and self._began_at is None:
            self._began_at = now

    def screen_seen(self, screen: ScreenSeen, now: float) -> EndedCommand | None:
        self._full_screen = screen.alternate
        self._resting &= screen.cursor_column > 0
        if not 0 <= screen.cursor_row < len(screen.lines):
            return None
        line, column = screen.lines[screen.cursor_row], screen.cursor_index
        if not ends_with_prompt(line[:column].ljust(column)):
            return None
        if self._announces:
            self._resting = self._began_at is not None
            return None
        return self._end(now)

    def _end(self, now: float) -> EndedCommand | None:
        began_at, self._began_at = self._began_at, None
        resting, suspended = self._resting, self._suspended
        self._resting, self._suspended, self._prompted = False, False, True
        if began_at is None:
            return None
        return EndedCommand(None, 0 if resting else now - began_at, None, suspended)
