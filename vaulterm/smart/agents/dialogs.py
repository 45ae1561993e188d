"""Read what an agent's screen says: that it works, or a question and its choices."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Choice, Question

MAX_ROWS = 60  # from the bottom of the screen
MAX_COLUMNS = 500
MAX_CONTEXT = 8
WORKING_ROWS = 10  # lines with text, from the bottom, in which a sign of work counts
_MARGIN = 8  # columns that a box may keep free at the right
_QUESTION_REACH = 16  # rows between a question and its first choice

_BLANKED = str.maketrans("│┃║\xa0", "    ")
_RULE = re.compile(r"[\s─-▟]*")
_NUMBERED = re.compile(r"\s*(?P<pointer>[❯›>●→▸▶]\s*)?(?P<number>\d{1,2})[.)]\s+(?P<label>\S.*)")
_POINTED = re.compile(r"\s*[❯›→▸▶]\s+(?=\S)")
_LETTERED = re.compile(r"\((\w)\)([^/\[]*)")
_LETTERED_QUESTION = re.compile(r"(.*\?) (\(\w\)\w*/\(\w\).*) \[\w+\]:(?: \w{0,5})?")
_BESIDE = re.compile(r" {24,}.*")  # a side panel, which changes by itself
_AFTER_QUESTION = re.compile(r"(?<=\?)(?= )")
_SYMBOLS = re.compile(r"[^!-~\w]")
_UP, _DOWN = b"\x1b[A", b"\x1b[B"


class _Menu(NamedTuple):
    first_row: int
    end_row: int
    choices: tuple[Choice, ...]


def screen_rows(lines: Sequence[str]) -> list[str]:
    """The live bottom of a screen, with the sides of any box blanked out."""
    rows = [line[:MAX_COLUMNS].rstrip() for line in lines]
    while rows and not rows[-1]:
        rows.pop()
    live = [row.translate(_BLANKED).rstrip() for row in rows[-MAX_ROWS:]]
    return [""] * (len(rows) - len(live)) + live


def working_line(rule: AgentRule, rows: Sequence[str]) -> str | None:
    bottom = _with_text(rows)[-WORKING_ROWS:]
    return next((clean(row) for row in bottom if matches(rule.screen_working, row)), None)


def find_question(
    rule: AgentRule, program: str, rows: Sequence[str], *, expected: bool = False
) -> Question | None:
    """The question that waits at the bottom of the screen.

    With `expected`, other evidence says that there is one, so unknown wording is accepted.
    """
    if lettered := _lettered_question(program, rows):
        return lettered
    menu = _button_row(rule, rows) or _numbered_menu(rule, rows) or _pointed_menu(rows)
    if menu is None or _in_input_box(menu, rows):
        return None
    below = _with_text(rows[menu.end_row :])
    live = all(matches(rule.footer, row) for row in below) or (expected and len(below) <= 3)
    if not live or working_line(rule, below):
        return None
    top = max(0, menu.first_row - _QUESTION_REACH)
    above = [index for index in range(top, menu.first_row) if not _RULE.fullmatch(rows[index])]
    asking = [index for index in above if matches(rule.question, rows[index].strip())]
    if not asking and not (expected and above):
        return None
    row = (asking or _likely_rows(rows, above))[-1]
    asked, *rest = [rows[row]] if rows[row].endswith("?") else _AFTER_QUESTION.split(rows[row], 1)
    rest = [part for part in rest if not _BESIDE.match(part)]
    context = [*_same_box(rows[top:row]), *rest, *_with_text(rows[row + 1 : menu.first_row])]
    text, *about = (clean(_BESIDE.sub("", line)) for line in (asked, *context[-MAX_CONTEXT:]))
    return Question(program, text, tuple(filter(None, about)), menu.choices)


def _likely_rows(rows: Sequence[str], above: list[int]) -> list[int]:
    """Of the paragraph that ends `above`, the rows that hold a question; else its last row."""
    start = above[-1]
    while start - 1 in above:
        start -= 1
    return [row for row in range(start, above[-1] + 1) if "? " in rows[row]] or above[-1:]


def same_question(one: Question, other: Question) -> bool:
    """The pointer may have moved, but the same thing is asked about the same subject."""
    return _wording(one) == _wording(other)


def _wording(question: Question) -> str:
    """Its words, without the symbols that blink or spin, and wherever its lines break."""
    labels = (choice.label for choice in question.choices)
    return _SYMBOLS.sub("", "".join([question.text, *question.context, *labels]))


def _in_input_box(menu: _Menu, rows: Sequence[str]) -> bool:
    """The user's own draft of a list sits behind the prompt's pointer, between two rules."""
    edges = [*rows[menu.first_row - 1 : menu.first_row], *rows[menu.end_row : menu.end_row + 1]]
    return len(edges) == 2 and all(edge and _RULE.fullmatch(edge) for edge in edges)


def _with_text(rows: Sequence[str]) -> list[str]:
    return [row for row in rows if not _RULE.fullmatch(row)]


def _same_box(rows: Sequence[str]) -> list[str]:
    """The rows below the top edge of the box that they end in."""
    edges = [i for i, row in enumerate(rows) if row[:1] in ("─", "╭") and _RULE.fullmatch(row)]
    return _with_text(rows[edges[-1] :] if edges else rows[-4:])


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _arrows(steps: int) -> bytes:
    return (_DOWN * steps if steps > 0 else _UP * -steps) + b"\r"


def _numbered_menu(rule: AgentRule, rows: Sequence[str]) -> _Menu | None:
    items: list[tuple[int, re.Match[str]]] = []
    for index in reversed(range(len(rows))):
        if match := _NUMBERED.fullmatch(rows[index]):
            if items and int(match["number"]) != int(items[0][1]["number"]) - 1:
                break
            items.insert(0, (index, match))
    pointed = [position for position, (_, match) in enumerate(items) if match["pointer"]]
    # A numbered list in the agent's own reply has no pointer.
    if len(items) < 2 or len(pointed) != 1:
        return None
    hinted = any(matches(rule.arrows_footer, row) for row in rows[items[-1][0] :])
    choices = []
    end = 0
    for position, (index, match) in enumerate(items):
        end = index + 1
        while end < len(rows) and _indent(rows[end]) >= match.start("label"):
            end += 1
        more = " ".join(rows[index + 1 : end]).split()
        # Words that would have fitted on the first row describe the choice; others continue it.
        described = more and len(rows[index]) + len(more[0]) + _MARGIN < max(map(len, rows))
        label = " ".join([*match["label"].split(), *["·"] * bool(described), *more])
        keys = match["number"].encode() + (b"\r" if rule.pick == "digit-enter" else b"")
        if rule.pick == "arrows" or hinted or len(match["number"]) > 1:
            keys = _arrows(position - pointed[0])
        choices.append(Choice(clean(label), keys))
    return _Menu(items[0][0], end, tuple(choices))


def _pointed_menu(rows: Sequence[str]) -> _Menu | None:
    """Choices with no numbers: the rows that line up with the one under the pointer."""
    pointers = [(i, match) for i, row in enumerate(rows) if (match := _POINTED.match(row))]
    if not pointers:
        return None
    current, column = pointers[-1][0], pointers[-1][1].end()
    first, end = current, current + 1
    while first and _indent(rows[first - 1]) == column:
        first -= 1
    while end < len(rows) and _indent(rows[end]) == column:
        end += 1
    choices = tuple(
        Choice(clean(rows[i][column:]), _arrows(i - current)) for i in range(first, end)
    )
    # Lines typed into an input box line up in the same way, but do not begin with yes and no.
    answers = sum(bool(re.match(r"(?i)(yes|no|run|skip|allow|reject)\b", c.label)) for c in choices)
    return _Menu(first, end, choices) if answers >= 2 else None


def _button_row(rule: AgentRule, rows: Sequence[str]) -> _Menu | None:
    """Choices side by side. Only colour shows the current one, so each is picked by a click."""
    for index in reversed(range(len(rows) if rule.buttons else 0)):
        cells = re.finditer(r"\S+(?: \S+)*", rows[index])
        buttons = [cell for cell in cells if cell[0] in rule.buttons]
        if len(buttons) >= 2:
            choices = tuple(Choice(cell[0], _click(cell.start(), index)) for cell in buttons)
            return _Menu(index, len(rows), choices)  # buttons are not left behind once pressed
    return None


def _click(column: int, row: int) -> bytes:
    at = b"%d;%d" % (column + 1, row + 1)
    return b"\x1b[<35;%bM\x1b[<0;%bM\x1b[<0;%bm" % (at, at, at)


def _lettered_question(program: str, rows: Sequence[str]) -> Question | None:
    """`Run it? (Y)es/(N)o [Yes]:`, which may have wrapped."""
    for height in (1, 2, 3):
        if match := _LETTERED_QUESTION.fullmatch("".join(rows[-height:])):
            choices = tuple(
                Choice(clean(letter + rest), letter.lower().encode() + b"\r")
                for letter, rest in _LETTERED.findall(match[2])
            )
            context = tuple(map(clean, _with_text(rows[-height - 2 : -height])))
            return Question(program, clean(match[1]), context, choices)
    return None
