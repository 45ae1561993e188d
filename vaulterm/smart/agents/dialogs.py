"""The question on an agent's screen: its words, its choices, and where its subject lies."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.agents.choices import AgentMenu, find_menu
from vaulterm.smart.agents.screen import LIVE_ROWS, has_text, live_line, live_lines, screen_rows
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Choice, Question

MAX_CONTEXT = 8
_MAX_QUESTION_DISTANCE = 16  # rows between a question and its first choice, where no edge is drawn

_LETTERED = regex(r"\((\w)\)([^/\[]*)")
_LETTERED_QUESTION = regex(r"(.*\?) (\(\w\)\w*/\(\w\).*) \[\w+\]:(?: \w{0,5})?")
_SIDE_PANEL = regex(r" {24,}.*")  # a side panel, which changes by itself
_AFTER_QUESTION = regex(r"(?<=\?)(?= )")
_BULLET = regex(r"^\s*[▶◆]\s+|\s*╱{3,}.*")
_SYMBOLS = regex(r"[^!-~\w]")
_SIDES = regex("[│┃]")


class DialogSubject(NamedTuple):
    """The part of a screen that says what a dialog is about."""

    first_row: int | None  # None if the dialog's top edge is not in sight
    end_row: int
    columns: tuple[int, int] | None  # inside the dialog's box, if it has one
    cut: bool  # the agent says that it left some out
    missing: int  # lines, where the agent counts them; else 0


def read_dialog(
    rule: AgentRule, program: str, lines: Sequence[str], *, expected: bool = False
) -> Question | None:
    """The question that waits at the bottom of the screen.

    With `expected`, other evidence says that there is one, so unknown wording is accepted.
    """
    rows = screen_rows(lines)
    if lettered := _lettered_question(program, rows):
        return lettered[1]
    menu = find_menu(rule, rows, expected=expected)
    if menu is None or _in_input_box(menu, rows):
        return None
    below = [row for row in rows[menu.end_row :] if has_text(row) and not matches(rule.cut, row)]
    hinted = all(matches(rule.footer, row) for row in below)
    if not (hinted or (expected and len(below) <= 3)) or live_line(rule.screen_working, below):
        return None
    edge = _top_edge(rule, live_lines(lines), menu.first_row)
    top = edge[0] if edge else max(0, menu.first_row - _MAX_QUESTION_DISTANCE)
    if edge and edge[1]:
        rows = [row[slice(*edge[1])].rstrip() for row in rows]
    above = [index for index in range(top, menu.first_row) if has_text(rows[index])]
    asking = [index for index in above if matches(rule.question, rows[index].strip())]
    if not asking and not (above and (expected or below)):
        return None
    row = (asking or _likely_question_rows(rows, above))[-1]
    asked, *rest = [rows[row]] if rows[row].endswith("?") else _AFTER_QUESTION.split(rows[row], 1)
    rest = [part for part in rest if not _SIDE_PANEL.match(part)]
    context = [*rows[top if edge else max(top, row - 4) : row], *rest]
    context = list(filter(has_text, [*context, *rows[row + 1 : menu.first_row]]))[-MAX_CONTEXT:]
    text, *about = (clean(_SIDE_PANEL.sub("", line)) for line in (_BULLET.sub("", asked), *context))
    # Text typed at a menu is lost, and the Enter after it would pick whatever is under the pointer.
    return Question(program, text, tuple(filter(None, about)), menu.choices, takes_reply=False)


def shows_key_hints(rule: AgentRule, lines: Sequence[str]) -> bool:
    """Whether key hints show that a dialog is open, even if its choices cannot be read."""
    return live_line(rule.footer, screen_rows(lines)[-LIVE_ROWS:]) is not None


def locate_subject(rule: AgentRule, lines: Sequence[str]) -> DialogSubject:
    """The bounds of what a dialog is about, between its top edge and its choices."""
    rows = screen_rows(lines)
    lettered, menu = _lettered_question("", rows), find_menu(rule, rows, expected=True)
    end = lettered[0] if lettered else menu.first_row if menu else len(rows)
    edge = _top_edge(rule, live_lines(lines), end)
    first, columns = edge or (0, None)
    marks = [found for line in lines[first:] if rule.cut and (found := rule.cut.search(line))]
    counts = (re.search(r"\d{1,7}", mark[0]) for mark in marks)
    missing = sum(int(count[0]) for count in counts if count)
    return DialogSubject(first if edge else None, end, columns, bool(marks), missing)


def same_question(one: Question, other: Question) -> bool:
    """Whether both ask the same about the same subject. The pointer and ticks may differ."""
    texts = ([q.text, *q.context, *(choice.label for choice in q.choices)] for q in (one, other))
    first, second = map(comparable_text, texts)
    return first == second


def comparable_text(lines: Sequence[str]) -> str:
    """The lines without blanks, line breaks and symbols, which may blink or spin."""
    return _SYMBOLS.sub("", "".join(lines))


def _top_edge(
    rule: AgentRule, lines: Sequence[str], below: int
) -> tuple[int, tuple[int, int] | None] | None:
    """The row at which the dialog that reaches row `below` begins, and the columns in its box."""
    for side in list(_SIDES.finditer(lines[below] if below < len(lines) else ""))[:3]:
        row, left = below, side.start()
        while row and lines[row][left : left + 1] == side[0]:
            row -= 1
        box = re.match(r"[╭┌][^╮┐]*", lines[row][left:])
        if box and row + 1 < below:  # a box round the choices alone holds nothing of the subject
            return row + 1, (left + 1, max(left + box.end(), lines[below].rfind(side[0])))
    edges = (row for row in reversed(range(below - 1)) if matches(rule.dialog_top, lines[row]))
    return next(((row, None) for row in edges), None)


def _likely_question_rows(rows: Sequence[str], above: list[int]) -> list[int]:
    """Of the paragraph that ends `above`, the rows that hold a question; else its last row."""
    start = above[-1]
    while start > above[0] and has_text(rows[start - 1]):
        start -= 1
    return [row for row in range(start, above[-1] + 1) if "? " in rows[row]] or above[-1:]


def _in_input_box(menu: AgentMenu, rows: Sequence[str]) -> bool:
    """Whether the menu lies between two rules, and so is the user's draft in the input box."""
    edges = [*rows[menu.first_row - 1 : menu.first_row], *rows[menu.end_row : menu.end_row + 1]]
    ruled = len(edges) == 2 and all(edge and not has_text(edge) for edge in edges)
    return ruled and not any("↑↓" in row for row in rows[menu.end_row :][:2])


def _lettered_question(program: str, rows: Sequence[str]) -> tuple[int, Question] | None:
    """Find a question like `Run it? (Y)es/(N)o [Yes]:`, wrapped or not, and its first row."""
    for height in (1, 2, 3):
        if match := _LETTERED_QUESTION.fullmatch("".join(rows[-height:])):
            choices = tuple(
                Choice(clean(letter + rest), letter.lower().encode() + b"\r")
                for letter, rest in _LETTERED.findall(match[2])
            )
            context = tuple(map(clean, filter(has_text, rows[-height - 2 : -height])))
            return len(rows) - height, Question(program, clean(match[1]), context, choices)
    return None
