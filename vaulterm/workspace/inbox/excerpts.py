"""What an entry is about: the command, file, diff or plan, or the last lines before some news."""

from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.smart.agents.dialogs import find_subject, wording
from vaulterm.smart.agents.screen import has_text, input_row
from vaulterm.smart.programs.rules import AgentRule
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import RESET, clip, plain, row_width, text_width
from vaulterm.workspace.inbox.entries import Entry
from vaulterm.workspace.inbox.history import History, read_history

SPARE_ROWS = 3

_FRAME = " │┃█"  # the right side of a box, or a scroll bar


class Excerpt(NamedTuple):
    """Lines of any length, in their own colours."""

    rows: Sequence[Row] = ()
    start: int | None = None  # the subject's first line; those before it are older. None: the end
    cut: bool = False  # some of the subject is not among them
    missing: int = 0  # how many lines, where that is known
    doubtful: bool = False  # the agent shortens a long request without saying so

    @property
    def words(self) -> str:
        return wording([plain(row) for row in self.rows[self.start :]])


async def read_excerpt(entry: Entry) -> Excerpt:
    history = await read_history(entry)
    if entry.turn and entry.question and entry.choices:
        return _of_dialog(history, entry.turn.rule, entry)
    if entry.turn:
        end = len(history.rows) if entry.question else input_row(entry.turn.rule, history.lines)
        rows = _dedented(_without_frames(_lines(history, 0, end)))
        return Excerpt(_trimmed(rows))
    if entry.question is None:
        return Excerpt(_trimmed(_lines(history, 0, len(history.rows))))
    subject = _trimmed(_lines(history, history.start, len(history.rows)))
    if not history.scrolls:
        subject = _dedented(_trimmed(_without_frames(_unboxed(subject)), rules=True))
    earlier = _trimmed(_lines(history, 0, history.start))
    rows = [*earlier, *_without_question(subject, entry.text)]
    return Excerpt(rows, len(earlier), history.lost > 0, history.lost)


def _of_dialog(history: History, rule: AgentRule, entry: Entry) -> Excerpt:
    found = find_subject(rule, history.lines)
    first, cut, missing = found.first_row, found.cut, found.missing
    if first is None:
        first, missing = min(history.start, history.top), missing + history.lost
        if entry.tmux_pane or not history.scrolls:  # what ran off a full screen is not kept
            cut |= any(map(has_text, history.lines[-SPARE_ROWS:]))
    if found.columns:
        left, right = found.columns
        span = range(first, found.end_row)
        cells = ((history.rows[index], text_width(history.lines[index][:left])) for index in span)
        rows = [clip(row, start, start + right - left) for row, start in cells]
    else:
        rows = _lines(history, first, found.end_row)
    subject = _dedented(_without_question(_trimmed(_without_frames(rows), rules=True), entry.text))
    # Without a box, a line of the subject could pass for the dialog's edge and hide those above it.
    unsure = history.scrolls and not found.columns
    earlier = _trimmed(_lines(history, 0, first)) if unsure else []
    return Excerpt([*earlier, *subject], len(earlier), cut, missing, rule.cuts_silently)


def _lines(history: History, first: int, end: int) -> list[Row]:
    """Those rows, with the ones that the terminal wrapped joined again."""
    lines: list[Row] = []
    for index in range(first, min(end, len(history.rows))):
        if lines and index - 1 in history.continued:
            lines[-1] += RESET + history.rows[index]
        else:
            lines.append(history.rows[index])
    return lines


def _trimmed(rows: Sequence[Row], *, rules: bool = False) -> list[Row]:
    """Without blank rows, or with `rules` lines too, at either end; and none twice running."""
    blank = [not plain(row).strip() for row in rows]
    kept = [i for i, row in enumerate(rows) if (has_text(plain(row)) if rules else not blank[i])]
    span = range(kept[0], kept[-1] + 1) if kept else ()
    return [rows[index] for index in span if not (blank[index] and blank[index - 1])]


def _without_question(rows: list[Row], question: str) -> list[Row]:
    """The Inbox shows the question by itself, under the rest."""
    asked = rows and wording([plain(rows[-1])]) == wording([question])
    return _trimmed(rows[:-1], rules=True) if asked else rows


def _unboxed(rows: Sequence[Row]) -> list[Row]:
    """Without the left side of a box."""
    return [row.replace("│", " ", 1) if plain(row).lstrip()[:1] == "│" else row for row in rows]


def _without_frames(rows: Sequence[Row]) -> list[Row]:
    return [clip(row, 0, text_width(plain(row).rstrip(_FRAME))) for row in rows]


def _dedented(rows: list[Row]) -> list[Row]:
    texts = filter(has_text, map(plain, rows))
    margin = min((len(text) - len(text.lstrip(" ")) for text in texts), default=0)
    return [clip(row, margin, row_width(row)) for row in rows] if margin else rows
