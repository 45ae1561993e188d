"""Notice an ordinary command that is stuck on a password or a yes/no prompt."""

import re
from collections.abc import Sequence

from vaulterm.base.text import clean
from vaulterm.smart.events import ScreenSeen, TtyMode
from vaulterm.smart.status import Choice, Question

QUIET = 0.5  # seconds that the cursor must rest behind a prompt
PATIENCE = 1.3  # the same while no report tells the terminal's mode since the prompt appeared
MAX_PROMPT = 500

_PASSWORD = re.compile(
    r"(?i)\b(?:pass ?(?:word|phrase|code)|pin|otp|(?:verification|one-time|authentication) code)\b"
    r"(?:(?!\.\.\.|…).){0,200}: ?[*•]*$"
)
_ANY_PROMPT = re.compile(r"\w.*[:：?>]$")
_YES_NO = re.compile(
    r"(?i)(?:[\[(](?P<yes>y|yes) ?[/,|] ?(?:n|no)\b[^\s)]{0,40}[\])]|\by/n\b"
    r"|\(\[?y\]?/\[?n\]?\)|\? \(y\)"
    r"|^(?:rm|cp|mv|ln): .*\?|\(y or n\))"
    r"(?: ?[\[(]\w{1,3}[\])])?[ ?:>]*(?P<answer>y|ye|yes|n|no)?$"
)
_HIDDEN_LINE = TtyMode(canonical=True, echo=False)


class PromptWatch:
    def __init__(self) -> None:
        self.question: Question | None = None
        self._line = ""  # what the cursor rests behind
        self._context: tuple[str, ...] = ()
        self._since = 0.0
        self._blank = False  # the cursor is at the start of an empty line

    @property
    def like_shell(self) -> bool:
        return self._line.endswith(("$", "#", "%", ">", "❯"))

    def screen_seen(self, screen: ScreenSeen, now: float) -> None:
        line, context = _before_cursor(screen), _context(screen.lines[: max(0, screen.cursor_row)])
        blank = not (line or screen.cursor_column or screen.alternate)
        if (line, context, blank) != (self._line, self._context, self._blank):
            self._line, self._context, self._blank, self._since = line, context, blank, now

    def absent(self, now: float) -> bool:
        """No prompt of any sort has been shown for a while, so a REPL is at work."""
        return self._blank and now >= self._since + QUIET

    def forget(self) -> None:
        self.question, self._line, self._blank = None, "", False

    def update(
        self, program: str, mode: TtyMode | None, mode_at: float, single_key: bool, now: float
    ) -> None:
        """Decide, given the terminal's mode as it was at `mode_at`."""
        if self.question and self._still_asked(self.question):
            return
        self.question = None
        if not self._line or now < self._since + (QUIET if mode_at >= self._since else PATIENCE):
            return
        if mode == _HIDDEN_LINE and mode_at >= self._since and _ANY_PROMPT.search(self._line):
            secret = not _YES_NO.search(self._line)  # in any language
        else:
            # Behind sudo's or ssh's own pty the mode is raw, and only the words are left.
            secret = bool(_PASSWORD.search(self._line)) and not (mode and mode.echo)
        asked = _YES_NO.search(self._line)
        if secret:
            text = clean(self._line.rstrip("*• "))
            self.question = Question(program, text, self._context, secret=True, since=now)
        elif asked and not asked["answer"]:
            words = (b"yes", b"no") if (asked["yes"] or "").lower() == "yes" else (b"y", b"n")
            enter = b"" if single_key else b"\r"
            choices = (Choice("Yes", words[0] + enter), Choice("No", words[1] + enter))
            self.question = Question(program, clean(self._line), self._context, choices, since=now)

    def _still_asked(self, question: Question) -> bool:
        """Nothing follows the prompt but the start of an answer."""
        if question.context != self._context or not self._line.startswith(question.text[:-1]):
            return False
        return len(self._line.rstrip("*• ")) <= len(question.text) + 4 or question.text[-1] == "…"

    def timers(self) -> list[float]:
        waiting = self._blank or (self._line and not self.question)
        return [self._since + QUIET, self._since + PATIENCE] if waiting else []


def prompt_on_screen(question: Question, lines: Sequence[str]) -> Question | None:
    """`question` again, if it is still the last thing on the screen and nothing was typed."""
    rows = [index for index, line in enumerate(lines) if line.strip()]
    if not rows or clean(lines[rows[-1]][-MAX_PROMPT:]) != question.text:
        return None
    # In tmux the context was read from the whole window, and `lines` are one pane's.
    return (
        question if question.tmux_pane or _context(lines[: rows[-1]]) == question.context else None
    )


def _context(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, lines[-3:])))


def _before_cursor(screen: ScreenSeen) -> str:
    """The cursor's line, if the cursor is at its end; of a split tmux window, only its part."""
    if not 0 <= screen.cursor_row < len(screen.lines):
        return ""
    line, column = screen.lines[screen.cursor_row], screen.cursor_column
    if line[column:].partition("│")[0].strip():
        return ""
    return clean(line[:column].rpartition("│")[2][-MAX_PROMPT:], MAX_PROMPT)
