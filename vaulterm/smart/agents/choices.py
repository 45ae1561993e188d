"""The choices of an agent's menu, and the keys that pick each under that agent's rules."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.base.width import text_width
from vaulterm.smart.menus import MenuItem, aligned_items, arrow_keys, numbered_items, read_items
from vaulterm.smart.programs.rules import AgentRule, matches
from vaulterm.smart.status import Choice

MAX_LABEL = 1000
_MARGIN = 8  # columns that a box may keep free at the right

_SUBMIT_LABELS = ("Submit", "Next", "Done")
_ANSWER = regex(r"(?i)(yes|no|run|skip|allow|reject|deny|approve|continue|trust|don't)\b")


class AgentMenu(NamedTuple):
    first_row: int
    end_row: int
    choices: tuple[Choice, ...]


def find_menu(rule: AgentRule, rows: Sequence[str], *, expected: bool) -> AgentMenu | None:
    """The last menu on the screen, even an answered one. With `expected` it needs no pointer."""
    if buttons := _button_row(rule, rows):
        return buttons
    items = read_items(rows)
    return _numbered_menu(rule, rows, items, expected) or _pointed_menu(rows, items)


def _numbered_menu(
    rule: AgentRule, rows: Sequence[str], items: Mapping[int, MenuItem], expected: bool
) -> AgentMenu | None:
    listed = numbered_items(rows, items)
    if any(item.box for item in listed):  # a multiple choice ends with a row that submits it
        below = (items.get(listed[-1].row + offset) for offset in (1, 2, 3))
        listed += [item for item in below if item and item.label in _SUBMIT_LABELS][:1]
    pointed = [position for position, item in enumerate(listed) if item.current]
    if len(listed) < 2 or len(pointed) > 1:
        return None
    hints = rows[listed[-1].row + 1 :]
    by_arrows = rule.pick == "arrows" or any(matches(rule.arrows_footer, row) for row in hints)
    # A list in the agent's own reply has no pointer. Nor has a menu that hides it without focus.
    by_digits = not by_arrows and len(listed) < 10 and not listed[0].box
    hinted = any(matches(rule.footer, row) for row in hints[:2])
    if not (pointed or (expected and hinted and by_digits)):
        return None
    toggle = b" " if any("space" in row.lower() for row in hints) else b"\r"
    limits = [item.row for item in listed[1:]] + [len(rows)]
    choices = []
    end = 0
    for position, (item, limit) in enumerate(zip(listed, limits, strict=True)):
        move = arrow_keys(position - pointed[0]) if pointed else b""
        if item.number is None:
            end = item.row + 1
            choices.append(Choice(item.label, move + b"\r"))
            continue
        label, end = _read_label(rows, item, limit)
        takes_text = bool(pointed) and matches(rule.text_choice, label)
        if takes_text:
            keys = move
        elif item.box:
            keys = move + toggle
        elif by_arrows or item.number > 9:
            keys = move + b"\r"
        else:
            keys = b"%d" % item.number + (b"\r" if rule.pick == "digit-enter" else b"")
        choices.append(Choice(label, keys, item.ticked, takes_text))
    return AgentMenu(listed[0].row, end, tuple(choices))


def _read_label(rows: Sequence[str], item: MenuItem, limit: int) -> tuple[str, int]:
    """A choice's words with those on the rows under it, and the row after them."""
    end = item.row + 1
    while end < limit and rows[end].startswith(" " * item.column):
        end += 1
    more = " ".join(rows[item.row + 1 : end]).split()
    # Words that would have fitted on the first row describe the choice; others continue it.
    described = more and len(rows[item.row]) + len(more[0]) + _MARGIN < max(map(len, rows))
    words = [*item.label.split(), *(["·", *more] if described else more)]
    return clean(" ".join(words), MAX_LABEL), end


def _pointed_menu(rows: Sequence[str], items: Mapping[int, MenuItem]) -> AgentMenu | None:
    """Choices with no numbers: the rows that line up with the last pointer."""
    pointed = next((item for item in reversed(list(items.values())) if item.current), None)
    if pointed is None:
        return None

    def is_gap(row: int) -> bool:
        beside = (items.get(row - 1), items.get(row + 1))
        return row not in items and all(each and each.column >= pointed.column for each in beside)

    listed = aligned_items(items, pointed, is_gap)
    if not listed:
        return None
    first, end = listed[0].row, listed[-1].row + 1
    if not all(rows[first:end]):  # blank rows part the choices, so a row under one describes it
        aligned = {item.row for item in listed}
        listed = [item for item in listed if item.row - 1 not in aligned]
    # Lines typed into an input box line up in the same way, but do not begin with yes and no.
    if pointed not in listed or sum(bool(_ANSWER.match(item.label)) for item in listed) < 2:
        return None
    current = listed.index(pointed)
    choices = (
        Choice(clean(item.label, MAX_LABEL), arrow_keys(position - current) + b"\r")
        for position, item in enumerate(listed)
    )
    return AgentMenu(first, end, tuple(choices))


def _button_row(rule: AgentRule, rows: Sequence[str]) -> AgentMenu | None:
    """Read choices side by side. Only colour shows the current one, so arrows are a guess."""
    keys = dict(zip(rule.buttons, map(str.encode, rule.button_keys), strict=False))
    for index in reversed(range(len(rows) if rule.buttons else 0)):
        cells = re.finditer(r"\S+(?: \S+)*", rows[index])
        buttons = [cell for cell in cells if cell[0] in rule.buttons]
        if len(buttons) >= 2:
            places = ((each[0], text_width(rows[index][: each.start()])) for each in buttons)
            choices = (Choice(label, keys.get(label) or _click(x, index)) for label, x in places)
            # Buttons vanish once pressed, so text below them does not mean that they were.
            return AgentMenu(index, len(rows), tuple(choices))
    return None


def _click(column: int, row: int) -> bytes:
    at = b"%d;%d" % (column + 1, row + 1)
    return b"\x1b[<35;%bM\x1b[<0;%bM\x1b[<0;%bm" % (at, at, at)
