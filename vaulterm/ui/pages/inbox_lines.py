"""The Inbox's parts as lines, each fitted to the rows that it is given."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from vaulterm.smart.status import Choice
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.chrome.tab_labels import short_names
from vaulterm.ui.kit.text import (
    Line,
    Span,
    age_text,
    column,
    fit,
    plural,
    short_folder,
    spread,
    width_of,
    wrap,
)
from vaulterm.workspace.inbox.entries import Entry
from vaulterm.workspace.inbox.excerpts import Excerpt
from vaulterm.workspace.inbox.reading import InboxReading

NARROW = 60
SIGNS = {"waiting": "●", "failed": "✗", "done": "✓"}
TINTS = {"waiting": "pink", "failed": "red", "done": "green"}


def entry_list(
    reading: InboxReading, rows: int, width: int, select: Callable[[int], object]
) -> list[Line]:
    """The entries around the chosen one. Where some are left out, it says which of how many."""
    count, chosen = len(reading.entries), reading.selection.index
    first = max(0, min(chosen - rows // 2, count - rows))
    shown = reading.entries[first : first + rows]
    hosts = short_names(frozenset(entry.pane.host_label for entry in reading.entries))
    whole = max(text_width(entry.pane.host_label) for entry in shown) <= width // 6
    places = [_place(e, e.pane.host_label if whole else hosts[e.pane.host_label]) for e in shown]
    programs = _aligned([entry.program for entry in shown], width // (3 if rows > 1 else 2))
    lines = []
    cells = zip(shown, programs, _aligned(places, width // 3), strict=True)
    for index, (entry, program, place) in enumerate(cells, first):
        current = index == chosen and reading.entry is not None
        folder = "" if entry.tmux_pane else short_folder(entry.pane.status.cwd or "")
        left = [
            Span("▌" if current else " ", "blue"),
            Span("◇ ", "dim")
            if entry.neutral
            else Span(f"{SIGNS[entry.mark]} ", TINTS[entry.mark]),
            Span(program, "strong"),
            Span(place, "dim"),
            Span(folder * (width >= NARROW), "dim") if current else Span(entry.text),
        ]
        position = f" {index + 1} of {count} " * (current and count > rows)
        age = f" {age_text(monotonic() - entry.since)} " * (width >= NARROW or not position)
        right = [Span(position, "key", partial(select, index + 1)), Span(age, "dim")]
        line = spread(left, right, width)
        lines.append(fit(line, width, "selected" * current, partial(select, index)))
    return lines


def _place(entry: Entry, host: str) -> str:
    return f"{host}, tmux {entry.tmux_window}" if entry.tmux_window else host


def _aligned(texts: Sequence[str], widest: int) -> list[str]:
    width = min(max(map(text_width, texts)) + 2, widest)
    return [column(text, width) for text in texts]


def headline(entry: Entry, rows: int, width: int) -> tuple[list[Line], list[Row]]:
    """The question or the news. If it is too long, it is also given back to join the subject."""
    style = "dim" if entry.neutral else f"{TINTS[entry.mark]} strong"
    lines = indented(entry.text, width, style)
    if len(lines) <= rows:
        return lines, []
    return [*lines[: rows - 1], [*lines[rows - 1], Span("…", style)]], [entry.text]


def cut_warning(entry: Entry, excerpt: Excerpt, width: int) -> list[Line]:
    if excerpt.missing:
        text = f"{plural(excerpt.missing, 'line')} of this cannot be read from here."
    elif excerpt.cut:
        text = "Some of this may be out of view. Go there to see it all."
    elif excerpt.doubtful:
        text = f"{entry.program} may have cut this short."
    else:
        return []
    return indented(text, width, "yellow")


def indented(text: str, width: int, style: str) -> list[Line]:
    return [[Span(" "), *line] for line in wrap(text, width - 2, style)] if text else []


def choice_keys(choices: Sequence[Choice]) -> dict[str, Choice]:
    """Digits, and `y` and `n` where just one choice is plainly each."""
    keys = {str(number): choice for number, choice in enumerate(choices[:9], 1)}
    for letter, word in (("y", "yes"), ("n", "no")):
        plain = [choice for choice in choices if choice.label.lower() in (letter, word)]
        begun = [c for c in choices if len(choices) == 2 and c.label.lower().startswith(word)]
        if len(found := plain or begun) == 1 and found[0].ticked is None:
            keys[letter] = found[0]
    return keys


def choice_list(
    choices: Sequence[Choice], current: int, rows: int, width: int, pick: Callable[[Choice], object]
) -> list[Line]:
    """All of them whole, if they fit. Else the current one whole, and the others a line each."""
    whole = [_choice(choice, n, n == current, width, pick) for n, choice in enumerate(choices)]
    if sum(map(len, whole)) <= rows:
        return [line for lines in whole for line in lines]
    short = [_choice(choice, n, n == current, width, pick, 1) for n, choice in enumerate(choices)]
    if len(whole[current]) + len(choices) - 1 <= rows:
        short[current] = whole[current]
        return [line for lines in short for line in lines]
    if width_of(row := _side_by_side(choices, current, pick)) <= width:
        return [row]
    own = _choice(choices[current], current, True, width, pick, max(1, rows - 1))
    others = max(0, rows - len(own) - 1)
    first = max(0, min(current - others // 2, len(choices) - others - 1))
    short[current] = own
    lines = [line for lines in short[first : first + others + 1] for line in lines]
    more = Span(f"    {plural(len(choices) - others - 1, 'more choice')} (↑ ↓)", "dim")
    return [*lines, [more]][:rows]


def _side_by_side(
    choices: Sequence[Choice], current: int, pick: Callable[[Choice], object]
) -> Line:
    line = []
    for number, choice in enumerate(choices):
        style, click = "selected" * (number == current), partial(pick, choice)
        line.append(Span(f" {_number(number)} ", f"{style} key", click))
        line.append(Span(f"{_box(choice)}{choice.label} ", style, click))
    return line


def _choice(
    choice: Choice,
    number: int,
    current: bool,
    width: int,
    pick: Callable[[Choice], object],
    rows: int | None = None,
) -> list[Line]:
    box = _box(choice)
    texts = wrap(choice.label + "…" * choice.takes_text, width - 5 - len(box)) or [[]]
    if rows and len(texts) > rows:
        texts = [*texts[: rows - 1], [*texts[rows - 1], Span("…")]]
    margin = [Span(f" {_number(number)}  ", "key"), Span(box, "green" * bool(choice.ticked))]
    lines = [[*margin, *texts[0]], *([Span(" " * (4 + len(box))), *text] for text in texts[1:])]
    return [fit(line, width, "selected" * current, partial(pick, choice)) for line in lines]


def _number(index: int) -> str:
    return str(index + 1) if index < 9 else "·"


def _box(choice: Choice) -> str:
    return "" if choice.ticked is None else "[✓] " if choice.ticked else "[ ] "


def invitation(entry: Entry) -> str:
    """For the reply box. It promises secrecy only where the terminal is known not to echo."""
    question = entry.question
    if question is None:
        return "Type the next prompt"
    if not entry.secret:
        return "Type a reply"
    return f"Type the password ({'hidden' if question.echo_off else 'it may show'})"
