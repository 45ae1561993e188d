"""Where an echo is worth believing.

While a command runs, the terminal driver echoes what is typed ahead, right up to the moment that
a password prompt turns it off. So one echo proves nothing unless it came from a line editor.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.terminal.emulator import Cursor, Modes, Row
from vaulterm.terminal.prediction.line import InputLine
from vaulterm.terminal.rows.cells import plain

# A percentage is no prompt, but `host1%` is.
_PROMPT = re.compile(r"(?:[$#>❯›»➜λ]|(?:^|[^\W\d]\d*|[]~/)] ?)%)\s")
_PROMPT_END = re.compile(f"{_PROMPT.pattern}+$")
_ASKS_FOR_SECRET = re.compile(r"pass(?:word|phrase|code)\b[^$#%]*[:?>]\s*$", re.IGNORECASE)
# An editor has more under the caret than the one status line of a multiplexer.
ROWS_UNDER_EDITOR = 2


class Foreground(NamedTuple):
    """What the process table last said. It may be a second old."""

    editor: bool | None = None  # or an agent; None when that is not known
    reads_lines: bool = False  # a program other than the shell leaves the echo to the driver
    hides_input: bool = False


class Screen(NamedTuple):
    rows: Sequence[Row]
    cursor: Cursor
    columns: int
    modes: Modes
    foreground: Foreground = Foreground()


def in_line_editor(screen: Screen, line: InputLine) -> bool:
    """Shells and REPLs ask for bracketed paste only while they read; multiplexers always do."""
    if not screen.modes.alternate_screen:
        return screen.modes.bracketed_paste or line.painted_caret
    if screen.foreground.editor is not None:
        return screen.foreground.editor or line.painted_caret
    below = sum(bool(plain(row).strip()) for row in screen.rows[line.y + 1 :])
    return below >= ROWS_UNDER_EDITOR or line.painted_caret


def is_prompt(screen: Screen, text: str) -> bool:
    """The weaker sign, for shells that set no mode and for those inside a multiplexer."""
    return not screen.foreground.reads_lines and bool(_PROMPT_END.search(text))


def behind_prompt(screen: Screen, line: InputLine) -> bool:
    return not screen.foreground.reads_lines and bool(_PROMPT.search(line.before))


def asks_for_secret(prompt: str) -> bool:
    return bool(_ASKS_FOR_SECRET.search(prompt))
