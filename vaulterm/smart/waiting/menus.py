"""Shapes that span rows: a box with buttons, a list with a pointer, a form with a key hint."""

import re
from collections.abc import Sequence

from vaulterm.base.text import clean
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.status import Choice
from vaulterm.smart.waiting.lines import orders
from vaulterm.smart.waiting.shapes import MAX_PROMPT, Form, Shape, context_of

MAX_ROWS = 80  # from the bottom
_FOOTER_ROWS = 3  # with text, below a list that still waits
_BROKEN_LENGTH = 30  # of a row that may have reached the edge of a narrow pane
_FORM_ROWS = 12  # between a form's heading and its end

_FRAME = re.compile("[─-▟]")
# Where the terminal draws lines from its alternate character set, tmux prints their letters.
_LETTER_FRAME = re.compile(r"^\s*(?:[lmt]q.*q[kju]\s*$|x(?= ))|(?<= )x(?: x)?\s*$|\|")
_BUTTON = re.compile(r"<\s*(\w[^<>]{0,24}?)\s*>|\[\s+(\w[^\[\]]{0,24}?)\s+\]")
_ITEM = re.compile(
    r"[\s↑↓]*(?P<pointer>[❯›>▸▶►→➜➤»]\s*|[-=]>\s+)?(?P<start>)"
    r"(?:(?P<box>[◯○●◉◻◼☐☑✔✓]|\[[ xX*✓•]\]|\([ *•]\))\s+)?(?P<label>\S.*)"
)
_NOT_AN_ITEM = re.compile(r"[0-9]+ *\||[0-9]+/[0-9]+\b|\(.*\)$")  # quoted code, a count, a hint
_TICKS = frozenset("●◉◼☑✔✓xX*•")
_TOGGLE = re.compile(r"\s*([●○]) (\S.*?) / ([●○]) (\S.*)")
_MATCH_COUNT = re.compile(r"\W*[0-9]+/[0-9]+(?: +\S+){0,2}")
_SPINNER = re.compile(r"\s*[⠁-⣿◐-◓]")
_SHELL_LINE = re.compile(r"(?:^|[\w~\])] ?)[$#%] ")
_HEADING = re.compile(r"\s*(?:◆\s+\S|\? (?![a-z]+ [a-z]+$)\S)")
_HINT = re.compile(
    r"(?i)(?:\benter|\breturn|[⏎↵])\W{0,3} (?:to )?(?:submit|select|confirm|choose|accept)"
    r"|\b(?:use|with) (?:the )?arrow|↑ ?/? ?↓|\(esc to (?:quit|cancel)\)"
)


def menu_shape(screen: ScreenSeen) -> Shape | None:
    rows = [_FRAME.sub(" ", line[:MAX_PROMPT]).rstrip() for line in screen.lines]
    while rows and not rows[-1]:
        rows.pop()
    return _box(screen) or _list(rows, screen) or _form(rows, screen) or _finder(rows, screen)


def _arrows(steps: int, screen: ScreenSeen) -> bytes:
    """Full-screen programs all know the keys' application form, and curses knows no other."""
    start = b"\x1bO" if screen.alternate else b"\x1b["
    return (start + (b"B" if steps > 0 else b"A")) * abs(steps)


def _choices(items: Sequence[re.Match[str]], current: int, screen: ScreenSeen) -> list[Choice]:
    boxes = [item["box"] for item in items]
    # With no pointer, a filled circle among empty ones is the pointer.
    tickable = all(boxes) and ("○" not in boxes or any(item["pointer"] for item in items))
    return [
        Choice(
            clean(" ".join(item["label"].split())),
            _arrows(index - current, screen) + (b" " if tickable else b"\r"),
            not _TICKS.isdisjoint(item["box"]) if tickable else None,
        )
        for index, item in enumerate(items)
    ]


def _box(screen: ScreenSeen) -> Shape | None:
    """whiptail and dialog leave the cursor on the button or the list's row that has the keys."""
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
    current = sum(each.start() <= screen.cursor_column for each in buttons) - 1 if on_button else -1
    choices = [
        Choice(clean(each[1] or each[2]), b"\t" * (i - current) + b"\x1bOD" * (current - i) + b"\r")
        for i, each in enumerate(buttons)
    ]
    edges = [i for i in range(at) if re.search("[┌╭╔]|lq", screen.lines[i][:MAX_PROMPT])]
    words = [i for i in range(edges[0] + 1 if edges else 0, at) if rows[i].strip(" _*")]
    listed = _rows_around(rows, screen.cursor_row, at) if screen.cursor_row in words else []
    if len(listed) > 1 and listed[0] > words[0]:
        items = [item for i in listed if (item := _ITEM.match(rows[i].rstrip(" ↑↓▒#")))]
        choices[:0] = _choices(items, listed.index(screen.cursor_row), screen)
    else:
        listed = [] if on_button else [screen.cursor_row]
    said = [" ".join(rows[i].split()) for i in words if i not in listed]
    text = next((row for row in reversed(said) if row.endswith(("?", ":"))), "".join(said[:1]))
    typed = listed == [screen.cursor_row] and screen.cursor_row > min(words, default=at)
    return Shape(Form.BUTTONS, clean(text), context_of(said), tuple(choices), typed=typed)


def _only_buttons(row: str) -> bool:
    return bool(row.strip()) and not _BUTTON.sub("", row).strip()


def _rows_around(rows: Sequence[str], row: int, end: int) -> list[int]:
    def indent(index: int) -> int:
        return len(rows[index]) - len(rows[index].lstrip()) if rows[index].strip() else -1

    first = last = row
    while first and indent(first - 1) == indent(row):
        first -= 1
    while last + 1 < end and indent(last + 1) == indent(row):
        last += 1
    return list(range(first, last + 1))


