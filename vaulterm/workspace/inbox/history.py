"""The rows of a pane, or of a window of the user's tmux, with the scrollback above them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.base.text import UNSAFE
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import LINK, plain, row_width, split_row
from vaulterm.workspace.inbox.entries import Entry
from vaulterm.workspace.pane.pane import Pane

MAX_HISTORY = 2000  # rows above the screen
MAX_PEN = 200  # characters of SGR that one of tmux's rows may hand on to the next

_RESET = re.compile(r"\x1b\[0?(;[0-9;:]*)?m")
_SHELL_PROMPT = re.compile(r"((\S*[@:~/\]]\S*|\w+-[\d.]+) ?)?[$#%❯] \S|➜ ")
_NO_LETTER = re.compile(r"[\W\d]+")


class History(NamedTuple):
    """Rows, oldest first. They hold text and SGR, and nothing else."""

    rows: Sequence[Row]
    lines: Sequence[str]  # the same as plain text
    continued: frozenset[int]  # the rows that wrap onto the next
    top: int  # where the screen begins
    start: int  # where the user last entered something, or else `top`
    lost: int  # rows between there and the first of `rows`
    scrolls: bool  # what leaves the screen is kept


async def read_history(entry: Entry) -> History:
    if entry.tmux_pane:
        return _of_tmux(await entry.pane.session.read_tmux_history(entry.tmux_pane), entry)
    return _of_pane(entry.pane)


def _of_pane(pane: Pane) -> History:
    emulator = pane.emulator
    columns, height = emulator.size
    top, scrolls = emulator.history_size, not emulator.modes.alternate_screen
    first = max(0, top - MAX_HISTORY) if scrolls else top
    rows = [_safe(row) for row in emulator.rows_at(first, top - first + height)]
    long = (index for index, row in enumerate(rows) if row_width(row) >= columns // 2)
    continued = frozenset(index for index in long if emulator.is_wrapped(first + index))
    for index in continued:  # its last cell may be a space, or too narrow for a wide character
        rows[index] += emulator.text_at(first + index, 1)[0][len(plain(rows[index])) :]
    anchor = pane.sensor.answered_at if pane.sensor and scrolls else None
    start = anchor.point.line if anchor and anchor.point else top
    lines = [plain(row) for row in rows]
    lost = max(0, first - start)
    return History(rows, lines, continued, top - first, start - first + lost, lost, scrolls)


def _of_tmux(captured: Sequence[str], entry: Entry) -> History:
    rows = list(_with_own_pens(captured))
    lines = [plain(row) for row in rows]
    top = max(0, len(rows) - entry.pane.emulator.size[1])
    return History(rows, lines, frozenset(), top, _last_entered(lines, top, entry), 0, True)


def _last_entered(lines: Sequence[str], top: int, entry: Entry) -> int:
    """tmux does not say, so it is the command's line, or the last answer to this same question."""
    prompts = [index for index, line in enumerate(lines) if _SHELL_PROMPT.match(line)]
    name = entry.program.partition(" ")[0]
    named = [index for index in prompts if name in lines[index]]
    # A prompt that does not name the program may be only a menu's pointer.
    start = named[-1] if named else min(prompts[-1] if prompts else 0, top)
    question = _NO_LETTER.sub("", entry.text.partition("[")[0])
    after = range(start, len(lines) if question else 0)
    asked = [index for index in after if _NO_LETTER.sub("", lines[index]).startswith(question)]
    return asked[-2] if len(asked) > 1 else start


def _with_own_pens(captured: Sequence[str]) -> Iterator[Row]:
    """In tmux's capture a style runs on from row to row."""
    pen = ""
    for row in map(_safe, captured):
        yield pen + row
        for sequence in split_row(row)[1::2]:
            pen = sequence if _RESET.fullmatch(sequence) or len(pen) > MAX_PEN else pen + sequence


def _safe(row: str) -> Row:
    parts = split_row(row)
    parts[::2] = [UNSAFE.sub("", text.replace("\t", " ")) for text in parts[::2]]
    return "".join(part for part in parts if not part.startswith(LINK))
