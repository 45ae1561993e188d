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
# Prompts that only shells and REPLs print. Forms use arrows too, so those are left out.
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
    """The probe's last report of what is in front, which may be a second old."""

    editor: bool | None = None  # None when that is not known
    agent: bool = False
    multiplexer: bool = False
    command: bool = False  # a command with no prompt of its own runs, so input is for a field
    idle_shell: bool = False  # the shell has read every line that was entered
    unsettled: bool = False  # it is not known yet what the last line started
    reads_lines: bool = False  # a program other than the shell leaves the echo to the driver
    hides_input: bool = False


class ScreenFacts(NamedTuple):
    rows: Sequence[Row]
    cursor: Cursor
    columns: int
    modes: Modes
    foreground: ForegroundFacts = ForegroundFacts()


def in_line_editor(screen: ScreenFacts, line: InputLine, prompt: str) -> bool:
    """Whether a line editor, and not the terminal driver, is what echoes here.

    Editors, multiplexers and agents can host another terminal, so their own modes prove nothing.
    """
    facts = screen.foreground
    if _edits_text(screen, line):
        return True
    if facts.editor:
        return False
    # A status line reveals such a host even on the main screen.
    status_line = line.y < len(screen.rows) - 1 and plain(screen.rows[-1]).strip()
    may_host = facts.multiplexer or screen.modes.alternate_screen
    if facts.agent or (line.painted_caret and not may_host):
        return _in_input_box(screen, line)
    if may_host or status_line or (facts.reads_lines and not prompt.strip()):
        return False
    return screen.modes.bracketed_paste  # shells and REPLs ask for it only while they read


def is_prompt(screen: ScreenFacts, text: str) -> bool:
    """Whether text ends like a prompt: weaker evidence, for shells whose modes we cannot see."""
    return _may_be_shell(screen) and bool(_PROMPT_END.search(text))


def is_awaiting_command(screen: ScreenFacts, line: InputLine) -> bool:
    """Whether the caret follows a prompt, or is in a line editor."""
    has_prompt = _may_be_shell(screen) and _PROMPT.search(_without_left_pane(line.text_before))
    return bool(has_prompt) or in_line_editor(screen, line, line.text_before)


def continues_prompt(prompt: str, known: str) -> bool:
    """Whether `prompt` is the `known` one plus input, and not a row of a neighbouring pane."""
    rest = prompt.removeprefix(known)
    beside = "   " in rest or BORDERS.intersection(rest)
    return bool(known.strip()) and prompt.startswith(known) and not beside


def may_take_secret(screen: ScreenFacts, line: InputLine, prompt: str) -> bool:
    """Whether input may be secret. Any form-like field counts, as no word list is complete."""
    facts = screen.foreground
    if facts.hides_input:
        return True
    if _edits_text(screen, line):
        return may_name_secret(prompt)
    text = _without_left_pane(prompt)
    sign = _SHELL_PROMPT.search(text)
    if sign and (_WORDS.search(text) or not facts.command):
        asks = _LABEL_END.search(text[sign.end() :]) or may_name_secret(_HOST_OR_PATH.sub("", text))
        return bool(asks) and not facts.idle_shell
    if (facts.command and not sign) or _LABEL_END.search(prompt.rstrip(" │┃║[")):
        return True
    if facts.idle_shell:
        return False
    above = map(plain, reversed(screen.rows[max(0, line.y - LABEL_ROWS) : line.y]))
    count = AGENT_LABEL_LINES if facts.agent else LABEL_LINES
    labels = list(islice(filter(_WORDS.search, above), count))
    if not facts.agent and labels and _LABEL_END.search(labels[0].rstrip(" │┃║")):
        return True
    return any(map(may_name_secret, (prompt, *labels)))


def may_be_new_field(screen: ScreenFacts, prompt: str) -> bool:
    """Whether this may be a command's first question, asked before the probe has seen it."""
    facts = screen.foreground
    return facts.unsettled and not (facts.agent or facts.editor or _SHELL_PROMPT.search(prompt))


def _may_be_shell(screen: ScreenFacts) -> bool:
    return not (screen.foreground.reads_lines or screen.foreground.editor)


def _without_left_pane(text: str) -> str:
    return text.rpartition("│")[2]  # a multiplexer draws this between panes


def _edits_text(screen: ScreenFacts, line: InputLine) -> bool:
    """Whether an editor shows its insert mode. In its built-in terminal, vim does not."""
    facts = screen.foreground
    if facts.editor is False or facts.agent or not screen.modes.alternate_screen:
        return False
    rows = list(filter(str.strip, map(plain, screen.rows[line.y :])))
    last = rows[-2:] if facts.multiplexer else rows[-1:]  # its status line may come below
    return any(map(_TEXT_MODE.match, last)) and not any(map(_SPLIT.search, rows))


def _in_input_box(screen: ScreenFacts, line: InputLine) -> bool:
    """Whether the caret follows an input box's sign, or is on an indented row below it."""
    for row in (line.text_before, *map(plain, reversed(screen.rows[: line.y]))):
        if _INPUT_SIGN.match(row):
            return True
        if not _INDENT.match(row):
            return False
    return False
