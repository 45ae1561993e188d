"""Telling from a shell's output alone whether its prompt is back after a line was entered."""

import math

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import LINE_EDITOR_OFF, LINE_EDITOR_ON, SHELL_SIGN, ends_with_prompt
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.foreground.commands import EndedCommand

_TAIL_BYTES = 256
_SHELL_PROMPT = regex(rf"(?<!#){SHELL_SIGN} |^[❯➜] ")  # with or without typed text behind it
_ESCAPES = regex(rb"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\(B")


class PromptReturnDetector:
    """Tells if the prompt is back. Between two commands of one line, process reports cannot."""

    def __init__(self) -> None:
        self.editing: bool | None = None  # bracketed paste is on; None if it was never on
        self.awaited_since = math.inf  # when a line was entered that no prompt has followed
        self._prompted = False
        self._tail = b""

    def on_enter(self, now: float) -> None:
        if self._prompted and not self.editing:
            self.awaited_since = now

    def feed(self, text: bytes, now: float) -> bool:
        """Take some output, and return whether a wait for the prompt began or ended."""
        was_awaited = self.awaited_since < math.inf
        data = self._tail[1 - len(LINE_EDITOR_ON) :] + text
        self._tail = (self._tail + text[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        if b"?" in data:
            on, off = data.rfind(LINE_EDITOR_ON), data.rfind(LINE_EDITOR_OFF)
            if off > on and (self.editing or on >= 0):
                self.editing, self.awaited_since = False, now
            elif on > off:
                self.editing = True
        if self.awaited_since < math.inf or not self._prompted:
            plain = _ESCAPES.sub(b"", self._tail).decode(errors="replace")
            if self.editing or ends_with_prompt(plain):
                self.awaited_since, self._prompted = math.inf, True
        return was_awaited != (self.awaited_since < math.inf)


class PromptGuesser:
    """Times commands where nothing reports them: from Enter until the prompt seems to be back."""

    def __init__(self, rejoined_at: float | None) -> None:
        """`rejoined_at` is given for a kept session that was last seen running a command."""
        self.predates_link = rejoined_at is not None  # the command began before a lost connection
        self.may_have_ended = False  # the cursor rests behind text, which may be an unknown prompt
        self._began_at = rejoined_at
        self._at_own_prompt = False  # the command shows a prompt, as a REPL does
        self._suspended = False
        self._full_screen = False
        self._editing = False
        self._prompted = False
        self._prompt_is_marked = False  # by bracketed paste or a title, so no other counts
        self._tail = b""  # for a sequence that is split between two reads

    @property
    def in_command(self) -> bool:
        return self._began_at is not None

    @property
    def running(self) -> bool:
        return self.in_command and not (self._at_own_prompt or self._full_screen)

    def feed(self, text: bytes, now: float) -> tuple[EndedCommand | None, int]:
        """The command that a prompt in `text` ended, and the offset of that prompt."""
        data = self._tail + text
        on, off = data.rfind(LINE_EDITOR_ON), data.rfind(LINE_EDITOR_OFF)
        start = max(0, on - len(self._tail))
        self._tail = data[1 - len(LINE_EDITOR_ON) :]
        self._suspended |= text.startswith(b"^Z")  # the terminal's echo of the key
        self.may_have_ended = False
        ended = None
        if on >= 0:
            self._editing = True
            ended = self.on_marked_prompt(now)
        if off > on and self._editing:
            self._editing, self._began_at = False, now
        return ended, start if ended else 0

    def on_marked_prompt(self, now: float) -> EndedCommand | None:
        self._prompt_is_marked |= self.predates_link or not self.in_command
        return self._end(now)

    def on_enter(self, now: float) -> None:
        self._at_own_prompt = False
        if self._prompted and not self._editing and self._began_at is None:
            self._began_at = now

    def on_screen(self, screen: ScreenSeen, now: float) -> EndedCommand | None:
        self._full_screen = screen.alternate
        self._at_own_prompt &= screen.cursor_column > 0
        text = screen.cursor_line[: screen.cursor_index].ljust(screen.cursor_index)
        if self.predates_link and _SHELL_PROMPT.search(text):
            return self._end(now)
        if not ends_with_prompt(text):
            self.may_have_ended = self.predates_link and bool(text) and not self._tail
            return None
        if self._prompt_is_marked:
            self._at_own_prompt = self._began_at is not None
            return None
        return self._end(now)

    def _end(self, now: float) -> EndedCommand | None:
        ended = None
        if self._began_at is not None:
            duration = 0 if self._at_own_prompt else now - self._began_at
            ended = EndedCommand(None, duration, None, self._suspended)
        self._began_at = None
        self._prompted = True
        self._at_own_prompt = self._suspended = self.predates_link = self.may_have_ended = False
        return ended
