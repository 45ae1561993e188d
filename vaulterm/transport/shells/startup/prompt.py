"""Judging from its output and its processes whether a shell waits at its prompt."""

import re

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import is_account_prompt, is_shell_prompt, may_end_with_prompt
from vaulterm.base.width import text_width
from vaulterm.smart.events import ProcessReport, TtyMode
from vaulterm.transport.probe.process_trees import is_interactive_shell, program_name

TAIL_BYTES = 8192
HOOKED_SHELLS = ("bash", "zsh", "fish")

_ESCAPES = regex(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_k][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
    rb"|[\0-\x09\x0e-\x1f]"
)
_QUESTION = regex(r"(?:[:?]|[\[(]y(?:es)?/no?\S{0,20}[\])]\W{0,3})\s*$", re.IGNORECASE)
_BARE_PROMPT = regex(r"[\w ()\[\],:-]*[>#] ?")  # with no account or folder in it
_MENU_WORD = regex(r"\b(?:opt|option|choice|choose|select|selection|menu|enter|pick)\b", re.I)
_MENU_ITEM = regex(r"\s*(?:[\[(]?(?:[0-9]{1,3}|[a-zA-Z])[\]).:]|[0-9]{1,3} -)\s")
MENU_ROWS = 8
_LINE_EDITOR = TtyMode(canonical=False, echo=False)


def visible_lines(output: bytes) -> list[str]:
    """The output's lines, each from its last return to the left edge."""
    text = _ESCAPES.sub(b"", output).decode(errors="replace")
    return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]


def rows_above_cursor(output: bytes, columns: int) -> int:
    lines = visible_lines(output)
    return sum(1 + max(text_width(line) - 1, 0) // columns for line in lines) - 1


class OutputTail:
    """The end of what a shell has printed."""

    def __init__(self, data: bytes = b"") -> None:
        self._data = data[-TAIL_BYTES:]

    def add(self, data: bytes) -> None:
        self._data = (self._data + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    @property
    def line(self) -> str:
        return visible_lines(self._data)[-1]

    @property
    def is_full_screen(self) -> bool:
        return self._mode_is_on(b"1049")

    @property
    def seems_prompt(self) -> bool:
        """Whether a line editor is waiting (bracketed paste is on, or a `$`), with no question."""
        line = self.line[-200:]
        editing = self._mode_is_on(b"2004")
        has_sign = editing or may_end_with_prompt(line)
        return has_sign and not _QUESTION.search(line) and not self.seems_menu

    @property
    def seems_menu(self) -> bool:
        """Whether the text looks like a menu. The probe cannot tell `read -e` from a prompt."""
        *earlier, line = visible_lines(self._data)
        if not _BARE_PROMPT.fullmatch(line[-200:]):
            return False
        items = sum(bool(_MENU_ITEM.match(row)) for row in earlier[-MENU_ROWS:])
        return bool(_MENU_WORD.search(line)) or (items > 1 and ">" in line)

    def seems_shell_prompt(self, *, maybe_forced: bool) -> bool:
        """Judge by the text alone, with no probe. Stricter if a ForceCommand may be asking."""
        line, editing = self.line[-200:], self._mode_is_on(b"2004")
        if is_account_prompt(line):
            return editing or not maybe_forced
        return editing and is_shell_prompt(line) and not maybe_forced

    @property
    def seems_question(self) -> bool:
        *earlier, line = visible_lines(self._data)
        return bool(line.strip() or any(_QUESTION.search(row[-200:]) for row in earlier[-1:]))

    def _mode_is_on(self, mode: bytes) -> bool:
        return self._data.rfind(b"\x1b[?%sh" % mode) > self._data.rfind(b"\x1b[?%sl" % mode)


def waiting_shell(report: ProcessReport) -> str | None:
    """The name of the shell that is in the foreground and reading commands, if one is."""
    chain = (report.shell, *report.foreground)
    if not all(map(is_interactive_shell, chain)):
        return None
    name = program_name(chain[-1])
    # A `read` in a start-up file leaves the terminal in line mode.
    if name in ("bash", "zsh") and report.tty_mode not in (None, _LINE_EDITOR):
        return None
    return name
