"""The Inbox's parts as lines, each fitted to the rows that it is given."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from vaulterm.base.text import counted
from vaulterm.base.width import text_width
from vaulterm.features.inbox.entries import InboxEntry
from vaulterm.features.inbox.excerpts import Excerpt
from vaulterm.features.inbox.model import InboxModel
from vaulterm.smart.status import Choice
from vaulterm.terminal.emulator import Row
from vaulterm.ui.chrome.labels import place_labels
from vaulterm.ui.render.spans import Line, Span, fit, justify, selection_bar, width_of, wrap
from vaulterm.ui.render.strings import age_text, checkbox, pad_column, short_folder
from vaulterm.workspace.layout.tabs import TabRow
from vaulterm.workspace.pane.place import PanePlace, place_of

NARROW_COLUMNS = 60
SIGNS = {"waiting": "●", "failed": "✗", "done": "✓"}
TINTS = {"waiting": "pink", "failed": "red", "done": "green"}


def entry_list(
    model: InboxModel, rows: int, width: int, select: Callable[[int], object]
) -> list[Line]:
    """The entries around the chosen one, with its position if some are left out."""
    count, chosen = len(model.entries), model.selection.index
    first = max(0, min(chosen - rows // 2, count - rows))
    shown = model.entries[first : first + rows]
    places = [_entry_place(model.tabs, entry) for entry in model.entries]
    labels = place_labels(places, width * 3 // 8)[first : first + rows]
    programs = _pad_to_widest([entry.program for entry in shown], width // (3 if rows > 1 else 2))
    lines = []
    is_wide = width >= NARROW_COLUMNS
    cells = zip(shown, programs, _pad_to_widest(labels, width), strict=True)
    for index, (entry, program, place) in enumerate(cells, first):
        current = index == chosen and model.entry is not None
        # The chosen entry's text is shown below, so its row has room for the rest of its place.
        whole = places[index].name, places[index].branch, short_folder(places[index].folder)
        rest = " · ".join(part for part in whole if is_wide and part not in place)
        sign = Span(f"{SIGNS[entry.mark]} ", TINTS[entry.mark])
        left = [
            selection_bar(current),
            Span("◇ ", "dim") if entry.neutral else sign,
            Span(program, "strong"),
            Span(place, "dim"),
            Span(rest, "dim") if current else Span(entry.text),
        ]
        position = f" {index + 1} of {count} " if current and count > rows else ""
        age = f" {age_text(monotonic() - entry.since)} " if is_wide or not position else ""
        right = [Span(position, "key", partial(select, index + 1)), Span(age, "dim")]
        line = justify(left, right, width)
        lines.append(fit(line, width, "selected" if current else "", partial(select, index)))
    return lines


def _entry_place(tabs: TabRow, entry: InboxEntry) -> PanePlace:
    """Where an entry is. In the user's tmux, its folder and branch are not known."""
    place = place_of(tabs, entry.pane)
    if entry.tmux_window:
        return place._replace(name=f"tmux {entry.tmux_window}", branch="", folder="")
    return place._replace(branch="", folder="") if entry.tmux_pane else place


def _pad_to_widest(texts: Sequence[str], widest: int) -> list[str]:
    width = min(max(map(text_width, texts)) + 2, widest)
    return [pad_column(text, width) for text in texts]


def headline(entry: InboxEntry, rows: int, width: int) -> tuple[list[Line], list[Row]]:
    """The lines of the question or news and, if it was cut, its whole text for the excerpt."""
    style = "dim" if entry.neutral else f"{TINTS[entry.mark]} strong"
    lines = indented(entry.text, width, style)
    if len(lines) <= rows:
        return lines, []
    return [*lines[: rows - 1], [*lines[rows - 1], Span("…", style)]], [entry.text]


def cut_warning(entry: InboxEntry, excerpt: Excerpt, width: int) -> list[Line]:
    if excerpt.missing:
        text = f"{counted(excerpt.missing, 'line')} of this cannot be read from here."
    elif excerpt.cut:
        text = "Some of this may be out of view. Go there to see it all."
    elif excerpt.doubtful:
        text = f"{entry.program} may have cut this short."
    else:
        return []
    return indented(text, width, "yellow")


def indented(text: str, width: int, style: str) -> list[Line]:
    return [[Span(" "), *line] for line in wrap(text, width - 2, style)]


def choice_keys(choices: Sequence[Choice]) -> dict[str, Choice]:
    """The choices by key: digits, and `y` or `n` where exactly one choice means yes or no."""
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
    """The choices' lines: all whole if they fit, else only the current one whole."""

    def lines_of(number: int, max_lines: int | None = None) -> list[Line]:
        choice, box = choices[number], checkbox(choices[number].ticked)
        label = f"{choice.label}…" if choice.takes_text else choice.label
        texts = wrap(label, width - 5 - len(box)) or [[]]
        if max_lines and len(texts) > max_lines:
            texts = [*texts[: max_lines - 1], [*texts[max_lines - 1], Span("…")]]
        tick = Span(box, "green" if choice.ticked else "")
        margin = [Span(f" {_digit_key(number)}  ", "key"), tick]
        lines = [[*margin, *texts[0]], *([Span(" " * (4 + len(box))), *text] for text in texts[1:])]
        style = "selected" if number == current else ""
        return [fit(line, width, style, partial(pick, choice)) for line in lines]

    whole = [lines_of(number) for number in range(len(choices))]
    if sum(map(len, whole)) <= rows:
        return [line for lines in whole for line in lines]
    short = [lines_of(number, 1) for number in range(len(choices))]
    if len(whole[current]) + len(choices) - 1 <= rows:
        short[current] = whole[current]
        return [line for lines in short for line in lines]
    if width_of(row := _side_by_side(choices, current, pick)) <= width:
        return [row]
    short[current] = lines_of(current, max(1, rows - 1))
    others = max(0, rows - len(short[current]) - 1)
    first = max(0, min(current - others // 2, len(choices) - others - 1))
    lines = [line for lines in short[first : first + others + 1] for line in lines]
    more = Span(f"    {counted(len(choices) - others - 1, 'more choice')} (↑ ↓)", "dim")
    return [*lines, [more]][:rows]


def _side_by_side(
    choices: Sequence[Choice], current: int, pick: Callable[[Choice], object]
) -> Line:
    line = []
    for number, choice in enumerate(choices):
        style, click = "selected" if number == current else "", partial(pick, choice)
        line.append(Span(f" {_digit_key(number)} ", f"{style} key", click))
        line.append(Span(f"{checkbox(choice.ticked)}{choice.label} ", style, click))
    return line


def _digit_key(index: int) -> str:
    return str(index + 1) if index < 9 else "·"


def reply_placeholder(entry: InboxEntry) -> str:
    """The reply box's placeholder, which says "hidden" only if the terminal's echo is off."""
    question = entry.question
    if question is None:
        return "Type the next prompt"
    if not entry.secret:
        return "Type a reply"
    return f"Type the password ({'hidden' if question.echo_off else 'it may show'})"
