"""Reading what an Inbox entry is about: a command, file, diff or plan, or a pane's last lines."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.base.text import UNSAFE
from vaulterm.base.width import text_width
from vaulterm.features.inbox.entries import InboxEntry
from vaulterm.smart.agents.dialogs import comparable_text, locate_subject
from vaulterm.smart.agents.screen import has_text, input_row
from vaulterm.smart.programs.rules import AgentRule
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import LINK, RESET, clip, plain, row_width, split_row
from vaulterm.workspace.pane.pane import Pane

SPARE_ROWS = 3  # if so many are blank at the bottom of a screen, nothing has run off its top
MAX_HISTORY = 2000  # rows above the screen
MAX_STYLE = 200  # characters of SGR that one of tmux's rows may hand on to the next

_RESET = re.compile(r"\x1b\[0?(;[0-9;:]*)?m")
_SHELL_PROMPT = re.compile(r"((\S*[@:~/\]]\S*|\w+-[\d.]+) ?)?[$#%❯] \S|➜ ")
_NO_LETTER = re.compile(r"[\W\d]+")
_FRAME = " │┃█"  # the right side of a box, or a scroll bar


class ScreenHistory(NamedTuple):
    """A screen and the scrollback above it, oldest first. Rows hold only text and SGR."""

    rows: Sequence[Row]
    lines: Sequence[str]  # the same as plain text
    continued: frozenset[int]  # the rows that wrap onto the next
    top: int  # where the screen begins
    start: int  # where the user last entered something, or else `top`
    lost: int  # rows between there and the first of `rows`
    scrolls: bool  # what leaves the screen is kept


class Excerpt(NamedTuple):
    """What the Inbox shows above a question: lines of any length, in their own colours."""

    rows: Sequence[Row] = ()
    start: int | None = None  # the subject's first line; those before it are older. None: the end
    cut: bool = False  # some of the subject is not among them
    missing: int = 0  # how many lines, where that is known
    doubtful: bool = False  # the agent shortens a long request without saying so

    @property
    def words(self) -> str:
        return comparable_text([plain(row) for row in self.rows[self.start :]])


async def read_excerpt(entry: InboxEntry) -> Excerpt:
    if entry.tmux_pane:
        history = _tmux_history(await entry.pane.session.read_tmux_history(entry.tmux_pane), entry)
    else:
        history = _pane_history(entry.pane)
    if entry.turn and entry.question and entry.choices:
        return _dialog_excerpt(history, entry.turn.rule, entry)
    if entry.turn:
        end = None if entry.question else input_row(entry.turn.rule, history.lines)
        return Excerpt(_trim_rows(_dedent(_without_frames(_joined_lines(history, 0, end)))))
    if entry.question is None:
        return Excerpt(_trim_rows(_joined_lines(history, 0)))
    subject = _trim_rows(_joined_lines(history, history.start))
    if not history.scrolls:
        subject = _dedent(_trim_rows(_without_frames(_strip_box(subject)), rules=True))
    earlier = _trim_rows(_joined_lines(history, 0, history.start))
    rows = [*earlier, *_without_question(subject, entry.text)]
    return Excerpt(rows, len(earlier), history.lost > 0, history.lost)


def _dialog_excerpt(history: ScreenHistory, rule: AgentRule, entry: InboxEntry) -> Excerpt:
    found = locate_subject(rule, history.lines)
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
        rows = _joined_lines(history, first, found.end_row)
    subject = _dedent(_without_question(_trim_rows(_without_frames(rows), rules=True), entry.text))
    # Without a box, a line of the subject could pass for the dialog's edge and hide those above it.
    unsure = history.scrolls and not found.columns
    earlier = _trim_rows(_joined_lines(history, 0, first)) if unsure else []
    return Excerpt([*earlier, *subject], len(earlier), cut, missing, rule.cuts_silently)


def _joined_lines(history: ScreenHistory, first: int, end: int | None = None) -> list[Row]:
    """The rows from `first` to `end`, with those that the terminal wrapped joined again."""
    lines: list[Row] = []
    for index in range(len(history.rows))[first:end]:
        if lines and index - 1 in history.continued:
            lines[-1] += RESET + history.rows[index]
        else:
            lines.append(history.rows[index])
    return lines


def _trim_rows(rows: Sequence[Row], *, rules: bool = False) -> list[Row]:
    """Drop blank rows at either end (with `rules`, drawn lines too), and repeated blank rows."""
    blank = [not plain(row).strip() for row in rows]
    kept = [i for i, row in enumerate(rows) if (has_text(plain(row)) if rules else not blank[i])]
    span = range(kept[0], kept[-1] + 1) if kept else ()
    return [rows[index] for index in span if not (blank[index] and blank[index - 1])]


def _without_question(rows: list[Row], question: str) -> list[Row]:
    """Drop a last row that is the question, since the Inbox shows that by itself."""
    asked = rows and comparable_text([plain(rows[-1])]) == comparable_text([question])
    return _trim_rows(rows[:-1], rules=True) if asked else rows


def _strip_box(rows: Sequence[Row]) -> list[Row]:
    """Blank the `│` with which a row inside a box begins."""
    return [row.replace("│", " ", 1) if plain(row).lstrip()[:1] == "│" else row for row in rows]


def _without_frames(rows: Sequence[Row]) -> list[Row]:
    return [clip(row, 0, text_width(plain(row).rstrip(_FRAME))) for row in rows]


def _dedent(rows: list[Row]) -> list[Row]:
    texts = filter(has_text, map(plain, rows))
    margin = min((len(text) - len(text.lstrip(" ")) for text in texts), default=0)
    return [clip(row, margin, row_width(row)) for row in rows] if margin else rows


def _pane_history(pane: Pane) -> ScreenHistory:
    emulator = pane.emulator
    columns, height = emulator.size
    top, scrolls = emulator.history_size, not emulator.modes.alternate_screen
    first = max(0, top - MAX_HISTORY) if scrolls else top
    rows = [_sanitize_row(row) for row in emulator.rows_at(first, top - first + height)]
    long = (index for index, row in enumerate(rows) if row_width(row) >= columns // 2)
    continued = frozenset(index for index in long if emulator.is_wrapped(first + index))
    for index in continued:  # a row's last cell may be a space, or too narrow for a wide character
        rows[index] += emulator.text_at(first + index, 1)[0][len(plain(rows[index])) :]
    anchor = pane.sensor.answered_at if pane.sensor and scrolls else None
    start = anchor.point.line if anchor and anchor.point else top
    lines = [plain(row) for row in rows]
    lost = max(0, first - start)
    return ScreenHistory(rows, lines, continued, top - first, start - first + lost, lost, scrolls)


def _tmux_history(captured: Sequence[str], entry: InboxEntry) -> ScreenHistory:
    rows = list(_with_own_styles(captured))
    lines = [plain(row) for row in rows]
    top = max(0, len(rows) - entry.pane.emulator.size[1])
    return ScreenHistory(rows, lines, frozenset(), top, _last_input_row(lines, top, entry), 0, True)


def _last_input_row(lines: Sequence[str], top: int, entry: InboxEntry) -> int:
    """Guess where the user last typed: the command's line, or the last answer to this question."""
    prompts = [index for index, line in enumerate(lines) if _SHELL_PROMPT.match(line)]
    name = entry.program.partition(" ")[0]
    named = [index for index in prompts if name in lines[index]]
    # A prompt that does not name the program may be only a menu's pointer.
    start = named[-1] if named else min(prompts[-1] if prompts else 0, top)
    question = _NO_LETTER.sub("", entry.text.partition("[")[0])
    after = range(start, len(lines) if question else 0)
    asked = [index for index in after if _NO_LETTER.sub("", lines[index]).startswith(question)]
    return asked[-2] if len(asked) > 1 else start


def _with_own_styles(captured: Sequence[str]) -> Iterator[Row]:
    """Begin each row with its style, which in tmux's capture runs on from the row before."""
    style = ""
    for row in map(_sanitize_row, captured):
        yield style + row
        for sequence in split_row(row)[1::2]:
            restarts = _RESET.fullmatch(sequence) or len(style) > MAX_STYLE
            style = sequence if restarts else style + sequence


def _sanitize_row(row: str) -> Row:
    parts = split_row(row)
    parts[::2] = [UNSAFE.sub("", text.replace("\t", " ")) for text in parts[::2]]
    return "".join(part for part in parts if not part.startswith(LINK))
