"""Judging from its output and its processes whether a shell waits at its prompt."""

import re

from vaulterm.smart.events import ProcessReport, TtyMode
from vaulterm.transport.probe.trees import is_interactive_shell, program_name

TAIL_BYTES = 8192
HOOKED_SHELLS = ("bash", "zsh", "fish")

_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_k][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
    rb"|[\0-\x09\x0e-\x1f]"
)
_QUESTION = re.compile(r"(?:[:?]|[\[(]y(?:es)?/no?\S{0,20}[\])]\W{0,3})\s*$", re.IGNORECASE)
_PROMPT_END = re.compile(r"(?:[$#>❯➜λ»›→]|(?<![0-9])%) ?$|% $")
_LINE_EDITOR = TtyMode(canonical=False, echo=False)


def visible_lines(output: bytes) -> list[str]:
    """Of each line, only what follows its last return to the left edge."""
    text = _ESCAPES.sub(b"", output).decode(errors="replace")
    return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]


def rows_above_cursor(output: bytes, columns: int) -> int:
    return sum(1 + max(len(line) - 1, 0) // columns for line in visible_lines(output)) - 1


class Tail:
    """The end of what a shell has printed."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data = (self._data + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    @property
    def line(self) -> str:
        return visible_lines(self._data)[-1]

    @property
    def full_screen(self) -> bool:
        return self._mode_is_on(b"1049")

    @property
    def like_a_prompt(self) -> bool:
        """Line editors turn bracketed paste on while they wait. Older ones show only a sign."""
        line = self.line[-200:]
        editing = self._mode_is_on(b"2004")
        return (editing or bool(_PROMPT_END.search(line))) and not _QUESTION.search(line)

    @property
    def like_a_question(self) -> bool:
        *earlier, line = visible_lines(self._data)
        return bool(line.strip() or any(_QUESTION.search(row[-200:]) for row in earlier[-1:]))

    def _mode_is_on(self, mode: bytes) -> bool:
        return self._data.rfind(b"\x1b[?%sh" % mode) > self._data.rfind(b"\x1b[?%sl" % mode)


def waiting_shell(report: ProcessReport) -> str | None:
    """The name of the shell that is in front and reading commands, if one is."""
    chain = (report.shell, *report.foreground)
    if not all(map(is_interactive_shell, chain)):
        return None
    name = program_name(chain[-1])
    # A `read` in a start-up file leaves the terminal in line mode.
    if name in ("bash", "zsh") and report.tty_mode not in (None, _LINE_EDITOR):
        return None
    return name
