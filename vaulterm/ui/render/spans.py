"""Styled, clickable lines of text, and fitting them to a width."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from vaulterm.base.width import text_width
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import split_row
from vaulterm.ui.render.strings import crop, printable

Callback: TypeAlias = Callable[[], object]

MAX_WRAPPED_LENGTH = 20_000


class Span(NamedTuple):
    """A piece of text in one style, and what a click on it does."""

    text: str
    style: str = ""
    click: Callback | None = None


Line: TypeAlias = list[Span]


def width_of(line: Iterable[Span]) -> int:
    texts = [span.text for span in line]
    if (whole := "".join(texts)).isascii() and whole.isprintable():
        return len(whole)
    return sum(map(text_width, map(printable, texts)))


def spans_of(row: Row) -> Line:
    """A pane's row as spans, in its own colours on the terminal's default background."""
    line, pen = [], "0"
    for index, part in enumerate(split_row(row)):
        if index % 2 == 0:
            line += [Span(part, f"sgr:{pen}")] if part else []
        elif part.endswith("m"):
            codes = part[2:-1] or "0"
            pen = codes if codes.partition(";")[0] == "0" else f"{pen};{codes}"
    return line


def fit(line: Sequence[Span], width: int, style: str = "", click: Callback | None = None) -> Line:
    """Pad or cut a line to exactly that width. `style` and `click` are its spans' defaults."""
    if not (style or click):  # most lines only need padding, and keep their spans
        whole = "".join([span.text for span in line])
        if whole.isascii() and whole.isprintable() and (room := width - len(whole)) >= 0:
            return [*line, Span(" " * room)] if room else [*line]
    spans = [span for span in line if span.text]
    texts = [printable(span.text) for span in spans]
    widths = list(map(text_width, texts))
    too_long = sum(widths) > width
    fitted, room = [], max(0, width)
    for span, text, cells in zip(spans, texts, widths, strict=True):
        if is_last := too_long and cells >= room:
            text = crop(text, room - 1) + ("…" if text.strip() else " ") if room else ""
            cells = text_width(text)
        both_styles = f"{style} {span.style}" if style else span.style
        fitted.append(Span(text, both_styles, span.click or click))
        room -= cells
        if is_last:
            break
    return [*fitted, Span(" " * room, style, click)] if room else fitted


def justify(left: Line, right: Line, width: int) -> Line:
    """One line at each end of that width. The left one is cut if there is no room."""
    return fit(left, width - width_of(right)) + right


def wrap(text: str, width: int, style: str = "") -> list[Line]:
    lines: list[Line] = []
    for paragraph in text[:MAX_WRAPPED_LENGTH].splitlines():
        paragraph = printable(paragraph)
        room = width * len(paragraph) // max(1, text_width(paragraph))
        for part in textwrap.wrap(paragraph, max(1, room), break_on_hyphens=False) or [""]:
            # textwrap counts characters, so a part with many wide ones can still be too long.
            line = [Span(part, style)]
            lines += fold_line(line, width) if text_width(part) > width else [line]
    return lines


def fold_line(spans: Line, width: int) -> list[Line]:
    """The spans on as many lines as they need, broken at a near space. Nothing is dropped."""
    whole, width = "".join(span.text for span in spans), max(2, width)
    lines: list[Line] = []
    start, rest = 0, spans[::-1]
    while start < len(whole) or not lines:
        part = whole[start : start + width]
        while not part.isascii() and text_width(part) > width:
            part = part[:-1]
        count = len(part)
        if start + count < len(whole):
            count = part.rfind(" ", count * 3 // 4) + 1 or count
        start += count
        lines.append([])
        while count:
            text, style, _ = rest.pop()
            lines[-1].append(Span(text[:count], style))
            rest += [Span(text[count:], style)] if len(text) > count else []
            count -= min(count, len(text))
    return lines


def join_spans(parts: Iterable[Span], separator: str = " · ") -> Line:
    line: Line = []
    for part in parts:
        if part.text:
            line += [Span(separator, "dim"), part] if line else [part]
    return line


def button(label: str, click: Callback, style: str = "button") -> Span:
    return Span(f" {label} ", style, click)


def selection_bar(selected: bool) -> Span:
    """The cell at the left of a row that marks it as selected or focused."""
    return Span("▌" if selected else " ", "blue")


def draw_box(title: Line, body: Iterable[Line], width: int, border: str = "line") -> list[Line]:
    """A rounded frame, `width` wide in all, with a space inside each side."""
    inner = max(0, width - 4)
    heading = [Span(" "), *fit(title, min(width_of(title), inner - 2)), Span(" ")] if title else []
    rule = "─" * (width - 3 - width_of(heading))
    return [
        [Span("╭─", border), *heading, Span(f"{rule}╮", border)],
        *([Span("│ ", border), *fit(line, inner), Span(" │", border)] for line in body),
        [Span(f"╰{'─' * (width - 2)}╯", border)],
    ]


def progress_bar(share: float, width: int, style: str) -> Line:
    done = round(width * min(1.0, max(0.0, share)))
    return [Span("━" * done, style), Span("─" * (width - done), "line")]
