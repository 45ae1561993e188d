"""The choices that an agent draws, and the keys that pick each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Choice

UP, DOWN = b"\x1b[A", b"\x1b[B"
MAX_LABEL = 1000
_MARGIN = 8  # columns that a box may keep free at the right

# An arrow in the pointer's place says that the list scrolls.
_NUMBERED = re.compile(
    r"\s*(?:(?P<pointer>[❯›>●→▸▶])\s*|[↑↓] )?(?P<number>\d{1,2})[.)]\s+"
    r"(?P<label>(?:\[(?P<box>[ ✔✓xX*])\] )?(?P<words>\S.*))"
)
_SUBMIT = re.compile(r"\s*(?P<pointer>[❯›>●→▸▶])?\s*(?P<words>Submit|Next|Done)")
_POINTED = re.compile(r"\s*[❯›>→▸▶●]\s+(?=\S)")
_ANSWER = re.compile(r"(?i)(yes|no|run|skip|allow|reject|deny|approve|continue|trust|don't)\b")


class Menu(NamedTuple):
    first_row: int
    end_row: int
    choices: tuple[Choice, ...]


def find_menu(rule: AgentRule, rows: Sequence[str], *, expected: bool) -> Menu | None:
    """The last menu on the screen, whether or not it still waits. `expected`: there is one."""
    return _button_row(rule, rows) or _numbered_menu(rule, rows, expected) or _pointed_menu(rows)


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _arrows(steps: int) -> bytes:
    return DOWN * steps if steps > 0 else UP * -steps


def _numbered_items(rows: Sequence[str]) -> list[tuple[int, re.Match[str]]]:
    items: list[tuple[int, re.Match[str]]] = []
    for index in reversed(range(len(rows))):
        if match := _NUMBERED.fullmatch(rows[index]):
            if items and int(match["number"]) != int(items[0][1]["number"]) - 1:
                break
            items.insert(0, (index, match))
    if any(match["box"] for _, match in items):
        after = enumerate(rows[items[-1][0] :][:4], items[-1][0])
        items += [(index, match) for index, row in after if (match := _SUBMIT.fullmatch(row))][:1]
    return items


def _numbered_menu(rule: AgentRule, rows: Sequence[str], expected: bool) -> Menu | None:
    items = _numbered_items(rows)
    pointed = [position for position, (_, match) in enumerate(items) if match["pointer"]]
    if len(items) < 2 or len(pointed) > 1:
        return None
    hints = rows[items[-1][0] + 1 :]
    by_arrows = rule.pick == "arrows" or any(matches(rule.arrows_footer, row) for row in hints)
    # A list in the agent's own reply has no pointer. Nor has a menu that hides it without focus.
    by_digits = not by_arrows and len(items) < 10 and not items[0][1]["box"]
    hinted = any(matches(rule.footer, row) for row in hints[:2])
    if not (pointed or (expected and hinted and by_digits)):
        return None
    toggle = b" " if any("space" in row.lower() for row in hints) else b"\r"
    limits = [index for index, _ in items[1:]] + [len(rows)]
    choices = []
    end = 0
    for position, ((index, match), limit) in enumerate(zip(items, limits, strict=True)):
        move = _arrows(position - pointed[0]) if pointed else b""
        if match.re is _SUBMIT:
            end = index + 1
            choices.append(Choice(match["words"], move + b"\r"))
            continue
        label, end = _label(rows, index, match, limit)
        ticked = match["box"] != " " if match["box"] else None
        takes_text = bool(pointed) and matches(rule.text_choice, label)
        if takes_text:
            keys = move
        elif ticked is not None:
            keys = move + toggle
        elif by_arrows or len(match["number"]) > 1:
            keys = move + b"\r"
        else:
            keys = match["number"].encode() + (b"\r" if rule.pick == "digit-enter" else b"")
        choices.append(Choice(label, keys, ticked, takes_text))
    return Menu(items[0][0], end, tuple(choices))


def _label(rows: Sequence[str], index: int, item: re.Match[str], limit: int) -> tuple[str, int]:
    """A choice's words with those on the rows under it, and the row after them."""
    end = index + 1
    while end < limit and _indent(rows[end]) >= item.start("label"):
        end += 1
    more = " ".join(rows[index + 1 : end]).split()
    # Words that would have fitted on the first row describe the choice; others continue it.
    described = more and len(rows[index]) + len(more[0]) + _MARGIN < max(map(len, rows))
    words = [*item["words"].split(), *["·"] * bool(described), *more]
    return clean(" ".join(words), MAX_LABEL), end


def _pointed_menu(rows: Sequence[str]) -> Menu | None:
    """Choices with no numbers: the rows that line up with the one under the pointer."""
    pointers = [(i, match) for i, row in enumerate(rows) if (match := _POINTED.match(row))]
    if not pointers:
        return None
    current, column = pointers[-1][0], pointers[-1][1].end()

    def lines_up(index: int) -> bool:
        inside = 0 <= index < len(rows)
        return inside and (index == current or _indent(rows[index].replace("○", " ", 1)) == column)

    first, end = current, current + 1
    while lines_up(first - 1) or (lines_up(first - 2) and not rows[first - 1]):
        first -= 1
    while lines_up(end) or (lines_up(end + 1) and not rows[end]):
        end += 1
    # Where blank rows part the choices, the other rows of each describe it.
    spaced = not all(rows[first:end])
    starts = [i for i in range(first, end) if rows[i] and not (spaced and lines_up(i - 1))]
    labels = [clean(rows[index][column:], MAX_LABEL) for index in starts]
    # Lines typed into an input box line up in the same way, but do not begin with yes and no.
    if current not in starts or sum(bool(_ANSWER.match(label)) for label in labels) < 2:
        return None
    at = starts.index(current)
    choices = tuple(Choice(label, _arrows(i - at) + b"\r") for i, label in enumerate(labels))
    return Menu(first, end, choices)


def _button_row(rule: AgentRule, rows: Sequence[str]) -> Menu | None:
    """Choices side by side. Only colour shows the current one, so arrows would be a guess."""
    keys = dict(zip(rule.buttons, map(str.encode, rule.button_keys), strict=False))
    for index in reversed(range(len(rows) if rule.buttons else 0)):
        cells = re.finditer(r"\S+(?: \S+)*", rows[index])
        buttons = [cell for cell in cells if cell[0] in rule.buttons]
        if len(buttons) >= 2:
            choices = (Choice(b[0], keys.get(b[0]) or _click(b.start(), index)) for b in buttons)
            return Menu(index, len(rows), tuple(choices))  # they are not left behind once pressed
    return None


def _click(column: int, row: int) -> bytes:
    at = b"%d;%d" % (column + 1, row + 1)
    return b"\x1b[<35;%bM\x1b[<0;%bM\x1b[<0;%bm" % (at, at, at)
