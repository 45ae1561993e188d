"""Deciding where on a screen an echo may be predicted, and where a secret may be typed.

While a command runs, the terminal driver echoes what is typed ahead, right up to the moment that
a password prompt turns it off. So one echo proves nothing unless it came from a line editor.
Even then, a field may show the first characters of a secret and mask the rest.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import POSSIBLE_SIGN, SHELL_SIGN
from vaulterm.base.secret_labels import may_name_secret
from vaulterm.terminal.emulator import Cursor, Modes, Row
from vaulterm.terminal.prediction.line import BORDERS, InputLine
from vaulterm.terminal.rows.cells import plain

LABEL_ROWS = 8  # above a field, in which its label may stand
LABEL_LINES = 4  # of those, the nearest that hold words
AGENT_LABEL_LINES = 1  # further up is the conversation

_PROMPT = regex(rf"{POSSIBLE_SIGN}\s")
_PROMPT_END = regex(f"{_PROMPT.pattern}+$")
# Forms use arrows too, but not these.
_SHELL_PROMPT = regex(
    rf"(?:{SHELL_SIGN}|[@/~]\S*(?: \(.*\))?(?: \[\d+\])?>|^>>>|^In \[\d+\]:|^ *\.\.\.:?)\s"
)
_HOST_OR_PATH = regex(r"\S*[@/~][^\s\]]*(?: \S+\])?")
_LABEL_END = regex(r"[:：?？؟=]\s*(?:[\[(][^\[\]()]*[\])]\s*)?[>❯›»]?\s*$")
_INPUT_SIGN = regex(r"[\s│║]*(?:[>❯›!]\s|┃)")
_INDENT = regex(r"[│║]? {2}")
_WORDS = regex(r"\w")
_SPLIT = regex("[│─]")  # between a multiplexer's panes
_TEXT_MODE = regex(r"-- (?:INSERT|REPLACE) --")


class ForegroundFacts(NamedTuple):
    """What the process table last said. It may be a second old."""

    editor: bool | None = None  # None when that is not known
    agent: bool = False
    multiplexer: bool = False
    command: bool = False  # one runs that has no prompt of its own, so any input is for a field
    idle_shell: bool = False  # it has taken every line that was entered
    unsettled: bool = False  # what the last line began is not known yet
    reads_lines: bool = False  # a program other than the shell leaves the echo to the driver
    hides_input: bool = False


class ScreenFacts(NamedTuple):
    rows: Sequence[Row]
    cursor: Cursor
    columns: int
    modes: Modes
    foreground: ForegroundFacts = ForegroundFacts()


def in_line_editor(screen: ScreenFacts, line: InputLine, prompt: str) -> bool:
    """Editors, multiplexers and agents can hold a terminal, so their own modes prove nothing."""
    front = screen.foreground
    if _edits_text(screen, line):
        return True
    if front.editor:
        return False
    # A status line gives away one that keeps to the main screen.
    status_line = line.y < len(screen.rows) - 1 and plain(screen.rows[-1]).strip()
    may_host = front.multiplexer or screen.modes.alternate_screen
    if front.agent or (line.painted_caret and not may_host):
        return _in_input_box(screen, line)
    if may_host or status_line or (front.reads_lines and not prompt.strip()):
        return False
    return screen.modes.bracketed_paste  # shells and REPLs ask for it only while they read


def is_prompt(screen: ScreenFacts, text: str) -> bool:
    """The weaker sign, for shells that set no mode and for those inside a multiplexer."""
    return _may_be_shell(screen) and bool(_PROMPT_END.search(text))


def behind_prompt(screen: ScreenFacts, line: InputLine) -> bool:
    return _may_be_shell(screen) and bool(_PROMPT.search(_own_part(line.before)))


def continues(prompt: str, known: str) -> bool:
    """`prompt` is the known one with some input, and not a row of the pane beside that one."""
    rest = prompt.removeprefix(known)
    beside = "   " in rest or BORDERS.intersection(rest)
    return bool(known.strip()) and prompt.startswith(known) and not beside


def may_take_secret(screen: ScreenFacts, line: InputLine, prompt: str) -> bool:
    """No list has every word for a secret, so whatever is shaped like a form's field counts."""
    front = screen.foreground
    if front.hides_input:
        return True
    if _edits_text(screen, line):
        return may_name_secret(prompt)
    sign = _SHELL_PROMPT.search(own := _own_part(prompt))
    bare = not _WORDS.search(own)
    if sign and not (bare and front.command):
        asks = _LABEL_END.search(own[sign.end() :]) or may_name_secret(_HOST_OR_PATH.sub("", own))
        return bool(asks) and not front.idle_shell
    if (front.command and not sign) or _LABEL_END.search(prompt.rstrip(" │┃║[")):
        return True
    if front.idle_shell:
        return False
    above = map(plain, reversed(screen.rows[max(0, line.y - LABEL_ROWS) : line.y]))
    count = AGENT_LABEL_LINES if front.agent else LABEL_LINES
    labels = list(islice(filter(_WORDS.search, above), count))
    if not front.agent and labels and _LABEL_END.search(labels[0].rstrip(" │┃║")):
        return True
    return any(map(may_name_secret, (prompt, *labels)))


def may_be_new_field(screen: ScreenFacts, prompt: str) -> bool:
    """A command's first question can come before the probe has seen that command."""
    front = screen.foreground
    return front.unsettled and not (front.agent or front.editor or _SHELL_PROMPT.search(prompt))


def _may_be_shell(screen: ScreenFacts) -> bool:
    return not (screen.foreground.reads_lines or screen.foreground.editor)


def _own_part(text: str) -> str:
    return text.rpartition("│")[2]


def _edits_text(screen: ScreenFacts, line: InputLine) -> bool:
    """The editor says that keys go into a file. In its terminal, vim says no such thing."""
    front = screen.foreground
    if front.editor is False or front.agent or not screen.modes.alternate_screen:
        return False
    rows = list(filter(str.strip, map(plain, screen.rows[line.y :])))
    last = rows[-2:] if front.multiplexer else rows[-1:]  # its status line may come below
    return any(map(_TEXT_MODE.match, last)) and not any(map(_SPLIT.search, rows))


def _in_input_box(screen: ScreenFacts, line: InputLine) -> bool:
    """The caret is behind the box's sign, or on an indented row that continues that one."""
    for row in (line.before, *map(plain, reversed(screen.rows[: line.y]))):
        if _INPUT_SIGN.match(row):
            return True
        if not _INDENT.match(row):
            return False
    return False
