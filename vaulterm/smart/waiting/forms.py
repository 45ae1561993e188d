"""Shapes that span rows: a box with buttons, a list with a pointer, a form with a key hint."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import is_command_row
from vaulterm.base.text import clean
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.menus import KEY_HINT, MenuItem, aligned_items, arrow_keys, read_items
from vaulterm.smart.status import Choice
from vaulterm.smart.waiting.lines import is_instruction
from vaulterm.smart.waiting.shapes import MAX_PROMPT, PromptForm, PromptShape, context_of

MAX_ROWS = 80  # from the bottom
_FOOTER_ROWS = 3  # with text, below a list that still waits
_BROKEN_LENGTH = 30  # a row this long may have been broken at the edge of a narrow pane
_FORM_ROWS = 12  # between a form's heading and its end

_FRAME = regex("[─-▟]")
# Where the terminal draws lines from its alternate character set, tmux prints their letters.
_LETTER_FRAME = regex(r"^\s*(?:[lmt]q.*q[kju]\s*$|x(?= ))|(?<= )x(?: x)?\s*$|\|")
_BUTTON = regex(r"<\s*(\w[^<>]{0,24}?)\s*>|\[\s+(\w[^\[\]]{0,24}?)\s+\]")
_TOGGLE = regex(r"\s*([●○]) (\S.*?) / ([●○]) (\S.*)")
_MATCH_COUNT = regex(r"\W*[0-9]+/[0-9]+(?: +\S+){0,2}")
_SPINNER = regex(r"\s*[⠁-⣿◐-◓]")
_HEADING = regex(r"\s*(?:◆\s+\S|\? (?![a-z]+ [a-z]+$)\S)")


def form_shape(screen: ScreenSeen) -> PromptShape | None:
    """The prompt that spans several rows, if the screen shows one that still waits."""
    rows = [_FRAME.sub(" ", line[:MAX_PROMPT]).rstrip() for line in screen.lines]
    while rows and not rows[-1]:
        rows.pop()
    return (
        _button_box(screen)
        or _pointed_list(rows, screen)
        or _prompt_library_form(rows, screen)
        or _fuzzy_finder(rows, screen)
    )


def _menu_choices(items: Sequence[MenuItem], pointed_row: int, screen: ScreenSeen) -> list[Choice]:
    boxes = [item.box for item in items]
    current = [item.row for item in items].index(pointed_row)
    # With no pointer, a filled circle among empty ones is the pointer.
    tickable = all(boxes) and ("○" not in boxes or any(item.pointer for item in items))
    return [
        Choice(
            clean(" ".join(item.label.split())),
            arrow_keys(index - current, application=screen.alternate)
            + (b" " if tickable else b"\r"),
            item.ticked if tickable else None,
        )
        for index, item in enumerate(items)
    ]


def _button_box(screen: ScreenSeen) -> PromptShape | None:
    """Read a whiptail or dialog box, whose cursor is on the focused button or row."""
    if not (screen.alternate or any("┘" in line for line in screen.lines)):
        return None
    rows = [
        _LETTER_FRAME.sub(lambda found: " " * len(found[0]), _FRAME.sub(" ", line[:MAX_PROMPT]))
        for line in screen.lines
    ]
    at = next((i for i in reversed(range(len(rows))) if _only_buttons(rows[i])), None)
    if at is None or screen.cursor_row > at:
        return None
    buttons = list(_BUTTON.finditer(rows[at]))
    on_button = screen.cursor_row == at
    current = sum(each.start() <= screen.cursor_index for each in buttons) - 1 if on_button else -1
    choices = [
        Choice(clean(each[1] or each[2]), b"\t" * (i - current) + b"\x1bOD" * (current - i) + b"\r")
        for i, each in enumerate(buttons)
    ]
    edges = [i for i in range(at) if re.search("[┌╭╔]|lq", screen.lines[i][:MAX_PROMPT])]
    text_rows = [i for i in range(edges[0] + 1 if edges else 0, at) if rows[i].strip(" _*")]
    listed = _aligned_rows(rows, screen.cursor_row, at) if screen.cursor_row in text_rows else []
    if len(listed) > 1 and listed[0] > text_rows[0]:
        items = read_items([row.rstrip(" ↑↓▒#") for row in rows[: listed[-1] + 1]], listed[0])
        if screen.cursor_row in items:
            choices[:0] = _menu_choices(list(items.values()), screen.cursor_row, screen)
    else:
        listed = [] if on_button else [screen.cursor_row]
    texts = [" ".join(rows[i].split()) for i in text_rows if i not in listed]
    text = next((row for row in reversed(texts) if row.endswith(("?", ":"))), "".join(texts[:1]))
    typed = listed == [screen.cursor_row] and screen.cursor_row > min(text_rows, default=at)
    return PromptShape(
        PromptForm.BUTTONS, clean(text), context_of(texts), tuple(choices), typed=typed
    )


def _only_buttons(row: str) -> bool:
    return bool(row.strip()) and not _BUTTON.sub("", row).strip()


def _aligned_rows(rows: Sequence[str], row: int, end: int) -> list[int]:
    def indent(index: int) -> int:
        return len(rows[index]) - len(rows[index].lstrip()) if rows[index].strip() else -1

    first = last = row
    while first and indent(first - 1) == indent(row):
        first -= 1
    while last + 1 < end and indent(last + 1) == indent(row):
        last += 1
    return list(range(first, last + 1))


def _pointed_list(rows: Sequence[str], screen: ScreenSeen) -> PromptShape | None:
    top = max(0, len(rows) - MAX_ROWS)
    if screen.alternate:  # elsewhere a star is a bullet, or git's sign of the current branch
        rows = [re.sub(r"^( *)\* ", r"\1> ", row) for row in rows]
    items = read_items(rows, top)
    for pointed in reversed([item for item in items.values() if item.current][-3:]):
        found = aligned_items(items, pointed, partial(_is_wrapped_label, rows, items, pointed))
        if len(found) < 2 or sum(item.pointer for item in found) > 1:
            continue
        if not pointed.pointer and sum(item.box == "○" for item in found) < len(found) - 1:
            continue
        last_row = found[-1].row
        above = [text for text in rows[top : found[0].row] if text]
        below = [text for text in rows[last_row + 1 :] if text]
        titles = [text for text in above[-3:] if _HEADING.match(text) or text[-1] in "?:？："]
        hinted = any(map(KEY_HINT.search, [*above[-2:], *below]))
        near_end = screen.alternate or len(below) <= _FOOTER_ROWS
        if below and not (near_end and (titles or hinted or screen.alternate)):
            return None
        moved_on = screen.cursor_row > last_row and screen.cursor_column and not screen.alternate
        if moved_on and below and not (hinted or below[-1].lstrip().startswith((">", "("))):
            return None  # something else has begun to ask since
        choices = _menu_choices(found, pointed.row, screen)
        if choices[0].ticked is not None:
            choices.append(Choice("Submit", b"\r"))
        untitled = above[:1] if screen.alternate else above[-1:]
        title = "".join(titles[-1:] or untitled)
        text = _question_text(title) if title and not is_command_row(title) else "Choose one"
        return PromptShape(PromptForm.MENU, text, context_of(above), tuple(choices), typed=False)
    return None


def _is_wrapped_label(
    rows: Sequence[str], items: Mapping[int, MenuItem], pointed: MenuItem, row: int
) -> bool:
    """Whether the row is the rest of a long item above it, which begins again at the margin."""
    above = items.get(row - 1)
    if not (above and row in items and above.column >= pointed.column):
        return False
    heading = _HEADING.match(rows[row]) or rows[row].endswith(("?", ":"))
    return len(rows[row - 1]) >= _BROKEN_LENGTH and not (heading or KEY_HINT.search(rows[row]))


def _prompt_library_form(rows: Sequence[str], screen: ScreenSeen) -> PromptShape | None:
    """Read a prompt library's question: it begins with `?` or `◆`, or has a hint for Enter."""
    filled = [i for i in range(max(0, len(rows) - _FORM_ROWS), len(rows)) if rows[i]]
    if not filled:
        return None
    ended = "".join(screen.lines[len(rows) : len(rows) + 2]).strip().startswith("└")
    if _SPINNER.match(rows[filled[-1]]):  # a question above a spinner has been answered
        return None
    first = filled[0] if ended else filled[-2:][0]
    if not (ended or screen.cursor_hidden):
        first = max(first, screen.cursor_row - 1)
    headings = [i for i in filled if i >= first and _HEADING.match(rows[i])]
    if not headings and screen.cursor_row in filled and _HEADING.match(rows[screen.cursor_row]):
        headings = [screen.cursor_row]
    if not headings and screen.alternate and len(filled) == sum(map(bool, rows)) > 2:
        top = rows[filled[0]]  # above a short list whose pointer is only a colour
        if is_instruction(top) or top.endswith("?"):
            return PromptShape(PromptForm.MENU, _question_text(top), typed=False)
    if not headings and KEY_HINT.search(rows[filled[-1]]):
        asking = [i for i in filled[-4:-1] if rows[i].endswith(("?", ":"))]
        headings = asking or filled[-2:-1]
    if not headings:
        return None
    row = headings[-1]
    shape = PromptShape(PromptForm.MENU, _question_text(rows[row]), context_of(rows[:row]))
    if toggle := _TOGGLE.fullmatch(rows[filled[-1]]):
        keys = {"●": b"\r", "○": b"\x1b[C\r"}
        choices = tuple(Choice(clean(toggle[i + 1]), keys[toggle[i]]) for i in (1, 3))
        return shape._replace(choices=choices, typed=False)
    return shape


def _fuzzy_finder(rows: Sequence[str], screen: ScreenSeen) -> PromptShape | None:
    """Recognise a fuzzy finder by the count of matches beside its input line."""
    row = screen.cursor_row
    beside = [rows[i] for i in (row - 1, row + 1) if 0 <= i < len(rows) and row < len(rows)]
    if any(map(_MATCH_COUNT.fullmatch, beside)) and ">" in rows[row][: screen.cursor_index]:
        text = clean(rows[row].partition(">")[0]) or "Choose one"
        return PromptShape(PromptForm.MENU, text, typed=False)
    return None


def _question_text(row: str) -> str:
    return clean(re.sub(r"^\s*[?◆]\s+", "", row))