def _list(rows: Sequence[str], screen: ScreenSeen) -> Shape | None:
    top = max(0, len(rows) - MAX_ROWS)
    if screen.alternate:  # elsewhere a star is a bullet, or git's sign of the current branch
        rows = [re.sub(r"^( *)\* ", r"\1> ", row) for row in rows]
    items = {i: item for i in range(top, len(rows)) if (item := _ITEM.fullmatch(rows[i]))}
    pointed = [i for i, item in items.items() if item["pointer"] or item["box"] == "●"]
    for row in reversed(pointed[-3:]):
        found = _siblings(items, row)
        if len(found) < 2 or sum(bool(items[i]["pointer"]) for i in found) > 1:
            continue
        if (
            not items[row]["pointer"]
            and sum(items[i]["box"] == "○" for i in found) < len(found) - 1
        ):
            continue
        above = [text for text in rows[top : found[0]] if text]
        below = [text for text in rows[found[-1] + 1 :] if text]
        titles = [text for text in above[-3:] if _HEADING.match(text) or text[-1] in "?:？："]
        hinted = any(map(_HINT.search, [*above[-2:], *below]))
        near_end = screen.alternate or len(below) <= _FOOTER_ROWS
        if below and not (near_end and (titles or hinted or screen.alternate)):
            return None
        moved_on = screen.cursor_row > found[-1] and screen.cursor_column and not screen.alternate
        if moved_on and below and not (hinted or below[-1].lstrip().startswith((">", "("))):
            return None  # something else has begun to ask since
        choices = _choices([items[i] for i in found], found.index(row), screen)
        if choices[0].ticked is not None:
            choices.append(Choice("Submit", b"\r"))
        inline = titles or above[-1:] if titles or not screen.alternate else above[:1]
        title = "".join(inline[-1:])
        text = _title(title) if title and not _SHELL_LINE.search(title) else "Choose one"
        return Shape(Form.MENU, text, context_of(above), tuple(choices), typed=False)
    return None


def _siblings(items: dict[int, re.Match[str]], row: int) -> list[int]:
    """The rows that line up with one. Those indented further describe the row above them."""
    column, found = items[row].start("start"), [row]

    def within(index: int) -> bool:
        return index in items and items[index].start("start") >= column

    def runs_on(index: int) -> bool:
        """The library broke a long item, and began the rest at the margin."""
        rest = items[index].string if index in items else ""
        titles = _HEADING.match(rest) or rest.endswith(("?", ":"))
        broken = within(index - 1) and len(items[index - 1].string) >= _BROKEN_LENGTH
        return bool(rest) and broken and not (titles or _HINT.search(rest))

    for step in (-1, 1):
        index = row + step
        while within(index) or runs_on(index):
            item = items[index]
            alike = item.start("start") == column and bool(item["box"]) == bool(items[row]["box"])
            if alike and not _NOT_AN_ITEM.match(item["label"]) and not _HINT.search(item["label"]):
                found.append(index)
            index += step
    return [] if _NOT_AN_ITEM.match(items[row]["label"]) else sorted(found)


def _form(rows: Sequence[str], screen: ScreenSeen) -> Shape | None:
    """Prompt libraries begin the open question with `?` or `◆`, or say below it what Enter does."""
    filled = [i for i in range(max(0, len(rows) - _FORM_ROWS), len(rows)) if rows[i]]
    if not filled:
        return None
    ended = "".join(screen.lines[len(rows) : len(rows) + 2]).strip().startswith("└")
    if _SPINNER.match(rows[filled[-1]]):  # what stands above it has been answered
        return None
    first = filled[0] if ended else filled[-2:][0]
    if not (ended or screen.cursor_hidden):
        first = max(first, screen.cursor_row - 1)
    headings = [i for i in filled if i >= first and _HEADING.match(rows[i])]
    if not headings and screen.cursor_row in filled and _HEADING.match(rows[screen.cursor_row]):
        headings = [screen.cursor_row]
    if not headings and screen.alternate and len(filled) == sum(map(bool, rows)) > 2:
        top = rows[filled[0]]  # above a short list whose pointer is only a colour
        if orders(top) or top.endswith("?"):
            return Shape(Form.MENU, _title(top), typed=False)
    if not headings and _HINT.search(rows[filled[-1]]):
        asking = [i for i in filled[-4:-1] if rows[i].endswith(("?", ":"))]
        headings = asking or filled[-2:-1]
    if not headings:
        return None
    row = headings[-1]
    shape = Shape(Form.MENU, _title(rows[row]), context_of(rows[:row]))
    if toggle := _TOGGLE.fullmatch(rows[filled[-1]]):
        keys = {"●": b"\r", "○": b"\x1b[C\r"}
        choices = tuple(Choice(clean(toggle[i + 1]), keys[toggle[i]]) for i in (1, 3))
        return shape._replace(choices=choices, typed=False)
    return shape


def _finder(rows: Sequence[str], screen: ScreenSeen) -> Shape | None:
    """A fuzzy finder counts its matches beside the line on which one types."""
    row = screen.cursor_row
    beside = [rows[i] for i in (row - 1, row + 1) if 0 <= i < len(rows) and row < len(rows)]
    if any(map(_MATCH_COUNT.fullmatch, beside)) and ">" in rows[row][: screen.cursor_column]:
        return Shape(Form.MENU, clean(rows[row].partition(">")[0]) or "Choose one", typed=False)
    return None


def _title(row: str) -> str:
    return clean(re.sub(r"^\s*[?◆]\s+", "", row))
